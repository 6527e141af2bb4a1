//! Scale, offset, and the attributes that mark values as missing.

use super::{Entry, Value};
use crate::mask::Mask;
use crate::variable::Variable;
use spt_core::{AnySample, Sample, SampleType, with_sample_type};

/// What NetCDF puts where nothing was written. Bytes have none, since all their values are in common use.
pub(crate) fn default_fill(sample_type: SampleType) -> Option<AnySample> {
    Some(match sample_type {
        SampleType::U8 | SampleType::I8 | SampleType::F16 => return None,
        SampleType::I16 => AnySample::new(-i16::MAX),
        SampleType::U16 => AnySample::new(u16::MAX),
        SampleType::I32 => AnySample::new(-i32::MAX),
        SampleType::U32 => AnySample::new(u32::MAX),
        SampleType::I64 => AnySample::new(1 - i64::MAX),
        SampleType::U64 => AnySample::new(u64::MAX - 1),
        SampleType::F32 | SampleType::F64 => AnySample::nearest(sample_type, 15.0 * 2f64.powi(119)),
    })
}

/// Sets the sample type, scale, offset, fill value and mask of `variable`.
pub(super) fn describe(entry: &Entry, variable: &mut Variable) {
    let declared_type = variable.sample_type;
    variable.sample_type = with_sign(declared_type, entry.text("_Unsigned"));
    note_unfit_fills(entry, declared_type, variable);
    let stored = variable.sample_type;
    let channel = &mut variable.channels[0];
    channel.scale = entry.numbers("scale_factor").first().copied().unwrap_or(1.0);
    channel.offset = entry.numbers("add_offset").first().copied().unwrap_or(0.0);

    let samples =
        |name: &str| entry.attributes.get(name).map_or(Vec::new(), |v| exact(v, stored, declared_type));
    let bound = |range_index: usize, single: &str| {
        let (value, index) = match entry.attributes.get("valid_range") {
            Some(range) if range.numbers().len() == 2 => (range, range_index),
            _ => (entry.attributes.get(single)?, 0),
        };
        let number = value.numbers().get(index).copied().filter(|number| !number.is_nan())?;
        // Float bounds on packed integers are physical values, as in the NCEP reanalyses.
        let physical = matches!(value, Value::Floats(_)) && !stored.is_float() && channel.is_scaled();
        let wrapped = stored != declared_type && !holds(stored, number) && holds(declared_type, number);
        Some(match (physical, wrapped) {
            (true, _) => {
                (AnySample::nearest(stored, (number - channel.offset) / channel.scale), channel.scale < 0.0)
            }
            (_, true) => (
                AnySample::nearest(stored, number - 256f64.powi(stored.size() as i32).copysign(number)),
                false,
            ),
            _ => (AnySample::nearest(stored, number), false),
        })
    };
    let mut valid = [None; 2];
    for (end, found) in [bound(0, "valid_min"), bound(1, "valid_max")].into_iter().enumerate() {
        found.inspect(|&(sample, flipped)| valid[end ^ usize::from(flipped)] = Some(sample));
    }
    let has_range = valid.iter().all(Option::is_some);
    let ends = with_sample_type!(stored, T => [<T as Sample>::MIN, <T as Sample>::MAX].map(AnySample::new));
    let valid: [_; 2] = std::array::from_fn(|end| valid[end].filter(|&bound| bound != ends[end]));

    let mut missing = [samples("_FillValue"), samples("missing_value")].concat();
    if entry.prefilled
        && !entry.attributes.contains_key("_FillValue")
        && !has_range
        && stored == declared_type
    {
        missing.extend(default_fill(stored));
    }
    missing.retain(|sample| !sample.to_f64().is_nan());
    missing.dedup();
    let beyond = (0..2).find(|&end| valid[end].is_some()).map(|end| ends[end]);
    channel.fill = missing.first().copied().or(beyond.filter(|_| !stored.is_float()));
    if missing.len() > 1 || beyond.is_some() {
        let replacement = channel.fill.unwrap_or(AnySample::nearest(stored, f64::NAN));
        variable.mask = Some(Mask { missing: missing.into_iter().skip(1).collect(), valid, replacement });
    }
}

/// The type that samples have if `_Unsigned` says so. NetCDF-3 lacks unsigned types, and OPeNDAP signed bytes.
fn with_sign(declared: SampleType, unsigned: &str) -> SampleType {
    use SampleType::*;
    let pair =
        [[I8, U8], [I16, U16], [I32, U32], [I64, U64]].into_iter().find(|pair| pair.contains(&declared));
    match (pair, unsigned.to_lowercase().as_str()) {
        (Some([_, unsigned]), "true") => unsigned,
        (Some([signed, _]), "false") => signed,
        _ => declared,
    }
}

/// Whether `number` is within the range of `sample_type`.
fn holds(sample_type: SampleType, number: f64) -> bool {
    // A float's limit may have been rounded up when it was written as text.
    let slack = if sample_type.is_float() { 1.0 + 1e-7 } else { 1.0 };
    with_sample_type!(sample_type, T => {
        (<T as Sample>::MIN.to_f64() * slack..=<T as Sample>::MAX.to_f64() * slack).contains(&number)
    })
}

/// Names each value that is said to mean "missing", and that no sample can have.
fn note_unfit_fills(entry: &Entry, declared: SampleType, variable: &mut Variable) {
    let stored = variable.sample_type;
    for name in ["_FillValue", "missing_value"] {
        let Some(value) = entry.attributes.get(name) else { continue };
        if exact(value, stored, declared).len() < value.numbers().len().max(1) {
            variable.note(format!(
                "its {name}, {}, is not a value of its type, {stored}, and marks no sample; --fill gives another",
                value.to_text()
            ));
        }
    }
}

/// The numbers of `value` as samples of `stored`, without those that no sample can equal.
fn exact(value: &Value, stored: SampleType, declared: SampleType) -> Vec<AnySample> {
    let integers = match value {
        _ if stored.is_float() => {
            let fitting = value.numbers().into_iter().filter(|&n| !n.is_finite() || holds(stored, n));
            return fitting.map(|number| AnySample::nearest(stored, number)).collect();
        }
        Value::Integers(integers) => integers.clone(),
        _ => value.numbers().into_iter().filter(|n| n.fract() == 0.0).map(|n| n as i128).collect(),
    };
    let fitting = integers.into_iter().filter(|&n| holds(stored, n as f64) || holds(declared, n as f64));
    fitting
        .map(|n| with_sample_type!(stored, T => AnySample::new(<T as Sample>::from_bits(n as u64))))
        .collect()
}
