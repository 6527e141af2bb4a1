//! What is done to the input before it is coded: dropping the background, and counting the values.

use super::plan::Workers;
use crate::colour::{Pixel, with_pixel};
use crate::{Background, Colour};
use rayon::prelude::*;
use spt_core::Statistics;
use std::array::from_fn;

/// Neighbours often have the same value, and would wait for each other's increment in a single table.
const TABLES: usize = 2;

/// How often each value has occurred in each channel.
pub(super) struct Histogram {
    pixel: Pixel,
    background: Option<Background>,
    counts: Vec<[u64; 4]>,
}

impl Background {
    #[inline(always)]
    fn holds(self, rgb: [u16; 3]) -> bool {
        (0..3).fold(true, |all, c| all & (rgb[c].abs_diff(self.colour[c]) <= self.tolerance))
    }
}

impl Histogram {
    pub fn new(pixel: Pixel, background: Option<Background>) -> Self {
        Self { pixel, background, counts: vec![[0; 4]; usize::from(pixel.peak()) + 1] }
    }

    /// Takes `count` voxels of one colour, and returns what it becomes.
    pub fn add_uniform(&mut self, mut colour: Colour, count: usize) -> Colour {
        if let Some(background) =
            self.background.filter(|background| background.holds(from_fn(|c| colour[c])))
        {
            colour[..3].copy_from_slice(&background.colour);
        }
        (0..4).for_each(|c| self.counts[usize::from(colour[c])][c] += count as u64);
        colour
    }

    /// Takes the interleaved voxels in `bytes`, and changes those of the background.
    pub fn add(&mut self, bytes: &mut [u8], workers: Workers) {
        let background = self.background;
        let values = self.counts.len();
        let tallies: Vec<Vec<[[u32; 4]; TABLES]>> = with_pixel!(self.pixel, T, C => {
            let voxels: &mut [[T; C]] = bytemuck::cast_slice_mut(bytes);
            let share = voxels.len().div_ceil(workers.0).max(16 * values);
            let tally = |voxels: &mut [[T; C]]| {
                if let Some(background) = background {
                    for voxel in voxels.iter_mut().filter(|voxel| background.holds(from_fn(|c| Into::<u16>::into(voxel[c])))) {
                        (0..3).for_each(|c| voxel[c] = background.colour[c] as T);
                    }
                }
                let mut tables = vec![[[0; 4]; TABLES]; values];
                let rows = &mut tables[..=T::MAX.into()];
                let (groups, rest) = voxels.as_chunks::<TABLES>();
                let mut count = |table: usize, voxel: &[T; C]| (0..C).for_each(|c| rows[usize::from(voxel[c])][table][c] += 1);
                groups.iter().for_each(|group| (0..TABLES).for_each(|table| count(table, &group[table])));
                rest.iter().for_each(|voxel| count(0, voxel));
                tables
            };
            voxels.par_chunks_mut(share).map(tally).collect()
        });
        for (value, tables) in tallies.iter().flat_map(|tally| tally.iter().enumerate()) {
            (0..4).for_each(|c| {
                self.counts[value][c] += tables.iter().map(|table| u64::from(table[c])).sum::<u64>()
            });
        }
    }

    /// Moves the counts so far to the `statistics` of each channel.
    pub fn drain(&mut self, statistics: &mut [Statistics]) {
        for (c, statistics) in statistics.iter_mut().enumerate() {
            let mut found = self.counts.iter_mut().enumerate().filter(|(_, counts)| counts[c] > 0);
            // With both ends first, the bins are laid out once.
            for (value, counts) in found.next_back().into_iter().chain(found) {
                statistics.add_repeated(value as f64, std::mem::take(&mut counts[c]));
            }
        }
    }
}
