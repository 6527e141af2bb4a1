//! Channels with different techniques on one ray, as [`View::is_mixed`](crate::backend::View::is_mixed) describes it.

use super::bricks::BrickField;
use super::field::{Batch, Field};
use super::integrator::Integrator;
use super::lanes::{Lanes, Mask, Rgba, truncate};
use super::light::lit;
use super::lookup::{classify, entries};
use super::surfaces::ROWS;
use super::trilinear::Choice;
use crate::backend::{LAST_ENTRY, MAX_CHANNELS, MISSING, Technique};
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

impl<S: Simd> Integrator<'_, S> {
    /// Takes the rays through the segment that `field` is in, as far as the first thing that is opaque.
    #[simd]
    pub fn mix(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        let channels = &self.view.channels;
        let has_slice = channels.iter().any(|channel| channel.technique.is_on_plane());
        let has_volume = channels.iter().any(|channel| channel.technique.is_volume());
        let meeting = self.meet_slice(&field.rays);
        let on_plane = meeting.steps - field.rays.enter - 0.5;
        while let Some(batch) = field.next_visible_rows(self.light.open(), ROWS) {
            let mut crossings = self.nearest_crossings(field, &batch);
            let end = batch.first + batch.steps.ceil().min(batch.rows as f32);
            let is_near = on_plane.simd_ge(batch.first - 1.0) & on_plane.simd_lt(end.min(crossings.sample));
            let lanes = meeting.lanes & batch.steps.simd_gt(0.0) & is_near;
            let mut slice = [self.splat(0.0); 4];
            if has_slice && lanes.any_true() {
                slice = self.slice_colour(lanes, field, &meeting, 0);
            }
            let is_sliced = slice[3].simd_gt(0.0);
            crossings.owner = is_sliced.select(self.splat(f32::MAX), crossings.owner);

            if has_volume {
                self.mix_volumes(simd, field, &batch, is_sliced.select(on_plane, crossings.sample));
            }
            if is_sliced.any_true() {
                self.blend(slice, slice[3], field.rays.depth(on_plane));
            }
            if crossings.owner.simd_lt(f32::MAX).any_true() {
                self.shade_surfaces(simd, field, &crossings);
            }
        }
    }

    /// Blends the samples of `batch` that lie before the sample number `stop`.
    #[simd]
    fn mix_volumes(&mut self, _: S, field: &mut BrickField<'_, S>, batch: &Batch<S>, stop: Lanes<S>) {
        let channels = &self.view.channels;
        let mut values = [[self.splat(MISSING); ROWS]; MAX_CHANNELS];
        let mut is_read = [false; MAX_CHANNELS];
        field.aim(batch);
        for (index, channel) in channels.iter().enumerate() {
            is_read[index] = channel.technique.is_volume() && field.brick(index).occupancy != [0; 2];
            if is_read[index] {
                field.read(index, &mut values[index][..batch.rows]);
            }
        }
        for row in 0..batch.rows {
            let sample = batch.first + row as f32;
            let steps = (batch.steps - row as f32).min(stop - sample);
            let depth = field.rays.depth(sample);
            let mut sum = [self.splat(0.0); 4];
            let mut opacity = self.splat(0.0);
            for (index, values) in values.iter().enumerate() {
                if is_read[index] && channels[index].technique != Technique::Projection {
                    let rgba = self.cloud_sample(field, index, sample, steps, values[row]);
                    sum = each!(c in [0, 1, 2, 3] => sum[c] + rgba[c]);
                    opacity = (-opacity).mul_add(rgba[3], opacity + rgba[3]);
                }
            }
            let share = opacity / sum[3].max(f32::MIN_POSITIVE);
            let [r, g, b] = each!(c => sum[c] * share);
            self.blend(self.shadowed([r, g, b, opacity], &field.rays, sample), steps, depth);
            for (index, values) in values.iter().enumerate() {
                if is_read[index] && channels[index].technique == Technique::Projection {
                    self.raise_maximum(steps.simd_gt(0.0), index, values[row], depth);
                }
            }
        }
    }

    /// One step through a composited channel or translucent segments, where their value is `value`.
    #[inline(always)]
    fn cloud_sample(
        &self,
        field: &mut BrickField<'_, S>,
        index: usize,
        sample: Lanes<S>,
        steps: Lanes<S>,
        value: Lanes<S>,
    ) -> Rgba<S> {
        let channel = &self.view.channels[index];
        let rgba = if channel.technique == Technique::Composite {
            classify(value, &channel.table)
        } else {
            let entries = self.segment_entries(self.seen(steps, value), field, index, sample);
            each!(c in [0, 1, 2, 3] => entries[c] * (value.max(0.0) * LAST_ENTRY.recip()))
        };
        let seen = self.seen(steps, rgba[3]);
        match &self.view.lighting {
            Some(lighting) if channel.relief > 0.0 && seen.any_true() => {
                lit(lighting, field.gradient(seen, index, sample, value), rgba)
            }
            _ => rgba,
        }
    }

    /// Where `value` is a projection's largest so far, adds what takes its veil from the last such value to this one.
    #[inline(always)]
    fn raise_maximum(&mut self, lanes: Mask<S>, index: usize, value: Lanes<S>, depth: Lanes<S>) {
        let last = self.maxima[index];
        let is_higher = lanes & value.simd_gt(last);
        if is_higher.any_true() {
            let table = &self.view.channels[index].table;
            self.maxima[index] = is_higher.select(value, last);
            let from = classify(last, table);
            let to = classify(self.maxima[index], table);
            let gain = (-from[3] + 1.0).recip();
            self.blend(each!(c in [0, 1, 2, 3] => (to[c] - from[c]) * gain), self.splat(1.0), depth);
        }
    }

    /// The entries of the segments around the `lanes` of `sample`, and zeros in the other lanes.
    #[simd]
    pub fn segment_entries(
        &self,
        lanes: Mask<S>,
        field: &mut BrickField<'_, S>,
        channel: usize,
        sample: Lanes<S>,
    ) -> Rgba<S> {
        let point = field.rays.at(sample);
        let codes = field.codes(lanes, channel, &point, 0, Choice::NearestDrawn);
        entries(lanes.token(), &self.view.channels[channel].table, &truncate(codes))
    }
}
