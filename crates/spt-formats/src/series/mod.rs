//! Many files as one volume.

mod array;
mod stamps;

use crate::array::Layout;
use crate::fault::{Fault, Result, blaming, invalid};
use crate::files::{Arrangement, Listing, Order, arrange};
use crate::options::{InputOptions, Role};
use crate::volume::Volume;
use array::SeriesArray;
use rayon::prelude::*;
use spt_core::{Channel, ChannelKind, Coordinates, ReadError, SampleType, TimeAxis, VolumeInfo};
use stamps::Run;
use std::collections::HashSet;
use std::path::PathBuf;

/// What is kept of each file's header. A series may have a hundred thousand.
struct Member {
    path: PathBuf,
    /// The other files that it reads.
    companions: Vec<PathBuf>,
    steps: usize,
    time: TimeAxis,
    slices: usize,
    keeps_pixels: bool,
    z: Coordinates,
    channels: Vec<Channel>,
    same_place: bool,
    task_memory: u64,
}

/// Opens every file of `listing`, checks that they fit together, and joins them.
pub(crate) fn join(listing: &Listing, options: &InputOptions) -> Result<(Volume, Arrangement), ReadError> {
    let first = Volume::open(&listing.paths[0], options)?;
    let members = survey(listing, &first, options)?;
    blaming(&listing.name, || {
        let flat = first.info.shape[0] == 1 && first.info.steps == 1;
        let stamped = stamps::ascend(&members.iter().map(Member::time_run).collect::<Vec<_>>());
        let timed = matches!(listing.order, Order::Timed(_));
        let along = if flat && !timed && !(stamped && members.len() > 1) { Role::Z } else { Role::Time };
        let paths: Vec<PathBuf> = members.iter().map(|member| member.path.clone()).collect();
        let mut arrangement = arrange(&paths, &listing.order, along, stamped)?;
        let mut volume = match members.len() {
            1 => first,
            _ => combine(listing, first, &members, &arrangement, options)?,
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

/// The members that the paths of `listing` are. A file that an earlier one reads is not a member itself.
fn survey(listing: &Listing, first: &Volume, options: &InputOptions) -> Result<Vec<Member>, ReadError> {
    let mut members = vec![Member::of(first, first)?];
    let mut claimed: HashSet<PathBuf> = members[0].companions.iter().cloned().collect();
    let natural = matches!(listing.order, Order::Natural);
    for batch in listing.paths[1..].chunks(if claimed.is_empty() { 256 } else { 1 }) {
        let unclaimed = batch.par_iter().filter(|path| !natural || !claimed.contains(*path));
        let opened: Vec<_> = unclaimed.map(|path| Member::of(&Volume::open(path, options)?, first)).collect();
        for member in opened {
            let member = member?;
            claimed.extend(member.companions.iter().cloned());
            members.push(member);
        }
    }
    Ok(members)
}

impl Member {
    fn of(volume: &Volume, first: &Volume) -> Result<Self, ReadError> {
        let (info, model) = (&volume.info, &first.info);
        let colour = |info: &VolumeInfo| info.channel_kind == ChannelKind::Colour;
        let same_channels = info.channels.len() == model.channels.len() || (colour(info) && colour(model));
        if info.shape[1..] != model.shape[1..] || info.sample_type != model.sample_type || !same_channels {
            let cause =
                format!("it is {}, but {} is {}", outline(info), first.path.display(), outline(model));
            return Err(ReadError::invalid(volume.path.display(), cause));
        }
        Ok(Self {
            path: volume.path.clone(),
            companions: volume.findings.files.iter().filter(|file| **file != volume.path).cloned().collect(),
            steps: info.steps,
            time: info.time.clone(),
            slices: info.shape[0],
            keeps_pixels: volume.keeps_pixels(),
            z: info.axes[0].coordinates.clone(),
            channels: info.channels.clone(),
            same_place: info.axes[1..] == model.axes[1..] && info.affine == model.affine,
            task_memory: volume.task_memory(),
        })
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.path).chain(&self.companions)
    }

    fn time_run(&self) -> Run<'_> {
        Run {
            len: self.steps,
            coordinates: &self.time.coordinates,
            units: &self.time.units,
            calendar: &self.time.calendar,
        }
    }
}

fn outline(info: &VolumeInfo) -> String {
    let ([z, y, x], channels) = (info.shape, info.channels.len());
    let plural = if channels == 1 { "" } else { "s" };
    format!("{x} x {y} x {z} with {channels} channel{plural} of {}", info.sample_type)
}

fn combine(
    listing: &Listing,
    first: Volume,
    members: &[Member],
    arrangement: &Arrangement,
    options: &InputOptions,
) -> Result<Volume> {
    let grid = ndarray::Array3::from_shape_fn(arrangement.counts, |(t, c, z)| {
        &members[arrangement.members[(t * arrangement.counts[1] + c) * arrangement.counts[2] + z]]
    });
    check_grid(&grid)?;
    let mut layout = first.layout();
    let Volume { mut info, mut findings, .. } = first;
    let steps: Vec<&Member> = (0..grid.dim().0).map(|t| grid[[t, 0, 0]]).collect();
    let slices: Vec<&Member> = (0..grid.dim().2).map(|z| grid[[0, 0, z]]).collect();
    info.steps = steps.iter().map(|member| member.steps).sum();
    info.shape[0] = slices.iter().map(|member| member.slices).sum();
    info.time = steps[0].time.clone();
    info.time.coordinates =
        stamps::join(&steps.iter().map(|m| m.time_run()).collect::<Vec<_>>(), &mut findings.notes);
    let z_runs = slices.iter().map(|m| Run { len: m.slices, coordinates: &m.z, units: "", calendar: "" });
    info.axes[0].coordinates = stamps::join_in_space(&z_runs.collect::<Vec<_>>());
    if let Some(moved) = members.iter().find(|member| !member.same_place) {
        findings.notes.push(format!(
            "{} has other coordinates than the first file, whose are used",
            moved.path.display()
        ));
    }
    let stored_type = info.sample_type;
    let repacked = join_channels(&mut info, &grid, &arrangement.channel_names);
    if repacked {
        findings.notes.push(format!(
            "the files differ in scale, offset or fill value, so their physical values are read as {}",
            info.sample_type
        ));
    }
    info.validate().map_err(Fault::Invalid)?;

    let mut seen = HashSet::new();
    findings.files =
        grid.iter().flat_map(|member| member.files()).filter(|file| seen.insert(*file)).cloned().collect();
    let files_by_step =
        grid.outer_iter().map(|row| row.iter().flat_map(|member| member.files()).cloned().collect());
    findings.files_by_step = first_steps(&grid).zip(files_by_step).collect();
    if let Layout::Chunks(chunk) = &mut layout
        && slices.len() > 1
        && !slices[0].slices.is_multiple_of(chunk[2])
    {
        chunk[2] = slices[0].slices;
    }
    let array = SeriesArray::new(&grid, &info, stored_type, repacked, layout, options);
    Ok(Volume::of_array(listing.name.clone(), info, findings, Box::new(array)))
}

type Grid<'a> = ndarray::Array3<&'a Member>;

/// The first step of each file along t.
fn first_steps(grid: &Grid<'_>) -> impl Iterator<Item = usize> {
    let steps = grid.outer_iter().map(|files| files[[0, 0]].steps);
    steps.scan(0, |next, steps| Some(std::mem::replace(next, *next + steps)))
}

/// Files that share a time have as many steps, and all have as many slices, but for a shorter last along z.
fn check_grid(grid: &Grid<'_>) -> Result<()> {
    let last = grid.dim().2 - 1;
    for ((t, _, z), member) in grid.indexed_iter() {
        let (in_time, mut in_depth) = (grid[[t, 0, 0]], grid[[0, 0, 0]]);
        if z == last && grid[[0, 0, z]].slices < in_depth.slices {
            in_depth = grid[[0, 0, z]];
        }
        let sizes = [
            ("steps", member.steps, in_time.steps, in_time),
            ("slices", member.slices, in_depth.slices, in_depth),
        ];
        if let Some((what, found, wanted, model)) = sizes.into_iter().find(|size| size.1 != size.2) {
            let fault = invalid!("it has {found} {what}, but {} has {wanted}", model.path.display());
            return Err(fault.of(&member.path).into());
        }
    }
    Ok(())
}

/// Lists the channels of all files in `info`, and says whether their samples have to become physical values.
fn join_channels(info: &mut VolumeInfo, grid: &Grid<'_>, names: &[String]) -> bool {
    let packing = |channel: &Channel| (channel.scale, channel.offset, channel.fill);
    let repacked = grid.indexed_iter().any(|((_, c, _), member)| {
        member
            .channels
            .iter()
            .zip(&grid[[0, c, 0]].channels)
            .any(|(own, model)| packing(own) != packing(model))
    });
    // RGB slices may stand among RGBA ones.
    let each = grid.iter().map(|member| member.channels.len()).max().unwrap_or(1);
    info.channels.clear();
    for c in 0..grid.dim().1 {
        let mut channels = grid[[0, c, 0]].channels.clone();
        channels.resize(each, Channel::default());
        if let ([only], Some(name)) = (&mut channels[..], names.get(c).filter(|_| grid.dim().1 > 1)) {
            only.name = format!("{} {name}", only.name).trim().to_owned();
        }
        info.channels.extend(channels);
    }
    if grid.dim().1 > 1 {
        info.channel_kind = ChannelKind::Fields;
    }
    if repacked {
        info.sample_type = if info.sample_type.fits_f32() { SampleType::F32 } else { SampleType::F64 };
        info.channels.iter_mut().for_each(|c| (c.scale, c.offset, c.fill) = (1.0, 0.0, None));
    }
    repacked
}
