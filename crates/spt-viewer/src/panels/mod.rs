//! The controls around the pictures.

mod bars;
mod browser;
mod clip;
mod colours;
mod editor;
mod help;
mod layers;
mod movie;
mod plot;
mod segments;
mod toolbar;
mod variables;
mod view;

pub(crate) use bars::{SLIDER_HEIGHT, slice_slider, status, time};
pub(crate) use browser::Browser;
pub(crate) use plot::plot;
pub(crate) use toolbar::Toolbar;
pub(crate) use variables::Variables;

use crate::session::{Action, Place};
use crate::state::{State, View};
use eframe::egui::emath::Numeric;
use eframe::egui::{
    self, CollapsingHeader, Color32, DragValue, Id, Modal, RichText, ScrollArea, Slider, SliderClamping,
    Theme, Ui, vec2,
};
use std::ops::RangeInclusive;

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

/// What is shown over all else.
pub(crate) enum Dialog {
    Help,
    Open(Browser),
    Variables(Box<Variables>),
}

pub(crate) fn dialog(context: &egui::Context, open: &mut Option<Dialog>, place: Place) -> Option<Action> {
    let dialog = open.as_mut()?;
    let modal = Modal::new(Id::unique("dialog")).show(context, |ui| match dialog {
        Dialog::Help => {
            help::show(ui, place);
            None
        }
        Dialog::Open(browser) => browser.show(ui).map(Action::Open),
        // It stays until the choice has been opened, since that may fail.
        Dialog::Variables(variables) => variables.show(ui).map(|data_set| Action::Reopen(Box::new(data_set))),
    });
    if modal.should_close() || matches!(modal.inner, Some(Action::Open(_))) {
        *open = None;
        context.request_repaint();
    }
    modal.inner
}

/// The side panel.
pub(crate) fn controls(ui: &mut Ui, state: &mut State, arguments: &[String]) {
    let has_volume = state.views().contains(&View::Volume);
    let has_slices = state.views() != [View::Volume];
    ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
        ui.add_space(4.0);
        let mut section = |title: &str, is_open: bool, content: &dyn Fn(&mut Ui, &mut State)| {
            // A section's fields keep their focus when those above it come and go.
            ui.push_id(title, |ui| {
                CollapsingHeader::new(RichText::new(title).strong())
                    .default_open(is_open)
                    .show_unindented(ui, |ui| content(ui, state));
                ui.separator();
            });
        };
        section("Layers", true, &layers::show);
        if has_slices {
            section("Slices", true, &view::slices);
        }
        if has_volume {
            section("Volume and camera", true, &view::volume);
        }
        section("Clipping", false, &|ui, state| clip::show(ui, state, arguments));
        section("Labels and scale", false, &view::labels);
        section("Accuracy", false, &view::accuracy);
        if has_volume {
            section("Key frames", false, &movie::key_frames);
        }
    });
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
pub(crate) fn short(number: f64) -> String {
    let rounded: f64 = format!("{number:.4e}").parse().unwrap_or(number);
    match number.abs() {
        ..1e15 if number.fract() == 0.0 => format!("{number}"),
        1e-3..1e7 => format!("{rounded}"),
        _ => format!("{rounded:e}"),
    }
}

/// A field for a number. What is typed counts once it is whole, since its first digits may not be valid.
fn number<N: Numeric>(value: &mut N) -> DragValue<'_> {
    DragValue::new(value).update_while_editing(false)
}

/// A slider with such a field.
fn slider<N: Numeric>(value: &mut N, range: RangeInclusive<N>) -> Slider<'_> {
    Slider::new(value, range).update_while_editing(false).clamping(SliderClamping::Edits)
}

/// A field for a value of the data, which a drag moves by a small part of `range`.
fn value_field(value: &mut f64, range: f64) -> DragValue<'_> {
    number(value).speed(range / 300.0).max_decimals(300).custom_formatter(|number, _| short(number))
}
