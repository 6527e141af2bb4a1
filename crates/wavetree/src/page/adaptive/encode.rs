//! Coding pages, eight leaves at a time.

use super::super::bits::BitWriter;
use super::super::{Coded, Cubes, Loss, begin};
use super::decode::{Planes, each_group, reconstruct};
use super::leaf::{Codes, EXACT, Leaf, fraction, groups, steps};
use super::transform::{decorrelate, split};
use super::widths::quantise;
use super::{
    ADDRESS_BITS, ADDRESSES, LANES, LEAF, LEVELS, MORTON, PLACES, SIDE, VOXELS, largest, leaf_number,
};
use crate::colour::{Pixel, commonest};
use crate::{Colour, ColourRange};
use fearless_simd::{Level, dispatch, f32x8, i32x8, mask32x8, prelude::*};
use fearless_simd_macros::simd;
use spt_core::{Region, vectorized};
use std::array::from_fn;

/// What a bit is worth in squared steps, when the mean error counts and when the largest does.
const PRICE_FOR_MEAN: f32 = 0.14;
const PRICE_FOR_MAX: f32 = 0.04;
/// So little that all the bits of a band are worth less than an error of 1.
const PRICE_FOR_EXACT: f32 = 1e-5;

/// How much a page may lose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Aim {
    /// No leaf is coarser. Some round it up and some down, so that the error changes smoothly.
    pub coarseness: f32,
    pub max_error: Option<u16>,
}

impl Aim {
    /// Any finer coding takes more bits than an exact one.
    pub const FINEST: f32 = 10.0;
    /// Here a step spans the whole range of 16 bits.
    pub const COARSEST: f32 = 152.0;

    /// The coarseness whose orthonormal step is `step`.
    pub fn coarseness_of(step: f64) -> f32 {
        // Rounded, since platforms differ in the last bit of a logarithm.
        ((8.0 + 8.0 * step.log2()) * 16.0).round() as f32 / 16.0
    }

    fn limited(self, coarseness: f32) -> u8 {
        let coarseness = coarseness.min(self.coarseness).min(Self::COARSEST);
        if coarseness < Self::FINEST { EXACT } else { coarseness.round() as u8 }
    }

    fn price(self, coarseness: u8) -> f32 {
        match coarseness {
            EXACT => PRICE_FOR_EXACT,
            _ if coarseness < self.limited(f32::MAX) => PRICE_FOR_MAX,
            _ => PRICE_FOR_MEAN,
        }
    }
}

/// Up to eight leaves, and how they were last coded.
struct Batch {
    len: usize,
    /// In Morton order.
    source: Box<[[Colour; LANES]; VOXELS]>,
    /// How much of each is inside the volume, along z, y and x.
    extents: [[i32; LANES]; 3],
    planes: Planes,
    /// By level and channel.
    codes: [[Vec<Codes>; 4]; LEVELS],
    leaves: [Leaf; LANES],
    losses: [Loss; LANES],
    range: ColourRange,
}

impl Default for Batch {
    fn default() -> Self {
        Self {
            len: 0,
            source: bytemuck::zeroed_box(),
            extents: Default::default(),
            planes: Planes::default(),
            codes: from_fn(|level| from_fn(|_| vec![Codes::default(); groups(level)])),
            leaves: Default::default(),
            losses: Default::default(),
            range: ColourRange::EMPTY,
        }
    }
}

impl Batch {
    fn push(&mut self, cube: &[Colour; VOXELS], extent: [usize; 3]) {
        let lane = self.len % LANES;
        for (&at, &voxel) in MORTON.iter().zip(cube) {
            self.source[usize::from(at) % VOXELS][lane] = voxel;
        }
        (0..3).for_each(|a| self.extents[a][lane] = extent[a] as i32);
        self.len += 1;
    }

    /// Whether each leaf has the voxel `at`.
    #[inline(always)]
    fn holds<S: Simd>(&self, simd: S, at: usize) -> mask32x8<S> {
        let [z, y, x] = PLACES[at].map(i32::from);
        i32x8::load_array(simd, self.extents[0]).simd_gt(z)
            & i32x8::load_array(simd, self.extents[1]).simd_gt(y)
            & i32x8::load_array(simd, self.extents[2]).simd_gt(x)
    }

    /// The components of the voxel `at` of each leaf.
    #[inline(always)]
    fn components<S: Simd>(&self, simd: S, at: usize) -> [i32x8<S>; 4] {
        let [first, second]: [[i32; LANES]; 2] = bytemuck::cast(self.source[at]);
        let (rg, ba) = i32x8::load_array(simd, first).deinterleave(i32x8::load_array(simd, second));
        let halves = [rg & 0xffff, (rg >> 16) & 0xffff, ba & 0xffff, (ba >> 16) & 0xffff];
        if cfg!(target_endian = "little") { halves } else { [halves[1], halves[0], halves[3], halves[2]] }
    }

