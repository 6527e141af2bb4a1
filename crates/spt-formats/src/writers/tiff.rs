//! OME-TIFF with plain samples, as a BigTIFF if it needs one.
//!
//! All planes come first, in one piece, so that boxes can be written in any order; the directories follow.

use super::Failure;
use super::geometry::{array_name, carried_by_ome, is_placed, is_uneven, without_f16};
use super::samples::{Export, RawLayout};
use crate::endian::Endian;
use crate::formats::tiff::tags;
use crate::units;
use crate::xml::escape;
use spt_core::{ChannelKind, SampleType, VolumeInfo};
use std::io::{BufWriter, Seek, SeekFrom, Write};

/// The types of values.
const ASCII: u16 = 2;
const SHORT: u16 = 3;
const LONG: u16 = 4;
const LONG8: u16 = 16;

/// Where the planes start, which is after the header of either kind of TIFF.
const DATA_START: u64 = 16;
/// No directory of a classic TIFF is larger, with the values that do not fit in it.
const MAX_DIRECTORY: u64 = 256;

pub(super) fn write(export: &mut Export<'_>) -> Result<(), Failure> {
    let sample_type = without_f16(export.info.sample_type);
    if matches!(sample_type, SampleType::I64 | SampleType::U64) {
        return Err(Failure::Unfit(format!("OME-TIFF has no {sample_type}; every other format does")));
    }
    let staged = export.stage()?;
    let xml = ome_xml(export, sample_type);
    export.note_lost_packing();
    let colour = export.info.channel_kind == ChannelKind::Colour;
    let file = staged.create_file()?;
    let layout = RawLayout { offset: DATA_START, sample_type, endian: Endian::Little, interleaved: colour };
    export.write_raw(&file, 0..export.info.steps, layout)?;
    write_directories(BufWriter::new(&file), &export.info, sample_type, &xml)?;
    Ok(staged.commit()?)
}

