//! What each thread of a build works with, and what it hands back.

use rayon::prelude::*;
use spt_codec::{Base, Encoder, RefinementLayer};
use spt_core::{Brick, ReadError, Resampler, Tally, Voxels};
use spt_store::layout::{BrickReader, Node};
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) encoder: Encoder,
    pub(crate) reader: BrickReader,
    pub(crate) resampler: Resampler,
    pub(crate) bricks: [Brick; 3],
    /// The samples of the leaf in hand.
    pub(crate) leaf: Voxels,
    /// Low-passed bricks that have been stored, to be filled again.
    pub(crate) spare: Vec<Brick>,
    /// Of the voxels that this thread has seen since they were last collected.
    pub(crate) tally: Option<Tally>,
}

/// Does `work` on each of `tasks`, on one thread for each workspace, and returns the results in order.
pub(crate) fn map_in_order<T: Sync, R: Send>(
    workspaces: &mut [Workspace],
    tasks: &[T],
    work: &(dyn Fn(&T, &mut Workspace) -> Result<R, ReadError> + Sync),
) -> Result<Vec<R>, ReadError> {
    let next = AtomicUsize::new(0);
    let threads = workspaces.len().min(tasks.len());
    let drain = |workspace: &mut Workspace| {
        let indices =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&i| i < tasks.len());
        indices.map(|i| (i, work(&tasks[i], workspace))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = workspaces[..threads].par_iter_mut().flat_map_iter(drain).collect();
    results.sort_unstable_by_key(|&(i, _)| i);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A node whose bricks are still to be written.
pub(crate) struct Encoded {
    pub(crate) node: Node,
    /// Takes the place of the node's base, if it is there.
    pub(crate) base: Option<Base>,
    pub(crate) refinement: Option<RefinementLayer>,
}

impl From<Node> for Encoded {
    fn from(node: Node) -> Self {
        Self { node, base: None, refinement: None }
    }
}
