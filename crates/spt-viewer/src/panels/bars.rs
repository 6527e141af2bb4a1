//! The time slider, and the line that says how good the picture is.

use super::short;
use crate::app::{Notice, Shown};
use crate::state::State;
use eframe::egui::{Align, Button, Color32, ComboBox, DragValue, Label, Layout, RichText, Sense, Slider, Ui};
use spt_volume::core::BrickSource;
use spt_volume::render::Picked;
use spt_volume::render::live::Pace;
use std::time::Instant;

/// `shown` is the step of the picture. The label is of that, so it never runs ahead.
pub(crate) fn time(ui: &mut Ui, state: &mut State, shown: Option<usize>) {
    let info = state.source.info();
    let playback = &mut state.playback;
    ui.horizontal_centered(|ui| {
        let verb = if playback.is_playing() { "Pause" } else { "Play" };
        if ui.add_sized([54.0, 22.0], Button::new(verb)).on_hover_text("Space").clicked() {
            playback.toggle(Instant::now());
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let paces = [(Pace::Steady, "Steady rate"), (Pace::InFull, "Every step in full")];
            ComboBox::from_id_salt("pace")
                .width(130.0)
                .selected_text(paces[playback.pace as usize].1)
                .show_ui(ui, |ui| {
                    for (pace, name) in paces {
                        ui.selectable_value(&mut playback.pace, pace, name);
                    }
                });
            ui.add(
                DragValue::new(&mut playback.steps_a_second)
                    .range(0.5..=240.0)
                    .speed(0.2)
                    .max_decimals(1)
                    .suffix(" /s"),
            );
            ui.add_sized(
                [130.0, 22.0],
                Label::new(shown.map(|step| info.time.label(step)).unwrap_or_default()).truncate(),
            );
            ui.add_sized([48.0, 20.0], DragValue::new(&mut playback.step).range(0..=info.steps - 1));
            ui.spacing_mut().slider_width = ui.available_width().max(20.0);
            ui.add(Slider::new(&mut playback.step, 0..=info.steps - 1).show_value(false).smart_aim(false));
        });
    });
}

/// A bound to two significant digits.
fn rounded_up(bound: f64) -> f64 {
    let unit = 10f64.powf(bound.log10().floor() - 1.0);
    (bound / unit).ceil() * unit
}

pub(crate) fn status(
    ui: &mut Ui,
    state: &State,
    shown: Option<&Shown>,
    picked: Option<&Picked>,
    notice: &mut Option<Notice>,
) {
    let channels = &state.source.info().channels;
    ui.horizontal_centered(|ui| {
        let Some(Shown { status, took, backend, .. }) = shown else {
            ui.label("Reading…");
            return;
        };
        let (word, colour) = match (status.is_finished, status.is_limited) {
            (true, false) if status.is_overview => ("Overview".into(), Color32::from_rgb(240, 150, 80)),
            (true, false) => ("Finished".into(), Color32::from_rgb(120, 200, 130)),
            (true, true) => ("Limited by memory".into(), Color32::from_rgb(240, 150, 80)),
            (false, _) if status.missing > 0 => {
                (format!("Refining {}%", 100 - (100 * status.missing).div_ceil(status.bricks)), Color32::GOLD)
            }
            (false, _) => ("Unfinished".into(), Color32::GOLD),
        };
        ui.colored_label(colour, word).on_hover_text(format!(
            "{} bricks, drawn in {} ms on {backend}",
            status.bricks,
            took.as_millis()
        ));
        ui.label(match status.error {
            Some(0.0) => "exact".into(),
            Some(error) => {
                format!("error at most {} {}", short(rounded_up(error)), channels[state.channel].units)
            }
            None => "no bound on the error".into(),
        });
        if let Some(Picked { voxel: [z, y, x], values, .. }) = picked {
            let value = |&(channel, value): &(usize, f64)| match value.is_nan() {
                true => "missing".into(),
                false => format!("{} {}", short(value), channels[channel].units).trim_end().to_owned(),
            };
            ui.separator();
            ui.label(format!("x {x}, y {y}, z {z}:"));
            ui.strong(values.iter().map(value).collect::<Vec<_>>().join(", "));
        }
        let text = match notice {
            Some(Notice::Done(text)) => RichText::new(&*text),
            Some(Notice::Failed(text)) => RichText::new(&*text).color(Color32::from_rgb(255, 120, 110)),
            None => return,
        };
        ui.separator();
        if ui.add(Label::new(text).truncate().sense(Sense::click())).clicked() {
            *notice = None;
        }
    });
}
