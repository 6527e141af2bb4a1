//! Gathering scattered voxels from a source that hands out boxes.
//!
//! The places that are wanted along each axis are cut into runs, which skip any chunk that has none of them. A run of
//! each axis makes a box, and a box of one step and channel is one read.

use super::indices::{Pick, is_dense};
use ndarray::ArrayViewMut3;
use rayon::prelude::*;
use spt_core::{
    Access, Progress, ReadError, Region, SampleType, Source, SourceExt, Voxels, VoxelsMut, with_sample_type,
};
use std::array::from_fn;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

/// A gap of up to so many bytes takes less time to read than a second call does.
const CHEAP_GAP_BYTES: usize = 8 << 10;
/// About the most that is read straight into the result between two reports of progress.
const SLAB_BYTES: usize = 256 << 20;
/// A box with at least so many voxels for each thread keeps them all busy by itself.
const BUSY_VOXELS: usize = 1 << 17;

/// What is wanted along each axis. None is empty.
pub(super) struct Wanted {
    pub steps: Vec<Pick>,
    pub space: [Vec<Pick>; 3],
    pub channels: Vec<Pick>,
}

/// What a read may use.
pub(super) struct Limits {
    /// Bytes for buffers.
    pub memory: u64,
    /// Reads of the source at the same time.
    pub readers: usize,
    /// Whether the source fills a buffer of its own that is as large as the box.
    pub source_buffers: bool,
}

/// One read of the source.
struct Piece<'a> {
    step: Pick,
    /// The only channel, or the first if all are read together.
    channel: Pick,
    runs: [&'a [Pick]; 3],
}

impl Piece<'_> {
    fn region(&self) -> Region {
        Region {
            start: self.runs.map(|run| run[0].from),
            end: self.runs.map(|run| run[run.len() - 1].from + 1),
        }
    }
}

/// All the reads that one request takes.
pub(super) struct Gather<'a> {
    source: &'a dyn Source,
    wanted: &'a Wanted,
    runs: [Vec<&'a [Pick]>; 3],
    /// How many channels come in one read: one, or all.
    interleaved: usize,
    readers: usize,
}

impl<'a> Gather<'a> {
    pub fn new(source: &'a dyn Source, wanted: &'a Wanted, limits: &Limits) -> Self {
        let info = source.info();
        let takes_all_channels = wanted.channels.len() == info.channels.len() && is_dense(&wanted.channels);
        let interleaved = if takes_all_channels { info.channels.len() } else { 1 };
        let voxel_bytes = interleaved * info.sample_type.size();
        let access = source.access();
        let chunk = match access {
            Access::Chunks(chunk) => chunk.map(|len| len.max(1)),
            Access::Random => [
                1,
                CHEAP_GAP_BYTES.div_ceil(info.shape[2] * voxel_bytes),
                CHEAP_GAP_BYTES.div_ceil(voxel_bytes),
            ],
            Access::InOrder => [1, info.shape[1], info.shape[2]],
        };

        // The whole chunks round all that is wanted.
        let start: [usize; 3] = from_fn(|a| wanted.space[a][0].from / chunk[a] * chunk[a]);
        let span: [usize; 3] = from_fn(|a| wanted.space[a][wanted.space[a].len() - 1].from + 1 - start[a]);
        let [_, rows, columns] = &wanted.space;
        let needs_no_buffer = !limits.source_buffers
            && interleaved == wanted.channels.len()
            && wanted.space.iter().all(|picks| is_dense(picks));
        let largest_box = if needs_no_buffer {
            let slices = SLAB_BYTES.div_ceil(rows.len() * columns.len() * voxel_bytes);
            [slices.next_multiple_of(chunk[0]), span[1], span[2]]
        } else {
            // The source may hold the same box, and one channel of it too.
            access.box_shape(span, [1; 3], voxel_bytes, limits.memory / 3)
        };
        let runs: [Vec<&[Pick]>; 3] = from_fn(|a| {
            let box_of = |pick: &Pick| (pick.from - start[a]) / largest_box[a];
            let is_near = |near: &Pick, far: &Pick| far.from / chunk[a] <= near.from / chunk[a] + 1;
            wanted.space[a].chunk_by(|near, far| is_near(near, far) && box_of(near) == box_of(far)).collect()
        });

        let extent = |run: &&[Pick]| run[run.len() - 1].from + 1 - run[0].from;
        let longest: [usize; 3] = from_fn(|a| runs[a].iter().map(extent).max().unwrap_or(1));
        let decoded: usize = (0..3).map(|a| longest[a].max(chunk[a]).min(info.shape[a])).product();
        let buffers = 3 * longest.iter().product::<usize>() * voxel_bytes;
        let readers = match access {
            Access::InOrder => 1,
            // Such a source takes the chunks of a large box in parallel.
            Access::Chunks(_) if decoded >= limits.readers * BUSY_VOXELS.max(chunk.iter().product()) => 1,
            Access::Random if needs_no_buffer && decoded >= BUSY_VOXELS => 1,
            _ => (limits.memory as usize / buffers).clamp(1, limits.readers),
        };
        Self { source, wanted, runs, interleaved, readers }
    }

