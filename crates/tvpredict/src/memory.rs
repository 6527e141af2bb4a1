//! How a [`Stream`](crate::Stream) divides its memory.

use crate::Decoder;
use spt_core::{Budget, Claim, VolumeInfo};

/// What the cache of a file's table may hold.
pub(crate) const TABLE_CACHE: u64 = 1 << 20;
/// What is kept of each channel of a step while its page of entries is, in the file's cache and by the reader.
const ENTRY_BYTES: u64 = 256;
/// The most bytes of a server's packets that are kept because they came before they were needed.
const MOST_EARLY: u64 = 32 << 20;
/// Larger boxes of refined samples make bricks no faster.
const MOST_REFINED: u64 = 16 << 20;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Shares {
    /// The least memory with which the stream can be decoded.
    pub least: u64,
    /// What it holds if there is no limit.
    pub most: u64,
    /// For a box of refined samples, from which bricks are cut.
    pub refined: u64,
    /// For a server's packets that come before they are needed.
    pub early: u64,
}

impl Shares {
    /// Those of `memory` for a stream of `info`. With too little they are the least ones, since such a stream can
    /// still be described and served.
    pub fn of(info: &VolumeInfo, is_served: bool, memory: u64) -> Self {
        let decoder = Decoder::memory(info);
        let rows = (info.steps as u64).saturating_mul(info.channels.len() as u64);
        let entries = rows.saturating_mul(ENTRY_BYTES).min(2 * TABLE_CACHE);
        let budget = |bytes| Budget::new("a stream", bytes).need("frames", decoder).need("entries", entries);

        let most_refined = info.step_bytes().min(MOST_REFINED);
        let most_early = if is_served { MOST_EARLY } else { 0 };
        let claims = [
            Claim::new("refined samples", 1).at_least(most_refined.min(1 << 20)).at_most(most_refined),
            // A packet that is dropped has to be sent again.
            Claim::new("early packets", 1).at_least(most_early.min(decoder / 8)).at_most(most_early),
        ];
        let least = budget(0).least(&claims);
        let most = budget(0).least(&[]).saturating_add(most_refined + most_early);
        let [refined, early] = budget(memory.max(least)).share(claims).expect("the floors are covered");
        Self { least, most, refined: refined.bytes(), early: early.bytes() }
    }
}
