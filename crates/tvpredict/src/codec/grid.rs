//! How a frame is cut up and laid out. All of it is part of the format.
//!
//! Sixteen voxels along x are a *row*, and the rows at one x form a *strip*. Sixteen slices are a *slab*. One strip
//! of one slab is a *column*, which is contiguous, with y fastest. Sixteen rows along y of a column are a *block*.

use fearless_simd::{i16x16, prelude::*};
use std::ops::Range;

/// Voxels in a row.
pub const LANES: usize = 16;
/// Rows along the z and y edges of a block.
pub const EDGE: usize = 16;

/// Lanes beyond the volume repeat the last one inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Row(pub [i16; LANES]);

impl Row {
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> i16x16<S> {
        i16x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, lanes: i16x16<S>) {
        lanes.store_array(&mut self.0);
    }

    /// Repeats the last of the first `lanes` in the others.
    #[inline(always)]
    pub fn pad(&mut self, lanes: usize) {
        const INSIDE: [[i16; LANES]; 2] = [[-1; LANES], [0; LANES]];
        let last = self.0[lanes - 1];
        let inside = &INSIDE.as_flattened()[LANES - lanes..][..LANES];
        self.0 = std::array::from_fn(|lane| self.0[lane] & inside[lane] | last & !inside[lane]);
    }
}

/// The rows of one block, at `z * EDGE + y`.
pub(crate) type Tile = [Row; EDGE * EDGE];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub shape: [usize; 3],
    pub strips: usize,
}

/// Neighbouring columns of one slab.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub z: Range<usize>,
    pub strips: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    /// Its place among all blocks.
    pub index: usize,
    pub y: usize,
    pub strip: usize,
    pub depth: usize,
    pub height: usize,
}

impl Block {
    /// The rows along y from this block to the `last` of the same column.
    #[inline(always)]
    pub fn rows_to(self, last: Self) -> Range<usize> {
        self.y..last.y + last.height
    }

    /// For each slice, its rows in the column and in a [`Tile`].
    #[inline(always)]
    pub fn slices(self, grid: Grid) -> impl Iterator<Item = [Range<usize>; 2]> {
        let run = move |start: usize| start..start + self.height;
        (0..self.depth).map(move |z| [run(z * grid.shape[1] + self.y), run(z * EDGE)])
    }
}

impl Grid {
    pub fn new(shape: [usize; 3]) -> Self {
        Self { shape, strips: shape[2].div_ceil(LANES) }
    }

    pub fn rows(self) -> usize {
        self.shape[0] * self.shape[1] * self.strips
    }

    /// The row at y = 0 of one slice and strip.
    #[inline(always)]
    pub fn line(self, z: usize, strip: usize) -> usize {
        let first = z / EDGE * EDGE;
        (first * self.strips + strip * EDGE.min(self.shape[0] - first) + z - first) * self.shape[1]
    }

    /// The row and lane of a voxel.
    #[inline(always)]
    pub fn place(self, [z, y, x]: [usize; 3]) -> (usize, usize) {
        (self.line(z, x / LANES) + y, x % LANES)
    }

    /// The lanes of `strip` that are inside the volume.
    #[inline(always)]
    pub fn lanes(self, strip: usize) -> usize {
        LANES.min(self.shape[2] - strip * LANES)
    }

    /// The rows of `piece`.
    pub fn rows_of(self, piece: &Piece) -> Range<usize> {
        let start = self.line(piece.z.start, piece.strips.start);
        start..start + piece.z.len() * piece.strips.len() * self.shape[1]
    }

    pub fn block_count(self) -> usize {
        self.shape[0].div_ceil(EDGE) * self.strips * self.shape[1].div_ceil(EDGE)
    }

    /// The block at `index`: y is fastest, then the strip.
    #[inline(always)]
    pub fn block(self, index: usize) -> Block {
        let [nz, ny, _] = self.shape;
        let along_y = self.shape[1].div_ceil(EDGE);
        let column = index / along_y;
        let y = index % along_y * EDGE;
        let z = column / self.strips * EDGE;
        let strip = column % self.strips;
        Block { index, y, strip, depth: EDGE.min(nz - z), height: EDGE.min(ny - y) }
    }

    /// The index of the block that holds a voxel.
    pub fn block_at(self, [z, y, x]: [usize; 3]) -> usize {
        (z / EDGE * self.strips + x / LANES) * self.shape[1].div_ceil(EDGE) + y / EDGE
    }

    /// The blocks of `piece`, in order.
    pub fn blocks(self, piece: &Piece) -> impl Iterator<Item = Block> + use<> {
        let first = self.block_at([piece.z.start, 0, piece.strips.start * LANES]);
        (first..first + piece.strips.len() * self.shape[1].div_ceil(EDGE)).map(move |index| self.block(index))
    }

    /// Cuts `rows`, which has an item for each row of a frame, into pieces of up to `strips` columns.
    pub fn pieces<T>(self, mut rows: &mut [T], strips: usize) -> Vec<(Piece, &mut [T])> {
        let runs = |len: usize, run: usize| (0..len).step_by(run).map(move |at| at..len.min(at + run));
        let pieces = runs(self.shape[0], EDGE)
            .flat_map(|z| runs(self.strips, strips).map(move |strips| Piece { z: z.clone(), strips }));
        let with_rows = |piece: Piece| {
            let len = self.rows_of(&piece).len();
            (piece, rows.split_off_mut(..len).expect("an item for each row"))
        };
        pieces.map(with_rows).collect()
    }
}
