//! The Lorenzo predictor: a difference along each axis in turn. It is best where little is lost.

use spt_core::vectorized;
use std::num::Wrapping;
use std::ops::{Add, Range, Sub};

/// An integer that is predicted with wrapping arithmetic, so that every value round-trips.
pub(crate) trait Word: bytemuck::Pod + Default + Into<i64> {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
}

impl<W: bytemuck::Pod + Default + Into<i64>> Word for W
where
    Wrapping<W>: Add<Output = Wrapping<W>> + Sub<Output = Wrapping<W>>,
{
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        (Wrapping(self) + Wrapping(other)).0
    }

    #[inline(always)]
    fn minus(self, other: Self) -> Self {
        (Wrapping(self) - Wrapping(other)).0
    }
}

/// Writes the residuals of `codes`.
pub(crate) fn encode<W: Word>(codes: &[W], [_, rows, columns]: [usize; 3], residuals: &mut [W]) {
    let plane = rows * columns;
    let mut along_z = vec![W::default(); plane];
    let mut along_y = vec![W::default(); plane];
    vectorized(
        #[inline(always)]
        || {
            for (z, out) in residuals.chunks_exact_mut(plane).enumerate() {
                let current = &codes[z * plane..][..plane];
                match z.checked_sub(1) {
                    Some(below) => subtract(current, &codes[below * plane..], &mut along_z),
                    None => along_z.copy_from_slice(current),
                }
                along_y[..columns].copy_from_slice(&along_z[..columns]);
                subtract(&along_z[columns..], &along_z, &mut along_y[columns..]);
                subtract(&along_y[1..], &along_y, &mut out[1..]);
                (0..plane).step_by(columns).for_each(|first| out[first] = along_y[first]);
            }
        },
    );
}

#[inline(always)]
fn subtract<W: Word>(a: &[W], b: &[W], out: &mut [W]) {
    out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = a.minus(b));
}

/// Undoes [`encode`] in place, for some `slices`. It looks at no residual after them.
pub(crate) fn decode<W: Word>(values: &mut [W], [_, rows, columns]: [usize; 3], slices: Range<usize>) {
    let plane = rows * columns;
    let mut along_z = vec![W::default(); plane];
    vectorized(
        #[inline(always)]
        || {
            for (z, current) in values.chunks_exact_mut(plane).enumerate().take(slices.end) {
                along_z.iter_mut().zip(&*current).for_each(|(sum, &value)| *sum = sum.plus(value));
                match columns {
                    _ if z < slices.start => {}
                    33 => sum_plane(&along_z, current, 33),
                    _ => sum_plane(&along_z, current, columns),
                }
            }
        },
    );
}

/// Sums rows of `columns` along x and y. With their length known, a row needs no loop.
#[inline(always)]
fn sum_plane<W: Word>(from: &[W], to: &mut [W], columns: usize) {
    for (from, to) in from.chunks_exact(columns).zip(to.chunks_exact_mut(columns)) {
        let mut sum = W::default();
        for (to, &from) in to.iter_mut().zip(from) {
            sum = sum.plus(from);
            *to = sum;
        }
    }
    for start in (columns..to.len()).step_by(columns) {
        let (above, row) = to[start - columns..start + columns].split_at_mut(columns);
        row.iter_mut().zip(above).for_each(|(value, above)| *value = value.plus(*above));
    }
}

/// The residual at `at` of the codes that `code` gives by index.
#[inline(always)]
pub(crate) fn residual_at<W: Word>(
    code: impl Fn(usize) -> W,
    [_, rows, columns]: [usize; 3],
    at: [usize; 3],
) -> W {
    let along_x = |i: usize| if at[2] > 0 { code(i).minus(code(i - 1)) } else { code(i) };
    let along_y = |i: usize| if at[1] > 0 { along_x(i).minus(along_x(i - columns)) } else { along_x(i) };
    let index = (at[0] * rows + at[1]) * columns + at[2];
    if at[0] > 0 { along_y(index).minus(along_y(index - rows * columns)) } else { along_y(index) }
}
