//! From the values of a decoded base to samples.

use spt_core::{Brick, Sample, SampleType, ValueMap, vectorized};

/// What a missing sample decodes to. The NaNs are spelt out because casts promise no bit pattern.
pub fn missing<T: Sample>(fill: Option<T>) -> T {
    fill.unwrap_or(T::from_bits(match T::TYPE {
        SampleType::F16 => 0x7e00,
        SampleType::F32 => 0x7fc0_0000,
        SampleType::F64 => 0x7ff8 << 48,
        _ => 0,
    }))
}

/// The sample that a number of a base stands for.
#[inline(always)]
pub(crate) fn to_sample<T: Sample>(number: f64, missing: T) -> T {
    if number.is_nan() { missing } else { T::from_f64(number) }
}

/// Rounds the values of a decoded base to samples.
pub(crate) fn to_samples<T: Sample>(base: &Brick, fill: Option<T>, samples: &mut [T]) {
    round_values(base.values(), base.map, fill, samples);
}

/// What [`to_sample`] gives for an integer of up to 16 bits. Without `f64`, a vector holds twice as many.
#[inline(always)]
fn to_narrow_integer<T: Sample>(value: f32, missing: T) -> T {
    /// Adding 1.5 × 2²³ leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let clamped = value.clamp(T::MIN.to_f64() as f32, T::MAX.to_f64() as f32);
    if value.is_nan() { missing } else { T::from_bits((clamped + ROUNDER).to_bits().into()) }
}

/// Rounds what `values` stand for under `map` to samples.
pub(crate) fn round_values<T: Sample>(values: &[f32], map: ValueMap, fill: Option<T>, samples: &mut [T]) {
    let missing = missing(fill);
    let pairs = samples.iter_mut().zip(values);
    vectorized(
        #[inline(always)]
        || match map == ValueMap::IDENTITY {
            true if const { !T::TYPE.is_float() && size_of::<T>() <= 2 } => {
                pairs.for_each(|(sample, &value)| *sample = to_narrow_integer(value, missing));
            }
            true => pairs.for_each(|(sample, &value)| *sample = to_sample(value.into(), missing)),
            false => pairs.for_each(|(sample, &value)| *sample = to_sample(map.apply(value), missing)),
        },
    );
}
