//! How the samples of an n-dimensional array are laid out in files, whatever its axes mean.
//!
//! Every format comes down to strides over bytes, a grid of encoded chunks, or a stack of those.

mod block;
mod cache;
mod chunked;
mod fetcher;
mod stack;
mod strided;

pub(crate) use block::Block;
pub(crate) use cache::ChunkCache;
pub(crate) use chunked::{Chunk, Chunked, Unwritten};
pub(crate) use fetcher::Fetcher;
pub(crate) use stack::{MOST_OPEN, RecentlyOpened, Stack};
pub(crate) use strided::{Strided, byte_len};

use crate::bytes::Session;
use crate::fault::{Fault, Result, invalid};
use rayon::prelude::*;
use spt_core::{Region, Sample, SampleType, Voxels, lock, with_sample_type};
use std::sync::Mutex;

/// The samples of a variable.
pub(crate) trait Array: Send + Sync {
    /// Fills `out` with the samples of `selection`, in this machine's byte order.
    fn read(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()>;

    /// Starts the I/O for a later read, if that is cheap.
    fn prefetch(&self, _selection: &Selection<'_>) {}

    /// Starts fetching what is about to be read from a server, before all that was only prefetched.
    fn expedite(&self, _selection: &Selection<'_>) {}

    /// The bytes of the sample that fills `selection`, if it was never written.
    fn unwritten(&self, _selection: &Selection<'_>, _size: usize) -> Option<Vec<u8>> {
        None
    }

    /// The array as a series of files that each keep a pixel's samples together, if it is one.
    fn pictures(&self) -> Option<&dyn Pictures> {
        None
    }

    fn layout(&self) -> Layout;

    /// The most bytes that one thread holds while it reads.
    fn task_memory(&self) -> u64;
}

/// Files that each hold all the channels of some slices.
pub(crate) trait Pictures {
    /// As [`Volume::read_pixels`](crate::volume::Volume::read_pixels).
    fn read_pixels(&self, step: usize, slice: Region, resources: Resources<'_>, out: &mut [u8])
    -> Result<()>;

    /// Whether each holds just one.
    fn are_slices(&self) -> bool;
}

/// As [`spt_core::Access`], for any number of dimensions.
#[derive(Clone, Debug)]
pub(crate) enum Layout {
    Random,
    Chunks(Vec<usize>),
    InOrder,
}

/// What one read may use.
#[derive(Clone, Copy)]
pub(crate) struct Resources<'a> {
    pub cache: &'a ChunkCache,
    /// How many threads the memory allows to decode at once.
    pub tasks: usize,
    /// The most memory that one of them may hold.
    pub memory: u64,
}

impl Resources<'_> {
    /// Lends `work` the resources for reading a small array, such as coordinates, while a file is opened.
    pub fn for_metadata<T>(array: &dyn Array, work: impl FnOnce(Resources<'_>) -> Result<T>) -> Result<T> {
        /// No sound chunk of such an array comes near this.
        const MEMORY: u64 = 128 << 20;
        if array.task_memory() > MEMORY {
            return Err(invalid!(
                "its coordinates or flags are in chunks that take over {} MiB to decode",
                MEMORY >> 20
            ));
        }
        work(Resources { cache: &ChunkCache::in_memory(0), tasks: 1, memory: MEMORY })
    }

    /// Refuses a task that would not fit even alone, before anything is allocated for it.
    pub fn admit(&self, needed: u64) -> Result<()> {
        match needed <= self.memory {
            true => Ok(()),
            false => Err(Fault::Budget { needed, budget: self.memory }),
        }
    }
}

/// A box of an array, which extends along at most three of its dimensions.
#[derive(Clone)]
pub(crate) struct Selection<'a> {
    /// The first index on every dimension.
    pub corner: Vec<usize>,
    /// The size along z, y and x.
    pub shape: [usize; 3],
    /// The dimensions that z, y and x run along.
    pub dimensions: [Option<usize>; 3],
    /// The dimension of time.
    pub time: Option<usize>,
    pub resources: Resources<'a>,
}

impl<'a> Selection<'a> {
    /// The offset of the corner, and the strides along z, y and x, in an array with these `strides`.
    fn locate(&self, strides: &[u64]) -> (u64, [u64; 3]) {
        let offset = self.corner.iter().zip(strides).map(|(&index, stride)| index as u64 * stride).sum();
        (offset, self.dimensions.map(|dimension| dimension.map_or(0, |d| strides[d])))
    }

    /// This box cut at the edges of a grid of `chunk`s: each chunk's index and its part, x fastest.
    pub fn parts(&self, chunk: &[usize]) -> impl Iterator<Item = (Vec<usize>, Selection<'a>)> {
        let start = self.dimensions.map(|d| d.map_or(0, |d| self.corner[d]));
        let region = Region { start, end: std::array::from_fn(|a| start[a] + self.shape[a]) };
        region.tiles(self.dimensions.map(|d| d.map_or(1, |d| chunk[d]))).map(move |tile| {
            let mut part = Self { shape: tile.shape(), ..self.clone() };
            for (dimension, start) in self.dimensions.into_iter().zip(tile.start) {
                dimension.inspect(|&d| part.corner[d] = start);
            }
            let index = part.corner.iter().zip(chunk).map(|(start, len)| start / len).collect();
            part.corner.iter_mut().zip(chunk).for_each(|(start, len)| *start %= len);
            (index, part)
        })
    }

    /// Calls `read` in parallel for each of [`Selection::parts`], with the part of `out` that is its own.
    pub fn read_parts(
        &self,
        chunk: &[usize],
        out: Block<'_>,
        read: impl Fn(&[usize], &Selection<'_>, Block<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        self.read_each(self.cut(chunk, out), read)
    }

    /// Each of [`Selection::parts`] with its share of `out`.
    fn cut<'b>(&self, chunk: &[usize], out: Block<'b>) -> Vec<Part<'a, 'b>> {
        let mut blocks = vec![out];
        for (axis, dimension) in self.dimensions.into_iter().enumerate() {
            let Some(d) = dimension else { continue };
            let first = chunk[d] - self.corner[d] % chunk[d];
            blocks = blocks.into_iter().flat_map(|block| block.cut(axis, first, chunk[d])).collect();
        }
        self.parts(chunk)
            .zip(blocks)
            .map(|((index, selection), out)| Part { index, selection, out })
            .collect()
    }

    fn read_each(
        &self,
        parts: Vec<Part<'_, '_>>,
        read: impl Fn(&[usize], &Selection<'_>, Block<'_>) -> Result<()> + Sync,
    ) -> Result<()> {
        let count = parts.len();
        let tasks = self.resources.tasks;
        let session = Session::current();
        let read = |Part { index, mut selection, out }: Part<'_, '_>| {
            selection.resources.tasks = (tasks / count).max(1);
            session.enter(|| read(&index, &selection, out))
        };
        if session.remote().is_some() {
            // They come from a server in order, so they are taken in order.
            let queue = Mutex::new(parts.into_iter());
            let next = || lock(&queue).next();
            let give_up = |_: &Fault| while next().is_some() {};
            let work = |_| std::iter::from_fn(next).try_for_each(read).inspect_err(give_up);
            return (0..tasks.clamp(1, count)).into_par_iter().try_for_each(work);
        }
        let run = if tasks >= rayon::current_num_threads() { 1 } else { count.div_ceil(tasks) };
        parts.into_par_iter().with_min_len(run).try_for_each(read)
    }
}

/// What a read wants of one chunk, and where it goes.
struct Part<'a, 'b> {
    index: Vec<usize>,
    selection: Selection<'a>,
    out: Block<'b>,
}

/// The `len` samples of an array with a `rank` of 0 or 1, such as coordinates.
pub(crate) fn read_line(
    array: &dyn Array,
    sample_type: SampleType,
    rank: usize,
    len: usize,
) -> Result<Vec<f64>> {
    let shape = [1, 1, len];
    let dimensions = [None, None, rank.checked_sub(1)];
    let mut line = Voxels::zeros(sample_type, shape);
    Resources::for_metadata(array, |resources| {
        let selection = Selection { corner: vec![0; rank], shape, dimensions, time: None, resources };
        array.read(&selection, line.as_mut().into())
    })?;
    Ok(
        with_sample_type!(sample_type, T => line.view::<T>().iter().map(|&sample| Sample::to_f64(sample)).collect()),
    )
}
