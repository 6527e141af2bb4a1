//! Where the rays of a packet run, and which part of them the clips keep.

use super::lanes::{Lanes, PACKET, Triple, dot};
use crate::backend::{Caps, END_MARGIN, View};
use fearless_simd::{Simd, prelude::*};

/// Keeping it finite keeps NaN out of a ray that runs along a face.
#[inline(always)]
fn finite_recip<S: Simd>(value: Lanes<S>) -> Lanes<S> {
    value.recip().max(-1e20).min(1e20)
}

/// A packet's rays in grid space, as [`backend::Rays`](crate::backend::Rays) defines them. Distances are in steps.
pub(super) struct Rays<S: Simd> {
    pub start: Triple<S>,
    /// From one sample to the next.
    pub stride: Triple<S>,
    /// The reciprocal of `stride`.
    pub per_unit: Triple<S>,
    /// The part of a step that is straight ahead of the camera.
    pub forward: Lanes<S>,
    /// From `start` to where they enter and leave what the planes and the sphere keep.
    pub limits: [Lanes<S>; 2],
    /// The same with the clip box.
    pub enter: Lanes<S>,
    pub leave: Lanes<S>,
    /// The factor on the colour of a solid's cap.
    pub facet: Lanes<S>,
    /// Sample 0.
    pub origin: Triple<S>,
    /// The steps that count; 0 or less for a ray that misses the volume.
    pub length: Lanes<S>,
}

impl<S: Simd> Rays<S> {
    /// Rays with no samples.
    #[inline(always)]
    pub fn none(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        let [start, stride, per_unit, origin] = [[zero; 3]; 4];
        let [forward, enter, leave, facet, length] = [zero; 5];
        Self { start, stride, per_unit, forward, limits: [zero; 2], enter, leave, facet, origin, length }
    }

    /// The packet whose first pixel is at this column and row.
    #[inline(always)]
    pub fn of_packet(simd: S, view: &View, corner: [usize; 2]) -> Self {
        let in_packet = [
            Lanes::from_fn(simd, |lane| (lane % PACKET) as f32),
            Lanes::from_fn(simd, |lane| (lane / PACKET) as f32),
        ];
        Self::of_pixels(view, each!(a in [0, 1] => in_packet[a] + corner[a] as f32))
    }

    /// The rays of the pixels in these columns and rows.
    #[inline(always)]
    pub fn of_pixels(view: &View, pixels: [Lanes<S>; 2]) -> Self {
        let simd = pixels[0].token();
        let camera = &view.rays;
        let from_middle = each!(a in [0, 1] => pixels[a] + 0.5 - camera.middle[a]);
        let [u, v] = each!(a in [0, 1] => from_middle[a] * camera.pixel[a]);
        let zero = Lanes::splat(simd, 0.0);
        let (start, direction) = if camera.is_parallel {
            ([u, v, zero], [zero, zero, zero + 1.0])
        } else {
            let forward = u.mul_add(u, v.mul_add(v, 1.0)).sqrt().recip();
            ([zero; 3], [u * forward, v * forward, forward])
        };
        Self::new(view, start, direction)
    }

