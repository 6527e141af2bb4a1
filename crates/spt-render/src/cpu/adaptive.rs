//! Adaptive sampling of a picture whose pixels are smaller than its voxels (Levoy 1990).
//!
//! 1. The even pixels of the even rows get rays.
//! 2. The other pixels of those rows are interpolated from the four nearest, or get rays where those are *rough*.
//! 3. So are the odd rows, from the even ones.
//!
//! A frame of several passes cannot go back to its bricks, so it marches every ray. The same pixels are then
//! interpolated, which gives the same picture.

use super::bricks::BrickField;
use super::coverage::{CELL, Coverage};
use super::integrator::Integrator;
use super::lanes::{LANES, Lanes};
use super::rays::Rays;
use crate::backend::{Adaptive, PageTable, View};
use fearless_simd::{Level, Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;
use ndarray::Array3;
use rayon::prelude::*;
use std::ops::Range;

/// Four pixels are rough if a second difference of their bytes is above this. Interpolating misses by a fraction of it.
const ROUGH: i16 = 20;
/// The even or the odd rows of a row of cells, which are a thread's piece of a stage.
const ROWS: usize = CELL / 2;

type Pixel = [u8; 3];

/// One picture to sample.
pub(super) struct Sampling<'a> {
    pub view: &'a View,
    pub adaptive: Adaptive,
    pub table: &'a PageTable,
    pub slots: &'a [Vec<u16>],
    /// Whether every pixel has its ray's colour already.
    pub is_marched: bool,
}

impl Sampling<'_> {
    pub fn draw(&self, level: Level, image: &mut Array3<u8>) {
        let coverage = &match self.is_marched {
            true => Coverage::whole(self.view.size),
            false => Coverage::of(self.view, self.table),
        };
        let (pixels, _) = image.as_slice_mut().expect("standard layout").as_chunks_mut();
        let mut rows = [Vec::new(), Vec::new()];
        for (y, row) in pixels.chunks_mut(self.view.size[0]).enumerate() {
            rows[y % 2].push(row);
        }
        let [even, odd] = &mut rows;
        even.par_chunks_mut(ROWS).with_max_len(1).enumerate().for_each(|(number, rows)| {
            dispatch!(level, simd => self.draw_strip(simd, number, rows, None, coverage));
        });
        odd.par_chunks_mut(ROWS).with_max_len(1).enumerate().for_each(|(number, rows)| {
            dispatch!(level, simd => self.draw_strip(simd, number, rows, Some(even), coverage));
        });
    }

    /// Draws the even `rows` of the row of cells with this `number`; or the odd ones, given all the `even` ones.
    #[simd]
    fn draw_strip<S: Simd>(
        &self,
        simd: S,
        number: usize,
        rows: &mut [&mut [Pixel]],
        even: Option<&[&mut [Pixel]]>,
        coverage: &Coverage,
    ) {
        let integrator = Integrator::new(simd, self.view);
        let background = pixel(integrator.bytes()[0]);
        if !self.is_marched {
            rows.iter_mut().for_each(|row| row.fill(background));
        }
        let mut strip = Strip {
            sampling: self,
            top: number * CELL + usize::from(even.is_some()),
            rows,
            background,
            integrator,
            field: BrickField::new(simd, self.view, self.table, self.slots),
            places: [[0; LANES]; 2],
            waiting: 0,
        };
        if even.is_none() {
            for column in coverage.spans(number).flat_map(|span| span.step_by(2)) {
                (0..strip.rows.len()).for_each(|row| strip.request(simd, column, row));
            }
            strip.march(simd);
        }
        for span in coverage.spans(number) {
            for start in span.clone().step_by(Guesses::LEN) {
                strip.refine(simd, start..span.end.min(start + Guesses::LEN), even);
            }
        }
        strip.march(simd);
    }
}

#[inline(always)]
fn pixel(bytes: u32) -> Pixel {
    let [red, green, blue, _] = bytes.to_le_bytes();
    [red, green, blue]
}

/// Every second row of a row of cells, and the pixels of it that wait for rays.
struct Strip<'a, 'r, S: Simd> {
    sampling: &'a Sampling<'a>,
    /// The picture's row that is the first of `rows`.
    top: usize,
    rows: &'a mut [&'r mut [Pixel]],
    background: Pixel,
    integrator: Integrator<'a, S>,
    field: BrickField<'a, S>,
    /// The column of each pixel that waits, and its place in `rows`.
    places: [[usize; LANES]; 2],
    waiting: usize,
}

impl<S: Simd> Strip<'_, '_, S> {
    /// Gives a pixel a ray, once there are enough for a packet.
    #[inline(always)]
    fn request(&mut self, simd: S, column: usize, row: usize) {
        self.places[0][self.waiting % LANES] = column;
        self.places[1][self.waiting % LANES] = row;
        self.waiting += 1;
        if self.waiting == LANES {
            self.march(simd);
        }
    }

