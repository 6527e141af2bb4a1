//! Bounded mode's blocks: a prediction in time, and corrections that bring each voxel within the tolerance.

use super::grid::{Block, EDGE, Grid, LANES, Piece, Row, Tile};
use super::header::Header;
use super::mask::{Classes, is_hidden};
use super::patches::PATCH;
use super::schedule::{Link, Schedules, Spatial};
use super::unpacked::Unpacked;
use fearless_simd::{Level, dispatch, f32x16, i16x16, i32x16, prelude::*, u16x16};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use spt_codec::stages::{BLOCK, Packed, Step, pack_blocks, unpack_narrow};
use std::ops::Range;

/// Rows in one of the packer's blocks, which is called a *group* here.
const GROUP_ROWS: usize = BLOCK / LANES;

/// What a block is predicted from. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Temporal {
    /// The header's level.
    Level = 0,
    /// The last frame.
    Hold = 1,
    /// The filter over the last two.
    Filter = 2,
}

/// How a block is coded. Without a prediction in space it has no residuals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mode(pub Temporal, pub Option<Spatial>);

impl Mode {
    pub fn to_byte(self) -> u8 {
        self.0 as u8 | self.1.map_or(0, |spatial| spatial as u8) << 2
    }

    pub fn from_byte(byte: u8) -> Option<Self> {
        let temporal = [Temporal::Level, Temporal::Hold, Temporal::Filter].get(usize::from(byte & 3))?;
        let spatial = [None, Some(Spatial::Flat), Some(Spatial::Shallow), Some(Spatial::Deep)];
        Some(Self(*temporal, *spatial.get(usize::from(byte >> 2))?))
    }
}

/// What the encoder tries. A key frame can use only the last two.
const CANDIDATES: [(Temporal, Spatial); 6] = [
    (Temporal::Filter, Spatial::Shallow),
    (Temporal::Filter, Spatial::Flat),
    (Temporal::Filter, Spatial::Deep),
    (Temporal::Hold, Spatial::Flat),
    (Temporal::Level, Spatial::Deep),
    (Temporal::Level, Spatial::Flat),
];

/// What both ends know when they code a frame.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub grid: Grid,
    pub header: &'a Header,
    /// The last frame, and the one before.
    pub past: [&'a [Row]; 2],
    pub schedules: &'a Schedules,
}

