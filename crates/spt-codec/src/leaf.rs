//! Leaves: bricks of source samples, in one layer or two, kept exactly or to a bound.

use crate::base::{Base, BaseRef, Numbers, before_map};
use crate::refinement::Output;
use crate::refinement::{self, Exact};
use crate::residual_bits::RUN;
use crate::rounding::{round_values, to_samples};
use crate::slices::Slices;
use crate::step::MAX_CODE;
use crate::value_list::ValueList;
use crate::{Codings, DecodeError, Decoder, Encoder};
use ndarray::ArrayView3;
use spt_core::{Brick, Layer, Sample, ValueMap, ValueRange, compiled_here, vectorized};
use std::ops::Range;

/// A base under a refinement is at least good to this fraction of its brick's range, and so of the volume's.
const BASE_PRECISION: f64 = 1.0 / 512.0;
/// Under this fraction of a brick's range, a bound is too tight for a base alone.
const TIGHTEST_BASE: f64 = 1.0 / 65536.0;

/// An encoded leaf. Errors are in stored units.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    /// The first layer.
    pub base: Base,
    /// How far a finite value of the decoded base can be from its sample.
    pub base_error: f64,
    /// The second layer, if the first is not good enough alone.
    pub refinement: Option<RefinementLayer>,
}

/// The payloads of a [`Leaf`], to be decoded.
#[derive(Clone, Copy, Debug)]
pub struct LeafRef<'a> {
    /// Its samples along z, y and x.
    pub shape: [usize; 3],
    /// The first layer.
    pub base: BaseRef<'a>,
    /// The second, if it has one that is to be applied.
    pub refinement: Option<&'a [u8]>,
}

/// The second layer of a [`Leaf`].
#[derive(Clone, Debug, PartialEq)]
pub struct RefinementLayer {
    /// The payload.
    pub bytes: Vec<u8>,
    /// How far a refined sample can be from the source's.
    pub error: f64,
}

