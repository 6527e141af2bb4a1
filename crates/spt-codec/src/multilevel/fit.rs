//! What an encoder chooses for each pass, from a sample of it. None of this is part of the format, but its sums are
//! taken in a fixed order, so that the bytes are the same on every CPU.

use super::Precision;
use super::context::{Model, paired, scales};
use super::grid::{CodeGrid, Edges, LANES, Vector};
use super::pass::Pass;
use super::predict::{SliceOf, Stencil, TERMS, WEIGHT_BITS, Weights};
use super::rans::{Pairs, likelihood};
use super::tables::{FAMILIES, Family};
use crate::room;
use fearless_simd::{f32x8, f32x16, i16x16, i32x8, i32x16, prelude::*};
use fearless_simd_macros::simd;
use std::ops::Range;

/// Up to `most` numbers under `len`, evenly spread. Their stride is odd, so that they fall on all parts of rows.
#[inline(always)]
fn spread(len: usize, most: usize) -> std::iter::StepBy<Range<usize>> {
    let stride = len.div_ceil(most) | 1;
    (stride.min(len) / 2..len).step_by(stride)
}

#[inline(always)]
fn floats<S: Simd>(lanes: i16x16<S>) -> f32x16<S> {
    let (low, high) = lanes.widen();
    low.combine(high).to_float()
}

#[inline(always)]
fn sum<S: Simd>(lanes: f32x16<S>) -> f32 {
    let (a, b) = lanes.split();
    sum_of_half(a + b)
}

#[inline(always)]
fn sum_of_half<S: Simd>(lanes: f32x8<S>) -> f32 {
    let (a, b) = lanes.split();
    let [a, b, c, d] = *(a + b);
    (a + b) + (c + d)
}

/// The axis along which `grid` bends least, of those that are over one sample long.
#[inline(always)]
pub(super) fn smoothest_axis<S: Simd>(
    simd: S,
    grid: &CodeGrid,
    edges: &Edges,
    precision: Precision,
) -> usize {
    let shape = grid.shape();
    let mut best = 0;
    let mut least = f32::INFINITY;
    for axis in (0..3).filter(|&axis| shape[axis] > 1) {
        let stride = grid.strides()[axis];
        let mut bits = i32x16::splat(simd, 0);
        let mut seen = 0;
        for z in spread(shape[0], 7) {
            let has = edges.along(axis, z);
            let rows = [grid.vectors(z, -stride), grid.vectors(z, 0), grid.vectors(z, stride)];
            for index in spread(rows[1].len(), 11.max(rows[1].len() / 8)) {
                let own = i16x16::load_array_ref(simd, &rows[1][index]);
                let mut bend = own - i16x16::load_array_ref(simd, &rows[0][index]);
                let mut counts = i16x16::load_array_ref(simd, &has.before[index]);
                if shape[axis] > 2 {
                    bend += own - i16x16::load_array_ref(simd, &rows[2][index]);
                    counts &= i16x16::load_array_ref(simd, &has.after[index]);
                }
                // The bits of a float are a piecewise linear logarithm.
                let size = floats(bend & counts).abs() * (1.5 / precision.step() as f32) + 1.0;
                bits += (size.bitcast::<i32x16<S>>() - 1f32.to_bits() as i32) >> 16;
                seen += counts.simd_lt(0).to_bitmask().count_ones();
            }
        }
        let cost = (bits.reduce_sum() + 1) as f32 / (seen as f32 + 0.01) * [1.0, 1.02, 1.04][axis];
        if cost < least {
            best = axis;
            least = cost;
        }
    }
    best
}

