//! An array as its file describes it, before its dimensions have become the axes of a volume.

use crate::array::Array;
use crate::axes::role_of_name;
use crate::cf::VerticalFormula;
use crate::fault::{Result, invalid};
use crate::mask::Mask;
use crate::options::{InputOptions, Role};
use crate::series_files::SeriesFiles;
use crate::text::joined;
use spt_core::{AnySample, Axis, Channel, Coordinates, SampleType, VolumeInfo};
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

/// What our exports call the channels of a colour, in formats that have no other way to mark one.
pub(crate) const COLOUR_NAMES: [&str; 4] = ["red", "green", "blue", "alpha"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Dimension {
    pub len: usize,
    /// What the file says that it is.
    pub role: Option<Role>,
    pub axis: Axis,
}

impl Dimension {
    pub fn unnamed(len: usize) -> Self {
        Self { len, ..Self::default() }
    }

    pub fn new(role: Role, len: usize) -> Self {
        Self { len, role: Some(role), ..Self::default() }
    }

    /// Gives it even coordinates, unless `step` is one of the ways in which files say "unknown".
    pub fn space(&mut self, origin: f64, step: f64, units: &str) {
        if step.is_finite() && step != 0.0 {
            self.axis.coordinates =
                Coordinates::Even { origin: if origin.is_finite() { origin } else { 0.0 }, step };
            self.axis.units = units.to_owned();
        }
    }
}

pub(crate) fn shape_of(dimensions: &[Dimension]) -> Vec<usize> {
    dimensions.iter().map(|dimension| dimension.len).collect()
}

/// What reading a file found out, beyond the volume itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    pub format: &'static str,
    /// The name of the variable that is read, and all that the file offers.
    pub variable: Option<String>,
    pub offered: Vec<VariableSummary>,
    /// The file's other variables, such as coordinates and coefficients.
    pub lesser: Vec<VariableSummary>,
    pub vertical: Option<VerticalFormula>,
    /// Whether its channels are the components of a vector, if they are two or three.
    pub may_be_vector: bool,
    /// What the file's axes were taken for, slowest first.
    pub axes: String,
    pub notes: Vec<String>,
    /// The files that are read, until they are handed over to `series`.
    pub files: Vec<PathBuf>,
    /// The files of a whole input, which may be a series of one.
    pub series: Option<Arc<SeriesFiles>>,
    /// Whether a single slice is a state at some time, such as a map, so that many of them are steps.
    pub is_snapshot: bool,
}

impl Findings {
    /// Every file of an input.
    pub fn all_files(&self) -> &[PathBuf] {
        self.series.as_ref().map_or(&self.files, |series| series.all())
    }

    /// The first step of the files that hold `step`, and those files.
    pub fn files_of_step(&self, step: usize) -> (usize, &[PathBuf]) {
        self.series.as_ref().map_or((0, &self.files), |series| series.of_step(step))
    }
}

/// What a format's reader returns.
pub(crate) struct Variable {
    /// Slowest first.
    pub dimensions: Vec<Dimension>,
    pub sample_type: SampleType,
    pub array: Box<dyn Array>,
    /// One for each channel. If there are too few, the first stands for all.
    pub channels: Vec<Channel>,
    /// Whether the channels are colour, if the file says.
    pub colour: Option<bool>,
    /// Whether its slices are pictures, whose rows run from the top down.
    pub first_row_on_top: bool,
    pub mask: Option<Mask>,
    /// The time of a file that has no dimension of time.
    pub instant: Option<Axis>,
    /// The z of a file that has no dimension along it.
    pub elevation: Option<Axis>,
    pub calendar: String,
    pub affine: [[f64; 4]; 3],
    pub attributes: BTreeMap<String, String>,
    /// Smaller copies that the file holds, finest first.
    pub levels: Vec<Variable>,
    pub findings: Findings,
}

impl Variable {
    pub fn new(dimensions: Vec<Dimension>, sample_type: SampleType, array: impl Array + 'static) -> Self {
        Self::boxed(dimensions, sample_type, Box::new(array))
    }

