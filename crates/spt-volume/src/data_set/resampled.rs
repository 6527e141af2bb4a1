//! A volume on an even, upright grid: deskewed, binned, or with its axes evened out.

use super::blend::{Blend, Tap, Taps, interpolable, with_blend};
use super::matrix::{self, Matrix};
use super::reading::{Windowed, split};
use ndarray::{ArrayViewMut3, Axis};
use spt_core::{
    Access, Coordinates, Hints, ReadError, Region, Reusable, Sample, Source, SourceExt, VolumeInfo, Voxels,
    VoxelsMut, parallel, vectorized,
};
use spt_io::Scratch;
use std::array::from_fn;
use std::ops::Range;
use std::sync::Arc;

/// A place that is within so many samples of one counts as on it, since coordinates are often kept as `f32`.
const SNAP: f64 = 1e-4;
/// By default an uneven axis gets at most so many times its samples.
const MOST_GROWTH: f64 = 4.0;
/// Boxes are cut no thinner than this while they can be cut otherwise.
const LEAST_SLAB: usize = 8;

/// One axis of the source.
struct SourceAxis {
    first: f64,
    /// The mean distance from one sample to the next.
    step: f64,
    len: usize,
    /// The positions, if they are uneven.
    listed: Vec<f64>,
}

impl SourceAxis {
    fn new(coordinates: &Coordinates, len: usize) -> Self {
        let first = coordinates.at(0);
        let mean = (len > 1).then(|| (coordinates.at(len - 1) - first) / (len - 1) as f64);
        let listed = match coordinates {
            Coordinates::Listed(positions) if len > 2 && coordinates.spacing().is_none() => positions.clone(),
            _ => Vec::new(),
        };
        Self { first, step: coordinates.spacing().or(mean).unwrap_or(1.0), len, listed }
    }

    /// The spacing that keeps its detail, as a fraction of the mean. It divides the axis evenly.
    fn finest(&self) -> f64 {
        let gaps = self.listed.windows(2).map(|pair| (pair[1] - pair[0]) / self.step);
        let cells = (self.len - 1).max(1) as f64;
        cells / (cells / gaps.fold(1.0, f64::min).max(MOST_GROWTH.recip()) - SNAP).ceil()
    }

    /// The index at a `position`, with its fraction. It may be outside the axis.
    #[inline(always)]
    fn index_at(&self, position: f64) -> f64 {
        let index = if self.listed.is_empty() {
            (position - self.first) / self.step
        } else {
            let passed = self.listed.partition_point(|&own| (position - own) * self.step >= 0.0);
            let cell = passed.clamp(1, self.len - 1) - 1;
            cell as f64 + (position - self.listed[cell]) / (self.listed[cell + 1] - self.listed[cell])
        };
        let nearest = (index + 0.5).floor();
        if (index - nearest).abs() <= SNAP { nearest } else { index }
    }
}

/// Where the new grid lies in the source.
struct Placement {
    /// The source's coordinates (z, y, x) of the first voxel.
    origin: [f64; 3],
    /// Their change for a step along each new axis, which is a column.
    steps: Matrix,
    /// Along each new axis, where the samples lie that a voxel is the mean of, in steps from its centre.
    offsets: [Vec<f64>; 3],
}

/// A source on another grid. Where that is coarser, a voxel is the mean of what it covers; segments take the nearest
/// sample. What lies outside the source is missing.
pub(super) struct Resampled {
    source: Arc<dyn Source>,
    /// `source` again for each channel, since a window holds only one.
    channels: Vec<Windowed>,
    axes: [SourceAxis; 3],
    placement: Placement,
    info: VolumeInfo,
    access: Access,
    box_bytes: u64,
    memory: u64,
    voxels: Reusable<Voxels>,
}

