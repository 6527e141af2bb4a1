//! Encoding one channel of one step, which leaves its [`ReferenceFrames`] as a decoder's will be.

use super::bounded::{self, Context};
use super::filter::{self, Filter};
use super::grid::Row;
use super::header::{Header, Masking};
use super::lattice::{Lattice, Needs};
use super::paper::{self, Cubes, Judge};
use super::reference_frames::ReferenceFrames;
use super::spaced::{Samples, Spacing};
use super::unpacked::{put_blocks, put_mask, put_patches, put_streams};
use super::{frame, mask, patches, refinement};
use crate::packet::{Entry, Layers, Payload};
use crate::{Histogram, Paper};
use ndarray::ArrayView3;
use spt_codec::Codings;
use spt_codec::stages::{FEWEST_SAMPLES, scattered};
use spt_core::{Channel, Sample, compiled_here};
use std::sync::OnceLock;

/// What is asked of one frame.
pub(crate) struct Order<'a> {
    pub step: usize,
    pub time: f64,
    pub is_key: bool,
    pub channel: &'a Channel,
    /// The max error or ε, in physical units.
    pub bound: f64,
    pub paper: Option<&'a Paper>,
    pub codings: Codings,
}

/// Patches are slower to decode than blocks of rows, so they must be this many times smaller. Rows that are smaller
/// than patches with no prediction in time are small enough in any case.
const PATCH_ADVANTAGE: f64 = 1.15;
/// Both are tried in the two frames after a key frame, and then once in so many.
const TRIAL_INTERVAL: usize = 16;

/// How the corrections of a frame are to be coded.
#[derive(Clone, Copy, PartialEq)]
enum Corrections {
    Rows,
    Patches,
    Smaller,
}

/// A frame of bounded mode.
struct Bounded {
    has_patches: bool,
    payload: Vec<u8>,
    /// Of its blocks.
    modes: Vec<u8>,
    /// What its patches would take with no prediction in time, as far as that was tried.
    timeless_bytes: usize,
}

impl ReferenceFrames {
    /// Encodes `view`, which is in standard layout.
    pub fn encode<T: Sample>(&mut self, view: ArrayView3<'_, T>, order: &Order<'_>) -> Layers {
        type Kernel<T> = fn(&mut ReferenceFrames, ArrayView3<'_, T>, &Order<'_>) -> Layers;
        compiled_here!(ReferenceFrames::encode_kernel::<T> as Kernel<T>)(self, view, order)
    }

