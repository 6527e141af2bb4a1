//! The first level of a build: leaves, with their ranges and counts.

use crate::workspace::{Encoded, Workspace};
use ndarray::ArrayView3;
use spt_core::{
    Channel, NodeId, Octree, Region, Sample, Statistics, Tally, ValueRange, Voxels, copy_box, vectorized,
};
use spt_store::layout::{Classes, Node};

/// Encodes and counts the leaf `id`.
///
/// `voxels` holds `region`, which contains the leaf's, in standard layout. `max_error` is in stored units.
pub(crate) fn encode<T: Sample>(
    octree: &Octree,
    id: NodeId,
    (voxels, region): (ArrayView3<'_, T>, Region),
    (channel, max_error): (&Channel, f64),
    workspace: &mut Workspace,
) -> Encoded {
    let (fill, own) = (channel.fill_as::<T>(), octree.voxels(id).relative_to(&region));
    // The copy is contiguous, and stays in the cache for all that follows.
    let copy = workspace.leaf.get_or_insert_with(|| Voxels::zeros(T::TYPE, [0; 3]));
    copy.reshape(T::TYPE, own.shape());
    copy_box(voxels, own, bytemuck::cast_slice_mut(copy.as_mut().into_bytes()));
    let (view, samples) = (copy.view::<T>(), bytemuck::cast_slice::<u8, T>(copy.bytes()));

    let survey @ (range, all_valid) = ValueRange::survey(samples, fill);
    let tally = workspace.tally.get_or_insert_with(|| Tally::new(Statistics::new(channel, T::TYPE)));
    tally.add(view, octree.owned_voxels(id).shape(), fill, survey);
    let classes = match all_valid {
        true => Classes::FINITE,
        false => vectorized(
            #[inline(always)]
            || Classes(samples.iter().fold(0, |all, sample| all | Classes::of(sample.unmasked(fill)).0)),
        ),
    };

    let unpacking = channel.unpacking_error(T::TYPE, range.physical(channel)) / channel.scale.abs();
    let leaf = workspace.encoder.leaf(view, fill, range, (max_error - unpacking).max(0.0));
    let node =
        Node { range, classes, spatial: leaf.base_error, quantisation: leaf.base_error, ..Node::EMPTY };
    Encoded { node, base: Some(leaf.base), refinement: leaf.refinement }
}