/// For each axis of the world, the axis of the source that runs most nearly along it. `edges` has those as columns.
fn nearest_axes(edges: Matrix) -> [usize; 3] {
    let orders = [[2, 1, 0], [2, 0, 1], [1, 2, 0], [1, 0, 2], [0, 2, 1], [0, 1, 2]];
    let fit = |order: &[usize; 3]| (0..3).map(|a| edges[a][order[a]].abs()).product::<f64>();
    orders.into_iter().max_by(|a, b| fit(a).total_cmp(&fit(b))).expect("there are orders")
}

impl Resampled {
    /// `source` with this `spacing` (z, y, x), or else with about its own. There is none if it is so already.
    pub fn new(
        source: Arc<dyn Source>,
        spacing: Option<[f64; 3]>,
        scratch: &Scratch,
    ) -> Result<Option<Self>, String> {
        let source = interpolable(source);
        let old = source.info();
        let axes: [SourceAxis; 3] = from_fn(|a| SourceAxis::new(&old.axes[a].coordinates, old.shape[a]));
        // An upright grid stays in its own coordinates, so a depth is still a depth. Any other goes to the world's.
        let is_upright = old.affine == VolumeInfo::IDENTITY;
        let sign = |a: usize| if old.axes[a].points_down && !is_upright { -1.0 } else { 1.0 };
        let linear = matrix::of_affine(old).map(|row| from_fn(|a| row[a] * sign(a)));
        let edges: Matrix = linear.map(|row: [f64; 3]| from_fn(|a| row[a] * axes[a].step));
        let nearest = nearest_axes(edges);
        let bounds = old.world_bounds();

        let mut info = old.clone();
        info.affine = VolumeInfo::IDENTITY;
        let mut offsets: [Vec<f64>; 3] = Default::default();
        let mut first = [0.0; 3];
        let mut strides = [0.0; 3];
        for a in 0..3 {
            let own = &axes[nearest[a]];
            let own_spacing = edges[a][nearest[a]].abs();
            let wanted = spacing.map_or(own_spacing * own.finest(), |spacing| spacing[a]);
            let [start, end] = match is_upright {
                true => [own.first, old.axes[a].coordinates.at(own.len - 1)],
                false => bounds.map(|corner| corner[2 - a]),
            };
            let extent = (end - start).abs();
            let bin = wanted.min(extent + own_spacing);
            let samples = (bin / own_spacing).round().clamp(1.0, own.len as f64);
            // From a voxel's centre to its outermost samples, of which the very first lies on the source's first.
            let reach = (bin - bin / samples) / 2.0;
            offsets[a] = (0..samples as usize).map(|i| (i as f64 * bin / samples - reach) / wanted).collect();
            let direction = if end < start { -1.0 } else { 1.0 };
            first[a] = start + direction * reach;
            strides[a] = direction * wanted;
            info.shape[a] =
                (((extent - 2.0 * reach + SNAP * own_spacing) / wanted) as usize).saturating_add(1);
            info.axes[a] = old.axes[nearest[a]].clone();
            info.axes[a].coordinates = Coordinates::Even { origin: first[a], step: strides[a] };
            if !is_upright {
                info.axes[a].name.clear();
                info.axes[a].points_down = false;
            }
        }
        info.validate()?;
        let is_kept = |a: usize| axes[a].listed.is_empty() && (strides[a] / axes[a].step - 1.0).abs() < 1e-9;
        if is_upright && (0..3).all(is_kept) {
            return Ok(None);
        }

        let to_source = matrix::inverse(linear);
        let placement = Placement {
            origin: to_source.map(|row| (0..3).map(|a| row[a] * (first[a] - old.affine[2 - a][3])).sum()),
            steps: to_source.map(|row| from_fn(|a| row[a] * strides[a])),
            offsets,
        };
        let access = match source.access() {
            Access::Chunks(chunk) => Access::Chunks(from_fn(|a| {
                let length = chunk[nearest[a]] as f64 * edges[a][nearest[a]];
                ((length / strides[a]).abs().round() as usize).clamp(1, info.shape[a])
            })),
            other => other,
        };
        let has_windows = access == Access::InOrder;
        let box_bytes = scratch.memory / if has_windows { 2 } else { 1 };
        let window = has_windows.then(|| scratch.with_memory(box_bytes / info.channels.len() as u64));
        let channels = info
            .channels
            .iter()
            .map(|_| Windowed::new(source.clone(), old.shape[0], window.clone()))
            .collect();
        let voxels = Reusable::default();
        let mut resampled =
            Self { source, channels, axes, placement, info, access, box_bytes, memory: 0, voxels };
        // One bin is read whole, however large it is.
        resampled.memory =
            scratch.memory + resampled.bytes_for(Region::whole([1; 3])).saturating_sub(box_bytes);
        Ok(Some(resampled))
    }

