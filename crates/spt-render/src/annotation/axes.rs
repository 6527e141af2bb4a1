//! Axes with ticks, names and units, along the edges of the box that is drawn.
//!
//! Each lies on the box's silhouette and has its text on the outside, so it never covers the data.

use super::canvas::{Canvas, Pen};
use super::layout::LEAST_LINE;
use super::ticks::ticks;
use crate::resolve::ResolvedScene;
use crate::{Axis, Mode, Ruler, Scale};
use glam::{DVec2, DVec3};
use spt_core::VolumeInfo;

const AXES: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];
const MOST_TICKS: usize = 7;
/// Lengths in lines of an axis's text.
const TICK: f64 = 0.35;
const GAP: f64 = 0.25;
const SHORTEST_AXIS: f64 = 1.5;

/// The height of an axis's text, where other text is `usual`.
pub(super) fn line(usual: f64) -> f64 {
    (0.8 * usual).max(LEAST_LINE)
}

/// The lines that an axis takes beside the box, with a margin, if its numbers take so many.
pub(super) fn reach(numbers: f64) -> f64 {
    TICK + GAP + numbers + GAP + 1.0 + 2.0 * GAP
}

/// The width of the widest number that a volume's axes are likely to have, in lines.
pub(super) fn widest_number(info: &VolumeInfo) -> f64 {
    let pen = Pen { height: 100.0, ink: DVec3::ZERO, paper: DVec3::ONE };
    let numbers = AXES.into_iter().flat_map(|axis| {
        let [first, last] = Ruler::new(info, axis).ends();
        ticks([first.min(last), first.max(last)], Scale::Linear, MOST_TICKS)
    });
    numbers.map(|(_, text)| pen.width(&text) / pen.height).fold(2.0, f64::max).min(8.0)
}

/// A box in the picture.
#[derive(Clone, Copy)]
struct Patch {
    middle: DVec2,
    half: DVec2,
}

impl Patch {
    fn is_near(&self, other: &Self, gap: DVec2) -> bool {
        (self.middle - other.middle).abs().cmplt(self.half + other.half + gap).all()
    }

    fn is_within(&self, [low, high]: [DVec2; 2]) -> bool {
        (self.middle - self.half).cmpge(low).all() && (self.middle + self.half).cmple(high).all()
    }
}

/// An edge of the box that is on its silhouette.
struct Edge {
    /// Its lower end, in grid space.
    start: DVec3,
    /// Its ends in the picture.
    ends: [DVec2; 2],
    /// The unit direction in the picture that points away from the box.
    outwards: DVec2,
}

struct Tick {
    /// Where it meets the edge.
    foot: DVec2,
    text: String,
    patch: Patch,
}

/// The box as the camera sees it.
struct Frame<'a> {
    resolved: &'a ResolvedScene,
    /// In grid space.
    corners: [DVec3; 2],
    pen: Pen,
}

