//! Decoded bricks.

use crate::simd::map_slices;
use crate::{Channel, Sample, ValueRange, compiled_here, id_of_value, vectorized};
use ndarray::{ArrayView3, ArrayViewMut3};
use std::ops::Range;

/// What the `f32`s of a [`Brick`] stand for: `origin + scale * value`.
///
/// It lets 32 bits hold the detail of wider types, such as 10¹² ± 1, and of ranges that would overflow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ValueMap {
    /// What 0 stands for.
    pub origin: f64,
    /// What a step of 1 stands for.
    pub scale: f64,
}

impl ValueMap {
    /// Values stand for themselves.
    pub const IDENTITY: Self = Self { origin: 0.0, scale: 1.0 };

    /// A map that holds `range` to about 2⁻²⁰ of its width, and `f32` and 16-bit samples exactly.
    pub fn covering(range: ValueRange) -> Self {
        if range.is_empty() {
            return Self::IDENTITY;
        }
        // Within a factor of two, subtracting the minimum is exact.
        let origin = if range.radius() < range.magnitude() / 32.0 { range.min } else { 0.0 };
        let reach = (range.max - origin).abs().max((range.min - origin).abs());
        let scale = if reach == 0.0 || (1e-20..1e30).contains(&reach) {
            1.0
        } else {
            f64::from_bits(reach.clamp(1e-300, 1e300).to_bits() >> 52 << 52)
        };
        Self { origin, scale }
    }

    /// What `value` stands for.
    #[inline(always)]
    pub fn apply(self, value: f32) -> f64 {
        self.origin + self.scale * f64::from(value)
    }

    /// The nearest value that stands for `number`, which is finite if the number is.
    #[inline(always)]
    pub fn invert(self, number: f64) -> f32 {
        let value = ((number - self.origin) * (1.0 / self.scale)) as f32;
        if number.is_finite() { value.clamp(f32::MIN, f32::MAX) } else { value }
    }

    /// This map to stored units, continued to the physical units of `channel`.
    #[must_use]
    pub fn physical(self, channel: &Channel) -> Self {
        Self { origin: channel.physical(self.origin), scale: self.scale * channel.scale }
    }
}

/// Consecutive samples of a [`Brick`] that have one ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdRun {
    /// The ID.
    pub id: u64,
    /// How many they are.
    pub len: usize,
}

/// The samples of one octree node. Missing ones are NaN, and infinite ones stay infinite.
#[derive(Clone, Debug)]
pub struct Brick {
    /// What the values stand for: physical units, in a brick from a [`BrickSource`](crate::BrickSource).
    pub map: ValueMap,
    shape: [usize; 3],
    /// At least as many as the shape needs.
    values: Vec<f32>,
    /// The IDs of segments that `values` may have rounded, or empty.
    ids: Vec<u64>,
}

impl Default for Brick {
    fn default() -> Self {
        Self { map: ValueMap::IDENTITY, shape: [0; 3], values: Vec::new(), ids: Vec::new() }
    }
}

impl Brick {
    /// Changes the shape and map, and returns the values, now arbitrary, to be filled with x fastest.
    pub fn reset(&mut self, shape: [usize; 3], map: ValueMap) -> &mut [f32] {
        (self.shape, self.map) = (shape, map);
        self.ids.clear();
        let len = shape.iter().product();
        if self.values.len() < len {
            self.values.reserve_exact(len - self.values.len());
            self.values.resize(len, 0.0);
        }
        self.values_mut()
    }

    /// Makes every sample stand for `number`.
    pub fn fill(&mut self, shape: [usize; 3], number: f64) {
        let (origin, value) = if number.is_finite() { (number, 0.0) } else { (0.0, number as f32) };
        self.reset(shape, ValueMap { origin, scale: 1.0 }).fill(value);
    }

