//! The samples of one page.

use super::directory::Directory;
use crate::array::{Array, Chunk, Chunked, Strided, byte_len};
use crate::bytes::{Bytes, FileReader};
use crate::fault::{Fault, Result, unsupported};
use crate::options::Role;
use crate::variable::{Dimension, shape_of};
use spt_core::SampleType;
use std::fmt;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};
use tiff::TiffError;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::Tag;

const UNCOMPRESSED: u64 = 1;
const GREY: u64 = 1;
const RGB: u64 = 2;
const YCBCR: u64 = 6;

/// What all pages of a stack have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PageFormat {
    pub width: usize,
    pub height: usize,
    pub samples: usize,
    pub sample_type: SampleType,
    /// Whether each sample of a pixel has a plane of its own.
    planar: bool,
}

impl fmt::Display for PageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {} with {} x {}", self.width, self.height, self.samples, self.sample_type)
    }
}

impl PageFormat {
    pub fn of(directory: &Directory) -> Result<Self> {
        let bits = directory.numbers(Tag::BitsPerSample)?;
        let kind = match directory.number_or(Tag::SampleFormat, 1)? {
            1 | 4 => 'u',
            2 => 'i',
            3 => 'f',
            _ => return Err(unsupported!("a TIFF of complex numbers")),
        };
        let depth = bits.first().copied().unwrap_or(1);
        let whole_bytes = depth % 8 == 0 && bits.iter().all(|&other| other == depth);
        let parsed = crate::dtype::parse(&format!("{kind}{}", depth / 8)).filter(|_| whole_bytes);
        let samples = directory.number_or(Tag::SamplesPerPixel, 1)? as usize;
        Ok(Self {
            width: directory.number_or(Tag::ImageWidth, 0)? as usize,
            height: directory.number_or(Tag::ImageLength, 0)? as usize,
            samples,
            sample_type: parsed.ok_or_else(|| unsupported!("a TIFF with {depth}-bit samples"))?.0,
            planar: samples > 1 && directory.number_or(Tag::PlanarConfiguration, 1)? == 2,
        })
    }

    /// `[y, x]`, with `samples` where the page has them, if it has several.
    fn around<T>(&self, samples: T, [y, x]: [T; 2]) -> Vec<T> {
        match (self.samples, self.planar) {
            (1, _) => vec![y, x],
            (_, true) => vec![samples, y, x],
            (_, false) => vec![y, x, samples],
        }
    }

    pub fn dimensions(&self) -> Vec<Dimension> {
        let plane = [Dimension::new(Role::Y, self.height), Dimension::new(Role::X, self.width)];
        self.around(Dimension::new(Role::Channel, self.samples), plane)
    }

    pub fn shape(&self) -> Vec<usize> {
        shape_of(&self.dimensions())
    }
}

pub(super) fn is_colour(directory: &Directory) -> Result<bool> {
    Ok(matches!(directory.number_or(Tag::PhotometricInterpretation, GREY)?, RGB | YCBCR))
}

/// Where the samples start, if they are plain and in one piece.
pub(super) fn contiguous_start(directory: &Directory, format: PageFormat) -> Result<Option<u64>> {
    let (offsets, counts) = (directory.numbers(Tag::StripOffsets)?, directory.numbers(Tag::StripByteCounts)?);
    let plain = directory.number_or(Tag::Compression, UNCOMPRESSED)? == UNCOMPRESSED
        && directory.number_or(Tag::Predictor, 1)? == 1
        && directory.number_or(Tag::PhotometricInterpretation, GREY)? != YCBCR;
    let adjacent =
        offsets.windows(2).zip(&counts).all(|(pair, &count)| pair[0].checked_add(count) == Some(pair[1]));
    let total = counts.iter().fold(0u64, |total, &count| total.saturating_add(count));
    let whole = offsets.len() == 1 || total == byte_len(&format.shape(), format.sample_type)?;
    Ok(offsets.first().copied().filter(|_| plain && adjacent && whole))
}

pub(super) fn open(directory: &Directory, format: PageFormat) -> Result<Arc<dyn Array>> {
    let (tiff, shape) = (&directory.tiff, format.shape());
    match directory.number_or(Tag::PhotometricInterpretation, GREY)? {
        5 => return Err(unsupported!("a CMYK TIFF")),
        8..=10 => return Err(unsupported!("a TIFF in Lab colour")),
        _ => {}
    }
    if let Some(start) = contiguous_start(directory, format)? {
        let file = Box::new(tiff.file.clone());
        return Ok(Arc::new(Strided::packed(file, start, &shape, format.sample_type, tiff.endian)?));
    }
    let page = EncodedPage::new(directory, format)?;
    let chunk = format.around(if format.planar { 1 } else { format.samples }, page.tile);
    let identity = (tiff.file.path(), directory.offset);
    let decode = move |index: &[usize], inside: &[usize]| page.decode(index, inside);
    Ok(Arc::new(Chunked::new(identity, &shape, &chunk, format.sample_type, 2, decode)?))
}

impl From<TiffError> for Fault {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::UnsupportedError(feature) => unsupported!("a feature of this TIFF ({feature})"),
            TiffError::IoError(error) if error.raw_os_error().is_some() => error.into(),
            other => Self::corrupt(other),
        }
    }
}

/// A page in strips or tiles that the `tiff` crate decodes.
struct EncodedPage {
    view: PageView,
    format: PageFormat,
    /// The height and width of a strip or tile.
    tile: [usize; 2],
    ycbcr: bool,
    /// Decoders that no thread is using.
    idle: Mutex<Vec<Decoder<PageReader>>>,
}

