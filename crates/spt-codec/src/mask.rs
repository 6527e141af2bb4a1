//! Missing and infinite samples, as a grid of classes. The numbers are part of the format.

const SPECIAL: [f32; 3] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];

/// 0 for a finite value, 1 for a missing one, 2 and 3 for the infinities.
#[inline(always)]
pub(crate) fn class_of(value: f32) -> i32 {
    i32::from(value.is_nan())
        + 2 * i32::from(value == f32::INFINITY)
        + 3 * i32::from(value == f32::NEG_INFINITY)
}

/// The value of a sample of `class`, which is `finite` in class 0.
#[inline(always)]
pub(crate) fn value_of(class: i32, finite: f32) -> f32 {
    let infinite = if class == 2 { SPECIAL[1] } else { SPECIAL[2] };
    let special = if class == 1 { SPECIAL[0] } else { infinite };
    if class == 0 { finite } else { special }
}

/// Gives each masked sample the code of the one a plane, a row or a sample before it, so that it costs little.
pub(crate) fn bridge(values: &[f32], [_, rows, columns]: [usize; 3], codes: &mut [i32]) {
    let first = values.iter().position(|value| value.is_finite()).map_or(0, |i| codes[i]);
    for (i, _) in values.iter().enumerate().filter(|(_, value)| !value.is_finite()) {
        let before = [rows * columns, columns, 1].into_iter().find_map(|back| i.checked_sub(back));
        codes[i] = before.map_or(first, |before| codes[before]);
    }
}