    /// Takes the stored `samples`, whose rows are contiguous, through the inverse of `map`.
    pub fn assign<T: Sample>(&mut self, samples: ArrayView3<'_, T>, fill: Option<T>, map: ValueMap) {
        self.assign_slices(samples, 0..samples.dim().0, fill, map);
    }

    /// As [`Brick::assign`], for some `slices` of the samples. Taking them in order is fastest.
    pub fn assign_slices<T: Sample>(
        &mut self,
        samples: ArrayView3<'_, T>,
        slices: Range<usize>,
        fill: Option<T>,
        map: ValueMap,
    ) {
        type Kernel<T> = fn(&mut Brick, ArrayView3<'_, T>, Range<usize>, Option<T>, ValueMap);
        compiled_here!(Brick::assign_kernel::<T> as Kernel<T>)(self, samples, slices, fill, map);
    }

    fn assign_kernel<T: Sample>(
        &mut self,
        samples: ArrayView3<'_, T>,
        slices: Range<usize>,
        fill: Option<T>,
        map: ValueMap,
    ) {
        let values = self.reset([slices.len(), samples.dim().1, samples.dim().2], map);
        let is_plain = map == ValueMap::IDENTITY && fill.is_none();
        vectorized(
            #[inline(always)]
            || {
                if const { T::TYPE.fits_f32() } && is_plain {
                    map_slices(samples, slices, values, |sample| sample.to_f64() as f32);
                } else {
                    map_slices(samples, slices, values, |sample| map.invert(sample.unmasked(fill)));
                }
            },
        );
    }

    /// Keeps the exact IDs of the stored `samples` that it was last assigned, if `channel` has segments that need that.
    pub fn keep_ids<T: Sample>(&mut self, samples: ArrayView3<'_, T>, channel: &Channel) {
        self.ids.clear();
        if channel.is_segments() && !T::TYPE.fits_f32() {
            self.ids.reserve_exact(samples.len());
            samples.iter().for_each(|&sample| self.ids.push(channel.id_of(sample)));
        }
    }

    /// The ID of the sample at `index` among the values, in a brick of segments from a [`BrickSource`](crate::BrickSource).
    #[inline]
    pub fn id(&self, index: usize) -> u64 {
        self.ids.get(index).copied().unwrap_or_else(|| id_of_value(self.map.apply(self.values[index])))
    }

    /// The IDs of all its samples, x fastest. They come in long runs, so this is far quicker than [`Brick::id`].
    pub fn runs(&self) -> impl Iterator<Item = IdRun> {
        let rounded = if self.ids.is_empty() { self.values() } else { &[] };
        let rounded = rounded.chunk_by(|a, b| a.to_bits() == b.to_bits());
        let exact = self.ids.chunk_by(PartialEq::eq).map(|run| IdRun { id: run[0], len: run.len() });
        exact.chain(rounded.map(|run| IdRun { id: id_of_value(self.map.apply(run[0])), len: run.len() }))
    }

    /// Moves the values to another `map`, so that they stand for the same numbers up to rounding.
    pub fn remap(&mut self, map: ValueMap) {
        let old = std::mem::replace(&mut self.map, map);
        if old != map {
            vectorized(
                #[inline(always)]
                || self.values_mut().iter_mut().for_each(|value| *value = map.invert(old.apply(*value))),
            );
        }
    }

    /// Samples along z, y and x.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The values, x fastest.
    pub fn values(&self) -> &[f32] {
        &self.values[..self.shape.iter().product()]
    }

    /// The values, x fastest, to be changed.
    pub fn values_mut(&mut self) -> &mut [f32] {
        &mut self.values[..self.shape.iter().product()]
    }

    /// The values as an array.
    pub fn view(&self) -> ArrayView3<'_, f32> {
        ArrayView3::from_shape(self.shape, self.values()).expect("shape fits")
    }

    /// The values as an array, to be changed.
    pub fn view_mut(&mut self) -> ArrayViewMut3<'_, f32> {
        ArrayViewMut3::from_shape(self.shape, self.values_mut()).expect("shape fits")
    }
}
