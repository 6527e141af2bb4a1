//! The second layer of a leaf: from its base to the samples themselves, or to within a tight bound of them.

use crate::bytes::{DecodeError, finish, put_number, take_array, take_number};
use crate::keys::Key;
use crate::lattice::{LatticeDecoder, LatticeEncoder, bits, scattered};
use crate::lorenzo::{self, Word};
use crate::residual_bits::{Intervals, Magnitudes, mantissa};
use crate::rounding::{missing, to_sample, to_samples};
use crate::slices::Slices;
use crate::spaced_slices::{self, SPACED_SLICES};
use crate::step::Step;
use crate::{Packer, room};
use spt_core::{Brick, Sample, SampleType, vectorized};
use std::ops::Range;

/// The first byte of a payload: what its residuals are measured from.
const FROM_BASE: u8 = 0;
const FROM_NEIGHBOURS: u8 = 1;
const IN_STEPS: u8 = 2;
const BITS: u8 = 3;
const BITS_AND_MAGNITUDES: u8 = 4;

/// Room for keys and residuals of either width.
#[derive(Default)]
pub(crate) struct Words {
    keys: Vec<i64>,
    residuals: Vec<i64>,
    halves: Vec<i32>,
    bytes: Vec<u8>,
}

fn words<W: Word>(buffer: &mut Vec<i64>, len: usize) -> &mut [W] {
    &mut bytemuck::cast_slice_mut(room(buffer, (len * size_of::<W>()).div_ceil(8)))[..len]
}

/// Samples that are to be kept exactly.
#[derive(Clone, Copy)]
pub(crate) struct Exact<'a, T> {
    pub(crate) samples: &'a [T],
    pub(crate) fill: Option<T>,
    pub(crate) base: &'a Brick,
    /// About how far a finite sample can be from the base.
    pub(crate) reach: f64,
}

