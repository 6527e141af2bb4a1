//! The one grid of a data set, and how each variable lies on it.

use crate::physical::value_type;
use ndarray::Array4;
use spt_core::units::length_factor;
use spt_core::{ArraySource, Axis, Coordinates, Region, Source, VolumeInfo};
use spt_formats::VariableSummary;
use std::array::from_fn;
use std::sync::Arc;

/// Two samples are in the same place if they are within this fraction of a cell.
const SAME_PLACE: f64 = 0.1;

/// Which of a variable's steps goes with a step of the grid.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Steps {
    #[default]
    Same,
    /// Its only one.
    Only,
    /// A slice of its only one: maps with no times, one in each file, have been stacked.
    Slices,
}

/// How a variable lies on the grid. Along an axis where it has one sample, that serves all.
#[derive(Clone, Copy, Default)]
pub(super) struct Alignment {
    pub steps: Steps,
    /// For each axis on which it is staggered: sample `i` of the grid lies between its `i + this` and the next.
    pub staggering: [Option<isize>; 3],
}

/// One channel of a variable, on the grid.
#[derive(Clone)]
pub(super) struct Operand {
    pub source: Arc<dyn Source>,
    pub channel: usize,
    pub alignment: Alignment,
    /// Its largest absolute value, or infinity if that is not known.
    pub magnitude: f64,
    /// Whether it is `x`, `y`, `z` or `t`.
    pub is_coordinate: bool,
}

impl Operand {
    /// The coordinate of `grid` that is called `name`.
    pub fn of_coordinate(grid: &VolumeInfo, name: &str) -> Option<Self> {
        let dimension = ["t", "z", "y", "x"].iter().position(|&own| own == name)?;
        let (len, coordinates, units) = match dimension.checked_sub(1) {
            None => (grid.steps, &grid.time.coordinates, &grid.time.units),
            Some(a) => (grid.shape[a], &grid.axes[a].coordinates, &grid.axes[a].units),
        };
        let positions: Vec<f64> = (0..len).map(|i| coordinates.at(i)).collect();
        let magnitude = positions.iter().fold(0.0, |most, position| position.abs().max(most));
        let shape: [usize; 4] = from_fn(|own| if own == dimension { len } else { 1 });
        let source = ArraySource::series(Array4::from_shape_vec(shape, positions).ok()?).ok()?;
        let source = source.describe(|info| info.channels[0].units.clone_from(units)).ok()?;
        let steps = if dimension == 0 { Steps::Same } else { Steps::Only };
        let alignment = Alignment { steps, ..Alignment::default() };
        Some(Self { source: Arc::new(source), channel: 0, alignment, magnitude, is_coordinate: true })
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source) && self.channel == other.channel
    }

    /// Whether `f32` is enough to compute with it. A coordinate takes the type of the variables, but for a time, which
    /// may count seconds since 1970.
    pub fn fits_f32(&self) -> bool {
        match self.is_coordinate {
            true => self.alignment.steps == Steps::Only,
            false => value_type(self.source.info(), self.channel).fits_f32(),
        }
    }

    /// Its step and box that hold what `region` of a `step` of the grid needs.
    pub fn box_for(&self, step: usize, region: Region) -> (usize, Region) {
        let Alignment { steps, staggering } = self.alignment;
        let shape = self.source.info().shape;
        let own = |a: usize, index: usize, shift: isize| index.saturating_add_signed(shift).min(shape[a] - 1);
        let region = Region {
            start: from_fn(|a| own(a, region.start[a], staggering[a].unwrap_or(0))),
            end: from_fn(|a| own(a, region.end[a] - 1, staggering[a].map_or(0, |low| low + 1)) + 1),
        };
        match steps {
            Steps::Same => (step, region),
            Steps::Only => (0, region),
            Steps::Slices => (0, region.with_range(0, step..step + 1)),
        }
    }
}

/// Whether two axes could be the centres and the faces of the same cells, by their names: `xi_rho` and `xi_u`, or `lev`
/// and `ilev`.
fn are_related(a: &Axis, b: &Axis) -> bool {
    let [a, b] = [a, b].map(|axis| axis.name.to_lowercase());
    a.contains(&b) || b.contains(&a) || a.chars().next() == b.chars().next()
}

