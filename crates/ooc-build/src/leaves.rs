//! The first level of a build: leaves, with their ranges and histograms.

use crate::context::Context;
use crate::workspace::{Encoded, Workspace};
use ndarray::ArrayView3;
use spt_core::{Channel, NodeId, Region, Sample, Statistics, Tally, ValueRange, copy_box, vectorized};
use spt_store::layout::{Classes, Node};

/// Encodes and counts the leaf `id`. `voxels` holds `region`, which contains the leaf's, in standard layout.
pub(crate) fn encode<T: Sample>(
    context: &Context<'_>,
    id: NodeId,
    voxels: ArrayView3<'_, T>,
    region: Region,
    workspace: &mut Workspace,
) -> Encoded {
    let Context { octree, channel, max_error, .. } = *context;
    let fill = channel.fill_as::<T>();
    let own = octree.voxels(id).relative_to(&region);
    // The copy is contiguous, and stays in the cache for all that follows.
    let copy = &mut workspace.leaf;
    copy.reshape(T::TYPE, own.shape());
    copy_box(voxels, own, bytemuck::cast_slice_mut(copy.as_mut().into_bytes()));
    let view = copy.view::<T>();
    let samples = bytemuck::cast_slice::<u8, T>(copy.bytes());

    let (range, all_valid) = ValueRange::min_max(samples, fill);
    let tally = workspace.tally.get_or_insert_with(|| Tally::new(Statistics::new(channel, T::TYPE)));
    tally.add(view, octree.owned_voxels(id).shape(), fill, (range, all_valid));
    let classes = match all_valid {
        true => Classes::FINITE,
        false => vectorized(
            #[inline(always)]
            || Classes(samples.iter().fold(0, |all, sample| all | Classes::of(sample.unmasked(fill)).0)),
        ),
    };

    let encoder = workspace.encoder.using(context.codings);
    let leaf = match channel.is_segments() {
        true => encoder.ids(view, fill, range),
        false => encoder.leaf(view, fill, range, leaf_bound::<T>(channel, range, max_error)),
    };
    // The base of segments is never read without its refinement.
    let error = if channel.is_segments() { 0.0 } else { leaf.base_error };
    let node = Node { range, classes, spatial: error, quantisation: error, ..Node::EMPTY };
    Encoded { node, base: Some(leaf.base), refinement: leaf.refinement }
}

/// What is left of `max_error` for a leaf of this `range`, once its unpacking is allowed for. All are in stored units.
pub(crate) fn leaf_bound<T: Sample>(channel: &Channel, range: ValueRange, max_error: f64) -> f64 {
    (max_error - channel.unpacking_error(T::TYPE, range.physical(channel)) / channel.scale.abs()).max(0.0)
}
