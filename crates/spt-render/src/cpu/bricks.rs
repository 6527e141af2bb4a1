//! The field of the bricks in the pool: values, gradients and empty space.

use super::field::{BATCH, Batch, Field};
use super::lanes::{Lanes, Mask, Triple, first_of, truncate, within};
use super::lookup::mapped;
use super::rays::Rays;
use super::trilinear::{Choice, Located, Placement, can_read_neighbours, codes, read_neighbours, sample};
use super::walk::Segment;
use crate::backend::{BLOCKS, Encoding, Link, MIDWAY, MISSING, PageTable, PoolBrick, View};
use fearless_simd::{Simd, prelude::*, u32x16};
use fearless_simd_macros::simd;

/// One bit for each block of a brick, as in [`PoolBrick::occupancy`].
type Blocks = [u32; 2];

pub(super) struct BrickField<'a, S: Simd> {
    simd: S,
    view: &'a View,
    pub table: &'a PageTable,
    slots: &'a [Vec<u16>],
    /// Whether a point of grid space is the position among voxels to sample.
    is_direct: bool,
    pub rays: Rays<S>,
    pub segment: Segment<S>,
    /// The rows of the segment that no batch has taken or skipped.
    pub rows: std::ops::Range<usize>,
    /// The positions among voxels that [`Field::read`] samples.
    voxels: [Triple<S>; BATCH],
    /// The cells of `voxels`, in the brick `located_in`.
    located: Located<S>,
    located_in: Option<&'a PoolBrick>,
    /// The samples before and after a position, along each axis.
    neighbours: [[Lanes<S>; 2]; 3],
}

