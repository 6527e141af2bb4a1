//! The base layer: a brick quantised to a bound.

use crate::bytes::{DecodeError, finish, take_array};
use crate::compact::{CodeRange, FEWEST_SAMPLES};
use crate::keys::Key;
use crate::lattice::{Predictor, choose};
use crate::slices::Slices;
use crate::step::{MAX_CODE, Step, round};
use crate::value_list::{ValueList, put_keys, take_values};
use crate::{Codings, Decoder, Encoder, mask, room};
use spt_core::{Brick, Layer, Sample, ValueMap, ValueRange, vectorized};
use std::hint::select_unpredictable;

/// Flags in the first byte of a payload.
const MASKED: u8 = 1;
const MAPPED: u8 = 2;
const MULTILEVEL: u8 = 4;
/// Only with [`MULTILEVEL`].
const LISTED: u8 = 8;

/// Real values become codes this many times finer than the bound, so that prediction runs in integers.
/// Rounding to a code costs half of one, and the lattice may use the rest.
const CODES_IN_BOUND: f32 = 7.5;

/// An encoded base layer.
#[derive(Clone, Debug, PartialEq)]
pub enum Base {
    /// Every sample has this value; NaN if they are missing.
    Constant(f64),
    /// A payload.
    Coded(Vec<u8>),
}

/// A borrowed [`Base`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BaseRef<'a> {
    /// Every sample has this value; NaN if they are missing.
    Constant(f64),
    /// A payload.
    Coded(&'a [u8]),
}

impl Base {
    /// The payload, which is empty for a constant.
    pub fn bytes(&self) -> &[u8] {
        if let Self::Coded(bytes) = self { bytes } else { &[] }
    }

    /// Borrows it.
    pub fn as_ref(&self) -> BaseRef<'_> {
        match self {
            Self::Constant(value) => BaseRef::Constant(*value),
            Self::Coded(bytes) => BaseRef::Coded(bytes),
        }
    }
}

/// How codes stand for a brick's values.
#[derive(Clone, Copy)]
struct Quantiser {
    low: f32,
    high: f32,
    unit: f32,
}

impl Quantiser {
    /// No fused multiply-add, whose rounding would differ between CPUs.
    #[inline(always)]
    fn value(self, code: i32) -> f32 {
        let value = self.low + code.max(0) as f32 * self.unit;
        select_unpredictable(value < self.high, value, self.high)
    }

    /// The value that `key` stands for in a list: that of a code, or with no unit the float that has this key.
    fn listed(self, key: i32) -> f32 {
        if self.unit == 0.0 { key.sample(0) } else { self.value(key) }
    }

    /// Replaces the finite `values` by those of their `codes`, and returns the largest change.
    fn replace(self, values: &mut [f32], codes: &[i32]) -> f32 {
        vectorized(
            #[inline(always)]
            move || {
                // Non-negative floats are ordered as their bits, and a maximum of integers vectorises.
                let mut largest = 0;
                for (value, &code) in values.iter_mut().zip(codes) {
                    // Zero for a finite value, and otherwise what leaves it as it is.
                    let old = *value;
                    let decoded = self.value(code);
                    let special = select_unpredictable(old.is_finite(), 0.0, old);
                    *value = decoded + special;
                    largest =
                        largest.max((decoded - old).abs().to_bits() as i32 & -i32::from(old.is_finite()));
                }
                f32::from_bits(largest as u32)
            },
        )
    }
}

/// What is known of the values of a brick.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Numbers {
    Whole,
    Real,
    /// Real, and a refinement will follow. That is most of the bytes, so the base had better be quick than small.
    Refined,
}

impl Encoder {
    /// Encodes `brick` to within about `bound`, and leaves in it what a decoder will get.
    ///
    /// Returns the base and the largest change to a finite value, rounded up. That is at most `bound` unless
    /// the bound is under 2⁻¹⁶ of the brick's range. Missing and infinite samples stay as they are.
    pub fn base(&mut self, brick: &mut Brick, bound: f64) -> (Base, f64) {
        let range = ValueRange::of(brick.values(), None);
        self.base_within(brick, range, bound, Numbers::Real)
    }

