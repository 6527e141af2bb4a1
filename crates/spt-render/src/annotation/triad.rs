//! Three arrows that show which way a volume's axes point.

use super::canvas::{Canvas, Pen};
use crate::resolve::ResolvedScene;
use glam::{DVec2, DVec3};

/// The lines of text that it takes across.
pub(super) const WIDTH: f64 = 3.8;
/// Vermilion, green and blue from Okabe and Ito's palette, which colour-blind readers can tell apart.
const COLOURS: [[f64; 3]; 3] = [[0.84, 0.37, 0.0], [0.0, 0.62, 0.45], [0.0, 0.45, 0.7]];

/// Draws arrows from `origin`, each towards its axis's larger coordinates.
pub(super) fn draw(canvas: &mut Canvas<'_>, usual: Pen, resolved: &ResolvedScene, origin: DVec2) {
    let ResolvedScene { grid, pose, .. } = resolved;
    let pen = Pen { height: super::axes::line(usual.height), ..usual };
    let mut arrows = [0, 1, 2].map(|axis| {
        let sign = (grid.coordinate(axis, 1.0) - grid.coordinate(axis, 0.0)).signum();
        (axis, pose.lens.axes.transpose() * grid.to_world.matrix3.col(axis).normalize() * sign)
    });
    arrows.sort_by(|a, b| b.1.z.total_cmp(&a.1.z));
    // One that points at the camera, or away, would be a blot.
    for (axis, direction) in arrows.into_iter().filter(|(_, direction)| direction.z.abs() < 0.98) {
        let along = direction.truncate().normalize();
        let tip = origin + direction.truncate() * 1.2 * usual.height;
        let barbs = [-0.45, 0.45].map(|side| tip - (along + along.perp() * side) * 0.25 * usual.height);
        for end in barbs.into_iter().chain([origin]) {
            canvas.line([end, tip], 2.0 * usual.stroke(), DVec3::from(COLOURS[axis]), |_| 1.0);
        }
        canvas.text_along(pen, ["x", "y", "z"][axis], tip + along * 0.45 * pen.height, DVec2::X);
    }
}