/// The weights that predict a sample of `odds` best. Large misses count for less than their square.
#[inline(always)]
pub(super) fn weights<S: Simd>(
    simd: S,
    pass: &Pass,
    precision: Precision,
    [evens, odds]: [&CodeGrid; 2],
    edges: &Edges,
    samples: &mut Vec<f32>,
) -> Weights {
    const SLICES: usize = 6;
    const COLUMNS: usize = TERMS + 1;
    const VECTORS: usize = 144;
    let most = VECTORS / pass.slices().min(SLICES);
    let samples = room(samples, VECTORS * COLUMNS * LANES);
    let samples: &mut [[[f32; LANES]; COLUMNS]] = bytemuck::cast_slice_mut(samples);
    let step = precision.step() as f32;
    let mut count = 0;
    let mut importance = f32x16::splat(simd, 0.0);
    let mut largest = f32x16::splat(simd, 0.0);
    for z in spread(pass.slices(), SLICES) {
        let before = z.saturating_sub(1);
        let stencils = [
            Stencil::new(SliceOf { evens, edges, z }, pass.axis),
            Stencil::new(SliceOf { evens, edges, z: before }, pass.axis),
        ];
        let valid = edges.valid(pass, z);
        for index in spread(valid.len(), most) {
            let valid = i16x16::load_array_ref(simd, &valid[index]);
            let own = stencils[0].at(simd, index);
            let last = stencils[1].at(simd, index);
            let missed = i16x16::load_array_ref(simd, &odds.vectors(z, 0)[index]) - own.midpoint;
            let last_missed = i16x16::load_array_ref(simd, &odds.vectors(before, 0)[index]) - last.midpoint;
            let follows = -i16::from(z > 0);
            let [a, b, c, d] = own.terms;
            let columns = [a, b, c, d, last_missed & follows, last.terms[0] & follows, missed];
            let size = floats(missed & valid).abs();
            let weight = floats(valid & 1) / ((size + floats(a).abs() * 0.125 + step) * step);
            let root = weight.sqrt();
            for column in 0..COLUMNS {
                samples[count][column] = *(floats(columns[column]) * root);
            }
            importance += weight;
            largest = largest.max(size);
            count += 1;
        }
    }

    let mut equations = [[0.0; COLUMNS]; TERMS];
    for row in 0..TERMS {
        let mut products = [f32x16::splat(simd, 0.0); COLUMNS];
        for sample in &samples[..count] {
            let own = f32x16::load_array_ref(simd, &sample[row]);
            for column in 0..COLUMNS {
                products[column] += own * f32x16::load_array_ref(simd, &sample[column]);
            }
        }
        for column in 0..COLUMNS {
            equations[row][column] = f64::from(sum(products[column]));
        }
    }
    // A decoder knows the slice before only with the quantiser's noise.
    equations[4][4] += f64::from(sum(importance) * (step * step - 1.0) / 8.0);
    // Terms may lose the bits that a step hides, and must lose those that would make the sum wrap.
    let needed = (largest.reduce_max() as u32 >> 8).checked_ilog2().map_or(0, |bits| bits + 1);
    let shift = needed.max(precision.step().ilog2().saturating_sub(1)).min(WEIGHT_BITS) as u8;
    Weights { each: solve(equations), shift }
}

/// Solves normal equations. Each weight is rounded as it is found, so that the rest make up for that.
fn solve(mut equations: [[f64; TERMS + 1]; TERMS]) -> [i8; TERMS] {
    /// What the samples do not tell stays as in a small pass.
    const PRIOR: f64 = 2.0;
    let one = f64::from(1 << WEIGHT_BITS);
    for (row, equation) in equations.iter_mut().enumerate() {
        equation[row] = equation[row] * 1.0001 + PRIOR;
        equation[TERMS] += PRIOR * f64::from(Weights::SMALL.each[row]) / one;
    }
    for row in 0..TERMS {
        let pivot = equations[row].map(|term| term / equations[row][row]);
        for below in &mut equations[row + 1..] {
            *below = std::array::from_fn(|column| below[column] - below[row] * pivot[column]);
        }
        equations[row] = pivot;
    }
    let mut weights = [0; TERMS];
    for row in (0..TERMS).rev() {
        let known: f64 =
            (row + 1..TERMS).map(|column| equations[row][column] * f64::from(weights[column])).sum();
        weights[row] = (equations[row][TERMS] * one - known).round() as i8;
    }
    weights
}

/// The residuals of a pass, and what is known of each beforehand.
pub(super) struct Residuals<'a> {
    pub residuals: &'a [Vector],
    pub activities: &'a [Pairs],
    pub nearby: &'a [Pairs],
    pub not_zero: usize,
}

