//! One ray through the fields, in each mode.

use super::field::Field;
use super::mixed::Layer;
use crate::backend::{Caps, END_MARGIN, LUMA, Lighting, OPAQUE, SLICE_MARGIN, Technique};
use crate::resolve::{ResolvedColour, ResolvedScene, SEGMENT_OPACITY_LENGTH};
use crate::shadows::Lattice;
use crate::transfer::stacked;
use crate::{Measure, Mode};
use glam::{DVec2, DVec3, DVec4, Vec3};

#[derive(Clone)]
pub(super) struct Ray<'a> {
    pub resolved: &'a ResolvedScene,
    /// In grid space.
    eye: DVec3,
    /// One step.
    stride: DVec3,
    /// The steps to where it enters and leaves what the clip plane and sphere keep.
    limits: [f64; 2],
    /// The same with the clip box.
    inside: [f64; 2],
    /// Whether it enters through a face that a clip has cut.
    pub is_cut: bool,
    /// The factor on the colour of a solid's cap.
    pub facet: f64,
    /// If it crosses the corner that is cut out, its part beyond that. The other fields are of the part before.
    beyond: Option<Box<Self>>,
    /// What sets the directions and lengths of shadow rays, if it has any.
    pub lattice: Option<Lattice>,
    /// Whether it is a shadow ray, for which only opacity matters.
    is_shadow_ray: bool,
}

/// One pixel of a [`FloatPicture`](crate::FloatPicture).
pub(super) struct Pixel {
    pub rgba: DVec4,
    pub depth: f64,
}

impl Pixel {
    const EMPTY: Self = Self { rgba: DVec4::ZERO, depth: f64::INFINITY };
}

impl<'a> Ray<'a> {
    pub fn new(resolved: &'a ResolvedScene, pixel: [usize; 2]) -> Self {
        let lens = &resolved.pose.lens;
        let [start, direction] = lens.ray(DVec2::from_array(pixel.map(|place| place as f64 + 0.5)));
        let forward = direction.dot(lens.axes.z_axis);
        let whole = Self::along(resolved, start, direction, lens.near / forward);
        let part = |from: f64, to: f64| {
            let [limits, inside] =
                [whole.limits, whole.inside].map(|[near, far]| [near.max(from), far.min(to)]);
            let [a, b] = resolved.grid.bounds().map(|corner| (corner - whole.eye) / whole.stride);
            let is_cut = inside[0] > a.min(b).max_element() && inside[0] * forward > Caps::near(resolved);
            let lattice = resolved.shadows.then(|| Lattice::new(resolved));
            Self { limits, inside, is_cut, lattice, ..whole.clone() }
        };
        let Some([apex, signs]) = resolved.notch() else { return part(0.0, f64::INFINITY) };
        let [faces, ends] = [apex, signs * 1e100].map(|corner| (corner - whole.eye) / whole.stride);
        let enter = faces.min(ends).max_element();
        let leave = faces.max(ends).min_element();
        if enter >= leave {
            return part(0.0, f64::INFINITY);
        }
        let mut beyond = part(leave, f64::INFINITY);
        beyond.facet = (0..3).find(|&a| faces[a] == beyond.inside[0]).map_or(1.0, |a| Caps::FACETS[a].into());
        Self { beyond: Some(Box::new(beyond)), ..part(0.0, enter) }
    }

    /// The shadow ray from a point of the world in a unit direction.
    pub fn of_light(resolved: &'a ResolvedScene, start: DVec3, direction: DVec3) -> Self {
        Self { is_shadow_ray: true, ..Self::along(resolved, start, direction, 0.0) }
    }

