//! VTK's regular and rectilinear grids, in its XML and legacy formats, and ParaView's collections of them.

mod encoded;
mod legacy;
mod xml;

pub(super) use legacy::open as open_legacy;
pub(super) use xml::open as open_xml;

use crate::array::{Array, read_line};
use crate::bytes::DataFile;
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::options::Role;
use crate::variable::{Dimension, Variable, VariableSummary, choose, shape_of};
use crate::xml::Element;
use spt_core::{Axis, Coordinates, SampleType, VolumeInfo};
use std::path::{Path, PathBuf};

/// Arrays that VTK adds for its own use.
const BOOKKEEPING: [&str; 3] = ["vtkGhostType", "vtkGhostLevels", "vtkValidPointMask"];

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
type Samples<'a> = Box<dyn Fn(SampleType, &[usize]) -> Result<Box<dyn Array>> + 'a>;

/// An array of a file, whose samples have not been looked at.
struct Field<'a> {
    name: String,
    sample_type: Result<SampleType, String>,
    components: usize,
    component_names: Vec<&'a str>,
    on_cells: bool,
    colour: Option<bool>,
    samples: Samples<'a>,
}

impl Field<'_> {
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

/// Where the points of a grid are. Triples are in the order x, y, z.
enum Geometry {
    /// The first point, and the vector to the next along each axis.
    Regular([f64; 3], [[f64; 3]; 3]),
    Rectilinear([Vec<f64>; 3]),
}

impl Geometry {
    /// `direction` has the axes as its columns, and point `first` of each is the grid's first.
    fn regular(origin: &[f64], spacing: &[f64], direction: &[f64], first: [f64; 3]) -> Self {
        let steps = std::array::from_fn(|a| std::array::from_fn(|row| direction[3 * row + a] * spacing[a]));
        Self::Regular(moved([origin[0], origin[1], origin[2]], steps, first), steps)
    }
}

fn moved(point: [f64; 3], steps: [[f64; 3]; 3], by: [f64; 3]) -> [f64; 3] {
    std::array::from_fn(|row| point[row] + (0..3).map(|a| by[a] * steps[a][row]).sum::<f64>())
}

const IDENTITY: [f64; 9] = [1., 0., 0., 0., 1., 0., 0., 0., 1.];

/// What the XML and the legacy format both describe.
struct Grid<'a> {
    /// Along x, y and z.
    points: [usize; 3],
    geometry: Geometry,
    fields: Vec<Field<'a>>,
    time: Option<f64>,
}

impl Grid<'_> {
    fn dimensions(&self, field: &Field<'_>) -> Vec<Dimension> {
        let len = |points: usize| if field.on_cells && points > 1 { points - 1 } else { points };
        let space = (0..3).map(|a| Dimension::new(Role::SPACE[a], len(self.points[2 - a])));
        space
            .chain((field.components != 1).then(|| Dimension::new(Role::Channel, field.components)))
            .collect()
    }

    fn variable(mut self, wanted: Option<&str>) -> Result<Variable> {
        self.fields
            .retain(|field| wanted == Some(&field.name) || !BOOKKEEPING.contains(&field.name.as_str()));
        let summary = |field: &Field<'_>| {
            // Points and cells may each have an array of the same name.
            let twin =
                field.on_cells && self.fields.iter().any(|other| other.name == field.name && !other.on_cells);
            let named = |d: Dimension| (d.role.map(|role| role.to_string()).unwrap_or_default(), d.len);
            let name = if twin { format!("cells/{}", field.name) } else { field.name.clone() };
            VariableSummary { name, dimensions: self.dimensions(field).into_iter().map(named).collect() }
        };
        let offered: Vec<_> = self.fields.iter().map(summary).collect();
        let choice = choose(&offered, wanted)?;
        let (field, dimensions) = (&self.fields[choice], self.dimensions(&self.fields[choice]));
        let (sample_type, array) = field.open(&shape_of(&dimensions))?;
        let mut variable = Variable::boxed(dimensions, sample_type, array).chosen(offered, choice);
        (variable.channels[0].name, variable.colour) = (field.name.clone(), field.colour);
        if field.component_names.len() == field.components {
            variable.name_channels(field.component_names.iter().copied());
        }
        variable.instant = self.time.map(|time| axis(vec![time]));
        let centred = self.points.map(|points| field.on_cells && points > 1);
        match self.geometry {
            Geometry::Regular(origin, mut steps) => {
                let origin = moved(origin, steps, centred.map(|centred| f64::from(centred) / 2.0));
                // A flat grid may have no thickness.
                for a in (0..3).filter(|&a| self.points[a] == 1) {
                    steps[a][a] += f64::from(steps[a] == [0.0; 3]);
                }
                variable.place(origin, steps, "");
            }
            Geometry::Rectilinear(positions) => {
                for (a, points) in positions.into_iter().enumerate() {
                    let centres = || points.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
                    variable.dimensions[2 - a].axis = axis(if centred[a] { centres() } else { points });
                }
            }
        }
        Ok(variable)
    }
}

fn axis(positions: Vec<f64>) -> Axis {
    let mut axis = Axis::default();
    axis.coordinates = Coordinates::Listed(positions);
    axis
}
