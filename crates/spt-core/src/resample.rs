//! Moving samples between the levels of an octree.

use crate::{Brick, NodeId, Octree, Region, Sample, ValueMap};
use fearless_simd::{Level, dispatch, f32x8, f32x16, prelude::*};
use fearless_simd_macros::simd;
use ndarray::ArrayView3;
use std::array::from_fn;
use std::ops::Range;

const LANES: usize = 16;

/// One output sample along an axis, as a weighted sum of inputs. The first input is the nearest.
type Tap<const N: usize> = [(usize, f32); N];
/// Those along z, y and x.
type Taps<const N: usize> = [Vec<Tap<N>>; 3];

/// Interpolates and low-passes bricks. It holds only buffers, so keep one for each thread.
///
/// In a `masked` brick, a result is missing or infinite if its nearest sample is; otherwise such samples get
/// no weight. Without `masked`, every sample must be finite.
#[derive(Default)]
pub struct Resampler {
    slices: Slices,
    weighted: Brick,
    weights: Brick,
}

/// Room for the slices that a filter along z needs at once, and for two stages in the making of one.
#[derive(Default)]
struct Slices {
    ring: [Brick; 3],
    stages: [Vec<f32>; 2],
}

/// Makes a brick hold one slice of the input.
type Fetch<'a> = &'a mut dyn FnMut(usize, &mut Brick);

fn interpolation_taps(octree: &Octree, node: NodeId, (level, region): (u8, Region)) -> Taps<2> {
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
    from_fn(|axis| region.range(axis).map(|sample| tap(axis, sample)).collect())
}

pub(crate) fn low_pass_taps(octree: &Octree, node: NodeId) -> Taps<3> {
    let (footprint, halved) = (Resampler::footprint(octree, node), octree.halved(node.level));
    let last = octree.level_shape(node.level - 1).map(|n| n - 1);
    let tap = |axis: usize, sample: usize| -> Tap<3> {
        let centre = (sample << u8::from(halved[axis])).min(last[axis]);
        let reach = usize::from(halved[axis] && 0 < centre && centre < last[axis]);
        let at = centre - footprint.start[axis];
        [(at, 0.5), (at - reach, 0.25), (at + reach, 0.25)]
    };
    from_fn(|axis| octree.samples(node).range(axis).map(|sample| tap(axis, sample)).collect())
}

impl Resampler {
    /// Interpolates the `brick` of `node` trilinearly at the samples of `target`, a level and a region inside it.
    pub fn interpolate(
        &mut self,
        octree: &Octree,
        (node, brick): (NodeId, &Brick),
        masked: bool,
        target: (u8, Region),
        out: &mut Brick,
    ) {
        let taps = interpolation_taps(octree, node, target);
        self.filter(brick, masked, &taps, out, |slices, input, out| {
            let keep =
                &mut |z: usize, slice: &[f32]| out[z * slice.len()..][..slice.len()].copy_from_slice(slice);
            dispatch!(Level::new(), simd => enlarge(simd, input, &taps, slices, keep));
        });
    }

    /// As [`Resampler::interpolate`] with no mask, but hands each slice to `sink` while it is still in the cache.
    pub fn interpolate_slices(
        &mut self,
        octree: &Octree,
        (node, brick): (NodeId, &Brick),
        target: (u8, Region),
        sink: &mut dyn FnMut(usize, &[f32]),
    ) {
        let taps = interpolation_taps(octree, node, target);
        dispatch!(Level::new(), simd => enlarge(simd, brick, &taps, &mut self.slices, sink));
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
        let taps = low_pass_taps(octree, node);
        self.filter(fine, masked, &taps, out, |slices, input, out| {
            let [_, rows, columns] = input.shape();
            let fetch = &mut |z: usize, slice: &mut Brick| {
                slice
                    .reset([1, rows, columns], input.map)
                    .copy_from_slice(&input.values()[z * rows * columns..][..rows * columns]);
            };
            dispatch!(Level::new(), simd => shrink(simd, fetch, &taps, slices, out));
        });
    }

