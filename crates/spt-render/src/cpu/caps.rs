//! The faces that clips cut, as [`Caps`] describes them.

use super::bricks::BrickField;
use super::composite::{alpha, is_known};
use super::field::Field;
use super::integrator::Integrator;
use super::lanes::{Lanes, Mask, Rgba, saturate};
use super::lookup::classify;
use crate::backend::{Caps, ColourView, LAST_ENTRY, MISSING, Technique};
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

impl<S: Simd> Integrator<'_, S> {
    /// Blends the cap of each ray that starts on a cut face in the segment that `field` is in.
    #[simd]
    pub fn cap(&mut self, simd: S, field: &mut BrickField<'_, S>, caps: &Caps) {
        let rays = &field.rays;
        let starts_here = field.segment.first.simd_eq(0.0) & field.segment.steps.simd_gt(0.0);
        let is_cut = rays.enter.simd_gt(rays.enters(&self.view.bounds))
            & (rays.enter * rays.forward).simd_gt(caps.near);
        let lanes = starts_here & is_cut;
        if !lanes.any_true() {
            return;
        }
        let rgba = match &self.view.colour {
            Some(colour) => self.cap_of_colours(lanes, field, colour, caps),
            None => self.cap_of_fields(lanes, field, caps),
        };
        let first = self.splat(0.0);
        let rgba = self.shadowed(rgba, &field.rays, first);
        self.blend(rgba, lanes.select(Lanes::splat(simd, 1.0), first), field.rays.depth(first));
    }

    #[inline(always)]
    fn first_value(&self, lanes: Mask<S>, field: &mut BrickField<'_, S>, channel: usize) -> Lanes<S> {
        let mut value = [self.splat(MISSING)];
        field.probe(lanes, channel, self.splat(0.0), &mut value);
        value[0]
    }

    #[simd]
    fn cap_of_fields(&self, lanes: Mask<S>, field: &mut BrickField<'_, S>, caps: &Caps) -> Rgba<S> {
        let channels = &self.view.channels;
        let mut sum = [self.splat(0.0); 4];
        let mut opacity = self.splat(0.0);
        for (index, channel) in channels.iter().enumerate() {
            let is_capped = matches!(
                channel.technique,
                Technique::Composite | Technique::Surface | Technique::SolidSegments
            );
            if !is_capped || field.brick(index).occupancy == [0; 2] {
                continue;
            }
            let value = self.first_value(lanes, field, index);
            let mut rgba = classify(value, &channel.table);
            if let Some(other) = channel.coloured_by {
                rgba = self.recoloured(lanes & value.simd_gt(MISSING), field, other, self.splat(0.0), rgba);
            }
            let gain = if channel.technique == Technique::Composite {
                rgba[3].max(caps.steps.recip()).recip()
            } else if channel.technique == Technique::SolidSegments {
                rgba = self.segment_entries(
                    lanes & value.simd_ge(channel.levels[0]),
                    field,
                    index,
                    self.splat(0.0),
                );
                self.splat(1.0)
            } else {
                let is_inside = value.simd_le(channel.outside[0]) | value.simd_ge(channel.outside[1]);
                is_inside.select(self.splat(1.0), self.splat(0.0))
            };
            if channel.technique != Technique::Composite {
                each!(c => rgba[c] *= field.rays.facet);
            }
            sum = each!(c in [0, 1, 2, 3] => rgba[c].mul_add(gain, sum[c]));
            opacity = (-opacity + 1.0).mul_add(rgba[3] * gain, opacity);
        }
        let share = opacity / sum[3].max(f32::MIN_POSITIVE);
        let [r, g, b] = each!(c => sum[c] * share);
        [r, g, b, opacity]
    }

    #[simd]
    fn cap_of_colours(
        &self,
        lanes: Mask<S>,
        field: &mut BrickField<'_, S>,
        colour: &ColourView,
        caps: &Caps,
    ) -> Rgba<S> {
        let channels = &self.view.channels;
        let mut values = [self.splat(LAST_ENTRY); 4];
        for (channel, value) in values[..channels.len()].iter_mut().enumerate() {
            *value = self.first_value(lanes, field, channel);
        }
        let of_a_step = classify(alpha(colour, values) * LAST_ENTRY, &channels[0].table)[3];
        let opacity =
            is_known(each!(c => values[c])).select(saturate(of_a_step * caps.steps), self.splat(0.0));
        let [r, g, b] = each!(c => saturate(values[c] * LAST_ENTRY.recip()) * opacity);
        [r, g, b, opacity]
    }
}
