//! The refinement for floats that were once packed: evenly spaced in each slice, as GRIB and NetCDF leave them.
//!
//! A sample is so many spacings from the one that is nearest to its base, and then a correction, which is seldom more
//! than the last bit. Everything here but the search is part of the format.

use crate::bytes::{DecodeError, finish, take_array};
use crate::keys::Key;
use crate::rounding::{missing, to_sample};
use crate::spacing::{distinct_values, even_spacing};
use crate::{Packer, Unpacker};
use spt_core::{Brick, Sample, ValueMap, vectorized};

/// The first byte of such a refinement.
pub(crate) const SPACED_SLICES: u8 = 6;
/// The map of a slice that has no even spacing. Its corrections are from its base.
const UNSPACED: ValueMap = ValueMap { origin: 0.0, scale: 0.0 };

/// The spacing of about `most` of the samples of a slice, if there are enough for that not to be chance.
fn spacing_of<T: Sample>(slice: &[T], fill: Option<T>, most: usize) -> Option<ValueMap> {
    let values = distinct_values(slice.iter().copied().step_by((slice.len() / most) | 1), fill);
    let magnitude = values.first()?.abs().max(values.last()?.abs());
    even_spacing(&values, 4.0 * T::TYPE.rounding_error(magnitude)).filter(|_| values.len() > 16)
}

/// What a decoder knows of the samples of one slice.
#[derive(Clone, Copy)]
struct Slice<T> {
    base_map: ValueMap,
    map: ValueMap,
    missing: T,
}

impl<T: Sample> Slice<T> {
    /// The nearest number of spacings to `number`.
    #[inline(always)]
    fn count(self, number: f64) -> f64 {
        ((number - self.map.origin) / self.map.scale).round_ties_even()
    }

    /// The sample that is `offset` spacings from the base `value`, or else that value.
    #[inline(always)]
    fn guess(self, value: f32, offset: i32) -> T {
        let base = self.base_map.apply(value);
        let spaced = self.map.origin + (self.count(base) + f64::from(offset)) * self.map.scale;
        to_sample(if spaced.is_finite() { spaced } else { base }, self.missing)
    }
}

/// The payload that turns `base` into `samples`, if their middle slice is evenly spaced.
pub(crate) fn encode<T: Sample, W: Key>(
    samples: &[T],
    base: &Brick,
    fill: Option<T>,
    packer: &mut Packer,
) -> Option<Vec<u8>> {
    let [slices, rows, columns] = base.shape();
    let area = rows * columns;
    spacing_of(&samples[slices / 2 * area..][..area], fill, 96)?;
    let mut out = vec![SPACED_SLICES];
    let mut offsets = Vec::with_capacity(samples.len());
    let mut corrections = Vec::with_capacity(samples.len());
    for (samples, values) in samples.chunks_exact(area).zip(base.values().chunks_exact(area)) {
        let map = spacing_of(samples, fill, 256).unwrap_or(UNSPACED);
        out.extend([map.origin, map.scale].map(f64::to_le_bytes).as_flattened());
        let slice = Slice { base_map: base.map, map, missing: missing(fill) };
        vectorized(
            #[inline(always)]
            || {
                for (&sample, &value) in samples.iter().zip(values) {
                    let offset = slice.count(sample.to_f64()) - slice.count(base.map.apply(value));
                    let offset = if offset.is_finite() { offset as i32 } else { 0 };
                    offsets.push(offset);
                    corrections.push(W::of(sample, 0).minus(W::of(slice.guess(value, offset), 0)));
                }
            },
        );
    }
    packer.pack(&offsets, &mut out);
    W::pack(&corrections, &mut offsets, packer, &mut out);
    Some(out)
}

/// Undoes [`encode`], given what follows its first byte.
pub(crate) fn apply<T: Sample, W: Key>(
    mut input: &[u8],
    base: &Brick,
    fill: Option<T>,
    unpacker: &mut Unpacker,
    samples: &mut [T],
) -> Result<(), DecodeError> {
    let [slices, rows, columns] = base.shape();
    let area = rows * columns;
    let mut number = || take_array(&mut input).map(f64::from_le_bytes);
    let maps = (0..slices).map(|_| Ok(ValueMap { origin: number()?, scale: number()? }));
    let maps = maps.collect::<Result<Vec<_>, DecodeError>>()?;
    let mut offsets = vec![0; samples.len()];
    let mut corrections = vec![W::default(); samples.len()];
    unpacker.unpack(&mut input, &mut offsets)?;
    W::unpack(&mut input, &mut Vec::new(), unpacker, &mut corrections)?;
    for (z, (samples, map)) in samples.chunks_exact_mut(area).zip(maps).enumerate() {
        let slice = Slice { base_map: base.map, map, missing: missing(fill) };
        let inputs = base.values()[z * area..].iter().zip(&offsets[z * area..]).zip(&corrections[z * area..]);
        vectorized(
            #[inline(always)]
            || {
                for (sample, ((&value, &offset), &correction)) in samples.iter_mut().zip(inputs) {
                    *sample = W::of(slice.guess(value, offset), 0).plus(correction).sample(0);
                }
            },
        );
    }
    finish(input)
}
