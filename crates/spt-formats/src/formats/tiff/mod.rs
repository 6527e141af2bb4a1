//! TIFF and BigTIFF: plain stacks, tifffile's shaped arrays, ImageJ hyperstacks, OME-TIFF, and what ScanImage and
//! Micro-Manager write.
//!
//! The `tiff` crate fails on planar tiles and on some LZW tiles, inverts or refuses pages by their colour
//! model, and reaches a page only through those before it. So only the codecs are other crates'.

mod directory;
mod imagej;
mod micromanager;
mod ome;
mod page;
mod scanimage;
mod segment;
mod steps;
pub(crate) mod tags;

use crate::array::{Array, Stack, Strided};
use crate::bytes::DataFile;
use crate::fault::{Result, invalid};
use crate::formats::foreign;
use crate::options::{InputOptions, Role};
use crate::variable::{Dimension, Variable, shape_of};
use directory::{Directory, TiffFile};
use page::PageFormat;
use std::sync::Arc;

/// Tags of dialects whose pages would be misread as a plain stack.
const DIALECTS: [(u16, &str); 3] =
    [(33629, "MetaMorph's STK"), (34412, "Zeiss's LSM"), (34361, "Olympus's FluoView")];

pub(super) fn open(file: DataFile, options: &InputOptions) -> Result<Variable> {
    let first = TiffFile::new(file)?.first()?;
    let is_micro_manager = micromanager::is_data_set(&first)?;
    let description = match first.text(tags::IMAGE_DESCRIPTION) {
        // Micro-Manager writes it last, and may not have come so far.
        Err(_) if is_micro_manager => String::new(),
        description => description?,
    };
    if description.contains("<OME") || description.contains(":OME ") {
        return ome::open(&first, &description, options);
    }
    if let Some((_, name)) = DIALECTS.iter().find(|(tag, _)| first.has(*tag)) {
        return Err(foreign::microscopy(&format!("{name} dialect of TIFF")));
    }
    if is_micro_manager {
        return micromanager::open(&first, options);
    }
    if let Some(settings) = scanimage::settings(&first, &description)? {
        return scanimage::open(&first, settings);
    }
    let format = PageFormat::of(&first)?;
    let pages = full_pages(&first.tiff, format)?;
    if description.starts_with("ImageJ=") || description.starts_with("SCIFIO=") {
        return imagej::open(&first, &description, pages);
    }
    let outer = shaped(&description, format, pages.len());
    let plain = || (pages.len() > 1).then(|| Dimension::new(Role::Z, pages.len())).into_iter().collect();
    stack_in_one_file(&first, outer.unwrap_or_else(plain), pages)
}

/// The directories of the pages, without thumbnails and the smaller levels of a pyramid.
fn full_pages(tiff: &TiffFile, format: PageFormat) -> Result<Vec<u64>> {
    let mut number = 0;
    tiff.chain(|directory| {
        number += 1;
        // The bits of a reduced copy and of a mask.
        let extra = number > 1 && directory.number_or(tags::NEW_SUBFILE_TYPE, 0)? & 0b101 != 0;
        match extra {
            true => Ok(false),
            false => check_format(directory, format, number).map(|()| true),
        }
    })
}

fn check_format(directory: &Directory, format: PageFormat, number: usize) -> Result<()> {
    match PageFormat::of(directory)? {
        own if own == format => Ok(()),
        own => Err(invalid!("page {number} is {own}, but the first is {format}")
            .of(directory.tiff.file.path())
            .into()),
    }
}

/// The dimensions before those of a page, from the JSON that tifffile writes.
fn shaped(description: &str, format: PageFormat, pages: usize) -> Option<Vec<Dimension>> {
    let json: serde_json::Value = serde_json::from_str(description).ok()?;
    let mut shape: Vec<usize> = serde_json::from_value(json.get("shape")?.clone()).ok()?;
    if format.samples == 1 && shape.last() == Some(&1) && !shape.ends_with(&format.shape()) {
        shape.pop();
    }
    let outer = shape.strip_suffix(&format.shape()[..])?;
    let count = outer.iter().try_fold(1usize, |count, &len| count.checked_mul(len))?;
    let mut letters = json["axes"].as_str().unwrap_or_default().chars();
    let dimension = |&len: &usize| Dimension {
        role: letters.next().and_then(Role::from_letter),
        ..Dimension::unnamed(len)
    };
    (count == pages || json["truncated"] == true).then(|| outer.iter().map(dimension).collect())
}

/// The `pages` of one file along `outer` dimensions. One directory may stand for many planes in a row.
fn stack_in_one_file(first: &Directory, outer: Vec<Dimension>, pages: Vec<u64>) -> Result<Variable> {
    let tiff = first.tiff.clone();
    let format = PageFormat::of(first)?;
    let planes = outer.iter().fold(1usize, |count, dimension| count.saturating_mul(dimension.len));
    if planes == pages.len() {
        return stack(first, outer, move |plane| tiff.directory(pages[plane]));
    }
    let Some(start) = page::contiguous_start(first, format)?.filter(|_| pages.len() == 1) else {
        return Err(invalid!("it describes {planes} planes, but has {}", pages.len()));
    };
    let shape = [shape_of(&outer), format.shape()].concat();
    let array = Strided::packed(Box::new(tiff.file), start, &shape, format.sample_type, tiff.endian)?;
    variable(first, outer, Box::new(array))
}

/// Pages like `first` along `outer` dimensions, where `find` gives the directory of each.
fn stack(
    first: &Directory,
    outer: Vec<Dimension>,
    find: impl Fn(usize) -> Result<Directory> + Send + Sync + 'static,
) -> Result<Variable> {
    let format = PageFormat::of(first)?;
    let lens = shape_of(&outer);
    let no_data = page::no_data(first, format)?;
    let open = move |plane: usize| -> Result<Arc<dyn Array>> {
        let directory = find(plane)?;
        check_format(&directory, format, plane + 1)?;
        page::open(directory, format, no_data)
    };
    // A file that was cut short has lost its last page, whatever else.
    open(lens.iter().product::<usize>().saturating_sub(1))?;
    variable(first, outer, Box::new(Stack::new(&lens, &format.shape(), open)?))
}

fn variable(first: &Directory, outer: Vec<Dimension>, array: Box<dyn Array>) -> Result<Variable> {
    let format = PageFormat::of(first)?;
    let one_channel =
        outer.iter().all(|dimension| dimension.role != Some(Role::Channel) || dimension.len == 1);
    let mut variable = Variable::boxed([outer, format.dimensions()].concat(), format.sample_type, array);
    variable.colour = Some(page::is_colour(first)? && one_channel);
    variable.first_row_on_top = true;
    if let Some(no_data) = page::stated_no_data(first)?
        && variable.also_missing(no_data).is_err()
    {
        variable.note(format!(
            "its no-data value {no_data} is not a {}, so it marks nothing",
            format.sample_type
        ));
    }
    Ok(variable)
}
