//! The samples of a series, whose files are opened again as they are needed.

use super::channels::{ChannelOrigin, channel_origins};
use super::placement::Placement;
use crate::array::{Array, Block, Layout, MOST_OPEN, Pictures, RecentlyOpened, Resources, Selection};
use crate::fault::{Result, invalid};
use crate::options::InputOptions;
use crate::series_files::SeriesFiles;
use crate::volume::Volume;
use spt_core::{Channel, Region, Sample, SampleType, VolumeInfo, Voxels, with_sample_type};
use std::sync::Arc;

/// What every file of a series was found to be, or is converted to.
pub(super) struct Schema {
    /// The first file.
    pub model: VolumeInfo,
    /// The channels of the files at each place along c.
    pub channels: Vec<Vec<Channel>>,
    /// The slices of the files at each place along z.
    pub slices: Vec<u32>,
    /// Whether samples are given as physical values.
    pub unpacked: bool,
    /// Whether each file has all the channels, as they are given and side by side.
    pub keeps_pixels: bool,
    pub task_memory: u64,
    pub options: InputOptions,
}

/// An array of (t, c, z, y, x).
pub(super) struct SeriesArray {
    files: Arc<SeriesFiles>,
    schema: Schema,
    steps: usize,
    sample_type: SampleType,
    /// One file as a chunk of the whole, but for its steps.
    chunk: [usize; 5],
    recent: RecentlyOpened<Opened>,
    layout: Layout,
}

/// A file, and how it is brought to the terms of the series.
struct Opened {
    volume: Volume,
    reversed: [bool; 3],
    channel_origins: Vec<ChannelOrigin>,
}

/// Where a selection lies in one file.
struct FilePart {
    file: Arc<Opened>,
    step: usize,
    origin: ChannelOrigin,
    region: Region,
}

impl SeriesArray {
    pub fn new(files: Arc<SeriesFiles>, schema: Schema, info: &VolumeInfo, layout: Layout) -> Self {
        // A stream that is closed has to start again, so those that are read in turn all stay open.
        let in_turn = match layout {
            Layout::InOrder => rayon::current_num_threads().min(schema.slices.len()),
            _ => schema.slices.len(),
        };
        Self {
            files,
            steps: info.steps,
            sample_type: info.sample_type,
            chunk: [1, schema.channels[0].len(), schema.slices[0] as usize, info.shape[1], info.shape[2]],
            recent: RecentlyOpened::new((schema.channels.len() * in_turn + 1).min(MOST_OPEN)),
            layout,
            schema,
        }
    }

    fn open(&self, member: usize, steps: usize, [c, z]: [usize; 2]) -> Result<Opened> {
        let Schema { model, channels, slices, options, .. } = &self.schema;
        let path = self.files.member(member);
        let volume = Volume::open(path, options)?;
        let info = &volume.info;
        let is_as_it_was = info.steps == steps
            && info.shape == [slices[z] as usize, self.chunk[3], self.chunk[4]]
            && info.sample_type == model.sample_type;
        let channel_origins =
            channel_origins(&info.channels, &channels[c], options.value_units.is_some()).ok();
        match channel_origins.filter(|_| is_as_it_was) {
            Some(channel_origins) => {
                Ok(Opened { reversed: Placement::of(info, model).reversed, volume, channel_origins })
            }
            None => Err(invalid!("it changed while it was being read").of(path).into()),
        }
    }

    fn file_part(&self, index: &[usize], part: &Selection<'_>) -> Result<FilePart> {
        let row = self.files.row_of(index[0]);
        let [first_step, end] = [row, row + 1].map(|row| self.files.first_step(row).unwrap_or(self.steps));
        let member = (row * self.schema.channels.len() + index[1]) * self.schema.slices.len() + index[2];
        let open = || self.open(member, end - first_step, [index[1], index[2]]).map(Arc::new);
        let file = self.recent.get(member, open)?;
        let start: [usize; 3] = std::array::from_fn(|a| match file.reversed[a] {
            true => file.volume.info.shape[a] - part.corner[2 + a] - part.shape[a],
            false => part.corner[2 + a],
        });
        let region = Region { start, end: std::array::from_fn(|a| start[a] + part.shape[a]) };
        Ok(FilePart {
            step: index[0] - first_step,
            origin: file.channel_origins[part.corner[1]],
            region,
            file,
        })
    }
}

