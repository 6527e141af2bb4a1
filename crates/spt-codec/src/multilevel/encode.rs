//! A grid to bytes.

use super::Precision;
use super::context::{Sizes, scales};
use super::fit::{self, Residuals};
use super::grid::{CodeGrid, Edges, LANES, Vector};
use super::pass::Pass;
use super::predict::{Forecast, SliceOf, corrected, forecast};
use super::rans::{Pairs, RansEncoder};
use super::tables::Family;
use crate::room;
use crate::step::Step;
use fearless_simd::{Level, dispatch, i16x16, i32x8, prelude::*};
use fearless_simd_macros::simd;
use std::ops::Range;

/// Codes grids by multilevel interpolation and context. It holds only buffers, so keep one for each thread.
#[derive(Default)]
pub struct MultilevelEncoder {
    /// The grid, and then each of its halvings.
    grids: Vec<CodeGrid>,
    /// What each halving leaves out.
    odds: Vec<CodeGrid>,
    passes: Vec<Pass>,
    buffers: Buffers,
    rans: RansEncoder,
}

#[derive(Default)]
struct Buffers {
    edges: Edges,
    sizes: Sizes,
    forecasts: Vec<Forecast>,
    samples: Vec<f32>,
    /// Of the pass in hand.
    nearby: Vec<Pairs>,
    /// Of all passes so far that have any.
    residuals: Vec<Vector>,
    /// Of each pair of those. Until its pass has a model, it is the pair's activity.
    scales: Vec<Pairs>,
    /// How many vectors those are.
    len: usize,
    not_zero: usize,
}

impl MultilevelEncoder {
    /// The grid to be filled before [`MultilevelEncoder::encode`]. No axis of `shape` may be empty.
    pub fn input(&mut self, shape: [usize; 3]) -> &mut CodeGrid {
        let grid = &mut room(&mut self.grids, 1)[0];
        grid.reshape(shape);
        grid
    }

    /// Appends the [input](MultilevelEncoder::input) to `out`, and returns what a decoder will get.
    ///
    /// # Panics
    /// If there is no input.
    pub fn encode(&mut self, precision: Precision, out: &mut Vec<u8>) -> &CodeGrid {
        let Self { grids, odds, passes, buffers, rans } = self;
        let depth = grids[0].shape().iter().map(|len| len.next_power_of_two().ilog2() as usize).sum();
        let grids = room(grids, depth + 1);
        let odds = room(odds, depth);
        passes.clear();
        for (depth, odds) in odds.iter_mut().enumerate() {
            let [fine, evens] = grids.get_disjoint_mut([depth, depth + 1]).expect("a grid for each halving");
            passes.push(dispatch!(Level::new(), simd => halve(simd, precision, fine, &mut buffers.edges, evens, odds)));
        }

        buffers.len = 0;
        buffers.not_zero = 0;
        let mut spans: Vec<Range<usize>> = vec![0..0; depth];
        for (depth, pass) in passes.iter_mut().enumerate().rev() {
            let [fine, evens] = grids.get_disjoint_mut([depth, depth + 1]).expect("a grid for each halving");
            let start = buffers.len;
            dispatch!(Level::new(), simd => encode_pass(simd, pass, precision, evens, &mut odds[depth], buffers, fine));
            spans[depth] = start..buffers.len;
        }

        passes.iter().for_each(|pass| pass.put(out));
        out.extend(grids[depth].slice(0)[0].to_le_bytes());
        rans.start(buffers.len, buffers.not_zero);
        for (pass, span) in passes.iter().zip(spans) {
            let Some(model) = pass.model else { continue };
            let family = Family::get(model.family.into());
            let residuals = &buffers.residuals[span.clone()];
            dispatch!(Level::new(), simd => rans.put(simd, family, residuals, &buffers.scales[span]));
        }
        if buffers.len > 0 {
            rans.finish(out);
        }
        &grids[0]
    }
}