    /// The rays from `offset` along a unit `direction`, both in the camera's frame.
    #[inline(always)]
    pub fn new(view: &View, offset: Triple<S>, direction: Triple<S>) -> Self {
        let camera = &view.rays;
        let [right, down, ahead] = camera.axes;
        let start = each!(a => dot(offset, [right[a], down[a], ahead[a]]) + camera.eye[a]);
        let stride = each!(a => dot(direction, [right[a], down[a], ahead[a]]));

        let zero = Lanes::splat(start[0].token(), 0.0);
        let mut from = zero;
        let mut to = zero + 1e30;
        for &[x, y, z, distance] in &camera.planes {
            let per_unit = finite_recip(dot(stride, [x, y, z]));
            let crossing = -(dot(start, [x, y, z]) + distance) * per_unit;
            let enters = per_unit.simd_gt(0.0);
            from = enters.select(from.max(crossing), from);
            to = enters.select(to, to.min(crossing));
        }
        if let Some(sphere @ [.., radius]) = camera.sphere {
            let centre = each!(a => -offset[a] + sphere[a]);
            let nearest = centre[0] * direction[0] + centre[1] * direction[1] + centre[2] * direction[2];
            let [x, y, z] = each!(a => centre[a] - direction[a] * nearest);
            let squared = -(x * x + y * y + z * z) + radius * radius;
            let half_chord = squared.max(0.0).sqrt();
            from = from.max(nearest - half_chord);
            to = squared.simd_gt(0.0).select(to.min(nearest + half_chord), zero - 1.0);
        }

        let per_unit = each!(a => finite_recip(stride[a]));
        let [enter, leave] = crossing(&start, &per_unit, &camera.corners);
        let forward = direction[2];
        let limits = [from, to];
        let facet = zero + 1.0;
        Self { start, stride, per_unit, forward, limits, enter, leave, facet, origin: start, length: zero }
            .within(view, limits)
    }

    /// The part of them between two distances from `start`.
    #[inline(always)]
    fn within(&self, view: &View, [from, to]: [Lanes<S>; 2]) -> Self {
        let enter = self.enter.max(from).min(1e12);
        let leave = self.leave.min(to);
        Self {
            limits: [self.limits[0].max(from), self.limits[1].min(to)],
            enter,
            leave,
            origin: each!(a => self.stride[a].mul_add(enter + 0.5, self.start[a])),
            length: (leave - enter - END_MARGIN).min(view.most_samples as f32),
            ..*self
        }
    }

    /// Their parts before and beyond a [notch](crate::backend::Rays::notch).
    #[inline(always)]
    pub fn around(&self, view: &View, [apex, signs]: [[f32; 3]; 2]) -> [Self; 2] {
        let far = Lanes::splat(self.enter.token(), 1e30);
        let inside = crossing(&self.start, &self.per_unit, &[apex, each!(a => apex[a] + 1e15 * signs[a])]);
        let [enter, leave] = each!(end in [0, 1] => inside[0].simd_lt(inside[1]).select(inside[end], far));
        let mut beyond = self.within(view, [leave, far]);
        for a in [2, 1, 0] {
            let is_on_face = ((-self.start[a] + apex[a]) * self.per_unit[a]).simd_eq(beyond.enter);
            beyond.facet = is_on_face.select(Lanes::splat(far.token(), Caps::FACETS[a]), beyond.facet);
        }
        [self.within(view, [-far, enter]), beyond]
    }

    /// The position of each ray's sample number `sample`.
    #[inline(always)]
    pub fn at(&self, sample: Lanes<S>) -> Triple<S> {
        each!(a => self.stride[a].mul_add(sample, self.origin[a]))
    }

    /// How far that sample lies ahead of the camera.
    #[inline(always)]
    pub fn depth(&self, sample: Lanes<S>) -> Lanes<S> {
        (self.enter + 0.5 + sample) * self.forward
    }

    /// The steps from `start` to where each ray enters a box.
    #[inline(always)]
    pub fn enters(&self, corners: &[[f32; 3]; 2]) -> Lanes<S> {
        crossing(&self.start, &self.per_unit, corners)[0]
    }

    /// The fractional sample numbers at which each ray enters and leaves a box.
    #[inline(always)]
    pub fn crossing(&self, corners: &[[f32; 3]; 2]) -> [Lanes<S>; 2] {
        crossing(&self.origin, &self.per_unit, corners)
    }
}

/// The steps from `point` to where each ray enters and leaves a box.
#[inline(always)]
fn crossing<S: Simd>(point: &Triple<S>, per_unit: &Triple<S>, corners: &[[f32; 3]; 2]) -> [Lanes<S>; 2] {
    let [low, high] = each!(side in [0, 1] => each!(a => (-point[a] + corners[side][a]) * per_unit[a]));
    let enter = each!(a => low[a].min(high[a]));
    let leave = each!(a => low[a].max(high[a]));
    [enter[0].max(enter[1]).max(enter[2]), leave[0].min(leave[1]).min(leave[2])]
}