impl Context<'_> {
    /// Writes the prediction of some `rows` along y of `piece`, which is one column, into `column`.
    #[inline(always)]
    pub fn predict<S: Simd>(
        &self,
        simd: S,
        temporal: Temporal,
        piece: &Piece,
        rows: Range<usize>,
        column: &mut [Row],
    ) {
        let Self { grid, header, past, .. } = *self;
        let slices = column.chunks_exact_mut(grid.shape[1]);
        match temporal {
            Temporal::Level => slices.for_each(|slice| slice[rows.clone()].fill(Row([header.level; LANES]))),
            Temporal::Hold => {
                for (slice, last) in slices.zip(past[0][grid.rows_of(piece)].chunks_exact(grid.shape[1])) {
                    slice[rows.clone()].copy_from_slice(&last[rows.clone()]);
                }
            }
            Temporal::Filter => {
                header.filter.predict(simd, (grid, past), header.limits, (piece, rows), column)
            }
        }
    }

    /// Fills `corrections` in the schedule's order. `count` gets a residual's number, its row and its prediction.
    #[inline(always)]
    fn correct<S: Simd>(
        &self,
        simd: S,
        (block, spatial): (Block, Spatial),
        corrections: &mut Tile,
        mut count: impl FnMut(usize, usize, i16x16<S>) -> i16x16<S>,
    ) {
        let step = Step::within(self.header.lattice.tolerance.into()).times(1) as i16;
        for (number, Link { weights, from, row, pass }) in
            self.schedules.of(block, spatial).iter().enumerate()
        {
            let known = {
                #[inline(always)]
                |i: usize| corrections[usize::from(from[i])].load(simd)
            };
            let predicted = match spatial {
                _ if *pass == 0 => i16x16::splat(simd, 0),
                // The same as its weights give.
                Spatial::Shallow => known(1) + ((((known(2) - known(1)) << 3) + 8) >> 4),
                _ => {
                    let sum = known(0) * weights[0]
                        + known(1) * weights[1]
                        + known(2) * weights[2]
                        + known(3) * weights[3];
                    known(1) + ((sum + 8) >> 4)
                }
            };
            // As bytes, the indices need no check.
            let number = usize::from(number as u8);
            let row = usize::from(*row as u8);
            corrections[row].store(predicted + count(number, row, predicted) * step);
        }
    }

    /// Adds `corrections` to the prediction of `block` in its `column`.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, block: Block, corrections: &Tile, column: &mut [Row]) {
        let [low, high] = self.header.limits;
        for [rows, tile] in block.slices(self.grid) {
            for (row, correction) in column[rows].iter_mut().zip(&corrections[tile]) {
                row.store((row.load(simd) + correction.load(simd)).max(low).min(high));
            }
        }
    }

    /// As [`Context::apply`], for `corrections` that start with the block's and are laid out as its patch's lines.
    #[inline(always)]
    fn apply_from_patch<S: Simd>(
        &self,
        simd: S,
        block: Block,
        corrections: &[[i16; LANES]],
        column: &mut [Row],
    ) {
        let [low, high] = self.header.limits;
        let height = PATCH[1].min(self.grid.shape[1] - block.y / PATCH[1] * PATCH[1]);
        for ([rows, _], line) in block.slices(self.grid).zip(corrections.chunks(height)) {
            for (row, correction) in column[rows].iter_mut().zip(line) {
                row.store((row.load(simd) + i16x16::load_array_ref(simd, correction)).max(low).min(high));
            }
        }
    }

    #[inline(always)]
    fn pad(&self, piece: &Piece, column: &mut [Row]) {
        if let lanes @ ..LANES = self.grid.lanes(piece.strips.start) {
            column.iter_mut().for_each(|row| row.pad(lanes));
        }
    }
}

/// The groups of residuals of a block that has any.
pub(crate) fn group_count(block: Block) -> usize {
    (block.depth * block.height).div_ceil(GROUP_ROWS)
}

/// Decodes a frame.
pub(crate) fn decode(context: Context<'_>, packet: &Unpacked, frame: &mut [Row]) {
    context.grid.pieces(frame, 1).into_par_iter().for_each_init(
        bytemuck::zeroed_box,
        |tiles, (piece, column)| {
            dispatch!(Level::new(), simd => decode_column(simd, &context, packet, &piece, tiles, column));
        },
    );
}

#[simd]
fn decode_column<S: Simd>(
    simd: S,
    context: &Context<'_>,
    packet: &Unpacked,
    piece: &Piece,
    tiles: &mut [Tile; 2],
    column: &mut [Row],
) {
    let [residuals, corrections] = tiles;
    let with_mode =
        |block: Block| (block, Mode::from_byte(packet.modes[block.index]).expect("modes were checked"));
    let blocks: Vec<_> = context.grid.blocks(piece).map(with_mode).collect();
    for run in blocks.chunk_by(|(_, a), (_, b)| a.0 == b.0) {
        context.predict(simd, run[0].1.0, piece, run[0].0.rows_to(run[run.len() - 1].0), column);
        for (block, spatial) in run.iter().filter_map(|&(block, mode)| Some((block, mode.1?))) {
            if context.header.has_patches {
                context.apply_from_patch(simd, block, packet.corrections(block.index), column);
                continue;
            }
            let (widths, bytes, starts) = packet.streams(block.index);
            unpack_narrow(
                simd,
                &widths[..group_count(block)],
                bytes,
                starts,
                bytemuck::cast_slice_mut(residuals),
            );
            context.correct(
                simd,
                (block, spatial),
                corrections,
                #[inline(always)]
                |number, _, _| residuals[number].load(simd),
            );
            context.apply(simd, block, corrections, column);
        }
    }
    context.pad(piece, column);
}

