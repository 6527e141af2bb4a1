//! The data sets of an HDF5 file, as CF variables.

use super::number_type;
use crate::cf::{Attributes, Entry, Value, default_fill};
use crate::fault::Result;
use hdf5_reader::group::Group;
use hdf5_reader::{Attribute, Dataset, Datatype, Hdf5File};
use spt_core::{AnySample, Sample, with_sample_type};
use std::collections::{HashMap, HashSet};

/// How NetCDF-4 marks the scale of a dimension that has no coordinates.
const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable";

#[derive(Default)]
pub(super) struct Catalogue {
    pub entries: Vec<Entry>,
    /// One for each entry.
    pub datasets: Vec<Dataset>,
    pub attributes: Attributes,
    pub is_netcdf: bool,
}

impl Catalogue {
    pub fn read(file: &Hdf5File) -> Result<Self> {
        let root = file.root_group()?;
        let attributes = attributes(&root.attributes()?);
        let mut catalogue =
            Self { is_netcdf: attributes.contains_key("_NCProperties"), attributes, ..Self::default() };
        let found = walk(root)?;
        let base_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let scales: HashMap<u64, String> =
            found.iter().map(|(path, dataset)| (dataset.address(), base_name(path))).collect();
        for (path, dataset) in found {
            catalogue.add(path, dataset, &scales, file.superblock().offset_size);
        }
        Ok(catalogue)
    }

    fn add(&mut self, path: String, dataset: Dataset, scales: &HashMap<u64, String>, offset_size: u8) {
        let attributes = attributes(&dataset.attributes());
        self.is_netcdf |= attributes.contains_key("_Netcdf4Dimid");
        let bare =
            matches!(attributes.get("NAME"), Some(Value::Text(name)) if name.starts_with(BARE_DIMENSION));
        if bare || matches!(dataset.dtype(), Datatype::String { .. } | Datatype::VarLen { .. }) {
            return;
        }
        let names = dimension_names(&dataset, scales, offset_size);
        let name = |d: usize| names.get(d).cloned().unwrap_or_default();
        let number = number_type(dataset.dtype());
        let fill = number.zip(dataset.fill_value().and_then(|fill| fill.value.as_deref())).map(|((sample_type, endian), bytes)| {
            with_sample_type!(sample_type, T => AnySample::new(<T as Sample>::from_bits(endian.unsigned(bytes))))
        });
        self.entries.push(Entry {
            dimensions: dataset.shape().iter().enumerate().map(|(d, &len)| (name(d), len as usize)).collect(),
            sample_type: number
                .map(|number| number.0)
                .ok_or_else(|| format!("the compound or opaque type of `{path}`")),
            prefilled: fill.is_some_and(|fill| Some(fill) == default_fill(fill.sample_type())),
            name: path,
            attributes,
        });
        self.datasets.push(dataset);
    }
}

/// Every data set under `root` by its path. Links may form cycles, so a group is entered once.
fn walk(root: Group) -> Result<Vec<(String, Dataset)>> {
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(String::new(), root)]);
    while let Some((prefix, group)) = pending.pop() {
        if !seen.insert(group.address()) {
            continue;
        }
        let (groups, datasets) = group.members()?;
        found.extend(datasets.into_iter().map(|dataset| (format!("{prefix}{}", dataset.name()), dataset)));
        pending.extend(groups.into_iter().rev().map(|group| (format!("{prefix}{}/", group.name()), group)));
    }
    Ok(found)
}

/// The names of the scales that are attached to the dimensions, or else their labels.
fn dimension_names(dataset: &Dataset, scales: &HashMap<u64, String>, offset_size: u8) -> Vec<String> {
    if dataset
        .attribute("CLASS")
        .and_then(|class| class.read_string())
        .is_ok_and(|class| class == "DIMENSION_SCALE")
    {
        return scales.get(&dataset.address()).into_iter().cloned().collect();
    }
    let labels =
        dataset.attribute("DIMENSION_LABELS").and_then(|labels| labels.read_strings()).unwrap_or_default();
    let list = dataset.attribute("DIMENSION_LIST").map(|list| list.raw_data).unwrap_or_default();
    let scale = |d: usize| {
        let reference = list.chunks_exact(dataset.vlen_reference_size()).nth(d)?;
        let target = dataset.resolve_vlen_reference_bytes(reference, offset_size.into()).ok()?;
        scales.get(&hdf5_reader::reference::resolve_object_reference(&target, offset_size).ok()?)
    };
    (0..dataset.ndim()).map(|d| scale(d).or(labels.get(d)).cloned().unwrap_or_default()).collect()
}

fn attributes(list: &[Attribute]) -> Attributes {
    let value = |attribute: &Attribute| {
        let Some((sample_type, endian)) = number_type(&attribute.datatype) else {
            return Some(Value::Text(attribute.read_strings().ok()?.join("\n")));
        };
        let bits = attribute.raw_data.chunks_exact(sample_type.size()).map(|bytes| endian.unsigned(bytes));
        let float =
            |bits| with_sample_type!(sample_type, T => Sample::to_f64(<T as Sample>::from_bits(bits)));
        Some(match (sample_type.is_float(), sample_type.size()) {
            (true, _) => Value::Floats(bits.map(float).collect()),
            (_, 8) => Value::Integers(
                bits.map(|b| if float(b) < 0.0 { (b as i64).into() } else { b.into() }).collect(),
            ),
            _ => Value::Integers(bits.map(|bits| float(bits) as i128).collect()),
        })
    };
    list.iter().filter_map(|attribute| Some((attribute.name.clone(), value(attribute)?))).collect()
}
