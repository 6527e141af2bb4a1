//! The second layer of a leaf: from its base to the samples themselves, or to within a tight bound of them.

use crate::bytes::{DecodeError, finish, take_array};
use crate::lattice::{bits, probes};
use crate::lorenzo::{self, Word};
use crate::{Packer, Unpacker, room};
use spt_core::{Brick, Sample, SampleType, ValueMap, vectorized};

/// The first byte of a payload: what its residuals are measured from.
const FROM_BASE: u8 = 0;
const FROM_NEIGHBOURS: u8 = 1;
const IN_STEPS: u8 = 2;

/// Room for keys and residuals of either width.
#[derive(Default)]
pub(crate) struct Words {
    keys: Vec<i64>,
    residuals: Vec<i64>,
    halves: Vec<i32>,
}

fn words<W: Word>(buffer: &mut Vec<i64>, len: usize) -> &mut [W] {
    &mut bytemuck::cast_slice_mut(room(buffer, (len * size_of::<W>()).div_ceil(8)))[..len]
}

/// A word that can hold the key of a sample.
trait Key: Word {
    fn pack(residuals: &[Self], halves: &mut Vec<i32>, packer: &mut Packer, out: &mut Vec<u8>);
    fn unpack(
        input: &mut &[u8],
        halves: &mut Vec<i32>,
        unpacker: &mut Unpacker,
        residuals: &mut [Self],
    ) -> Result<(), DecodeError>;
    /// The bits of `sample` as an integer that grows with it, without the lowest `zeros`.
    fn of<T: Sample>(sample: T, zeros: u32) -> Self;
    /// Undoes [`Key::of`].
    fn sample<T: Sample>(self, zeros: u32) -> T;
}

macro_rules! key_order {
    ($W:ty) => {
        #[inline(always)]
        fn of<T: Sample>(sample: T, zeros: u32) -> Self {
            let spare = <$W>::BITS.saturating_sub(8 * size_of::<T>() as u32);
            let bits = ((sample.to_bits() as $W) << spare) >> spare;
            // Floats are sign and magnitude, so the negative ones count backwards.
            let flip = if T::TYPE.is_float() { (bits >> (<$W>::BITS - 1)) & (<$W>::MAX >> spare) } else { 0 };
            (bits ^ flip) >> zeros
        }

        #[inline(always)]
        fn sample<T: Sample>(self, zeros: u32) -> T {
            let spare = <$W>::BITS.saturating_sub(8 * size_of::<T>() as u32);
            let flip = if T::TYPE.is_float() { (self >> (<$W>::BITS - 1)) & (<$W>::MAX >> spare) } else { 0 };
            T::from_bits(((self ^ (flip >> zeros)) << zeros) as u64)
        }
    };
}

impl Key for i32 {
    key_order!(i32);

    fn pack(residuals: &[i32], _: &mut Vec<i32>, packer: &mut Packer, out: &mut Vec<u8>) {
        packer.pack(residuals, out);
    }

    fn unpack(
        input: &mut &[u8],
        _: &mut Vec<i32>,
        unpacker: &mut Unpacker,
        residuals: &mut [i32],
    ) -> Result<(), DecodeError> {
        unpacker.unpack(input, residuals)
    }
}

/// A 64-bit residual is `low + (high << 32)` with both halves signed, so a small one has no high half.
impl Key for i64 {
    key_order!(i64);

    fn pack(residuals: &[i64], halves: &mut Vec<i32>, packer: &mut Packer, out: &mut Vec<u8>) {
        let (lows, highs) = room(halves, 2 * residuals.len()).split_at_mut(residuals.len());
        for ((low, high), &residual) in lows.iter_mut().zip(highs.iter_mut()).zip(residuals) {
            *low = residual as i32;
            *high = (residual.wrapping_sub((*low).into()) >> 32) as i32;
        }
        [lows, highs].into_iter().for_each(|half| packer.pack(half, out));
    }

    fn unpack(
        input: &mut &[u8],
        halves: &mut Vec<i32>,
        unpacker: &mut Unpacker,
        residuals: &mut [i64],
    ) -> Result<(), DecodeError> {
        let (lows, highs) = room(halves, 2 * residuals.len()).split_at_mut(residuals.len());
        unpacker.unpack(input, lows)?;
        unpacker.unpack(input, highs)?;
        for ((&low, &high), residual) in lows.iter().zip(highs.iter()).zip(residuals) {
            *residual = (i64::from(high) << 32).wrapping_add(low.into());
        }
        Ok(())
    }
}

/// What a missing sample decodes to. The NaNs are spelt out because casts promise no bit pattern.
pub fn missing<T: Sample>(fill: Option<T>) -> T {
    fill.unwrap_or(T::from_bits(match T::TYPE {
        SampleType::F16 => 0x7e00,
        SampleType::F32 => 0x7fc0_0000,
        SampleType::F64 => 0x7ff8 << 48,
        _ => 0,
    }))
}

