//! What each thread of a build works with, and what it hands back.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;
use spt_codec::{Base, Encoder, RefinementLayer};
use spt_core::{Brick, ReadError, Resampler, Tally, ValueMap, ValueRange, Voxels};
use spt_store::layout::{BrickReader, Node};
use std::sync::atomic::{AtomicUsize, Ordering};

#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) encoder: Encoder,
    pub(crate) reader: BrickReader,
    pub(crate) resampler: Resampler,
    pub(crate) bricks: [Brick; 3],
    /// The samples of the leaf in hand.
    pub(crate) leaf: Option<Voxels>,
    /// Low-passed bricks that have been stored, to be filled again.
    pub(crate) spare: Vec<Brick>,
    /// Of the voxels that this thread has seen since they were last collected.
    pub(crate) tally: Option<Tally>,
}

/// Does `work` on each of `tasks`, on one thread for each workspace, and returns the results in order.
pub(crate) fn map_in_order<T: Sync, R: Send>(
    workspaces: &mut [Workspace],
    tasks: &[T],
    work: impl Fn(&T, &mut Workspace) -> Result<R, ReadError> + Sync,
) -> Result<Vec<R>, ReadError> {
    let (next, threads) = (AtomicUsize::new(0), workspaces.len().min(tasks.len()));
    let drain = |workspace: &mut Workspace| {
        let indices =
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|&i| i < tasks.len());
        indices.map(|i| (i, work(&tasks[i], workspace))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = workspaces[..threads].par_iter_mut().flat_map_iter(drain).collect();
    results.sort_unstable_by_key(|&(i, _)| i);
    results.into_iter().map(|(_, result)| result).collect()
}

/// A node whose bricks are still to be written.
pub(crate) struct Encoded {
    pub(crate) node: Node,
    /// Takes the place of the node's base, if it is there.
    pub(crate) base: Option<Base>,
    pub(crate) refinement: Option<RefinementLayer>,
}

impl From<Node> for Encoded {
    fn from(node: Node) -> Self {
        Self { node, base: None, refinement: None }
    }
}

/// The largest difference between two runs of values. Those that are missing or infinite alike have none.
pub(crate) fn largest_gap(a: &[f32], b: &[f32]) -> f32 {
    dispatch!(Level::new(), simd => largest_gap_on(simd, a, b))
}

#[simd]
fn largest_gap_on<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), mut widest) = (a.as_chunks(), b.as_chunks(), f32x16::splat(simd, 0.0));
    for (a, b) in a.iter().zip(b) {
        let gaps = (f32x16::load_array_ref(simd, a) - f32x16::load_array_ref(simd, b)).abs();
        widest = gaps.simd_gt(widest).select(gaps, widest);
    }
    a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).abs()).fold(widest.reduce_max(), f32::max)
}

/// A gap between values in `range`, measured in `map`, as a bound in stored units.
///
/// It allows for each rounding on the way: to `f32`, between maps, and in interpolating here and in a reader.
pub(crate) fn bound_of_gap(gap: f32, map: ValueMap, range: ValueRange) -> f64 {
    let reach = (range.max - map.origin).abs().max((range.min - map.origin).abs());
    let rounding = 16.0 * f64::from(f32::EPSILON) * reach + 4.0 * f64::EPSILON * range.magnitude();
    (f64::from(gap) + 8.0 * f64::from(f32::from_bits(1))) * map.scale + rounding
}
