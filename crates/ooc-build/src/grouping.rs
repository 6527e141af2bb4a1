//! Building small steps together, so that every thread has work and tables are written seldom.

use spt_core::{
    Hints, ReadError, Region, Source, SourceExt, VolumeInfo, Voxels, VoxelsMut, with_sample_type,
};
use std::ops::Range;

const MAX_STEPS: usize = 64;
/// The most voxels in a group of one channel.
const MAX_VOXELS: usize = 1 << 26;
/// The most bytes in a group of several channels, which is held in memory.
const MAX_HELD_BYTES: u64 = 2 << 20;

/// How many steps can be built together. It decides the order of the records, so it must not depend on the memory.
pub(crate) fn group_size(info: &VolumeInfo) -> usize {
    let most = match info.channels.len() as u64 {
        1 => MAX_VOXELS / info.region().len(),
        channels => (MAX_HELD_BYTES / info.step_bytes().saturating_mul(channels)) as usize,
    };
    most.clamp(1, MAX_STEPS)
}

/// The memory that a [`HeldGroup`] takes, which is 0 if none is needed.
pub(crate) fn held_bytes(info: &VolumeInfo) -> u64 {
    match (group_size(info) as u64, info.channels.len() as u64) {
        (1, _) | (_, 1) => 0,
        (steps, channels) => steps * channels * info.step_bytes(),
    }
}

/// Some steps of a source, in memory. A group is built a channel at a time, but a file has all channels of one step
/// before the next.
pub(crate) struct HeldGroup<'a> {
    info: &'a VolumeInfo,
    first_step: usize,
    /// For each step, and for each channel within it.
    voxels: Vec<Voxels>,
}

impl<'a> HeldGroup<'a> {
    /// Reads `steps` of `source`, which `info` describes.
    pub(crate) fn read(
        source: &dyn Source,
        info: &'a VolumeInfo,
        steps: Range<usize>,
    ) -> Result<Self, ReadError> {
        let mut voxels = Vec::new();
        for step in steps.clone() {
            for channel in 0..info.channels.len() {
                let mut whole = Voxels::zeros(info.sample_type, [0; 3]);
                source.read_into(step, channel, info.region(), &mut whole)?;
                voxels.push(whole);
            }
        }
        Ok(Self { info, first_step: steps.start, voxels })
    }
}

impl Source for HeldGroup<'_> {
    fn info(&self) -> &VolumeInfo {
        self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let whole = &self.voxels[(step - self.first_step) * self.info.channels.len() + channel];
        with_sample_type!(whole.sample_type(), T => out.into_view::<T>().assign(&whole.view::<T>().slice(region.slice())));
        Ok(())
    }
}
