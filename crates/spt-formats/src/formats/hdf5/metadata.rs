//! The bytes that `hdf5-reader` parses, and what it gets wrong or leaves out of layout messages.
//!
//! It takes a version 2 message to have three reserved bytes where there are five, and a compact one of
//! version 1 or 2 to have an address. Such messages are rewritten on their way to it. They occur only in
//! version 1 object headers, which have no checksum.

use crate::bytes::{Bytes, DataFile};
use crate::endian::Endian;
use crate::fault::Result;
use hdf5_reader::error::Error;
use hdf5_reader::io::Cursor;
use hdf5_reader::messages::{MSG_CONTINUATION, MSG_DATA_LAYOUT};
use hdf5_reader::superblock::Superblock;
use hdf5_reader::{Storage, StorageBuffer};
use spt_core::lock;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

const SIGNATURE: &[u8; 8] = b"\x89HDF\r\n\x1a\n";
/// The bytes of a version 1 object header before its messages.
const OLD_PREFIX: usize = 16;
/// No sound heap or node comes near this.
const MAX_READ: usize = 64 << 20;
/// A header is read in several small pieces, and the next is often close by.
const READ_AHEAD: u64 = 2048;

/// Where HDF5 starts in `file`: at 0, or after a user block of 512 bytes times a power of two.
pub(crate) fn find_start(file: &DataFile) -> Result<Option<u64>> {
    let starts = std::iter::once(0).chain((9..48).map(|power| 1 << power));
    for start in starts.take_while(|start| start + 8 <= file.len()) {
        let mut found = [0; 8];
        file.read_at(start, &mut found)?;
        if found == *SIGNATURE {
            return Ok(Some(start));
        }
    }
    Ok(None)
}

/// The bytes in an address and in a length.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub offset: u8,
    pub length: u8,
}

/// A run of header messages.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Span {
    address: u64,
    len: u64,
}

/// A file from its superblock on, which is where its addresses count from.
pub(super) struct Metadata {
    pub file: DataFile,
    pub start: u64,
    pub sizes: Sizes,
    /// The further parts of the version 1 headers that have been read.
    continuations: Mutex<HashSet<Span>>,
    recent: Mutex<Recent>,
    /// The most members of any group that has been listed.
    pub largest_group: AtomicUsize,
}

/// The bytes around the last small read.
#[derive(Default)]
struct Recent {
    address: u64,
    bytes: Vec<u8>,
}

impl Recent {
    fn get(&self, address: u64, len: usize) -> Option<&[u8]> {
        self.bytes.get(usize::try_from(address.checked_sub(self.address)?).ok()?..)?.get(..len)
    }
}

impl Metadata {
    pub fn open(file: DataFile) -> Result<Self> {
        let start = find_start(&file)?.ok_or(Error::InvalidMagic)?;
        let sizes = Sizes { offset: 8, length: 8 };
        let mut metadata = Self {
            file,
            start,
            sizes,
            continuations: Mutex::default(),
            recent: Mutex::default(),
            largest_group: AtomicUsize::new(0),
        };
        let superblock = Superblock::parse_from_storage(&metadata)?;
        metadata.file.require(superblock.eof_address)?;
        metadata.sizes = Sizes { offset: superblock.offset_size, length: superblock.length_size };
        Ok(metadata)
    }

    /// Whether the data set at `address` stores the chunks that overhang its edges without their filters.
    pub fn has_unfiltered_edges(&self, address: u64) -> Result<bool> {
        let prefix = self.read_range(address, OLD_PREFIX)?;
        let is_old = !prefix.starts_with(b"OHDR");
        let flag = |bit: u8| u64::from(prefix[5] >> bit & 1);
        let (first, style) = if is_old {
            (Span { address: address + OLD_PREFIX as u64, len: Endian::Little.unsigned(&prefix[8..12]) }, OLD)
        } else {
            // Four times and two limits may come before the size of the messages.
            let size_at = address + 6 + 16 * flag(5) + 4 * flag(4);
            let width = 1 << (prefix[5] & 3);
            let len = Endian::Little.unsigned(&self.read_range(size_at, width)?);
            let style = MessagePrefix { kind_bytes: 1, head_bytes: 4 + 2 * flag(2) as usize };
            (Span { address: size_at + width as u64, len }, style)
        };
        let mut pending = vec![first];
        let mut seen = HashSet::new();
        while let Some(span) = pending.pop().filter(|span| seen.insert(*span)) {
            let bytes = self.read_range(span.address, span.len as usize)?;
            for (kind, body) in style.messages(&bytes) {
                match (kind, &bytes[body]) {
                    (MSG_DATA_LAYOUT, layout) => {
                        return Ok(matches!(layout, [4 | 5, 2, flags, ..] if flags & 1 == 1));
                    }
                    (MSG_CONTINUATION, body) if is_old => pending.extend(self.continuation(body)),
                    // A newer part has a signature before it and a checksum after.
                    (MSG_CONTINUATION, body) => pending.extend(self.continuation(body).map(|span| Span {
                        address: span.address.saturating_add(4),
                        len: span.len.saturating_sub(8),
                    })),
                    _ => {}
                }
            }
        }
        Ok(false)
    }

