//! The samples of a series, whose files are opened again as they are needed.

use super::Grid;
use crate::array::{Array, Block, Layout, Pictures, RecentlyOpened, Resources, Selection};
use crate::fault::{Result, invalid};
use crate::options::InputOptions;
use crate::volume::Volume;
use spt_core::{Region, Sample, SampleType, VolumeInfo, Voxels, with_sample_type};
use std::path::PathBuf;
use std::sync::Arc;

/// An array of (t, c, z, y, x).
pub(super) struct SeriesArray {
    /// Each file, with the steps and slices that it had when the series was opened.
    files: ndarray::Array3<(PathBuf, usize, usize)>,
    /// The first step of each file along t.
    first_steps: Vec<usize>,
    /// One file as a chunk of the whole, but for its steps.
    chunk: [usize; 5],
    stored_type: SampleType,
    /// The type that physical values are given in, if the files are packed differently.
    physical_type: Option<SampleType>,
    /// Whether each file has all the channels, as they are given and side by side.
    keeps_pixels: bool,
    options: InputOptions,
    recent: RecentlyOpened<Volume>,
    layout: Layout,
    task_memory: u64,
}

/// Where a selection lies in one file.
struct Visit {
    volume: Arc<Volume>,
    step: usize,
    channel: usize,
    region: Region,
}

impl SeriesArray {
    pub fn new(
        grid: &Grid<'_>,
        info: &VolumeInfo,
        stored_type: SampleType,
        repacked: bool,
        layout: Layout,
        options: &InputOptions,
    ) -> Self {
        let (_, channel_files, slice_files) = grid.dim();
        // A stream that is closed has to start again, so those that are read in turn all stay open.
        let in_turn = if matches!(layout, Layout::InOrder) {
            rayon::current_num_threads().min(slice_files)
        } else {
            slice_files
        };
        Self {
            files: grid.map(|member| (member.path.clone(), member.steps, member.slices)),
            first_steps: super::first_steps(grid).collect(),
            chunk: [
                1,
                info.channels.len() / channel_files,
                grid[[0, 0, 0]].slices,
                info.shape[1],
                info.shape[2],
            ],
            stored_type,
            physical_type: repacked.then_some(info.sample_type),
            keeps_pixels: channel_files == 1 && !repacked && grid.iter().all(|member| member.keeps_pixels),
            options: options.clone(),
            recent: RecentlyOpened::new((channel_files * in_turn + 1).min(RecentlyOpened::<()>::SLICES)),
            layout,
            task_memory: grid.iter().map(|member| member.task_memory).max().unwrap_or(0),
        }
    }

    fn visit(&self, index: &[usize], part: &Selection<'_>) -> Result<Visit> {
        let t = self.first_steps.partition_point(|&first| first <= index[0]) - 1;
        let (_, channel_files, slice_files) = self.files.dim();
        let (path, steps, slices) = &self.files[[t, index[1], index[2]]];
        let volume = self.recent.get((t * channel_files + index[1]) * slice_files + index[2], || {
            let volume = Volume::open(path, &self.options)?;
            let expected = (*steps, [*slices, self.chunk[3], self.chunk[4]], self.stored_type);
            match (volume.info.steps, volume.info.shape, volume.info.sample_type) == expected {
                true => Ok(Arc::new(volume)),
                false => Err(invalid!("it changed while it was being read").of(path).into()),
            }
        })?;
        let start = [part.corner[2], part.corner[3], part.corner[4]];
        let region = Region { start, end: std::array::from_fn(|a| start[a] + part.shape[a]) };
        Ok(Visit { volume, step: index[0] - self.first_steps[t], channel: part.corner[1], region })
    }
}

/// The alpha of a file that has none, among others that do.
fn opaque<T: Sample>() -> T {
    if T::TYPE.is_float() { T::from_f64(1.0) } else { T::MAX }
}

impl Visit {
    fn read(&self, resources: Resources<'_>, mut out: Block<'_>) -> Result<()> {
        if self.channel < self.volume.info.channels.len() {
            return Ok(self.volume.read(self.step, self.channel, self.region, resources, out)?);
        }
        with_sample_type!(self.volume.info.sample_type, T => {
            out.rows().for_each(|row| bytemuck::cast_slice_mut(row).fill(opaque::<T>()));
        });
        Ok(())
    }

    /// Reads the stored samples into the start of each row of `out`, and widens them in place.
    fn read_physical<P: Sample>(&self, resources: Resources<'_>, mut out: Block<'_>) -> Result<()> {
        let info = &self.volume.info;
        self.read(resources, out.narrowed(info.sample_type.size()))?;
        let channel = info.channels.get(self.channel).cloned().unwrap_or_default();
        let mut stored = Voxels::zeros(info.sample_type, [1, 1, out.shape()[2]]);
        for row in out.rows() {
            let bytes = stored.as_mut().into_bytes();
            bytes.copy_from_slice(&row[..bytes.len()]);
            with_sample_type!(info.sample_type, T => {
                for (value, sample) in bytemuck::cast_slice_mut::<_, P>(row).iter_mut().zip(stored.view::<T>()) {
                    *value = P::from_f64(channel.physical(sample.unmasked(channel.fill_as())));
                }
            });
        }
        Ok(())
    }
}

impl Pictures for SeriesArray {
    fn read_pixels(
        &self,
        step: usize,
        slice: Region,
        resources: Resources<'_>,
        out: &mut [u8],
    ) -> Result<()> {
        let ([z, y, x], slices) = (slice.start, self.chunk[2]);
        let corner = vec![0, 0, z % slices, y, x];
        let part = Selection { corner, shape: slice.shape(), dimensions: [None; 3], time: None, resources };
        let Visit { volume, step, region, .. } = self.visit(&[step, 0, z / slices], &part)?;
        let (own, all) = (volume.info.channels.len(), self.chunk[1]);
        volume.read_pixels(
            step,
            region,
            resources,
            &mut out[..region.len() * own * self.stored_type.size()],
        )?;
        with_sample_type!(self.stored_type, T => {
            let samples: &mut [T] = bytemuck::cast_slice_mut(out);
            for pixel in (0..if own < all { region.len() } else { 0 }).rev() {
                samples.copy_within(pixel * own..(pixel + 1) * own, pixel * all);
                samples[pixel * all + own] = opaque();
            }
        });
        Ok(())
    }

    fn are_slices(&self) -> bool {
        self.chunk[2] == 1
    }
}

impl Array for SeriesArray {
    fn pictures(&self) -> Option<&dyn Pictures> {
        self.keeps_pixels.then_some(self)
    }

    fn read(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        selection.read_parts(&self.chunk, out, |index, part, out| {
            let visit = self.visit(index, part)?;
            match self.physical_type {
                None => visit.read(part.resources, out),
                Some(SampleType::F32) => visit.read_physical::<f32>(part.resources, out),
                Some(_) => visit.read_physical::<f64>(part.resources, out),
            }
        })
    }

    fn prefetch(&self, selection: &Selection<'_>) {
        if matches!(self.layout, Layout::Random) {
            let visits = selection.parts(&self.chunk).flat_map(|(index, part)| self.visit(&index, &part));
            for Visit { volume, step, channel, region } in visits {
                volume.prefetch(step, channel, region, selection.resources);
            }
        }
    }

    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn task_memory(&self) -> u64 {
        self.task_memory
    }
}
