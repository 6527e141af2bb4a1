//! From a frame's cuts to the pages that its passes draw.

mod detail;
mod pack;
mod pool;
mod trim;

pub(crate) use detail::Detail;
pub(crate) use pool::{Pool, Wanted, constant};
pub(crate) use trim::{Sight, ViewTest};

use crate::Mode;
use crate::backend::{
    BLOCKS, Branch, ChannelView, Encoding, Link, MAX_CHANNELS, MISSING, PageTable, PoolBrick,
};
use glam::DVec3;
use pool::Resident;
use spt_core::{CutBrick, NodeId, Octree, ValueRange};
use std::array::from_fn;
use std::ops::Range;

/// A brick of a frame, and its channel's place in the view.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Placed {
    pub brick: CutBrick,
    pub place: usize,
    /// Whether the frame has had to load it.
    pub loaded: bool,
}

/// The part of the default tolerance by which rounding a brick to 16 bits may move a value.
const ROUNDING: f64 = 1.0 / 16.0;

impl Placed {
    pub fn wanted(&self, sight: &Sight) -> Wanted<'_> {
        (&self.brick, ROUNDING * sight.view.channels[self.place].tolerance())
    }
}

/// The bound on the error of `bricks` and of the store that they are from, if there is one.
pub(crate) fn error_of<'a>(
    bricks: impl Iterator<Item = &'a Placed>,
    sight: &Sight,
    info: &spt_core::VolumeInfo,
) -> Option<f64> {
    let losses = sight.view.channels.iter().map(|drawn| info.channels[drawn.channel].max_error);
    Some(bricks.map(|placed| placed.brick.error()).chain(losses).fold(0.0, f64::max))
        .filter(|error| error.is_finite())
}

/// The cuts of all channels laid over each other, as pages in order from front to back.
pub(crate) struct Plan<'a> {
    sight: &'a Sight,
    /// Brick `i` is number `i + 1` in the table.
    pub bricks: Vec<Placed>,
    /// The node of each page, and whether anything in it can show.
    pages: Vec<(NodeId, bool)>,
    pub table: PageTable,
}

impl<'a> Plan<'a> {
    /// The most bytes that planning takes for a brick of a cut, with the slack of growing vectors.
    pub const BYTES_PER_BRICK: u64 = 1536;

    pub fn new(sight: &'a Sight, bricks: Vec<Placed>) -> Self {
        let mut order: Vec<u32> = (0..bricks.len() as u32).collect();
        let mut plan = Self { sight, bricks, pages: Vec::new(), table: PageTable::default() };
        plan.table.root = plan.lay(sight.octree.root(), [0; MAX_CHANNELS], &mut order);
        plan
    }

    /// Adds the pages of `node`, which lies in the bricks numbered `covering` and holds the bricks `inside`.
    fn lay(&mut self, node: NodeId, mut covering: [u32; MAX_CHANNELS], inside: &mut [u32]) -> Link {
        let Sight { octree, view, setup, .. } = self.sight;
        let octant = |bricks: &[Placed], index: u32| {
            let inner = bricks[index as usize].brick.key.node;
            (inner != node).then(|| octant(octree, octree.ancestor(inner, node.level - 1)))
        };
        inside.sort_by_cached_key(|&index| octant(&self.bricks, index));
        let (own, below) =
            inside.split_at_mut(inside.partition_point(|&i| octant(&self.bricks, i).is_none()));
        own.iter().for_each(|&index| covering[self.bricks[index as usize].place] = index + 1);
        if below.is_empty() {
            return self.add_page(node, &covering[..view.channels.len()]);
        }

        let children: Vec<NodeId> = octree.children(node).collect();
        let mut branch = Branch { split: [f32::MAX; 3], children: [Link::default(); 8] };
        let last = children[children.len() - 1];
        for a in (0..3).filter(|a| self::octant(octree, last) >> a & 1 == 1) {
            branch.split[a] = setup.grid.place(a, octree.voxels(last).start[2 - a]) as f32;
        }
        // A ray crosses each plane at most once, and away from the eye.
        let nearest: usize =
            (0..3).map(|a| usize::from(view.rays.viewpoint[a] >= branch.split[a]) << a).sum();
        for child in (0..8).map(|turn| turn ^ nearest) {
            let Some(&inner) = children.iter().find(|&&inner| self::octant(octree, inner) == child) else {
                continue;
            };
            let [start, end] = [child, child + 1]
                .map(|limit| below.partition_point(|&i| octant(&self.bricks, i) < Some(limit)));
            branch.children[child] = self.lay(inner, covering, &mut below[start..end]);
        }
        self.table.branches.push(branch);
        Link(Link::BRANCH | (self.table.branches.len() as u32 - 1))
    }