impl Encoder {
    /// Encodes `samples`, whose valid values span `range`.
    ///
    /// With a `max_error` of 0 they decode bit for bit. Otherwise each finite one decodes, in its own type,
    /// to within `max_error`, and missing and infinite ones stay so.
    pub fn leaf<T: Sample>(
        &mut self,
        samples: ArrayView3<'_, T>,
        fill: Option<T>,
        range: ValueRange,
        max_error: f64,
    ) -> Leaf {
        type Kernel<T> = fn(&mut Encoder, ArrayView3<'_, T>, Option<T>, ValueRange, f64) -> Leaf;
        compiled_here!(Encoder::leaf_kernel::<T> as Kernel<T>)(self, samples, fill, range, max_error)
    }

    fn leaf_kernel<T: Sample>(
        &mut self,
        samples: ArrayView3<'_, T>,
        fill: Option<T>,
        range: ValueRange,
        max_error: f64,
    ) -> Leaf {
        let standard = samples.as_standard_layout();
        let all = standard.as_slice().expect("standard layout");
        // Much of a volume is often one value, and then one sample tells as much as all do.
        let bytes: &[u8] = bytemuck::cast_slice(all);
        if all.len() > 1
            && range.width() == 0.0
            && bytes[size_of::<T>()..] == bytes[..bytes.len() - size_of::<T>()]
        {
            let leaf = self.leaf_kernel(
                ArrayView3::from_shape([1; 3], &all[..1]).expect("shape fits"),
                fill,
                range,
                max_error,
            );
            if leaf.base.bytes().is_empty() && leaf.refinement.is_none() {
                return leaf;
            }
        }
        let mut exact = None;
        if const { !T::TYPE.is_float() && T::TYPE.fits_f32() } && fill.is_none() && range.width() > 0.0 {
            let shape = samples.dim().into();
            let is_lossless = max_error < 1.0;
            // A few values that lie far apart, as labels do, can take less as they are than within a bound.
            if is_lossless || ValueList::looks_short(shape, |index| all[index].to_f64() as i32) {
                let leaf = Leaf {
                    base: self.base_of_integers(all, shape, range),
                    base_error: 0.0,
                    refinement: None,
                };
                if is_lossless {
                    return leaf;
                }
                exact = Some(leaf);
            }
        }
        let mut brick = std::mem::take(&mut self.brick);
        brick.assign(standard.view(), fill, ValueMap::covering(range));
        let leaf = self.layers(all, &mut brick, fill, range, max_error);
        self.brick = brick;
        exact.filter(|exact| exact.base.bytes().len() < leaf.base.bytes().len()).unwrap_or(leaf)
    }

    fn layers<T: Sample>(
        &mut self,
        samples: &[T],
        brick: &mut Brick,
        fill: Option<T>,
        range: ValueRange,
        max_error: f64,
    ) -> Leaf {
        let map = brick.map;
        let rounding = T::TYPE.rounding_error(range.magnitude());
        let lossy = max_error > 4.0 * rounding;
        let small = range.width() <= MAX_CODE.into() && range.magnitude() < (1u64 << 53) as f64;
        // Under a loose bound, codes that are coarser than integers lose next to nothing, and fit in 16 bits.
        let is_loose = max_error >= 64.0 && range.width() + 2.0 * max_error > u16::MAX.into();
        let whole = small && if T::TYPE.is_float() { !lossy && are_whole(samples, fill) } else { !is_loose };
        if const { T::TYPE.is_float() && T::TYPE.fits_f32() }
            && !(lossy || whole)
            && map == ValueMap::IDENTITY
            && let Some(base) = self.base_of_few_floats(brick)
        {
            return Leaf { base, base_error: 0.0, refinement: None };
        }
        let single = lossy && max_error - rounding >= range.width() * TIGHTEST_BASE;
        let (numbers, bound) = match (whole, single) {
            (true, _) => (Numbers::Whole, if T::TYPE.is_float() { 0.0 } else { max_error.floor() }),
            (false, true) => (Numbers::Real, max_error - 2.0 * rounding - conversion_error::<T>(range, map)),
            (false, false) => (Numbers::Refined, under_power_of_two(range.radius() * 2.0 * BASE_PRECISION)),
        };
        if whole && T::TYPE.is_float() {
            // No code stands for -0, so it is left to the refinement.
            brick.values_mut().iter_mut().for_each(|value| *value += 0.0);
        }
        let (base, change) = self.base_within(brick, before_map(range, map), bound, numbers);
        let base_error = if whole { change } else { change + conversion_error::<T>(range, map) };
        let leaf = |refinement| Leaf { base, base_error, refinement };
        // Rounding to the type leaves whole numbers alone. A value inside the range cannot round to a fill outside it.
        let may_be_fill = fill.is_some_and(|fill| (range.min..=range.max).contains(&fill.to_f64()));
        let suffices = match whole && !T::TYPE.is_float() {
            true => change == 0.0 || (change <= max_error && !may_be_fill),
            false => lossy && base_error + rounding <= max_error && !may_be_fill,
        };
        if suffices {
            return leaf(None);
        }
        leaf(self.refine_within(Exact { samples, fill, base: brick, reach: base_error }, range, max_error))
    }

    /// The layer that takes a decoded `base` to within `max_error` of `samples`, whose valid values are in `range`,
    /// unless it is there once it is rounded to their type. [`Decoder::samples`] applies it.
    pub fn refine<T: Sample>(
        &mut self,
        samples: &[T],
        base: &Brick,
        fill: Option<T>,
        range: ValueRange,
        max_error: f64,
    ) -> Option<RefinementLayer> {
        type Kernel<T> =
            fn(&mut Encoder, &[T], &Brick, Option<T>, ValueRange, f64) -> Option<RefinementLayer>;
        compiled_here!(Encoder::refine_kernel::<T> as Kernel<T>)(self, samples, base, fill, range, max_error)
    }

    fn refine_kernel<T: Sample>(
        &mut self,
        samples: &[T],
        base: &Brick,
        fill: Option<T>,
        range: ValueRange,
        max_error: f64,
    ) -> Option<RefinementLayer> {
        let rounded = self.decoded.shaped::<T>(base.shape());
        to_samples(base, fill, rounded);
        let error = worst_error(samples, rounded, fill);
        if is_within(samples, rounded, || error, max_error) {
            return None;
        }
        let reach =
            error + T::TYPE.rounding_error(range.magnitude()) + conversion_error::<T>(range, base.map);
        self.refine_within(Exact { samples, fill, base, reach }, range, max_error)
    }

    fn refine_within<T: Sample>(
        &mut self,
        exact: Exact<'_, T>,
        range: ValueRange,
        max_error: f64,
    ) -> Option<RefinementLayer> {
        let Exact { samples, fill, base, reach } = exact;
        let rounded = self.decoded.shaped::<T>(base.shape());
        let rounding = T::TYPE.rounding_error(range.magnitude());
        if reach <= max_error {
            to_samples(base, fill, rounded);
            if is_within(samples, rounded, || worst_error(samples, rounded, fill), max_error) {
                return None;
            }
        }
        if max_error > 4.0 * rounding {
            to_samples(base, fill, rounded);
            let step = 2.0 * (max_error - 3.0 * rounding);
            let bytes =
                refinement::bounded(samples, rounded, step, &mut self.words, &mut self.lattice.packer);
            let error = worst_error(samples, rounded, fill);
            if error <= max_error {
                return Some(RefinementLayer { bytes, error });
            }
        }
        let mut bytes = self.spare.take(Layer::Refined);
        exact.encode(rounded, &mut self.words, &mut self.lattice, &mut bytes);
        if self.codings == Codings::Compact {
            exact.try_spaced_slices(&mut self.lattice.packer, &mut bytes);
        }
        Some(RefinementLayer { bytes, error: 0.0 })
    }
}

/// Just under the greatest power of two up to `bound`. The intervals of such a base waste no part of a bit.
fn under_power_of_two(bound: f64) -> f64 {
    f64::from_bits(bound.to_bits() >> 52 << 52) * (1.0 - 1.0 / 256.0)
}

/// Whether `decoded`, which has this `error`, is good enough. With no `max_error`, every bit counts.
fn is_within<T: Sample>(samples: &[T], decoded: &[T], error: impl Fn() -> f64, max_error: f64) -> bool {
    match max_error > 0.0 {
        true => error() <= max_error,
        false => bytemuck::cast_slice::<T, u8>(samples) == bytemuck::cast_slice(decoded),
    }
}

/// Whether every valid sample is a whole number, as in counts that were saved as floats.
pub fn are_whole<T: Sample>(samples: &[T], fill: Option<T>) -> bool {
    if const { !T::TYPE.is_float() } {
        return true;
    }
    let is_whole =
        |sample: &T| !sample.is_valid(fill) | (sample.to_f64() == sample.to_f64().round_ties_even());
    vectorized(
        #[inline(always)]
        || samples.chunks(256).all(|chunk| chunk.iter().fold(true, |all, sample| all & is_whole(sample))),
    )
}

/// The most that taking a sample in `range` through `map` and back can move it.
fn conversion_error<T: Sample>(range: ValueRange, map: ValueMap) -> f64 {
    if T::TYPE.fits_f32() && map == ValueMap::IDENTITY || range.is_empty() {
        return 0.0;
    }
    let reach = (range.max - map.origin).abs().max((range.min - map.origin).abs());
    let wide_integer = size_of::<T>() == 8 && !T::TYPE.is_float();
    let through_f64 = if reach > 0.0 || wide_integer { range.magnitude() * f64::EPSILON } else { 0.0 };
    reach * f64::from(f32::EPSILON) + through_f64
}

/// The largest difference between samples, which is infinite if one has become or ceased to be missing or infinite.
fn worst_error<T: Sample>(samples: &[T], decoded: &[T], fill: Option<T>) -> f64 {
    let error = |(&a, &b): (&T, &T)| {
        let x = a.unmasked(fill);
        let y = b.unmasked(fill);
        let special = if (x == y) | (x.is_nan() & y.is_nan()) { 0.0 } else { f64::INFINITY };
        // As integers, these non-negative numbers have a maximum that vectorises.
        (if x.is_finite() & y.is_finite() { a.distance(b) } else { special }).to_bits() as i64
    };
    let worst = vectorized(
        #[inline(always)]
        || samples.iter().zip(decoded).map(error).fold(0, i64::max),
    );
    f64::from_bits(worst as u64)
}

impl Decoder {
    /// The samples of a leaf, from its decoded `base` and the payload of its `refinement`.
    ///
    /// # Errors
    /// If the payload is not a whole refinement of that base's shape.
    pub fn samples<T: Sample>(
        &mut self,
        base: &Brick,
        refinement: Option<&[u8]>,
        fill: Option<T>,
    ) -> Result<ArrayView3<'_, T>, DecodeError> {
        self.part_of_samples(base, refinement, fill, Slices::all(base.shape()))
    }