impl<T: Sample> Exact<'_, T> {
    /// Appends the payload that turns the base into the samples. `rounded` is room for as many.
    pub(crate) fn encode(
        &self,
        rounded: &mut [T],
        words: &mut Words,
        lattice: &mut LatticeEncoder,
        out: &mut Vec<u8>,
    ) {
        // A `const` condition keeps the other branch from being compiled.
        if const { size_of::<T>() == 8 } {
            self.encode_in::<i64>(rounded, words, lattice, out);
        } else {
            self.encode_in::<i32>(rounded, words, lattice, out);
        }
    }

    /// Replaces `payload` by one of evenly spaced slices, if the samples have those and it is shorter.
    pub(crate) fn try_spaced_slices(&self, packer: &mut Packer, payload: &mut Vec<u8>) {
        let Self { samples, fill, base, .. } = *self;
        let spaced = if const { matches!(T::TYPE, SampleType::F32) } {
            spaced_slices::encode::<T, i32>(samples, base, fill, packer)
        } else if const { matches!(T::TYPE, SampleType::F64) } {
            spaced_slices::encode::<T, i64>(samples, base, fill, packer)
        } else {
            None
        };
        if let Some(spaced) = spaced.filter(|spaced| spaced.len() < payload.len()) {
            *payload = spaced;
        }
    }

    /// How many low bits no sample uses, as in data that was once narrower or has been bit-rounded.
    fn zeros(&self) -> u32 {
        let mut used = 0;
        for chunk in self.samples.chunks(256) {
            used = chunk.iter().fold(used, |used, sample| used | sample.to_bits());
            if used & 1 != 0 {
                break;
            }
        }
        used.trailing_zeros().min(8 * size_of::<T>() as u32 - 1)
    }

    /// The kinds of payload, with those first that look cheapest in a few blocks.
    fn kinds<W: Key>(&self, intervals: &Intervals<'_, T>) -> [u8; 4] {
        const BLOCKS: usize = 12;
        /// The samples of a block that are looked at.
        const SEEN: usize = 8;
        /// The bits of a magnitude that tells something.
        const MAGNITUDE: f32 = 3.0;
        let Self { samples, fill, base, reach } = *self;
        let shape @ [_, rows, columns] = self.base.shape();
        let key = |index: usize| W::of(samples[index], intervals.zeros);
        let under_magnitude = (mantissa::<T>() as f32 - intervals.zeros as f32).max(0.0) + MAGNITUDE;
        // These handicaps settle ties, as where nearly all samples are zero.
        let handicaps = [0.3, 0.2, 0.0, if T::TYPE.is_float() { 0.1 } else { f32::INFINITY }];
        let mut costs = handicaps.map(|handicap| handicap * BLOCKS as f32);
        for [z, y, _] in scattered(shape, BLOCKS) {
            let mut widest = [0f32; 2];
            let mut signs = [false; 2];
            for x in (0..SEEN).map(|place| (2 * place + 1) * columns / (2 * SEEN)) {
                let index = (z * rows + y) * columns + x;
                let value = base.values()[index];
                let size = samples[index].to_f64().abs();
                let rounded = W::of(to_sample(base.map.apply(value), missing(fill)), intervals.zeros);
                let residuals = [key(index).minus(rounded), lorenzo::residual_at(key, shape, [z, y, x])];
                (0..2).for_each(|kind| widest[kind] = widest[kind].max(bits(residuals[kind].into() as f32)));
                let width = intervals.width::<W>(value) as f32;
                let narrowed = if size < reach { width.min(under_magnitude) } else { width };
                signs[usize::from(key(index) < W::from(0))] = true;
                costs[2] += width / SEEN as f32;
                costs[3] += if size == 0.0 { 0.0 } else { narrowed / SEEN as f32 };
            }
            (0..2).for_each(|kind| costs[kind] += widest[kind]);
            // A change of sign is a jump among the magnitudes.
            costs[3] += if signs == [true; 2] { MAGNITUDE } else { 0.0 };
        }
        let mut kinds = [(0, FROM_BASE), (1, FROM_NEIGHBOURS), (2, BITS), (3, BITS_AND_MAGNITUDES)];
        kinds.sort_by(|a, b| f32::total_cmp(&costs[a.0], &costs[b.0]));
        kinds.map(|(_, kind)| kind)
    }

    fn encode_in<W: Key>(
        &self,
        rounded: &mut [T],
        buffers: &mut Words,
        lattice: &mut LatticeEncoder,
        out: &mut Vec<u8>,
    ) {
        let Self { samples, fill, base, reach } = *self;
        let zeros = self.zeros();
        let intervals = Intervals {
            base,
            fill,
            reach: ((reach / base.map.scale.abs()) as f32).next_up(),
            zeros,
            magnitudes: None,
        };
        let key = move |sample: T| W::of(sample, zeros);
        // Residual bits fail on what a base does not tell, such as the payload of a NaN. The other kinds never do.
        for kind in self.kinds::<W>(&intervals) {
            out.clear();
            out.extend([kind, zeros as u8]);
            if kind >= BITS {
                out.extend(intervals.reach.to_le_bytes());
                let magnitudes = if const { T::TYPE.is_float() } && kind == BITS_AND_MAGNITUDES {
                    let magnitudes = Magnitudes::of::<T, W>(samples, reach);
                    let codes = room(&mut buffers.halves, samples.len());
                    let pairs = codes.iter_mut().zip(samples);
                    vectorized(
                        #[inline(always)]
                        move || {
                            for (code, &sample) in pairs {
                                *code = magnitudes.code::<T, W>(sample);
                            }
                        },
                    );
                    [magnitudes.skipped, magnitudes.last]
                        .into_iter()
                        .for_each(|number| put_number(out, number as u32));
                    lattice.encode(codes, base.shape(), Step::within(0), None, out);
                    Some((magnitudes, &*codes))
                } else {
                    None
                };
                if (Intervals { magnitudes, ..intervals }).encode::<W>(samples, &mut buffers.bytes, out) {
                    return;
                }
                continue;
            }
            let residuals = words::<W>(&mut buffers.residuals, samples.len());
            if kind == FROM_BASE {
                to_samples(base, fill, rounded);
                let pairs = residuals.iter_mut().zip(samples.iter().zip(&*rounded));
                vectorized(
                    #[inline(always)]
                    move || {
                        pairs
                            .for_each(|(residual, (&sample, &base))| *residual = key(sample).minus(key(base)))
                    },
                );
            } else {
                let keys = words::<W>(&mut buffers.keys, samples.len());
                let pairs = keys.iter_mut().zip(samples);
                vectorized(
                    #[inline(always)]
                    move || pairs.for_each(|(out, &sample)| *out = key(sample)),
                );
                lorenzo::encode(keys, base.shape(), residuals);
            }
            return W::pack(residuals, &mut buffers.halves, &mut lattice.packer, out);
        }
    }
}

/// The payload that moves `rounded`, a base as samples, to within about `step / 2` of `samples`, as it does here.
pub(crate) fn bounded<T: Sample>(
    samples: &[T],
    rounded: &mut [T],
    step: f64,
    buffers: &mut Words,
    packer: &mut Packer,
) -> Vec<u8> {
    let counts = words::<i64>(&mut buffers.residuals, samples.len());
    for ((count, sample), base) in counts.iter_mut().zip(samples).zip(rounded.iter()) {
        *count = ((sample.to_f64() - base.to_f64()) / step).round_ties_even() as i64;
    }
    add_steps(counts, step, rounded);
    let mut out = vec![IN_STEPS];
    out.extend(step.to_le_bytes());
    i64::pack(counts, &mut buffers.halves, packer, &mut out);
    out
}

