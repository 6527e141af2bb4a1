//! openPMD's Cartesian meshes: `data/ITERATION/meshes/RECORD`, in SI units.

use super::attributes::Tags;
use super::dataset::piece_of;
use super::file::{File, Group, Object};
use super::members::{note_of_gaps, stack, time_dimension};
use crate::array::{Array, Chunk, Chunked};
use crate::fault::{Fault, Result, invalid, unsupported};
use crate::options::Role;
use crate::text::joined;
use crate::variable::{Dimension, Variable, VariableSummary, choose};
use spt_core::{Channel, Sample, SampleType, with_sample_type};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

/// A scalar record, or one component of a vector.
#[derive(Clone)]
struct Component {
    /// From the group of meshes, as `rho` or `E/x`.
    name: String,
    shape: Vec<usize>,
    samples: Samples,
    unit_si: f64,
    /// Where in its cell a sample is, from 0 to 1 along each axis.
    position: Vec<f64>,
}

#[derive(Clone)]
enum Samples {
    Stored { sample_type: Result<SampleType, String>, file: PathBuf },
    Constant(f64),
}

struct Series {
    file: Arc<File>,
    /// The groups of the iterations in `data`, in order.
    iterations: Vec<String>,
    meshes: String,
}

pub(super) fn open(file: &Arc<File>, wanted: Option<&str>) -> Result<Variable> {
    let root = file.root()?;
    let mut iterations = root.names_in("data")?;
    iterations.retain(|name| name.parse::<u64>().is_ok());
    iterations.sort_by_key(|name| name.parse::<u64>().ok());
    let meshes = root.tags()?.text("meshesPath").trim_matches('/').to_owned();
    // The whole path of a record picks one iteration too.
    let mut wanted = wanted.map(|wanted| wanted.trim_matches('/'));
    if let Some((iteration, rest)) = wanted.and_then(|path| path.strip_prefix("data/")?.split_once('/')) {
        iterations.retain(|name| iteration == "{t}" || name == iteration);
        wanted = Some(rest.strip_prefix(&meshes).unwrap_or(rest).trim_start_matches('/'));
    }
    let series = Series { file: file.clone(), iterations, meshes };
    let offered = series.offered(wanted)?;
    let choice = choose(&offered, wanted)?;
    let mut variable = series.variable(&offered[choice].name)?.chosen(offered, choice);
    variable.findings.may_be_vector = true;
    variable.findings.format = "openPMD";
    Ok(variable)
}

impl Series {
    fn meshes(&self, iteration: &str) -> Result<Option<Group>> {
        let path = format!("data/{iteration}/{}", self.meshes);
        if self.meshes.is_empty() { Ok(None) } else { self.file.root()?.group(&path) }
    }

    /// The records of all iterations. Components are offered singly if they differ in shape, or one is `wanted`.
    fn offered(&self, wanted: Option<&str>) -> Result<Vec<VariableSummary>> {
        let mut offered = Vec::new();
        let mut seen = BTreeSet::new();
        for iteration in &self.iterations {
            let Some(meshes) = self.meshes(iteration)? else { continue };
            for record in meshes.names()?.into_iter().filter(|record| seen.insert(record.clone())) {
                let parts = components(&meshes, &record)?;
                let Some(first) = parts.first().filter(|first| first.shape.len() >= 2) else { continue };
                let labels = axis_labels(&meshes.tags_of(&record)?, first.shape.len());
                let summary = |name: &str, shape: &[usize]| VariableSummary {
                    name: name.to_owned(),
                    dimensions: (0..shape.len())
                        .map(|d| (labels.get(d).cloned().unwrap_or_default(), shape[d]))
                        .collect(),
                };
                if parts.iter().any(|part| part.shape != first.shape || Some(&*part.name) == wanted) {
                    offered.extend(parts.iter().map(|part| summary(&part.name, &part.shape)));
                } else {
                    let mut whole = summary(&record, &first.shape);
                    whole.dimensions.extend((parts.len() > 1).then(|| ("c".to_owned(), parts.len())));
                    offered.push(whole);
                }
            }
        }
        Ok(offered)
    }

