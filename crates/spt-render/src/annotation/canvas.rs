//! Smooth lines, boxes and text on some rows of a picture.

use ab_glyph::{Font, FontRef, Outline, OutlineCurve, OutlinedGlyph, Point, Rect, ScaleFont, point};
use glam::{DVec2, DVec3, DVec4};
use ndarray::ArrayViewMut3;

/// Positions are in pixels of the whole picture, from its top left corner.
pub(super) struct Canvas<'a> {
    /// RGB, or RGBA with straight alpha.
    pub image: ArrayViewMut3<'a, u8>,
    /// The row of the picture at which `image` starts.
    pub first_row: usize,
}

/// How to write.
#[derive(Clone, Copy)]
pub(super) struct Pen {
    /// The height of a line of text.
    pub height: f64,
    pub ink: DVec3,
    /// The colour of a rim that sets letters off from what is behind them.
    pub paper: DVec3,
}

fn font() -> FontRef<'static> {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the font is valid")
}

/// How far the middle of a digit lies above the baseline, in lines.
const HALF_DIGIT: f64 = 0.313;

impl Pen {
    /// The width of a thin line that suits its text.
    pub fn stroke(&self) -> f64 {
        (self.height / 22.0).max(1.0)
    }

    pub fn width(&self, text: &str) -> f64 {
        let font = font().into_scaled(self.height as f32);
        text.chars().map(|letter| f64::from(font.h_advance(font.glyph_id(letter)))).sum()
    }

    /// `text` on one line, with its end left out if it is wider than `width`.
    pub fn fit(&self, text: &str, width: f64) -> String {
        let mut text: String =
            text.chars().take(400).map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
        if self.width(&text) > width {
            while text.pop().is_some() && self.width(&text) + self.width("…") > width {}
            text.push('…');
        }
        text
    }
}

