//! The pictures, and what the pointer and the keys do in them.

mod clip;
mod crosshair;
mod surface;

use crate::panels::{self, SLIDER_HEIGHT};
use crate::state::{State, Tool, View};
use eframe::egui::emath::GuiRounding;
use eframe::egui::{
    self, Color32, Event, Key, MouseWheelUnit, PointerButton, Rect, Response, Role, Sense, Stroke,
    StrokeKind, TextureHandle, Ui, UiBuilder, WidgetInfo, pos2, vec2,
};
use glam::DVec3;
use spt_volume::render::Picked;
use surface::Surface;

/// Picture heights a second.
const FLYING_SPEED: f64 = 0.6;
/// Of the planes across x, y and z.
pub(crate) const AXIS_COLOURS: [Color32; 3] =
    [Color32::from_rgb(240, 110, 100), Color32::from_rgb(130, 210, 110), Color32::from_rgb(100, 170, 255)];
const RULER: Color32 = Color32::from_rgb(255, 220, 80);

/// What the session has for one view.
pub(crate) struct Contents<'a> {
    pub texture: Option<&'a TextureHandle>,
    /// What is under the pointer, if that is in this view.
    pub picked: Option<&'a Picked>,
    pub most_pixels: usize,
}

/// The part of `room` that each view gets.
pub(crate) fn layout(room: Rect, state: &State) -> Vec<(View, Rect)> {
    if !state.shows_all {
        return vec![(state.active, room)];
    }
    let quarter = |index: usize| {
        let corner = room.min + room.size() / 2.0 * vec2((index % 2) as f32, (index / 2) as f32);
        Rect::from_min_size(corner, room.size() / 2.0).shrink(1.0)
    };
    View::ALL.into_iter().enumerate().map(|(index, view)| (view, quarter(index))).collect()
}

/// Shows `view` in `whole`, acts on the user's input, and returns the pixel at which the pointer rests.
pub(crate) fn show(
    ui: &mut Ui,
    whole: Rect,
    view: View,
    state: &mut State,
    contents: &Contents<'_>,
) -> Option<[usize; 2]> {
    let mut rect = whole;
    if let View::Slice(axis) = view {
        rect.max.y -= SLIDER_HEIGHT;
        let strip = UiBuilder::new().id_salt(view).max_rect(whole.with_min_y(rect.bottom()));
        panels::slice_slider(&mut ui.new_child(strip), state, axis);
    }
    let rect = rect.round_to_pixels(ui.pixels_per_point());
    let pixels = rect.size().max(egui::Vec2::ONE) * ui.pixels_per_point();
    let pixels = pixels * (contents.most_pixels as f32 / (pixels.x * pixels.y)).sqrt().min(1.0);
    let size = [pixels.x, pixels.y].map(|side| (side.round() as usize).max(1));
    state.sizes.insert(view, size);

    let response = ui.interact(rect, ui.scope_id().with((view, "picture")), Sense::CLICK | Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("{} view", view.name())));
    if response.contains_pointer() && ui.input(|input| input.pointer.any_pressed()) {
        state.activate(view);
    }
    if let Some(texture) = contents.texture {
        // While the view is resized, the last picture keeps its shape.
        let fitted = texture.resolution_vec2() * (rect.size() / texture.resolution_vec2()).min_elem();
        let shown = if (fitted - rect.size()).length() < 8.0 {
            rect
        } else {
            Rect::from_center_size(rect.center(), fitted)
        };
        ui.painter().image(
            texture.id(),
            shown,
            Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)),
            Color32::WHITE,
        );
    }
    if state.shows_all {
        let colour = if view == state.active { Color32::from_gray(200) } else { Color32::from_gray(60) };
        ui.painter().rect_stroke(whole, 0.0, Stroke::new(1.0, colour), StrokeKind::Outside);
    }

    // What is under a handle can be pointed at and clicked too.
    let pointer = ui.ctx().pointer_hover_pos().filter(|_| response.contains_pointer());
    let is_clicked = ui.input(|input| input.pointer.primary_clicked()) && pointer.is_some();
    let surface = Surface::new(ui, view, rect, state.navigator(view)?);
    navigate(&surface, &response, state, contents.picked);
    let pointed = match view {
        View::Volume => contents.picked.map(|picked| DVec3::from(picked.point)),
        View::Slice(axis) => pointer.and_then(|pointer| {
            let space = state.space();
            surface.ray(pointer).meet(space.world(state.slices.cursor), state.slices.normal(axis, &space))
        }),
    };
    if let Some(point) = pointed.filter(|_| is_clicked) {
        click(view, point, state);
    }
    if state.shows_all || state.shows_plot || (view == View::Volume && state.has_slice_in_3d()) {
        crosshair::show(&surface, state);
    }
    match state.tool {
        Tool::Crosshair => {}
        Tool::Ruler => ruler(&surface, state, pointed),
        Tool::Clip => clip::show(&surface, state),
    }

    let place = (pointer.filter(|_| !ui.input(|input| input.pointer.is_decidedly_dragging()))? - rect.min)
        / rect.size();
    Some([0, 1].map(|axis| ((place[axis] * size[axis] as f32) as usize).min(size[axis] - 1)))
}

