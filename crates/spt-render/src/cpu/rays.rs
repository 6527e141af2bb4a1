//! Packets of rays, and their way through the page table.

use super::field::dot;
use super::{Lanes, Mask, PACKET, Triple};
use crate::backend::{END_MARGIN, Link, PageTable, View};
use fearless_simd::{Simd, i32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

/// Rounds towards zero. The signed conversion is one instruction where the unsigned one is many.
#[inline(always)]
pub(super) fn whole<S: Simd>(value: Lanes<S>) -> u32x16<S> {
    value.to_int::<i32x16<S>>().bitcast()
}

/// Keeping it finite keeps NaN out of a ray that runs along a face.
#[inline(always)]
fn finite_recip<S: Simd>(value: Lanes<S>) -> Lanes<S> {
    value.recip().max(-1e20).min(1e20)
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
    /// Where they start.
    pub start: Triple<S>,
    /// The steps from there to where they enter and leave what the planes and the sphere keep.
    pub limits: [Lanes<S>; 2],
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
        let camera = &view.rays;
        let [u, v] =
            each!(a in [0, 1] => (within[a] + (corner[a] as f32 + 0.5 - camera.middle[a])) * camera.pixel[a]);
        let ([right, down, ahead], zero) = (camera.axes, Lanes::splat(simd, 0.0));
        let (offset, slope) = if camera.is_parallel { ([u, v], [zero; 2]) } else { ([zero; 2], [u, v]) };
        let shrink = slope[0].mul_add(slope[0], slope[1].mul_add(slope[1], 1.0)).sqrt().recip();
        let stride = each!(a => slope[0].mul_add(right[a], slope[1].mul_add(down[a], ahead[a])) * shrink);
        let start = each!(a => offset[0].mul_add(right[a], offset[1].mul_add(down[a], camera.eye[a])));

        let [mut from, mut to] = [zero, Lanes::splat(simd, 1e30)];
        for &[x, y, z, distance] in &camera.planes {
            let per_unit = finite_recip(dot(stride, [x, y, z]));
            let (crossing, enters) = (-(dot(start, [x, y, z]) + distance) * per_unit, per_unit.simd_gt(0.0));
            (from, to) = (enters.select(from.max(crossing), from), enters.select(to, to.min(crossing)));
        }
        if let Some([x, y, z, radius]) = camera.sphere {
            let (centre, direction) =
                ([-offset[0] + x, -offset[1] + y, zero + z], [slope[0] * shrink, slope[1] * shrink, shrink]);
            let nearest = centre[0] * direction[0] + centre[1] * direction[1] + centre[2] * direction[2];
            let [x, y, z] = each!(a => centre[a] - direction[a] * nearest);
            let squared = -(x * x + y * y + z * z) + radius * radius;
            let half = squared.max(0.0).sqrt();
            (from, to) =
                (from.max(nearest - half), squared.simd_gt(0.0).select(to.min(nearest + half), zero - 1.0));
        }

        let per_unit = each!(a => finite_recip(stride[a]));
        let mut rays = Self { start, limits: [from, to], origin: start, stride, per_unit, length: zero };
        let [enter, leave] = rays.crossing(&camera.corners);
        let (enter, leave) = (enter.max(from).min(1e12), leave.min(to));
        rays.origin = rays.at(enter + 0.5);
        rays.length = (leave - enter - END_MARGIN).min(view.most_samples as f32);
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
        let eye_leaf = each!(a => (view.rays.viewpoint[a] * per_leaf).floor());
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