/// Rounds the values of a decoded base to samples.
pub(crate) fn to_samples<T: Sample>(base: &Brick, fill: Option<T>, samples: &mut [T]) {
    let (map, missing) = (base.map, missing(fill));
    let pairs = samples.iter_mut().zip(base.values());
    vectorized(
        #[inline(always)]
        || match map == ValueMap::IDENTITY {
            true => pairs
                .for_each(|(sample, &v)| *sample = if v.is_nan() { missing } else { T::from_f64(v.into()) }),
            false => pairs.for_each(|(sample, &v)| {
                *sample = if v.is_nan() { missing } else { T::from_f64(map.apply(v)) }
            }),
        },
    );
}

/// The payload that turns `rounded`, a base as samples, into exactly `samples`.
pub(crate) fn exact<T: Sample>(
    samples: &[T],
    rounded: &[T],
    shape: [usize; 3],
    words: &mut Words,
    packer: &mut Packer,
    mut out: Vec<u8>,
) -> Vec<u8> {
    match size_of::<T>() {
        8 => exact_in::<T, i64>(samples, rounded, shape, words, packer, &mut out),
        _ => exact_in::<T, i32>(samples, rounded, shape, words, packer, &mut out),
    }
    out
}

fn exact_in<T: Sample, W: Key>(
    samples: &[T],
    rounded: &[T],
    shape: [usize; 3],
    buffers: &mut Words,
    packer: &mut Packer,
    out: &mut Vec<u8>,
) {
    // Data that was once narrower, or has been bit-rounded, ends in zeros.
    let mut used = 0;
    for chunk in samples.chunks(256) {
        used = chunk.iter().fold(used, |used, sample| used | sample.to_bits());
        if used & 1 != 0 {
            break;
        }
    }
    let zeros = used.trailing_zeros().min(8 * size_of::<T>() as u32 - 1);
    let key = move |sample: T| W::of(sample, zeros);
    let cost = |residual: W| bits(residual.into() as f32);
    let from_base = |[z, y, x]: [usize; 3]| {
        let index = (z * shape[1] + y) * shape[2] + x;
        cost(key(samples[index]).minus(key(rounded[index])))
    };
    let from_neighbours = |at| cost(lorenzo::residual_at(|index| key(samples[index]), shape, at));
    let use_base = probes(shape).map(from_base).sum::<f32>() < probes(shape).map(from_neighbours).sum();

    let residuals = words::<W>(&mut buffers.residuals, samples.len());
    if use_base {
        let pairs = residuals.iter_mut().zip(samples.iter().zip(rounded));
        vectorized(
            #[inline(always)]
            move || pairs.for_each(|(residual, (&sample, &base))| *residual = key(sample).minus(key(base))),
        );
    } else {
        let keys = words::<W>(&mut buffers.keys, samples.len());
        let pairs = keys.iter_mut().zip(samples);
        vectorized(
            #[inline(always)]
            move || pairs.for_each(|(out, &sample)| *out = key(sample)),
        );
        lorenzo::encode(keys, shape, residuals);
    }
    out.extend([if use_base { FROM_BASE } else { FROM_NEIGHBOURS }, zeros as u8]);
    W::pack(residuals, &mut buffers.halves, packer, out);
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

/// Applies a payload to `samples`, which hold the base.
pub(crate) fn apply<T: Sample>(
    mut input: &[u8],
    shape: [usize; 3],
    buffers: &mut Words,
    unpacker: &mut Unpacker,
    samples: &mut [T],
) -> Result<(), DecodeError> {
    match take_array(&mut input)? {
        [IN_STEPS] => {
            let step = f64::from_le_bytes(take_array(&mut input)?);
            let counts = words::<i64>(&mut buffers.residuals, samples.len());
            i64::unpack(&mut input, &mut buffers.halves, unpacker, counts)?;
            add_steps(counts, step, samples);
        }
        [kind @ (FROM_BASE | FROM_NEIGHBOURS)] => match size_of::<T>() {
            8 => apply_exact::<T, i64>(kind, &mut input, shape, buffers, unpacker, samples)?,
            _ => apply_exact::<T, i32>(kind, &mut input, shape, buffers, unpacker, samples)?,
        },
        _ => return Err(DecodeError::Malformed("an unknown kind of refinement")),
    }
    finish(input)
}

fn apply_exact<T: Sample, W: Key>(
    kind: u8,
    input: &mut &[u8],
    shape: [usize; 3],
    buffers: &mut Words,
    unpacker: &mut Unpacker,
    samples: &mut [T],
) -> Result<(), DecodeError> {
    let zeros = u32::from(take_array::<1>(input)?[0]);
    if zeros >= 8 * size_of::<T>() as u32 {
        return Err(DecodeError::Malformed("more trailing zeros than bits"));
    }
    let residuals = words::<W>(&mut buffers.residuals, samples.len());
    W::unpack(input, &mut buffers.halves, unpacker, residuals)?;
    if kind == FROM_NEIGHBOURS {
        lorenzo::decode(residuals, shape);
    }
    let pairs = samples.iter_mut().zip(residuals.iter());
    vectorized(
        #[inline(always)]
        move || match kind {
            FROM_BASE => pairs.for_each(|(sample, &r)| *sample = W::of(*sample, zeros).plus(r).sample(zeros)),
            _ => pairs.for_each(|(sample, &key)| *sample = key.sample(zeros)),
        },
    );
    Ok(())
}
