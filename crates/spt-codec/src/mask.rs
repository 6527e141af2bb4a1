//! Missing and infinite samples, as a grid of classes. The numbers are part of the format.

/// 0 for a finite value, 1 for a missing one, 2 and 3 for the infinities.
#[inline(always)]
pub fn class_of(value: f32) -> i32 {
    i32::from(value.is_nan())
        + 2 * i32::from(value == f32::INFINITY)
        + 3 * i32::from(value == f32::NEG_INFINITY)
}

/// What turns a finite value into one of `class` when it is added.
#[inline(always)]
pub fn addend(class: i32) -> f32 {
    let infinite = if class == 2 { f32::INFINITY } else { f32::NEG_INFINITY };
    let special = if class == 1 { f32::NAN } else { infinite };
    if class == 0 { 0.0 } else { special }
}

/// Gives each masked sample the code of the one a plane, a row or a sample before it, so that it costs little.
pub(crate) fn bridge(values: &[f32], [_, rows, columns]: [usize; 3], codes: &mut [i32]) {
    let first = values.iter().position(|value| value.is_finite()).map_or(0, |i| codes[i]);
    for (i, _) in values.iter().enumerate().filter(|(_, value)| !value.is_finite()) {
        let before = [rows * columns, columns, 1].into_iter().find_map(|back| i.checked_sub(back));
        codes[i] = before.map_or(first, |before| codes[before]);
    }
}
