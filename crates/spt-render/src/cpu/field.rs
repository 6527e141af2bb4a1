//! What the integrator asks of a volume, however that is stored.

use super::lanes::{Lanes, Mask, Triple};
use super::rays::Rays;
use fearless_simd::Simd;

/// The most samples of each ray that go through a stage together.
pub(super) const BATCH: usize = 8;

/// Consecutive samples of a packet. A *row* is one sample of each ray.
pub(super) struct Batch<S: Simd> {
    /// The rays that have any.
    pub lanes: Mask<S>,
    /// The number of each ray's sample in the first row.
    pub first: Lanes<S>,
    /// How many steps count from there on. A sample counts in proportion if less than one is left.
    pub steps: Lanes<S>,
    pub rows: usize,
}

/// A volume along one segment of a packet's rays. Values are in table units.
pub(super) trait Field<S: Simd> {
    fn rays(&self) -> &Rays<S>;

    /// Skips samples in which the `open` rays can meet nothing that shows, and takes up to `most` rows of those that follow.
    fn next_batch(&mut self, open: Mask<S>, most: usize) -> Option<Batch<S>>;

    /// Fills `values` with a channel's rows of the last batch.
    fn read(&mut self, channel: usize, values: &mut [Lanes<S>]);

    /// Fills the `lanes` of `values` with a channel's rows from sample number `first` on, which need not be whole.
    fn probe(&mut self, lanes: Mask<S>, channel: usize, first: Lanes<S>, values: &mut [Lanes<S>]);

    /// A channel's gradient in the `lanes` of a sample whose value is known. It is finite in the others.
    fn gradient(&mut self, lanes: Mask<S>, channel: usize, sample: Lanes<S>, value: Lanes<S>) -> Triple<S>;
}
