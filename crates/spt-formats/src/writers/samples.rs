//! Samples on their way from a source to a file, a box at a time.

use super::{Failure, WriteOptions};
use crate::endian::Endian;
use spt_core::{
    Channel, Progress, ReadError, Region, Role, SampleType, Source, SourceExt, VolumeInfo, Voxels, f16,
};
use spt_io::Staged;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

/// Bytes that are interleaved, widened or swapped at a time.
const CONVERSION_BUFFER: usize = 512 << 10;
/// That buffer, and two boxes that are large enough to be worth a write each.
pub(super) const LEAST_MEMORY: u64 = 2 * CONVERSION_BUFFER as u64;

impl WriteOptions {
    /// Whether the format that `path` ends as holds separate variables, each of its own type.
    pub fn keeps_variables_apart(path: &Path) -> bool {
        crate::formats::has_ending(path, "nc vti vtr pvd")
    }
}

/// One call of [`write`](super::write).
pub(super) struct Export<'a> {
    source: &'a dyn Source,
    pub info: VolumeInfo,
    /// Those that are being written: all, unless the format takes one variable at a time.
    pub channels: Range<usize>,
    pub path: &'a Path,
    pub options: &'a WriteOptions,
    pub notes: Vec<String>,
    pub progress: Progress<'a>,
    done: u64,
}

/// Some channels that a file holds as one array.
pub(super) struct Array {
    pub channels: Range<usize>,
    /// Of those alone.
    pub info: VolumeInfo,
}

/// One box of one step, in some consecutive channels.
pub(super) struct Batch {
    pub step: usize,
    pub first_channel: usize,
    pub region: Region,
    pub channels: Vec<Voxels>,
}

/// How samples lie in a file, from `offset` on.
#[derive(Clone, Copy)]
pub(super) struct RawLayout {
    pub offset: u64,
    /// The source's, or `f32` for its `f16`.
    pub sample_type: SampleType,
    pub endian: Endian,
    /// (t, z, y, x, c) if so, and else (t, c, z, y, x).
    pub interleaved: bool,
}

impl<'a> Export<'a> {
    pub fn new(
        source: &'a dyn Source,
        path: &'a Path,
        options: &'a WriteOptions,
        progress: Progress<'a>,
    ) -> Self {
        let channels = 0..source.info().channels.len();
        Self {
            info: source.info().clone(),
            channels,
            source,
            path,
            options,
            notes: Vec::new(),
            progress,
            done: 0,
        }
    }

    /// An export of the same source with other options.
    pub fn with_options<'b>(&'b mut self, options: &'b WriteOptions) -> Export<'b> {
        Export::new(self.source, self.path, options, self.progress)
    }

    /// The arrays that the volume goes out as: one for all channels, unless they are separate variables. Then it is one
    /// for each, or for each vector if the format `has_vectors`.
    pub fn arrays(&self, has_vectors: bool) -> Vec<Array> {
        let info = &self.info;
        let is_one_vector =
            |pair: &[Channel]| matches!(pair[0].role, Role::Component { .. }) && pair[0].role == pair[1].role;
        let belong_together = |&a: &usize, &b: &usize| {
            let is_alike = info.sample_type_of(a) == info.sample_type_of(b);
            !info.has_separate_variables()
                || (has_vectors && is_alike && is_one_vector(&info.channels[a..=b]))
        };
        let array = |indices: &[usize]| {
            let mut own = info.clone();
            own.set_channels(
                indices.iter().map(|&index| (info.channels[index].clone(), info.sample_type_of(index))),
            );
            if indices.len() < info.channels.len() && own.channels[0].name.is_empty() {
                own.channels[0].name = info.channel_label(indices[0]);
            }
            Array { channels: indices[0]..indices[0] + indices.len(), info: own }
        };
        (0..info.channels.len()).collect::<Vec<_>>().chunk_by(belong_together).map(array).collect()
    }

    pub fn stage(&self) -> Result<Staged, Failure> {
        self.stage_as(self.path)
    }

    /// Starts an output of another name than the export's.
    pub fn stage_as(&self, path: &Path) -> Result<Staged, Failure> {
        self.options.protected.check(path)?;
        Ok(Staged::new(path, self.options.replace)?)
    }

