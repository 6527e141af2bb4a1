//! Swatches from which to choose a layer's colours.

use super::{swatch, to_bytes};
use eframe::egui::{
    Color32, Mesh, Rect, Response, Role, ScrollArea, Sense, Stroke, StrokeKind, Ui, Vec2, WidgetInfo, vec2,
};
use spt_volume::render::{ChannelStyle, ColourMap, Stop};

const HUES: [(&str, [f64; 3]); 6] = [
    ("red", [1.0, 0.0, 0.0]),
    ("green", [0.0, 1.0, 0.0]),
    ("blue", [0.0, 0.0, 1.0]),
    ("cyan", [0.0, 1.0, 1.0]),
    ("magenta", [1.0, 0.0, 1.0]),
    ("yellow", [1.0, 1.0, 0.0]),
];

/// Fills `rect` with the `colour` of each place across it, from 0 to 1.
pub(super) fn gradient(ui: &Ui, rect: Rect, colour: impl Fn(f64) -> [f64; 3]) {
    const PIECES: u32 = 16;
    let mut mesh = Mesh::default();
    for piece in 0..=PIECES {
        let place = f64::from(piece) / f64::from(PIECES);
        let [r, g, b] = to_bytes(colour(place));
        for side in [0.0, 1.0] {
            mesh.colored_vertex(rect.lerp_inside(vec2(place as f32, side)), Color32::from_rgb(r, g, b));
        }
    }
    (0..2 * PIECES).for_each(|first| mesh.add_triangle(first, first + 1, first + 2));
    ui.painter().add(mesh);
}

fn button(
    ui: &mut Ui,
    name: &str,
    size: Vec2,
    is_chosen: bool,
    colour: impl Fn(f64) -> [f64; 3],
) -> Response {
    let (rect, response) = ui.allocate_exact_size(size, Sense::click());
    response.widget_info(|| WidgetInfo::selected(Role::Button, true, is_chosen, name));
    gradient(ui, rect, colour);
    if is_chosen || response.hovered() {
        ui.painter().rect_stroke(rect, 0.0, Stroke::new(1.5, Color32::WHITE), StrokeKind::Outside);
    }
    response
}

fn colour_at(stops: &[Stop], place: f64) -> [f64; 3] {
    let above = stops.partition_point(|stop| stop.at < place);
    let [a, b] = [above.saturating_sub(1), above.min(stops.len() - 1)].map(|index| &stops[index]);
    let weight = if a.at < b.at { (place - a.at) / (b.at - a.at) } else { 0.0 };
    [0, 1, 2].map(|c| a.rgb[c] + (b.rgb[c] - a.rgb[c]) * weight)
}

fn maps(ui: &mut Ui, style: &mut ChannelStyle) {
    let current =
        if let Some(ColourMap::Named(name)) = &style.colour_map { name.clone() } else { String::new() };
    for name in ColourMap::names() {
        let Ok(stops) = ColourMap::Named(name.into()).stops() else { continue };
        ui.horizontal(|ui| {
            let is_chosen = current.trim_end_matches("_r") == name;
            if button(ui, name, vec2(120.0, 16.0), is_chosen, |place| colour_at(&stops, place)).clicked() {
                // Choosing a map again reverses it.
                style.colour_map =
                    Some(ColourMap::Named(format!("{name}{}", if current == name { "_r" } else { "" })));
                style.colour = None;
            }
            ui.label(name);
        });
    }
}

/// `top` is the colour of the layer's highest values.
pub(super) fn choose(ui: &mut Ui, style: &mut ChannelStyle, top: [f64; 3]) {
    ui.horizontal(|ui| {
        ui.spacing_mut().item_spacing.x = 5.0;
        ui.menu_button("Colour map", |ui| {
            ScrollArea::vertical().max_height(420.0).show(ui, |ui| maps(ui, style))
        });
        let mut chosen = None;
        for (name, hue) in HUES {
            if button(ui, name, vec2(18.0, 16.0), style.colour == Some(hue), |_| hue)
                .on_hover_text(name)
                .clicked()
            {
                chosen = Some(hue);
            }
        }
        if let Some(rgb) = swatch(ui, style.colour.unwrap_or(top)).or(chosen) {
            style.colour = Some(rgb);
            style.colour_map = None;
        }
    });
}
