//! Help for the loops over voxels.

use crate::{Region, Sample, compiled_here};
use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView2, ArrayView3, ArrayViewMut3, Axis};
use std::ops::Range;

/// Runs `work` compiled for the widest SIMD instructions that this CPU has.
///
/// Only inlined code gains, so mark the closure and what it calls `#[inline(always)]`. It is compiled once for each
/// instruction set, so keep it to the inner loop.
#[inline]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), _ => work())
}

/// Copies `region` of `from`, whose rows are contiguous, to `to` in standard layout.
pub fn copy_box<T: Sample>(from: ArrayView3<'_, T>, region: Region, to: &mut [T]) {
    compiled_here!(copy_box_kernel::<T> as fn(ArrayView3<'_, T>, Region, &mut [T]))(from, region, to);
}

fn copy_box_kernel<T: Sample>(from: ArrayView3<'_, T>, region: Region, to: &mut [T]) {
    let from = from.slice_move(region.slice());
    vectorized(
        #[inline(always)]
        move || map_slices(from, 0..from.dim().0, to, |sample| sample),
    );
}

/// As ndarray's `assign`, which takes long to compile for every sample type, and so is compiled only here.
pub fn copy_view<T: Sample>(from: ArrayView3<'_, T>, to: ArrayViewMut3<'_, T>) {
    fn kernel<T: Sample>(from: ArrayView3<'_, T>, mut to: ArrayViewMut3<'_, T>) {
        to.assign(&from);
    }
    compiled_here!(kernel::<T> as fn(ArrayView3<'_, T>, ArrayViewMut3<'_, T>))(from, to);
}

/// Copies `from`, whose rows are contiguous, to the start of `to`, which is part of a slice of `[rows, columns]`.
///
/// Writing short rows mostly waits for memory, so this asks for the same rows of the next slice as it goes.
pub fn paste_rows<T: Sample>(from: ArrayView2<'_, T>, to: &mut [T], [rows, columns]: [usize; 2]) {
    for (row, to) in from.outer_iter().zip(to.chunks_mut(columns)) {
        let row = row.to_slice().expect("contiguous rows");
        prefetch_row(to.as_ptr().wrapping_add(rows * columns).cast(), size_of_val(row));
        to[..row.len()].copy_from_slice(row);
    }
}

/// Fills `to` from some `slices` of a box, whose rows are contiguous.
///
/// Short rows of a large array defeat the CPU's own prefetching, so this asks for those of a later slice as it goes.
#[inline(always)]
pub(crate) fn map_slices<A: Copy, B>(
    from: ArrayView3<'_, A>,
    slices: Range<usize>,
    to: &mut [B],
    change: impl Fn(A) -> B,
) {
    const LANES: usize = 16;
    let ((_, rows, columns), ahead) = (from.dim(), from.strides()[0]);
    if let Some(all) = from.to_slice() {
        let run = &all[slices.start * rows * columns..slices.end * rows * columns];
        return to.iter_mut().zip(run).for_each(|(to, &from)| *to = change(from));
    }
    for (z, to) in slices.zip(to.chunks_exact_mut(rows * columns)) {
        for (row, to) in from.index_axis(Axis(0), z).outer_iter().zip(to.chunks_exact_mut(columns)) {
            let row = &row.to_slice().expect("contiguous rows")[..columns];
            prefetch_row(row.as_ptr().wrapping_offset(ahead).cast(), size_of_val(row));
            if columns < LANES {
                to.iter_mut().zip(row).for_each(|(to, &from)| *to = change(from));
                continue;
            }
            // The last vector overlaps the one before, since a scalar tail would cost more than all the rest.
            for at in (0..columns.div_ceil(LANES)).map(|vector| (vector * LANES).min(columns - LANES)) {
                let lanes: [A; LANES] = row[at..at + LANES].try_into().expect("that length");
                to[at..at + LANES].iter_mut().zip(lanes).for_each(|(to, from)| *to = change(from));
            }
        }
    }
}

/// Prefetches every cache line of `len` bytes, which are at least one.
#[inline(always)]
fn prefetch_row(start: *const u8, len: usize) {
    const LINE: usize = 64;
    for line in 0..len.div_ceil(LINE) + 1 {
        prefetch(start.wrapping_add((line * LINE).min(len - 1)));
    }
}

/// Starts to bring `address` into the cache, where the CPU can be asked to.
#[inline(always)]
#[allow(unsafe_code, unused_variables, reason = "the standard library has no stable hint")]
fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch reads nothing, so any address will do.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
}