impl<'a, S: Simd> BrickField<'a, S> {
    /// A field that has yet to be given its rays and a segment.
    #[inline(always)]
    pub fn new(simd: S, view: &'a View, table: &'a PageTable, slots: &'a [Vec<u16>]) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            simd,
            view,
            table,
            slots,
            is_direct: !view.is_nearest && view.axis_maps.iter().all(Option::is_none),
            rays: Rays::none(simd),
            segment: Segment { page: 0, bounds: [[0.0; 3]; 2], first: zero, steps: zero },
            rows: 0..0,
            voxels: [[zero; 3]; BATCH],
            located: Located::new(simd),
            located_in: None,
            neighbours: [[zero; 2]; 3],
        }
    }

    #[inline(always)]
    pub fn enter(&mut self, segment: Segment<S>) {
        self.rows = 0..segment.steps.reduce_max().ceil() as usize;
        self.segment = segment;
    }

    #[inline(always)]
    fn brick_index(&self, page: usize, channel: usize) -> usize {
        self.table.pages[page * self.view.channels.len() + channel] as usize
    }

    /// A channel's brick in this segment.
    #[inline(always)]
    pub fn brick(&self, channel: usize) -> &'a PoolBrick {
        &self.table.bricks[self.brick_index(self.segment.page, channel)]
    }

    /// The blocks of that brick that hold a value above `least` which can show. Only the mip mode knows them.
    #[inline(always)]
    pub fn blocks_above(&self, channel: usize, least: f32) -> Blocks {
        let (peaks, _) = self.table.peaks[self.brick_index(self.segment.page, channel)].as_chunks();
        let higher = each!(i in [0, 1, 2, 3] => {
            Lanes::load_array_ref(self.simd, &peaks[i]).simd_gt(least).to_bitmask() as u32
        });
        each!(word in [0, 1] => (higher[2 * word] | higher[2 * word + 1] << 16) & self.brick(channel).occupancy[word])
    }

    /// The position among voxels of a point of grid space.
    #[inline(always)]
    fn voxel(&self, point: Triple<S>) -> Triple<S> {
        if self.is_direct {
            return point;
        }
        let voxel = each!(a => match &self.view.axis_maps[a] {
            Some(map) => mapped(point[a], map),
            None => point[a],
        });
        if self.view.is_nearest { each!(a => (voxel[a] + (1.0 - MIDWAY)).floor()) } else { voxel }
    }

    /// The rays whose sample number `sample` lies in one of `blocks` of `brick`.
    #[inline(always)]
    fn in_blocks(&self, brick: &PoolBrick, blocks: Blocks, sample: Lanes<S>) -> Mask<S> {
        if let [0, 0] | [u32::MAX, u32::MAX] = blocks {
            return Mask::splat(self.simd, blocks[0] != 0);
        }
        let local = Placement::new(brick).apply(&self.voxel(self.rays.at(sample)));
        let [x, y, z] = each!(a => (local[a] * self.view.blocks_per_cell).floor());
        let block = z.mul_add(BLOCKS as f32, y).mul_add(BLOCKS as f32, x);
        let [low, high] = each!(word in [0, 1] => u32x16::splat(self.simd, blocks[word]));
        (block.simd_lt(32.0).select(low, high) >> (truncate(block) & 31) & 1).simd_eq(1)
    }

    /// Skips the rows in which `matters` holds for the sample of no `open` ray, and takes up to `most`.
    #[inline(always)]
    fn take_rows(
        &mut self,
        open: Mask<S>,
        most: usize,
        matters: impl Fn(&Self, Lanes<S>) -> Mask<S>,
    ) -> Option<Batch<S>> {
        let mut row = self.rows.start;
        loop {
            let first = self.segment.first + row as f32;
            let steps = self.segment.steps - row as f32;
            let active = open & steps.simd_gt(0.0);
            if !active.any_true() {
                return None;
            }
            if (active & matters(self, first)).any_true() {
                let rows = most.min(self.rows.end - row);
                self.rows.start = row + rows;
                return Some(Batch { first, steps, rows });
            }
            row += 1;
        }
    }

    /// As [`Field::next_batch`], for a caller that only probes.
    #[inline(always)]
    pub fn next_visible_rows(&mut self, open: Mask<S>, most: usize) -> Option<Batch<S>> {
        self.take_rows(
            open,
            most,
            #[inline(always)]
            |field, sample| {
                let mut any = Mask::splat(field.simd, false);
                for channel in 0..field.view.channels.len() {
                    let brick = field.brick(channel);
                    any |= field.in_blocks(brick, brick.occupancy, sample);
                }
                any
            },
        )
    }

    /// As [`Field::next_batch`], where only `blocks` of `brick` matter.
    #[inline(always)]
    pub fn next_batch_in(&mut self, open: Mask<S>, brick: &PoolBrick, blocks: Blocks) -> Option<Batch<S>> {
        let batch = self.take_rows(
            open,
            BATCH,
            #[inline(always)]
            |field, sample| field.in_blocks(brick, blocks, sample),
        )?;
        self.aim(&batch);
        Some(batch)
    }

    /// Makes `batch` the one that is read.
    #[inline(always)]
    pub fn aim(&mut self, batch: &Batch<S>) {
        self.located_in = None;
        for row in 0..batch.rows {
            self.voxels[row] = self.voxel(self.rays.at(batch.first + row as f32));
        }
    }

    /// Fills `values` from `brick`, at `self.voxels`.
    #[inline(always)]
    fn read_brick(&mut self, brick: &'a PoolBrick, values: &mut [Lanes<S>]) {
        if brick.encoding == Encoding::Constant {
            return values.fill(Lanes::splat(self.simd, brick.min));
        }
        // Channels mostly have bricks of the same node, which share their cells.
        let is_same_node = |other: &PoolBrick| other.offset == brick.offset && other.scale == brick.scale;
        if !self.located_in.replace(brick).is_some_and(is_same_node) {
            self.located.find(self.simd, brick, &self.voxels[..values.len()]);
        }
        sample(self.simd, brick, self.slots, &self.located, values);
    }

    /// Fills the `lanes` of `values` from a channel at `points`, which are mostly in the segment's page.
    #[simd]
    fn read_at(&mut self, lanes: Mask<S>, channel: usize, points: &[Triple<S>], values: &mut [Lanes<S>]) {
        self.located_in = None;
        for (row, &point) in points.iter().enumerate() {
            self.voxels[row] = self.voxel(point);
        }
        self.read(channel, values);
        for (point, value) in points.iter().zip(values) {
            let outside = lanes & !within(point, &self.segment.bounds);
            if outside.any_true() {
                *value = outside.select(self.anywhere(outside, channel, point, 0), *value);
            }
        }
    }

    /// A channel's values at the `lanes` of `point`, in whichever pages with `flags` they lie. The rest are missing.
    #[simd]
    pub fn anywhere(&mut self, lanes: Mask<S>, channel: usize, point: &Triple<S>, flags: u32) -> Lanes<S> {
        self.in_any_page(
            lanes,
            point,
            flags,
            MISSING,
            #[inline(always)]
            |field, page| {
                let mut found = [Lanes::splat(field.simd, MISSING)];
                field.read_brick(&field.table.bricks[field.brick_index(page, channel)], &mut found);
                found[0]
            },
        )
    }

    /// As [`BrickField::anywhere`], for the codes of a channel of segments. The rest are 0.
    #[simd]
    pub fn codes(
        &mut self,
        lanes: Mask<S>,
        channel: usize,
        point: &Triple<S>,
        flags: u32,
        choice: Choice,
    ) -> Lanes<S> {
        self.in_any_page(
            lanes,
            point,
            flags,
            0.0,
            #[inline(always)]
            |field, page| {
                let brick = &field.table.bricks[field.brick_index(page, channel)];
                if brick.encoding == Encoding::Constant {
                    return Lanes::splat(field.simd, brick.slots[1] as f32);
                }
                field.located.find(field.simd, brick, &field.voxels[..1]);
                codes(field.simd, brick, field.slots, &field.located, choice)
            },
        )
    }

    /// What `read` gives for the page of each of the `lanes` of `point` if that has `flags`, and else `otherwise`. It
    /// finds the point in `self.voxels[0]`.
    #[inline(always)]
    fn in_any_page(
        &mut self,
        lanes: Mask<S>,
        point: &Triple<S>,
        flags: u32,
        otherwise: f32,
        read: impl Fn(&mut Self, usize) -> Lanes<S>,
    ) -> Lanes<S> {
        let mut left = lanes;
        let mut value = Lanes::splat(self.simd, otherwise);
        self.voxels[0] = self.voxel(*point);
        while left.any_true() {
            let lane = first_of(left);
            let (link, bounds) = self.table.find(
                flags,
                #[inline(always)]
                |a, split| point[a][lane] >= split,
            );
            let inside = left & within(point, &bounds);
            if link.is(Link::PAGE | flags) {
                self.located_in = None;
                value = inside.select(read(self, link.index()), value);
            }
            left &= !inside;
        }
        value
    }

    /// The gradient from six separate samples, which works in any brick.
    #[simd]
    fn probed_gradient(
        &mut self,
        lanes: Mask<S>,
        channel: usize,
        point: &Triple<S>,
        centre: Lanes<S>,
    ) -> Triple<S> {
        let [low, high] = self.view.bounds;
        let point = each!(a => point[a].max(low[a]).min(high[a]));
        let mut around = [point; 6];
        for a in 0..3 {
            around[2 * a][a] = (point[a] - 1.0).max(low[a]);
            around[2 * a + 1][a] = (point[a] + 1.0).min(high[a]);
        }
        let mut values = [centre; 6];
        self.read_at(lanes, channel, &around, &mut values);
        each!(a => {
            let places = [around[2 * a][a], point[a], around[2 * a + 1][a]];
            slope(lanes, places, [values[2 * a], centre, values[2 * a + 1]])
        })
    }
}

