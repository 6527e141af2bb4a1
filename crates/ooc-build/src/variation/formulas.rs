//! The metrics computed straight from their definitions, on arrays in memory.

use ndarray::{ArrayView4, Axis};
use spt_core::{NodeId, Octree, Sample, Variation};

/// The mean of the finite `values`, their number, and the sum of their squared distances from it.
fn spread(values: impl Iterator<Item = f64> + Clone) -> (f64, f64, f64) {
    let finite = values.filter(|value| value.is_finite());
    let (count, sum) = finite.clone().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (sum / count, count, finite.map(|value| (value - sum / count).powi(2)).sum())
}

fn coefficient_of_variation(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let (mean, count, squares) = spread(values);
    (squares / count).sqrt() / mean
}

/// Equation 1 as printed, for the voxels (t, z, y, x) of a node `depth` levels below the root.
///
/// It is NaN in empty space and negative where the mean is.
pub fn printed_spatial_error<T: Sample>(voxels: ArrayView4<'_, T>, depth: u8) -> f64 {
    coefficient_of_variation(voxels.iter().map(|voxel| voxel.to_f64())) / 8f64.powi(depth.into())
}

/// Equation 2 as printed, for the voxels (t, z, y, x) of a node `depth` levels below the root.
pub fn printed_temporal_error<T: Sample>(voxels: ArrayView4<'_, T>, depth: u8) -> f64 {
    let over_time =
        voxels.map_axis(Axis(0), |steps| coefficient_of_variation(steps.iter().map(|voxel| voxel.to_f64())));
    over_time.sum() / over_time.len() as f64 / 8f64.powi(depth.into())
}

/// The repaired metrics of `node`, from all the voxels (t, z, y, x) of its span, without the division by the range.
pub fn brute_force<T: Sample>(
    octree: &Octree,
    node: NodeId,
    span: ArrayView4<'_, T>,
    fill: Option<T>,
) -> Variation {
    let region = octree.voxels(node);
    let voxels = span.slice_each_axis(|along| {
        along.axis.index().checked_sub(1).map_or(0..along.len, |a| region.range(a)).into()
    });
    let (_, _, squares) = spread(voxels.iter().map(|voxel| voxel.unmasked(fill)));
    let deviation = |steps: ndarray::ArrayView1<'_, T>| {
        let (_, count, squares) = spread(steps.iter().map(|voxel| voxel.unmasked(fill)));
        (squares / count.max(1.0)).sqrt()
    };
    let deviations = voxels.lanes(Axis(0)).into_iter().map(deviation).sum();
    repaired(octree, node, voxels.len_of(Axis(0)), squares, deviations)
}

/// The repaired metrics, from the sum of `squares` about the node's mean and the sum of its voxels' `deviations`.
pub(super) fn repaired(
    octree: &Octree,
    node: NodeId,
    steps: usize,
    squares: f64,
    deviations: f64,
) -> Variation {
    let full_node = octree.voxels(NodeId::new(node.level, [0; 3])).len() as f64;
    let weight = 8f64.powi(i32::from(node.level) - i32::from(octree.root().level));
    // Sums overflow into NaN only for values near the largest f64.
    let or_infinite = |error: f64| if error.is_nan() { f64::INFINITY } else { error };
    Variation {
        spatial: or_infinite(weight * (squares / (full_node * steps as f64)).sqrt()),
        temporal: or_infinite(weight * deviations / full_node),
    }
}
