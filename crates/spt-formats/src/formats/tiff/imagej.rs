//! ImageJ's description of a hyperstack, and its display settings.

use super::directory::Directory;
use super::page::PageFormat;
use super::{stack_in_one_file, steps, tags};
use crate::endian::Endian;
use crate::fault::{Result, invalid};
use crate::options::Role;
use crate::text::number;
use crate::units;
use crate::variable::{Dimension, Variable};
use spt_core::{Channel, SampleType};
use std::collections::HashMap;

/// The most channels that ImageJ itself can show together.
const MAX_COMPOSITE_CHANNELS: usize = 8;
/// Values of the tag that gives the unit of the resolution.
const INCH: u64 = 2;
const CENTIMETRE: u64 = 3;
const MICROMETRES_IN_CENTIMETRE: f64 = 1e4;

struct Description<'a>(HashMap<&'a str, &'a str>);

impl Description<'_> {
    /// ImageJ takes 0 for 1, and allows a decimal point.
    fn count(&self, key: &str) -> Result<Option<usize>> {
        self.0.get(key).map(|text| Ok((number::<f64>(key, text)? as usize).max(1))).transpose()
    }

    fn real(&self, key: &str) -> Option<f64> {
        self.0.get(key)?.parse().ok().filter(|value: &f64| value.is_finite())
    }

    /// ImageJ writes what is not ASCII as `\u00B5`.
    fn units(&self, key: &str) -> Option<String> {
        let mut pieces = self.0.get(key)?.split("\\u");
        let mut units = pieces.next()?.to_owned();
        for piece in pieces {
            let (code, rest) = piece.split_at_checked(4)?;
            units.push(char::from_u32(u32::from_str_radix(code, 16).ok()?)?);
            units.push_str(rest);
        }
        Some(units).filter(|units| !["", "pixel", "pixels"].contains(&units.as_str()))
    }
}

/// How many frames, slices and channels there are.
#[derive(Clone, Copy)]
struct Counts {
    frames: usize,
    slices: usize,
    channels: usize,
}

impl Counts {
    fn planes(self) -> usize {
        self.frames.saturating_mul(self.slices).saturating_mul(self.channels)
    }

    fn dimensions(self) -> Vec<Dimension> {
        let all = [(Role::Time, self.frames), (Role::Z, self.slices), (Role::Channel, self.channels)];
        all.into_iter().filter(|(_, len)| *len > 1).map(|(role, len)| Dimension::new(role, len)).collect()
    }
}

pub(super) fn open(first: &Directory, text: &str, mut pages: Vec<u64>) -> Result<Variable> {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let description = Description(pairs.map(|(key, value)| (key.trim(), value.trim())).collect());
    let mut notes = Vec::new();
    let counts = arrange(first, &description, pages.len(), &mut notes)?;
    pages.truncate(counts.planes());
    let mut variable = stack_in_one_file(first, counts.dimensions(), pages)?;
    variable.findings.format = "ImageJ TIFF";
    variable.findings.notes.extend(notes);
    calibrate(first, &description, &mut variable)?;
    if variable.colour != Some(true) {
        variable.channels = display_settings(first, &description, &variable, counts.channels)?;
        if description.real("cf").is_some_and(|function| function != 0.0) && !variable.sample_type.is_float()
        {
            variable.note("its calibration of values is not a straight line, so they are read as stored");
        }
    }
    Ok(variable)
}