    /// Hands every box of `steps` to `sink`, with all its channels `together` or one at a time.
    pub fn for_each_batch(
        &mut self,
        steps: Range<usize>,
        tile: [usize; 3],
        together: bool,
        sink: impl Fn(&Batch) -> Result<(), Failure> + Sync,
    ) -> Result<(), Failure> {
        let whole = self.info.region();
        let channels = self.channels.clone();
        let group = if together { channels.len() } else { 1 };
        // Two boxes are held: one is written while the next is read.
        let memory = self.options.memory.saturating_sub(CONVERSION_BUFFER as u64) / 2;
        let size = self.source.access().box_shape(
            self.info.shape,
            tile,
            group * self.info.sample_type.size(),
            memory,
        );
        let boxes = |step, first| whole.tiles(size).map(move |region| (step, first, region));
        let mut boxes = steps
            .flat_map(|step| channels.clone().step_by(group).flat_map(move |c| boxes(step, c)))
            .peekable();
        let empty = vec![Voxels::default(); group];
        let blank =
            || Batch { step: 0, first_channel: 0, region: Region::default(), channels: empty.clone() };
        let mut next = blank();
        let mut ready = blank();
        let total = self.info.total_bytes();
        while let Some((step, first_channel, region)) = boxes.next() {
            next.step = step;
            next.first_channel = first_channel;
            next.region = region;
            boxes.peek().inspect(|&&(step, channel, region)| self.source.prefetch(step, channel, region));
            let source = self.source;
            let (read, written) = rayon::join(
                || {
                    let mut buffers = next.channels.iter_mut().zip(first_channel..);
                    buffers.try_for_each(|(buffer, channel)| source.read_into(step, channel, region, buffer))
                },
                || if ready.region.is_empty() { Ok(()) } else { sink(&ready) },
            );
            read?;
            written?;
            std::mem::swap(&mut next, &mut ready);
            self.done += ready.channels.iter().map(|voxels| voxels.bytes().len() as u64).sum::<u64>();
            if (self.progress)(self.done, total).is_break() {
                return Err(ReadError::Cancelled.into());
            }
        }
        sink(&ready)
    }

    /// Writes the samples of `steps` into `file`.
    pub fn write_raw(&mut self, file: &File, steps: Range<usize>, layout: RawLayout) -> Result<(), Failure> {
        let shape = self.info.shape;
        let channels = self.channels.clone();
        let first_step = steps.start;
        self.for_each_batch(steps, [1; 3], layout.interleaved, |batch| {
            let size = layout.sample_type.size();
            let voxel = layout.sample_type.size() * batch.channels.len();
            let volumes_before =
                (batch.step - first_step) * channels.len() + batch.first_channel - channels.start;
            let start =
                layout.offset + volumes_before as u64 * (shape.iter().product::<usize>() * size) as u64;
            // The longest runs that are contiguous in the file.
            let [nz, ny, nx] = batch.region.shape();
            let run = if nx < shape[2] {
                nx
            } else if ny < shape[1] {
                ny * nx
            } else {
                nz * ny * nx
            };
            let piece = (CONVERSION_BUFFER / voxel).max(1);
            let mut buffer = Vec::new();
            for first in (0..batch.region.len()).step_by(run) {
                let [z, y, x] = batch.region.start;
                let voxels_before = ((z + first / (ny * nx)) * shape[1] + y + first / nx % ny) * shape[2] + x;
                for within in (0..run).step_by(piece) {
                    let bytes =
                        batch.encode(first + within..first + run.min(within + piece), layout, &mut buffer);
                    let mut file = file;
                    file.seek(SeekFrom::Start(start + (voxels_before + within) as u64 * voxel as u64))?;
                    file.write_all(bytes)?;
                }
            }
            Ok(())
        })
    }
}

impl Batch {
    /// The `voxels` as the file has them, which is in `buffer` unless they need no change.
    fn encode<'a>(&'a self, voxels: Range<usize>, layout: RawLayout, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let stored = self.channels[0].sample_type();
        let size = layout.sample_type.size();
        let bytes =
            |c: usize| &self.channels[c].bytes()[voxels.start * stored.size()..voxels.end * stored.size()];
        let count = self.channels.len();
        let same_type = stored == layout.sample_type;
        if count == 1 && same_type && layout.endian == Endian::NATIVE {
            return bytes(0);
        }
        buffer.resize(voxels.len() * count * size, 0);
        for c in 0..count {
            let out = &mut buffer[c * size..];
            match size {
                _ if !same_type => {
                    scatter(bytes(c), out, count, |half| f16::from_ne_bytes(half).to_f32().to_ne_bytes())
                }
                _ if count == 1 => out.copy_from_slice(bytes(c)),
                1 => scatter(bytes(c), out, count, |sample: [u8; 1]| sample),
                2 => scatter(bytes(c), out, count, |sample: [u8; 2]| sample),
                4 => scatter(bytes(c), out, count, |sample: [u8; 4]| sample),
                _ => scatter(bytes(c), out, count, |sample: [u8; 8]| sample),
            }
        }
        layout.endian.convert(buffer, size);
        buffer
    }
}

/// Converts each sample of `from` into every `stride`th sample of `out`.
fn scatter<const N: usize, const M: usize>(
    from: &[u8],
    out: &mut [u8],
    stride: usize,
    convert: impl Fn([u8; N]) -> [u8; M],
) {
    let slots = out.as_chunks_mut().0.iter_mut().step_by(stride);
    slots.zip(from.as_chunks().0).for_each(|(slot, &sample)| *slot = convert(sample));
}
