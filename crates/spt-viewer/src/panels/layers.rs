//! The list of layers, and the look of the one that is chosen.

use super::{check, colours, editor, number, segments, slider, swatch, value_field, view};
use crate::state::{State, View};
use eframe::egui::{Button, Color32, Response, Role, Sense, Shape, Stroke, Ui, WidgetInfo, vec2};
use spt_volume::core::BrickSource;
use spt_volume::render::backend::MAX_LEVELS;
use spt_volume::render::{ChannelStyle, ColourMap, ColourStyle, Measure, Mode, Scale, TransferPoint};

pub(super) fn show(ui: &mut Ui, state: &mut State) {
    if let Some(style) = state.resolved.colour {
        return colour_volume(ui, state, style);
    }
    for channel in 0..state.source.known_statistics().len() {
        ui.push_id(channel, |ui| row(ui, state, channel));
    }
    ui.push_id(("look", state.channel), |ui| look(ui, state));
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
            ui.add(slider(value, 0.0..=1.0).text(name));
        }
    }
    if style != resolved {
        state.scene.colour = Some(style);
    }
}

pub(super) fn eye(ui: &mut Ui, name: &str, is_open: bool) -> Response {
    let (rect, response) = ui.allocate_exact_size(vec2(22.0, 20.0), Sense::click());
    response.widget_info(|| WidgetInfo::selected(Role::CheckBox, true, is_open, format!("Show {name}")));
    let ink = if is_open { ui.style().interact(&response).text_color() } else { Color32::from_gray(100) };
    for side in [-1.0, 1.0] {
        let lid = (-4..=4).map(|x| rect.center() + vec2(2.0 * x as f32, side * (16 - x * x) as f32 / 3.2));
        ui.painter().add(Shape::line(lid.collect(), Stroke::new(1.2, ink)));
    }
    if is_open {
        ui.painter().circle_filled(rect.center(), 2.6, ink);
    }
    response.on_hover_text(if is_open { "Hide" } else { "Show" })
}

fn row(ui: &mut Ui, state: &mut State, channel: usize) {
    let name = state.source.info().channel_label(channel);
    let is_drawn = state.drawn_channels().contains(&channel);
    ui.horizontal(|ui| {
        if eye(ui, &name, is_drawn).clicked() {
            let opacities = state.opacities();
            state.style(channel).visible = Some(!is_drawn);
            state.set_opacities(&opacities);
        }
        let (bar, _) = ui.allocate_exact_size(vec2(44.0, 14.0), Sense::hover());
        if let Some(ChannelStyle { transfer: Some(points), scale: Some(scale), .. }) =
            state.resolved.channels.get(channel)
        {
            let ends = [points[0].value, points[points.len() - 1].value];
            colours::gradient(ui, bar, |place| {
                editor::sample(points, *scale, scale.between(ends, place)).rgb
            });
        }
        let button = Button::selectable(state.channel == channel, &name).truncate();
        if ui.add(button.min_size(vec2(ui.available_width(), 20.0))).clicked() {
            state.channel = channel;
        }
    });
}

/// The controls of the chosen layer.
fn look(ui: &mut Ui, state: &mut State) {
    let source = state.source.clone();
    let channel = state.channel;
    let is_drawn = state.drawn_channels().contains(&channel);
    let resolved = state.resolved.channels.get(channel).cloned().unwrap_or_default();
    let mode = resolved.mode.or(state.resolved.mode).unwrap_or(Mode::Composite);
    let own = state.scene.channels.get(channel).cloned().unwrap_or_default();
    let mut style = own.clone();
    if is_drawn && state.active == View::Volume {
        ui.horizontal_wrapped(|ui| own_mode(ui, state, &mut style, mode));
    }
    match &resolved.segments {
        Some(shown) => {
            segments::show(ui, &source.info().channels[channel], &mut style, shown, mode == Mode::Slice)
        }
        None => field(ui, state, &mut style, &resolved, mode),
    }
    if style != own {
        *state.style(channel) = ChannelStyle { visible: Some(is_drawn), ..style };
    }
}

/// How the layer is drawn in the 3D view, which is as `mode` at present.
fn own_mode(ui: &mut Ui, state: &mut State, style: &mut ChannelStyle, mode: Mode) {
    let info = state.source.info();
    let is_segments = state.scene.draws_as_segments(info, state.channel);
    let solids = [(Mode::Composite, "Solids")];
    let in_3d = if is_segments { &solids[..] } else { &view::MODES };
    let modes = || in_3d.iter().copied().chain([(Mode::Slice, "Slice")]);
    let current = modes().find(|&(own, _)| own == mode).unwrap_or(in_3d[0]);
    ui.label("Drawn as");
    let menu = ui.menu_button(current.1, |ui| {
        for (choice, name) in modes() {
            if ui.selectable_label(choice == current.0, name).accessible_name(format!("As {name}")).clicked()
            {
                style.mode = Some(choice);
            }
        }
    });
    menu.response.accessible_name("Drawn as");
    match mode {
        Mode::Slice => {
            for axis in [2, 1, 0] {
                let name = View::Slice(axis).name();
                ui.selectable_value(&mut state.slice_axis, axis, name)
                    .accessible_name(format!("On the {name} plane"));
            }
        }
        Mode::Iso if !is_segments && info.channels.len() > 1 => {
            ui.label("coloured by");
            ui.menu_button(
                style.colour_by.map_or("itself".into(), |other| info.channel_label(other)),
                |ui| {
                    ui.selectable_value(&mut style.colour_by, None, "itself");
                    let fields = (0..state.source.known_statistics().len())
                        .filter(|&other| !info.channels[other].is_segments());
                    for other in fields.filter(|&other| other != state.channel) {
                        ui.selectable_value(&mut style.colour_by, Some(other), info.channel_label(other));
                    }
                },
            );
        }
        _ => {}
    }
}

