//! Closed-loop cubic interpolation: the predictor for smooth data under a loose bound.
//!
//! The odd samples along one axis are predicted from the decoded even ones. Those are a grid of half the size, which
//! is coded first, in the same way along the next axis. The order and the weights are part of the format.

use crate::room;
use crate::slices::Slices;
use crate::step::Step;
use fearless_simd::{Level, dispatch, i32x16, mask32x16, prelude::*};
use fearless_simd_macros::simd;
use std::ops::Range;

const LANES: usize = 16;
/// Samples around a grid of evens, which are read but given no weight.
const MARGINS: [usize; 2] = [1, LANES + 2];

/// The orders in which the axes (z, y, x) can be halved. The first axis has half of all residuals.
pub(crate) const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/// Room for the evens of each halving.
#[derive(Default)]
pub(crate) struct Pyramid(Vec<Vec<i32>>);

/// If `ENCODE`, turns `codes` into `residuals` and leaves in them what a decoder will get. If not, the reverse.
pub(crate) fn run<const ENCODE: bool>(
    codes: &mut [i32],
    wanted: Slices,
    order: [usize; 3],
    step: Step,
    pyramid: &mut Pyramid,
    residuals: &mut [i32],
) {
    let halvings = wanted.shape.iter().map(|n| n.next_power_of_two().ilog2() as usize).sum();
    let grids = room(&mut pyramid.0, halvings);
    dispatch!(Level::new(), simd => halve::<_, ENCODE>(simd, codes, wanted, order, step, grids, residuals));
}

#[simd]
fn halve<S: Simd, const ENCODE: bool>(
    simd: S,
    codes: &mut [i32],
    wanted: Slices,
    mut order: [usize; 3],
    step: Step,
    grids: &mut [Vec<i32>],
    residuals: &mut [i32],
) {
    let [grid, grids @ ..] = grids else {
        if ENCODE {
            residuals[0] = step.count(codes[0]);
        }
        return codes[0] = step.times(residuals[0]);
    };
    let shape = wanted.shape;
    while shape[order[0]] == 1 {
        order = [order[1], order[2], order[0]];
    }
    let axis = order[0];
    let mut halved = shape;
    halved[axis] = shape[axis].div_ceil(2);
    let count = shape[axis];
    let run = shape[axis + 1..].iter().product();
    let len = halved.iter().product();
    let grid = room(grid, MARGINS[0] + len + MARGINS[1]);
    let (beneath, odds) = residuals.split_at_mut(len);
    let evens = &mut grid[MARGINS[0]..][..len];
    if ENCODE && run == 1 {
        split_rows(simd, codes, count, evens, odds);
    } else if ENCODE {
        let even_runs = codes.chunks_exact(count * run).flat_map(|block| block.chunks_exact(run).step_by(2));
        evens.chunks_exact_mut(run).zip(even_runs).for_each(|(to, from)| to.copy_from_slice(from));
    }
    let wanted_evens = match axis {
        // An odd slice is predicted from two even ones on each side.
        0 => Slices {
            shape: halved,
            start: (wanted.start / 2).saturating_sub(1),
            end: (wanted.end / 2 + 2).min(halved[0]),
        },
        _ => Slices { shape: halved, ..wanted },
    };
    halve::<S, ENCODE>(simd, evens, wanted_evens, [order[1], order[2], axis], step, grids, beneath);

    let mut pairs = 0..count / 2;
    let mut skipped_evens = 0;
    let mut codes = codes;
    let mut odds = odds;
    if axis == 0 {
        pairs = wanted.start / 2..wanted.end.div_ceil(2).min(count / 2);
    } else {
        skipped_evens = wanted_evens.samples().start;
        codes = &mut codes[wanted.samples()];
        let odds_in_slice = wanted.area() - wanted_evens.area();
        odds = &mut odds[wanted.start * odds_in_slice..wanted.end * odds_in_slice];
    }
    let grid = &grid[skipped_evens..];
    let evens = &grid[MARGINS[0]..];
    match run {
        1 => merge_rows::<S, ENCODE>(simd, grid, odds, step, codes, count),
        // With the usual length known, a row needs no loop.
        33 => merge_runs::<S, ENCODE>(simd, evens, odds, step, codes, Runs { count, len: 33, pairs }),
        len => merge_runs::<S, ENCODE>(simd, evens, odds, step, codes, Runs { count, len, pairs }),
    }
}

