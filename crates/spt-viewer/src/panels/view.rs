//! The mode, the camera, the accuracy and the labels.

use super::{check, clip, swatch};
use crate::state::State;
use eframe::egui::{DragValue, Slider, TextEdit, Ui};
use spt_volume::core::{BrickSource, Statistics};
use spt_volume::render::{Interpolation, KeyFrame, Mode, Projection};
use spt_volume::{Accuracy, Bound, Tolerance};

pub(super) fn mode(ui: &mut Ui, state: &mut State) {
    ui.horizontal(|ui| {
        let modes = [
            (Mode::Composite, "Composite"),
            (Mode::Mip, "Maximum"),
            (Mode::Iso, "Surface"),
            (Mode::Slice, "Slice"),
        ];
        for (key, (mode, name)) in (1..).zip(modes) {
            if ui
                .selectable_label(state.resolved.mode == Some(mode), name)
                .on_hover_text(format!("{key}"))
                .clicked()
            {
                state.set_mode(mode);
            }
        }
    });
    if state.resolved.mode == Some(Mode::Slice) {
        let mut plane = state.scene.slice.unwrap_or_default();
        let shape = state.source.info().shape;
        let is_turned = clip::plane(ui, &mut plane, shape, 2);
        state.scene.slice = Some(plane).filter(|plane| *plane != Default::default());
        if is_turned {
            state.reframe(None);
        }
    }
}

pub(super) fn camera(ui: &mut Ui, state: &mut State) {
    ui.horizontal(|ui| {
        if ui.button("Reset").on_hover_text("R").clicked() {
            state.reframe(None);
        }
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            if ui.button(name).on_hover_text("Look along this axis; again for the other side").clicked() {
                let camera = state.resolved.camera;
                let is_above =
                    camera.eye.zip(camera.target).is_some_and(|(eye, target)| eye[axis] > target[axis]);
                let is_aligned = camera
                    .eye
                    .zip(camera.target)
                    .is_some_and(|(eye, target)| (0..3).all(|a| a == axis || eye[a] == target[a]));
                let sign = if is_above != is_aligned { 1.0 } else { -1.0 };
                state.reframe(Some(std::array::from_fn(|a| if a == axis { sign } else { 0.0 })));
            }
        }
        ui.separator();
        ui.selectable_value(&mut state.is_flying, false, "Orbit")
            .on_hover_text("Drag to turn the volume, right-drag to pan, scroll to zoom");
        ui.selectable_value(&mut state.is_flying, true, "Fly")
            .on_hover_text("F. Drag to look; W A S D Q E to move");
    });
    ui.horizontal(|ui| {
        let scene = &mut state.scene;
        let resolved = &state.resolved;
        if let Some(is_on) =
            check(ui, "Orthographic", resolved.camera.projection == Some(Projection::Orthographic))
        {
            scene.camera.projection = is_on.then_some(Projection::Orthographic);
            scene.camera.height = None;
        }
        if let Some(is_on) = check(ui, "Smooth", resolved.interpolation != Some(Interpolation::Nearest)) {
            scene.interpolation = Some(if is_on { Interpolation::Linear } else { Interpolation::Nearest });
        }
        if matches!(resolved.mode, Some(Mode::Composite | Mode::Iso)) {
            scene.shading = check(ui, "Shading", resolved.shading == Some(true)).or(scene.shading);
        }
    });
    ui.horizontal(|ui| {
        ui.label("Stretch");
        let mut stretch = state.resolved.stretch.unwrap_or([1.0; 3]);
        for axis in 0..3 {
            let speed = stretch[axis].abs() / 100.0;
            let field = DragValue::new(&mut stretch[axis])
                .speed(speed)
                .max_decimals(12)
                .prefix(["x ", "y ", "z "][axis]);
            if ui.add(field.custom_formatter(|number, _| super::short(number))).changed() {
                state.scene.stretch = Some(stretch);
                state.reframe(None);
            }
        }
    });
}

