//! The clip box, plane and sphere.

use super::{check, copy_button, value_field};
use crate::commands;
use crate::state::State;
use eframe::egui::{DragValue, Rect, Sense, Slider, Ui, pos2, vec2};
use glam::DVec3;
use spt_volume::core::BrickSource;
use spt_volume::render::{Axis, Plane, Sphere};

const AXES: [(Axis, &str); 3] = [(Axis::X, "x"), (Axis::Y, "y"), (Axis::Z, "z")];

/// The axis and voxel of a plane in a volume of `shape`. Returns whether the axis was changed.
pub(super) fn plane(ui: &mut Ui, plane: &mut Plane, shape: [usize; 3], default_axis: usize) -> bool {
    let mut is_turned = false;
    ui.horizontal(|ui| {
        let across = plane.axis.or(plane.normal.is_none().then_some(AXES[default_axis].0));
        for (axis, name) in AXES {
            if ui.selectable_label(across == Some(axis), name).clicked() {
                *plane = Plane { axis: Some(axis), ..Plane::default() };
                is_turned = true;
            }
        }
        let Some(axis) = across.filter(|_| !is_turned) else { return };
        let last = shape[2 - axis as usize] - 1;
        let mut index = plane.index.unwrap_or(last / 2);
        if ui.add(Slider::new(&mut index, 0..=last).smart_aim(false)).changed() {
            *plane = Plane { axis: Some(axis), index: Some(index), point: None, ..*plane };
        }
    });
    is_turned
}

/// A slider with a handle at each end of a half-open range within `0..len`.
fn range_slider(ui: &mut Ui, [start, end]: &mut [usize; 2], len: usize) {
    ui.add_sized([48.0, 18.0], DragValue::new(start).range(0..=*end - 1));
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
    ui.add_sized([48.0, 18.0], DragValue::new(end).range(*start + 1..=len));
}

pub(super) fn show(ui: &mut Ui, state: &mut State, arguments: &[String]) {
    let clip = &mut state.scene.clip;
    let shape = state.source.info().shape;
    let camera = state.resolved.camera;
    for (axis, kept) in [&mut clip.x, &mut clip.y, &mut clip.z].into_iter().enumerate() {
        let whole = [0, shape[2 - axis]];
        let mut range = kept.unwrap_or(whole);
        ui.horizontal(|ui| {
            ui.monospace(AXES[axis].1);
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
            clip.sphere = is_on.then_some(Sphere { centre: None, radius: back.length() / 8.0 });
        }
        copy_button(
            ui,
            "Copy as export",
            &commands::export(arguments, state.playback.step, clip.region(shape)),
        );
    });
    if let Some(cutting) = &mut clip.plane {
        plane(ui, cutting, shape, 1);
        ui.horizontal(|ui| {
            if ui.button("Other side").clicked() {
                let normal = state.resolved.clip.plane.and_then(|plane| plane.normal);
                (cutting.normal, cutting.axis) = (
                    normal.map(|normal| normal.map(|part| -part)),
                    cutting.axis.or(cutting.normal.is_none().then_some(Axis::Y)),
                );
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
        let least = *radius / 2.0;
        ui.add(value_field(radius, 4.0 * least).range(least..=f64::MAX).prefix("radius "));
    }
}
