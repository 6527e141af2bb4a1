//! A camera with every choice made, and how it frames a volume.

mod framing;
mod key_frames;
mod lens;

pub(crate) use framing::{Outline, Subject};
pub(crate) use key_frames::{Key, between};
pub(crate) use lens::Lens;

use crate::Camera;
use crate::grid::Grid;
use glam::{DMat3, DVec3};

/// Further away than this many diameters, single precision no longer tells a volume's parts apart.
const MAX_DISTANCE: f64 = 1e5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pose {
    /// The camera that gives this pose with no choice left to make.
    pub camera: Camera,
    pub target: DVec3,
    pub lens: Lens,
    /// The same without the camera's `orbit_degrees`.
    pub before_orbit: Lens,
}

impl Pose {
    /// Completes `camera`, so that it frames `subject`.
    pub fn new(camera: &Camera, subject: &Subject, grid: &Grid, size: [usize; 2]) -> Result<Self, String> {
        let pose = match &camera.matrices {
            Some(matrices) => {
                let lens = Lens::from_matrices(matrices, size)?;
                Self {
                    camera: Camera { matrices: camera.matrices, ..Camera::default() },
                    target: subject.corners[0].midpoint(subject.corners[7]),
                    lens,
                    before_orbit: lens,
                }
            }
            None => framing::pose(camera, subject, grid, size)?,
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
}

/// A camera's frame in the world, as columns: right, down and ahead.
fn frame(ahead: DVec3, up: DVec3) -> DMat3 {
    let ahead = ahead.normalize();
    let right = ahead.cross(up.normalize()).normalize();
    DMat3::from_cols(right, ahead.cross(right), ahead)
}
