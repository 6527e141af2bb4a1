//! Closed-loop cubic interpolation: the predictor for smooth data under a loose bound.
//!
//! The odd planes of the slowest axis are predicted from the decoded even ones. Those are coded first in the
//! same way, with the axes rotated so that the next becomes slowest. Every prediction thus runs along whole
//! contiguous planes. The order and the weights are part of the format.

use crate::lattice::Step;
use crate::room;
use crate::transpose::transpose;
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;

/// Room for the coarser grids: one for each pass beneath the current one.
#[derive(Default)]
pub(crate) struct Pyramid(Vec<Vec<i32>>);

impl Pyramid {
    fn grids(&mut self, shape: [usize; 3]) -> &mut [Vec<i32>] {
        let passes = std::iter::successors(Some(shape), |&shape| coarser(shape)).count();
        room(&mut self.0, passes)
    }
}

/// The shape of the even planes after rotation, unless one sample is left.
fn coarser([planes, rows, columns]: [usize; 3]) -> Option<[usize; 3]> {
    (planes * rows * columns > 1).then_some([rows, columns, planes.div_ceil(2)])
}

/// Turns `codes` into residuals, and leaves in them what a decoder will get.
pub(crate) fn encode(
    codes: &mut [i32],
    shape: [usize; 3],
    step: Step,
    pyramid: &mut Pyramid,
    residuals: &mut [i32],
) {
    dispatch!(Level::new(), simd => encode_pass(simd, codes, shape, step, pyramid.grids(shape), residuals));
}

#[simd]
fn encode_pass<S: Simd>(
    simd: S,
    codes: &mut [i32],
    shape: [usize; 3],
    step: Step,
    grids: &mut [Vec<i32>],
    residuals: &mut [i32],
) {
    let (Some(coarse_shape), [grid, grids @ ..]) = (coarser(shape), grids) else {
        residuals[0] = step.count(codes[0]);
        codes[0] = step.times(residuals[0]);
        return;
    };
    let (even, plane) = (coarse_shape[2], shape[1] * shape[2]);
    let (coarse, (coarse_residuals, residuals)) =
        (room(grid, even * plane), residuals.split_at_mut(even * plane));
    transpose(simd, (codes, 2 * plane), (coarse, even), [even, plane]);
    encode_pass(simd, coarse, coarse_shape, step, grids, coarse_residuals);
    if !step.is_lossless() {
        transpose(simd, (coarse, even), (codes, 2 * plane), [plane, even]);
    }
    for (index, residuals) in residuals.chunks_exact_mut(plane).enumerate() {
        let (odd, predictions) = predict(codes, plane, 2 * index + 1);
        for ((code, residual), predicted) in odd.iter_mut().zip(residuals).zip(predictions) {
            *residual = step.count(code.wrapping_sub(predicted));
            *code = predicted.wrapping_add(step.times(*residual));
        }
    }
}

/// Undoes [`encode`].
pub(crate) fn decode(
    residuals: &[i32],
    shape: [usize; 3],
    step: Step,
    pyramid: &mut Pyramid,
    codes: &mut [i32],
) {
    dispatch!(Level::new(), simd => decode_pass(simd, residuals, shape, step, pyramid.grids(shape), codes));
}

#[simd]
fn decode_pass<S: Simd>(
    simd: S,
    residuals: &[i32],
    shape: [usize; 3],
    step: Step,
    grids: &mut [Vec<i32>],
    codes: &mut [i32],
) {
    let (Some(coarse_shape), [grid, grids @ ..]) = (coarser(shape), grids) else {
        codes[0] = step.times(residuals[0]);
        return;
    };
    let (even, plane) = (coarse_shape[2], shape[1] * shape[2]);
    let (coarse, (coarse_residuals, residuals)) =
        (room(grid, even * plane), residuals.split_at(even * plane));
    decode_pass(simd, coarse_residuals, coarse_shape, step, grids, coarse);
    transpose(simd, (coarse, even), (codes, 2 * plane), [plane, even]);
    for (index, residuals) in residuals.chunks_exact(plane).enumerate() {
        let (odd, predictions) = predict(codes, plane, 2 * index + 1);
        for ((code, &residual), predicted) in odd.iter_mut().zip(residuals).zip(predictions) {
            *code = predicted.wrapping_add(step.times(residual));
        }
    }
}

/// Sixteenths of the planes 3 and 1 before and 1 and 3 after, given which of the last three and the first exist.
#[inline(always)]
fn weights(far_before: bool, after: bool, far_after: bool) -> [i32; 4] {
    match (far_before, after, far_after) {
        (true, true, true) => [-1, 9, 9, -1],
        (false, true, true) => [0, 6, 12, -2],
        (true, true, false) => [-2, 12, 6, 0],
        (false, true, false) => [0, 8, 8, 0],
        (true, false, _) => [-8, 24, 0, 0],
        (false, false, _) => [0, 16, 0, 0],
    }
}

/// The odd plane at `index`, and its prediction from the even planes around it.
#[inline(always)]
fn predict(codes: &mut [i32], plane: usize, index: usize) -> (&mut [i32], impl Iterator<Item = i32>) {
    let (before, rest) = codes.split_at_mut(index * plane);
    let (odd, after) = rest.split_at_mut(plane);
    let (before, after) = (&*before, &*after);
    let b = &before[(index - 1) * plane..];
    let a = index.checked_sub(3).map(|far| &before[far * plane..][..plane]);
    let (c, d) = (after.get(..plane), after.get(2 * plane..3 * plane));
    let weights = weights(a.is_some(), c.is_some(), d.is_some());
    let neighbours = a.unwrap_or(b).iter().zip(b).zip(c.unwrap_or(b)).zip(d.unwrap_or(b));
    (odd, neighbours.map(move |(((&a, &b), &c), &d)| blend(weights, [a, b, c, d])))
}

#[inline(always)]
fn blend(weights: [i32; 4], codes: [i32; 4]) -> i32 {
    let term = |i: usize| weights[i].wrapping_mul(codes[i]);
    term(0).wrapping_add(term(1)).wrapping_add(term(2)).wrapping_add(term(3)).wrapping_add(8) >> 4
}

/// The open-loop residual at `index`, which is `position` along an axis of `len` samples `stride` apart,
/// from neighbours `reach` samples away.
pub(crate) fn residual_at(
    codes: &[i32],
    index: usize,
    (position, len, stride): (usize, usize, usize),
    reach: usize,
) -> i32 {
    let at = |offset: isize| {
        let offset = offset * reach as isize;
        position
            .checked_add_signed(offset)
            .filter(|&p| p < len)
            .map(|_| codes[index.wrapping_add_signed(offset * stride as isize)])
    };
    let near = [-3, -1, 1, 3].map(at);
    let Some(before) = near[1] else { return codes[index].wrapping_sub(near[2].unwrap_or(codes[index])) };
    let weights = weights(near[0].is_some(), near[2].is_some(), near[3].is_some());
    codes[index].wrapping_sub(blend(weights, near.map(|code| code.unwrap_or(before))))
}
