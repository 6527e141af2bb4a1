//! Ranges, counts and histograms that merge in any order.

mod tally;

pub use tally::Tally;

use crate::{Channel, Sample, SampleType, ValueRange, compiled_here, with_sample_type};
use ndarray::ArrayView3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// One bar of a histogram.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bin {
    /// The physical values counted. For integer samples both ends are values that can occur.
    pub values: ValueRange,
    /// How many voxels have them.
    pub count: u64,
}

/// The most bins in a histogram.
const BINS: usize = 1024;

/// The range, counts and histogram of one channel.
///
/// Bins are a power of two wide and aligned to zero, as narrow as the range allows. So the result is the same
/// however the voxels were divided, and in whichever order the parts were merged.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    scale: f64,
    offset: f64,
    integer: bool,
    /// In stored units, like the bins.
    stored: Option<ValueRange>,
    missing: u64,
    infinite: u64,
    counts: Vec<u64>,
}

/// The bins that a range calls for: value `v` goes to `floor(v / 2^exponent) - first`.
struct Binning {
    exponent: i32,
    first: i64,
    len: usize,
}

impl Binning {
    fn of(range: ValueRange, integer: bool) -> Self {
        let log2 = |v: f64| (v.to_bits() >> 52) as i32 - 1023;
        // No bin is so narrow that its number is inexact as an f64.
        let lowest = (log2(range.magnitude()) - 50).max(if integer { 0 } else { -1000 });
        let mut exponent = lowest.max(log2(range.radius()) - 11);
        loop {
            let [first, last] =
                [range.min, range.max].map(|v| Self::number(v, power_of_two(-exponent)) as i64);
            if last - first < BINS as i64 {
                return Self { exponent, first, len: (last - first + 1) as usize };
            }
            exponent += 1;
        }
    }

