//! The samples of one frame: where they are in its file, and what is done to them.

use super::codecs::Codec;
use super::elements::{PixelElement, Scope};
use super::image::Rescale;
use super::tags;
use crate::array::{Array, Block, Chunk, Chunked, Layout, Selection, Strided, byte_len};
use crate::bytes::{Bytes, DataFile, DecodedStream};
use crate::endian::Endian;
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::formats::foreign;
use spt_core::{Sample, SampleType, vectorized, with_sample_type};
use std::path::Path;
use std::sync::Arc;

/// The bytes before the value of an item: its tag and its length.
const ITEM_HEADER: u64 = 8;
/// What an inflater holds.
const INFLATER_BYTES: u64 = 128 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Colours {
    Grey,
    /// Grey whose lowest value is shown as white.
    Inverted,
    Palette,
    Rgb,
}

/// The shape and type of a frame, as its file states them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Format {
    pub rows: usize,
    pub columns: usize,
    pub samples: usize,
    pub colours: Colours,
    /// NumPy's letter for the kind of number.
    kind: char,
    bits: usize,
}

impl Format {
    pub fn of(scope: Scope<'_>, pixels: &PixelElement) -> Self {
        let number = |tag, default| scope.unsigned(tag).map_or(default, |number| usize::from(number as u16));
        let samples = number(tags::SAMPLES_PER_PIXEL, 1);
        Self {
            rows: number(tags::ROWS, 0),
            columns: number(tags::COLUMNS, 0),
            samples,
            colours: match scope.text(tags::PHOTOMETRIC_INTERPRETATION) {
                _ if samples > 1 => Colours::Rgb,
                "MONOCHROME1" => Colours::Inverted,
                "PALETTE COLOR" => Colours::Palette,
                _ => Colours::Grey,
            },
            kind: match number(tags::PIXEL_REPRESENTATION, 0) {
                _ if pixels.tag != tags::PIXEL_DATA => 'f',
                1 => 'i',
                _ => 'u',
            },
            bits: number(tags::BITS_ALLOCATED, 0),
        }
    }

    pub fn sample_type(self) -> Result<SampleType> {
        let parsed = crate::dtype::parse(&format!("{}{}", self.kind, self.bits / 8));
        match parsed.filter(|_| self.bits.is_multiple_of(8) && matches!(self.samples, 1 | 3)) {
            Some((sample_type, _)) => Ok(sample_type),
            None => Err(unsupported!("DICOM with {} samples of {} bits in a pixel", self.samples, self.bits)),
        }
    }

    pub fn shape(self) -> Vec<usize> {
        [self.rows, self.columns].into_iter().chain((self.samples > 1).then_some(self.samples)).collect()
    }

    pub fn pixels(self) -> usize {
        self.rows * self.columns
    }

    /// Bytes in a sample.
    pub fn size(self) -> usize {
        self.bits / 8
    }
}

/// How the three samples of a colour are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColourModel {
    Rgb,
    YCbCr,
    /// With one Cb and one Cr for two pixels.
    HalvedYCbCr,
}

/// Where a frame is in its file, and in what form.
#[derive(Clone)]
pub(super) struct Storage {
    /// Its samples, or all the items that hold its fragments.
    offset: u64,
    len: u64,
    codec: Option<Codec>,
    deflated_from: Option<u64>,
    endian: Endian,
    /// Whether each sample of a pixel has a plane of its own.
    is_planar: bool,
    /// Whether its bytes were written as big-endian words, and so are swapped in pairs.
    is_swapped: bool,
    model: ColourModel,
    /// How many of the low bits of a sample are its value.
    bits_stored: u8,
}

