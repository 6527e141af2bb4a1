//! Which steps of an input a store does not hold yet, and the time stamps that they get.

mod comparison;
mod last_input;
mod unstamped;

pub use last_input::LastInput;

use crate::Scratch;
use comparison::Comparison;
use spt_core::{Coordinates, ReadError, SampleType, Source, SourceExt, VolumeInfo};

/// Why steps cannot be appended.
#[derive(Debug, thiserror::Error)]
pub enum AppendError {
    /// The input or the store could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// They do not belong with the store's, for this reason.
    #[error("{0}")]
    Mismatch(String),
}

/// A store that is to be appended to.
pub struct Existing {
    /// Its finest data.
    pub source: Box<dyn Source>,
    /// The error that it may add to each channel, in physical units.
    pub bounds: Vec<f64>,
    /// The [fingerprints](SourceExt::step_fingerprint) that its steps had. They matter only if the input has some.
    pub fingerprints: Vec<u128>,
    /// Where its last step came from, if it knows.
    pub last_input: Option<LastInput>,
    /// Room in which to compare its steps with the input's, with the input's own memory.
    pub scratch: Scratch,
}

/// A step of an input that a store is to take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NewStep {
    /// Its number in the input.
    pub step: usize,
    /// The time stamp that it gets.
    pub time: f64,
}

/// The steps of `source` that `store` does not hold yet, each with its time stamp.
///
/// A step is held if the store has one with its fingerprint, or has its voxels at the same time or in the same place
/// among its neighbours. New steps without listed time stamps follow on from the store's.
///
/// # Errors
/// [`AppendError::Mismatch`] for another grid, type, packing or time unit, and for a step that belongs among the
/// store's and is not one of them.
pub fn new_steps(mut store: Existing, source: &dyn Source) -> Result<Vec<NewStep>, AppendError> {
    source.info().validate().map_err(ReadError::Request)?;
    check_layout(store.source.info(), source.info())?;
    check_meaning(store.source.info(), &store.bounds, source.info())?;
    let unchanged = find_unchanged(std::mem::take(&mut store.fingerprints), source);
    let mut both = Comparison { store, source };
    // Even spacing from 0 is all that formats such as NIfTI can say, wherever in a run a file lies.
    if !matches!(
        both.source.info().time.coordinates,
        Coordinates::Index | Coordinates::Even { origin: 0.0, .. }
    ) {
        return new_stamped_steps(&mut both, &unchanged);
    }
    let steps = unstamped::new_steps(&mut both, &unchanged)?;
    let own = both.store.source.info();
    let time = |ahead| next_time(own, ahead, &source.info().time.coordinates);
    Ok((0..).zip(steps).map(|(ahead, step)| NewStep { step, time: time(ahead) }).collect())
}

/// For each step of `source`, the stored step that has its fingerprint.
fn find_unchanged(fingerprints: Vec<u128>, source: &dyn Source) -> Vec<Option<usize>> {
    let mut order: Vec<usize> = (0..fingerprints.len()).collect();
    order.sort_by_key(|&stored| fingerprints[stored]);
    let find = |wanted: u128| {
        let up_to = order.partition_point(|&stored| fingerprints[stored] <= wanted);
        order[..up_to].last().copied().filter(|&stored| fingerprints[stored] == wanted)
    };
    (0..source.info().steps).map(|step| source.step_fingerprint(step).and_then(find)).collect()
}

fn new_stamped_steps(
    both: &mut Comparison<'_>,
    unchanged: &[Option<usize>],
) -> Result<Vec<NewStep>, AppendError> {
    let own = both.store.source.info();
    let mut by_time: Vec<(f64, usize)> =
        (0..own.steps).map(|step| (own.time.coordinates.at(step), step)).collect();
    let last = by_time.last().map(|&(time, _)| time);
    by_time.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut new = Vec::new();
    for step in (0..unchanged.len()).filter(|&step| unchanged[step].is_none()) {
        let time = both.source.info().time.coordinates.at(step);
        let Some(last) = last.filter(|&last| time <= last) else {
            new.push(NewStep { step, time });
            continue;
        };
        let refusal = match by_time[..by_time.partition_point(|stored| stored.0 <= time)].last() {
            Some(&(own_time, stored)) if own_time == time => match both.are_same(stored, step)? {
                true => continue,
                false => format!("step {stored} already has time {time}, with other voxels"),
            },
            _ => format!("time {time} is before the store's last, {last}"),
        };
        return Err(AppendError::Mismatch(format!("{}: {refusal}", both.name_of(step))));
    }
    Ok(new)
}