/// The model under which a sample of the residuals of `pass` is most likely.
#[inline(always)]
pub(super) fn model<S: Simd>(simd: S, pass: &Pass, all: &Residuals<'_>) -> Model {
    if !pass.is_fitted() {
        let total: u32 =
            all.residuals.as_flattened().iter().map(|residual| u32::from(residual.unsigned_abs())).sum();
        let floor = Model::scale(total as f32 / pass.odds() as f32);
        return Model { floor, first_floor: floor, ..Model::default() };
    }
    // The first slice has a floor of its own, and says nothing of the other gains unless it is alone.
    let count = all.residuals.len() / pass.slices();
    let rest = if pass.slices() > 1 { count } else { 0 };
    let least_floor = all.not_zero as f32 / pass.odds() as f32 / 128.0;
    let mut numbers = [0.1, 0.0, 0.06];
    for _ in 0..3 {
        numbers = reweighted(simd, all, rest..all.residuals.len(), numbers, least_floor, 3);
    }
    let mut first = [numbers[0] * 2.0 + 0.1, numbers[1], 0.0];
    for _ in 0..2 {
        first = reweighted(simd, all, 0..count, first, least_floor, 1);
    }
    let model = Model {
        floor: Model::scale(numbers[0]),
        first_floor: Model::scale(first[0]),
        gains: [Model::gain(numbers[1]), Model::gain(numbers[2])],
        family: 0,
    };
    let mut likelihoods = [i32x8::splat(simd, 0); FAMILIES];
    for index in spread(all.residuals.len(), 40) {
        let activity = i32x8::load_array_ref(simd, &all.activities[index]);
        let nearby = i32x8::load_array_ref(simd, &all.nearby[index]);
        let scales = scales(model.numbers(usize::from(index >= count)), activity, nearby);
        for (family, total) in likelihoods.iter_mut().enumerate() {
            *total +=
                likelihood(Family::get(family), scales, i16x16::load_array_ref(simd, &all.residuals[index]));
        }
    }
    let family = (0..FAMILIES).max_by_key(|&family| likelihoods[family].iter().sum::<i32>()).unwrap_or(0);
    Model { family: family as u8, ..model }
}

/// One round of iteratively reweighted least squares over some `vectors`, for the first `free` of the `numbers` of a
/// model. None may be negative.
#[simd]
fn reweighted<S: Simd>(
    simd: S,
    all: &Residuals<'_>,
    vectors: Range<usize>,
    mut numbers: [f32; 3],
    least_floor: f32,
    free: usize,
) -> [f32; 3] {
    let mut sums = [[f32x8::splat(simd, 0.0); 4]; 3];
    for index in spread(vectors.len(), 128).map(|index| vectors.start + index) {
        let activity = i32x8::load_array_ref(simd, &all.activities[index]);
        let valid: f32x8<S> = (activity + 2).min(1).to_float();
        let sizes = paired(i16x16::load_array_ref(simd, &all.residuals[index]).saturating_abs());
        let columns: [f32x8<S>; 4] = [
            f32x8::splat(simd, 1.0),
            activity.max(0).to_float(),
            i32x8::load_array_ref(simd, &all.nearby[index]).to_float(),
            sizes.to_float::<f32x8<S>>() * 0.5,
        ];
        let expected = columns[1] * numbers[1] + columns[2] * numbers[2] + numbers[0];
        // The inverse of the variance of a geometric distribution.
        let weight = valid / (expected * (expected + 1.0));
        for row in 0..3 {
            let own = columns[row] * weight;
            for column in row..4 {
                sums[row][column] += own * columns[column];
            }
        }
    }
    let mut equations = [[0.0; 4]; 3];
    for row in 0..3 {
        for column in 0..4 {
            equations[row][column] = sum_of_half(sums[row.min(column)][row.max(column)]);
        }
    }
    let least = [least_floor.max(1.0 / 1024.0), 0.0, 0.0];
    for row in (0..free).cycle().take(free * free * 4) {
        let equation = equations[row];
        let left = equation[3] - (0..3).map(|column| equation[column] * numbers[column]).sum::<f32>();
        numbers[row] = (numbers[row] + left / (equation[row] + 1e-12)).max(least[row]);
    }
    numbers
}
