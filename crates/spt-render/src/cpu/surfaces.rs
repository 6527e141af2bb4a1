//! Surfaces: where a field crosses an iso value, and where a ray enters solid segments.

use super::bricks::BrickField;
use super::field::{BATCH, Batch, Field};
use super::integrator::Integrator;
use super::lanes::{Lanes, Mask, Rgba};
use super::light::lit;
use super::lookup::classify;
use crate::backend::{MISSING, Technique};
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

/// The most rows in which crossings are looked for at once. There is one more sample on either side.
pub(super) const ROWS: usize = BATCH - 2;

/// The nearest crossing of each ray of a packet. All three are `f32::MAX` for a ray that has none.
pub(super) struct Crossings<S: Simd> {
    /// Its fractional sample number.
    pub sample: Lanes<S>,
    /// Its channel's place in the view.
    pub owner: Lanes<S>,
    /// Its iso value. For segments, the number of the first sample inside.
    level: Lanes<S>,
}

impl<S: Simd> Integrator<'_, S> {
    /// Stops each ray at its first crossing of an iso value, on either side of a sample in the segment.
    #[simd]
    pub fn find_surface(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        while let Some(batch) = field.next_visible_rows(self.light.open(), ROWS) {
            let crossings = self.nearest_crossings(field, &batch);
            if crossings.owner.simd_lt(f32::MAX).any_true() {
                self.shade_surfaces(simd, field, &crossings);
            }
        }
    }

    /// The crossings on either side of the samples of `batch`.
    #[inline(always)]
    pub fn nearest_crossings(&mut self, field: &mut BrickField<'_, S>, batch: &Batch<S>) -> Crossings<S> {
        let before = batch.first - 1.0;
        let end = batch.first + batch.steps;
        let lanes = self.light.open() & batch.steps.simd_gt(0.0);
        let zero = self.splat(0.0);
        // The distance is in steps from `before`.
        let [mut nearest, mut owner, mut crossed] = [self.splat(f32::MAX); 3];
        for (index, channel) in self.view.channels.iter().enumerate() {
            if !channel.technique.is_surface() || field.brick(index).occupancy == [0; 2] {
                continue;
            }
            let place = self.splat(index as f32);
            let values = &mut self.values[..batch.rows + 2];
            field.probe(lanes, index, before, values);
            // A ray comes from outside any solid, so one that is cut shows its face.
            let is_solid = channel.technique == Technique::SolidSegments;
            if is_solid {
                values[0] = before.simd_ge(0.0).select(values[0], zero);
                for value in values.iter_mut() {
                    *value = value.max(0.0);
                }
            }
            let earliest = if is_solid { -1.0 } else { 0.0 };
            for (row, &[a, b]) in values.array_windows().enumerate() {
                let start = before + row as f32;
                let in_ray = start.simd_ge(earliest) & (start + 1.0).simd_lt(field.rays.length);
                let valid = lanes & in_ray & start.simd_lt(end) & a.min(b).simd_gt(MISSING);
                for &level in &channel.levels {
                    let distance = (-a + level) / (b - a) + row as f32;
                    let hit = valid & (a.simd_ge(level) ^ b.simd_ge(level)) & distance.simd_lt(nearest);
                    nearest = hit.select(distance, nearest);
                    owner = hit.select(place, owner);
                    crossed = hit.select(if is_solid { start + 1.0 } else { zero + level }, crossed);
                }
            }
        }
        Crossings { sample: before + nearest, owner, level: crossed }
    }

    /// Ends the rays that have one of these `crossings`.
    #[simd]
    pub fn shade_surfaces(&mut self, _: S, field: &mut BrickField<'_, S>, crossings: &Crossings<S>) {
        let view = self.view;
        for (index, channel) in view.channels.iter().enumerate() {
            let hit = crossings.owner.simd_eq(index as f32);
            if !hit.any_true() {
                continue;
            }
            let sample = hit.select(crossings.sample, field.segment.first);
            let mut level = hit.select(crossings.level, self.splat(MISSING));
            let mut rgba;
            if channel.technique == Technique::SolidSegments {
                rgba = self.segment_entries(hit, field, index, hit.select(level, sample));
                level = self.splat(channel.levels[0]);
            } else {
                rgba = classify(level, &channel.table);
            }
            if let Some(other) = channel.coloured_by {
                rgba = self.recoloured(hit, field, other, sample, rgba);
            }
            if let Some(lighting) = view.lighting.as_ref().filter(|_| channel.relief > 0.0) {
                let gradient = field.gradient(hit, index, sample, level);
                rgba = lit(lighting, each!(a => gradient[a] * channel.relief), rgba);
            }
            self.blend(self.shadowed(rgba, &field.rays, sample), self.splat(1.0), field.rays.depth(sample));
        }
    }

    /// `rgba`, with the colour of another `channel` in the `lanes` of `sample` where that has a value.
    #[inline(always)]
    pub fn recoloured(
        &self,
        lanes: Mask<S>,
        field: &mut BrickField<'_, S>,
        channel: usize,
        sample: Lanes<S>,
        rgba: Rgba<S>,
    ) -> Rgba<S> {
        let mut value = [self.splat(MISSING)];
        field.probe(lanes, channel, sample, &mut value);
        let known = lanes & value[0].simd_gt(MISSING);
        let colour = classify(value[0], &self.view.channels[channel].table);
        each!(c in [0, 1, 2, 3] => known.select(colour[c], rgba[c]))
    }
}
