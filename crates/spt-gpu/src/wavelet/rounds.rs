//! Dispatching a shader again and again, with the pages that it asked for, until every invocation has finished.

use super::frame::{Frame, tree_words};
use super::residence::{BATCH_BYTES, Request, Residence, Slot};
use crate::pacer::Pacer;
use crate::queue::{Queue, Staging};
use crate::shared::shared_struct;
use crate::{Binding, Buffer, DeviceKind, Gpu, GpuError, Memory, Piece, Program};
use spt_core::{Budget, Region};
use spt_render::RenderError;
use spt_render::backend::TABLE_LEN;
use std::ops::RangeInclusive;
use wavetree::{Node, WaveTree};

/// The most nodes that one round can ask for.
pub(super) const REQUESTS: u32 = 8192;
/// The rows of a `Report` that come before its stamps: its counts, and its requests.
const REPORT_BYTES: u64 = 16 * (1 + REQUESTS as u64);
/// For each ray: its state, and its pixel.
pub(super) const STATE_BYTES: u64 = 48;
const PIXEL_BYTES: u64 = 4;
/// The most rays in a dispatch.
const MOST_RAYS: u64 = 1 << 22;
/// From enough for the nodes that one ray needs at once, to the number beyond which more is of no use.
const SLOTS: RangeInclusive<u64> = 1 << 16..=1 << 21;
/// The turns of an invocation's loops in one dispatch. A turn takes about as long as a sample of a brick.
const HARDWARE_TURNS: RangeInclusive<u32> = 128..=1 << 15;
/// Lavapipe stops all loops after 65,535 turns, which its eight lanes may take one after the other.
const SOFTWARE_TURNS: RangeInclusive<u32> = 1000..=5000;
/// After so many rounds in which nothing advanced, one invocation is served alone.
const STALLED: u32 = 3;
/// After so many, none can be.
const STUCK: u32 = 64;

shared_struct! {
    /// One dispatch.
    struct Part {
        size: [u32; 2],
        first_row: u32,
        /// Whether invocations start afresh, or carry on from their states.
        starts: u32,
        /// The complement of the only invocation that may ask for anything, or zero.
        favourite: u32,
        stamp: u32,
        /// After so many turns of its loops an invocation pauses.
        most_turns: u32,
        padding: u32,
    }
}

/// What a picture has taken so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub rounds: usize,
    pub reached: usize,
    pub loaded: usize,
    /// Of the ranges of the coarse pages that were reached.
    pub widest: u32,
}

/// What [`Rounds`] are made for.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub least_rays: u64,
    pub most_rays: u64,
    /// Bytes of the host's memory.
    pub memory: u64,
}

/// A shader, and the rows of a picture that it is to finish.
pub(super) struct Run<'a> {
    pub program: &'a Program,
    pub size: [usize; 2],
    pub first_row: usize,
    /// Whether a node is transparent, so that rays are unlikely to want its page.
    pub is_clear: &'a dyn Fn(&Node) -> bool,
}

/// All that is on the device for one tree.
pub(super) struct Rounds {
    pub queue: Queue,
    pub demand: Demand,
    residence: Residence,
    tree: Buffer,
    pub frame: Buffer,
    report: Buffer,
    pub states: Buffer,
    pub entries: Buffer,
    pub pixels: Buffer,
    pub readback: Buffer,
    turns: RangeInclusive<u32>,
    pacer: Pacer,
    stamp: u32,
}

impl Rounds {
    pub fn new(gpu: &Gpu, tree: &WaveTree, demand: Demand) -> Result<Self, RenderError> {
        let facts = gpu.device.facts();
        let budget = gpu.available();
        let ray_bytes = STATE_BYTES + PIXEL_BYTES;
        let affordable_rays = (facts.max_binding.min(budget / 4) / ray_bytes).min(demand.memory / 32);
        let rays = demand.most_rays.min(MOST_RAYS).min(affordable_rays).max(demand.least_rays);
        let nodes: u64 = tree.levels().iter().map(|level| Region::whole(level.nodes).len() as u64).sum();
        let affordable_slots = budget.min(facts.max_binding).min(demand.memory) / 256;
        let slots = 1u64 << affordable_slots.clamp(*SLOTS.start(), *SLOTS.end()).min(8 * nodes).ilog2();
        let slot_bytes = size_of::<Slot>() as u64;
        let readback_bytes = REPORT_BYTES.max(rays * PIXEL_BYTES);

        let staging = Staging::FOR_ONE_THREAD;
        let spare_memory = Budget::new("this picture", demand.memory)
            .need("uploads", staging.total_bytes() + 2 * BATCH_BYTES)
            .need("pixels", readback_bytes)
            .need("the table of nodes", slots * (slot_bytes + 16))
            .rest()?;
        let fixed = crate::SMALL_THINGS + rays * ray_bytes + slots * (slot_bytes + 4);
        // A page may be padded to four words, and two more follow the last.
        let ample = tree.size()? + 64;
        let shared = if facts.kind == DeviceKind::Integrated { spare_memory } else { u64::MAX };
        let pool_bytes = budget.min(shared).saturating_sub(fixed).min(facts.max_binding).min(ample) / 4 * 4;
        if pool_bytes < (1 << 20).min(ample - 4) {
            return Err(GpuError::Budget { needed: fixed + (1 << 20), budget: budget.min(shared) }.into());
        }

        let buffer = |bytes: u64| gpu.device.buffer(bytes, Memory::Device);
        let words = tree_words(tree, slots as usize);
        let mut rounds = Self {
            queue: Queue::new(gpu.device.clone(), staging, None)?,
            demand,
            residence: Residence::new(
                buffer(slots * slot_bytes)?,
                buffer(pool_bytes)?,
                pool_bytes + 4 > ample,
            ),
            tree: buffer(4 * words.len() as u64)?,
            frame: buffer(size_of::<Frame>() as u64)?,
            report: buffer((REPORT_BYTES + 4 * slots).next_multiple_of(16))?,
            states: buffer(rays * STATE_BYTES)?,
            entries: buffer(4 * 16 * TABLE_LEN as u64)?,
            pixels: buffer(rays * PIXEL_BYTES)?,
            readback: gpu.device.buffer(readback_bytes, Memory::Readback)?,
            turns: if facts.kind == DeviceKind::Software { SOFTWARE_TURNS } else { HARDWARE_TURNS },
            pacer: Pacer::new(facts.has_clock),
            stamp: 0,
        };
        rounds.queue.upload(bytemuck::cast_slice(&words), &rounds.tree, 0)?;
        rounds.queue.zero(&rounds.report, rounds.report.len);
        rounds.residence.clear(&mut rounds.queue);
        Ok(rounds)
    }

