//! Decoders that only go forwards, made to serve any position.

use super::{AsciiSamples, Bytes, DataFile};
use crate::fault::{Fault, Result};
use spt_core::{SampleType, lock};
use spt_io::Spool;
use std::collections::VecDeque;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// Bytes that are decoded at a time to be skipped.
const SKIP_BUFFER: u64 = 128 << 10;
/// A read that comes this near the end of the samples goes on to the checksum, since no other read may:
/// one channel of a picture ends a little before the last does.
const TAIL: u64 = 128 << 10;

type Decoder = Box<dyn Read + Send>;

/// How the bytes of a whole array are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// Decimal numbers, which decode to this machine's byte order.
    Ascii(SampleType),
    /// zlib, or gzip with any number of members.
    #[cfg(feature = "deflate")]
    Deflate,
    #[cfg(feature = "nrrd")]
    Bzip2,
}

impl Encoding {
    pub fn decoder(self, file: &DataFile, offset: u64) -> Result<Decoder> {
        let reader = file.bulk_reader(offset);
        Ok(match self {
            Self::Ascii(sample_type) => Box::new(AsciiSamples::new(reader, sample_type)),
            #[cfg(feature = "deflate")]
            Self::Deflate => {
                let mut magic = [0; 2];
                file.read_at(offset, &mut magic)?;
                match magic {
                    [0x1f, 0x8b] => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
                    _ => Box::new(flate2::bufread::ZlibDecoder::new(reader)),
                }
            }
            #[cfg(feature = "nrrd")]
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(reader)),
        })
    }

    fn memory(self) -> u64 {
        match self {
            #[cfg(feature = "nrrd")]
            Self::Bzip2 => 4 << 20,
            _ => 128 << 10,
        }
    }
}

/// The output of a decoder.
///
/// Going back starts the decoder again. Once that has cost two passes, what is decoded is also kept in a
/// scratch file, so no order of reads makes the work grow faster than the data.
///
/// The checksum is at the end, so it vouches only for a stream that is read that far.
pub(crate) struct DecodedStream {
    path: PathBuf,
    start: Box<dyn Fn() -> Result<Decoder> + Send + Sync>,
    /// What the decoder holds.
    memory: u64,
    /// Whether a checksum follows the last sample.
    checked: bool,
    scratch: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    decoder: Option<Decoder>,
    /// Bytes out of the decoder since it started.
    position: u64,
    /// Bytes out of all decoders so far, and the furthest that any came.
    decoded: u64,
    furthest: u64,
    /// The end of the samples.
    end: u64,
    /// The samples from `position` on, once the decoder has finished.
    tail: VecDeque<u8>,
    /// Whether what is decoded is also written to `kept`.
    keeps: bool,
    /// Everything before `position`.
    kept: Option<Spool>,
}

impl DecodedStream {
    pub fn new(
        path: &Path,
        memory: u64,
        scratch: &Path,
        start: impl Fn() -> Result<Decoder> + Send + Sync + 'static,
    ) -> Self {
        let path = path.into();
        let scratch = scratch.into();
        Self { path, start: Box::new(start), memory, checked: true, scratch, state: Mutex::default() }
    }

    /// What `file` holds from `offset` on, decoded.
    pub fn of(file: &DataFile, offset: u64, encoding: Encoding, scratch: &Path) -> Self {
        let own = file.clone();
        let stream =
            Self::new(file.path(), encoding.memory(), scratch, move || encoding.decoder(&own, offset));
        Self { checked: !matches!(encoding, Encoding::Ascii(_)), ..stream }
    }

    fn rewind(&self, state: &mut State, keep: bool) {
        state.decoder = None;
        state.position = 0;
        state.tail = VecDeque::new();
        state.keeps = keep;
        state.kept = None;
    }

