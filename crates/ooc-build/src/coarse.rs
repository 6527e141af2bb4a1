//! The coarse bricks of one step: low-passed, quantised, and measured against what lies beneath.

use crate::workspace::{Encoded, Workspace};
use ndarray::ArrayView3;
use spt_codec::Base;
use spt_core::metrics::{error_bound, max_difference};
use spt_core::{
    Brick, NodeId, Octree, ReadError, Region, Resampler, Sample, ValueMap, ValueRange, vectorized,
};
use spt_io::Records;
use spt_store::layout::{Classes, Node};

/// What every coarse brick of a channel has in common.
pub(crate) struct Coarsening<'a> {
    pub(crate) octree: &'a Octree,
    /// Where the bricks of children above the leaves are.
    pub(crate) records: &'a Records,
    /// The build's bound in stored units.
    pub(crate) max_error: f64,
    pub(crate) is_integer: bool,
}

impl Coarsening<'_> {
    /// How finely to quantise an average of samples in `range`.
    pub(crate) fn precision(&self, range: ValueRange) -> f64 {
        // An average of integers need not be much finer than they are.
        let floor = if self.is_integer { (range.radius() / 16.0).min(0.25) } else { 0.0 };
        (range.radius() / 256.0).max(floor).max(self.max_error)
    }

    /// Encodes the node `id` from `fine`, its footprint on the level beneath. Also returns its samples before
    /// quantisation, for the level above.
    pub(crate) fn encode<T: Sample>(
        &self,
        (id, children): (NodeId, &[(NodeId, Node)]),
        (fine, fill): (ArrayView3<'_, T>, Option<T>),
        workspace: &mut Workspace,
    ) -> Result<(Encoded, Brick), ReadError> {
        let mut node = children.iter().fold(Node::EMPTY, |node, (_, child)| node.covering(child));
        let (shape, mut smooth) =
            (self.octree.samples(id).shape(), workspace.spare.pop().unwrap_or_default());
        if let Some(value) = uniform_value(&node) {
            smooth.fill(shape, value);
            return Ok((Encoded { base: Some(Base::Constant(value)), ..node.into() }, smooth));
        }
        let map = ValueMap::covering(node.range);
        // Most bricks have no mask, and one that has spoils the plain filter's result.
        let mut masked = node.classes != Classes::FINITE;
        if !masked {
            workspace.resampler.low_pass_samples(self.octree, id, (fine, fill, map), &mut smooth);
            masked = !ValueRange::survey(smooth.values(), None).1;
        }
        if masked {
            let [source, ..] = &mut workspace.bricks;
            source.assign(fine, fill, map);
            workspace.resampler.low_pass(self.octree, id, source, true, &mut smooth);
        }
        clamp(&mut smooth, node.range);

        let mut decoded = std::mem::take(&mut workspace.bricks[2]);
        decoded.reset(shape, smooth.map).copy_from_slice(smooth.values());
        let (base, quantisation) = workspace.encoder.base(&mut decoded, self.precision(node.range));
        decoded.remap(smooth.map);
        // No value between the ends of the range is further than this from another.
        let mut spatial = if node.range.is_empty() {
            0.0
        } else {
            node.range.width() + error_bound(0.0, smooth.map, node.range)
        };
        if node.classes == Classes::FINITE {
            spatial = spatial.min(self.deviation((id, &decoded), (children, fine), node.range, workspace)?);
        }
        workspace.bricks[2] = decoded;
        node.keeps_mask = node.classes == Classes::FINITE;
        node.quantisation = node.quantisation.max(quantisation);
        node.spatial = node.spatial.max(spatial).max(node.quantisation);
        Ok((Encoded { base: Some(base), ..node.into() }, smooth))
    }

    /// How far a voxel can be from the `parent` brick.
    ///
    /// The parent is trilinear within each cell of a child, so their largest gap is at one of the child's samples.
    /// Leaves are compared as they are in the source, which makes the first coarse level exact.
    fn deviation<T: Sample>(
        &self,
        parent: (NodeId, &Brick),
        (children, fine): (&[(NodeId, Node)], ArrayView3<'_, T>),
        range: ValueRange,
        workspace: &mut Workspace,
    ) -> Result<f64, ReadError> {
        let (Workspace { reader, resampler, bricks: [_, truth, _], .. }, map) = (workspace, parent.1.map);
        let mut bound_at = |samples: Region, gap_in: &mut dyn FnMut(usize, &[f32]) -> f32| {
            let (target, mut gap) = ((parent.0.level - 1, samples), 0f32);
            resampler.interpolate_slices(self.octree, parent, target, &mut |z, slice| {
                gap = gap.max(gap_in(z, slice))
            });
            error_bound(gap, map, range)
        };
        if parent.0.level == 1 {
            let voxels = self.octree.voxels(parent.0);
            let own = fine.slice(voxels.relative_to(&Resampler::footprint(self.octree, parent.0)).slice());
            return Ok(bound_at(voxels, &mut |z, slice| {
                truth.assign_slices(own, z..z + 1, None, map);
                max_difference(truth.values(), slice)
            }));
        }
        children.iter().try_fold(0.0, |worst: f64, (id, node)| {
            let samples = self.octree.samples(*id);
            reader.base(self.records, node.base, samples.shape(), truth)?;
            truth.remap(map);
            let gap_in = &mut |z, slice: &[f32]| {
                max_difference(&truth.values()[z * slice.len()..][..slice.len()], slice)
            };
            Ok(worst.max(bound_at(samples, gap_in) + node.spatial))
        })
    }
}

/// The value of every voxel under `node`, if they are the same.
fn uniform_value(node: &Node) -> Option<f64> {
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
