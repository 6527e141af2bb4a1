//! VTKHDF image data, with any steps.

use super::file::File;
use super::members::{stack, time_dimension};
use super::view::{Slab, View};
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::flagged::{Flag, Flags, hide};
use crate::formats::lattice::{Geometry, IDENTITY, Sites};
use crate::variable::{Variable, VariableSummary, choose};
use std::sync::Arc;

/// An array of `PointData` or `CellData`.
struct Field {
    name: String,
    path: String,
    sites: Sites,
    components: usize,
    /// If there are steps, the array has a first dimension, and this is the index of each step along it.
    layers: Option<Vec<usize>>,
}

pub(super) fn open(file: &Arc<File>, wanted: Option<&str>) -> Result<Variable> {
    let root = file.root()?;
    let tags = root.tags_of("VTKHDF")?;
    match (tags.text("Type"), tags.has("WholeExtent")) {
        ("ImageData" | "", true) => {}
        ("ImageData", false) => return Err(invalid!("its image has no WholeExtent")),
        ("", false) => return Err(unsupported!("VTKHDF's UnstructuredGrid")),
        (other, _) => return Err(unsupported!("VTKHDF's {other}")),
    }
    let extent = tags.numbers_or("WholeExtent", &[0.0; 6])?;
    let points = [0, 2, 4].map(|a| (extent[a + 1] - extent[a] + 1.0) as usize);
    let geometry = Geometry::regular(
        &tags.numbers_or("Origin", &[0.0; 3])?,
        &tags.numbers_or("Spacing", &[1.0; 3])?,
        &tags.numbers_or("Direction", &IDENTITY)?,
        [0, 2, 4].map(|a| extent[a]),
    );
    let mut times = root.dataset("VTKHDF/Steps/Values")?.map_or(Ok(Vec::new()), |values| values.values())?;
    root.tags_of("VTKHDF/Steps")?.number("NSteps").inspect(|&count| times.truncate(count as usize));

    let mut fields = Vec::new();
    for (group, on_cells) in [("PointData", false), ("CellData", true)] {
        for name in root.names_in(&format!("VTKHDF/{group}"))? {
            fields.push(Field::read(file, group, name, Sites { points, on_cells }, times.len())?);
        }
    }
    // VTK's own arrays are offered only to those who ask.
    let is_wanted = |field: &Field| wanted.is_some_and(|wanted| wanted == field.name || wanted == field.path);
    let (mut fields, flags): (Vec<_>, Vec<_>) = fields.into_iter().partition(|field| {
        is_wanted(field) || !["vtkGhostType", "vtkGhostLevels", "vtkValidPointMask"].contains(&&*field.name)
    });
    let offered: Vec<_> = fields.iter().map(|field| field.summary(&fields)).collect();
    let by_path = fields.iter().position(|field| Some(&*field.path) == wanted);
    let choice = by_path.map_or_else(|| choose(&offered, wanted), Ok)?;
    let field = fields.swap_remove(choice);

    let sites = field.sites;
    let is_mask = Flag::named(&field.name, sites.on_cells).is_some();
    let mut variable = field.at_all_steps(file, &times, Some(geometry))?.chosen(offered, choice);
    variable.findings.may_be_vector = true;
    variable.findings.format = "VTKHDF";
    let is_for_it = |mask: &Field| mask.sites.on_cells == sites.on_cells && mask.components == 1 && !is_mask;
    for mask in flags.into_iter().filter(is_for_it) {
        let Some(meaning) = Flag::named(&mask.name, sites.on_cells) else { continue };
        let Variable { array, sample_type, dimensions, .. } = mask.at_all_steps(file, &times, None)?;
        variable = hide(variable, Flags { array, sample_type, rank: dimensions.len(), meaning })?;
    }
    Ok(variable)
}

impl Field {
    fn read(file: &File, group: &str, name: String, sites: Sites, steps: usize) -> Result<Self> {
        let path = format!("VTKHDF/{group}/{name}");
        let shape = file.dataset(&path)?.shape();
        let offsets = format!("VTKHDF/Steps/{group}Offsets/{name}");
        // Steps in which an array does not change may share a layer.
        let layers = match file.root()?.dataset(&offsets)? {
            Some(list) => list.values()?.into_iter().map(|layer| layer as usize).collect(),
            None => (0..steps).collect::<Vec<_>>(),
        };
        if layers.len() < steps {
            return Err(invalid!("`{offsets}` has {} offsets for {steps} steps", layers.len()));
        }
        let components = sites.components(shape.get(steps.min(1)..).unwrap_or_default());
        Ok(Self { name, path, sites, components, layers: (steps > 0).then(|| layers[..steps].to_vec()) })
    }

    fn summary(&self, all: &[Self]) -> VariableSummary {
        // Points and cells may each have an array of the same name.
        let has_twin =
            self.sites.on_cells && all.iter().any(|other| other.name == self.name && !other.sites.on_cells);
        let steps = self.layers.iter().map(|layers| ("t".to_owned(), layers.len()));
        let others = self
            .sites
            .dimensions(self.components)
            .into_iter()
            .filter_map(|d| Some((d.role?.to_string(), d.len)));
        VariableSummary {
            name: if has_twin { format!("cells/{}", self.name) } else { self.name.clone() },
            dimensions: steps.chain(others).collect(),
        }
    }

    fn at_all_steps(self, file: &Arc<File>, times: &[f64], geometry: Option<Geometry>) -> Result<Variable> {
        let mut variable = self.at_step(file, 0)?;
        variable.channels[0].name.clone_from(&self.name);
        variable.findings.files.push(file.dataset(&self.path)?.file().to_owned());
        if let Some(geometry) = geometry {
            self.sites.place(&mut variable, geometry);
        }
        if !times.is_empty() {
            self.at_step(file, times.len() - 1)?;
            let file = file.clone();
            let time = time_dimension(times.iter().copied().map(Some), "");
            stack(&mut variable, vec![time], move |step| Ok(self.at_step(&file, step)?.array))?;
        }
        Ok(variable)
    }

    fn at_step(&self, file: &File, step: usize) -> Result<Variable> {
        let dataset = file.dataset(&self.path)?;
        let whole = dataset.shape();
        let slab =
            self.layers.as_ref().map_or(Slab::corner(&whole), |layers| Slab::layer(&whole, layers[step]));
        let sample_type = dataset.sample_type().map_err(Fault::Unsupported)?;
        self.sites.field(self.components, sample_type, |shape| {
            Ok(Box::new(View::slab(dataset.array()?, &whole, &slab, shape)?))
        })
    }
}