/// The modes and residuals of a run of blocks.
#[derive(Default)]
pub(crate) struct Coded {
    pub modes: Vec<u8>,
    pub packed: Packed,
}

/// A block in one mode.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Trial {
    residuals: [[i32; LANES]; EDGE * EDGE],
    corrections: Tile,
}

/// What a thread encodes with.
struct Workspace {
    coded: Coded,
    /// The column as it should be.
    source: Vec<Row>,
    missed: Box<Tile>,
    /// The best so far, and the one in hand.
    trials: [Box<Trial>; 2],
}

/// Codes `frame`, and leaves in it what a decoder will get. `last_modes` are those of the frame before.
pub(crate) fn encode(
    context: Context<'_>,
    mask: &[Classes],
    last_modes: &[u8],
    frame: &mut [Row],
) -> Vec<Coded> {
    let start = || {
        let trials = [bytemuck::zeroed_box(), bytemuck::zeroed_box()];
        Workspace { coded: Coded::default(), source: Vec::new(), missed: bytemuck::zeroed_box(), trials }
    };
    let columns = context.grid.pieces(frame, 1).into_par_iter();
    let runs = columns.fold(start, |mut workspace, (piece, column)| {
        dispatch!(Level::new(), simd => encode_column(simd, &context, (mask, last_modes), &piece, &mut workspace, column));
        workspace
    });
    runs.map(|workspace| workspace.coded).collect()
}

#[simd]
fn encode_column<S: Simd>(
    simd: S,
    context: &Context<'_>,
    (mask, last_modes): (&[Classes], &[u8]),
    piece: &Piece,
    workspace: &mut Workspace,
    column: &mut [Row],
) {
    let grid = context.grid;
    let Header { age, lattice, level, .. } = *context.header;
    column.clone_into(&mut workspace.source);
    let last = &context.past[0][grid.rows_of(piece)];
    let mask = mask.get(grid.rows_of(piece));
    let (resting, moving) =
        if age == 0 { (Temporal::Level, Temporal::Level) } else { (Temporal::Hold, Temporal::Filter) };
    let mut blocks = Vec::new();
    for block in grid.blocks(piece) {
        let hides = |mask: &[Classes]| {
            block
                .slices(grid)
                .flat_map(|[rows, _]| &mask[rows])
                .all(|&classes| is_hidden(classes, grid.lanes(block.strip)))
        };
        let predicted = if age == 0 { Guess::Level(level) } else { Guess::Column(last) };
        let is_still =
            mask.is_some_and(hides) || subtract(simd, grid, block, predicted, workspace) <= lattice.tolerance;
        blocks.push((block, is_still));
    }
    for run in blocks.chunk_by(|a, b| a.1 == b.1) {
        let temporal = if run[0].1 { resting } else { moving };
        context.predict(simd, temporal, piece, run[0].0.rows_to(run[run.len() - 1].0), column);
        for &(block, is_still) in run {
            let mut mode = Mode(temporal, None);
            if !is_still && subtract(simd, grid, block, Guess::Column(column), workspace) > lattice.tolerance
            {
                let before = last_modes.get(block.index).copied().and_then(Mode::from_byte);
                let (best, spatial) = choose(simd, context, (block, before), [last, column], workspace);
                if best != temporal {
                    context.predict(simd, best, piece, block.rows_to(block), column);
                }
                let Trial { residuals, corrections } = &mut *workspace.trials[0];
                let residuals = &mut residuals[..group_count(block) * GROUP_ROWS];
                residuals[block.depth * block.height..].fill([0; LANES]);
                pack_blocks(simd, &mut workspace.coded.packed, bytemuck::cast_slice(residuals), 0);
                context.apply(simd, block, corrections, column);
                mode = Mode(best, Some(spatial));
            }
            workspace.coded.modes.push(mode.to_byte());
        }
    }
    context.pad(piece, column);
}

