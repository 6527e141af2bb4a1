//! The members of a zip archive, which are stored or deflated, and verified by their CRCs.

use super::crc::{CheckedRange, CheckedReader};
use super::{Bytes, DataFile, DecodedStream, Session};
use crate::endian::Endian;
use crate::fault::{Fault, Result, unsupported};
use crate::options::InputOptions;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ReaderAt, ZipLocator};
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

/// The header before each member, without its name and extra fields.
const HEADER_BYTES: usize = 30;
/// What the extra fields of a header seldom exceed.
const USUAL_EXTRA: u64 = 64;
/// What an inflater and its buffer hold.
const INFLATER_MEMORY: u64 = 128 << 10;
/// Deflate cannot shrink anything more than this.
const BEST_RATIO: u64 = 1032;

/// What the directory says of a member. There may be millions, so the name is kept only as a hash.
#[derive(Clone, Copy)]
struct Entry {
    name: u64,
    header: u64,
    packed_len: u64,
    len: u64,
    crc: u32,
    method: CompressionMethod,
}

pub(crate) struct Archive {
    file: DataFile,
    /// Sorted by name, and those of one name in the order in which they were written.
    entries: Vec<Entry>,
    scratch: Arc<Path>,
}

impl ReaderAt for DataFile {
    fn read_at(&self, out: &mut [u8], offset: u64) -> io::Result<usize> {
        self.read_some(offset, out)
    }
}

impl From<rawzip::Error> for Fault {
    fn from(error: rawzip::Error) -> Self {
        let cause = Self::corrupt(&error);
        match error.into_kind() {
            rawzip::ErrorKind::IO(error) => error.into(),
            _ => cause,
        }
    }
}

/// A name as Zarr would spell it. Some tools on Windows write backslashes.
fn tidy(name: &[u8]) -> String {
    String::from_utf8_lossy(name).replace('\\', "/").trim_start_matches("./").to_owned()
}

impl Archive {
    /// Reads the directory, and shows `visit` the name of each member.
    pub fn open(file: DataFile, options: &InputOptions, mut visit: impl FnMut(String)) -> Result<Self> {
        let mut buffer = vec![0; rawzip::MAX_CENTRAL_DIRECTORY_RECORD_SIZE];
        let found = ZipLocator::new().locate_in_reader(&file, &mut buffer[..64 << 10], file.len());
        let archive = found.map_err(|(_, error)| error)?;
        let directory = archive.directory_offset()..archive.eocd_offset();
        file.prefetch(directory.start, directory.end.saturating_sub(directory.start));
        // No record of the directory is shorter than an entry, so a count that is only claimed reserves little.
        let count = archive.entries_hint().min(file.len() / size_of::<Entry>() as u64);
        let needed = count * size_of::<Entry>() as u64;
        if needed > options.memory.max(2 << 20) / 2 {
            let task = format!("{}: the directory of the archive", file.path().display());
            return Err(
                spt_core::ReadError::Budget { task, needed: 2 * needed, budget: options.memory }.into()
            );
        }
        Session::current().hold(needed);
        let mut entries = Vec::with_capacity(count as usize);
        let mut records = archive.entries(&mut buffer);
        let mut found: u64 = 0;
        while let Some(record) = records.next_entry()? {
            found += 1;
            let name = tidy(record.file_path().as_bytes());
            // macOS adds a shadow of each file.
            if record.is_dir() || name.starts_with("__MACOSX/") {
                continue;
            }
            if record.flags().is_encrypted() {
                return Err(unsupported!("an encrypted zip archive"));
            }
            entries.push(Entry {
                name: xxh3_64(name.as_bytes()),
                header: record.local_header_offset(),
                packed_len: record.compressed_size_hint(),
                len: record.uncompressed_size_hint(),
                crc: record.crc32(),
                method: record.compression_method(),
            });
            visit(name);
        }
        if found < archive.entries_hint() {
            return Err(Fault::corrupt("its directory has fewer members than it says"));
        }
        entries.sort_unstable_by_key(|entry| (entry.name, entry.header));
        Ok(Self { file: file.clone(), entries, scratch: options.scratch.as_path().into() })
    }

    /// Fails unless each member has the name that the directory gives it. The directory has no checksum.
    pub fn verify_names(&self) -> Result<()> {
        self.entries.iter().try_for_each(|entry| self.start_of(entry).map(drop))
    }