    /// The samples in some `slices` of a leaf. That takes less time than all, and may not check the rest of the payloads.
    /// `scratch` is room for its base.
    ///
    /// # Errors
    /// If the payloads are not those of a leaf of that shape.
    ///
    /// # Panics
    /// If the leaf has no such slices.
    pub fn slices<T: Sample>(
        &mut self,
        leaf: LeafRef<'_>,
        fill: Option<T>,
        slices: Range<usize>,
        scratch: &mut Brick,
    ) -> Result<ArrayView3<'_, T>, DecodeError> {
        let wanted = Slices { shape: leaf.shape, start: slices.start, end: slices.end };
        let of_base = match leaf.refinement {
            // Where a run of residual bits starts depends on all of the base before it.
            Some(_) => {
                let end = wanted.samples().end.next_multiple_of(RUN).div_ceil(wanted.area());
                Slices { start: 0, end: end.min(leaf.shape[0]), ..wanted }
            }
            None => wanted,
        };
        self.part_of_base(leaf.base, of_base, scratch)?;
        self.part_of_samples(scratch, leaf.refinement, fill, wanted)
    }

    fn part_of_samples<T: Sample>(
        &mut self,
        base: &Brick,
        refinement: Option<&[u8]>,
        fill: Option<T>,
        wanted: Slices,
    ) -> Result<ArrayView3<'_, T>, DecodeError> {
        type Kernel<T> =
            fn(&mut Decoder, &Brick, Option<&[u8]>, Option<T>, Range<usize>) -> Result<(), DecodeError>;
        compiled_here!(Decoder::samples_kernel::<T> as Kernel<T>)(
            self,
            base,
            refinement,
            fill,
            wanted.samples(),
        )?;
        Ok(self.samples.0.view().slice_axis_move(ndarray::Axis(0), (wanted.start..wanted.end).into()))
    }

    /// Leaves at least the `wanted` samples in `self.samples`.
    fn samples_kernel<T: Sample>(
        &mut self,
        base: &Brick,
        refinement: Option<&[u8]>,
        fill: Option<T>,
        wanted: Range<usize>,
    ) -> Result<(), DecodeError> {
        let samples = self.samples.shaped::<T>(base.shape());
        let Some(bytes) = refinement else {
            round_values(&base.values()[wanted.clone()], base.map, fill, &mut samples[wanted]);
            return Ok(());
        };
        refinement::apply(bytes, base, fill, &mut self.words, &mut self.lattice, Output { samples, wanted })
    }
}
