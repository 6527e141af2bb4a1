//! The coarse bricks of a channel of segments, which hold IDs that are beneath them and never averages.

use crate::coarse::uniform_value;
use crate::context::Context;
use crate::workspace::{Encoded, Workspace};
use ndarray::ArrayView3;
use spt_codec::Base;
use spt_core::{NodeId, Sample, ValueRange, Voxels, commonest_ids};
use spt_store::layout::Node;

/// From here on, a range of one number may hold several integers.
const FIRST_ROUNDED: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// As [`coarse::encode`](crate::coarse::encode). The brick is coded exactly, as a leaf is.
pub(crate) fn encode_coarse<T: Sample>(
    context: &Context<'_>,
    id: NodeId,
    children: &[(NodeId, Node)],
    fine: ArrayView3<'_, T>,
    workspace: &mut Workspace,
) -> (Encoded, Voxels) {
    let node = children.iter().fold(Node::EMPTY, |node, (_, child)| node.covering(child));
    let fill = context.channel.fill_as::<T>();
    let mut samples = Voxels::zeros(T::TYPE, context.octree.samples(id).shape());
    if let Some(value) = uniform_value(&node).filter(|value| value.abs() < FIRST_ROUNDED) {
        samples.as_mut().into_view().fill(T::from_f64(value));
        return (Encoded { base: Some(Base::Constant(value)), ..node.into() }, samples);
    }
    // What the vote would draw in from the neighbours must not lie outside the node's range.
    let is_own =
        |sample: T| !sample.is_valid(fill) || (node.range.min..=node.range.max).contains(&sample.to_f64());
    commonest_ids(context.octree, id, fine, is_own, samples.as_mut().into_view());

    let range = ValueRange::of::<T>(bytemuck::cast_slice(samples.bytes()), fill);
    let coded = workspace.encoder.using(context.codings).ids(samples.view::<T>(), fill, range);
    // An ID is right or wrong, so no tolerance takes this brick for the voxels.
    let node = Node { spatial: f64::INFINITY, keeps_mask: false, ..node };
    (Encoded { node, base: Some(coded.base), refinement: coded.refinement }, samples)
}