    /// The most rays that a dispatch may have.
    pub fn rays(&self) -> usize {
        (self.pixels.len / PIXEL_BYTES) as usize
    }

    /// Starts a picture, whose pages are counted afresh.
    pub fn begin(&mut self) -> Tally {
        self.stamp = self.stamp.wrapping_add(1).max(1);
        Tally::default()
    }

    /// Takes every invocation of `run` to its end.
    pub fn run(&mut self, tree: &WaveTree, run: &Run<'_>, tally: &mut Tally) -> Result<(), RenderError> {
        let mut part = Part {
            size: run.size.map(|len| len as u32),
            first_row: run.first_row as u32,
            starts: 1,
            favourite: 0,
            stamp: self.stamp,
            most_turns: 0,
            padding: 0,
        };
        let mut stalled = 0;
        loop {
            let (counts, requests) = self.round(run.program, part)?;
            let [unfinished, has_advanced, reached, widest] = counts;
            tally.rounds += 1;
            tally.reached += reached as usize;
            tally.widest = tally.widest.max(widest);
            if unfinished == 0 {
                // Whatever finishes says so, so a blank report is that of no invocation at all.
                return if has_advanced == 0 { Err(GpuError::NeverRan.into()) } else { Ok(()) };
            }
            stalled = if has_advanced == 0 { stalled + 1 } else { 0 };
            if stalled == STUCK {
                return Err(GpuError::Limit("follow a ray to its end".into()).into());
            }
            part.starts = 0;
            // Rays that each lack a few pages could push each other's out for ever.
            part.favourite = if stalled >= STALLED { unfinished } else { 0 };
            // Rounds that waited for pages were quick, and say nothing of those that have them.
            let loaded = self.residence.serve(tree, &mut self.queue, requests, run.is_clear)?;
            if loaded > 0 {
                self.pacer.doubt();
            }
            tally.loaded += loaded;
        }
    }

    /// Runs one dispatch. Returns the counts of its `Report`, and its requests.
    fn round(&mut self, program: &Program, part: Part) -> Result<([u32; 4], Vec<Request>), GpuError> {
        let rays = f64::from(part.size[0]) * f64::from(part.size[1]);
        let most_turns = ((self.pacer.allowed() / rays) as u32).clamp(*self.turns.start(), *self.turns.end());
        let Residence { table, pool, .. } = &self.residence;
        let buffers =
            [&self.tree, table, pool, &self.report, &self.states, &self.frame, &self.entries, &self.pixels];
        self.queue.zero(&self.report, REPORT_BYTES);
        self.queue.dispatch(
            program,
            bytemuck::bytes_of(&Part { most_turns, ..part }),
            buffers.map(Binding::from),
            part.size.map(|len| len.div_ceil(8) as usize),
        )?;
        self.queue.copy(&self.report, &self.readback, Piece { from: 0, to: 0, len: REPORT_BYTES });
        let ticket = self.queue.submit_timed(Some(rays * f64::from(most_turns)))?;
        self.queue.wait(ticket)?;
        self.queue.timings()?.into_iter().for_each(|timing| self.pacer.observe(timing));

        let mut counts = [0; 4];
        let mut requests = Vec::new();
        self.queue.device.read(&self.readback, &mut |bytes| {
            let mut rows = bytes[..REPORT_BYTES as usize].chunks_exact(16).map(bytemuck::pod_read_unaligned);
            counts = rows.next().expect("a report has its counts");
            requests.extend(rows.filter_map(Request::parse));
        })?;
        Ok((counts, requests))
    }
}