    fn piece_count(&self) -> usize {
        let boxes: usize = self.runs.iter().map(Vec::len).product();
        self.wanted.steps.len() * (self.wanted.channels.len() / self.interleaved) * boxes
    }

    /// The pieces are numbered in the order in which a file keeps them.
    fn piece(&self, mut number: usize) -> Piece<'a> {
        let mut take = |count: usize| {
            let index = number % count;
            number /= count;
            index
        };
        let [x, y, z] = [2, 1, 0].map(|a| self.runs[a][take(self.runs[a].len())]);
        let channel = self.wanted.channels[take(self.wanted.channels.len() / self.interleaved)];
        Piece { step: self.wanted.steps[number], channel, runs: [z, y, x] }
    }

    /// Fills `out`, which holds samples of the source's type in (t, z, y, x, c) order. Progress is in reads.
    pub fn run(&self, out: &mut [u8], progress: Progress<'_>) -> Result<(), ReadError> {
        let count = self.piece_count();
        let report = |done: usize| match progress(done as u64, count as u64).is_break() {
            true => Err(ReadError::Cancelled),
            false => Ok(()),
        };
        if self.readers.min(count) == 1 {
            let mut buffer = Voxels::default();
            for number in 0..count {
                report(number)?;
                if number + 1 < count {
                    let next = self.piece(number + 1);
                    self.source.prefetch(next.step.from, next.channel.from, next.region());
                }
                let piece = self.piece(number);
                match self.contiguous_part(&piece, out) {
                    Some(part) => self.read(&piece, part)?,
                    None => {
                        self.read_to_buffer(&piece, &mut buffer)?;
                        self.scatter(&piece, buffer.bytes(), out);
                    }
                }
            }
            return report(count);
        }
        let out = Mutex::new(out);
        let next = AtomicUsize::new(0);
        let take_pieces = |_| {
            let mut buffer = Voxels::default();
            let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            let mut read = |number| {
                report(number)?;
                let piece = self.piece(number);
                self.read_to_buffer(&piece, &mut buffer)?;
                self.scatter(&piece, buffer.bytes(), &mut out.lock().unwrap_or_else(PoisonError::into_inner));
                Ok::<_, ReadError>(())
            };
            let outcome = numbers.take_while(|&number| number < count).try_for_each(&mut read);
            // After a failure, the other readers find nothing left.
            next.fetch_max(count, Ordering::Relaxed);
            outcome
        };
        (0..self.readers.min(count)).into_par_iter().try_for_each(take_pieces)?;
        report(count)
    }

    fn sample_type(&self) -> SampleType {
        self.source.info().sample_type
    }

    /// The shape that the source fills for `piece`.
    fn buffer_shape(&self, piece: &Piece<'_>) -> [usize; 3] {
        let [z, y, x] = piece.region().shape();
        [z, y, x * self.interleaved]
    }

    fn read(&self, piece: &Piece<'_>, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        match self.interleaved {
            1 => self.source.read(piece.step.from, piece.channel.from, piece.region(), out),
            _ => self.source.read_interleaved(piece.step.from, piece.region(), out),
        }
    }

    fn read_to_buffer(&self, piece: &Piece<'_>, buffer: &mut Voxels) -> Result<(), ReadError> {
        buffer.reshape(self.sample_type(), self.buffer_shape(piece));
        self.read(piece, buffer.as_mut())
    }

    /// The bytes from one voxel of the result to the next.
    fn result_voxel_bytes(&self) -> usize {
        self.wanted.channels.len() * self.sample_type().size()
    }

    /// Where a row of the result starts, in bytes.
    fn row_offset(&self, step: Pick, z: Pick, y: Pick) -> usize {
        let [nz, ny, nx] = self.wanted.space.each_ref().map(Vec::len);
        ((step.to * nz + z.to) * ny + y.to) * nx * self.result_voxel_bytes()
    }

    /// The part of `out` that is laid out just as the source fills `piece`, if there is one.
    fn contiguous_part<'o>(&self, piece: &Piece<'_>, out: &'o mut [u8]) -> Option<VoxelsMut<'o>> {
        let has_whole_slices = (1..3).all(|a| piece.runs[a].len() == self.wanted.space[a].len());
        let has_whole_voxels = self.interleaved == self.wanted.channels.len();
        if !has_whole_slices || !has_whole_voxels || !piece.runs.iter().all(|run| is_dense(run)) {
            return None;
        }
        let shape = self.buffer_shape(piece);
        let start = self.row_offset(piece.step, piece.runs[0][0], piece.runs[1][0]);
        let bytes = &mut out[start..][..shape.iter().product::<usize>() * self.sample_type().size()];
        with_sample_type!(self.sample_type(), T => {
            let samples = bytemuck::try_cast_slice_mut::<u8, T>(bytes).ok()?;
            Some(VoxelsMut::new(ArrayViewMut3::from_shape(shape, samples).ok()?))
        })
    }

    /// Copies the wanted voxels of `piece` from its `buffer` to their places in `out`.
    fn scatter(&self, piece: &Piece<'_>, buffer: &[u8], out: &mut [u8]) {
        let region = piece.region();
        let [_, rows, columns] = region.shape();
        let [slices_wanted, rows_wanted, columns_wanted] = piece.runs;
        let layout = RowLayout {
            first_column: region.start[2],
            from_bytes: self.interleaved * self.sample_type().size(),
            to_bytes: self.result_voxel_bytes(),
        };
        let is_one_copy = layout.from_bytes == layout.to_bytes && is_dense(columns_wanted);
        let row_bytes = columns * layout.from_bytes;
        for &z in slices_wanted {
            for &y in rows_wanted {
                let row = (z.from - region.start[0]) * rows + y.from - region.start[1];
                let from = &buffer[row * row_bytes..][..row_bytes];
                let to = &mut out
                    [self.row_offset(piece.step, z, y) + piece.channel.to * self.sample_type().size()..];
                // With a constant length, a copy is one instruction and not a call.
                match layout.from_bytes {
                    _ if is_one_copy => {
                        to[columns_wanted[0].to * layout.to_bytes..][..row_bytes].copy_from_slice(from);
                    }
                    1 => layout.copy(1, columns_wanted, from, to),
                    2 => layout.copy(2, columns_wanted, from, to),
                    4 => layout.copy(4, columns_wanted, from, to),
                    8 => layout.copy(8, columns_wanted, from, to),
                    len => layout.copy(len, columns_wanted, from, to),
                }
            }
        }
    }
}

/// How a row of a buffer and a row of the result are laid out.
struct RowLayout {
    first_column: usize,
    /// The bytes of a voxel in the buffer.
    from_bytes: usize,
    /// The bytes of a voxel in the result.
    to_bytes: usize,
}

impl RowLayout {
    /// Copies the `len` bytes of each of `columns`.
    #[inline(always)]
    fn copy(&self, len: usize, columns: &[Pick], from: &[u8], to: &mut [u8]) {
        for column in columns {
            let voxel = &from[(column.from - self.first_column) * len..][..len];
            to[column.to * self.to_bytes..][..len].copy_from_slice(voxel);
        }
    }
}