pub(super) fn accuracy(ui: &mut Ui, state: &mut State) {
    let source = &state.source;
    let channel = state.channel;
    let one_percent = |channel: usize| {
        Bound::Percent(1.0).resolve(source.known_statistics().get(channel).and_then(Statistics::range))
    };
    let within = |percent: f64| {
        Accuracy::Within(
            (0..source.info().channels.len())
                .map(|own| Tolerance::total(percent * one_percent(own)))
                .collect(),
        )
    };
    let percent = match &state.accuracy {
        Accuracy::Within(each) => {
            Some(each.get(channel).unwrap_or(&each[0]).total / one_percent(channel).max(f64::MIN_POSITIVE))
        }
        _ => None,
    };
    ui.horizontal(|ui| {
        ui.selectable_value(&mut state.accuracy, Accuracy::Invisible, "Automatic")
            .on_hover_text("An error too small to be seen");
        if ui.selectable_label(percent.is_some(), "Tolerance").clicked() {
            state.accuracy = within(1.0);
        }
        ui.selectable_value(&mut state.accuracy, Accuracy::Exact, "Exact");
        ui.checkbox(&mut state.scene.annotations.cut, "Cut")
            .on_hover_text("Outline the bricks, coloured by their level");
    });
    if let Some(mut percent) = percent.map(|percent| percent.clamp(0.01, 50.0)) {
        let slider = Slider::new(&mut percent, 0.01..=50.0)
            .logarithmic(true)
            .clamping(eframe::egui::SliderClamping::Edits);
        if ui.add(slider.suffix("% of the range")).changed() {
            state.accuracy = within(percent);
        }
    }
}

pub(super) fn labels(ui: &mut Ui, state: &mut State) {
    let scene = &mut state.scene;
    let has_scale = state.resolved.annotations.scale_bar;
    ui.horizontal_wrapped(|ui| {
        ui.checkbox(&mut scene.annotations.colour_bar, "Colour bar");
        ui.checkbox(&mut scene.annotations.scale_bar, "Scale bar");
        ui.checkbox(&mut scene.annotations.outline, "Outline");
        ui.checkbox(&mut scene.annotations.time, "Time");
    });
    if scene.annotations.scale_bar && !has_scale {
        ui.weak("A scale bar needs a spacing in units of length.");
    }
    ui.horizontal(|ui| {
        ui.add(TextEdit::singleline(&mut scene.annotations.title).hint_text("Title").desired_width(160.0));
        scene.background = swatch(ui, scene.background.unwrap_or_default()).or(scene.background);
        ui.label("Background");
    });
}

pub(super) fn key_frames(ui: &mut Ui, state: &mut State) {
    /// Two seconds of a movie.
    const APART: usize = 48;
    let scene = &mut state.scene;
    let mut removed = None;
    for index in 0..scene.key_frames.len() {
        let earliest = index.checked_sub(1).map_or(0, |before| scene.key_frames[before].frame + 1);
        let latest = scene.key_frames.get(index + 1).map_or(1 << 20, |after| after.frame - 1);
        ui.horizontal(|ui| {
            ui.add(
                DragValue::new(&mut scene.key_frames[index].frame).range(earliest..=latest).prefix("frame "),
            );
            if ui.button("Go there").clicked() {
                scene.camera = state.resolved.key_frames.get(index).map_or(scene.camera, |key| key.camera);
            }
            removed = ui.button("Remove").clicked().then_some(index).or(removed);
        });
    }
    if let Some(index) = removed {
        scene.key_frames.remove(index);
    }
    if ui
        .button("Add this view")
        .on_hover_text("`spt render` of the saved scene flies through the key frames")
        .clicked()
    {
        let frame = scene.key_frames.last().map_or(0, |last| last.frame + APART);
        scene.key_frames.push(KeyFrame { frame, camera: state.resolved.camera, ..KeyFrame::default() });
    }
}
