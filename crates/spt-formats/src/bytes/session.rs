//! What the files of one input share: the versions that they had when it was opened, and the way to their servers.
//!
//! Readers open files by path, at any time and deep inside their own code. So a thread that works for an input
//! [enters](Session::enter) its session, and every [`DataFile`](super::DataFile) that it opens then belongs to that.

use super::file::OpenFile;
use crate::fault::{Result, invalid};
use spt_core::{ReadError, lock};
use spt_io::{MayMap, RemoteFiles};
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

thread_local! {
    static CURRENT: RefCell<Option<Arc<Session>>> = const { RefCell::new(None) };
}

#[derive(Default)]
pub(crate) struct Session {
    remote: Option<Arc<dyn RemoteFiles>>,
    /// Set if local files are to be mapped.
    pub(super) map: Option<MayMap>,
    /// What was first seen of each file, by a hash of its path. A series may have a hundred thousand.
    first_seen: Mutex<HashMap<u64, u64>>,
    /// The files that have been read since their versions were last looked at.
    unchecked: Mutex<Vec<Weak<OpenFile>>>,
    /// The first file that was found to have changed. What was read of it may be cached, so all later reads fail.
    changed: OnceLock<PathBuf>,
    /// The largest table that a file holds while it is open.
    held: AtomicU64,
}

fn hash_of(path: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    hasher.finish()
}

impl Session {
    pub fn new(remote: Option<Arc<dyn RemoteFiles>>, map: Option<MayMap>) -> Arc<Self> {
        Arc::new(Self { remote, map, ..Self::default() })
    }

    /// The session that this thread has entered, or else one of its own. Other threads must enter it themselves.
    pub fn current() -> Arc<Self> {
        CURRENT.with_borrow(Clone::clone).unwrap_or_default()
    }

    /// Does `work` in this session.
    pub fn enter<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        /// A thread that waits may take on the work of another input, and must come back even from a panic.
        struct Restore(Option<Arc<Session>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// Does `work` in this session, and fails if any file that it read has changed, whatever came of it.
    pub fn checked<T>(self: &Arc<Self>, work: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
        let result = self.enter(work);
        // Held throughout, so that no other thread passes while one of its files is still being looked at.
        let mut unchecked = lock(&self.unchecked);
        unchecked.drain(..).filter_map(|file| file.upgrade()).for_each(|file| file.check(self));
        match self.changed.get() {
            Some(path) => Err(self.report_change(path)),
            None => result,
        }
    }

    /// The way to the servers, if the input has any URL.
    pub fn remote(&self) -> Option<&Arc<dyn RemoteFiles>> {
        self.remote.as_ref()
    }

    /// As [`Session::remote`], for a file that is on a server.
    pub fn servers(&self) -> Result<&Arc<dyn RemoteFiles>> {
        self.remote().ok_or_else(|| invalid!("a URL is read only if it is given as an input itself"))
    }

    /// What was noted of `path`, which is `now` the first time.
    pub fn first_seen(&self, path: &Path, now: u64) -> u64 {
        *lock(&self.first_seen).entry(hash_of(path)).or_insert(now)
    }

    pub fn has_seen(&self, path: &Path) -> bool {
        lock(&self.first_seen).contains_key(&hash_of(path))
    }

    /// Says that an open file holds a table of so many bytes, besides what its reads do.
    pub fn hold(&self, bytes: u64) {
        self.held.fetch_max(bytes, Relaxed);
    }

    pub fn held(&self) -> u64 {
        self.held.load(Relaxed)
    }

    pub(super) fn check_later(&self, file: Weak<OpenFile>) {
        let mut unchecked = lock(&self.unchecked);
        // Those that are closed have checked themselves.
        if unchecked.len() == unchecked.capacity() {
            unchecked.retain(|file| file.strong_count() > 0);
        }
        unchecked.push(file);
    }

    /// Records that `path` has changed, and returns the error that says so.
    pub fn report_change(&self, path: &Path) -> ReadError {
        self.changed.get_or_init(|| path.into());
        ReadError::invalid(path.display(), "it changed while it was being read")
    }
}
