//! The transfer function over its channel's histogram. A drag moves the contrast limits, or paints the opacity.

use super::{short, to_bytes};
use eframe::egui::{
    Align, Color32, CursorIcon, Layout, Mesh, Painter, Pos2, Rect, Response, Role, Sense, Shape, Stroke, Ui,
    WidgetInfo, pos2, vec2,
};
use spt_volume::core::{Bin, Statistics};
use spt_volume::render::{Scale, TransferPoint};

const HEIGHT: f32 = 104.0;
const STRIP: f32 = 20.0;
/// Between the points that are painted.
const PIECES: usize = 96;

pub(super) enum Edit {
    Window([f64; 2]),
    Points(Vec<TransferPoint>),
}

/// From values and opacities to the screen. Heights go with the cube root, since a little opacity does much.
#[derive(Clone, Copy)]
struct Plot {
    rect: Rect,
    domain: [f64; 2],
    scale: Scale,
    has_opacity: bool,
}

impl Plot {
    fn x(&self, value: f64) -> f32 {
        self.rect.left()
            + self.rect.width() * self.scale.fraction(self.domain, value.max(self.domain[0])).min(1.0) as f32
    }

    fn value(&self, x: f32) -> f64 {
        self.scale.between(self.domain, f64::from((x - self.rect.left()) / self.rect.width()).clamp(0.0, 1.0))
    }

    fn y(&self, opacity: f64) -> f32 {
        self.rect.bottom() - self.rect.height() * opacity.cbrt() as f32
    }

    fn opacity(&self, y: f32) -> f64 {
        f64::from((self.rect.bottom() - y) / self.rect.height()).clamp(0.0, 1.0).powi(3)
    }
}

/// The function at `value`.
pub(super) fn sample(points: &[TransferPoint], scale: Scale, value: f64) -> TransferPoint {
    let above = points.partition_point(|point| point.value <= value);
    let a = points[above.saturating_sub(1)];
    let b = points[above.min(points.len() - 1)];
    let mix =
        |from: f64, to: f64| Scale::Linear.between([from, to], scale.fraction([a.value, b.value], value));
    TransferPoint {
        value,
        rgb: [0, 1, 2].map(|c| mix(a.rgb[c], b.rgb[c])),
        opacity: mix(a.opacity, b.opacity),
    }
}

fn draw(painter: &Painter, plot: Plot, statistics: &Statistics, points: &[TransferPoint]) {
    let rect = plot.rect;
    painter.rect_filled(rect, 0.0, Color32::from_gray(14));
    // Each column has the densest bin that it touches, on a log scale.
    let mut columns = vec![0f32; rect.width() as usize + 1];
    let bins = statistics.histogram();
    let is_shown = |bin: &Bin| bin.values.max >= plot.domain[0] && bin.values.min <= plot.domain[1];
    for (index, bin) in bins.iter().enumerate().filter(|(_, bin)| is_shown(bin)) {
        // A bin of integers reaches to the next.
        let end = bins.get(index + 1).map_or(bin.values.max, |next| next.values.min);
        let [first, last] = [bin.values.min, end].map(|value| (plot.x(value) - rect.left()) as usize);
        columns[first..=last].iter_mut().for_each(|column| *column = column.max((bin.count as f32).ln_1p()));
    }
    let tallest = columns.iter().copied().fold(1.0, f32::max);
    let mut curve = Vec::new();
    let mut bars = Mesh::default();
    for (x, count) in (0..).map(|column| rect.left() + column as f32).zip(columns) {
        let point = sample(points, plot.scale, plot.value(x));
        let [r, g, b] = to_bytes(point.rgb);
        let top = plot.y(point.opacity);
        let mut column = |from: f32, to: f32, colour| {
            bars.add_colored_rect(Rect::from_x_y_ranges(x..=x + 1.0, from..=to), colour)
        };
        if plot.has_opacity {
            column(top, rect.bottom(), Color32::from_rgba_unmultiplied(r, g, b, 120));
        }
        column(
            rect.bottom() - 0.9 * rect.height() * count / tallest,
            rect.bottom(),
            Color32::from_white_alpha(56),
        );
        column(rect.bottom() + 3.0, rect.bottom() + STRIP - 3.0, Color32::from_rgb(r, g, b));
        curve.push(pos2(x, top));
    }
    painter.add(bars);
    if plot.has_opacity {
        painter.add(Shape::line(curve, Stroke::new(1.5, Color32::WHITE)));
    }
    for x in [points[0].value, points[points.len() - 1].value].map(|value| plot.x(value)) {
        painter.vline(x, rect.y_range(), Stroke::new(1.0, Color32::from_white_alpha(50)));
        let handle = Rect::from_center_size(pos2(x, rect.bottom() + STRIP / 2.0), vec2(6.0, STRIP));
        painter.rect_filled(handle.expand(1.0), 3.0, Color32::BLACK);
        painter.rect_filled(handle, 2.0, Color32::from_gray(235));
    }
}

