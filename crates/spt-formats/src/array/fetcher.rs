//! Keeping many requests under way for an array whose chunks are on a server.

use super::Selection;
use spt_core::lock;
use std::collections::VecDeque;
use std::sync::Mutex;

/// The most chunks that are asked for at a time.
pub(super) const MOST_WANTED: usize = 1024;
/// How many channels or steps can be followed while they are read in turn.
const MOST_RUNS: usize = 16;

/// Starts fetching the chunks at some indices, before all others if it is urgent.
type Start = dyn Fn(&[Vec<usize>], bool) + Send + Sync;

pub(crate) struct Fetcher {
    /// How many chunks the memory allows to be fetched ahead.
    pub(super) depth: usize,
    pub(super) start: Box<Start>,
    /// The latest first.
    runs: Mutex<VecDeque<Run>>,
}

/// Reads that have gone through the chunks of one step and channel in order. Chunks are numbered with x fastest.
struct Run {
    /// The corner of the reads on the dimensions that are not z, y or x.
    place: Vec<usize>,
    first: usize,
    next: usize,
    requested_to: usize,
}

impl Fetcher {
    pub fn new(depth: u64, start: impl Fn(&[Vec<usize>], bool) + Send + Sync + 'static) -> Self {
        let depth = depth.clamp(2, MOST_WANTED as u64) as usize;
        Self { depth, start: Box::new(start), runs: Mutex::default() }
    }

    /// The chunks that will be wanted after `selection`, if it continues a pass through an array of `shape`.
    pub(super) fn following(
        &self,
        selection: &Selection<'_>,
        shape: &[usize],
        chunk: &[usize],
    ) -> Vec<Vec<usize>> {
        let mut place = selection.corner.clone();
        // The numbers of its first and last chunk, how many it has, and how many there are.
        let [mut first, mut last, mut count, mut all] = [0, 0, 1, 1];
        let space =
            || selection.dimensions.into_iter().zip(selection.shape).filter_map(|(d, len)| Some((d?, len)));
        for (d, len) in space() {
            let start = std::mem::take(&mut place[d]);
            let end = start + len;
            if !start.is_multiple_of(chunk[d]) || !(end.is_multiple_of(chunk[d]) || end == shape[d]) {
                return Vec::new();
            }
            let along = shape[d].div_ceil(chunk[d]);
            first = first * along + start / chunk[d];
            last = last * along + (end - 1) / chunk[d];
            count *= len.div_ceil(chunk[d]);
            all *= along;
        }
        let mut runs = lock(&self.runs);
        let known = runs.iter().position(|run| run.place == place).and_then(|at| runs.remove(at));
        if count != last + 1 - first {
            return Vec::new();
        }
        let continued = known.filter(|run| run.next == first);
        // One read in the middle is no pass yet.
        let is_pass = continued.is_some() || first == 0;
        let mut run = continued.unwrap_or(Run { place, first, next: first, requested_to: 0 });
        run.next = last + 1;
        let ahead = if is_pass { (2 * (run.next - run.first)).min(MOST_WANTED) } else { 0 };
        let numbers = run.next.max(run.requested_to)..all.min(run.next + ahead);
        run.requested_to = run.requested_to.max(numbers.end);
        let index_of = |mut number: usize| {
            let mut index: Vec<usize> = run.place.iter().zip(chunk).map(|(start, len)| start / len).collect();
            for (d, _) in space().rev() {
                let along = shape[d].div_ceil(chunk[d]);
                index[d] = number % along;
                number /= along;
            }
            index
        };
        let following = numbers.map(index_of).collect();
        runs.push_front(run);
        runs.truncate(MOST_RUNS);
        following
    }
}
