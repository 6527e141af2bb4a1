//! The volume as a packet sees it: values, gradients and empty space.

use super::lookup::warped;
use super::rays::{Rays, Span, first_of, whole, within};
use super::trilinear::{Located, Placement, beside, has_neighbours_to_hand, sample};
use super::{Lanes, Mask, Triple};
use crate::backend::{BLOCKS, Encoding, Lighting, Link, MIDWAY, MISSING, PageTable, PoolBrick, View};
use fearless_simd::{Simd, prelude::*, u32x16};
use fearless_simd_macros::simd;

/// The most samples of each ray that go through a stage together.
pub(super) const BATCH: usize = 8;

pub(super) struct Field<'a, S: Simd> {
    pub view: &'a View,
    pub table: &'a PageTable,
    slots: &'a [Vec<u16>],
    /// Whether a point of grid space is the position among voxels to sample.
    is_direct: bool,
    voxels: [Triple<S>; BATCH],
    beside: [[Lanes<S>; 2]; 3],
    located: Located<S>,
    /// The brick in which `voxels` have been located.
    located_in: Option<&'a PoolBrick>,
}

impl<'a, S: Simd> Field<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, view: &'a View, table: &'a PageTable, slots: &'a [Vec<u16>]) -> Self {
        let (voxels, located) = ([[Lanes::splat(simd, 0.0); 3]; BATCH], Located::new(simd));
        let is_direct = !view.is_nearest && view.axis_maps.iter().all(Option::is_none);
        Self {
            view,
            table,
            slots,
            is_direct,
            voxels,
            beside: [[voxels[0][0]; 2]; 3],
            located,
            located_in: None,
        }
    }

    /// The index of the brick that a channel has in `page`.
    #[inline(always)]
    pub fn brick_index(&self, page: usize, channel: usize) -> usize {
        self.table.pages[page * self.view.channels.len() + channel] as usize
    }

    #[inline(always)]
    pub fn brick(&self, page: usize, channel: usize) -> &'a PoolBrick {
        &self.table.bricks[self.brick_index(page, channel)]
    }

    #[inline(always)]
    fn voxel(&self, point: Triple<S>) -> Triple<S> {
        if self.is_direct {
            return point;
        }
        let voxel = each!(a => match &self.view.axis_maps[a] {
            Some(warp) => warped(point[a], warp),
            None => point[a],
        });
        if self.view.is_nearest { each!(a => (voxel[a] + (1.0 - MIDWAY)).floor()) } else { voxel }
    }

    /// The lanes of `point` that lie in one of the blocks of `brick` that `occupancy` marks.
    #[inline(always)]
    pub fn occupied(&self, brick: &PoolBrick, occupancy: [u32; 2], point: Triple<S>) -> Mask<S> {
        let local = Placement::new(brick).apply(&self.voxel(point));
        let [x, y, z] = each!(a => (local[a] * self.view.blocks_per_cell).floor());
        let block = z.mul_add(BLOCKS as f32, y).mul_add(BLOCKS as f32, x);
        let [low, high] = each!(word in [0, 1] => u32x16::splat(block.token(), occupancy[word]));
        (block.simd_lt(32.0).select(low, high) >> (whole(block) & 31) & 1).simd_eq(1)
    }

    /// Makes `count` samples of each ray, from number `first` on, the ones that [`Field::read`] takes.
    #[inline(always)]
    pub fn aim(&mut self, rays: &Rays<S>, first: Lanes<S>, count: usize) {
        self.located_in = None;
        for row in 0..count {
            self.voxels[row] = self.voxel(rays.at(first + row as f32));
        }
    }

    /// Fills `values` from `brick`.
    #[inline(always)]
    pub fn read(&mut self, simd: S, brick: &'a PoolBrick, values: &mut [Lanes<S>]) {
        if brick.encoding == Encoding::Constant {
            return values.fill(Lanes::splat(simd, brick.min));
        }
        // Channels mostly have bricks of the same node.
        if !self
            .located_in
            .replace(brick)
            .is_some_and(|other| (other.offset, other.scale) == (brick.offset, brick.scale))
        {
            self.located.find(simd, brick, &self.voxels[..values.len()]);
        }
        sample(simd, brick, self.slots, &self.located, values);
    }

    /// Fills the `lanes` of `values` from a channel at `points`, which are mostly in the page of `span`.
    #[simd]
    pub fn probe(
        &mut self,
        lanes: Mask<S>,
        span: &Span<S>,
        channel: usize,
        points: &[Triple<S>],
        values: &mut [Lanes<S>],
    ) {
        self.located_in = None;
        for (row, &point) in points.iter().enumerate() {
            self.voxels[row] = self.voxel(point);
        }
        self.read(lanes.token(), self.brick(span.page, channel), values);
        for (point, value) in points.iter().zip(values) {
            let strays = lanes & !within(point, &span.bounds);
            if strays.any_true() {
                *value = strays.select(self.anywhere(strays, channel, point, 0), *value);
            }
        }
    }

    /// A channel's values at the `lanes` of `point`, in whichever pages with `flags` they lie. The rest are missing.
    #[simd]
    pub fn anywhere(&mut self, lanes: Mask<S>, channel: usize, point: &Triple<S>, flags: u32) -> Lanes<S> {
        let (mut left, mut value) = (lanes, Lanes::splat(lanes.token(), MISSING));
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
                let mut found = [value];
                self.located_in = None;
                self.read(lanes.token(), self.brick(link.index(), channel), &mut found);
                value = inside.select(found[0], value);
            }
            left &= !inside;
        }
        value
    }

    /// A channel's gradient at the `lanes` of `point`, where its value is `centre`. It is finite in the others.
    #[inline(always)]
    pub fn gradient(
        &mut self,
        lanes: Mask<S>,
        span: &Span<S>,
        channel: usize,
        point: Triple<S>,
        centre: Lanes<S>,
    ) -> Triple<S> {
        let brick = self.brick(span.page, channel);
        if !(self.is_direct && has_neighbours_to_hand(brick)) {
            let inner = each!(side in [0, 1] => each!(a => span.bounds[side][a] + [1.0, -1.0][side]));
            if brick.encoding == Encoding::Constant && !(lanes & !within(&point, &inner)).any_true() {
                return [Lanes::splat(lanes.token(), 0.0); 3];
            }
            return self.gradient_anywhere(lanes, span, channel, &point, centre);
        }
        let local = each!(a => point[a] + brick.offset[a]);
        beside(lanes.token(), lanes, brick, self.slots, &local, &mut self.beside);
        let ends = each!(a => brick.cells[a] as f32);
        let [x, y, z] = each!(a => local[a].simd_ge(1.0) & local[a].simd_lt(ends[a] - 1.0));
        if !(lanes & !(x & y & z)).any_true() {
            return each!(a => (self.beside[a][1] - self.beside[a][0]) * (0.5 * brick.gain));
        }
        if (lanes & !within(&local, &[[0.0; 3], each!(a => ends[a].next_up())])).any_true() {
            return self.gradient_anywhere(lanes, span, channel, &point, centre);
        }
        each!(a => {
            let [mut before, mut after] = each!(side in [0, 1] => self.beside[a][side].mul_add(brick.gain, brick.bias));
            if (lanes & ![x, y, z][a]).any_true() {
                let ([low, high], mut places) = (self.view.bounds, [point; 2]);
                (places[0][a], places[1][a]) = ((point[a] - 1.0).max(low[a]), (point[a] + 1.0).min(high[a]));
                let strays = [lanes & local[a].simd_lt(1.0), lanes & local[a].simd_ge(ends[a] - 1.0)];
                [before, after] = each!(side in [0, 1] => match strays[side].any_true() {
                    true => strays[side].select(self.anywhere(strays[side], channel, &places[side], 0), [before, after][side]),
                    false => [before, after][side],
                });
                slope(lanes, [places[0][a], point[a], places[1][a]], [before, centre, after])
            } else {
                (after - before) * 0.5
            }
        })
    }

    /// As [`Field::gradient`], in any brick.
    #[simd]
    fn gradient_anywhere(
        &mut self,
        lanes: Mask<S>,
        span: &Span<S>,
        channel: usize,
        point: &Triple<S>,
        centre: Lanes<S>,
    ) -> Triple<S> {
        let [low, high] = self.view.bounds;
        let point = each!(a => point[a].max(low[a]).min(high[a]));
        let (mut around, mut values) = ([point; 6], [centre; 6]);
        for a in 0..3 {
            around[2 * a][a] = (point[a] - 1.0).max(low[a]);
            around[2 * a + 1][a] = (point[a] + 1.0).min(high[a]);
        }
        self.probe(lanes, span, channel, &around, &mut values);
        each!(a => slope(lanes, [around[2 * a][a], point[a], around[2 * a + 1][a]], [values[2 * a], centre, values[2 * a + 1]]))
    }
}

