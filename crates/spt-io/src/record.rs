//! Records: runs of bytes that are found by reference and checked before use.

use crate::ByteSource;
use crate::container::Header;
use crate::parts::PartFiles;
use serde::{Deserialize, Serialize};
use spt_core::ReadError;
use std::ops::Range;
use std::sync::Arc;
use twox_hash::XxHash3_64;
use zerocopy::little_endian::{U16, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The most bytes in a record.
pub(crate) const MAX_RECORD: usize = 1 << 30;

/// How the bytes of a record are to be understood. The numbers are part of the formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codec(pub u16);

impl Codec {
    /// As they are.
    pub const RAW: Self = Self(1);
    /// One zstd frame that states its content size.
    pub const ZSTD: Self = Self(2);
    /// The base layer of a brick.
    pub const BRICK_BASE: Self = Self(3);
    /// The refinement layer of a brick.
    pub const BRICK_REFINEMENT: Self = Self(4);
}

/// Where a record is, how it is coded, and what its bytes hash to. All zeros means no record.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    FromBytes,
    IntoBytes,
    Immutable,
    KnownLayout,
    Unaligned,
    Serialize,
    Deserialize,
)]
#[serde(from = "Fields", into = "Fields")]
#[repr(C)]
pub struct RecordRef {
    part: U16,
    codec: U16,
    length: U32,
    offset: U64,
    checksum: U64,
}

/// Part, codec, length, offset and checksum, as JSON has them.
type Fields = (u16, u16, u32, u64, u64);

impl From<Fields> for RecordRef {
    fn from((part, codec, length, offset, checksum): Fields) -> Self {
        Self {
            part: part.into(),
            codec: codec.into(),
            length: length.into(),
            offset: offset.into(),
            checksum: checksum.into(),
        }
    }
}

impl From<RecordRef> for Fields {
    fn from(record: RecordRef) -> Self {
        (
            record.part.get(),
            record.codec.get(),
            record.length.get(),
            record.offset.get(),
            record.checksum.get(),
        )
    }
}

impl RecordRef {
    pub(crate) fn new(part: u16, codec: Codec, offset: u64, bytes: &[u8]) -> Self {
        (part, codec.0, bytes.len() as u32, offset, XxHash3_64::oneshot(bytes)).into()
    }

    /// Whether this refers to a record.
    pub fn exists(&self) -> bool {
        self.codec.get() != 0
    }

    /// How the record is coded.
    pub fn codec(&self) -> Codec {
        Codec(self.codec.get())
    }

    /// Its stored size in bytes.
    pub fn size(&self) -> u64 {
        self.length.get().into()
    }

    /// Its place in its file.
    pub fn range(&self) -> Range<u64> {
        self.offset.get()..self.offset.get().saturating_add(self.size())
    }

    /// Its part and its offset there, which no other record of the store has. Reading in this order is cheapest.
    pub fn place(&self) -> (u16, u64) {
        (self.part.get(), self.offset.get())
    }

    /// The hash of its stored bytes.
    pub fn checksum(&self) -> u64 {
        self.checksum.get()
    }

    /// Whether `bytes` have the record's length and checksum.
    pub fn matches(&self, bytes: &[u8]) -> bool {
        bytes.len() as u64 == self.size() && XxHash3_64::oneshot(bytes) == self.checksum.get()
    }
}

/// The readable records of a container.
#[derive(Clone)]
pub struct Records {
    bytes: Arc<dyn ByteSource>,
    /// Which part those bytes are.
    pub(crate) part: u16,
    /// None of their records reaches past this.
    pub(crate) end: u64,
    parts: Option<Arc<PartFiles>>,
}

impl Records {
    pub(crate) fn new(bytes: Arc<dyn ByteSource>, header: &Header, end: u64) -> Self {
        Self { bytes, part: header.part.get(), end, parts: PartFiles::of(header) }
    }

    /// The file of a part.
    pub(crate) fn file(&self, part: u16) -> Result<Arc<dyn ByteSource>, ReadError> {
        match &self.parts {
            _ if part == self.part => Ok(self.bytes.clone()),
            Some(parts) if part <= parts.count => parts.get(&*self.bytes, part),
            _ => Err(self.corrupt(format_args!("it has no part {part}"))),
        }
    }

    /// Whether this is one part of a store, and not the store itself.
    pub fn is_part(&self) -> bool {
        self.part != 0
    }

    /// How many parts the store has besides its head.
    pub fn part_count(&self) -> u16 {
        self.parts.as_ref().map_or(0, |parts| parts.count)
    }

    /// The bytes in the head and all of its parts.
    ///
    /// # Errors
    /// If the size of a part cannot be found out.
    pub fn total_size(&self) -> Result<u64, ReadError> {
        (1..=self.part_count()).try_fold(self.end, |sum, part| {
            let file = self.file(part)?;
            Ok(sum.saturating_add(file.size().map_err(|error| ReadError::io(file.name(), error))?))
        })
    }

