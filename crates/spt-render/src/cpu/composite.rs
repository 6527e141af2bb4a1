//! The composite mode: each sample gives off light, and hides some of what is behind it.
//!
//! One channel alone has loops of its own, which are the same sum as the general one, but quicker.

use super::bricks::BrickField;
use super::field::{BATCH, Field};
use super::integrator::Integrator;
use super::lanes::{Lanes, Mask, Rgba, Triple, dot, saturate};
use super::light::lit;
use super::lookup::{classify, entries, index, opacities};
use crate::Measure;
use crate::backend::{ColourView, Encoding, LAST_ENTRY, LUMA, Lighting, MAX_CHANNELS, MISSING};
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

impl<S: Simd> Integrator<'_, S> {
    /// Composites the segment that `field` is in.
    #[inline(always)]
    pub fn composite(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        let view = self.view;
        match (&view.colour, view.channels.len(), &view.lighting) {
            (Some(colour), ..) => self.composite_colours(simd, field, colour),
            (None, 1, None) if view.shadows.is_none() => self.composite_unlit(simd, field),
            (None, 1, lighting) => self.composite_lit(simd, field, lighting.as_ref()),
            (None, ..) => self.composite_channels(simd, field),
        }
    }

    /// Reads the only channel's `rows` into `self.values`, and finds their entries.
    #[inline(always)]
    fn read_only_channel(&mut self, field: &mut impl Field<S>, rows: usize) {
        field.read(0, &mut self.values[..rows]);
        for (indices, &value) in self.indices.iter_mut().zip(&self.values[..rows]) {
            *indices = index(&self.view.channels[0].table, value);
        }
    }

    /// One unlit channel.
    #[simd]
    fn composite_unlit(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        let table = &self.view.channels[0].table;
        let brick = field.brick(0);
        if brick.encoding == Encoding::Constant {
            let entry = table.entries[table.index(brick.min)];
            let sample = each!(c in [0, 1, 2, 3] => self.splat(entry[c]));
            for row in field.rows.clone() {
                let depth = field.rays.depth(field.segment.first + row as f32);
                self.blend(sample, field.segment.steps - row as f32, depth);
            }
            return;
        }
        while let Some(batch) = field.next_batch(self.light.open(), BATCH) {
            self.read_only_channel(field, batch.rows);
            let mut steps = batch.steps;
            for row in 0..batch.rows.min(BATCH) {
                let counted = self.values[row].simd_gt(MISSING).select(steps, self.splat(0.0));
                let depth = field.rays.depth(batch.first + row as f32);
                self.blend(entries(simd, table, &self.indices[row]), counted, depth);
                steps -= 1.0;
            }
        }
    }

    /// One channel with shading or shadows. Those are slow, so they are taken only where they show.
    #[simd]
    fn composite_lit(&mut self, simd: S, field: &mut BrickField<'_, S>, lighting: Option<&Lighting>) {
        let table = &self.view.channels[0].table;
        while let Some(batch) = field.next_batch(self.light.open(), BATCH) {
            self.read_only_channel(field, batch.rows);
            for row in 0..batch.rows {
                let value = self.values[row];
                let mut rgba = entries(simd, table, &self.indices[row]);
                let steps = value.simd_gt(MISSING).select(batch.steps - row as f32, self.splat(0.0));
                let seen = self.seen(steps, rgba[3]);
                if seen.any_true() {
                    let sample = batch.first + row as f32;
                    if let Some(lighting) = lighting {
                        rgba = lit(lighting, field.gradient(seen, 0, sample, value), rgba);
                    }
                    self.blend(self.shadowed(rgba, &field.rays, sample), steps, field.rays.depth(sample));
                }
            }
        }
    }

    /// Any number of channels, lit or not. Each colours a sample in proportion to its opacity.
    #[simd]
    fn composite_channels(&mut self, _: S, field: &mut BrickField<'_, S>) {
        const ROWS: usize = BATCH / 2;
        let view = self.view;
        let mut values = [[self.splat(MISSING); ROWS]; MAX_CHANNELS];
        while let Some(batch) = field.next_batch(self.light.open(), ROWS) {
            for (channel, values) in values[..view.channels.len()].iter_mut().enumerate() {
                if field.brick(channel).occupancy != [0; 2] {
                    field.read(channel, &mut values[..batch.rows]);
                }
            }
            for row in 0..batch.rows {
                let sample = batch.first + row as f32;
                let steps = batch.steps - row as f32;
                let mut sum = [self.splat(0.0); 4];
                let mut opacity = self.splat(0.0);
                for (index, (channel, values)) in view.channels.iter().zip(&values).enumerate() {
                    let mut rgba = classify(values[row], &channel.table);
                    if let Some(lighting) = &view.lighting
                        && let seen = self.seen(steps, rgba[3])
                        && seen.any_true()
                    {
                        rgba = lit(lighting, field.gradient(seen, index, sample, values[row]), rgba);
                    }
                    sum = each!(c in [0, 1, 2, 3] => sum[c] + rgba[c]);
                    opacity = (-opacity).mul_add(rgba[3], opacity + rgba[3]);
                }
                let share = opacity / sum[3].max(f32::MIN_POSITIVE);
                let [r, g, b] = each!(c => sum[c] * share);
                self.blend(
                    self.shadowed([r, g, b, opacity], &field.rays, sample),
                    steps,
                    field.rays.depth(sample),
                );
            }
        }
    }

    /// A colour volume, as [`ColourView`] describes it.
    #[simd]
    #[allow(clippy::needless_range_loop, reason = "a row indexes each channel's values")]
    pub fn composite_colours(&mut self, simd: S, field: &mut impl Field<S>, colour: &ColourView) {
        let view = self.view;
        let table = &view.channels[0].table;
        let mut values = [[self.splat(LAST_ENTRY); BATCH]; 4];
        while let Some(batch) = field.next_batch(self.light.open(), BATCH) {
            if view.channels.len() == 4 {
                field.read(3, &mut values[3][..batch.rows]);
                let shows = values[3][..batch.rows].iter().any(
                    #[inline(always)]
                    |alpha| (self.light.open() & alpha.simd_gt(0.0)).any_true(),
                );
                if !shows {
                    continue;
                }
            }
            for (channel, values) in values[..3].iter_mut().enumerate() {
                field.read(channel, &mut values[..batch.rows]);
            }
            for row in 0..batch.rows {
                let alpha = alpha(colour, each!(c in [0, 1, 2, 3] => values[c][row]));
                self.indices[row] = index(table, alpha * LAST_ENTRY);
            }
            for row in 0..batch.rows {
                let sample = batch.first + row as f32;
                let opacity = opacities(simd, table, &self.indices[row]);
                let mut rgb = each!(c => values[c][row]);
                let steps = is_known(rgb).select(batch.steps - row as f32, self.splat(0.0));
                if let Some(depth) = colour.surface_depth
                    && let seen = self.seen(steps, opacity)
                    && seen.any_true()
                {
                    rgb = self.colour_beneath(seen, field, colour, sample + depth, rgb);
                }
                let [r, g, b] = each!(c => saturate(rgb[c] * LAST_ENTRY.recip()) * opacity);
                let mut rgba = [r, g, b, opacity];
                if let Some(lighting) = &view.lighting
                    && let seen = self.seen(steps, opacity)
                    && seen.any_true()
                {
                    let components = if colour.surface_depth.is_some() { view.channels.len() } else { 3 };
                    let mut sum = [self.splat(0.0); 3];
                    for c in 0..components {
                        let gradient = field.gradient(seen, c, sample, values[c][row]);
                        sum = each!(a => sum[a] + gradient[a]);
                    }
                    rgba = lit(lighting, sum, rgba);
                }
                self.blend(self.shadowed(rgba, field.rays(), sample), steps, field.rays().depth(sample));
            }
        }
    }

    /// The colour in the `lanes` of `sample` where that is inside a colour volume's surface, and else `otherwise`.
    #[simd]
    fn colour_beneath(
        &self,
        lanes: Mask<S>,
        field: &mut impl Field<S>,
        colour: &ColourView,
        sample: Lanes<S>,
        otherwise: Triple<S>,
    ) -> Triple<S> {
        let mut values = [self.splat(LAST_ENTRY); 4];
        for channel in 0..self.view.channels.len() {
            field.probe(lanes, channel, sample, &mut values[channel..=channel]);
        }
        let inside = lanes & is_known(each!(c => values[c])) & alpha(colour, values).simd_ge(0.5);
        each!(c => inside.select(values[c], otherwise[c]))
    }

    /// The rays to which a sample with this opacity adds anything.
    #[inline(always)]
    pub fn seen(&self, steps: Lanes<S>, opacity: Lanes<S>) -> Mask<S> {
        self.light.open() & steps.simd_gt(0.0) & opacity.simd_gt(0.0)
    }
}

#[inline(always)]
pub(super) fn is_known<S: Simd>([r, g, b]: Triple<S>) -> Mask<S> {
    r.min(g).min(b).simd_gt(MISSING)
}

/// The alpha of a colour whose components are `values`, faded as [`ColourView`] describes.
#[inline(always)]
pub(super) fn alpha<S: Simd>(colour: &ColourView, values: Rgba<S>) -> Lanes<S> {
    let parts = each!(c in [0, 1, 2, 3] => saturate(values[c] * LAST_ENTRY.recip()));
    let [r, g, b] = each!(c => (parts[c] - colour.key[c]).abs());
    let measure = match colour.measure {
        Measure::Distance => r.max(g).max(b),
        Measure::Brightness => dot(each!(c => parts[c]), LUMA),
    };
    saturate(measure.mul_add(colour.ramp[0], colour.ramp[1])) * parts[3]
}