    pub fn boxed(dimensions: Vec<Dimension>, sample_type: SampleType, array: Box<dyn Array>) -> Self {
        Self {
            dimensions,
            sample_type,
            array,
            instant: None,
            elevation: None,
            channels: vec![Channel::default()],
            colour: None,
            first_row_on_top: false,
            mask: None,
            calendar: String::new(),
            affine: VolumeInfo::IDENTITY,
            attributes: BTreeMap::new(),
            levels: Vec::new(),
            findings: Findings::default(),
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.findings.notes.push(note.into());
    }

    /// Makes a channel like the first for each of `names`.
    pub fn name_channels<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        let named = |name: &str| {
            let mut channel = self.channels[0].clone();
            channel.name = name.to_owned();
            channel
        };
        self.channels = names.into_iter().map(named).collect();
    }

    /// Makes the stored `value` mean "missing", as well as what the file says does.
    pub fn also_missing(&mut self, value: f64) -> Result<()> {
        let sample = AnySample::nearest(self.sample_type, value);
        if !self.sample_type.is_float() && sample.to_f64() != value {
            return Err(invalid!("--fill {value} is not one of its {} values", self.sample_type));
        }
        match self.channels[0].fill {
            _ if value.is_nan() => {}
            None => self.channels.iter_mut().for_each(|channel| channel.fill = Some(sample)),
            Some(replacement) => {
                let blank = Mask { missing: Vec::new(), valid: [None; 2], replacement };
                self.mask.get_or_insert(blank).missing.push(sample);
            }
        }
        Ok(())
    }

    /// Records which of the variables of its file this is.
    pub fn chosen(mut self, offered: Vec<VariableSummary>, index: usize) -> Self {
        self.findings.variable = Some(offered[index].name.clone());
        self.findings.offered = offered;
        self
    }

    /// Puts the first sample at `origin`, with `steps` as the world vectors to the next along x, y and z.
    ///
    /// Their lengths become the coordinates, so the affine transform only turns, mirrors and shears.
    /// A step of no length is one that is not known.
    pub fn place(&mut self, origin: [f64; 3], steps: [[f64; 3]; 3], units: &str) {
        let lengths = steps.map(norm);
        let unit = |a: usize| std::array::from_fn(|b| f64::from(a == b));
        let mut directions: [[f64; 3]; 3] = std::array::from_fn(|a| {
            if lengths[a].is_normal() { steps[a].map(|v| v / lengths[a]) } else { unit(a) }
        });
        let len = |a: usize| {
            let mut dimensions = self.dimensions.iter();
            dimensions.find(|d| d.role == Some(Role::SPACE[2 - a])).map(|dimension| dimension.len)
        };
        // An axis that the file says nothing of stands upright on the others, as on a coronal slice.
        for a in (0..3).filter(|&a| !lengths[a].is_normal() || (len(a).is_none() && steps[a] == unit(a))) {
            let normal = cross(directions[(a + 1) % 3], directions[(a + 2) % 3]);
            if normal[a].abs() < norm(normal) * (1.0 - 1e-9) {
                directions[a] = normal.map(|v| v / norm(normal) + 0.0);
            }
        }
        let keeps_origin =
            |a: usize| lengths[a].is_normal() || origin[a] == 0.0 || len(a).is_none_or(|len| len == 1);
        let upright = (0..3).all(|a| directions[a] == unit(a) && keeps_origin(a));
        if upright && len(2).is_none() && origin[2] != 0.0 {
            let mut level = Axis::default();
            level.coordinates = Coordinates::Listed(vec![origin[2]]);
            level.units = units.to_owned();
            self.elevation = Some(level);
        }
        for dimension in &mut self.dimensions {
            if let Some(a) = dimension.role.and_then(Role::space_axis).map(|axis| 2 - axis) {
                dimension.space(if upright { origin[a] } else { 0.0 }, lengths[a], units);
                if upright && !lengths[a].is_normal() && origin[a] != 0.0 {
                    dimension.axis.coordinates = Coordinates::Listed(vec![origin[a]]);
                    dimension.axis.units = units.to_owned();
                }
            }
        }
        if !upright {
            self.affine =
                std::array::from_fn(|r| [directions[0][r], directions[1][r], directions[2][r], origin[r]]);
        }
    }
}

fn norm(vector: [f64; 3]) -> f64 {
    vector.iter().map(|v| v * v).sum::<f64>().sqrt()
}

