//! The error that a build may add to each channel.

use crate::BuildError;
use spt_core::{Bound, Bounds, ValueRange, VolumeInfo};

/// The bounds that a recipe asks for.
pub struct ErrorLimits {
    /// As they were given.
    pub bounds: Bounds,
    /// The range that a percentage is of, if one was given.
    pub range: Option<ValueRange>,
}

impl ErrorLimits {
    /// Whether they depend on the range of the voxels.
    pub fn need_ranges(&self) -> bool {
        self.bounds.is_relative() && self.range.is_none()
    }

    /// Checks that they fit a volume. Returns each channel's if any is named, for a store to keep, and else none.
    ///
    /// # Errors
    /// As [`Bounds::check_units`].
    pub fn check(&self, info: &VolumeInfo) -> Result<Vec<Bound>, BuildError> {
        self.bounds.check_units(info, self.range).map_err(BuildError::Options)?;
        match self.bounds.named.is_empty() {
            true => Ok(Vec::new()),
            false => self.bounds.of_channels(info).map_err(BuildError::Options),
        }
    }

    /// Each channel's bound in physical units. `scanned` has each one's range, if they [need](Self::need_ranges) it.
    ///
    /// # Errors
    /// If one is negative or not finite, and as [`Bounds::of_channels`].
    pub fn resolve(&self, info: &VolumeInfo, scanned: &[ValueRange]) -> Result<Vec<f64>, BuildError> {
        let resolve = |(channel, bound): (usize, Bound)| {
            let error = bound.resolve(self.range.or(scanned.get(channel).copied()));
            match error.is_finite() && error >= 0.0 {
                true => Ok(error),
                false => Err(format!("a max error of {error} is not a finite number from 0 up")),
            }
        };
        let bounds = self.bounds.of_channels(info);
        bounds
            .and_then(|bounds| bounds.into_iter().enumerate().map(resolve).collect())
            .map_err(BuildError::Options)
    }

    /// The first channel for which they ask something else than a store has: its `resolved` bounds, which came from
    /// what was `asked` for each channel then, or else from one `percent` for all.
    pub fn conflict(
        &self,
        info: &VolumeInfo,
        resolved: &[f64],
        asked: &[Bound],
        percent: Option<f64>,
    ) -> Option<usize> {
        if self.bounds.is_empty() {
            return None;
        }
        let Ok(bounds) = self.bounds.of_channels(info) else { return Some(0) };
        (0..bounds.len()).find(|&channel| match bounds[channel] {
            Bound::Percent(_) if self.range.is_none() => {
                asked.get(channel).copied().or(percent.map(Bound::Percent)) != Some(bounds[channel])
            }
            bound => bound.resolve(self.range) != resolved[channel],
        })
    }
}
