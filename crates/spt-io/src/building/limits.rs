//! The error that a build may add to each channel.

use super::{measure_noise, scan_ranges};
use crate::{BuildError, Scratch};
use spt_core::{Bound, Bounds, Progress, ReadError, Source, ValueRange, VolumeInfo};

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

    /// Whether they depend on the range or the noise of the voxels, and so must be [measured](Self::measure).
    pub fn need_voxels(&self) -> bool {
        self.need_ranges() || self.bounds.has_noise()
    }

    /// Each channel's physical range: the one that was given, or else what a pass over `source` finds.
    ///
    /// # Errors
    /// As [`scan_ranges`].
    pub fn ranges(
        &self,
        source: &dyn Source,
        scratch: &Scratch,
        progress: Progress<'_>,
    ) -> Result<Vec<ValueRange>, ReadError> {
        match self.range {
            Some(range) => Ok(vec![range; source.info().channels.len()]),
            None => scan_ranges(source, scratch, progress),
        }
    }

    /// Each channel's bound in physical units, from as much of `source` as that needs.
    ///
    /// # Errors
    /// If it cannot be read, and as [`ErrorLimits::resolve`].
    pub fn measure(
        &self,
        source: &dyn Source,
        scratch: &Scratch,
        progress: Progress<'_>,
    ) -> Result<Vec<f64>, BuildError> {
        let ranges = if self.need_ranges() { self.ranges(source, scratch, progress)? } else { Vec::new() };
        self.resolve_with_noise(source, &ranges, progress)
    }

    /// As [`ErrorLimits::resolve`], with the noise of `source` measured where a bound is a multiple of that.
    ///
    /// # Errors
    /// If it cannot be read, and as [`ErrorLimits::resolve`].
    pub fn resolve_with_noise(
        &self,
        source: &dyn Source,
        scanned: &[ValueRange],
        progress: Progress<'_>,
    ) -> Result<Vec<f64>, BuildError> {
        let mut bounds = self.resolve(source.info(), scanned)?;
        for (channel, bound) in
            self.bounds.of_channels(source.info()).map_err(BuildError::Options)?.into_iter().enumerate()
        {
            if let Bound::Noise(share) = bound {
                bounds[channel] = checked(checked(share)? * measure_noise(source, channel, progress)?)?;
            }
        }
        Ok(bounds)
    }

    /// Checks that they fit a volume. Returns each channel's if any is named or from noise, for a store to keep, and else none.
    ///
    /// # Errors
    /// As [`Bounds::check_units`].
    pub fn check(&self, info: &VolumeInfo) -> Result<Vec<Bound>, BuildError> {
        self.bounds.check_units(info, self.range).map_err(BuildError::Options)?;
        match self.bounds.named.is_empty() && !self.bounds.has_noise() {
            true => Ok(Vec::new()),
            false => self.bounds.of_channels(info).map_err(BuildError::Options),
        }
    }

    /// Each channel's bound in physical units. `scanned` has each one's range, if they [need](Self::need_ranges) it.
    /// One from noise is 0 here.
    ///
    /// # Errors
    /// If one is negative or not finite, and as [`Bounds::of_channels`].
    pub fn resolve(&self, info: &VolumeInfo, scanned: &[ValueRange]) -> Result<Vec<f64>, BuildError> {
        let bounds = self.bounds.of_channels(info).map_err(BuildError::Options)?.into_iter().enumerate();
        bounds
            .map(|(channel, bound)| checked(bound.resolve(self.range.or(scanned.get(channel).copied()))))
            .collect()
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
            Bound::Noise(_) => asked.get(channel) != Some(&bounds[channel]),
            bound => bound.resolve(self.range) != resolved[channel],
        })
    }
}

fn checked(error: f64) -> Result<f64, BuildError> {
    match error.is_finite() && error >= 0.0 {
        true => Ok(error),
        false => Err(BuildError::Options(format!("a max error of {error} is not a finite number from 0 up"))),
    }
}
