//! VTK's regular and rectilinear grids, in its XML and legacy formats, and ParaView's collections of them.

mod encoded;
mod legacy;
mod mosaic;
mod pieces;
mod xml;

pub(super) use legacy::open as open_legacy;
pub(crate) use xml::CARRIED;
pub(super) use xml::open as open_xml;

use crate::array::{Array, read_line};
use crate::bytes::DataFile;
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::flagged::{Flag, Flags, hide};
use crate::formats::lattice::{Geometry, IDENTITY, Sites};
use crate::variable::{Dimension, Variable, VariableSummary, choose, shape_of};
use crate::xml::Element;
use spt_core::{Axis, Coordinates, SampleType, VolumeInfo};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Arrays that VTK adds for its own use.
const BOOKKEEPING: [&str; 3] = ["vtkGhostType", "vtkGhostLevels", "vtkValidPointMask"];

/// What VTK, and VisIt, call the field data that is the time of a file.
const TIME_NAMES: [&str; 2] = ["TimeValue", "TIME"];

/// The name of a type in the XML formats.
pub(crate) fn type_name(sample_type: SampleType) -> String {
    sample_type.name().replace("int", "Int").replace('u', "U").replace('f', "F")
}

/// The times and files of a `.pvd`, in the order of time.
pub(crate) fn read_collection(path: &Path) -> Result<Vec<(f64, PathBuf)>> {
    let file = DataFile::open(path)?;
    let root = Element::parse(file.reader(0), "")?;
    let step = |(index, set): (usize, &Element)| {
        let time = set.get("timestep").filter(|time| !time.is_empty());
        let time = time.map_or(Ok(index as f64), |time| crate::text::number("timestep", time))?;
        Ok((time, file.sibling(&set.require("file")?.replace('\\', "/"))))
    };
    let mut steps =
        root.child("Collection")?.all("DataSet").enumerate().map(step).collect::<Result<Vec<_>>>()?;
    steps.sort_by(|a, b| a.0.total_cmp(&b.0));
    steps.dedup();
    match steps.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(unsupported!("a collection with several parts at time {}", pair[0].0)),
        None if steps.is_empty() => Err(invalid!("the collection is empty")),
        None => Ok(steps),
    }
}

/// Opens the samples of an array, given their type and shape.
type Samples = Box<dyn Fn(SampleType, &[usize]) -> Result<Box<dyn Array>> + Send + Sync>;

/// An array of a file, whose samples have not been looked at.
struct Field {
    name: String,
    units: String,
    sample_type: Result<SampleType, String>,
    components: usize,
    component_names: Vec<String>,
    on_cells: bool,
    colour: Option<bool>,
    samples: Samples,
}

impl Field {
    fn open(&self, shape: &[usize]) -> Result<(SampleType, Box<dyn Array>)> {
        let sample_type = self.sample_type.clone().map_err(Fault::Unsupported)?;
        Ok((sample_type, (self.samples)(sample_type, shape)?))
    }

    fn values(&self, len: usize) -> Result<Vec<f64>> {
        if len > VolumeInfo::MAX_AXIS {
            return Err(invalid!("an axis of {len} samples is beyond the limit of {}", VolumeInfo::MAX_AXIS));
        }
        let (sample_type, array) = self.open(&[len])?;
        read_line(&*array, sample_type, 1, len)
    }
}

/// What the XML and the legacy format both describe.
struct Grid {
    /// Along x, y and z.
    points: [usize; 3],
    /// The index of its first point, among those of a larger grid.
    first: [i64; 3],
    geometry: Geometry,
    fields: Vec<Field>,
    time: Option<f64>,
    attributes: BTreeMap<String, String>,
}

/// What stands between the name of an array and that of one of its own attributes.
const OF_ARRAY: char = '\0';

impl Grid {
    fn sites(&self, field: &Field) -> Sites {
        Sites { points: self.points, on_cells: field.on_cells }
    }

    /// Makes the samples of `variable`, which is `field`, missing where VTK's masks say that they are.
    fn apply_masks(field: &Field, masks: &[Field], mut variable: Variable) -> Result<Variable> {
        let is_for_it = |mask: &&Field| mask.on_cells == field.on_cells && mask.components == 1;
        for mask in masks.iter().filter(is_for_it).filter(|_| !BOOKKEEPING.contains(&field.name.as_str())) {
            let Some(meaning) = Flag::named(&mask.name, mask.on_cells) else { continue };
            let (sample_type, flags) = mask.open(&shape_of(&variable.dimensions)[..3])?;
            variable = hide(variable, Flags { array: flags, sample_type, rank: 3, meaning })?;
        }
        Ok(variable)
    }

    fn variable(mut self, wanted: Option<&str>) -> Result<Variable> {
        let is_mask =
            |field: &mut Field| wanted != Some(&field.name) && BOOKKEEPING.contains(&field.name.as_str());
        let masks: Vec<Field> = self.fields.extract_if(.., is_mask).collect();
        let summary = |field: &Field| {
            // Points and cells may each have an array of the same name.
            let twin =
                field.on_cells && self.fields.iter().any(|other| other.name == field.name && !other.on_cells);
            let named = |d: Dimension| (d.role.map(|role| role.to_string()).unwrap_or_default(), d.len);
            let name = if twin { format!("cells/{}", field.name) } else { field.name.clone() };
            VariableSummary {
                name,
                dimensions: self.sites(field).dimensions(field.components).into_iter().map(named).collect(),
            }
        };
        let offered: Vec<_> = self.fields.iter().map(summary).collect();
        let choice = choose(&offered, wanted)?;
        let field = &self.fields[choice];
        let sites = self.sites(field);
        let dimensions = sites.dimensions(field.components);
        let (sample_type, array) = field.open(&shape_of(&dimensions))?;
        let variable = Variable::boxed(dimensions, sample_type, array).chosen(offered, choice);
        let mut variable = Self::apply_masks(field, &masks, variable)?;
        variable.channels[0].name.clone_from(&field.name);
        variable.channels[0].units.clone_from(&field.units);
        if field.component_names.len() == field.components {
            variable.name_channels(field.component_names.iter().map(String::as_str));
        }
        // Bytes that had to become wider are no colours any more.
        variable.colour = if variable.sample_type == sample_type { field.colour } else { Some(false) };
        // Our exports put unrelated channels in an array of this name.
        variable.findings.may_be_vector = field.name != "values";
        let own = |(key, text): (String, String)| match key.split_once(OF_ARRAY) {
            Some((array, key)) => (array == field.name).then(|| (key.into(), text)),
            None => Some((key, text)),
        };
        variable.attributes = self.attributes.into_iter().filter_map(own).collect();
        variable.instant = self.time.map(|time| axis(vec![time]));
        sites.place(&mut variable, self.geometry);
        Ok(variable)
    }
}

fn axis(positions: Vec<f64>) -> Axis {
    let mut axis = Axis::default();
    axis.coordinates = Coordinates::Listed(positions);
    axis
}
