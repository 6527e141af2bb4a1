//! Slice accumulation: a total for every node of an octree, from one pass over the slices.

use spt_core::{NodeId, Octree, Region};
use std::ops::Range;

/// What slice accumulation sums.
pub trait Accumulate {
    /// One slice of input.
    type Slice<'a>;
    /// Slices squashed together along z: the paper's AC.
    type Plane;
    /// The result for one node.
    type Total;

    /// A plane with no slice in it.
    fn empty(&self) -> Self::Plane;

    /// Squashes `slice` into `plane`.
    fn add(&self, plane: &mut Self::Plane, slice: &Self::Slice<'_>);

    /// Squashes `other` into `plane`.
    fn merge(&self, plane: &mut Self::Plane, other: &Self::Plane);

    /// The total over a rectangle of `plane`, counted from the corner of the slices.
    fn total(&self, plane: &Self::Plane, rows: Range<usize>, columns: Range<usize>) -> Self::Total;
}

/// Takes the slices of a subtree in order, and holds just one plane for each level.
///
/// A node's total counts each of its voxels once, those on its faces too. The slice between two layers, the
/// *lid* of the lower, belongs to both but only once to their parent, so planes are passed up without it.
pub struct SliceAccumulator<'a, A: Accumulate> {
    octree: &'a Octree,
    top: NodeId,
    sum: A,
    planes: Vec<A::Plane>,
    next_slice: usize,
}

impl<'a, A: Accumulate> SliceAccumulator<'a, A> {
    /// An accumulator for `top` and the nodes beneath it, which takes the slices of its [`Octree::voxels`].
    pub fn new(octree: &'a Octree, top: NodeId, sum: A) -> Self {
        let planes = (0..=top.level).map(|_| sum.empty()).collect();
        Self { octree, top, sum, planes, next_slice: octree.voxels(top).start[0] }
    }

    /// Takes the next slice, and hands `ready` each node that it completes, children before parents.
    pub fn push(&mut self, slice: &A::Slice<'_>, mut ready: impl FnMut(NodeId, A::Total)) {
        let all = self.octree.voxels(self.top);
        let z = self.next_slice;
        let cells = self.octree.brick_cells();
        self.next_slice += 1;
        let is_last = self.next_slice == all.end[0];
        if is_last || (z > all.start[0] && z.is_multiple_of(cells)) {
            let first =
                NodeId::new(0, [z.saturating_sub(1), all.start[1], all.start[2]].map(|voxel| voxel / cells));
            for level in 0..=self.top.level {
                let corner = self.octree.ancestor(first, level);
                if self.octree.voxels(corner).end[0] != z + 1 {
                    // This is the paper's lid node, in which the slice is an inner one.
                    break;
                }
                let mut plane = std::mem::replace(&mut self.planes[usize::from(level)], self.sum.empty());
                if let Some(parent) = self.planes.get_mut(usize::from(level) + 1) {
                    self.sum.merge(parent, &plane);
                }
                self.sum.add(&mut plane, slice);
                for node in self.layer(corner, all) {
                    let part = self.octree.voxels(node).relative_to(&all);
                    ready(node, self.sum.total(&plane, part.range(1), part.range(2)));
                }
            }
        }
        if !is_last {
            self.sum.add(&mut self.planes[0], slice);
        }
    }

    /// The nodes within `all` that have the level and z of `corner`, the first of them.
    fn layer(&self, corner: NodeId, all: Region) -> impl Iterator<Item = NodeId> + use<A> {
        let last_leaf = NodeId::new(0, all.end.map(|end| end.saturating_sub(2) / self.octree.brick_cells()));
        let [z, y0, x0] = corner.index;
        let [_, y1, x1] = self.octree.ancestor(last_leaf, corner.level).index;
        (y0..=y1).flat_map(move |y| (x0..=x1).map(move |x| NodeId { level: corner.level, index: [z, y, x] }))
    }
}
