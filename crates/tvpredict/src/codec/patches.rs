//! Bounded mode's patches: boxes whose corrections are coded along all three axes, by `spt-codec`'s multilevel coding.
//!
//! That is the smaller coding where time predicts little, as in key frames and in runs that are saved seldom. Blocks
//! of rows take half as long to decode, so they are kept wherever time predicts well.

use super::bounded::{Context, Mode, Temporal};
use super::grid::{EDGE, Grid, LANES, Piece, Row};
use super::header::Header;
use super::schedule::Spatial;
use crate::PacketError;
use fearless_simd::{Level, dispatch, i16x16, prelude::*, u16x16};
use fearless_simd_macros::simd;
use spt_codec::stages::{MultilevelDecoder, MultilevelEncoder, Precision};
use spt_core::{Region, parallel};
use std::ops::Range;

/// The voxels of a patch along z, y and x, which are whole blocks. It is part of the format.
pub const PATCH: [usize; 3] = [32, 64, 64];

/// One box of a frame. A *line* of it is its rows at one z and strip.
#[derive(Clone, Copy)]
pub(crate) struct Patch(Region);

impl Patch {
    /// Those of `grid`, with x fastest.
    pub fn all(grid: Grid) -> impl Iterator<Item = Self> {
        Region::whole(grid.shape).tiles(PATCH).map(Self)
    }

    /// The rows in one line.
    fn height(self) -> usize {
        self.0.shape()[1]
    }

    fn strips(self) -> Range<usize> {
        self.0.start[2] / LANES..self.0.end[2].div_ceil(LANES)
    }

    pub fn rows(self) -> usize {
        self.0.shape()[0] * self.strips().len() * self.height()
    }

    /// The columns that it has a part of, in the order of a frame's.
    fn columns(self) -> impl Iterator<Item = Piece> {
        self.0.range(0).step_by(EDGE).flat_map(move |z| {
            self.strips()
                .map(move |strip| Piece { z: z..self.0.end[0].min(z + EDGE), strips: strip..strip + 1 })
        })
    }

    /// Where its lines are in it, in the order of a frame's.
    fn lines(self) -> impl Iterator<Item = Line> {
        let [first_z, _, first_x] = self.0.start;
        self.columns().flat_map(move |column| {
            let x = column.strips.start * LANES;
            column.z.map(move |z| Line {
                z: z - first_z,
                x: x - first_x,
                lanes: LANES.min(self.0.end[2] - x),
            })
        })
    }

    /// The index of each of its blocks, and where that starts among the rows of its lines.
    pub fn blocks(self, grid: Grid) -> impl Iterator<Item = [usize; 2]> {
        let mut next = 0;
        self.columns().flat_map(move |column| {
            let first = next;
            next += column.z.len() * self.height();
            let block = grid.block_at([column.z.start, self.0.start[1], column.strips.start * LANES]);
            (0..self.height().div_ceil(EDGE)).map(move |index| [block + index, first + index * EDGE])
        })
    }
}

#[derive(Clone, Copy)]
struct Line {
    z: usize,
    x: usize,
    /// Those of each row that are inside the volume.
    lanes: usize,
}

/// A patch with no prediction in time is coded as it is, so it keeps to the limits. A difference may be anything.
fn precision(header: &Header, temporal: Temporal) -> Precision {
    let limits = if temporal == Temporal::Level { header.limits } else { [i16::MIN, i16::MAX] };
    Precision { tolerance: header.lattice.tolerance, limits }
}

/// Fills the `corrections` of `patch`, line by line, from its `payload`.
pub(crate) fn decode(
    decoder: &mut MultilevelDecoder,
    header: &Header,
    CodedPatch { patch, temporal, mut payload }: CodedPatch<'_>,
    corrections: &mut [[i16; LANES]],
) -> Result<(), PacketError> {
    let codes = decoder.decode(&mut payload, patch.0.shape(), precision(header, temporal))?;
    let width = patch.0.shape()[2];
    let level = if temporal == Temporal::Level { header.level } else { 0 };
    spt_core::vectorized(
        #[inline(always)]
        || {
            for (line, rows) in patch.lines().zip(corrections.chunks_exact_mut(patch.height())) {
                let slice = &codes.tail(line.z)[line.x..];
                for (y, row) in rows.iter_mut().enumerate() {
                    let codes = &slice[y * width..][..LANES];
                    *row = std::array::from_fn(|lane| codes[lane].wrapping_sub(level));
                }
            }
        },
    );
    super::unpacked::check_len(payload, 0)
}

