//! Transposing a matrix whose rows may be spaced out.

use fearless_simd::{i32x4, prelude::*};
use fearless_simd_macros::simd;

/// Sets `to[c * to_stride + r] = from[r * from_stride + c]` for `rows` by `columns` items.
#[simd]
pub(crate) fn transpose<S: Simd>(
    simd: S,
    (from, from_stride): (&[i32], usize),
    (to, to_stride): (&mut [i32], usize),
    [rows, columns]: [usize; 2],
) {
    if rows < 4 || columns < 4 {
        for r in 0..rows {
            (0..columns).for_each(|c| to[c * to_stride + r] = from[r * from_stride + c]);
        }
        return;
    }
    // The last tile of each axis overlaps the one before, in place of a scalar edge.
    let starts = |len: usize| (0..len.div_ceil(4)).map(move |tile| (4 * tile).min(len - 4));
    for r in starts(rows) {
        let row = |i: usize| &from[(r + i) * from_stride..][..columns];
        let (r0, r1, r2, r3) = (row(0), row(1), row(2), row(3));
        for c in starts(columns) {
            let (a, b) =
                i32x4::from_slice(simd, &r0[c..c + 4]).interleave(i32x4::from_slice(simd, &r2[c..c + 4]));
            let (e, f) =
                i32x4::from_slice(simd, &r1[c..c + 4]).interleave(i32x4::from_slice(simd, &r3[c..c + 4]));
            let ((c0, c1), (c2, c3)) = (a.interleave(e), b.interleave(f));
            for (i, column) in [c0, c1, c2, c3].into_iter().enumerate() {
                column.store_slice(&mut to[(c + i) * to_stride + r..][..4]);
            }
        }
    }
}
