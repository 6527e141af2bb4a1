//! Slices: fields on a plane, with segments laid over them.

use super::bricks::BrickField;
use super::integrator::Integrator;
use super::lanes::{Lanes, Mask, Rgba, Triple, dot, truncate, within};
use super::lookup::entries;
use super::rays::Rays;
use super::trilinear::Choice;
use crate::backend::{Link, MAX_CHANNELS, MISSING, SLICE_MARGIN, Technique};
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

/// Where a packet's rays meet the plane.
pub(super) struct Meeting<S: Simd> {
    /// The rays for which the clips keep that point. The others have zeros.
    pub lanes: Mask<S>,
    /// From the start of each ray.
    pub steps: Lanes<S>,
    point: Triple<S>,
    depth: Lanes<S>,
}

impl<S: Simd> Integrator<'_, S> {
    /// Colours the rays that meet the slice in a page of this pass.
    #[simd]
    pub fn slice(&mut self, _: S, field: &mut BrickField<'_, S>) {
        let meeting = self.meet_slice(&field.rays);
        if meeting.lanes.any_true() {
            let rgba = self.slice_colour(meeting.lanes, field, &meeting, Link::DRAWN);
            self.blend(rgba, rgba[3], meeting.depth);
        }
    }

    #[inline(always)]
    pub fn meet_slice(&self, rays: &Rays<S>) -> Meeting<S> {
        let [normal @ .., offset] = self.view.plane;
        let steps = -(dot(rays.start, normal) + offset) / dot(rays.stride, normal);
        let point = each!(a => rays.stride[a].mul_add(steps, rays.start[a]));
        let [low, high] = self.view.rays.corners;
        let bounds = [each!(a => low[a] - SLICE_MARGIN), each!(a => high[a] + SLICE_MARGIN)];
        let [from, to] = rays.limits;
        let is_kept = steps.simd_gt(from - SLICE_MARGIN) & steps.simd_lt(to + SLICE_MARGIN);
        let lanes = self.light.open() & is_kept & within(&point, &bounds);
        let zero = self.splat(0.0);
        let steps = lanes.select(steps, zero);
        Meeting { lanes, steps, point: each!(a => lanes.select(point[a], zero)), depth: steps * rays.forward }
    }

    /// The colour of the slice in the `lanes` of `meeting`, from the pages with `flags`. Its alpha is 1 where anything
    /// has a value, and else 0.
    #[simd]
    pub fn slice_colour(
        &self,
        lanes: Mask<S>,
        field: &mut BrickField<'_, S>,
        meeting: &Meeting<S>,
        flags: u32,
    ) -> Rgba<S> {
        let channels = &self.view.channels;
        let mut values = [self.splat(MISSING); MAX_CHANNELS];
        let mut known = Mask::splat(lanes.token(), false);
        for (index, (channel, value)) in channels.iter().zip(&mut values).enumerate() {
            if channel.technique == Technique::Slice {
                *value = field.anywhere(lanes, index, &meeting.point, flags);
                known |= value.simd_gt(MISSING);
            }
        }
        let mut rgb = self.added(lanes.token(), &values);
        for (index, channel) in channels.iter().enumerate() {
            if channel.technique != Technique::SlicedSegments {
                continue;
            }
            let code = field.codes(lanes, index, &meeting.point, flags, Choice::Nearest);
            let inside = code.simd_gt(0.0);
            let mut share = inside.select(self.splat(channel.fill), self.splat(0.0));
            if channel.outline > 0.0 && inside.any_true() {
                share = self.on_outline(inside, field, index, meeting, code).select(self.splat(1.0), share);
            }
            let colour = entries(lanes.token(), &channel.table, &truncate(code));
            rgb = each!(c => (colour[c] - rgb[c]).mul_add(share, rgb[c]));
            known |= share.simd_gt(0.0);
        }
        [rgb[0], rgb[1], rgb[2], known.select(self.splat(1.0), self.splat(0.0))]
    }

    /// Those of `lanes` that have another `code` beside them, as [`Outlines`](crate::backend::Outlines) says.
    #[inline(always)]
    fn on_outline(
        &self,
        lanes: Mask<S>,
        field: &mut BrickField<'_, S>,
        channel: usize,
        meeting: &Meeting<S>,
        code: Lanes<S>,
    ) -> Mask<S> {
        let view = self.view;
        let ahead = if view.rays.is_parallel { self.splat(1.0) } else { meeting.depth };
        let width = ahead * (view.channels[channel].outline * view.rays.pixel[0].abs());
        let width = width.min(view.outlines.widest);
        let mut same = lanes;
        for axis in view.outlines.axes {
            for side in [-1.0, 1.0] {
                let beside = each!(a => width.mul_add(side * axis[a], meeting.point[a]));
                same &= field.codes(same, channel, &beside, 0, Choice::Nearest).simd_eq(code);
            }
        }
        lanes & !same
    }
}
