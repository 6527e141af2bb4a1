//! The choices that make a useful picture of a volume about which the scene says nothing.
//!
//! A channel's [`Overview`](spt_core::Overview) is read in three stages: padding and outliers are [`set_aside`], a
//! [`background`] is looked for in the rest, and what lies around it makes the [`profile`]. The [`window`], the
//! [`transfer`] function and the [`content`] that the camera frames all follow from that.

mod background;
mod colour;
mod content;
mod framing;
mod profile;
mod profiles;
mod set_aside;
mod stretch;
mod texture;
mod transfer;
mod window;

pub(super) use colour::colour;
pub(super) use framing::{content_outline, slice_plane};
pub(super) use profiles::Profiles;
pub(super) use stretch::stretch;
pub(super) use transfer::TransferRequest;

use crate::grid::Grid;
use glam::DVec3;
use spt_core::{ChannelKind, VolumeInfo};

/// Half a voxel, but finer in a small volume, whose voxels are large on screen, and coarser in a huge one.
pub(super) fn step(grid: &Grid) -> f64 {
    (grid.shortest_edge() / 2.0).clamp(grid.diameter() / 2048.0, grid.diameter() / 384.0)
}

/// The longest step that shows the thin surfaces of a layered field with no rings, however flat the volume is.
pub(super) fn step_through_layers(grid: &Grid) -> f64 {
    let [low, high] = grid.bounds();
    let height = (high.z - low.z) * grid.edges().z;
    (height / 128.0).max(grid.diameter() / 4096.0)
}

/// A voxel's edge, unless those surfaces are far thinner. Their opacity over it would then round to 1, and only the
/// samples that hit their very middle would be opaque.
pub(super) fn opacity_length_of_layers(grid: &Grid) -> f64 {
    grid.voxel_edge().min(grid.mean_chord() / 32.0)
}

/// World z, or its opposite if that is the side from which a stack of pictures is not mirrored.
pub(super) fn up(info: &VolumeInfo) -> DVec3 {
    let along = |axis: usize| {
        let last = std::array::from_fn(|a| if a == axis { info.shape[a] - 1 } else { 0 });
        DVec3::from(info.world_position(last)) - DVec3::from(info.world_position([0; 3]))
    };
    // Whatever its format, colour that has no place in the world is taken for photographs.
    let is_unplaced_colour = info.channel_kind == ChannelKind::Colour && info.affine == VolumeInfo::IDENTITY;
    let is_seen_from_below = match info.has_first_row_on_top() {
        // With columns to the right and rows downwards, their cross product is the line of sight.
        true => along(2).cross(along(1)).z > 0.0,
        false => is_unplaced_colour && along(0).z >= 0.0,
    };
    if is_seen_from_below { DVec3::NEG_Z } else { DVec3::Z }
}

/// The side from which slices across z are seen. Scans in DICOM's patient space are read from the feet, with the
/// patient's front on top.
pub(super) fn map_side(info: &VolumeInfo) -> DVec3 {
    let is_dicom_space =
        |space: &String| ["left-posterior-superior", "lps"].contains(&&space.to_lowercase()[..]);
    if info.attributes.get("space").is_some_and(is_dicom_space) { DVec3::NEG_Z } else { up(info) }
}

impl crate::scene::Camera {
    /// The `from` that looks straight down on a volume. For a stack of pictures that is the side of -z, from which
    /// they are not mirrored.
    pub fn above(info: &VolumeInfo) -> [f64; 3] {
        up(info).into()
    }
}
