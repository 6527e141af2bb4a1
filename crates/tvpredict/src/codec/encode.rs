//! Encoding one channel of one step, which leaves its [`ReferenceFrames`] as a decoder's will be.

use super::bounded::{self, Context};
use super::filter::{self, Filter};
use super::header::{Header, Masking};
use super::lattice::{Lattice, Needs};
use super::paper::{self, Cubes, Judge};
use super::reference_frames::ReferenceFrames;
use super::unpacked::{put_blocks, put_mask, put_streams};
use super::{frame, mask, refinement};
use crate::packet::{Entry, Layers, Payload};
use crate::{Histogram, Paper};
use ndarray::ArrayView3;
use spt_codec::stages::scattered;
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
        let needs = if has_wide_ids { Needs::of(samples, order.channel, needs.range.width()) } else { needs };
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
                let base = self.encode_bounded(&mut header);
                // No code stands for -0, or for the bits of one NaN among many.
                let is_proven = error <= needs.bound && (needs.bound > 0.0 || !T::TYPE.is_float());
                if has_wide_ids || !is_proven || !needs.stays_valid(error, fill.map(T::to_f64)) {
                    let bound = if has_wide_ids { 0.0 } else { needs.bound };
                    refinement = refinement::encode(self, view, order.channel, needs.range, bound);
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
            masking,
        }
    }

    /// Makes `header` that of the last frame, and starts a payload with it.
    fn start_payload(&mut self, header: &Header) -> Vec<u8> {
        let mut out = self.header.insert(*header).to_bytes();
        if header.masking == Masking::New {
            put_mask(&self.mask, &mut out);
        }
        out
    }

    fn encode_bounded(&mut self, header: &mut Header) -> Payload {
        let (grid, [frame, last, older]) = (self.grid, &mut self.frames);
        let past = [&last[..], older];
        let probes = scattered(grid.shape, 63).map(|at| grid.place(at));
        let mut probes: Vec<i16> = probes.map(|(row, lane)| frame[row].0[lane]).collect();
        header.level = *probes.select_nth_unstable(31).1;
        if header.age > 0 {
            header.filter =
                filter::fit(grid, frame, &self.mask, &past[..header.age.min(2)], header.lattice.tolerance);
        }
        let runs = bounded::encode(
            Context { grid, header, past, schedules: &self.schedules },
            &self.mask,
            &self.modes,
            frame,
        );
        let mut out = self.start_payload(header);
        self.modes = put_blocks(&runs, &mut out);
        out.into()
    }

    /// Leaves the payload with the reference frames, and returns the most that a sample is off.
    fn encode_paper<T: Sample>(&mut self, header: &Header, judge: &Judge<'_, T>) -> f64 {
        self.sent = Payload::default();
        let (cubes, [frame, last, older]) = (Cubes::new(self.grid, judge.paper.block), &mut self.frames);
        let slabs = paper::encode(cubes, header, [last, older], judge, frame);
        let mut out = self.start_payload(header);
        self.modes = slabs.iter().flat_map(|slab| &slab.is_sent).copied().collect();
        put_streams(&[&self.modes], &mut out);
        out.reserve_exact(slabs.iter().map(|slab| slab.samples.len()).sum());
        slabs.iter().for_each(|slab| out.extend(&slab.samples));
        self.sent = out.into();
        slabs.iter().map(|slab| slab.worst).fold(0.0, f64::max)
    }
}