    fn encode_kernel<T: Sample>(&mut self, view: ArrayView3<'_, T>, order: &Order<'_>) -> Layers {
        let (samples, fill) = (view.to_slice().expect("standard layout"), order.channel.fill_as::<T>());
        let needs = Needs::of(samples, order.channel, order.bound);
        // IDs that no code can hold are left to the refinement, under a base that is flat and so costs nothing.
        let has_wide_ids = order.channel.is_segments() && needs.range.width() > f64::from(i16::MAX);
        let mut needs =
            if has_wide_ids { Needs::of(samples, order.channel, needs.range.width()) } else { needs };
        if order.codings == Codings::Compact
            && order.paper.is_none()
            && (needs.bound == 0.0 || needs.is_whole)
        {
            // Only whole numbers and evenly spaced ones have no tolerance.
            let last = self.header.filter(|last| !order.is_key && last.lattice.tolerance == 0);
            let frame = Samples {
                all: samples,
                shape: self.grid.shape,
                fill,
                range: needs.range,
                are_whole: needs.is_whole,
            };
            let spacing = frame.spacing(last.map(|last| last.lattice.map).filter(|map| map.scale != 1.0));
            // IDs are drawn from the base, so that must have them exactly.
            let is_exact_enough = |spacing: &Spacing| spacing.error == 0.0 || !order.channel.is_segments();
            // A bound that merges no two values gains nothing, and would leave noise between them to be coded.
            let beats_bound = |spacing: &Spacing| {
                needs.bound == 0.0 || (spacing.map.scale > 2.0 * needs.bound && spacing.error <= needs.bound)
            };
            needs.spacing = spacing.filter(is_exact_enough).filter(beats_bound);
        }
        let mut header = self.plan(&needs, order);
        self.rotate();
        if order.paper.is_none() {
            frame::quantise(self.grid, samples, header.lattice, &mut self.frames[0]);
        }
        let mut mask = Vec::new();
        if !needs.all_valid {
            mask = mask::set_aside(self.grid, samples, fill, header.limits[0], &mut self.frames[0]);
            header.masking = if header.age > 0 && mask == self.mask { Masking::Same } else { Masking::New };
        }
        self.mask = mask;

        let (mut error, mut refinement) = (header.lattice.error(&needs), Vec::new());
        let base = match order.paper {
            Some(paper) => {
                let count = &|| Histogram::of(samples, order.channel, needs.range);
                let (channel, epsilon, max_error) =
                    (order.channel, order.bound, paper.bounds_error().then_some(needs.bound));
                let judge = Judge {
                    paper,
                    frame: view.view(),
                    channel,
                    epsilon,
                    max_error,
                    count,
                    histogram: OnceLock::new(),
                };
                let worst = self.encode_paper(&header, &judge);
                // Codes that are not rounded to samples may be further off, as are those of the cubes that are sent.
                error += worst;
                self.sent.clone()
            }
            None => {
                let base = self.encode_bounded(&mut header, &needs, order);
                // No code stands for -0, or for the bits of one NaN among many.
                let is_proven = error <= needs.bound && (needs.bound > 0.0 || !T::TYPE.is_float());
                if has_wide_ids || !is_proven || !needs.stays_valid(error, fill.map(T::to_f64)) {
                    let bound = if has_wide_ids { 0.0 } else { needs.bound };
                    refinement = refinement::encode(self, view, order, needs.range, bound);
                }
                base
            }
        };
        let [below, above] =
            mask::infinities(&self.mask).map(|is_there| if is_there { f64::INFINITY } else { error });
        let entry = Entry {
            time: order.time.into(),
            min: (needs.range.min - below).into(),
            max: (needs.range.max + above).into(),
            error: error.into(),
            base_bytes: (base.len() as u64).into(),
            refinement_bytes: (refinement.len() as u64).into(),
            age: (header.age as u32).into(),
        };
        Layers { entry, base, refinement: refinement.into() }
    }

    /// A header that carries on from the last if it may, and otherwise starts afresh.
    fn plan(&self, needs: &Needs, order: &Order<'_>) -> Header {
        let fresh = if order.paper.is_some() { Lattice::paper(needs) } else { Lattice::bounded(needs) };
        let last = self.header.filter(|last| !order.is_key && last.step + 1 == order.step);
        let (lattice, age) = last
            .filter(|last| last.lattice.serves(needs, &fresh))
            .map_or((fresh, 0), |last| (last.lattice, last.age + 1));
        let limits = [needs.range.min, needs.range.max].map(|end| lattice.code(end));
        let (paper, masking) = (order.paper.map(|paper| paper.block), Masking::None);
        Header {
            step: order.step,
            age,
            lattice,
            limits,
            level: limits[0],
            filter: Filter::default(),
            paper,
            has_patches: false,
            masking,
        }
    }

    /// Starts a payload with `header`.
    fn start_payload(&self, header: &Header) -> Vec<u8> {
        let mut out = header.to_bytes();
        if header.masking == Masking::New {
            put_mask(&self.mask, &mut out);
        }
        out
    }

    /// It depends only on what a decoder knows too, so an append makes the bytes that one build would.
    fn corrections(&self, header: &Header, needs: &Needs, order: &Order<'_>) -> Corrections {
        // A refinement is most of a frame's bytes, so its base had better be quick than small.
        let is_refined = needs.spacing.is_none() && header.lattice.error(needs) > needs.bound;
        match header.age {
            _ if order.codings == Codings::Quick => Corrections::Rows,
            _ if self.grid.shape.iter().product::<usize>() < FEWEST_SAMPLES => Corrections::Rows,
            0 => Corrections::Patches,
            _ if is_refined => Corrections::Rows,
            age if age == 1 || age % TRIAL_INTERVAL == 2 => Corrections::Smaller,
            _ if self.header.is_some_and(|last| last.has_patches) => Corrections::Patches,
            _ => Corrections::Rows,
        }
    }

