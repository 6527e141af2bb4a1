//! Rounding codes to whole steps.

use fearless_simd::{f32x16, i32x16, prelude::*};

/// Codes are from 0 to this, which keeps the quantiser's `f32` arithmetic exact.
pub(crate) const MAX_CODE: i32 = 1 << 20;

/// The odd number of codes from one decoded value to the next.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    codes: i32,
    inverse: f32,
}

impl Step {
    /// The step that is off by at most `tolerance` codes.
    pub fn within(tolerance: u32) -> Self {
        let codes = 2 * tolerance.min(MAX_CODE as u32) as i32 + 1;
        Self { codes, inverse: 1.0 / codes as f32 }
    }

    pub(crate) fn tolerance(self) -> u32 {
        self.codes as u32 / 2
    }

    pub(crate) fn is_lossless(self) -> bool {
        self.codes == 1
    }

    /// The nearest number of steps.
    #[inline(always)]
    pub(crate) fn count(self, codes: i32) -> i32 {
        round(codes as f32 * self.inverse)
    }

    /// The nearest number of steps in each lane.
    #[inline(always)]
    pub fn count_each<S: Simd>(self, codes: i32x16<S>) -> i32x16<S> {
        (codes.to_float::<f32x16<S>>() * self.inverse).round_ties_even().to_int()
    }

    /// The codes in `count` steps.
    #[inline(always)]
    pub fn times(self, count: i32) -> i32 {
        count.wrapping_mul(self.codes)
    }
}

/// The nearest integer to a value under 2²² in size. Unlike `as`, this vectorises.
#[inline(always)]
pub(crate) fn round(value: f32) -> i32 {
    const SHIFTER: f32 = 12_582_912.0;
    (value + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits()) as i32
}
