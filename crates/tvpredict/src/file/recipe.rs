//! What a file is asked to be.

use super::layout::Target;
use crate::{EncoderOptions, Paper};
use spt_core::{Bound, Bounds, ValueRange};
use spt_io::BuildError;
use spt_io::building::{self, ErrorLimits};

/// How to write a `.tvp` file: the fields of a [`Recipe`], and those that all formats have.
pub type FileOptions = building::BuildOptions<Recipe>;

/// All that decides a file's packets, apart from its input. By default nothing is lost, not a bit.
///
/// What is `None` takes its default in a new file, and the file's own setting in an append.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Recipe {
    /// The most that a finite voxel may change, or in paper mode ε.
    pub max_error: Option<Bound>,
    /// The bounds of some channels, each by its name or index, in place of `max_error`.
    pub channel_errors: Vec<(String, Bound)>,
    /// In place of that, each channel's least PSNR in decibels, for which [`search_psnr`](crate::search_psnr) finds it.
    pub psnr: Option<f64>,
    /// The range that a percentage or a PSNR is of. Without it, a first pass over the input finds each channel's.
    pub range: Option<ValueRange>,
    /// Paper mode in place of bounded mode.
    pub paper: Option<Paper>,
    /// As [`EncoderOptions::key_interval`].
    pub key_interval: Option<usize>,
}

impl Recipe {
    /// The limit on the loss, as a file records it.
    pub(super) fn target(&self) -> Result<Target, BuildError> {
        match (self.max_error, self.psnr) {
            (None, None) => Ok(Target::Absolute(0.0)),
            (Some(Bound::Absolute(error)), None) => Ok(Target::Absolute(error)),
            (Some(Bound::Percent(percent)), None) => Ok(Target::Percent(percent)),
            (Some(Bound::Noise(share)), None) => Ok(Target::Noise(share)),
            (None, Some(decibels)) if self.channel_errors.is_empty() => Ok(Target::Psnr(decibels)),
            (_, Some(_)) => Err(BuildError::Options("a stream takes a max error or a PSNR, not both".into())),
        }
    }

    /// The bounds, unless a PSNR decides them.
    pub(super) fn limits(&self) -> ErrorLimits {
        ErrorLimits {
            bounds: Bounds { general: self.max_error, named: self.channel_errors.clone() },
            range: self.range,
        }
    }

    pub(super) fn key_interval_or_default(&self) -> usize {
        self.key_interval.unwrap_or(EncoderOptions::default().key_interval)
    }

    pub(super) fn encoder_options(&self, bounds: Vec<f64>, memory: u64) -> EncoderOptions {
        EncoderOptions {
            bounds,
            paper: self.paper.clone(),
            key_interval: self.key_interval_or_default(),
            memory,
        }
    }
}
