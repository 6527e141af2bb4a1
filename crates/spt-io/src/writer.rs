//! Appending records to a container, and committing them.

use crate::container::{HEAD_BYTES, Header, SLOT_OFFSETS, Slot, seal};
use crate::record::MAX_RECORD;
use crate::{ByteStore, Codec, Container, Format, RecordRef, Records, WriteError};
use std::ops::Range;
use std::sync::Arc;
use zerocopy::{Immutable, IntoBytes};

/// The only writer of a container. What it has not committed is not part of the file.
pub struct ContainerWriter {
    store: Arc<dyn ByteStore>,
    format: Format,
    /// What has been written. `pending` belongs at its end.
    written: Records,
    /// Up to here the bytes are on their way to the disk.
    syncing: u64,
    /// The runs of refinements since then. They are most of a lossless store, and are seldom read soon.
    bulk: Vec<Range<u64>>,
    pending: Vec<u8>,
    sequence: u64,
    /// A slot that is known to hold the last commit.
    good_slot: usize,
    zstd: zstd::bulk::Compressor<'static>,
}

impl ContainerWriter {
    /// About the most that is held before it is written.
    pub const BUFFER_BYTES: usize = 1 << 20;
    /// How much is written before the disk is asked to start on it.
    const SYNC_BYTES: u64 = 8 << 20;

    fn at(
        store: Arc<dyn ByteStore>,
        header: &Header,
        end: u64,
        sequence: u64,
        good_slot: usize,
    ) -> Result<Self, WriteError> {
        store.truncate(end).map_err(|error| WriteError::io(store.name(), error))?;
        Ok(Self {
            written: Records::new(store.clone(), header, end),
            store,
            format: header.format(),
            syncing: end,
            bulk: Vec::new(),
            pending: Vec::new(),
            sequence,
            good_slot,
            zstd: zstd::bulk::Compressor::default(),
        })
    }

    /// Starts a container in `store`, dropping whatever was there.
    ///
    /// # Errors
    /// If `store` cannot be written.
    pub fn create(store: Arc<dyn ByteStore>, format: Format, identity: u128) -> Result<Self, WriteError> {
        Self::start(store, &Header::new(format, identity))
    }

    pub(crate) fn start(store: Arc<dyn ByteStore>, header: &Header) -> Result<Self, WriteError> {
        let mut writer = Self::at(store, header, 0, 0, 0)?;
        writer.pending = seal(header);
        writer.pending.resize(HEAD_BYTES, 0);
        writer.flush()?;
        Ok(writer)
    }

    /// Continues `container`, which was opened from `store`, dropping what follows its last commit.
    ///
    /// # Errors
    /// If `store` cannot be written.
    pub fn resume(store: Arc<dyn ByteStore>, container: &Container) -> Result<Self, WriteError> {
        let Slot { end, sequence, .. } = container.commit;
        Self::at(store, &container.header, end.get(), sequence.get(), container.slot)
    }

    fn failed(&self, error: std::io::Error) -> WriteError {
        WriteError::io(self.store.name(), error)
    }

    /// What the container's header says that it holds.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The bytes in the container, committed or not.
    pub fn size(&self) -> u64 {
        self.written.end + self.pending.len() as u64
    }

    /// Appends `bytes`, which are already coded with `codec`.
    ///
    /// # Errors
    /// If they cannot be written, or are over 1 GiB.
    pub fn append(&mut self, codec: Codec, bytes: &[u8]) -> Result<RecordRef, WriteError> {
        if bytes.len() > MAX_RECORD {
            return Err(WriteError::TooLarge { name: self.store.name().into(), bytes: bytes.len() });
        }
        if self.pending.len() + bytes.len() > Self::BUFFER_BYTES {
            self.flush()?;
        }
        let record = RecordRef::new(self.written.part, codec, self.size(), bytes);
        self.pending.extend_from_slice(bytes);
        match self.bulk.last_mut() {
            _ if codec != Codec::BRICK_REFINEMENT => {}
            Some(run) if run.end == record.range().start => run.end = record.range().end,
            _ => self.bulk.push(record.range()),
        }
        Ok(record)
    }

    /// Appends `content` for [`Records::read`], compressed if that is shorter.
    ///
    /// # Errors
    /// As [`ContainerWriter::append`].
    fn append_content(&mut self, content: &[u8], level: i32) -> Result<RecordRef, WriteError> {
        let compressed = self.zstd.set_compression_level(level).and_then(|()| self.zstd.compress(content));
        let compressed = compressed.map_err(|error| self.failed(error))?;
        match compressed.len() < content.len() && !crate::faults::is_trusting() {
            true => self.append(Codec::ZSTD, &compressed),
            false => self.append(Codec::RAW, content),
        }
    }

    /// Appends fixed-size rows for [`Records::read_rows`]: every first byte, then every second, and so on,
    /// which compresses far better.
    ///
    /// # Errors
    /// As [`ContainerWriter::append`].
    pub fn append_rows<Row: IntoBytes + Immutable>(&mut self, rows: &[Row]) -> Result<RecordRef, WriteError> {
        let mut columns = Vec::with_capacity(size_of_val(rows));
        (0..size_of::<Row>()).for_each(|byte| columns.extend(rows.iter().map(|row| row.as_bytes()[byte])));
        self.append_content(&columns, 1)
    }

    fn flush(&mut self) -> Result<(), WriteError> {
        self.store.write_at(self.written.end, &self.pending).map_err(|error| self.failed(error))?;
        self.written.end = self.size();
        self.pending.clear();
        if self.written.end - self.syncing >= Self::SYNC_BYTES {
            self.store.start_sync(std::mem::take(&mut self.bulk)).map_err(|error| self.failed(error))?;
            self.syncing = self.written.end;
        }
        Ok(())
    }

    /// Every record appended so far, for reading back.
    ///
    /// # Errors
    /// If pending ones cannot be written.
    pub fn records(&mut self) -> Result<Records, WriteError> {
        if !self.pending.is_empty() {
            self.flush()?;
        }
        Ok(self.written.clone())
    }

    /// Makes everything appended so far, and `root`, the content of the file, in one step that survives a crash.
    ///
    /// # Errors
    /// If it cannot be written. The file then has this commit or the last.
    pub fn commit(&mut self, root: &[u8]) -> Result<(), WriteError> {
        // A short root is much of a small file, and takes under a millisecond to compress well.
        let root = self.append_content(root, if root.len() < 8 << 10 { 15 } else { 1 })?;
        self.flush()?;
        self.sequence += 1;
        let slot = seal(&Slot { sequence: self.sequence.into(), end: self.written.end.into(), root });
        // Each slot is overwritten only while the other is safely on disk. Both end up with this commit, so that
        // later damage to one cannot silently bring back the commit before.
        for index in [1 - self.good_slot, self.good_slot] {
            let written =
                self.store.sync().and_then(|()| self.store.write_at(SLOT_OFFSETS[index] as u64, &slot));
            written.map_err(|error| self.failed(error))?;
        }
        self.good_slot = 1 - self.good_slot;
        Ok(())
    }
}
