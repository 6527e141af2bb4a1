//! Where each pixel's ray runs, and which part of it counts.

use super::view::{columns, single};
use crate::resolve::ResolvedScene;
use glam::{BVec3, DAffine3, DVec3, Mat3, Vec2, Vec3};

/// The rays of a [`View`](super::View), in grid space. Distances along them are in steps.
///
/// A pixel's middle lies at `(u, v) = (column + 0.5 - middle[0], row + 0.5 - middle[1]) * pixel`. In the camera's
/// frame its ray starts at 0 and runs along `(u, v, 1)`, or if rays are parallel starts at `(u, v, 0)` and runs
/// along `(0, 0, 1)`. A point `p` of that frame is `eye + axes * p`.
///
/// The part of a ray that counts is ahead of its start, inside `corners` and `sphere`, and on the positive side
/// of `planes`. Its `k`th sample lies `k + 0.5` steps into that part. The last step may be cut short, and then
/// counts in proportion.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rays {
    /// Where the camera is.
    pub eye: [f32; 3],
    /// One step to the right, down and ahead.
    pub axes: [[f32; 3]; 3],
    /// The width and height of a pixel, one step ahead of the eye.
    pub pixel: [f32; 2],
    /// The column and row that are straight ahead.
    pub middle: [f32; 2],
    /// Whether the camera is orthographic.
    pub is_parallel: bool,
    /// A point that is on the same side of every plane across an axis as the starts of the rays that cross it.
    pub viewpoint: [f32; 3],
    /// The lowest and highest corner of the clip box, or of the volume.
    pub corners: [[f32; 3]; 2],
    /// Up to two planes. A point is on the positive side if `dot(plane, (x, y, z, 1))` is.
    pub planes: Vec<[f32; 4]>,
    /// The centre, in the camera's frame, and the radius.
    pub sphere: Option<[f32; 4]>,
    /// The innermost point of the corner that is cut out, and the sign of each axis that leads into it. It cuts a ray into
    /// the parts before and beyond it, each of which is sampled as a ray of its own.
    pub notch: Option<[[f32; 3]; 2]>,
    /// With `[a, b, c, d]`, what has `depth` in an application's depth buffer lies `(a + b * depth) / (c + d * depth)`
    /// ahead. The divisor is not negative.
    pub depth: Option<[f32; 4]>,
}

impl Rays {
    /// The map from the camera's frame to grid space.
    pub(crate) fn to_grid(&self) -> DAffine3 {
        DAffine3::from_mat3_translation(
            Mat3::from_cols_array_2d(&self.axes).as_dmat3(),
            Vec3::from(self.eye).as_dvec3(),
        )
    }

    /// The first and the last column and row in which a ray can come within a few steps of a box.
    pub(crate) fn wide_outline(&self, [low, high]: [[f32; 3]; 2]) -> [Vec2; 2] {
        let reach = 2.0 * Mat3::from_cols_array_2d(&self.axes).abs() * Vec3::ONE + 1.0;
        self.outline([Vec3::from(low) - reach, Vec3::from(high) + reach])
    }

    /// The first and the last column and row in which a ray can meet a box.
    pub(crate) fn outline(&self, [low, high]: [Vec3; 2]) -> [Vec2; 2] {
        let to_camera = Mat3::from_cols_array_2d(&self.axes).inverse();
        let mut outline = [Vec2::MAX, Vec2::MIN];
        for corner in 0..8 {
            let is_high = BVec3::new(corner & 1 != 0, corner & 2 != 0, corner & 4 != 0);
            let point = to_camera * (Vec3::select(is_high, high, low) - Vec3::from(self.eye));
            let ahead = if self.is_parallel { 1.0 } else { point.z };
            let pixel = point.truncate() / ahead / Vec2::from(self.pixel) + Vec2::from(self.middle);
            if !(ahead > 0.0 && pixel.is_finite()) {
                return [Vec2::MIN, Vec2::MAX];
            }
            outline = [outline[0].min(pixel - 2.0), outline[1].max(pixel + 2.0)];
        }
        outline
    }

    pub(crate) fn new(resolved: &ResolvedScene) -> Self {
        let ResolvedScene { grid, kept, step, .. } = resolved;
        let lens = &resolved.pose.lens;
        let near = (lens.near > 0.0).then(|| [lens.eye + lens.axes.z_axis * lens.near, lens.axes.z_axis]);
        let in_steps =
            |point: DVec3, radius: f64| (lens.to_camera(point).extend(radius) / *step).as_vec4().to_array();
        Self {
            eye: single(grid.from_world.transform_point3(lens.eye)),
            axes: columns(grid.from_world.matrix3 * lens.axes * *step),
            pixel: (lens.pixel_at(*step) / *step).as_vec2().to_array(),
            middle: lens.middle.as_vec2().to_array(),
            is_parallel: lens.is_parallel,
            viewpoint: single(resolved.viewpoint()),
            corners: kept.corners.map(single),
            planes: kept.plane.into_iter().chain(near).map(|plane| grid.unit_plane(plane)).collect(),
            sphere: kept.sphere.map(|(centre, radius)| in_steps(centre, radius.min(1e12 * step))),
            notch: resolved.notch().map(|notch| notch.map(single)),
            depth: lens.depth.map(|[a, b, c, d]| [a / step, b / step, c, d].map(|term| term as f32)),
        }
    }
}
