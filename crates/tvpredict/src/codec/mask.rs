//! Missing and infinite voxels, which are kept beside the codes and out of predictions.

use super::grid::{Grid, LANES, Piece, Row};
use spt_codec::stages::class_of;
use spt_core::{Sample, parallel};

/// Two bits for each lane of a row, from the lowest: 0 valid, 1 missing, 2 +∞, 3 −∞. Lanes beyond the volume have 0.
pub(crate) type Classes = u32;

#[inline(always)]
pub(crate) fn class_at(classes: Classes, lane: usize) -> u8 {
    (classes >> (2 * lane) & 3) as u8
}

/// Whether none of the first `lanes` is valid.
#[inline(always)]
pub(crate) fn is_hidden(classes: Classes, lanes: usize) -> bool {
    ((classes | classes >> 1) & 0x5555_5555).count_ones() as usize == lanes
}

/// The classes of `samples`. Each masked voxel of `frame` gets a neighbour's code, or else `low`, so that it costs
/// little and makes no edge.
pub(crate) fn set_aside<T: Sample>(
    grid: Grid,
    samples: &[T],
    fill: Option<T>,
    low: i16,
    frame: &mut [Row],
) -> Vec<Classes> {
    let [_, ny, nx] = grid.shape;
    let mut mask = vec![0; grid.rows()];
    let class = |sample: &T| match sample.is_valid(fill) {
        true => 0,
        false => class_of(sample.unmasked(fill) as f32) as Classes,
    };
    let columns = grid.pieces(frame, 1).into_iter().zip(grid.pieces(&mut mask, 1));
    parallel::map(columns, |((Piece { z: slab, strips }, rows), (_, mask))| {
        let x = strips.start * LANES;
        let lanes = grid.lanes(strips.start);
        for (index, classes) in mask.iter_mut().enumerate() {
            let row = &samples[(slab.start * ny + index) * nx + x..][..lanes];
            if !row.iter().fold(true, |all, sample| all & sample.is_valid(fill)) {
                *classes = row.iter().rev().fold(0, |classes, sample| classes << 2 | class(sample));
                bridge(&mut rows[index], *classes, lanes);
            }
        }
        // A row with nothing valid takes the last that has something, or the first of its slice.
        let mut last = Row([low; LANES]);
        for (rows, mask) in rows.chunks_exact_mut(ny).zip(mask.chunks_exact(ny)) {
            last =
                mask.iter().position(|&classes| !is_hidden(classes, lanes)).map_or(last, |first| rows[first]);
            for (row, &classes) in rows.iter_mut().zip(mask) {
                last = if is_hidden(classes, lanes) { last } else { *row };
                *row = last;
            }
        }
    });
    mask
}

/// Gives each masked lane the code of the valid one before it, or else of the first.
fn bridge(row: &mut Row, classes: Classes, lanes: usize) {
    let Some(first) = (0..lanes).find(|&lane| class_at(classes, lane) == 0) else { return };
    let mut last = row.0[first];
    for (lane, code) in row.0.iter_mut().enumerate() {
        last = if lane < lanes && class_at(classes, lane) == 0 { *code } else { last };
        *code = last;
    }
}

/// Whether `mask` has −∞, and whether it has +∞.
pub(crate) fn infinities(mask: &[Classes]) -> [bool; 2] {
    let any =
        |low_bits: Classes| mask.iter().fold(0, |any, c| any | c >> 1 & (c ^ low_bits)) & 0x5555_5555 != 0;
    [any(0), any(0x5555_5555)]
}