/// Splits `fine` along its smoothest axis, and returns the pass that undoes that.
#[simd]
fn halve<S: Simd>(
    simd: S,
    precision: Precision,
    fine: &CodeGrid,
    edges: &mut Edges,
    evens: &mut CodeGrid,
    odds: &mut CodeGrid,
) -> Pass {
    edges.reshape(fine.shape());
    let axis = fit::smoothest_axis(simd, fine, edges, precision);
    fine.split(simd, axis, evens, odds);
    Pass::new(fine.shape(), axis)
}

/// Fits `pass`, adds its residuals to `buffers`, and leaves in `odds` and `fine` what a decoder will get.
#[simd]
fn encode_pass<S: Simd>(
    simd: S,
    pass: &mut Pass,
    precision: Precision,
    evens: &CodeGrid,
    odds: &mut CodeGrid,
    buffers: &mut Buffers,
    fine: &mut CodeGrid,
) {
    let Buffers { edges, sizes, forecasts, samples, nearby, residuals, scales: all_scales, len, not_zero } =
        buffers;
    let count = evens.pitch / LANES;
    let total = count * pass.slices();
    let forecasts = room(forecasts, count);
    let nearby = room(nearby, total);
    let residuals = &mut room(residuals, *len + total)[*len..];
    let activities = &mut room(all_scales, *len + total)[*len..];
    forecasts.fill(Forecast::default());
    edges.reshape(evens.shape());
    sizes.start(evens.shape());
    if pass.is_fitted() {
        pass.weights = fit::weights(simd, pass, precision, [evens, odds], edges, samples);
    }

    let step = Step::within(precision.tolerance.into());
    let mut own_not_zero = 0;
    for z in 0..evens.shape()[0] {
        if z < pass.slices() {
            let before = if z == 0 { edges.zeros() } else { odds.vectors(z - 1, 0) };
            forecast(simd, pass, precision, SliceOf { evens, edges, z }, before, forecasts);
            let span = z * count..(z + 1) * count;
            for (own, sum) in nearby[span.clone()].iter_mut().zip(sizes.nearby(simd)) {
                *own = *sum;
            }
            let outputs = residuals[span.clone()].iter_mut().zip(&mut activities[span.clone()]);
            let inputs = forecasts.iter().zip(edges.valid(pass, z));
            for ((odd, (forecast, valid)), (residual, activity)) in
                odds.vectors_mut(z).iter_mut().zip(inputs).zip(outputs)
            {
                let valid = i16x16::load_array_ref(simd, valid);
                let mut own = (i16x16::load_array_ref(simd, odd)
                    - i16x16::load_array_ref(simd, &forecast.predicted))
                    & valid;
                if !step.is_lossless() {
                    let (low, high) = own.widen();
                    let (low, high) = step.count_each(low.combine(high)).split();
                    own = low.saturating_narrow(high);
                }
                *odd = corrected(forecast, own, precision);
                own_not_zero += LANES - own.simd_eq(0).to_bitmask().count_ones() as usize;
                *residual = *own;
                *activity = forecast.activity;
            }
            sizes.set(simd, &residuals[span]);
        }
        fine.merge(simd, pass.axis, z, evens.tail(z), odds.tail(z));
    }
    if own_not_zero == 0 {
        return;
    }

    let model = fit::model(simd, pass, &Residuals { residuals, activities, nearby, not_zero: own_not_zero });
    for (z, (activities, nearby)) in activities.chunks_mut(count).zip(nearby.chunks(count)).enumerate() {
        let numbers = model.numbers(z);
        for (own, nearby) in activities.iter_mut().zip(nearby) {
            *own = *scales(numbers, i32x8::load_array_ref(simd, own), i32x8::load_array_ref(simd, nearby));
        }
    }
    pass.model = Some(model);
    *len += total;
    *not_zero += own_not_zero;
}
