//! The binary arrays of VTK's XML formats: a header of sizes, then data, perhaps in compressed blocks and
//! perhaps in base64.

use crate::bytes::{Bytes, DataFile};
use crate::endian::Endian;
use crate::fault::{Fault, Result, invalid, unsupported};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64;
use rayon::prelude::*;
use spt_core::lock;
use std::io::Read;
use std::sync::{Arc, Mutex};

/// Bytes that are taken out of base64 at a time. It is a multiple of 3.
const BASE64_RUN: usize = 3 << 15;
/// Blocks larger than this are decoded one at a time.
const PARALLEL_BLOCK: u64 = 1 << 20;
/// The memory that an LZMA block may ask for, in KiB, which covers VTK's highest level.
const LZMA_LIMIT: u32 = 80 << 10;

#[derive(Clone, Copy)]
pub(super) enum Compressor {
    Zlib,
    Lz4,
    Lzma,
}

impl Compressor {
    pub fn named(name: &str) -> Result<Option<Self>> {
        match name {
            "" => Ok(None),
            "vtkZLibDataCompressor" => Ok(Some(Self::Zlib)),
            "vtkLZ4DataCompressor" => Ok(Some(Self::Lz4)),
            "vtkLZMADataCompressor" => Ok(Some(Self::Lzma)),
            other => Err(unsupported!("the compressor {other}")),
        }
    }

    fn decode(self, packed: &[u8], out: &mut [u8]) -> Result<()> {
        let fits = match self {
            Self::Zlib => crate::codec::inflate_into(packed, out)? == out.len(),
            Self::Lz4 => lz4_flex::block::decompress_into(packed, out).map_err(Fault::corrupt)? == out.len(),
            Self::Lzma => {
                let mut decoder = lzma_rust2::XzReader::new_mem_limit(packed, false, LZMA_LIMIT);
                decoder.read_exact(out).and_then(|()| decoder.read(&mut [0])).map_err(Fault::corrupt)? == 0
            }
        };
        if fits { Ok(()) } else { Err(Fault::corrupt("a block is not of the size that its header gives")) }
    }
}

/// What a file says of all its binary arrays.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    pub endian: Endian,
    /// Bytes in each number of a header.
    pub word: u64,
    pub compressor: Option<Compressor>,
}

impl Framing {
    /// The `len` decoded bytes of the array that starts at `start`.
    pub fn open(self, file: &DataFile, start: u64, base64: bool, len: u64) -> Result<Box<dyn Bytes>> {
        let mut data = Segment { file: file.clone(), start, base64, skip: 0 };
        let words = |count: u64| -> Result<Vec<u64>> {
            data.require(count.saturating_mul(self.word))?;
            let mut bytes = vec![0; (count * self.word) as usize];
            data.read_at(0, &mut bytes)?;
            Ok(bytes.chunks(self.word as usize).map(|word| self.endian.unsigned(word)).collect())
        };
        let check = |found: u64| match found == len {
            true => Ok(()),
            false => Err(invalid!("an array has {found} bytes, but its extent needs {len}")),
        };
        let Some(compressor) = self.compressor else {
            check(words(1)?[0])?;
            data.pass(self.word)?;
            return Ok(Box::new(data));
        };
        let header = words(3)?;
        let count = header[0];
        let block = header[1];
        let last = if header[2] == 0 { block } else { header[2] };
        check(count.saturating_sub(1).saturating_mul(block).saturating_add(last))?;
        if count == 0 || last > block {
            return Err(Fault::corrupt("the sizes of an array's blocks do not add up"));
        }
        let mut starts = words(count + 3)?.split_off(2);
        starts[0] = 0;
        (1..starts.len()).for_each(|i| starts[i] = starts[i].saturating_add(starts[i - 1]));
        data.pass((count + 3) * self.word)?;
        data.require(starts[starts.len() - 1])?;
        Ok(Box::new(Blocks { data, compressor, starts, block: block.min(len), len, last: Mutex::default() }))
    }
}

/// The bytes of a file from `start` on, less the first `skip`, with base64 undone.
struct Segment {
    file: DataFile,
    start: u64,
    base64: bool,
    skip: u64,
}

