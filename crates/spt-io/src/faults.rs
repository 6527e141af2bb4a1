//! Making files fail, and letting damaged ones through, to test the code that uses them.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What is about to be done to a file.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// These bytes are written at this offset.
    Write(u64, &'a [u8]),
    /// It is given this size.
    Truncate(u64),
    /// All that was done to it is made to survive a crash.
    Sync,
    /// It is moved to this name.
    Rename(&'a Path),
}

type Hook = Arc<dyn Fn(&Path, Operation<'_>) -> io::Result<()> + Send + Sync>;

static HOOKS: Mutex<Vec<(PathBuf, Hook)>> = Mutex::new(Vec::new());
static IS_TRUSTING: AtomicBool = AtomicBool::new(false);

fn hooks() -> MutexGuard<'static, Vec<(PathBuf, Hook)>> {
    HOOKS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work`, and calls `hook` before each operation on a container under `folder`. Its error is the operation's.
pub fn watch<R>(
    folder: &Path,
    hook: impl Fn(&Path, Operation<'_>) -> io::Result<()> + Send + Sync + 'static,
    work: impl FnOnce() -> R,
) -> R {
    hooks().push((folder.into(), Arc::new(hook)));
    let result = work();
    hooks().retain(|(watched, _)| watched != folder);
    result
}

pub(crate) fn before(file: &Path, operation: Operation<'_>) -> io::Result<()> {
    let hook = hooks().iter().find(|(folder, _)| file.starts_with(folder)).map(|(_, hook)| hook.clone());
    hook.map_or(Ok(()), |hook| hook(file, operation))
}

/// From now on, this process takes any checksum for right, and writes metadata uncompressed. Only so can a fuzzer
/// reach what lies behind them.
pub fn trust_all_checksums() {
    IS_TRUSTING.store(true, Relaxed);
}

pub(crate) fn is_trusting() -> bool {
    IS_TRUSTING.load(Relaxed)
}
