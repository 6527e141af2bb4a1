//! One ray through channels that each have a technique of their own.

use super::field::Field;
use super::ray::Ray;
use crate::backend::{OUTLINE_REACH, Technique, veil};
use glam::{DVec3, DVec4};

/// Something that a ray meets.
pub(super) struct Layer {
    /// Its light, and its opacity.
    pub rgba: DVec4,
    pub point: DVec3,
    /// Where its segments are looked up: just inside a solid, and otherwise at `point`.
    pub inside: DVec3,
}

impl Layer {
    pub fn at(point: DVec3, rgba: DVec4) -> Self {
        Self { rgba, point, inside: point }
    }
}

impl Ray<'_> {
    /// All that the ray meets, from the front.
    pub fn layers(&self, fields: &[Field<'_>]) -> Vec<Layer> {
        let surface = self.surface(fields).map(|crossing| Layer {
            rgba: self.surface_colour(fields, &crossing).extend(1.0),
            point: crossing.point,
            inside: crossing.beyond,
        });
        let slice =
            self.on_plane().and_then(|point| Some(Layer::at(point, self.sliced(fields, point)?.extend(1.0))));
        let ahead = |layer: &Layer| self.steps_to(layer.point);
        let opaque = surface.into_iter().chain(slice).min_by(|a, b| ahead(a).total_cmp(&ahead(b)));
        let stop = opaque.as_ref().map_or(f64::INFINITY, ahead);

        let mut layers = Vec::new();
        // Each projection's largest value so far.
        let mut maxima = vec![None; fields.len()];
        for (point, part) in self.samples().take_while(|&(point, _)| self.steps_to(point) < stop) {
            let cloud = self.step_through(fields, point);
            let part = part.min(stop - self.steps_to(point));
            layers.push(Layer::at(point, cloud.with_w(1.0) * cloud.w * part));
            for (field, largest) in fields.iter().zip(&mut maxima) {
                let is_projected = field.channel.technique == Technique::Projection;
                let value = is_projected.then(|| field.at(point)).flatten();
                if value > *largest {
                    let [from, to] = [*largest, value].map(|value| self.veil_of(field, value));
                    layers.push(Layer::at(point, (to - from) / (1.0 - from.w)));
                    *largest = value;
                }
            }
        }
        layers.extend(opaque);
        layers
    }

    fn veil_of(&self, field: &Field<'_>, value: Option<f64>) -> DVec4 {
        value.map_or(DVec4::ZERO, |value| {
            veil(field.channel.transfer.at(value), self.resolved.background.into())
        })
    }

    /// The colour of the fields on the plane at `point`, with segments laid over them, if any has a value.
    pub fn sliced(&self, fields: &[Field<'_>], point: DVec3) -> Option<DVec3> {
        let is_sliced = |field: &Field<'_>| field.channel.technique == Technique::Slice;
        let mut colour = self.added(fields, |field| is_sliced(field).then(|| field.at(point))?);
        for field in fields.iter().filter(|field| field.channel.technique == Technique::SlicedSegments) {
            let segments = field.channel.segments.as_ref()?;
            let Some(id) = field.nearest_segment(point) else { continue };
            let is_on_outline = segments.outline > 0.0
                && self
                    .beside(point, segments.outline)
                    .any(|beside| field.nearest_segment(beside) != Some(id));
            let share = if is_on_outline { 1.0 } else { segments.fill };
            if share > 0.0 {
                colour =
                    Some(colour.unwrap_or(self.resolved.background.into()).lerp(field.colour_of(id), share));
            }
        }
        colour
    }

    /// The four points of the plane that lie so many `pixels` from `point`.
    fn beside(&self, point: DVec3, pixels: f64) -> impl Iterator<Item = DVec3> {
        let [u, v] = self.resolved.axes_of_plane();
        let widest = OUTLINE_REACH / u.abs().max(v.abs()).max_element();
        let width = (pixels * self.resolved.pose.lens.pixel_at(self.depth(point)).x.abs()).min(widest);
        [u, -u, v, -v].into_iter().map(move |direction| point + direction * width)
    }
}
