//! Three planes through one point, and the camera that faces each.

use crate::navigation::Navigator;
use crate::space::Space;
use glam::{DQuat, DVec3};
use spt_volume::Scene;
use spt_volume::render::{Axis, Camera, Mode, Plane};

pub(crate) const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Slices {
    /// The crosshair, as x, y and z indices. It is between voxels only if a scene or an oblique plane put it there.
    pub cursor: DVec3,
    /// The world normals of the planes that are oblique.
    pub normals: [Option<DVec3>; 3],
    pub cameras: [Camera; 3],
    /// How many more layers on each side of a plane are projected onto it.
    pub slab_radius: usize,
}

pub(crate) fn is_parallel(a: DVec3, b: DVec3) -> bool {
    a.normalize().cross(b.normalize()).length() < 1e-6
}

impl Slices {
    /// Slices of which one is the plane of `resolved`, and the axis of that one. `scene` is what it was resolved from.
    pub fn of_scene(scene: &Scene, resolved: &Scene, space: &Space<'_>) -> (Self, usize) {
        let plane = resolved.slice.unwrap_or_default();
        let normal = plane.normal.map_or(DVec3::Z, DVec3::from).normalize();
        let alignment = |&axis: &usize| space.normal(axis).dot(normal).abs();
        let axis = (0..3).max_by(|a, b| alignment(a).total_cmp(&alignment(b))).expect("there are axes");
        let given = scene.slice.unwrap_or_default();
        let place = space.index_at(plane.point.unwrap_or_default().into());
        // The middle of an even number of layers is between two, and could not be named.
        let mut slices = Self { cursor: place.round(), ..Self::default() };
        if !is_parallel(normal, space.normal(axis)) {
            slices.cursor = place;
            slices.normals[axis] = Some(normal);
        } else if given != (Plane { axis: given.axis, ..Plane::default() }) {
            slices.cursor[axis] = place[axis];
        }
        (slices, axis)
    }

    pub fn is_oblique(&self) -> bool {
        self.normals != [None; 3]
    }

    pub fn normal(&self, axis: usize, space: &Space<'_>) -> DVec3 {
        self.normals[axis].unwrap_or(space.normal(axis))
    }

    pub fn plane(&self, axis: usize, space: &Space<'_>) -> Plane {
        let index = self.cursor[axis];
        let across = Plane { axis: Some(AXES[axis]), ..Plane::default() };
        match self.normals[axis] {
            None if index.fract() == 0.0 => Plane { index: Some(index as usize), ..across },
            normal => Plane {
                point: Some(space.world(self.cursor).into()),
                normal: normal.map(Into::into),
                ..across
            },
        }
    }

    /// Moves the crosshair to `point`, which is in the plane of `axis`. That plane stays where it is.
    pub fn move_within(&mut self, axis: usize, point: DVec3, space: &Space<'_>) {
        let place = space.index_at(point);
        if self.normals[axis].is_none() {
            let mut voxel = place.round();
            voxel[axis] = self.cursor[axis];
            self.cursor = voxel;
        } else if space.world(place).distance(point) < space.spacing(axis) / 100.0 {
            self.cursor = place;
        }
    }

    /// Moves the plane of `axis` by so many layers.
    pub fn step(&mut self, axis: usize, layers: f64, space: &Space<'_>) {
        match self.normals[axis] {
            None => self.cursor[axis] = (self.cursor[axis] + layers).round().clamp(0.0, space.last()[axis]),
            Some(normal) => {
                let forward =
                    normal * normal.dot(space.world(DVec3::AXES[axis]) - space.world(DVec3::ZERO)).signum();
                self.cursor =
                    space.index_at(space.world(self.cursor) + forward * layers * space.spacing(axis));
            }
        }
    }

    /// Turns the plane of `axis` about the crosshair, with the `camera` that faces it.
    pub fn turn(&mut self, axis: usize, turn: DQuat, camera: Navigator, space: &Space<'_>) {
        self.normals[axis] = Some(turn * self.normal(axis, space));
        self.cameras[axis] = camera.camera_turned(turn, space.world(self.cursor));
    }

    pub fn straighten(&mut self) {
        *self = Self { cursor: self.cursor.round(), slab_radius: self.slab_radius, ..Self::default() };
    }

    /// `camera`, moved along with the plane of `axis` if it faces that squarely. The picture of the plane stays in place.
    pub fn following(&self, axis: usize, camera: Camera, space: &Space<'_>) -> Camera {
        let normal = self.normal(axis, space);
        let faces = |own: &Navigator| own.is_orthographic() && is_parallel(own.axes()[2], normal);
        let Some(mut navigator) = Navigator::new(camera).filter(faces) else { return camera };
        let way = (space.world(self.cursor) - navigator.target()).project_onto(normal);
        if way.length() > 1e-6 * space.spacing(axis) {
            navigator.shift(way);
        }
        navigator.camera()
    }

    /// Makes `scene`, a slice across `axis` with a whole camera, the greatest values in the slab around its plane.
    pub fn thicken(&self, axis: usize, scene: &mut Scene, space: &Space<'_>) {
        let Some(mut navigator) = Navigator::new(scene.camera) else { return };
        scene.mode = Some(Mode::Mip);
        if self.normals[axis].is_none() {
            let kept = [&mut scene.clip.x, &mut scene.clip.y, &mut scene.clip.z]
                .into_iter()
                .nth(axis)
                .expect("an axis");
            let [start, end] = kept.unwrap_or([0, space.last()[axis] as usize + 1]);
            let middle = (self.cursor[axis].round() as usize).clamp(start, end - 1);
            *kept = Some([
                middle.saturating_sub(self.slab_radius).max(start),
                (middle + self.slab_radius + 1).min(end),
            ]);
            navigator.stand_at(
                2.0 * space.world(space.last()).distance(space.world(DVec3::ZERO)).max(space.spacing(axis)),
            );
        } else {
            // Rays start at the eye, and end at the clip plane.
            let reach = self.slab_radius as f64 * space.spacing(axis);
            let ahead = navigator.axes()[2];
            let back = navigator.target() + ahead * reach;
            scene.clip.plane =
                Some(Plane { point: Some(back.into()), normal: Some(ahead.into()), ..Plane::default() });
            navigator.stand_at(reach);
        }
        scene.camera = navigator.camera();
    }
}
