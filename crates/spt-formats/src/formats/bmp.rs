//! BMP, top row first. A palette of greys gives one channel, and any other its colours.

use crate::array::{Chunk, Chunked, byte_len};
use crate::bytes::{Bytes, DataFile};
use crate::endian::Endian;
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::options::Role;
use crate::variable::{Dimension, Variable, shape_of};
use spt_core::SampleType;

/// About how many bytes are decoded at a time, so that they stay in the CPU's cache.
const BAND_BYTES: usize = 256 << 10;
const FILE_HEADER_BYTES: usize = 14;
/// The size of the oldest header, whose fields and palette entries are shorter.
const OS2_HEADER_BYTES: usize = 12;
/// Where the masks of red, green, blue and alpha are.
const MASKS: usize = 54;

const PLAIN: u64 = 0;
const RUNS_OF_8_BITS: u64 = 1;
const RUNS_OF_4_BITS: u64 = 2;
const BIT_FIELDS: u64 = 3;
const ALPHA_BIT_FIELDS: u64 = 6;

/// What the bits of a pixel stand for.
enum Pixels {
    /// A byte is its own grey.
    Grey,
    /// An index into 256 colours.
    Palette(Vec<[u8; 3]>),
    /// Bytes of blue, green and red, perhaps with an unused fourth.
    Bgr,
    /// The bits of each channel.
    Masked(Vec<u32>),
}

struct Bitmap {
    file: DataFile,
    start: u64,
    width: usize,
    height: usize,
    is_bottom_up: bool,
    bits: usize,
    has_runs: bool,
    pixels: Pixels,
    /// The channels of a decoded pixel.
    samples: usize,
}

pub(super) fn open(file: DataFile) -> Result<Variable> {
    let bitmap = Bitmap::new(file)?;
    let samples = bitmap.samples;
    let mut dimensions = vec![Dimension::new(Role::Y, bitmap.height), Dimension::new(Role::X, bitmap.width)];
    dimensions.extend((samples > 1).then(|| Dimension::new(Role::Channel, samples)));
    let shape = shape_of(&dimensions);
    byte_len(&shape, SampleType::U8)?;
    let mut band = shape.clone();
    if !bitmap.has_runs {
        bitmap.file.require(bitmap.start + bitmap.rows_len(bitmap.height))?;
        band[0] = (BAND_BYTES / (bitmap.width * samples)).clamp(1, bitmap.height);
    }
    let path = bitmap.file.path().to_owned();
    let full = band.clone();
    let decode = move |index: &[usize]| {
        let top = index[0] * full[0];
        let mut shape = full.clone();
        shape[0] = full[0].min(bitmap.height - top);
        Ok(Chunk { bytes: bitmap.decode(top, shape[0])?, shape })
    };
    let array = Chunked::new(path, &shape, &band, SampleType::U8, 3, decode)?;
    let mut variable = Variable::new(dimensions, SampleType::U8, array);
    variable.colour = Some(samples > 1);
    variable.first_row_on_top = true;
    Ok(variable)
}

impl Bitmap {
    fn new(file: DataFile) -> Result<Self> {
        let head = file.head(2048)?;
        if !super::marks::is_bmp(&head) {
            return Err(invalid!("it does not start as a BMP does"));
        }
        let field = |at: usize, len: usize| match head.get(at..at + len) {
            Some(bytes) => Ok(Endian::Little.unsigned(bytes)),
            None => Err(invalid!("the file is truncated: its header does not end")),
        };
        let header_bytes = field(14, 4)? as usize;
        let is_os2 = header_bytes == OS2_HEADER_BYTES;
        let start = field(10, 4)?;
        let width = if is_os2 { field(18, 2)? } else { field(18, 4)? } as i32;
        let height = if is_os2 { field(20, 2)? } else { field(22, 4)? } as i32;
        let bits = field(if is_os2 { 24 } else { 28 }, 2)? as usize;
        let compression = if is_os2 { PLAIN } else { field(30, 4)? };
        let palette_start = FILE_HEADER_BYTES + header_bytes;
        if width <= 0 || start < palette_start as u64 {
            return Err(Fault::corrupt(format!("it has {width} columns from byte {start} on")));
        }

        let pixels = match (compression, bits) {
            (PLAIN, 1 | 2 | 4 | 8) | (RUNS_OF_8_BITS, 8) | (RUNS_OF_4_BITS, 4) => {
                let entry_bytes = if is_os2 { 3 } else { 4 };
                let stated = if is_os2 { 0 } else { field(46, 4)? as usize };
                let count = if (1..1 << bits).contains(&stated) { stated } else { 1 << bits };
                let table = head.get(palette_start..head.len().min(start as usize)).unwrap_or_default();
                Pixels::of_palette(table.chunks_exact(entry_bytes).take(count), bits)?
            }
            (PLAIN, 16) => Pixels::Masked(vec![0x7c00, 0x03e0, 0x001f]),
            (PLAIN, 24 | 32) => Pixels::Bgr,
            (BIT_FIELDS | ALPHA_BIT_FIELDS, 16 | 32) => {
                let has_alpha =
                    (header_bytes >= 56 || compression == ALPHA_BIT_FIELDS) && field(MASKS + 12, 4)? != 0;
                let masks = (0..3 + usize::from(has_alpha)).map(|c| Ok(field(MASKS + 4 * c, 4)? as u32));
                Pixels::Masked(masks.collect::<Result<_>>()?)
            }
            _ => return Err(unsupported!("a BMP of {bits} bits a pixel with compression {compression}")),
        };
        Ok(Self {
            file,
            start,
            width: width as usize,
            height: height.unsigned_abs() as usize,
            is_bottom_up: height > 0,
            bits,
            has_runs: matches!(compression, RUNS_OF_8_BITS | RUNS_OF_4_BITS),
            samples: pixels.samples(),
            pixels,
        })
    }

