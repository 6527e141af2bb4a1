//! Bytes that have a CRC-32, which is verified when all of them have been read.

use super::{Bytes, DataFile};
use crate::fault::{Fault, Result, invalid};
use crc32fast::Hasher;
use spt_core::lock;
use std::collections::BTreeMap;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Mutex;

/// The most separate runs whose CRCs are kept. What lies between them is read again in the end.
const MOST_RUNS: usize = 4096;
/// So few unread bytes are read just to verify the others.
const SMALL_REST: u64 = 256 << 10;

pub(super) fn verify(found: u32, stated: u32) -> io::Result<()> {
    match found == stated {
        true => Ok(()),
        false => Err(io::Error::new(io::ErrorKind::InvalidData, "its bytes do not match their checksum")),
    }
}

/// A reader that fails in place of ending, unless what it gave has the right CRC.
pub(super) struct CheckedReader<R> {
    reader: R,
    hasher: Hasher,
    crc: u32,
}

impl<R> CheckedReader<R> {
    pub fn new(reader: R, crc: u32) -> Self {
        Self { reader, hasher: Hasher::new(), crc }
    }
}

impl<R: Read> Read for CheckedReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(out)?;
        self.hasher.update(&out[..count]);
        if count == 0 && !out.is_empty() {
            verify(self.hasher.clone().finalize(), self.crc)?;
        }
        Ok(count)
    }
}

/// A range of a file, which may be read in any order: the CRCs of neighbouring runs combine into that of both.
pub(super) struct CheckedRange {
    file: DataFile,
    range: Range<u64>,
    crc: u32,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    /// By their starts. They neither overlap nor touch.
    runs: BTreeMap<u64, Run>,
    /// The bytes that have been handed out, some perhaps twice.
    served: u64,
    /// The CRC of all the bytes, once it is known.
    whole: Option<u32>,
}

struct Run {
    end: u64,
    hasher: Hasher,
}

impl Seen {
    /// The first stretch of `range` that is in no run.
    fn first_gap(&self, range: Range<u64>) -> Option<Range<u64>> {
        let before = self.runs.range(..=range.start).next_back();
        let start = before.map_or(range.start, |(_, run)| run.end.max(range.start));
        let end = self.runs.range(start..).next().map_or(range.end, |(&next, _)| next.min(range.end));
        (start < end).then_some(start..end)
    }

    /// Takes in `bytes`, which lie at `offset`.
    fn add(&mut self, offset: u64, bytes: &[u8]) {
        let end = offset + bytes.len() as u64;
        let mut position = offset;
        while let Some(gap) = self.first_gap(position..end) {
            position = gap.end;
            let before = self.runs.range(..gap.start).next_back().filter(|(_, run)| run.end == gap.start);
            let start = before.map_or(gap.start, |(&start, _)| start);
            if before.is_none() && self.runs.len() >= MOST_RUNS && start > 0 {
                continue;
            }
            let after = self.runs.remove(&gap.end);
            let run = self.runs.entry(start).or_insert(Run { end: start, hasher: Hasher::new() });
            run.hasher.update(&bytes[(gap.start - offset) as usize..(gap.end - offset) as usize]);
            run.end = gap.end;
            if let Some(after) = after {
                run.hasher.combine(&after.hasher);
                run.end = after.end;
            }
        }
    }
}

impl CheckedRange {
    pub fn new(file: DataFile, range: Range<u64>, crc: u32) -> Self {
        Self { file, range, crc, seen: Mutex::default() }
    }

    fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Reads what is in no run yet, and returns the CRC of everything.
    fn finish(&self, seen: &mut Seen) -> Result<u32> {
        let mut buffer = Vec::new();
        while let Some(gap) = seen.first_gap(0..self.len()) {
            buffer.resize((gap.end - gap.start).min(SMALL_REST) as usize, 0);
            self.file.read_at(self.range.start + gap.start, &mut buffer)?;
            seen.add(gap.start, &buffer);
        }
        Ok(seen.runs.pop_first().map_or(0, |(_, run)| run.hasher.finalize()))
    }
}

impl Bytes for CheckedRange {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.require(offset.saturating_add(out.len() as u64))?;
        self.file.read_at(self.range.start + offset, out)?;
        let seen = &mut *lock(&self.seen);
        if seen.whole.is_none() {
            seen.add(offset, out);
            seen.served += out.len() as u64;
            if self.len().saturating_sub(seen.served) <= SMALL_REST.max(self.len() / 64) {
                seen.whole = Some(self.finish(seen)?);
            }
        }
        let verdict = seen.whole.map_or(Ok(()), |whole| verify(whole, self.crc));
        Ok(verdict.map_err(|error| Fault::from(error).of(self.file.path()))?)
    }

    fn require(&self, end: u64) -> Result<()> {
        match end <= self.len() {
            true => Ok(()),
            false => Err(invalid!("a member is truncated: it has {} bytes and needs {end}", self.len())),
        }
    }

    fn prefetch(&self, offset: u64, len: u64) {
        self.file.prefetch(self.range.start.saturating_add(offset), len);
    }

    fn expedite(&self, offset: u64, len: u64) {
        self.file.expedite(self.range.start.saturating_add(offset), len);
    }

    fn is_remote(&self) -> bool {
        self.file.is_remote()
    }

    fn task_memory(&self) -> u64 {
        SMALL_REST + (MOST_RUNS * 2 * size_of::<(u64, Run)>()) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_in_any_order_and_with_overlaps_combine_into_the_crc_of_all() {
        let bytes: Vec<u8> = (0..10_000u32).map(|i| (i * i / 7) as u8).collect();
        let mut seen = Seen::default();
        for piece in (0..100).map(|i| i * 37 % 100) {
            seen.add(
                100 * piece as u64,
                &bytes[100 * piece..bytes.len().min(100 * piece + 100 + piece * 3 % 250)],
            );
        }
        assert_eq!(seen.runs.len(), 1);
        assert_eq!(seen.runs[&0].hasher.clone().finalize(), crc32fast::hash(&bytes));
    }
}
