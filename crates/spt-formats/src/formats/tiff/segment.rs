//! The strips and tiles of a page: their compression and their predictor.

use super::directory::Directory;
use super::page::{PageFormat, YCBCR};
use super::tags;
use crate::array::{Chunk, byte_len};
use crate::codec;
use crate::endian::Endian;
use crate::fault::{Fault, Result, unsupported};
use crate::formats::foreign;
use spt_core::{AnySample, with_sample_type};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

const TIFFFILE: &str = "Python's tifffile and imagecodecs can save again";

enum Compression {
    None,
    Lzw,
    /// With the tables that all segments share, and whether their colours are YCbCr.
    Jpeg(Vec<u8>, bool),
    Deflate,
    PackBits,
    Zstandard,
}

#[derive(Clone, Copy)]
enum Predictor {
    None,
    Horizontal,
    FloatingPoint,
}

pub(super) struct Segments {
    directory: Directory,
    format: PageFormat,
    /// The height and width of each.
    pub size: [usize; 2],
    tiled: bool,
    compression: Compression,
    predictor: Predictor,
    /// The sample that fills a segment which is left out.
    omitted: Vec<u8>,
}

impl Compression {
    fn of(directory: &Directory) -> Result<Self> {
        let ycbcr = directory.number_or(tags::PHOTOMETRIC_INTERPRETATION, 1)? == YCBCR;
        let refuse = |name: &str| Err(foreign::refusal(&format!("a TIFF compressed with {name}"), TIFFFILE));
        match directory.number_or(tags::COMPRESSION, 1)? {
            7 => Ok(Self::Jpeg(directory.bytes(tags::JPEG_TABLES)?, ycbcr)),
            6 => refuse("old-style JPEG"),
            33003..=33005 | 34712 => refuse("JPEG 2000"),
            34925 => refuse("LZMA"),
            50001 => refuse("WebP"),
            50002 | 52546 => refuse("JPEG XL"),
            _ if ycbcr => Err(unsupported!("a YCbCr TIFF that is not compressed with JPEG")),
            1 => Ok(Self::None),
            5 => Ok(Self::Lzw),
            8 | 32946 => Ok(Self::Deflate),
            32773 => Ok(Self::PackBits),
            50000 => Ok(Self::Zstandard),
            code => refuse(&format!("scheme {code}")),
        }
    }
}

impl Segments {
    pub fn new(directory: Directory, format: PageFormat, no_data: Option<AnySample>) -> Result<Self> {
        let tiled = directory.has(tags::TILE_OFFSETS);
        let size = match tiled {
            true => [directory.number_or(tags::TILE_LENGTH, 0)?, directory.number_or(tags::TILE_WIDTH, 0)?],
            false => [
                directory.number_or(tags::ROWS_PER_STRIP, u64::MAX)?.min(format.height as u64),
                format.width as u64,
            ],
        };
        let predictor = match directory.number_or(tags::PREDICTOR, 1)? {
            1 => Predictor::None,
            2 => Predictor::Horizontal,
            3 => Predictor::FloatingPoint,
            code => return Err(unsupported!("TIFF's predictor {code}")),
        };
        let compression = Compression::of(&directory)?;
        let size = size.map(|len| len as usize);
        let omitted = with_sample_type!(format.sample_type, T => {
            let sample = no_data.and_then(|sample| sample.get::<T>()).unwrap_or(bytemuck::Zeroable::zeroed());
            bytemuck::bytes_of(&sample).to_vec()
        });
        let segments = Self { directory, format, size, tiled, compression, predictor, omitted };
        let last = segments.directory.count(segments.tables()[0]).saturating_sub(1);
        let [offset, len] = segments.place(last)?;
        crate::bytes::Bytes::require(&segments.directory.tiff.file, offset.saturating_add(len))?;
        Ok(segments)
    }

    fn tables(&self) -> [u16; 2] {
        if self.tiled {
            [tags::TILE_OFFSETS, tags::TILE_BYTE_COUNTS]
        } else {
            [tags::STRIP_OFFSETS, tags::STRIP_BYTE_COUNTS]
        }
    }

    /// The offset and length of a segment. The tables stay in the file, since many pages may be open.
    fn place(&self, number: u64) -> Result<[u64; 2]> {
        let [offsets, lengths] = self.tables();
        Ok([self.directory.nth(offsets, number)?, self.directory.nth(lengths, number)?])
    }

