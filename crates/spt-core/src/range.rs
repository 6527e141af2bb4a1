//! Ranges of values.

use crate::{Channel, Sample, compiled_here, vectorized};
use serde::{Deserialize, Serialize};
use std::hint::select_unpredictable;

/// The closed interval from `min` to `max`, which is empty if `min > max`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueRange {
    /// The lowest value.
    pub min: f64,
    /// The highest value.
    pub max: f64,
}

impl ValueRange {
    /// No value.
    pub const EMPTY: Self = Self { min: f64::INFINITY, max: f64::NEG_INFINITY };
    /// Every value.
    pub const ALL: Self = Self { min: f64::NEG_INFINITY, max: f64::INFINITY };

    /// The range of the samples that are finite and not `fill`.
    pub fn of<T: Sample>(samples: &[T], fill: Option<T>) -> Self {
        Self::min_max(samples, fill).0
    }

    /// The range of the samples that are finite and not `fill`, and whether all are.
    pub fn min_max<T: Sample>(samples: &[T], fill: Option<T>) -> (Self, bool) {
        compiled_here!(ValueRange::min_max_kernel::<T> as fn(&[T], Option<T>) -> (ValueRange, bool))(
            samples, fill,
        )
    }

    fn min_max_kernel<T: Sample>(samples: &[T], fill: Option<T>) -> (Self, bool) {
        // Adding zero turns -0 into 0.
        let between = |[min, max]: [T; 2]| Self { min: min.to_f64() + 0.0, max: max.to_f64() + 0.0 };
        vectorized(
            #[inline(always)]
            || {
                let all @ [min, max] = T::extremes(samples, |sample| [sample; 2]);
                if min <= max
                    && min.is_valid(None)
                    && max.is_valid(None)
                    && !fill.is_some_and(|fill| min <= fill && fill <= max)
                {
                    return (between(all), true);
                }
                let valid @ [min, max] = T::extremes(
                    samples,
                    #[inline(always)]
                    |sample| {
                        let is_valid = sample.is_valid(fill);
                        [
                            select_unpredictable(is_valid, sample, T::MAX),
                            select_unpredictable(is_valid, sample, T::MIN),
                        ]
                    },
                );
                let are_valid = |run: &[T]| run.iter().fold(true, |all, sample| all & sample.is_valid(fill));
                (if min > max { Self::EMPTY } else { between(valid) }, samples.chunks(256).all(are_valid))
            },
        )
    }

    /// Whether it holds no value.
    pub fn is_empty(self) -> bool {
        self.min > self.max
    }

    /// The smallest range that holds both.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    /// `max - min`, or 0 if empty.
    pub fn width(self) -> f64 {
        (self.max - self.min).max(0.0)
    }

    /// Half the width, which is finite for any finite ends.
    pub fn radius(self) -> f64 {
        if self.width().is_finite() { self.width() / 2.0 } else { self.max / 2.0 - self.min / 2.0 }
    }

    /// The largest absolute value inside, or 0 if empty.
    pub fn magnitude(self) -> f64 {
        if self.is_empty() { 0.0 } else { self.min.abs().max(self.max.abs()) }
    }

    /// This range of stored values in the physical units of `channel`.
    #[must_use]
    pub fn physical(self, channel: &Channel) -> Self {
        self.mapped(|stored| channel.physical(stored))
    }

    pub(crate) fn mapped(self, monotone: impl Fn(f64) -> f64) -> Self {
        let (a, b) = (monotone(self.min), monotone(self.max));
        if self.is_empty() { Self::EMPTY } else { Self { min: a.min(b), max: a.max(b) } }
    }
}