/// `points` with the opacities of a stroke from one place to another.
fn painted(plot: Plot, points: &[TransferPoint], [from, to]: [Pos2; 2]) -> Vec<TransferPoint> {
    let ends = [points[0].value, points[points.len() - 1].value];
    let values = (0..=PIECES).map(|index| plot.scale.between(ends, index as f64 / PIECES as f64));
    // The user's own points stay, with their jumps, unless the stroke crosses them.
    let mut all: Vec<_> = values
        .filter(|&value| points.iter().all(|own| (plot.x(own.value) - plot.x(value)).abs() > 0.5))
        .map(|value| sample(points, plot.scale, value))
        .collect();
    all.extend(points);
    all.sort_by(|a, b| a.value.total_cmp(&b.value));
    let reach = (plot.x(ends[1]) - plot.x(ends[0])) / PIECES as f32 / 2.0 + 1.0;
    for point in &mut all {
        let x = plot.x(point.value);
        if (from.x.min(to.x) - reach..=from.x.max(to.x) + reach).contains(&x) {
            let along = if from.x == to.x { 1.0 } else { ((x - from.x) / (to.x - from.x)).clamp(0.0, 1.0) };
            point.opacity = plot.opacity(from.lerp(to, along).y);
        }
    }
    all
}

/// A drag: the domain and the window when it began, and where the pointer was last.
#[derive(Clone, Copy)]
struct Drag {
    domain: [f64; 2],
    window: [f64; 2],
    origin: Pos2,
    last: Pos2,
}

/// The part of `whole` that the user has zoomed to, with a line that names its ends.
fn zoomed(ui: &mut Ui, response: &Response, whole: [f64; 2], window: [f64; 2], scale: Scale) -> [f64; 2] {
    let id = response.id.with(scale == Scale::Log);
    let mut part = ui.data(|data| data.get_temp::<Option<[f64; 2]>>(id)).flatten();
    let domain = part.unwrap_or(whole);
    // It is kept only while it is a true part, and has width.
    let cut = |ends: [f64; 2], fractions: [f64; 2]| {
        let [low, high] = fractions.map(|fraction| scale.between(ends, fraction));
        Some([low.max(whole[0]), high.min(whole[1])]).filter(|part| *part != whole && part[0] < part[1])
    };
    let factor = f64::from(ui.input(|input| input.zoom_delta()));
    if let Some(pointer) = response.hover_pos().filter(|_| factor != 1.0) {
        let fixed = f64::from((pointer.x - response.rect.left()) / response.rect.width());
        part = cut(domain, [0.0, 1.0].map(|end| fixed + (end - fixed) / factor));
    }
    ui.columns(3, |columns| {
        columns[0].weak(short(domain[0]));
        let label = if part.is_some() { "Show all" } else { "Zoom in" };
        if columns[1]
            .vertical_centered(|ui| {
                ui.small_button(label).on_hover_text("To the limits. Ctrl and the wheel zoom too.")
            })
            .inner
            .clicked()
        {
            part = if part.is_some() { None } else { cut(window, [-0.1, 1.1]) };
        }
        columns[2].with_layout(Layout::top_down(Align::Max), |ui| ui.weak(short(domain[1])));
    });
    ui.data_mut(|data| data.insert_temp(id, part));
    domain
}

/// Opacity is shown, and can be painted, only if the mode `has_opacity`.
pub(super) fn show(
    ui: &mut Ui,
    statistics: &Statistics,
    points: &[TransferPoint],
    scale: Scale,
    has_opacity: bool,
) -> Option<Edit> {
    let (response, painter) = ui.allocate_painter(vec2(ui.available_width(), HEIGHT + STRIP), Sense::drag());
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Histogram"));
    let id = response.id;
    let window = [points[0].value, points[points.len() - 1].value];
    let range = statistics.range().map_or(window, |range| [range.min, range.max]);
    let whole = [
        if scale == Scale::Log && range[0] <= 0.0 { window[0] } else { range[0].min(window[0]) },
        range[1].max(window[1]),
    ];
    let domain = zoomed(ui, &response, whole, window, scale);
    let pointer = response.interact_pointer_pos();
    let origin = ui.input(|input| input.pointer.press_origin()).or(pointer);
    let fresh = origin.map(|origin| Drag { domain, window, origin, last: origin });
    let drag = pointer.and(ui.data(|data| data.get_temp::<Option<Drag>>(id)).flatten().or(fresh));
    ui.data_mut(|data| data.insert_temp(id, drag.zip(pointer).map(|(drag, last)| Drag { last, ..drag })));

    let rect =
        Rect::from_min_size(response.rect.min + vec2(4.0, 0.0), vec2(response.rect.width() - 9.0, HEIGHT));
    let plot = Plot { rect, domain: drag.map_or(domain, |drag| drag.domain), scale, has_opacity };
    draw(&painter, plot, statistics, points);
    let moves_limit = |place: Pos2| !has_opacity || place.y > rect.bottom();
    if let Some(place) = response.hover_pos() {
        ui.ctx().set_cursor_icon(if moves_limit(place) {
            CursorIcon::ResizeHorizontal
        } else {
            CursorIcon::Crosshair
        });
    }
    let (Drag { window, origin, last, .. }, pointer) = drag.zip(pointer)?;
    if !moves_limit(origin) {
        return Some(Edit::Points(painted(plot, points, [last, pointer])));
    }
    let [low, high] = window.map(|value| plot.x(value));
    let moved = match origin.x < low.midpoint(high) {
        true => [plot.value(pointer.x.min(high - 2.0)), window[1]],
        false => [window[0], plot.value(pointer.x.max(low + 2.0))],
    };
    (moved[0] < moved[1]).then_some(Edit::Window(moved))
}