impl Storage {
    /// The storage of each of the `count` frames of `file`.
    pub fn of_frames(
        file: &DataFile,
        scope: Scope<'_>,
        pixels: &PixelElement,
        format: Format,
        count: usize,
    ) -> Result<impl Iterator<Item = Self> + use<>> {
        let set = scope.set;
        let stored = scope.unsigned(tags::BITS_STORED).map(|bits| bits as usize);
        let model = Self {
            offset: 0,
            len: 0,
            codec: pixels.len.is_none().then(|| Codec::of(scope.text(tags::TRANSFER_SYNTAX))),
            deflated_from: set.deflated_from,
            endian: set.endian,
            is_planar: format.samples > 1 && scope.unsigned(tags::PLANAR_CONFIGURATION) == Some(1),
            is_swapped: set.endian == Endian::Big && pixels.in_words && format.bits == 8,
            model: match scope.text(tags::PHOTOMETRIC_INTERPRETATION) {
                "YBR_FULL" if format.samples == 3 => ColourModel::YCbCr,
                "YBR_FULL_422" if format.samples == 3 => ColourModel::HalvedYCbCr,
                _ => ColourModel::Rgb,
            },
            bits_stored: stored.filter(|bits| (1..format.bits).contains(bits)).unwrap_or(format.bits) as u8,
        };
        let bounds = match pixels.len {
            None if set.is_native() => return Err(Fault::corrupt("its plain pixels have no length")),
            None => fragment_bounds(file, pixels.offset, count)?,
            Some(len) => {
                let samples = if model.model == ColourModel::HalvedYCbCr { 2 } else { format.samples };
                let each = ((format.pixels() * samples) as u64).saturating_mul(format.bits as u64) / 8;
                let needed = each.saturating_mul(count as u64);
                if each == 0 {
                    return Err(invalid!("it has pixels, and does not give their size"));
                }
                if len < needed {
                    return Err(invalid!(
                        "it has {len} bytes of pixels, and its {count} frames need {needed}"
                    ));
                }
                if set.deflated_from.is_none() {
                    file.require(pixels.offset + needed)?;
                }
                (0..=count as u64).map(|frame| pixels.offset + frame * each).collect()
            }
        };
        Ok((0..count).map(move |i| Self {
            offset: bounds[i],
            len: bounds[i + 1] - bounds[i],
            ..model.clone()
        }))
    }

    /// Refuses what cannot be decoded.
    pub fn check(&self, format: Format) -> Result<()> {
        if self.model != ColourModel::Rgb && format.bits != 8 {
            return Err(foreign::refusal("DICOM in YCbCr of more than 8 bits", super::PYDICOM));
        }
        self.codec.map_or(Ok(()), |codec| codec.check(format))
    }

    /// The bytes of the file at `path` that offsets count.
    pub fn open(&self, path: &Path, scratch: &Path) -> Result<Arc<dyn Bytes>> {
        let file = DataFile::open(path)?;
        let Some(start) = self.deflated_from else { return Ok(Arc::new(file)) };
        Ok(Arc::new(DecodedStream::new(path, INFLATER_BYTES, scratch, move || {
            Ok(Box::new(flate2::bufread::DeflateDecoder::new(file.bulk_reader(start))))
        })))
    }

    /// Whether its samples can be read where they lie.
    fn is_plain(&self) -> bool {
        self.codec.is_none()
            && self.deflated_from.is_none()
            && !self.is_planar
            && !self.is_swapped
            && self.model == ColourModel::Rgb
    }

