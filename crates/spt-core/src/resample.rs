//! Moving samples between the levels of an octree.

use crate::{Brick, NodeId, Octree, Region, copy_rows, overlapping_starts};
use fearless_simd::{Level, dispatch, f32x8, f32x16, prelude::*};
use fearless_simd_macros::simd;
use std::array::from_fn;

const LANES: usize = 16;

/// One output sample along an axis, as a weighted sum of inputs. The first input is the nearest.
type Tap<const N: usize> = [(usize, f32); N];

/// Interpolates and low-passes bricks. It holds only buffers, so keep one for each thread.
///
/// In a `masked` brick, a result is missing or infinite if its nearest sample is; otherwise such samples get
/// no weight. Without `masked`, every sample must be finite.
#[derive(Default)]
pub struct Resampler {
    cropped: Brick,
    passes: [Brick; 2],
    weighted: Brick,
    weights: Brick,
}

impl Resampler {
    /// Interpolates the `brick` of `node` trilinearly at the samples `region` of `level`, which lie inside it.
    pub fn interpolate(
        &mut self,
        octree: &Octree,
        (node, brick): (NodeId, &Brick),
        masked: bool,
        (level, region): (u8, Region),
        out: &mut Brick,
    ) {
        let own = octree.samples(node);
        let tap = |axis: usize, sample: usize| -> Tap<2> {
            let voxel = octree.voxel_of(level, axis, sample);
            let before = voxel / octree.stride(node.level)[axis];
            let after = (before + 1).min(own.end[axis] - 1);
            let [from, to] = [before, after].map(|index| octree.voxel_of(node.level, axis, index));
            let along = (voxel - from) as f32 / (to - from).max(1) as f32;
            let ends = [(before - own.start[axis], 1.0 - along), (after - own.start[axis], along)];
            if along > 0.5 { [ends[1], ends[0]] } else { ends }
        };
        let mut taps: [Vec<_>; 3] =
            from_fn(|axis| region.range(axis).map(|sample| tap(axis, sample)).collect());
        let mut used = Region::default();
        for (axis, taps) in taps.iter_mut().enumerate() {
            let indices = || taps.as_flattened().iter().map(|&(index, _)| index);
            used = used
                .with_range(axis, indices().min().unwrap_or(0)..indices().max().map_or(0, |last| last + 1));
            taps.as_flattened_mut().iter_mut().for_each(|(index, _)| *index -= used.start[axis]);
        }
        let mut cropped = std::mem::take(&mut self.cropped);
        copy_rows(brick.view().slice_move(used.slice()), cropped.reset(used.shape(), brick.map));
        self.filter(&cropped, masked, &taps, [2, 1, 0], out);
        self.cropped = cropped;
    }

    /// The samples of the level beneath `node` that [`Resampler::low_pass`] needs.
    pub fn footprint(octree: &Octree, node: NodeId) -> Region {
        let (own, halved, fine) =
            (octree.samples(node), octree.halved(node.level), octree.level_shape(node.level - 1));
        Region {
            start: from_fn(|a| if halved[a] { (2 * own.start[a]).saturating_sub(1) } else { own.start[a] }),
            end: from_fn(|a| if halved[a] { (2 * own.end[a]).min(fine[a]) } else { own.end[a] }),
        }
    }

    /// Makes the brick of `node` from `fine`, its [`Resampler::footprint`], with the filter (1, 2, 1) / 4.
    ///
    /// The samples at the ends of an axis are not filtered along it, which keeps slopes as they are.
    pub fn low_pass(&mut self, octree: &Octree, node: NodeId, fine: &Brick, masked: bool, out: &mut Brick) {
        let (footprint, halved) = (Self::footprint(octree, node), octree.halved(node.level));
        let last = octree.level_shape(node.level - 1).map(|n| n - 1);
        let tap = |axis: usize, sample: usize| -> Tap<3> {
            let centre = (sample << u8::from(halved[axis])).min(last[axis]);
            let reach = usize::from(halved[axis] && 0 < centre && centre < last[axis]);
            let at = centre - footprint.start[axis];
            [(at, 0.5), (at - reach, 0.25), (at + reach, 0.25)]
        };
        let taps = from_fn(|axis| octree.samples(node).range(axis).map(|sample| tap(axis, sample)).collect());
        self.filter(fine, masked, &taps, [0, 1, 2], out);
    }

