//! Cutting a picture into tiles for threads, and a tile into packets.

use super::integrator::Integrator;
use super::lanes::{LANES, PACKET};
use crate::backend::{FloatPicture, Picture, View};
use fearless_simd::{Simd, prelude::*};
use ndarray::{ArrayViewMut3, Axis};

/// Pixels along the edge of a tile.
pub(super) const TILE: usize = 32;
pub(super) const PACKETS_IN_TILE: usize = TILE * TILE / LANES;

pub(super) fn tile_count(size: [usize; 2]) -> usize {
    size.iter().map(|side| side.div_ceil(TILE)).product()
}

/// One thread's piece of a pass.
pub(super) struct Tile<'a> {
    /// The column and row of its first pixel.
    pub corner: [usize; 2],
    /// Whether its rays carry on from the pass before.
    pub resumes: bool,
    /// What they carry from pass to pass, by packet. It is empty if the frame has one pass.
    pub carried: &'a mut [[f32; LANES]],
    /// Its part of the picture, in the last pass.
    pixels: Option<Pixels<'a>>,
}

enum Pixels<'a> {
    Rgb8(ArrayViewMut3<'a, u8>),
    Float { rgba: ArrayViewMut3<'a, f32>, depth: ArrayViewMut3<'a, f32> },
}

/// The tiles of a picture of `size` by rows, with rays that start afresh.
pub(super) fn tiles(size: [usize; 2], picture: Option<&mut Picture>) -> Vec<Tile<'_>> {
    let mut pixels: Box<dyn Iterator<Item = Pixels<'_>>> = match picture {
        None => Box::new(std::iter::empty()),
        Some(Picture::Rgb8(image)) => Box::new(cut(image.view_mut()).map(Pixels::Rgb8)),
        Some(Picture::Float(FloatPicture { rgba, depth })) => {
            let parts = cut(rgba.view_mut()).zip(cut(depth.view_mut().insert_axis(Axis(2))));
            Box::new(parts.map(|(rgba, depth)| Pixels::Float { rgba, depth }))
        }
    };
    let [across, down] = size.map(|side| (0..side).step_by(TILE));
    let corners = down.flat_map(|y| across.clone().map(move |x| [x, y]));
    corners.map(|corner| Tile { corner, resumes: false, carried: &mut [], pixels: pixels.next() }).collect()
}

/// The tiles of `image`, by rows.
fn cut<T>(image: ArrayViewMut3<'_, T>) -> impl Iterator<Item = ArrayViewMut3<'_, T>> {
    image
        .into_axis_chunks_iter_mut(Axis(0), TILE)
        .flat_map(|band| band.into_axis_chunks_iter_mut(Axis(1), TILE))
}

impl Tile<'_> {
    /// Has `march` take each packet, whose first pixel it is told, through this pass. Keeps what results.
    #[inline(always)]
    pub fn draw<'v, S: Simd>(
        mut self,
        simd: S,
        view: &'v View,
        mut march: impl FnMut(&mut Integrator<'v, S>, [usize; 2]),
    ) {
        let mut integrator = Integrator::new(simd, view);
        let mut colours = [[0u32; TILE]; TILE];
        let carry = self.carried.len() / PACKETS_IN_TILE;
        let [width, height] = [0, 1].map(|a| (view.size[a] - self.corner[a]).min(TILE));
        for y in (0..height).step_by(PACKET) {
            for x in (0..width).step_by(PACKET) {
                let packet = (y * TILE / PACKET + x) / PACKET;
                let saved = &mut self.carried[packet * carry..][..carry];
                if self.resumes {
                    integrator.carried().zip(&*saved).for_each(|(state, saved)| *state = *saved);
                } else {
                    integrator.start();
                }
                march(&mut integrator, [self.corner[0] + x, self.corner[1] + y]);
                match &mut self.pixels {
                    None => integrator.carried().zip(saved).for_each(|(state, saved)| *saved = *state),
                    Some(Pixels::Rgb8(_)) => {
                        for (row, line) in integrator.bytes().as_slice().chunks_exact(PACKET).enumerate() {
                            colours[y + row][x..x + PACKET].copy_from_slice(line);
                        }
                    }
                    Some(Pixels::Float { rgba, depth }) => {
                        store_floats(&integrator.float_pixels(simd), [x, y], rgba, depth);
                    }
                }
            }
        }
        let Some(Pixels::Rgb8(mut image)) = self.pixels else { return };
        for (row, colours) in image.outer_iter_mut().zip(&colours) {
            let (row, _) = row.into_slice().expect("standard layout").as_chunks_mut::<3>();
            for (pixel, colour) in row.iter_mut().zip(colours) {
                pixel.copy_from_slice(&colour.to_le_bytes()[..3]);
            }
        }
    }
}

/// Stores the pixels of the packet at column `x` and row `y` of a tile, as far as the tile reaches.
fn store_floats(
    pixels: &[[f32; LANES]; 5],
    [x, y]: [usize; 2],
    rgba: &mut ArrayViewMut3<'_, f32>,
    depth: &mut ArrayViewMut3<'_, f32>,
) {
    for (lane, &ahead) in pixels[4].iter().enumerate() {
        let row = y + lane / PACKET;
        let column = x + lane % PACKET;
        if let Some(depth) = depth.get_mut([row, column, 0]) {
            *depth = ahead;
            (0..4).for_each(|c| rgba[[row, column, c]] = pixels[c][lane]);
        }
    }
}
