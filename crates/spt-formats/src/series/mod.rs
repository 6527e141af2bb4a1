//! Many files as one volume.
//!
//! The first file sets the terms. The others are converted to its units, epoch and directions, or refused.

mod array;
mod channels;
mod combine;
mod headers;
mod placement;
mod stamps;

use crate::fault::{Fault, Result, blaming, invalid};
use crate::files::{Arrangement, Listing, Order, arrange};
use crate::formats::has_ending;
use crate::options::{InputOptions, Role};
use crate::series_files::SeriesFiles;
use crate::units::split_epoch;
use crate::volume::Volume;
use combine::FileGrid;
use headers::{HeaderPass, Member};
use spt_core::{Coordinates, ReadError};
use stamps::Runs;
use std::path::PathBuf;
use std::sync::Arc;

/// Opens every file of `listing`, checks that they fit together, and joins them. It takes the paths out.
pub(crate) fn join(
    listing: &mut Listing,
    options: &InputOptions,
) -> Result<(Volume, Arrangement), ReadError> {
    let mut paths = std::mem::take(&mut listing.paths);
    // The pieces of parallel VTK files lie beside them, under any names.
    let is_summary = |path: &PathBuf| has_ending(path, "pvti pvtr");
    if matches!(listing.order, Order::Natural) && paths.iter().any(is_summary) {
        paths.retain(|path| !has_ending(path, "vti vtr"));
    }
    let first = Volume::open(&paths[0], options)?;
    let pass = HeaderPass { first: &first, order: &listing.order, options };
    let (members, task_memory) = pass.run(&mut paths)?;
    blaming(&listing.name, || {
        let mut arrangement = arrange_members(&paths, &members, &first, &listing.order)?;
        let mut volume = if members.len() == 1 {
            let mut only = first;
            let files = std::iter::once(std::mem::take(&mut only.findings.files).into_iter());
            only.findings.series = Some(Arc::new(SeriesFiles::new(files, vec![0], &listing.indexes)));
            only
        } else {
            let pass = HeaderPass { first: &first, order: &listing.order, options };
            FileGrid { pass, paths, members, arrangement: &arrangement, task_memory }.combine(listing)?
        };
        if let Order::Timed(times) = &listing.order {
            volume.info.time.coordinates = Coordinates::Listed(times.clone());
            volume.info.validate().map_err(Fault::Invalid)?;
        }
        let counted = |(role, places): &(Role, Vec<f64>)| {
            places.len() == if *role == Role::Z { volume.info.shape[0] } else { volume.info.steps }
        };
        arrangement.places = arrangement.places.filter(|places| options.by_number && counted(places));
        if options.by_number {
            if arrangement.places.is_none() {
                return Err(invalid!("--by-number needs one slice or step a file, with ascending numbers"));
            }
            arrangement.notes.retain(|note| !note.contains("--by-number"));
        }
        Ok((volume, arrangement))
    })
}

/// Decides where each file goes: by its name, unless what the files say of themselves contradicts that.
fn arrange_members(
    paths: &[PathBuf],
    members: &[Arc<Member>],
    first: &Volume,
    order: &Order,
) -> Result<Arrangement> {
    let times = members.iter().map(|member| member.time_run());
    let levels = members.iter().map(|member| member.z_run());
    let stamped = times.clone().positions().is_some_and(|all| stamps::ascend(&all));
    let is_slice = first.info.shape[0] == 1 && first.info.steps == 1 && !matches!(order, Order::Timed(_));
    let along = if is_slice && !stamped { axis_of_slices(members, first) } else { Role::Time };
    let by_name = arrange(paths, order, along, stamped);

    let is_sequence = match &by_name {
        Ok(arrangement) => arrangement.counts[along as usize] == members.len(),
        // Dates prove that files are steps, whatever their names are.
        Err(_) => along == Role::Time && split_epoch(&first.info.time.units).is_some(),
    };
    let in_own_order = match along {
        _ if stamped || !is_sequence || !matches!(order, Order::Natural) => None,
        Role::Time => times.ascending_order(),
        // Only listed levels are known well enough; a microscope's stage may report anything.
        _ if !matches!(*members[0].z, Coordinates::Listed(_)) => None,
        _ if levels.clone().positions().is_some_and(|all| stamps::are_monotone(&all)) => None,
        _ => levels.ascending_order(),
    };
    let Some(members) = in_own_order else { return by_name };
    let mut counts = [1; 3];
    counts[along as usize] = members.len();
    let what = if along == Role::Time { "times" } else { "levels" };
    let notes =
        vec![format!("the files are put in the order of their {what}, which is not that of their names")];
    Ok(Arrangement { members, counts, notes, ..Arrangement::default() })
}

/// Whether single slices, whose times do not ascend, are the slices of one step or a step each.
fn axis_of_slices(members: &[Arc<Member>], first: &Volume) -> Role {
    let times = members.iter().map(|member| member.time_run());
    let levels = members.iter().map(|member| member.z_run());
    if levels.clone().ascending_order().is_some() {
        Role::Z
    } else if times.positions().is_some_and(|all| stamps::vary(&all)) {
        Role::Time
    } else if levels.positions().is_some_and(|all| stamps::vary(&all)) || !first.findings.is_snapshot {
        Role::Z
    } else {
        Role::Time
    }
}
