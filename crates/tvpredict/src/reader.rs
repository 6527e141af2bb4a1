//! A [`Stream`] as a [`Source`].

use crate::Stream;
use crate::codec::TILE;
use crate::feed::Address;
use spt_core::{
    Access, Hints, Layer, Progress, ReadError, Region, Source, SourceExt, VolumeInfo, Voxels, VoxelsMut,
    with_sample_type,
};
use spt_io::Damage;

/// The samples of a [`Stream`]. It is cheapest to read the steps in order.
pub struct Reader {
    stream: Stream,
    /// Each channel's `max_error` is what it may be read to.
    info: VolumeInfo,
}

impl Stream {
    /// The finest samples that the stream has.
    pub fn reader(&self) -> Reader {
        self.reader_within(|_| 0.0)
    }

    /// Samples within the physical `tolerance` of each channel, or else the finest. That may spare the refinements.
    /// Segments are always exact.
    pub fn reader_within(&self, mut tolerance: impl FnMut(usize) -> f64) -> Reader {
        let mut info = self.info().clone();
        for (index, channel) in info.channels.iter_mut().enumerate().filter(|(_, own)| !own.is_segments()) {
            channel.max_error = channel.max_error.max(tolerance(index)).min(f64::MAX);
        }
        Reader { stream: self.clone(), info }
    }

    /// Reads, checks and decodes every packet. A damaged base takes the steps up to the next key frame with it.
    ///
    /// # Errors
    /// If memory is short, or `progress`, which is in steps, breaks.
    pub fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, ReadError> {
        let info = self.info();
        let reader = self.reader();
        let mut found = Vec::<Damage>::new();
        let region = info.region();
        let mut buffer = Voxels::zeros(info.sample_type, [0; 3]);
        for step in 0..info.steps {
            for channel in 0..info.channels.len() {
                let mut slabs = region.tiles([4 * TILE[0], info.shape[1], info.shape[2]]);
                let cause =
                    match slabs.try_for_each(|slab| reader.read_into(step, channel, slab, &mut buffer)) {
                        Ok(()) => continue,
                        Err(error @ ReadError::Budget { .. }) => return Err(error),
                        Err(cause) => cause,
                    };
                match found.iter_mut().rfind(|damage| damage.channels.start == channel) {
                    Some(damage) if damage.steps.end == step => damage.steps.end += 1,
                    _ => found.push(Damage {
                        channels: channel..channel + 1,
                        steps: step..step + 1,
                        region,
                        is_finest: true,
                        cause,
                    }),
                }
            }
            if progress(step as u64 + 1, info.steps as u64).is_break() {
                return Err(ReadError::Cancelled);
            }
        }
        Ok(found)
    }
}

impl Reader {
    /// The layer that is good enough for one step.
    fn layer(&self, step: usize, index: usize) -> Result<Layer, ReadError> {
        let entry = self.stream.entry(step, index)?;
        let channel = &self.info.channels[index];
        let range = entry.range();
        let error = self.stream.base_error(&entry, index)
            + channel.unpacking_error(self.info.sample_type_of(index), range.physical(channel));
        // Only the refinement keeps a value from turning into the fill value, or from overflowing.
        let is_safe = !channel.fill.is_some_and(|fill| (range.min..=range.max).contains(&fill.to_f64()))
            && spt_core::AnySample::nearest(self.info.sample_type_of(index), range.magnitude())
                .to_f64()
                .is_finite();
        let is_lenient = channel.max_error > self.stream.info().channels[index].max_error;
        Ok(if is_lenient && is_safe && error <= channel.max_error { Layer::Base } else { Layer::Refined })
    }
}

impl Source for Reader {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_access(Access::Chunks(TILE)).holding(self.stream.memory())
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let address = Address { step, channel, layer: self.layer(step, channel)? };
        self.stream.with_frame(address, |reference, refinement| {
            with_sample_type!(out.sample_type(), T => {
                reference.read(refinement, self.info.channels[channel].fill_as(), region, out.into_view::<T>())
            })
        })
    }
}
