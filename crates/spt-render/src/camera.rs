//! A camera with every choice made, and how it frames a volume.

use crate::Camera;
use crate::grid::Grid;
use glam::{DMat3, DQuat, DVec3};

const FOV_DEGREES: f64 = 30.0;
/// How far to the right of straight ahead, which is along y, the automatic eye stands.
const AZIMUTH_DEGREES: f64 = 25.0;
/// The part of the picture's width or height that an automatically framed volume may fill.
const FILL: f64 = 0.96;
/// Further away than this many diameters, single precision no longer tells a volume's parts apart.
const MAX_DISTANCE: f64 = 1e5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pose {
    pub eye: DVec3,
    target: DVec3,
    up: DVec3,
    fov_degrees: f64,
}

fn parallel(a: DVec3, b: DVec3) -> bool {
    a.normalize().cross(b.normalize()).length() < 1e-6
}

impl Pose {
    /// Completes `camera`. Left to itself it faces `slice` (a point and a normal) if there is one, and
    /// otherwise looks down on the volume from where a whole orbit keeps it in the picture.
    pub fn new(
        camera: &Camera,
        grid: &Grid,
        size: [usize; 2],
        natural_up: DVec3,
        slice: Option<[DVec3; 2]>,
    ) -> Result<Self, String> {
        let onto_slice = |p: DVec3| slice.map_or(p, |[point, normal]| p - (p - point).project_onto(normal));
        let target = camera.target.map_or(onto_slice(grid.centre()), DVec3::from);
        let given_back = camera.eye.map(|eye| DVec3::from(eye) - target).or(slice.map(|[_, normal]| normal));
        if given_back.is_some_and(|back| back.try_normalize().is_none()) {
            return Err("the camera's eye is at its target, or too far from it".into());
        }
        let along_natural_up = given_back.is_some_and(|back| parallel(back, natural_up));
        let up = camera
            .up
            .map_or(if along_natural_up { DVec3::Y * natural_up.z } else { natural_up }, DVec3::from);
        let corners = grid.corners().map(|corner| onto_slice(corner) - target);
        let back = given_back.unwrap_or_else(|| from_above(up.normalize(), &corners)).normalize();
        if parallel(back, up) {
            return Err("`camera.up` is along the line of sight".into());
        }

        let fov_degrees = camera.fov_degrees.unwrap_or(FOV_DEGREES);
        let turn = |degrees: f64| DQuat::from_axis_angle(up.normalize(), degrees.to_radians());
        let mut eye = camera.eye.map(DVec3::from).unwrap_or_else(|| {
            let turns = (0..if slice.is_some() { 1 } else { 72 }).map(|i| turn(f64::from(5 * i)));
            let points = turns.flat_map(|turn| corners.map(|corner| turn * corner));
            let distance =
                Self { eye: target + back, target, up, fov_degrees }.distance_to_fit(points, back, size);
            target + back * distance
        });
        if let Some(degrees) = camera.orbit_degrees.filter(|degrees| degrees % 360.0 != 0.0) {
            eye = target + turn(degrees) * (eye - target);
        }
        let pose = Self { eye, target, up, fov_degrees };
        match eye.distance(grid.centre()) <= MAX_DISTANCE * grid.diameter() && pose.axes().is_finite() {
            true => Ok(pose),
            false => {
                Err(format!("the camera is more than {MAX_DISTANCE} times the volume's size away from it"))
            }
        }
    }

    /// How far along `back` from the target the eye must be to see `points`, which are relative to the target.
    fn distance_to_fit(&self, points: impl Iterator<Item = DVec3>, back: DVec3, size: [usize; 2]) -> f64 {
        let right = self.up.cross(back).normalize();
        let [across, along] = size.map(|pixels| FILL * self.pixel(size) * pixels as f64 / 2.0);
        let needed = |p: DVec3| {
            p.dot(back) + (p.dot(right).abs() / across).max(p.dot(back.cross(right)).abs() / along)
        };
        points.map(needed).fold(0.0, f64::max)
    }

    /// The camera's frame in the world, as columns: right, down and ahead.
    pub fn axes(&self) -> DMat3 {
        let ahead = (self.target - self.eye).normalize();
        let right = ahead.cross(self.up.normalize()).normalize();
        DMat3::from_cols(right, ahead.cross(right), ahead)
    }

    /// The edge of a pixel, one unit ahead of the eye.
    pub fn pixel(&self, [_, height]: [usize; 2]) -> f64 {
        2.0 * (self.fov_degrees.to_radians() / 2.0).tan() / height as f64
    }

    pub fn to_camera(self) -> Camera {
        let [eye, target, up] = [self.eye, self.target, self.up].map(|vector| Some(vector.into()));
        Camera { eye, target, up, fov_degrees: Some(self.fov_degrees), orbit_degrees: None }
    }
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
