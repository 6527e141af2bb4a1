//! What must not cross a `fork`: the child has none of its parent's threads, and their locks stay held.

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

/// A value that only the process which made it may use or drop.
pub struct ProcessLocal<T> {
    process: u32,
    value: Option<T>,
}

impl<T> ProcessLocal<T> {
    pub fn new(value: T) -> Self {
        Self { process: std::process::id(), value: Some(value) }
    }

    pub fn get(&self) -> PyResult<&T> {
        let value = self.value.as_ref().filter(|_| self.process == std::process::id());
        value.ok_or_else(|| PyRuntimeError::new_err("it was opened before a fork, and belongs to the parent"))
    }
}

impl<T> Drop for ProcessLocal<T> {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A pool for one piece of work, with a thread for each core.
///
/// Work that waits for Python code needs its own, since that code may read a volume in turn.
pub fn new_pool(threads: Option<NonZeroUsize>) -> PyResult<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads.map_or(0, NonZeroUsize::get)).build();
    pool.map_err(|error| PyRuntimeError::new_err(format!("cannot start threads: {error}")))
}

struct SharedPool {
    threads: Option<NonZeroUsize>,
    pool: ProcessLocal<Arc<ThreadPool>>,
}

/// The pool that all reads with this number of `threads` share. The GIL keeps a fork from finding its lock held.
pub fn shared_pool(_gil: Python<'_>, threads: Option<NonZeroUsize>) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<Vec<SharedPool>> = Mutex::new(Vec::new());
    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let mut fitting = pools.iter().filter(|shared| shared.threads == threads);
    if let Some(pool) = fitting.find_map(|shared| shared.pool.get().ok()) {
        return Ok(pool.clone());
    }
    let pool = Arc::new(new_pool(threads)?);
    pools.push(SharedPool { threads, pool: ProcessLocal::new(pool.clone()) });
    Ok(pool)
}

/// Makes this thread a pool of one, if it can, so that work on it never waits for another thread or the global pool.
pub fn work_on_this_thread() -> bool {
    /// rayon never frees such a pool, which would add up in a server that starts a thread for each request.
    const MOST: usize = 256;
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    thread_local! {
        static IS_POOL: bool = COUNT.fetch_add(1, Ordering::Relaxed) < MOST
            && ThreadPoolBuilder::new().num_threads(1).use_current_thread().build().map(std::mem::forget).is_ok();
    }
    IS_POOL.with(|is_pool| *is_pool)
}
