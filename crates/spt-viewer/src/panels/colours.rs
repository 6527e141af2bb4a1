//! The looks of fields, and of colour volumes.

use super::{check, editor, swatch, value_field};
use crate::state::State;
use eframe::egui::{ComboBox, DragValue, Slider, SliderClamping, Ui};
use spt_volume::core::BrickSource;
use spt_volume::render::backend::MAX_LEVELS;
use spt_volume::render::{ChannelStyle, ColourMap, ColourStyle, Measure, Mode, Scale};

pub(super) fn show(ui: &mut Ui, state: &mut State) {
    match state.resolved.colour {
        Some(style) => colour_volume(ui, state, style),
        None => field(ui, state),
    }
}

fn colour_volume(ui: &mut Ui, state: &mut State, resolved: ColourStyle) {
    let mut style = resolved;
    let (Some(measure), Some(key), Some([clear, solid]), Some(opacity), Some([low, high])) =
        (&mut style.measure, &mut style.key, &mut style.fade, &mut style.opacity, &mut style.window)
    else {
        return;
    };
    ui.horizontal(|ui| {
        let width = *high - *low;
        ui.label("Black and white at");
        ui.add(value_field(low, width));
        ui.add(value_field(high, width));
    });
    if matches!(state.resolved.mode, Some(Mode::Composite | Mode::Iso)) {
        ui.horizontal(|ui| {
            ui.label("Opacity from");
            ui.selectable_value(measure, Measure::Brightness, "brightness");
            ui.selectable_value(measure, Measure::Distance, "distance to");
            *key = swatch(ui, *key).unwrap_or(*key);
        });
        for (value, name) in [(clear, "transparent"), (solid, "opaque"), (opacity, "opacity")] {
            ui.add(Slider::new(value, 0.0..=1.0).clamping(SliderClamping::Edits).text(name));
        }
    }
    if style != resolved {
        state.scene.colour = Some(style);
    }
}

fn field(ui: &mut Ui, state: &mut State) {
    let source = state.source.clone();
    let name = |channel: usize| {
        Some(source.info().channels[channel].name.clone())
            .filter(|name| !name.is_empty())
            .unwrap_or(format!("Channel {channel}"))
    };
    let resolved = state.resolved.channels.get(state.channel).cloned().unwrap_or_default();
    if source.known_statistics().len() > 1 {
        ui.horizontal(|ui| {
            ComboBox::from_id_salt("channel").width(200.0).truncate().show_index(
                ui,
                &mut state.channel,
                source.known_statistics().len(),
                name,
            );
            if let Some(is_on) = check(ui, "Visible", resolved.transfer.is_some()) {
                state.style(state.channel).visible = Some(is_on);
            }
        });
    }
    let (channel, Some(points), Some(scale)) = (state.channel, &resolved.transfer, resolved.scale) else {
        return;
    };
    let own = state.scene.channels.get(channel).cloned().unwrap_or_default();
    let statistics = &source.known_statistics()[channel];
    let mut style = own.clone();
    let ends = [points[0].value, points[points.len() - 1].value];
    match editor::show(ui, statistics, points, scale) {
        Some(editor::Edit::Window(window)) => style.window = Some(window),
        Some(editor::Edit::Points(points)) => {
            let colour_map = style.colour_map.filter(|map| matches!(map, ColourMap::Named(_)));
            style = ChannelStyle {
                transfer: Some(points),
                window: None,
                levels: None,
                // The points have the gamma in their colours already, unless those are to be replaced.
                gamma: style.gamma.filter(|_| colour_map.is_some() || style.colour.is_some()),
                colour_map,
                iso: resolved.iso.clone().or(style.iso),
                ..style
            };
            // Lighting is automatic only with automatic opacities, and must not go off under the brush.
            state.scene.shading = state.resolved.shading;
        }
        None => {}
    }

    ui.horizontal(|ui| {
        let mut window = ends;
        for end in &mut window {
            ui.add(value_field(end, ends[1] - ends[0]));
        }
        style.window = (window != ends).then_some(window).or(style.window);
        if let Some(is_on) = check(ui, "Log", scale == Scale::Log) {
            style = ChannelStyle {
                scale: is_on.then_some(Scale::Log),
                transfer: None,
                window: None,
                ..style.clone()
            };
        }
        if ui.button("Automatic").clicked() {
            style = ChannelStyle { visible: style.visible, ..ChannelStyle::default() };
        }
    });
    ui.horizontal(|ui| {
        let current = if let Some(ColourMap::Named(name)) = &style.colour_map {
            name.clone()
        } else {
            "Colour map".into()
        };
        ComboBox::from_id_salt("map").width(110.0).height(480.0).selected_text(&current).show_ui(ui, |ui| {
            for name in ColourMap::names() {
                // Choosing a map again reverses it.
                if ui.selectable_label(current.trim_end_matches("_r") == name, name).clicked() {
                    style.colour_map =
                        Some(ColourMap::Named(format!("{name}{}", if current == name { "_r" } else { "" })));
                    style.colour = None;
                }
            }
        });
        if let Some(rgb) = swatch(ui, style.colour.unwrap_or(points[points.len() - 1].rgb)) {
            style.colour = Some(rgb);
            style.colour_map = None;
        }
        let mut levels = style.levels.unwrap_or(0);
        if matches!(state.resolved.mode, Some(Mode::Composite | Mode::Iso))
            && ui
                .add(DragValue::new(&mut levels).range(0..=MAX_LEVELS).speed(0.05).suffix(" even levels"))
                .changed()
        {
            style.levels = Some(levels).filter(|&levels| levels > 0);
            style.iso = None;
        }
    });
    if let Some(mut values) = resolved.iso.clone() {
        ui.horizontal_wrapped(|ui| {
            ui.label("Surfaces at");
            for value in &mut values {
                ui.add(value_field(value, ends[1] - ends[0]));
            }
        });
        style.iso = (Some(&values) != resolved.iso.as_ref()).then_some(values).or(style.iso);
    }
    if style != own {
        *state.style(channel) = ChannelStyle { visible: Some(true), ..style };
    }
}
