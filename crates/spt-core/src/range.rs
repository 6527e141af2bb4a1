//! Ranges of values.

use crate::{Channel, Sample, vectorized};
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
        const LANES: usize = 256;
        let (mut lows, mut highs) = ([T::MAX; LANES], [T::MIN; LANES]);
        for chunk in samples.chunks(LANES) {
            Self::widen_each(&mut lows, &mut highs, chunk, fill);
        }
        Self::between(&lows, &highs)
    }

    /// Widens each `lows[i]..=highs[i]` to hold `samples[i]`, if that is valid. Returns whether all were.
    pub fn widen_each<T: Sample>(lows: &mut [T], highs: &mut [T], samples: &[T], fill: Option<T>) -> bool {
        vectorized(
            #[inline(always)]
            move || {
                let mut invalid = 0u32;
                for ((low, high), &sample) in lows.iter_mut().zip(highs).zip(samples) {
                    let valid = sample.is_valid(fill);
                    let down = select_unpredictable(valid, sample, T::MAX);
                    let up = select_unpredictable(valid, sample, T::MIN);
                    *low = low.ordered(down)[0];
                    *high = high.ordered(up)[1];
                    invalid |= u32::from(!valid);
                }
                invalid == 0
            },
        )
    }

    /// From the least of `lows` to the greatest of `highs`.
    pub fn between<T: Sample>(lows: &[T], highs: &[T]) -> Self {
        let min = lows.iter().fold(T::MAX, |a, &b| if b < a { b } else { a });
        let max = highs.iter().fold(T::MIN, |a, &b| if b > a { b } else { a });
        // Adding zero turns -0 into 0, so that the result does not depend on the order of the samples.
        if min > max { Self::EMPTY } else { Self { min: min.to_f64() + 0.0, max: max.to_f64() + 0.0 } }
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