impl Segment {
    /// Moves past a header of `len` bytes. In base64 the data may continue it, or start afresh after padding.
    fn pass(&mut self, len: u64) -> Result<()> {
        let encoded = len.div_ceil(3) * 4;
        let mut last = [0];
        if self.base64 {
            self.file.read_at(self.start + encoded - 1, &mut last)?;
        }
        if last == *b"=" {
            self.start += encoded;
        } else {
            self.skip = len;
        }
        Ok(())
    }
}

impl Bytes for Segment {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if !self.base64 {
            return self.file.read_at(self.start.saturating_add(self.skip + offset), out);
        }
        let mut text = Vec::new();
        let mut decoded = Vec::new();
        for (i, piece) in out.chunks_mut(BASE64_RUN).enumerate() {
            let offset = self.skip + offset + (i * BASE64_RUN) as u64;
            let lead = (offset % 3) as usize;
            text.resize((lead + piece.len()).div_ceil(3) * 4, 0);
            self.file.read_at(self.start.saturating_add(offset / 3 * 4), &mut text)?;
            decoded.clear();
            BASE64
                .decode_vec(&text, &mut decoded)
                .map_err(|error| Fault::corrupt(format!("base64: {error}")))?;
            let wanted = decoded.get(lead..lead + piece.len());
            piece.copy_from_slice(wanted.ok_or_else(|| Fault::corrupt("its base64 ends early"))?);
        }
        Ok(())
    }

    fn require(&self, end: u64) -> Result<()> {
        let end = end.saturating_add(self.skip);
        self.file.require(self.start.saturating_add(if self.base64 {
            end.div_ceil(3).saturating_mul(4)
        } else {
            end
        }))
    }

    fn prefetch(&self, offset: u64, len: u64) {
        if !self.base64 {
            self.file.prefetch(self.start + self.skip + offset, len);
        }
    }

    fn task_memory(&self) -> u64 {
        3 * BASE64_RUN as u64
    }
}

/// Data in blocks that were compressed one by one, and so are decoded in parallel.
struct Blocks {
    data: Segment,
    compressor: Compressor,
    /// Where each block starts in `data`, and where the last ends.
    starts: Vec<u64>,
    /// Decoded bytes in a block, and in all.
    block: u64,
    len: u64,
    /// The block in which the last read ended, and in which the next probably starts.
    last: Mutex<Option<(usize, Arc<Vec<u8>>)>>,
}

impl Blocks {
    fn decode(&self, index: usize, packed: &mut Vec<u8>, out: &mut [u8]) -> Result<()> {
        packed.resize((self.starts[index + 1] - self.starts[index]) as usize, 0);
        self.data.read_at(self.starts[index], packed)?;
        self.compressor.decode(packed, out)
    }

    /// Fills `out`, which lies inside one block.
    fn read_part(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        if out.is_empty() {
            return Ok(());
        }
        let index = offset / self.block;
        let last = || lock(&self.last);
        let kept = last().take().filter(|kept| kept.0 == index as usize);
        let block = match kept {
            Some((_, block)) => block,
            None => {
                let mut block = vec![0; self.block.min(self.len - index * self.block) as usize];
                self.decode(index as usize, &mut Vec::new(), &mut block)?;
                Arc::new(block)
            }
        };
        out.copy_from_slice(&block[(offset % self.block) as usize..][..out.len()]);
        *last() = Some((index as usize, block));
        Ok(())
    }
}

impl Bytes for Blocks {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        let first = offset.div_ceil(self.block);
        let block = self.block as usize;
        let (head, rest) = out.split_at_mut(out.len().min((first * self.block - offset) as usize));
        let (whole, tail) = rest.split_at_mut(rest.len() / block * block);
        self.read_part(offset, head)?;
        let run = if self.block > PARALLEL_BLOCK { usize::MAX } else { 1 };
        let decode = |packed: &mut Vec<u8>, (i, out)| self.decode(first as usize + i, packed, out);
        whole.par_chunks_mut(block).enumerate().with_min_len(run).try_for_each_init(Vec::new, decode)?;
        self.read_part(first * self.block + whole.len() as u64, tail)
    }

    fn is_sequential(&self) -> bool {
        true
    }

    fn task_memory(&self) -> u64 {
        let threads = if self.block > PARALLEL_BLOCK { 1 } else { rayon::current_num_threads() as u64 };
        self.block.saturating_mul(1 + threads).saturating_add(8 * self.starts.len() as u64)
    }
}