    fn variable(self, name: &str) -> Result<Variable> {
        let record = name.split('/').next().unwrap_or(name);
        let mut steps = Vec::new();
        let mut times = Vec::new();
        let mut files = BTreeSet::new();
        let mut first: Option<(Vec<Component>, Tags)> = None;
        let mut stored_type = None;
        let mut moves = false;
        for iteration in &self.iterations {
            let Some(meshes) = self.meshes(iteration)? else { continue };
            let parts = components(&meshes, name)?;
            if parts.is_empty() {
                continue;
            }
            let tags = meshes.tags_of(record)?;
            let clock = self.file.root()?.tags_of(&format!("data/{iteration}"))?;
            let time = clock.number("time").map(|time| time + tags.number("timeOffset").unwrap_or(0.0));
            times.push(time.map(|time| time * clock.number("timeUnitSI").unwrap_or(1.0)));
            steps.push(iteration.clone());
            for part in &parts {
                let Samples::Stored { sample_type, file } = &part.samples else { continue };
                let sample_type = sample_type.clone().map_err(Fault::Unsupported)?;
                if *stored_type.get_or_insert(sample_type) != sample_type {
                    return Err(invalid!(
                        "`{}` has another type in iteration {iteration} than `{name}` began with",
                        part.name
                    ));
                }
                files.insert(file.clone());
            }
            match &first {
                None => first = Some((parts, tags)),
                Some((model, model_tags)) => {
                    let outline = |part: &Component| (part.name.clone(), part.shape.clone(), part.unit_si);
                    if !parts.iter().map(outline).eq(model.iter().map(outline)) {
                        return Err(invalid!(
                            "`{name}` has another shape, components or unitSI in iteration {iteration} than in {}; \
                             --var data/{iteration}/{}/{name} reads one iteration",
                            steps[0],
                            self.meshes
                        ));
                    }
                    let placing = ["gridSpacing", "gridGlobalOffset", "gridUnitSI"];
                    moves |= placing.iter().any(|name| tags.numbers(name) != model_tags.numbers(name));
                }
            }
        }
        let (parts, tags) = first.ok_or_else(|| invalid!("it has no mesh `{name}`"))?;
        let sample_type = stored_type.unwrap_or(SampleType::F64);

        let array = self.array(&steps[0], &parts[0].name, sample_type)?;
        let mut variable = Variable::boxed(dimensions(&tags, &parts)?, sample_type, array);
        variable.channels = parts.iter().map(|part| channel(part, &tags)).collect();
        variable.colour = Some(false);
        variable.findings.files = files.into_iter().collect();
        let left_out = self.iterations.len() - steps.len();
        variable.findings.notes.extend(note_of_gaps(left_out, self.iterations.len(), &format!("`{name}`")));
        if moves {
            variable.note("its grid moves with time; that of the first step is used");
        }
        if parts.iter().any(|part| part.position != parts[0].position) {
            let example = &parts[0].name;
            variable.note(format!("its components are staggered, and are shown at their mean position; --var {example} has its own"));
        }
        let outer = vec![time_dimension(times, "s"), Dimension::new(Role::Channel, parts.len())];
        let open =
            move |n: usize| self.array(&steps[n / parts.len()], &parts[n % parts.len()].name, sample_type);
        stack(&mut variable, outer, open)?;
        Ok(variable)
    }

    fn array(&self, iteration: &str, name: &str, sample_type: SampleType) -> Result<Box<dyn Array>> {
        let path = format!("data/{iteration}/{}/{name}", self.meshes);
        let Some(Component { samples: Samples::Constant(value), shape, .. }) =
            component(&self.file.root()?, &path)?
        else {
            return self.file.dataset(&path)?.array();
        };
        let sample =
            with_sample_type!(sample_type, T => bytemuck::bytes_of(&<T as Sample>::from_f64(value)).to_vec());
        let piece = piece_of(&shape);
        let chunk = piece.clone();
        let decode = move |_: &[usize]| {
            Ok(Chunk { bytes: sample.repeat(piece.iter().product()), shape: piece.clone() })
        };
        Ok(Box::new(Chunked::new((self.file.data().path(), path), &shape, &chunk, sample_type, 1, decode)?))
    }
}

