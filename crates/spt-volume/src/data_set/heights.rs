//! Columns whose levels follow the terrain or the pressure, interpolated to flat levels.

use super::blend::{Blend, interpolable, with_blend};
use super::reading::{Windowed, split};
use ndarray::{ArrayView1, ArrayView3, ArrayViewMut1, ArrayViewMut3};
use spt_core::{
    Access, Axis, Channel, Coordinates, Hints, ReadError, Region, Reusable, Source, SourceExt, VolumeInfo,
    Voxels, VoxelsMut, parallel,
};
use spt_io::Scratch;
use std::sync::Arc;

/// Callers are asked to read whole columns, about so many voxels at a time.
const CHUNK_VOXELS: usize = 1 << 18;
/// Chunks with more rows than this would be decoded again for each band of columns.
const MOST_CHUNK_ROWS: usize = 64;

/// A source at other levels. What lies under a column's lowest sample or over its highest is missing.
pub(super) struct AtHeights {
    source: Arc<dyn Source>,
    /// `source` again for each channel, since a window holds only one.
    channels: Vec<Windowed>,
    /// The height of each voxel of the source, as `f64`.
    heights: Windowed,
    /// In ascending order.
    levels: Vec<f64>,
    /// What tells it from other heights of the same source.
    recipe: u128,
    info: VolumeInfo,
    box_bytes: u64,
    memory: u64,
    boxes: Reusable<[Voxels; 2]>,
}

impl AtHeights {
    /// `axis` is the new z, which is at `levels`.
    pub fn new(
        source: Arc<dyn Source>,
        heights: Arc<dyn Source>,
        mut axis: Axis,
        levels: Vec<f64>,
        scratch: &Scratch,
    ) -> Self {
        let source = interpolable(source);
        let mut info = source.info().clone();
        let slices = std::mem::replace(&mut info.shape[0], levels.len());
        axis.coordinates = Coordinates::Listed(levels.clone());
        info.axes[0] = axis;
        if heights.info().channels[0].max_error > 0.0 {
            // An error in a height changes a value by as much as the field's slope makes of it.
            let fields = info.channels.iter_mut().filter(|channel| !channel.is_segments());
            fields.for_each(|channel| channel.max_error = Channel::UNBOUNDED);
        }
        let has_windows = match source.access() {
            Access::Random => false,
            Access::Chunks([_, rows, _]) => rows > MOST_CHUNK_ROWS,
            Access::InOrder => true,
        };
        let box_bytes = scratch.memory / if has_windows { 2 } else { 1 };
        let window = has_windows.then(|| scratch.with_memory(box_bytes / (info.channels.len() as u64 + 1)));
        Self {
            channels: info
                .channels
                .iter()
                .map(|_| Windowed::new(source.clone(), slices, window.clone()))
                .collect(),
            memory: scratch.memory + heights.working_memory(),
            heights: Windowed::new(heights, slices, window),
            recipe: xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(&levels)),
            boxes: Reusable::default(),
            source,
            levels,
            info,
            box_bytes,
        }
    }

    /// The whole columns of the source that `region` lies in.
    fn columns(&self, region: Region) -> Region {
        region.with_range(0, 0..self.source.info().shape[0])
    }

    fn interpolate<B: Blend>(
        &self,
        step: usize,
        channel: usize,
        region: Region,
        out: VoxelsMut<'_>,
        [values, heights]: &mut [Voxels; 2],
    ) -> Result<(), ReadError> {
        let out = bytemuck::cast_slice_mut::<u8, B>(out.into_bytes());
        let mut out = ArrayViewMut3::from_shape(region.shape(), out).expect("the shape fits");
        let levels = &self.levels[region.range(0)];
        let has_whole_rows = region.shape()[2] == self.info.shape[2];
        // A value may be held as it is stored too.
        let fits = |piece: Region| {
            (self.columns(piece).len() * (size_of::<f64>() + 2 * size_of::<B>())) as u64 <= self.box_bytes
        };
        for piece in split(region.with_range(0, 0..1), [1; 3], &fits) {
            let columns = self.columns(piece);
            self.channels[channel].source(has_whole_rows).read_into(step, channel, columns, values)?;
            self.heights.source(has_whole_rows).read_into(step, 0, columns, heights)?;
            let values =
                ArrayView3::from_shape(columns.shape(), bytemuck::cast_slice::<u8, B>(values.bytes()));
            let values = values.expect("the shape fits");
            let heights = heights.view::<f64>();
            let mut out = out.slice_mut(piece.with_range(0, region.range(0)).relative_to(&region).slice());
            let y = ndarray::Axis(1);
            let walls = out.axis_iter_mut(y).zip(values.axis_iter(y).zip(heights.axis_iter(y)));
            parallel::map(walls, |(mut out, (values, heights))| {
                for (x, out) in out.columns_mut().into_iter().enumerate() {
                    interpolate_column(values.column(x), heights.column(x), levels, out);
                }
            });
        }
        Ok(())
    }
}

/// Fills `out` with the `values` at `levels`. The `heights` may ascend or descend, and some may be missing.
fn interpolate_column<B: Blend>(
    values: ArrayView1<'_, B>,
    heights: ArrayView1<'_, f64>,
    levels: &[f64],
    mut out: ArrayViewMut1<'_, B>,
) {
    out.fill(B::MISSING);
    // The first level that is not under the layer in hand. It moves little from one layer to the next.
    let mut first = 0;
    for layer in 1..heights.len() {
        let [from, to] = [heights[layer - 1], heights[layer]];
        if !(to - from).is_normal() {
            continue;
        }
        let [bottom, top] = [from.min(to), from.max(to)];
        while first > 0 && levels[first - 1] >= bottom {
            first -= 1;
        }
        while first < levels.len() && levels[first] < bottom {
            first += 1;
        }
        for level in (first..levels.len()).take_while(|&level| levels[level] <= top) {
            out[level] = B::between((levels[level] - from) / (to - from), |side| values[layer - 1 + side]);
        }
    }
}

impl Source for AtHeights {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        let [nz, _, nx] = self.info.shape;
        let rows = (CHUNK_VOXELS / (nz * nx)).clamp(1, MOST_CHUNK_ROWS / 2);
        let hints = self.source.hints().derived(self.recipe).holding(self.memory);
        hints.with_access(Access::Chunks([nz, rows, nx])).with_prefetch(|step, channel, region| {
            self.source.prefetch(step, channel, self.columns(region));
            self.heights.source(false).prefetch(step, 0, self.columns(region));
        })
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.boxes.with(|boxes| {
            with_blend!(self.info, channel, self.interpolate(step, channel, region, out, boxes))
        })
    }
}
