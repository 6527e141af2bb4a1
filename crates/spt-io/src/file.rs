//! Local files, through positioned reads and writes.

#[cfg(feature = "faults")]
use crate::faults::{self, Operation};
use crate::{ByteSource, ByteStore, WriteError};
use spt_core::{ReadError, lock};
use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// A local file. If it shrinks while it is open, reads fail with an error.
#[derive(Debug)]
pub struct FileBytes {
    file: File,
    name: String,
    /// The name after which its parts are named.
    path: PathBuf,
    syncing: Mutex<Syncing>,
    /// The process that took the writer's lock, if one did.
    locked_by: Option<u32>,
}

impl Drop for FileBytes {
    fn drop(&mut self) {
        // Whatever was not committed is being given up, so its fate does not matter.
        let _ = lock(&self.syncing).finish();
        // Closing is not enough: a forked child has a copy of the handle, which would keep the lock.
        if self.locked_by == Some(std::process::id()) {
            let _ = self.file.unlock();
        }
    }
}

impl FileBytes {
    /// Opens `path` for reading.
    ///
    /// # Errors
    /// If it cannot be opened.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        let file = File::open(path).map_err(|error| ReadError::io(path.display(), error))?;
        Ok(Self::new(file, path.display().to_string()).known_as(path))
    }

    /// Opens or creates `path` as its only writer, changing nothing in it.
    ///
    /// # Errors
    /// [`WriteError::Locked`] if it has a writer already.
    pub fn lock(path: &Path) -> Result<Self, WriteError> {
        let name = path.display().to_string();
        match open_as_only_writer(path) {
            Ok(Some(file)) => {
                let mut locked = Self::new(file, name).known_as(path);
                locked.locked_by = Some(std::process::id());
                Ok(locked)
            }
            Ok(None) => Err(WriteError::Locked { name }),
            Err(error) => Err(WriteError::io(name, error)),
        }
    }

    pub(crate) fn new(file: File, name: String) -> Self {
        Self { file, name, path: PathBuf::new(), syncing: Mutex::default(), locked_by: None }
    }

    pub(crate) fn handle(&self) -> &File {
        &self.file
    }

    pub(crate) fn known_as(mut self, path: &Path) -> Self {
        self.path = std::path::absolute(path).unwrap_or_else(|_| path.into());
        self
    }
}

/// Opens or creates `path`, unless it has a writer.
#[cfg(unix)]
fn open_as_only_writer(path: &Path) -> io::Result<Option<File>> {
    use std::os::unix::fs::MetadataExt;
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    if has_other_writer(file.try_lock()) {
        return Ok(None);
    }
    // The last writer may have given the file another name since it was opened.
    let inode = file.metadata()?.ino();
    Ok(path.metadata().is_ok_and(|named| named.ino() == inode).then_some(file))
}

/// Any other failure to lock is how some cluster or network file system says that it has no locks.
#[cfg(unix)]
fn has_other_writer(locked: Result<(), std::fs::TryLockError>) -> bool {
    matches!(locked, Err(std::fs::TryLockError::WouldBlock))
}

/// Opens or creates `path`, unless it has a writer. A lock would shut readers out too.
#[cfg(windows)]
fn open_as_only_writer(path: &Path) -> io::Result<Option<File>> {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ: u32 = 1;
    const FILE_SHARE_DELETE: u32 = 4;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE);
    match options.open(path) {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION) => Ok(None),
        opened => opened.map(Some),
    }
}

/// Gives `path` the permissions and the group of `model`, as far as the user and the file system may.
pub(crate) fn copy_access(model: &Metadata, path: &Path) {
    #[cfg(unix)]
    let _ = std::os::unix::fs::chown(path, None, Some(std::os::unix::fs::MetadataExt::gid(model)));
    let _ = std::fs::set_permissions(path, model.permissions());
}

/// The result of a sync, unless that only says that the file system has none. Those differ on how they say so.
pub(crate) fn sync_if_possible(synced: io::Result<()>) -> io::Result<()> {
    const EBADF: i32 = 9;
    /// Linux's own "not supported", which escapes from network file systems.
    const ENOTSUPP: i32 = 524;
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match synced {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        Err(error) if cfg!(unix) && matches!(error.raw_os_error(), Some(EBADF | ENOTSUPP)) => Ok(()),
        other => other,
    }
}