pub(crate) fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    std::array::from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

/// One of the variables, data sets or images that a file offers. It prints as `name (time 4, y 90, x 180)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariableSummary {
    /// What selects it.
    pub name: String,
    /// The name, which may be empty, and the length of each dimension, slowest first.
    pub dimensions: Vec<(String, usize)>,
}

impl VariableSummary {
    /// Whether models give this name to a dimension that lies on the faces of their cells.
    pub fn is_staggered_dimension(name: &str) -> bool {
        const NAMES: &str = "xi_u eta_v xi_psi eta_psi s_w ilev slat slon xf yf zf xg yg xp1 yp1 zp1";
        name.ends_with("_stag") || NAMES.split(' ').any(|known| known.eq_ignore_ascii_case(name))
    }

    /// Its dimensions but for those of channels.
    fn grid(&self) -> Vec<&(String, usize)> {
        self.dimensions.iter().filter(|(name, _)| role_of_name(name) != Some(Role::Channel)).collect()
    }

    /// Whether the two have the same dimensions, whatever their components.
    pub fn shares_grid_with(&self, other: &Self) -> bool {
        self.grid() == other.grid()
    }

    /// The first of the variables that lie on a file's main grid: of the grids with the most dimensions, the one of
    /// cell centres that the most variables have.
    pub fn main(offered: &[Self]) -> Option<usize> {
        let grids: Vec<_> = offered.iter().map(Self::grid).collect();
        let mut counts = BTreeMap::new();
        grids.iter().for_each(|grid| *counts.entry(grid).or_insert(0) += 1);
        let merit = |&index: &usize| {
            let grid = &grids[index];
            let is_centred = !grid.iter().any(|(name, _)| Self::is_staggered_dimension(name));
            let size = grid.iter().fold(1usize, |size, (_, len)| size.saturating_mul(*len));
            // Where names do not tell, faces are one more than the cells between them.
            let has_cells = |cells: &&Vec<&(String, usize)>| {
                let is_near = |(own, cell): (&&(String, usize), &&(String, usize))| {
                    own.1 == cell.1 || own.1 == cell.1 + 1
                };
                cells.len() == grid.len()
                    && grid.iter().zip(*cells).all(is_near)
                    && grid.iter().zip(*cells).any(|(own, cell)| own.1 > cell.1)
            };
            (grid.len(), is_centred, counts[grid], !counts.keys().any(has_cells), size)
        };
        (0..offered.len()).rev().max_by_key(merit)
    }
}

impl fmt::Display for VariableSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dimensions = self.dimensions.iter().map(|(name, len)| format!("{name} {len}").trim().to_owned());
        write!(f, "{} ({})", self.name, joined(dimensions, ", "))
    }
}

/// The index of the variable that is `wanted`, or of the only one that is a volume.
pub(crate) fn choose(offered: &[VariableSummary], wanted: Option<&str>) -> Result<usize> {
    let list = |indices: &[usize]| joined(indices.iter().map(|&i| format!("\n  {}", offered[i])), "");
    let matching = |test: &dyn Fn(&VariableSummary) -> bool| -> Vec<usize> {
        (0..offered.len()).filter(|&i| test(&offered[i])).collect()
    };
    let all = matching(&|_| true);
    if all.is_empty() {
        return Err(invalid!("it holds no array of numbers with two or more dimensions"));
    }
    if let Some(main) = wanted
        .filter(|&name| name == InputOptions::MAIN_VARIABLE)
        .and_then(|_| VariableSummary::main(offered))
    {
        return Ok(main);
    }
    if let Some(wanted) = wanted {
        let found = all.iter().find(|&&i| offered[i].name.trim_matches('/') == wanted.trim_matches('/'));
        return found
            .copied()
            .ok_or_else(|| invalid!("it has no variable `{wanted}`; --var takes:{}", list(&all)));
    }
    let volumes = matching(&|variable| variable.dimensions.len() >= 3);
    match if volumes.is_empty() { &all[..] } else { &volumes[..] } {
        [only] => Ok(*only),
        several => Err(invalid!(
            "it has several variables; choose one with --var, or several, or all:{}",
            list(several)
        )),
    }
}