    /// Its samples, pixel by pixel and in this machine's byte order.
    fn decode(&self, source: &dyn Bytes, format: Format) -> Result<Vec<u8>> {
        let full = (format.pixels() * format.samples * format.size()) as u64;
        // No codec makes a frame much larger, so a longer one only claims to be.
        if self.len > 3 * full + (256 << 10) {
            return Err(Fault::corrupt(format!("a frame of {full} bytes is stored in {}", self.len)));
        }
        let margin = if self.is_swapped { self.offset % 2 } else { 0 };
        let len = if self.is_swapped { (margin + self.len).next_multiple_of(2) } else { self.len };
        let mut bytes = vec![0; len as usize];
        source.read_at(self.offset - margin, &mut bytes)?;
        if let Some(codec) = self.codec {
            return codec.decode(join_fragments(bytes)?, format, self.model);
        }
        if self.is_swapped {
            bytes.as_chunks_mut::<2>().0.iter_mut().for_each(|pair| pair.reverse());
            bytes.drain(..margin as usize);
            bytes.truncate(self.len as usize);
        }
        self.endian.convert(&mut bytes, format.size());
        if self.model == ColourModel::HalvedYCbCr {
            let pairs = bytes.as_chunks().0.iter();
            bytes = pairs.flat_map(|&[left, right, cb, cr]| [left, cb, cr, right, cb, cr]).collect();
        } else if self.is_planar {
            let size = format.size();
            let starts =
                (0..format.pixels()).flat_map(|i| (0..3).map(move |c| (c * format.pixels() + i) * size));
            bytes = starts.flat_map(|start| &bytes[start..start + size]).copied().collect();
        }
        if self.model != ColourModel::Rgb {
            super::codecs::ycbcr_to_rgb(&mut bytes);
        }
        Ok(bytes)
    }
}

/// Where the items of each of `count` frames start, and where the last ends.
fn fragment_bounds(file: &DataFile, mut offset: u64, count: usize) -> Result<Vec<u64>> {
    let mut starts = Vec::new();
    let mut marked = Vec::new();
    let mut is_offset_table = true;
    loop {
        let mut header = [0; 12];
        let available = file.len().saturating_sub(offset).clamp(ITEM_HEADER, 12) as usize;
        file.read_at(offset, &mut header[..available])?;
        match header {
            [0xfe, 0xff, 0xdd, 0xe0, ..] => break,
            [0xfe, 0xff, 0x00, 0xe0, ..] => {}
            _ => return Err(Fault::corrupt(format!("there is no fragment at byte {offset}"))),
        }
        if !std::mem::take(&mut is_offset_table) {
            starts.push(offset);
            // The first marker of a JPEG or JPEG 2000 stream cannot occur inside one.
            if matches!(header[8..], [0xff, 0xd8, 0xff, _] | [0xff, 0x4f, 0xff, 0x51]) {
                marked.push(offset);
            }
        }
        offset += ITEM_HEADER + Endian::Little.unsigned(&header[4..8]);
    }
    let fragments = starts.len();
    if count == 1 {
        starts.truncate(1);
    }
    let mut bounds = if starts.len() == count { starts } else { marked };
    if bounds.len() != count {
        return Err(invalid!("its {fragments} fragments do not make its {count} frames"));
    }
    bounds.push(offset);
    Ok(bounds)
}

/// The values of the items in `bytes`, end to end.
fn join_fragments(mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    let mut read = 0;
    let mut written = 0;
    while let Some(header) = bytes.get(read..read + ITEM_HEADER as usize) {
        let start = read + ITEM_HEADER as usize;
        read = start + Endian::Little.unsigned(&header[4..]) as usize;
        if read > bytes.len() {
            return Err(invalid!("it changed while it was being read"));
        }
        bytes.copy_within(start..read, written);
        written += read - start;
    }
    bytes.truncate(written);
    Ok(bytes)
}

/// One frame as an array.
pub(super) struct FrameArray {
    stored: Box<dyn Array>,
    path: Arc<Path>,
    stored_type: SampleType,
    unused_bits: u32,
    rescale: Rescale,
    /// The float type that values are given in, if the frames of its volume are rescaled differently.
    physical_type: Option<SampleType>,
}

