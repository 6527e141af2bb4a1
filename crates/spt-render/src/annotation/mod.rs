//! What is written and drawn over a finished picture. It is the same on every back end.

mod axes;
mod canvas;
mod clock;
mod layout;
mod legend;
mod outline;
mod stretch;
mod ticks;
mod triad;

pub(crate) use layout::Layout;
pub use stretch::stretch_label;

use crate::colour_map::{SPECTRUM, blend};
use crate::resolve::{ResolvedChannel, ResolvedScene};
use canvas::{Canvas, Pen};
use glam::{DVec2, DVec3};
use ndarray::ArrayViewMut3;
use spt_core::{NodeId, Octree, VolumeInfo};

/// The label for the stretch, unless the picture is a map: a parallel view straight along the one stretched axis.
fn stretch_in_view(resolved: &ResolvedScene, info: &VolumeInfo) -> Option<String> {
    let label = stretch_label(info, resolved.grid.stretch())?;
    let lens = &resolved.pose.lens;
    let is_map = lens.is_parallel && lens.axes.z_axis.z.abs() > 1.0 - 1e-9 && label.starts_with('z');
    (!is_map).then_some(label)
}

/// A picture, and what it shows.
pub(crate) struct Subject<'a> {
    pub resolved: &'a ResolvedScene,
    pub info: &'a VolumeInfo,
    pub octree: &'a Octree,
    pub step: usize,
    /// The bricks that it was made from.
    pub cut: &'a [NodeId],
}

/// How to write on a picture of `size`. One with alpha is taken to be for paper on which its ink shows.
fn pen(resolved: &ResolvedScene, size: DVec2, has_alpha: bool) -> Pen {
    let is_dark = |colour: DVec3| colour.dot(crate::backend::LUMA.map(f64::from).into()) < 0.5;
    let given = resolved.annotations.colour.map(DVec3::from);
    let paper = match has_alpha {
        true => DVec3::splat(f64::from(given.is_none_or(is_dark))),
        false => resolved.background.into(),
    };
    let ink = given.unwrap_or(DVec3::splat(if is_dark(paper) { 0.94 } else { 0.06 }));
    Pen { height: resolved.layout().line(size), ink, paper }
}

