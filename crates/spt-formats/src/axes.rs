//! Which dimension of a file is which axis.

use crate::fault::{Result, invalid};
use crate::options::{AxisOrder, Role};
use crate::text::joined;
use crate::variable::{Dimension, Variable, shape_of};
use spt_core::{Axis, SampleType};

/// The most channels that the last of five unnamed dimensions is taken to hold.
const MAX_ASSUMED_CHANNELS: usize = 16;

/// What the conventions of the field take a dimension of this name for.
pub(crate) fn role_of_name(name: &str) -> Option<Role> {
    const NAMES: [(Role, &str); 5] = [
        (Role::Time, "t time times frame frames step steps month day year"),
        (Role::Channel, "c ch channel channels band bands component components rgb rgba"),
        (
            Role::Z,
            "z zt zu zw nz slice slices plane planes depth deptht depthu depthv depthw height altitude alt \
             lev level levels plev pressure isobaric layer sigma bottom_top s_rho s_w",
        ),
        (Role::Y, "y yt yu yv ny lat latitude rlat nlat row rows south_north eta"),
        (Role::X, "x xt xu xv nx lon longitude rlon nlon col column columns west_east xi"),
    ];
    let name = name.to_lowercase();
    let role = |word: &str| NAMES.iter().find(|(_, names)| names.split(' ').any(|n| n == word)).map(|n| n.0);
    // As in `west_east_stag`, `ocean_time`, `eta_rho` and `time1`.
    let stem = name.trim_end_matches("_stag");
    let numbered = Some(stem.trim_end_matches(|c: char| c.is_ascii_digit())).filter(|word| word.len() > 1);
    role(stem).or_else(|| role(numbered?)).or_else(|| stem.split('_').find_map(role))
}

/// Gives a role to every dimension that is longer than 1, and notes what had to be assumed.
pub(crate) fn assign_roles(variable: &mut Variable, order: Option<&AxisOrder>) -> Result<()> {
    let dimensions = &mut variable.dimensions;
    if let Some(order) = order {
        return impose(dimensions, order);
    }
    let stated: Vec<_> = dimensions.iter().map(|dimension| dimension.role).collect();
    let roles = guess(dimensions, variable.sample_type).ok_or_else(|| {
        invalid!("its axes ({}) are ambiguous; name them, slowest first, with --axes", describe(dimensions))
    })?;
    let assumed = (0..roles.len()).any(|d| roles[d] != stated[d] && dimensions[d].len > 1);
    let note = format!(
        "its axes ({}) were taken as {}; --axes changes that",
        describe(dimensions),
        joined(roles.iter().flatten(), "")
    );
    dimensions.iter_mut().zip(roles).for_each(|(dimension, role)| dimension.role = role);
    variable.findings.notes.extend(assumed.then_some(note));
    Ok(())
}

fn describe(dimensions: &[Dimension]) -> String {
    joined(dimensions.iter().map(|d| format!("{} {}", d.axis.name, d.len).trim().to_owned()), ", ")
}

/// `order` names either all the dimensions, or those that are longer than 1.
fn impose(dimensions: &mut [Dimension], order: &AxisOrder) -> Result<()> {
    let all = order.0.len() == dimensions.len();
    if !all && order.0.len() != dimensions.iter().filter(|dimension| dimension.len > 1).count() {
        return Err(invalid!("--axes {order} does not name each of its axes ({})", describe(dimensions)));
    }
    let mut roles = order.0.iter().copied();
    for dimension in dimensions {
        let role = if all || dimension.len > 1 { roles.next() } else { None };
        let in_space = |role: Option<Role>| role.map(|role| role.space_axis().is_some());
        // A spacing in micrometres says nothing of the time between what turn out to be steps.
        if dimension.role.is_some() && in_space(dimension.role) != in_space(role) {
            dimension.axis = Axis::default();
        }
        dimension.role = role;
    }
    Ok(())
}

fn guess(dimensions: &[Dimension], sample_type: SampleType) -> Option<Vec<Option<Role>>> {
    let shape = shape_of(dimensions);
    let mut stated: Vec<_> = dimensions.iter().map(|dimension| dimension.role).collect();
    if stated.iter().all(Option::is_none) {
        match shape[..] {
            [_, _, _, 3 | 4] if sample_type == SampleType::U8 => stated[3] = Some(Role::Channel),
            [_, _, _, _, 2..=MAX_ASSUMED_CHANNELS] => stated[4] = Some(Role::Channel),
            _ => {}
        }
    }
    let without_single = |d: usize| {
        let shared = stated.iter().filter(|&&role| role == stated[d]).count() > 1;
        shape[d] > 1 || (stated[d].is_some() && !shared)
    };
    complete(&stated, |_| true).or_else(|| complete(&stated, without_single))
}

/// Fills the gaps in `stated`, among the dimensions that `count`, so that they keep the order t, z, y, x.
fn complete(stated: &[Option<Role>], count: impl Fn(usize) -> bool) -> Option<Vec<Option<Role>>> {
    let mut roles: Vec<_> = (0..stated.len()).map(|d| stated[d].filter(|_| count(d))).collect();
    let ordered = |role: &Role| *role != Role::Channel;
    let known: Vec<Role> = roles.iter().flatten().copied().filter(ordered).collect();
    if (0..known.len()).any(|i| known[..i].contains(&known[i])) {
        return None;
    }
    for d in (0..roles.len()).rev().filter(|&d| count(d) && stated[d].is_none()) {
        let (before, after) = roles.split_at(d);
        let fits = |role: &Role| {
            before.iter().flatten().filter(|r| ordered(r)).all(|earlier| earlier < role)
                && after.iter().flatten().filter(|r| ordered(r)).all(|later| role < later)
        };
        roles[d] = Some(Role::ALL.into_iter().rev().filter(ordered).find(fits)?);
    }
    Some(roles)
}
