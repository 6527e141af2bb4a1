//! The light that rays gather, and how a sample is lit.

use super::lanes::{Lanes, Mask, Rgba, Triple, dot, saturate};
use crate::backend::{Lighting, OPAQUE};
use fearless_simd::{Simd, prelude::*};

/// What a packet's rays have gathered, from the front.
#[derive(Clone, Copy)]
pub(super) struct Light<S: Simd> {
    pub rgb: Triple<S>,
    /// The share of what lies behind that still comes through.
    pub transmittance: Lanes<S>,
}

impl<S: Simd> Light<S> {
    #[inline(always)]
    pub fn none(simd: S) -> Self {
        Self { rgb: [Lanes::splat(simd, 0.0); 3], transmittance: Lanes::splat(simd, 1.0) }
    }

    /// The rays that can still change.
    #[inline(always)]
    pub fn open(&self) -> Mask<S> {
        self.transmittance.simd_gt(OPAQUE)
    }

    /// Takes the rays through a sample of which `steps` counts, up to one. Returns the weight of its colour.
    #[inline(always)]
    pub fn absorb(&mut self, opacity: Lanes<S>, steps: Lanes<S>) -> Lanes<S> {
        let weight = saturate(steps) * self.transmittance;
        let weight = self.open().select(weight, Lanes::splat(weight.token(), 0.0));
        self.transmittance = (-opacity).mul_add(weight, self.transmittance);
        weight
    }

    /// The same, with the rays that stopped early made opaque: what they would still have met is most likely more
    /// of the same.
    #[inline(always)]
    pub fn completed(&self) -> Self {
        let open = self.open();
        let rest = self.transmittance;
        // This is 1 / (1 - rest), to within rounding.
        let gain = rest.mul_add(rest, rest) + 1.0;
        Self {
            rgb: each!(c => open.select(self.rgb[c], self.rgb[c] * gain)),
            transmittance: open.select(rest, Lanes::splat(rest.token(), 0.0)),
        }
    }

    /// Its colour in front of `background`, from 0 to 1.
    #[inline(always)]
    pub fn over(&self, background: [f32; 3]) -> Triple<S> {
        each!(c => saturate(self.transmittance.mul_add(background[c], self.rgb[c])))
    }
}

/// `rgba` as [`Lighting`] lights it.
#[inline(always)]
pub(super) fn lit<S: Simd>(lighting: &Lighting, gradient: Triple<S>, rgba: Rgba<S>) -> Rgba<S> {
    let [x, y, z] = lighting.to_camera;
    let g = each!(a => dot(gradient, [x[a], y[a], z[a]]).max(-1e15).min(1e15));
    let squared = g[0].mul_add(g[0], g[1].mul_add(g[1], g[2] * g[2]));
    let per_length = squared.max(1e-12).sqrt().recip();
    let strength = squared / (squared + 1.0);
    let diffuse =
        (dot(g, lighting.direction) * per_length).abs().mul_add(Lighting::DIFFUSE, Lighting::AMBIENT);
    // The floor keeps the powers clear of denormal numbers, which are slow.
    let mut highlight = (dot(g, lighting.halfway) * per_length).abs().max(0.5);
    for _ in 0..5 {
        highlight *= highlight;
    }
    let gain = (diffuse - 1.0).mul_add(strength, 1.0);
    let gloss = highlight * strength * rgba[3] * Lighting::SPECULAR;
    let [r, g, b] = each!(c => rgba[c].mul_add(gain, gloss));
    [r, g, b, rgba[3]]
}