    /// Codes each leaf as coarsely as `aim` allows.
    fn code(&mut self, pixel: Pixel, aim: Aim) {
        self.extents.iter_mut().for_each(|extents| extents[self.len..].fill(0));
        let mut chosen = [aim.limited(f32::MAX); LANES];
        if let Some(limit) = aim.max_error.filter(|_| chosen[0] != EXACT) {
            // Each lane searches four octaves by halves, from a step that nearly always serves.
            let start = Aim::coarseness_of(0.5 * (f64::from(limit) + 0.5)).max(Aim::FINEST - 2.0);
            let mut passed = [start.round(); LANES];
            chosen = [EXACT; LANES];
            for stride in [16.0, 8.0, 4.0, 2.0] {
                let tried = passed.map(|coarseness| aim.limited(coarseness + stride));
                dispatch!(Level::new(), simd => attempt(simd, self, pixel, aim, tried));
                for lane in (0..LANES).filter(|&lane| self.losses[lane].max_error <= limit) {
                    passed[lane] += stride;
                    chosen[lane] = tried[lane];
                }
            }
        }
        dispatch!(Level::new(), simd => attempt(simd, self, pixel, aim, chosen));
    }

    #[inline(always)]
    fn write(&self, lane: usize, pixel: Pixel, writer: &mut BitWriter) {
        let leaf = &self.leaves[lane % LANES];
        leaf.write_head(writer, pixel);
        for level in (0..LEVELS).rev() {
            for (band, codes) in leaf.bands[level].iter().zip(&self.codes[level][..pixel.channels]) {
                band.write(writer, level, codes, lane % LANES);
            }
        }
    }
}

/// Codes each leaf with its `coarseness`, decodes it again, and measures what it has lost.
#[simd]
fn attempt<S: Simd>(simd: S, batch: &mut Batch, pixel: Pixel, aim: Aim, coarseness: [u8; LANES]) {
    let fractions = coarseness.map(|coarseness| fraction(coarseness) as i32);
    let none = i32x8::splat(simd, 0);
    let shift = i32x8::load_array(simd, fractions);
    for at in 0..VOXELS {
        let [red, green, blue, alpha] = batch.components(simd, at);
        let [brightness, orange, green] = decorrelate([red << shift, green << shift, blue << shift]);
        for (plane, value) in batch.planes.0.iter_mut().zip([brightness, orange, green, alpha << shift]) {
            plane[at] = value.to_array();
        }
    }
    let is_whole = batch.extents == [[LEAF as i32; LANES]; 3];
    for c in 0..pixel.channels {
        for level in 0..LEVELS {
            each_group(simd, &mut batch.planes.0[c], level, split);
        }
        // A group beyond the edge of the volume needs no details. Its first voxel is where it keeps its mean.
        for at in (1..VOXELS).filter(|_| !is_whole) {
            let exists = batch.holds(simd, at & !(7 << (at.trailing_zeros() / 3 * 3)));
            let detail = &mut batch.planes.0[c][at];
            *detail = exists.select(i32x8::load_array(simd, *detail), none).to_array();
        }
        for level in 0..LEVELS {
            let steps = coarseness.map(|q| steps(q, level, c));
            let prices = coarseness.map(|q| aim.price(q));
            let bands =
                quantise(simd, &mut batch.planes.0[c], &mut batch.codes[level][c], level, &steps, prices);
            batch.leaves.iter_mut().zip(bands).for_each(|(leaf, band)| leaf.bands[level][c] = band);
        }
        for (lane, leaf) in batch.leaves.iter_mut().enumerate() {
            let mean = &mut batch.planes.0[c][0][lane];
            let dropped = fractions[lane] / 2;
            *mean = (*mean + ((1 << dropped) >> 1)) >> dropped << dropped;
            leaf.coarseness = coarseness[lane];
            leaf.means[c] = *mean;
        }
    }
    reconstruct(simd, &mut batch.planes.0, pixel, fractions);

    let mut squares = f32x8::splat(simd, 0.0);
    let mut worst = none;
    let mut lows = [none + 0xffff; 4];
    let mut highs = [none; 4];
    for at in 0..VOXELS {
        let exists = batch.holds(simd, at);
        let source = batch.components(simd, at);
        let inside = exists.select(none + 0xffff, none);
        let mut sum = f32x8::splat(simd, 0.0);
        for c in 0..4 {
            let decoded = i32x8::load_array(simd, batch.planes.0[c][at]);
            let error = (decoded - source[c]).abs() & inside;
            let real: f32x8<S> = error.to_float();
            sum += real * real;
            worst = worst.max(error);
            lows[c] = lows[c].min(decoded | (inside ^ 0xffff));
            highs[c] = highs[c].max(decoded & inside);
        }
        squares += sum;
    }
    batch.losses =
        from_fn(|lane| Loss { squared_error: squares[lane].into(), max_error: worst[lane] as u16 });
    batch.range = ColourRange {
        min: from_fn(|c| lows[c].reduce_min() as u16),
        max: from_fn(|c| highs[c].reduce_max() as u16),
    };
}