fn ome_xml(export: &mut Export<'_>, sample_type: SampleType) -> String {
    let grid = export.even_grid();
    let time_step = export.time_step();
    export.note_carried_directions(grid.directions);
    let info = &export.info;
    let [nz, ny, nx] = export.info.shape;
    let steps = info.steps;
    let channels = info.channels.len();
    let colour = info.channel_kind == ChannelKind::Colour;
    let kind = sample_type.name().replace("float32", "float").replace("float64", "double");
    let mut sizes = String::new();
    let mut position = String::new();
    for (a, letter) in ["X", "Y", "Z"].into_iter().enumerate().filter(|(a, _)| is_placed(info, 2 - a)) {
        // An absent unit would mean micrometres.
        let unit = units::length(&info.axes[2 - a].units).map_or("reference frame", |unit| unit.symbol);
        sizes +=
            &format!(r#" PhysicalSize{letter}="{:?}" PhysicalSize{letter}Unit="{unit}""#, grid.spacing[a]);
        position += &format!(r#" Position{letter}="{:?}" Position{letter}Unit="{unit}""#, grid.origin[a]);
    }
    let time_unit = units::time(&info.time.units).map_or("s", |unit| unit.symbol);
    if let Some(step) = time_step.filter(|_| !is_uneven(&info.time.coordinates)) {
        sizes += &format!(r#" TimeIncrement="{step:?}" TimeIncrementUnit="{time_unit}""#);
    }
    let mut xml = format!(
        r#"<?xml version="1.0" encoding="UTF-8"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"><Image ID="Image:0" Name="{}"><Pixels ID="Pixels:0" DimensionOrder="XYZCT" Type="{kind}" BigEndian="false" Interleaved="{colour}" SizeX="{nx}" SizeY="{ny}" SizeZ="{nz}" SizeC="{channels}" SizeT="{steps}"{sizes}>"#,
        escape(array_name(info)),
    );
    let samples = if colour { channels } else { 1 };
    for (c, channel) in info.channels.iter().enumerate().take(channels / samples) {
        xml += &format!(r#"<Channel ID="Channel:0:{c}" SamplesPerPixel="{samples}""#);
        if !colour && !channel.name.is_empty() {
            xml += &format!(r#" Name="{}""#, escape(&channel.name));
        }
        if let Some([r, g, b]) = channel.colour.filter(|_| !colour).map(super::colour_bytes) {
            xml += &format!(r#" Color="{}""#, i32::from_be_bytes([r, g, b, 255]));
        }
        xml += "/>";
    }
    xml += &format!(r#"<TiffData IFD="0" PlaneCount="{}"/>"#, steps * nz * channels / samples);
    for step in 0..if time_step.is_some() { steps } else { 1 } {
        let stamp = time_step
            .map(|_| format!(r#" DeltaT="{:?}" DeltaTUnit="{time_unit}""#, info.time.coordinates.at(step)));
        xml += &format!(r#"<Plane TheZ="0" TheC="0" TheT="{step}"{}{position}/>"#, stamp.unwrap_or_default());
    }
    let mut carried = carried_by_ome(info);
    carried.channel_windows();
    carried.directions(grid.directions);
    if carried.pairs.is_empty() {
        return xml + "</Pixels></Image></OME>\0";
    }
    xml += r#"</Pixels><AnnotationRef ID="Annotation:0"/></Image>"#;
    xml += r#"<StructuredAnnotations><MapAnnotation ID="Annotation:0"><Value>"#;
    xml.extend(carried.pairs.iter().map(|(key, text)| format!(r#"<M K="{key}">{}</M>"#, escape(text))));
    xml + "</Value></MapAnnotation></StructuredAnnotations></OME>\0"
}

fn write_directories(
    mut out: impl Write + Seek,
    info: &VolumeInfo,
    sample_type: SampleType,
    xml: &str,
) -> std::io::Result<()> {
    let [nz, ny, nx] = info.shape.map(|n| n as u64);
    let colour = info.channel_kind == ChannelKind::Colour;
    let samples = if colour { info.channels.len() } else { 1 };
    let planes = (info.steps * info.channels.len() / samples) as u64 * nz;
    let plane_bytes = ny * nx * (samples * sample_type.size()) as u64;
    let first = (DATA_START + planes * plane_bytes).next_multiple_of(8);
    let big = first + planes * MAX_DIRECTORY + xml.len() as u64 > u32::MAX.into();
    let (word, long) = if big { (8, LONG8) } else { (4, LONG) };
    out.rewind()?;
    out.write_all(if big { b"II+\0\x08\0\0\0" } else { b"II*\0" })?;
    out.write_all(&first.to_le_bytes()[..word])?;

    let shorts = |value: usize, count: usize| (SHORT, count, (value as u16).to_le_bytes().repeat(count));
    let offset = |value: u64| (long, 1, value.to_le_bytes()[..word].to_vec());
    let size = |value: u64| (LONG, 1, (value as u32).to_le_bytes().to_vec());
    let format =
        ["u", "i", "f"].iter().position(|kind| sample_type.name().starts_with(kind)).map_or(1, |i| i + 1);
    let mut position = out.seek(SeekFrom::Start(first))?;
    for plane in 0..planes {
        let entries = [
            (tags::IMAGE_WIDTH, Some(size(nx))),
            (tags::IMAGE_LENGTH, Some(size(ny))),
            (tags::BITS_PER_SAMPLE, Some(shorts(8 * sample_type.size(), samples))),
            (tags::COMPRESSION, Some(shorts(1, 1))),
            (tags::PHOTOMETRIC_INTERPRETATION, Some(shorts(if colour { 2 } else { 1 }, 1))),
            (tags::IMAGE_DESCRIPTION, (plane == 0).then(|| (ASCII, xml.len(), xml.into()))),
            (tags::STRIP_OFFSETS, Some(offset(DATA_START + plane * plane_bytes))),
            (tags::SAMPLES_PER_PIXEL, Some(shorts(samples, 1))),
            (tags::ROWS_PER_STRIP, Some(size(ny))),
            (tags::STRIP_BYTE_COUNTS, Some(offset(plane_bytes))),
            // Alpha that the colours have not been multiplied by.
            (tags::EXTRA_SAMPLES, (samples == 4).then(|| shorts(2, 1))),
            (tags::SAMPLE_FORMAT, Some(shorts(format, samples))),
        ];
        let entries: Vec<_> = entries.into_iter().filter_map(|(tag, value)| Some((tag, value?))).collect();
        let mut table = (entries.len() as u64).to_le_bytes()[..if big { 8 } else { 2 }].to_vec();
        let spill_start = position + (table.len() + entries.len() * (4 + 2 * word) + word) as u64;
        let mut spill = Vec::new();
        for (tag, (kind, count, mut value)) in entries {
            if value.len() > word {
                let place = (spill_start + spill.len() as u64).to_le_bytes().to_vec();
                spill.extend(std::mem::replace(&mut value, place));
                spill.resize(spill.len().next_multiple_of(2), 0);
            }
            value.resize(word, 0);
            table.extend(
                [&tag.to_le_bytes(), &kind.to_le_bytes(), &(count as u64).to_le_bytes()[..word], &value]
                    .concat(),
            );
        }
        position = spill_start + spill.len() as u64;
        table.extend(&if plane + 1 < planes { position } else { 0 }.to_le_bytes()[..word]);
        out.write_all(&[table, spill].concat())?;
    }
    out.flush()
}
