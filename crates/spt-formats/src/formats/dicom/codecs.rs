//! The compressed transfer syntaxes.

use super::pixels::{ColourModel, Format};
use super::{PYDICOM, lossless_jpeg};
use crate::endian::Endian;
use crate::fault::{Fault, Result};
use crate::formats::foreign;
use hayro_jpeg2000::{DecodeSettings, DecoderContext, Image};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Codec {
    RunLength,
    Jpeg,
    LosslessJpeg,
    Jpeg2000,
    /// With what it is called.
    Unknown(&'static str),
}

impl Codec {
    pub fn of(transfer_syntax: &str) -> Self {
        match transfer_syntax.strip_prefix("1.2.840.10008.1.2.").unwrap_or_default() {
            "5" => Self::RunLength,
            "4.50" | "4.51" => Self::Jpeg,
            "4.57" | "4.70" => Self::LosslessJpeg,
            "4.90" | "4.91" => Self::Jpeg2000,
            "4.80" | "4.81" => Self::Unknown("JPEG-LS"),
            "4.201" | "4.202" | "4.203" => Self::Unknown("high-throughput JPEG 2000"),
            _ => Self::Unknown("a rare or private scheme"),
        }
    }

    pub fn check(self, format: Format) -> Result<()> {
        let name = match self {
            Self::Unknown(name) => name,
            Self::Jpeg if format.size() > 1 => "12-bit JPEG",
            _ => return Ok(()),
        };
        Err(foreign::refusal(&format!("DICOM compressed with {name}"), PYDICOM))
    }

    /// How many times the bytes of a frame its decoder holds.
    pub fn copies(self, format: Format) -> u64 {
        match self {
            // Coefficients, two buffers of the wavelet transform and the result, all as floats.
            Self::Jpeg2000 => 2 + 20 / format.size() as u64,
            _ => 4,
        }
    }

    /// The samples of a frame, pixel by pixel and in this machine's byte order. Colours are RGB.
    pub fn decode(self, packed: Vec<u8>, format: Format, model: ColourModel) -> Result<Vec<u8>> {
        let mut bytes = match self {
            Self::RunLength => expand_runs(&packed, format)?,
            Self::Jpeg => unjpeg(&packed, format)?,
            Self::LosslessJpeg => {
                let samples = lossless_jpeg::decode(&packed, [format.rows, format.columns, format.samples])?;
                pack(samples.into_iter().map(i32::from), format)?
            }
            Self::Jpeg2000 => unjpeg2000(&packed, format)?,
            Self::Unknown(_) => return self.check(format).map(|()| Vec::new()),
        };
        if model != ColourModel::Rgb {
            ycbcr_to_rgb(&mut bytes);
        }
        Ok(bytes)
    }
}

/// Full-range YCbCr of 8 bits, as JPEG defines it.
pub(super) fn ycbcr_to_rgb(bytes: &mut [u8]) {
    for pixel in bytes.as_chunks_mut::<3>().0 {
        let luma = f32::from(pixel[0]) + 0.5;
        let blue = f32::from(pixel[1]) - 128.0;
        let red = f32::from(pixel[2]) - 128.0;
        *pixel = [luma + 1.402 * red, luma - 0.344_136 * blue - 0.714_136 * red, luma + 1.772 * blue]
            .map(|v| v as u8);
    }
}

/// The low bytes of each of `samples`.
fn pack(samples: impl Iterator<Item = i32>, format: Format) -> Result<Vec<u8>> {
    let mut bytes = vec![0; format.pixels() * format.samples * format.size()];
    match format.size() {
        1 => bytes.iter_mut().zip(samples).for_each(|(byte, sample)| *byte = sample as u8),
        2 => {
            let words = bytes.as_chunks_mut().0.iter_mut();
            words.zip(samples).for_each(|(word, sample)| *word = (sample as u16).to_ne_bytes());
        }
        size => return Err(foreign::refusal(&format!("compressed DICOM of {} bits", 8 * size), PYDICOM)),
    }
    Ok(bytes)
}

/// A table of offsets, then a PackBits segment for each byte of each sample of a pixel, the highest first.
fn expand_runs(packed: &[u8], format: Format) -> Result<Vec<u8>> {
    let damaged = || Fault::corrupt("a run-length segment does not fill its frame");
    let table = packed.first_chunk::<64>().ok_or_else(damaged)?.as_chunks::<4>().0;
    let size = format.size();
    let segments = format.samples * size;
    if segments >= table.len() || u32::from_le_bytes(table[0]) as usize != segments {
        return Err(damaged());
    }
    let mut bytes = vec![0; format.pixels() * segments];
    for (segment, start) in table[1..=segments].iter().enumerate() {
        let runs = packed.get(u32::from_le_bytes(*start) as usize..).ok_or_else(damaged)?;
        let plane = crate::codec::unpack_bits(runs, format.pixels());
        if plane.len() < format.pixels() {
            return Err(damaged());
        }
        bytes.chunks_exact_mut(segments).zip(plane).for_each(|(pixel, byte)| pixel[segment] = byte);
    }
    Endian::Big.convert(&mut bytes, size);
    Ok(bytes)
}

/// The components as they are stored, since the DICOM header and not the stream says what they are.
fn unjpeg(packed: &[u8], format: Format) -> Result<Vec<u8>> {
    let settings = DecoderOptions::default()
        .set_max_width(format.columns)
        .set_max_height(format.rows)
        .set_strict_mode(true);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(packed), settings);
    decoder.decode_headers().map_err(Fault::corrupt)?;
    let colours = decoder.input_colorspace().unwrap_or(ColorSpace::Luma);
    if decoder.dimensions() != Some((format.columns, format.rows))
        || colours.num_components() != format.samples
        || format.size() != 1
    {
        return Err(Fault::corrupt("a JPEG stream does not fit its frame"));
    }
    decoder.set_options(settings.jpeg_set_out_colorspace(colours));
    decoder.decode().map_err(Fault::corrupt)
}

