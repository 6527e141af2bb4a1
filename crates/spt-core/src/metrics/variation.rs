//! The SPT paper's metrics, computed straight from their definitions on arrays in memory.

use crate::{NodeId, Octree, Sample, Variation};
use ndarray::{ArrayView1, ArrayView4, Axis, s};

/// The first two moments of the finite ones among some values.
struct Spread {
    count: f64,
    mean: f64,
    /// The sum of their squared distances from the mean.
    squares: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64> + Clone) -> Self {
        let finite = values.filter(|value| value.is_finite());
        let count = finite.clone().count() as f64;
        let mean = finite.clone().sum::<f64>() / count;
        Self { count, mean, squares: finite.map(|value| (value - mean).powi(2)).sum() }
    }

    fn standard_deviation(&self) -> f64 {
        (self.squares / self.count.max(1.0)).sqrt()
    }

    fn coefficient_of_variation(&self) -> f64 {
        self.standard_deviation() / self.mean
    }
}

/// Equation 1 as printed, for the voxels (t, z, y, x) of a node `depth` levels below the root.
///
/// It is NaN in empty space and negative where the mean is.
pub fn printed_spatial_error<T: Sample>(voxels: ArrayView4<'_, T>, depth: u8) -> f64 {
    Spread::of(voxels.iter().map(|voxel| voxel.to_f64())).coefficient_of_variation() / 8f64.powi(depth.into())
}

/// Equation 2 as printed, for the voxels (t, z, y, x) of a node `depth` levels below the root.
pub fn printed_temporal_error<T: Sample>(voxels: ArrayView4<'_, T>, depth: u8) -> f64 {
    let over_time = voxels.map_axis(Axis(0), |steps| {
        Spread::of(steps.iter().map(|voxel| voxel.to_f64())).coefficient_of_variation()
    });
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
    let voxels = span.slice(s![.., region.range(0), region.range(1), region.range(2)]);
    let deviation = |steps: ArrayView1<'_, T>| {
        Spread::of(steps.iter().map(|voxel| voxel.unmasked(fill))).standard_deviation()
    };
    let sums = VariationSums {
        squares: Spread::of(voxels.iter().map(|voxel| voxel.unmasked(fill))).squares,
        deviations: voxels.lanes(Axis(0)).into_iter().map(deviation).sum(),
    };
    sums.variation(octree, node, voxels.len_of(Axis(0)))
}

/// The sums over a node's finite voxels that its repaired metrics follow from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct VariationSums {
    /// Of each value's squared distance from the node's mean.
    pub squares: f64,
    /// Of each voxel's standard deviation over time.
    pub deviations: f64,
}

impl VariationSums {
    /// The repaired metrics of `node` over a span of so many `steps`, without the division by the range.
    pub fn variation(self, octree: &Octree, node: NodeId, steps: usize) -> Variation {
        let full_node = octree.voxels(NodeId::new(node.level, [0; 3])).len() as f64;
        let weight = 8f64.powi(i32::from(node.level) - i32::from(octree.root().level));
        // Sums overflow into NaN only for values near the largest f64.
        let or_infinite = |error: f64| if error.is_nan() { f64::INFINITY } else { error };
        Variation {
            spatial: or_infinite(weight * (self.squares / (full_node * steps as f64)).sqrt()),
            temporal: or_infinite(weight * self.deviations / full_node),
        }
    }
}
