//! The picture, and what the pointer and the keys do to the camera.

use crate::navigation::Navigator;
use crate::state::State;
use eframe::egui::{self, Color32, Key, PointerButton, Rect, Sense, TextureHandle, Ui, pos2};
use spt_volume::render::{Mode, Picked};

/// Picture heights a second.
const FLYING_SPEED: f64 = 0.6;

/// The pixels that the room left in `ui` has, scaled down if that is more than `most`.
pub(crate) fn size_in(ui: &Ui, most: usize) -> [usize; 2] {
    let size = ui.available_size() * ui.pixels_per_point();
    let size = size * (most as f32 / (size.x * size.y)).sqrt().min(1.0);
    [size.x, size.y].map(|side| (side.round() as usize).max(1))
}

/// Shows the picture, moves the camera, and returns the pixel at which the pointer rests.
pub(crate) fn show(
    ui: &mut Ui,
    state: &mut State,
    texture: Option<&TextureHandle>,
    picked: Option<&Picked>,
) -> Option<[usize; 2]> {
    let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::click_and_drag());
    let rect = response.rect;
    if let Some(texture) = texture {
        // While the window is resized, the last picture keeps its shape.
        let shown =
            Rect::from_center_size(rect.center(), egui::vec2(texture.aspect_ratio(), 1.0) * rect.height());
        let shown = if (shown.width() - rect.width()).abs() < 8.0 { rect } else { shown };
        painter.image(
            texture.id(),
            shown,
            Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)),
            Color32::WHITE,
        );
    }

    let mut navigator = Navigator::new(state.scene.camera)?;
    let input = ui.input(Clone::clone);
    let is_typing = ui.ctx().text_edit_focused();
    let drag =
        [response.drag_delta().x, response.drag_delta().y].map(|points| f64::from(points / rect.height()));
    let is_slice = state.resolved.mode == Some(Mode::Slice);
    match response.dragged_by(PointerButton::Primary) && input.modifiers.shift == is_slice {
        _ if drag == [0.0; 2] => {}
        true if state.is_flying => navigator.look(drag),
        true => navigator.orbit(drag),
        false => navigator.fly([-drag[0], -drag[1], 0.0]),
    }
    let zoom = f64::from(input.zoom_delta() * (input.smooth_scroll_delta().y / 400.0).exp());
    if response.hovered() && zoom != 1.0 {
        navigator.zoom(zoom);
    }
    let held = |key| f64::from(input.key_down(key) && !is_typing && !state.is_in_shortcut);
    let way =
        [[Key::D, Key::A], [Key::Q, Key::E], [Key::W, Key::S]].map(|[forth, back]| held(forth) - held(back));
    if way != [0.0; 3] {
        let speed = FLYING_SPEED * if input.modifiers.shift { 4.0 } else { 1.0 };
        navigator.fly(way.map(|sign| sign * speed * f64::from(input.stable_dt.min(0.1))));
        ui.ctx().request_repaint();
    }
    if let Some(picked) = picked.filter(|_| response.double_clicked()) {
        navigator.centre_on(picked.point);
    }
    state.scene.camera = navigator.camera();

    let place = (response.hover_pos().filter(|_| !response.dragged())? - rect.min) / rect.size();
    Some([0, 1].map(|axis| ((place[axis] * state.size[axis] as f32) as usize).min(state.size[axis] - 1)))
}
