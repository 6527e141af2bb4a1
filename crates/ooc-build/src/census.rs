//! The range of a node, and which kinds of value it holds, by slice accumulation.

use crate::Accumulate;
use ndarray::ArrayView2;
use spt_core::{Sample, ValueRange, vectorized};
use spt_store::layout::{Classes, Node};
use std::ops::Range;

/// Takes the census of slices of `shape`.
pub(crate) struct Census<T> {
    pub(crate) shape: [usize; 2],
    pub(crate) fill: Option<T>,
}

pub(crate) struct CensusPlane<T> {
    lows: Vec<T>,
    highs: Vec<T>,
    /// The classes that are not finite. It stays empty until one is seen, as in most volumes none is.
    special: Vec<u8>,
}

impl<T: Sample> Accumulate for Census<T> {
    type Slice<'a> = ArrayView2<'a, T>;
    type Plane = CensusPlane<T>;
    type Total = Node;

    fn empty(&self) -> CensusPlane<T> {
        let len = self.shape[0] * self.shape[1];
        CensusPlane { lows: vec![T::MAX; len], highs: vec![T::MIN; len], special: Vec::new() }
    }

    fn add(&self, plane: &mut CensusPlane<T>, slice: &ArrayView2<'_, T>) {
        let (width, fill) = (self.shape[1], self.fill);
        let rows = || slice.rows().into_iter().map(|row| row.to_slice().expect("contiguous rows"));
        vectorized(
            #[inline(always)]
            || {
                let mut all_valid = true;
                for ((lows, highs), row) in
                    plane.lows.chunks_exact_mut(width).zip(plane.highs.chunks_exact_mut(width)).zip(rows())
                {
                    all_valid &= ValueRange::widen_each(lows, highs, row, fill);
                }
                if !all_valid {
                    plane.special.resize(plane.lows.len(), 0);
                    for (classes, row) in plane.special.chunks_exact_mut(width).zip(rows()) {
                        let special = |sample: &T| Classes::of(sample.unmasked(fill)).0 & !Classes::FINITE.0;
                        classes.iter_mut().zip(row).for_each(|(class, sample)| *class |= special(sample));
                    }
                }
            },
        );
    }

    fn merge(&self, plane: &mut CensusPlane<T>, other: &CensusPlane<T>) {
        plane.lows.iter_mut().zip(&other.lows).for_each(|(a, &b)| *a = if b < *a { b } else { *a });
        plane.highs.iter_mut().zip(&other.highs).for_each(|(a, &b)| *a = if b > *a { b } else { *a });
        plane.special.resize(plane.special.len().max(other.special.len()), 0);
        plane.special.iter_mut().zip(&other.special).for_each(|(a, b)| *a |= b);
    }

    fn total(&self, plane: &CensusPlane<T>, rows: Range<usize>, columns: Range<usize>) -> Node {
        let mut node = Node::EMPTY;
        for row in rows.map(|y| y * self.shape[1] + columns.start..y * self.shape[1] + columns.end) {
            node.range =
                node.range.union(ValueRange::between(&plane.lows[row.clone()], &plane.highs[row.clone()]));
            node.classes.0 = plane
                .special
                .get(row)
                .unwrap_or_default()
                .iter()
                .fold(node.classes.0, |all, class| all | class);
        }
        if !node.range.is_empty() {
            node.classes = node.classes.union(Classes::FINITE);
        }
        node
    }
}
