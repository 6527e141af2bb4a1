//! Height for a domain that is too flat to show any.

use crate::grid::Grid;
use crate::scene::{Camera, Plane, Scene};
use glam::DVec3;
use spt_core::{Coordinates, VolumeInfo};

/// A domain is too flat if its height is less than this fraction of its narrower side.
const FLAT: f64 = 1.0 / 25.0;
/// It is then stretched by a round factor to at least this fraction.
const LEAST_HEIGHT: f64 = 0.125;

/// The scene's `stretch`, or else one for a very flat domain.
///
/// Stacks of pictures and bare arrays are thin because they have few slices, and stay as they are. So does any volume
/// whose scene has places or lengths in the world, which a stretch would move.
pub(in crate::resolve) fn stretch(scene: &Scene, info: &VolumeInfo) -> Option<[f64; 3]> {
    let is_measured = info.axes.iter().all(|axis| axis.coordinates != Coordinates::Index);
    if scene.stretch.is_some() || !is_measured || info.has_first_row_on_top() || refers_to_the_world(scene) {
        return scene.stretch;
    }
    let grid = Grid::new(info, None).ok().filter(|grid| grid.flat_axis().is_none())?;
    let corners = grid.world_corners(grid.bounds());
    let extent = corners.into_iter().reduce(DVec3::max)? - corners.into_iter().reduce(DVec3::min)?;
    let thinnest = extent.min_position();
    let flatness = extent[thinnest] / extent[(thinnest + 1) % 3].min(extent[(thinnest + 2) % 3]);
    let mut factors = grid.stretch();
    factors[thinnest] *= round_up(LEAST_HEIGHT / flatness);
    (flatness < FLAT).then_some(factors)
}

/// The least of 1, 2 and 5 times a power of ten that is at least `factor`.
fn round_up(factor: f64) -> f64 {
    let decade = 10f64.powf(factor.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|digit| digit * decade)
        .find(|&round| round >= factor)
        .unwrap_or(10.0 * decade)
}

fn refers_to_the_world(scene: &Scene) -> bool {
    let is_placed = |camera: &Camera| camera.is_placed() || camera.height.is_some();
    let has_point = |plane: Option<Plane>| plane.is_some_and(|plane| plane.point.is_some());
    is_placed(&scene.camera)
        || scene.key_frames.iter().any(|key| is_placed(&key.camera))
        || has_point(scene.slice)
        || has_point(scene.clip.plane)
        || scene.clip.sphere.is_some()
        || scene.step.or(scene.opacity_length).is_some()
        || scene.path.is_some()
}
