//! Transfer functions: colour and opacity by value.

use crate::{Scale, TransferPoint};
use glam::DVec4;

/// A transfer function's value and its RGB and opacity there.
pub(crate) type Knot = (f64, DVec4);

/// About how many straight pieces follow a transfer function's curvature.
const PIECES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Transfer {
    /// At least one, in order.
    points: Vec<TransferPoint>,
    scale: Scale,
}

fn rgba(point: &TransferPoint) -> DVec4 {
    glam::DVec3::from(point.rgb).extend(point.opacity)
}

/// The opacity of `slabs` slabs of `opacity`, one behind the other.
pub(crate) fn stacked(opacity: f64, slabs: f64) -> f64 {
    if opacity > 0.0 { -((-opacity.min(1.0)).ln_1p() * slabs).exp_m1() } else { 0.0 }
}

impl Transfer {
    pub fn new(points: Vec<TransferPoint>, scale: Scale) -> Self {
        Self { points, scale }
    }

    pub fn points(&self) -> &[TransferPoint] {
        &self.points
    }

    pub fn scale(&self) -> Scale {
        self.scale
    }

    /// The points without those at either end that clamping would give anyway.
    fn changing(&self) -> &[TransferPoint] {
        let mut points = &self.points[..];
        while points.len() > 2 && rgba(&points[0]) == rgba(&points[1]) {
            points = &points[1..];
        }
        while points.len() > 2 && rgba(&points[points.len() - 1]) == rgba(&points[points.len() - 2]) {
            points = &points[..points.len() - 1];
        }
        points
    }

    /// The value at which it starts to change, and half the width, never 0, over which it does.
    pub fn window(&self) -> (f64, f64) {
        let points = self.changing();
        let (low, high) = (points[0].value, points[points.len() - 1].value);
        let radius = high / 2.0 - low / 2.0;
        (low, if radius > 1e-300 { radius } else { low.abs().max(1.0) / 2.0 })
    }

    /// RGB and opacity at `value`. At a jump it is the upper side's.
    pub fn at(&self, value: f64) -> DVec4 {
        let above = self.points.partition_point(|point| point.value <= value);
        let (a, b) = (&self.points[above.saturating_sub(1)], &self.points[above.min(self.points.len() - 1)]);
        let fraction = match self.scale {
            _ if a.value == b.value => 0.0,
            Scale::Linear => (value / 2.0 - a.value / 2.0) / (b.value / 2.0 - a.value / 2.0),
            Scale::Log => (value.ln() - a.value.ln()) / (b.value.ln() - a.value.ln()),
        };
        rgba(a).lerp(rgba(b), fraction)
    }

    /// The function as pieces so short that each is straight, on either scale and for any thickness.
    pub fn knots(&self) -> Vec<Knot> {
        let points = self.changing();
        let pieces = PIECES.div_ceil(points.len()).max(4);
        let mut knots = vec![(points[0].value, rgba(&points[0]))];
        for [a, b] in points.array_windows() {
            knots.extend((1..pieces).map(|i| i as f64 / pieces as f64).map(|t| {
                let value = match self.scale {
                    Scale::Linear => a.value * (1.0 - t) + b.value * t,
                    Scale::Log => (a.value.ln() * (1.0 - t) + b.value.ln() * t).exp(),
                };
                (value.clamp(a.value, b.value), rgba(a).lerp(rgba(b), t))
            }));
            knots.push((b.value, rgba(b)));
        }
        knots
    }

    /// The closed intervals of value in which `shows` holds for some nearby RGB and opacity.
    pub fn intervals(&self, shows: impl Fn(DVec4) -> bool) -> Vec<[f64; 2]> {
        let (first, last) = (&self.points[0], &self.points[self.points.len() - 1]);
        let ends =
            [(f64::NEG_INFINITY, first), (f64::INFINITY, last)].map(|(value, point)| (value, rgba(point)));
        let inner = self.points.iter().map(|point| (point.value, rgba(point)));
        let knots: Vec<Knot> = [ends[0]].into_iter().chain(inner).chain([ends[1]]).collect();
        let mut intervals: Vec<[f64; 2]> = Vec::new();
        for &[(low, a), (high, b)] in knots.array_windows().filter(|[a, b]| shows(a.1) || shows(b.1)) {
            let low = if shows(a) || low == high { low } else { low.next_up() };
            let high = if shows(b) { high } else { high.next_down() };
            match intervals.last_mut() {
                Some(last) if last[1] >= low => last[1] = high,
                _ => intervals.push([low, high]),
            }
        }
        intervals
    }
}

/// How much a picture can change from one knot to another: their colours if either shows, and the opacity of
/// `slabs` slabs. With no `slabs`, opacity plays no part.
pub(crate) fn contrast(a: DVec4, b: DVec4, slabs: Option<f64>) -> f64 {
    let colour = (a - b).truncate().abs().max_element();
    match slabs {
        None => colour,
        Some(_) if a.w == 0.0 && b.w == 0.0 => 0.0,
        Some(slabs) => colour.max((stacked(a.w, slabs) - stacked(b.w, slabs)).abs()),
    }
}

/// The largest [`contrast`] for a unit of value; infinite at a jump.
pub(crate) fn steepest_slope(knots: &[Knot], slabs: Option<f64>) -> f64 {
    // A flat piece of no width gives NaN, which `max` passes over.
    knots.array_windows().map(|[a, b]| contrast(a.1, b.1, slabs) / (b.0 - a.0)).fold(0.0, f64::max)
}
