//! OME-TIFF, whose XML says which page of which file each plane is.

mod planes;

use super::directory::{Directory, TiffFile};
use super::page::PageFormat;
use super::{stack, steps, tags};
use crate::bytes::DataFile;
use crate::carried;
use crate::fault::{Result, invalid};
use crate::options::{InputOptions, Role};
use crate::text::number;
use crate::variable::{Dimension, Variable, VariableSummary, choose};
use crate::xml::Element;
use planes::{Locator, Planes};
use spt_core::{Channel, Coordinates};
use std::collections::BTreeMap;
use std::path::Path;

pub(super) fn open(first: &Directory, description: &str, options: &InputOptions) -> Result<Variable> {
    let file = &first.tiff.file;
    let mut root = Element::parse(description.as_bytes(), "")?;
    let own_id = root.get("UUID").map(str::to_owned);
    let companion = root.child("BinaryOnly").ok().map(|link| link.require("MetadataFile")).transpose()?;
    let companion = companion.map(|name| file.sibling(name));
    if let Some(path) = &companion {
        root = read_companion(path).map_err(|fault| fault.of(path))?;
    }
    let images: Vec<&Element> = root.all("Image").collect();
    let offered = summarise(&images)?;
    let choice = choose(&offered, options.variable.as_deref())?;
    let pixels = images[choice].child("Pixels")?;

    let samples = pixels.all("Channel").next().map(|c| c.number("SamplesPerPixel")).transpose()?.flatten();
    let mut outer = outer_dimensions(pixels, samples.unwrap_or(PageFormat::of(first)?.samples))?;
    let locator = Locator::new(&images, file, own_id.as_deref(), companion.is_none());
    let mut planes = Planes::new(pixels, &outer, &locator)?;
    let time =
        outer.iter_mut().find(|dimension| dimension.role == Some(Role::Time)).expect("every order has T");
    let planned = std::mem::replace(&mut time.len, planes.keep_whole_steps(first.has(tags::MICRO_MANAGER))?);
    let note = (time.len < planned).then(|| steps::stopped_early(time.len, planned));
    let model = planes.directory(0)?;
    let format = PageFormat::of(&model)?;
    if [format.width, format.height] != [size(pixels, 'X')?, size(pixels, 'Y')?] {
        return Err(invalid!("its pages are {format}, which is not what its OME-XML says"));
    }
    let mut variable = stack(&model, outer, move |plane| planes.directory(plane))?.chosen(offered, choice);
    variable.findings.format = "OME-TIFF";
    // The files of the other images are listed too, so that a folder does not take them for later steps.
    variable.findings.files = locator.existing_files().chain(companion).collect();
    variable.findings.notes.extend(note);
    let kept = root.all("StructuredAnnotations").flat_map(|all| all.all("MapAnnotation"));
    let pairs = kept.flat_map(|map| map.all("Value")).flat_map(|value| value.all("M"));
    variable
        .attributes
        .extend(carried::among(pairs.filter_map(|pair| Some((pair.get("K")?, &pair.text[..])))));
    calibrate(pixels, &mut variable.dimensions)?;
    if format.samples == 1 && pixels.child("Channel").is_ok() {
        let model = &variable.channels[0];
        variable.channels =
            pixels.all("Channel").map(|element| channel(element, model)).collect::<Result<_>>()?;
    }
    Ok(variable)
}

/// The XML of a set whose other files only point to it: a file of XML, or one of the TIFFs.
fn read_companion(path: &Path) -> Result<Element> {
    let file = DataFile::open(path)?;
    match TiffFile::new(file.clone()) {
        Ok(tiff) => Element::parse(tiff.first()?.text(tags::IMAGE_DESCRIPTION)?.as_bytes(), ""),
        Err(_) => Element::parse(file.reader(0), ""),
    }
}

fn size(pixels: &Element, axis: char) -> Result<usize> {
    let key = format!("Size{axis}");
    number(&key, pixels.require(&key)?)
}

