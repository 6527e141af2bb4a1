//! ImageJ's description of a hyperstack, and its display settings.

use super::directory::Directory;
use super::stack_in_one_file;
use super::tags;
use crate::array::Endian;
use crate::fault::Result;
use crate::options::Role;
use crate::text::number;
use crate::units::unify_lengths;
use crate::variable::{Dimension, Variable};
use spt_core::Channel;
use std::collections::HashMap;

struct Description<'a>(HashMap<&'a str, &'a str>);

impl Description<'_> {
    fn count(&self, key: &str) -> Result<Option<usize>> {
        self.0.get(key).map(|text| number(key, text)).transpose()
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

pub(super) fn open(first: &Directory, text: &str, pages: Vec<u64>) -> Result<Variable> {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let description = Description(pairs.map(|(key, value)| (key.trim(), value.trim())).collect());
    let images = description.count("images")?.unwrap_or(pages.len());
    let mut outer = Vec::new();
    for (role, key) in [(Role::Time, "frames"), (Role::Z, "slices"), (Role::Channel, "channels")] {
        outer.extend(description.count(key)?.filter(|&len| len > 1).map(|len| Dimension::new(role, len)));
    }
    // ImageJ itself falls back on a plain stack when the counts do not add up.
    let consistent = outer.iter().try_fold(1usize, |count, d| count.checked_mul(d.len)) == Some(images);
    let overruled = !consistent && !outer.is_empty();
    if !consistent {
        outer = vec![Dimension::new(Role::Z, images)];
    }
    let channels = outer.iter().find(|dimension| dimension.role == Some(Role::Channel)).map_or(1, |d| d.len);
    let mut variable = stack_in_one_file(first, outer, pages)?;
    variable.findings.format = "ImageJ TIFF";
    if overruled {
        variable.note(format!(
            "its frames, slices and channels do not make its {images} images, which are read as slices"
        ));
    }
    calibrate(first, &description, &mut variable.dimensions)?;
    if variable.colour != Some(true) {
        variable.channels = display_settings(first, &description, &variable.channels[0], channels)?;
    }
    Ok(variable)
}

fn calibrate(first: &Directory, description: &Description<'_>, dimensions: &mut [Dimension]) -> Result<()> {
    let common = description.units("unit");
    let pixel_size = |tag| -> Result<Option<f64>> {
        let [pixels, length] = first.numbers(tag)?[..] else { return Ok(None) };
        Ok(Some(length as f64 / pixels as f64))
    };
    let (width, height) = (pixel_size(tags::X_RESOLUTION)?, pixel_size(tags::Y_RESOLUTION)?);
    let depth = description.real("spacing");
    // Sizes of 1 are left out, or written whether or not anybody measured them.
    let calibrated = common.is_some() || [width, height, depth].iter().flatten().any(|&size| size != 1.0);
    for dimension in dimensions.iter_mut() {
        let (step, axis) = match dimension.role {
            Some(Role::Time) => {
                let units = description.units("tunit").unwrap_or("s".into());
                dimension.space(0.0, description.real("finterval").unwrap_or(0.0), &units);
                continue;
            }
            Some(Role::X) if calibrated => (width, 'x'),
            Some(Role::Y) if calibrated => (height, 'y'),
            Some(Role::Z) if depth.is_some() || common.is_some() => (depth, 'z'),
            _ => continue,
        };
        let (step, units) =
            (step.unwrap_or(1.0), description.units(&format!("{axis}unit")).or(common.clone()));
        let origin = description.real(&format!("{axis}origin")).map_or(0.0, |pixels| -pixels * step);
        dimension.space(origin, step, &units.unwrap_or_default());
    }
    unify_lengths(dimensions);
    Ok(())
}

fn display_settings(
    first: &Directory,
    description: &Description<'_>,
    model: &Channel,
    count: usize,
) -> Result<Vec<Channel>> {
    let mut model = model.clone();
    // Function 0 is a straight line. It is how ImageJ keeps signed 16-bit images.
    if let (Some(0.0), Some(offset), Some(scale)) =
        (description.real("cf"), description.real("c0"), description.real("c1"))
    {
        (model.offset, model.scale) = (offset, scale);
        model.units = description.units("vunit").filter(|units| units != "Gray Value").unwrap_or_default();
    }
    let window = |ends: [f64; 2]| {
        Some(ends.map(|end| model.physical(end))).filter(|[low, high]| (high - low).is_normal() && low < high)
    };
    let mut channels = vec![model.clone(); count.min(spt_core::VolumeInfo::MAX_CHANNELS)];
    if count == 1 {
        channels[0].window =
            description.real("min").zip(description.real("max")).and_then(|ends| window(ends.into()));
    }
    let (bytes, endian) = (first.bytes(tags::IMAGEJ_METADATA)?, first.tiff.endian);
    let blocks = metadata_blocks(&bytes, &first.numbers(tags::IMAGEJ_METADATA_SIZES)?, endian);
    let of_kind =
        |kind: &'static [u8; 4]| blocks.iter().filter(move |block| block.0 == Endian::Big.unsigned(kind));
    let ranges = of_kind(b"rang").flat_map(|block| block.1.chunks_exact(16));
    for (channel, range) in channels.iter_mut().zip(ranges) {
        channel.window = window([&range[..8], &range[8..]].map(|end| f64::from_bits(endian.unsigned(end))));
    }
    for (channel, (_, table)) in
        channels.iter_mut().zip(of_kind(b"luts").filter(|block| block.1.len() == 768))
    {
        channel.colour = Some([255, 511, 767].map(|brightest| f32::from(table[brightest]) / 255.0));
    }
    Ok(channels)
}

/// The blocks of ImageJ's private tag with their kinds. The first lists how many there are of each kind.
fn metadata_blocks<'a>(mut bytes: &'a [u8], sizes: &[u64], endian: Endian) -> Vec<(u64, &'a [u8])> {
    let mut blocks = sizes.iter().map_while(|&size| bytes.split_off(..size as usize));
    let index = blocks.next().and_then(|index| index.get(4..)).unwrap_or_default();
    let kinds = index
        .chunks_exact(8)
        .flat_map(|row| std::iter::repeat_n(endian.unsigned(&row[..4]), endian.unsigned(&row[4..]) as usize));
    kinds.zip(blocks).collect()
}
