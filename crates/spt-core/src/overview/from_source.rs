//! The overview of a volume that has not been built, from some slices of some steps.

use super::gatherer::{Block, Gatherer, Picking};
use super::{Overview, spread};
use crate::{
    Access, ReadError, Region, Sample, Source, SourceExt, Statistics, ValueRange, VolumeInfo, Voxels,
    with_sample_type,
};
use std::array::from_fn;
use std::ops::Range;

/// About how many voxels are looked at, of all steps and of a single one.
const SAMPLED_VOXELS: usize = 1 << 23;
const SAMPLED_VOXELS_OF_A_STEP: usize = 1 << 21;
/// The most voxels that are searched for anything at all, when the sample has nothing.
const SEARCHED_VOXELS: usize = 1 << 28;
const LEAST_STEPS: usize = 5;
const MOST_STEPS: usize = 64;
const LEAST_SLICES: usize = 3;
/// With fewer steps or slices, a sample does not tell where things are.
const THOROUGH_STEPS: usize = 12;
const THOROUGH_SLICES: usize = 8;

/// The slabs of one step that are read.
struct Visit {
    step: usize,
    slabs: Vec<Range<usize>>,
}

/// The `index`th of a sequence of numbers below `len`, of which any run is evenly spread.
fn scattered(index: usize, len: usize) -> usize {
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    ((0.5 + index as f64 * GOLDEN_RATIO).fract() * len as f64) as usize
}

/// Spreads `budget` voxels over `steps`. Each step has other slices, so that together they leave small gaps.
fn plan(shape: [usize; 3], steps: Range<usize>, access: Access, budget: usize) -> Vec<Visit> {
    let [nz, ny, nx] = shape;
    let area = ny * nx;
    let mut reach = steps.len();
    let mut decoded_slices = THOROUGH_SLICES;
    match access {
        Access::Random => {}
        // Half of each chunk's cost is borne, so that a compressed series still gets more than a few steps.
        Access::Chunks([depth, _, _]) => decoded_slices *= depth.div_ceil(2),
        // Reaching a late step of a stream would decode everything before it.
        Access::InOrder => reach = reach.min((8 * budget / (nz * area)).max(1)),
    }
    let affordable = budget / (decoded_slices.min(nz) * area);
    let is_small = (nz * area).saturating_mul(reach) <= budget && reach <= 16 * MOST_STEPS;
    let step_count = if is_small { reach } else { affordable.clamp(LEAST_STEPS, MOST_STEPS).min(reach) };
    let slices = (budget / (step_count.max(1) * area)).max(LEAST_SLICES);
    let visit = |(index, offset): (usize, usize)| {
        let slice = |i: usize| (i * nz + scattered(index, nz)) / slices;
        let slabs = match slices >= nz {
            true => Vec::from([0..nz; 1]),
            false => (0..slices).map(|i| slice(i)..slice(i) + 1).collect(),
        };
        Visit { step: steps.start + offset, slabs }
    };
    spread(step_count, reach).enumerate().map(visit).collect()
}

struct Sampler<'a> {
    source: &'a dyn Source,
    info: VolumeInfo,
    channel: usize,
    /// The most voxels in one read.
    read_limit: usize,
    buffer: Voxels,
    picking: Picking,
    statistics: Statistics,
    gatherer: Gatherer,
}