fn field(ui: &mut Ui, state: &mut State, style: &mut ChannelStyle, resolved: &ChannelStyle, mode: Mode) {
    let channel = state.channel;
    let (Some(points), Some(scale)) = (&resolved.transfer, resolved.scale) else { return };
    let ends = [points[0].value, points[points.len() - 1].value];
    match editor::show(ui, &state.source.known_statistics()[channel], points, scale, mode == Mode::Composite)
    {
        Some(editor::Edit::Window(window)) => set_window(style, window, scale),
        Some(editor::Edit::Points(points)) => {
            *style = painted(style.clone(), points, scale);
            // Lighting is automatic only with automatic opacities, and must not go off under the brush.
            state.scene.shading = state.resolved.shading;
        }
        None => {}
    }
    limits(ui, style, ends, scale);
    colours::choose(ui, style, points[points.len() - 1].rgb);
    style.gamma = factor(ui, "Gamma", style.gamma.unwrap_or(1.0), 5.0).or(style.gamma);
    let mut opacities = state.opacities();
    if let Some(own) = opacities.get_mut(&channel).filter(|_| mode == Mode::Composite)
        && let Some(chosen) = factor(ui, "Opacity", *own, 30.0)
    {
        *own = chosen;
        state.set_opacities(&opacities);
    }
    if matches!(mode, Mode::Composite | Mode::Iso) {
        levels(ui, style, resolved.iso.as_deref(), ends[1] - ends[0]);
    }
}

/// A slider from the reciprocal of `most` to that. Returns the new value if it was changed.
fn factor(ui: &mut Ui, name: &str, mut value: f64, most: f64) -> Option<f64> {
    let row = ui.horizontal(|ui| {
        let track = ui
            .add(slider(&mut value, most.recip()..=most).logarithmic(true).max_decimals(2).show_value(false));
        let field = ui.add(number(&mut value).speed(0.01).max_decimals(2)).accessible_name(name);
        ui.label(name);
        track.changed() || field.changed()
    });
    row.inner.then_some(value)
}

/// A window alone would make an automatic logarithmic scale linear.
fn set_window(style: &mut ChannelStyle, window: [f64; 2], scale: Scale) {
    style.window = Some(window);
    style.scale = (scale == Scale::Log).then_some(scale).or(style.scale);
}

fn painted(style: ChannelStyle, points: Vec<TransferPoint>, scale: Scale) -> ChannelStyle {
    let colour_map = style.colour_map.filter(|map| matches!(map, ColourMap::Named(_)));
    ChannelStyle {
        transfer: Some(points),
        scale: Some(scale),
        window: None,
        levels: None,
        // The points have the gamma in their colours already, unless those are to be replaced.
        gamma: style.gamma.filter(|_| colour_map.is_some() || style.colour.is_some()),
        colour_map,
        ..style
    }
}

fn limits(ui: &mut Ui, style: &mut ChannelStyle, ends: [f64; 2], scale: Scale) {
    ui.horizontal(|ui| {
        ui.label("Limits");
        let mut window = ends;
        for (end, name) in window.iter_mut().zip(["Lower limit", "Upper limit"]) {
            ui.add(value_field(end, ends[1] - ends[0])).accessible_name(name);
        }
        if window != ends {
            set_window(style, window, scale);
        }
        if let Some(is_on) = check(ui, "Log", scale == Scale::Log) {
            style.scale = Some(if is_on { Scale::Log } else { Scale::Linear });
            style.transfer = None;
            style.window = None;
        }
        if ui.button("Auto").on_hover_text("Choose this layer's whole look from its values").clicked() {
            *style = ChannelStyle { mode: style.mode, ..ChannelStyle::default() };
        }
    });
}

/// `surfaces` are the values of those that are drawn, in the surface mode.
fn levels(ui: &mut Ui, style: &mut ChannelStyle, surfaces: Option<&[f64]>, range: f64) {
    ui.horizontal_wrapped(|ui| {
        ui.label("Contours");
        let mut levels = style.levels.unwrap_or(0);
        let field = ui.add(number(&mut levels).range(0..=MAX_LEVELS).speed(0.05)).accessible_name("Contours");
        if field.on_hover_text("So many surfaces, evenly spaced between the limits").changed() {
            style.levels = Some(levels).filter(|&levels| levels > 0);
            style.iso = None;
        }
        let Some(surfaces) = surfaces else { return };
        ui.label("at");
        let mut values = surfaces.to_vec();
        for value in &mut values {
            ui.add(value_field(value, range)).accessible_name("Surface value");
        }
        if values != surfaces {
            style.iso = Some(values);
        }
    });
}
