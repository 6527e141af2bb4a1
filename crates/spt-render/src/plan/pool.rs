//! The back end's slots, and the bricks in them that no page needs now.

use super::pack::Summary;
use super::prepared::PreparedScene;
use rustc_hash::FxHashMap;
use spt_core::{BrickKey, CutBrick, Layer, NodeId, TimeSpan};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

/// What planning keeps of a brick.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted {
    pub key: BrickKey,
    /// Its channel's place in the view.
    pub place: usize,
    /// The bound on its error.
    pub error: f64,
    /// The value of every sample, if that is known without reading it.
    pub constant: Option<f64>,
    /// Its number in the page table, or 0 for a fallback, which is in no cut.
    pub(super) number: u32,
    content: u64,
}

impl Wanted {
    pub fn new(brick: &CutBrick, scene: &PreparedScene, place: usize) -> Self {
        let constant = brick.info.constant.filter(|_| brick.key.layer == Layer::Base);
        // The pool holds the codes of segments, which another palette would give differently.
        let palette = scene.view.channels[place].palette.as_ref();
        let content = brick.content() ^ palette.map_or(0, |palette| palette.fingerprint);
        Self { key: brick.key, place, error: brick.error(), constant, number: 0, content }
    }

    pub(super) fn identity(&self) -> Identity {
        let BrickKey { channel, node, layer, .. } = self.key;
        Identity { channel, node, layer, content: self.content }
    }

    /// The most slots that it can take. How many it does is known only once it is loaded.
    pub fn most_slots(&self) -> usize {
        if self.constant.is_some() { 0 } else { 2 }
    }
}

/// Leaves out the span, so that a brick that repeats in time is loaded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    channel: usize,
    node: NodeId,
    layer: Layer,
    content: u64,
}

/// A brick that the back end holds.
#[derive(Debug)]
pub(super) struct Resident {
    pub summary: Summary,
    /// As many are in use as the summary says.
    pub slots: [u32; 2],
}

#[derive(Debug)]
struct Idle {
    resident: Resident,
    identity: Identity,
    /// The span for which it was last wanted.
    span: TimeSpan,
}

/// Hands out slots, lowest first, since a back end may allocate them as they are written.
#[derive(Debug, Default)]
pub(super) struct Pool {
    capacity: usize,
    /// Slots from this one on have never been used.
    untouched: usize,
    freed: BinaryHeap<Reverse<u32>>,
    /// The bricks that are kept in case they are needed again, by when they were last.
    idle: BTreeMap<u64, Idle>,
    /// The keys of those.
    times: FxHashMap<Identity, u64>,
    /// The keys that constant bricks have had. Those take no slot, so no lack of slots would drop them.
    constants: Vec<u64>,
    clock: u64,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The idle copy of `brick`.
    pub fn get(&self, brick: &Wanted) -> Option<&Resident> {
        Some(&self.idle[self.times.get(&brick.identity())?].resident)
    }

    /// Keeps `resident`, which holds `brick`, until its slots are needed.
    pub fn put(&mut self, brick: &Wanted, resident: Resident) {
        self.clock += 1;
        self.constants.extend((resident.summary.slots() == 0).then_some(self.clock));
        self.times.insert(brick.identity(), self.clock);
        self.idle.insert(self.clock, Idle { resident, identity: brick.identity(), span: brick.key.span });
    }

    /// Takes out the idle copy of `brick`, unless packing moved its values by more than `precision`.
    pub fn take(&mut self, brick: &Wanted, precision: f64) -> Option<Resident> {
        let time = self.times.remove(&brick.identity())?;
        // A copy that is too coarse keeps its slots for now, since the last table may still be drawn from them.
        let is_fine = self.idle[&time].resident.summary.rounding <= precision;
        is_fine.then(|| self.idle.remove(&time).expect("it has a time").resident)
    }

    /// Makes the slots of `resident` free.
    pub fn free(&mut self, Resident { summary, slots }: Resident) {
        self.freed.extend(slots[..summary.slots()].iter().copied().map(Reverse));
    }

    /// Drops the idle brick that was last needed at `time`, if it is still there.
    fn evict(&mut self, time: u64) {
        let Some(Idle { resident, identity, .. }) = self.idle.remove(&time) else { return };
        if self.times.get(&identity) == Some(&time) {
            self.times.remove(&identity);
        }
        self.free(resident);
    }

    /// Drops the idle bricks that are constant.
    pub fn drop_constants(&mut self) {
        std::mem::take(&mut self.constants).into_iter().for_each(|time| self.evict(time));
    }

    /// Drops the idle bricks that are not for `step`.
    pub fn drop_other_steps(&mut self, step: usize) {
        let others = self.idle.iter().filter(|(_, idle)| !idle.span.steps().contains(&step));
        let times: Vec<u64> = others.map(|(&time, _)| time).collect();
        times.into_iter().for_each(|time| self.evict(time));
    }

    /// A free slot, or else that of the brick that has been idle longest.
    pub fn take_slot(&mut self) -> Option<u32> {
        loop {
            if let Some(Reverse(slot)) = self.freed.pop() {
                return Some(slot);
            }
            if self.untouched < self.capacity {
                self.untouched += 1;
                return Some(self.untouched as u32 - 1);
            }
            self.evict(*self.idle.first_key_value()?.0);
        }
    }
}
