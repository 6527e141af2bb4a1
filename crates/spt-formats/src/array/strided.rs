//! Samples at regular distances in a run of bytes.

use super::{Array, Block, Layout, Selection};
use crate::bytes::Bytes;
use crate::endian::Endian;
use crate::fault::{Result, invalid};
use crate::text::joined;
use spt_core::SampleType;

/// The most bytes that are read to be picked from or swapped, so that they are still in the CPU's cache.
const BUFFER: u64 = 1 << 19;
/// Reading over a gap of this many bytes costs about as much as another system call.
const CHEAP_GAP: u64 = 8 << 10;

/// The bytes in an array of `shape`, which a header may have made absurd.
pub(crate) fn byte_len(shape: &[usize], sample_type: SampleType) -> Result<u64> {
    let bytes = shape.iter().try_fold(sample_type.size() as u64, |n, &len| n.checked_mul(len as u64));
    match bytes {
        Some(bytes) if (1..1 << 62).contains(&bytes) => Ok(bytes),
        Some(0) => Err(invalid!("its array of {} holds no samples", joined(shape, " x "))),
        _ => Err(invalid!("its array of {} is impossibly large", joined(shape, " x "))),
    }
}

/// The strides of an array of `shape` whose last dimension is fastest.
pub(super) fn packed_strides(shape: &[usize], size: usize) -> Vec<u64> {
    (0..shape.len()).map(|d| shape[d + 1..].iter().fold(size as u64, |n, &len| n * len as u64)).collect()
}

pub(crate) struct Strided {
    bytes: Box<dyn Bytes>,
    offset: u64,
    strides: Vec<u64>,
    endian: Endian,
}

impl Strided {
    /// An array with no gaps, whose last dimension is fastest.
    pub fn packed(
        bytes: Box<dyn Bytes>,
        offset: u64,
        shape: &[usize],
        sample_type: SampleType,
        endian: Endian,
    ) -> Result<Self> {
        bytes.require(offset.saturating_add(byte_len(shape, sample_type)?))?;
        Ok(Self { bytes, offset, strides: packed_strides(shape, sample_type.size()), endian })
    }

    /// The same bytes with the order of the dimensions reversed.
    pub fn transposed(mut self) -> Self {
        self.strides.reverse();
        self
    }

    /// `count` arrays like this one, `stride` bytes apart, along a new first dimension.
    pub fn repeated(mut self, count: usize, stride: u64, len: u64) -> Result<Self> {
        let last = stride.saturating_mul((count as u64).saturating_sub(1));
        self.bytes.require(self.offset.saturating_add(last).saturating_add(len))?;
        self.strides.insert(0, stride);
        Ok(self)
    }
}

impl Array for Strided {
    fn read(&self, selection: &Selection<'_>, out: Block<'_>) -> Result<()> {
        let (offset, strides) = selection.locate(&self.strides);
        if out.shape()[2] > 1 && strides[2] != out.size() as u64 {
            self.bytes.expect_revisits();
        }
        if self.bytes.is_remote() {
            self.prefetch(selection);
        }
        read_strided(&*self.bytes, self.offset + offset, strides, self.endian, out, &mut Vec::new())
    }

    fn prefetch(&self, selection: &Selection<'_>) {
        let (offset, [slice, row, sample]) = selection.locate(&self.strides);
        let [nz, ny, nx] = selection.shape.map(|n| n as u64);
        let rows = (ny - 1) * row + nx * sample;
        // Asking for rows that are mostly skipped would fill the page cache with what nobody reads.
        let is_sparse = rows > 4 * ny * nx * sample && !self.bytes.is_remote();
        if is_sparse || (nz > 1 && slice < rows) {
            return;
        }
        match slice.saturating_sub(rows) <= CHEAP_GAP {
            true => self.bytes.prefetch(self.offset + offset, (nz - 1) * slice + rows),
            false => (0..nz).for_each(|z| self.bytes.prefetch(self.offset + offset + z * slice, rows)),
        }
    }

    fn unwritten(&self, selection: &Selection<'_>, size: usize) -> Option<Vec<u8>> {
        let (offset, [slice, row, sample]) = selection.locate(&self.strides);
        let [more_slices, more_rows, more_samples] = selection.shape.map(|n| n as u64 - 1);
        let start = self.offset + offset;
        let rows = more_rows * row + more_samples * sample + size as u64;
        let is_hole = self.bytes.is_hole(start, more_slices * slice + rows)
            || (0..=more_slices).all(|z| self.bytes.is_hole(start + z * slice, rows));
        is_hole.then(|| vec![0; size])
    }

    fn layout(&self) -> Layout {
        if self.bytes.is_sequential() { Layout::InOrder } else { Layout::Random }
    }

    fn task_memory(&self) -> u64 {
        BUFFER + self.bytes.task_memory()
    }
}

/// Fills `out` with reads in ascending order: straight into it where both sides are contiguous, through
/// `buffer` where the gaps are small, and else by halves.
pub(super) fn read_strided(
    bytes: &dyn Bytes,
    offset: u64,
    strides: [u64; 3],
    endian: Endian,
    mut out: Block<'_>,
    buffer: &mut Vec<u8>,
) -> Result<()> {
    let shape = out.shape();
    let size = out.size();
    let packed = packed_strides(&shape, size);
    if (0..3).all(|a| shape[a] == 1 || strides[a] == packed[a])
        && let Some(all) = out.contiguous()
    {
        let run = if endian == Endian::NATIVE { all.len() } else { BUFFER as usize };
        for (i, piece) in all.chunks_mut(run).enumerate() {
            bytes.read_at(offset + (i * run) as u64, piece)?;
            endian.convert(piece, size);
        }
        return Ok(());
    }
    let reach = |a: usize| (shape[a] as u64 - 1) * strides[a];
    let span = reach(0) + reach(1) + reach(2) + size as u64;
    let outer = (0..3).filter(|&a| shape[a] > 1).max_by_key(|&a| strides[a]).expect("one sample is packed");
    if span <= BUFFER && strides[outer] <= span - reach(outer) + CHEAP_GAP {
        buffer.resize(buffer.len().max(span as usize), 0);
        bytes.read_at(offset, &mut buffer[..span as usize])?;
        out.gather(buffer, strides);
        if endian != Endian::NATIVE && size > 1 {
            out.rows().for_each(|row| endian.convert(row, size));
        }
        return Ok(());
    }
    let half = shape[outer] / 2;
    let (low, high) = out.split_at(outer, half);
    read_strided(bytes, offset, strides, endian, low, buffer)?;
    read_strided(bytes, offset + half as u64 * strides[outer], strides, endian, high, buffer)
}
