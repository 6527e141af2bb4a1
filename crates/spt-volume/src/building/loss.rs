//! What the bound of a lossy store means for its channels.

use crate::{Error, Volume};
use spt_core::{Bin, Statistics, no_progress};

/// The share of a channel's voxels that is not taken for outliers.
const BULK: f64 = 0.995;
/// Values that are left with no more levels than this have lost their structure.
const FEW_LEVELS: f64 = 4.0;

/// What a store has lost of one channel.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChannelLoss {
    /// The most that a voxel differs from its source, in physical units.
    pub bound: f64,
    /// Whether that is about as much as nearly all voxels differ from each other, as when one stuck pixel has
    /// widened the range that a percentage is of.
    pub is_flattened: bool,
}

impl Volume {
    /// What a store has lost of each of its channels.
    ///
    /// # Errors
    /// If its statistics cannot be read.
    pub fn losses(&self) -> Result<Vec<ChannelLoss>, Error> {
        let statistics = self.statistics(&no_progress)?;
        let channels = self.info().channels.iter().zip(&statistics);
        // A wavelet tree quantises coefficients, so its voxels keep all their levels whatever their worst error.
        let quantises_voxels = self.downcast::<wavetree::WaveTree>().is_none();
        let loss = |bound: f64, statistics: &Statistics| ChannelLoss {
            bound,
            is_flattened: quantises_voxels && bound > 0.0 && is_flattened(statistics, 2.0 * bound),
        };
        Ok(channels.map(|(channel, statistics)| loss(channel.max_error, statistics)).collect())
    }
}

/// Whether a quantiser with this `step` leaves the bulk of the voxels only a few levels, and merges values to do so.
/// Empty levels do not count, so padding at a far value hides nothing.
fn is_flattened(statistics: &Statistics, step: f64) -> bool {
    let mut bins = statistics.histogram();
    bins.retain(|bin| bin.count > 0);
    let level_of = |bin: &Bin| (bin.values.min / step).floor();
    let joined = |bins: &[Bin]| Bin {
        values: bins[0].values.union(bins[bins.len() - 1].values),
        count: bins.iter().map(|bin| bin.count).sum(),
    };
    let mut levels: Vec<Bin> = bins.chunk_by(|a, b| level_of(a) == level_of(b)).map(joined).collect();
    levels.sort_by_key(|level| std::cmp::Reverse(level.count));

    let mut wanted = BULK * levels.iter().map(|level| level.count as f64).sum::<f64>();
    let mut used = 0.0;
    let mut merges_values = false;
    for level in &levels {
        if wanted > 0.0 {
            wanted -= level.count as f64;
            // A bin may be wider than a step.
            used += (level.values.width() / step).round().max(1.0);
            merges_values |= level.values.width() > 0.0;
        }
    }
    merges_values && used <= FEW_LEVELS
}