    fn decode(&self, state: &mut State, out: &mut [u8]) -> Result<()> {
        if state.tail.is_empty() {
            let decoder = state.decoder.take().map_or_else(&self.start, Ok)?;
            state.decoder.insert(decoder).read_exact(out)?;
        } else {
            state.tail.read_exact(out)?;
            if state.tail.is_empty() {
                state.tail.shrink_to_fit();
            }
        }
        if state.keeps {
            let kept = state.kept.take().map_or_else(|| Spool::on_disk(0, &self.scratch), Ok)?;
            state.kept.insert(kept).write(state.position, out)?;
        }
        state.position += out.len() as u64;
        state.decoded += out.len() as u64;
        state.furthest = state.furthest.max(state.position);
        let reach = if self.checked { TAIL } else { 0 };
        if let Some(left) = state.end.checked_sub(state.position).filter(|&left| left <= reach)
            && let Some(mut decoder) = state.decoder.take()
        {
            let mut tail = vec![0; left as usize];
            decoder.read_exact(&mut tail)?;
            state.tail = tail.into();
            if self.checked {
                // Damage may make a stream longer, so its checksum may lie well beyond the samples.
                io::copy(&mut decoder, &mut io::sink())?;
            }
        }
        Ok(())
    }

    fn serve(&self, state: &mut State, offset: u64, out: &mut [u8]) -> Result<()> {
        if offset < state.position && !state.keeps {
            self.rewind(state, state.decoded >= 2 * state.furthest);
        }
        let (old, new) =
            out.split_at_mut(state.position.saturating_sub(offset).min(out.len() as u64) as usize);
        if let Some(kept) = state.kept.as_ref().filter(|_| !old.is_empty()) {
            kept.read_at(offset, old)?;
        }
        let mut skipped = Vec::new();
        while state.position < offset {
            skipped.resize((offset - state.position).min(SKIP_BUFFER) as usize, 0);
            self.decode(state, &mut skipped)?;
        }
        if new.is_empty() { Ok(()) } else { self.decode(state, new) }
    }
}

impl Bytes for DecodedStream {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let state = &mut *lock(&self.state);
        self.serve(state, offset, out).map_err(|fault: Fault| {
            self.rewind(state, false);
            fault.of(&self.path).into()
        })
    }

    fn require(&self, end: u64) -> Result<()> {
        let state = &mut *lock(&self.state);
        // A decoder that has finished for an earlier end cannot go on.
        if state.decoder.is_none() {
            self.rewind(state, state.keeps);
        }
        state.end = end;
        Ok(())
    }

    fn expect_revisits(&self) {
        let state = &mut *lock(&self.state);
        if !state.keeps {
            self.rewind(state, true);
        }
    }

    fn is_sequential(&self) -> bool {
        true
    }

    fn task_memory(&self) -> u64 {
        self.memory + SKIP_BUFFER + TAIL
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    /// How often the decoder starts to serve reads of 100 bytes at `offsets`.
    fn starts(offsets: impl IntoIterator<Item = u64>) -> usize {
        let count = Arc::new(AtomicUsize::new(0));
        let data = Vec::from_iter((0..10_000).map(|i| (i % 251) as u8));
        let counter = count.clone();
        let decoded = data.clone();
        let stream = DecodedStream::new(Path::new("stream"), 0, &std::env::temp_dir(), move || {
            counter.fetch_add(1, Ordering::Relaxed);
            Ok(Box::new(std::io::Cursor::new(decoded.clone())))
        });
        for offset in offsets {
            let mut out = [0; 100];
            stream.read_at(offset, &mut out).unwrap();
            assert_eq!(out, data[offset as usize..][..100]);
        }
        count.load(Ordering::Relaxed)
    }

    #[test]
    fn slabs_in_order_are_decoded_once() {
        assert_eq!(starts((0..9_900).step_by(150)), 1);
    }

    #[test]
    fn no_order_of_slabs_is_decoded_again_for_each() {
        assert!(starts((0..9_900).step_by(90)) <= 4);
        assert!(starts((0..99).rev().map(|slab| slab * 100)) <= 4);
    }
}
