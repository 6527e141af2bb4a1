//! The metric that bounds the error of every voxel.

use crate::{ValueMap, ValueRange};
use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;

/// The largest absolute difference between two runs of values. Those that are missing or infinite alike have none.
pub fn max_difference(a: &[f32], b: &[f32]) -> f32 {
    dispatch!(Level::new(), simd => max_difference_on(simd, a, b))
}

#[simd]
fn max_difference_on<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let (a, a_rest) = a.as_chunks();
    let (b, b_rest) = b.as_chunks();
    let mut largest = f32x16::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        let differences = (f32x16::load_array_ref(simd, a) - f32x16::load_array_ref(simd, b)).abs();
        largest = differences.simd_gt(largest).select(differences, largest);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).abs()).fold(largest.reduce_max(), f32::max)
}

/// A `difference` between values in `range`, measured in `map`, as a bound in stored units.
///
/// It allows for each rounding on the way: to `f32`, between maps, and in interpolating, both here and in a reader.
pub fn error_bound(difference: f32, map: ValueMap, range: ValueRange) -> f64 {
    let reach = (range.max - map.origin).abs().max((range.min - map.origin).abs());
    let rounding = 16.0 * f64::from(f32::EPSILON) * reach + 4.0 * f64::EPSILON * range.magnitude();
    (f64::from(difference) + 8.0 * f64::from(f32::from_bits(1))) * map.scale + rounding
}
