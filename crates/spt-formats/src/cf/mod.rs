//! The CF conventions, which NetCDF, HDF5 and xarray's Zarr share.

mod coordinates;
mod packing;
mod time;
mod vertical;

pub(crate) use packing::default_fill;
pub(crate) use time::convert_time;
pub use vertical::VerticalFormula;

use crate::array::Array;
use crate::fault::{Fault, Result};
use crate::text::joined;
use crate::variable::{Variable, VariableSummary, choose};
use spt_core::SampleType;
use std::collections::{BTreeMap, HashSet};

/// Attributes that are longer than this as text are not carried over.
const MAX_ATTRIBUTE: usize = 4096;
/// Attributes of our own exports, for what CF has no word.
pub(crate) const AFFINE: &str = "affine_transform";
pub(crate) const CHANNEL_NAMES: &str = "channel_names";
/// Attributes that the description of the volume takes in, or that mean nothing outside their file.
pub(crate) const CONSUMED: [&str; 15] = [
    "scale_factor",
    "add_offset",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "units",
    "coordinates",
    "grid_mapping",
    "Conventions",
    "DIMENSION_LIST",
    "DIMENSION_LABELS",
    "element_size_um",
    AFFINE,
    CHANNEL_NAMES,
];

/// The value of an attribute.
#[derive(Clone, Debug)]
pub enum Value {
    /// Text.
    Text(String),
    /// One or more whole numbers.
    Integers(Vec<i128>),
    /// One or more floats.
    Floats(Vec<f64>),
}

impl Value {
    fn numbers(&self) -> Vec<f64> {
        match self {
            Self::Text(text) => text.trim().trim_end_matches('f').parse().into_iter().collect(),
            Self::Integers(integers) => integers.iter().map(|&n| n as f64).collect(),
            Self::Floats(floats) => floats.clone(),
        }
    }

    fn to_text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Integers(integers) => joined(integers, ", "),
            Self::Floats(floats) => joined(floats.iter().map(|number| format!("{number:?}")), ", "),
        }
    }
}

pub(crate) type Attributes = BTreeMap<String, Value>;

/// One variable of a file.
pub(crate) struct Entry {
    /// With the groups that it is in, as `group/name`.
    pub name: String,
    pub dimensions: Vec<(String, usize)>,
    /// Its type, or what it is that cannot be read.
    pub sample_type: Result<SampleType, String>,
    pub attributes: Attributes,
    /// Whether samples that were never written hold NetCDF's default fill value.
    pub prefilled: bool,
}

impl Entry {
    fn base_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    fn group(&self) -> &str {
        &self.name[..self.name.len() - self.base_name().len()]
    }

    /// Whether `dimension` is its only one. In NetCDF-4, each variable is as long as was written of it.
    fn runs_along(&self, dimension: &(String, usize)) -> bool {
        matches!(&self.dimensions[..], [only] if only == dimension || (!only.0.is_empty() && only.0 == dimension.0))
    }

    fn text(&self, attribute: &str) -> &str {
        match self.attributes.get(attribute) {
            Some(Value::Text(text)) => text.trim(),
            _ => "",
        }
    }

    fn numbers(&self, attribute: &str) -> Vec<f64> {
        self.attributes.get(attribute).map(Value::numbers).unwrap_or_default()
    }

    pub fn shape(&self) -> Vec<usize> {
        self.dimensions.iter().map(|dimension| dimension.1).collect()
    }

    /// The names of the variables that only describe it.
    fn helpers(&self) -> impl Iterator<Item = &str> {
        ["coordinates", "bounds", "climatology"]
            .into_iter()
            .flat_map(|list| self.text(list).split_whitespace())
    }
}

/// A file of named variables.
pub(crate) struct Container<'a> {
    pub entries: &'a [Entry],
    pub attributes: &'a Attributes,
    /// The samples of the entry at an index.
    pub array: &'a dyn Fn(usize, SampleType) -> Result<Box<dyn Array>>,
}

impl Container<'_> {
    /// The variable that is `wanted`, or the only volume.
    pub fn open(&self, wanted: Option<&str>) -> Result<Variable> {
        let helpers: HashSet<&str> = self.entries.iter().flat_map(Entry::helpers).collect();
        let is_data = |&i: &usize| {
            let entry = &self.entries[i];
            wanted == Some(&entry.name)
                || (entry.dimensions.len() >= 2 && !helpers.contains(entry.base_name()))
        };
        let (mut indices, unreadable): (Vec<usize>, Vec<usize>) = (0..self.entries.len())
            .filter(is_data)
            .partition(|&i| self.entries[i].sample_type.is_ok() || wanted == Some(&self.entries[i].name));
        // A volume that cannot be read is refused by name, not passed over for a lesser variable.
        indices.extend(unreadable.into_iter().filter(|&i| self.entries[i].dimensions.len() >= 3));
        let summary = |&i: &usize| {
            let Entry { name, dimensions, .. } = &self.entries[i];
            VariableSummary { name: name.clone(), dimensions: dimensions.clone() }
        };
        let offered: Vec<_> = indices.iter().map(summary).collect();
        let choice = choose(&offered, wanted)?;
        let mut variable = self.variable(indices[choice])?;
        let is_lesser = |i: &usize| !is_data(i) && self.entries[*i].sample_type.is_ok();
        variable.findings.lesser = (0..self.entries.len()).filter(is_lesser).map(|i| summary(&i)).collect();
        Ok(variable.chosen(offered, choice))
    }

    /// The entry at `index` with its packing, but no coordinates.
    fn bare(&self, index: usize) -> Result<Variable> {
        let entry = &self.entries[index];
        let stored = entry.sample_type.clone().map_err(Fault::Unsupported)?;
        let mut variable = Variable::boxed(Vec::new(), stored, (self.array)(index, stored)?);
        packing::describe(entry, &mut variable);
        Ok(variable)
    }

    fn variable(&self, index: usize) -> Result<Variable> {
        let entry = &self.entries[index];
        let mut variable = self.bare(index)?;
        variable.findings.vertical = vertical::formula_for(self, entry);
        if let Some(VerticalFormula { units, .. }) = variable.findings.vertical {
            let what = if units == "Pa" { "pressures" } else { "heights" };
            variable.note(format!(
                "its levels follow the terrain or the pressure, and are shown flat; --heights auto gives their true {what}"
            ));
        }
        coordinates::describe(self, entry, &mut variable)?;
        let channel = &mut variable.channels[0];
        channel.name = entry.base_name().to_owned();
        channel.units = entry.text("units").to_owned();
        if !entry.text(CHANNEL_NAMES).is_empty() {
            variable.name_channels(entry.text(CHANNEL_NAMES).lines());
        }
        if let Ok(affine) = <[f64; 12]>::try_from(entry.numbers(AFFINE)) {
            variable.affine = bytemuck::cast(affine);
        }
        let free = |name: &str| !name.starts_with('_') && !CONSUMED.contains(&name);
        let all = self.attributes.iter().chain(&entry.attributes).filter(|(name, _)| free(name));
        let texts = all.map(|(name, value)| (name.clone(), value.to_text()));
        variable.attributes = texts.filter(|(_, text)| text.len() <= MAX_ATTRIBUTE).collect();
        Ok(variable)
    }
}
