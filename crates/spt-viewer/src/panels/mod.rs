//! The controls around the picture.

mod bars;
mod clip;
mod colours;
mod editor;
mod view;

pub(crate) use bars::{status, time};

use crate::state::State;
use eframe::egui::{self, CollapsingHeader, Color32, RichText, ScrollArea, Theme, Ui, vec2};

pub(crate) fn set_style(context: &egui::Context) {
    context.set_theme(Theme::Dark);
    context.all_styles_mut(|style| {
        style.spacing.item_spacing = vec2(8.0, 6.0);
        style.spacing.button_padding = vec2(7.0, 2.0);
        style.spacing.slider_width = 150.0;
        style.interaction.selectable_labels = false;
        style.visuals.widgets.noninteractive.fg_stroke.color = Color32::from_gray(185);
        style.visuals.widgets.inactive.fg_stroke.color = Color32::from_gray(215);
        style.visuals.panel_fill = Color32::from_rgb(30, 32, 36);
        style.visuals.slider_trailing_fill = true;
    });
}

/// Shows the side panel, and returns whether a picture is to be saved.
pub(crate) fn controls(
    ui: &mut Ui,
    state: &mut State,
    arguments: &[String],
    saved_command: Option<&str>,
) -> bool {
    let mut wants_saving = false;
    ui.add_space(8.0);
    ui.horizontal(|ui| {
        wants_saving = ui.button("Save picture and scene").on_hover_text("Ctrl+S").clicked();
        if let Some(command) = saved_command {
            copy_button(ui, "Copy command", command);
        }
    });
    ui.separator();
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        view::mode(ui, state);
        let mut section = |title: &str, is_open: bool, content: &dyn Fn(&mut Ui, &mut State)| {
            ui.separator();
            CollapsingHeader::new(RichText::new(title).strong())
                .default_open(is_open)
                .show_unindented(ui, |ui| content(ui, state));
        };
        section("Colours", true, &colours::show);
        section("View", true, &view::camera);
        section("Clip", true, &|ui, state| clip::show(ui, state, arguments));
        section("Accuracy", true, &view::accuracy);
        section("Labels", false, &view::labels);
        section("Key frames", false, &view::key_frames);
    });
    wants_saving
}

fn copy_button(ui: &mut Ui, label: &str, text: &str) {
    if ui.button(label).on_hover_text(RichText::new(text).monospace()).clicked() {
        ui.ctx().copy_text(text.into());
    }
}

/// A check box. Returns the new state if it was clicked.
fn check(ui: &mut Ui, label: &str, mut is_on: bool) -> Option<bool> {
    ui.checkbox(&mut is_on, label).changed().then_some(is_on)
}

fn to_bytes(rgb: [f64; 3]) -> [u8; 3] {
    rgb.map(|component| (255.0 * component).round() as u8)
}

/// A colour that can be picked. Returns the new one if it was changed.
fn swatch(ui: &mut Ui, rgb: [f64; 3]) -> Option<[f64; 3]> {
    let mut bytes = to_bytes(rgb);
    ui.color_edit_button_srgb(&mut bytes).changed().then(|| bytes.map(|byte| f64::from(byte) / 255.0))
}

/// A number to five significant digits, or with all the digits of a whole one.
fn short(number: f64) -> String {
    let rounded: f64 = format!("{number:.4e}").parse().unwrap_or(number);
    match number.abs() {
        ..1e15 if number.fract() == 0.0 => format!("{number}"),
        1e-3..1e7 => format!("{rounded}"),
        _ => format!("{rounded:e}"),
    }
}

/// A field for a value of the data, which a drag moves by a small part of `range`.
fn value_field(value: &mut f64, range: f64) -> egui::DragValue<'_> {
    egui::DragValue::new(value)
        .speed(range / 300.0)
        .max_decimals(300)
        .custom_formatter(|number, _| short(number))
}
