//! What each dimension is, and where its samples lie.

use super::{Container, Entry, time};
use crate::array::read_line;
use crate::axes::role_of_name;
use crate::fault::{Result, unsupported};
use crate::options::Role;
use crate::variable::{Dimension, Variable};
use spt_core::{Coordinates, VolumeInfo};

const PRESSURE_UNITS: [&str; 13] = [
    "pa",
    "hpa",
    "kpa",
    "mb",
    "mbar",
    "millibar",
    "bar",
    "dbar",
    "decibar",
    "atm",
    "pascal",
    "hectopascal",
    "db",
];
/// What models on unstructured meshes call the dimension of their cells.
const MESH_DIMENSIONS: [&str; 8] = ["ncells", "ncol", "nedges", "nvertices", "node", "nodes", "nele", "nod2"];

pub(super) fn describe(file: &Container<'_>, entry: &Entry, variable: &mut Variable) -> Result<()> {
    let listed = entry.text("coordinates").split_whitespace();
    let auxiliary: Vec<usize> =
        listed.filter_map(|name| nearest(file, entry, |e| e.base_name() == name)).collect();
    refuse_meshes(file, entry, &auxiliary)?;
    for dimension in &entry.dimensions {
        let runs_along = |other: &Entry| matches!(&other.dimensions[..], [only] if only == dimension);
        let named = nearest(file, entry, |other| other.base_name() == dimension.0 && runs_along(other));
        let found = named.or_else(|| auxiliary.iter().copied().find(|&i| runs_along(&file.entries[i])));
        let described = axis(file, dimension, found, variable)?;
        variable.dimensions.push(described);
    }
    for &index in &auxiliary {
        let helper = &file.entries[index];
        if helper.dimensions.is_empty()
            && role_of(helper) == Some(Role::Time)
            && helper.base_name().starts_with("time")
        {
            variable.instant = Some(axis(file, &(helper.base_name().into(), 1), Some(index), variable)?.axis);
        }
    }
    if auxiliary.iter().any(|&i| file.entries[i].dimensions.len() >= 2) {
        variable.note("its grid is curvilinear; it is shown on its one-dimensional axes or indices");
    }
    if let Ok(sizes) = <[f64; 3]>::try_from(entry.numbers("element_size_um")) {
        let spatial =
            variable.dimensions.iter_mut().rev().filter(|d| d.role.is_none_or(|role| role >= Role::Z));
        spatial.zip(sizes.into_iter().rev()).for_each(|(dimension, size)| dimension.space(0.0, size, "µm"));
    }
    if entry.dimensions.iter().any(|(name, _)| name == "rgb" || name == "rgba") {
        variable.colour = Some(true);
    }
    Ok(())
}

/// The readable entry that passes `test` and shares the most groups with `entry`.
fn nearest(file: &Container<'_>, entry: &Entry, test: impl Fn(&Entry) -> bool) -> Option<usize> {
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
    PRESSURE_UNITS.contains(&units.to_lowercase().trim_end_matches('s'))
}

/// The role that a coordinate variable claims.
fn role_of(coordinate: &Entry) -> Option<Role> {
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
    let (coordinate, values) = (&file.entries[index], file.bare(index)?);
    let stored = read_line(&*values.array, values.sample_type, coordinate.dimensions.len(), *len)?;
    let fill = values.channels[0].fill.map(|fill| fill.to_f64()).filter(|&fill| fill != 0.0);
    let physical = |stored| if Some(stored) == fill { f64::NAN } else { values.channels[0].physical(stored) };
    let mut positions: Vec<f64> = stored.into_iter().map(physical).collect();
    let units = coordinate.text("units");
    dimension.role = role_of(coordinate).or(dimension.role);
    match dimension.role {
        Some(Role::Channel) => return Ok(dimension),
        Some(Role::Time) => variable.calendar = coordinate.text("calendar").to_owned(),
        Some(Role::X) if units.starts_with("degree") => unwrap_longitudes(&mut positions),
        _ => {}
    }
    if coordinate.attributes.contains_key("formula_terms") {
        variable.note(format!(
            "its levels follow the terrain or the pressure; they are shown at their values of `{name}`"
        ));
    }
    let monotone = positions.is_sorted_by(|a, b| a < b) || positions.is_sorted_by(|a, b| a > b);
    if positions.iter().any(|p| !p.is_finite()) || !(monotone || dimension.role == Some(Role::Time)) {
        variable.note(format!(
            "the coordinates of `{name}` are missing or out of order, so its indices are used"
        ));
        return Ok(dimension);
    }
    dimension.axis.points_down = match coordinate.text("positive").to_lowercase().as_str() {
        "" => {
            is_pressure(units)
                || (name.to_lowercase().contains("depth") && positions.iter().all(|&p| p >= 0.0))
        }
        direction => direction == "down",
    };
    (dimension.axis.units, dimension.axis.coordinates) = (units.to_owned(), Coordinates::Listed(positions));
    Ok(dimension)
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
