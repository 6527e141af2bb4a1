//! Lining up an input that has no time stamps with the steps that a store holds.
//!
//! A step is found by its fingerprint if its file is unchanged, and else by its file's name or its neighbours. It must
//! then have the voxels of the step that it lines up with. Only what lies beyond the store's last step is new.

use super::last_input::Place;
use super::{AppendError, Comparison};
use spt_core::SourceExt;
use std::ops::Range;

/// A step of the input, and the step of the store that it is.
#[derive(Clone, Copy)]
struct Match {
    step: usize,
    stored: usize,
}

/// The steps of the input that are new. `unchanged` has the stored step of each one that its fingerprint shows.
pub(super) fn new_steps(
    both: &mut Comparison<'_>,
    unchanged: &[Option<usize>],
) -> Result<Vec<usize>, AppendError> {
    let known =
        unchanged.iter().enumerate().filter_map(|(step, stored)| Some(Match { step, stored: (*stored)? }));
    let mut anchors: Vec<Match> = known.collect();
    if anchors.is_empty() {
        anchors.extend(find_anchor(both)?);
    }
    let Some(&last) = anchors.last() else { return Ok((0..unchanged.len()).collect()) };

    let mut previous: Option<Match> = None;
    for &anchor in &anchors {
        for step in previous.map_or(0, |previous| previous.step + 1)..anchor.step {
            let stored = (anchor.stored + step).checked_sub(anchor.step);
            require(
                both,
                step,
                stored.filter(|&stored| previous.is_none_or(|previous| stored > previous.stored)),
            )?;
        }
        previous = Some(anchor);
    }
    let first_new = (last.step + both.stored_steps() - last.stored).min(unchanged.len());
    for step in last.step + 1..first_new {
        require(both, step, Some(last.stored + step - last.step))?;
    }
    Ok((first_new..unchanged.len()).collect())
}

/// Fails unless `step` of the input is the `stored` one.
fn require(both: &mut Comparison<'_>, step: usize, stored: Option<usize>) -> Result<(), AppendError> {
    match stored {
        Some(stored) if both.are_same(stored, step)? => Ok(()),
        _ => Err(out_of_order(both, step)),
    }
}

fn out_of_order(both: &Comparison<'_>, step: usize) -> AppendError {
    AppendError::Mismatch(format!(
        "{} is not in the store, and does not come after its last step: it came late, or it or a file near it has \
         changed; build the store again",
        both.name_of(step)
    ))
}

/// One step that both have, when no file is as it was. With none, the whole input is new.
fn find_anchor(both: &mut Comparison<'_>) -> Result<Option<Match>, AppendError> {
    let steps = both.source.info().steps;
    let stored_steps = both.stored_steps();
    // What is in no file cannot have been moved or touched.
    let Some(origin) = both.source.step_origin(0) else { return Ok(None) };
    let Some(last) = both.store.last_input.clone().filter(|_| stored_steps > 0) else {
        return search(both, 0..stored_steps);
    };
    let first = Place::of(&origin);
    if first.follows(&last.place) {
        return Ok(None);
    }
    let is_last = |step: &usize| {
        let origin = both.source.step_origin(*step);
        origin.is_some_and(|origin| origin.index == last.place.index && last.place.has_name_of(&origin))
    };
    let namesake = (0..steps).find(is_last);
    if namesake.is_none() && last.is_stranger(&first) {
        return anchor_in_renamed_files(both);
    }
    let in_same_series = first.folder == last.place.folder && first.pattern == last.place.pattern;
    let is_one_file = both.source.step_origin(steps - 1).is_some_and(|end| end.file == origin.file);
    if in_same_series && is_one_file && last.place.has_name_of(&origin) && !last.is_in_series {
        return anchor_in_reused_file(both, last.place.index, first.index);
    }

    if let Some(step) = namesake
        && both.are_same(stored_steps - 1, step)?
    {
        return Ok(Some(Match { step, stored: stored_steps - 1 }));
    }
    match search(both, 0..stored_steps)? {
        None if in_same_series => Err(out_of_order(both, 0)),
        found => Ok(found),
    }
}

/// As [`find_anchor`], for files with new names. They are the store's own only if they start as it ends.
fn anchor_in_renamed_files(both: &mut Comparison<'_>) -> Result<Option<Match>, AppendError> {
    let stored_steps = both.stored_steps();
    'candidates: for first in stored_steps.saturating_sub(both.source.info().steps)..stored_steps {
        for stored in first..stored_steps {
            if !both.are_same(stored, stored - first)? {
                continue 'candidates;
            }
        }
        return Ok(Some(Match { step: 0, stored: first }));
    }
    Ok(None)
}

/// As [`find_anchor`], for the file of the store's last step, which may have grown or been filled with new steps.
fn anchor_in_reused_file(
    both: &mut Comparison<'_>,
    last_index: usize,
    first_index: usize,
) -> Result<Option<Match>, AppendError> {
    let stored_steps = both.stored_steps();
    let from_this_file = stored_steps.saturating_sub(last_index - first_index + 1)..stored_steps;
    let found = search(both, from_this_file)?;
    if found.is_some() && last_index == 0 && both.source.info().steps == 1 {
        return Err(AppendError::Mismatch(format!(
            "{} has been written again, with the voxels of the store's last step; if it is a new step, give its time \
             with --coords t=TIME",
            both.name_of(0)
        )));
    }
    Ok(found)
}

/// The first of the `candidates` in the store that has the voxels of the input's first step.
fn search(both: &mut Comparison<'_>, candidates: Range<usize>) -> Result<Option<Match>, AppendError> {
    for stored in candidates {
        if both.are_same(stored, 0)? {
            return Ok(Some(Match { step: 0, stored }));
        }
    }
    Ok(None)
}
