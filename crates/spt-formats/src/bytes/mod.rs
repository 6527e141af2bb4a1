//! Runs of bytes that can be read at any position: files, and what decoders make of them.

mod ascii;
#[cfg(feature = "zip")]
mod crc;
mod file;
mod session;
mod stream;
#[cfg(feature = "zip")]
mod zip;

pub(crate) use ascii::AsciiSamples;
pub(crate) use file::{DataFile, FileReader};
pub(crate) use session::Session;
pub(crate) use stream::{DecodedStream, Encoding};
#[cfg(feature = "zip")]
pub(crate) use zip::Archive;

use crate::fault::Result;
use spt_io::Spool;

/// Bytes of samples: a file's own, or those that a decoder makes of it.
///
/// A [`DataFile`] does all its I/O through [`spt_io::ByteSource`]. This trait is for the layers above that, whose length
/// may be unknown until they have been decoded, which hold memory, and which may only go forwards.
pub(crate) trait Bytes: Send + Sync {
    /// Fills `out` with the bytes from `offset` on.
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()>;

    /// Says that the bytes up to `end` will be wanted, and fails if it is plain that there are fewer.
    ///
    /// A stream takes that for the end of its samples, and verifies its checksum when a read comes there.
    fn require(&self, _end: u64) -> Result<()> {
        Ok(())
    }

    /// Says that these bytes will be read soon.
    fn prefetch(&self, _offset: u64, _len: u64) {}

    /// Says that they will be read before all that was only prefetched, by a reader that announces all its reads.
    fn expedite(&self, offset: u64, len: u64) {
        self.prefetch(offset, len);
    }

    /// Whether these bytes are known to be zeros that a sparse file does not store.
    fn is_hole(&self, _offset: u64, _len: u64) -> bool {
        false
    }

    /// Whether each read takes a round trip, so that many small ones are far worse than one with gaps.
    fn is_remote(&self) -> bool {
        false
    }

    /// Says that later reads will come back for bytes that this one passes over.
    fn expect_revisits(&self) {}

    /// Whether reading in order is much cheaper than jumping about.
    fn is_sequential(&self) -> bool {
        false
    }

    /// The most bytes that a read holds.
    fn task_memory(&self) -> u64 {
        0
    }
}

impl Bytes for Spool {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        Ok(self.read(offset, out)?)
    }
}
