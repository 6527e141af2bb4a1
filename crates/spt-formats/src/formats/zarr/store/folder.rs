//! A store in a local folder.
//!
//! There may be millions of chunks, too many to note the version of each when the store is opened. So a chunk has
//! changed if it was written after that moment, or if another folder has taken the place of its array's.

use super::{Found, MARKERS, Rest, Store, range_of};
use crate::bytes::{Bytes, DataFile, Session};
use crate::fault::{Fault, Result};
use crate::formats::folders::entries;
use spt_io::Portion;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{SystemTime, UNIX_EPOCH};

const SECOND: u64 = 1_000_000_000;

/// Nanoseconds since 1970.
fn nanoseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

/// When a file last changed. Unlike the time of modification, no copy can carry this over.
#[cfg(unix)]
fn time_of_change(metadata: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    (metadata.ctime().max(0) as u64).saturating_mul(SECOND).saturating_add(metadata.ctime_nsec() as u64)
}

#[cfg(not(unix))]
fn time_of_change(metadata: &Metadata) -> u64 {
    metadata.modified().map_or(0, nanoseconds)
}

/// What tells the folder at `path` from one that is moved there.
#[cfg(unix)]
fn identity(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| std::os::unix::fs::MetadataExt::ino(&metadata))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> Option<u64> {
    path.metadata().and_then(|metadata| metadata.created()).ok().map(nanoseconds)
}

/// The latest change of `path` or of anything in it. Links are not followed.
fn latest_change(path: &Path) -> u64 {
    let Ok(metadata) = path.symlink_metadata() else { return 0 };
    let inside = metadata.is_dir().then(|| path.read_dir().ok()).flatten().into_iter().flatten().flatten();
    inside.map(|entry| latest_change(&entry.path())).fold(time_of_change(&metadata), u64::max)
}

fn is_missing(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub(in crate::formats::zarr) struct Folder {
    root: PathBuf,
    arrays: RwLock<Vec<Arc<OpenedArray>>>,
}

/// The folder of an array as it was when it was opened.
struct OpenedArray {
    folder: PathBuf,
    identity: Option<u64>,
    /// By the clock of the file system.
    time: u64,
}

impl OpenedArray {
    /// Whether a file or folder in it with this `metadata` is still as it was.
    fn vouches_for(&self, metadata: &Metadata) -> bool {
        time_of_change(metadata) <= self.time && identity(&self.folder) == self.identity
    }
}

impl Folder {
    pub fn new(root: &Path) -> Self {
        Self { root: root.into(), arrays: RwLock::default() }
    }

    fn chunk(&self, key: &str) -> ChunkFile {
        let path = self.path_of(key);
        let arrays = self.arrays.read().unwrap_or_else(PoisonError::into_inner);
        let array = arrays.iter().find(|array| path.starts_with(&array.folder));
        ChunkFile { array: array.expect("an array is watched before it is read").clone(), path }
    }

    /// Whether a chunk that is missing was so from the start. Removing it would have changed the folder that it was in.
    fn was_never_written(&self, chunk: &ChunkFile) -> bool {
        let mut folders = chunk.path.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root));
        let nearest = folders.find_map(|folder| folder.metadata().ok());
        nearest.is_some_and(|metadata| chunk.array.vouches_for(&metadata))
    }
}

/// A chunk or a shard. It is opened for each read, since there may be more than a process can have open.
struct ChunkFile {
    path: PathBuf,
    array: Arc<OpenedArray>,
}

impl ChunkFile {
    fn changed(&self) -> Fault {
        Session::current().report_change(&self.path).into()
    }

    /// Reads the open `file` with `read`, whose result stands only if the file is still as it was.
    fn read_with<T>(&self, mut file: File, read: impl FnOnce(&mut File) -> Result<T>) -> Result<T> {
        let result = read(&mut file);
        if self.array.vouches_for(&file.metadata()?) { result } else { Err(self.changed()) }
    }
}

impl Bytes for ChunkFile {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let file = File::open(&self.path)
            .map_err(|error| if is_missing(&error) { self.changed() } else { error.into() })?;
        self.read_with(file, |file| {
            file.seek(SeekFrom::Start(offset))?;
            Ok(file.read_exact(out)?)
        })
    }
}

impl Store for Folder {
    fn path_of(&self, key: &str) -> PathBuf {
        self.root.join(key)
    }

    fn get(&self, key: &str, portion: Portion) -> Result<Option<Found>> {
        let chunk = self.chunk(key);
        let file = match File::open(&chunk.path) {
            Ok(file) => file,
            Err(error) if !is_missing(&error) => return Err(error.into()),
            Err(_) if self.was_never_written(&chunk) => return Ok(None),
            Err(_) => return Err(chunk.changed()),
        };
        let bytes = chunk.read_with(file, |file| {
            let Range { start, end } = range_of(portion, file.metadata()?.len())?;
            let mut bytes = Vec::with_capacity((end - start) as usize);
            if start > 0 {
                file.seek(SeekFrom::Start(start))?;
            }
            file.take(end - start).read_to_end(&mut bytes)?;
            Ok(bytes)
        })?;
        Ok(Some(Found { bytes: bytes.into(), rest: Rest::Bytes(Box::new(chunk)) }))
    }

    fn metadata(&self, key: &str) -> Result<Option<Arc<Vec<u8>>>> {
        let path = self.path_of(key);
        path.exists().then(|| Ok(DataFile::open(&path)?.head(u64::MAX)?.into())).transpose()
    }

    fn children(&self, group: &str) -> Result<Option<Vec<String>>> {
        let is_node = |path: &PathBuf| MARKERS.iter().any(|marker| path.join(marker).is_file());
        let name = |path: PathBuf| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Some(entries(&self.path_of(group))?.into_iter().filter(is_node).map(name).collect()))
    }

    fn contains(&self, key: &str) -> Option<bool> {
        let chunk = self.chunk(key);
        match chunk.path.metadata() {
            Ok(_) => Some(true),
            Err(error) => (is_missing(&error) && self.was_never_written(&chunk)).then_some(false),
        }
    }

    fn watch(&self, array: &str, last_chunk: &str) {
        let folder = self.path_of(array);
        let now = nanoseconds(SystemTime::now());
        // A file server's clock may be ahead, so that what has just been written seems to be from later.
        let last_chunk = self.path_of(last_chunk);
        let last = last_chunk.ancestors().find_map(|path| path.metadata().ok());
        let is_fresh = last.is_some_and(|last| time_of_change(&last).saturating_add(2 * SECOND) > now);
        let opened = if is_fresh { now.max(latest_change(&folder)) } else { now };
        // A file of a series is opened many times, and the first counts.
        let time = Session::current().first_seen(&folder, opened);
        let array = OpenedArray { identity: identity(&folder), folder, time };
        self.arrays.write().unwrap_or_else(PoisonError::into_inner).push(array.into());
    }
}
