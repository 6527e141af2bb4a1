//! A packet's way through the page table, a segment at a time.

use super::lanes::{Lanes, Mask, first_of};
use super::rays::Rays;
use crate::backend::{BLOCKS, Link, PageTable, View};
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

/// The part of a packet's rays that lies in one page.
pub(super) struct Segment<S: Simd> {
    pub page: usize,
    /// The page's lowest and highest corner.
    pub bounds: [[f32; 3]; 2],
    /// The number of each ray's first sample in it.
    pub first: Lanes<S>,
    /// Each ray's steps in it. The volume's far side may cut the last one short.
    pub steps: Lanes<S>,
}

/// A packet's progress through the pages that a pass draws, in sample numbers.
pub(super) struct Walk<S: Simd> {
    next: Lanes<S>,
    stop: Lanes<S>,
}

impl<S: Simd> Walk<S> {
    #[inline(always)]
    pub fn new(rays: &Rays<S>, table: &PageTable) -> Self {
        let [enter, leave] = rays.crossing(&table.drawn_bounds);
        // A step to spare at each end allows for rounding, and for a last sample that is clamped into the volume.
        let stop = (leave + 1.0).min(rays.length);
        Self {
            next: (enter - 1.0).floor().max(0.0),
            stop: stop.min(if table.root.is(Link::DRAWN) { f32::MAX } else { 0.0 }),
        }
    }

    /// Whether any ray has samples left.
    #[inline(always)]
    pub fn is_unfinished(&self) -> bool {
        self.next.simd_lt(self.stop).any_true()
    }

    /// Moves the `open` rays on to the next page that is drawn.
    #[simd]
    pub fn next_segment(
        &mut self,
        open: Mask<S>,
        rays: &Rays<S>,
        view: &View,
        table: &PageTable,
    ) -> Option<Segment<S>> {
        let per_leaf = view.blocks_per_cell / BLOCKS as f32;
        let eye_leaf = each!(a => (view.rays.viewpoint[a] * per_leaf).floor());
        loop {
            let first = self.next;
            let alive = open & first.simd_lt(self.stop);
            if !alive.any_true() {
                return None;
            }
            // Following the ray that has crossed the fewest faces lets the others wait for it, and enter a page together.
            let point = rays.at(first);
            let [x, y, z] = each!(a => ((point[a] * per_leaf).floor() - eye_leaf[a]).abs());
            let faces = alive.select(x + y + z, Lanes::splat(open.token(), f32::INFINITY));
            let lane = first_of(faces.simd_eq(faces.reduce_min()));
            let sample = first[lane];
            let origin = each!(a => rays.origin[a][lane]);
            let per_unit = each!(a => rays.per_unit[a][lane]);
            let (link, bounds) = table.find(
                Link::DRAWN,
                #[inline(always)]
                |a, split| (sample >= (split - origin[a]) * per_unit[a]) == (per_unit[a] > 0.0),
            );

            let [enter, leave] = rays.crossing(&bounds);
            let inside = alive & first.simd_ge(enter) & first.simd_lt(leave);
            self.next = inside.select(leave.ceil(), first);
            if link.is(Link::DRAWN) {
                let steps = self.next.min(rays.length) - first;
                let steps = inside.select(steps, Lanes::splat(open.token(), 0.0));
                return Some(Segment { page: link.index(), bounds, first, steps });
            }
        }
    }
}
