//! Transfer functions: colour and opacity by value.

use glam::DVec4;
use serde::{Deserialize, Serialize};

/// One point of a transfer function. Two at the same value make a jump.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TransferPoint {
    /// In physical units.
    pub value: f64,
    /// Its colour.
    pub rgb: [f64; 3],
    /// The opacity of a slab of that value, [`opacity_length`](crate::Scene::opacity_length) thick.
    pub opacity: f64,
}

/// How values are spaced between the points of a transfer function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// Equal differences are equally far apart.
    Linear,
    /// Equal ratios are equally far apart. The points must be positive.
    Log,
}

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

impl Scale {
    /// The value a `fraction` of the way from one to another.
    pub fn between(self, [low, high]: [f64; 2], fraction: f64) -> f64 {
        let value = match self {
            Self::Linear => low * (1.0 - fraction) + high * fraction,
            Self::Log => (low.ln() * (1.0 - fraction) + high.ln() * fraction).exp(),
        };
        if fraction == 1.0 {
            high
        } else if fraction == 0.0 {
            low
        } else {
            value.max(low.min(high)).min(high.max(low))
        }
    }

    /// How far `value` is on the way from one to another, or 0 if they are the same.
    pub fn fraction(self, [low, high]: [f64; 2], value: f64) -> f64 {
        match self {
            _ if low == high => 0.0,
            Self::Linear => (value / 2.0 - low / 2.0) / (high / 2.0 - low / 2.0),
            Self::Log => (value.ln() - low.ln()) / (high.ln() - low.ln()),
        }
    }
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
        let low = points[0].value;
        let high = points[points.len() - 1].value;
        let radius = high / 2.0 - low / 2.0;
        (low, if radius > 1e-300 { radius } else { low.abs().max(1.0) / 2.0 })
    }

    /// RGB and opacity at `value`. At a jump it is the upper side's.
    pub fn at(&self, value: f64) -> DVec4 {
        let above = self.points.partition_point(|point| point.value <= value);
        let a = &self.points[above.saturating_sub(1)];
        let b = &self.points[above.min(self.points.len() - 1)];
        rgba(a).lerp(rgba(b), self.scale.fraction([a.value, b.value], value))
    }

    /// The values of its first and last points.
    pub fn ends(&self) -> [f64; 2] {
        [self.points[0].value, self.points[self.points.len() - 1].value]
    }

    /// The value at a place from 0 to 1 between its ends.
    pub fn value_at(&self, place: f64) -> f64 {
        self.scale.between(self.ends(), place)
    }

    /// Undoes [`Transfer::value_at`].
    pub fn place_of(&self, value: f64) -> f64 {
        self.scale.fraction(self.ends(), value)
    }

    /// The function with these colours and the opacities of `other`, with the jumps of both.
    pub fn with_opacities_of(&self, other: &Self) -> Self {
        let mut values: Vec<_> = self.points.iter().chain(&other.points).map(|point| point.value).collect();
        values.sort_by(f64::total_cmp);
        values.dedup();
        let below = |function: &Self, value: f64| {
            let first = function.points.get(function.points.partition_point(|point| point.value < value));
            first.filter(|point| point.value == value).map_or(function.at(value), rgba)
        };
        let sides = values.into_iter().flat_map(|value| {
            [(below(self, value), below(other, value)), (self.at(value), other.at(value))].map(
                |(colour, veil)| {
                    let mixed = colour.with_w(veil.w).clamp(DVec4::ZERO, DVec4::ONE);
                    TransferPoint { value, rgb: mixed.truncate().into(), opacity: mixed.w }
                },
            )
        });
        let mut points: Vec<_> = sides.collect();
        points.dedup();
        Self::new(points, self.scale)
    }

    /// The function whose colour at each place from 0 to 1 is this one's at that place to the power `gamma`.
    /// The opacities stay.
    pub fn with_gamma(&self, gamma: f64) -> Self {
        if gamma == 1.0 {
            return self.clone();
        }
        let moved = |place: f64, rgb: [f64; 3]| TransferPoint {
            value: self.value_at(place.powf(gamma.recip())),
            rgb,
            opacity: 0.0,
        };
        let mut points = vec![moved(0.0, self.points[0].rgb)];
        for [a, b] in self.points.array_windows() {
            let [start, end] = [a, b].map(|point| self.place_of(point.value).clamp(0.0, 1.0));
            let pieces = ((end - start) * PIECES as f64).ceil() as usize;
            for t in (1..pieces).map(|i| i as f64 / pieces as f64) {
                points.push(moved(start + t * (end - start), rgba(a).lerp(rgba(b), t).truncate().into()));
            }
            points.push(moved(end, b.rgb));
        }
        Self::new(points, self.scale).with_opacities_of(self)
    }

    /// The function as pieces so short that each is straight, on either scale and for any thickness.
    pub fn knots(&self) -> Vec<Knot> {
        let points = self.changing();
        let pieces = PIECES.div_ceil(points.len()).max(4);
        let mut knots = vec![(points[0].value, rgba(&points[0]))];
        for [a, b] in points.array_windows() {
            let fractions = (1..pieces).map(|i| i as f64 / pieces as f64);
            knots.extend(
                fractions.map(|t| (self.scale.between([a.value, b.value], t), rgba(a).lerp(rgba(b), t))),
            );
            knots.push((b.value, rgba(b)));
        }
        knots
    }

    /// The closed intervals of value in which `shows` holds for some nearby RGB and opacity.
    pub fn intervals(&self, shows: impl Fn(DVec4) -> bool) -> Vec<[f64; 2]> {
        let first = &self.points[0];
        let last = &self.points[self.points.len() - 1];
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
