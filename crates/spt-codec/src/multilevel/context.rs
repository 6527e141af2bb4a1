//! The size that a residual is expected to have, which picks its table. Everything here is part of the format.

use super::grid::{LANES, Vector};
use crate::room;
use fearless_simd::{f32x8, i16x16, i32x8, prelude::*};

/// The scale of an expected size is the top bits of that float, less those of 2⁻¹⁰.
const FIRST_SCALE: i32 = (127 - 10) * 2;
/// That of a size of 12,288 and more.
const LAST_SCALE: i32 = 47;
/// A gain of `n` is the float whose top 11 bits are this and `n`.
const FIRST_GAIN: u32 = (127 - 32) * 4;
/// A larger residual counts as this among its neighbours, whose sum then does not wrap.
const LARGEST: u16 = 4095;

/// The expected size is a floor, plus shares of the evens' activity and of the residuals nearby.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Model {
    /// The scale where there is no activity and the residuals nearby are 0.
    pub floor: u8,
    /// That in the first slice, which has no residuals nearby.
    pub first_floor: u8,
    pub gains: [u8; 2],
    pub family: u8,
}

impl Model {
    /// The scale of `size`.
    pub fn scale(size: f32) -> u8 {
        ((size.max(0.0).to_bits() >> 22) as i32 - FIRST_SCALE).clamp(0, LAST_SCALE) as u8
    }

    /// The stored form of the gain that is nearest to `gain`.
    pub fn gain(gain: f32) -> u8 {
        ((gain.abs().to_bits() + (1 << 20)) >> 21).saturating_sub(FIRST_GAIN).min(255) as u8
    }

    #[inline(always)]
    pub fn floor_in(self, z: usize) -> u8 {
        if z == 0 { self.first_floor } else { self.floor }
    }

    /// Its floor and its gains in slice `z`.
    #[inline(always)]
    pub fn numbers(self, z: usize) -> [f32; 3] {
        let gain = |gain: u8| f32::from_bits((u32::from(gain) + FIRST_GAIN) << 21);
        let floor = f32::from_bits((u32::from(self.floor_in(z)) + FIRST_SCALE as u32) << 22 | 1 << 21);
        [floor, gain(self.gains[0]), gain(self.gains[1])]
    }
}

/// The sum of each pair of lanes.
#[inline(always)]
pub(super) fn paired<S: Simd>(lanes: i16x16<S>) -> i32x8<S> {
    lanes.pairwise_dot_product(i16x16::splat(lanes.simd, 1))
}

/// The scale of each pair under the `numbers` of a model. The `activity` of a lane with no sample is -1.
#[inline(always)]
pub(super) fn scales<S: Simd>(numbers: [f32; 3], activity: i32x8<S>, nearby: i32x8<S>) -> i32x8<S> {
    // No fused multiply-add, whose rounding would differ between CPUs.
    let size = activity.max(0).to_float::<f32x8<S>>() * numbers[1]
        + numbers[0]
        + nearby.to_float::<f32x8<S>>() * numbers[2];
    ((size.bitcast::<i32x8<S>>() >> 22) - FIRST_SCALE).min(LAST_SCALE) | (activity + 1) >> 31
}

/// The sizes of the residuals of the slice before, between margins of zeros.
#[derive(Default)]
pub(super) struct Sizes {
    sizes: Vec<i16>,
    columns: usize,
    vectors: usize,
}

impl Sizes {
    pub fn start(&mut self, [_, rows, columns]: [usize; 3]) {
        self.columns = columns;
        self.vectors = (rows * columns).div_ceil(LANES);
        let len = 2 * self.margin() + self.vectors * LANES;
        room(&mut self.sizes, len).fill(0);
    }

    #[inline(always)]
    fn margin(&self) -> usize {
        self.columns.next_multiple_of(LANES)
    }

    /// A weighted sum of the sizes around each pair. Rows are taken to follow each other.
    #[inline(always)]
    pub fn nearby<S: Simd>(&self, simd: S) -> impl Iterator<Item = i32x8<S>> {
        let moved = {
            #[inline(always)]
            |at: usize| &self.sizes[at..].as_chunks::<LANES>().0[..self.vectors]
        };
        let start = self.margin();
        let own = moved(start);
        let around =
            [moved(start - 1), moved(start + 1), moved(start - self.columns), moved(start + self.columns)];
        (0..self.vectors).map(
            #[inline(always)]
            move |index| {
                let mut sum = i16x16::load_array_ref(simd, &own[index]) << 1;
                for other in around {
                    sum += i16x16::load_array_ref(simd, &other[index]);
                }
                paired(sum)
            },
        )
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, simd: S, residuals: &[Vector]) {
        let start = self.margin();
        for (sizes, residuals) in self.sizes[start..].as_chunks_mut().0.iter_mut().zip(residuals) {
            let size = i16x16::load_array_ref(simd, residuals).unsigned_abs().min(LARGEST);
            size.bitcast::<i16x16<S>>().store_array(sizes);
        }
    }
}
