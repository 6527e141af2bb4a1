//! The ray caster for the CPU.
//!
//! Threads take tiles of the picture, and march them in packets of 4 x 4 rays, one to a SIMD lane. A packet stays
//! in one page for as long as it can, so its samples come from one brick with no lookups in between.

/// An array of the expression for each index. Unlike `from_fn` and `map` it is sure to be inlined, without which
/// it would not be compiled for the instruction set that was chosen at run time.
macro_rules! each {
    ($index:ident in [$($value:literal),*] => $body:expr) => {
        [$({ let $index: usize = $value; $body }),*]
    };
    ($axis:ident => $body:expr) => { each!($axis in [0, 1, 2] => $body) };
}

mod field;
mod lookup;
mod modes;
mod rays;
mod trilinear;

use crate::RenderError;
use crate::backend::{Backend, PageTable, Pass, Reservation, View};
use fearless_simd::{Level, Simd, dispatch, f32x16, mask32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;
use modes::Marcher;
use ndarray::{Array3, ArrayViewMut3, Axis};
use rayon::prelude::*;
use rays::Rays;
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

/// One number for each ray of a packet.
type Lanes<S> = f32x16<S>;
type Mask<S> = mask32x16<S>;
/// A position, direction or colour for each ray of a packet.
type Triple<S> = [Lanes<S>; 3];

/// Pixels along the edge of a packet.
const PACKET: usize = 4;
const LANES: usize = PACKET * PACKET;
/// Pixels along the edge of a tile.
const TILE: usize = 32;

/// Samples before and after those of a slot. They are read in pairs, which may reach beyond a brick.
const MARGIN: usize = 1;

/// Marches rays on the caller's rayon pool, with the widest SIMD instructions that the CPU has.
#[derive(Debug)]
pub struct CpuBackend {
    level: Level,
    /// Each gets its memory when it is first written.
    slots: Mutex<Vec<Vec<u16>>>,
    slot_len: usize,
    /// What rays carry from pass to pass, by tile and then packet.
    carried: Vec<[f32; LANES]>,
    /// Those that have not been taken, oldest first.
    pictures: VecDeque<Array3<u8>>,
}

impl CpuBackend {
    /// A back end that holds no bricks yet.
    pub fn new() -> Self {
        Self::with_level(Level::new())
    }

    /// A back end that uses one instruction set, to compare it with others.
    pub fn with_level(level: Level) -> Self {
        Self { level, slots: Mutex::default(), slot_len: 0, carried: Vec::new(), pictures: VecDeque::new() }
    }
}

impl Default for CpuBackend {
    fn default() -> Self {
        Self::new()
    }
}

fn tile_count(size: [usize; 2]) -> usize {
    size.iter().map(|side| side.div_ceil(TILE)).product()
}

impl Backend for CpuBackend {
    fn name(&self) -> &str {
        "CPU"
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        *self = Self::with_level(self.level);
        let per_tile = TILE * TILE * request.carry * size_of::<f32>() + 2 * size_of::<Tile<'_, '_>>();
        let slots =
            request.slots_within((tile_count(request.size) * per_tile) as u64, request.slot_bytes())?;
        self.slot_len = request.slot_shape.iter().product();
        self.slots = Mutex::new(vec![Vec::new(); slots]);
        Ok(slots)
    }

    fn write(&self, slot: u32, _: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        // The slot is taken out to be filled, so that threads do not wait for each other's copies.
        let slots = || self.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let mut held = std::mem::take(&mut slots()[slot as usize]);
        held.clear();
        held.reserve_exact(self.slot_len + 2 * MARGIN);
        [&[0; MARGIN], samples, &[0; MARGIN]].into_iter().for_each(|part| held.extend_from_slice(part));
        slots()[slot as usize] = held;
        Ok(())
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        let Pass { first, last } = pass;
        let mut picture = last.then(|| Array3::zeros((view.size[1], view.size[0], 3)));
        let image = picture.as_mut().map(|picture| picture.view_mut());
        let slots = self.slots.get_mut().unwrap_or_else(PoisonError::into_inner);
        let per_tile = TILE * TILE / LANES * view.carry();
        let carried_len = if first && last { 0 } else { tile_count(view.size) * per_tile };
        self.carried.resize(carried_len.max(self.carried.len()), [0.0; LANES]);
        let mut carried = self.carried[..carried_len].chunks_mut(per_tile);
        let mut pixels = image.into_iter().flat_map(|image| cut(image, 0)).flat_map(|band| cut(band, 1));
        let [across, down] = view.size.map(|side| (0..side).step_by(TILE));
        let corners = down.flat_map(|y| across.clone().map(move |x| [x, y]));
        let [from, to] = view.rays.outline(table.drawn_bounds);
        let may_show = |corner: [usize; 2]| {
            (0..2).all(|a| from[a] <= (corner[a] + TILE) as f32 && corner[a] as f32 <= to[a])
        };
        let tiles: Vec<_> = corners
            .map(|corner| Tile {
                corner,
                first,
                may_show: may_show(corner),
                carried: carried.next(),
                pixels: pixels.next(),
            })
            .collect();
        tiles.into_par_iter().with_max_len(4).for_each(|tile| {
            dispatch!(self.level, simd => march_tile(simd, view, table, slots, tile));
        });
        drop(pixels);
        self.pictures.extend(picture);
        Ok(())
    }

    fn take_picture(&mut self) -> Result<Array3<u8>, RenderError> {
        self.pictures.pop_front().ok_or_else(RenderError::no_picture)
    }
}

/// `image` in pieces a tile long along `axis`.
fn cut(image: ArrayViewMut3<'_, u8>, axis: usize) -> impl Iterator<Item = ArrayViewMut3<'_, u8>> {
    let mut rest = Some(image);
    std::iter::from_fn(move || {
        let whole = rest.take()?;
        let len = whole.len_of(Axis(axis));
        let (piece, after) = whole.split_at(Axis(axis), len.min(TILE));
        rest = (len > TILE).then_some(after);
        Some(piece)
    })
}

/// One thread's piece of a pass.
struct Tile<'a, 'b> {
    /// The column and row of its first pixel.
    corner: [usize; 2],
    first: bool,
    /// Whether any of its rays can meet a page of this pass.
    may_show: bool,
    carried: Option<&'a mut [[f32; LANES]]>,
    pixels: Option<ArrayViewMut3<'b, u8>>,
}

#[simd]
fn march_tile<S: Simd>(simd: S, view: &View, table: &PageTable, slots: &[Vec<u16>], tile: Tile<'_, '_>) {
    let Tile { corner, first, may_show, mut carried, pixels } = tile;
    let mut marcher = Marcher::new(simd, view, table, slots);
    let mut colours = [[0u32; TILE]; TILE];
    let (carry, [width, height]) = (view.carry(), [0, 1].map(|a| (view.size[a] - corner[a]).min(TILE)));
    for y in (0..height).step_by(PACKET) {
        for x in (0..width).step_by(PACKET) {
            let packet = (y * TILE / PACKET + x) / PACKET;
            let saved = carried.as_mut().map(|carried| &mut carried[packet * carry..][..carry]);
            match &saved {
                Some(saved) if !first => marcher.resume(saved),
                _ => marcher.start(),
            }
            if may_show {
                marcher.march(simd, &Rays::new(simd, view, [corner[0] + x, corner[1] + y]));
            }
            if pixels.is_some() {
                let rgb = to_bytes(marcher.colour(simd));
                for (row, line) in rgb.as_slice().chunks_exact(PACKET).enumerate() {
                    colours[y + row][x..x + PACKET].copy_from_slice(line);
                }
            } else if let Some(saved) = saved {
                marcher.save(saved);
            }
        }
    }
    let Some(mut pixels) = pixels else { return };
    for (row, colours) in pixels.outer_iter_mut().zip(&colours) {
        let (row, _) = row.into_slice().expect("standard layout").as_chunks_mut::<3>();
        for (pixel, colour) in row.iter_mut().zip(colours) {
            pixel.copy_from_slice(&colour.to_le_bytes()[..3]);
        }
    }
}

/// Red, green and blue in the low three bytes of each lane.
#[inline(always)]
fn to_bytes<S: Simd>(rgb: Triple<S>) -> u32x16<S> {
    let [r, g, b] = each!(c => rays::whole(rgb[c].max(0.0).min(1.0).mul_add(255.0, 0.5)));
    r | g << 8 | b << 16
}