/// Blocks of `count` runs of `len` samples.
struct Runs {
    count: usize,
    len: usize,
    /// Which pairs of an even and an odd run are wanted in each block.
    pairs: Range<usize>,
}

/// The weights for odd sample number `odd` of `count` samples.
#[inline(always)]
fn weights_of(odd: usize, count: usize) -> [i32; 4] {
    weights(odd > 0, 2 * odd + 2 < count, 2 * odd + 4 < count)
}

/// Fills `codes`, which are blocks of runs, from their even runs and the `residuals` of the odd ones.
#[inline(always)]
fn merge_runs<S: Simd, const ENCODE: bool>(
    simd: S,
    evens: &[i32],
    residuals: &mut [i32],
    step: Step,
    codes: &mut [i32],
    Runs { count, len, pairs }: Runs,
) {
    let last = count.div_ceil(2) - 1;
    let whole = len / LANES * LANES;
    let inputs = evens.chunks_exact((last + 1) * len).zip(residuals.chunks_exact_mut(count / 2 * len));
    for (block, (evens, residuals)) in codes.chunks_exact_mut(count * len).zip(inputs) {
        for index in pairs.clone() {
            let (even, odd) = block[2 * index * len..][..2 * len].split_at_mut(len);
            let residuals = &mut residuals[index * len..][..len];
            let weights = weights_of(index, count);
            let run = |at: usize| &evens[at.min(last) * len..][..len];
            let runs = [run(index.saturating_sub(1)), run(index), run(index + 1), run(index + 2)];
            for at in (0..len / LANES).map(|vector| vector * LANES) {
                let lanes = at..at + LANES;
                let mut sum = i32x16::splat(simd, 8);
                for (run, weight) in runs.into_iter().zip(weights) {
                    sum += i32x16::from_slice(simd, &run[lanes.clone()]) * weight;
                }
                let predicted = sum >> 4;
                let kept = i32x16::from_slice(simd, &runs[1][lanes.clone()]);
                let counts = match ENCODE {
                    true => step.count_each(i32x16::from_slice(simd, &odd[lanes.clone()]) - predicted),
                    false => i32x16::from_slice(simd, &residuals[lanes.clone()]),
                };
                if ENCODE {
                    counts.store_slice(&mut residuals[lanes.clone()]);
                }
                kept.store_slice(&mut even[lanes.clone()]);
                (predicted + counts * step.times(1)).store_slice(&mut odd[lanes]);
            }
            for i in whole..len {
                let predicted = blend(weights, [runs[0][i], runs[1][i], runs[2][i], runs[3][i]]);
                if ENCODE {
                    residuals[i] = step.count(odd[i].wrapping_sub(predicted));
                }
                even[i] = runs[1][i];
                odd[i] = predicted.wrapping_add(step.times(residuals[i]));
            }
        }
        if count % 2 == 1 {
            block[(count - 1) * len..].copy_from_slice(&evens[last * len..]);
        }
    }
}

/// Where vectors of odd samples start in a row of `count`. The last comes first, since it spills into the next row.
#[inline(always)]
fn vector_starts(count: usize) -> impl Iterator<Item = usize> {
    (0..(count / 2).div_ceil(LANES)).rev().map(|vector| vector * LANES)
}

/// Deals rows of `count` into their even and odd samples.
#[inline(always)]
fn split_rows<S: Simd>(simd: S, codes: &[i32], count: usize, evens: &mut [i32], odds: &mut [i32]) {
    let pitch = count.div_ceil(2);
    for first in vector_starts(count) {
        for row in 0..codes.len() / count {
            let at = row * count + 2 * first;
            let (even, odd) = load(simd, codes, at).deinterleave(load(simd, codes, at + LANES));
            store(even, evens, row * pitch + first);
            store(odd, odds, row * (count / 2) + first);
            evens[(row + 1) * pitch - 1] = codes[row * count + 2 * (pitch - 1)];
        }
    }
}

