//! The ray of each pixel.

use crate::Matrices;
use glam::{DMat3, DMat4, DVec2, DVec3};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lens {
    pub eye: DVec3,
    /// The camera's frame in the world, as columns: right, down and ahead.
    pub axes: DMat3,
    /// The width and height of a pixel, one unit ahead of the eye.
    pub pixel: DVec2,
    /// The column and row that are straight ahead.
    pub middle: DVec2,
    /// Whether rays leave the plane of the eye side by side, and do not fan out from it.
    pub is_parallel: bool,
    /// How far ahead rays start.
    pub near: f64,
    /// With `[a, b, c, d]`, what has `depth` in a depth buffer lies `(a + b * depth) / (c + d * depth)` ahead.
    /// The divisor is not negative.
    pub depth: Option<[f64; 4]>,
}

impl Lens {
    pub fn from_matrices(matrices: &Matrices, size: [usize; 2]) -> Result<Self, String> {
        let to_world = DMat4::from_cols_array_2d(&matrices.view).inverse();
        let m = matrices.projection;
        let axes = DMat3::from_mat4(to_world);
        // World units in one of the view's.
        let unit = axes.x_axis.length();
        if !(axes.transpose() * axes / (unit * unit)).abs_diff_eq(DMat3::IDENTITY, 1e-3) {
            return Err(
                "the view matrix may only turn, move and scale evenly; use `stretch` for the rest".into()
            );
        }
        let is_parallel = m[2][3] == 0.0;
        let (shift, unused) =
            if is_parallel { (m[3], [m[2][0], m[2][1], 0.0]) } else { (m[2], [m[3][0], m[3][1], m[3][3]]) };
        let divisor = if is_parallel { m[3][3] } else { m[2][3].abs() };
        let is_plain =
            [&m[0][1..], &m[1][..1], &m[1][2..], &unused].concat().iter().all(|&entry| entry == 0.0);
        if !is_plain || divisor <= 0.0 || m[0][0] == 0.0 || m[1][1] == 0.0 {
            return Err("the projection matrix is neither a perspective nor an orthographic one".into());
        }

        let (near_depth, deepening) = if matrices.reversed_z { (1.0, -1.0) } else { (0.0, 1.0) };
        let forward = if is_parallel { deepening * m[2][2] } else { m[2][3] }.signum();
        let mut depth = [m[3][2] * forward * unit, -m[3][3] * forward * unit, -m[2][2], m[2][3]];
        if depth[2] + depth[3] / 2.0 < 0.0 {
            depth = depth.map(|term| -term);
        }
        let ahead = |at: f64| (depth[0] + depth[1] * at) / (depth[2] + depth[3] * at);
        let mut near = ahead(near_depth);
        if !(near < ahead(0.5) && (is_parallel || near > 0.0)) {
            return Err(
                "the projection's depths do not run from 0 to 1, or from 1 to 0 under `reversed_z`".into()
            );
        }
        let signs = DVec3::new(m[0][0].signum(), m[1][1].signum(), forward);
        let axes = axes * DMat3::from_diagonal(signs / unit);
        let mut eye = to_world.w_axis.truncate();
        if is_parallel {
            eye += axes.z_axis * near;
            depth[0] -= near * depth[2];
            near = 0.0;
        }
        let half = DVec2::from_array(size.map(|pixels| pixels as f64 / 2.0));
        let (scale, side) = if is_parallel { (unit, 1.0) } else { (1.0, forward) };
        let pixel = divisor * scale / (DVec2::new(m[0][0], m[1][1]).abs() * half);
        let middle = (DVec2::new(shift[0], shift[1]) * side / divisor + 1.0) * half;
        Ok(Self { eye, axes, pixel, middle, is_parallel, near, depth: Some(depth) })
    }

    /// Where the ray through a place in the picture starts, and its direction.
    pub fn ray(&self, place: DVec2) -> [DVec3; 2] {
        let offset = (place - self.middle) * self.pixel;
        match self.is_parallel {
            true => [self.eye + self.axes * offset.extend(0.0), self.axes.z_axis],
            false => [self.eye, self.axes * offset.extend(1.0).normalize()],
        }
    }

    /// A point of the world in the camera's frame.
    pub fn to_camera(self, point: DVec3) -> DVec3 {
        self.axes.transpose() * (point - self.eye)
    }

    /// The size of a pixel at a distance `ahead`.
    pub fn pixel_at(&self, ahead: f64) -> DVec2 {
        self.pixel * if self.is_parallel { 1.0 } else { ahead }
    }

    /// The place in the picture of a point in the camera's frame, which is ahead of it.
    pub fn project(&self, point: DVec3) -> DVec2 {
        self.middle + point.truncate() / self.pixel_at(point.z)
    }

    /// Points and inward normals of the planes around all that a picture of `size` shows. The first faces ahead.
    pub fn frustum(&self, size: [usize; 2]) -> [[DVec3; 2]; 5] {
        let side = |axis: usize, edge: usize, sign: f64| {
            let offset = (edge as f64 - self.middle[axis]) * self.pixel[axis];
            let along = self.axes.col(axis);
            match self.is_parallel {
                true => [self.eye + along * offset, along * sign],
                false => [self.eye, (along - self.axes.z_axis * offset) * sign],
            }
        };
        [
            [self.eye, self.axes.z_axis],
            side(0, 0, 1.0),
            side(0, size[0], -1.0),
            side(1, 0, 1.0),
            side(1, size[1], -1.0),
        ]
    }
}
