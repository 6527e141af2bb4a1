//! What each dimension is, and where its samples lie.

use super::{Container, Entry, time};
use crate::array::read_line;
use crate::axes::{ends_with_components, role_of_name};
use crate::fault::{Result, unsupported};
use crate::options::Role;
use crate::quantity::Conversion;
use crate::units::metres_in;
use crate::variable::{Dimension, Variable};
use spt_core::{Coordinates, SampleType, VolumeInfo};

/// What models on unstructured meshes call the dimension of their cells.
const MESH_DIMENSIONS: [&str; 8] = ["ncells", "ncol", "nedges", "nvertices", "node", "nodes", "nele", "nod2"];

pub(super) fn describe(file: &Container<'_>, entry: &Entry, variable: &mut Variable) -> Result<()> {
    let listed = entry.text("coordinates").split_whitespace();
    let auxiliary: Vec<usize> =
        listed.filter_map(|name| nearest(file, entry, |e| e.base_name() == name)).collect();
    refuse_meshes(file, entry, &auxiliary)?;
    for dimension in &entry.dimensions {
        let named =
            nearest(file, entry, |other| other.base_name() == dimension.0 && other.runs_along(dimension));
        let found =
            named.or_else(|| auxiliary.iter().copied().find(|&i| file.entries[i].runs_along(dimension)));
        let described = axis(file, dimension, found, variable)?;
        variable.dimensions.push(described);
    }
    find_vertical_eta(&mut variable.dimensions);
    time::describe(file, entry, &auxiliary, variable)?;
    let is_level =
        |&&i: &&usize| file.entries[i].dimensions.is_empty() && role_of(&file.entries[i]) == Some(Role::Z);
    if let Some(&index) = auxiliary.iter().find(is_level) {
        let name = file.entries[index].base_name().to_owned();
        variable.elevation = Some(axis(file, &(name, 1), Some(index), variable)?.axis);
    }
    variable.findings.is_snapshot = is_snapshot(variable);
    if auxiliary.iter().any(|&i| file.entries[i].dimensions.len() >= 2) {
        variable.note("its grid is curvilinear; it is shown on its one-dimensional axes or indices");
    }
    if let Ok(sizes) = <[f64; 3]>::try_from(entry.numbers("element_size_um")) {
        let components = ends_with_components(&variable.dimensions, variable.sample_type);
        let spatial = variable
            .dimensions
            .iter_mut()
            .rev()
            .skip(components.into())
            .filter(|d| d.role.is_none_or(|role| role >= Role::Z));
        spatial.zip(sizes.into_iter().rev()).for_each(|(dimension, size)| dimension.space(0.0, size, "µm"));
    }
    if entry.dimensions.iter().any(|(name, _)| name == "rgb" || name == "rgba") {
        variable.colour = Some(true);
    }
    Ok(())
}

/// `eta` is the y of an ocean model's (xi, eta) grid, and the vertical of many models of the atmosphere.
fn find_vertical_eta(dimensions: &mut [Dimension]) {
    let is_called = |dimension: &Dimension, word: &str| {
        dimension.axis.name.to_lowercase().split('_').any(|part| part == word)
    };
    let Some(eta) = dimensions.iter().position(|d| d.role == Some(Role::Y) && is_called(d, "eta")) else {
        return;
    };
    let with_role = |role| dimensions.iter().filter(|d| d.role == Some(role)).count();
    let later_in_space =
        dimensions[eta + 1..].iter().filter(|d| d.role.is_none_or(|role| role >= Role::Y)).count();
    let has_xi = dimensions.iter().any(|d| is_called(d, "xi"));
    if with_role(Role::Z) == 0 && (with_role(Role::Y) > 1 || (later_in_space == 2 && !has_xi)) {
        let Dimension { role, axis, len } = &mut dimensions[eta];
        *role = Some(Role::Z);
        // It is 1 at the ground and 0 at the top.
        let is_fraction = (0..*len).all(|i| (0.0..=1.0).contains(&axis.coordinates.at(i)));
        axis.points_down |=
            is_fraction && metres_in(&axis.units).is_none() && axis.coordinates != Coordinates::Index;
    }
}