fn unjpeg2000(packed: &[u8], format: Format) -> Result<Vec<u8>> {
    /// Where the depth and sign of the first component are, from the start of a codestream.
    const DEPTH: usize = 42;
    let misfit = || Fault::corrupt("a JPEG 2000 stream does not fit its frame");
    // Some writers wrap the codestream in the boxes of a JP2 file.
    let start = packed.windows(4).position(|marker| marker == b"\xff\x4f\xff\x51").ok_or_else(misfit)?;
    let stream = &packed[start..];
    let depth = *stream.get(DEPTH).ok_or_else(misfit)?;
    let bits = u32::from(depth & 0x7f) + 1;
    let components = Endian::Big.unsigned(&stream[DEPTH - 2..DEPTH]) as usize;
    if bits > 16 || components != format.samples {
        return Err(misfit());
    }
    let settings = DecodeSettings { strict: true, ..DecodeSettings::default() };
    let image = Image::new(stream, &settings).map_err(Fault::corrupt)?;
    if [image.height() as usize, image.width() as usize] != [format.rows, format.columns] {
        return Err(misfit());
    }
    let mut context = DecoderContext::default();
    let decoded = image.decode(&mut context).map_err(Fault::corrupt)?;
    let planes: Vec<&[f32]> = decoded.components().iter().map(|component| component.samples()).collect();
    if planes.len() != format.samples || planes.iter().any(|plane| plane.len() != format.pixels()) {
        return Err(misfit());
    }
    // The decoder shifts signed samples to start from 0, as it does unsigned ones.
    let shift = if depth & 0x80 != 0 { 1 << (bits - 1) } else { 0 };
    let highest = (1 << bits) - 1;
    let sample = |value: f32| ((value + 0.5) as i32).clamp(0, highest) - shift;
    match planes[..] {
        [grey] => pack(grey.iter().copied().map(sample), format),
        _ => {
            pack((0..format.pixels()).flat_map(|i| planes.iter().map(move |plane| sample(plane[i]))), format)
        }
    }
}
