//! The part of a picture in which anything can show.

use crate::backend::{Adaptive, BLOCKS, Link, PageTable, PoolBrick, View};
use glam::{BVec3, Mat3, Vec3};
use std::ops::Range;

/// Pixels along the edge of a cell.
pub(super) const CELL: usize = 8;

/// The cells of a picture that are within [`Adaptive::REACH`] of a ray that can meet something.
pub(super) struct Coverage {
    size: [usize; 2],
    /// By rows.
    cells: Vec<bool>,
}

impl Coverage {
    pub fn whole(size: [usize; 2]) -> Self {
        Self { size, cells: vec![true; size[0].div_ceil(CELL) * size[1].div_ceil(CELL)] }
    }

    /// That of the pages which `table` draws.
    pub fn of(view: &View, table: &PageTable) -> Self {
        let mut coverage = Self::whole(view.size);
        coverage.cells.fill(false);
        // A ray's last sample may lie half a step beyond the clip box.
        let overshoot = Mat3::from_cols_array_2d(&view.rays.axes).abs() * Vec3::splat(0.5) + 0.01;
        let [low, high] = view.rays.corners.map(Vec3::from);
        coverage.add(view, table, table.root, [low - overshoot, high + overshoot]);
        coverage
    }

    /// The runs of covered columns in a `row` of cells.
    pub fn spans(&self, row: usize) -> impl Iterator<Item = Range<usize>> {
        let width = self.size[0];
        let cells = &self.cells[row * width.div_ceil(CELL)..][..width.div_ceil(CELL)];
        let runs = cells.chunk_by(|a, b| a == b).scan(0, move |end, run| {
            let start = std::mem::replace(end, width.min(*end + run.len() * CELL));
            Some(run[0].then_some(start..*end))
        });
        runs.flatten()
    }

    /// Adds what is drawn of `link`, within a box.
    fn add(&mut self, view: &View, table: &PageTable, link: Link, [low, high]: [Vec3; 2]) {
        if !link.is(Link::DRAWN) || low.cmpgt(high).any() {
            return;
        }
        if link.is(Link::BRANCH) {
            let branch = &table.branches[link.index()];
            let split = Vec3::from(branch.split);
            for (child, &link) in branch.children.iter().enumerate() {
                let is_above = BVec3::new(child & 1 != 0, child & 2 != 0, child & 4 != 0);
                let from = Vec3::select(is_above, low.max(split), low);
                let to = Vec3::select(is_above, high, high.min(split));
                self.add(view, table, link, [from, to]);
            }
            return;
        }
        let channels = view.channels.len();
        let bricks = table.pages[link.index() * channels..][..channels].iter();
        let boxes = bricks.filter_map(|&brick| occupied_box(view, &table.bricks[brick as usize]));
        if let Some([from, to]) = boxes.reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]) {
            self.add_box(view, [low.max(from), high.min(to)]);
        }
    }

    fn add_box(&mut self, view: &View, corners: [Vec3; 2]) {
        let [from, to] = view.rays.outline(corners);
        let reach = Adaptive::REACH as f32;
        let [columns, rows] = [0, 1].map(|a| {
            let [first, end] = [from[a] - reach, to[a] + reach].map(|pixel| pixel / CELL as f32);
            let cells = self.size[a].div_ceil(CELL);
            (first as usize).min(cells)..(end.max(first).ceil() as usize).min(cells)
        });
        for row in self.cells.chunks_mut(self.size[0].div_ceil(CELL)).take(rows.end).skip(rows.start) {
            row[columns.clone()].fill(true);
        }
    }
}

/// A box of grid space around the blocks of `brick` that can show, if it has any. The outer blocks have no end.
fn occupied_box(view: &View, brick: &PoolBrick) -> Option<[Vec3; 2]> {
    /// The blocks that are first along each axis, and the shift to the next ones.
    const LAYERS: [(u64, usize); 3] = [(0x1111_1111_1111_1111, 1), (0x000f_000f_000f_000f, 4), (0xffff, 16)];
    let occupancy = u64::from(brick.occupancy[0]) | u64::from(brick.occupancy[1]) << 32;
    let mut corners = [Vec3::NEG_INFINITY, Vec3::INFINITY];
    for (a, (layer, shift)) in LAYERS.into_iter().enumerate() {
        let is_occupied = |block: &usize| occupancy >> (block * shift) & layer != 0;
        let first = (0..BLOCKS).find(is_occupied)?;
        let end = (0..BLOCKS).rfind(is_occupied)? + 1;
        if view.axis_maps[a].is_some() || brick.scale[a] != brick.last_scale[a] {
            continue;
        }
        let face = |block: usize| (block as f32 / view.blocks_per_cell - brick.offset[a]) / brick.scale[a];
        if first > 0 {
            corners[0][a] = face(first);
        }
        if end < BLOCKS {
            corners[1][a] = face(end);
        }
    }
    (occupancy != 0).then_some(corners)
}