impl Canvas<'_> {
    /// Moves a pixel towards `colour`, by what `share` makes of the colour and alpha that it has.
    fn tint(&mut self, [x, y]: [i64; 2], colour: DVec3, share: impl FnOnce(DVec4) -> f64) {
        let (Ok(column), Ok(row)) = (usize::try_from(x), usize::try_from(y - self.first_row as i64)) else {
            return;
        };
        if self.image.get([row, column, 0]).is_some() {
            let old = DVec3::from_array([0, 1, 2].map(|c| f64::from(self.image[[row, column, c]]) / 255.0));
            let alpha = self.image.get([row, column, 3]).map_or(1.0, |&alpha| f64::from(alpha) / 255.0);
            let share = share(old.extend(alpha)).clamp(0.0, 1.0);
            let alpha = alpha + (1.0 - alpha) * share;
            let new = old.lerp(colour, if alpha > 0.0 { share / alpha } else { 0.0 }).extend(alpha);
            (0..self.image.dim().2)
                .for_each(|c| self.image[[row, column, c]] = (255.0 * new[c]).round() as u8);
        }
    }

    /// The pixels along an axis from `low` to `high` that this canvas has.
    fn pixels(&self, axis: usize, low: f64, high: f64) -> std::ops::Range<i64> {
        let (rows, columns, _) = self.image.dim();
        let [start, end] =
            [[0, columns], [self.first_row, self.first_row + rows]][axis].map(|edge| edge as i64);
        (low.floor() as i64).max(start)..(high.ceil() as i64).min(end)
    }

    /// Fills the whole pixels nearest to a box, with a colour for each fraction of its width.
    pub fn fill(&mut self, low: DVec2, high: DVec2, colour: impl Fn(f64) -> DVec3) {
        let low = low.round();
        let high = high.round().max(low + 1.0);
        for x in self.pixels(0, low.x, high.x) {
            let colour = colour((x as f64 + 0.5 - low.x) / (high.x - low.x));
            self.pixels(1, low.y, high.y).for_each(|y| self.tint([x, y], colour, |_| 1.0));
        }
    }

    /// Draws a line, as strongly at each pixel as `strength` makes of the colour there.
    pub fn line(
        &mut self,
        [from, to]: [DVec2; 2],
        width: f64,
        colour: DVec3,
        strength: impl Fn(DVec4) -> f64,
    ) {
        let way = to - from;
        let reach = width / 2.0 + 0.5;
        let (along, across) = if way.x.abs() >= way.y.abs() { (0, 1) } else { (1, 0) };
        let fraction = |distance: f64, length: f64| {
            if length == 0.0 { 0.0 } else { (distance / length).clamp(0.0, 1.0) }
        };
        for major in self.pixels(along, from.min(to)[along] - reach, from.max(to)[along] + reach) {
            let middle = from[across] + way[across] * fraction(major as f64 + 0.5 - from[along], way[along]);
            for minor in self.pixels(across, middle - 1.5 * reach, middle + 1.5 * reach) {
                let pixel = if along == 0 { [major, minor] } else { [minor, major] };
                let offset = DVec2::from_array(pixel.map(|place| place as f64 + 0.5)) - from;
                let distance = offset.distance(way * fraction(offset.dot(way), way.length_squared()));
                self.tint(pixel, colour, |old| (reach - distance).clamp(0.0, 1.0) * strength(old));
            }
        }
    }

    /// Writes a line of text. `anchor` is the part of its width that lies left of `place`, which is at its top.
    pub fn text(&mut self, pen: Pen, text: &str, place: DVec2, anchor: f64) {
        let ascent = font().into_scaled(pen.height as f32).ascent();
        let start = DVec2::new(place.x - anchor * pen.width(text), (place.y as f32 + ascent).into());
        self.write(pen, text, start.round(), DVec2::X);
    }

    /// Writes a line of text with its `middle` at a place, to be read in the unit direction `along`.
    pub fn text_along(&mut self, pen: Pen, text: &str, middle: DVec2, along: DVec2) {
        let start = middle - along * pen.width(text) / 2.0 + along.perp() * HALF_DIGIT * pen.height;
        self.write(pen, text, start.round(), along);
    }

    /// Writes from the `start` of a baseline.
    fn write(&mut self, pen: Pen, text: &str, start: DVec2, along: DVec2) {
        let font = font().into_scaled(pen.height as f32);
        let mut place = start.as_vec2();
        let mut covered = Vec::new();
        for id in text.chars().map(|letter| font.glyph_id(letter)) {
            let reach = 2.0 * pen.height;
            let is_near = |axis: usize| {
                !self.pixels(axis, f64::from(place[axis]) - reach, f64::from(place[axis]) + reach).is_empty()
            };
            if let Some(outline) = font.font.outline(id).filter(|_| is_near(0) && is_near(1)) {
                let glyph = id.with_scale_and_position(font.scale(), (place.x, place.y));
                let outline = if along == DVec2::X { outline } else { turned(outline, along) };
                let outline = OutlinedGlyph::new(glyph, outline, font.scale_factor());
                let corner = outline.px_bounds().min;
                outline.draw(|x, y, share| {
                    covered.push((
                        [corner.x as i64 + i64::from(x), corner.y as i64 + i64::from(y)],
                        f64::from(share),
                    ))
                });
            }
            place += along.as_vec2() * font.h_advance(id);
        }
        covered.retain(|&(_, share)| share > 0.0);
        let rim = (pen.height / 16.0).ceil() as i64;
        for [dx, dy] in [[-1, -1], [0, -1], [1, -1], [-1, 0], [1, 0], [-1, 1], [0, 1], [1, 1]] {
            covered.iter().for_each(|&([x, y], share)| {
                self.tint([x + dx * rim, y + dy * rim], pen.paper, |_| 0.5 * share)
            });
        }
        covered.into_iter().for_each(|(pixel, share)| self.tint(pixel, pen.ink, |_| share));
    }
}

/// A letter's `outline`, turned so that its baseline runs `along` a direction in the picture.
fn turned(outline: Outline, along: DVec2) -> Outline {
    // A font's y points up.
    let turn = glam::Vec2::new(along.x as f32, -along.y as f32);
    let moved = |p: Point| Point::from(turn.rotate(glam::Vec2::new(p.x, p.y)).to_array());
    let curves = outline.curves.into_iter().map(|curve| match curve {
        OutlineCurve::Line(a, b) => OutlineCurve::Line(moved(a), moved(b)),
        OutlineCurve::Quad(a, b, c) => OutlineCurve::Quad(moved(a), moved(b), moved(c)),
        OutlineCurve::Cubic(a, b, c, d) => OutlineCurve::Cubic(moved(a), moved(b), moved(c), moved(d)),
    });
    let Rect { min, max } = outline.bounds;
    let corners =
        [min, max, point(min.x, max.y), point(max.x, min.y)].map(moved).map(|p| glam::Vec2::new(p.x, p.y));
    // The margin keeps rounding from putting a curve outside.
    let low = corners.into_iter().fold(glam::Vec2::MAX, glam::Vec2::min) - 8.0;
    let high = corners.into_iter().fold(glam::Vec2::MIN, glam::Vec2::max) + 8.0;
    // The bounds are named for the picture, where the top is the least y.
    Outline {
        bounds: Rect { min: point(low.x, high.y), max: point(high.x, low.y) },
        curves: curves.collect(),
    }
}
