//! How a packet's samples make its pixels, and the mip mode. The other modes have files of their own.

use super::bricks::BrickField;
use super::field::{BATCH, Field};
use super::lanes::{LANES, Lanes, Rgba, Triple, truncate};
use super::light::Light;
use super::lookup::classify;
use super::rays::Rays;
use super::runs::Runs;
use super::shadows::shadowed;
use super::walk::Walk;
use crate::Mode;
use crate::backend::{MAX_CHANNELS, MISSING, PixelFormat, View};
use fearless_simd::{Simd, prelude::*, u32x16};
use fearless_simd_macros::simd;

/// Shades the samples that a [`Field`] hands out, for one packet after another.
pub(super) struct Integrator<'a, S: Simd> {
    simd: S,
    pub view: &'a View,
    pub light: Light<S>,
    /// Each projection's largest value, and how many of them a ray keeps.
    pub maxima: [Lanes<S>; MAX_CHANNELS],
    maxima_kept: usize,
    /// If depth is wanted, the sum of the samples' depths times the opacity that each added; in the mip mode, the depth
    /// of the largest value. It is in steps.
    pub depth: Option<Lanes<S>>,
    /// Each channel's runs, if they are lit or shadowed.
    pub runs: Vec<Runs<S>>,
    /// Room for a batch's values, and for their entries in a table.
    pub values: [Lanes<S>; BATCH],
    pub indices: [u32x16<S>; BATCH],
}

