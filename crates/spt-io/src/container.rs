//! The head of a container: what kind of file it is, and which commit is current.

use crate::{ByteSource, FileBytes, RecordRef, Records};
use spt_core::ReadError;
use std::path::Path;
use std::sync::Arc;
use twox_hash::XxHash3_64;
use zerocopy::little_endian::{U16, U32, U64, U128};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, KnownLayout, Unaligned};

/// Like PNG's signature, this is spoilt by any transfer that treats the file as text.
const MAGIC: [u8; 8] = *b"\x89SPT\r\n\x1a\n";
/// Each commit slot has a disk sector to itself.
pub(crate) const SLOT_OFFSETS: [usize; 2] = [512, 1024];
/// Records start here.
pub(crate) const HEAD_BYTES: usize = 1536;
/// The most bytes in a root record.
const MAX_ROOT: usize = 256 << 20;

/// What a container holds. A reader names the newest version and all the features that it understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The kind of file, such as `spt `.
    pub kind: [u8; 4],
    /// The version of that kind's layout, from 1.
    pub version: u32,
    /// Bits for what a reader must understand.
    pub features: u64,
}

impl Format {
    /// The feature bit of a store whose channels differ in type.
    pub const MIXED_TYPES: u64 = 1;
    /// The feature bit of a store with a channel of segments.
    pub const SEGMENTS: u64 = 2;
    /// The feature bit of a store that may use the compact codings of `spt-codec`.
    pub const COMPACT_CODINGS: u64 = 4;

    /// Whether it has the bit `feature`.
    pub fn has(self, feature: u64) -> bool {
        self.features & feature != 0
    }

    /// This format with only those of its features that a volume uses, so that older readers take what they can.
    #[must_use]
    pub fn for_volume(self, info: &spt_core::VolumeInfo) -> Self {
        let uses = [
            (Self::MIXED_TYPES, info.has_mixed_types()),
            (Self::SEGMENTS, info.channels.iter().any(spt_core::Channel::is_segments)),
            (Self::COMPACT_CODINGS, true),
        ];
        let used: u64 = uses.into_iter().filter_map(|(bit, is_used)| is_used.then_some(bit)).sum();
        Self { features: self.features & used, ..self }
    }
}

#[derive(Clone, Copy, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Header {
    magic: [u8; 8],
    kind: [u8; 4],
    version: U32,
    features: U64,
    identity: U128,
    /// Which part this file is, from 1. A head, or a store of one file, is 0.
    pub(crate) part: U16,
    /// How many parts the store has.
    pub(crate) parts: U16,
    /// What the names of those parts start with.
    pub(crate) part_set: U64,
    reserved: U32,
}

impl Header {
    pub(crate) fn new(format: Format, identity: u128) -> Self {
        let Format { kind, version, features } = format;
        Self {
            magic: MAGIC,
            kind,
            version: version.into(),
            features: features.into(),
            identity: identity.into(),
            ..Self::new_zeroed()
        }
    }

    /// The header of the file at `path`, if it has an intact one.
    pub(crate) fn of_file(path: &Path) -> Option<Self> {
        let mut bytes = [0; size_of::<Self>() + 8];
        FileBytes::open(path).ok()?.read_at(0, &mut bytes).ok()?;
        unseal(&bytes)
    }

