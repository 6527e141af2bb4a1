//! Grids of integer codes, each kept to within half a step, under the predictor that suits the grid.

use crate::bytes::{DecodeError, put_number, take_array, take_number};
use crate::interpolation::{self, Pyramid};
use crate::{Packer, Unpacker, lorenzo, room};
use fearless_simd::{f32x16, i32x16, prelude::*};
use spt_core::vectorized;

/// Codes are from 0 to this, which keeps the quantiser's `f32` arithmetic exact.
pub(crate) const MAX_CODE: i32 = 1 << 20;

/// The odd number of codes from one decoded value to the next.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    codes: i32,
    inverse: f32,
}

impl Step {
    /// The step that is off by at most `tolerance` codes.
    pub fn within(tolerance: u32) -> Self {
        let codes = 2 * tolerance.min(MAX_CODE as u32) as i32 + 1;
        Self { codes, inverse: 1.0 / codes as f32 }
    }

    pub(crate) fn is_lossless(self) -> bool {
        self.codes == 1
    }

    /// The nearest number of steps.
    #[inline(always)]
    pub(crate) fn count(self, codes: i32) -> i32 {
        round(codes as f32 * self.inverse)
    }

    /// The nearest number of steps in each lane.
    #[inline(always)]
    pub fn count_each<S: Simd>(self, codes: i32x16<S>) -> i32x16<S> {
        (codes.to_float::<f32x16<S>>() * self.inverse).round_ties_even().to_int()
    }

    /// The codes in `count` steps.
    #[inline(always)]
    pub fn times(self, count: i32) -> i32 {
        count.wrapping_mul(self.codes)
    }
}

/// The nearest integer to a value under 2²² in size. Unlike `as`, this vectorises.
#[inline(always)]
pub(crate) fn round(value: f32) -> i32 {
    const SHIFTER: f32 = 12_582_912.0;
    (value + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits()) as i32
}

/// How codes are predicted. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Predictor {
    /// By one value, which is best for noise.
    Constant = 0,
    Lorenzo = 1,
    Interpolation = 2,
}

/// Up to 64 scattered points (z, y, x) of a grid, at which to compare predictors.
pub(crate) fn probes(shape: [usize; 3]) -> impl Iterator<Item = [usize; 3]> + Clone {
    scattered(shape, shape.iter().product::<usize>().min(64))
}

/// `count` points (z, y, x) that cover a grid evenly, as do the first of them.
pub fn scattered(shape: [usize; 3], count: usize) -> impl Iterator<Item = [usize; 3]> + Clone {
    // Multiples of powers of the inverse of the root of x^4 = x + 1 fill a cube evenly.
    const STRIDES: [u32; 3] = [0xd1b5_4a33, 0xabc9_8389, 0x8cb9_2ba7];
    (1..=count as u32).map(move |i| {
        std::array::from_fn(|a| ((u64::from(i.wrapping_mul(STRIDES[a])) * shape[a] as u64) >> 32) as usize)
    })
}

/// About how many bits a residual of this size takes.
pub(crate) fn bits(residual: f32) -> f32 {
    // The bits of a float are a piecewise linear logarithm.
    ((1.0 + 2.0 * residual.abs()).to_bits() - 1f32.to_bits()) as f32 / (1 << 23) as f32
}

