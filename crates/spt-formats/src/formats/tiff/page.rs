//! The samples of one page.

use super::directory::Directory;
use super::segment::Segments;
use super::tags;
use crate::array::{Array, Chunked, Strided, byte_len};
use crate::fault::{Result, unsupported};
use crate::options::Role;
use crate::variable::{Dimension, shape_of};
use spt_core::{AnySample, SampleType};
use std::fmt;
use std::sync::Arc;

const UNCOMPRESSED: u64 = 1;
const GREY: u64 = 1;
const RGB: u64 = 2;
pub(super) const YCBCR: u64 = 6;

/// What all pages of a stack have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct PageFormat {
    pub width: usize,
    pub height: usize,
    pub samples: usize,
    pub sample_type: SampleType,
    /// Whether each sample of a pixel has a plane of its own.
    pub planar: bool,
}

impl fmt::Display for PageFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} x {} with {} x {}", self.width, self.height, self.samples, self.sample_type)
    }
}

impl PageFormat {
    pub fn of(directory: &Directory) -> Result<Self> {
        let bits = directory.numbers(tags::BITS_PER_SAMPLE)?;
        let kind = match directory.number_or(tags::SAMPLE_FORMAT, 1)? {
            1 | 4 => 'u',
            2 => 'i',
            3 => 'f',
            _ => return Err(unsupported!("a TIFF of complex numbers")),
        };
        let depth = bits.first().copied().unwrap_or(1);
        let whole_bytes = depth % 8 == 0 && bits.iter().all(|&other| other == depth);
        let parsed = crate::dtype::parse(&format!("{kind}{}", depth / 8)).filter(|_| whole_bytes);
        let samples = directory.number_or(tags::SAMPLES_PER_PIXEL, 1)? as usize;
        Ok(Self {
            width: directory.number_or(tags::IMAGE_WIDTH, 0)? as usize,
            height: directory.number_or(tags::IMAGE_LENGTH, 0)? as usize,
            samples,
            sample_type: parsed.ok_or_else(|| unsupported!("a TIFF with {depth}-bit samples"))?.0,
            planar: samples > 1 && directory.number_or(tags::PLANAR_CONFIGURATION, 1)? == 2,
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

    /// The shape of a strip or tile of this height and width.
    pub fn segment_shape(&self, size: [usize; 2]) -> Vec<usize> {
        self.around(if self.planar { 1 } else { self.samples }, size)
    }

    pub fn shape(&self) -> Vec<usize> {
        shape_of(&self.dimensions())
    }
}

pub(super) fn is_colour(directory: &Directory) -> Result<bool> {
    Ok(matches!(directory.number_or(tags::PHOTOMETRIC_INTERPRETATION, GREY)?, RGB | YCBCR))
}

/// The value that GDAL's tag declares to mean "missing", as it is written.
pub(super) fn stated_no_data(directory: &Directory) -> Result<Option<f64>> {
    Ok(directory.text(tags::GDAL_NODATA)?.trim().parse().ok())
}

/// The same as a sample, if it is one.
pub(super) fn no_data(directory: &Directory, format: PageFormat) -> Result<Option<AnySample>> {
    let sample_type = format.sample_type;
    let sample = |value| {
        Some(AnySample::nearest(sample_type, value)).filter(|s| sample_type.is_float() || s.to_f64() == value)
    };
    Ok(stated_no_data(directory)?.and_then(sample))
}

/// Where the samples start, if they are plain and in one piece.
pub(super) fn contiguous_start(directory: &Directory, format: PageFormat) -> Result<Option<u64>> {
    let plain = directory.number_or(tags::COMPRESSION, UNCOMPRESSED)? == UNCOMPRESSED
        && directory.number_or(tags::PREDICTOR, 1)? == 1
        && directory.number_or(tags::PHOTOMETRIC_INTERPRETATION, GREY)? != YCBCR;
    if !plain {
        return Ok(None);
    }
    let offsets = directory.numbers(tags::STRIP_OFFSETS)?;
    let counts = directory.numbers(tags::STRIP_BYTE_COUNTS)?;
    let adjacent =
        offsets.windows(2).zip(&counts).all(|(pair, &count)| pair[0].checked_add(count) == Some(pair[1]));
    let total = counts.iter().fold(0u64, |total, &count| total.saturating_add(count));
    let whole = offsets.len() == 1 || total == byte_len(&format.shape(), format.sample_type)?;
    Ok(offsets.first().copied().filter(|&start| start != 0 && adjacent && whole))
}

/// The strips or tiles that a sparse page leaves out hold `no_data`, or else zeros.
pub(super) fn open(
    directory: Directory,
    format: PageFormat,
    no_data: Option<AnySample>,
) -> Result<Arc<dyn Array>> {
    let tiff = &directory.tiff;
    let shape = format.shape();
    match directory.number_or(tags::PHOTOMETRIC_INTERPRETATION, GREY)? {
        5 => return Err(unsupported!("a CMYK TIFF")),
        8..=10 => return Err(unsupported!("a TIFF in Lab colour")),
        _ if directory.number_or(tags::IMAGE_DEPTH, 1)? > 1 => {
            return Err(unsupported!("a TIFF with volumetric pages"));
        }
        _ if directory.number_or(tags::FILL_ORDER, 1)? != 1 => {
            return Err(unsupported!("a TIFF with its bits reversed"));
        }
        _ => {}
    }
    if let Some(start) = contiguous_start(&directory, format)? {
        let file = Box::new(tiff.file.clone());
        return Ok(Arc::new(Strided::packed(file, start, &shape, format.sample_type, tiff.endian)?));
    }
    let identity = (tiff.file.path().to_owned(), directory.offset);
    let segments = Segments::new(directory, format, no_data)?;
    let chunk = format.segment_shape(segments.size);
    let decode = move |index: &[usize]| segments.decode(index);
    Ok(Arc::new(Chunked::new(identity, &shape, &chunk, format.sample_type, 2, decode)?))
}
