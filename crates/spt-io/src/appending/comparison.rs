//! Telling whether a step of an input is one that a store holds.

use super::Existing;
use crate::Retiled;
use spt_core::{Channel, ReadError, Sample, Source, SourceExt, Voxels, with_sample_type};

/// A store and an input of the same layout.
pub(super) struct Comparison<'a> {
    pub store: Existing,
    pub source: &'a dyn Source,
}

impl Comparison<'_> {
    pub fn stored_steps(&self) -> usize {
        self.store.source.info().steps
    }

    /// What messages call a step of the input.
    pub fn name_of(&self, step: usize) -> String {
        super::name_of_step(self.source, step)
    }

    /// Whether the store's step `stored` is `step` of the input, to within the store's bound.
    pub fn are_same(&mut self, stored: usize, step: usize) -> Result<bool, ReadError> {
        let scratch = &self.store.scratch;
        // There are five shares: the store's caches, two windows, the two boxes, and the readers' copies of them.
        let share = scratch.with_memory(scratch.memory.saturating_sub(self.source.working_memory()) / 5);
        let info = self.store.source.info();
        let layout = info.crop(0..0, info.region());
        let limit = share.memory.min(16 << 20) as usize / 2 / layout.sample_type.size();
        let slices = (limit / (layout.shape[1] * layout.shape[2])).max(1);
        let own = Retiled::new(&self.store.source, slices, share.clone());
        let new = Retiled::new(self.source, slices, share);
        let mut own_voxels = Voxels::zeros(layout.sample_type, [0; 3]);
        let mut new_voxels = own_voxels.clone();
        for (index, channel) in layout.channels.iter().enumerate() {
            let bound = self.store.bounds[index] / channel.scale.abs();
            for run in layout.region().runs(limit) {
                own.read_into(stored, index, run, &mut own_voxels)?;
                new.read_into(step, index, run, &mut new_voxels)?;
                if !with_sample_type!(own_voxels.sample_type(), T => are_within::<T>(&own_voxels, &new_voxels, channel, bound))
                {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

fn are_within<T: Sample>(a: &Voxels, b: &Voxels, channel: &Channel, bound: f64) -> bool {
    let fill = channel.fill_as();
    a.view::<T>().iter().zip(b.view::<T>()).all(|(a, b)| match (a.unmasked(fill), b.unmasked(fill)) {
        (x, y) if x.is_finite() && y.is_finite() => a.distance(*b) <= bound,
        (x, y) => x == y || (x.is_nan() && y.is_nan()),
    })
}
