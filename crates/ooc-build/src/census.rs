//! The range of a node, and which kinds of value it holds, by slice accumulation.

use crate::Accumulate;
use spt_core::{Sample, ValueRange, vectorized};
use spt_store::layout::{Classes, Node};
use std::ops::Range;

/// Takes the census of slices of `shape`, in which the nodes start at `corner`.
pub(crate) struct Census<T> {
    pub(crate) shape: [usize; 2],
    pub(crate) corner: [usize; 2],
    pub(crate) fill: Option<T>,
}

pub(crate) struct CensusPlane<T> {
    lows: Vec<T>,
    highs: Vec<T>,
    /// The classes that are not finite. It stays empty until one is seen, as in most volumes none is.
    special: Vec<u8>,
}

impl<T: Sample> Accumulate for Census<T> {
    type Slice<'a> = &'a [T];
    type Plane = CensusPlane<T>;
    type Total = Node;

    fn empty(&self) -> CensusPlane<T> {
        let len = self.shape[0] * self.shape[1];
        CensusPlane { lows: vec![T::MAX; len], highs: vec![T::MIN; len], special: Vec::new() }
    }

    fn add(&self, plane: &mut CensusPlane<T>, slice: &&[T]) {
        if !ValueRange::widen_each(&mut plane.lows, &mut plane.highs, slice, self.fill) {
            plane.special.resize(slice.len(), 0);
            let (pairs, fill) = (plane.special.iter_mut().zip(*slice), self.fill);
            vectorized(
                #[inline(always)]
                move || {
                    pairs.for_each(|(class, sample)| {
                        *class |= Classes::of(sample.unmasked(fill)).0 & !Classes::FINITE.0
                    })
                },
            );
        }
    }

    fn merge(&self, plane: &mut CensusPlane<T>, other: &CensusPlane<T>) {
        widen((&mut plane.lows, &mut plane.highs), (&other.lows, &other.highs));
        plane.special.resize(plane.special.len().max(other.special.len()), 0);
        plane.special.iter_mut().zip(&other.special).for_each(|(a, b)| *a |= b);
    }

    fn total(&self, plane: &CensusPlane<T>, rows: Range<usize>, columns: Range<usize>) -> Node {
        let (mut node, mut lows, mut highs) =
            (Node::EMPTY, vec![T::MAX; columns.len()], vec![T::MIN; columns.len()]);
        for first in rows.map(|y| (self.corner[0] + y) * self.shape[1] + self.corner[1] + columns.start) {
            let row = first..first + columns.len();
            widen((&mut lows, &mut highs), (&plane.lows[row.clone()], &plane.highs[row.clone()]));
            node.classes.0 = plane
                .special
                .get(row)
                .unwrap_or_default()
                .iter()
                .fold(node.classes.0, |all, class| all | class);
        }
        node.range = ValueRange::between(&lows, &highs);
        if !node.range.is_empty() {
            node.classes = node.classes.union(Classes::FINITE);
        }
        node
    }
}

fn widen<T: Sample>((lows, highs): (&mut [T], &mut [T]), others: (&[T], &[T])) {
    lows.iter_mut().zip(others.0).for_each(|(a, &b)| *a = a.ordered(b)[0]);
    highs.iter_mut().zip(others.1).for_each(|(a, &b)| *a = a.ordered(b)[1]);
}