/// The predictor that looks cheapest at the probes, and the median there in steps.
fn choose(codes: &[i32], shape: [usize; 3], step: Step) -> (Predictor, i32) {
    let strides = [shape[1] * shape[2], shape[2], 1];
    let index = |at: [usize; 3]| at[0] * strides[0] + at[1] * strides[1] + at[2];
    let mut counts: Vec<i32> = probes(shape).map(|at| step.count(codes[index(at)])).collect();
    let middle = counts.len() / 2;
    let median = *counts.select_nth_unstable(middle).1;
    let constant: f32 = counts.iter().map(|count| bits((count - median) as f32)).sum();
    let lorenzo: f32 =
        probes(shape).map(|at| bits(lorenzo::residual_at(|i| step.count(codes[i]), shape, at) as f32)).sum();
    let interpolation = probes(shape).map(|at| {
        // The pass that codes a sample is that of its first axis with the fewest trailing zeros.
        let axis = (0..3).min_by_key(|&a| at[a].trailing_zeros()).unwrap_or(0);
        let reach = 1 << at[axis].trailing_zeros().min(8);
        let residual =
            interpolation::residual_at(codes, index(at), (at[axis], shape[axis], strides[axis]), reach);
        bits(step.count(residual) as f32)
    });
    let costs = [
        (interpolation.sum(), Predictor::Interpolation),
        (constant, Predictor::Constant),
        (lorenzo, Predictor::Lorenzo),
    ];
    (
        costs.into_iter().min_by(|a, b| f32::total_cmp(&a.0, &b.0)).map_or(Predictor::Lorenzo, |best| best.1),
        median,
    )
}

#[derive(Default)]
pub(crate) struct LatticeEncoder {
    pub(crate) packer: Packer,
    residuals: Vec<i32>,
    pyramid: Pyramid,
}

impl LatticeEncoder {
    /// Appends `codes` to `out`, and leaves in them what a decoder will get.
    pub(crate) fn encode(
        &mut self,
        codes: &mut [i32],
        shape: [usize; 3],
        step: Step,
        predictor: Option<Predictor>,
        out: &mut Vec<u8>,
    ) {
        let (predictor, median) = predictor.map_or_else(|| choose(codes, shape, step), |given| (given, 0));
        out.push(predictor as u8);
        put_number(out, step.codes as u32 / 2);
        let residuals = room(&mut self.residuals, codes.len());
        if predictor == Predictor::Interpolation {
            interpolation::run::<true>(codes, shape, step, &mut self.pyramid, residuals);
            return self.packer.pack(residuals, out);
        }
        if !step.is_lossless() {
            map(codes, |code| step.count(code));
        }
        if predictor == Predictor::Lorenzo {
            lorenzo::encode(codes, shape, residuals);
        } else {
            put_number(out, median as u32);
            let pairs = residuals.iter_mut().zip(codes.iter());
            vectorized(
                #[inline(always)]
                move || pairs.for_each(|(residual, count)| *residual = count - median),
            );
        }
        self.packer.pack(residuals, out);
        if !step.is_lossless() {
            map(codes, |count| step.times(count));
        }
    }
}

#[derive(Default)]
pub(crate) struct LatticeDecoder {
    pub(crate) unpacker: Unpacker,
    residuals: Vec<i32>,
    pyramid: Pyramid,
}

impl LatticeDecoder {
    /// Undoes [`LatticeEncoder::encode`].
    pub(crate) fn decode(
        &mut self,
        input: &mut &[u8],
        shape: [usize; 3],
        codes: &mut [i32],
    ) -> Result<(), DecodeError> {
        let ([predictor], step) = (take_array(input)?, Step::within(take_number(input)?));
        match predictor {
            0 => {
                let median = take_number(input)? as i32;
                self.unpacker.unpack(input, codes)?;
                map(codes, |residual| step.times(residual.wrapping_add(median)));
            }
            1 => {
                self.unpacker.unpack(input, codes)?;
                lorenzo::decode(codes, shape);
                if !step.is_lossless() {
                    map(codes, |count| step.times(count));
                }
            }
            2 => {
                let residuals = room(&mut self.residuals, codes.len());
                self.unpacker.unpack(input, residuals)?;
                interpolation::run::<false>(codes, shape, step, &mut self.pyramid, residuals);
            }
            _ => return Err(DecodeError::Malformed("an unknown predictor")),
        }
        Ok(())
    }
}

fn map(codes: &mut [i32], change: impl Fn(i32) -> i32) {
    vectorized(
        #[inline(always)]
        move || codes.iter_mut().for_each(|code| *code = change(*code)),
    );
}
