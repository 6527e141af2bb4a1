//! The coarse bricks of one step: low-passed, quantised, and measured against what lies beneath.

use crate::context::Context;
use crate::workspace::{Encoded, Workspace};
use ndarray::ArrayView3;
use spt_codec::Base;
use spt_core::metrics::{error_bound, max_difference};
use spt_core::{Brick, NodeId, ReadError, Region, Resampler, Sample, ValueMap, ValueRange, vectorized};
use spt_store::layout::{Classes, Node};

/// Encodes the node `id` from `fine`, its footprint on the level beneath. Also returns its samples before quantisation,
/// for the level above.
pub(crate) fn encode<T: Sample>(
    context: &Context<'_>,
    id: NodeId,
    children: &[(NodeId, Node)],
    fine: ArrayView3<'_, T>,
    workspace: &mut Workspace,
) -> Result<(Encoded, Brick), ReadError> {
    let octree = context.octree;
    let mut node = children.iter().fold(Node::EMPTY, |node, (_, child)| node.covering(child));
    let shape = octree.samples(id).shape();
    let mut low_passed = workspace.spare.pop().unwrap_or_default();
    if let Some(value) = uniform_value(&node) {
        low_passed.fill(shape, value);
        return Ok((Encoded { base: Some(Base::Constant(value)), ..node.into() }, low_passed));
    }
    let map = ValueMap::covering(node.range);
    // Only the source has a fill value: coarse levels have NaN.
    let fill = if id.level == 1 { context.channel.fill_as() } else { None };
    // Most bricks have no mask, and one that has spoils the plain filter's result.
    let mut is_masked = node.classes != Classes::FINITE;
    if !is_masked {
        workspace.resampler.low_pass_samples(octree, id, (fine, fill, map), &mut low_passed);
        is_masked = !ValueRange::min_max(low_passed.values(), None).1;
    }
    if is_masked {
        let [source, ..] = &mut workspace.bricks;
        source.assign(fine, fill, map);
        workspace.resampler.low_pass(octree, id, source, true, &mut low_passed);
    }
    clamp(&mut low_passed, node.range);

    let mut decoded = std::mem::take(&mut workspace.bricks[2]);
    decoded.reset(shape, low_passed.map).copy_from_slice(low_passed.values());
    let (base, quantisation) =
        workspace.encoder.using(context.coarse_codings()).base(&mut decoded, context.precision(node.range));
    decoded.remap(low_passed.map);
    // No value between the ends of the range is further than this from another.
    let mut spatial = match node.range.is_empty() {
        true => 0.0,
        false => node.range.width() + error_bound(0.0, low_passed.map, node.range),
    };
    if node.classes == Classes::FINITE {
        let parent = Parent { id, brick: &decoded, range: node.range };
        spatial = spatial.min(match id.level {
            1 => parent.error_against_voxels(context, fine, workspace),
            _ => parent.error_against_children(context, children, workspace)?,
        });
    }
    workspace.bricks[2] = decoded;
    node.keeps_mask = node.classes == Classes::FINITE;
    node.quantisation = node.quantisation.max(quantisation);
    node.spatial = node.spatial.max(spatial).max(node.quantisation);
    Ok((Encoded { base: Some(base), ..node.into() }, low_passed))
}

/// A coarse brick as a reader decodes it, to be measured.
///
/// It is trilinear within each cell of a child, so their largest difference is at one of the child's samples.
struct Parent<'a> {
    id: NodeId,
    brick: &'a Brick,
    range: ValueRange,
}

impl Parent<'_> {
    /// How far a voxel of the source is from a brick of the first coarse level. This is exact.
    fn error_against_voxels<T: Sample>(
        &self,
        context: &Context<'_>,
        footprint: ArrayView3<'_, T>,
        workspace: &mut Workspace,
    ) -> f64 {
        let Workspace { resampler, bricks: [_, truth, _], .. } = workspace;
        let voxels = context.octree.voxels(self.id);
        let own = footprint.slice(voxels.relative_to(&Resampler::footprint(context.octree, self.id)).slice());
        self.error_at(context, voxels, resampler, &mut |z, slice| {
            truth.assign_slices(own, z..z + 1, None, self.brick.map);
            max_difference(truth.values(), slice)
        })
    }

    /// How far a voxel can be from a higher brick: as far as a child's brick is, plus that child's own error.
    fn error_against_children(
        &self,
        context: &Context<'_>,
        children: &[(NodeId, Node)],
        workspace: &mut Workspace,
    ) -> Result<f64, ReadError> {
        let Workspace { reader, resampler, bricks: [_, truth, _], .. } = workspace;
        let mut worst = 0f64;
        for (id, child) in children {
            let samples = context.octree.samples(*id);
            reader.base(context.records, child.base, samples.shape(), truth)?;
            truth.remap(self.brick.map);
            let error = self.error_at(context, samples, resampler, &mut |z, slice| {
                max_difference(&truth.values()[z * slice.len()..][..slice.len()], slice)
            });
            worst = worst.max(error + child.spatial);
        }
        Ok(worst)
    }

    /// Interpolates the brick at `samples` of the level beneath, and bounds the `difference` that each slice has.
    fn error_at(
        &self,
        context: &Context<'_>,
        samples: Region,
        resampler: &mut Resampler,
        difference: &mut dyn FnMut(usize, &[f32]) -> f32,
    ) -> f64 {
        let mut largest = 0f32;
        let target = (self.id.level - 1, samples);
        resampler.interpolate_slices(context.octree, (self.id, self.brick), target, &mut |z, slice| {
            largest = largest.max(difference(z, slice));
        });
        error_bound(largest, self.brick.map, self.range)
    }
}

/// The value of every voxel under `node`, if they are the same.
pub(crate) fn uniform_value(node: &Node) -> Option<f64> {
    let values = [node.range.min, f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    values.into_iter().find(|&value| node.range.width() == 0.0 && Classes::of(value) == node.classes)
}

/// Keeps what the filter drew in from the neighbours from taking a sample outside its own node's `range`.
fn clamp(brick: &mut Brick, range: ValueRange) {
    let [low, high] =
        [range.min, range.max].map(|end| if range.is_empty() { 0.0 } else { brick.map.invert(end) });
    let values = brick.values_mut();
    // What is not finite is added back, since a choice between old and new would compile to a slow masked store.
    let clamped = move |value: f32| value.max(low).min(high) + if value.is_finite() { 0.0 } else { value };
    vectorized(
        #[inline(always)]
        move || values.iter_mut().for_each(|value| *value = clamped(*value)),
    );
}
