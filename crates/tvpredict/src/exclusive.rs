//! A lock that may be held across parallel work, for a decoder or an encoder, which is too large to have twice.
//!
//! A plain mutex may not. A rayon thread that waits for its parallel work runs other jobs meanwhile, and if one of
//! those wants the same lock, neither can ever go on. So the work under this lock runs on a pool that has no other
//! jobs, while its caller sleeps.

use rayon::{ThreadPool, ThreadPoolBuilder};
use spt_core::lock;
use std::sync::{Arc, Mutex, mpsc};

/// A value that one caller at a time works on, with rayon if it likes. Callers may be rayon jobs themselves.
#[derive(Default)]
pub(crate) struct Exclusive<T> {
    /// Held by the caller whose turn it is. It has as many threads as that caller's own pool.
    pool: Mutex<Option<Arc<ThreadPool>>>,
    value: Mutex<T>,
}

impl<T: Send> Exclusive<T> {
    pub fn new(value: T) -> Self {
        Self { pool: Mutex::default(), value: Mutex::new(value) }
    }

    /// Waits for its turn, and lends `work` the value.
    ///
    /// # Panics
    /// If `work` does, or if the system cannot start a thread.
    pub fn with<R: Send>(&self, work: impl FnOnce(&mut T) -> R + Send) -> R {
        let mut work = Some(work);
        let mut result = None;
        in_turn(&self.pool, &mut || result = work.take().map(|work| work(&mut lock(&self.value))));
        result.expect("the work ran")
    }
}

fn in_turn(pool: &Mutex<Option<Arc<ThreadPool>>>, work: &mut (dyn FnMut() + Send)) {
    let threads = rayon::current_num_threads();
    let start = || ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can be started");
    let mut turn = lock(pool);
    turn.take_if(|pool| pool.current_num_threads() != threads);
    let pool = turn.get_or_insert_with(|| start().into()).clone();
    pool.in_place_scope(|scope| {
        let (running, ended) = mpsc::sync_channel::<()>(0);
        scope.spawn(move |_| {
            work();
            drop(running);
        });
        // The end of the scope may run the caller's other jobs, so the wait and the turn both end before it.
        let _ = ended.recv();
        drop(turn);
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use rayon::prelude::*;

    #[test]
    fn parallel_jobs_can_share_locks_that_are_held_across_parallel_work() {
        let outer = Exclusive::new(0u64);
        let inner = Exclusive::new(0u64);
        let add = |total: &mut u64| {
            *total += (0..100u32).into_par_iter().with_max_len(1).map(u64::from).sum::<u64>()
        };
        ThreadPoolBuilder::new().num_threads(8).build().unwrap().install(|| {
            (0..200).into_par_iter().with_max_len(1).for_each(|_| {
                outer.with(|total| rayon::join(|| add(total), || inner.with(add)));
                inner.with(add);
            });
        });
        assert_eq!(outer.with(|total| *total), 200 * 4950);
        assert_eq!(inner.with(|total| *total), 400 * 4950);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_frees_the_lock() {
        let value = Exclusive::new(7);
        assert!(std::panic::catch_unwind(|| value.with(|_| panic!("in the work"))).is_err());
        assert_eq!(value.with(|value| *value), 7);
    }
}
