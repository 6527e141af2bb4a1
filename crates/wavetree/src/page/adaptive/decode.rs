//! Decoding boxes, eight leaves at a time.

use super::super::bits::window;
use super::super::fill_of;
use super::leaf::{Band, Leaf, fraction, groups, steps};
use super::transform::{correlate, merge};
use super::{
    LANES, LEAF, LEVELS, MORTON, Plane, SIDE, VOXELS, clear_details, leaf_address, leaf_number, place,
};
use crate::Colour;
use crate::colour::Pixel;
use fearless_simd::{Level, dispatch, i32x8, prelude::*, u32x8};
use fearless_simd_macros::simd;
use spt_core::Region;
use std::array::from_fn;

/// Room for the four channels of eight leaves.
pub(super) struct Planes(pub Box<[Plane; 4]>);

impl Default for Planes {
    fn default() -> Self {
        Self(bytemuck::zeroed_box())
    }
}

/// Applies `step` to each group of `level`, in place.
#[inline(always)]
pub(super) fn each_group<S: Simd>(
    simd: S,
    plane: &mut Plane,
    level: usize,
    step: impl Fn([i32x8<S>; 8]) -> [i32x8<S>; 8],
) {
    let stride = 1 << (3 * level);
    for group in plane.chunks_exact_mut(8 * stride) {
        let mut values = [i32x8::splat(simd, 0); 8];
        for (i, value) in values.iter_mut().enumerate() {
            *value = i32x8::load_array(simd, group[i * stride]);
        }
        for (i, value) in step(values).iter().enumerate() {
            group[i * stride] = value.to_array();
        }
    }
}

/// Turns the coefficients of eight leaves, whose arithmetic has `fractions`, into red, green, blue and alpha.
#[simd]
pub(super) fn reconstruct<S: Simd>(simd: S, planes: &mut [Plane; 4], pixel: Pixel, fractions: [i32; LANES]) {
    for plane in &mut planes[..pixel.channels] {
        for level in (0..LEVELS).rev() {
            each_group(simd, plane, level, merge);
        }
    }
    let shift = i32x8::load_array(simd, fractions);
    let peak = i32::from(pixel.peak());
    let half = (i32x8::splat(simd, 1) << shift) >> 1;
    let [first, second, third, alpha] = planes;
    for at in 0..VOXELS {
        let mixed = [
            i32x8::load_array(simd, first[at]),
            i32x8::load_array(simd, second[at]),
            i32x8::load_array(simd, third[at]),
        ];
        let [red, green, blue] = correlate(mixed);
        first[at] = ((red + half) >> shift).max(0).min(peak).to_array();
        second[at] = ((green + half) >> shift).max(0).min(peak).to_array();
        third[at] = ((blue + half) >> shift).max(0).min(peak).to_array();
        alpha[at] = match pixel.channels {
            4 => ((i32x8::load_array(simd, alpha[at]) + half) >> shift).max(0).min(peak).to_array(),
            _ => [peak; LANES],
        };
    }
}

#[derive(Default)]
pub(in crate::page) struct Decoder {
    planes: Planes,
}

impl Decoder {
    /// Decodes the leaves that `wanted` touches into their places in `out`, a whole page.
    pub fn decode(&mut self, pixel: Pixel, page: &[u8], wanted: Region, out: &mut [Colour]) {
        let fill = fill_of(page);
        let mut stored = Vec::with_capacity(64);
        for corner in wanted.tiles([LEAF; 3]).map(|part| part.start.map(|i| i / LEAF * LEAF)) {
            let first = (corner[0] * SIDE + corner[1]) * SIDE + corner[2];
            match leaf_address(page, leaf_number(corner)) {
                Some(address) => stored.push((address, first)),
                None => (0..LEAF * LEAF).for_each(|row| out[first + row_start(row)..][..LEAF].fill(fill)),
            }
        }
        for batch in stored.chunks(LANES) {
            dispatch!(Level::new(), simd => decode_batch(simd, &mut self.planes.0, pixel, page, batch, out));
        }
    }
}

/// The low and high words of the [`window`] at each lane's address.
#[inline(always)]
fn windows<S: Simd>(simd: S, page: &[u8], at: u32x8<S>) -> (u32x8<S>, u32x8<S>) {
    let mut halves = [[0; LANES]; 2];
    for (lane, at) in at.to_array().into_iter().enumerate() {
        let bits = window(page, at);
        halves[0][lane] = bits as u32;
        halves[1][lane] = (bits >> 32) as u32;
    }
    (u32x8::load_array(simd, halves[0]), u32x8::load_array(simd, halves[1]))
}

