//! Cameras, as users write them.

use serde::{Deserialize, Serialize};

/// Where a picture is taken from. Whatever is left out is chosen so that what shows fills the picture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Camera {
    /// Where it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eye: Option<[f64; 3]>,
    /// What is in the middle of the picture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<[f64; 3]>,
    /// The direction that points up in the picture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub up: Option<[f64; 3]>,
    /// With no `eye`, the direction from the target in which it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<[f64; 3]>,
    /// Whether far things look smaller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub projection: Option<Projection>,
    /// The vertical field of view.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fov_degrees: Option<f64>,
    /// The world length that an orthographic picture shows from top to bottom.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub height: Option<f64>,
    /// A factor by which the eye is brought closer to the target, or `height` is made smaller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zoom: Option<f64>,
    /// A turn of the eye about `up` through the target, anticlockwise from above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orbit_degrees: Option<f64>,
    /// An application's own camera, which takes the place of all the other fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matrices: Option<Matrices>,
}

/// Whether far things look smaller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Projection {
    /// Rays fan out from the eye.
    #[default]
    Perspective,
    /// Rays leave the plane of the eye side by side.
    Orthographic,
}

/// A camera as a rasteriser has it. Each matrix is a list of columns, and multiplies column vectors.
///
/// Clip space is Vulkan's: y is −1 at the top of the picture, and depth runs from 0 to 1. Rays start at the near
/// plane. The far plane, which may be at infinity, stops them only through a depth buffer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Matrices {
    /// From the volume's world to the camera's frame. It may turn, move, mirror and scale evenly.
    pub view: [[f64; 4]; 4],
    /// From there to clip space: perspective or orthographic, and perhaps off centre.
    pub projection: [[f64; 4]; 4],
    /// Whether the near plane has the depth 1.
    #[serde(default)]
    pub reversed_z: bool,
}

impl Camera {
    /// Whether it names a place in the world.
    pub(crate) fn is_placed(&self) -> bool {
        self.eye.is_some() || self.target.is_some() || self.matrices.is_some()
    }

    /// This camera, with what it leaves out taken from `other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            eye: self.eye.or(other.eye.filter(|_| self.from.is_none())),
            target: self.target.or(other.target),
            up: self.up.or(other.up),
            from: self.from.or(other.from),
            projection: self.projection.or(other.projection),
            fov_degrees: self.fov_degrees.or(other.fov_degrees),
            height: self.height.or(other.height),
            zoom: self.zoom.or(other.zoom),
            orbit_degrees: self.orbit_degrees.or(other.orbit_degrees),
            matrices: self.matrices.or(other.matrices),
        }
    }
}