/// The slope across three `places`. Where an outer one's value is missing, the middle one stands in for it.
#[inline(always)]
fn slope<S: Simd>(lanes: Mask<S>, places: Triple<S>, values: Triple<S>) -> Lanes<S> {
    let [(from, first), (to, second)] = each!(side in [0, 2] => {
        let known = lanes & values[side].simd_gt(MISSING);
        (known.select(places[side], places[1]), known.select(values[side], values[1]))
    });
    (second - first) / (to - from).max(1e-3)
}

/// `rgba`, whose colour is multiplied by its opacity, as [`Lighting`] lights it.
#[inline(always)]
pub(super) fn lit<S: Simd>(lighting: &Lighting, gradient: Triple<S>, rgba: [Lanes<S>; 4]) -> [Lanes<S>; 4] {
    let [x, y, z] = lighting.to_camera;
    let g = each!(a => dot(gradient, [x[a], y[a], z[a]]).max(-1e15).min(1e15));
    let squared = g[0].mul_add(g[0], g[1].mul_add(g[1], g[2] * g[2]));
    let (per_length, strength) = (squared.max(1e-12).sqrt().recip(), squared / (squared + 1.0));
    let diffuse = (dot(g, Lighting::LIGHT) * per_length).abs().mul_add(Lighting::DIFFUSE, Lighting::AMBIENT);
    // The floor keeps the powers clear of denormal numbers, which are slow.
    let mut highlight = (dot(g, Lighting::HALFWAY) * per_length).abs().max(0.5);
    for _ in 0..5 {
        highlight *= highlight;
    }
    let (gain, gloss) =
        ((diffuse - 1.0).mul_add(strength, 1.0), highlight * strength * rgba[3] * Lighting::SPECULAR);
    let [r, g, b] = each!(c => rgba[c].mul_add(gain, gloss));
    [r, g, b, rgba[3]]
}

#[inline(always)]
pub(super) fn dot<S: Simd>(a: Triple<S>, b: [f32; 3]) -> Lanes<S> {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}
