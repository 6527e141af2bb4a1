//! Crossing a tree in the longest strides that it allows: hierarchical DDA.

use crate::layout::cell;
use crate::{ColourRange, Cursor, WaveTree};
use spt_core::{ReadError, Region};
use std::array::from_fn;
use std::ops::Range;

/// The box of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Span {
    /// The finest voxels beneath it.
    pub voxels: Region,
    /// Their colours, on every level.
    pub range: ColourRange,
    /// Whether the caller said that a node of that range needs no closer look.
    pub is_skipped: bool,
}

/// The part of a ray that lies in one [`Span`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Segment {
    /// From where it enters to where it leaves, in lengths of the ray's direction.
    pub along: Range<f64>,
    /// What it crosses.
    pub span: Span,
}

impl Cursor<'_> {
    /// The largest node that `skip` accepts around the finest voxel at `index`, or else its node on `level`.
    ///
    /// `skip` must accept any range inside one that it accepts, as a test for uniform or transparent space does.
    ///
    /// # Errors
    /// If there is no such voxel or level, or the index cannot be read.
    pub fn span(
        &mut self,
        level: usize,
        index: [usize; 3],
        skip: impl Fn(ColourRange) -> bool,
    ) -> Result<Span, ReadError> {
        let tree = self.tree;
        tree.check_voxel(0, index).and_then(|()| tree.check_voxel(level, [0; 3]))?;
        let mut around = |level: usize| {
            let size = tree.levels()[level].scale.map(|scale| scale * tree.0.index.layout.side);
            let place = from_fn(|a| index[a] / size[a]);
            let range = self.node(level, place)?.range();
            Ok::<_, ReadError>(Span {
                voxels: cell(place, size, tree.info().shape),
                range,
                is_skipped: skip(range),
            })
        };
        let mut span = around(level)?;
        for above in level + 1..if span.is_skipped { tree.levels().len() } else { 0 } {
            match around(above)? {
                larger if larger.is_skipped => span = larger,
                _ => break,
            }
        }
        Ok(span)
    }
}

/// The [`Segment`]s of a straight ray, in order and with no gaps.
pub struct Segments<'a, F> {
    cursor: Cursor<'a>,
    skip: F,
    origin: [f64; 3],
    direction: [f64; 3],
    /// How far the ray has come, and the voxel that it is entering.
    next: Option<(f64, [usize; 3])>,
}

impl WaveTree {
    /// Follows the ray from `origin` through the finest nodes, and through the largest that `skip` accepts.
    ///
    /// Positions are in voxels, and voxel `i` reaches from `i - 0.5` to `i + 0.5`. See [`Cursor::span`] for `skip`.
    pub fn segments<F: Fn(ColourRange) -> bool>(
        &self,
        origin: [f64; 3],
        direction: [f64; 3],
        skip: F,
    ) -> Segments<'_, F> {
        let mut ray = Segments { cursor: self.cursor(), skip, origin, direction, next: None };
        let whole = self.info().region();
        let crossings: [[f64; 2]; 3] = from_fn(|a| ray.crossing(whole, a));
        let enter = crossings.iter().fold(0.0, |latest: f64, [enter, _]| latest.max(*enter));
        let is_ray = origin.iter().chain(&direction).all(|v| v.is_finite()) && direction != [0.0; 3];
        ray.next = (is_ray && crossings.iter().all(|[_, leave]| enter < *leave))
            .then(|| (enter, ray.voxel_at(enter, whole)));
        ray
    }
}

impl<F> Segments<'_, F> {
    /// Where the ray enters and leaves the range of `voxels` along an axis.
    fn crossing(&self, voxels: Region, axis: usize) -> [f64; 2] {
        let [low, high] =
            [voxels.start[axis], voxels.end[axis]].map(|face| face as f64 - 0.5 - self.origin[axis]);
        match self.direction[axis] {
            0.0 if low <= 0.0 && high > 0.0 => [f64::NEG_INFINITY, f64::INFINITY],
            0.0 => [f64::INFINITY, f64::NEG_INFINITY],
            rate => [(low / rate).min(high / rate), (low / rate).max(high / rate)],
        }
    }

    fn voxel_at(&self, along: f64, within: Region) -> [usize; 3] {
        let nearest = |a: usize| (self.origin[a] + along * self.direction[a] + 0.5) as usize;
        from_fn(|a| nearest(a).clamp(within.start[a], within.end[a] - 1))
    }
}

impl<F: Fn(ColourRange) -> bool> Iterator for Segments<'_, F> {
    type Item = Result<Segment, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let (enter, index) = self.next.take()?;
        Some(self.cursor.span(0, index, &self.skip).map(|span| {
            let leaves: [f64; 3] = from_fn(|a| self.crossing(span.voxels, a)[1]);
            let axis = (0..3).fold(0, |first, a| if leaves[a] < leaves[first] { a } else { first });
            // Stepping in whole numbers, and never back, gets past every box whatever the rounding.
            let leave = leaves[axis].max(enter);
            let mut ahead = span.voxels;
            for (a, &index) in index.iter().enumerate() {
                if self.direction[a] < 0.0 { ahead.end[a] = index + 1 } else { ahead.start[a] = index }
            }
            let mut beyond = self.voxel_at(leave, ahead);
            beyond[axis] = match self.direction[axis] > 0.0 {
                true => span.voxels.end[axis],
                false => span.voxels.start[axis].wrapping_sub(1),
            };
            self.next = (beyond[axis] < self.cursor.tree.info().shape[axis]).then_some((leave, beyond));
            Segment { along: enter..leave, span }
        }))
    }
}
