//! Decoded chunks that a read did not use up, kept for the reads that want the rest.
//!
//! Reads pass over a volume, so each chunk is wanted a few times and then never again. That calls for dropping the
//! least recently used, and not for `spt_io::Cache`, which favours the pages that are wanted often.

use super::strided::{packed_strides, read_strided};
use super::{Block, Chunk, Selection};
use crate::endian::Endian;
use crate::fault::Result;
use lru::LruCache;
use spt_core::lock;
use spt_io::Spool;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// What the bookkeeping of one chunk costs, at most.
const ENTRY_BYTES: u64 = 320;
/// The most bytes of scratch space for chunks that overflow the memory.
const MOST_OVERFLOW: u64 = 4 << 30;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct ChunkKey {
    pub array: u64,
    pub index: Vec<usize>,
}

pub(crate) struct ChunkCache {
    tiers: Mutex<Tiers>,
    memory: u64,
}

struct Tiers {
    memory: InMemory,
    scratch: Option<InScratch>,
}

struct InMemory {
    chunks: LruCache<ChunkKey, Kept>,
    bytes: u64,
    capacity: u64,
}

struct Kept {
    chunk: Arc<Chunk>,
    /// Whether the read wanted only a box of it. One that wants all of a step or channel is part of a pass, which is
    /// done with a chunk by the time that it is dropped.
    is_cut: bool,
}

struct InScratch {
    purpose: Purpose,
    folder: PathBuf,
    /// Made when the first chunk is kept.
    file: Option<Spool>,
    end: u64,
    slots: LruCache<ChunkKey, Slot>,
}

enum Purpose {
    /// Chunks that span several steps, with one slot for each place in space, so it holds one span at a time.
    Spans {
        /// The only step that has been read, until another is: reading one step writes nothing.
        only_step: Option<[usize; 2]>,
    },
    /// Chunks that the memory has dropped.
    Overflow { most_slots: usize },
}

struct Slot {
    key: ChunkKey,
    shape: Vec<usize>,
    offset: u64,
    capacity: u64,
}

impl ChunkCache {
    pub fn in_memory(capacity: u64) -> Self {
        Self::new(capacity, capacity, None)
    }

    /// For chunks of several steps, of which the memory cannot hold one span.
    pub fn in_scratch(folder: PathBuf) -> Self {
        Self::new(0, 0, Some(InScratch::new(Purpose::Spans { only_step: None }, folder)))
    }

    /// For chunks that would have to be downloaded again. Those that `memory` cannot hold go to scratch space.
    pub fn overflowing(memory: u64, folder: PathBuf) -> Self {
        let most_slots = (memory / 16 / ENTRY_BYTES).max(1);
        let scratch = InScratch::new(Purpose::Overflow { most_slots: most_slots as usize }, folder);
        Self::new(memory, memory.saturating_sub(most_slots * ENTRY_BYTES), Some(scratch))
    }

    fn new(memory: u64, capacity: u64, scratch: Option<InScratch>) -> Self {
        let in_memory = InMemory { chunks: LruCache::unbounded(), bytes: 0, capacity };
        Self { tiers: Mutex::new(Tiers { memory: in_memory, scratch }), memory }
    }

    /// The most bytes that it holds in memory.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    pub(super) fn contains(&self, key: &ChunkKey, part: &Selection<'_>) -> bool {
        let Tiers { memory, scratch } = &*lock(&self.tiers);
        memory.chunks.contains(key) || scratch.as_ref().is_some_and(|scratch| scratch.contains(key, part))
    }

    /// Fills `out` with `part` of the chunk, and says whether it was there.
    pub(super) fn serve(&self, key: &ChunkKey, part: &Selection<'_>, out: &mut Block<'_>) -> Result<bool> {
        let mut tiers = lock(&self.tiers);
        let Some(chunk) = tiers.memory.chunks.get(key).map(|kept| kept.chunk.clone()) else {
            return tiers.scratch.as_mut().map_or(Ok(false), |scratch| scratch.serve(key, part, out));
        };
        drop(tiers);
        chunk.copy(part, out);
        Ok(true)
    }

    /// Keeps a chunk of which only `part` was wanted. It `is_cut` unless that is all of one of its steps and channels.
    pub(super) fn keep(&self, key: ChunkKey, chunk: Chunk, part: &Selection<'_>, is_cut: bool) -> Result<()> {
        let Tiers { memory, scratch } = &mut *lock(&self.tiers);
        if let Some(scratch) =
            scratch.as_mut().filter(|scratch| matches!(scratch.purpose, Purpose::Spans { .. }))
        {
            return scratch.keep(key, &chunk, part);
        }
        for (key, dropped) in memory.keep(key, Kept { chunk: Arc::new(chunk), is_cut }) {
            if let Some(scratch) = scratch.as_mut().filter(|_| dropped.is_cut) {
                scratch.keep(key, &dropped.chunk, part)?;
            }
        }
        Ok(())
    }
}