impl Sampler<'_> {
    fn read(&mut self, step: usize, region: Region) -> Result<(), ReadError> {
        self.source.read_into(step, self.channel, region, &mut self.buffer)
    }

    /// Counts what was read last.
    fn count<T: Sample>(&mut self, step: usize, region: Region) {
        let channel = &self.info.channels[self.channel];
        let fill = channel.fill_as::<T>();
        let value = |sample: T| channel.offset + channel.scale * sample.unmasked(fill);
        let block =
            Block { step, voxels: from_fn(|a| region.range(a).collect()), samples: self.buffer.view::<T>() };
        self.statistics.add(block.samples, fill);
        self.gatherer.add_to_cells(&block, value);
        self.gatherer.pick(&block, self.picking, value);
    }

    /// The physical range of what was read last.
    fn range<T: Sample>(&self) -> ValueRange {
        let channel = &self.info.channels[self.channel];
        let samples = self.buffer.view::<T>().to_slice().expect("standard layout");
        ValueRange::of(samples, channel.fill_as()).physical(channel)
    }

    /// Reads all of `steps`, and counts the parts that have values well beyond those of the sample. Returns whether
    /// it came to the end.
    fn search(&mut self, steps: Range<usize>) -> Result<bool, ReadError> {
        let seen = self.gatherer.range();
        let whole = self.info.region();
        let mut left = SEARCHED_VOXELS;
        for step in steps {
            for run in whole.runs(self.read_limit.min(SAMPLED_VOXELS_OF_A_STEP)) {
                let Some(rest) = left.checked_sub(run.len()) else { return Ok(false) };
                left = rest;
                self.read(step, run)?;
                let range = with_sample_type!(self.buffer.sample_type(), T => self.range::<T>());
                if range.union(seen).width() > 1.5 * seen.width() {
                    with_sample_type!(self.buffer.sample_type(), T => self.count::<T>(step, run));
                }
            }
        }
        Ok(true)
    }
}

impl Overview {
    /// That of one `step` or of all, in reads of at most `read_limit` voxels that cost what `access` says.
    pub(crate) fn of_source(
        source: &dyn Source,
        channel: usize,
        step: Option<usize>,
        access: Access,
        read_limit: usize,
    ) -> Result<Self, ReadError> {
        let info = source.info().clone();
        let [nz, ny, nx] = info.shape;
        let steps = step.map_or(0..info.steps, |step| step..step + 1);
        let budget = if step.is_some() { SAMPLED_VOXELS_OF_A_STEP } else { SAMPLED_VOXELS };
        let visits = plan(info.shape, steps.clone(), access, budget);
        let slices: Vec<usize> = visits.iter().flat_map(|visit| visit.slabs.clone()).flatten().collect();
        let voxels = slices.len() * ny * nx;
        let middle = visits.get(visits.len() / 2).map_or(0, |visit| visit.step);
        let mut sampler = Sampler {
            source,
            channel,
            read_limit,
            buffer: Voxels::zeros(info.sample_type, [0; 3]),
            picking: Picking::new(voxels, voxels as f64),
            statistics: Statistics::new(&info.channels[channel], info.sample_type_of(channel)),
            gatherer: Gatherer::new(info.shape, [1; 3], middle),
            info,
        };
        // Chunks may be on a server, whose answers should overlap. Other steps may each be a file that a hint opens.
        let together = if matches!(access, Access::Chunks(_)) { visits.len().max(1) } else { 1 };
        for visits in visits.chunks(together) {
            let slab = |step: usize, z: &Range<usize>| (step, Region::new(z.clone(), 0..ny, 0..nx));
            let slabs = || visits.iter().flat_map(|visit| visit.slabs.iter().map(|z| slab(visit.step, z)));
            slabs().for_each(|(step, slab)| sampler.source.prefetch(step, channel, slab));
            for (step, slab) in slabs() {
                for run in slab.runs(read_limit) {
                    sampler.read(step, run)?;
                    with_sample_type!(sampler.buffer.sample_type(), T => sampler.count::<T>(step, run));
                }
            }
        }
        let is_thorough = if slices.len() < nz * steps.len() && sampler.gatherer.is_featureless() {
            sampler.search(steps)?
        } else {
            visits.last().is_some_and(|last| last.step + 1 == steps.end)
                && visits.len() >= THOROUGH_STEPS.min(steps.len())
                && slices.len() >= THOROUGH_SLICES.min(nz) * visits.len()
        };

        let Sampler { mut gatherer, statistics, .. } = sampler;
        gatherer.add_extremes_of_cells();
        gatherer.bridge_unread_layers(&slices);
        gatherer.is_thorough = is_thorough;
        Ok(gatherer.finish(step.is_none().then_some(statistics)))
    }
}
