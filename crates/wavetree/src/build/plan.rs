//! How a build shares out its memory.

use super::input::Input;
use crate::layout::{Layout, TILE};
use crate::page::PageFormat;
use spt_core::{Budget, Claim, ReadError, Source, SourceExt};

/// For the container's buffers, the manifest, the histogram, and the index while coarse layers are made.
const FIXED_BYTES: u64 = 12 << 20;
/// For a thread's encoder, decoder and counts.
const WORKER_BYTES: u64 = 4 << 20;

/// The bytes in the largest block.
fn block_bytes(layout: &Layout, format: PageFormat) -> u64 {
    (layout.voxels(0, layout.levels[0].tile([0; 3])).len() * format.pixel.bytes()) as u64
}

/// `memory`, with what a build needs on one thread set aside.
pub(super) fn budget(layout: &Layout, format: PageFormat, memory: u64) -> Budget {
    let block = block_bytes(layout, format);
    // A source with no reader of interleaved voxels is read through one channel's worth more.
    let channel = block / format.pixel.channels as u64;
    Budget::new("building this tree", memory)
        .need("a block", block + channel)
        .need("its pages", (layout.levels[0].tile([0; 3]).len() * format.largest()) as u64)
        .need("encoding", FIXED_BYTES + WORKER_BYTES)
}

/// The shape of a full block.
pub(super) fn block_shape(layout: &Layout) -> [usize; 3] {
    [layout.side, TILE * layout.side, TILE * layout.side]
}

/// What a build does with the memory beyond its least.
pub(super) struct Plan {
    pub workers: Workers,
    /// Two if the next is read while one is coded, and else one.
    pub blocks: usize,
    /// For a layer of slices, if the source cannot give blocks as they are.
    pub spool_bytes: u64,
}

impl Plan {
    /// Shares out `memory`, less what the `source` holds. A merge has none.
    pub fn new(
        layout: &Layout,
        format: PageFormat,
        memory: u64,
        source: Option<&dyn Source>,
    ) -> Result<Self, ReadError> {
        let source_memory = source.map_or(0, |source| source.working_memory());
        let needs_spool = source.is_some_and(|source| !Input::is_direct(source, block_shape(layout)));
        let more_threads = rayon::current_num_threads() as u64 - 1;
        let spare = budget(layout, format, memory).need("the input", source_memory).rest()?;

        // Threads gain the most, so they are served first.
        let more_workers = more_threads.min(spare / WORKER_BYTES);
        let block = block_bytes(layout, format);
        let rest = spare - more_workers * WORKER_BYTES;
        let claims =
            [Claim::new("the next block", 1).at_most(block), Claim::new("slices", needs_spool.into())];
        let [next_block, _] = Budget::new("building this tree", rest).share(claims)?;
        let reads_ahead = next_block.bytes() == block;
        Ok(Self {
            workers: Workers(1 + more_workers as usize),
            blocks: if reads_ahead { 2 } else { 1 },
            spool_bytes: if reads_ahead { rest - block } else { rest },
        })
    }
}

/// How many threads may code at once.
#[derive(Clone, Copy)]
pub(super) struct Workers(pub usize);

impl Workers {
    /// The fewest of so many `items` that one rayon job may take, so that no more threads than these have work.
    pub fn least_share(self, items: usize) -> usize {
        if self.0 >= rayon::current_num_threads() { 1 } else { items.div_ceil(self.0).max(1) }
    }
}