    fn encode_bounded(&mut self, header: &mut Header, needs: &Needs, order: &Order<'_>) -> Payload {
        let grid = self.grid;
        let mut frame = std::mem::take(&mut self.frames[0]);
        let probes = scattered(grid.shape, 63).map(|at| grid.place(at));
        let mut probes: Vec<i16> = probes.map(|(row, lane)| frame[row].0[lane]).collect();
        header.level = *probes.select_nth_unstable(31).1;
        if header.age > 0 {
            let past = [&self.frames[1][..], &self.frames[2]];
            header.filter =
                filter::fit(grid, &frame, &self.mask, &past[..header.age.min(2)], header.lattice.tolerance);
        }
        let bounded = match self.corrections(header, needs, order) {
            Corrections::Rows => self.in_rows(header, &mut frame),
            Corrections::Patches => self.in_patches(header, &self.modes, &mut frame),
            Corrections::Smaller => {
                let mut copy = frame.clone();
                let rows = self.in_rows(header, &mut frame);
                let patches = self.in_patches(header, &[], &mut copy);
                let allowed =
                    (patches.payload.len() as f64 * PATCH_ADVANTAGE).max(patches.timeless_bytes as f64);
                match rows.payload.len() as f64 > allowed {
                    true => {
                        frame = copy;
                        patches
                    }
                    false => rows,
                }
            }
        };
        self.frames[0] = frame;
        self.modes = bounded.modes;
        self.header = Some(Header { has_patches: bounded.has_patches, ..*header });
        bounded.payload.into()
    }

    fn context<'a>(&'a self, header: &'a Header) -> Context<'a> {
        Context {
            grid: self.grid,
            header,
            past: [&self.frames[1], &self.frames[2]],
            schedules: &self.schedules,
        }
    }

    /// Codes `frame` in blocks of rows, and leaves in it what a decoder will get.
    fn in_rows(&self, header: &Header, frame: &mut [Row]) -> Bounded {
        let last_modes = if self.header.is_some_and(|last| last.has_patches) { &[][..] } else { &self.modes };
        let runs = bounded::encode(self.context(header), &self.mask, last_modes, frame);
        let mut payload = self.start_payload(header);
        let modes = put_blocks(&runs, &mut payload);
        Bounded { has_patches: false, payload, modes, timeless_bytes: 0 }
    }

    /// As [`ReferenceFrames::in_rows`], in patches.
    fn in_patches(&self, header: &Header, last_modes: &[u8], frame: &mut [Row]) -> Bounded {
        let header = &Header { has_patches: true, ..*header };
        let patches = patches::encode(self.context(header), last_modes, frame);
        let mut payload = self.start_payload(header);
        let modes = put_patches(self.grid, &patches, &mut payload);
        let timeless_bytes = patches.iter().map(|patch| patch.timeless_bytes).sum();
        Bounded { has_patches: true, payload, modes, timeless_bytes }
    }

    /// Leaves the payload with the reference frames, and returns the most that a sample is off.
    fn encode_paper<T: Sample>(&mut self, header: &Header, judge: &Judge<'_, T>) -> f64 {
        self.sent = Payload::default();
        let (cubes, [frame, last, older]) = (Cubes::new(self.grid, judge.paper.block), &mut self.frames);
        let slabs = paper::encode(cubes, header, [last, older], judge, frame);
        let mut out = self.start_payload(header);
        self.header = Some(*header);
        self.modes = slabs.iter().flat_map(|slab| &slab.is_sent).copied().collect();
        put_streams(&[&self.modes], &mut out);
        out.reserve_exact(slabs.iter().map(|slab| slab.samples.len()).sum());
        slabs.iter().for_each(|slab| out.extend(&slab.samples));
        self.sent = out.into();
        slabs.iter().map(|slab| slab.worst).fold(0.0, f64::max)
    }
}
