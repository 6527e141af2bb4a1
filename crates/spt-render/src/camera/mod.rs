//! A camera with every choice made, and how it frames a volume.

mod key_frames;
mod lens;

pub(crate) use key_frames::between;
pub(crate) use lens::Lens;

use crate::grid::Grid;
use crate::{Camera, Projection};
use glam::{DMat3, DQuat, DVec2, DVec3};

const FOV_DEGREES: f64 = 30.0;
/// How far to the right of straight ahead, which is along y, the automatic eye stands.
const AZIMUTH_DEGREES: f64 = 25.0;
/// Further away than this many diameters, single precision no longer tells a volume's parts apart.
const MAX_DISTANCE: f64 = 1e5;

/// What a camera that is left to itself looks at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Subject {
    /// The corners of a box around it. Corners `i` and `7 - i` are opposite.
    pub corners: [DVec3; 8],
    pub natural_up: DVec3,
    /// A point and the normal of a slice to face.
    pub slice: Option<[DVec3; 2]>,
    /// The parts of the picture's width and height that it may fill.
    pub fill: [f64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pose {
    /// The camera that gives this pose with no choice left to make.
    pub camera: Camera,
    pub target: DVec3,
    pub lens: Lens,
}

fn parallel(a: DVec3, b: DVec3) -> bool {
    a.normalize().cross(b.normalize()).length() < 1e-6
}

impl Pose {
    /// Completes `camera`. Left to itself it faces the slice if there is one, and otherwise looks down on the
    /// subject from where a whole orbit keeps it in the picture.
    pub fn new(camera: &Camera, subject: &Subject, grid: &Grid, size: [usize; 2]) -> Result<Self, String> {
        let pose = match &camera.matrices {
            Some(matrices) => Self {
                camera: Camera { matrices: camera.matrices, ..Camera::default() },
                target: subject.corners[0].midpoint(subject.corners[7]),
                lens: Lens::from_matrices(matrices, size)?,
            },
            None => Self::framing(camera, subject, size)?,
        };
        let Lens { eye, axes, pixel, .. } = pose.lens;
        match eye.distance(grid.centre()) <= MAX_DISTANCE * grid.diameter()
            && axes.is_finite()
            && pixel.is_finite()
        {
            true => Ok(pose),
            false => {
                Err(format!("the camera is more than {MAX_DISTANCE} times the volume's size away from it"))
            }
        }
    }

    fn framing(camera: &Camera, subject: &Subject, size: [usize; 2]) -> Result<Self, String> {
        let Subject { corners, natural_up, slice, fill } = *subject;
        let onto_slice = |p: DVec3| slice.map_or(p, |[point, normal]| p - (p - point).project_onto(normal));
        let target = camera.target.map_or(onto_slice(corners[0].midpoint(corners[7])), DVec3::from);
        let given_back = camera
            .eye
            .map(|eye| DVec3::from(eye) - target)
            .or(camera.from.map(DVec3::from))
            .or(slice.map(|[_, normal]| normal));
        if given_back.is_some_and(|back| back.try_normalize().is_none()) {
            return Err("the camera's eye is at its target, or too far from it".into());
        }
        let along_natural_up = given_back.is_some_and(|back| parallel(back, natural_up));
        let up = camera
            .up
            .map_or(if along_natural_up { DVec3::Y * natural_up.z } else { natural_up }, DVec3::from);
        let corners = corners.map(|corner| onto_slice(corner) - target);
        let back = given_back.unwrap_or_else(|| from_above(up.normalize(), &corners)).normalize();
        if parallel(back, up) {
            return Err("`camera.up` is along the line of sight".into());
        }

        // The corners in the camera's frame, over the half height of the picture that just holds them.
        let turn = |degrees: f64| DQuat::from_axis_angle(up.normalize(), degrees.to_radians());
        let stands_still = slice.is_some() || (camera.from.is_some() && camera.orbit_degrees.is_none());
        let turns = (0..if stands_still { 1 } else { 72 }).map(|i| turn(f64::from(5 * i)));
        let (to_camera, aspect) = (frame(-back, up).transpose(), size[0] as f64 / size[1] as f64);
        let points = turns.flat_map(|turn| corners.map(|corner| to_camera * (turn * corner)));
        let reach = |p: DVec3| (p.x.abs() / (fill[0] * aspect)).max(p.y.abs() / fill[1]);

        let (fov_degrees, zoom) = (camera.fov_degrees.unwrap_or(FOV_DEGREES), camera.zoom.unwrap_or(1.0));
        let (slope, projection) =
            ((fov_degrees.to_radians() / 2.0).tan(), camera.projection.unwrap_or_default());
        let is_parallel = projection == Projection::Orthographic;
        let fitting = points.clone().map(|p| reach(p) / slope - p.z).fold(0.0, f64::max);
        let mut eye = camera.eye.map_or(target + back * fitting, DVec3::from);
        let height = camera.height.unwrap_or_else(|| match camera.eye {
            Some(_) => 2.0 * slope * eye.distance(target),
            None => 2.0 * points.map(reach).fold(0.0, f64::max),
        }) / zoom;
        if !is_parallel && zoom != 1.0 {
            eye = target + (eye - target) / zoom;
        }
        if let Some(degrees) = camera.orbit_degrees.filter(|degrees| degrees % 360.0 != 0.0) {
            eye = target + turn(degrees) * (eye - target);
        }

        let pixel = DVec2::splat(if is_parallel { height } else { 2.0 * slope } / size[1] as f64);
        let middle = DVec2::from_array(size.map(|pixels| pixels as f64 / 2.0));
        let lens =
            Lens { eye, axes: frame(target - eye, up), pixel, middle, is_parallel, near: 0.0, depth: None };
        let camera = Camera {
            eye: Some(eye.into()),
            target: Some(target.into()),
            up: Some(up.into()),
            fov_degrees: Some(fov_degrees),
            projection: Some(projection),
            height: is_parallel.then_some(height),
            ..Camera::default()
        };
        Ok(Self { camera, target, lens })
    }
}

/// A camera's frame in the world, as columns: right, down and ahead.
fn frame(ahead: DVec3, up: DVec3) -> DMat3 {
    let ahead = ahead.normalize();
    let right = ahead.cross(up.normalize()).normalize();
    DMat3::from_cols(right, ahead.cross(right), ahead)
}

/// The direction from which to see a box with these corners: the flatter it is, the higher.
fn from_above(up: DVec3, corners: &[DVec3; 8]) -> DVec3 {
    let largest = |measure: &dyn Fn(DVec3) -> f64| corners.iter().map(|&c| measure(c)).fold(0.0, f64::max);
    let tallness = largest(&|c| c.dot(up).abs()) / largest(&|c| c.reject_from(up).length());
    let elevation = (58.0 - 60.0 * tallness).max(20.0).to_radians();
    // The near side is the south of a map, and the bottom edge of a photograph.
    let front = if parallel(up, DVec3::Y) { DVec3::Z } else { DVec3::NEG_Y * up.z.signum() };
    let front = front.reject_from(up).normalize();
    DQuat::from_axis_angle(up, AZIMUTH_DEGREES.to_radians()) * front * elevation.cos() + up * elevation.sin()
}
