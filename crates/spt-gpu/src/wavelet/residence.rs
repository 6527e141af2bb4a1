//! Which nodes and pages are on the device, and bringing in those that invocations ask for.
//!
//! Nodes are in a hash table. Pages lie end to end in a ring, from which the oldest are pushed out, so it needs no
//! record of use and cannot fragment.

use super::frame::xyz;
use crate::queue::{Queue, Staging};
use crate::{Buffer, GpuError, Piece};
use rayon::prelude::*;
use spt_core::Region;
use spt_render::RenderError;
use std::array::from_fn;
use std::collections::VecDeque;
use wavetree::{Node, WaveTree};

/// In place of a page's address.
pub(super) const UNIFORM: u32 = u32::MAX;
pub(super) const ABSENT: u32 = u32::MAX - 1;
/// In the first word of a request's key, above the level.
pub(super) const WANTS_PAGE: u32 = 1 << 31;
/// The most bytes of pages that are read before they are staged, and of nodes that are staged at once.
pub(super) const BATCH_BYTES: u64 = Staging::FOR_ONE_THREAD.bytes;
/// A sample may need eight pages at once, which must all come in one round. A round fills a quarter of the ring.
const LEAST_PAGES: u64 = 32;

/// A `Node` of the shaders' table.
#[derive(Clone, Copy, Default, bytemuck::NoUninit)]
#[repr(C)]
pub(super) struct Slot {
    key: [u32; 3],
    page: u32,
    range: [u32; 4],
}

fn key_of(level: usize, index: [usize; 3]) -> [u32; 3] {
    let [x, y, z] = xyz(index);
    [x | (level as u32 + 1) << 24, y, z]
}

fn hash([x, y, z]: [u32; 3]) -> usize {
    let mixed = x
        .wrapping_mul(0x9e37_79b1)
        .wrapping_add(y.wrapping_mul(0x85eb_ca77))
        .wrapping_add(z.wrapping_mul(0xc2b2_ae3d));
    ((mixed ^ mixed >> 16).wrapping_mul(0x7feb_352d) >> 10) as usize
}

/// A node that an invocation lacks.
#[derive(Clone, Copy)]
pub(super) struct Request {
    level: usize,
    index: [usize; 3],
    wants_page: bool,
}

impl Request {
    /// The one in a row of the report, if there is one.
    pub fn parse([first, y, z, _]: [u32; 4]) -> Option<Self> {
        let level = ((first & !WANTS_PAGE) as usize >> 24).checked_sub(1)?;
        Some(Self {
            level,
            index: [z, y, first & 0xff_ffff].map(|i| i as usize),
            wants_page: first & WANTS_PAGE != 0,
        })
    }
}

pub(super) struct Residence {
    pub table: Buffer,
    pub pool: Buffer,
    /// A copy of the table, how many slots of it are taken, and those that the device's lacks.
    slots: Vec<Slot>,
    taken: usize,
    changed: Vec<usize>,
    /// The slot of each page, oldest first, and the word at which the next goes.
    ring: VecDeque<usize>,
    head: u32,
    /// Whether the pool has room for the whole tree.
    is_ample: bool,
}

impl Residence {
    /// `table` has a power of two of slots.
    pub fn new(table: Buffer, pool: Buffer, is_ample: bool) -> Self {
        let slots = vec![Slot::default(); table.len as usize / size_of::<Slot>()];
        Self { table, pool, slots, taken: 0, changed: Vec::new(), ring: VecDeque::new(), head: 0, is_ample }
    }

    /// Records the removal of every node and page.
    pub fn clear(&mut self, queue: &mut Queue) {
        self.slots.fill(Slot::default());
        self.taken = 0;
        self.changed.clear();
        self.ring.clear();
        self.head = 0;
        queue.zero(&self.table, self.table.len);
    }

    /// The slot that has `key`, or else the one in which it belongs.
    fn find(&self, key: [u32; 3]) -> Result<usize, usize> {
        let probes = (hash(key)..).map(|slot| slot % self.slots.len());
        let slot = { probes }.find(|&slot| self.slots[slot].key == key || self.slots[slot].key[0] == 0);
        let slot = slot.expect("the table is never full");
        if self.slots[slot].key == key { Ok(slot) } else { Err(slot) }
    }

    /// Adds the way from the root down to a node, with the siblings along it, since rays that cross empty space
    /// will want those next. Returns its slot, unless it lies in a uniform one.
    fn add_path(
        &mut self,
        tree: &WaveTree,
        Request { level, index, .. }: Request,
    ) -> Result<Option<usize>, RenderError> {
        let levels = tree.levels();
        let mut slot = 0;
        for (number, grid) in levels.iter().enumerate().skip(level).rev() {
            let own: [usize; 3] = from_fn(|a| index[a] * levels[level].scale[a] / grid.scale[a]);
            if self.find(key_of(number, own)).is_err() {
                let fan = levels.get(number + 1).map_or([1; 3], |parent| parent.fan);
                let start: [usize; 3] = from_fn(|a| own[a] / fan[a] * fan[a]);
                for sibling in
                    (Region { start, end: from_fn(|a| (start[a] + fan[a]).min(grid.nodes[a])) }).indices()
                {
                    self.add_node(key_of(number, sibling), &tree.node(number, sibling)?);
                }
            }
            slot = self
                .find(key_of(number, own))
                .map_err(|_| GpuError::Limit("ask for a node that exists".into()))?;
            if self.slots[slot].page == UNIFORM {
                return Ok(None);
            }
        }
        Ok(Some(slot))
    }