/// Puts the details of one band of each leaf in `plane`, as [`Band::details`] gives them.
#[simd]
fn unpack<S: Simd>(
    simd: S,
    page: &[u8],
    bands: [&Band; LANES],
    level: usize,
    steps: &[[i32; 7]; LANES],
    plane: &mut Plane,
) {
    if bands.iter().all(|band| band.is_empty()) {
        return clear_details(plane, level);
    }
    let none = u32x8::splat(simd, 0);
    let mut widths = [none; 7];
    let mut step = [none; 7];
    for detail in 0..7 {
        widths[detail] = u32x8::load_array(simd, from_fn(|lane| bands[lane].widths[detail].into()));
        step[detail] = u32x8::load_array(simd, from_fn(|lane| steps[lane][detail] as u32));
    }
    let dropped = u32x8::load_array(simd, bands.map(Band::dropped));
    let loud = [
        u32x8::load_array(simd, bands.map(|band| band.loud as u32)),
        u32x8::load_array(simd, bands.map(|band| (band.loud >> 32) as u32)),
    ];
    let mut at = u32x8::load_array(simd, bands.map(|band| band.start));
    let is_wide = bands.iter().any(|band| band.is_wide());
    for group in 0..groups(level) {
        let less = (loud[group / 32] & (1 << (group % 32))).simd_eq(0).select(dropped, none);
        let (mut low, mut high) = windows(simd, page, at);
        for detail in 0..7 {
            if is_wide {
                (low, high) = windows(simd, page, at);
            }
            let width = widths[detail].max(less) - less;
            let levels = (none + 1) << width;
            let code = low & (levels - 1);
            let twice = ((code + code + 1 - levels) * step[detail]).bitcast::<i32x8<S>>();
            plane[place(level, group, detail)] = (twice >> 1).to_array();
            low = low >> width | (high << 1) << (31 - width);
            high >>= width;
            at += width;
        }
    }
}

/// Decodes up to eight leaves, each given by its address and the place in `out` of its first voxel.
#[simd]
fn decode_batch<S: Simd>(
    simd: S,
    planes: &mut [Plane; 4],
    pixel: Pixel,
    page: &[u8],
    batch: &[(u32, usize)],
    out: &mut [Colour],
) {
    let mut leaves = [Leaf::default(); LANES];
    for (leaf, &(address, _)) in leaves.iter_mut().zip(batch) {
        *leaf = Leaf::read(page, address, pixel);
    }
    for (c, plane) in planes[..pixel.channels].iter_mut().enumerate() {
        plane[0] = from_fn(|lane| leaves[lane].means[c]);
        for level in 0..LEVELS {
            let steps = from_fn(|lane| steps(leaves[lane].coarseness, level, c));
            unpack(simd, page, from_fn(|lane| &leaves[lane].bands[level][c]), level, &steps, plane);
        }
    }
    reconstruct(simd, planes, pixel, from_fn(|lane| fraction(leaves[lane].coarseness) as i32));
    // A row at a time, since the slices of a page would push each other out of the cache.
    for (row, places) in MORTON.as_chunks::<LEAF>().0.iter().enumerate() {
        let mut voxels = [[[0u32; 2]; LANES]; LEAF];
        for (voxels, &at) in voxels.iter_mut().zip(places) {
            let [red, green, blue, alpha] =
                from_fn(|c| i32x8::load_array(simd, planes[c][usize::from(at) % VOXELS]));
            let (low, high) = (red | green << 16).interleave(blue | alpha << 16);
            *voxels = bytemuck::cast([low.to_array(), high.to_array()]);
        }
        for (lane, &(_, first)) in batch.iter().enumerate().take(LANES) {
            for (voxel, lanes) in out[first + row_start(row)..][..LEAF].iter_mut().zip(&voxels) {
                let [rg, ba] = lanes[lane];
                *voxel = [rg as u16, (rg >> 16) as u16, ba as u16, (ba >> 16) as u16];
            }
        }
    }
}

/// How far a row of a leaf is from its first, in a page.
fn row_start(row: usize) -> usize {
    (row / LEAF * SIDE + row % LEAF) * SIDE
}