    /// The index along an `axis` of the source at a `place` (z, y, x) of the new grid.
    #[inline(always)]
    fn index_at(&self, axis: usize, [z, y, x]: [f64; 3]) -> f64 {
        let steps = self.placement.steps[axis];
        self.axes[axis].index_at(self.placement.origin[axis] + steps[0] * z + steps[1] * y + steps[2] * x)
    }

    /// The box of the source that `region` depends on.
    fn box_for(&self, region: Region) -> Region {
        let corner = |side: [usize; 3]| {
            from_fn(|a| match side[a] {
                0 => region.start[a] as f64 + self.placement.offsets[a][0],
                _ => (region.end[a] - 1) as f64 - self.placement.offsets[a][0],
            })
        };
        let indices =
            |axis| Region::whole([2; 3]).indices().map(move |side| self.index_at(axis, corner(side)));
        let inside = |axis: usize, index: f64| (index as usize).min(self.axes[axis].len - 1);
        Region {
            start: from_fn(|a| inside(a, indices(a).fold(f64::INFINITY, f64::min).floor())),
            end: from_fn(|a| inside(a, indices(a).fold(0.0, f64::max).ceil()) + 1),
        }
    }

    /// A value may be held as it is stored too.
    fn bytes_for(&self, region: Region) -> u64 {
        (self.box_for(region).len() * 2 * self.info.sample_type.size()) as u64
    }

    /// Fills `taps` with where the `columns` from `first` lie along an `axis` of the source's box `held`.
    #[inline(always)]
    fn find_taps(&self, axis: usize, held: Region, first: [f64; 3], columns: Range<usize>, taps: &mut Taps) {
        let [z, y, x] = first;
        let steps = self.placement.steps[axis];
        // Most rows lie as the one before them does, along two axes or all three.
        let key = Some([steps[0] * z, steps[1] * y, steps[2] * x]);
        if std::mem::replace(&mut taps.key, key) == key {
            return;
        }
        let start = held.start[axis] as f64;
        let last = (held.shape()[axis] - 1) as f64;
        let tap = |column: usize| {
            let index = self.index_at(axis, [z, y, x + column as f64]) - start;
            let before = index.floor();
            let is_inside = index >= 0.0 && index <= last;
            Tap { before: if is_inside { before as u32 } else { Tap::OUTSIDE }, fraction: index - before }
        };
        taps.all.clear();
        match steps[2] == 0.0 {
            true => taps.all.push(tap(0)),
            false => taps.all.extend(columns.map(tap)),
        }
    }

    /// Hands `sink` the number and the value of each of the `columns` from `first` that is inside the source. `samples`
    /// are those of its box `held`.
    fn sample_row<B: Blend>(
        &self,
        samples: &[B],
        held: Region,
        first: [f64; 3],
        columns: Range<usize>,
        taps: &mut [Taps; 3],
        mut sink: impl FnMut(usize, B),
    ) {
        vectorized(
            #[inline(always)]
            || (0..3).for_each(|axis| self.find_taps(axis, held, first, columns.clone(), &mut taps[axis])),
        );
        let [_, rows, width] = held.shape();
        let along = |axis: usize, number: usize| *taps[axis].all.get(number).unwrap_or(&taps[axis].all[0]);
        for number in 0..columns.len() {
            let [z, y, x] = [along(0, number), along(1, number), along(2, number)];
            if z.before.max(y.before).max(x.before) == Tap::OUTSIDE {
                continue;
            }
            let in_row = |row: usize| x.blend(|column| samples[row * width + column]);
            sink(number, z.blend(|slice| y.blend(|row| in_row(slice * rows + row))));
        }
    }

