//! Which bricks the back end holds, and in which slots.

use super::pack::{Summary, pack};
use crate::backend::{BricksWanted, Filling};
use crate::{Backend, RenderError};
use spt_core::{Brick, BrickKey, BrickSource, CutBrick, Layer, NodeId, TimeSpan};
use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, OnceLock, PoisonError};

/// Leaves out the span, so that a brick that repeats in time is loaded once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Identity(usize, NodeId, Layer, u64);

impl From<&CutBrick> for Identity {
    fn from(brick: &CutBrick) -> Self {
        Self(brick.key.channel, brick.key.node, brick.key.layer, brick.content())
    }
}

#[derive(Debug)]
pub(crate) struct Resident {
    pub summary: Summary,
    /// As many are in use as the summary says.
    pub slots: [u32; 2],
    /// The last frame whose cut had it.
    frame: u64,
    /// The last pass that needed it.
    pass: u64,
    /// The span for which it was last wanted.
    span: TimeSpan,
}

/// A brick to load, and the most that packing may move its values.
pub(crate) type Wanted<'a> = (&'a CutBrick, f64);

#[derive(Debug, Default)]
pub(crate) struct Pool {
    residents: HashMap<Identity, Resident>,
    capacity: usize,
    /// Slots from this one on have never been used. They are taken last, since a back end may allocate lazily.
    untouched: usize,
    freed: Vec<u32>,
    /// Slots that this pass needs.
    pinned: usize,
    frame: u64,
    pass: u64,
}

impl Pool {
    /// The planner's bytes for a brick in the pool, with the slack of a hash table.
    pub const BYTES_PER_BRICK: u64 = 1024;

    pub fn new(capacity: usize) -> Self {
        Self { capacity, ..Self::default() }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Slots that this pass does not need yet.
    pub fn room(&self) -> usize {
        self.capacity - self.pinned
    }

    pub fn get(&self, brick: &CutBrick) -> Option<&Resident> {
        self.residents.get(&brick.into())
    }

    /// Starts a frame with this `cut`. If steps are played, what is not for the step `playing` is dropped.
    pub fn begin_frame<'a>(&mut self, cut: impl Iterator<Item = Wanted<'a>>, playing: Option<usize>) {
        self.frame += 1;
        for (brick, precision) in cut {
            match self.residents.get_mut(&brick.into()) {
                Some(resident) if resident.summary.rounding > precision => self.evict(brick.into()),
                Some(resident) => (resident.frame, resident.span) = (self.frame, brick.key.span),
                None => {}
            }
        }
        self.residents.retain(|_, resident| {
            let slots = &resident.slots[..resident.summary.slots()];
            let over = slots.is_empty() || playing.is_some_and(|step| !resident.span.steps().contains(&step));
            let keep = resident.frame == self.frame || !over;
            self.freed.extend(if keep { &[] } else { slots });
            keep
        });
    }

    pub fn begin_pass(&mut self) {
        (self.pass, self.pinned) = (self.pass + 1, 0);
    }

    /// The most slots that `brick` can take.
    pub fn cost(&self, brick: &CutBrick) -> usize {
        self.get(brick)
            .map_or(if constant(brick).is_some() { 0 } else { 2 }, |resident| resident.summary.slots())
    }

    /// Keeps `brick` until the pass is over, and returns whether it is there. Each is pinned once a pass.
    pub fn pin(&mut self, brick: &CutBrick) -> bool {
        let Some(resident) = self.residents.get_mut(&brick.into()) else { return false };
        resident.pass = self.pass;
        self.pinned += resident.summary.slots();
        true
    }

    fn evict(&mut self, identity: Identity) {
        if let Some(Resident { summary, slots, .. }) = self.residents.remove(&identity) {
            self.freed.extend(&slots[..summary.slots()]);
        }
    }

