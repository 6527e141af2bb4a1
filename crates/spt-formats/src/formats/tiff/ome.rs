//! OME-TIFF, whose XML says which page of which file each plane is.

use super::directory::{Directory, TiffFile};
use super::page::PageFormat;
use super::stack;
use super::tags;
use crate::array::RecentlyOpened;
use crate::bytes::DataFile;
use crate::fault::{Result, invalid};
use crate::options::{InputOptions, Role};
use crate::text::number;
use crate::units::unify_lengths;
use crate::variable::{Dimension, Variable, VariableSummary, choose};
use crate::xml::Element;
use spt_core::{Channel, Coordinates};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Planes that are consecutive pages of one file.
struct Run {
    planes: usize,
    file: usize,
    first_page: usize,
}

/// Where every plane of an image is.
struct Planes {
    files: Vec<PathBuf>,
    /// By first plane.
    runs: BTreeMap<usize, Run>,
    recent: RecentlyOpened<(TiffFile, Vec<u64>)>,
}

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
    let outer = outer_dimensions(pixels, samples.unwrap_or(PageFormat::of(first)?.samples))?;
    let planes = Planes::new(pixels, &outer, file, own_id.as_deref())?;
    let (files, model) = (planes.files.clone(), planes.directory(0)?);
    let format = PageFormat::of(&model)?;
    if [format.width, format.height] != [size(pixels, 'X')?, size(pixels, 'Y')?] {
        return Err(invalid!("its pages are {format}, which is not what its OME-XML says"));
    }
    let mut variable = stack(&model, outer, move |plane| planes.directory(plane))?.chosen(offered, choice);
    variable.findings.format = "OME-TIFF";
    variable.findings.files = files.into_iter().chain(companion).collect();
    calibrate(pixels, &mut variable.dimensions)?;
    if format.samples == 1 && pixels.child("Channel").is_ok() {
        variable.channels = pixels.all("Channel").map(channel).collect::<Result<_>>()?;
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

impl Planes {
    fn new(pixels: &Element, outer: &[Dimension], own: &DataFile, own_id: Option<&str>) -> Result<Self> {
        let total =
            outer.iter().try_fold(1usize, |count, d| count.checked_mul(d.len)).filter(|&total| total > 0);
        let total = total.ok_or_else(|| invalid!("its OME-XML gives no usable number of planes"))?;
        let mut planes = Self { files: Vec::new(), runs: BTreeMap::new(), recent: RecentlyOpened::new(16) };
        let mut numbers = HashMap::new();
        let whole_file = Element::default();
        for data in pixels.all("TiffData").chain(pixels.child("TiffData").is_err().then_some(&whole_file)) {
            // A file that was renamed still knows itself by its UUID.
            let other = data.child("UUID").ok().filter(|id| Some(id.text.as_str()) != own_id);
            let path =
                other.and_then(|id| id.get("FileName")).map_or(own.path().into(), |name| own.sibling(name));
            let file = *numbers.entry(path.clone()).or_insert(planes.files.len());
            planes.files.extend((file == planes.files.len()).then_some(path));
            let mut first_plane = 0;
            for Dimension { len, role, .. } in outer {
                let key =
                    format!("First{}", role.map(|role| role.to_string().to_uppercase()).unwrap_or_default());
                let index = data.number(&key)?.unwrap_or(0usize);
                if index >= *len {
                    return Err(invalid!("its OME-XML has a {key} of {index} on an axis of {len}"));
                }
                first_plane = first_plane * len + index;
            }
            let page: Option<usize> = data.number("IFD")?;
            let count = data.number("PlaneCount")?.unwrap_or(if page.is_some() { 1 } else { total });
            planes.runs.insert(first_plane, Run { planes: count, file, first_page: page.unwrap_or(0) });
        }
        if matches!(&planes.files[..], [only] if !only.exists()) {
            planes.files = vec![own.path().into()];
        }
        planes.files.iter().try_for_each(|path| DataFile::open(path).map(drop))?;
        let covered = planes
            .runs
            .iter()
            .fold(0, |end, (&first, run)| if first <= end { first.saturating_add(run.planes) } else { end });
        if covered < total {
            return Err(invalid!("its OME-XML describes {total} planes, but plane {covered} is in no file"));
        }
        Ok(planes)
    }

    fn directory(&self, plane: usize) -> Result<Directory> {
        let (first_plane, run) = self.runs.range(..=plane).next_back().expect("the runs cover every plane");
        let path = &self.files[run.file];
        let chain = self.recent.get(run.file, || {
            let tiff = TiffFile::new(DataFile::open(path)?)?;
            let pages = tiff.chain(|_| Ok(true)).map_err(|fault| fault.of(path))?;
            Ok(Arc::new((tiff, pages)))
        })?;
        let (tiff, pages) = &*chain;
        let page = run.first_page.saturating_add(plane - first_plane);
        let absent = || {
            invalid!("it has {} pages, but its OME-XML needs page {page}, counted from 0", pages.len())
                .of(path)
        };
        tiff.directory(*pages.get(page).ok_or_else(absent)?)
    }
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
    unify_lengths(dimensions);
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
    if stamps.keys().copied().eq(0..time.len) && stamps.values().all(|stamp| stamp.is_finite()) {
        (time.axis.coordinates, time.axis.units) =
            (Coordinates::Listed(stamps.into_values().collect()), units.into());
    }
    Ok(())
}

fn channel(element: &Element) -> Result<Channel> {
    let mut channel = Channel::default();
    channel.name = element.get("Name").unwrap_or_default().to_owned();
    // RGBA as one signed number. White is the schema's default, so it says nothing.
    let rgba = element.number::<i64>("Color")?.map(|colour| (colour as u32).to_be_bytes());
    channel.colour =
        rgba.filter(|rgba| *rgba != [255; 4]).map(|[r, g, b, _]| [r, g, b].map(|v| f32::from(v) / 255.0));
    Ok(channel)
}
