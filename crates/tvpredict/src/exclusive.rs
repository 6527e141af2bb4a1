//! A lock that may be held across parallel work.
//!
//! A plain mutex may not. A rayon thread that waits for its parallel work runs other jobs meanwhile, and if one of
//! those wants the same lock, neither can ever go on. So the work under this lock runs on a pool that has no other
//! jobs, while its caller sleeps.

use rayon::{ThreadPool, ThreadPoolBuilder};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

/// How many locks at once get as many threads as their callers have. Any more get one, since the cores are busy.
const FULL_POOLS: usize = 3;

/// A value that one caller at a time works on, with rayon if it likes. Callers may be rayon jobs themselves.
#[derive(Default)]
pub(crate) struct Exclusive<T> {
    /// Held by the caller, so that those who wait take no pool.
    turn: Mutex<()>,
    value: Mutex<T>,
}

impl<T: Send> Exclusive<T> {
    /// Wraps `value`.
    pub fn new(value: T) -> Self {
        Self { turn: Mutex::new(()), value: Mutex::new(value) }
    }

    /// Waits for its turn, and lends `work` the value.
    ///
    /// # Panics
    /// If `work` does, or if the system cannot start a thread.
    pub fn with<R: Send>(&self, work: impl FnOnce(&mut T) -> R + Send) -> R {
        let mut work = Some(work);
        let mut result = None;
        in_turn(&self.turn, &mut || result = work.take().map(|work| work(&mut lock(&self.value))));
        result.expect("the work ran")
    }
}

fn in_turn(turn: &Mutex<()>, work: &mut (dyn FnMut() + Send)) {
    let turn = lock(turn);
    let lease = Lease::take();
    lease.pool().in_place_scope(|scope| {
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

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Pools {
    idle: Vec<ThreadPool>,
    leased: usize,
}

static POOLS: Mutex<Pools> = Mutex::new(Pools { idle: Vec::new(), leased: 0 });

/// A pool that nobody else uses until this is dropped.
struct Lease(Option<ThreadPool>);

impl Lease {
    fn take() -> Self {
        let mut pools = lock(&POOLS);
        let threads = if pools.leased < FULL_POOLS { rayon::current_num_threads() } else { 1 };
        // The one that was used last has the warmest caches.
        let pool = match pools.idle.iter().rposition(|pool| pool.current_num_threads() == threads) {
            Some(index) => pools.idle.remove(index),
            None => ThreadPoolBuilder::new().num_threads(threads).build().expect("threads can be started"),
        };
        pools.leased += 1;
        Self(Some(pool))
    }

    fn pool(&self) -> &ThreadPool {
        self.0.as_ref().expect("it is given back only when dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut pools = lock(&POOLS);
        pools.leased -= 1;
        pools.idle.extend(self.0.take());
    }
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
