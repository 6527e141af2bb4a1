//! Counting many small boxes of voxels.

use super::{BINS, Binning, Statistics, power_of_two};
use crate::{Sample, ValueRange, compiled_here, vectorized};
use ndarray::ArrayView3;
use std::hint::select_unpredictable;

/// Two more slots come before the bins.
const MISSING: usize = 0;
const INFINITE: usize = 1;
const FIRST_BIN: usize = 2;
const SLOTS: usize = (FIRST_BIN + BINS).next_power_of_two();
/// Neighbours often share a bin, and would wait for each other's increment in a single table.
const TABLES: usize = 8;

/// [`Statistics`] that are being counted. It keeps its tables from box to box, so keep one for each thread.
pub struct Tally {
    statistics: Statistics,
    /// Counts in the bins of `statistics`, which it does not have yet.
    tables: Box<[[u32; TABLES]; SLOTS]>,
    /// No count in `tables` is larger.
    pending: u32,
    slots: Vec<u32>,
}

impl Tally {
    /// Carries on from `statistics`.
    pub fn new(statistics: Statistics) -> Self {
        let tables = vec![[0; TABLES]; SLOTS].try_into().expect("that length");
        Self { statistics, tables, pending: 0, slots: Vec::new() }
    }

    /// Counts the corner of `voxels` that has the shape `counted`, and widens the range to hold all of them.
    /// The last argument is their [`ValueRange::min_max`].
    ///
    /// # Panics
    /// If they are not in standard layout, or are 2³² or more.
    pub fn add<T: Sample>(
        &mut self,
        voxels: ArrayView3<'_, T>,
        counted: [usize; 3],
        fill: Option<T>,
        survey: (ValueRange, bool),
    ) {
        type Kernel<T> = fn(&mut Tally, ArrayView3<'_, T>, [usize; 3], Option<T>, (ValueRange, bool));
        compiled_here!(Tally::add_kernel::<T> as Kernel<T>)(self, voxels, counted, fill, survey);
    }

    fn add_kernel<T: Sample>(
        &mut self,
        voxels: ArrayView3<'_, T>,
        counted: [usize; 3],
        fill: Option<T>,
        (range, all_valid): (ValueRange, bool),
    ) {
        let ((_, rows, columns), samples) = (voxels.dim(), voxels.to_slice().expect("standard layout"));
        if all_valid && range.min == range.max {
            self.settle_before(range, 0);
            return self.statistics.add_repeated(range.min, counted.iter().product::<usize>() as u64);
        }
        self.settle_before(range, u32::try_from(samples.len()).expect("fewer than 2^32 voxels"));
        let binning = self.statistics.binning().unwrap_or(Binning { exponent: 0, first: 0, len: 0 });
        let Self { tables, slots, .. } = self;
        slots.resize(counted[1] * columns, 0);
        vectorized(
            #[inline(always)]
            || {
                for slice in samples.chunks_exact(rows * columns).take(counted[0]) {
                    binning.find_slots(slice, (fill, all_valid), slots);
                    count(slots, [columns, counted[2]], tables);
                }
            },
        );
    }

    /// Makes the bins ready for `more` voxels in `range`.
    fn settle_before(&mut self, range: ValueRange, more: u32) {
        let stored = self.statistics.stored.unwrap_or(ValueRange::EMPTY);
        if stored.union(range) != stored || self.pending.checked_add(more).is_none() {
            self.settle();
            self.statistics.widen(range);
        }
        self.pending += more;
    }

    fn settle(&mut self) {
        let Statistics { missing, infinite, counts, .. } = &mut self.statistics;
        for (total, table) in [missing, infinite].into_iter().chain(counts).zip(&mut self.tables[..]) {
            *total += std::mem::take(table).into_iter().map(u64::from).sum::<u64>();
        }
        self.pending = 0;
    }

    /// All that has been counted.
    pub fn finish(mut self) -> Statistics {
        self.settle();
        self.statistics
    }
}

/// Counts the first `len` of each row of `slots`.
#[inline(never)]
fn count(slots: &[u32], [pitch, len]: [usize; 2], tables: &mut [[u32; TABLES]; SLOTS]) {
    for row in slots.chunks_exact(pitch) {
        let (groups, rest) = row[..len].as_chunks::<TABLES>();
        for group in groups {
            (0..TABLES).for_each(|table| tables[group[table] as usize % SLOTS][table] += 1);
        }
        rest.iter().for_each(|&slot| tables[slot as usize % SLOTS][0] += 1);
    }
}

impl Binning {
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
        if const { T::TYPE.fits_f32() } && self.exponent.abs() < 120 { find_in!(f32) } else { find_in!(f64) }
    }
}
