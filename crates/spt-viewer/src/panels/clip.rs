//! The clip box, plane and sphere.

use super::{check, copy_button, number, slider, value_field};
use crate::commands;
use crate::space::{AXIS_NAMES, Space};
use crate::state::{AXES, State, Tool, is_parallel};
use eframe::egui::{Rect, Sense, Ui, pos2, vec2};
use glam::DVec3;
use spt_volume::core::BrickSource;
use spt_volume::render::{Plane, Sphere};

/// The axis and layer of a plane, as it was `resolved`. Returns another if the user chose one.
fn plane(ui: &mut Ui, resolved: Plane, space: &Space<'_>) -> Option<Plane> {
    let normal = DVec3::from(resolved.normal?);
    let place = space.index_at(resolved.point?.into());
    let across = (0..3).find(|&axis| is_parallel(normal, space.normal(axis)));
    let mut chosen = None;
    ui.horizontal(|ui| {
        for (axis, name) in AXIS_NAMES.into_iter().enumerate() {
            if ui.selectable_label(across == Some(axis), name).clicked() {
                chosen = Some(Plane { axis: Some(AXES[axis]), ..Plane::default() });
            }
        }
        let Some(axis) = across else { return };
        let mut index = place[axis];
        let layer = slider(&mut index, 0.0..=space.last()[axis]).smart_aim(false).max_decimals(1);
        if ui.add(layer.custom_formatter(|index, _| super::short(index))).changed() {
            let index = Some(index.round() as usize);
            chosen =
                Some(Plane { axis: Some(AXES[axis]), index, normal: resolved.normal, ..Plane::default() });
        }
    });
    chosen
}

/// A slider with a handle at each end of a half-open range within `0..len`.
fn range_slider(ui: &mut Ui, [start, end]: &mut [usize; 2], len: usize) {
    ui.add_sized([48.0, 18.0], number(start).range(0..=*end - 1));
    let (response, painter) =
        ui.allocate_painter(vec2(ui.available_width() - 62.0, 18.0), Sense::click_and_drag());
    let track = response.rect.shrink2(vec2(6.0, 7.0));
    let visuals = ui.visuals().clone();
    let index_at =
        |x: f32| (((x - track.left()) / track.width()).clamp(0.0, 1.0) * len as f32).round() as usize;
    // The handle that was nearer when the button went down stays the one that moves.
    let pointed = response.interact_pointer_pos().map(|pointer| index_at(pointer.x));
    let held = ui.data(|data| data.get_temp::<Option<bool>>(response.id)).flatten();
    let moves_start = pointed.map(|index| held.unwrap_or(2 * index < *start + *end));
    ui.data_mut(|data| data.insert_temp(response.id, moves_start));
    match pointed.zip(moves_start) {
        Some((index, true)) => *start = index.min(*end - 1),
        Some((index, false)) => *end = index.max(*start + 1),
        None => {}
    }
    let handles = [*start, *end]
        .map(|index| pos2(track.left() + track.width() * index as f32 / len as f32, track.center().y));
    painter.rect_filled(track, 2.0, visuals.widgets.inactive.bg_fill);
    painter.rect_filled(
        Rect::from_x_y_ranges(handles[0].x..=handles[1].x, track.y_range()),
        2.0,
        visuals.selection.bg_fill,
    );
    for handle in handles {
        painter.circle_filled(handle, 5.5, ui.style().interact(&response).fg_stroke.color);
    }
    ui.add_sized([48.0, 18.0], number(end).range(*start + 1..=len));
}

pub(super) fn show(ui: &mut Ui, state: &mut State, arguments: &[String]) {
    let source = state.source.clone();
    let space = state.space_of(&source);
    if let Some(is_on) = check(ui, "Handles in the picture", state.tool == Tool::Clip) {
        state.tool = if is_on { Tool::Clip } else { Tool::Crosshair };
    }
    let clip = &mut state.scene.clip;
    let shape = state.source.info().shape;
    let camera = state.resolved.camera;
    for (axis, kept) in [&mut clip.x, &mut clip.y, &mut clip.z].into_iter().enumerate() {
        let whole = [0, shape[2 - axis]];
        let mut range = kept.unwrap_or(whole);
        ui.horizontal(|ui| {
            ui.monospace(AXIS_NAMES[axis]);
            range_slider(ui, &mut range, whole[1]);
        });
        *kept = Some(range).filter(|&range| range != whole);
    }
    let back = DVec3::from(camera.eye.unwrap_or_default()) - DVec3::from(camera.target.unwrap_or_default());
    ui.horizontal(|ui| {
        if let Some(is_on) = check(ui, "Plane", clip.plane.is_some()) {
            clip.plane = is_on.then(Plane::default);
        }
        if let Some(is_on) = check(ui, "Sphere", clip.sphere.is_some()) {
            clip.sphere = is_on.then_some(Sphere { centre: camera.target, radius: back.length() / 8.0 });
        }
        copy_button(
            ui,
            "Copy export command",
            &commands::export(arguments, state.playback.step, clip.region(shape)),
        );
    });
    if let Some((cutting, resolved)) = clip.plane.as_mut().zip(state.resolved.clip.plane) {
        *cutting = plane(ui, resolved, &space).unwrap_or(*cutting);
        ui.horizontal(|ui| {
            if ui.button("Other side").clicked() {
                *cutting =
                    Plane { normal: resolved.normal.map(|normal| normal.map(|part| -part)), ..resolved };
            }
            if ui
                .button("Face the camera")
                .on_hover_text("Cut through the target, across the line of sight")
                .clicked()
            {
                *cutting = Plane { point: camera.target, normal: Some(back.into()), ..Plane::default() };
            }
        });
    }
    if let Some(Sphere { radius, .. }) = &mut clip.sphere {
        let size = *radius;
        ui.add(value_field(radius, 2.0 * size).prefix("radius "));
    }
}