    pub(crate) fn format(&self) -> Format {
        Format { kind: self.kind, version: self.version.get(), features: self.features.get() }
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Slot {
    pub(crate) sequence: U64,
    /// The size of the file at this commit.
    pub(crate) end: U64,
    pub(crate) root: RecordRef,
}

/// The bytes of `value` and their checksum.
pub(crate) fn seal(value: &(impl IntoBytes + Immutable)) -> Vec<u8> {
    [value.as_bytes(), &XxHash3_64::oneshot(value.as_bytes()).to_le_bytes()].concat()
}

/// Undoes [`seal`] at the front of `bytes`, unless the checksum fails.
fn unseal<T: FromBytes + IntoBytes + Immutable>(bytes: &[u8]) -> Option<T> {
    let (value, _) = T::read_from_prefix(bytes).ok()?;
    (bytes.starts_with(&seal(&value)) || crate::faults::is_trusting()).then_some(value)
}

/// A container as of its last commit. Later commits do not change it.
pub struct Container {
    /// What the file says it holds.
    pub format: Format,
    /// What tells this file from others.
    pub identity: u128,
    /// The content of the record that the commit points to.
    pub root: Vec<u8>,
    /// Every committed record.
    pub records: Records,
    pub(crate) header: Header,
    /// The commit.
    pub(crate) commit: Slot,
    /// The slot in which it was found.
    pub(crate) slot: usize,
}

impl Container {
    /// The kind of container that `bytes` starts as, if it starts as one.
    pub fn kind_of(bytes: &dyn ByteSource) -> Option<[u8; 4]> {
        let mut start = [0; 12];
        bytes.read_at(0, &mut start).ok()?;
        start.strip_prefix(&MAGIC)?.try_into().ok()
    }

    /// Opens a container of a format that `understood` covers.
    ///
    /// # Errors
    /// If it is another kind of file, a newer one, truncated, corrupt, has no commit, or lacks one of its parts.
    pub fn open(bytes: Arc<dyn ByteSource>, understood: Format) -> Result<Self, ReadError> {
        let container = Self::read(bytes, understood)?;
        let Header { part, parts, .. } = container.header;
        if part != 0 {
            let cause = format!("this is only part {part} of {parts}: merge them, and open the store itself");
            return Err(ReadError::invalid(container.records.name(), cause));
        }
        (1..=parts.get()).try_for_each(|part| container.records.file(part).map(drop))?;
        Ok(container)
    }

    /// Opens a container that must have just this `header`.
    pub(crate) fn open_exactly(bytes: Arc<dyn ByteSource>, header: &Header) -> Result<Self, ReadError> {
        let container = Self::read(bytes, header.format())?;
        match container.header == *header {
            true => Ok(container),
            false => Err(ReadError::invalid(container.records.name(), "it belongs to another build")),
        }
    }

    fn read(bytes: Arc<dyn ByteSource>, understood: Format) -> Result<Self, ReadError> {
        let name = bytes.name();
        let kind = |kind: [u8; 4]| kind.trim_ascii().escape_ascii().to_string();
        let mut head = [0; HEAD_BYTES];
        let read = bytes.read_at(0, &mut head);
        let is_other_file = match &read {
            Ok(()) => !head.starts_with(&MAGIC),
            Err(error) => {
                error.kind() == std::io::ErrorKind::UnexpectedEof && Self::kind_of(&*bytes).is_none()
            }
        };
        if is_other_file {
            return Err(ReadError::invalid(
                name,
                format_args!("this is not a .{} file", kind(understood.kind)),
            ));
        }
        read.map_err(|error| ReadError::io(name, error))?;
        let header: Header =
            unseal(&head).ok_or_else(|| ReadError::invalid(name, "the file's header is corrupt"))?;
        let format = header.format();
        if format.kind != understood.kind {
            let cause =
                format!("this is a .{} file, not a .{} file", kind(format.kind), kind(understood.kind));
            return Err(ReadError::invalid(name, cause));
        }
        if format.version > understood.version || format.features & !understood.features != 0 {
            let newer = format!(
                "version {} with features {:#x}, from a newer release,",
                format.version, format.features
            );
            return Err(ReadError::unsupported(name, newer));
        }

        let commits = (0..2).filter_map(|slot| Some((unseal::<Slot>(&head[SLOT_OFFSETS[slot]..])?, slot)));
        let Some((commit, slot)) = commits.max_by_key(|(commit, _)| commit.sequence.get()) else {
            return Err(ReadError::invalid(
                name,
                "the file has no intact commit: it is corrupt or unfinished",
            ));
        };
        let (size, end) = (bytes.size().map_err(|error| ReadError::io(name, error))?, commit.end.get());
        if size < end {
            return Err(ReadError::invalid(
                name,
                format_args!("the file is truncated: it has {size} of {end} bytes"),
            ));
        }
        let records = Records::new(bytes, &header, end);
        let root = records.read_within(commit.root, MAX_ROOT)?;
        Ok(Self { format, identity: header.identity.get(), root, records, header, commit, slot })
    }
}
