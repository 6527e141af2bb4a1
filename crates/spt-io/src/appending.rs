//! Which steps of an input a store does not hold yet, and the time stamps that they get.

use crate::{Retiled, Scratch};
use spt_core::{Coordinates, ReadError, Sample, Source, SourceExt, VolumeInfo, Voxels, with_sample_type};
use std::collections::HashSet;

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
pub struct Existing<'a> {
    /// Its finest data.
    pub source: &'a mut dyn Source,
    /// The error that it may add to each channel, in physical units.
    pub bounds: &'a [f64],
    /// The [fingerprints](Source::step_fingerprint) that its steps had. They matter only if the input has some.
    pub fingerprints: Vec<u128>,
}

/// The steps of `source` that `store` does not hold yet, each with its time stamp.
///
/// A step is held if the store has one with its fingerprint, or has the time stamp and the voxels of one in the
/// store. Steps without listed time stamps follow on from the store's.
///
/// # Errors
/// [`AppendError::Mismatch`] for another grid, type, packing or time unit, for a time stamp that the store has with
/// other voxels, and for one before the store's last.
pub fn new_steps(
    mut store: Existing<'_>,
    source: &mut dyn Source,
    scratch: &Scratch,
) -> Result<Vec<(usize, f64)>, AppendError> {
    let (own, new) = (store.source.info().clone(), source.info().clone());
    new.validate().map_err(ReadError::Request)?;
    check_layout(&own, &new)?;
    check_meaning(&own, store.bounds, &new)?;
    let held: HashSet<u128> = store.fingerprints.drain(..).collect();
    let is_new = |&step: &usize| !source.step_fingerprint(step).is_some_and(|print| held.contains(&print));
    let (steps, times): (Vec<usize>, _) = ((0..new.steps).filter(is_new).collect(), &own.time.coordinates);
    // Even spacing from 0 is all that formats such as NIfTI can say, wherever in a run a file lies.
    if matches!(new.time.coordinates, Coordinates::Index | Coordinates::Even { origin: 0.0, .. }) {
        let time = |ahead: usize| match times {
            Coordinates::Listed(times) => next_time(times, ahead, &new.time.coordinates),
            regular => regular.at(own.steps + ahead),
        };
        return Ok(steps.into_iter().zip((0..).map(time)).collect());
    }
    let stamped = steps.into_iter().map(|step| (step, new.time.coordinates.at(step)));
    let Some(end) = own.steps.checked_sub(1) else { return Ok(stamped.collect()) };
    let (later, known): (Vec<_>, Vec<_>) = stamped.partition(|&(_, time)| time > times.at(end));
    for (step, time) in known {
        let Some(stored) = (0..=end).rfind(|&step| times.at(step) == time) else {
            return Err(AppendError::Mismatch(format!(
                "time {time} is before the store's last, {}",
                times.at(end)
            )));
        };
        if !holds((&mut store, stored), (source, step), scratch)? {
            return Err(AppendError::Mismatch(format!(
                "step {stored} already has time {time}, with other voxels"
            )));
        }
    }
    Ok(later)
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
    let [own, new] = [own, new].map(|VolumeInfo { shape: [z, y, x], sample_type, channels, .. }| {
        format!("{x} x {y} x {z} {sample_type} in {} channel(s)", channels.len())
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
    let aspects = [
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

/// Whether the store's step `stored` is `step` of `source`, to within the store's bound.
fn holds(
    (store, stored): (&mut Existing<'_>, usize),
    (source, step): (&mut dyn Source, usize),
    scratch: &Scratch,
) -> Result<bool, ReadError> {
    let share = scratch.with_memory(scratch.memory.saturating_sub(source.working_memory()) / 5);
    let (info, bounds) = (store.source.info().clone(), store.bounds);
    let limit = share.memory.min(16 << 20) as usize / 2 / info.sample_type.size();
    let slices = (limit / (info.shape[1] * info.shape[2])).max(1);
    let mut own = Retiled::new(&mut *store.source, slices, share.clone());
    let mut new = Retiled::new(source, slices, share);
    let [mut a, mut b] = [0; 2].map(|_| Voxels::zeros(info.sample_type, [0; 3]));
    let mut same = |index: usize, run| -> Result<bool, ReadError> {
        own.read_into(stored, index, run, &mut a)?;
        new.read_into(step, index, run, &mut b)?;
        let (channel, bound) = (&info.channels[index], bounds[index] / info.channels[index].scale.abs());
        Ok(with_sample_type!(info.sample_type, T => a.view::<T>().iter().zip(b.view::<T>()).all(|(a, b)| {
            let (x, y) = (a.unmasked(channel.fill_as()), b.unmasked(channel.fill_as()));
            if x.is_finite() && y.is_finite() { a.distance(*b) <= bound } else { x.total_cmp(&y).is_eq() || (x.is_nan() && y.is_nan()) }
        })))
    };
    for (index, run) in
        (0..info.channels.len()).flat_map(|index| info.region().runs(limit).map(move |run| (index, run)))
    {
        if !same(index, run)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The time `ahead` steps after the one that follows `times`, at the spacing of `new` or else of the last two.
fn next_time(times: &[f64], ahead: usize, new: &Coordinates) -> f64 {
    let own_spacing = if let [.., before, last] = times { last - before } else { 1.0 };
    let spacing = new.spacing().unwrap_or(own_spacing);
    times.last().map_or(0.0, |last| last + spacing) + ahead as f64 * spacing
}
