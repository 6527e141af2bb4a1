//! Boxes of voxels.

use ndarray::{Ix3, SliceInfo, SliceInfoElem, s};
use std::array::from_fn;
use std::fmt;
use std::ops::Range;

/// A half-open box of indices. Like every index triple here, it is in z, y, x order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    /// The first index inside.
    pub start: [usize; 3],
    /// The first index past it, on each axis.
    pub end: [usize; 3],
}

impl Region {
    /// The box with these ranges.
    pub fn new(z: Range<usize>, y: Range<usize>, x: Range<usize>) -> Self {
        Self { start: [z.start, y.start, x.start], end: [z.end, y.end, x.end] }
    }

    /// The whole of a grid of `shape`.
    pub fn whole(shape: [usize; 3]) -> Self {
        Self { start: [0; 3], end: shape }
    }

    /// Its range along one axis.
    pub fn range(&self, axis: usize) -> Range<usize> {
        self.start[axis]..self.end[axis]
    }

    /// The same box with another range along one axis.
    #[must_use]
    pub fn with_range(mut self, axis: usize, range: Range<usize>) -> Self {
        (self.start[axis], self.end[axis]) = (range.start, range.end);
        self
    }

    /// Its size along each axis.
    pub fn shape(&self) -> [usize; 3] {
        from_fn(|a| self.end[a].saturating_sub(self.start[a]))
    }

    /// The number of voxels inside.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether it holds no voxel.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// Whether all of `other` is inside.
    pub fn contains(&self, other: &Self) -> bool {
        (0..3).all(|a| self.start[a] <= other.start[a] && other.end[a] <= self.end[a])
    }

    /// What both boxes hold, which may be nothing.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let start = from_fn(|a| self.start[a].max(other.start[a]));
        Self { start, end: from_fn(|a| self.end[a].min(other.end[a]).max(start[a])) }
    }

    /// The smallest box that holds both.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        Self {
            start: from_fn(|a| self.start[a].min(other.start[a])),
            end: from_fn(|a| self.end[a].max(other.end[a])),
        }
    }

    /// This box counted from the corner of `outer`, which must contain it.
    #[must_use]
    pub fn relative_to(&self, outer: &Self) -> Self {
        Self {
            start: from_fn(|a| self.start[a] - outer.start[a]),
            end: from_fn(|a| self.end[a] - outer.start[a]),
        }
    }

    /// The argument that makes ndarray's `slice` pick this box.
    pub fn slice(&self) -> SliceInfo<[SliceInfoElem; 3], Ix3, Ix3> {
        s![self.range(0), self.range(1), self.range(2)]
    }

    /// Every index inside, x fastest.
    pub fn indices(self) -> impl Iterator<Item = [usize; 3]> {
        self.range(0)
            .flat_map(move |z| self.range(1).flat_map(move |y| self.range(2).map(move |x| [z, y, x])))
    }

    /// This box cut wherever an index is a multiple of `tile`, x fastest.
    pub fn tiles(self, tile: [usize; 3]) -> impl Iterator<Item = Self> {
        let tiles = Self {
            start: from_fn(|a| self.start[a] / tile[a]),
            end: from_fn(|a| self.end[a].div_ceil(tile[a])),
        };
        let cell = move |i: [usize; 3]| Self {
            start: from_fn(|a| i[a] * tile[a]),
            end: from_fn(|a| (i[a] + 1) * tile[a]),
        };
        tiles.indices().map(move |i| cell(i).intersection(&self)).filter(|part| !part.is_empty())
    }

    /// This box in pieces of at most `limit` voxels that follow one another in memory order: slabs of
    /// whole slices if a slice fits, else runs of rows, else parts of a row.
    pub fn runs(self, limit: usize) -> impl Iterator<Item = Self> {
        let [_, ny, nx] = self.shape().map(|n| n.max(1));
        let tile = [limit / (ny * nx), (limit / nx).min(ny), limit.min(nx)].map(|n| n.max(1));
        Self::whole(self.shape()).tiles(tile).map(move |piece| Self {
            start: from_fn(|a| piece.start[a] + self.start[a]),
            end: from_fn(|a| piece.end[a] + self.start[a]),
        })
    }
}

/// Prints as `Z0:Z1,Y0:Y1,X0:X1`.
impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([z0, y0, x0], [z1, y1, x1]) = (self.start, self.end);
        write!(f, "{z0}:{z1},{y0}:{y1},{x0}:{x1}")
    }
}
