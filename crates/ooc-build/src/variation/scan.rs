//! The repaired metrics of every node, out of core, by slice accumulation.

use super::moments::{Cells, Moments, Sums};
use crate::accumulation::{Accumulate, SliceAccumulator};
use rayon::prelude::*;
use spt_core::metrics::VariationSums;
use spt_core::{
    Budget, Claim, NodeId, Octree, ReadError, Region, Sample, Source, SourceExt, TimeSpan, Variation, Voxels,
    with_sample_type,
};
use spt_io::{Retiled, Scratch, Spool};

/// Longer runs of rows are no faster.
const MOST_FOR_ROWS: u64 = 16 << 20;

/// Computes the [`Variation`] of every node of every span of one channel, reading each step once.
///
/// As in the paper, each span keeps its voxels' moments in scratch space until its parent is made. Only the spans
/// that still wait for a sibling are there, one for each set bit of the number of steps, at 16 bytes a voxel.
pub struct VariationScan {
    octree: Octree,
    channel: usize,
    scratch: Scratch,
    steps: usize,
    /// Longest span first.
    waiting: Vec<Spool>,
    peak_disk_bytes: u64,
}

impl VariationScan {
    /// A scan of no steps yet. Moments that do not fit in the memory of `scratch` go to its folder.
    pub fn new(octree: Octree, channel: usize, scratch: Scratch) -> Self {
        Self { octree, channel, scratch, steps: 0, waiting: Vec::new(), peak_disk_bytes: 0 }
    }

    /// The number of steps read so far.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The most that its moments have taken on disk.
    pub fn peak_disk_bytes(&self) -> u64 {
        self.peak_disk_bytes
    }

    fn make_room(&mut self) -> Result<(), ReadError> {
        let size = (Region::whole(self.octree.shape()).len() * size_of::<Moments>()) as u64;
        let on_disk = |waiting: &[Spool]| waiting.iter().filter(|spool| spool.is_on_disk()).count() as u64;
        let in_memory = (self.waiting.len() as u64 - on_disk(&self.waiting)) * size;
        self.waiting.push(Spool::new(size, &self.scratch.with_memory(self.scratch.memory - in_memory))?);
        self.peak_disk_bytes = self.peak_disk_bytes.max(on_disk(&self.waiting) * size);
        Ok(())
    }

    /// Reads the next step of `source` with the help of `working` space, and hands `ready` every node of every
    /// span that ends with it. The values are in stored units, and not divided by the range.
    ///
    /// # Errors
    /// If the source or scratch space cannot be read, or `ready` fails. The scan is then of no more use.
    pub fn next_step(
        &mut self,
        source: &dyn Source,
        working: &Scratch,
        mut ready: impl FnMut(TimeSpan, NodeId, Variation) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let spans: Vec<_> = TimeSpan::ending_at(self.steps).collect();
        if spans.len() == 1 {
            self.make_room()?;
        }
        // The spool of the longest span that is merged takes the result.
        let target = self.waiting.len() - (spans.len() - 1).max(1);
        let octree = &self.octree;
        let [_, ny, nx] = self.octree.shape();
        let cells = Cells { brick_cells: octree.brick_cells(), slice: [ny, nx] };
        let mut sums: Vec<_> = spans
            .iter()
            .map(|_| (SliceAccumulator::new(octree, octree.root(), cells), cells.empty()))
            .collect();
        let claims = [Claim::new("slices", 3), Claim::new("rows", 1).at_most(MOST_FOR_ROWS)];
        let [window, rows] = Budget::new("the variation", working.memory).share(claims)?;
        let source = Retiled::new(source, 1, working.with_memory(window.bytes()));
        // A row is held as voxels, as their moments, and as those of the span before.
        let rows_at_once = (rows.bytes() as usize / (3 * size_of::<Moments>() * nx)).clamp(1, ny);
        let mut voxels = Voxels::zeros(source.info().sample_type, [0; 3]);
        let mut moments = Vec::new();
        let mut earlier = Vec::new();

        for run in Region::whole(octree.shape()).runs(rows_at_once * nx) {
            source.read_into(self.steps, self.channel, run, &mut voxels)?;
            moments.clear();
            with_sample_type!(voxels.sample_type(), T => {
                let fill = source.info().channels[self.channel].fill_as::<T>();
                moments.extend(bytemuck::cast_slice::<_, T>(voxels.bytes()).iter().map(|voxel| Moments::of(voxel.unmasked(fill))));
            });
            let offset = ((run.start[0] * ny + run.start[1]) * nx * size_of::<Moments>()) as u64;
            for (level, (accumulator, slice)) in sums.iter_mut().enumerate() {
                if level > 0 {
                    earlier.resize(moments.len(), Moments::default());
                    self.waiting[self.waiting.len() - level]
                        .read(offset, bytemuck::cast_slice_mut(&mut earlier))?;
                    moments
                        .par_iter_mut()
                        .zip(&earlier)
                        .with_min_len(1 << 12)
                        .for_each(|(now, before)| *now = before.merge(*now));
                }
                let rows: Vec<Vec<Sums>> =
                    moments.par_chunks(nx).with_min_len(16).map(|row| cells.row(row)).collect();
                run.range(1).zip(&rows).for_each(|(y, row)| cells.add_row(slice, y, row));
                if run.end[1] == ny {
                    let span = spans[level];
                    let mut outcome = Ok(());
                    accumulator.push(&std::mem::replace(slice, cells.empty()), |node, total| {
                        let sums = VariationSums { squares: total.squares, deviations: total.deviations };
                        let variation = sums.variation(octree, node, span.steps().len());
                        if outcome.is_ok() {
                            outcome = ready(span, node, variation);
                        }
                    });
                    outcome?;
                }
            }
            self.waiting[target].write(offset, bytemuck::cast_slice(&moments))?;
        }
        self.waiting.truncate(target + 1);
        self.steps += 1;
        Ok(())
    }
}
