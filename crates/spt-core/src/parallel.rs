//! Parallel loops for code that is generic over the sample type.
//!
//! A rayon iterator is compiled anew for each closure, which takes about a quarter of a second, and eleven times
//! that under [`with_sample_type!`](crate::with_sample_type). These share one. An item costs them a few locks, so it
//! should be microseconds of work at least.

use rayon::prelude::*;
use std::sync::{Mutex, PoisonError};

/// What `work` makes of each of `items`, in their order. It runs on the caller's rayon pool.
pub fn map<I: Send, R: Send>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> R + Sync) -> Vec<R> {
    map_with(items, |(): &mut (), item| work(item))
}

/// As [`map`], with scratch space that is kept through a run of items.
pub fn map_with<S: Default, I: Send, R: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(&mut S, I) -> R + Sync,
) -> Vec<R> {
    let mut jobs = Vec::new();
    for item in items {
        jobs.push(Mutex::new(Job { item: Some(item), result: None }));
    }
    for_each_index(jobs.len(), &|| {
        let mut scratch = S::default();
        let (jobs, work) = (&jobs, &work);
        Box::new(move |index| {
            let mut job = jobs[index].lock().unwrap_or_else(PoisonError::into_inner);
            job.result = job.item.take().map(|item| work(&mut scratch, item));
        })
    });
    let mut results = Vec::with_capacity(jobs.len());
    for job in jobs {
        results.extend(job.into_inner().unwrap_or_else(PoisonError::into_inner).result);
    }
    results
}

/// Only the thread that is given its index locks it.
struct Job<I, R> {
    item: Option<I>,
    result: Option<R>,
}

type Worker<'a> = Box<dyn FnMut(usize) + 'a>;

#[inline(never)]
fn for_each_index<'a>(count: usize, new_worker: &(dyn Fn() -> Worker<'a> + Sync)) {
    (0..count).into_par_iter().for_each_init(new_worker, |worker, index| worker(index));
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_item_is_worked_on_once_and_results_keep_their_order() {
        let mut counts = [0; 1000];
        let squares = super::map(counts.iter_mut().enumerate(), |(index, count)| {
            *count += 1;
            index * index
        });
        assert_eq!(counts, [1; 1000]);
        assert!(squares.into_iter().eq((0..1000).map(|index| index * index)));
    }
}