    fn add_page(&mut self, node: NodeId, covering: &[u32]) -> Link {
        if covering.iter().all(|&number| number == 0) {
            return Link::default();
        }
        let shows = covering.iter().any(|&number| number > 0 && self.shows(number as usize - 1));
        self.pages.push((node, shows && self.sight.reaches(node, DVec3::ZERO)));
        self.table.pages.extend(covering);
        Link(Link::PAGE | (self.pages.len() as u32 - 1))
    }

    fn shows(&self, index: usize) -> bool {
        let Placed { brick, place, .. } = &self.bricks[index];
        self.sight.view.channels[*place].shows(brick.info.range)
    }

    pub fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// The index of the brick of a page and channel, if it has one.
    fn brick_of(&self, page: usize, place: usize) -> Option<usize> {
        (self.table.pages[page * self.sight.view.channels.len() + place] as usize).checked_sub(1)
    }

    /// Replaces `needs` with the indices of the bricks that drawing `page` samples.
    pub fn needs(&self, page: usize, needs: &mut Vec<usize>) {
        let (Sight { view, halo, .. }, (node, shows)) = (self.sight, self.pages[page]);
        needs.clear();
        for place in (0..view.channels.len()).filter(|_| shows) {
            let sampled =
                self.brick_of(page, place).filter(|&index| view.colour.is_some() || self.shows(index));
            match (sampled, halo) {
                (None, _) => {}
                (Some(index), None) => needs.push(index),
                (Some(_), Some(halo)) => {
                    let [low, high] = self.sight.extent(node);
                    let around = [low - *halo, high + *halo];
                    self.visit(self.table.root, around, &mut |page| needs.extend(self.brick_of(page, place)));
                }
            }
        }
        needs.sort_unstable();
        needs.dedup();
    }

    /// Calls `visit` with each page under `link` that touches the box from `low` to `high`.
    fn visit(&self, link: Link, [low, high]: [DVec3; 2], visit: &mut dyn FnMut(usize)) {
        if link.is(Link::PAGE) {
            visit(link.index());
        } else if link.is(Link::BRANCH) {
            let Branch { split, children } = &self.table.branches[link.index()];
            let touches = |child: usize, a: usize| match child >> a & 1 {
                0 => low[a] <= split[a].into(),
                _ => high[a] >= split[a].into(),
            };
            for child in (0..8).filter(|&child| (0..3).all(|a| touches(child, a))) {
                self.visit(children[child], [low, high], visit);
            }
        }
    }

    /// The indices of the bricks that any page needs, in order.
    pub fn needed(&self) -> Vec<usize> {
        let (mut is_needed, mut needs) = (vec![false; self.bricks.len()], Vec::new());
        for page in 0..self.pages.len() {
            self.needs(page, &mut needs);
            needs.iter().for_each(|&index| is_needed[index] = true);
        }
        (0..self.bricks.len()).filter(|&index| is_needed[index]).collect()
    }

