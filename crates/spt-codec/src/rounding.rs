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
    let map = base.map;
    let missing = missing(fill);
    let pairs = samples.iter_mut().zip(base.values());
    vectorized(
        #[inline(always)]
        || match map == ValueMap::IDENTITY {
            true => pairs.for_each(|(sample, &value)| *sample = to_sample(value.into(), missing)),
            false => pairs.for_each(|(sample, &value)| *sample = to_sample(map.apply(value), missing)),
        },
    );
}