    /// The segment at `index` in the grid of the page's dimensions.
    pub fn decode(&self, index: &[usize]) -> Result<Chunk> {
        let format = self.format;
        let [height, width] = self.size;
        let tiff = &self.directory.tiff;
        let (plane, place) = if format.planar { (index[0], &index[1..]) } else { (0, index) };
        let number =
            (plane * format.height.div_ceil(height) + place[0]) * format.width.div_ceil(width) + place[1];
        let [offset, len] = self.place(number as u64)?;
        // Tiles are padded. The last strip is not meant to be, but some writers do.
        let rows = if self.tiled { height } else { height.min(format.height - place[0] * height) };
        let shape = format.segment_shape([rows, width]);
        let needed = byte_len(&shape, format.sample_type)? as usize;
        // A sparse file leaves out the segments that hold nothing.
        if offset == 0 && len == 0 {
            return Ok(Chunk { bytes: self.omitted.repeat(needed / self.omitted.len()), shape });
        }
        let full = needed / rows * height;
        // No codec makes data much larger, so a longer segment only claims to be.
        let packed = tiff.read(offset, len.min(2 * full as u64 + (64 << 10)))?;
        let samples = if format.planar { 1 } else { format.samples };
        let mut bytes = match &self.compression {
            Compression::None => packed,
            Compression::Lzw => unlzw(&packed, needed)?,
            Compression::Jpeg(tables, ycbcr) => unjpeg(tables, &packed, self.size, samples, *ycbcr)?,
            Compression::Deflate => codec::inflate(&packed, full)?,
            Compression::PackBits => codec::unpack_bits(&packed, needed),
            Compression::Zstandard => codec::unzstd(&packed, full)?,
        };
        bytes.truncate(needed);
        let size = format.sample_type.size();
        let mut copy = Vec::new();
        for row in bytes.chunks_exact_mut(needed / rows) {
            if let Predictor::FloatingPoint = self.predictor {
                accumulate(row, 1, samples);
                row.clone_into(&mut copy);
                codec::unshuffle(&copy, size, row);
                Endian::Big.convert(row, size);
            } else {
                tiff.endian.convert(row, size);
            }
            if let Predictor::Horizontal = self.predictor {
                accumulate(row, size, samples);
            }
        }
        Ok(Chunk { bytes, shape })
    }
}

/// Turns differences between pixels of `samples` numbers, each of `size` bytes, back into the numbers.
fn accumulate(row: &mut [u8], size: usize, samples: usize) {
    macro_rules! sum_as {
        ($Word:ty) => {
            for sample in 0..samples {
                let mut sum: $Word = 0;
                for word in row.as_chunks_mut().0[sample..].iter_mut().step_by(samples) {
                    sum = sum.wrapping_add(<$Word>::from_ne_bytes(*word));
                    *word = sum.to_ne_bytes();
                }
            }
        };
    }
    match size {
        1 => sum_as!(u8),
        2 => sum_as!(u16),
        4 => sum_as!(u32),
        _ => sum_as!(u64),
    }
}

fn unlzw(mut packed: &[u8], len: usize) -> Result<Vec<u8>> {
    let mut decoder = weezl::decode::Decoder::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
    let mut bytes = vec![0; len];
    let mut filled = 0;
    while filled < len {
        let step = decoder.decode_bytes(packed, &mut bytes[filled..]);
        packed = &packed[step.consumed_in..];
        filled += step.consumed_out;
        // What follows the last sample does not matter, and is not always an end code.
        if filled < len && !matches!(step.status.map_err(Fault::corrupt)?, weezl::LzwStatus::Ok) {
            break;
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

fn unjpeg(
    tables: &[u8],
    packed: &[u8],
    [height, width]: [usize; 2],
    samples: usize,
    ycbcr: bool,
) -> Result<Vec<u8>> {
    // The tables and the segment each have the markers that start and end a picture.
    let stream = match (tables.len().checked_sub(2), packed.get(2..)) {
        (Some(end), Some(rest)) => [&tables[..end], rest].concat(),
        _ => packed.to_vec(),
    };
    let settings =
        DecoderOptions::default().set_max_width(width).set_max_height(height).set_strict_mode(true);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(&stream), settings);
    decoder.decode_headers().map_err(Fault::corrupt)?;
    let colours = decoder.input_colorspace().filter(|_| !ycbcr).unwrap_or(ColorSpace::RGB);
    if colours.num_components() != samples || decoder.dimensions().is_none_or(|(own, _)| own != width) {
        return Err(Fault::corrupt("a JPEG segment does not fit its page"));
    }
    decoder.set_options(settings.jpeg_set_out_colorspace(colours));
    decoder.decode().map_err(Fault::corrupt)
}