#[derive(Default)]
pub(in crate::page) struct Encoder {
    batch: Batch,
    /// The leaves of the page in hand.
    cubes: Vec<[Colour; VOXELS]>,
}

impl Encoder {
    /// Copies out the leaves at `corners`, and returns the colour of each that has only one.
    fn gather(&mut self, voxels: Cubes<'_>, corners: &[[usize; 3]]) -> Vec<Option<Colour>> {
        self.cubes.resize(self.cubes.len().max(corners.len()), [[0; 4]; VOXELS]);
        let mut uniform = Vec::with_capacity(corners.len());
        vectorized(
            #[inline(always)]
            || {
                for (cube, &corner) in self.cubes.iter_mut().zip(corners) {
                    voxels.copy(corner, LEAF, cube);
                    uniform.push((cube[1..] == cube[..VOXELS - 1]).then_some(cube[0]));
                }
            },
        );
        uniform
    }

    /// Codes the gathered leaves of the `chosen` numbers, and shows `each` every batch.
    fn code(
        &mut self,
        voxels: Cubes<'_>,
        corners: &[[usize; 3]],
        chosen: &[usize],
        aim: Aim,
        mut each: impl FnMut(&Batch),
    ) {
        for (numbers, sixteenths) in
            chosen.chunks(LANES).zip([-1, 5, -5, 1, -7, 7, -3, 3i8].into_iter().cycle())
        {
            self.batch.len = 0;
            numbers.iter().for_each(|&n| self.batch.push(&self.cubes[n], voxels.inside(corners[n], LEAF)));
            self.batch
                .code(voxels.pixel, Aim { coarseness: aim.coarseness + f32::from(sixteenths) / 16.0, ..aim });
            each(&self.batch);
        }
    }

    pub fn squared_error(&mut self, voxels: Cubes<'_>, corners: &[[usize; 3]], aim: Aim) -> f64 {
        let uniform = self.gather(voxels, corners);
        let mut loss = Loss::default();
        let chosen: Vec<usize> = (0..corners.len()).filter(|&n| uniform[n].is_none()).collect();
        self.code(voxels, corners, &chosen, aim, |batch| {
            batch.losses.iter().for_each(|&lane| loss.add(lane))
        });
        loss.squared_error
    }

    pub fn encode(
        &mut self,
        voxels: Cubes<'_>,
        corner: [usize; 3],
        aim: Aim,
        writer: &mut BitWriter,
    ) -> Coded {
        let within: Vec<_> =
            Region::whole(voxels.inside(corner, SIDE)).tiles([LEAF; 3]).map(|leaf| leaf.start).collect();
        let corners: Vec<_> = within.iter().map(|leaf| from_fn(|a| corner[a] + leaf[a])).collect();
        let uniform = self.gather(voxels, &corners);
        let fill = commonest(uniform.iter().flatten().copied().collect());
        let stored: Vec<usize> =
            (0..corners.len()).filter(|&n| fill.is_none() || uniform[n] != fill).collect();

        begin(writer, largest(voxels.pixel), fill.unwrap_or(self.cubes[0][0]));
        writer.put_long(stored.iter().map(|&n| 1 << leaf_number(within[n])).sum());
        stored.iter().for_each(|_| writer.put(0, ADDRESS_BITS));
        let mut range = fill.map_or(ColourRange::EMPTY, ColourRange::of);
        let mut loss = Loss::default();
        let mut addresses = Vec::with_capacity(stored.len());
        self.code(voxels, &corners, &stored, aim, |batch| {
            range = range.union(batch.range);
            for lane in 0..batch.len {
                addresses.push(writer.position());
                loss.add(batch.losses[lane]);
                vectorized(
                    #[inline(always)]
                    || batch.write(lane, voxels.pixel, writer),
                );
            }
        });
        (0..)
            .zip(addresses)
            .for_each(|(rank, address)| writer.patch(ADDRESSES + rank * ADDRESS_BITS, address));
        Coded { bytes: writer.finish(), range, loss }
    }
}
