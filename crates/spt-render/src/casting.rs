//! What the [`Caster`](crate::backend::Caster)s of colour volumes share: levels of detail, and rays that bend.

use crate::backend::{ColourView, Job, LAST_ENTRY, LUMA, View};
use crate::{Measure, RayPath, RenderError};
use glam::{DAffine3, DVec3, DVec4, Vec3, Vec4};
use spt_core::ReadError;
use std::array::from_fn;

pub use crate::scene::Steering;

/// A ray that bends takes at most this many times the steps of the longest straight one.
const DETOUR: u32 = 4;

/// Reads a colour volume along a ray. It is given a point of grid space and its distance ahead in steps, and returns
/// the physical colour there, or nothing if it knows that to be transparent.
pub type RaySampler<'a> = Box<dyn FnMut([f32; 3], f32) -> Result<Option<[f32; 4]>, ReadError> + 'a>;

/// A [`Job`] on an even grid with no shading, and what follows from it. Positions are in x, y, z order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Optics<'a> {
    /// What to draw.
    pub view: &'a View,
    /// How its rays bend.
    pub path: Option<&'a RayPath>,
    /// The columns of the matrix that takes grid space to the world, and then the offset.
    pub to_world: [[f64; 3]; 4],
    /// The centre and radius of the clip sphere, in the world.
    pub sphere: Option<[f64; 4]>,
    /// The unit direction or the centre of a built-in path, and its radius.
    pub path_terms: [f64; 4],
    /// The gains and then the biases that take a colour's physical components to table units. A volume with no
    /// alpha is opaque.
    pub window: [[f32; 4]; 2],
    /// No ray takes more steps.
    pub most_steps: u32,
    may_be_coarse: bool,
}

impl<'a> Optics<'a> {
    /// The optics of `job`, if it is that simple.
    ///
    /// # Errors
    /// If it has a path, and is not that simple or does not composite colours.
    pub fn new(job: &Job<'a>) -> Result<Option<Self>, RenderError> {
        let Job { view, path, .. } = *job;
        let is_surface = view.colour.is_some_and(|colour| colour.surface_depth.is_some());
        let is_unadorned = view.shadows.is_none() && view.caps.is_none() && view.rays.notch.is_none();
        let is_plain = is_unadorned
            && view.axis_maps.iter().all(Option::is_none)
            && view.lighting.is_none()
            && !is_surface
            && !view.is_mixed;
        if path.is_some() && !(is_plain && view.colour.is_some()) {
            let why = "a `path` needs colours in the composite mode, with no shading, shadows, caps or corner, on evenly spaced axes";
            return Err(RenderError::Scene(why.into()));
        }
        if !is_plain {
            return Ok(None);
        }
        let from_world =
            DAffine3::from_cols_array_2d(&from_fn(|column| view.from_world.map(|row| row[column])));
        let to_world = from_world.inverse();
        let sphere = view.rays.sphere.map(|sphere| {
            let sphere = Vec4::from(sphere).as_dvec4();
            let centre = (to_world * view.rays.to_grid()).transform_point3(sphere.truncate());
            centre.extend(sphere.w * view.step).to_array()
        });
        let bounds = view.bounds.map(|corner| to_world.transform_point3(Vec3::from(corner).as_dvec3()));
        // Over so wide a span, the difference keeps its precision.
        const SPAN: f32 = 65536.0;
        let in_table = |c: usize, value: f32| {
            view.channels.get(c).map_or(LAST_ENTRY, |channel| channel.table.value(value.into()))
        };
        let biases = from_fn(|c| in_table(c, 0.0));
        let gains = from_fn(|c| (in_table(c, SPAN) - biases[c]) / SPAN);
        Ok(Some(Self {
            view,
            path,
            to_world: to_world.to_cols_array_2d(),
            sphere,
            path_terms: path_terms(path, bounds).to_array(),
            window: [gains, biases],
            most_steps: view.most_samples * if path.is_some() { DETOUR } else { 1 },
            may_be_coarse: job.may_be_coarse,
        }))
    }

    /// How many steps ahead of the camera voxels that are `scale` of the finest long become no larger than a pixel.
    /// It is `f32::MAX` if they must not be used.
    pub fn unresolved_from(&self, scale: [usize; 3]) -> f32 {
        let edge = |a: usize| {
            if scale[a] > 1 { DVec3::from(self.to_world[a]).length() * scale[a] as f64 } else { 0.0 }
        };
        let rays = &self.view.rays;
        let pixels =
            ((0..3).map(edge).fold(0.0, f64::max) / self.view.step) as f32 / rays.pixel[0].min(rays.pixel[1]);
        match (self.may_be_coarse, rays.is_parallel) {
            _ if pixels == 0.0 => 0.0,
            (true, false) => pixels,
            (true, true) if pixels <= 1.0 => 0.0,
            _ => f32::MAX,
        }
    }

    /// Whether every colour with physical components from `min` to `max` is transparent.
    pub fn is_clear(&self, min: [f32; 4], max: [f32; 4]) -> bool {
        let Some(ColourView { measure, key, ramp: [gain, bias], .. }) = self.view.colour else {
            return false;
        };
        let [gains, biases] = self.window.map(Vec4::from);
        let [low, high] = [min, max]
            .map(|end| ((Vec4::from(end) * gains + biases) / LAST_ENTRY).clamp(Vec4::ZERO, Vec4::ONE));
        let key = Vec3::from(key);
        let [least, most] = match measure {
            Measure::Distance => {
                let nearest = key.clamp(low.min(high).truncate(), low.max(high).truncate());
                let farthest = (high.truncate() - key).abs().max((low.truncate() - key).abs());
                [(nearest - key).abs().max_element(), farthest.max_element()]
            }
            Measure::Brightness => [low, high].map(|end| end.truncate().dot(LUMA.into())),
        };
        // A ramp may fall, and then shows the least measure most.
        high.w == 0.0 || (gain * least).max(gain * most) + bias <= 0.0
    }

    /// Where a ray goes on from `point`, which it reached along `direction`.
    pub(crate) fn steer(&self, point: DVec3, direction: DVec3) -> DVec3 {
        let vector = DVec3::from_slice(&self.path_terms);
        let radius = self.path_terms[3];
        let step = self.view.step;
        match self.path {
            Some(RayPath::Bend { .. }) => direction + vector * (step / radius),
            Some(RayPath::Swirl { .. }) => direction + vector.cross(direction) * (step / radius),
            Some(RayPath::Lens { .. }) => {
                let inward = (vector - point) / radius;
                direction + inward * (step / radius / (inward.length_squared() + 1.0).powi(2))
            }
            Some(RayPath::Closure(Steering(steer))) => steer(point.into(), direction.into(), step).into(),
            Some(RayPath::Shader(_)) | None => direction,
        }
    }
}

/// [`Optics::path_terms`], in a volume with these corners in the world.
fn path_terms(path: Option<&RayPath>, [low, high]: [DVec3; 2]) -> DVec4 {
    let diameter = low.distance(high);
    match path {
        Some(RayPath::Bend { towards: vector, radius } | RayPath::Swirl { axis: vector, radius }) => {
            vector.map_or(DVec3::Z, DVec3::from).normalize().extend(radius.unwrap_or(diameter / 2.0))
        }
        Some(RayPath::Lens { centre, radius }) => {
            centre.map_or(low.midpoint(high), DVec3::from).extend(radius.unwrap_or(diameter / 8.0))
        }
        _ => DVec4::ZERO,
    }
}
