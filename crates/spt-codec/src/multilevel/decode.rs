//! Bytes to a grid.

use super::Precision;
use super::context::{Sizes, scales};
use super::grid::{CodeGrid, Edges, LANES, Vector};
use super::pass::Pass;
use super::predict::{Forecast, SliceOf, corrected, forecast};
use super::rans::{Pairs, RansDecoder};
use super::tables::Family;
use crate::bytes::{DecodeError, take_array};
use crate::room;
use fearless_simd::{Level, dispatch, i16x16, i32x8, prelude::*};
use fearless_simd_macros::simd;

/// Undoes a [`MultilevelEncoder`](super::MultilevelEncoder). It holds only buffers, so keep one for each thread.
#[derive(Default)]
pub struct MultilevelDecoder {
    /// From the finest.
    passes: Vec<Pass>,
    /// Passes take turns to fill these, so that the last fills the first.
    grids: [CodeGrid; 2],
    words: Vec<u8>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    edges: Edges,
    sizes: Sizes,
    forecasts: Vec<Forecast>,
    scales: Vec<Pairs>,
    /// One slice, and two vectors that a merge may look at.
    odds: Vec<Vector>,
}

impl MultilevelDecoder {
    /// Decodes a grid of `shape` from the front of `input`, and leaves the rest of it there.
    ///
    /// # Errors
    /// If `input` does not start with such a grid.
    pub fn decode(
        &mut self,
        input: &mut &[u8],
        mut shape: [usize; 3],
        precision: Precision,
    ) -> Result<&CodeGrid, DecodeError> {
        let Self { passes, grids, words, buffers } = self;
        passes.clear();
        while shape != [1; 3] {
            shape = passes.push_mut(Pass::take(input, shape)?).evens();
        }
        let root = &mut grids[passes.len() % 2];
        root.reshape(shape);
        root.slice_mut(0)[0] = i16::from_le_bytes(take_array(input)?);
        let mut rans = match passes.iter().any(|pass| pass.model.is_some()) {
            true => RansDecoder::new(input, words)?,
            false => RansDecoder::idle(input),
        };
        for (depth, pass) in passes.iter().enumerate().rev() {
            let [fine, evens] = grids.get_disjoint_mut([depth % 2, 1 - depth % 2]).expect("two grids");
            dispatch!(Level::new(), simd => decode_pass(simd, pass, precision, evens, &mut rans, buffers, fine));
        }
        *input = rans.finish()?;
        Ok(&grids[0])
    }
}

#[simd]
fn decode_pass<S: Simd>(
    simd: S,
    pass: &Pass,
    precision: Precision,
    evens: &CodeGrid,
    rans: &mut RansDecoder<'_, '_>,
    buffers: &mut Buffers,
    fine: &mut CodeGrid,
) {
    let Buffers { edges, sizes, forecasts, odds, scales: all_scales } = buffers;
    let count = evens.pitch / LANES;
    let forecasts = room(forecasts, count);
    let all_scales = room(all_scales, count);
    let odds = room(odds, count + 2);
    forecasts.fill(Forecast::default());
    odds.fill([0; LANES]);
    edges.reshape(evens.shape());
    sizes.start(evens.shape());
    fine.reshape(pass.shape);
    for z in 0..evens.shape()[0] {
        if z < pass.slices() {
            let odds = &mut odds[..count];
            forecast(simd, pass, precision, SliceOf { evens, edges, z }, odds, forecasts);
            if let Some(model) = pass.model {
                let numbers = model.numbers(z);
                for ((own, forecast), nearby) in
                    all_scales.iter_mut().zip(&*forecasts).zip(sizes.nearby(simd))
                {
                    *own = *scales(numbers, i32x8::load_array_ref(simd, &forecast.activity), nearby);
                }
                rans.take(simd, Family::get(model.family.into()), model.floor_in(z), all_scales, odds);
                sizes.set(simd, odds);
            } else {
                odds.fill([0; LANES]);
            }
            for (odd, forecast) in odds.iter_mut().zip(&*forecasts) {
                *odd = corrected(forecast, i16x16::load_array_ref(simd, odd), precision);
            }
        }
        fine.merge(simd, pass.axis, z, evens.tail(z), odds.as_flattened());
    }
}
