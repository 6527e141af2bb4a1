//! A pyramid on a server: asking for what a picture needs in few round trips.

use super::{PyramidBricks, span};
use crate::array::Resources;
use crate::volume::Volume;
use spt_core::{BrickKey, BrickSource, Region, VolumeInfo};

/// The most voxels that are fetched only to choose colours. They fill about one round of requests.
const FETCHED_VOXELS: usize = 1 << 24;
/// About how many steps a sample of a series visits.
const SAMPLED_STEPS: usize = 5;
/// As many as a picture draws by default.
const SAMPLED_CHANNELS: usize = 4;

/// [`Volume::prefetch`] or [`Volume::expedite`].
type Hint = fn(&Volume, usize, usize, Region, Resources<'_>);

/// Whether the chunks that a sample of this level would touch are few enough to fetch.
pub(super) fn is_cheap_to_sample(info: &VolumeInfo) -> bool {
    let volumes = info.steps.min(SAMPLED_STEPS) * info.channels.len().min(SAMPLED_CHANNELS);
    info.region().len().saturating_mul(volumes) <= FETCHED_VOXELS
}

/// The channels that will be sampled along with `channel`.
pub(super) fn sampled_with(channel: usize, info: &VolumeInfo) -> std::ops::Range<usize> {
    channel..info.channels.len().min(SAMPLED_CHANNELS).max(channel + 1)
}

impl PyramidBricks {
    /// The most bytes that are fetched ahead, if the pyramid is on a server.
    pub(super) fn window(&self) -> Option<u64> {
        self.levels[0].volume.fetch_window()
    }

    /// How many coarse bricks to read together, so that these and the next fit in what may be fetched ahead.
    pub(super) fn batch_len(&self) -> usize {
        let brick_bytes = (self.octree().brick_cells().pow(3) * self.info().sample_type.size()) as u64;
        self.window().map_or(usize::MAX, |window| (window / 2 / brick_bytes).max(1) as usize)
    }

    /// Has `hint` start on what the coarse bricks among `keys` are made from.
    pub(super) fn fetch(&self, keys: impl Iterator<Item = BrickKey>, hint: Hint) {
        let is_valid = |key: &BrickKey| self.leaves.node(key.channel, key.span, key.node).is_ok();
        for key in keys.take_while(|_| self.window().is_some()).filter(is_valid) {
            let Some(level) = self.level_for(key.node) else { continue };
            let [zs, ys, xs] = self.taps(level, key.node);
            // A pyramid that never halves z has slices between those that are needed.
            for run in zs.chunk_by(|before, after| after.samples[0] <= before.samples[1] + 1) {
                let region = Region::new(span(run), span(&ys), span(&xs));
                hint(&level.volume, key.span.index, key.channel, region, self.source(level, 1).resources);
            }
        }
    }
}