    /// The ray that counts `from` a world distance along it.
    fn along(resolved: &'a ResolvedScene, start: DVec3, direction: DVec3, mut from: f64) -> Self {
        let ResolvedScene { grid, kept, step, .. } = resolved;
        let mut to = f64::INFINITY;
        if let Some([point, normal]) = kept.plane {
            let crossing = (point - start).dot(normal) / direction.dot(normal);
            if direction.dot(normal).is_sign_positive() { from = from.max(crossing) } else { to = crossing }
        }
        if let Some((centre, radius)) = kept.sphere {
            let nearest = (centre - start).dot(direction);
            let half_chord = (radius * radius - centre.distance_squared(start + direction * nearest)).sqrt();
            from = from.max(nearest - half_chord);
            to = if half_chord.is_nan() { -1.0 } else { to.min(nearest + half_chord) };
        }
        let eye = grid.from_world.transform_point3(start);
        let stride = grid.from_world.transform_vector3(direction * *step);
        let limits = [from / step, to / step];
        let [a, b] = kept.corners.map(|corner| (corner - eye) / stride);
        let inside = [a.min(b).max_element().max(limits[0]), a.max(b).min_element().min(limits[1])];
        Self {
            resolved,
            eye,
            stride,
            limits,
            inside,
            is_cut: false,
            facet: 1.0,
            beyond: None,
            lattice: None,
            is_shadow_ray: false,
        }
    }