impl<'a, S: Simd> Integrator<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, view: &'a View) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        let is_lit = view.lighting.is_some() || view.shadows.is_some();
        let lit_channels = if is_lit && view.mode == Mode::Composite { view.channels.len() } else { 0 };
        Self {
            simd,
            runs: (0..lit_channels).map(|channel| Runs::new(simd, channel, view.run_limit())).collect(),
            view,
            light: Light::none(simd),
            maxima: [zero; MAX_CHANNELS],
            maxima_kept: view.maxima(),
            depth: (view.format == PixelFormat::Float).then_some(zero),
            values: [zero; BATCH],
            indices: [zero.bitcast(); BATCH],
        }
    }

    #[inline(always)]
    pub fn splat(&self, value: f32) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }

    /// Starts a packet's first pass.
    #[inline(always)]
    pub fn start(&mut self) {
        self.light = Light::none(self.simd);
        if let Some(depth) = &mut self.depth {
            *depth = Lanes::splat(self.simd, 0.0);
        }
        self.maxima[..self.maxima_kept].fill(Lanes::splat(self.simd, MISSING));
    }

    /// The [`View::carry`] numbers that rays keep from pass to pass.
    pub fn carried(&mut self) -> impl Iterator<Item = &mut [f32; LANES]> {
        let light = self.light.rgb.iter_mut().chain([&mut self.light.transmittance]);
        let light = light.take(if self.view.mode == Mode::Mip { 0 } else { 4 });
        light.chain(&mut self.maxima[..self.maxima_kept]).chain(&mut self.depth).map(|lanes| &mut **lanes)
    }

    /// Takes the rays of `field` through the pages of this pass.
    #[inline(always)]
    pub fn march(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        if let Some(notch) = self.view.rays.notch {
            let [before, beyond] = field.rays.around(self.view, notch);
            field.rays = before;
            self.march_part(simd, field);
            field.rays = beyond;
        }
        self.march_part(simd, field);
    }

    #[simd]
    fn march_part(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        let view = self.view;
        if view.mode == Mode::Slice {
            return self.slice(simd, field);
        }
        let mut walk = Walk::new(&field.rays, field.table);
        while walk.is_unfinished()
            && let Some(segment) = walk.next_segment(self.light.open(), &field.rays, view, field.table)
        {
            field.enter(segment);
            if let Some(caps) = &view.caps {
                self.cap(simd, field, caps);
            }
            match view.mode {
                Mode::Mip => self.maximise(simd, field),
                Mode::Iso => self.find_surface(simd, field),
                _ if view.is_mixed => self.mix(simd, field),
                _ => self.composite(simd, field),
            }
        }
    }

    /// Adds a sample at `depth` behind what the rays have gathered. `steps` of it counts, up to one.
    #[inline(always)]
    pub fn blend(&mut self, sample: Rgba<S>, steps: Lanes<S>, depth: Lanes<S>) {
        let weight = self.absorb(sample[3], steps, depth);
        self.light.rgb = each!(c => sample[c].mul_add(weight, self.light.rgb[c]));
    }

    /// The same, but for the sample's colour. Returns the weight that this has in the pixel.
    #[inline(always)]
    pub fn absorb(&mut self, opacity: Lanes<S>, steps: Lanes<S>, depth: Lanes<S>) -> Lanes<S> {
        let weight = self.light.absorb(opacity, steps);
        if let Some(sum) = &mut self.depth {
            *sum = (opacity * weight).mul_add(depth, *sum);
        }
        weight
    }

    /// `rgba` in the light that shadows leave at the sample number `sample` of `rays`.
    #[inline(always)]
    pub fn shadowed(&self, rgba: Rgba<S>, rays: &Rays<S>, sample: Lanes<S>) -> Rgba<S> {
        match &self.view.shadows {
            Some(grid) if (self.light.open() & rgba[3].simd_gt(0.0)).any_true() => {
                shadowed(self.simd, rgba, grid, &rays.at(sample))
            }
            _ => rgba,
        }
    }

    /// The finished pixels over the background.
    #[inline(always)]
    pub fn colour(&self) -> Triple<S> {
        match self.view.mode {
            Mode::Mip => self.added(self.simd, &self.maxima),
            _ => self.light.completed().over(self.view.background),
        }
    }

    /// The same as bytes, with red the lowest.
    #[inline(always)]
    pub fn bytes(&self) -> u32x16<S> {
        let colour = self.colour();
        let [r, g, b] = each!(c => truncate(colour[c].mul_add(255.0, 0.5)));
        r | g << 8 | b << 16
    }

    /// The finished pixels' red, green, blue, alpha and depth, as in a [`FloatPicture`](crate::FloatPicture).
    #[simd]
    pub fn float_pixels(&self, _: S) -> [[f32; LANES]; 5] {
        let mut depth = self.depth.unwrap_or(self.splat(0.0)) * self.view.step as f32;
        let light = if self.view.mode == Mode::Mip {
            lifted_from(self.view.background, self.colour())
        } else {
            depth /= -self.light.transmittance + 1.0;
            self.light.completed()
        };
        let alpha = -light.transmittance + 1.0;
        let depth = alpha.simd_gt(0.0).select(depth, self.splat(f32::INFINITY));
        [*light.rgb[0], *light.rgb[1], *light.rgb[2], *alpha, *depth]
    }

    /// The sum of the colours of each channel's `values`, over the background where none hides it.
    #[simd]
    pub fn added(&self, _: S, values: &[Lanes<S>; MAX_CHANNELS]) -> Triple<S> {
        let mut sum = [self.splat(0.0); 4];
        for (channel, &value) in self.view.channels.iter().zip(values) {
            let rgba = classify(value, &channel.table);
            sum = each!(c in [0, 1, 2, 3] => sum[c] + rgba[c]);
        }
        Light { rgb: each!(c => sum[c]), transmittance: (-sum[3] + 1.0).max(0.0) }.over(self.view.background)
    }

    /// Raises each channel's largest value, sampling only the blocks that could.
    #[simd]
    fn maximise(&mut self, _: S, field: &mut BrickField<'_, S>) {
        for channel in 0..self.view.channels.len() {
            let brick = field.brick(channel);
            let mut best = self.maxima[channel];
            let open = field.segment.steps.simd_gt(0.0) & best.simd_lt(brick.max);
            if !open.any_true() {
                continue;
            }
            let least = open.select(best, self.splat(f32::INFINITY)).reduce_min();
            let blocks = field.blocks_above(channel, least);
            field.passed = self.splat(0.0);
            while let Some(batch) = field.next_batch_in(open, brick, blocks) {
                let values = &mut self.values[..batch.rows];
                field.read(channel, values);
                if let Some(depth) = &mut self.depth {
                    let mut highest = best;
                    for &other in &self.maxima[..self.view.channels.len()] {
                        highest = highest.max(other);
                    }
                    for (row, &value) in values.iter().enumerate() {
                        let is_higher = batch.steps.simd_gt(row as f32) & value.simd_gt(highest);
                        highest = is_higher.select(value, highest);
                        *depth = is_higher.select(field.rays.depth(batch.first + row as f32), *depth);
                    }
                }
                for (row, &value) in values.iter().enumerate() {
                    best = batch.steps.simd_gt(row as f32).select(best.max(value), best);
                }
            }
            self.maxima[channel] = best;
        }
    }
}

/// The most transparent light that gives `colour` over `background`.
#[inline(always)]
fn lifted_from<S: Simd>(background: [f32; 3], colour: Triple<S>) -> Light<S> {
    let [r, g, b] = each!(c => {
        let change = colour[c] - background[c];
        let brighter = change / (1.0 - background[c]).max(f32::EPSILON);
        let darker = -change / background[c].max(f32::EPSILON);
        brighter.max(darker)
    });
    let transmittance = -r.max(g).max(b) + 1.0;
    Light { rgb: each!(c => (-transmittance).mul_add(background[c], colour[c])), transmittance }
}
