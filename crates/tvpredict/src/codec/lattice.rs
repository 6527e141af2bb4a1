//! The 16-bit codes that stand for samples, and how fine they are made.

use super::spaced::Spacing;
use spt_codec::stages::are_whole;
use spt_core::{Channel, Sample, SampleType, ValueMap, ValueRange, parallel, with_sample_type};

/// A base under a refinement is good to this fraction of its key frame's range.
const BASE_PRECISION: f64 = 1.0 / 2048.0;
/// The most codes across a key frame's range, which leaves room for that to grow.
const WIDEST: f64 = 32768.0;
/// Codes are made finer than the bound, for the sake of the prediction, as long as the range has no more than this.
const AMPLE: f64 = 8192.0;
/// Its inverse is still finite.
const FINEST_UNIT: f64 = 1e-300;

/// What one frame asks of a lattice, in stored units.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs {
    sample_type: SampleType,
    /// Of the valid samples, or 0 if there are none.
    pub range: ValueRange,
    pub all_valid: bool,
    /// Whether each sample can be its own code.
    pub is_whole: bool,
    /// Of samples that are evenly spaced, and further apart than the bound could merge.
    pub spacing: Option<Spacing>,
    /// The max error, or the paper's ε.
    pub bound: f64,
}

impl Needs {
    /// `bound` is in the physical units of `channel`.
    pub fn of<T: Sample>(samples: &[T], channel: &Channel, bound: f64) -> Self {
        let fill = channel.fill_as();
        let parts = || samples.chunks(1 << 18);
        let ranges = parallel::map(parts(), |part| ValueRange::min_max(part, fill));
        let range = ranges.iter().fold(ValueRange::EMPTY, |all, &(range, _)| all.union(range));
        let all_valid = ranges.iter().all(|&(_, all_valid)| all_valid);
        let range = if range.is_empty() { ValueRange { min: 0.0, max: 0.0 } } else { range };
        let unpacking = channel.unpacking_error(T::TYPE, range.physical(channel));
        let bound = ((bound - unpacking) / channel.scale.abs()).clamp(0.0, f64::MAX);
        let is_whole = range.width() + 2.0 * bound.floor() <= u16::MAX.into()
            && range.magnitude() < (1u64 << 48) as f64
            && (const { !T::TYPE.is_float() }
                || (bound == 0.0 && !parallel::map(parts(), |part| are_whole(part, fill)).contains(&false)));
        Self { sample_type: T::TYPE, range, all_valid, is_whole, spacing: None, bound }
    }

    /// The most that is added to an `error` by `f64` arithmetic and by rounding to the sample type.
    fn rounding(&self, error: f64) -> f64 {
        let magnitude = (self.range.magnitude() + error).min(f64::MAX);
        self.sample_type.rounding_error(magnitude) + 4.0 * f64::EPSILON * magnitude
    }

    /// Whether a sample that is off by `error` is sure to be neither infinite nor `fill`.
    pub fn stays_valid(&self, error: f64, fill: Option<f64>) -> bool {
        let largest = with_sample_type!(self.sample_type, T => Sample::to_f64(<T as Sample>::MAX));
        let reach = self.range.min - error..=self.range.max + error;
        (!self.sample_type.is_float() || self.range.magnitude() + error < largest)
            && !fill.is_some_and(|fill| error > 0.0 && reach.contains(&fill))
    }
}

/// A code stands for `origin + scale * code`. It changes only at key frames.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lattice {
    pub map: ValueMap,
    /// How many codes a decoded voxel may be off in bounded mode.
    pub tolerance: u16,
}

impl Lattice {
    /// Each sample is its own code, less the middle of the range.
    fn whole(needs: &Needs, tolerance: u16) -> Self {
        let origin = match needs.sample_type {
            SampleType::U16 if tolerance == 0 => 32768.0,
            SampleType::I16 if tolerance == 0 => 0.0,
            _ => (needs.range.min + needs.range.radius()).ceil() + 0.0,
        };
        Self { map: ValueMap { origin, scale: 1.0 }, tolerance }
    }