    /// As [`Encoder::base`], for a caller who knows a `range` that holds the numbers that the brick stands for.
    pub fn base_in(&mut self, brick: &mut Brick, range: ValueRange, bound: f64) -> (Base, f64) {
        self.base_within(brick, before_map(range, brick.map), bound, Numbers::Real)
    }

    /// As [`Encoder::base`], given the `range` of the brick's finite values before its map.
    pub(crate) fn base_within(
        &mut self,
        brick: &mut Brick,
        range: ValueRange,
        bound: f64,
        numbers: Numbers,
    ) -> (Base, f64) {
        let shape = brick.shape();
        let map = brick.map;
        // Adding zero rules out -0, which the encoder's copy of the base and the decoder's would not both keep.
        let [low, high] =
            [range.min, range.max].map(|end| if range.is_empty() { 0.0 } else { end as f32 + 0.0 });
        let bound = (bound / map.scale.abs()).min(f32::MAX.into()) as f32;
        let (unit, step) = match numbers {
            Numbers::Whole => (1.0, Step::within(bound as u32)),
            Numbers::Real | Numbers::Refined => {
                let rounding = 4.0 * f32::EPSILON * low.abs().max(high.abs());
                let finest = ((high - low) / MAX_CODE as f32).max(f32::MIN_POSITIVE);
                (((bound - rounding) / CODES_IN_BOUND).max(finest), Step::within(CODES_IN_BOUND as u32))
            }
        };
        let values = brick.values_mut();
        let codes = room(&mut self.codes, values.len());
        let per_unit = 1.0 / unit;
        let masked = vectorized(
            #[inline(always)]
            || {
                let mut masked = false;
                for (code, &value) in codes.iter_mut().zip(values.iter()) {
                    *code = round((value - low) * per_unit);
                    masked |= !value.is_finite();
                }
                masked
            },
        );
        if let Some((value, error)) = constant(values, masked, [low, high], bound, numbers) {
            let number = map.apply(value);
            brick.fill(shape, number);
            return (Base::Constant(number), rounded_up(error, map));
        }

        let mut out = self.spare.take(Layer::Base);
        let quantiser = Quantiser { low, high, unit };
        put_header(masked, map, quantiser, &mut out);
        if masked {
            mask::bridge(values, shape, codes);
        }
        self.put_codes(shape, step, numbers, &mut out);
        let codes = &mut self.codes[..values.len()];
        let is_unchanged = numbers == Numbers::Whole && step.is_lossless();
        let error = if is_unchanged { 0.0 } else { quantiser.replace(values, codes) };
        if masked {
            codes.iter_mut().zip(values).for_each(|(class, value)| *class = mask::class_of(*value));
            self.lattice.encode(codes, shape, Step::within(0), Some(Predictor::Lorenzo), &mut out);
        }
        (Base::Coded(out), if numbers == Numbers::Whole { error.into() } else { rounded_up(error, map) })
    }

    /// What [`Encoder::base_within`] makes of narrow integers that differ, with none missing and no loss, but faster.
    pub(crate) fn base_of_integers<T: Sample>(
        &mut self,
        samples: &[T],
        shape: [usize; 3],
        range: ValueRange,
    ) -> Base {
        let map = ValueMap::covering(range);
        let mut out = self.spare.take(Layer::Base);
        let least = T::from_f64(range.min);
        let within = before_map(range, map);
        let codes = room(&mut self.codes, samples.len());
        put_header(
            false,
            map,
            Quantiser { low: within.min as f32, high: within.max as f32, unit: 1.0 },
            &mut out,
        );
        let pairs = codes.iter_mut().zip(samples);
        let mask = u64::MAX >> (64 - 8 * size_of::<T>());
        vectorized(
            #[inline(always)]
            move || {
                pairs.for_each(|(code, sample)| {
                    *code = (sample.to_bits().wrapping_sub(least.to_bits()) & mask) as i32
                })
            },
        );
        self.put_codes(shape, Step::within(0), Numbers::Whole, &mut out);
        Base::Coded(out)
    }

