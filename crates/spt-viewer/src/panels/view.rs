//! The slices, the 3D view, the accuracy and the labels.

use super::{check, number, slider, swatch, value_field};
use crate::space::AXIS_NAMES;
use crate::state::{State, View, is_parallel};
use eframe::egui::{Button, TextEdit, Ui};
use glam::DVec3;
use spt_volume::core::{BrickSource, Statistics};
use spt_volume::render::{Interpolation, Mode, Projection};
use spt_volume::{Accuracy, Bound, Tolerance};

pub(super) const MODES: [(Mode, &str); 3] =
    [(Mode::Composite, "Volume"), (Mode::Mip, "Maximum"), (Mode::Iso, "Surface")];

fn smoothing(ui: &mut Ui, state: &mut State) {
    if let Some(is_on) = check(ui, "Smooth", state.resolved.interpolation != Some(Interpolation::Nearest)) {
        state.scene.interpolation = Some(if is_on { Interpolation::Linear } else { Interpolation::Nearest });
    }
}

pub(super) fn slices(ui: &mut Ui, state: &mut State) {
    let most = 2 * state.space().last().max_element() as usize + 1;
    ui.horizontal(|ui| {
        ui.label("Thickness");
        let mut layers = 2 * state.slices.slab_radius + 1;
        let suffix = if layers == 1 { " voxel" } else { " voxels" };
        let field = ui.add(number(&mut layers).range(1..=most).suffix(suffix)).accessible_name("Thickness");
        if field.on_hover_text("Show the greatest values in a slab").changed() {
            state.slices.slab_radius = layers / 2;
        }
        smoothing(ui, state);
    });
    ui.horizontal(|ui| {
        if ui.button("Fit").on_hover_text("R").clicked() {
            (0..3).for_each(|axis| state.reframe(View::Slice(axis), None));
        }
        let button = ui.add_enabled(state.slices.is_oblique(), Button::new("Straighten"));
        if button
            .on_disabled_hover_text("With all four views, drag a dot on a crosshair to tilt the planes")
            .clicked()
        {
            state.slices.straighten();
        }
    });
}

pub(super) fn volume(ui: &mut Ui, state: &mut State) {
    ui.horizontal(|ui| {
        for (key, (mode, name)) in (1..).zip(MODES) {
            if ui
                .selectable_label(state.scene.mode == Some(mode), name)
                .on_hover_text(format!("{key}"))
                .clicked()
            {
                state.set_mode(mode);
            }
        }
    });
    let Some(navigator) = state.navigator(View::Volume) else { return };
    ui.horizontal(|ui| {
        if ui.button("Reset").on_hover_text("R").clicked() {
            state.reframe(View::Volume, None);
        }
        for (direction, name) in DVec3::AXES.into_iter().zip(AXIS_NAMES) {
            if ui.button(name).on_hover_text("Look along this axis; again for the other side").clicked() {
                let back = -navigator.axes()[2];
                let is_above = back.dot(direction) > 0.0;
                let from = if is_above != is_parallel(back, direction) {
                    direction
                } else {
                    DVec3::ZERO - direction
                };
                state.reframe(View::Volume, Some(from.into()));
            }
        }
        ui.separator();
        ui.selectable_value(&mut state.is_flying, false, "Orbit")
            .on_hover_text("Drag to turn the volume, right-drag to pan, scroll to zoom");
        ui.selectable_value(&mut state.is_flying, true, "Fly")
            .on_hover_text("F. Drag to look; W A S D Q E to move");
    });
    ui.horizontal_wrapped(|ui| {
        if let Some(is_on) = check(ui, "Orthographic", navigator.is_orthographic()) {
            state.scene.camera = navigator.camera();
            state.scene.camera.projection = is_on.then_some(Projection::Orthographic);
            state.scene.camera.height = None;
        }
        if !state.shows_all {
            smoothing(ui, state);
        }
        if state.scene.mode != Some(Mode::Mip) {
            let is_shaded = state.resolved_of(View::Volume).is_some_and(|scene| scene.shading == Some(true));
            state.scene.shading = check(ui, "Shading", is_shaded).or(state.scene.shading);
            ui.checkbox(&mut state.scene.shadows, "Shadows").on_hover_text("While the view is at rest");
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
    });
    if let Some(mut percent) = percent.map(|percent| percent.clamp(0.01, 50.0)) {
        let field = slider(&mut percent, 0.01..=50.0).logarithmic(true);
        if ui.add(field.suffix("% of the range")).changed() {
            state.accuracy = within(percent);
        }
    }
    ui.checkbox(&mut state.scene.annotations.cut, "Show bricks")
        .on_hover_text("Outline the blocks of data in use: blue is full resolution, and red the coarsest");
}

pub(super) fn labels(ui: &mut Ui, state: &mut State) {
    let scene = &mut state.scene;
    let has_scale = state.resolved.annotations.scale_bar;
    ui.horizontal_wrapped(|ui| {
        ui.checkbox(&mut scene.annotations.colour_bar, "Colour bar");
        ui.checkbox(&mut scene.annotations.scale_bar, "Scale bar");
        ui.checkbox(&mut scene.annotations.axes, "Axes");
        ui.checkbox(&mut scene.annotations.triad, "Arrows");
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
    stretch(ui, state);
}

fn stretch(ui: &mut Ui, state: &mut State) {
    ui.horizontal(|ui| {
        ui.label("Stretch");
        let mut stretch = state.scene.stretch.unwrap_or([1.0; 3]);
        for axis in 0..3 {
            let range = 3.0 * stretch[axis].abs();
            if ui.add(value_field(&mut stretch[axis], range).prefix(["x ", "y ", "z "][axis])).changed() {
                state.scene.stretch = Some(stretch);
                // These were placed in the world as it was.
                state.slices.straighten();
                state.reframe(View::Volume, None);
            }
        }
    });
}
