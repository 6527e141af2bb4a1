//! The ray caster for the CPU.
//!
//! Threads take tiles of the picture, and march them in packets of 4 x 4 rays, one to a SIMD lane. A *field* hands out
//! a packet's samples a segment at a time, and the *integrator* shades them. A segment of the field of bricks lies in
//! one page, so its samples come from one brick with no lookups in between.

/// An array of the expression for each index. Unlike `from_fn` and `map` it is sure to be inlined, without which
/// it would not be compiled for the instruction set that was chosen at run time.
macro_rules! each {
    ($index:ident in [$($value:literal),*] => $body:expr) => {
        [$({ let $index: usize = $value; $body }),*]
    };
    ($axis:ident => $body:expr) => { each!($axis in [0, 1, 2] => $body) };
}

mod adaptive;
mod bricks;
mod caps;
mod composite;
mod coverage;
mod field;
mod gradient;
mod integrator;
mod lanes;
mod light;
mod lookup;
mod mixed;
mod rays;
mod runs;
mod sampled;
mod shadows;
mod slice;
mod surfaces;
mod tiles;
mod trilinear;
mod walk;

use crate::RenderError;
use crate::backend::{Backend, PageTable, Pass, Picture, Reservation, View};
use adaptive::Sampling;
use bricks::BrickField;
use fearless_simd::{Level, Simd, dispatch};
use fearless_simd_macros::simd;
use lanes::LANES;
use rayon::prelude::*;
use rays::Rays;
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};
use tiles::{PACKETS_IN_TILE, TILE, Tile, tile_count, tiles};
use trilinear::MARGIN;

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
    pictures: VecDeque<Picture>,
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

    /// Takes a ray for every pixel through one pass.
    fn march_tiles(&mut self, view: &View, table: &PageTable, pass: Pass, picture: Option<&mut Picture>) {
        let mut tiles = tiles(view.size, picture);
        if pass != Pass::ONLY {
            let per_tile = PACKETS_IN_TILE * view.carry();
            self.carried.resize(self.carried.len().max(tiles.len() * per_tile), [0.0; LANES]);
            for (tile, carried) in tiles.iter_mut().zip(self.carried.chunks_mut(per_tile)) {
                tile.carried = carried;
                tile.resumes = !pass.first;
            }
        }
        let slots = self.slots.get_mut().unwrap_or_else(PoisonError::into_inner);
        let [from, to] = view.rays.wide_outline(table.drawn_bounds);
        tiles.into_par_iter().with_max_len(4).for_each(|tile| {
            let corner = tile.corner.map(|place| place as f32);
            let may_show = (0..2).all(|a| from[a] <= corner[a] + TILE as f32 && corner[a] <= to[a]);
            dispatch!(self.level, simd => march_tile(simd, view, table, slots, tile, may_show));
        });
    }
}

impl Default for CpuBackend {
    fn default() -> Self {
        Self::new()
    }
}

impl Backend for CpuBackend {
    fn name(&self) -> &str {
        "CPU"
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        *self = Self::with_level(self.level);
        let per_tile = TILE * TILE * request.carry * size_of::<f32>() + 2 * size_of::<Tile<'_>>();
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
        let mut picture = pass.last.then(|| Picture::zeros(view.format, view.size));
        let adaptive = view.adaptive();
        let is_marched = adaptive.is_none() || pass != Pass::ONLY;
        if is_marched {
            self.march_tiles(view, table, pass, picture.as_mut());
        }
        if let (Some(adaptive), Some(Picture::Rgb8(image))) = (adaptive, &mut picture) {
            let slots = self.slots.get_mut().unwrap_or_else(PoisonError::into_inner);
            Sampling { view, adaptive, table, slots, is_marched }.draw(self.level, image);
        }
        self.pictures.extend(picture);
        Ok(())
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.pictures.pop_front().ok_or_else(RenderError::no_picture)
    }
}

/// `may_show` says whether any ray of `tile` can meet a page of this pass.
#[simd]
fn march_tile<S: Simd>(
    simd: S,
    view: &View,
    table: &PageTable,
    slots: &[Vec<u16>],
    tile: Tile<'_>,
    may_show: bool,
) {
    let mut field = BrickField::new(simd, view, table, slots);
    tile.draw(
        simd,
        view,
        #[inline(always)]
        |integrator, corner| {
            if may_show {
                field.rays = Rays::of_packet(simd, view, corner);
                integrator.march(simd, &mut field);
            }
        },
    );
}
