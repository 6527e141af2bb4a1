//! The names of segments, beside their colours.

use super::canvas::{Canvas, Pen};
use crate::resolve::ResolvedScene;
use glam::{DVec2, DVec3};
use spt_core::VolumeInfo;

/// The part of the picture's width and height that it may cover.
const MOST_OF_PICTURE: DVec2 = DVec2::new(0.33, 0.6);

/// The name and colour of each segment that is drawn and has a name.
fn entries<'a>(resolved: &ResolvedScene, info: &'a VolumeInfo) -> Vec<(&'a str, DVec3)> {
    let mut entries = Vec::new();
    for look in &resolved.channels {
        let Some((drawn, known)) = look.segments.as_ref().zip(info.channels[look.channel].segments()) else {
            continue;
        };
        for (&id, segment) in known.listed.iter().filter(|(_, segment)| !segment.name.is_empty()) {
            let code = drawn.palette.code(id);
            entries
                .extend((code != 0).then(|| (&segment.name[..], drawn.palette.colour(code.into()).into())));
        }
    }
    entries
}

/// Lists them down from `corner` of a picture of `size`, as far as there is room.
pub(super) fn draw(
    canvas: &mut Canvas<'_>,
    pen: Pen,
    resolved: &ResolvedScene,
    info: &VolumeInfo,
    corner: DVec2,
    size: DVec2,
) {
    let pen = Pen { height: (0.85 * pen.height).max(9.0), ..pen };
    let pitch = 1.2 * pen.height;
    let room = size * MOST_OF_PICTURE;
    let entries = entries(resolved, info);
    let rows = (room.y / pitch) as usize;
    let listed = if entries.len() > rows { rows.saturating_sub(1) } else { entries.len() };
    let start_of = |row: usize| corner + DVec2::Y * pitch * row as f64;
    for (row, &(name, colour)) in entries[..listed].iter().enumerate() {
        let low = start_of(row) + 0.15 * pen.height;
        let high = low + 0.7 * pen.height;
        canvas.fill(low - pen.stroke(), high + pen.stroke(), |_| pen.paper);
        canvas.fill(low, high, |_| colour);
        canvas.text(pen, &pen.fit(name, room.x), start_of(row) + DVec2::X * pitch, 0.0);
    }
    if listed < entries.len() {
        canvas.text(pen, &format!("and {} more", entries.len() - listed), start_of(listed), 0.0);
    }
}