    /// Where the packed bytes of a member are, from the header before them.
    fn start_of(&self, entry: &Entry) -> Result<u64> {
        let mut header = [0; HEADER_BYTES];
        Bytes::read_at(&self.file, entry.header, &mut header)?;
        let name_len = Endian::Little.unsigned(&header[26..28]);
        let extra_len = Endian::Little.unsigned(&header[28..30]);
        let mut name = vec![0; name_len as usize];
        Bytes::read_at(&self.file, entry.header + HEADER_BYTES as u64, &mut name)?;
        match header.starts_with(b"PK\x03\x04") && xxh3_64(tidy(&name).as_bytes()) == entry.name {
            true => Ok(entry.header + HEADER_BYTES as u64 + name_len + extra_len),
            false => Err(Fault::corrupt(format!(
                "the member at byte {} is not what the directory says",
                entry.header
            ))),
        }
    }

    pub fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    /// What to call a member in messages.
    pub fn path_of(&self, name: &str) -> PathBuf {
        format!("{}/{name}", self.file.path().display()).into()
    }

    /// What [`Member::into_bytes`] may hold.
    pub fn member_memory(&self) -> u64 {
        let is_deflated = self.entries.iter().any(|entry| entry.method != CompressionMethod::STORE);
        if is_deflated { 3 * INFLATER_MEMORY } else { 4 << 10 }
    }

    /// A member cannot be replaced, so writers add another of the same name, and the last counts.
    fn entry(&self, name: &str) -> Option<Entry> {
        let hash = xxh3_64(name.as_bytes());
        let end = self.entries.partition_point(|entry| entry.name <= hash);
        self.entries[..end].last().copied().filter(|entry| entry.name == hash)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.entry(name).is_some()
    }

    /// Says that the `part` of a member of some length will be read soon.
    pub fn prefetch(&self, name: &str, is_urgent: bool, part: impl FnOnce(u64) -> Range<u64>) {
        let Some(entry) = self.entry(name) else { return };
        let mut part = part(entry.len);
        let mut start = if is_urgent { DataFile::expedite } else { DataFile::prefetch };
        if entry.method != CompressionMethod::STORE {
            // A part of a stream is reached by reading on, which the file must keep guessing.
            if part != (0..entry.len) {
                start = DataFile::prefetch;
            }
            part = 0..entry.packed_len;
        }
        let header_len = (HEADER_BYTES + name.len()) as u64;
        if part.start > 0 {
            start(&self.file, entry.header, header_len);
        }
        let len = (part.end - part.start).saturating_add(header_len + USUAL_EXTRA);
        start(&self.file, entry.header.saturating_add(part.start), len);
    }

    pub fn member(&self, name: &str) -> Result<Option<Member>> {
        let Some(entry) = self.entry(name) else { return Ok(None) };
        let start = self.start_of(&entry)?;
        self.file.require(start.saturating_add(entry.packed_len))?;
        let is_sound = match entry.method {
            CompressionMethod::STORE => entry.len == entry.packed_len,
            CompressionMethod::DEFLATE => entry.len / BEST_RATIO <= entry.packed_len,
            other => return Err(unsupported!("the compression {other} in a zip archive")),
        };
        if !is_sound {
            return Err(Fault::corrupt(format!("the sizes of `{name}` do not agree")));
        }
        Ok(Some(Member { file: self.file.clone(), start, entry, scratch: self.scratch.clone() }))
    }
}

/// One file in an archive.
pub(crate) struct Member {
    file: DataFile,
    /// Where its packed bytes are.
    start: u64,
    entry: Entry,
    scratch: Arc<Path>,
}

impl Member {
    pub fn len(&self) -> u64 {
        self.entry.len
    }

    pub fn read_whole(&self) -> Result<Vec<u8>> {
        let Entry { packed_len, len, crc, method, .. } = self.entry;
        // Deflate hardly makes anything longer, so the rest of a longer member is not needed.
        let mut bytes = vec![0; packed_len.min(2 * len + 1024) as usize];
        Bytes::read_at(&self.file, self.start, &mut bytes)?;
        if method == CompressionMethod::DEFLATE {
            bytes = crate::codec::inflate_raw(&bytes, len as usize)?;
        }
        super::crc::verify(crc32fast::hash(&bytes), crc)?;
        Ok(bytes)
    }

    /// Its bytes at any position. Whoever reads them all has them verified.
    pub fn into_bytes(self) -> Box<dyn Bytes> {
        let Self { file, start, entry, scratch } = self;
        if entry.method == CompressionMethod::STORE {
            return Box::new(CheckedRange::new(file, start..start + entry.len, entry.crc));
        }
        let path = file.path().to_owned();
        Box::new(DecodedStream::new(&path, INFLATER_MEMORY, &scratch, move || {
            let inflater = DeflateDecoder::new(file.bulk_reader(start).take(entry.packed_len));
            Ok(Box::new(CheckedReader::new(inflater, entry.crc)))
        }))
    }
}
