//! The prediction in time: a 3 × 3 × 3 filter over each of the last two frames.
//!
//! Plain extrapolation, `2a − b`, multiplies the quantiser's noise by √5. Weights that are fitted to each frame
//! smooth that noise away as far as the data allows, and also learn how much of the motion to trust.

use super::grid::{Grid, LANES, Piece, Row};
use super::mask::{Classes, class_at};
use fearless_simd::{i16x16, prelude::*};
use fearless_simd_macros::simd;
use spt_codec::stages::scattered;
use std::array::from_fn;
use std::ops::Range;

/// Voxels at each distance in the filter: the centre, faces, edges and corners.
const RINGS: [i32; 4] = [1, 6, 12, 8];
/// The weights that are fitted. The last frame's centre brings their sum to 0.
const FREE: usize = 7;
/// The most rows along y that are filtered in one go.
const RUN: usize = 128;

/// Predicts `a`, or `2a − b` if it is moving, plus `(Σ weight × code + half) >> shift`. All of it wraps at 16 bits,
/// and is part of the format. The weights add up to 0, so the sum wraps only where the data is very rough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Filter {
    /// For the last frame and the one before, of each voxel of each ring.
    pub weights: [[i16; 4]; 2],
    pub shift: u8,
    pub is_moving: bool,
}

impl Filter {
    /// Predicts the `rows` along y of a `column` from the `past` two frames. Indices are clamped to the volume.
    #[inline(always)]
    pub fn predict<S: Simd>(
        &self,
        simd: S,
        (grid, past): (Grid, [&[Row]; 2]),
        limits: [i16; 2],
        (column, rows): (&Piece, Range<usize>),
        out: &mut [Row],
    ) {
        for start in rows.clone().step_by(RUN) {
            predict_run(simd, self, (grid, past), limits, (column, start..rows.end.min(start + RUN)), out);
        }
    }
}

/// Goes through memory in order, and multiplies each row once however many others it is a neighbour of.
#[simd]
fn predict_run<S: Simd>(
    simd: S,
    filter: &Filter,
    (grid, past): (Grid, [&[Row]; 2]),
    [low, high]: [i16; 2],
    (column, rows): (&Piece, Range<usize>),
    out: &mut [Row],
) {
    let [nz, ny, _] = grid.shape;
    let strip = column.strips.start;
    let Filter { weights, shift, is_moving } = *filter;
    let is_first = strip == 0;
    let is_last = strip + 1 == grid.strips;
    let left_lane = if is_first { 0 } else { LANES - 1 };
    let right_lane = if is_last { LANES - 1 } else { 0 };
    let zero = i16x16::splat(simd, 0);
    let half = (1 << shift) >> 1;
    let motion = -i16::from(is_moving);
    // What each row of a slice gives to its own slice and to the two beside it, and what the rows of the slice
    // before have from that one and the one before.
    let mut gifts = [[zero; 2]; RUN + 2];
    let mut sums = [[zero; 2]; RUN];
    for slice in 0..column.z.len() + 2 {
        let z = (column.z.start + slice).saturating_sub(1).min(nz - 1);
        let first = rows.start.saturating_sub(1);
        let len = ny.min(rows.end + 1) - first;
        let lines = {
            #[inline(always)]
            |strip: usize| {
                [
                    &past[0][grid.line(z, strip) + first..][..len],
                    &past[1][grid.line(z, strip) + first..][..len],
                ]
            }
        };
        let [left, own, right] =
            [lines(strip - usize::from(!is_first)), lines(strip), lines(strip + usize::from(!is_last))];
        // What a row gives to those that are 0, 1 and 2 steps along z and y away.
        let shares = {
            #[inline(always)]
            |y: usize| {
                let mut shares = [zero; 3];
                for frame in 0..2 {
                    let own = own[frame][y].load(simd);
                    let sides = own.shift_elements_right::<1>(left[frame][y].0[left_lane])
                        + own.shift_elements_left::<1>(right[frame][y].0[right_lane]);
                    for away in 0..3 {
                        shares[away] += own * weights[frame][away] + sides * weights[frame][away + 1];
                    }
                }
                shares
            }
        };
        let [centre, near, far] = shares(0);
        let mut open = [centre + near, near + far];
        let mut last = [near, far];
        for (y, gift) in (1..len).zip(&mut gifts) {
            let [centre, near, far] = shares(y);
            *gift = [open[0] + near, open[1] + far];
            open = [centre + last[0], near + last[1]];
            last = [near, far];
        }
        gifts[len - 1] = [open[0] + last[0], open[1] + last[1]];

        // The first two slices finish nothing, and the third writes over them.
        let done = slice.saturating_sub(2);
        let centres = grid.line(column.z.start + done, strip) + rows.start;
        let outs =
            out[done * ny..][rows.clone()].iter_mut().zip(past[0][centres..].iter().zip(&past[1][centres..]));
        for ((out, (a, b)), ([pending, passed], &[own, given])) in
            outs.zip(sums.iter_mut().zip(&gifts[rows.start - first..]))
        {
            let a = a.load(simd);
            let b = b.load(simd);
            out.store(
                (a + ((a - b) & motion) + ((*pending + given + half) >> u32::from(shift))).max(low).min(high),
            );
            *pending = own + *passed;
            *passed = given;
        }
    }
}

