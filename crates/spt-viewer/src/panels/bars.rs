//! The sliders for time and for slices, and the line that says how good the picture is.

use super::{number, short};
use crate::canvas::AXIS_COLOURS;
use crate::session::{Notice, Report};
use crate::space::{AXIS_NAMES, with_units};
use crate::state::{State, View};
use eframe::egui::containers::menu::{MenuButton, MenuConfig};
use eframe::egui::{
    Align, Button, Color32, Label, Layout, PopupCloseBehavior, RichText, Slider, Ui, UiBuilder,
};
use glam::DVec3;
use spt_volume::core::BrickSource;
use spt_volume::render::live::{Pace, Playback};
use spt_volume::render::{Picked, PickedSegment};
use std::time::Instant;

pub(crate) const SLIDER_HEIGHT: f32 = 26.0;
const WARNING: Color32 = Color32::from_rgb(240, 150, 80);

/// A slider in all the width that is left. Returns whether it was moved.
fn filling_slider(ui: &mut Ui, name: &str, value: &mut usize, last: usize) -> bool {
    ui.spacing_mut().slider_width = ui.available_width().max(16.0);
    ui.add(Slider::new(value, 0..=last).show_value(false).smart_aim(false)).accessible_name(name).changed()
}

fn speed(ui: &mut Ui, playback: &mut Playback) {
    ui.add(
        number(&mut playback.steps_a_second)
            .range(0.5..=240.0)
            .speed(0.2)
            .max_decimals(1)
            .suffix(" steps a second"),
    );
    ui.selectable_value(&mut playback.pace, Pace::Steady, "Keep the rate")
        .on_hover_text("Give up detail, and then steps");
    ui.selectable_value(&mut playback.pace, Pace::InFull, "Finish every step");
}

/// `shown` is the step of the picture. The label is of that, so it never runs ahead.
pub(crate) fn time(ui: &mut Ui, state: &mut State, shown: Option<usize>) {
    let info = state.source.info();
    let playback = &mut state.playback;
    let label_width = (ui.available_width() / 5.0).min(150.0);
    ui.horizontal_centered(|ui| {
        let verb = if playback.is_playing() { "Pause" } else { "Play" };
        if ui.add_sized([54.0, 22.0], Button::new(verb)).on_hover_text("Space").clicked() {
            playback.toggle(Instant::now());
        }
        ui.add_sized([48.0, 20.0], number(&mut playback.step).range(0..=info.steps - 1))
            .accessible_name("Step");
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.toggle_value(&mut state.shows_plot, "Plot")
                .on_hover_text("The values at the crosshair over time");
            let config = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
            MenuButton::new("Speed").config(config).ui(ui, |ui| speed(ui, playback));
            let label = shown.map(|step| info.time.label(step)).unwrap_or_default();
            ui.add_sized([label_width, 22.0], Label::new(label).truncate());
            filling_slider(ui, "Time", &mut playback.step, info.steps - 1);
        });
    });
}

/// The strip under the slice across `axis`, which fills `ui`.
pub(crate) fn slice_slider(ui: &mut Ui, state: &mut State, axis: usize) {
    let rect = ui.max_rect();
    ui.painter().rect_filled(rect, 0.0, ui.visuals().panel_fill);
    let row = UiBuilder::new()
        .max_rect(rect.shrink2([6.0, 0.0].into()))
        .layout(Layout::left_to_right(Align::Center));
    let ui = &mut ui.new_child(row);
    ui.shrink_clip_rect(rect);
    ui.colored_label(AXIS_COLOURS[axis], View::Slice(axis).name());
    if state.slices.normals[axis].is_some() {
        ui.label("oblique");
        return;
    }
    let source = state.source.clone();
    let space = state.space_of(&source);
    let last = space.last()[axis];
    let index = &mut state.slices.cursor[axis];
    let field = number(index).range(0.0..=last).speed(0.2).custom_formatter(|index, _| short(index));
    let name = AXIS_NAMES[axis];
    if ui
        .add_sized([56.0, 18.0], field.prefix(format!("{name} ")))
        .accessible_name(format!("Index along {name}"))
        .changed()
    {
        *index = index.round();
    }
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        if let Some(position) = space.position(axis, *index) {
            ui.add_sized([(ui.available_width() / 2.0).min(130.0), 18.0], Label::new(position).truncate());
        }
        let mut layer = index.round() as usize;
        if filling_slider(ui, &format!("Slice along {name}"), &mut layer, last as usize) {
            *index = layer as f64;
        }
    });
}

