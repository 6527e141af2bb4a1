//! Reading a source the way it likes, for a caller who wants other boxes.

use crate::{Scratch, ScratchVolume};
use spt_core::{
    Access, Hints, ReadError, Region, Reusable, SampleType, Source, SourceExt, VolumeInfo, Voxels, VoxelsMut,
};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A source from which overlapping boxes can be read while each voxel is decoded once.
///
/// It keeps a window of the latest slices, so boxes should come one at a time, in layers of rising z. A read that
/// finds the window in use goes straight to the source, as do all reads of a source that is read at random.
pub struct Retiled<S> {
    source: S,
    scratch: Scratch,
    is_random: bool,
    /// The slices that the window can hold.
    depth: usize,
    /// The shape of what is decoded together.
    chunk: [usize; 3],
    window: Reusable<Window>,
    disk_bytes: AtomicU64,
}

#[derive(Default)]
struct Window {
    /// Made by the first read that needs it.
    volume: Option<ScratchVolume>,
    step: usize,
    channel: usize,
    slices: Range<usize>,
    /// The buffer for one read from the source.
    piece: Voxels,
}

impl<S: Source> Retiled<S> {
    /// Wraps `source` for boxes of up to `slices` slices.
    pub fn new(source: S, slices: usize, scratch: Scratch) -> Self {
        let shape = source.info().shape;
        let access = source.access();
        let chunk = match access {
            Access::Chunks(chunk) => std::array::from_fn(|a| chunk[a].clamp(1, shape[a])),
            Access::Random | Access::InOrder => [1; 3],
        };
        Self {
            source,
            scratch,
            is_random: access == Access::Random,
            depth: (slices + chunk[0] - 1).min(shape[0]),
            chunk,
            window: Reusable::default(),
            disk_bytes: AtomicU64::new(0),
        }
    }

    /// The bytes that the window has on disk.
    pub fn disk_bytes(&self) -> u64 {
        self.disk_bytes.load(Relaxed)
    }

    /// The memory for one read from the source; the window may have the rest.
    fn piece_bytes(&self) -> u64 {
        (self.scratch.memory / 4).clamp(1 << 16, 32 << 20)
    }

    fn new_volume(&self, sample_type: SampleType) -> Result<ScratchVolume, ReadError> {
        let [_, ny, nx] = self.info().shape;
        let scratch = self.scratch.with_memory(self.scratch.memory.saturating_sub(self.piece_bytes()));
        let volume = ScratchVolume::new(sample_type, [self.depth, ny, nx], &scratch)?;
        self.disk_bytes.store(volume.disk_bytes(), Relaxed);
        Ok(volume)
    }

    /// The reads that cover `wanted`: runs of whole chunks, or parts of a chunk that is larger than the buffer.
    fn pieces(&self, wanted: Region) -> impl Iterator<Item = Region> {
        let chunk = self.chunk;
        let limit = self.piece_bytes() as usize / self.info().sample_type.size();
        let in_chunks = |corner: [usize; 3]| std::array::from_fn(|a| corner[a].div_ceil(chunk[a]));
        let in_voxels = move |corner: [usize; 3]| std::array::from_fn(|a| corner[a] * chunk[a]);
        Region { start: in_chunks(wanted.start), end: in_chunks(wanted.end) }
            .runs(limit / chunk.iter().product::<usize>())
            .map(move |run| Region { start: in_voxels(run.start), end: in_voxels(run.end) })
            .flat_map(move |run| run.intersection(&wanted).runs(limit))
    }

    /// Brings `slices` into `window`.
    fn advance<'w>(
        &self,
        window: &'w mut Window,
        step: usize,
        channel: usize,
        slices: Range<usize>,
    ) -> Result<&'w ScratchVolume, ReadError> {
        let whole = self.info().region();
        let sample_type = self.info().sample_type_of(channel);
        if window.volume.take_if(|volume| volume.sample_type() != sample_type).is_some() {
            window.slices = 0..0;
        }
        let volume = match &mut window.volume {
            Some(volume) => volume,
            none => none.insert(self.new_volume(sample_type)?),
        };
        // Nothing counts as held until it is all there, in case a read fails.
        let mut held = std::mem::take(&mut window.slices);
        let is_same_volume = (window.step, window.channel) == (step, channel);
        if !is_same_volume || !(held.start..=held.end).contains(&slices.start) {
            let start = slices.start / self.chunk[0] * self.chunk[0];
            held = start..start;
        }
        let end = slices.end.next_multiple_of(self.chunk[0]).min(whole.end[0]).max(held.end);
        for piece in self.pieces(whole.with_range(0, held.end..end)) {
            self.source.read_into(step, channel, piece, &mut window.piece)?;
            volume.write(piece, &window.piece)?;
        }
        window.step = step;
        window.channel = channel;
        window.slices = held.start.max(end.saturating_sub(self.depth))..end;
        Ok(volume)
    }
}

impl<S: Source> Source for Retiled<S> {
    fn info(&self) -> &VolumeInfo {
        self.source.info()
    }

    fn hints(&self) -> Hints<'_> {
        let hints = self.source.hints();
        if self.is_random {
            return hints;
        }
        hints.with_access(Access::InOrder).with_parallel_slices(1).holding(self.scratch.memory)
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let whole = self.info().region();
        let fits = self.depth == whole.end[0] || region.shape()[0] + self.chunk[0] - 1 <= self.depth;
        if self.is_random || !fits || region == whole {
            return self.source.read(step, channel, region, out);
        }
        self.window.try_with(|window| match window {
            Some(window) => self.advance(window, step, channel, region.range(0))?.read(region, out),
            None => self.source.read(step, channel, region, out),
        })
    }
}