/// Images go by their names if those tell them apart, and else by number.
fn summarise(images: &[&Element]) -> Result<Vec<VariableSummary>> {
    let names: Vec<&str> = images.iter().map(|image| image.get("Name").unwrap_or_default()).collect();
    let distinct = (0..names.len()).all(|i| !names[i].is_empty() && !names[..i].contains(&names[i]));
    let summary = |(i, image): (usize, &&Element)| {
        let sized =
            |axis: char| Ok((axis.to_ascii_lowercase().to_string(), size(image.child("Pixels")?, axis)?));
        let mut dimensions = "TCZYX".chars().map(sized).collect::<Result<Vec<_>>>()?;
        dimensions.retain(|(name, len)| *len > 1 || name == "x" || name == "y");
        Ok(VariableSummary { name: if distinct { names[i].to_owned() } else { i.to_string() }, dimensions })
    };
    images.iter().enumerate().map(summary).collect()
}

/// Z, channel and time in the order of the planes. `SizeC` counts each of the `samples` of a pixel.
fn outer_dimensions(pixels: &Element, samples: usize) -> Result<Vec<Dimension>> {
    let order = pixels.require("DimensionOrder")?;
    if !["XYZCT", "XYZTC", "XYCTZ", "XYCZT", "XYTCZ", "XYTZC"].contains(&order) {
        return Err(invalid!("`{order}` is not a DimensionOrder"));
    }
    let dimension = |axis: char| {
        let len =
            if axis == 'C' { (size(pixels, axis)? / samples.max(1)).max(1) } else { size(pixels, axis)? };
        Ok(Dimension { role: Role::from_letter(axis), ..Dimension::unnamed(len) })
    };
    order[2..].chars().rev().map(dimension).collect()
}

fn calibrate(pixels: &Element, dimensions: &mut [Dimension]) -> Result<()> {
    for dimension in dimensions.iter_mut() {
        let (key, default_units) = match dimension.role {
            Some(Role::Time) => ("TimeIncrement".to_owned(), "s"),
            Some(role @ (Role::X | Role::Y | Role::Z)) => {
                (format!("PhysicalSize{}", role.to_string().to_uppercase()), "µm")
            }
            _ => continue,
        };
        let units = pixels.get(&format!("{key}Unit")).unwrap_or(default_units);
        let units = if units == "reference frame" { "" } else { units };
        let place =
            key.strip_prefix("PhysicalSize").map_or("DeltaT".into(), |axis| format!("Position{axis}"));
        let first_plane = pixels.all("Plane").next().filter(|plane| {
            plane
                .get(&format!("{place}Unit"))
                .is_some_and(|own| own == units || (own, units) == ("reference frame", ""))
        });
        let origin = first_plane.map(|plane| plane.number(&place)).transpose()?.flatten().unwrap_or(0.0);
        match pixels.number::<f64>(&key)?.filter(|&step| step != 0.0) {
            Some(step) => dimension.space(origin, step, units),
            None if dimension.role == Some(Role::Time) => stamp(pixels, dimension)?,
            None => {}
        }
    }
    Ok(())
}

/// Takes the time of each step from its earliest plane, if every step has one.
fn stamp(pixels: &Element, time: &mut Dimension) -> Result<()> {
    let (mut stamps, mut units) = (BTreeMap::<usize, f64>::new(), "s");
    for plane in pixels.all("Plane") {
        if let (Some(step), Some(delta)) = (plane.number("TheT")?, plane.number::<f64>("DeltaT")?) {
            stamps.entry(step).and_modify(|earliest| *earliest = earliest.min(delta)).or_insert(delta);
            units = plane.get("DeltaTUnit").unwrap_or(units);
        }
    }
    stamps.retain(|&step, _| step < time.len);
    if stamps.keys().copied().eq(0..time.len) && stamps.values().all(|stamp| stamp.is_finite()) {
        time.axis.coordinates = Coordinates::Listed(stamps.into_values().collect());
        time.axis.units = units.into();
    }
    Ok(())
}

fn channel(element: &Element, model: &Channel) -> Result<Channel> {
    let mut channel = model.clone();
    channel.name = element.get("Name").unwrap_or_default().to_owned();
    // RGBA as one signed number. White is the schema's default, so it says nothing.
    let rgba = element.number::<i64>("Color")?.map(|colour| (colour as u32).to_be_bytes());
    channel.colour =
        rgba.filter(|rgba| *rgba != [255; 4]).map(|[r, g, b, _]| [r, g, b].map(|v| f32::from(v) / 255.0));
    Ok(channel)
}