/// A patch that has corrections.
pub(crate) struct CodedPatch<'a> {
    pub patch: Patch,
    pub temporal: Temporal,
    pub payload: &'a [u8],
}

/// What the encoder makes of one patch.
pub(crate) struct Encoded {
    /// With [`Spatial::Flat`] if it has corrections.
    pub mode: Mode,
    pub payload: Vec<u8>,
    /// The bytes that it would take with no prediction in time, if that was tried.
    pub timeless_bytes: usize,
}

/// What a thread encodes with.
#[derive(Default)]
struct Workspace {
    encoder: MultilevelEncoder,
    column: Vec<Row>,
    /// These three have the lines of the patch in hand.
    source: Vec<Row>,
    predicted: Vec<Row>,
    decoded: Vec<Row>,
}

/// About the most bytes in the workspaces of all threads, for frames of `shape`.
pub(crate) fn encoder_memory(shape: [usize; 3]) -> u64 {
    const BYTES_A_VOXEL: usize = 26;
    let largest = Patch(Region::whole(std::array::from_fn(|axis| shape[axis].min(PATCH[axis]))));
    let column = EDGE.min(shape[0]) * shape[1] * size_of::<Row>();
    workers(shape) as u64 * (BYTES_A_VOXEL * LANES * largest.rows() + column) as u64
}

/// The most threads that encode a frame of `shape` at once. It does not depend on how many there are, so that neither
/// does the least memory.
fn workers(shape: [usize; 3]) -> usize {
    const PATCHES_A_WORKER: usize = 16;
    let patches = (0..3).map(|axis| shape[axis].div_ceil(PATCH[axis])).fold(1, usize::saturating_mul);
    (patches / PATCHES_A_WORKER).max(patches.min(2))
}

/// Codes `frame`, and leaves in it what a decoder will get. A patch keeps the prediction in time that its blocks have in
/// `last_modes`, and without one it tries both.
pub(crate) fn encode(context: Context<'_>, last_modes: &[u8], frame: &mut [Row]) -> Vec<Encoded> {
    let grid = context.grid;
    let counts: [usize; 3] = std::array::from_fn(|axis| grid.shape[axis].div_ceil(PATCH[axis]));
    let mut jobs: Vec<(Patch, Vec<&mut [Row]>)> = Patch::all(grid).map(|patch| (patch, Vec::new())).collect();
    for (Piece { z, strips }, column) in grid.pieces(frame, 1) {
        let first = z.start / PATCH[0] * counts[1] * counts[2] + strips.start * LANES / PATCH[2];
        for (y, line) in
            column.chunks_exact_mut(grid.shape[1]).flat_map(|rows| rows.chunks_mut(PATCH[1]).enumerate())
        {
            jobs[first + y * counts[2]].1.push(line);
        }
    }
    // Patches are dealt out in turn, so that each share has some from every part of the frame.
    let count = jobs.len();
    let mut shares: Vec<Vec<_>> = std::iter::repeat_with(Vec::new).take(workers(grid.shape)).collect();
    let workers = shares.len();
    jobs.into_iter().enumerate().for_each(|(index, job)| shares[index % workers].push(job));
    let mut shares = parallel::map_with(shares, |workspace: &mut Workspace, share| {
        let encode = |(patch, mut lines): (Patch, Vec<&mut [Row]>)| {
            let before = last_modes.get(grid.block_at(patch.0.start)).copied().and_then(Mode::from_byte);
            let kept = before.filter(|mode| mode.1.is_some()).map(|mode| mode.0);
            dispatch!(Level::new(), simd => encode_patch(simd, &context, patch, kept, workspace, &mut lines))
        };
        share.into_iter().map(encode).collect::<Vec<_>>().into_iter()
    });
    (0..count).filter_map(|index| shares[index % workers].next()).collect()
}

