//! Slice distribution: cutting layers of slices into bricks.

use ndarray::ArrayView3;
use rayon::prelude::*;
use spt_core::{NodeId, Octree, ReadError, Region, Sample, Source, SourceExt};
use spt_io::{Retiled, Scratch};

/// A box of the nodes of one level, whose input is read in one go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Portion {
    level: u8,
    indices: Region,
}

impl Portion {
    /// The nodes, x fastest.
    pub fn nodes(self) -> impl Iterator<Item = NodeId> {
        self.indices.indices().map(move |index| NodeId::new(self.level, index))
    }

    /// How many nodes there are.
    pub fn node_count(self) -> usize {
        self.indices.len()
    }

    /// The box around what `of_node` gives for each node.
    pub fn bounds(self, of_node: impl Fn(NodeId) -> Region) -> Region {
        let [first, last] = [self.indices.start, self.indices.end.map(|end| end - 1)];
        of_node(NodeId::new(self.level, first)).union(&of_node(NodeId::new(self.level, last)))
    }
}

/// The nodes of `level` in portions of at most `limit`: all at once, a layer at a time, or in parts of a layer.
pub fn portions(octree: &Octree, level: u8, limit: usize) -> impl Iterator<Item = Portion> + use<> {
    let all = Region::whole(octree.level_nodes(level));
    let limit = if all.len() <= limit { limit } else { limit.min(all.end[1] * all.end[2]) };
    all.runs(limit).map(move |indices| Portion { level, indices })
}

/// Reads one step and channel of `source` in order, and hands each leaf's voxels to `sink`, in parallel.
///
/// Each voxel is decoded once. Where a layer of leaves does not fit in the memory of `scratch`, it is read in
/// boxes, or spilled to its folder if the source cannot be read at random.
///
/// # Errors
/// If the source or scratch space cannot be read, or `T` is not the source's sample type.
pub fn distribute<T: Sample>(
    source: &dyn Source,
    (step, channel): (usize, usize),
    octree: &Octree,
    scratch: &Scratch,
    sink: impl Fn(NodeId, ArrayView3<'_, T>) + Sync,
) -> Result<(), ReadError> {
    let (edge, half) = (octree.brick_cells() + 1, scratch.memory / 2);
    let source = Retiled::new(source, edge, scratch.with_memory(half));
    for portion in portions(octree, 0, half as usize / (edge.pow(3) * size_of::<T>())) {
        let region = portion.bounds(|leaf| octree.voxels(leaf));
        let voxels = source.read_array::<T>(step, channel, region)?;
        let leaves: Vec<_> = portion.nodes().collect();
        leaves
            .par_iter()
            .for_each(|&leaf| sink(leaf, voxels.slice(octree.voxels(leaf).relative_to(&region).slice())));
    }
    Ok(())
}
