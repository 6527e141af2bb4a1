//! JPEG, as grey or RGB, in the order of its rows whatever its Exif orientation.

use super::picture::{self, NextRow, Picture};
use crate::bytes::DataFile;
use crate::fault::{Fault, Result};
use crate::options::InputOptions;
use crate::variable::Variable;
use spt_core::SampleType;
use std::io::{self, ErrorKind};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;
use zune_jpeg::{JpegDecoder, ScanlineReadStatus};

/// A progressive picture is held as coefficients of two bytes, and as the pixels that they make.
const PROGRESSIVE_COPIES: u64 = 3;

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    picture::open(file, options, start)
}

fn start(file: &DataFile) -> Result<(Picture, NextRow)> {
    let largest = usize::from(u16::MAX);
    let settings = DecoderOptions::default().set_max_width(largest).set_max_height(largest);
    let mut decoder = JpegDecoder::new_with_options(file.bulk_reader(0), settings);
    decoder.decode_headers().map_err(Fault::corrupt)?;
    let colours =
        if decoder.input_colorspace() == Some(ColorSpace::Luma) { ColorSpace::Luma } else { ColorSpace::RGB };
    // Strictness is for the pixels, where a lenient decoder would invent what is damaged.
    decoder.set_options(settings.jpeg_set_out_colorspace(colours).set_strict_mode(true));
    let (width, height) = decoder.dimensions().ok_or_else(|| Fault::corrupt("it has no frame"))?;
    let copies_held = if decoder.buffers_all_coefficients() == Some(true) { PROGRESSIVE_COPIES } else { 0 };
    let next_row = move |row: &mut [u8]| match decoder.scanline_output().read_scanlines(row, row.len()) {
        Ok(ScanlineReadStatus::RowsProcessed { rows: 1 }) => Ok(()),
        Ok(_) => Err(ErrorKind::UnexpectedEof.into()),
        Err(error) => Err(io::Error::new(ErrorKind::InvalidData, error.to_string())),
    };
    let samples = colours.num_components();
    Ok((Picture { width, height, samples, sample_type: SampleType::U8, copies_held }, Box::new(next_row)))
}