    fn number(value: f64, per_unit: f64) -> f64 {
        // The product of a tiny negative value may round to -0, whose floor is not -1.
        (value * per_unit).floor().min(if value < 0.0 { -1.0 } else { f64::MAX })
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Statistics {
    /// Statistics of no voxels yet, for a channel of `sample_type`.
    pub fn new(channel: &Channel, sample_type: SampleType) -> Self {
        let (scale, offset, integer) = (channel.scale, channel.offset, !sample_type.is_float());
        Self { scale, offset, integer, stored: None, missing: 0, infinite: 0, counts: Vec::new() }
    }

    /// The statistics of no voxels yet, for each channel of a volume.
    pub fn of_channels(info: &crate::VolumeInfo) -> Vec<Self> {
        info.channels.iter().zip(info.sample_types()).map(|(channel, own)| Self::new(channel, own)).collect()
    }

    /// The statistics of the samples in `bytes`, which are aligned for `sample_type`, counted on the caller's rayon pool.
    pub fn of_bytes(channel: &Channel, sample_type: SampleType, bytes: &[u8]) -> Self {
        /// Bytes in one thread's share.
        const SHARE: usize = 1 << 19;
        let empty = || Self::new(channel, sample_type);
        let count = |mut counted: Self, share: &[u8]| {
            let shape = [1, 1, share.len() / sample_type.size()];
            with_sample_type!(sample_type, T => {
                let samples = ArrayView3::from_shape(shape, bytemuck::cast_slice(share)).expect("shape fits");
                counted.add::<T>(samples, channel.fill_as());
            });
            counted
        };
        bytes.par_chunks(SHARE).fold(empty, count).reduce(empty, |mut all, other| {
            all.merge(&other);
            all
        })
    }

    /// Counts `voxels`.
    pub fn add<T: Sample>(&mut self, voxels: ArrayView3<'_, T>, fill: Option<T>) {
        type Kernel<T> = fn(&mut Statistics, ArrayView3<'_, T>, Option<T>);
        compiled_here!(Statistics::add_kernel::<T> as Kernel<T>)(self, voxels, fill);
    }

    fn add_kernel<T: Sample>(&mut self, voxels: ArrayView3<'_, T>, fill: Option<T>) {
        let voxels = voxels.as_standard_layout();
        let mut tally = Tally::new(self.clone());
        for run in voxels.as_slice().expect("standard layout").chunks(1 << 13) {
            let shape = [1, 1, run.len()];
            tally.add(
                ArrayView3::from_shape(shape, run).expect("shape fits"),
                shape,
                fill,
                ValueRange::min_max(run, fill),
            );
        }
        *self = tally.finish();
    }

    /// Counts `count` voxels of one stored `value`, which is NaN if they are missing.
    pub fn add_repeated(&mut self, value: f64, count: u64) {
        if value.is_nan() {
            self.missing += count;
        } else if value.is_infinite() {
            self.infinite += count;
        } else {
            let stored = Some(ValueRange { min: value + 0.0, max: value + 0.0 });
            self.merge(&Self { stored, missing: 0, infinite: 0, counts: vec![count], ..*self });
        }
    }

    /// Adds the counts of another part of the same channel.
    pub fn merge(&mut self, other: &Self) {
        self.widen(other.stored.unwrap_or(ValueRange::EMPTY));
        self.add_bins(other.binning(), &other.counts);
        self.missing += other.missing;
        self.infinite += other.infinite;
    }

    fn binning(&self) -> Option<Binning> {
        Some(Binning::of(self.stored?, self.integer))
    }

    fn widen(&mut self, range: ValueRange) {
        let wider = self.stored.unwrap_or(ValueRange::EMPTY).union(range);
        if !wider.is_empty() && Some(wider) != self.stored {
            let binning = self.binning();
            self.stored = Some(wider);
            let counts = std::mem::replace(&mut self.counts, vec![0; Binning::of(wider, self.integer).len]);
            self.add_bins(binning, &counts);
        }
    }

    fn add_bins(&mut self, binning: Option<Binning>, counts: &[u64]) {
        let (Some(from), Some(to)) = (binning, self.binning()) else { return };
        let shift = (to.exponent - from.exponent).min(63);
        for (number, count) in (from.first..).zip(counts) {
            self.counts[((number >> shift) - to.first) as usize] += count;
        }
    }

    /// Whether the parts agree with each other, which those read from a file may not.
    pub fn is_consistent(&self) -> bool {
        let mut counts = self.counts.iter().chain([&self.missing, &self.infinite]);
        counts.try_fold(0u64, |sum, &count| sum.checked_add(count)).is_some_and(|sum| sum < 1 << 63)
            && self.stored.is_none_or(|range| !range.is_empty() && range.magnitude().is_finite())
            && self.binning().map_or(0, |binning| binning.len) == self.counts.len()
    }

    /// The range of the finite physical values, if there are any.
    pub fn range(&self) -> Option<ValueRange> {
        Some(self.physical(self.stored?))
    }

    fn physical(&self, stored: ValueRange) -> ValueRange {
        stored.mapped(|value| self.offset + self.scale * value)
    }

    /// Voxels that are finite and not missing.
    pub fn finite(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Voxels that are NaN or the fill value.
    pub fn missing(&self) -> u64 {
        self.missing
    }

    /// Voxels that are infinite.
    pub fn infinite(&self) -> u64 {
        self.infinite
    }

    /// The histogram of the finite voxels in ascending order, with up to 1,024 bins.
    pub fn histogram(&self) -> Vec<Bin> {
        let (Some(range), Some(binning)) = (self.stored, self.binning()) else { return Vec::new() };
        let width = power_of_two(binning.exponent);
        let bin = |(number, &count): (i64, &u64)| {
            let max = (number + 1) as f64 * width - f64::from(self.integer);
            let stored = ValueRange { min: (number as f64 * width).max(range.min), max: max.min(range.max) };
            Bin { values: self.physical(stored), count }
        };
        let mut bins: Vec<Bin> = (binning.first..).zip(&self.counts).map(bin).collect();
        if self.scale < 0.0 {
            bins.reverse();
        }
        bins
    }

    /// The physical value below which `fraction` of the finite voxels lie, to within a bin.
    pub fn quantile(&self, fraction: f64) -> Option<f64> {
        let mut below = fraction.clamp(0.0, 1.0) * self.finite() as f64;
        for Bin { values, count } in self.histogram().into_iter().filter(|bin| bin.count > 0) {
            if below <= count as f64 {
                return Some(values.min + values.width() * below / count as f64);
            }
            below -= count as f64;
        }
        Some(self.range()?.max)
    }
}
