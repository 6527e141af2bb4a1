//! All that is drawn over the pictures, in tiles. Only those whose triangles have changed are drawn and sent.

use super::raster::{Tile, Triangle, overlap};
use super::update::{Update, png};
use eframe::egui::epaint::{Mesh, Vertex};
use eframe::egui::{ColorImage, Rect};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

const TILE: usize = 64;

/// A mesh in points, and what it is clipped to.
pub(super) struct Painted<'a> {
    pub mesh: &'a Mesh,
    pub clip: Rect,
    pub texture: &'a ColorImage,
}

/// What the page has.
#[derive(Default)]
pub(super) struct Overlay {
    size: [usize; 2],
    /// Of the triangles in each tile, row by row.
    hashes: Vec<Option<u64>>,
}

/// The triangles that touch a tile.
#[derive(Clone, Default)]
struct Bin {
    triangles: Vec<usize>,
    hash: u64,
}

fn triangles<'a>(painted: &Painted<'a>, scale: f32, size: [usize; 2]) -> impl Iterator<Item = Triangle<'a>> {
    let &Painted { mesh, clip, texture } = painted;
    mesh.indices.as_chunks::<3>().0.iter().map(move |indices| {
        let corners = indices.map(|index| {
            let corner = mesh.vertices[index as usize];
            Vertex { pos: corner.pos * scale, ..corner }
        });
        let around = Rect::from_points(&corners.map(|corner| corner.pos));
        let bounds = [0, 1].map(|axis| {
            let [start, end] = [clip.min[axis], clip.max[axis]].map(|side| (side * scale).round() as usize);
            let own = around.min[axis] as usize..around.max[axis].ceil() as usize;
            overlap(&own, &(start..end.min(size[axis])))
        });
        Triangle { corners, bounds, texture }
    })
}

fn hash_of(triangle: &Triangle<'_>) -> u64 {
    let mut hasher = DefaultHasher::new();
    let words = |&Vertex { pos, uv, color }: &Vertex| {
        let [x, y, u, v] = [pos.x, pos.y, uv.x, uv.y].map(f32::to_bits);
        [x, y, u, v, u32::from_le_bytes(color.to_array())]
    };
    triangle.corners.each_ref().map(words).as_flattened().hash(&mut hasher);
    triangle.bounds.hash(&mut hasher);
    hasher.finish()
}

impl Overlay {
    /// Adds to `update` what brings the page's overlay to `meshes`.
    pub fn update(&mut self, meshes: &[Painted<'_>], size: [usize; 2], scale: f32, update: &mut Update) {
        let [across, down] = size.map(|side| side.div_ceil(TILE));
        if self.size != size {
            *self = Self { size, hashes: vec![None; across * down] };
        }
        let all = meshes.iter().flat_map(|painted| triangles(painted, scale, size));
        let triangles: Vec<_> = all.filter(|triangle| !triangle.bounds.iter().any(Range::is_empty)).collect();
        let mut bins = vec![Bin::default(); across * down];
        for (index, triangle) in triangles.iter().enumerate() {
            let hash = hash_of(triangle);
            let [columns, rows] =
                triangle.bounds.clone().map(|span| span.start / TILE..span.end.div_ceil(TILE));
            for row in rows {
                for bin in &mut bins[row * across..][columns.clone()] {
                    bin.triangles.push(index);
                    bin.hash = bin.hash.rotate_left(5) ^ hash;
                }
            }
        }

        for (row, (bins, hashes)) in bins.chunks(across).zip(self.hashes.chunks_mut(across)).enumerate() {
            let changed: Vec<_> = (0..across)
                .filter(|&column| hashes[column].replace(bins[column].hash) != Some(bins[column].hash))
                .collect();
            // Neighbours go as one image, since a browser takes about as long over a small one as over a large one.
            for run in changed.chunk_by(|a, b| a + 1 == *b) {
                let columns = run[0] * TILE..((run[0] + run.len()) * TILE).min(size[0]);
                let rows = row * TILE..((row + 1) * TILE).min(size[1]);
                let place = [columns.start, rows.start, columns.len(), rows.len()];
                let mut touching: Vec<_> = run.iter().flat_map(|&column| &bins[column].triangles).collect();
                touching.sort_unstable();
                touching.dedup();
                let mut tile = Tile::transparent([columns, rows]);
                touching.into_iter().for_each(|&index| tile.draw(&triangles[index]));
                let rgba: Vec<_> = tile.pixels.iter().map(|pixel| pixel.to_srgba_unmultiplied()).collect();
                update.add_patch(None, size, place, &png(rgba.as_flattened(), place[2]));
            }
        }
    }
}