impl FrameArray {
    pub fn new(
        path: &Path,
        source: impl FnOnce() -> Result<Arc<dyn Bytes>>,
        storage: Storage,
        format: Format,
        rescale: Rescale,
        physical_type: Option<SampleType>,
    ) -> Result<Self> {
        let stored_type = format.sample_type()?;
        let shape = format.shape();
        byte_len(&shape, stored_type)?;
        let unused_bits =
            if stored_type.is_float() { 0 } else { format.bits as u32 - u32::from(storage.bits_stored) };
        let stored: Box<dyn Array> = if storage.is_plain() {
            let file = Box::new(DataFile::open(path)?);
            Box::new(Strided::packed(file, storage.offset, &shape, stored_type, storage.endian)?)
        } else {
            let source = source()?;
            let identity = (path, storage.offset);
            let copies = storage.codec.map_or(2, |codec| codec.copies(format));
            let whole = shape.clone();
            let decode = move |_: &[usize]| {
                Ok(Chunk { bytes: storage.decode(&*source, format)?, shape: whole.clone() })
            };
            Box::new(Chunked::new(identity, &shape, &shape, stored_type, copies, decode)?)
        };
        Ok(Self { stored, path: path.into(), stored_type, unused_bits, rescale, physical_type })
    }

    /// Drops the bits above a sample's value, which may hold an overlay, and gives all padding one value.
    fn clean(&self, row: &mut [u8]) {
        macro_rules! clean_as {
            ($T:ty) => {{
                let samples: &mut [$T] = bytemuck::cast_slice_mut(row);
                let unused = self.unused_bits;
                let padding = self.rescale.padding.and_then(|[value, limit]| {
                    Some((<$T>::try_from(value).ok()?, <$T>::try_from(limit).ok()?))
                });
                vectorized(
                    #[inline(always)]
                    || match padding {
                        None if unused == 0 => {}
                        None => samples.iter_mut().for_each(|sample| *sample = *sample << unused >> unused),
                        Some((value, limit)) if unused == 0 && value == limit => {}
                        Some((value, limit)) => {
                            let range = value.min(limit)..=value.max(limit);
                            for sample in samples {
                                let kept = *sample << unused >> unused;
                                // Padding may lie beyond the stored bits.
                                *sample =
                                    if *sample == value || range.contains(&kept) { value } else { kept };
                            }
                        }
                    },
                )
            }};
        }
        match self.stored_type {
            SampleType::U8 => clean_as!(u8),
            SampleType::I8 => clean_as!(i8),
            SampleType::U16 => clean_as!(u16),
            SampleType::I16 => clean_as!(i16),
            SampleType::U32 => clean_as!(u32),
            SampleType::I32 => clean_as!(i32),
            _ => {}
        }
    }

    /// Widens the stored samples at the start of each row of `out` to values.
    fn widen<T: Sample, P: Sample>(&self, out: &mut Block<'_>) {
        let Rescale { slope, intercept, padding } = self.rescale;
        let padding = padding.map_or(f64::NAN, |[value, _]| value.into());
        let mut stored = vec![T::from_f64(0.0); out.shape()[2]];
        for row in out.rows() {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut stored);
            bytes.copy_from_slice(&row[..bytes.len()]);
            for (value, sample) in bytemuck::cast_slice_mut::<_, P>(row).iter_mut().zip(&stored) {
                let sample = sample.to_f64();
                *value = P::from_f64(if sample == padding { f64::NAN } else { intercept + slope * sample });
            }
        }
    }
}

impl Array for FrameArray {
    fn read(&self, selection: &Selection<'_>, mut out: Block<'_>) -> Result<()> {
        let mut stored = out.narrowed(self.stored_type.size());
        self.stored.read(selection, stored.reborrow()).map_err(|fault| fault.of(&self.path))?;
        stored.rows().for_each(|row| self.clean(row));
        with_sample_type!(self.stored_type, T => match self.physical_type {
            None => {}
            Some(SampleType::F32) => self.widen::<T, f32>(&mut out),
            Some(_) => self.widen::<T, f64>(&mut out),
        });
        Ok(())
    }

    fn prefetch(&self, selection: &Selection<'_>) {
        self.stored.prefetch(selection);
    }

    fn layout(&self) -> Layout {
        self.stored.layout()
    }

    fn task_memory(&self) -> u64 {
        self.stored.task_memory()
    }
}