#[simd]
fn encode_patch<S: Simd>(
    simd: S,
    context: &Context<'_>,
    patch: Patch,
    kept: Option<Temporal>,
    workspace: &mut Workspace,
    lines: &mut [&mut [Row]],
) -> Encoded {
    let is_key = context.header.age == 0;
    workspace.source.clear();
    lines.iter().for_each(|line| workspace.source.extend_from_slice(line));
    let candidates = match kept {
        _ if is_key => &[Temporal::Level][..],
        Some(Temporal::Level) => &[Temporal::Hold, Temporal::Level],
        Some(_) => &[Temporal::Hold, Temporal::Filter],
        None => &[Temporal::Hold, Temporal::Filter, Temporal::Level],
    };
    let mut best: Option<Encoded> = None;
    let mut timeless_bytes = 0;
    for &temporal in candidates {
        workspace.predict(simd, context, patch, temporal);
        let is_close = workspace.is_close(simd, context.header.lattice.tolerance);
        let mut encoded = Encoded { mode: Mode(temporal, None), payload: Vec::new(), timeless_bytes: 0 };
        if is_close {
            std::mem::swap(&mut workspace.predicted, &mut workspace.decoded);
        } else if temporal == Temporal::Hold {
            // It is only for a patch that has not changed.
            continue;
        } else {
            encoded.mode.1 = Some(Spatial::Flat);
            workspace.correct(simd, context.header, patch, temporal, &mut encoded.payload);
        }
        if temporal == Temporal::Level {
            timeless_bytes = encoded.payload.len();
        }
        if best.as_ref().is_none_or(|best| encoded.payload.len() < best.payload.len()) {
            let decoded = patch.lines().zip(workspace.decoded.chunks_exact(patch.height()));
            for (rows, (line, decoded)) in lines.iter_mut().zip(decoded) {
                rows.copy_from_slice(decoded);
                if line.lanes < LANES {
                    rows.iter_mut().for_each(|row| row.pad(line.lanes));
                }
            }
            best = Some(encoded);
        }
        if is_close {
            break;
        }
    }
    Encoded { timeless_bytes, ..best.expect("a candidate that has corrections") }
}

impl Workspace {
    #[inline(always)]
    fn predict<S: Simd>(&mut self, simd: S, context: &Context<'_>, patch: Patch, temporal: Temporal) {
        let ny = context.grid.shape[1];
        self.predicted.clear();
        for piece in patch.columns() {
            self.column.resize(piece.z.len() * ny, Row::default());
            context.predict(simd, temporal, &piece, patch.0.range(1), &mut self.column);
            let first = self.predicted.len();
            self.column
                .chunks_exact(ny)
                .for_each(|rows| self.predicted.extend_from_slice(&rows[patch.0.range(1)]));
            if let lanes @ ..LANES = context.grid.lanes(piece.strips.start) {
                self.predicted[first..].iter_mut().for_each(|row| row.pad(lanes));
            }
        }
    }

    /// Whether the prediction needs no corrections.
    #[inline(always)]
    fn is_close<S: Simd>(&self, simd: S, tolerance: u16) -> bool {
        for (source, predicted) in self.source.chunks(EDGE).zip(self.predicted.chunks(EDGE)) {
            let mut largest = u16x16::splat(simd, 0);
            for (source, predicted) in source.iter().zip(predicted) {
                let source = source.load(simd);
                let predicted = predicted.load(simd);
                largest = largest.max((source.max(predicted) - source.min(predicted)).bitcast::<u16x16<S>>());
            }
            if largest.reduce_max() > tolerance {
                return false;
            }
        }
        true
    }

    /// Appends the corrections of the prediction to `out`, and fills `decoded`.
    #[inline(always)]
    fn correct<S: Simd>(
        &mut self,
        simd: S,
        header: &Header,
        patch: Patch,
        temporal: Temporal,
        out: &mut Vec<u8>,
    ) {
        let height = patch.height();
        let width = patch.0.shape()[2];
        let is_difference = -i16::from(temporal != Temporal::Level);
        let input = self.encoder.input(patch.0.shape());
        let pairs = self.source.chunks_exact(height).zip(self.predicted.chunks_exact(height));
        for (line, (source, predicted)) in patch.lines().zip(pairs) {
            let slice = &mut input.slice_mut(line.z)[line.x..];
            for (y, (source, predicted)) in source.iter().zip(predicted).enumerate() {
                let codes = source.load(simd) - (predicted.load(simd) & is_difference);
                match line.lanes {
                    LANES => codes.store_slice(&mut slice[y * width..][..LANES]),
                    lanes => slice[y * width..][..lanes].copy_from_slice(&codes.as_slice()[..lanes]),
                }
            }
        }

        let output = self.encoder.encode(precision(header, temporal), out);
        let [low, high] = header.limits;
        self.decoded.resize(self.source.len(), Row::default());
        let pairs = self.decoded.chunks_exact_mut(height).zip(self.predicted.chunks_exact(height));
        for (line, (decoded, predicted)) in patch.lines().zip(pairs) {
            let slice = &output.tail(line.z)[line.x..];
            for (y, (decoded, predicted)) in decoded.iter_mut().zip(predicted).enumerate() {
                let codes = i16x16::from_slice(simd, &slice[y * width..][..LANES]);
                decoded.store((codes + (predicted.load(simd) & is_difference)).max(low).min(high));
            }
        }
    }
}
