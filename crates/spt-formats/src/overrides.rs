//! The caller's word on geometry, units and colour, which beats the file's.

use crate::options::{AxisCoordinates, InputOptions, Role};
use crate::text::joined;
use spt_core::{ChannelKind, Coordinates, VolumeInfo};

/// Applies `options` to `info`. `places` are where the files of a series lie along an axis, in steps.
pub(crate) fn apply(
    info: &mut VolumeInfo,
    options: &InputOptions,
    places: Option<(Role, &[f64])>,
) -> Result<(), String> {
    if let Some(spacing) = options.spacing {
        for (axis, step) in info.axes.iter_mut().zip(spacing.0.into_iter().rev()) {
            axis.coordinates = Coordinates::Even { origin: axis.coordinates.at(0), step };
        }
    }
    if let Some(step) = options.time_step {
        info.time.coordinates = Coordinates::Even { origin: info.time.coordinates.at(0), step };
    }
    if let Some((role, places)) = places {
        let coordinates = coordinates_of(info, role);
        let origin = coordinates.at(0);
        let step = coordinates.spacing().unwrap_or(1.0);
        *coordinates = Coordinates::Listed(places.iter().map(|place| origin + place * step).collect());
    }
    for AxisCoordinates { role, positions } in &options.coordinates {
        *coordinates_of(info, *role) = Coordinates::Listed(positions.0.clone());
    }
    options.affine.inspect(|affine| info.affine = affine.0);
    if let Some(units) = &options.units {
        info.axes.iter_mut().for_each(|axis| axis.units.clone_from(units));
    }
    options.time_units.as_ref().inspect(|units| info.time.units.clone_from(units));
    if let Some(units) = &options.value_units {
        info.channels.iter_mut().for_each(|channel| channel.units.clone_from(units));
    }
    if let Some(colour) = options.colour {
        info.channel_kind = if colour { ChannelKind::Colour } else { ChannelKind::Fields };
    }
    info.validate().map_err(|why| format!("with the options given, {why}"))?;
    options.origin.inspect(|origin| move_origin(info, origin.0));
    Ok(())
}

fn coordinates_of(info: &mut VolumeInfo, role: Role) -> &mut Coordinates {
    match role.space_axis() {
        Some(axis) => &mut info.axes[axis].coordinates,
        None => &mut info.time.coordinates,
    }
}

fn move_origin(info: &mut VolumeInfo, origin: [f64; 3]) {
    let first = info.world_position([0; 3]);
    let shift: [f64; 3] = std::array::from_fn(|a| origin[a] - first[a]);
    if info.affine != VolumeInfo::IDENTITY {
        return info.affine.iter_mut().zip(shift).for_each(|(row, shift)| row[3] += shift);
    }
    for (axis, shift) in info.axes.iter_mut().zip(shift.into_iter().rev()) {
        let shift = if axis.points_down { -shift } else { shift };
        match &mut axis.coordinates {
            Coordinates::Index => axis.coordinates = Coordinates::Even { origin: shift, step: 1.0 },
            Coordinates::Even { origin, .. } => *origin += shift,
            Coordinates::Listed(positions) => positions.iter_mut().for_each(|position| *position += shift),
        }
    }
}

/// A note that says which spacings nobody gave, if any.
///
/// The renderer keeps such voxels cubic, but it cannot on a turned grid, which gets the finest known spacing here.
pub(crate) fn assume_spacing(info: &mut VolumeInfo) -> Option<String> {
    let is_unknown = |&a: &usize| {
        let is_scaled = (info.affine.iter().map(|row| row[2 - a].powi(2)).sum::<f64>() - 1.0).abs() > 1e-6;
        info.axes[a].coordinates == Coordinates::Index && info.shape[a] > 1 && !is_scaled
    };
    let unknown: Vec<usize> = (0..3).rev().filter(is_unknown).collect();
    let known =
        info.axes.iter().filter_map(|axis| Some((axis.coordinates.spacing()?.abs(), axis.units.clone())));
    let finest = known.min_by(|a, b| a.0.total_cmp(&b.0));
    let assumed = if finest.is_some() { "its voxels are taken for cubes" } else { "1 is assumed" };
    match finest {
        _ if info.affine == VolumeInfo::IDENTITY => {}
        None => return None,
        Some((step, units)) => {
            for &a in &unknown {
                info.axes[a].coordinates = Coordinates::Even { origin: 0.0, step };
                info.axes[a].units.clone_from(&units);
            }
        }
    }
    let axes = joined(unknown.iter().map(|&a| Role::SPACE[a]), ", ");
    (!axes.is_empty())
        .then(|| format!("it gives no spacing along {axes}, so {assumed}; --spacing X,Y,Z sets it"))
}
