//! Fields on a grid, computed in parallel and sampled anywhere.

use ndarray::Array3;
use rayon::prelude::*;
use spt_core::Region;

/// The field whose value at each index (z, y, x) is what `value` gives.
pub(super) fn compute<T: Clone + Default + Send>(
    shape: [usize; 3],
    value: impl Fn([usize; 3]) -> T + Sync,
) -> Array3<T> {
    compute_within(shape, Region::whole(shape), value)
}

/// As [`compute`], but with the default value outside `region`.
pub(super) fn compute_within<T: Clone + Default + Send>(
    shape: [usize; 3],
    region: Region,
    value: impl Fn([usize; 3]) -> T + Sync,
) -> Array3<T> {
    let mut field = Array3::from_elem(shape, T::default());
    let slices = field.as_slice_mut().expect("standard layout").par_chunks_mut(shape[1] * shape[2]);
    slices.enumerate().filter(|(z, _)| region.range(0).contains(z)).for_each(|(z, slice)| {
        for y in region.range(1) {
            region.range(2).for_each(|x| slice[y * shape[2] + x] = value([z, y, x]));
        }
    });
    field
}

/// The two neighbours of `at` along `axis`, or `at` itself at a wall.
#[inline]
pub(super) fn around<T: Copy>(field: &Array3<T>, at: [usize; 3], axis: usize) -> [T; 2] {
    let mut before = at;
    let mut after = at;
    before[axis] = at[axis].saturating_sub(1);
    after[axis] = (at[axis] + 1).min(field.shape()[axis] - 1);
    [field[before], field[after]]
}

/// The eight values around `position` (z, y, x), kept inside the grid, each with its trilinear weight.
#[inline]
pub(super) fn corners<T: Copy>(field: &Array3<T>, position: [f32; 3]) -> [(T, f32); 8] {
    let shape = field.shape();
    let values = field.as_slice().expect("standard layout");
    let inside: [f32; 3] = std::array::from_fn(|a| position[a].clamp(0.0, shape[a] as f32 - 1.001));
    let [z, y, x] = inside.map(|p| p as i32);
    let [wz, wy, wx] =
        [inside[0] - z as f32, inside[1] - y as f32, inside[2] - x as f32].map(|t| [1.0 - t, t]);
    let first = (z as usize * shape[1] + y as usize) * shape[2] + x as usize;
    std::array::from_fn(|corner| {
        let [k, j, i] = [corner / 4, corner / 2 % 2, corner % 2];
        (values[first + (k * shape[1] + j) * shape[2] + i], wz[k] * wy[j] * wx[i])
    })
}

#[inline]
pub(super) fn blend(corners: [(f32, f32); 8]) -> f32 {
    corners.iter().map(|(value, weight)| value * weight).sum()
}

#[inline]
pub(super) fn sample_vector(field: &Array3<[f32; 3]>, position: [f32; 3]) -> [f32; 3] {
    let add = |sum: [f32; 3], (vector, weight): ([f32; 3], f32)| {
        std::array::from_fn(|a| sum[a] + vector[a] * weight)
    };
    corners(field, position).into_iter().fold([0.0; 3], add)
}