/// The mode that looks cheapest for a block that had the mode `before`, given the `held` and the `filtered` column.
/// It is left in the first trial. The workspace comes with what the filter, or in a key frame the level, has missed.
#[simd]
fn choose<S: Simd>(
    simd: S,
    context: &Context<'_>,
    (block, before): (Block, Option<Mode>),
    [held, filtered]: [&[Row]; 2],
    workspace: &mut Workspace,
) -> (Temporal, Spatial) {
    let Header { step: time, age, lattice, level, .. } = *context.header;
    let candidates = &CANDIDATES[if age == 0 { CANDIDATES.len() - 2 } else { 0 }..];
    // A block that is settled defends its mode against one other, in every second frame.
    let holder = candidates
        .iter()
        .position(|&(temporal, spatial)| age > 2 && before == Some(Mode(temporal, Some(spatial))));
    let challenger = (time + block.index) % (2 * candidates.len());
    let is_tried = |index: &usize| holder.is_none_or(|holder| [holder, challenger].contains(index));
    let step = Step::within(lattice.tolerance.into());
    let mut choice = candidates[0];
    let mut least = i32::MAX;
    let mut subtracted = candidates[0].0;
    for (temporal, spatial) in (0..candidates.len()).filter(is_tried).map(|index| candidates[index]) {
        if std::mem::replace(&mut subtracted, temporal) != temporal {
            subtract(
                simd,
                context.grid,
                block,
                [Guess::Level(level), Guess::Column(held), Guess::Column(filtered)][temporal as usize],
                workspace,
            );
        }
        let Trial { residuals, corrections } = &mut *workspace.trials[1];
        let mut bits = i32x16::splat(simd, 0);
        let missed = &*workspace.missed;
        context.correct(
            simd,
            (block, spatial),
            corrections,
            #[inline(always)]
            |number, row, predicted| {
                let (low, high) = (missed[row].load(simd) - predicted).widen();
                let count = step.count_each(low.combine(high));
                count.store_array(&mut residuals[number]);
                // The bits of a float are a piecewise linear logarithm.
                bits += ((count.abs() << 1) | 1).to_float::<f32x16<S>>().bitcast::<i32x16<S>>() >> 16;
                let (low, high) = count.split();
                low.relaxed_narrow(high)
            },
        );
        if bits.reduce_sum() < least {
            choice = (temporal, spatial);
            least = bits.reduce_sum();
            workspace.trials.swap(0, 1);
        }
    }
    choice
}

/// A prediction that need not be written out.
#[derive(Clone, Copy)]
enum Guess<'a> {
    Level(i16),
    Column(&'a [Row]),
}

/// Finds what is `predicted` misses of `block`, and returns the largest size of that.
#[simd]
fn subtract<S: Simd>(
    simd: S,
    grid: Grid,
    block: Block,
    predicted: Guess<'_>,
    workspace: &mut Workspace,
) -> u16 {
    let inside = i16x16::from_fn(simd, |lane| -i16::from(lane < grid.lanes(block.strip)));
    let level = [Row([if let Guess::Level(level) = predicted { level } else { 0 }; LANES]); EDGE];
    let mut largest = u16x16::splat(simd, 0);
    for [rows, tile] in block.slices(grid) {
        let predicted = if let Guess::Column(column) = predicted { &column[rows.clone()] } else { &level };
        for ((missed, row), predicted) in
            workspace.missed[tile].iter_mut().zip(&workspace.source[rows]).zip(predicted)
        {
            let difference = (row.load(simd) - predicted.load(simd)) & inside;
            largest = largest.max(difference.unsigned_abs());
            missed.store(difference);
        }
    }
    largest.reduce_max()
}