    /// A base that is exactly the floats of `brick`, if they are few and all finite.
    pub(crate) fn base_of_few_floats(&mut self, brick: &Brick) -> Option<Base> {
        let shape = brick.shape();
        let values = brick.values();
        if !self.may_compact(shape) || !ValueList::looks_short(shape, |index| i32::of(values[index], 0)) {
            return None;
        }
        let codes = room(&mut self.codes, values.len());
        codes.iter_mut().zip(values).for_each(|(code, &value)| *code = i32::of(value, 0));
        let is_finite = |keys: &&[i32]| keys.iter().all(|key| key.sample::<f32>(0).is_finite());
        let keys = self.list.rank(codes).filter(is_finite)?;
        let mut out = self.spare.take(Layer::Base);
        put_header(false, brick.map, Quantiser { low: 0.0, high: 0.0, unit: 0.0 }, &mut out);
        put_listed(keys, codes, &mut out).encode(&mut self.multilevel, codes, shape, &mut out);
        Some(Base::Coded(out))
    }

    fn may_compact(&self, shape: [usize; 3]) -> bool {
        self.codings == Codings::Compact && shape.iter().product::<usize>() >= FEWEST_SAMPLES
    }

    /// Appends the codes in hand to the header in `out`. Unless they are exact, it leaves what a decoder will get.
    fn put_codes(&mut self, shape: [usize; 3], step: Step, numbers: Numbers, out: &mut Vec<u8>) {
        let may_compact = self.may_compact(shape) && numbers != Numbers::Refined;
        let codes = &mut self.codes[..shape.iter().product()];
        if may_compact
            && step.is_lossless()
            && ValueList::looks_short(shape, |index| codes[index])
            && let Some(keys) = self.list.rank(codes)
        {
            return put_listed(keys, codes, out).encode(&mut self.multilevel, codes, shape, out);
        }
        let choice = choose(codes, shape, step);
        if may_compact
            && !choice.is_noise
            && let Some(range) = CodeRange::of(codes, step)
        {
            out[0] |= MULTILEVEL;
            range.put(out);
            return range.encode(&mut self.multilevel, codes, shape, out);
        }
        self.lattice.encode(codes, shape, step, Some(choice.predictor), out);
    }
}

/// Appends the range of `ranks` and the `keys` that they stand for to the header in `out`.
fn put_listed(keys: &[i32], ranks: &[i32], out: &mut Vec<u8>) -> CodeRange {
    let range = CodeRange::of(ranks, Step::within(0)).expect("a short list");
    out[0] |= MULTILEVEL | LISTED;
    range.put(out);
    put_keys(keys, out);
    range
}

fn put_header(masked: bool, map: ValueMap, Quantiser { low, high, unit }: Quantiser, out: &mut Vec<u8>) {
    out.push(if masked { MASKED } else { 0 } | if map == ValueMap::IDENTITY { 0 } else { MAPPED });
    if map != ValueMap::IDENTITY {
        out.extend([map.origin, map.scale].map(f64::to_le_bytes).as_flattened());
    }
    out.extend([low, high, unit].map(f32::to_le_bytes).as_flattened());
}

/// The values that stand for `range` under `map`, whose scale is positive.
pub(crate) fn before_map(range: ValueRange, map: ValueMap) -> ValueRange {
    if range.is_empty() {
        range
    } else {
        ValueRange { min: map.invert(range.min).into(), max: map.invert(range.max).into() }
    }
}

