//! A resident brick as a row of the page table.

use super::pool::{Resident, Wanted};
use super::prepared::PreparedScene;
use crate::backend::{BLOCKS, Encoding, PoolBrick};
use std::array::from_fn;

/// The row of [`PageTable::peaks`](crate::backend::PageTable::peaks) for `brick`.
pub(super) fn peaks(scene: &PreparedScene, brick: &Wanted, resident: &Resident) -> [f32; BLOCKS.pow(3)] {
    let table = &scene.view.channels[brick.place].table;
    resident.summary.blocks().map(|block| table.value(block.max))
}

/// The row of [`PageTable::bricks`](crate::backend::PageTable::bricks) for `brick`.
pub(super) fn describe(scene: &PreparedScene, brick: &Wanted, resident: &Resident) -> PoolBrick {
    let summary = &resident.summary;
    if summary.range.is_empty() {
        return PoolBrick::ABSENT;
    }
    let node = brick.key.node;
    let voxels = scene.octree().voxels(node);
    let stride = scene.octree().stride(node.level);
    let shape = scene.octree().samples(node).shape();
    let cells: [usize; 3] = from_fn(|a| shape[2 - a] - 1);
    // The scale and offset that carry on one cell's mapping from voxels to samples.
    let map = |a: usize, cell: usize| {
        let start = voxels.start[2 - a] + cell * stride[2 - a];
        let length = (voxels.end[2 - a] - 1 - start).clamp(1, stride[2 - a]) as f64;
        [1.0 / length, cell as f64 - start as f64 / length].map(|v| v as f32)
    };
    let first: [_; 3] = from_fn(|a| map(a, 0));
    let last: [_; 3] = from_fn(|a| map(a, cells[a].saturating_sub(1)));

    let channel = &scene.view.channels[brick.place];
    let table = &channel.table;
    let [gain, bias] = table.gain_and_bias(summary.map);
    let min = table.value(summary.range.min);
    let max = table.value(summary.range.max);
    let is_only_looked_up =
        scene.fixed.halo.is_none() && scene.view.colour.is_none() && channel.palette.is_none();
    let has_one_colour =
        is_only_looked_up && summary.encoding != Encoding::Masked && table.index(min) == table.index(max);
    let occupancy =
        summary.blocks().iter().rev().fold(0u64, |bits, &block| bits << 1 | u64::from(channel.shows(block)));
    PoolBrick {
        scale: first.map(|[scale, _]| scale),
        offset: first.map(|[_, offset]| offset),
        last_scale: last.map(|[scale, _]| scale),
        last_offset: last.map(|[_, offset]| offset),
        gain,
        bias,
        min,
        max,
        cells: cells.map(|n| n as u32),
        encoding: if has_one_colour { Encoding::Constant } else { summary.encoding },
        slots: if summary.code == 0 { resident.slots } else { [0, summary.code.into()] },
        occupancy: [occupancy as u32, (occupancy >> 32) as u32],
    }
}