fn click(view: View, point: DVec3, state: &mut State) {
    let source = state.source.clone();
    let space = state.space_of(&source);
    match (state.tool, view) {
        (Tool::Ruler, _) => {
            state.ruler.truncate(state.ruler.len() % 2);
            state.ruler.push(space.index_at(point));
        }
        (_, View::Slice(axis)) => state.slices.move_within(axis, point, &space),
        (_, View::Volume) => state.slices.cursor = space.index_at(point).round(),
    }
}

/// Until its second end has been clicked, it reaches to what is `pointed` at.
fn ruler(surface: &Surface<'_>, state: &State, pointed: Option<DVec3>) {
    let space = state.space();
    let Some(&start) = state.ruler.first() else { return };
    let end = state.ruler.get(1).copied().or(pointed.map(|point| space.index_at(point))).unwrap_or(start);
    let ends = [start, end].map(|index| space.world(index));
    surface.line(ends, Stroke::new(1.5, RULER));
    ends.into_iter().for_each(|end| surface.dot(end, 3.0, RULER));
    surface.label(ends[0].midpoint(ends[1]), &space.distance(start, end), RULER);
}

/// The whole layers by which the wheel has turned. A trackpad's small moves add up.
fn wheel_steps(response: &Response) -> f64 {
    const POINTS_A_STEP: f32 = 40.0;
    let steps = |event: &Event| match *event {
        Event::MouseWheel { modifiers, .. } if modifiers.command => 0.0,
        Event::MouseWheel { unit: MouseWheelUnit::Point, delta, .. } => {
            (delta.y / POINTS_A_STEP).clamp(-1.0, 1.0)
        }
        Event::MouseWheel { delta, .. } => delta.y,
        _ => 0.0,
    };
    let turned: f32 = response.ctx.input(|input| input.events.iter().map(steps).sum());
    response.ctx.data_mut(|data| {
        let total = data.get_temp_mut_or_default::<f32>(response.id);
        let whole = (*total + turned).trunc();
        *total += turned - whole;
        whole.into()
    })
}

fn navigate(surface: &Surface<'_>, response: &Response, state: &mut State, picked: Option<&Picked>) {
    let Surface { ui, view, rect, .. } = *surface;
    let mut navigator = surface.navigator;
    let input = ui.input(Clone::clone);
    let drag =
        [response.drag_delta().x, response.drag_delta().y].map(|points| f64::from(points / rect.height()));
    match view == View::Volume && response.dragged_by(PointerButton::Primary) && !input.modifiers.shift {
        _ if drag == [0.0; 2] => {}
        true if state.is_flying => navigator.look(drag),
        true => navigator.orbit(drag),
        false => navigator.fly([-drag[0], -drag[1], 0.0]),
    }

    // The pointer is often on the crosshair's handle, and the wheel must still work there.
    if let Some(pointer) = input.pointer.hover_pos().filter(|_| response.contains_pointer()) {
        let mut zoom = input.zoom_delta();
        let source = state.source.clone();
        let space = state.space_of(&source);
        match view {
            View::Slice(axis) if space.last()[axis] > 0.0 => {
                let layers = wheel_steps(response);
                if layers != 0.0 {
                    state.slices.step(axis, layers, &space);
                }
            }
            _ => zoom *= (input.smooth_scroll_delta().y / 400.0).exp(),
        }
        match view {
            _ if zoom == 1.0 => {}
            // The volume turns about the target, so that stays.
            View::Volume => navigator.zoom(zoom.into()),
            View::Slice(_) => navigator.zoom_to(surface.place(pointer), zoom.into()),
        }
    }

    let has_keys = view == View::Volume && !ui.ctx().text_edit_focused() && !state.is_in_shortcut;
    let held = |key| f64::from(has_keys && input.key_down(key));
    let way =
        [[Key::D, Key::A], [Key::Q, Key::E], [Key::W, Key::S]].map(|[forth, back]| held(forth) - held(back));
    if way != [0.0; 3] {
        let speed = FLYING_SPEED * if input.modifiers.shift { 4.0 } else { 1.0 };
        navigator.fly(way.map(|sign| sign * speed * f64::from(input.stable_dt.min(0.1))));
        ui.ctx().request_repaint();
    }
    if let Some(picked) = picked.filter(|_| response.double_clicked() && state.tool != Tool::Ruler) {
        navigator.centre_on(picked.point);
    }
    if navigator.camera() != surface.navigator.camera() {
        *state.camera_mut(view) = navigator.camera();
        state.preview_start = None;
    }
}
