//! Shadows from real shadow rays, and the faces that clips cut.

use super::field::Field;
use super::mixed::Layer;
use super::ray::{ColourSample, Ray};
use crate::backend::{Caps, Technique};
use crate::shadows::{Lattice, brightness};
use glam::{DVec3, DVec4};

impl Ray<'_> {
    /// The factor on the colour of what lies at `point`.
    pub fn brightness(&self, fields: &[Field<'_>], point: DVec3) -> f64 {
        let Some(lattice) = &self.lattice else { return 1.0 };
        let along = |stride: DVec3, reach: f64| {
            let stride = lattice.in_world(stride);
            let start = self.resolved.grid.to_world.transform_point3(point) + stride * Lattice::HEAD_START;
            Ray::of_light(self.resolved, start, stride.normalize()).transmittance(fields, reach)
        };
        let key = along(lattice.stride_along(self.resolved.light_direction()), f64::INFINITY);
        let around = Lattice::strides_around().map(|stride| along(stride, lattice.reach));
        brightness(key, around.iter().sum::<f64>() / around.len() as f64)
    }

    /// The share of light that gets through. An obstacle counts less by 1/e for each `reach` that it is away.
    fn transmittance(&self, fields: &[Field<'_>], reach: f64) -> f64 {
        let weight = |steps: f64| (-steps * self.resolved.step / reach).exp();
        let stop = self.surface(fields).map(|crossing| self.steps_to(crossing.point));
        let mut through = 1.0;
        let mut shadow = 0.0;
        for (point, part) in
            self.samples().take_while(|&(point, _)| stop.is_none_or(|stop| self.steps_to(point) < stop))
        {
            let stopped = through * part * self.step_through(fields, point).w;
            shadow += stopped * weight(self.steps_to(point));
            through -= stopped;
        }
        1.0 - shadow - stop.map_or(0.0, |stop| through * weight(stop))
    }

    /// What the ray meets first, if it starts on a cut face.
    pub fn cap(&self, fields: &[Field<'_>]) -> Option<Layer> {
        let (point, _) = self.samples_of_part().next().filter(|_| self.is_cut && self.resolved.has_caps())?;
        let of_cap = |opacity: f64| (self.step_opacity(opacity) * Caps::steps(self.resolved)).min(1.0);
        let of_field = |field: &Field<'_>| {
            let value = field.at(point)?;
            let rgba = field.channel.transfer.at(value);
            let colouring = field.channel.coloured_by.map(|place| &fields[place]);
            let borrowed = colouring.and_then(|other| Some(other.channel.transfer.at(other.at(point)?)));
            let is_inside = |[low, high]: [f64; 2]| value <= low || value >= high;
            match field.channel.technique {
                Technique::Composite => Some(rgba.with_w(1.0) * of_cap(rgba.w)),
                Technique::Surface if is_inside(field.channel.outside()) => {
                    Some((borrowed.unwrap_or(rgba) * self.facet).with_w(1.0))
                }
                Technique::SolidSegments if value >= 0.5 => {
                    Some((field.colour_of(field.segment_around(point)?) * self.facet).extend(1.0))
                }
                _ => None,
            }
        };
        let rgba = if let Some(colour) = &self.resolved.colour {
            let ColourSample { rgb, alpha, .. } = ColourSample::at(fields, colour, point)?;
            let is_surface = self.resolved.surface_depth.is_some();
            rgb.extend(1.0)
                * if is_surface { f64::from(alpha >= 0.5) } else { of_cap(colour.opacity * alpha) }
        } else {
            let sum: DVec4 = fields.iter().filter_map(of_field).sum();
            let through: f64 = fields.iter().filter_map(of_field).map(|own| 1.0 - own.w).product();
            sum * (1.0 - through) / sum.w
        };
        (rgba.w > 0.0)
            .then(|| Layer::at(point, (rgba.truncate() * self.brightness(fields, point)).extend(rgba.w)))
    }
}