/// The grid for the `variables`, of which there is at least one. Along an axis on which they are staggered, it has the
/// centres of the cells, as far as they or the `main` grid of their file have those.
pub(super) fn common_grid(variables: &[&VolumeInfo], main: Option<&VolumeInfo>) -> VolumeInfo {
    let rank = |info: &&&VolumeInfo| info.shape.iter().filter(|&&len| len > 1).count();
    let mut grid = VolumeInfo::clone(variables.iter().rev().max_by_key(rank).expect("there is a variable"));
    let longest = variables.iter().rev().max_by_key(|info| info.steps).expect("there is a variable");
    if longest.steps > grid.steps {
        grid.steps = longest.steps;
        grid.time = longest.time.clone();
    }
    // A grid that differs along every axis is another one, as VTK's points and cells are.
    let main = main.filter(|main| (0..3).any(|a| main.shape[a] == grid.shape[a]));
    for a in 0..3 {
        let spanning = std::iter::once(&grid).chain(variables.iter().copied()).find(|info| info.shape[a] > 1);
        let Some(first) = spanning else { continue };
        let is_near = |info: &&VolumeInfo| {
            info.shape[a] > 1
                && info.shape[a].abs_diff(first.shape[a]) <= 1
                && are_related(&info.axes[a], &first.axes[a])
        };
        let is_other =
            |info: &&VolumeInfo| info.shape[a] != first.shape[a] || info.axes[a].name != first.axes[a].name;
        let candidates: Vec<&VolumeInfo> =
            main.filter(is_other).into_iter().chain(variables.iter().copied()).filter(is_near).collect();
        let is_main = |info: &VolumeInfo| {
            main.is_some_and(|main| main.shape[a] == info.shape[a] && main.axes[a].name == info.axes[a].name)
        };
        let merit = |info: &&&VolumeInfo| {
            let votes = candidates.iter().filter(|other| other.shape[a] == info.shape[a]).count();
            (!VariableSummary::is_staggered_dimension(&info.axes[a].name), is_main(info), votes)
        };
        let best = candidates.iter().rev().max_by_key(merit).copied().unwrap_or(first);
        (grid.shape[a], grid.axes[a]) = (best.shape[a], best.axes[a].clone());
    }
    grid
}

/// WRF gives the distances between its columns only as the attributes DX and DY.
pub(super) fn apply_wrf_spacing(grid: &mut VolumeInfo) {
    for (a, dimension, attribute) in [(1, "south_north", "DY"), (2, "west_east", "DX")] {
        let axis = &mut grid.axes[a];
        let step = grid.attributes.get(attribute).and_then(|text| text.parse::<f64>().ok());
        if let Some(step) = step.filter(|step| step.is_normal())
            && axis.name.starts_with(dimension)
            && axis.coordinates == Coordinates::Index
        {
            let origin = if axis.name == dimension { 0.0 } else { -step / 2.0 };
            axis.coordinates = Coordinates::Even { origin, step };
            axis.units = "m".into();
        }
    }
}

/// What is known of a variable beside its description.
#[derive(Clone, Copy)]
pub(super) struct Circumstances {
    /// Whether it is from the same file as the grid.
    pub is_from_main_file: bool,
    /// Whether its z may be the files of a series.
    pub may_be_stacked: bool,
    /// Whether the user's word has replaced the file's on where samples lie.
    pub is_placed_by_user: bool,
}

fn size_of_grid(info: &VolumeInfo) -> String {
    let [z, y, x] = info.shape;
    format!("{} step(s) of {x} x {y} x {z}", info.steps)
}

/// How far the samples of `own` lie beyond those of `grid` along an axis of the same length, in cells: the least and
/// the most. It is not known unless both have coordinates.
fn displacement(own: &Axis, grid: &Axis, len: usize) -> Option<[f64; 2]> {
    if own.coordinates == Coordinates::Index || grid.coordinates == Coordinates::Index || len < 2 {
        return None;
    }
    let factor = length_factor(&own.units, &grid.units).unwrap_or(1.0);
    let at = |i: usize| grid.coordinates.at(i);
    let cells = |i: usize| (own.coordinates.at(i) * factor - at(i)) / (at(i.max(1)) - at(i.max(1) - 1));
    Some(
        (0..len)
            .map(cells)
            .fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], own| [low.min(own), high.max(own)]),
    )
}

/// Whether two grids of one shape, of which either is turned, lie in the same place.
fn have_same_corners(own: &VolumeInfo, grid: &VolumeInfo) -> bool {
    let factor = length_factor(&own.axes[2].units, &grid.axes[2].units).unwrap_or(1.0);
    let cell = (0..3).filter_map(|a| grid.spacing(a)).map(f64::abs).fold(f64::INFINITY, f64::min);
    Region::whole([2; 3]).indices().all(|side| {
        let corner = from_fn(|a| side[a] * (grid.shape[a] - 1));
        let [own, wanted] = [own, grid].map(|info| info.world_position(corner));
        (0..3).all(|a| (own[a] * factor - wanted[a]).abs() <= SAME_PLACE * cell)
    })
}