    /// Filters along each axis in `order`, which is best with x, the dearest, where the samples are fewest.
    fn filter<const N: usize>(
        &mut self,
        input: &Brick,
        masked: bool,
        taps: &[Vec<Tap<N>>; 3],
        order: [usize; 3],
        out: &mut Brick,
    ) {
        let Self { passes: [first, second], weighted, weights, .. } = self;
        let mut separable = |input: &Brick, out: &mut Brick| {
            filter_axis(input, order[0], &taps[order[0]], first);
            filter_axis(first, order[1], &taps[order[1]], second);
            filter_axis(second, order[2], &taps[order[2]], out);
        };
        if !masked {
            return separable(input, out);
        }
        let mut filter_finite = |finite: fn(f32) -> f32, out: &mut Brick| {
            let pairs = weighted.reset(input.shape(), input.map).iter_mut().zip(input.values());
            pairs.for_each(|(to, &from)| *to = if from.is_finite() { finite(from) } else { 0.0 });
            separable(weighted, out);
        };
        filter_finite(|_| 1.0, weights);
        filter_finite(|value| value, out);
        let (input, weights) = (input.view(), weights.view());
        for ((z, y, x), value) in out.view_mut().indexed_iter_mut() {
            let nearest = input[[taps[0][z][0].0, taps[1][y][0].0, taps[2][x][0].0]];
            *value = if nearest.is_finite() {
                (*value / weights[[z, y, x]]).clamp(f32::MIN, f32::MAX)
            } else {
                nearest
            };
        }
    }
}

fn filter_axis<const N: usize>(input: &Brick, axis: usize, taps: &[Tap<N>], out: &mut Brick) {
    let (mut shape, inner) = (input.shape(), input.shape()[axis + 1..].iter().product::<usize>());
    let len = std::mem::replace(&mut shape[axis], taps.len());
    let outputs = out.reset(shape, input.map).chunks_exact_mut(taps.len() * inner);
    let blocks = input.values().chunks_exact(len * inner).zip(outputs);
    dispatch!(Level::new(), simd => match inner {
        1 => filter_rows(simd, blocks, taps),
        _ => blend_runs(simd, blocks, taps, inner),
    });
}

/// Filters across runs of `len` samples, which are whole rows or slices.
#[simd]
fn blend_runs<'a, S: Simd, const N: usize>(
    simd: S,
    blocks: impl Iterator<Item = (&'a [f32], &'a mut [f32])>,
    taps: &[Tap<N>],
    len: usize,
) {
    for (from, to) in blocks {
        for (to, tap) in to.chunks_exact_mut(len).zip(taps) {
            let runs: [&[f32]; N] = from_fn(|i| &from[tap[i].0 * len..][..len]);
            if len < LANES {
                to.iter_mut().enumerate().for_each(|(at, to)| *to = sum::<_, N>(|i| runs[i][at] * tap[i].1));
                continue;
            }
            for at in overlapping_starts(len, LANES) {
                let blended = sum::<_, N>(
                    #[inline(always)]
                    |i| f32x16::from_slice(simd, &runs[i][at..at + LANES]) * tap[i].1,
                );
                blended.store_slice(&mut to[at..at + LANES]);
            }
        }
    }
}

/// Filters along rows.
#[simd]
fn filter_rows<'a, S: Simd, const N: usize>(
    simd: S,
    rows: impl Iterator<Item = (&'a [f32], &'a mut [f32])>,
    taps: &[Tap<N>],
) {
    // Going down one level, samples and midpoints take turns, which is worth doing in vectors.
    let is_doubling = |&(i, tap): &(usize, &Tap<N>)| {
        tap[..] == [(i / 2, 1.0 - 0.5 * (i % 2) as f32), (i / 2 + 1, 0.5 * (i % 2) as f32)]
    };
    let doubled = taps.iter().enumerate().take_while(is_doubling).count() / LANES * LANES;
    for (from, to) in rows {
        for (block, to) in to[..doubled].chunks_exact_mut(LANES).enumerate() {
            let from = &from[block * LANES / 2..][..=LANES / 2];
            let (near, next) =
                (f32x8::from_slice(simd, &from[..LANES / 2]), f32x8::from_slice(simd, &from[1..]));
            let (low, high) = near.interleave(near * 0.5 + next * 0.5);
            low.combine(high).store_slice(to);
        }
        to.iter_mut()
            .zip(taps)
            .skip(doubled)
            .for_each(|(to, tap)| *to = sum::<_, N>(|i| from[tap[i].0] * tap[i].1));
    }
}

#[inline(always)]
fn sum<T: std::ops::Add<Output = T>, const N: usize>(term: impl Fn(usize) -> T) -> T {
    let mut sum = term(0);
    for i in 1..N {
        sum = sum + term(i);
    }
    sum
}