/// A bound to two significant digits.
fn rounded_up(bound: f64) -> f64 {
    let unit = 10f64.powf(bound.log10().floor() - 1.0);
    (bound / unit).ceil() * unit
}

fn progress(ui: &mut Ui, state: &State, Report { status, took, backend }: &Report) {
    let (word, colour, meaning) = match (status.is_finished, status.is_limited) {
        (true, false) if status.is_overview => ("Overview".into(), WARNING, "Zoom in for finer detail."),
        (true, false) => {
            ("Finished".into(), Color32::from_rgb(120, 200, 130), "It is as a saved picture would be.")
        }
        (true, true) => {
            ("Limited by memory".into(), WARNING, "Zoom in or clip for finer detail, or raise --memory.")
        }
        (false, _) if status.missing > 0 => {
            let percent = 100 - (100 * status.missing).div_ceil(status.bricks);
            (format!("Loading {percent}%"), Color32::GOLD, "Coarser data is shown meanwhile.")
        }
        (false, _) => ("Drawing…".into(), Color32::GOLD, "It sharpens when the view is at rest."),
    };
    ui.colored_label(colour, word)
        .on_hover_text(format!("{meaning}\nDrawn in {} ms on {backend}", took.as_millis()));
    let units = &state.source.info().channels[state.channel].units;
    match status.error {
        _ if !status.is_finished && !state.playback.is_playing() => return,
        Some(0.0) => ui.label("exact values"),
        Some(error) => ui.label(format!("values within {}", with_units(rounded_up(error), units))),
        None => ui.label("approximate values"),
    };
}

fn readout(ui: &mut Ui, state: &State, picked: &Picked) {
    let info = state.source.info();
    let describe = |&(channel, value): &(usize, f64)| {
        let text = match picked.segments.iter().find(|segment| segment.channel == channel) {
            Some(PickedSegment { id, name, .. }) if name.is_empty() => format!("segment {id}"),
            Some(PickedSegment { id, name, .. }) => format!("{name} ({id})"),
            None if state.scene.draws_as_segments(info, channel) => "no segment".into(),
            None if value.is_nan() => "missing".into(),
            None => with_units(value, &info.channels[channel].units),
        };
        if picked.values.len() > 1 { format!("{}: {text}", info.channel_label(channel)) } else { text }
    };
    let values: Vec<_> = picked.values.iter().map(describe).collect();
    ui.add(Label::new(RichText::new(values.join(", ")).strong()).truncate());
    let [z, y, x] = picked.voxel.map(|index| index as f64);
    ui.add(Label::new(format!("at {}", state.space().describe(DVec3::new(x, y, z)))).truncate());
}

pub(crate) fn status(
    ui: &mut Ui,
    state: &State,
    report: Option<&Report>,
    picked: Option<&Picked>,
    notice: &mut Option<Notice>,
) {
    ui.horizontal_centered(|ui| {
        match report {
            Some(report) => progress(ui, state, report),
            None => _ = ui.label("Reading…"),
        }
        let text = notice.as_ref().map(|notice| match notice {
            Notice::Done(text) => RichText::new(text),
            Notice::Failed(text) => RichText::new(text).color(Color32::from_rgb(255, 120, 110)),
        });
        // A failure comes before the values, which might leave it no room.
        let is_urgent = matches!(notice, Some(Notice::Failed(_)));
        if let Some(picked) = picked.filter(|_| !is_urgent) {
            ui.separator();
            readout(ui, state, picked);
        }
        if let Some(text) = text {
            ui.separator();
            ui.add(Label::new(text).truncate());
        }
    });
    // It has been seen by the time that the user goes on.
    if ui.input(|input| input.pointer.any_pressed()) {
        *notice = None;
    }
}