    fn add_node(&mut self, key: [u32; 3], node: &Node) {
        let Err(slot) = self.find(key) else { return };
        let range = node.range();
        let pair = |colour: [u16; 4], at: usize| u32::from(colour[at]) | u32::from(colour[at + 1]) << 16;
        let range = [pair(range.min, 0), pair(range.min, 2), pair(range.max, 0), pair(range.max, 2)];
        self.slots[slot] = Slot { key, page: if node.uniform().is_some() { UNIFORM } else { ABSENT }, range };
        self.taken += 1;
        self.changed.push(slot);
    }

    /// Makes room in the ring for the page of `slot`, and returns its offset in bytes.
    fn place(&mut self, slot: usize, words: u32) -> u64 {
        let wraps = u64::from(self.head + words) > self.pool.len / 4 - 2;
        let behind = self.head;
        let start = if wraps { 0 } else { self.head };
        let is_in_the_way = |page: u32| (wraps && page >= behind) || (start..start + words).contains(&page);
        while let Some(oldest) = self.ring.pop_front_if(|oldest| is_in_the_way(self.slots[*oldest].page)) {
            self.slots[oldest].page = ABSENT;
            self.changed.push(oldest);
        }
        self.slots[slot].page = start;
        self.head = start + words;
        self.ring.push_back(slot);
        self.changed.push(slot);
        4 * u64::from(start)
    }

    /// Records the uploads that answer as many of `requests` as one round may, and returns the number of pages.
    /// A node that `is_clear` gets its page only if that is what was asked for.
    pub fn serve(
        &mut self,
        tree: &WaveTree,
        queue: &mut Queue,
        mut requests: Vec<Request>,
        is_clear: &dyn Fn(&Node) -> bool,
    ) -> Result<usize, RenderError> {
        if self.taken > self.slots.len() / 8 * 3 {
            self.clear(queue);
        }
        // Neighbours are served together, so that some rays have all they need even if others must wait.
        requests.sort_unstable_by_key(|request| {
            (request.level, request.index.map(|i| i / 4), request.index, !request.wants_page)
        });
        requests.dedup_by_key(|request| (request.level, request.index));
        let mut wanted = Vec::new();
        let mut room = if self.is_ample { u64::MAX } else { self.pool.len / 4 };
        for request in requests {
            if self.taken > self.slots.len() / 2 {
                break;
            }
            let Some(slot) = self.add_path(tree, request)?.filter(|&slot| self.slots[slot].page == ABSENT)
            else {
                continue;
            };
            let node = tree.node(request.level, request.index)?;
            if !self.is_ample && LEAST_PAGES * node.page_bytes() > self.pool.len {
                let why = format!(
                    "hold {LEAST_PAGES} pages of {} KiB in the GPU memory allowed",
                    node.page_bytes() >> 10
                );
                return Err(GpuError::Limit(why).into());
            }
            if request.wants_page || !is_clear(&node) {
                let Some(left) = room.checked_sub(node.page_bytes()) else { break };
                room = left;
                wanted.push((slot, node));
            }
        }
        tree.prefetch_pages(wanted.iter().map(|(_, node)| node));
        let largest = wanted.iter().map(|(_, node)| node.page_bytes()).fold(1, u64::max);
        for batch in wanted.chunks((BATCH_BYTES / largest).max(1) as usize) {
            let pages: Vec<_> =
                batch.par_iter().map(|(_, node)| tree.page(node)).collect::<Result<_, _>>()?;
            // Pages that follow each other in the ring are uploaded as one.
            let mut joined = Vec::new();
            let mut start = 0;
            for (&(slot, _), page) in batch.iter().zip(pages) {
                // A shader reads a page's first four words with no check.
                let words = page.len().div_ceil(4).max(4);
                let offset = self.place(slot, words as u32);
                if offset != start + joined.len() as u64 {
                    queue.upload(&std::mem::take(&mut joined), &self.pool, start)?;
                    start = offset;
                }
                let end = joined.len() + 4 * words;
                joined.extend_from_slice(&page);
                joined.resize(end, 0);
            }
            queue.upload(&joined, &self.pool, start)?;
        }
        self.upload_changes(queue)?;
        Ok(wanted.len())
    }

    fn upload_changes(&mut self, queue: &mut Queue) -> Result<(), GpuError> {
        const SLOT: u64 = size_of::<Slot>() as u64;
        let mut changed = std::mem::take(&mut self.changed);
        changed.sort_unstable();
        changed.dedup();
        changed.chunks((BATCH_BYTES / SLOT) as usize).try_for_each(|numbers| {
            let slots: Vec<Slot> = numbers.iter().map(|&slot| self.slots[slot]).collect();
            let piece = |(place, &slot)| Piece { from: place * SLOT, to: slot as u64 * SLOT, len: SLOT };
            queue.scatter(
                bytemuck::cast_slice(&slots),
                &self.table,
                (0u64..).zip(numbers).map(piece).collect(),
            )
        })
    }
}