fn add_steps<T: Sample>(counts: &[i64], step: f64, samples: &mut [T]) {
    for (sample, &count) in samples.iter_mut().zip(counts).filter(|&(_, &count)| count != 0) {
        *sample = T::from_f64(sample.to_f64() + count as f64 * step);
    }
}

/// Room for the samples of a brick.
pub(crate) struct Output<'a, T> {
    pub(crate) samples: &'a mut [T],
    /// Those that must be filled. The others may be left as they are.
    pub(crate) wanted: Range<usize>,
}

/// Fills `samples` from their `base` and a payload.
pub(crate) fn apply<T: Sample>(
    mut input: &[u8],
    base: &Brick,
    fill: Option<T>,
    buffers: &mut Words,
    lattice: &mut LatticeDecoder,
    Output { samples, wanted }: Output<'_, T>,
) -> Result<(), DecodeError> {
    match take_array(&mut input)? {
        [IN_STEPS] => {
            let step = f64::from_le_bytes(take_array(&mut input)?);
            let counts = words::<i64>(&mut buffers.residuals, samples.len());
            i64::unpack(&mut input, &mut buffers.halves, &mut lattice.unpacker, counts)?;
            to_samples(base, fill, samples);
            add_steps(counts, step, samples);
            finish(input)
        }
        [crate::palette::PALETTE] => crate::palette::apply(input, samples),
        [SPACED_SLICES] if const { matches!(T::TYPE, SampleType::F32) } => {
            spaced_slices::apply::<T, i32>(input, base, fill, &mut lattice.unpacker, samples)
        }
        [SPACED_SLICES] if const { matches!(T::TYPE, SampleType::F64) } => {
            spaced_slices::apply::<T, i64>(input, base, fill, &mut lattice.unpacker, samples)
        }
        [kind @ ..=BITS_AND_MAGNITUDES] => {
            if const { size_of::<T>() == 8 } {
                apply_exact::<T, i64>(kind, input, base, fill, buffers, lattice, Output { samples, wanted })
            } else {
                apply_exact::<T, i32>(kind, input, base, fill, buffers, lattice, Output { samples, wanted })
            }
        }
        _ => Err(DecodeError::Malformed("an unknown kind of refinement")),
    }
}

fn apply_exact<T: Sample, W: Key>(
    kind: u8,
    mut input: &[u8],
    base: &Brick,
    fill: Option<T>,
    buffers: &mut Words,
    lattice: &mut LatticeDecoder,
    Output { samples, wanted }: Output<'_, T>,
) -> Result<(), DecodeError> {
    let zeros = u32::from(take_array::<1>(&mut input)?[0]);
    if zeros >= 8 * size_of::<T>() as u32 {
        return Err(DecodeError::Malformed("more trailing zeros than bits"));
    }
    if kind >= BITS {
        let reach = f32::from_le_bytes(take_array(&mut input)?);
        let mut intervals = Intervals { base, fill, reach, zeros, magnitudes: None };
        if kind == BITS_AND_MAGNITUDES {
            let magnitudes = Magnitudes {
                skipped: take_number(&mut input)? as i32,
                last: take_number(&mut input)? as i32,
            };
            if !magnitudes.suit::<T>() {
                return Err(DecodeError::Malformed("magnitudes that its samples cannot have"));
            }
            let codes = room(&mut buffers.halves, samples.len());
            lattice.decode(&mut input, Slices::all(base.shape()), codes)?;
            intervals.magnitudes = Some((magnitudes, codes));
        }
        return intervals.decode::<W>(input, samples, wanted);
    }
    let residuals = words::<W>(&mut buffers.residuals, samples.len());
    W::unpack(&mut input, &mut buffers.halves, &mut lattice.unpacker, residuals)?;
    match kind {
        FROM_BASE => to_samples(base, fill, samples),
        _ => lorenzo::decode(residuals, base.shape(), 0..base.shape()[0]),
    }
    let pairs = samples.iter_mut().zip(residuals.iter());
    vectorized(
        #[inline(always)]
        move || match kind {
            FROM_BASE => pairs.for_each(|(sample, &r)| *sample = W::of(*sample, zeros).plus(r).sample(zeros)),
            _ => pairs.for_each(|(sample, &key)| *sample = key.sample(zeros)),
        },
    );
    finish(input)
}