    /// The bricks that may give up their slots, the best last: old ones, and then those that this frame has drawn.
    fn victims(&self) -> Vec<Identity> {
        let spare = self.residents.iter().filter(|(_, r)| r.pass != self.pass && r.summary.slots() > 0);
        let mut ranked: Vec<_> = spare.map(|(&identity, r)| (Reverse(r.frame), r.pass, identity)).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, _, identity)| identity).collect()
    }

    fn take_slot(&mut self, victims: &mut Option<Vec<Identity>>) -> u32 {
        if self.freed.is_empty() && self.untouched < self.capacity {
            self.untouched += 1;
            return self.untouched as u32 - 1;
        }
        if self.freed.is_empty() {
            let victim = victims.get_or_insert_with(|| self.victims()).pop();
            self.evict(victim.expect("a load costs no more than the room"));
        }
        self.freed.pop().expect("a victim has a slot")
    }

    fn insert(&mut self, brick: &CutBrick, summary: Summary, slots: [u32; 2]) {
        self.pinned += summary.slots();
        let (frame, pass, span) = (self.frame, self.pass, brick.key.span);
        self.residents.insert(brick.into(), Resident { summary, slots, frame, pass, span });
    }

    /// Loads and pins `bricks`, which are not in the pool and cost no more than its room. Returns the bytes read.
    pub fn load(
        &mut self,
        bricks: &[Wanted<'_>],
        source: &dyn BrickSource,
        backend: &mut dyn Backend,
    ) -> Result<u64, RenderError> {
        let mut frames = BTreeMap::<_, Vec<Wanted<'_>>>::new();
        for &wanted @ (brick, _) in bricks {
            match constant(brick) {
                Some(value) => self.insert(brick, Summary::constant(value), [0; 2]),
                None => frames
                    .entry((brick.key.span, brick.key.channel, brick.key.layer))
                    .or_default()
                    .push(wanted),
            }
        }
        let (mut stored, mut bytes_surveyed) = (Vec::new(), 0);
        for bricks in frames.into_values() {
            match self.load_on_device(&bricks, backend)? {
                Some(bytes) => bytes_surveyed += bytes,
                None => stored.extend(bricks),
            }
        }
        let keys: Vec<BrickKey> = stored.iter().map(|(brick, _)| brick.key).collect();
        let block_cells = crate::backend::block_cells(source.octree());
        thread_local!(static SAMPLES: Cell<Vec<u16>> = const { Cell::new(Vec::new()) });
        let shared = Mutex::new((self, None));
        let failure = OnceLock::new();
        let bytes = source.read_bricks(&keys, &|index: usize, decoded: &Brick| {
            let (brick, precision) = stored[index];
            let mut samples = SAMPLES.take();
            let summary = pack(decoded, block_cells, precision, &mut samples);
            let used = summary.slots();
            let mut slots = [0; 2];
            {
                let (pool, victims) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
                slots[..used].fill_with(|| pool.take_slot(victims));
                pool.insert(brick, summary, slots);
            }
            let [z, y, x] = decoded.shape();
            for (&slot, samples) in slots[..used].iter().zip(samples.chunks_exact(x * y * z)) {
                if let Err(error) = backend.write(slot, [x, y, z], samples) {
                    failure.get_or_init(|| error);
                }
            }
            SAMPLES.set(samples);
        });
        if let Some(error) = failure.into_inner() {
            return Err(error);
        }
        Ok(bytes? + bytes_surveyed)
    }

    /// Lets `backend` make `bricks`, which are of one span, channel and layer. Returns the bytes read if it did.
    fn load_on_device(
        &mut self,
        bricks: &[Wanted<'_>],
        backend: &mut dyn Backend,
    ) -> Result<Option<u64>, RenderError> {
        let BrickKey { span: TimeSpan { level: 0, index: step }, channel, layer, .. } = bricks[0].0.key
        else {
            return Ok(None);
        };
        let nodes: Vec<NodeId> = bricks.iter().map(|(brick, _)| brick.key.node).collect();
        let precision = bricks.iter().map(|&(_, precision)| precision).fold(f64::INFINITY, f64::min);
        let Some(survey) =
            backend.survey(&BricksWanted { step, channel, layer, nodes: &nodes, precision })?
        else {
            return Ok(None);
        };
        let (mut fillings, mut victims) = (Vec::new(), None);
        for ((brick, _), surveyed) in bricks.iter().zip(&survey.bricks) {
            let (mut summary, filling) =
                Summary::surveyed(surveyed, survey.map, || self.take_slot(&mut victims));
            summary.rounding = survey.rounding;
            let slots = match filling {
                Some(Filling::Narrow { slot, .. }) => [slot, 0],
                Some(Filling::Wide { slots }) => slots,
                None => [0; 2],
            };
            self.insert(brick, summary, slots);
            fillings.extend(filling.map(|filling| (brick.key.node, filling)));
        }
        backend.fill(&fillings).map(|()| Some(survey.bytes_read))
    }
}

/// The value of every sample of `brick`, if that is known without reading it.
pub(crate) fn constant(brick: &CutBrick) -> Option<f64> {
    brick.info.constant.filter(|_| brick.key.layer == Layer::Base)
}