impl EncodedPage {
    fn new(directory: &Directory, format: PageFormat) -> Result<Self> {
        let name = match directory.number_or(Tag::Compression, UNCOMPRESSED)? {
            // None, LZW, JPEG, Deflate twice, PackBits and Zstandard.
            1 | 5 | 7 | 8 | 32946 | 32773 | 50000 => None,
            6 => Some("old-style JPEG".into()),
            33003..=33005 | 34712 => Some("JPEG 2000".into()),
            34925 => Some("LZMA".into()),
            50001 => Some("WebP".into()),
            50002 | 52546 => Some("JPEG XL".into()),
            code => Some(format!("scheme {code}")),
        };
        if let Some(name) = name {
            return Err(unsupported!("a TIFF compressed with {name}"));
        }
        directory.check_sizes()?;
        let (offsets, counts, tile) = match directory.has(Tag::TileOffsets) {
            true => {
                let tile =
                    [directory.number_or(Tag::TileLength, 0)?, directory.number_or(Tag::TileWidth, 0)?];
                (Tag::TileOffsets, Tag::TileByteCounts, tile.map(|len| len as usize))
            }
            false => {
                let rows = directory.number_or(Tag::RowsPerStrip, u64::MAX)?.min(format.height as u64);
                (Tag::StripOffsets, Tag::StripByteCounts, [rows as usize, format.width])
            }
        };
        let ends = directory.numbers(offsets)?.into_iter().zip(directory.numbers(counts)?);
        directory
            .tiff
            .file
            .require(ends.map(|(offset, count)| offset.saturating_add(count)).max().unwrap_or(0))?;
        let ycbcr = directory.number_or(Tag::PhotometricInterpretation, GREY)? == YCBCR;
        if ycbcr && (format.samples, format.sample_type, format.planar) != (3, SampleType::U8, false) {
            return Err(unsupported!("YCbCr that is not three interleaved bytes"));
        }
        Ok(Self { view: PageView::of(directory, ycbcr), format, tile, ycbcr, idle: Mutex::default() })
    }

    fn decode(&self, index: &[usize], inside: &[usize]) -> Result<Chunk> {
        let [down, across] =
            [self.format.height.div_ceil(self.tile[0]), self.format.width.div_ceil(self.tile[1])];
        let (plane, place) = if self.format.planar { (index[0], &index[1..]) } else { (0, index) };
        let number = u32::try_from((plane * down + place[0]) * across + place[1]).map_err(Fault::corrupt)?;
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = idle().pop();
        let mut decoder = match spare {
            Some(decoder) => decoder,
            None => Decoder::new(self.view.reader())?.with_limits(Limits::unlimited()),
        };
        let mut bytes = vec![0; byte_len(inside, self.format.sample_type)? as usize];
        decoder.read_chunk_bytes(number, &mut bytes)?;
        idle().push(decoder);
        if self.ycbcr {
            bytes.as_chunks_mut().0.iter_mut().for_each(ycbcr_to_rgb);
        }
        Ok(Chunk { bytes, shape: inside.to_vec() })
    }
}

/// The full-range conversion of JFIF.
fn ycbcr_to_rgb(pixel: &mut [u8; 3]) {
    let [y, cb, cr] = [f32::from(pixel[0]), f32::from(pixel[1]) - 128.0, f32::from(pixel[2]) - 128.0];
    *pixel = [y + 1.402 * cr, y - 0.344_136 * cb - 0.714_136 * cr, y + 1.772 * cb].map(|v| (v + 0.5) as u8);
}

/// The file as the decoder is to see it: with one page as its first, and that page as plain samples, which
/// it neither inverts nor refuses for their palette.
#[derive(Clone)]
struct PageView {
    file: crate::bytes::DataFile,
    /// Bytes that stand in for the file's own, by position.
    patches: Vec<(u64, u8)>,
}

impl PageView {
    fn of(directory: &Directory, keep_colour_model: bool) -> Self {
        let tiff = &directory.tiff;
        let first = Some(((tiff.word as u64, tiff.word), directory.offset));
        let model = directory.place_of(Tag::PhotometricInterpretation).filter(|_| !keep_colour_model);
        let mut patches = Vec::new();
        for ((position, size), value) in first.into_iter().chain(model.map(|place| (place, GREY))) {
            let mut bytes = value.to_le_bytes()[..size].to_vec();
            if tiff.endian == crate::array::Endian::Big {
                bytes.reverse();
            }
            patches.extend(
                bytes.into_iter().enumerate().map(|(i, byte)| (position.saturating_add(i as u64), byte)),
            );
        }
        Self { file: tiff.file.clone(), patches }
    }

    fn reader(&self) -> PageReader {
        PageReader { reader: self.file.reader(0), position: 0, patches: self.patches.clone() }
    }
}

struct PageReader {
    reader: FileReader,
    position: u64,
    patches: Vec<(u64, u8)>,
}

impl Read for PageReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(out)?;
        let range = self.position..self.position + count as u64;
        for &(position, byte) in self.patches.iter().filter(|patch| range.contains(&patch.0)) {
            out[(position - range.start) as usize] = byte;
        }
        self.position = range.end;
        Ok(count)
    }
}

impl Seek for PageReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.position = self.reader.seek(to)?;
        Ok(self.position)
    }
}
