//! Run-time choice of the instruction set for plain loops.

use fearless_simd::{Level, Simd, dispatch};

/// Runs `work` compiled for the widest SIMD instructions that this CPU has.
///
/// Only inlined code gains, so mark the closure and what it calls `#[inline(always)]`.
#[inline]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    dispatch!(Level::new(), simd => simd.vectorize(work))
}