/// The alpha of a file that has none, among others that do.
fn opaque<T: Sample>() -> T {
    if T::TYPE.is_float() { T::from_f64(1.0) } else { T::MAX }
}

/// Turns `block` round along the `axes` among z, y and x that are marked.
fn reverse(block: &mut Block<'_>, axes: [bool; 3]) {
    if axes == [false; 3] {
        return;
    }
    let [nz, ny, _] = block.shape();
    let size = block.size();
    let mut rows: Vec<&mut [u8]> = block.rows().collect();
    for row in 0..rows.len() {
        let z = if axes[0] { nz - 1 - row / ny } else { row / ny };
        let y = if axes[1] { ny - 1 - row % ny } else { row % ny };
        if z * ny + y > row {
            let (low, high) = rows.split_at_mut(z * ny + y);
            low[row].swap_with_slice(high[0]);
        }
        if axes[2] {
            rows[row].reverse();
            rows[row].chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
    }
}

impl FilePart {
    fn read(&self, resources: Resources<'_>, mut out: Block<'_>) -> Result<()> {
        let Opened { volume, reversed, .. } = &*self.file;
        if self.origin.channel < volume.info.channels.len() {
            volume.read(self.step, self.origin.channel, self.region, resources, out.reborrow())?;
            reverse(&mut out, *reversed);
        } else {
            with_sample_type!(volume.info.sample_type, T => {
                out.rows().for_each(|row| bytemuck::cast_slice_mut(row).fill(opaque::<T>()));
            });
        }
        Ok(())
    }

    /// Reads the stored samples into the start of each row of `out`, and widens them in place.
    fn read_physical<P: Sample>(&self, resources: Resources<'_>, mut out: Block<'_>) -> Result<()> {
        let info = &self.file.volume.info;
        self.read(resources, out.narrowed(info.sample_type.size()))?;
        let channel = info.channels.get(self.origin.channel).cloned().unwrap_or_default();
        let conversion = self.origin.conversion;
        let mut stored = Voxels::zeros(info.sample_type, [1, 1, out.shape()[2]]);
        for row in out.rows() {
            let bytes = stored.as_mut().into_bytes();
            bytes.copy_from_slice(&row[..bytes.len()]);
            with_sample_type!(info.sample_type, T => {
                for (value, sample) in bytemuck::cast_slice_mut::<_, P>(row).iter_mut().zip(stored.view::<T>()) {
                    *value = P::from_f64(conversion.apply(channel.physical(sample.unmasked(channel.fill_as()))));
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
        let [z, y, x] = slice.start;
        let slices = self.chunk[2];
        let corner = vec![0, 0, z % slices, y, x];
        let part = Selection { corner, shape: slice.shape(), dimensions: [None; 3], time: None, resources };
        let FilePart { file, step, region, .. } = self.file_part(&[step, 0, z / slices], &part)?;
        let own = file.volume.info.channels.len();
        let all = self.chunk[1];
        let own_bytes = region.len() * own * self.sample_type.size();
        file.volume.read_pixels(step, region, resources, &mut out[..own_bytes])?;
        with_sample_type!(self.sample_type, T => {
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
        self.schema.keeps_pixels.then_some(self)
    }

    fn read(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        selection.read_parts(&self.chunk, out, |index, part, out| {
            let file_part = self.file_part(index, part)?;
            match self.sample_type {
                _ if !self.schema.unpacked => file_part.read(part.resources, out),
                SampleType::F32 => file_part.read_physical::<f32>(part.resources, out),
                _ => file_part.read_physical::<f64>(part.resources, out),
            }
        })
    }

    fn prefetch(&self, selection: &Selection<'_>) {
        if matches!(self.layout, Layout::Random) {
            let parts = selection.parts(&self.chunk).flat_map(|(index, part)| self.file_part(&index, &part));
            for FilePart { file, step, origin, region } in parts {
                file.volume.prefetch(step, origin.channel, region, selection.resources);
            }
        }
    }

    fn layout(&self) -> Layout {
        self.layout.clone()
    }

    fn task_memory(&self) -> u64 {
        self.schema.task_memory
    }
}