impl Frame<'_> {
    fn corner(&self, index: usize) -> DVec3 {
        DVec3::from_array(std::array::from_fn(|a| self.corners[index >> a & 1][a]))
    }

    fn in_camera(&self, point: DVec3) -> DVec3 {
        self.resolved.pose.lens.to_camera(self.resolved.grid.to_world.transform_point3(point))
    }

    fn project(&self, point: DVec3) -> DVec2 {
        self.resolved.pose.lens.project(self.in_camera(point))
    }

    /// The lowest of the edges along `axis` that are on the silhouette, or the one on the left if they are upright.
    fn edge(&self, axis: usize) -> Option<Edge> {
        let points: [DVec2; 8] = std::array::from_fn(|index| self.project(self.corner(index)));
        let centre = points.iter().sum::<DVec2>() / 8.0;
        let on_silhouette = |index: usize| {
            let ends = [points[index], points[index | 1 << axis]];
            let across = (ends[1] - ends[0]).try_normalize()?.perp();
            let outwards = if across.dot(centre - ends[0]) > 0.0 { -across } else { across };
            let is_outermost = points.iter().all(|&point| outwards.dot(point - ends[0]) < 0.01);
            let is_long = ends[0].distance(ends[1]) >= SHORTEST_AXIS * self.pen.height;
            (is_outermost && is_long).then(|| Edge { start: self.corner(index), ends, outwards })
        };
        let merit = |edge: &Edge| edge.outwards.y - 0.2 * edge.outwards.x;
        let edges = (0..8).filter(|index| index >> axis & 1 == 0).filter_map(on_silhouette);
        edges.max_by(|a, b| merit(a).total_cmp(&merit(b)))
    }

    /// As many round ticks along `edge` as have room for their numbers.
    fn ticks(&self, edge: &Edge, axis: usize, ruler: &Ruler<'_>) -> Vec<Tick> {
        let grid = &self.resolved.grid;
        let line = self.pen.height;
        let [from, to] = self.corners.map(|corner| grid.coordinate(axis, corner[axis]));
        let tick = |(value, text): (f64, String)| {
            let mut point = edge.start;
            point[axis] = grid.place_of(axis, value);
            let foot = self.project(point);
            // Digits are not as tall as their line.
            let half = DVec2::new(self.pen.width(&text), 0.75 * line) / 2.0;
            // The corner or side of the number that is nearest to the tick lies at its tip.
            let aside = half * (2.0 * edge.outwards).clamp(DVec2::NEG_ONE, DVec2::ONE);
            let short = half.dot(edge.outwards.abs()) - aside.dot(edge.outwards);
            let middle = foot + edge.outwards * ((TICK + GAP) * line + short) + aside;
            Tick { foot, text, patch: Patch { middle, half } }
        };
        let are_apart = |ticks: &Vec<Tick>| {
            let gap = DVec2::new(0.7, 0.45) * line;
            ticks.array_windows().all(|[a, b]| !a.patch.is_near(&b.patch, gap))
        };
        let most = if ruler.units() == "voxels" { (to - from) as usize } else { MOST_TICKS };
        let choices = (1..=most.clamp(1, MOST_TICKS)).rev().map(|most| {
            ticks([from.min(to), from.max(to)], Scale::Linear, most).into_iter().map(tick).collect()
        });
        choices.into_iter().find(are_apart).unwrap_or_default()
    }

    /// Writes an axis's name along its `edge`, beyond its `ticks`.
    fn name(
        &self,
        canvas: &mut Canvas<'_>,
        edge: &Edge,
        ticks: &[Tick],
        ruler: &Ruler<'_>,
        free: [DVec2; 2],
    ) {
        let pen = self.pen;
        let [from, to] = edge.ends;
        let outwards = edge.outwards;
        let far_side =
            |tick: &Tick| outwards.dot(tick.patch.middle - from) + tick.patch.half.dot(outwards.abs());
        let beyond = ticks.iter().map(far_side).fold(TICK * pen.height, f64::max);
        let middle = from.midpoint(to) + outwards * (beyond + (GAP + 0.5) * pen.height);
        // It reads from left to right, or upwards if it is nearly upright.
        let along = outwards.perp();
        let is_backwards = if along.x.abs() < 0.3 { along.y > 0.0 } else { along.x < 0.0 };
        let along = if is_backwards { -along } else { along };

        let units = if ruler.units().is_empty() { String::new() } else { format!(" ({})", ruler.units()) };
        let width = from.distance(to).max(9.0 * pen.height);
        let text = pen.fit(ruler.name(), width - pen.width(&units)) + &pen.fit(&units, width);
        let along = if text.chars().count() == 1 { DVec2::X } else { along };
        let half = (along.abs() * pen.width(&text) + along.perp().abs() * 0.8 * pen.height) / 2.0;
        // It may slide along its edge to stay in the picture.
        let slides = [0.0, 0.5, -0.5, 1.0, -1.0, 2.0, -2.0].map(|lines| middle + along * lines * pen.height);
        if let Some(middle) = slides.into_iter().find(|&middle| Patch { middle, half }.is_within(free)) {
            canvas.text_along(pen, &text, middle, along);
        }
    }
}

/// The clip box, or the part of an upright slice that is in it.
fn corners(resolved: &ResolvedScene) -> [DVec3; 2] {
    let ResolvedScene { grid, kept, plane: [point, normal], .. } = resolved;
    let mut corners = kept.corners;
    let is_across = |&axis: &usize| grid.normal(axis).cross(normal.normalize()).length() < 1e-6;
    if let Some(axis) = (0..3).find(is_across).filter(|_| resolved.mode == Mode::Slice) {
        let place = grid.from_world.transform_point3(*point)[axis];
        corners.iter_mut().for_each(|corner| corner[axis] = place);
    }
    corners
}

/// Draws the axes that can be seen from outside. Text that would leave the `free` part of the picture is left out.
pub(super) fn draw(
    canvas: &mut Canvas<'_>,
    usual: Pen,
    resolved: &ResolvedScene,
    info: &VolumeInfo,
    free: [DVec2; 2],
) {
    let pen = Pen { height: line(usual.height), ..usual };
    let frame = Frame { resolved, corners: corners(resolved), pen };
    if (0..8).any(|index| frame.in_camera(frame.corner(index)).z <= resolved.pose.lens.near) {
        return;
    }
    let mut written: Vec<Patch> = Vec::new();
    for axis in (0..3).filter(|&axis| resolved.grid.shape[axis] > 1) {
        let Some(edge) = frame.edge(axis) else { continue };
        let ruler = Ruler::new(info, AXES[axis]);
        let ticks = frame.ticks(&edge, axis, &ruler);
        let thin = usual.stroke();
        let off_the_data = edge.outwards * thin / 2.0;
        canvas.line(edge.ends.map(|end| end + off_the_data), thin, pen.ink, |_| 1.0);
        for Tick { foot, text, patch } in &ticks {
            let tip = foot + edge.outwards * TICK * pen.height;
            canvas.line([foot + off_the_data, tip], thin, pen.ink, |_| 1.0);
            let gap = DVec2::new(0.4, 0.2) * pen.height;
            if patch.is_within(free) && !written.iter().any(|other| patch.is_near(other, gap)) {
                canvas.text_along(pen, text, patch.middle, DVec2::X);
                written.push(*patch);
            }
        }
        frame.name(canvas, &edge, &ticks, &ruler, free);
    }
}
