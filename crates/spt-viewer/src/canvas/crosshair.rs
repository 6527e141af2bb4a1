//! Where the slices lie, in each other and in the 3D view, with the handles that move and turn them.

use super::AXIS_COLOURS;
use super::surface::Surface;
use crate::navigation::Line;
use crate::space::Space;
use crate::state::{State, View, is_parallel};
use eframe::egui::{Color32, Stroke};
use glam::{DQuat, DVec3};

pub(super) fn show(surface: &Surface<'_>, state: &mut State) {
    let source = state.source.clone();
    let space = state.space_of(&source);
    match surface.view {
        View::Slice(axis) => in_slice(surface, state, axis, &space),
        View::Volume => in_volume(surface, state, &space),
    }
}

fn stroke(axis: usize) -> Stroke {
    Stroke::new(1.0, AXIS_COLOURS[axis].gamma_multiply(0.8))
}

fn in_slice(surface: &Surface<'_>, state: &mut State, axis: usize, space: &Space<'_>) {
    let centre = space.world(state.slices.cursor);
    let normal = state.slices.normal(axis, space);
    let height = surface.navigator.height();
    let others = [1, 2].map(|next| (axis + next) % 3);
    for other in others {
        let crossing = state.slices.normal(other, space);
        if is_parallel(normal, crossing) {
            continue;
        }
        let along = normal.cross(crossing).normalize();
        let reach = centre.distance(surface.navigator.target())
            + height * f64::from(1.0 + surface.rect.aspect_ratio());
        for way in [along, -along] {
            // The gap leaves the voxel itself to be seen.
            surface.line([centre + way * height / 40.0, centre + way * reach], stroke(other));
        }
        let arm = along * 0.3 * height * f64::from(surface.rect.aspect_ratio().min(1.0));
        let name = format!("Turn the {} plane", View::Slice(other).name());
        let dragged =
            state.shows_all.then(|| surface.handle(&name, centre + arm, AXIS_COLOURS[other])).flatten();
        if let Some(wanted) = dragged.and_then(|ray| (ray.meet(centre, normal)? - centre).try_normalize()) {
            let turn =
                DQuat::from_axis_angle(normal, along.cross(wanted).dot(normal).atan2(along.dot(wanted)));
            for turned in others {
                if let Some(camera) = state.navigator(View::Slice(turned)) {
                    state.slices.turn(turned, turn, camera, space);
                }
            }
        }
    }
    let dragged = surface.handle("Crosshair", centre, Color32::from_white_alpha(90));
    if let Some(point) = dragged.and_then(|ray| ray.meet(centre, normal)) {
        state.slices.move_within(axis, point, space);
    }
}

/// The edges of the volume's box, by the indices of their ends.
pub(super) fn box_edges([low, high]: [DVec3; 2]) -> impl Iterator<Item = [DVec3; 2]> {
    let corner = move |bits: usize| DVec3::from([0, 1, 2].map(|a| [low, high][bits >> a & 1][a]));
    let pairs = (0..8).flat_map(|bits| [1, 2, 4].map(|bit| [bits, bits | bit]));
    pairs.filter(|[from, to]| from != to).map(move |ends| ends.map(corner))
}

/// The corners, in order, of where a plane cuts the volume's box.
pub(super) fn section(space: &Space<'_>, point: DVec3, normal: DVec3) -> Vec<DVec3> {
    let crossing = |ends: [DVec3; 2]| {
        let [from, to] = ends.map(|end| space.world(end));
        let fraction = (point - from).dot(normal) / (to - from).dot(normal);
        (-1e-9..=1.0 + 1e-9).contains(&fraction).then(|| from.lerp(to, fraction))
    };
    let mut corners: Vec<_> = box_edges([DVec3::ZERO, space.last()]).filter_map(crossing).collect();
    let middle = corners.iter().sum::<DVec3>() / corners.len() as f64;
    let (right, up) = normal.any_orthonormal_pair();
    let angle = |corner: &DVec3| (corner - middle).dot(up).atan2((corner - middle).dot(right));
    corners.sort_by(|a, b| angle(a).total_cmp(&angle(b)));
    corners
}

pub(super) fn outline(surface: &Surface<'_>, corners: &[DVec3], stroke: Stroke) {
    for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
        surface.line([from, to], stroke);
    }
}

fn in_volume(surface: &Surface<'_>, state: &mut State, space: &Space<'_>) {
    let centre = space.world(state.slices.cursor);
    surface.dot(centre, 3.0, Color32::WHITE);
    let is_shown = |&axis: &usize| state.shows_all || (axis == state.slice_axis && state.has_slice_in_3d());
    for axis in (0..3).filter(is_shown).collect::<Vec<_>>() {
        let normal = state.slices.normal(axis, space);
        let corners = section(space, centre, normal);
        outline(surface, &corners, stroke(axis));
        let Some(&point) = corners.first() else { continue };
        let name = format!("Move the {} plane", View::Slice(axis).name());
        let is_oblique = state.slices.normals[axis].is_some();
        let direction = if is_oblique { normal } else { space.direction(axis) };
        match surface.sliding_handle(&name, Line { point, direction }, AXIS_COLOURS[axis]) {
            Some(moved) if is_oblique => state.slices.cursor = space.index_at(centre + moved - point),
            Some(moved) => state.slices.cursor[axis] = space.index_at(moved)[axis].round(),
            None => {}
        }
    }
}