/// Whether a file of one slice would be a state of the world at some time, and no section of a specimen.
fn is_snapshot(variable: &Variable) -> bool {
    let with_role = |role| variable.dimensions.iter().find(|dimension| dimension.role == Some(role));
    let is_timed = with_role(Role::Time)
        .is_some_and(|time| time.axis.coordinates != Coordinates::Index || with_role(Role::Z).is_none());
    let is_map = with_role(Role::X)
        .is_some_and(|x| x.axis.units.starts_with("degree") || x.axis.name.to_lowercase().starts_with("lon"));
    is_timed || is_map || variable.instant.is_some()
}

/// The readable entry that passes `test` and shares the most groups with `entry`.
pub(super) fn nearest(file: &Container<'_>, entry: &Entry, test: impl Fn(&Entry) -> bool) -> Option<usize> {
    let closeness = |&i: &usize| {
        let groups = file.entries[i].name.split('/');
        let shared = groups.clone().zip(entry.name.split('/')).take_while(|(a, b)| a == b).count();
        (shared, std::cmp::Reverse(groups.count()))
    };
    let usable = |&i: &usize| file.entries[i].sample_type.is_ok() && test(&file.entries[i]);
    (0..file.entries.len()).filter(usable).max_by_key(closeness)
}

fn refuse_meshes(file: &Container<'_>, entry: &Entry, auxiliary: &[usize]) -> Result<()> {
    let carries = |dimension: &(String, usize), role| {
        let mut helpers = auxiliary.iter().map(|&i| &file.entries[i]);
        helpers.any(|helper| helper.dimensions == [dimension.clone()] && role_of(helper) == Some(role))
    };
    let scattered = |dimension: &(String, usize)| {
        MESH_DIMENSIONS.contains(&dimension.0.to_lowercase().as_str())
            || (carries(dimension, Role::X) && carries(dimension, Role::Y))
    };
    let declared = entry.attributes.contains_key("mesh") || entry.text("CDI_grid_type") == "unstructured";
    match declared || entry.dimensions.iter().any(scattered) {
        true => Err(unsupported!("the unstructured grid of `{}`", entry.name)),
        false => Ok(()),
    }
}

fn is_pressure(units: &str) -> bool {
    [units, &units.to_lowercase()].iter().any(|units| Conversion::between(units, "Pa").is_some())
}

/// The role that a coordinate variable claims.
pub(super) fn role_of(coordinate: &Entry) -> Option<Role> {
    let units = coordinate.text("units").to_lowercase();
    let compass = units.strip_prefix("degree").map(|rest| rest.trim_start_matches(['s', '_', ' ']));
    let by_units = match compass.and_then(|rest| rest.chars().next()) {
        Some('e') => Some(Role::X),
        Some('n') => Some(Role::Y),
        _ if time::is_time(&units) => Some(Role::Time),
        _ if is_pressure(&units) || !coordinate.text("positive").is_empty() => Some(Role::Z),
        _ => None,
    };
    let stated = coordinate.text("axis").parse().ok().and_then(Role::from_letter);
    stated
        .or(by_units)
        .or_else(|| role_of_name(coordinate.text("standard_name")))
        .or_else(|| role_of_name(coordinate.base_name()))
}

