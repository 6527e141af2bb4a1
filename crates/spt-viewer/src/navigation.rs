//! Moving a camera that has every choice made.

use glam::{DQuat, DVec2, DVec3};
use spt_volume::render::Camera;

/// How near to straight up or down the line of sight may come, in radians.
const POLE_MARGIN: f64 = 0.01;

/// A straight line in the world, with a direction of length 1.
#[derive(Clone, Copy)]
pub(crate) struct Line {
    pub point: DVec3,
    pub direction: DVec3,
}

impl Line {
    /// Where it crosses a plane.
    pub fn meet(self, point: DVec3, normal: DVec3) -> Option<DVec3> {
        let distance = (point - self.point).dot(normal) / self.direction.dot(normal);
        Some(self.point + self.direction * distance).filter(|crossing| crossing.is_finite())
    }

    /// Its point that is nearest to `other`.
    pub fn nearest_to(self, other: Self) -> Option<DVec3> {
        self.meet(other.point, self.direction.reject_from(other.direction))
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Navigator {
    camera: Camera,
    eye: DVec3,
    target: DVec3,
    up: DVec3,
}

impl Navigator {
    /// Nothing, if `camera` leaves something out.
    pub fn new(camera: Camera) -> Option<Self> {
        Some(Self {
            eye: camera.eye?.into(),
            target: camera.target?.into(),
            up: DVec3::from(camera.up?).normalize(),
            camera,
        })
    }

    pub fn camera(&self) -> Camera {
        Camera { eye: Some(self.eye.into()), target: Some(self.target.into()), ..self.camera }
    }

    pub fn is_orthographic(&self) -> bool {
        self.camera.height.is_some()
    }

    pub fn target(&self) -> DVec3 {
        self.target
    }

    /// Right, down and ahead.
    pub fn axes(&self) -> [DVec3; 3] {
        let ahead = (self.target - self.eye).normalize();
        let right = ahead.cross(self.up).normalize();
        [right, ahead.cross(right), ahead]
    }

    /// The world length that the picture shows from top to bottom, at the target.
    pub fn height(&self) -> f64 {
        let slope = (self.camera.fov_degrees.unwrap_or(0.0).to_radians() / 2.0).tan();
        self.camera.height.unwrap_or(2.0 * slope * self.eye.distance(self.target))
    }

    /// Where `point` is seen, in picture heights right and down from the middle, unless it is behind the eye.
    pub fn project(&self, point: DVec3) -> Option<DVec2> {
        let seen = DVec3::from(self.axes().map(|axis| axis.dot(point - self.eye)));
        let depth = if self.is_orthographic() { 1.0 } else { seen.z / self.eye.distance(self.target) };
        (depth > 1e-3).then(|| seen.truncate() / (depth * self.height()))
    }

    /// The line of all that is seen at such a `place`.
    pub fn ray(&self, place: DVec2) -> Line {
        let [right, down, ahead] = self.axes();
        let point = self.target + (right * place.x + down * place.y) * self.height();
        Line { point, direction: if self.is_orthographic() { ahead } else { (point - self.eye).normalize() } }
    }

    /// The line from the target to the eye, after the view has turned right and down by these radians.
    fn turned(&self, [right, down]: [f64; 2]) -> DVec3 {
        let back = self.eye - self.target;
        let from_up = back.angle_between(self.up);
        let rise = from_up - (from_up - down).clamp(POLE_MARGIN, std::f64::consts::PI - POLE_MARGIN);
        DQuat::from_axis_angle(self.up, -right) * DQuat::from_axis_angle(self.axes()[0], -rise) * back
    }

    /// Turns the volume as a drag of so many picture heights would.
    pub fn orbit(&mut self, drag: [f64; 2]) {
        self.eye = self.target + self.turned(drag.map(|heights| heights * std::f64::consts::PI));
    }

    /// Turns the camera where it stands.
    pub fn look(&mut self, drag: [f64; 2]) {
        self.target = self.eye - self.turned(drag);
    }

    /// Moves eye and target right, down and ahead, in picture heights.
    pub fn fly(&mut self, way: [f64; 3]) {
        let shift: DVec3 =
            self.axes().into_iter().zip(way).map(|(axis, heights)| axis * heights * self.height()).sum();
        self.shift(shift);
    }

    pub fn zoom(&mut self, factor: f64) {
        match &mut self.camera.height {
            Some(height) => *height /= factor,
            None => self.eye = self.target + (self.eye - self.target) / factor,
        }
    }

    /// Zooms so that what is seen at `place`, as far away as the target, stays there.
    pub fn zoom_to(&mut self, place: DVec2, factor: f64) {
        let before = self.ray(place).point;
        self.zoom(factor);
        self.shift(before - self.ray(place).point);
    }

    pub fn shift(&mut self, way: DVec3) {
        self.eye += way;
        self.target += way;
    }

    /// Puts the eye at `distance` from the target.
    pub fn stand_at(&mut self, distance: f64) {
        self.eye = self.target - self.axes()[2] * distance;
    }

    /// The camera after the whole of it has turned about `centre`.
    pub fn camera_turned(mut self, turn: DQuat, centre: DVec3) -> Camera {
        self.eye = centre + turn * (self.eye - centre);
        self.target = centre + turn * (self.target - centre);
        Camera { up: Some((turn * self.up).into()), ..self.camera() }
    }

    /// Brings `point` to the middle of the picture, to be orbited.
    pub fn centre_on(&mut self, point: [f64; 3]) {
        self.eye = self.eye + DVec3::from(point) - self.target;
        self.target = point.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_front() -> Navigator {
        let [eye, target, up] = [[0.0, -10.0, 0.0], [0.0; 3], [0.0, 0.0, 1.0]].map(Some);
        Navigator::new(Camera { eye, target, up, fov_degrees: Some(90.0), ..Camera::default() }).unwrap()
    }

    #[test]
    fn the_volume_follows_the_pointer_and_never_tips_over() {
        let mut navigator = in_front();
        navigator.orbit([0.5, 0.0]);
        assert!(navigator.eye.abs_diff_eq(DVec3::new(-10.0, 0.0, 0.0), 1e-9));
        navigator.orbit([0.0, 5.0]);
        assert!(navigator.eye.z > 9.99 && navigator.eye.x < 0.0);

        let mut navigator = in_front();
        navigator.fly([0.5, 0.0, 0.0]);
        assert!(navigator.target.abs_diff_eq(DVec3::new(10.0, 0.0, 0.0), 1e-9));
    }

    #[test]
    fn a_zoom_keeps_what_is_under_the_pointer() {
        for height in [None, Some(7.0)] {
            let mut navigator = Navigator::new(Camera { height, ..in_front().camera() }).unwrap();
            let place = DVec2::new(0.4, -0.25);
            let pointed = navigator.ray(place).point;
            navigator.zoom_to(place, 3.0);
            assert!(navigator.project(pointed).unwrap().abs_diff_eq(place, 1e-9));
            assert!((navigator.height() - height.unwrap_or(20.0) / 3.0).abs() < 1e-9);
        }
    }
}
