//! Samples in a grid of chunks that are each decoded whole.

use super::cache::ChunkKey;
use super::fetcher::{Fetcher, MOST_WANTED};
use super::strided::packed_strides;
use super::{Array, Block, Layout, Selection, byte_len};
use crate::fault::{Fault, Result};
use spt_core::SampleType;
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A decoded chunk, last dimension fastest.
pub(crate) struct Chunk {
    pub bytes: Vec<u8>,
    /// At the edge of the array, either the full shape or only what is inside.
    pub shape: Vec<usize>,
}

impl Chunk {
    pub(super) fn copy(&self, part: &Selection<'_>, out: &mut Block<'_>) {
        let (offset, strides) = part.locate(&packed_strides(&self.shape, out.size()));
        out.gather(&self.bytes[offset as usize..], strides);
    }
}

/// Decodes the chunk at an index.
type Decode = dyn Fn(&[usize]) -> Result<Chunk> + Send + Sync;

/// The chunks that a sparse array does not store.
pub(crate) struct Unwritten {
    /// The shape of what is stored or not as a whole: a chunk, or a shard of them.
    pub unit: Vec<usize>,
    /// The sample that they stand for.
    pub sample: Vec<u8>,
    pub is_absent: Box<IsAbsent>,
}

type IsAbsent = dyn Fn(&[usize]) -> bool + Send + Sync;

pub(crate) struct Chunked {
    pub unwritten: Option<Unwritten>,
    /// If the chunks are on a server.
    pub fetcher: Option<Fetcher>,
    identity: u64,
    shape: Vec<usize>,
    chunk: Vec<usize>,
    task_memory: u64,
    decode: Box<Decode>,
}

impl Chunked {
    /// An array of `shape` in chunks of `chunk`. `identity` tells it from the other arrays of the input, and
    /// `decode` holds up to `copies` times the bytes of a chunk.
    pub fn new(
        identity: impl Hash,
        shape: &[usize],
        chunk: &[usize],
        sample_type: SampleType,
        copies: u64,
        decode: impl Fn(&[usize]) -> Result<Chunk> + Send + Sync + 'static,
    ) -> Result<Self> {
        byte_len(shape, sample_type)?;
        if chunk.len() != shape.len() || chunk.contains(&0) {
            return Err(Fault::corrupt(format!("chunks of {chunk:?} do not tile an array of {shape:?}")));
        }
        let mut hasher = DefaultHasher::new();
        identity.hash(&mut hasher);
        Ok(Self {
            unwritten: None,
            fetcher: None,
            identity: hasher.finish(),
            shape: shape.to_vec(),
            chunk: chunk.to_vec(),
            task_memory: byte_len(chunk, sample_type)?.saturating_mul(copies),
            decode: Box::new(decode),
        })
    }

    /// If the chunks are on a server, starts fetching those at `indices` that the cache of `selection` lacks.
    fn fetch(&self, selection: &Selection<'_>, indices: impl Iterator<Item = Vec<usize>>, is_urgent: bool) {
        let Some(fetcher) = &self.fetcher else { return };
        let keys = indices.take(MOST_WANTED).map(|index| ChunkKey { array: self.identity, index });
        let uncached = keys.filter(|key| !selection.resources.cache.contains(key, selection));
        let wanted: Vec<_> = uncached.map(|key| key.index).collect();
        if !wanted.is_empty() {
            (fetcher.start)(&wanted, is_urgent);
        }
    }

    /// Reads in batches. While one is decoded, the next is on its way, and then what will be read after them.
    fn read_fetched(&self, fetcher: &Fetcher, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        let mut parts = VecDeque::from(selection.cut(&self.chunk, out));
        while !parts.is_empty() {
            self.fetch(selection, parts.iter().take(fetcher.depth).map(|part| part.index.clone()), true);
            if parts.len() <= fetcher.depth {
                self.fetch(
                    selection,
                    fetcher.following(selection, &self.shape, &self.chunk).into_iter(),
                    false,
                );
            }
            let batch = if parts.len() <= fetcher.depth { parts.len() } else { fetcher.depth / 2 };
            selection.read_each(parts.drain(..batch).collect(), |index, part, out| {
                self.read_chunk(index, part, out)
            })?;
        }
        Ok(())
    }

    fn read_chunk(&self, index: &[usize], part: &Selection<'_>, mut out: Block<'_>) -> Result<()> {
        let cache = part.resources.cache;
        let key = ChunkKey { array: self.identity, index: index.to_vec() };
        if cache.serve(&key, part, &mut out)? {
            return Ok(());
        }
        let inside: Vec<usize> =
            (0..index.len()).map(|d| self.chunk[d].min(self.shape[d] - index[d] * self.chunk[d])).collect();
        let chunk = (self.decode)(index)?;
        let needed = chunk.shape.iter().product::<usize>() * out.size();
        if chunk.bytes.len() != needed {
            let found = chunk.bytes.len();
            return Err(Fault::corrupt(format!("chunk {index:?} has {found} bytes and needs {needed}")));
        }
        chunk.copy(part, &mut out);
        let used_up = part.shape.iter().product::<usize>() == inside.iter().product::<usize>();
        let is_cut = (0..3).any(|a| part.dimensions[a].is_some_and(|d| part.shape[a] < inside[d]));
        if used_up { Ok(()) } else { cache.keep(key, chunk, part, is_cut) }
    }
}

impl Array for Chunked {
    fn read(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        match &self.fetcher {
            Some(fetcher) => self.read_fetched(fetcher, selection, out),
            None => {
                selection.read_parts(&self.chunk, out, |index, part, out| self.read_chunk(index, part, out))
            }
        }
    }

    fn prefetch(&self, selection: &Selection<'_>) {
        self.fetch(selection, selection.parts(&self.chunk).map(|(index, _)| index), false);
    }

    fn expedite(&self, selection: &Selection<'_>) {
        self.fetch(selection, selection.parts(&self.chunk).map(|(index, _)| index), true);
    }

    fn unwritten(&self, selection: &Selection<'_>, _: usize) -> Option<Vec<u8>> {
        let Unwritten { unit, sample, is_absent } = self.unwritten.as_ref()?;
        selection.parts(unit).all(|(index, _)| is_absent(&index)).then(|| sample.clone())
    }

    fn layout(&self) -> Layout {
        Layout::Chunks(self.chunk.iter().zip(&self.shape).map(|(&chunk, &len)| chunk.min(len)).collect())
    }

    fn task_memory(&self) -> u64 {
        self.task_memory
    }
}
