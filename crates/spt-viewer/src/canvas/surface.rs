//! Drawing and dragging points of the world over one picture.

use crate::navigation::{Line, Navigator};
use crate::state::View;
use eframe::egui::{Color32, CursorIcon, Painter, Pos2, Rect, Role, Sense, Stroke, Ui, WidgetInfo, vec2};
use glam::{DVec2, DVec3};

pub(super) struct Surface<'a> {
    pub ui: &'a Ui,
    pub view: View,
    pub rect: Rect,
    pub navigator: Navigator,
    painter: Painter,
}

impl<'a> Surface<'a> {
    pub fn new(ui: &'a Ui, view: View, rect: Rect, navigator: Navigator) -> Self {
        Self { ui, view, rect, navigator, painter: ui.painter_at(rect) }
    }

    /// In picture heights from the middle.
    pub fn place(&self, pointer: Pos2) -> DVec2 {
        let place = (pointer - self.rect.center()) / self.rect.height();
        DVec2::new(place.x.into(), place.y.into())
    }

    pub fn ray(&self, pointer: Pos2) -> Line {
        self.navigator.ray(self.place(pointer))
    }

    fn project(&self, point: DVec3) -> Option<Pos2> {
        let place = self.navigator.project(point)?.as_vec2();
        Some(self.rect.center() + vec2(place.x, place.y) * self.rect.height())
    }

    pub fn line(&self, ends: [DVec3; 2], stroke: Stroke) {
        if let [Some(start), Some(end)] = ends.map(|end| self.project(end)) {
            self.painter.line_segment([start, end], stroke);
        }
    }

    pub fn dot(&self, point: DVec3, radius: f32, colour: Color32) {
        if let Some(centre) = self.project(point) {
            self.painter.circle(centre, radius, colour, Stroke::new(1.0, Color32::BLACK));
        }
    }

    pub fn label(&self, point: DVec3, text: &str, colour: Color32) {
        let Some(place) = self.project(point).filter(|place| self.rect.contains(*place)) else { return };
        let galley = self.painter.layout_no_wrap(text.into(), Default::default(), colour);
        let corner = (place + vec2(8.0, 8.0)).min(self.rect.max - galley.size() - vec2(4.0, 4.0));
        let rect = Rect::from_min_size(corner, galley.size()).expand(3.0);
        self.painter.rect_filled(rect, 3.0, Color32::from_black_alpha(200));
        self.painter.galley(corner, galley, colour);
        let response = self.ui.interact(rect, self.ui.scope_id().with((self.view, "label")), Sense::hover());
        response.widget_info(|| WidgetInfo::labeled(Role::Label, true, text));
    }

    /// A handle at `point`. Returns the pointer's ray while it is dragged.
    pub fn handle(&self, name: &str, point: DVec3, colour: Color32) -> Option<Line> {
        let id = self.ui.scope_id().with((self.view, name));
        let is_reachable = |centre: &Pos2| self.rect.contains(*centre) || self.ui.ctx().is_being_dragged(id);
        let centre = self.project(point).filter(is_reachable)?;
        let response = self.ui.interact(Rect::from_center_size(centre, vec2(16.0, 16.0)), id, Sense::DRAG);
        response.widget_info(|| {
            WidgetInfo::labeled(Role::Slider, true, format!("{name} in {}", self.view.name()))
        });
        self.dot(point, if response.hovered() || response.dragged() { 6.0 } else { 4.0 }, colour);
        let response = response.on_hover_cursor(CursorIcon::Grab).on_hover_text(name);
        let pointer = response.interact_pointer_pos().filter(|_| response.drag_delta() != vec2(0.0, 0.0))?;
        Some(self.ray(pointer))
    }

    /// A handle that moves in the plane of the picture. Returns where it has been dragged to.
    pub fn free_handle(&self, name: &str, point: DVec3, colour: Color32) -> Option<DVec3> {
        self.handle(name, point, colour)?.meet(point, self.navigator.axes()[2])
    }

    /// A handle that slides along `rail`, unless that is seen from its end. Returns where it has been dragged to.
    pub fn sliding_handle(&self, name: &str, rail: Line, colour: Color32) -> Option<DVec3> {
        if rail.direction.cross(self.navigator.axes()[2]).length() < 0.1 {
            return None;
        }
        rail.nearest_to(self.handle(name, rail.point, colour)?)
    }
}
