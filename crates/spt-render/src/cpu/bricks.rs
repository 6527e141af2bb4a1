//! The field of the bricks in the pool: values and empty space.

use super::field::{BATCH, Batch, Field};
use super::lanes::{Lanes, Mask, Triple, first_of, truncate, within};
use super::lookup::mapped;
use super::rays::Rays;
use super::trilinear::{Choice, Located, Placement, codes, sample};
use super::walk::Segment;
use crate::backend::{BLOCKS, Encoding, Link, MIDWAY, MISSING, PageTable, PoolBrick, View};
use fearless_simd::{Simd, prelude::*, u32x16};
use fearless_simd_macros::simd;

/// One bit for each block of a brick, as in [`PoolBrick::occupancy`].
type Blocks = [u32; 2];

pub(super) struct BrickField<'a, S: Simd> {
    simd: S,
    pub view: &'a View,
    pub table: &'a PageTable,
    pub slots: &'a [Vec<u16>],
    /// Whether a point of grid space is the position among voxels to sample.
    pub is_direct: bool,
    pub rays: Rays<S>,
    pub segment: Segment<S>,
    /// How many of each ray's samples in the segment have been taken or skipped.
    pub passed: Lanes<S>,
    /// The positions among voxels that [`Field::read`] samples.
    voxels: [Triple<S>; BATCH],
    /// The lanes of those that matter. The others may come out missing.
    wanted: Mask<S>,
    /// The cells of `voxels`, in the brick `located_in`.
    located: Located<S>,
    located_in: Option<&'a PoolBrick>,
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
            passed: zero,
            wanted: Mask::splat(simd, false),
            voxels: [[zero; 3]; BATCH],
            located: Located::new(simd),
            located_in: None,
        }
    }

    #[inline(always)]
    pub fn enter(&mut self, segment: Segment<S>) {
        self.passed = Lanes::splat(self.simd, 0.0);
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

    /// Each ray's `sample` if that lies in one of `blocks` of `brick`, and else the next that may.
    #[inline(always)]
    fn next_in_blocks(&self, brick: &PoolBrick, blocks: Blocks, sample: Lanes<S>) -> Lanes<S> {
        match blocks {
            [0, 0] => return Lanes::splat(self.simd, f32::MAX),
            [u32::MAX, u32::MAX] => return sample,
            _ => {}
        }
        let placement = Placement::new(brick);
        let local = placement.apply(&self.voxel(self.rays.at(sample)));
        let in_blocks = each!(a => local[a] * self.view.blocks_per_cell);
        let place @ [x, y, z] = each!(a => in_blocks[a].floor());
        let block = z.mul_add(BLOCKS as f32, y).mul_add(BLOCKS as f32, x);
        let [low, high] = each!(word in [0, 1] => u32x16::splat(self.simd, blocks[word]));
        let is_among = (block.simd_lt(32.0).select(low, high) >> (truncate(block) & 31) & 1).simd_eq(1);
        if !self.is_direct || placement.has_short_cell {
            return is_among.select(sample, sample + 1.0);
        }
        let [x, y, z] = each!(a => {
            let per_block = self.rays.per_unit[a] * (brick.scale[a] * self.view.blocks_per_cell).recip();
            // A little short of the block's face, so that rounding skips no sample beyond it.
            let face = per_block.simd_gt(0.0).select(place[a] + 0.999, place[a] + 0.001);
            (face - in_blocks[a]) * per_block
        });
        is_among.select(sample, sample + x.min(y).min(z).ceil().max(1.0))
    }

    /// Moves each `open` ray on for as long as `next` gives a later sample than its own, and takes up to `most` rows.
    #[inline(always)]
    fn take_rows(
        &mut self,
        open: Mask<S>,
        most: usize,
        next: impl Fn(&Self, Lanes<S>) -> Lanes<S>,
    ) -> Option<Batch<S>> {
        let mut first = self.segment.first + self.passed;
        loop {
            let steps = self.segment.steps - self.passed;
            let lanes = open & steps.simd_gt(0.0);
            if !lanes.any_true() {
                return None;
            }
            let later = next(self, first);
            let skips = lanes & later.simd_gt(first);
            if !skips.any_true() {
                let longest = lanes.select(steps, Lanes::splat(self.simd, 0.0)).reduce_max();
                let rows = most.min(longest.ceil() as usize);
                self.passed += rows as f32;
                return Some(Batch { lanes, first, steps, rows });
            }
            first = skips.select(later.min(self.segment.first + self.segment.steps.ceil()), first);
            self.passed = first - self.segment.first;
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
                let mut next = Lanes::splat(field.simd, f32::MAX);
                for channel in 0..field.view.channels.len() {
                    let brick = field.brick(channel);
                    next = next.min(field.next_in_blocks(brick, brick.occupancy, sample));
                }
                next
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
            |field, sample| field.next_in_blocks(brick, blocks, sample),
        )?;
        self.aim(&batch);
        Some(batch)
    }

    /// Makes `batch` the one that is read.
    #[inline(always)]
    pub fn aim(&mut self, batch: &Batch<S>) {
        self.located_in = None;
        self.wanted = batch.lanes;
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
            self.located.find(self.simd, brick, &self.voxels[..values.len()], self.wanted);
        }
        sample(self.simd, brick, self.slots, &self.located, values);
    }

    /// Fills the `lanes` of `values` from a channel at `points`, which are mostly in the segment's page.
    #[simd]
    pub fn read_at(&mut self, lanes: Mask<S>, channel: usize, points: &[Triple<S>], values: &mut [Lanes<S>]) {
        self.located_in = None;
        self.wanted = lanes;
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
                field.located.find(field.simd, brick, &field.voxels[..1], field.wanted);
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
                self.wanted = inside;
                value = inside.select(read(self, link.index()), value);
            }
            left &= !inside;
        }
        value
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
        self.gradient_at(lanes, channel, &self.rays.at(sample), Some(&centre))
    }
}
