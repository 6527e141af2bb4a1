//! PNG. A palette becomes its colours, and grey of fewer than 8 bits is stretched to 8.

use super::picture::{self, NextRow, Picture};
use crate::bytes::DataFile;
use crate::fault::{Fault, Result, unsupported};
use crate::options::InputOptions;
use crate::variable::Variable;
use png::{BitDepth, ColorType, Transformations};
use spt_core::SampleType;
use std::io;

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    picture::open(file, options, start)
}

fn start(file: &DataFile) -> Result<(Picture, NextRow)> {
    let mut decoder = png::Decoder::new(file.bulk_reader(0));
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(Fault::corrupt)?;
    // Expanding would also turn a transparent key colour into one more channel.
    if header.color_type == ColorType::Indexed || (header.bit_depth as u8) < 8 {
        decoder.set_transformations(Transformations::EXPAND);
    }
    let mut reader = decoder.read_info().map_err(Fault::corrupt)?;
    let info = reader.info();
    let (colour, depth) = reader.output_color_type();
    if info.animation_control.is_some_and(|animation| animation.num_frames > 1) {
        return Err(unsupported!("an animated PNG"));
    }
    let picture = Picture {
        width: info.width as usize,
        height: info.height as usize,
        samples: colour.samples(),
        sample_type: if depth == BitDepth::Sixteen { SampleType::U16 } else { SampleType::U8 },
        copies_held: info.interlaced.into(),
    };
    let corrupt = |error: png::DecodingError| io::Error::new(io::ErrorKind::InvalidData, error);
    let mut frame = Vec::new();
    let mut y = 0;
    let next_row = move |row: &mut [u8]| {
        if picture.copies_held == 0 {
            reader.read_row(row).map_err(corrupt)?;
        } else {
            if y == 0 {
                frame.resize(row.len() * picture.height, 0);
                reader.next_frame(&mut frame).map_err(corrupt)?;
            }
            row.copy_from_slice(&frame[y * row.len()..][..row.len()]);
        }
        y += 1;
        // The checksum of the last rows comes after them.
        if y == picture.height { reader.finish().map_err(corrupt) } else { Ok(()) }
    };
    Ok((picture, Box::new(next_row)))
}
