//! Help for the loops over voxels.

use crate::Region;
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

/// Copies `region` of `from`, which is in standard layout, to `to` in standard layout.
pub fn copy_box<T: bytemuck::Pod>(from: ArrayView3<'_, T>, region: Region, to: &mut [T]) {
    let ((_, ny, nx), [_, rows, columns]) = (from.dim(), region.shape());
    let from = from.to_slice().expect("standard layout");
    vectorized(
        #[inline(always)]
        move || {
            for (z, to) in region.range(0).zip(to.chunks_exact_mut(rows * columns)) {
                let from = &from[(z * ny + region.start[1]) * nx + region.start[2]..];
                // With a length that is known, a row is a few moves and not a call.
                match columns {
                    33 => copy_rows(from, nx, to, 33),
                    66 => copy_rows(from, nx, to, 66),
                    67 => copy_rows(from, nx, to, 67),
                    _ => copy_rows(from, nx, to, columns),
                }
            }
        },
    );
}

#[inline(always)]
fn copy_rows<T: Copy>(from: &[T], pitch: usize, to: &mut [T], columns: usize) {
    for (y, to) in to.chunks_exact_mut(columns).enumerate() {
        to.copy_from_slice(&from[y * pitch..][..columns]);
    }
}
