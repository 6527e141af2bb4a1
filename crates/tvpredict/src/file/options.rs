//! What a file is asked to be.

use crate::search::scan_ranges;
use crate::{EncoderOptions, Error, Method, Paper, search_psnr};
use serde::{Deserialize, Serialize};
use spt_core::{Progress, Source, ValueRange, VolumeInfo};
use spt_io::Draft;
use std::path::PathBuf;

/// Where each channel's max error, or in paper mode its ε, comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// It is this, in physical units.
    Absolute(f64),
    /// It is so many hundredths of the channel's value range.
    Percent(f64),
    /// It is the one that gives the channel this PSNR, as [`search_psnr`] finds it.
    Psnr(f64),
}

/// How to write a file. What is `None` takes its default in a new file, and the file's own setting in an append.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileOptions {
    /// By default nothing is lost, not a bit.
    pub target: Option<Target>,
    /// The range that a percentage or a PSNR is of. Without it, a first pass over the input finds each channel's.
    pub range: Option<ValueRange>,
    /// Paper mode in place of bounded mode.
    pub paper: Option<Paper>,
    /// As [`EncoderOptions::key_interval`].
    pub key_interval: Option<usize>,
    /// The most memory to use, in bytes, with the source's own; by default 1 GiB.
    pub memory: u64,
    /// Where an append may put what it compares with the file, if memory is short; by default beside the file.
    pub scratch: Option<PathBuf>,
    /// Whether to replace whatever the output holds, once the new file is whole.
    pub replace: bool,
    /// Bytes of input between commits, which is the most that an interrupted build redoes beyond one step;
    /// by default 1 GiB.
    pub checkpoint_bytes: u64,
}

impl Default for FileOptions {
    fn default() -> Self {
        let (target, range, paper, key_interval, scratch) = Default::default();
        Self {
            target,
            range,
            paper,
            key_interval,
            memory: 1 << 30,
            scratch,
            replace: false,
            checkpoint_bytes: 1 << 30,
        }
    }
}

impl FileOptions {
    pub(super) fn target_or_default(&self) -> Target {
        self.target.unwrap_or(Target::Absolute(0.0))
    }

    /// The bound of every channel, if it is known without the data.
    pub(super) fn known_bound(&self) -> Option<f64> {
        match self.target_or_default() {
            Target::Absolute(bound) => Some(bound),
            Target::Percent(percent) => self.range.map(|range| share_of(range, percent)),
            Target::Psnr(_) => None,
        }
    }

    pub(super) fn with_bounds(&self, bounds: Vec<f64>) -> EncoderOptions {
        let key_interval = self.key_interval.unwrap_or(EncoderOptions::default().key_interval);
        EncoderOptions { bounds, paper: self.paper.clone(), key_interval, memory: self.memory }
    }

    /// The options of an encoder of `source`, which is read through as often as it takes to find the bounds.
    pub(super) fn resolve(
        &self,
        source: &dyn Source,
        progress: Progress<'_>,
    ) -> Result<EncoderOptions, Error> {
        let options = self.with_bounds(vec![self.known_bound().unwrap_or(0.0)]);
        let ranges = || match self.range {
            Some(range) => Ok(vec![range; source.info().channels.len()]),
            None => scan_ranges(source, progress),
        };
        let bounds = match self.target_or_default() {
            Target::Absolute(_) => return Ok(options),
            Target::Percent(percent) => ranges()?.into_iter().map(|range| share_of(range, percent)).collect(),
            Target::Psnr(decibels) => {
                let ranges = ranges()?;
                search_psnr(source, &options, &ranges, decibels, progress)?
            }
        };
        Ok(EncoderOptions { bounds, ..options })
    }

    /// A hash of everything that decides a file's content, or a random number if that is not all known.
    pub(super) fn identity(&self, info: &VolumeInfo, fingerprint: Option<u128>) -> u128 {
        let interval = self.with_bounds(Vec::new()).key_interval;
        Draft::identity(
            &(info, self.target_or_default(), self.range, Method::of(self.paper.as_ref()), interval),
            fingerprint,
        )
    }
}

fn share_of(range: ValueRange, percent: f64) -> f64 {
    range.radius() * (percent / 50.0)
}
