//! The clip box, plane and sphere in a picture, with their handles.

use super::AXIS_COLOURS;
use super::crosshair::{box_edges, outline, section};
use super::surface::Surface;
use crate::navigation::Line;
use crate::space::{AXIS_NAMES, Space};
use crate::state::{State, View};
use eframe::egui::{Color32, Stroke};
use glam::DVec3;
use spt_volume::render::{Clip, Plane, Sphere};

const INK: Color32 = Color32::from_rgb(255, 200, 90);

pub(super) fn show(surface: &Surface<'_>, state: &mut State) {
    let source = state.source.clone();
    let space = state.space_of(&source);
    clip_box(surface, &mut state.scene.clip, &space);
    // A slab is made with a clip plane of its own.
    let is_slab = surface.view != View::Volume && state.slices.slab_radius > 0;
    let Some(resolved) = state.resolved_of(surface.view).map(|scene| scene.clip) else { return };
    if let Some(plane) = resolved.plane.filter(|_| !is_slab && state.scene.clip.plane.is_some()) {
        state.scene.clip.plane = clip_plane(surface, plane, &space).or(state.scene.clip.plane);
    }
    if let Some(sphere) = resolved.sphere.filter(|_| state.scene.clip.sphere.is_some()) {
        state.scene.clip.sphere = clip_sphere(surface, sphere).or(state.scene.clip.sphere);
    }
}

fn clip_box(surface: &Surface<'_>, clip: &mut Clip, space: &Space<'_>) {
    let whole = |axis: usize| [0, space.last()[axis] as usize + 1];
    let ranges = [clip.x, clip.y, clip.z];
    let range = |axis: usize| ranges[axis].unwrap_or(whole(axis));
    let corners = [0, 1].map(|end| DVec3::from([0, 1, 2].map(|axis| (range(axis)[end] - end) as f64)));
    for edge in box_edges(corners) {
        surface.line(edge.map(|end| space.world(end)), Stroke::new(1.0, INK));
    }
    let middle = space.index_at(space.world(corners[0]).midpoint(space.world(corners[1])));
    for (axis, kept) in [&mut clip.x, &mut clip.y, &mut clip.z].into_iter().enumerate() {
        for (end, side) in ["Start", "End"].into_iter().enumerate() {
            let mut face = middle;
            face[axis] = corners[end][axis];
            let rail = Line { point: space.world(face), direction: space.direction(axis) };
            let name = format!("{side} of the clip along {}", AXIS_NAMES[axis]);
            if let Some(moved) = surface.sliding_handle(&name, rail, AXIS_COLOURS[axis]) {
                let index = space.index_at(moved)[axis].round() as usize;
                let [start, stop] = range(axis);
                let range =
                    if end == 0 { [index.min(stop - 1), stop] } else { [start, index.max(start) + 1] };
                *kept = Some(range).filter(|&range| range != whole(axis));
            }
        }
    }
}

/// Returns the plane, if it was dragged.
fn clip_plane(surface: &Surface<'_>, plane: Plane, space: &Space<'_>) -> Option<Plane> {
    let point = DVec3::from(plane.point?);
    let direction = DVec3::from(plane.normal?).normalize();
    let corners = section(space, point, direction);
    outline(surface, &corners, Stroke::new(1.5, Color32::WHITE));
    let tip = point + direction * surface.navigator.height() / 5.0;
    surface.line([point, tip], Stroke::new(1.5, Color32::WHITE));
    let moved = surface.sliding_handle("Move the clip plane", Line { point, direction }, Color32::WHITE);
    let tilted =
        surface.free_handle("Tilt the clip plane", tip, INK).and_then(|tip| (tip - point).try_normalize());
    let moved = moved.map(|point| Plane { point: Some(point.into()), ..plane });
    moved.or(tilted.map(|normal| Plane { normal: Some(normal.into()), ..plane }))
}

/// Returns the sphere, if it was dragged.
fn clip_sphere(surface: &Surface<'_>, sphere: Sphere) -> Option<Sphere> {
    let centre = DVec3::from(sphere.centre?);
    let [right, down, _] = surface.navigator.axes();
    let on_rim = |step: u8| {
        let (sine, cosine) = (f64::from(step) / 64.0 * std::f64::consts::TAU).sin_cos();
        centre + (right * cosine + down * sine) * sphere.radius
    };
    outline(surface, &(0..64).map(on_rim).collect::<Vec<_>>(), Stroke::new(1.0, Color32::WHITE));
    let moved = surface.free_handle("Move the clip sphere", centre, Color32::WHITE);
    let resized = surface.free_handle("Resize the clip sphere", on_rim(8), INK);
    let moved = moved.map(|centre| Sphere { centre: Some(centre.into()), ..sphere });
    moved.or(resized.map(|rim| Sphere { radius: rim.distance(centre), ..sphere }))
}