/// The filter that best turns `past`, one frame or two, into `frame`, at scattered voxels that have changed.
pub(crate) fn fit(grid: Grid, frame: &[Row], mask: &[Classes], past: &[&[Row]], tolerance: u16) -> Filter {
    let voxels: usize = grid.shape.iter().product();
    let changed = scattered(grid.shape, (voxels / 64).clamp(voxels.min(1024), 1 << 16)).filter_map(|at| {
        let (row, lane) = grid.place(at);
        let change = i32::from(frame[row].0[lane]) - i32::from(past[0][row].0[lane]);
        let is_valid = mask.get(row).is_none_or(|&classes| class_at(classes, lane) == 0);
        (is_valid && 2 * change.unsigned_abs() > tolerance.into()).then_some((at, change))
    });
    // What each free weight multiplies, and then what their sum should be.
    let terms = |(at, change)| -> [i32; FREE + 1] {
        let last = ring_sums(grid, past[0], at);
        let older =
            past.get(1).map_or(RINGS.map(|count| count * last[0]), |frame| ring_sums(grid, frame, at));
        let bend = |i: usize| [last, older][i % 2][1 + i / 2] - RINGS[1 + i / 2] * [last, older][i % 2][0];
        from_fn(|i| match i {
            0 => older[0] - last[0],
            FREE => change,
            _ => bend(i - 1),
        })
    };
    let samples: Vec<_> = changed.take((voxels / 1024).clamp(256, 4096)).map(terms).collect();
    let equations = triangular(&samples);
    let is_moving = solve(&equations, 16)[0] < -(1 << 15);
    // Finer weights predict better, until their sum wraps.
    let with_cost = |shift: u8| {
        let mut free = solve(&equations, shift);
        free[0] += i32::from(is_moving) << shift;
        let cost = |terms: &[i32; FREE + 1]| {
            let sum = free.iter().zip(terms).fold(1 << shift >> 1, |sum: i32, (weight, term)| {
                sum.wrapping_add(weight.wrapping_mul(*term))
            });
            let missed = terms[FREE] + i32::from(is_moving) * terms[0] - i32::from(sum as i16 >> shift);
            // The bits of a float are a piecewise linear logarithm.
            u64::from((missed as f32 * missed as f32 + f32::from(tolerance).powi(2) + 1.0).to_bits())
        };
        (samples.iter().map(cost).sum::<u64>(), shift, free)
    };
    let (_, shift, [older, free @ ..]) =
        [0, 2, 4, 5, 6, 7, 8].into_iter().map(with_cost).min().expect("some shifts");
    let balanced = |frame: usize, sum: i32| {
        let rings: [i32; 3] = from_fn(|ring| free[2 * ring + frame]);
        let centre = sum - rings.iter().zip(&RINGS[1..]).map(|(weight, count)| weight * count).sum::<i32>();
        [centre, rings[0], rings[1], rings[2]].map(|weight| weight as i16)
    };
    Filter { weights: [balanced(0, -older), balanced(1, older)], shift, is_moving }
}

/// The sum of the codes in each ring around a voxel.
fn ring_sums(grid: Grid, frame: &[Row], at: [usize; 3]) -> [i32; 4] {
    let [zs, ys, xs] = from_fn(|a| [at[a].saturating_sub(1), at[a], (at[a] + 1).min(grid.shape[a] - 1)]);
    let mut sums = [0; 4];
    for (z, x) in (0..9).map(|i| (i / 3, i % 3)) {
        let (line, lane) = grid.place([zs[z], 0, xs[x]]);
        let [before, own, after] = ys.map(|y| i32::from(frame[line + y].0[lane]));
        let ring = z.abs_diff(1) + x.abs_diff(1);
        sums[ring] += own;
        sums[ring + 1] += before + after;
    }
    sums
}

/// The normal equations of `samples`, in upper triangular form. A little is added to the diagonal, so that no pivot
/// is zero and what the samples do not tell stays 0.
fn triangular(samples: &[[i32; FREE + 1]]) -> [[f64; FREE + 1]; FREE] {
    let mut equations = [[0.0; FREE + 1]; FREE];
    for terms in samples.iter().map(|terms| terms.map(f64::from)) {
        (0..FREE).for_each(|i| equations[i] = from_fn(|j| equations[i][j] + terms[i] * terms[j]));
    }
    (0..FREE).for_each(|i| equations[i][i] = equations[i][i] * (1.0 + 1e-6) + 1.0);
    for i in 0..FREE {
        let pivot = equations[i].map(|term| term / equations[i][i]);
        (i + 1..FREE).for_each(|below| {
            equations[below] = from_fn(|j| equations[below][j] - equations[below][i] * pivot[j])
        });
        equations[i] = pivot;
    }
    equations
}

/// The weights in units of `2^-shift`. Each is rounded as it is found, so that the rest make up for that.
fn solve(equations: &[[f64; FREE + 1]; FREE], shift: u8) -> [i32; FREE] {
    let mut weights = [0; FREE];
    let one = f64::from(1 << shift);
    for i in (0..FREE).rev() {
        let known: f64 = (i + 1..FREE).map(|j| equations[i][j] * f64::from(weights[j])).sum();
        weights[i] = (equations[i][FREE] * one - known).clamp(-4.0 * one, 4.0 * one).round() as i32;
    }
    weights
}
