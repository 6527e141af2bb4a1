//! Packets of rays, and their way through the page table.

use super::{Lanes, Mask, PACKET, Triple};
use crate::backend::{Link, PageTable, View};
use fearless_simd::{Simd, i32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

/// Rounds towards zero. The signed conversion is one instruction where the unsigned one is many.
#[inline(always)]
pub(super) fn whole<S: Simd>(value: Lanes<S>) -> u32x16<S> {
    value.to_int::<i32x16<S>>().bitcast()
}

/// The lanes of `point` that are in a box, without its upper faces.
#[inline(always)]
pub(super) fn within<S: Simd>(point: &Triple<S>, [low, high]: &[[f32; 3]; 2]) -> Mask<S> {
    let [x, y, z] = each!(a => point[a].simd_ge(low[a]) & point[a].simd_lt(high[a]));
    x & y & z
}

/// The first of `lanes`, of which there must be one.
#[inline(always)]
pub(super) fn first_of<S: Simd>(lanes: Mask<S>) -> usize {
    lanes.to_bitmask().trailing_zeros() as usize % Lanes::<S>::LEN
}

/// The lattices of samples of 4 x 4 pixels, in grid space.
pub(super) struct Rays<S: Simd> {
    /// Sample 0.
    origin: Triple<S>,
    /// From one sample to the next.
    pub stride: Triple<S>,
    /// The reciprocal of `stride`.
    per_unit: Triple<S>,
    /// The steps inside the volume; 0 or less for a ray that misses it.
    pub length: Lanes<S>,
}

impl<S: Simd> Rays<S> {
    /// The packet whose first pixel is at this column and row.
    #[inline(always)]
    pub fn new(simd: S, view: &View, corner: [usize; 2]) -> Self {
        let within = [
            Lanes::from_fn(simd, |lane| (lane % PACKET) as f32),
            Lanes::from_fn(simd, |lane| (lane / PACKET) as f32),
        ];
        let [u, v] = each!(a in [0, 1] => (within[a] + (corner[a] as f32 + 0.5 - view.size[a] as f32 / 2.0)) * view.pixel);
        let shrink = u.mul_add(u, v.mul_add(v, 1.0)).sqrt().recip();
        let [right, down, ahead] = view.axes;
        let stride = each!(a => u.mul_add(right[a], v.mul_add(down[a], ahead[a])) * shrink);
        // Keeping it finite keeps NaN out of a ray that runs along a face.
        let per_unit = each!(a => stride[a].recip().max(-1e20).min(1e20));
        let eye = each!(a => Lanes::splat(simd, view.eye[a]));
        let mut rays = Self { origin: eye, stride, per_unit, length: u };
        let [enter, leave] = rays.crossing(&view.bounds);
        let enter = enter.max(0.0).min(1e12);
        rays.origin = rays.at(enter + 0.5);
        rays.length = (leave - enter).min(view.most_samples as f32);
        rays
    }

    /// The position of each ray's sample number `index`.
    #[inline(always)]
    pub fn at(&self, index: Lanes<S>) -> Triple<S> {
        each!(a => self.stride[a].mul_add(index, self.origin[a]))
    }

    /// The fractional sample numbers at which each ray enters and leaves a box.
    #[inline(always)]
    fn crossing(&self, corners: &[[f32; 3]; 2]) -> [Lanes<S>; 2] {
        let [low, high] =
            each!(side in [0, 1] => each!(a => (-self.origin[a] + corners[side][a]) * self.per_unit[a]));
        let (enter, leave) = (each!(a => low[a].min(high[a])), each!(a => low[a].max(high[a])));
        [enter[0].max(enter[1]).max(enter[2]), leave[0].min(leave[1]).min(leave[2])]
    }
}

/// The samples of a packet that lie in one page.
pub(super) struct Span<S: Simd> {
    pub page: usize,
    pub bounds: [[f32; 3]; 2],
    /// The number of each ray's first sample in it.
    pub first: Lanes<S>,
    /// Each ray's steps in it. The volume's far side may cut the last one short.
    pub steps: Lanes<S>,
}

/// A packet's progress through the pages that a pass draws.
pub(super) struct Walk<S: Simd> {
    next: Lanes<S>,
    stop: Lanes<S>,
}

impl<S: Simd> Walk<S> {
    #[inline(always)]
    pub fn new(rays: &Rays<S>, table: &PageTable) -> Self {
        let [enter, leave] = rays.crossing(&table.drawn_bounds);
        // A step to spare at each end allows for rounding, and for a last sample that is clamped into the volume.
        let stop = (leave + 1.0).min(rays.length);
        Self {
            next: (enter - 1.0).floor().max(0.0),
            stop: stop.min(if table.root.is(Link::DRAWN) { f32::MAX } else { 0.0 }),
        }
    }

    /// Whether any ray has samples left.
    #[inline(always)]
    pub fn is_unfinished(&self) -> bool {
        self.next.simd_lt(self.stop).any_true()
    }

    /// Moves the `open` rays on to the next page that is drawn, and returns what those that reach it do there.
    #[simd]
    pub fn advance(
        &mut self,
        open: Mask<S>,
        rays: &Rays<S>,
        view: &View,
        table: &PageTable,
    ) -> Option<Span<S>> {
        let per_leaf = view.blocks_per_cell / crate::backend::BLOCKS as f32;
        let eye_leaf = each!(a => (view.eye[a] * per_leaf).floor());
        loop {
            let alive = open & self.next.simd_lt(self.stop);
            if !alive.any_true() {
                return None;
            }
            // Taking the ray that has crossed the fewest faces lets the others wait for it, and enter a page together.
            let point = rays.at(self.next);
            let [x, y, z] = each!(a => ((point[a] * per_leaf).floor() - eye_leaf[a]).abs());
            let faces = alive.select(x + y + z, Lanes::splat(open.token(), f32::INFINITY));
            let (lane, first) = (first_of(faces.simd_eq(faces.reduce_min())), self.next);
            let (sample, origin, per_unit) =
                (first[lane], each!(a => rays.origin[a][lane]), each!(a => rays.per_unit[a][lane]));
            let (link, bounds) = table.find(
                Link::DRAWN,
                #[inline(always)]
                |a, split| (sample >= (split - origin[a]) * per_unit[a]) == (per_unit[a] > 0.0),
            );

            let [enter, leave] = rays.crossing(&bounds);
            let inside = alive & first.simd_ge(enter) & first.simd_lt(leave);
            self.next = inside.select(leave.ceil(), first);
            if link.is(Link::DRAWN) {
                let steps = self.next.min(rays.length) - first;
                let steps = inside.select(steps, Lanes::splat(open.token(), 0.0));
                return Some(Span { page: link.index(), bounds, first, steps });
            }
        }
    }
}
