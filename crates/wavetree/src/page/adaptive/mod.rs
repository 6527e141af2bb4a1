//! Pages of 4³ leaves, each three Haar steps deep, with fields as wide as their place needs.
//!
//! After the fill come 64 bits that say which leaves are stored, the address of each of those, and the leaves.
//! A leaf has its coarseness, the mean of each channel, and then a [`Band`] for each level and channel. A voxel
//! takes one group of seven details from each band, and a group's address is a count of bits away.
//!
//! Boxes are coded and decoded eight leaves at a time, one in each lane of a vector.

mod decode;
mod encode;
mod leaf;
mod stack;
mod transform;
mod widths;

pub(super) use decode::Decoder;
pub(crate) use encode::Aim;
pub(super) use encode::Encoder;
pub(crate) use stack::Stack;

use super::bits::{field, long};
use crate::colour::Pixel;

/// Voxels along the edge of a leaf.
pub(crate) const LEAF: usize = 8;
/// Voxels along the edge of a page.
const SIDE: usize = 32;
const VOXELS: usize = LEAF.pow(3);
const LEVELS: usize = 3;
const LANES: usize = 8;
/// The bits at which a page's list of leaves starts, and their addresses.
const PRESENCE: u32 = 64;
const ADDRESSES: u32 = 128;
const ADDRESS_BITS: u32 = 22;

/// One channel of eight leaves, in the order of [`PLACES`].
type Plane = [[i32; LANES]; VOXELS];

/// The z, y and x of each voxel of a leaf in Morton order, in which each group of the transform is evenly spaced.
static PLACES: [[u8; 3]; VOXELS] = {
    const fn every_third(bits: usize) -> u8 {
        (bits & 1 | bits >> 2 & 2 | bits >> 4 & 4) as u8
    }
    let (mut places, mut i) = ([[0; 3]; VOXELS], 0);
    while i < VOXELS {
        places[i] = [every_third(i >> 2), every_third(i >> 1), every_third(i)];
        i += 1;
    }
    places
};

/// The inverse: each voxel's place in that order, x fastest.
static MORTON: [u16; VOXELS] = {
    let (mut order, mut i) = ([0; VOXELS], 0);
    while i < VOXELS {
        let [z, y, x] = PLACES[i];
        order[(z as usize * LEAF + y as usize) * LEAF + x as usize] = i as u16;
        i += 1;
    }
    order
};

/// Where in a [`Plane`] a detail of a group is. The group's mean is where a detail before the first would be.
#[inline(always)]
fn place(level: usize, group: usize, detail: usize) -> usize {
    ((8 * group + detail + 1) << (3 * level)) % VOXELS
}

#[inline(always)]
fn clear_details(plane: &mut Plane, level: usize) {
    for group in 0..leaf::groups(level) {
        (0..7).for_each(|detail| plane[place(level, group, detail)] = [0; LANES]);
    }
}

/// The most bits in a page: a detail has up to four more than a sample, and the rest is far less than another.
pub(super) fn largest(pixel: Pixel) -> usize {
    SIDE.pow(3) * pixel.channels * (pixel.depth as usize + 6)
}

/// The number of the leaf that holds the voxel at `index` of a page.
fn leaf_number(index: [usize; 3]) -> u32 {
    index.iter().fold(0, |number, i| number * (SIDE / LEAF) + i / LEAF) as u32
}

/// The bit at which a leaf starts, unless it is all the fill.
#[inline(always)]
fn leaf_address(page: &[u8], number: u32) -> Option<u32> {
    let present = long(page, PRESENCE);
    let rank = (present & ((1 << number) - 1)).count_ones();
    (present >> number & 1 == 1).then(|| field(page, ADDRESSES + rank * ADDRESS_BITS, ADDRESS_BITS))
}
