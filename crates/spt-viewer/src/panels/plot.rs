//! The values at the crosshair over time.

use super::short;
use crate::session::Series;
use crate::space::with_units;
use crate::state::State;
use eframe::egui::{
    Align2, Color32, FontId, Label, Rect, Role, Sense, Shape, Stroke, Ui, WidgetInfo, pos2, vec2,
};
use glam::DVec3;
use spt_volume::core::BrickSource;
use spt_volume::render::Scale;

const CURVE: Color32 = Color32::from_rgb(120, 190, 255);

pub(crate) fn plot(ui: &mut Ui, state: &mut State, series: Option<&Series>) {
    let Some(Series { probe, stride, values }) = series else { return };
    let info = state.source.info();
    let finite = || values.iter().copied().filter(|value| value.is_finite());
    let range = finite().reduce(f64::min).zip(finite().reduce(f64::max)).map(<[f64; 2]>::from);
    let units = &info.channels[probe.channel].units;
    let place = state.space().describe(DVec3::from(probe.voxel.map(|index| index as f64)));
    let span = range
        .map_or("missing".into(), |[low, high]| format!("{} to {}", short(low), with_units(high, units)));
    let sampling = if *stride > 1 { format!(", in one step of every {stride}") } else { String::new() };
    ui.add(
        Label::new(format!("{} at {place}: {span}{sampling}", info.channel_label(probe.channel))).truncate(),
    );

    let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::CLICK | Sense::DRAG);
    response.widget_info(|| WidgetInfo::labeled(Role::Image, true, "Values over time"));
    let rect = Rect::from_min_max(response.rect.min + vec2(64.0, 2.0), response.rect.max - vec2(6.0, 16.0));
    painter.rect_filled(rect.expand(2.0), 0.0, Color32::from_gray(14));
    let last = probe.steps - 1;
    // Uneven steps keep their true distances, unless their times are out of order.
    let time = |step: usize| info.time.coordinates.at(step);
    let steps = || (0..=last).step_by(*stride);
    let is_ordered = steps().map(time).is_sorted() && time(0) < time(last);
    let x = |step: usize| {
        let fraction = if is_ordered {
            (time(step) - time(0)) / (time(last) - time(0))
        } else {
            step as f64 / last.max(1) as f64
        };
        rect.left() + rect.width() * fraction as f32
    };
    let text = |place, anchor, text: String| {
        painter.text(place, anchor, text, FontId::proportional(11.0), ui.visuals().text_color())
    };
    text(rect.left_bottom() + vec2(0.0, 3.0), Align2::LEFT_TOP, info.time.label(0));
    text(rect.right_bottom() + vec2(0.0, 3.0), Align2::RIGHT_TOP, info.time.label(last));
    painter.vline(x(state.playback.step.min(last)), rect.y_range(), Stroke::new(1.0, Color32::GOLD));
    if let Some(range) = range {
        text(rect.left_bottom() - vec2(6.0, 0.0), Align2::RIGHT_BOTTOM, short(range[0]));
        text(rect.left_top() - vec2(6.0, 0.0), Align2::RIGHT_TOP, short(range[1]));
        let height =
            |value| if range[0] < range[1] { Scale::Linear.fraction(range, value) as f32 } else { 0.5 };
        let point = |(step, &value): (usize, &f64)| {
            value.is_finite().then(|| pos2(x(step), rect.bottom() - rect.height() * height(value)))
        };
        let points: Vec<_> = steps().zip(values).map(point).collect();
        // Missing values leave gaps.
        for run in points.split(Option::is_none) {
            let run: Vec<_> = run.iter().copied().flatten().collect();
            if run.len() == 1 || points.len() < 64 {
                run.iter().for_each(|&point| _ = painter.circle_filled(point, 2.5, CURVE));
            }
            painter.add(Shape::line(run, Stroke::new(1.5, CURVE)));
        }
    }
    if let Some(pointer) = response.interact_pointer_pos() {
        let distance = |&step: &usize| (x(step) - pointer.x).abs();
        state.playback.step = steps().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(0);
    }
}
