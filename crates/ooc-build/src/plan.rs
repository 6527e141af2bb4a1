//! How a build shares out its memory.

use crate::grouping::held_bytes;
use crate::placement::RUN_BYTES;
use spt_core::{Budget, Claim, Octree, ReadError, SampleType, VolumeInfo};
use spt_io::{ContainerWriter, Scratch};
use spt_store::layout::Pages;

/// The buffers of the container and of the runs, and the least cache of pages.
const FIXED_BYTES: u64 = 2 * (ContainerWriter::BUFFER_BYTES + RUN_BYTES) as u64 + Pages::MIN_MEMORY;
/// A larger cache of pages is no faster.
const MOST_FOR_PAGES: u64 = 16 << 20;
/// A thread takes at least about this many samples at a time, in up to [`MOST_PARENTS_A_TASK`] parents.
const TASK_SAMPLES: u64 = 1 << 18;
const MOST_PARENTS_A_TASK: u64 = 256;
/// So that threads finish a batch at about the same time.
const TASKS_A_WORKER: usize = 4;

/// Voxels along the edge of a parent's footprint: its children, and the low-pass filter's reach beyond them.
pub(crate) fn footprint_edge(octree: &Octree) -> usize {
    2 * octree.brick_cells() + 3
}

/// The samples in a cube of this `edge`, as far as the volume has them.
fn samples_in(octree: &Octree, edge: usize) -> u64 {
    octree.shape().iter().map(|&len| len.min(edge) as u64).product()
}

/// One thread's encoder, decoder, resampler and bricks.
fn workspace_bytes(octree: &Octree, sample_type: SampleType) -> u64 {
    let size = sample_type.size() as u64;
    let footprint = samples_in(octree, footprint_edge(octree));
    let brick = samples_in(octree, octree.brick_cells() + 1);
    (13 + size.max(4)) * footprint + (56 + 6 * size) * brick + (768 << 10)
}

/// One parent in the pipeline: two inputs, up to three outputs that may be a little larger, and low-passed samples.
fn parent_bytes(footprint: u64, sample_size: usize) -> u64 {
    footprint * (6 * sample_size as u64 + 2)
}

/// The least in which one thread can encode any level.
fn worker_bytes(octree: &Octree, sample_type: SampleType) -> u64 {
    let footprint = samples_in(octree, footprint_edge(octree));
    workspace_bytes(octree, sample_type) + parent_bytes(footprint, sample_type.size().max(4))
}

/// `memory`, with what a build needs on one thread set aside.
pub(crate) fn budget(octree: &Octree, info: &VolumeInfo, memory: u64) -> Budget {
    let worker = worker_bytes(octree, info.sample_type);
    Budget::new("the build", memory)
        .need("buffers", FIXED_BYTES + held_bytes(info))
        .need("encoding", worker)
        .need("slices and coarse levels", worker)
}

/// The memory of each part of a build, and the caches that depend on it.
pub(crate) struct Plan {
    /// Threads that encode at once.
    pub(crate) workers: usize,
    /// For the window over a source that cannot be read at random.
    pub(crate) window: Scratch,
    /// For the low-passed samples of two levels.
    pub(crate) coarse: Scratch,
    /// For the nodes of the octrees in the making.
    pub(crate) tables: Scratch,
    /// For the pages that are read back.
    pub(crate) page_bytes: u64,
    /// Their cache.
    pub(crate) pages: Pages,
    /// For the batches that are being read, encoded and written.
    pub(crate) batch_bytes: u64,
    /// Samples in the input of one parent brick.
    footprint: u64,
}

impl Plan {
    /// Shares out the memory of `scratch`, less what the source holds.
    pub(crate) fn new(
        octree: &Octree,
        info: &VolumeInfo,
        scratch: &Scratch,
        source_memory: u64,
    ) -> Result<Self, ReadError> {
        let worker = worker_bytes(octree, info.sample_type);
        let spare = budget(octree, info, scratch.memory).need("the input", source_memory).rest()?;
        // Half goes to encoding, and half to what would otherwise go to disk.
        let shares = Budget::new("the build", 2 * worker + spare).share([
            Claim::new("encoding", 16).at_least(worker),
            Claim::new("slices", 8),
            Claim::new("coarse levels", 6),
            Claim::new("nodes", 1),
            Claim::new("pages", 1).at_most(MOST_FOR_PAGES),
        ])?;
        let [encoding, window, coarse, tables, page_bytes] = shares.map(|grant| grant.bytes());
        let workers = (encoding / worker).min(rayon::current_num_threads() as u64);
        Ok(Self {
            workers: workers as usize,
            window: scratch.with_memory(window),
            coarse: scratch.with_memory(coarse),
            tables: scratch.with_memory(tables),
            page_bytes,
            pages: Pages::new(octree.node_count(), page_bytes),
            batch_bytes: encoding - workers * workspace_bytes(octree, info.sample_type),
            footprint: samples_in(octree, footprint_edge(octree)),
        })
    }

    /// How many parents to encode in one batch from samples of `sample_type`, when a row has `row` of them.
    pub(crate) fn batch_parents(&self, sample_type: SampleType, row: usize) -> usize {
        let task = (TASK_SAMPLES / self.footprint).clamp(1, MOST_PARENTS_A_TASK) as usize;
        // Larger batches fall out of the CPU's caches, but whole rows are far cheaper to read.
        let enough = (TASKS_A_WORKER * self.workers * task).max(row);
        ((self.batch_bytes / parent_bytes(self.footprint, sample_type.size())) as usize).clamp(1, enough)
    }
}
