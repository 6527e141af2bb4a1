//! What PNG and JPEG share: one slice whose rows are decoded from top to bottom.

use crate::array::{Array, Chunk, Chunked, Strided, byte_len};
use crate::bytes::{DataFile, DecodedStream};
use crate::endian::Endian;
use crate::fault::Result;
use crate::options::{InputOptions, Role};
use crate::variable::{Dimension, Variable, shape_of};
use spt_core::SampleType;
use std::io::{self, Read};

/// What a decoder that holds only rows is allowed, in rows.
const ROWS_HELD: u64 = 96;
/// The bytes in a large picture.
const LARGE: u64 = 128 << 20;

/// Fills its argument with the next row.
pub(super) type NextRow = Box<dyn FnMut(&mut [u8]) -> io::Result<()> + Send>;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Picture {
    pub width: usize,
    pub height: usize,
    pub samples: usize,
    /// Of 8 bits, or of 16 with the high byte first.
    pub sample_type: SampleType,
    /// How many times the bytes of the whole picture its decoder holds: 0 unless it is interlaced or progressive.
    pub copies_held: u64,
}

struct Rows {
    next_row: NextRow,
    row: Vec<u8>,
    /// Bytes of `row` that have been read.
    used: usize,
    rows_left: usize,
}

impl Read for Rows {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.used == self.row.len() && self.rows_left > 0 {
            (self.next_row)(&mut self.row)?;
            self.used = 0;
            self.rows_left -= 1;
        }
        let count = (&self.row[self.used..]).read(out)?;
        self.used += count;
        Ok(count)
    }
}

/// The picture that `start` finds in `file`. It is one chunk if that fits in memory, and else a stream.
pub(super) fn open(
    file: DataFile,
    options: &InputOptions,
    start: fn(&DataFile) -> Result<(Picture, NextRow)>,
) -> Result<Variable> {
    let (picture, _) = start(&file)?;
    let Picture { width, height, samples, sample_type, copies_held } = picture;
    let mut dimensions = vec![Dimension::new(Role::Y, height), Dimension::new(Role::X, width)];
    dimensions.extend((samples > 1).then(|| Dimension::new(Role::Channel, samples)));
    let shape = shape_of(&dimensions);
    let path = file.path().to_owned();
    let bytes = byte_len(&shape, sample_type)?;
    let row_bytes = width * samples * sample_type.size();
    let rows = move || -> Result<Box<dyn Read + Send>> {
        let (now, next_row) = start(&file)?;
        if now != picture {
            return Err(crate::fault::invalid!("it changed while it was being read"));
        }
        Ok(Box::new(Rows { next_row, row: vec![0; row_bytes], used: row_bytes, rows_left: height }))
    };
    // Large pictures that would leave threads idle for want of memory are better streamed side by side.
    let at_once = if bytes > LARGE && copies_held == 0 { rayon::current_num_threads() as u64 } else { 1 };
    let array: Box<dyn Array> = if bytes.saturating_mul(at_once + copies_held) <= options.memory / 2 {
        let whole = shape.clone();
        let decode = move |_: &[usize]| {
            let mut chunk = Chunk { bytes: vec![0; bytes as usize], shape: whole.clone() };
            rows()?.read_exact(&mut chunk.bytes)?;
            Endian::Big.convert(&mut chunk.bytes, sample_type.size());
            Ok(chunk)
        };
        Box::new(Chunked::new(&path, &shape, &shape, sample_type, 1 + copies_held, decode)?)
    } else {
        let held = bytes.saturating_mul(copies_held).saturating_add(ROWS_HELD * row_bytes as u64);
        let stream = DecodedStream::new(&path, held, &options.scratch, rows);
        Box::new(Strided::packed(Box::new(stream), 0, &shape, sample_type, Endian::Big)?)
    };
    let mut variable = Variable::boxed(dimensions, sample_type, array);
    variable.colour = Some(samples >= 3);
    variable.first_row_on_top = true;
    Ok(variable)
}
