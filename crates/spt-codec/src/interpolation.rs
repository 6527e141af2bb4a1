//! Closed-loop cubic interpolation: the predictor for smooth data under a loose bound.
//!
//! The odd slices are predicted from the decoded even ones, and the odd rows of those from their even rows. What
//! is left, the even rows of the even slices, is turned so that x is slowest. Its odd slices are predicted too, and
//! its even ones are a coarser grid for the same treatment. So every prediction runs along contiguous samples.
//! The order and the weights are part of the format.

use crate::lattice::Step;
use crate::room;
use fearless_simd::{Level, dispatch, i32x16, prelude::*};
use fearless_simd_macros::simd;

const LANES: usize = 16;

/// Room for the turned grid of each level.
#[derive(Default)]
pub(crate) struct Pyramid(Vec<Vec<i32>>);

/// If `ENCODE`, turns `codes` into `residuals` and leaves in them what a decoder will get. If not, the reverse.
pub(crate) fn run<const ENCODE: bool>(
    codes: &mut [i32],
    shape: [usize; 3],
    step: Step,
    pyramid: &mut Pyramid,
    residuals: &mut [i32],
) {
    let levels = shape.iter().map(|n| n.next_power_of_two().ilog2()).max().unwrap_or(0);
    let (grids, whole) = (room(&mut pyramid.0, levels as usize), (shape, shape[1] * shape[2]));
    dispatch!(Level::new(), simd => run_level::<_, ENCODE>(simd, codes, whole, step, grids, residuals));
}

/// Codes a grid of `shape` whose slices start `pitch` apart.
#[simd]
fn run_level<S: Simd, const ENCODE: bool>(
    simd: S,
    codes: &mut [i32],
    ([nz, ny, nx], pitch): ([usize; 3], usize),
    step: Step,
    grids: &mut [Vec<i32>],
    residuals: &mut [i32],
) {
    let [grid, grids @ ..] = grids else {
        return refine::<S, ENCODE>(simd, &mut codes[..1], ([&[0]; 4], [0; 4]), step, residuals);
    };
    let [cz, cy, cx] = [nz, ny, nx].map(|n| n.div_ceil(2));
    let (turned, rows) = (room(grid, nx * cz * cy), cz * cy);
    let row_starts = || (0..cz).flat_map(|z| (0..cy).map(move |y| 2 * (z * pitch + y * nx))).enumerate();
    if ENCODE {
        for (row, start) in row_starts() {
            turned
                .chunks_exact_mut(rows)
                .zip(&codes[start..][..nx])
                .for_each(|(slice, &code)| slice[row] = code);
        }
    }
    let (beneath, mut rest) = residuals.split_at_mut(cx * rows);
    run_level::<S, ENCODE>(simd, turned, ([cx, cz, cy], 2 * rows), step, grids, beneath);
    refine_odd::<S, ENCODE>(simd, turned, [nx, rows, rows], step, &mut rest);
    for (row, start) in row_starts() {
        turned.chunks_exact(rows).zip(&mut codes[start..][..nx]).for_each(|(slice, code)| *code = slice[row]);
    }
    for z in (0..nz).step_by(2) {
        refine_odd::<S, ENCODE>(simd, &mut codes[z * pitch..], [ny, nx, nx], step, &mut rest);
    }
    refine_odd::<S, ENCODE>(simd, codes, [nz, ny * nx, pitch], step, &mut rest);
}

/// Codes the odd ones of `count` runs of `len` that start `pitch` apart, with residuals from the front of `rest`.
#[inline(always)]
fn refine_odd<S: Simd, const ENCODE: bool>(
    simd: S,
    codes: &mut [i32],
    [count, len, pitch]: [usize; 3],
    step: Step,
    rest: &mut &mut [i32],
) {
    for index in (1..count).step_by(2) {
        let (before, from_odd) = codes.split_at_mut(index * pitch);
        let (odd, after) = from_odd.split_at_mut(len);
        let (a, b) = (index.checked_sub(3).map(|far| &before[far * pitch..]), &before[(index - 1) * pitch..]);
        let [c, d] = [1, 3].map(|ahead| (index + ahead < count).then(|| &after[ahead * pitch - len..]));
        let neighbours = (
            [a.unwrap_or(b), b, c.unwrap_or(b), d.unwrap_or(b)],
            weights(a.is_some(), c.is_some(), d.is_some()),
        );
        refine::<S, ENCODE>(
            simd,
            odd,
            neighbours,
            step,
            rest.split_off_mut(..len).expect("a residual for each sample"),
        );
    }
}

/// The runs that lie 3 and 1 before and 1 and 3 after another, and their weights.
type Neighbours<'a> = ([&'a [i32]; 4], [i32; 4]);

/// Codes or decodes a run against its neighbours.
#[inline(always)]
fn refine<S: Simd, const ENCODE: bool>(
    simd: S,
    codes: &mut [i32],
    (runs, weights): Neighbours<'_>,
    step: Step,
    residuals: &mut [i32],
) {
    let len = codes.len();
    let (runs, residuals) =
        ([&runs[0][..len], &runs[1][..len], &runs[2][..len], &runs[3][..len]], &mut residuals[..len]);
    let whole = len / LANES * LANES;
    for i in whole..len {
        let predicted = blend(weights, [runs[0][i], runs[1][i], runs[2][i], runs[3][i]]);
        if ENCODE {
            residuals[i] = step.count(codes[i].wrapping_sub(predicted));
        }
        codes[i] = predicted.wrapping_add(step.times(residuals[i]));
    }
    for lanes in (0..whole / LANES).map(|vector| vector * LANES..(vector + 1) * LANES) {
        let mut sum = i32x16::splat(simd, 8);
        for (run, weight) in runs.into_iter().zip(weights) {
            sum += i32x16::from_slice(simd, &run[lanes.clone()]) * weight;
        }
        let predicted = sum >> 4;
        if ENCODE {
            step.count_each(i32x16::from_slice(simd, &codes[lanes.clone()]) - predicted)
                .store_slice(&mut residuals[lanes.clone()]);
        }
        (predicted + i32x16::from_slice(simd, &residuals[lanes.clone()]) * step.times(1))
            .store_slice(&mut codes[lanes]);
    }
}

/// Sixteenths of the samples 3 and 1 before and 1 and 3 after, given which of the last three and the first exist.
#[inline(always)]
pub fn weights(far_before: bool, after: bool, far_after: bool) -> [i32; 4] {
    match (far_before, after, far_after) {
        (true, true, true) => [-1, 9, 9, -1],
        (false, true, true) => [0, 6, 12, -2],
        (true, true, false) => [-2, 12, 6, 0],
        (false, true, false) => [0, 8, 8, 0],
        (true, false, _) => [-8, 24, 0, 0],
        (false, false, _) => [0, 16, 0, 0],
    }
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