    /// Marches the rays of the pixels that wait.
    #[simd]
    fn march(&mut self, simd: S) {
        let count = std::mem::take(&mut self.waiting);
        if count == 0 || self.sampling.is_marched {
            return;
        }
        let [columns, rows] = &self.places;
        // Spare lanes repeat the last pixel.
        let pixels = [
            Lanes::from_fn(simd, |lane| columns[lane.min(count - 1)] as u32 as f32),
            Lanes::from_fn(simd, |lane| (self.top + 2 * rows[lane.min(count - 1)]) as u32 as f32),
        ];
        self.field.rays = Rays::of_pixels(self.sampling.view, pixels);
        self.integrator.start();
        self.integrator.march(simd, &mut self.field);
        let bytes = self.integrator.bytes();
        for lane in 0..count {
            self.rows[rows[lane]][columns[lane]] = pixel(bytes[lane]);
        }
    }

    /// Fills in the pixels of `columns` that have no colour yet: down from the `even` rows if given, and else across.
    #[inline(always)]
    fn refine(&mut self, simd: S, columns: Range<usize>, even: Option<&[&mut [Pixel]]>) {
        const REACH: usize = Adaptive::REACH;
        let mut guesses = [Guesses::ROUGH; ROWS];
        let Adaptive { looks_for_specks } = self.sampling.adaptive;
        let background = looks_for_specks.then_some(self.background);
        for (row, (guesses, own)) in guesses.iter_mut().zip(&*self.rows).enumerate() {
            // Where the four reach beyond the picture, pixels stay rough.
            if let Some(even) = even {
                let above = self.top / 2 + row;
                if above >= 1 && above + 2 < even.len() {
                    guesses.make(
                        0,
                        each!(i in [0, 1, 2, 3] => &even[above + i - 1][columns.clone()]),
                        background,
                    );
                }
            } else {
                let start = columns.start.max(REACH);
                let end = columns.end.min(own.len().saturating_sub(REACH));
                if start < end {
                    let around = each!(i in [0, 1, 2, 3] => &own[start + 2 * i - REACH..end + 2 * i - REACH]);
                    guesses.make(start - columns.start, around, background);
                }
            }
        }
        let skipped = usize::from(even.is_none());
        for place in (skipped..columns.len()).step_by(1 + skipped) {
            for (row, guesses) in guesses.iter().enumerate().take(self.rows.len()) {
                match guesses.get(place) {
                    Some(guess) => self.rows[row][columns.start + place] = guess,
                    None => self.request(simd, columns.start + place, row),
                }
            }
        }
    }
}

/// Interpolated pixels of a part of a row.
struct Guesses {
    pixels: [Pixel; Self::LEN],
    /// For each of their bytes, why it cannot be trusted.
    doubts: [Pixel; Self::LEN],
}

impl Guesses {
    const LEN: usize = 128;
    /// The flags of a doubt. A pixel needs a ray if any byte is rough, or all are like the background on one side.
    const IS_ROUGH: u8 = 1;
    const IS_BACKGROUND: [u8; 2] = [2, 4];
    const ROUGH: Self = Self { pixels: [[0; 3]; Self::LEN], doubts: [[Self::IS_ROUGH; 3]; Self::LEN] };

    /// Interpolates from `start` on, midway along the pixels `around`. Those beside `background` are in doubt.
    #[inline(always)]
    fn make(&mut self, start: usize, around: [&[Pixel]; 4], background: Option<Pixel>) {
        let len = 3 * around[0].len();
        let [a, b, c, d] = each!(i in [0, 1, 2, 3] => &around[i].as_flattened()[..len]);
        let bytes = &mut self.pixels[start..].as_flattened_mut()[..len];
        let doubts = &mut self.doubts[start..].as_flattened_mut()[..len];
        let flags = if background.is_some() { Self::IS_BACKGROUND } else { [0; 2] };
        let background = [background.unwrap_or_default(); Self::LEN];
        let background = &background.as_flattened()[..len];
        for i in 0..len {
            let beside =
                (u8::from(b[i] == background[i]) * flags[0]) | (u8::from(c[i] == background[i]) * flags[1]);
            let [a, b, c, d] = each!(tap in [0, 1, 2, 3] => i16::from([a, b, c, d][tap][i]));
            let bend = (a - 2 * b + c).abs().max((b - 2 * c + d).abs());
            doubts[i] = beside | (u8::from(bend > ROUGH) * Self::IS_ROUGH);
            // Catmull-Rom, but with no ripple in a flat colour.
            let cubic = ((9 * (b + c) - a - d + 8) >> 4).clamp(0, 255);
            bytes[i] = if b == c { b } else { cubic } as u8;
        }
    }

    #[inline(always)]
    fn get(&self, place: usize) -> Option<Pixel> {
        let [red, green, blue] = self.doubts[place];
        (((red | green | blue) & Self::IS_ROUGH) | (red & green & blue) == 0).then_some(self.pixels[place])
    }
}