    fn resample<B: Blend>(
        &self,
        step: usize,
        channel: usize,
        region: Region,
        out: VoxelsMut<'_>,
        voxels: &mut Voxels,
    ) -> Result<(), ReadError> {
        let out = bytemuck::cast_slice_mut::<u8, B>(out.into_bytes());
        out.fill(B::MISSING);
        let mut out = ArrayViewMut3::from_shape(region.shape(), out).expect("the shape fits");
        let offsets = &self.placement.offsets;
        // x is slowest here, since finding the places along a row costs the most.
        let bin = Region::whole([2, 0, 1].map(|axis| offsets[axis].len()));
        let averages = bin.len() > 1 && !self.info.channels[channel].is_segments();
        let source = self.channels[channel].source(false);
        for piece in
            split(region, [LEAST_SLAB, LEAST_SLAB, 1], &|piece| self.bytes_for(piece) <= self.box_bytes)
        {
            let held = self.box_for(piece);
            if self.access == Access::InOrder {
                // The window then holds every slice so far, in whichever order the new grid wants them.
                source.read_into(step, channel, Region::new(0..held.end[0], 0..1, 0..1), voxels)?;
            }
            source.read_into(step, channel, held, voxels)?;
            let samples = bytemuck::cast_slice::<u8, B>(voxels.bytes());
            let mut out = out.slice_mut(piece.relative_to(&region).slice());
            let places = piece.range(0).flat_map(|z| piece.range(1).map(move |y| [z as f64, y as f64]));
            let rows = out.lanes_mut(Axis(2)).into_iter().zip(places);
            parallel::map_with(rows, |RowScratch { means, taps }, (row, [z, y])| {
                let row = row.into_slice().expect("rows are contiguous");
                if !averages {
                    let keep = |x, value| row[x] = value;
                    return self.sample_row(samples, held, [z, y, 0.0], piece.range(2), taps, keep);
                }
                means.clear();
                means.resize(row.len(), Mean::default());
                for [i, k, j] in bin.indices() {
                    let first = [z + offsets[0][k], y + offsets[1][j], offsets[2][i]];
                    let add = |x: usize, value: B| means[x].add(value.to_f64());
                    self.sample_row(samples, held, first, piece.range(2), taps, add);
                }
                row.iter_mut()
                    .zip(means)
                    .for_each(|(out, mean)| *out = Sample::from_f64(mean.sum / mean.count));
            });
        }
        Ok(())
    }
}

/// What one thread keeps from row to row.
#[derive(Default)]
struct RowScratch {
    means: Vec<Mean>,
    taps: [Taps; 3],
}

/// The mean of the samples that are not missing.
#[derive(Clone, Copy, Default)]
struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    fn add(&mut self, value: f64) {
        if !value.is_nan() {
            self.sum += value;
            self.count += 1.0;
        }
    }
}

impl Source for Resampled {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        let Placement { origin, steps, .. } = &self.placement;
        let hints =
            self.source.hints().derived(format!("resampled {origin:?} {steps:?}")).holding(self.memory);
        let prefetch = |step, channel, region| self.source.prefetch(step, channel, self.box_for(region));
        hints.with_access(self.access).with_parallel_slices(1).with_prefetch(prefetch)
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.voxels
            .with(|voxels| with_blend!(self.info, channel, self.resample(step, channel, region, out, voxels)))
    }
}
