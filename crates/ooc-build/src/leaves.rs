//! The first level of a build: sibling leaves, and what their parent needs of them.

use crate::SliceAccumulator;
use crate::census::Census;
use crate::workspace::{Encoded, Workspace, copy_out};
use ndarray::ArrayView3;
use spt_core::{Channel, NodeId, Octree, Region, Sample, Statistics};
use spt_store::layout::{Classes, Node};

/// Encodes and counts the leaves under `top`, which is their parent or the only leaf, x fastest.
///
/// `voxels` holds `region`, which contains theirs, in standard layout. `max_error` is in stored units.
pub(crate) fn encode<T: Sample>(
    octree: &Octree,
    top: NodeId,
    (voxels, region): (ArrayView3<'_, T>, Region),
    (channel, max_error): (&Channel, f64),
    workspace: &mut Workspace,
) -> Vec<(NodeId, Encoded)> {
    let fill = channel.fill_as::<T>();
    let part = |part: Region| voxels.slice(part.relative_to(&region).slice());
    let ([_, rows, columns], own) = (region.shape(), octree.voxels(top).relative_to(&region));
    let census = Census { shape: [rows, columns], corner: [own.start[1], own.start[2]], fill };
    let mut accumulator = SliceAccumulator::new(octree, top, census);
    let mut nodes: Vec<(NodeId, Node)> = Vec::new();
    for z in own.range(0) {
        let slice = voxels.index_axis_move(ndarray::Axis(0), z).to_slice().expect("standard layout");
        accumulator.push(&slice, |id, node| nodes.push((id, node)));
    }

    let (whole, owned) = (nodes[nodes.len() - 1].1, part(octree.owned_voxels(top)));
    let statistics = workspace.statistics.get_or_insert_with(|| Statistics::new(channel, T::TYPE));
    if whole.classes.is_mixed() || (whole.classes == Classes::FINITE && whole.range.min != whole.range.max) {
        statistics.add_within(owned, fill, whole.range, whole.classes == Classes::FINITE);
    } else {
        statistics.add_repeated(owned[[0; 3]].unmasked(fill), owned.len() as u64);
    }

    let encode = |(id, node): (NodeId, Node)| {
        let room = (max_error
            - channel.unpacking_error(T::TYPE, node.range.physical(channel)) / channel.scale.abs())
        .max(0.0);
        let samples = copy_out(voxels, octree.voxels(id).relative_to(&region), &mut workspace.leaf);
        let leaf = workspace.encoder.leaf(samples, fill, node.range, room);
        let node = Node { spatial: leaf.base_error, quantisation: leaf.base_error, ..node };
        (id, Encoded { node, base: Some(leaf.base), refinement: leaf.refinement })
    };
    nodes.into_iter().filter(|(id, _)| id.level == 0).map(encode).collect()
}
