//! Grids of integer codes, each kept to within half a step, under the predictor that suits the grid.

use crate::bytes::{DecodeError, put_number, take_array, take_number};
use crate::interpolation::{self, Along, ORDERS, Pyramid};
use crate::slices::Slices;
use crate::step::Step;
use crate::{Packer, Unpacker, lorenzo, room};
use spt_core::vectorized;

/// How codes are predicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Predictor {
    /// By one number of steps, which is best for noise.
    Constant(i32),
    Lorenzo,
    /// In one of the [`ORDERS`].
    Interpolation(u8),
}

const PROBES: usize = 64;

/// A few scattered points (z, y, x) of a grid, at which to compare predictors.
#[inline(always)]
pub(crate) fn probes(shape: [usize; 3]) -> impl Iterator<Item = [usize; 3]> + Clone {
    scattered(shape, shape.iter().product::<usize>().min(PROBES))
}

/// `count` points (z, y, x) that cover a grid evenly, as do the first of them.
#[inline(always)]
pub fn scattered(shape: [usize; 3], count: usize) -> impl Iterator<Item = [usize; 3]> + Clone {
    // Multiples of powers of the inverse of the root of x^4 = x + 1 fill a cube evenly.
    const STRIDES: [u32; 3] = [0xd1b5_4a33, 0xabc9_8389, 0x8cb9_2ba7];
    (1..=count as u32).map(move |i| {
        let along = |a: usize| ((u64::from(i.wrapping_mul(STRIDES[a])) * shape[a] as u64) >> 32) as usize;
        [along(0), along(1), along(2)]
    })
}

/// About how many bits a residual of this size takes.
#[inline(always)]
pub(crate) fn bits(residual: f32) -> f32 {
    // The bits of a float are a piecewise linear logarithm.
    ((1.0 + 2.0 * residual.abs()).to_bits() - 1f32.to_bits()) as f32 / (1 << 23) as f32
}

/// What the probes of a grid tell.
pub(crate) struct Choice {
    /// The one that looks cheapest.
    pub predictor: Predictor,
    /// Whether the codes are noise about one level, which no other predictor and no context would make much smaller.
    pub is_noise: bool,
}

pub(crate) fn choose(codes: &[i32], shape: [usize; 3], step: Step) -> Choice {
    /// An axis goes before a slower one only if it is clearly smoother, since it takes longer that way.
    const HANDICAPS: [f32; 3] = [1.0, 1.1, 1.3];
    let strides = [shape[1] * shape[2], shape[2], 1];
    let mut counts = Vec::with_capacity(PROBES);
    let mut lorenzo = 0.0;
    // Interpolation's bits along each axis and at twice the reach, and the sum of its residuals along each.
    let mut along = [0.0; 4];
    let mut roughness = [0.0; 3];
    for at in probes(shape) {
        let index = at[0] * strides[0] + at[1] * strides[1] + at[2];
        let residual = |a: usize, reach| {
            interpolation::residual_near(
                codes,
                index,
                Along { position: at[a], len: shape[a], stride: strides[a] },
                reach,
            )
        };
        for axis in 0..3 {
            let residual = residual(axis, 1);
            along[axis] += bits(step.count(residual) as f32);
            roughness[axis] += (residual as f32).abs() * HANDICAPS[axis];
        }
        along[3] += bits(step.count(residual(counts.len() % 3, 2)) as f32);
        lorenzo += bits(lorenzo::residual_at(|i| step.count(codes[i]), shape, at) as f32);
        counts.push(step.count(codes[index]));
    }
    let middle = counts.len() / 2;
    let median = *counts.select_nth_unstable(middle).1;
    let constant: f32 = counts.iter().map(|count| bits((count - median) as f32)).sum();

    let mut order = [0, 1, 2];
    order.sort_by(|&a, &b| f32::total_cmp(&roughness[a], &roughness[b]));
    let halved = order.iter().filter(|&&axis| shape[axis] > 1).rev();
    let interpolation = halved.fold(along[3], |beneath, &axis| (beneath + along[axis]) / 2.0);
    let number = ORDERS.iter().position(|&known| known == order).expect("every order is known");
    let costs = [
        (interpolation, Predictor::Interpolation(number as u8)),
        (constant, Predictor::Constant(median)),
        (lorenzo, Predictor::Lorenzo),
    ];
    let best = costs.into_iter().min_by(|a, b| f32::total_cmp(&a.0, &b.0));
    let has_background = counts.iter().filter(|&&count| count == median).count() > middle;
    Choice {
        predictor: best.map_or(Predictor::Lorenzo, |best| best.1),
        is_noise: !has_background && constant < 1.15 * interpolation.min(lorenzo),
    }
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
        let predictor = predictor.unwrap_or_else(|| choose(codes, shape, step).predictor);
        out.push(match predictor {
            Predictor::Constant(_) => 0,
            Predictor::Lorenzo => 1,
            Predictor::Interpolation(order) => 2 + order,
        });
        put_number(out, step.tolerance());
        let residuals = room(&mut self.residuals, codes.len());
        if let Predictor::Interpolation(order) = predictor {
            interpolation::run::<true>(
                codes,
                Slices::all(shape),
                ORDERS[usize::from(order)],
                step,
                &mut self.pyramid,
                residuals,
            );
            return self.packer.pack(residuals, out);
        }
        if !step.is_lossless() {
            map(codes, |code| step.count(code));
        }
        if let Predictor::Constant(median) = predictor {
            put_number(out, median as u32);
            self.packer.pack_about(codes, median, out);
        } else {
            lorenzo::encode(codes, shape, residuals);
            self.packer.pack(residuals, out);
        }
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
        wanted: Slices,
        codes: &mut [i32],
    ) -> Result<(), DecodeError> {
        let [predictor] = take_array(input)?;
        let step = Step::within(take_number(input)?);
        let samples = wanted.samples();
        match predictor {
            0 => {
                let median = take_number(input)? as i32;
                self.unpacker.unpack_first(input, codes, samples.end)?;
                map(&mut codes[samples], |residual| step.times(residual.wrapping_add(median)));
            }
            1 => {
                self.unpacker.unpack_first(input, codes, samples.end)?;
                lorenzo::decode(codes, wanted.shape, wanted.start..wanted.end);
                if !step.is_lossless() {
                    map(&mut codes[samples], |count| step.times(count));
                }
            }
            2..8 => {
                let order = ORDERS[usize::from(predictor - 2)];
                let residuals = room(&mut self.residuals, codes.len());
                self.unpacker.unpack(input, residuals)?;
                interpolation::run::<false>(codes, wanted, order, step, &mut self.pyramid, residuals);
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