    /// As [`Resampler::low_pass`] with no mask, but converts the samples only a slice at a time, which stays in the
    /// cache. Their rows must be contiguous.
    pub fn low_pass_samples<T: Sample>(
        &mut self,
        octree: &Octree,
        node: NodeId,
        (fine, fill, map): (ArrayView3<'_, T>, Option<T>, ValueMap),
        out: &mut Brick,
    ) {
        let (taps, out) = (low_pass_taps(octree, node), out.reset(octree.samples(node).shape(), map));
        let fetch = &mut |z: usize, slice: &mut Brick| slice.assign_slices(fine, z..z + 1, fill, map);
        dispatch!(Level::new(), simd => shrink(simd, fetch, &taps, &mut self.slices, out));
    }

    /// Applies `plain`, the filter that has these `taps`, to the finite samples of `input`.
    fn filter<const N: usize>(
        &mut self,
        input: &Brick,
        masked: bool,
        taps: &Taps<N>,
        out: &mut Brick,
        plain: impl Fn(&mut Slices, &Brick, &mut [f32]),
    ) {
        let Self { slices, weighted, weights } = self;
        let mut separable = |input: &Brick, out: &mut Brick| {
            plain(slices, input, out.reset(taps.each_ref().map(Vec::len), input.map))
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

/// Interpolates along x, y and then z, so that the costliest axis has the fewest samples.
#[simd]
fn enlarge<S: Simd>(
    simd: S,
    input: &Brick,
    [along_z, along_y, along_x]: &Taps<2>,
    Slices { ring, stages: [wide, out] }: &mut Slices,
    sink: &mut dyn FnMut(usize, &[f32]),
) {
    let [_, ny, nx] = input.shape();
    let used_rows = || along_y.as_flattened().iter().map(|&(row, _)| row);
    let (top, end) = (used_rows().min().unwrap_or(0), used_rows().max().map_or(0, |last| last + 1));
    let along_y: Vec<_> = along_y.iter().map(|tap| tap.map(|(row, weight)| (row - top, weight))).collect();
    let (shape @ [_, rows, columns], along_x) = ([1, along_y.len(), along_x.len()], RowFilter::new(along_x));
    wide.resize((end - top) * columns, 0.0);
    out.resize(rows * columns, 0.0);
    let mut held = [None; 2];
    for (z, tap) in along_z.iter().enumerate() {
        for &(slice, _) in tap {
            if held[slice % 2].replace(slice) != Some(slice) {
                along_x.apply(simd, (&input.values()[(slice * ny + top) * nx..], nx), wide);
                blend_rows(simd, wide, &along_y, (ring[slice % 2].reset(shape, input.map), columns));
            }
        }
        let slices = [ring[tap[0].0 % 2].values(), ring[tap[1].0 % 2].values()];
        if tap[1].1 == 0.0 {
            sink(z, slices[0]);
        } else {
            blend(simd, slices, tap, out);
            sink(z, out);
        }
    }
}

/// Filters along z, y and then x, for the same reason.
#[simd]
fn shrink<S: Simd>(
    simd: S,
    fetch: Fetch<'_>,
    [along_z, along_y, along_x]: &Taps<3>,
    Slices { ring, stages: [flat, short] }: &mut Slices,
    out: &mut [f32],
) {
    let (slices, along_x, mut held) =
        (out.chunks_exact_mut(along_y.len() * along_x.len()), RowFilter::new(along_x), [None; 3]);
    for (out, tap) in slices.zip(along_z) {
        for &(slice, _) in tap {
            if held[slice % 3].replace(slice) != Some(slice) {
                fetch(slice, &mut ring[slice % 3]);
            }
        }
        let [_, ny, nx] = ring[tap[0].0 % 3].shape();
        flat.resize(ny * nx, 0.0);
        short.resize(along_y.len() * nx, 0.0);
        blend(simd, from_fn(|i| ring[tap[i].0 % 3].values()), tap, flat);
        blend_rows(simd, flat, along_y, (short, nx));
        along_x.apply(simd, (short, nx), out);
    }
}

/// Makes a row of `len` for each tap.
#[inline(always)]
fn blend_rows<S: Simd, const N: usize>(
    simd: S,
    from: &[f32],
    taps: &[Tap<N>],
    (to, len): (&mut [f32], usize),
) {
    for (to, tap) in to.chunks_exact_mut(len).zip(taps) {
        let mut rows = [from; N];
        rows.iter_mut().zip(tap).for_each(|(row, (index, _))| *row = &from[index * len..]);
        blend(simd, rows, tap, to);
    }
}

/// Fills `to` with the sum of `runs` under the weights of `tap`.
#[inline(always)]
fn blend<S: Simd, const N: usize>(simd: S, mut runs: [&[f32]; N], tap: &Tap<N>, to: &mut [f32]) {
    let (len, tap) = (to.len(), *tap);
    runs.iter_mut().for_each(|run| *run = &run[..len]);
    for at in (0..len / LANES).map(|vector| vector * LANES) {
        let blended = sum::<_, N>(
            #[inline(always)]
            |i| f32x16::from_slice(simd, &runs[i][at..at + LANES]) * tap[i].1,
        );
        blended.store_slice(&mut to[at..at + LANES]);
    }
    (len / LANES * LANES..len).for_each(|at| to[at] = sum::<_, N>(|i| runs[i][at] * tap[i].1));
}

/// Taps along rows. Between neighbouring levels most follow a pattern, which is worth doing in vectors.
struct RowFilter<'a, const N: usize> {
    taps: &'a [Tap<N>],
    /// The taps that follow the pattern: whole vectors of them.
    regular: Range<usize>,
}

impl<'a, const N: usize> RowFilter<'a, N> {
    fn new(taps: &'a [Tap<N>]) -> Self {
        // The first tap of a low-pass may be the odd one at the end of an axis.
        let start = N.saturating_sub(2).min(taps.len());
        let first = taps.get(start).map_or(0, |tap| tap[0].0);
        let is_regular =
            |&(i, tap): &(usize, &Tap<N>)| match (first + i / 2, 0.5 * (i % 2) as f32, first + 2 * i) {
                (before, along, _) if N == 2 => tap[..] == [(before, 1.0 - along), (before + 1, along)],
                (.., centre) => {
                    tap[..] == [(centre, 0.5), (centre.wrapping_sub(1), 0.25), (centre + 1, 0.25)]
                }
            };
        let count = taps[start..].iter().enumerate().take_while(is_regular).count();
        let width = if N == 2 { LANES } else { LANES / 2 };
        Self { taps, regular: start..start + count / width * width }
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, (from, len): (&[f32], usize), to: &mut [f32]) {
        const HALF: usize = LANES / 2;
        let (taps, Range { start, end }) = (self.taps, self.regular.clone());
        for (from, to) in from.chunks_exact(len).zip(to.chunks_exact_mut(taps.len())) {
            for at in (start..end).step_by(if N == 2 { LANES } else { HALF }) {
                if N == 2 {
                    let from = &from[taps[at][0].0..][..=HALF];
                    let (near, next) =
                        (f32x8::from_slice(simd, &from[..HALF]), f32x8::from_slice(simd, &from[1..]));
                    let (low, high) = near.interleave(near * 0.5 + next * 0.5);
                    low.combine(high).store_slice(&mut to[at..at + LANES]);
                } else {
                    let from = &from[taps[at][1].0..][..=LANES];
                    let (before, centre) = f32x8::from_slice(simd, &from[..HALF])
                        .deinterleave(f32x8::from_slice(simd, &from[HALF..LANES]));
                    let after = f32x8::from_slice(simd, &from[1..=HALF])
                        .unzip_high(f32x8::from_slice(simd, &from[HALF + 1..]));
                    (centre * 0.5 + before * 0.25 + after * 0.25).store_slice(&mut to[at..at + HALF]);
                }
            }
            for at in (0..start).chain(end..taps.len()) {
                to[at] = sum::<_, N>(|i| from[taps[at][i].0] * taps[at][i].1);
            }
        }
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