    fn parts(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.beyond.as_deref())
    }

    /// Each sample's position, and the part of its step that is inside the volume.
    pub fn samples(&self) -> impl Iterator<Item = (DVec3, f64)> {
        self.parts().flat_map(Self::samples_of_part)
    }

    pub fn samples_of_part(&self) -> impl Iterator<Item = (DVec3, f64)> {
        let enter = self.inside[0];
        let leave = self.inside[1] - f64::from(END_MARGIN);
        let starts = (0..).map(move |k| enter + f64::from(k)).take_while(move |&start| start < leave);
        let samples =
            starts.map(move |start| (self.eye + self.stride * (start + 0.5), (leave - start).min(1.0)));
        // A shadow ray has one part, even if it crosses the corner that is cut out.
        let notch = self.resolved.notch().filter(|_| self.is_shadow_ray);
        samples.filter(move |(point, _)| {
            notch.is_none_or(|[apex, signs]| ((point - apex) * signs).min_element() <= 0.0)
        })
    }

    /// The steps from its start to a point on it.
    pub fn steps_to(&self, point: DVec3) -> f64 {
        (point - self.eye).dot(self.stride) / self.stride.length_squared()
    }

    /// How far a point of grid space lies ahead of the camera.
    pub fn depth(&self, point: DVec3) -> f64 {
        self.resolved.pose.lens.to_camera(self.resolved.grid.to_world.transform_point3(point)).z
    }

    pub fn pixel(&self, fields: &[Field<'_>]) -> Pixel {
        let mut pixel = self.uncapped(fields);
        if let Some(cap) = self.beyond.as_ref().and_then(|beyond| beyond.cap(fields)) {
            pixel = self.with_cap(pixel, &self.before_notch().uncapped(fields), &cap);
        }
        match self.cap(fields) {
            Some(cap) => self.with_cap(pixel, &Pixel::EMPTY, &cap),
            None => pixel,
        }
    }

    fn before_notch(&self) -> Self {
        Self { beyond: None, ..self.clone() }
    }

    /// `whole`, with a `cap` put behind the part of it that is in `front`.
    fn with_cap(&self, whole: Pixel, front: &Pixel, cap: &Layer) -> Pixel {
        let moment = |pixel: &Pixel| if pixel.rgba.w > 0.0 { pixel.depth * pixel.rgba.w } else { 0.0 };
        let of_cap = cap.rgba * (1.0 - front.rgba.w);
        let rgba = whole.rgba.lerp(front.rgba, cap.rgba.w) + of_cap;
        let moments = moment(&whole) * (1.0 - cap.rgba.w) + moment(front) * cap.rgba.w;
        Pixel { rgba, depth: (moments + self.depth(cap.point) * of_cap.w) / rgba.w }
    }

    fn uncapped(&self, fields: &[Field<'_>]) -> Pixel {
        let opaque = |rgb: DVec3, point| Pixel { rgba: rgb.extend(1.0), depth: self.depth(point) };
        let pixel = match self.resolved.mode {
            Mode::Composite if self.resolved.is_mixed => Some(self.layered(fields)),
            Mode::Composite => self.composite(fields),
            Mode::Mip => self.projection(fields),
            Mode::Iso => self
                .surface(fields)
                .map(|crossing| opaque(self.surface_colour(fields, &crossing), crossing.point)),
            Mode::Slice => self.on_plane().and_then(|point| Some(opaque(self.sliced(fields, point)?, point))),
        };
        pixel.filter(|pixel| pixel.rgba != DVec4::ZERO).unwrap_or(Pixel::EMPTY)
    }

    fn layered(&self, fields: &[Field<'_>]) -> Pixel {
        let mut rgba = DVec4::ZERO;
        let mut depths = 0.0;
        for layer in self.layers(fields) {
            let gained = layer.rgba * (1.0 - rgba.w);
            rgba += gained;
            depths += self.depth(layer.point) * gained.w;
        }
        Pixel { rgba, depth: if rgba.w > 0.0 { depths / rgba.w } else { f64::INFINITY } }
    }

    fn composite(&self, fields: &[Field<'_>]) -> Option<Pixel> {
        let mut rgba = DVec4::ZERO;
        let mut depths = 0.0;
        for (point, part) in self.samples() {
            let sample = self.step_through(fields, point);
            let gained = sample.w * part * (1.0 - rgba.w);
            rgba += sample.with_w(1.0) * gained;
            depths += self.depth(point) * gained;
        }
        Some(Pixel { rgba, depth: depths / rgba.w })
    }

    fn projection(&self, fields: &[Field<'_>]) -> Option<Pixel> {
        let largest =
            |field: &Field<'_>| self.samples().filter_map(|(point, _)| field.at(point)).reduce(f64::max);
        let colour = self.added(fields, largest)?;
        let background = DVec3::from(self.resolved.background);
        let alpha_needed = |c: usize| match colour[c] - background[c] {
            0.0 => 0.0,
            change @ 0.0.. => change / (1.0 - background[c]),
            change => -change / background[c],
        };
        let alpha = (0..3).map(alpha_needed).fold(0.0, f64::max);
        let rgb = colour - background * (1.0 - alpha);
        Some(Pixel { rgba: rgb.extend(alpha), depth: self.depth(self.telling_point(fields)?) })
    }

    /// The sum of the colours of each field's `value`, over the background where none hides it, if any has a value.
    pub fn added(&self, fields: &[Field<'_>], value: impl Fn(&Field<'_>) -> Option<f64>) -> Option<DVec3> {
        let background = DVec3::from(self.resolved.background);
        let mut sum = None;
        let mut hides = false;
        for field in fields {
            let Some(value) = value(field) else { continue };
            let is_see_through = self.resolved.is_see_through(field.channel);
            let colour = field.channel.transfer.at(value).truncate();
            *sum.get_or_insert(DVec3::ZERO) += if is_see_through { colour - background } else { colour };
            hides |= !is_see_through;
        }
        Some((sum? + background * f64::from(!hides)).clamp(DVec3::ZERO, DVec3::ONE))
    }

    /// The point that says most about the pixel, unless that shows only the background.
    pub fn telling_point(&self, fields: &[Field<'_>]) -> Option<DVec3> {
        let greatest = |scores: &mut dyn Iterator<Item = (f64, DVec3)>| {
            Some(scores.reduce(|a, b| if b.0 > a.0 { b } else { a })?.1)
        };
        match self.resolved.mode {
            _ if let Some(cap) = self.cap(fields).filter(|cap| cap.rgba.w > 0.5) => Some(cap.point),
            _ if let Some(cap) = self.beyond.as_ref().and_then(|beyond| beyond.cap(fields))
                && cap.rgba.w * (1.0 - self.before_notch().pixel(fields).rgba.w) > 0.5 =>
            {
                Some(cap.point)
            }
            _ if self.resolved.is_mixed => {
                let weights = self.layers(fields).into_iter().scan(1.0, |transmittance: &mut f64, layer| {
                    let weight = *transmittance * layer.rgba.w;
                    *transmittance -= weight;
                    Some((weight, layer.inside))
                });
                greatest(&mut weights.filter(|&(weight, _)| weight > 0.0))
            }
            Mode::Slice => self.on_plane(),
            Mode::Iso => Some(self.surface(fields)?.point),
            Mode::Mip => greatest(&mut self.samples().filter_map(|(point, _)| {
                let place = |field: &Field<'_>| {
                    Some(
                        (field.at(point)? - field.channel.transfer.window().0)
                            / field.channel.transfer.window().1,
                    )
                };
                Some((fields.iter().filter_map(place).reduce(f64::max)?, point))
            })),
            Mode::Composite => {
                let weights = self.samples().scan(1.0, |transmittance: &mut f64, (point, part)| {
                    let weight = (*transmittance > OPAQUE.into())
                        .then(|| *transmittance * part * self.step_through(fields, point).w)?;
                    *transmittance -= weight;
                    Some((weight, point))
                });
                greatest(&mut weights.filter(|&(weight, _)| weight > 0.0))
            }
        }
    }

    pub fn step_through(&self, fields: &[Field<'_>], point: DVec3) -> DVec4 {
        let sample = match &self.resolved.colour {
            Some(colour) => self.coloured(fields, colour, point).unwrap_or_default(),
            None => self.clouds(fields, point),
        };
        if sample.w > 0.0 { (sample * self.brightness(fields, point)).with_w(sample.w) } else { sample }
    }

    pub fn step_opacity(&self, opacity: f64) -> f64 {
        stacked(opacity, self.resolved.step / self.resolved.opacity_length)
    }

    /// The colour and opacity of one step through fields, each of which colours it in proportion to its opacity.
    fn clouds(&self, fields: &[Field<'_>], point: DVec3) -> DVec4 {
        let mut light = DVec3::ZERO;
        let mut total = 0.0;
        let mut transmittance = 1.0;
        for field in fields.iter().filter(|field| field.channel.technique.mode() == Mode::Composite) {
            let Some(value) = field.at(point) else { continue };
            let (rgb, opacity) = match &field.channel.segments {
                Some(segments) => {
                    let Some(id) = field.segment_around(point) else { continue };
                    let slabs = self.resolved.step / (SEGMENT_OPACITY_LENGTH * self.resolved.grid.diameter());
                    (field.colour_of(id), value * stacked(segments.opacity, slabs))
                }
                None => {
                    let rgba = field.channel.transfer.at(value);
                    (rgba.truncate(), self.step_opacity(rgba.w))
                }
            };
            if opacity > 0.0 {
                light += self.lit(rgb, field, || field.gradient(point, value)) * opacity;
                total += opacity;
                transmittance *= 1.0 - opacity;
            }
        }
        if total > 0.0 { (light / total).extend(1.0 - transmittance) } else { DVec4::ZERO }
    }

    /// The colour and opacity of one step through a colour volume.
    fn coloured(&self, fields: &[Field<'_>], colour: &ResolvedColour, point: DVec3) -> Option<DVec4> {
        let own = ColourSample::at(fields, colour, point)?;
        let gradient = |count: usize| (0..count).map(|c| fields[c].gradient(point, own.values[c])).sum();
        let Some(depth) = self.resolved.surface_depth else {
            let opacity = self.step_opacity(colour.opacity * own.alpha);
            return Some(self.lit(own.rgb, &fields[0], || gradient(3)).extend(opacity));
        };
        if own.alpha < 0.5 {
            return None;
        }
        let beneath = ColourSample::at(fields, colour, point + self.stride * (depth / self.resolved.step));
        let rgb = beneath.filter(|sample| sample.alpha >= 0.5).map_or(own.rgb, |sample| sample.rgb);
        Some(self.lit(rgb, &fields[0], || gradient(fields.len())).extend(1.0))
    }

    /// The first crossing of an iso value between two samples. Before the first, a ray is outside any solid.
    pub fn surface<'f>(&self, fields: &'f [Field<'f>]) -> Option<Crossing<'f>> {
        self.parts().flat_map(|part| part.samples_of_part().enumerate()).find_map(|(number, (far, _))| {
            let near = far - self.stride;
            let crossings =
                fields.iter().filter(|field| field.channel.technique.is_surface()).flat_map(|field| {
                    let outside = (field.channel.technique == Technique::SolidSegments).then_some(0.0);
                    let ends = if number == 0 { outside } else { field.at(near) }.zip(field.at(far));
                    field.channel.levels.iter().filter_map(move |&level| {
                        let (a, b) = ends.filter(|&(a, b)| (a >= level) != (b >= level))?;
                        Some(((level - a) / (b - a), field, level))
                    })
                });
            let (fraction, field, level) = crossings.min_by(|a, b| a.0.total_cmp(&b.0))?;
            Some(Crossing { point: near.lerp(far, fraction), beyond: far, field, level })
        })
    }

    pub fn surface_colour(&self, fields: &[Field<'_>], crossing: &Crossing<'_>) -> DVec3 {
        let &Crossing { point, beyond, field, level } = crossing;
        let colouring = field.channel.coloured_by.map(|place| &fields[place]);
        let borrowed = colouring.and_then(|other| Some(other.channel.transfer.at(other.at(point)?)));
        let rgb = match field.segment_around(beyond) {
            Some(id) => field.colour_of(id),
            None => borrowed.unwrap_or_else(|| field.channel.transfer.at(level)).truncate(),
        };
        self.lit(rgb, field, || field.gradient(point, level)) * self.brightness(fields, point)
    }

    pub fn on_plane(&self) -> Option<DVec3> {
        let ResolvedScene { grid, kept, plane: [point, normal], .. } = self.resolved;
        let steps = (*point - grid.to_world.transform_point3(self.eye)).dot(*normal)
            / grid.to_world.transform_vector3(self.stride).dot(*normal);
        let hit = self.eye + self.stride * steps;
        let [low, high] = kept.corners;
        let margin = f64::from(SLICE_MARGIN);
        let is_kept =
            self.parts().any(|part| steps > part.limits[0] - margin && steps < part.limits[1] + margin);
        (is_kept && hit.abs_diff_eq(hit.clamp(low, high), margin)).then_some(hit)
    }

    fn lit(&self, rgb: DVec3, field: &Field<'_>, gradient: impl FnOnce() -> DVec3) -> DVec3 {
        let ResolvedScene { grid, pose, .. } = self.resolved;
        let reach = Lighting::reach(self.resolved) * self.resolved.relief(field.channel);
        if reach == 0.0 || self.is_shadow_ray {
            return rgb;
        }
        let in_world = grid.from_world.matrix3.transpose() * gradient() * reach;
        let facing = |direction: DVec3| (pose.lens.axes * direction).dot(in_world.normalize_or_zero());
        let [direction, halfway] = Lighting::directions(self.resolved);
        let diffuse = f64::from(Lighting::AMBIENT) + f64::from(Lighting::DIFFUSE) * facing(direction).abs();
        let lit = rgb * diffuse + f64::from(Lighting::SPECULAR) * facing(halfway).powi(32);
        rgb.lerp(lit, in_world.length_squared() / (in_world.length_squared() + 1.0))
    }
}

/// Where a ray meets an iso value of a field.
pub(super) struct Crossing<'f> {
    pub point: DVec3,
    /// The sample after it.
    pub beyond: DVec3,
    field: &'f Field<'f>,
    level: f64,
}

/// One point of a colour volume.
pub(super) struct ColourSample {
    /// The physical components.
    values: DVec4,
    pub rgb: DVec3,
    /// As in [`ColourView`](crate::backend::ColourView).
    pub alpha: f64,
}

impl ColourSample {
    pub fn at(fields: &[Field<'_>], colour: &ResolvedColour, point: DVec3) -> Option<Self> {
        let [low, high] = colour.window;
        let mut values = DVec4::splat(high);
        for (index, field) in fields.iter().enumerate() {
            values[index] = field.at(point)?;
        }
        let rgba = ((values - low) / (high - low)).clamp(DVec4::ZERO, DVec4::ONE);
        let rgb = rgba.truncate();
        let measure = match colour.measure {
            Measure::Distance => (rgb - DVec3::from(colour.key)).abs().max_element(),
            Measure::Brightness => rgb.dot(Vec3::from(LUMA).as_dvec3()),
        };
        let [gain, bias] = colour.ramp();
        Some(Self { values, rgb, alpha: rgba.w * (gain * measure + bias).clamp(0.0, 1.0) })
    }
}