    /// Makes the table draw `pages`, whose needs are the bricks of `pool` at the indices `held`.
    pub fn prepare(&mut self, pages: Range<usize>, held: &[usize], pool: &Pool) {
        let (Sight { view, .. }, table) = (self.sight, &mut self.table);
        table.bricks.clear();
        table.bricks.resize(self.bricks.len() + 1, PoolBrick::ABSENT);
        if view.mode == Mode::Mip {
            table.peaks.resize(self.bricks.len() + 1, [MISSING; BLOCKS.pow(3)]);
        }
        for &index in held {
            let Placed { brick, place, .. } = &self.bricks[index];
            let (channel, Some(resident)) = (&view.channels[*place], pool.get(brick)) else { continue };
            let blocks = resident.summary.blocks();
            table.bricks[index + 1] = describe(self.sight, brick.key.node, resident, channel, &blocks);
            if let Some(peaks) = table.peaks.get_mut(index + 1) {
                *peaks = blocks.map(|block| channel.table.value(block.max));
            }
        }

        let mut bounds = [DVec3::INFINITY, DVec3::NEG_INFINITY];
        let mut drawn = vec![false; self.pages.len()];
        for page in pages.filter(|&page| self.pages[page].1) {
            let numbers = &table.pages[page * view.channels.len()..][..view.channels.len()];
            if numbers.iter().any(|&number| table.bricks[number as usize].occupancy != [0; 2]) {
                let [low, high] = self.sight.extent(self.pages[page].0);
                (drawn[page], bounds) = (true, [bounds[0].min(low), bounds[1].max(high)]);
            }
        }
        table.drawn_bounds = bounds.map(|corner| corner.as_vec3().to_array());
        let marked = |link: Link, branches: &[Branch]| {
            let draws = match link.is(Link::BRANCH) {
                true => branches[link.index()].children.iter().any(|child| child.is(Link::DRAWN)),
                false => link.is(Link::PAGE) && drawn[link.index()],
            };
            Link(link.0 & !Link::DRAWN | if draws { Link::DRAWN } else { 0 })
        };
        for index in 0..table.branches.len() {
            table.branches[index].children =
                table.branches[index].children.map(|link| marked(link, &table.branches));
        }
        table.root = marked(table.root, &table.branches);
        table.revise();
    }
}

/// Which of its parent's children `node` is, as [`Branch::children`] counts them.
fn octant(octree: &Octree, node: NodeId) -> usize {
    let halved = octree.halved(node.level + 1);
    (0..3).map(|a| usize::from(halved[2 - a] && node.index[2 - a] % 2 == 1) << a).sum()
}

fn describe(
    sight: &Sight,
    node: NodeId,
    resident: &Resident,
    channel: &ChannelView,
    blocks: &[ValueRange],
) -> PoolBrick {
    let (Resident { summary, slots, .. }, table) = (resident, &channel.table);
    if summary.range.is_empty() {
        return PoolBrick::ABSENT;
    }
    let (voxels, stride) = (sight.octree.voxels(node), sight.octree.stride(node.level));
    let cells: [usize; 3] = from_fn(|a| sight.octree.samples(node).shape()[2 - a] - 1);
    // The scale and offset that carry on one cell's mapping from voxels to samples.
    let map = |a: usize, cell: usize| {
        let start = voxels.start[2 - a] + cell * stride[2 - a];
        let length = (voxels.end[2 - a] - 1 - start).clamp(1, stride[2 - a]) as f64;
        [1.0 / length, cell as f64 - start as f64 / length].map(|v| v as f32)
    };
    let (first, last) = (from_fn(|a| map(a, 0)), from_fn(|a| map(a, cells[a].saturating_sub(1))));
    let part = |maps: [[f32; 2]; 3], part: usize| maps.map(|map| map[part]);
    let [gain, bias] = table.gain_and_bias(summary.map);
    let [min, max] = [summary.range.min, summary.range.max].map(|value| table.value(value));
    let only_looked_up = sight.halo.is_none() && sight.view.colour.is_none();
    let one_colour =
        only_looked_up && summary.encoding != Encoding::Masked && table.index(min) == table.index(max);
    let occupancy =
        blocks.iter().rev().fold(0u64, |bits, &block| bits << 1 | u64::from(channel.shows(block)));
    PoolBrick {
        scale: part(first, 0),
        offset: part(first, 1),
        last_scale: part(last, 0),
        last_offset: part(last, 1),
        gain,
        bias,
        min,
        max,
        cells: cells.map(|n| n as u32),
        encoding: if one_colour { Encoding::Constant } else { summary.encoding },
        slots: *slots,
        occupancy: [occupancy as u32, (occupancy >> 32) as u32],
    }
}