/// The first `len` physical values of the coordinate variable at `index`. Those that it lacks are NaN.
pub(super) fn positions(file: &Container<'_>, index: usize, len: usize) -> Result<Vec<f64>> {
    let shape = file.entries[index].shape();
    let written = shape.last().map_or(1, |&own| own.min(len));
    let mut positions = Vec::new();
    if written > 0 && len <= VolumeInfo::MAX_AXIS {
        let values = file.bare(index)?;
        let channel = &values.channels[0];
        let fill = channel.fill.map(|fill| fill.to_f64()).filter(|&fill| fill != 0.0);
        // How NumPy's "not a time" is stored.
        let no_time = (values.sample_type == SampleType::I64).then_some(i64::MIN as f64);
        let physical = |stored| {
            if [fill, no_time].contains(&Some(stored)) { f64::NAN } else { channel.physical(stored) }
        };
        positions = read_line(&*values.array, values.sample_type, shape.len(), written)?;
        positions.iter_mut().for_each(|position| *position = physical(*position));
    }
    positions.resize(len.min(VolumeInfo::MAX_AXIS), f64::NAN);
    Ok(positions)
}

/// A dimension, with what the coordinate variable at `index` says of it.
fn axis(
    file: &Container<'_>,
    (name, len): &(String, usize),
    index: Option<usize>,
    variable: &mut Variable,
) -> Result<Dimension> {
    let mut dimension = Dimension { role: role_of_name(name), ..Dimension::unnamed(*len) };
    dimension.axis.name = name.clone();
    let Some(index) = index.filter(|_| *len <= VolumeInfo::MAX_AXIS) else { return Ok(dimension) };
    let coordinate = &file.entries[index];
    let mut positions = positions(file, index, *len)?;
    let units = coordinate.text("units");
    dimension.role = role_of(coordinate).or(dimension.role);
    let role = dimension.role;
    match role {
        Some(Role::Channel) => return Ok(dimension),
        Some(Role::Time)
            if time::stamp(&mut dimension, positions.clone(), units, &mut variable.findings.notes) =>
        {
            variable.calendar = coordinate.text("calendar").to_owned();
            return Ok(dimension);
        }
        Some(Role::X) if units.starts_with("degree") => unwrap_longitudes(&mut positions),
        _ => {}
    }
    if coordinate.attributes.contains_key("formula_terms") && variable.findings.vertical.is_none() {
        variable.note(format!(
            "its levels follow the terrain or the pressure, by a formula that is not known or lacks a term; they are \
             shown at their values of `{name}`, unless --heights gives an expression"
        ));
    }
    let monotone = positions.is_sorted_by(|a, b| a < b) || positions.is_sorted_by(|a, b| a > b);
    if positions.iter().any(|p| !p.is_finite()) || !monotone {
        variable.note(format!(
            "the coordinates of `{name}` are missing or out of order, so its indices are used"
        ));
        return Ok(dimension);
    }
    dimension.axis.points_down = match coordinate.text("positive").to_lowercase().as_str() {
        "" => {
            is_pressure(units)
                || (positions.iter().all(|&p| p >= 0.0) && grows_downwards(coordinate, &positions))
        }
        direction => direction == "down",
    };
    dimension.axis.units = units.to_owned();
    dimension.axis.coordinates = Coordinates::Listed(positions);
    Ok(dimension)
}

/// Whether it is a depth, or a fraction of the pressure at the ground or of the depth of the sea.
fn grows_downwards(coordinate: &Entry, positions: &[f64]) -> bool {
    let name = coordinate.base_name().to_lowercase();
    let standard = coordinate.text("standard_name");
    let is_sigma = (name == "sigma" && positions.iter().all(|&p| p <= 1.0))
        || (standard.starts_with("atmosphere_") && standard.contains("sigma"));
    name.contains("depth") || standard == "depth" || is_sigma
}

/// Turns 350, 355, 0, 5 into 350, 355, 360, 365.
fn unwrap_longitudes(degrees: &mut [f64]) {
    let mut jumps = (1..degrees.len()).filter(|&i| degrees[i] < degrees[i - 1]);
    if let (Some(jump), None) = (jumps.next(), jumps.next())
        && degrees[jump - 1] - degrees[jump] > 180.0
    {
        degrees[jump..].iter_mut().for_each(|degree| *degree += 360.0);
    }
}
