//! How an input divides its memory between the threads that decode and the chunks that are kept.

use crate::array::{ChunkCache, Layout, Resources};
use crate::bytes::Session;
use crate::options::InputOptions;
use crate::volume::Volume;
use spt_core::{Budget, Claim, VolumeInfo};

/// What open files, their headers and the lists of a read are allowed, whatever the budget.
const OVERHEAD: u64 = 2 << 20;
/// What is kept of each file beside its name: its place in a series, and its version.
const FILE_BYTES: u64 = 80;
/// The least memory that reads are given, which is enough for any file that has no large chunks.
const LEAST_FOR_READS: u64 = 6 << 20;
/// A damaged header may ask for any amount. This is more than a machine has, and sums of it do not overflow.
const MOST_NEEDED: u64 = 1 << 52;

pub(crate) struct MemoryPlan {
    cache: ChunkCache,
    /// How many threads may decode at once.
    pub tasks: usize,
    /// What the input holds whether or not it is read.
    pub tables: u64,
    /// What the tables leave.
    for_reads: u64,
    /// The most that the input holds. A chunk that does not fit counts whole, so that whoever refuses the work can
    /// say all that it needs.
    pub working: u64,
    /// The least with which its largest chunk can be decoded.
    pub least: u64,
}

impl MemoryPlan {
    pub fn new(volume: &Volume, options: &InputOptions) -> Self {
        let files = volume.findings.all_files().iter().map(|path| FILE_BYTES + path.as_os_str().len() as u64);
        let tables = OVERHEAD + Session::current().held() + files.sum::<u64>();
        let for_reads = options.memory.saturating_sub(tables).max(LEAST_FOR_READS);
        let task = volume.task_memory().clamp(1, MOST_NEEDED);
        let [decoders, _] = Budget::new("reading", for_reads.max(task))
            .share([Claim::new("decoders", 1).at_least(task), Claim::new("chunks", 1)])
            .expect("the floor is covered");
        let tasks = (decoders.bytes() / task).min(rayon::current_num_threads() as u64);
        let decoding = tasks * task;
        let cache = cache_for(volume, options, for_reads.saturating_sub(decoding));
        let working = tables + decoding + cache.memory();
        Self { cache, tasks: tasks as usize, tables, for_reads, working, least: tables + task }
    }

    pub fn resources(&self) -> Resources<'_> {
        Resources { cache: &self.cache, tasks: self.tasks, memory: self.for_reads }
    }
}

/// A cache of at most `memory` bytes for the chunks of `volume` that reads come back to.
fn cache_for(volume: &Volume, options: &InputOptions, memory: u64) -> ChunkCache {
    let Layout::Chunks(chunk) = volume.layout() else { return ChunkCache::in_memory(0) };
    let [steps, channels, slices] = [chunk[0], chunk[1], chunk[2]];
    let revisited = revisited_bytes(&volume.info, [steps, channels, slices]);
    // Chunks at the edges are padded, and each has its bookkeeping.
    let capacity = revisited.saturating_mul(2).saturating_add(volume.task_memory()).min(memory);
    if steps > 1 && revisited > capacity / 4 * 3 {
        ChunkCache::in_scratch(options.scratch.clone())
    } else if volume.fetch_window().is_some() {
        ChunkCache::overflowing(capacity, options.scratch.clone())
    } else {
        ChunkCache::in_memory(capacity)
    }
}

/// The bytes that one pass over a volume goes through before it has finished with a chunk of this many steps,
/// channels and slices.
fn revisited_bytes(info: &VolumeInfo, [steps, channels, slices]: [usize; 3]) -> u64 {
    let nz = info.shape[0];
    let count = match steps == 1 && channels == 1 {
        // Only reads that overlap, as layers of bricks do, come back to a chunk.
        true => (2 * slices).min(nz),
        false => steps.saturating_mul(info.channels.len() * nz),
    };
    (info.step_bytes() / nz as u64).saturating_mul(count as u64)
}