/// As [`merge_runs`] for runs of one. `grid` has the evens with their margins. If `ENCODE`, `residuals` starts with
/// the odd samples.
#[inline(always)]
fn merge_rows<S: Simd, const ENCODE: bool>(
    simd: S,
    grid: &[i32],
    residuals: &mut [i32],
    step: Step,
    codes: &mut [i32],
    count: usize,
) {
    let pitch = count.div_ceil(2);
    let odds = count / 2;
    for first in vector_starts(count) {
        let mut weights = [i32x16::splat(simd, 0); 4];
        for lane in 0..LANES.min(odds - first) {
            weights.iter_mut().zip(weights_of(first + lane, count)).for_each(|(all, own)| all[lane] = own);
        }
        let in_row: mask32x16<S> = weights[1].simd_gt(0);
        for row in 0..codes.len() / count {
            let near = &grid[row * pitch + first..][..LANES + 3];
            let mut sum = i32x16::splat(simd, 8);
            for (shift, weight) in weights.into_iter().enumerate() {
                sum += i32x16::from_slice(simd, &near[shift..shift + LANES]) * weight;
            }
            let predicted = sum >> 4;
            let mut counts = load(simd, residuals, row * odds + first);
            if ENCODE {
                counts = in_row.select(step.count_each(counts - predicted), counts);
                store(counts, residuals, row * odds + first);
            }
            let (low, high) =
                i32x16::from_slice(simd, &near[1..=LANES]).interleave(predicted + counts * step.times(1));
            store(low, codes, row * count + 2 * first);
            store(high, codes, row * count + 2 * first + LANES);
            codes[row * count + 2 * (pitch - 1)] = grid[(row + 1) * pitch];
        }
    }
}

/// The vector at `at`, with zeros past the end of `from`.
#[inline(always)]
fn load<S: Simd>(simd: S, from: &[i32], at: usize) -> i32x16<S> {
    #[cold]
    fn padded(rest: &[i32]) -> [i32; LANES] {
        std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(0))
    }
    match from.get(at..at + LANES) {
        Some(lanes) => i32x16::from_slice(simd, lanes),
        None => i32x16::load_array(simd, padded(from.get(at..).unwrap_or_default())),
    }
}

/// Stores as much of `vector` at `at` as `to` has room for.
#[inline(always)]
fn store<S: Simd>(vector: i32x16<S>, to: &mut [i32], at: usize) {
    #[cold]
    fn in_part(lanes: [i32; LANES], rest: &mut [i32]) {
        rest.copy_from_slice(&lanes[..rest.len()]);
    }
    match to.get_mut(at..at + LANES) {
        Some(lanes) => vector.store_slice(lanes),
        None => in_part(*vector, to.get_mut(at..).unwrap_or_default()),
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

/// A `position` along an axis of `len` samples, which are `stride` apart.
pub(crate) struct Along {
    pub position: usize,
    pub len: usize,
    pub stride: usize,
}

/// The open-loop residual near `index`, from neighbours `reach` samples away. It is an estimate, so it keeps clear of the ends.
#[inline(always)]
pub(crate) fn residual_near(
    codes: &[i32],
    index: usize,
    Along { position, len, stride }: Along,
    reach: usize,
) -> i32 {
    let at = |place: usize| codes[index - position * stride + place * stride];
    if len <= 6 * reach {
        return at(position).wrapping_sub(at(position.saturating_sub(reach)));
    }
    let middle = position.clamp(3 * reach, len - 1 - 3 * reach);
    let near = [at(middle - 3 * reach), at(middle - reach), at(middle + reach), at(middle + 3 * reach)];
    at(middle).wrapping_sub(blend(weights(true, true, true), near))
}