/// What the `pages` of the file are.
fn arrange(
    first: &Directory,
    description: &Description<'_>,
    pages: usize,
    notes: &mut Vec<String>,
) -> Result<Counts> {
    let count = |key| description.count(key).map(|count| count.unwrap_or(1));
    let mut counts =
        Counts { frames: count("frames")?, slices: count("slices")?, channels: count("channels")? };
    let mut images = description.count("images")?.unwrap_or(pages);
    // Bio-Formats counts the samples of a pixel among the channels, and some versions among the images.
    let samples = PageFormat::of(first)?.samples;
    if samples > 1 && counts.channels.is_multiple_of(samples) && counts.planes() / samples == pages {
        counts.channels /= samples;
        images = pages;
    }
    // ImageJ itself falls back on a plain stack when the counts do not add up.
    if counts.planes() != images {
        if counts.planes() > 1 {
            notes.push(format!(
                "its frames, slices and channels do not make its {images} images, which are read as slices"
            ));
        }
        counts = Counts { frames: 1, slices: images, channels: 1 };
    }
    if pages > images {
        return Err(invalid!("it describes {images} planes, but has {pages}"));
    }
    // One page may stand for all.
    let in_step = counts.slices * counts.channels;
    if (in_step.max(2)..images).contains(&pages) {
        notes.push(steps::stopped_early(pages / in_step, counts.frames));
        counts.frames = pages / in_step;
    }

    // tifffile calls the axis before y and x channels unless it is told, and gives them no colours.
    let has_colours = counts.channels > 1 && metadata_of(first)?.iter().any(|block| block.is(b"luts"));
    let is_shown_in_colour =
        has_colours || matches!(description.0.get("mode"), Some(&("composite" | "color")));
    let channels = counts.channels;
    if channels > 1 && samples > 1 && counts.planes() == channels {
        notes.push(format!("its {channels} channels are each a colour picture, and were taken as slices"));
        counts = Counts { slices: channels, channels: 1, ..counts };
    } else if channels > MAX_COMPOSITE_CHANNELS && counts.planes() == channels && !is_shown_in_colour {
        notes.push(format!(
            "its {channels} channels of one slice were taken as slices; --axes cyx keeps them"
        ));
        counts = Counts { slices: channels, channels: 1, ..counts };
    } else if channels > MAX_COMPOSITE_CHANNELS / 2
        && (counts.slices == 1 || (counts.frames == 1 && !is_shown_in_colour))
    {
        let axes = if counts.planes() > channels { "tzyx" } else { "zyx" };
        notes.push(format!(
            "it calls an axis of {channels} channels; if those are slices, give --axes {axes}"
        ));
    }
    Ok(counts)
}

/// The size of a voxel along x, y and z, as far as it is known.
struct Calibration {
    sizes: [Option<f64>; 3],
    units: Option<String>,
}

impl Calibration {
    /// ImageJ takes the width and height from TIFF's resolution, and the depth and the units from the description.
    fn of(first: &Directory, description: &Description<'_>) -> Result<Self> {
        let pixel_size = |tag| -> Result<Option<f64>> {
            let [pixels, length] = first.numbers(tag)?[..] else { return Ok(None) };
            Ok(Some(length as f64 / pixels as f64).filter(|size| size.is_normal()))
        };
        let mut width = pixel_size(tags::X_RESOLUTION)?;
        let mut height = pixel_size(tags::Y_RESOLUTION)?.or(width);
        let mut depth = description.real("spacing").map(f64::abs).filter(|&depth| depth > 0.0);
        let mut units = description.units("unit");
        let is_in_micrometres = |units: &str| units::length(units).is_some_and(|unit| unit.symbol == "µm");
        match (first.number_or(tags::RESOLUTION_UNIT, 1)?, width) {
            // It is the resolution of a screen, which programs write when they know of none.
            (INCH, Some(size)) if size == 1.0 / 72.0 => [width, height] = [Some(1.0); 2],
            (INCH, Some(size)) if units.is_none() && size != 1.0 => units = Some("inch".into()),
            (CENTIMETRE, Some(size)) if units.as_deref().map_or(size != 1.0, is_in_micrometres) => {
                // With no unit, the depth may be in either. Pixels and slices differ far less than those do.
                if units.is_none()
                    && depth.is_some_and(|depth| depth < size * MICROMETRES_IN_CENTIMETRE.sqrt())
                {
                    depth = depth.map(|depth| depth * MICROMETRES_IN_CENTIMETRE);
                }
                [width, height] = [width, height].map(|size| Some(size? * MICROMETRES_IN_CENTIMETRE));
                units.get_or_insert("µm".into());
            }
            _ => {}
        }
        // Sizes of 1 are left out, or written whether or not anybody measured them.
        if units.is_some() || [width, height, depth].iter().flatten().any(|&size| size != 1.0) {
            [width, height] = [width, height].map(|size| size.or(Some(1.0)));
        } else {
            [width, height] = [None; 2];
        }
        Ok(Self { sizes: [width, height, depth], units })
    }
}

