//! What is cut away, and the planes of slices.

use serde::{Deserialize, Serialize};
use spt_core::Region;
use std::array::from_fn;

/// The part of a volume that is drawn: what all of the fields keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Clip {
    /// The first voxel along x, and the one after the last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub x: Option<[usize; 2]>,
    /// The same along y.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub y: Option<[usize; 2]>,
    /// The same along z.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub z: Option<[usize; 2]>,
    /// Cuts away the side that its normal points to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plane: Option<Plane>,
    /// Cuts away what is outside it: a view radius.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sphere: Option<Sphere>,
    /// Cuts away one corner.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corner: Option<Corner>,
}

/// What lies on one side of a point along all three axes of the volume.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Corner {
    /// That point in the world; by default the middle of the clip box.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<[f64; 3]>,
    /// For x, y and z, 1 to cut away the higher indices, or -1 for the lower. By default it is the camera's side, before
    /// any [orbit](crate::Camera::orbit_degrees).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub side: Option<[f64; 3]>,
}

/// A plane in the world, or through a layer of voxels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plane {
    /// A point on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub point: Option<[f64; 3]>,
    /// A direction at right angles to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub normal: Option<[f64; 3]>,
    /// With no `normal`, the axis of the volume that it lies across.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub axis: Option<Axis>,
    /// With no `point`, the voxel along that axis that it goes through.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// In place of `index`, its position along that axis, in the coordinates of a [`Ruler`](crate::Ruler).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coordinate: Option<f64>,
}

/// An axis of a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "they are their names")]
pub enum Axis {
    X,
    Y,
    Z,
}

/// A sphere in the world.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sphere {
    /// Its centre; by default the camera's target.
    #[serde(default, alias = "center", skip_serializing_if = "Option::is_none")]
    pub centre: Option<[f64; 3]>,
    /// Its radius.
    pub radius: f64,
}

impl Clip {
    /// The clip that keeps the voxels of `region`.
    pub fn to_region(region: Region) -> Self {
        let [z, y, x] = from_fn(|a| Some([region.start[a], region.end[a]]));
        Self { x, y, z, ..Self::default() }
    }

    /// This clip, with what it leaves out taken from `other`.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            x: self.x.or(other.x),
            y: self.y.or(other.y),
            z: self.z.or(other.z),
            plane: self.plane.or(other.plane),
            sphere: self.sphere.or(other.sphere),
            corner: self.corner.or(other.corner),
        }
    }

    /// The voxels that its box keeps of a volume whose z, y and x sizes are `shape`.
    pub fn region(&self, shape: [usize; 3]) -> Region {
        let ranges: [_; 3] = from_fn(|a| [self.z, self.y, self.x][a].unwrap_or([0, shape[a]]));
        Region { start: ranges.map(|range| range[0]), end: ranges.map(|range| range[1]) }
    }
}