    /// Codes that are at most `unit` apart.
    fn real(needs: &Needs, unit: f64, tolerance: u16) -> Self {
        // With no more digits than an f32, and an origin of zero, f32 arithmetic gives what f64 does.
        let scale = f64::from_bits(unit.max(FINEST_UNIT).to_bits() >> 29 << 29);
        // A background of zero also comes back as zero then.
        let is_near = needs.range.magnitude() / scale <= WIDEST * 0.75;
        let origin = if is_near { 0.0 } else { needs.range.min + needs.range.radius() };
        Self { map: ValueMap { origin, scale }, tolerance }
    }

    /// The lattice for a key frame of bounded mode.
    pub fn bounded(needs: &Needs) -> Self {
        if let Some(Spacing { map, .. }) = needs.spacing {
            return Self { map, tolerance: 0 };
        }
        if needs.is_whole {
            return Self::whole(needs, needs.bound as u16);
        }
        let (bound, radius) = (needs.bound, needs.range.radius());
        let margin = (2.0 * needs.rounding(bound)).max(bound / 1024.0);
        let error = match bound - margin >= margin.max(radius / WIDEST) {
            true => bound - margin,
            false => radius * (2.0 * BASE_PRECISION),
        };
        let unit = |tolerance: u16| error / (f64::from(tolerance) + 0.5);
        let tolerance =
            [7, 3, 1].into_iter().find(|&tolerance| radius / unit(tolerance) <= AMPLE / 2.0).unwrap_or(0);
        Self::real(needs, unit(tolerance).min(f64::MAX), tolerance)
    }

    /// The lattice on which paper mode extrapolates, from a key frame on.
    pub fn paper(needs: &Needs) -> Self {
        match needs.is_whole {
            true => Self::whole(needs, 0),
            false => Self::real(needs, (needs.range.radius() / AMPLE).max(needs.bound / 32.0), 0),
        }
    }

    /// The most that a sample moves if its code is off by the tolerance, before or after rounding to its type.
    pub fn error(&self, needs: &Needs) -> f64 {
        if needs.is_whole && self.map.scale == 1.0 && self.map.origin.fract() == 0.0 {
            return self.tolerance.into();
        }
        if let Some(spacing) =
            needs.spacing.filter(|spacing| *self == Self { map: spacing.map, tolerance: 0 })
        {
            // The error was measured in f64, which does not hold every wide integer.
            let is_exact = spacing.error == 0.0 && needs.range.magnitude() < (1u64 << 48) as f64;
            return if is_exact { 0.0 } else { spacing.error + needs.rounding(spacing.error) };
        }
        // The small part allows for the rounding of a code in f64.
        let error = (f64::from(self.tolerance) + 0.5 + 1e-6) * self.map.scale;
        error + needs.rounding(error)
    }

    /// Whether this lattice can go on, where a key frame would take `fresh`.
    pub fn serves(&self, needs: &Needs, fresh: &Self) -> bool {
        // A code that is off by the tolerance must not wrap around.
        let room =
            f64::from(i16::MIN) + f64::from(self.tolerance)..=f64::from(i16::MAX) - f64::from(self.tolerance);
        let fits = |value: f64| room.contains(&((value - self.map.origin) / self.map.scale));
        let [own, best] = [self, fresh].map(|lattice| lattice.error(needs));
        let is_comparable = best > needs.bound && (best / 8.0..=best * 4.0).contains(&own);
        fits(needs.range.min) && fits(needs.range.max) && (own <= needs.bound || is_comparable)
    }

    /// The nearest code to a value that fits. This vectorises, which `as` does not.
    #[inline(always)]
    pub fn code(self, value: f64) -> i16 {
        const SHIFTER: f64 = (3u64 << 51) as f64;
        ((value - self.map.origin) * self.map.scale.recip() + SHIFTER).to_bits() as i16
    }

    #[inline(always)]
    pub fn sample<T: Sample>(self, code: i16) -> T {
        T::from_f64(self.map.apply(code.into()))
    }

    /// What a code is multiplied by in `f32`, if that gives just the `f32` that [`Lattice::sample`] does.
    pub fn narrow_unit(self) -> Option<f32> {
        let ValueMap { origin, scale } = self.map;
        Some(scale as f32).filter(|&unit| origin == 0.0 && f64::from(unit) == scale)
    }
}