impl Kept {
    fn cost(&self) -> u64 {
        self.chunk.bytes.capacity() as u64 + ENTRY_BYTES
    }
}

impl InMemory {
    /// Returns the chunks for which there is no room.
    fn keep(&mut self, key: ChunkKey, kept: Kept) -> Vec<(ChunkKey, Kept)> {
        if kept.cost() > self.capacity {
            return vec![(key, kept)];
        }
        self.bytes += kept.cost();
        self.bytes -= self.chunks.put(key, kept).map_or(0, |replaced| replaced.cost());
        let mut dropped = Vec::new();
        while self.bytes > self.capacity
            && let Some((key, oldest)) = self.chunks.pop_lru()
        {
            self.bytes -= oldest.cost();
            dropped.push((key, oldest));
        }
        dropped
    }
}

impl InScratch {
    fn new(purpose: Purpose, folder: PathBuf) -> Self {
        Self { purpose, folder, file: None, end: 0, slots: LruCache::unbounded() }
    }

    /// What the slot of a chunk goes by.
    fn place(&self, key: &ChunkKey, part: &Selection<'_>) -> ChunkKey {
        let mut place = key.clone();
        if let Purpose::Spans { .. } = self.purpose {
            // The next span may be in another file.
            place.array = 0;
            part.time.inspect(|&time| place.index[time] = 0);
        }
        place
    }

    fn contains(&self, key: &ChunkKey, part: &Selection<'_>) -> bool {
        self.slots.peek(&self.place(key, part)).is_some_and(|slot| slot.key == *key)
    }

    fn serve(&mut self, key: &ChunkKey, part: &Selection<'_>, out: &mut Block<'_>) -> Result<bool> {
        let place = self.place(key, part);
        let slot = self.slots.get(&place).filter(|slot| slot.key == *key);
        let Some((slot, file)) = slot.zip(self.file.as_ref()) else { return Ok(false) };
        let (offset, strides) = part.locate(&packed_strides(&slot.shape, out.size()));
        read_strided(file, slot.offset + offset, strides, Endian::NATIVE, out.reborrow(), &mut Vec::new())?;
        Ok(true)
    }

    fn keep(&mut self, key: ChunkKey, chunk: &Chunk, part: &Selection<'_>) -> Result<()> {
        if let Purpose::Spans { only_step } = &mut self.purpose {
            let step = part.time.map_or([0; 2], |time| [key.index[time], part.corner[time]]);
            if self.end == 0 && *only_step.get_or_insert(step) == step {
                return Ok(());
            }
        }
        let place = self.place(&key, part);
        let len = chunk.bytes.len() as u64;
        let old = self.slots.pop(&place).filter(|old| old.capacity >= len).or_else(|| self.make_room(len));
        let offset = old.as_ref().map_or(self.end, |old| old.offset);
        let capacity = old.map_or(len, |old| old.capacity);
        self.end = self.end.max(offset + capacity);
        let file = self.file.take().map_or_else(|| Spool::on_disk(0, &self.folder), Ok)?;
        self.file.insert(file).write(offset, &chunk.bytes)?;
        self.slots.put(place, Slot { key, shape: chunk.shape.clone(), offset, capacity });
        Ok(())
    }

    /// If it is full, frees the least recently used slot that holds `len` bytes, or else the whole file.
    fn make_room(&mut self, len: u64) -> Option<Slot> {
        let Purpose::Overflow { most_slots } = self.purpose else { return None };
        if self.slots.len() < most_slots && self.end + len <= MOST_OVERFLOW {
            return None;
        }
        let freed = std::iter::from_fn(|| self.slots.pop_lru()).find(|(_, slot)| slot.capacity >= len);
        if freed.is_none() {
            self.end = 0;
        }
        freed.map(|(_, slot)| slot)
    }
}
