//! The edges of boxes in the volume.

use super::canvas::Canvas;
use crate::resolve::ResolvedScene;
use glam::{DVec3, DVec4};

/// Draws the edges of a box with these `corners` in grid space.
///
/// With `veiled`, the far edges fade where the picture is not the background, as if the volume hid them.
pub(super) fn draw(
    canvas: &mut Canvas<'_>,
    resolved: &ResolvedScene,
    corners: [DVec3; 2],
    width: f64,
    colour: DVec3,
    veiled: bool,
) {
    let lens = &resolved.pose.lens;
    let grid = &resolved.grid;
    let points = grid.world_corners(corners).map(|corner| lens.to_camera(corner));
    let viewpoint = resolved.viewpoint();
    let near = lens.near.max(1e-6 * grid.diameter());
    let faces_away = |corner: usize, axis: usize| match corner >> axis & 1 {
        0 => viewpoint[axis] > corners[0][axis],
        _ => viewpoint[axis] < corners[1][axis],
    };
    let has_alpha = canvas.image.dim().2 == 4;
    let edges = (0..8).flat_map(|corner| (0..3).map(move |axis| (corner, axis)));
    for (corner, axis) in edges.filter(|(corner, axis)| corner >> axis & 1 == 0) {
        let a = points[corner];
        let b = points[corner | 1 << axis];
        if a.z.max(b.z) <= near {
            continue;
        }
        let in_front = |end: DVec3| if end.z < near { a.lerp(b, (near - a.z) / (b.z - a.z)) } else { end };
        let is_far = veiled && faces_away(corner, (axis + 1) % 3) && faces_away(corner, (axis + 2) % 3);
        let strength = |old: DVec4| match is_far {
            true if has_alpha => 0.6 * (1.0 - 4.0 * old.w),
            true => {
                0.6 * (1.0 - 4.0 * (old.truncate() - DVec3::from(resolved.background)).abs().max_element())
            }
            false => 0.6,
        };
        canvas.line([a, b].map(|end| lens.project(in_front(end))), width, colour, strength);
    }
}