/// The data set at `name`, or the group that stands for a constant one.
fn component(meshes: &Group, name: &str) -> Result<Option<Component>> {
    let tags = meshes.tags_of(name)?;
    let (shape, samples) = match (meshes.find(name)?, &tags.numbers("value")[..]) {
        (Some(Object::Dataset(dataset)), _) => (
            dataset.shape(),
            Samples::Stored { sample_type: dataset.sample_type(), file: dataset.file().to_owned() },
        ),
        (_, &[value]) => {
            (tags.numbers("shape").iter().map(|&len| len as usize).collect(), Samples::Constant(value))
        }
        _ => return Ok(None),
    };
    let unit_si = tags.number("unitSI").unwrap_or(1.0);
    Ok(Some(Component { name: name.to_owned(), shape, samples, unit_si, position: tags.numbers("position") }))
}

fn components(meshes: &Group, name: &str) -> Result<Vec<Component>> {
    if let Some(scalar) = component(meshes, name)? {
        return Ok(vec![scalar]);
    }
    let mut names = meshes.names_in(name)?;
    names.sort();
    names.iter().filter_map(|part| component(meshes, &format!("{name}/{part}")).transpose()).collect()
}

/// A list with an entry for each axis, slowest first. Fortran codes write theirs fastest first.
fn slowest_first<T>(tags: &Tags, mut list: Vec<T>) -> Vec<T> {
    if tags.text("dataOrder") == "F" {
        list.reverse();
    }
    list
}

fn axis_labels(tags: &Tags, rank: usize) -> Vec<String> {
    let text = tags.text("axisLabels");
    let labels = match text.lines().count() == rank {
        true => text.lines().map(|label| label.trim().to_owned()).collect(),
        // An array of single letters reads as one text.
        false => text.chars().map(String::from).collect(),
    };
    slowest_first(tags, labels)
}

fn dimensions(tags: &Tags, parts: &[Component]) -> Result<Vec<Dimension>> {
    let geometry = tags.text("geometry");
    if !["", "cartesian"].contains(&geometry) {
        return Err(unsupported!("openPMD's geometry `{geometry}`"));
    }
    let shape = &parts[0].shape;
    let rank = shape.len();
    let labels = axis_labels(tags, rank);
    if labels.len() != rank {
        return Err(invalid!("`{}` has {rank} dimensions, but its axisLabels are {labels:?}", parts[0].name));
    }
    let listed = |name: &str, default: f64| {
        Ok::<_, Fault>(slowest_first(tags, tags.numbers_or(name, &vec![default; rank])?))
    };
    let spacing = listed("gridSpacing", 1.0)?;
    let offset = listed("gridGlobalOffset", 0.0)?;
    let unit =
        tags.number("gridUnitSI").map_or_else(|| listed("gridUnitSI", 1.0), |unit| Ok(vec![unit; rank]))?;
    let mean =
        |d: usize| parts.iter().filter_map(|part| part.position.get(d)).sum::<f64>() / parts.len() as f64;
    let position = slowest_first(tags, (0..rank).map(mean).collect());
    let dimension = |d: usize| {
        let role =
            labels[d].parse().ok().and_then(Role::from_letter).filter(|role| role.space_axis().is_some());
        let mut dimension = Dimension { role, ..Dimension::unnamed(shape[d]) };
        dimension.axis.name.clone_from(&labels[d]);
        dimension.space((offset[d] + position[d] * spacing[d]) * unit[d], spacing[d] * unit[d], "m");
        dimension
    };
    Ok((0..rank).map(dimension).collect())
}

fn channel(part: &Component, tags: &Tags) -> Channel {
    const BASE_UNITS: [&str; 7] = ["m", "kg", "s", "A", "K", "mol", "cd"];
    let powers = BASE_UNITS.into_iter().zip(tags.numbers("unitDimension")).filter(|(_, power)| *power != 0.0);
    let factors =
        powers.map(|(unit, power)| if power == 1.0 { unit.to_owned() } else { format!("{unit}{power}") });
    let mut channel = Channel::default();
    channel.name.clone_from(&part.name);
    channel.scale = part.unit_si;
    channel.units = match joined(factors, " ").as_str() {
        "m kg s-3 A-1" => "V m-1",
        "kg s-2 A-1" => "T",
        "m-3 s A" => "C m-3",
        other => other,
    }
    .to_owned();
    channel
}
