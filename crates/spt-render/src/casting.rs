//! What the [`Caster`](crate::backend::Caster)s of colour volumes share: levels of detail, and rays that bend.

use crate::backend::{ColourView, Job, LUMA, OPAQUE, TABLE_LEN, View};
use crate::{Measure, RayPath, RenderError};
use glam::{DAffine3, DMat3, DVec3, DVec4, Vec3, Vec4};
use std::array::from_fn;
use std::sync::Arc;

/// A ray that bends takes at most this many times the steps of the longest straight one.
const DETOUR: u32 = 4;

type Steer = dyn Fn([f64; 3], [f64; 3], f64) -> [f64; 3] + Send + Sync;

/// The closure of a [`RayPath`]. It equals only its clones.
#[derive(Clone)]
pub struct Steering(pub(crate) Arc<Steer>);

impl PartialEq for Steering {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for Steering {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Steering")
    }
}

impl serde::Serialize for Steering {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit()
    }
}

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
        let is_plain = view.axis_maps.iter().all(Option::is_none) && view.lighting.is_none() && !is_surface;
        if path.is_some() && !(is_plain && view.colour.is_some()) {
            let why = "a `path` needs colours in the composite mode, with no shading, on evenly spaced axes";
            return Err(RenderError::Scene(why.into()));
        }
        let to_world = from_world(view).inverse();
        let [low, high] = view.bounds.map(|corner| to_world.transform_point3(wide(corner)));
        let (diameter, unit) =
            (low.distance(high), |vector: Option<[f64; 3]>| vector.map_or(DVec3::Z, DVec3::from).normalize());
        let path_terms = match path {
            Some(RayPath::Bend { towards: vector, radius } | RayPath::Swirl { axis: vector, radius }) => {
                unit(*vector).extend(radius.unwrap_or(diameter / 2.0))
            }
            Some(RayPath::Lens { centre, radius }) => {
                centre.map_or(low.midpoint(high), DVec3::from).extend(radius.unwrap_or(diameter / 8.0))
            }
            _ => DVec4::ZERO,
        };
        let in_world = |[x, y, z, radius]: [f32; 4]| {
            let centre = to_world.transform_point3(wide(view.rays.eye) + camera_axes(view) * wide([x, y, z]));
            centre.extend(f64::from(radius) * view.step).to_array()
        };
        // Over so wide a span, the difference keeps its precision.
        const SPAN: f32 = 65536.0;
        let at = |c: usize, value: f32| {
            view.channels.get(c).map_or(LAST, |channel| channel.table.value(value.into()))
        };
        Ok(is_plain.then(|| Self {
            view,
            path,
            to_world: to_world.to_cols_array_2d(),
            sphere: view.rays.sphere.map(in_world),
            path_terms: path_terms.to_array(),
            window: [from_fn(|c| (at(c, SPAN) - at(c, 0.0)) / SPAN), from_fn(|c| at(c, 0.0))],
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

    /// A colour's components from 0 to 1.
    fn parts(&self, colour: [f32; 4]) -> Vec4 {
        ((Vec4::from(colour) * Vec4::from(self.window[0]) + Vec4::from(self.window[1])) / LAST)
            .clamp(Vec4::ZERO, Vec4::ONE)
    }

    /// The most presence that a colour from `low` to `high` has.
    fn presence(&self, low: Vec4, high: Vec4) -> f32 {
        let Some(ColourView { measure, key, ramp: [gain, bias], .. }) = self.view.colour else { return 1.0 };
        let measured = match measure {
            Measure::Distance => {
                (high.truncate() - Vec3::from(key)).max(Vec3::from(key) - low.truncate()).max_element()
            }
            Measure::Brightness => high.truncate().dot(LUMA.into()),
        };
        high.w * (gain * measured + bias).clamp(0.0, 1.0)
    }

    /// Whether every colour with components from `min` to `max` is transparent.
    pub fn is_clear(&self, min: [f32; 4], max: [f32; 4]) -> bool {
        self.presence(self.parts(min), self.parts(max)) == 0.0
    }

    /// The steps to where a line enters and leaves what the clips keep.
    fn kept(&self, start: DVec3, stride: DVec3, to_world: &DAffine3) -> [f64; 2] {
        let rays = &self.view.rays;
        let finite = |rate: f64| if rate.abs() < 1e-20 { 1e-20 } else { rate };
        let [a, b] = rays.corners.map(|corner| (wide(corner) - start) / stride.map(finite));
        let [mut enter, mut leave] = [a.min(b).max_element(), a.max(b).min_element()];
        for plane in rays.planes.iter().map(|&plane| Vec4::from(plane).as_dvec4()) {
            let rate = finite(plane.truncate().dot(stride));
            let crossing = -plane.dot(start.extend(1.0)) / rate;
            if rate > 0.0 { enter = enter.max(crossing) } else { leave = leave.min(crossing) }
        }
        if let Some(sphere) = self.sphere.map(DVec4::from) {
            let centre = (sphere.truncate() - to_world.transform_point3(start)) / self.view.step;
            let nearest = centre.dot(to_world.transform_vector3(stride)) / self.view.step;
            let squared = (sphere.w / self.view.step).powi(2) - (centre.length_squared() - nearest * nearest);
            let half_chord = if squared > 0.0 { squared.sqrt() } else { f64::NEG_INFINITY };
            [enter, leave] = [enter.max(nearest - half_chord), leave.min(nearest + half_chord)];
        }
        [enter, leave]
    }

    /// Where a ray goes on from `point`, which it reached along `direction`.
    fn steer(&self, point: DVec3, direction: DVec3) -> DVec3 {
        let (vector, radius, step) =
            (DVec3::from_slice(&self.path_terms), self.path_terms[3], self.view.step);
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

    /// Follows the ray of a pixel through a colour volume, and returns its RGB. A path in WGSL is left straight.
    ///
    /// `sample` is given a point of grid space and its distance ahead in steps. It returns the physical colour
    /// there, or nothing if it knows that to be transparent.
    ///
    /// # Errors
    /// What `sample` returns.
    pub fn trace<E>(
        &self,
        pixel: [usize; 2],
        mut sample: impl FnMut([f64; 3], f32) -> Result<Option<[f32; 4]>, E>,
    ) -> Result<[u8; 3], E> {
        let (view @ View { rays, .. }, to_world) = (self.view, DAffine3::from_cols_array_2d(&self.to_world));
        let [u, v] = from_fn(|a| f64::from((pixel[a] as f32 + 0.5 - rays.middle[a]) * rays.pixel[a]));
        let (offset, heading) = if rays.is_parallel {
            (DVec3::new(u, v, 0.0), DVec3::Z)
        } else {
            (DVec3::ZERO, DVec3::new(u, v, 1.0).normalize())
        };
        let (start, mut stride) = (wide(rays.eye) + camera_axes(view) * offset, camera_axes(view) * heading);
        let [enter, leave] = self.kept(start, stride, &to_world);
        let (enter, to_grid) = (enter.max(0.0), from_world(view).matrix3 * view.step);
        let (mut point, mut left, mut light, mut clear) =
            (start + stride * enter, leave - enter, Vec3::ZERO, 1.0);
        let mut direction = to_world.transform_vector3(stride) / view.step;
        for step in 0..self.most_steps {
            if !(left > 0.0 && clear > OPAQUE) {
                break;
            }
            if let Some(colour) =
                sample((point + stride / 2.0).into(), ((enter + f64::from(step) + 0.5) * heading.z) as f32)?
            {
                let (parts, table) = (self.parts(colour), &view.channels[0].table);
                let opacity =
                    table.entries[table.index(self.presence(parts, parts) * LAST)][3] * left.min(1.0) as f32;
                (light, clear) = (light + parts.truncate() * opacity * clear, clear * (1.0 - opacity));
            }
            (point, left) = (point + stride, left - 1.0);
            if self.path.is_none() || left <= 0.0 {
                continue;
            }
            let Some(turned) = self.steer(to_world.transform_point3(point), direction).try_normalize() else {
                break;
            };
            (direction, stride) = (turned, to_grid * turned);
            left = self.kept(point, stride, &to_world)[1];
        }
        // What a ray that stopped early would still have met is most likely more of the same.
        let colour =
            if clear > OPAQUE { light + Vec3::from(view.background) * clear } else { light / (1.0 - clear) };
        Ok(colour.to_array().map(|component| (255.0 * component).round() as u8))
    }
}

const LAST: f32 = (TABLE_LEN - 1) as f32;

fn wide(vector: [f32; 3]) -> DVec3 {
    Vec3::from(vector).as_dvec3()
}

fn camera_axes(view: &View) -> DMat3 {
    DMat3::from_cols_array_2d(&view.rays.axes.map(|axis| wide(axis).into()))
}

fn from_world(view: &View) -> DAffine3 {
    DAffine3::from_cols_array_2d(&from_fn(|column| view.from_world.map(|row| row[column])))
}
