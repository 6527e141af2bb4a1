//! Folders, lists and patterns, expanded into files.

use super::folder;
use super::names::{short, sort_key};
use super::pattern::{self, Labels};
use super::scanner;
use crate::fault::{Result, blaming, invalid};
use crate::formats::{self, Format, folders};
use crate::options::InputOptions;
use crate::text::without_bom;
use spt_core::{ReadError, VolumeInfo};
use std::path::{Path, PathBuf};

/// The files of an input, of which there is at least one.
pub(crate) struct Listing {
    /// What the user called it.
    pub name: PathBuf,
    pub paths: Vec<PathBuf>,
    pub order: Order,
    /// Files that were read to find the others.
    pub indexes: Vec<PathBuf>,
    pub notes: Vec<String>,
    /// A log that is named like the files, and may have their spacing.
    scanner_log: Option<PathBuf>,
}

/// What decides where each file goes.
pub(crate) enum Order {
    /// The numbers in the names. The paths are in natural order.
    Natural,
    /// The order of the paths.
    Given,
    /// The order of the paths, which have these times.
    Timed(Vec<f64>),
    /// What each path has for the placeholders of a pattern.
    Labelled(Vec<Labels>),
}

pub(crate) fn list(inputs: &[PathBuf], options: &InputOptions) -> Result<Listing, ReadError> {
    let each = inputs.iter().map(|input| blaming(input, || Listing::of(input, options)));
    let mut each = each.collect::<Result<Vec<_>, _>>()?.into_iter();
    let mut listing = each.next().ok_or_else(|| ReadError::Request("no input was given".into()))?;
    for other in each {
        if !matches!((&listing.order, &other.order), (Order::Natural, Order::Natural)) {
            let name = if matches!(other.order, Order::Natural) { &listing.name } else { &other.name };
            let cause = "it gives the order of a whole series, so it must be the only input";
            return Err(ReadError::invalid(name.display(), cause));
        }
        listing.paths.extend(other.paths);
        listing.notes.extend(other.notes);
    }
    if matches!(listing.order, Order::Natural) {
        // The second sort is stable, so equal names stay in the order of their paths.
        listing.paths.sort_unstable();
        listing.paths.sort_by_cached_key(|path| sort_key(path));
    }
    if let [first, _, ..] = &listing.paths[..] {
        listing.scanner_log = scanner::log_beside(first);
    }
    Ok(listing)
}

impl Listing {
    /// Takes the spacing of a series of slices from its scanner's log, unless the user has given one.
    pub fn calibrate(&mut self, info: &mut VolumeInfo, options: &InputOptions) {
        let is_given = options.spacing.is_some() || options.units.is_some() || options.affine.is_some();
        if let Some(log) =
            self.scanner_log.take().filter(|log| !is_given && scanner::calibrate(log, info).is_some())
        {
            self.notes.push(format!("the spacing is that of {}", short(&log)));
            self.indexes.push(log);
        }
    }

    /// Whether the files are DICOM, whose headers say where each goes, and the user has not said so instead.
    pub fn is_placed_by_headers(&self, options: &InputOptions) -> bool {
        matches!(self.order, Order::Natural | Order::Given)
            && options.raw.is_none()
            && !options.by_number
            && self.paths.len() > 1
            && folders::is_dicom(&self.paths[0])
    }

    fn of(input: &Path, options: &InputOptions) -> Result<Self> {
        let name = input.to_owned();
        let paths = vec![input.to_owned()];
        let mut listing = Self {
            name,
            paths,
            order: Order::Natural,
            indexes: Vec::new(),
            notes: Vec::new(),
            scanner_log: None,
        };
        let text = input.to_string_lossy();
        if input.is_dir() && !formats::is_zarr(input) {
            let choice = folder::choose(input, options)?;
            listing.paths = choice.paths;
            listing.notes = choice.notes;
        } else if folders::is_dicom_index(input) && options.raw.is_none() && input.is_file() {
            listing.paths = folders::dicom_below(spt_io::folder_of(input))?;
        } else if spt_io::is_url(input) || input.exists() {
        } else if let Some(list) = text.strip_prefix('@') {
            listing.read_list(Path::new(list))?;
        } else if pattern::is_pattern(&text) {
            let labels: Vec<Labels>;
            (listing.paths, labels) = pattern::expand(input)?.into_iter().unzip();
            match labels.first() {
                None => return Err(invalid!("no file fits this pattern")),
                Some(first) if first.iter().all(Vec::is_empty) => {}
                Some(_) => listing.order = Order::Labelled(labels),
            }
        } else {
            input.metadata()?;
        }
        #[cfg(feature = "vtk")]
        if let [only] = &listing.paths[..]
            && Format::of_name(only) == Some(Format::VtkCollection)
        {
            let (times, paths) = blaming(only, || formats::read_collection(only))?.into_iter().unzip();
            listing.indexes.push(only.clone());
            listing.paths = paths;
            listing.order = Order::Timed(times);
        }
        Ok(listing)
    }

    /// One name a line, relative to the list. Empty lines and those that start with `#` are skipped.
    fn read_list(&mut self, list: &Path) -> Result<()> {
        let text = std::fs::read_to_string(list).map_err(|error| ReadError::io(list.display(), error))?;
        let names = without_bom(&text).split(['\n', '\r']).map(str::trim);
        let names = names.filter(|name| !name.is_empty() && !name.starts_with('#'));
        let locate = |name: &str| {
            let name = Path::new(name.trim_matches('"'));
            let beside = list.with_file_name("").join(name);
            // As `ls run/*.tif > lists/run.txt` writes them.
            if !beside.exists() && name.exists() { name.to_owned() } else { beside }
        };
        self.paths = names.map(locate).collect();
        self.order = Order::Given;
        self.indexes.push(list.to_owned());
        if self.paths.is_empty() { Err(invalid!("the list names no file")) } else { Ok(()) }
    }
}