impl ByteSource for FileBytes {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    fn version(&self) -> io::Result<u64> {
        let metadata = self.file.metadata()?;
        let mut hasher = DefaultHasher::new();
        (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
        Ok(hasher.finish())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    #[cfg(target_os = "linux")]
    fn is_hole(&self, range: Range<u64>) -> bool {
        match rustix::fs::seek(&self.file, rustix::fs::SeekFrom::Data(range.start)) {
            Ok(data) => data >= range.end,
            // No data follows, which is also what is said of a file that has been cut short.
            Err(rustix::io::Errno::NXIO) => self.size().is_ok_and(|size| size >= range.end),
            Err(_) => false,
        }
    }

    #[cfg(target_os = "linux")]
    fn prefetch(&self, ranges: &[Range<u64>]) {
        // The kernel reads at most one read-ahead window for each call.
        const WINDOW: u64 = 1 << 20;
        // Gaps up to this size cost less to read through than to skip.
        const BRIDGED_GAP: u64 = 16 << 10;
        for run in ranges.chunk_by(|a, b| b.start.saturating_sub(a.end) <= BRIDGED_GAP) {
            let end = run[run.len() - 1].end;
            for start in (run[0].start..end).step_by(WINDOW as usize) {
                let len = WINDOW.min(end - start).try_into().ok();
                // Advice that is not taken costs only time.
                let _ = rustix::fs::fadvise(&self.file, start, len, rustix::fs::Advice::WillNeed);
            }
        }
    }

    fn beside(&self, suffix: &str) -> io::Result<Arc<dyn ByteSource>> {
        // A link to a head may lie elsewhere than its parts.
        let open = |path: &Path| File::open(crate::parts::with_suffix(path, suffix));
        let file = open(&self.path).or_else(|_| open(&self.path.canonicalize()?))?;
        Ok(Arc::new(Self::new(file, format!("{}{suffix}", self.name))))
    }
}

impl ByteStore for FileBytes {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        #[cfg(feature = "faults")]
        faults::before(self.name.as_ref(), Operation::Write(offset, bytes))?;
        self.file.write_all_at(bytes, offset)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        #[cfg(feature = "faults")]
        faults::before(self.name.as_ref(), Operation::Truncate(size))?;
        self.file.set_len(size)
    }

    fn start_sync(&self, unneeded: Vec<Range<u64>>) -> io::Result<()> {
        let mut syncing = lock(&self.syncing);
        syncing.unneeded.extend(unneeded);
        if syncing.thread.as_ref().is_none_or(JoinHandle::is_finished) {
            syncing.finish()?;
            let file = self.file.try_clone()?;
            let unneeded = std::mem::take(&mut syncing.unneeded);
            let sync = move || sync_if_possible(file.sync_data()).map(|()| uncache(&file, &unneeded));
            // It only waits for the disk, so it must not take one of the caller's threads.
            syncing.thread = Some(std::thread::Builder::new().spawn(sync)?);
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        lock(&self.syncing).finish()?;
        #[cfg(feature = "faults")]
        faults::before(self.name.as_ref(), Operation::Sync)?;
        sync_if_possible(self.file.sync_data())
    }
}

/// A sync that runs while more is written. The system reports a failure only once, so it is never dropped.
#[derive(Debug, Default)]
struct Syncing {
    thread: Option<JoinHandle<io::Result<()>>>,
    /// What the next one takes out of the cache.
    unneeded: Vec<Range<u64>>,
}

impl Syncing {
    fn finish(&mut self) -> io::Result<()> {
        self.thread
            .take()
            .map_or(Ok(()), |sync| sync.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    }
}

/// Lets the system use the pages of `ranges` for the next writes, which is far cheaper than finding others.
#[cfg(target_os = "linux")]
fn uncache(file: &File, ranges: &[Range<u64>]) {
    for run in ranges.chunk_by(|a, b| a.end == b.start) {
        let len = (run[run.len() - 1].end - run[0].start).try_into().ok();
        let _ = rustix::fs::fadvise(file, run[0].start, len, rustix::fs::Advice::DontNeed);
    }
}

#[cfg(not(target_os = "linux"))]
fn uncache(_: &File, _: &[Range<u64>]) {}

#[cfg(unix)]
use std::os::unix::fs::FileExt;

/// The Unix names for positioned I/O.
#[cfg(windows)]
trait FileExt: std::os::windows::fs::FileExt {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < buffer.len() {
            match self.seek_read(&mut buffer[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => done += read,
            }
        }
        Ok(())
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < bytes.len() {
            done += self.seek_write(&bytes[done..], offset + done as u64)?;
        }
        Ok(())
    }
}

#[cfg(windows)]
impl FileExt for File {}

/// The folder in which `path` lies, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Moves a finished file over `to` in one step that survives a crash.
///
/// # Errors
/// If it cannot be moved, which leaves `to` as it was.
pub(crate) fn rename_durably(from: &Path, to: &Path) -> Result<(), WriteError> {
    let rename = || {
        #[cfg(feature = "faults")]
        faults::before(from, Operation::Rename(to))?;
        std::fs::rename(from, to)?;
        match std::path::absolute(to)?.parent() {
            Some(folder) if cfg!(unix) => {
                sync_if_possible(File::open(folder).and_then(|folder| folder.sync_all()))
            }
            _ => Ok(()),
        }
    };
    rename().map_err(|error| WriteError::io(to.display(), error))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;
    use std::fs::TryLockError;

    #[test]
    fn a_file_system_without_locks_or_syncs_is_no_failure_but_a_bad_disk_is() {
        // EINVAL, ENOSYS, EOPNOTSUPP and ENOTSUPP.
        for code in [22, 38, 95, 524] {
            assert!(sync_if_possible(Err(io::Error::from_raw_os_error(code))).is_ok());
            assert!(!has_other_writer(Err(TryLockError::Error(io::Error::from_raw_os_error(code)))));
        }
        // EIO, ENOSPC and EDQUOT.
        assert!(
            [5, 28, 122]
                .into_iter()
                .all(|code| sync_if_possible(Err(io::Error::from_raw_os_error(code))).is_err())
        );
        assert!(has_other_writer(Err(TryLockError::WouldBlock)));
    }
}