    /// `len` bytes that are inside the file, as they are stored.
    fn read(&self, address: u64, len: usize) -> Result<Vec<u8>> {
        let recent = || lock(&self.recent);
        if let Some(bytes) = recent().get(address, len) {
            return Ok(bytes.to_vec());
        }
        let mut bytes = vec![0; len.max(READ_AHEAD.min(self.len().saturating_sub(address)) as usize)];
        self.file.read_at(self.start.saturating_add(address), &mut bytes)?;
        if bytes.len() > len {
            *recent() = Recent { address, bytes: bytes.clone() };
            bytes.truncate(len);
        }
        Ok(bytes)
    }

    fn continuation(&self, body: &[u8]) -> Option<Span> {
        let mut cursor = Cursor::new(body);
        let address = cursor.read_offset(self.sizes.offset).ok()?;
        Some(Span { address, len: cursor.read_length(self.sizes.length).ok()? })
    }

    /// Mends `bytes` if they are the whole of a version 1 object header, or of a further part of one.
    fn mend(&self, address: u64, bytes: &mut [u8]) {
        let mut continuations = lock(&self.continuations);
        let is_header = bytes.len() > OLD_PREFIX
            && bytes.starts_with(&[1, 0])
            && Endian::Little.unsigned(&bytes[8..12]) == (bytes.len() - OLD_PREFIX) as u64;
        let messages = match continuations.contains(&Span { address, len: bytes.len() as u64 }) {
            true => bytes,
            false if is_header => &mut bytes[OLD_PREFIX..],
            false => return,
        };
        for (kind, body) in OLD.messages(messages) {
            match kind {
                MSG_CONTINUATION => continuations.extend(self.continuation(&messages[body])),
                MSG_DATA_LAYOUT => mend_layout(&mut messages[body]),
                _ => {}
            }
        }
    }
}

impl Storage for Metadata {
    fn len(&self) -> u64 {
        self.file.len() - self.start
    }

    fn read_range(&self, offset: u64, len: usize) -> Result<StorageBuffer, Error> {
        let available = self.len().saturating_sub(offset);
        if len as u64 > available {
            return Err(Error::UnexpectedEof { offset, needed: len as u64, available });
        }
        if len > MAX_READ {
            return Err(Error::ResourceLimit(format!("{len} bytes of metadata in one piece")));
        }
        let mut bytes =
            self.read(offset, len).map_err(|fault| std::io::Error::other(fault.of(self.file.path())))?;
        self.mend(offset, &mut bytes);
        Ok(StorageBuffer::from_vec(bytes))
    }
}

/// What comes before the body of each message: its kind, two bytes of size, and flags.
#[derive(Clone, Copy)]
struct MessagePrefix {
    kind_bytes: usize,
    head_bytes: usize,
}

const OLD: MessagePrefix = MessagePrefix { kind_bytes: 2, head_bytes: 8 };

impl MessagePrefix {
    /// The kind of each message, and where its body is.
    fn messages(self, bytes: &[u8]) -> Vec<(u16, Range<usize>)> {
        let mut found = Vec::new();
        let mut next = 0;
        while let Some(head) = bytes.get(next..next + self.head_bytes) {
            let (kind, rest) = head.split_at(self.kind_bytes);
            let start = next + self.head_bytes;
            next = start + Endian::Little.unsigned(&rest[..2]) as usize;
            if next <= bytes.len() {
                found.push((Endian::Little.unsigned(kind) as u16, start..next));
            }
        }
        found
    }
}

/// Version 2 becomes version 1, which has the same fields. A compact layout becomes version 3.
fn mend_layout(body: &mut [u8]) {
    const COMPACT: u8 = 0;
    match *body {
        [1 | 2, rank, COMPACT, ..] => {
            let size_at = 8 + 4 * usize::from(rank);
            if let Some(&[low, high, 0, 0]) = body.get(size_at..size_at + 4) {
                body[..4].copy_from_slice(&[3, COMPACT, low, high]);
                body.copy_within(size_at + 4.., 4);
            }
        }
        [2, ..] => body[0] = 1,
        _ => {}
    }
}