/// What messages call a `step` of `source`: its file, if it has one.
pub fn name_of_step(source: &dyn Source, step: usize) -> String {
    let Some(origin) = source.step_origin(step) else { return format!("step {step} of the input") };
    let next = (step + 1 < source.info().steps).then(|| source.step_origin(step + 1)).flatten();
    let file = crate::name_of(&origin.file);
    match origin.index == 0 && next.is_none_or(|next| next.index == 0) {
        true => file,
        false => format!("step {} of {file}", origin.index),
    }
}

/// Adds a step at `time` to `info`, whose time stamps stay regular for as long as they can.
pub fn stamp(info: &mut VolumeInfo, time: f64) {
    let (times, steps) = (&mut info.time.coordinates, info.steps);
    if !matches!(times, Coordinates::Listed(_)) && times.at(steps) != time {
        *times = Coordinates::Listed((0..steps).map(|step| times.at(step)).collect());
    }
    if let Coordinates::Listed(times) = times {
        times.push(time);
    }
    info.steps += 1;
}

/// Checks that `new` steps have the grid, type and number of channels of a store's `own`.
///
/// # Errors
/// [`AppendError::Mismatch`], which gives both.
pub fn check_layout(own: &VolumeInfo, new: &VolumeInfo) -> Result<(), AppendError> {
    let [own, new] = [own, new].map(|info| {
        let [z, y, x] = info.shape;
        let shown = if info.has_mixed_types() { info.channels.len() } else { 1 };
        let types: Vec<&str> = info.sample_types().take(shown).map(SampleType::name).collect();
        format!("{x} x {y} x {z} {} in {} channel(s)", types.join(", "), info.channels.len())
    });
    match own == new {
        true => Ok(()),
        false => Err(AppendError::Mismatch(format!("the store is {own}, and the new steps are {new}"))),
    }
}

/// Checks that the same samples stand for the same values, places and times.
fn check_meaning(own: &VolumeInfo, bounds: &[f64], new: &VolumeInfo) -> Result<(), AppendError> {
    let channels = || own.channels.iter().zip(&new.channels);
    let same_places = |a: usize| {
        let (len, own, new) = (own.shape[a], &own.axes[a], &new.axes[a]);
        own.points_down == new.points_down && (0..len).all(|i| own.coordinates.at(i) == new.coordinates.at(i))
    };
    // All may be called otherwise, as when each file names its variable after its step. If only some are, or they
    // have changed places, they are other variables.
    let is_known = |name: &str| !name.is_empty() && own.channels.iter().any(|channel| channel.name == name);
    let same_variables =
        channels().all(|(a, b)| a.name == b.name) || !channels().any(|(_, b)| is_known(&b.name));
    let aspects = [
        (same_variables, "set or order of variables"),
        // A store of 0.1.0 has no segments, even if its files say that they are.
        (channels().all(|(a, b)| !a.is_segments() || b.is_segments()), "choice of segments"),
        (
            channels().all(|(a, b)| (a.scale, a.offset, a.fill) == (b.scale, b.offset, b.fill)),
            "scale, offset or fill value",
        ),
        (channels().all(|(a, b)| a.units == b.units), "unit"),
        (channels().zip(bounds).all(|((a, b), bound)| b.max_error + bound <= a.max_error), "loss already"),
        ((0..3).all(same_places) && own.affine == new.affine, "spacing or position"),
        (
            (&own.time.units, &own.time.calendar) == (&new.time.units, &new.time.calendar),
            "time unit or calendar",
        ),
    ];
    match aspects.into_iter().find(|(same, _)| !same) {
        Some((_, aspect)) => Err(AppendError::Mismatch(format!("the new steps have another {aspect}"))),
        None => Ok(()),
    }
}

/// The time `ahead` steps after the one that follows a store's `own`. Listed times go on at the spacing of `new`, or
/// else of the last two.
pub(crate) fn next_time(own: &VolumeInfo, ahead: usize, new: &Coordinates) -> f64 {
    let Coordinates::Listed(times) = &own.time.coordinates else {
        return own.time.coordinates.at(own.steps + ahead);
    };
    let own_spacing = if let [.., before, last] = times[..] { last - before } else { 1.0 };
    let spacing = new.spacing().unwrap_or(own_spacing);
    times.last().map_or(0.0, |last| last + spacing) + ahead as f64 * spacing
}