fn calibrate(first: &Directory, description: &Description<'_>, variable: &mut Variable) -> Result<()> {
    let Calibration { mut sizes, units } = Calibration::of(first, description)?;
    let len = |role| variable.dimensions.iter().find(|d| d.role == Some(role)).map_or(1.0, |d| d.len as f64);
    // ImageJ leaves out a depth of 1, which is also what it has when nobody gave one. It is believed only if the
    // stack then has a likely shape.
    if let ([Some(width), Some(height), None], Some(_)) = (sizes, description.units("unit")) {
        let longest = (width * len(Role::X)).max(height * len(Role::Y));
        if width.max(height) <= 2.0 && len(Role::Z) <= 2.0 * longest && width.min(height) >= 1.0 / 50.0 {
            sizes[2] = Some(1.0);
        }
    }
    for dimension in &mut variable.dimensions {
        if dimension.role == Some(Role::Time) {
            let units = description.units("tunit").unwrap_or("s".into());
            dimension.space(0.0, description.real("finterval").unwrap_or(0.0), &units);
        } else if let Some(role) = dimension.role
            && let Some(step) = role.space_axis().and_then(|axis| sizes[2 - axis])
        {
            let units = description.units(&format!("{role}unit")).or(units.clone());
            let origin = description.real(&format!("{role}origin")).map_or(0.0, |pixels| -pixels * step);
            dimension.space(origin, step, &units.unwrap_or_default());
        }
    }
    Ok(())
}

fn display_settings(
    first: &Directory,
    description: &Description<'_>,
    variable: &Variable,
    count: usize,
) -> Result<Vec<Channel>> {
    let mut model = variable.channels[0].clone();
    let value_units = description.units("vunit").filter(|units| units != "Gray Value").unwrap_or_default();
    // ImageJ holds signed 16-bit samples with this added, and its numbers are about what it holds.
    let bias = if variable.sample_type == SampleType::I16 { 32_768.0 } else { 0.0 };
    // Function 0 is a straight line. Floats are values already, so ImageJ applies no function to them.
    match ["cf", "c0", "c1"].map(|key| description.real(key)) {
        _ if variable.sample_type.is_float() => model.units = value_units,
        [Some(0.0), Some(offset), Some(scale)] if scale != 0.0 => {
            model.offset = offset + bias * scale;
            model.scale = scale;
            model.units = value_units;
        }
        _ => {}
    }
    let window = |ends: [f64; 2]| {
        // Other writers give a window in the stored samples.
        let bias = if ends[1] >= bias { bias } else { 0.0 };
        Some(ends.map(|end| model.physical(end - bias)))
            .filter(|[low, high]| (high - low).is_normal() && low < high)
    };
    let mut channels = vec![model.clone(); count.min(spt_core::VolumeInfo::MAX_CHANNELS)];
    if count == 1 {
        channels[0].window =
            description.real("min").zip(description.real("max")).and_then(|ends| window(ends.into()));
    }
    let endian = first.tiff.endian;
    let blocks = metadata_of(first)?;
    let ranges =
        blocks.iter().filter(|block| block.is(b"rang")).flat_map(|block| block.bytes.chunks_exact(16));
    for (channel, range) in channels.iter_mut().zip(ranges) {
        channel.window = window([&range[..8], &range[8..]].map(|end| f64::from_bits(endian.unsigned(end))));
    }
    let tables = blocks.iter().filter(|block| block.is(b"luts") && block.bytes.len() == 768);
    for (channel, table) in channels.iter_mut().zip(tables) {
        channel.colour = Some([255, 511, 767].map(|brightest| f32::from(table.bytes[brightest]) / 255.0));
    }
    Ok(channels)
}

/// A part of ImageJ's private tag.
struct Block {
    kind: u64,
    bytes: Vec<u8>,
}

impl Block {
    fn is(&self, kind: &[u8; 4]) -> bool {
        self.kind == Endian::Big.unsigned(kind)
    }
}

/// The blocks of ImageJ's private tag. A first one lists how many there are of each kind.
fn metadata_of(first: &Directory) -> Result<Vec<Block>> {
    let endian = first.tiff.endian;
    let all = first.bytes(tags::IMAGEJ_METADATA)?;
    let mut rest = &all[..];
    let mut blocks = first
        .numbers(tags::IMAGEJ_METADATA_SIZES)?
        .into_iter()
        .map_while(|size| rest.split_off(..size as usize));
    let index = blocks.next().and_then(|index| index.get(4..)).unwrap_or_default();
    let kinds = index
        .chunks_exact(8)
        .flat_map(|row| std::iter::repeat_n(endian.unsigned(&row[..4]), endian.unsigned(&row[4..]) as usize));
    Ok(kinds.zip(blocks).map(|(kind, bytes)| Block { kind, bytes: bytes.to_vec() }).collect())
}