/// Draws the scene's annotations on `image`, which is the picture from `first_row` on.
pub(crate) fn annotate(image: ArrayViewMut3<'_, u8>, first_row: usize, subject: &Subject<'_>) {
    let &Subject { resolved, info, octree, step, cut } = subject;
    let wanted = &resolved.annotations;
    let size = DVec2::from_array(resolved.size.map(|pixels| pixels as f64));
    let pen = pen(resolved, size, image.dim().2 == 4);
    let Pen { ink, paper, .. } = pen;
    let mut canvas = Canvas { image, first_row };
    let margin = 0.8 * pen.height;
    let thin = pen.stroke();

    for node in cut.iter().filter(|_| wanted.cut) {
        let colour = blend(SPECTRUM, 0.2 * f64::from(node.level + 1)).into();
        let [low, high] = resolved.grid.extent(octree.voxels(*node));
        let [least, most] = resolved.kept.corners;
        outline::draw(
            &mut canvas,
            resolved,
            [low.clamp(least, most), high.clamp(least, most)],
            thin,
            colour,
            false,
        );
    }
    if wanted.outline {
        outline::draw(&mut canvas, resolved, resolved.kept.corners, thin, ink, true);
    }
    if wanted.axes {
        let [top, bottom] = resolved.layout().free_rows(size);
        axes::draw(&mut canvas, pen, resolved, info, [DVec2::new(0.0, top), DVec2::new(size.x, bottom)]);
    }
    let time = wanted.time.then(|| {
        let on_a_clock = clock::label(&info.time, info.steps, step).filter(|_| wanted.clock);
        pen.fit(&on_a_clock.unwrap_or_else(|| info.time.label(step)), size.x - 2.0 * margin)
    });
    let time = time.unwrap_or_default();
    canvas.text(pen, &time, DVec2::new(size.x - margin, margin), 1.0);
    canvas.text(
        pen,
        &pen.fit(&wanted.title, size.x - 3.0 * margin - pen.width(&time)),
        DVec2::splat(margin),
        0.0,
    );
    if let Some(label) = stretch_in_view(resolved, info).filter(|_| wanted.has_text() || wanted.outline) {
        let below = if time.is_empty() && wanted.title.is_empty() { 0.0 } else { 1.3 * pen.height };
        let label = pen.fit(&label, size.x - 2.0 * margin);
        canvas.text(pen, &label, DVec2::new(size.x - margin, margin + below), 1.0);
    }

    // The bars stand on one line, with their titles above it and their numbers below.
    let line = size.y - margin - pen.height;
    let mut left = margin;
    if wanted.triad {
        let half = triad::WIDTH / 2.0 * pen.height;
        triad::draw(&mut canvas, pen, resolved, DVec2::new(half, size.y - half));
        left += triad::WIDTH * pen.height;
    }
    if let Some((pixel, units)) = resolved.pixel_length(info).filter(|_| wanted.scale_bar) {
        let length = ticks::round_down(0.2 * size.x * pixel);
        let width = length / pixel;
        let label = pen.fit(&format!("{} {units}", ticks::written(length, length)), size.x / 4.0);
        let low = DVec2::new(left, line - 0.3 * pen.height);
        let high = DVec2::new(left + width, line);
        canvas.fill(low - thin, high + thin, |_| paper);
        canvas.fill(low, high, |_| ink);
        let middle = left + width.max(pen.width(&label)) / 2.0;
        canvas.text(pen, &label, DVec2::new(middle, line + 0.2 * pen.height), 0.5);
        left += size.x / 4.0;
    }
    if wanted.colour_bar && resolved.colour.is_none() {
        let below_title = if wanted.title.is_empty() { 0.0 } else { 1.3 * pen.height };
        legend::draw(&mut canvas, pen, resolved, info, DVec2::new(margin, margin + below_title), size);
        let bars = resolved.colour_bars();
        let room = ((size.x - left) / bars.len() as f64).min(18.0 * pen.height);
        for (index, drawn) in bars.into_iter().rev().enumerate() {
            let end = size.x - index as f64 * room - 2.0 * margin;
            colour_bar(&mut canvas, pen, drawn, info, [end - (room - 3.5 * margin).max(margin), end], line);
        }
    }
}

fn colour_bar(
    canvas: &mut Canvas<'_>,
    pen: Pen,
    drawn: &ResolvedChannel,
    info: &VolumeInfo,
    [left, right]: [f64; 2],
    line: f64,
) {
    let transfer = &drawn.transfer;
    let channel = &info.channels[drawn.channel];
    let top = line - 0.6 * pen.height;
    let thin = (pen.height / 22.0).round().max(1.0);
    canvas
        .fill(DVec2::new(left, top) - thin, DVec2::new(right, line) + thin, |_| pen.ink.midpoint(pen.paper));
    canvas.fill(DVec2::new(left, top), DVec2::new(right, line), |place| {
        transfer.at(transfer.value_at(place)).truncate()
    });
    let title = match (&channel.name[..], &channel.units[..]) {
        (text, "") | ("", text) => text.into(),
        (name, units) => format!("{name} ({units})"),
    };
    canvas.text(
        pen,
        &pen.fit(&title, right - left + pen.height),
        DVec2::new(left.midpoint(right), top - 1.25 * pen.height),
        0.5,
    );

    let pen = Pen { height: (0.85 * pen.height).max(9.0), ..pen };
    let place = |value: f64| left + (right - left) * transfer.place_of(value).clamp(0.0, 1.0);
    let is_clear = |ticks: &Vec<(f64, String)>| {
        ticks
            .array_windows()
            .all(|[a, b]| place(b.0) - place(a.0) > (pen.width(&a.1) + pen.width(&b.1) + pen.height) / 2.0)
    };
    let choices = (1..=7).rev().map(|most| ticks::ticks(transfer.ends(), transfer.scale(), most));
    for (value, label) in choices.into_iter().find(is_clear).unwrap_or_default() {
        let foot = DVec2::new(place(value) - thin / 2.0, line);
        canvas.fill(foot, foot + DVec2::new(thin, 0.25 * pen.height), |_| pen.ink);
        canvas.text(pen, &label, DVec2::new(place(value), line + 0.35 * pen.height), 0.5);
    }
}
