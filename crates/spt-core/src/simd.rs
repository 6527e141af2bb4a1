//! Help for the loops over voxels.

use fearless_simd::{Level, Simd, dispatch};
use ndarray::ArrayView3;

/// Runs `work` compiled for the widest SIMD instructions that this CPU has.
///
/// Only inlined code gains, so mark the closure and what it calls `#[inline(always)]`.
#[inline]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), simd => simd.vectorize(work))
}

/// Where to put vectors of `lanes` to cover `len` items, which are no fewer. The last overlaps the one before,
/// since a scalar tail would cost more than all the rest of a brick's row.
#[inline(always)]
pub fn overlapping_starts(len: usize, lanes: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(lanes)).map(move |vector| (vector * lanes).min(len - lanes))
}

/// Copies `from`, whose rows are contiguous, to `to` in standard layout.
pub fn copy_rows<T: bytemuck::Pod>(from: ArrayView3<'_, T>, to: &mut [T]) {
    const BYTES: usize = 32;
    let (_, rows, columns) = from.dim();
    vectorized(
        #[inline(always)]
        move || {
            for (slice, to) in from.outer_iter().zip(to.chunks_exact_mut(rows * columns)) {
                for (row, to) in slice.outer_iter().zip(to.chunks_exact_mut(columns)) {
                    let row: &[u8] = bytemuck::cast_slice(row.to_slice().expect("contiguous rows"));
                    let to = &mut bytemuck::cast_slice_mut(to)[..row.len()];
                    if row.len() < BYTES {
                        to.copy_from_slice(row);
                        continue;
                    }
                    overlapping_starts(row.len(), BYTES)
                        .for_each(|at| to[at..at + BYTES].copy_from_slice(&row[at..at + BYTES]));
                }
            }
        },
    );
}