impl Alignment {
    /// How the variable that `own` describes lies on `grid`, or else the end of a sentence that says why it does not.
    pub fn of(own: &VolumeInfo, grid: &VolumeInfo, circumstances: Circumstances) -> Result<Self, String> {
        let other_size = || format!("has {}, and the grid has {}", size_of_grid(own), size_of_grid(grid));
        let steps = match own.steps {
            1 if circumstances.may_be_stacked && own.shape[0] > 1 && own.shape[0] == grid.steps => {
                Steps::Slices
            }
            same if same == grid.steps => Steps::Same,
            1 => Steps::Only,
            _ => return Err(other_size()),
        };
        let is_stamped = |info: &VolumeInfo| matches!(info.time.coordinates, Coordinates::Listed(_));
        if own.steps > 1 && is_stamped(own) && is_stamped(grid) && own.time.units == grid.time.units {
            let times = |step: usize| [own, grid].map(|info| info.time.coordinates.at(step));
            let interval = (times(1)[1] - times(0)[1]).abs();
            if let Some(step) =
                (0..own.steps).find(|&step| (times(step)[0] - times(step)[1]).abs() > SAME_PLACE * interval)
            {
                let [own, wanted] = times(step);
                return Err(format!("has step {step} at time {own}, and the grid has it at {wanted}"));
            }
        }

        let is_upright = own.affine == VolumeInfo::IDENTITY && grid.affine == VolumeInfo::IDENTITY;
        let compares_places = !circumstances.is_placed_by_user;
        let mut staggering = [None; 3];
        for a in (0..3).filter(|&a| own.shape[a] > 1 && !(a == 0 && steps == Steps::Slices)) {
            let [axis, wanted] = [&own.axes[a], &grid.axes[a]];
            let is_named_otherwise =
                !axis.name.is_empty() && !wanted.name.is_empty() && axis.name != wanted.name;
            let may_stagger =
                (circumstances.is_from_main_file || is_named_otherwise) && are_related(axis, wanted);
            let len = grid.shape[a];
            staggering[a] = match own.shape[a] as isize - len as isize {
                1 if may_stagger => Some(0),
                -1 if may_stagger => Some(-1),
                0 => match displacement(axis, wanted, len).filter(|_| is_upright && compares_places) {
                    None => None,
                    Some([low, high]) if -SAME_PLACE <= low && high <= SAME_PLACE => None,
                    Some([low, high]) if may_stagger && is_named_otherwise && -1.0 < low && high < 0.0 => {
                        Some(0)
                    }
                    Some([low, high]) if may_stagger && is_named_otherwise && 0.0 < low && high < 1.0 => {
                        Some(-1)
                    }
                    Some(_) => {
                        let [own, wanted] = [axis, wanted].map(|Axis { coordinates, units, .. }| {
                            format!("{} to {} {units}", coordinates.at(0), coordinates.at(len - 1))
                        });
                        let letter = ["z", "y", "x"][a];
                        return Err(format!(
                            "has {letter} from {}, and the grid from {}",
                            own.trim(),
                            wanted.trim()
                        ));
                    }
                },
                _ => return Err(other_size()),
            };
        }
        let is_placed = |info: &VolumeInfo| (0..3).all(|a| info.spacing(a).is_some());
        let can_compare = compares_places && own.shape == grid.shape && is_placed(own) && is_placed(grid);
        if !is_upright && can_compare && !have_same_corners(own, grid) {
            let [own, wanted] = [own, grid].map(VolumeInfo::world_bounds);
            return Err(format!("is turned or placed otherwise: it spans {own:?}, and the grid {wanted:?}"));
        }
        Ok(Self { steps, staggering })
    }

    pub fn is_staggered(&self) -> bool {
        self.staggering.iter().any(Option::is_some)
    }

    /// Checks that the variable that `own` describes has samples all over `grid`, as a channel must.
    pub fn check_fills(&self, own: &VolumeInfo, grid: &VolumeInfo) -> Result<(), String> {
        match self.steps == Steps::Slices || (0..3).any(|a| own.shape[a] == 1 && grid.shape[a] > 1) {
            true => Err(format!("has {}, and the grid has {}", size_of_grid(own), size_of_grid(grid))),
            false => Ok(()),
        }
    }
}
