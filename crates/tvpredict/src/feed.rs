//! The one trait through which packets come, from a file, a server, a producer or an encoder.

use crate::description::Description;
use crate::packet::{Entry, Payload};
use spt_core::{Layer, ReadError};

/// About the most entries that are handed over at once.
const PAGE_ENTRIES: usize = 2048;

/// The steps in a page of entries.
pub(crate) fn page_steps(channels: usize) -> usize {
    PAGE_ENTRIES.div_ceil(channels)
}

/// Which payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    pub step: usize,
    pub channel: usize,
    pub layer: Layer,
}

/// The steps that a feed has now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Held {
    /// Those before this are gone.
    pub first: usize,
    /// Where a new reader starts: at a live feed's latest key frame, and otherwise at 0.
    pub start: usize,
    pub end: usize,
    /// Whether more are to be waited for.
    pub is_live: bool,
}

/// Steps are counted as the encoder did. Callers keep to the volume's channels.
pub(crate) trait Feed: Send + Sync {
    /// What to call it in messages.
    fn name(&self) -> &str;

    /// The stream as it is now.
    fn describe(&self) -> Result<Description, ReadError>;

    /// What is held, once that reaches `end`, or it is clear that it will not within a second.
    fn held(&self, end: usize) -> Result<Held, ReadError>;

    /// The entries of each channel of `step`, and of as many of the next [`page_steps`] as are at hand.
    fn entries(&self, step: usize) -> Result<Vec<Entry>, ReadError>;

    /// Bytes that have passed their checksum, if they have been anywhere that calls for one.
    fn payload(&self, address: Address) -> Result<Payload, ReadError>;

    /// Says that these will be asked for soon, in this order.
    fn prefetch(&self, _addresses: &[Address]) {}

    /// Whether packets come from a server, which sends them in the order in which they were asked for.
    fn is_served(&self) -> bool {
        false
    }

    fn identity(&self) -> Option<u128> {
        None
    }

    fn file_bytes(&self) -> Option<u64> {
        None
    }

    /// The error for a step that is not among those `held`.
    fn lacks(&self, step: usize, held: std::ops::Range<usize>) -> ReadError {
        ReadError::invalid(
            self.name(),
            format_args!("step {step} is not among those held, {}:{}", held.start, held.end),
        )
    }
}