/// The one value that can stand for all of `values`, with its error.
fn constant(
    values: &[f32],
    masked: bool,
    [low, high]: [f32; 2],
    bound: f32,
    numbers: Numbers,
) -> Option<(f32, f32)> {
    if masked {
        let class = mask::class_of(values[0]);
        return (class != 0 && values.iter().all(|&value| mask::class_of(value) == class))
            .then_some((values[0], 0.0));
    }
    // An end of the range is often a true background, such as zero, so it is better kept than the middle.
    let middle = low + (high - low) / 2.0;
    let candidates = [low, if numbers == Numbers::Whole { middle.floor() } else { middle }];
    let error = |value: f32| (high - value).max(value - low);
    candidates
        .into_iter()
        .map(|value| (value, error(value)))
        .find(|&(_, error)| error <= bound * (1.0 - 8.0 * f32::EPSILON))
}

/// An `f32` difference in the units that `map` leads to, allowing for the rounding of the subtraction.
fn rounded_up(error: f32, map: ValueMap) -> f64 {
    f64::from(error) * map.scale.abs() * (1.0 + f64::from(f32::EPSILON))
}

impl Decoder {
    /// Decodes a base of `shape` into `brick`.
    ///
    /// # Errors
    /// If the payload is not a whole base of that shape.
    pub fn base(
        &mut self,
        base: BaseRef<'_>,
        shape: [usize; 3],
        brick: &mut Brick,
    ) -> Result<(), DecodeError> {
        self.part_of_base(base, Slices::all(shape), brick)
    }

    pub(crate) fn part_of_base(
        &mut self,
        base: BaseRef<'_>,
        wanted: Slices,
        brick: &mut Brick,
    ) -> Result<(), DecodeError> {
        let shape = wanted.shape;
        let input = &mut match base {
            BaseRef::Coded(bytes) => bytes,
            BaseRef::Constant(number) => {
                brick.fill(shape, number);
                return Ok(());
            }
        };
        let [flags] = take_array(input)?;
        let mut map = ValueMap::IDENTITY;
        if flags & MAPPED != 0 {
            map = ValueMap {
                origin: f64::from_le_bytes(take_array(input)?),
                scale: f64::from_le_bytes(take_array(input)?),
            };
        }
        let mut float = || take_array(input).map(f32::from_le_bytes);
        let quantiser = Quantiser { low: float()?, high: float()?, unit: float()? };
        let numbers =
            [map.origin, map.scale, quantiser.low.into(), quantiser.high.into(), quantiser.unit.into()];
        if ![0, MULTILEVEL, MULTILEVEL | LISTED].contains(&(flags & !(MASKED | MAPPED)))
            || numbers.iter().any(|number| !number.is_finite())
            || quantiser.unit < 0.0
        {
            return Err(DecodeError::Malformed("a header that makes no sense"));
        }
        let values = brick.reset(shape, map);
        let len = values.len();
        let values = &mut values[wanted.samples()];
        if flags & LISTED != 0 {
            let range = CodeRange::take(input)?;
            take_values(input, range.last as usize + 1, |key| quantiser.listed(key), &mut self.listed)?;
            let listed = &self.listed[..];
            let value = |rank: i32| listed[(rank as usize).min(listed.len() - 1)];
            range.decode(&mut self.multilevel, input, wanted, value, values)?;
        } else if flags & MULTILEVEL != 0 {
            let value = move |code| quantiser.value(code);
            CodeRange::take(input)?.decode(&mut self.multilevel, input, wanted, value, values)?;
        } else {
            let codes = room(&mut self.codes, len);
            self.lattice.decode(input, wanted, codes)?;
            let pairs = values.iter_mut().zip(&codes[wanted.samples()]);
            vectorized(
                #[inline(always)]
                || pairs.for_each(|(value, &code)| *value = quantiser.value(code)),
            );
        }
        if flags & MASKED != 0 {
            let codes = room(&mut self.codes, len);
            self.lattice.decode(input, wanted, codes)?;
            vectorized(
                #[inline(always)]
                || {
                    values
                        .iter_mut()
                        .zip(&codes[wanted.samples()])
                        .for_each(|(value, &class)| *value += mask::addend(class))
                },
            );
        }
        finish(input)
    }
}