impl<S: Simd> Field<S> for BrickField<'_, S> {
    #[inline(always)]
    fn rays(&self) -> &Rays<S> {
        &self.rays
    }

    #[inline(always)]
    fn next_batch(&mut self, open: Mask<S>, most: usize) -> Option<Batch<S>> {
        let batch = self.next_visible_rows(open, most)?;
        self.aim(&batch);
        Some(batch)
    }

    #[inline(always)]
    fn read(&mut self, channel: usize, values: &mut [Lanes<S>]) {
        self.read_brick(self.brick(channel), values);
    }

    #[inline(always)]
    fn probe(&mut self, lanes: Mask<S>, channel: usize, first: Lanes<S>, values: &mut [Lanes<S>]) {
        let points = each!(row in [0, 1, 2, 3, 4, 5, 6, 7] => self.rays.at(first + row as f32));
        self.read_at(lanes, channel, &points[..values.len()], values);
    }

    #[inline(always)]
    fn gradient(&mut self, lanes: Mask<S>, channel: usize, sample: Lanes<S>, centre: Lanes<S>) -> Triple<S> {
        let point = self.rays.at(sample);
        let brick = self.brick(channel);
        if !(self.is_direct && can_read_neighbours(brick)) {
            let [low, high] = self.segment.bounds;
            let interior = [each!(a => low[a] + 1.0), each!(a => high[a] - 1.0)];
            if brick.encoding == Encoding::Constant && !(lanes & !within(&point, &interior)).any_true() {
                return [Lanes::splat(self.simd, 0.0); 3];
            }
            return self.probed_gradient(lanes, channel, &point, centre);
        }
        let local = each!(a => point[a] + brick.offset[a]);
        read_neighbours(self.simd, lanes, brick, self.slots, &local, &mut self.neighbours);
        let ends = each!(a => brick.cells[a] as f32);
        let interior = each!(a => local[a].simd_ge(1.0) & local[a].simd_lt(ends[a] - 1.0));
        if !(lanes & !(interior[0] & interior[1] & interior[2])).any_true() {
            return each!(a => (self.neighbours[a][1] - self.neighbours[a][0]) * (0.5 * brick.gain));
        }
        if (lanes & !within(&local, &[[0.0; 3], each!(a => ends[a].next_up())])).any_true() {
            return self.probed_gradient(lanes, channel, &point, centre);
        }
        // Within a cell of a face, one neighbour lies in the next brick.
        each!(a => {
            let [mut before, mut after] = each!(side in [0, 1] => self.neighbours[a][side].mul_add(brick.gain, brick.bias));
            if (lanes & !interior[a]).any_true() {
                let [low, high] = self.view.bounds;
                let mut places = [point; 2];
                places[0][a] = (point[a] - 1.0).max(low[a]);
                places[1][a] = (point[a] + 1.0).min(high[a]);
                let outside = [lanes & local[a].simd_lt(1.0), lanes & local[a].simd_ge(ends[a] - 1.0)];
                [before, after] = each!(side in [0, 1] => match outside[side].any_true() {
                    true => outside[side].select(self.anywhere(outside[side], channel, &places[side], 0), [before, after][side]),
                    false => [before, after][side],
                });
                slope(lanes, [places[0][a], point[a], places[1][a]], [before, centre, after])
            } else {
                (after - before) * 0.5
            }
        })
    }
}

/// The slope across three `places`. Where an outer one's value is missing, the middle one takes its place.
#[inline(always)]
fn slope<S: Simd>(lanes: Mask<S>, places: Triple<S>, values: Triple<S>) -> Lanes<S> {
    let known = each!(side in [0, 2] => lanes & values[side].simd_gt(MISSING));
    let [from, to] = each!(side in [0, 1] => known[side].select(places[2 * side], places[1]));
    let [first, second] = each!(side in [0, 1] => known[side].select(values[2 * side], values[1]));
    (second - first) / (to - from).max(1e-3)
}
