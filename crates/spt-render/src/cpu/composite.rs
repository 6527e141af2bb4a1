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
use crate::backend::{ColourView, Encoding, LAST_ENTRY, LUMA, MAX_CHANNELS, MISSING};
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

impl<S: Simd> Integrator<'_, S> {
    /// Composites the segment that `field` is in.
    #[inline(always)]
    pub fn composite(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        let view = self.view;
        match (&view.colour, view.channels.len()) {
            (Some(colour), _) => self.composite_colours(simd, field, colour),
            (None, 1) if self.runs.is_empty() => self.composite_unlit(simd, field),
            (None, 1) => self.composite_lit(simd, field),
            (None, _) => self.composite_channels(simd, field),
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
            for row in 0..field.segment.steps.reduce_max().ceil() as usize {
                let depth = field.rays.depth(field.segment.first + row as f32);
                self.blend(sample, field.segment.steps - row as f32, depth);
            }
            return;
        }
        while let Some(batch) = field.next_batch(self.light.open(), BATCH) {
            self.read_only_channel(field, batch.rows);
            for row in 0..batch.rows.min(BATCH) {
                let steps = batch.steps - row as f32;
                let shows = self.may_show(row, steps);
                if shows.any_true() {
                    let depth = field.rays.depth(batch.first + row as f32);
                    self.blend(
                        entries(simd, table, &self.indices[row]),
                        shows.select(steps, self.splat(0.0)),
                        depth,
                    );
                }
            }
        }
    }

    /// The rays to which a `row` of the only channel may add anything, if they have so many `steps` left.
    #[inline(always)]
    fn may_show(&self, row: usize, steps: Lanes<S>) -> Mask<S> {
        let gap = &self.view.channels[0].gap;
        let is_in_gap = (self.indices[row] - gap.start).simd_lt(gap.end - gap.start);
        self.light.open() & steps.simd_gt(0.0) & self.values[row].simd_gt(MISSING) & !is_in_gap
    }

    /// One channel with shading or shadows.
    #[simd]
    fn composite_lit(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        let table = &self.view.channels[0].table;
        while let Some(batch) = field.next_batch(self.light.open(), BATCH) {
            self.read_only_channel(field, batch.rows);
            for row in 0..batch.rows.min(BATCH) {
                let steps = batch.steps - row as f32;
                let shows = self.may_show(row, steps);
                if shows.any_true() {
                    let sample = batch.first + row as f32;
                    let rgba = entries(simd, table, &self.indices[row]);
                    let weight =
                        self.absorb(rgba[3], shows.select(steps, self.splat(0.0)), field.rays.depth(sample));
                    self.runs[0].add(
                        field,
                        sample,
                        self.values[row],
                        each!(c in [0, 1, 2, 3] => rgba[c] * weight),
                    );
                }
            }
        }
        self.runs[0].finish(simd, field, &mut self.light.rgb);
    }

    /// Any number of channels, lit or not. Each colours a sample in proportion to its opacity.
    #[simd]
    fn composite_channels(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        const ROWS: usize = BATCH / 2;
        let view = self.view;
        let count = view.channels.len();
        let mut values = [[self.splat(MISSING); ROWS]; MAX_CHANNELS];
        let mut colours = [[self.splat(0.0); 4]; MAX_CHANNELS];
        while let Some(batch) = field.next_batch(self.light.open(), ROWS) {
            for (channel, values) in values[..count].iter_mut().enumerate() {
                if field.brick(channel).occupancy != [0; 2] {
                    field.read(channel, &mut values[..batch.rows]);
                }
            }
            for row in 0..batch.rows {
                let mut sum = [self.splat(0.0); 4];
                let mut opacity = self.splat(0.0);
                for ((channel, values), rgba) in view.channels.iter().zip(&values).zip(&mut colours) {
                    *rgba = classify(values[row], &channel.table);
                    sum = each!(c in [0, 1, 2, 3] => sum[c] + rgba[c]);
                    opacity = (-opacity).mul_add(rgba[3], opacity + rgba[3]);
                }
                let sample = batch.first + row as f32;
                let share = opacity / sum[3].max(f32::MIN_POSITIVE);
                let weight = self.absorb(opacity, batch.steps - row as f32, field.rays.depth(sample)) * share;
                if self.runs.is_empty() {
                    self.light.rgb = each!(c => sum[c].mul_add(weight, self.light.rgb[c]));
                }
                for ((runs, values), rgba) in self.runs.iter_mut().zip(&values).zip(&colours) {
                    runs.add(field, sample, values[row], each!(c in [0, 1, 2, 3] => rgba[c] * weight));
                }
            }
        }
        for runs in &mut self.runs {
            runs.finish(simd, field, &mut self.light.rgb);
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
