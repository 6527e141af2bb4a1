//! Moving samples between the levels of an octree.

use crate::{Brick, NodeId, Octree, Region, vectorized};
use std::array::from_fn;

/// One output sample along an axis, as a weighted sum of inputs. The first input is the nearest.
type Tap<const N: usize> = [(usize, f32); N];

/// Interpolates and low-passes bricks. It holds only buffers, so keep one for each thread.
///
/// In a `masked` brick, a result is missing or infinite if its nearest sample is; otherwise such samples get
/// no weight. Without `masked`, every sample must be finite.
#[derive(Default)]
pub struct Resampler {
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
        let taps = from_fn(|axis| region.range(axis).map(|sample| tap(axis, sample)).collect());
        self.filter(brick, masked, &taps, [2, 1, 0], out);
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
        let Self { passes: [first, second], weighted, weights } = self;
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
    vectorized(
        #[inline(always)]
        || {
            for (from, to) in blocks {
                if inner == 1 {
                    to.iter_mut()
                        .zip(taps)
                        .for_each(|(to, tap)| *to = sum::<N>(|i| from[tap[i].0] * tap[i].1));
                    continue;
                }
                for (to, &tap) in to.chunks_exact_mut(inner).zip(taps) {
                    let runs: [&[f32]; N] = from_fn(|i| &from[tap[i].0 * inner..][..to.len()]);
                    to.iter_mut().enumerate().for_each(|(at, to)| *to = sum::<N>(|i| runs[i][at] * tap[i].1));
                }
            }
        },
    );
}

#[inline(always)]
fn sum<const N: usize>(term: impl Fn(usize) -> f32) -> f32 {
    (1..N).fold(term(0), |sum, i| sum + term(i))
}
