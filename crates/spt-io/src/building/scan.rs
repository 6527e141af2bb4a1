//! One pass over a whole source, for its value ranges or its statistics.

use super::pipeline::pipeline;
use crate::Scratch;
use rayon::prelude::*;
use spt_core::{
    Progress, ReadError, Region, Source, SourceExt, Statistics, ValueRange, Voxels, with_sample_type,
};

/// Bytes in one thread's share of a box.
const SHARE_BYTES: usize = 1 << 20;

/// The min-max pass: reads all of `source` once, and returns the physical range of each channel. Progress is in bytes.
///
/// # Errors
/// If the source cannot be read, or `progress` breaks.
pub fn scan_ranges(
    source: &dyn Source,
    scratch: &Scratch,
    progress: Progress<'_>,
) -> Result<Vec<ValueRange>, ReadError> {
    let info = source.info();
    let mut ranges = vec![ValueRange::EMPTY; info.channels.len()];
    for_each_box(source, scratch, progress, &mut |index, voxels| {
        let channel = &info.channels[index];
        let range_of = |bytes| with_sample_type!(voxels.sample_type(), T => ValueRange::of::<T>(bytemuck::cast_slice(bytes), channel.fill_as()));
        let shares = voxels.bytes().par_chunks(SHARE_BYTES);
        let stored = shares.map(range_of).reduce(|| ValueRange::EMPTY, ValueRange::union);
        ranges[index] = ranges[index].union(stored.physical(channel));
    })?;
    Ok(ranges)
}

/// Reads all of `source` once, and returns the statistics of each channel. Progress is in bytes.
///
/// # Errors
/// If the source cannot be read, or `progress` breaks.
pub fn scan(
    source: &dyn Source,
    scratch: &Scratch,
    progress: Progress<'_>,
) -> Result<Vec<Statistics>, ReadError> {
    let info = source.info();
    let mut all = Statistics::of_channels(info);
    for_each_box(source, scratch, progress, &mut |index, voxels| {
        all[index].merge(&Statistics::of_bytes(&info.channels[index], voxels.sample_type(), voxels.bytes()));
    })?;
    Ok(all)
}

/// One channel of one box.
#[derive(Default)]
struct Loaded {
    channel: usize,
    voxels: Voxels,
}

/// Hands `visit` the channel and the voxels of each box of each step, while the next box is read.
fn for_each_box(
    source: &dyn Source,
    scratch: &Scratch,
    progress: Progress<'_>,
    visit: &mut (dyn FnMut(usize, &Voxels) + Send),
) -> Result<(), ReadError> {
    let info = source.info();
    let channels = info.channels.len();
    let mut buffers: [Loaded; 2] = Default::default();
    // As much again as the buffers take is left for the reader's own copies.
    let box_bytes = scratch.memory.saturating_sub(source.working_memory()) / (2 * buffers.len() as u64);
    let shape = source.access().box_shape(info.shape, [1; 3], info.sample_type.size() * channels, box_bytes);
    // All channels of a box in turn, since a chunk may hold them all.
    let boxes = (0..info.steps).flat_map(|step| {
        let regions = info.region().tiles(shape);
        regions.flat_map(move |region| (0..channels).map(move |channel| (step, channel, region)))
    });
    let read = |(step, channel, region): (usize, usize, Region), loaded: &mut Loaded| {
        loaded.channel = channel;
        source.read_into(step, channel, region, &mut loaded.voxels)
    };
    let mut done = 0;
    let count = |loaded: &mut Loaded| {
        visit(loaded.channel, &loaded.voxels);
        done += loaded.voxels.bytes().len() as u64;
        if progress(done, info.total_bytes()).is_break() { Err(ReadError::Cancelled) } else { Ok(()) }
    };
    pipeline(boxes, &mut buffers, read, count, Ok)
}
