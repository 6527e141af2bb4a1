//! Ranges, counts and histograms that merge in any order.

use crate::{Channel, Sample, SampleType, ValueRange, vectorized};
use ndarray::ArrayView3;
use serde::{Deserialize, Serialize};
use std::hint::select_unpredictable;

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
/// While counting, two more slots come before the bins.
const MISSING: usize = 0;
const INFINITE: usize = 1;
const FIRST_BIN: usize = 2;
/// Neighbours often share a bin, and would wait for each other's increment in a single table.
const TABLES: usize = 8;

#[inline(never)]
fn tally(slots: &[u32], tables: &mut [[u64; TABLES]]) {
    let (groups, rest) = slots.as_chunks::<TABLES>();
    for group in groups {
        (0..TABLES).for_each(|table| tables[usize::from(group[table] as u16)][table] += 1);
    }
    rest.iter().for_each(|&slot| tables[usize::from(slot as u16)][0] += 1);
}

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

    /// Puts the slot of each of `samples` in the low bits of `slots`.
    #[inline(always)]
    fn find_slots<T: Sample>(&self, samples: &[T], (fill, all_valid): (Option<T>, bool), slots: &mut [u32]) {
        // Only bins wider than 1 can make a product underflow.
        let is_plain = all_valid && self.exponent <= 0;
        // The same sums are exact in f32 for narrow samples, and twice as fast.
        macro_rules! find_in {
            ($Float:ty) => {{
                let (per_unit, first) = (power_of_two(-self.exponent) as $Float, self.first as $Float);
                // Adding 1 / EPSILON leaves a small whole number in the low bits.
                let shift = FIRST_BIN as $Float + 1.0 / <$Float>::EPSILON;
                if is_plain {
                    let slot_of =
                        |value: $Float| ((value * per_unit).floor() - first + shift).to_bits() as u32;
                    let pairs = slots.iter_mut().zip(samples);
                    return pairs.for_each(|(slot, sample)| *slot = slot_of(sample.to_f64() as $Float));
                }
                for (slot, &sample) in slots.iter_mut().zip(samples) {
                    let value = sample.to_f64() as $Float;
                    let number = (value * per_unit).floor();
                    let bin = select_unpredictable((value < 0.0) & (number == 0.0), -1.0, number) - first;
                    let bin = (bin + shift).to_bits() as u32;
                    let is_infinite = (value.abs() == <$Float>::INFINITY) & (Some(sample) != fill);
                    let other = select_unpredictable(is_infinite, INFINITE, MISSING) as u32;
                    *slot = select_unpredictable(sample.is_valid(fill), bin, other);
                }
            }};
        }
        if T::TYPE.fits_f32() && self.exponent.abs() < 120 { find_in!(f32) } else { find_in!(f64) }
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

    /// Counts `voxels`.
    pub fn add<T: Sample>(&mut self, voxels: ArrayView3<'_, T>, fill: Option<T>) {
        let voxels = voxels.as_standard_layout();
        let range = ValueRange::of(voxels.as_slice().expect("standard layout"), fill);
        self.add_within(voxels.view(), fill, range, false);
    }

    /// Counts `voxels`, whose rows are contiguous, and widens the range to `stored`, which holds the valid ones.
    ///
    /// # Panics
    /// It may if `stored` does not, or if `all_valid`, which makes it faster, is set and not true.
    pub fn add_within<T: Sample>(
        &mut self,
        voxels: ArrayView3<'_, T>,
        fill: Option<T>,
        stored: ValueRange,
        all_valid: bool,
    ) {
        self.widen(stored);
        let binning = self.binning().unwrap_or(Binning { exponent: 0, first: 0, len: 0 });
        let tables = &mut vec![[0u64; TABLES]; FIRST_BIN + binning.len];
        let (mut slots, mut filled) = ([0; 2048], 0);
        vectorized(
            #[inline(always)]
            || {
                for row in voxels.rows() {
                    for run in row.to_slice().expect("contiguous rows").chunks(slots.len()) {
                        if filled + run.len() > slots.len() {
                            tally(&slots[..std::mem::take(&mut filled)], tables);
                        }
                        binning.find_slots(run, (fill, all_valid), &mut slots[filled..]);
                        filled += run.len();
                    }
                }
            },
        );
        tally(&slots[..filled], tables);
        let total = |slot: usize| tables[slot].iter().sum::<u64>();
        self.counts.iter_mut().enumerate().for_each(|(bin, count)| *count += total(FIRST_BIN + bin));
        self.missing += total(MISSING);
        self.infinite += total(INFINITE);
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
