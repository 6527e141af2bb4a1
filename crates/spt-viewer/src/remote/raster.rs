//! Draws egui's triangles on the CPU, so that a page needs no WebGL.

use eframe::egui::epaint::Vertex;
use eframe::egui::{Color32, ColorImage};
use glam::{Vec2, Vec4};
use std::ops::Range;

/// Corners are rounded to this part of a pixel, so that triangles which share an edge share no pixel.
const SUBPIXELS: i64 = 256;

/// A triangle in pixels.
pub(super) struct Triangle<'a> {
    pub corners: [Vertex; 3],
    /// The columns and rows that it may touch.
    pub bounds: [Range<usize>; 2],
    pub texture: &'a ColorImage,
}

/// A box of premultiplied pixels.
pub(super) struct Tile {
    pub bounds: [Range<usize>; 2],
    pub pixels: Vec<Color32>,
}

/// Twice the area between an edge and the middle of a pixel: `across * column + down * row + offset`.
struct Edge {
    across: i64,
    down: i64,
    offset: i64,
}

impl Edge {
    fn new(from: [i64; 2], to: [i64; 2]) -> Self {
        let inward = [from[1] - to[1], to[0] - from[0]];
        let offset = inward[0] * (SUBPIXELS / 2 - from[0]) + inward[1] * (SUBPIXELS / 2 - from[1]);
        Self { across: inward[0] * SUBPIXELS, down: inward[1] * SUBPIXELS, offset }
    }

    fn at(&self, column: i64, row: i64) -> i64 {
        self.across * column + self.down * row + self.offset
    }

    /// Those of `columns` that are inside. A pixel on the edge is inside only if that is a left or a top one.
    fn narrowed(&self, columns: Range<i64>, row: i64) -> Range<i64> {
        let least = i64::from((self.across, self.down) < (0, 0));
        let spare = self.at(0, row) - least;
        match self.across {
            0 if spare < 0 => 0..0,
            0 => columns,
            1.. => columns.start.max(-spare.div_euclid(self.across))..columns.end,
            _ => columns.start..columns.end.min(spare.div_euclid(-self.across) + 1),
        }
    }
}

fn components(colour: Color32) -> Vec4 {
    Vec4::from_array(colour.to_array().map(f32::from))
}

/// The bilinear sample at `uv`, with components from 0 to 1.
fn sample(texture: &ColorImage, uv: Vec2) -> Vec4 {
    let size = Vec2::new(texture.width() as f32, texture.height() as f32);
    let place = (uv * size - 0.5).clamp(Vec2::ZERO, size - 1.0);
    let first = place.floor();
    let second = (first + 1.0).min(size - 1.0);
    let weight = place - first;
    let texel = |x: f32, y: f32| components(texture.pixels()[y as usize * texture.width() + x as usize]);
    let row = |y| texel(first.x, y).lerp(texel(second.x, y), weight.x);
    row(first.y).lerp(row(second.y), weight.y) / 255.0
}

fn blend(pixel: &mut Color32, colour: Vec4) {
    let mixed = colour + components(*pixel) * (1.0 - colour.w / 255.0) + 0.5;
    let [r, g, b, a] = mixed.to_array().map(|component| component as u8);
    *pixel = Color32::from_rgba_premultiplied(r, g, b, a);
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.max(b.start)..a.end.min(b.end)
}

impl Tile {
    pub fn transparent(bounds: [Range<usize>; 2]) -> Self {
        Self { pixels: vec![Color32::TRANSPARENT; bounds[0].len() * bounds[1].len()], bounds }
    }

    pub fn draw(&mut self, triangle: &Triangle<'_>) {
        // The limit keeps the products of two sides inside 64 bits.
        let fixed = |x: f32| (x.clamp(-1e6, 1e6) * SUBPIXELS as f32).round() as i64;
        let place = |corner: &Vertex| [fixed(corner.pos.x), fixed(corner.pos.y)];
        let mut corners = triangle.corners;
        let [a, b, c] = corners.each_ref().map(place);
        let area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
        if area == 0 {
            return;
        }
        if area < 0 {
            corners.swap(1, 2);
        }
        let [a, b, c] = corners.each_ref().map(place);
        let edges = [Edge::new(b, c), Edge::new(c, a), Edge::new(a, b)];
        let colours = corners.map(|corner| components(corner.color));
        let uvs = corners.map(|corner| Vec2::new(corner.uv.x, corner.uv.y));
        let only_texel = (uvs == [uvs[0]; 3]).then(|| sample(triangle.texture, uvs[0]));
        let only_colour = only_texel.filter(|_| colours == [colours[0]; 3]).map(|texel| texel * colours[0]);

        let [columns, rows] = [0, 1].map(|axis| overlap(&self.bounds[axis], &triangle.bounds[axis]));
        for row in rows {
            let whole = columns.start as i64..columns.end as i64;
            let inside = edges.iter().fold(whole, |columns, edge| edge.narrowed(columns, row as i64));
            let line = &mut self.pixels[(row - self.bounds[1].start) * self.bounds[0].len()..];
            for column in inside {
                let colour = only_colour.unwrap_or_else(|| {
                    let [u, v, w] =
                        edges.each_ref().map(|edge| edge.at(column, row as i64) as f32 / area.abs() as f32);
                    let texel = only_texel
                        .unwrap_or_else(|| sample(triangle.texture, uvs[0] * u + uvs[1] * v + uvs[2] * w));
                    texel * (colours[0] * u + colours[1] * v + colours[2] * w)
                });
                blend(&mut line[column as usize - self.bounds[0].start], colour);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use eframe::egui::pos2;

    #[test]
    fn a_fan_of_triangles_covers_each_pixel_once() {
        let white = ColorImage::filled([1, 1], Color32::WHITE);
        let faint = Color32::from_black_alpha(100);
        // The spokes and the rim all run through the middles of pixels.
        let rim = [[0.5, 0.5], [4.5, 0.5], [8.5, 0.5], [8.5, 4.5], [8.5, 8.5], [0.5, 8.5], [0.5, 0.5]];
        let mut tile = Tile::transparent([0..10, 0..10]);
        for (index, pair) in rim.windows(2).enumerate() {
            let mut corners =
                [[4.5, 4.5], pair[0], pair[1]].map(|[x, y]| Vertex::untextured(pos2(x, y), faint));
            corners.swap(1, 1 + index % 2);
            tile.draw(&Triangle { corners, bounds: [0..10, 0..10], texture: &white });
        }
        for (index, &pixel) in tile.pixels.iter().enumerate() {
            let is_inside = index % 10 < 8 && index / 10 < 8;
            assert_eq!(pixel, if is_inside { faint } else { Color32::TRANSPARENT }, "pixel {index}");
        }
    }
}
