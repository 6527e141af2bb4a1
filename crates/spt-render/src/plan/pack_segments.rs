//! A brick of segments in the form that the pool keeps.

use super::pack::{Summary, block_samples};
use crate::backend::{BLOCKS, Encoding};
use crate::palette::Palette;
use spt_core::{Brick, ValueMap};
use std::array::from_fn;

/// The sample that stands for full coverage.
const COVERED: u16 = 1 << 15;

/// As [`pack`](super::pack::pack), in [`Encoding::Segments`].
pub(super) fn pack_segments(
    brick: &Brick,
    palette: &Palette,
    block_cells: usize,
    samples: &mut Vec<u16>,
) -> Summary {
    let len = brick.values().len();
    samples.resize(2 * len, 0);
    let (coverage, codes) = samples.split_at_mut(len);
    let mut start = 0;
    for run in brick.runs() {
        codes[start..][..run.len].fill(palette.code(run.id));
        start += run.len;
    }
    if codes.iter().all(|&code| code == codes[0]) {
        return Summary::one_segment(codes[0]);
    }
    for (covered, &code) in coverage.iter_mut().zip(&*codes) {
        *covered = if code == 0 { 0 } else { COVERED };
    }

    let [nz, ny, nx] = brick.shape();
    let extremes = |block: usize| {
        let along = |place: usize, len| block_samples(place % BLOCKS, block_cells, len);
        let mut rows = along(block / BLOCKS.pow(2), nz)
            .flat_map(|z| along(block / BLOCKS, ny).map(move |y| (z * ny + y) * nx))
            .map(|start| &coverage[start..][along(block, nx)]);
        // Nothing depends on a block's least coverage.
        [0.0, f32::from(rows.any(|row| row.contains(&COVERED)))]
    };
    let within = ValueMap { origin: 0.0, scale: f64::from(COVERED).recip() };
    Summary::kept(Encoding::Segments, within, from_fn(extremes), ValueMap::IDENTITY)
}