    /// As [`ByteSource::is_remote`].
    pub fn is_remote(&self) -> bool {
        self.bytes.is_remote()
    }

    /// What to call the container in messages.
    pub fn name(&self) -> &str {
        self.bytes.name()
    }

    /// The bytes in use in this file, with the header.
    pub fn size(&self) -> u64 {
        self.end
    }

    /// An error that says that this container is corrupt, and how.
    pub fn corrupt(&self, how: impl std::fmt::Display) -> ReadError {
        ReadError::invalid(self.name(), format_args!("the file is corrupt: {how}"))
    }

    /// Reads the stored bytes of a `record` of `codec` into `buffer`, and checks them.
    ///
    /// # Errors
    /// If the record has another codec, lies outside the file, is over `limit` bytes, or fails its checksum.
    pub fn read_stored(
        &self,
        record: RecordRef,
        codec: Codec,
        limit: usize,
        buffer: &mut Vec<u8>,
    ) -> Result<(), ReadError> {
        let (range, (part, _)) = (record.range(), record.place());
        if record.codec() != codec {
            return Err(ReadError::unsupported(self.name(), format_args!("record codec {}", record.codec)));
        }
        if (part == self.part && range.end > self.end) || record.size() > limit.min(MAX_RECORD) as u64 {
            return Err(self.corrupt(format_args!("no record can lie at bytes {range:?}")));
        }
        buffer.resize(record.size() as usize, 0);
        let file = self.file(part)?;
        file.read_at(range.start, buffer).map_err(|error| ReadError::io(file.name(), error))?;
        let corrupt = || format!("the file is corrupt: bytes {range:?} fail their checksum");
        if record.matches(buffer) || crate::faults::is_trusting() {
            Ok(())
        } else {
            Err(ReadError::invalid(file.name(), corrupt()))
        }
    }

    /// The content of a raw or zstd record.
    ///
    /// # Errors
    /// As [`Records::read_stored`], and if the content is over `limit` bytes.
    pub fn read_within(&self, record: RecordRef, limit: usize) -> Result<Vec<u8>, ReadError> {
        let mut stored = Vec::new();
        if record.codec() != Codec::ZSTD {
            self.read_stored(record, Codec::RAW, limit, &mut stored)?;
            return Ok(stored);
        }
        self.read_stored(record, Codec::ZSTD, limit, &mut stored)?;
        let size = zstd::zstd_safe::get_frame_content_size(&stored).ok().flatten();
        size.filter(|&size| size <= limit as u64)
            .and_then(|size| zstd::bulk::decompress(&stored, size as usize).ok())
            .ok_or_else(|| self.corrupt(format_args!("bytes {:?} do not decompress", record.range())))
    }

    /// The content of a raw or zstd record of any size that a container can hold.
    ///
    /// # Errors
    /// As [`Records::read_within`].
    pub fn read(&self, record: RecordRef) -> Result<Vec<u8>, ReadError> {
        self.read_within(record, MAX_RECORD)
    }

    /// The `count` fixed-size rows of a record that [`append_rows`](crate::ContainerWriter::append_rows) wrote.
    ///
    /// # Errors
    /// As [`Records::read_within`], and if the record has another size.
    pub fn read_rows<Row: FromBytes + IntoBytes>(
        &self,
        record: RecordRef,
        count: usize,
    ) -> Result<Vec<Row>, ReadError> {
        let size = count.saturating_mul(size_of::<Row>());
        let columns = self.read_within(record, size)?;
        if columns.len() != size {
            return Err(self.corrupt(format_args!("the page at byte {} is short", record.range().start)));
        }
        let mut rows: Vec<Row> = std::iter::repeat_with(Row::new_zeroed).take(count).collect();
        for (index, row) in rows.iter_mut().enumerate() {
            row.as_mut_bytes()
                .iter_mut()
                .zip(columns[index..].iter().step_by(count))
                .for_each(|(to, from)| *to = *from);
        }
        Ok(rows)
    }

    /// Says that `records` will be read soon, best in the order of their [places](RecordRef::place).
    pub fn prefetch(&self, records: impl IntoIterator<Item = RecordRef>) {
        self.prefetch_with(records.into_iter().map(|record| (record, 0)));
    }

    /// As [`Records::prefetch`], for records that each come with a number of the bytes before them.
    pub fn prefetch_with(&self, records: impl IntoIterator<Item = (RecordRef, u64)>) {
        let mut wanted: Vec<_> = records.into_iter().filter(|(record, _)| record.exists()).collect();
        let start = |(record, before): &(RecordRef, u64)| record.range().start.saturating_sub(*before);
        wanted.sort_unstable_by_key(|wish| (wish.0.part.get(), start(wish)));
        for run in wanted.chunk_by(|a, b| a.0.part == b.0.part) {
            // Whatever fails here fails again, and is reported, when the record is read.
            if let Ok(file) = self.file(run[0].0.part.get()) {
                file.prefetch(&run.iter().map(|wish| start(wish)..wish.0.range().end).collect::<Vec<_>>());
            }
        }
    }
}