    /// Rows are padded to whole words.
    fn stride(&self) -> usize {
        (self.width * self.bits).div_ceil(32) * 4
    }

    /// The stored bytes of `count` rows, without the last one's padding, which some writers leave out.
    fn rows_len(&self, count: usize) -> u64 {
        (count as u64 - 1).saturating_mul(self.stride() as u64).min(1 << 62)
            + (self.width * self.bits).div_ceil(8) as u64
    }

    /// `count` rows from row `top` down.
    fn decode(&self, top: usize, count: usize) -> Result<Vec<u8>> {
        let (stored, stride, bits) = if self.has_runs {
            (self.expand_runs()?, self.width, 8)
        } else {
            let first = if self.is_bottom_up { self.height - top - count } else { top };
            let mut stored = vec![0; self.rows_len(count) as usize];
            self.file.read_at(self.start + (first * self.stride()) as u64, &mut stored)?;
            (stored, self.stride(), self.bits)
        };
        let row_bytes = self.width * self.samples;
        let mut bytes = vec![0; count * row_bytes];
        for (y, out) in bytes.chunks_exact_mut(row_bytes).enumerate() {
            let row = if self.is_bottom_up { count - 1 - y } else { y };
            self.pixels.convert(&stored[row * stride..], bits, self.samples, out);
        }
        Ok(bytes)
    }

    /// The palette index of every pixel, a byte each, from run-length codes. Pixels that they skip are 0.
    fn expand_runs(&self) -> Result<Vec<u8>> {
        let mut reader = self.file.bulk_reader(self.start);
        let mut read = |out: &mut [u8]| std::io::Read::read_exact(&mut reader, out);
        let mut indices = vec![0; self.width * self.height];
        let mut x = 0;
        let mut y = 0;
        let mut code = [0; 2];
        let mut packed = [0; 256];
        while y < self.height {
            read(&mut code)?;
            let count = match code {
                [0, 0] => {
                    x = 0;
                    y += 1;
                    continue;
                }
                [0, 1] => break,
                [0, 2] => {
                    read(&mut code)?;
                    x += usize::from(code[0]);
                    y += usize::from(code[1]);
                    continue;
                }
                [0, count] => {
                    read(&mut packed[..(usize::from(count) * self.bits).div_ceil(16) * 2])?;
                    count
                }
                [count, byte] => {
                    packed[..usize::from(count)].fill(byte);
                    count
                }
            };
            let row = &mut indices[y * self.width..][..self.width];
            for (i, index) in row.iter_mut().skip(x).take(count.into()).enumerate() {
                *index = index_at(&packed, self.bits, i);
            }
            x += usize::from(count);
        }
        Ok(indices)
    }
}

/// Index `i` of a row that has `bits` for each, the highest first.
fn index_at(row: &[u8], bits: usize, i: usize) -> u8 {
    let first = i * bits;
    (row[first / 8] << (first % 8)) >> (8 - bits)
}

impl Pixels {
    fn of_palette<'a>(entries: impl Iterator<Item = &'a [u8]>, bits: usize) -> Result<Self> {
        let mut colours: Vec<[u8; 3]> = entries.map(|bgr| [bgr[2], bgr[1], bgr[0]]).collect();
        if colours.is_empty() {
            return Err(Fault::corrupt("it has no palette"));
        }
        colours.resize(256, [0; 3]);
        let is_ramp = bits == 8 && colours.iter().zip(0..=255).all(|(colour, i)| *colour == [i; 3]);
        Ok(if is_ramp { Self::Grey } else { Self::Palette(colours) })
    }

    fn samples(&self) -> usize {
        match self {
            Self::Grey => 1,
            Self::Palette(colours) if colours.iter().all(|[r, g, b]| r == g && g == b) => 1,
            Self::Palette(_) | Self::Bgr => 3,
            Self::Masked(masks) => masks.len(),
        }
    }

    /// Fills `out` with the pixels at the start of `row`.
    fn convert(&self, row: &[u8], bits: usize, samples: usize, out: &mut [u8]) {
        match self {
            Self::Grey => out.copy_from_slice(&row[..out.len()]),
            Self::Palette(colours) if samples == 1 => {
                for (i, grey) in out.iter_mut().enumerate() {
                    *grey = colours[usize::from(index_at(row, bits, i))][0];
                }
            }
            Self::Palette(colours) => {
                for (i, pixel) in out.as_chunks_mut().0.iter_mut().enumerate() {
                    *pixel = colours[usize::from(index_at(row, bits, i))];
                }
            }
            Self::Bgr => {
                for (pixel, bgr) in out.as_chunks_mut().0.iter_mut().zip(row.chunks_exact(bits / 8)) {
                    *pixel = [bgr[2], bgr[1], bgr[0]];
                }
            }
            Self::Masked(masks) => {
                for (pixel, stored) in out.chunks_exact_mut(samples).zip(row.chunks_exact(bits / 8)) {
                    let word = Endian::Little.unsigned(stored);
                    for (sample, mask) in pixel.iter_mut().zip(masks.iter().copied().map(u64::from)) {
                        *sample = ((word & mask) * 255).checked_div(mask).unwrap_or(0) as u8;
                    }
                }
            }
        }
    }
}
