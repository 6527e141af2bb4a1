//! Reading single voxels.

use super::super::fill_of;
use super::leaf::{Leaf, fraction, steps};
use super::transform::{Word, correlate, merge};
use super::{LEAF, LEVELS, MORTON, leaf_address, leaf_number};
use crate::Colour;
use crate::colour::Pixel;
use std::array::from_fn;

/// The leaf of the last voxel that was read, and the values of the three groups above that voxel.
pub(crate) struct Stack {
    pixel: Pixel,
    /// The last voxel's leaf, and then its place in Morton order.
    last: Option<u32>,
    /// What an absent leaf is filled with.
    fill: Option<Colour>,
    leaf: Leaf,
    /// By level and channel.
    steps: [[[i32; 7]; 4]; LEVELS],
    groups: [[[Word; 8]; 4]; LEVELS],
}

impl Stack {
    pub fn new(pixel: Pixel) -> Self {
        let (leaf, steps, groups) = Default::default();
        Self { pixel, last: None, fill: None, leaf, steps, groups }
    }

    pub fn clear(&mut self) {
        self.last = None;
    }

    #[inline]
    pub fn voxel(&mut self, page: &[u8], index: [usize; 3]) -> Colour {
        let within = MORTON[index.iter().fold(0, |within, i| within * LEAF + i % LEAF)];
        let place = leaf_number(index) << 9 | u32::from(within);
        let moved = self.last.replace(place).map_or(u32::MAX, |last| last ^ place);
        if moved >> 3 != 0 {
            self.descend(page, place, moved);
        }
        if let Some(fill) = self.fill {
            return fill;
        }
        let (shift, peak) = (fraction(self.leaf.coarseness), self.pixel.peak());
        let [brightness, orange, green, alpha] = from_fn(|c| self.groups[0][c][place as usize % 8]);
        let round = |value: Word| ((value + Word((1 << shift) >> 1)) >> shift).0.clamp(0, peak.into()) as u16;
        let [red, green, blue] = correlate([brightness, orange, green]).map(round);
        [red, green, blue, if self.pixel.channels == 4 { round(alpha) } else { peak }]
    }

    /// Climbs only as far as the highest bit that has `moved`, and comes down again to `place`.
    fn descend(&mut self, page: &[u8], place: u32, moved: u32) {
        let channels = self.pixel.channels;
        if moved >> 9 != 0 {
            let address = leaf_address(page, place >> 9);
            self.fill = address.is_none().then(|| fill_of(page));
            let Some(address) = address else { return };
            let known = self.leaf.coarseness;
            self.leaf = Leaf::read(page, address, self.pixel);
            if self.leaf.coarseness != known || self.steps[0][0][0] == 0 {
                self.steps = from_fn(|level| from_fn(|c| steps(self.leaf.coarseness, level, c)));
            }
        }
        for level in (0..LEVELS).rev().filter(|level| self.fill.is_none() && moved >> (3 * level + 3) != 0) {
            let group = (place as usize % 512) >> (3 * level + 3);
            for c in 0..channels {
                let mean =
                    self.groups.get(level + 1).map_or(Word(self.leaf.means[c]), |above| above[c][group % 8]);
                let details = self.leaf.bands[level][c].details(page, group, &self.steps[level][c]);
                self.groups[level][c] = merge(from_fn(|i| if i == 0 { mean } else { Word(details[i - 1]) }));
            }
        }
    }
}
