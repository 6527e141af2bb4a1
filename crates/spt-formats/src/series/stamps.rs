//! The coordinates of several files, joined along one axis.

use crate::cf::convert_time;
use spt_core::Coordinates;

/// What one file has along the axis.
pub(super) struct Run<'a> {
    pub len: usize,
    pub coordinates: &'a Coordinates,
    pub units: &'a str,
    pub calendar: &'a str,
}

/// Every position in the units of the first run, if all runs have positions that can be given in those.
fn positions(runs: &[Run<'_>]) -> Option<Vec<f64>> {
    let mut all = Vec::new();
    for run in runs {
        if *run.coordinates == Coordinates::Index {
            return None;
        }
        let (scale, shift) = convert_time(run.units, runs[0].units, runs[0].calendar)?;
        all.extend((0..run.len).map(|i| run.coordinates.at(i) * scale + shift));
    }
    Some(all)
}

pub(super) fn ascend(runs: &[Run<'_>]) -> bool {
    positions(runs).is_some_and(|all| all.is_sorted_by(|a, b| a < b))
}

/// The coordinates of the first run, if they go on through the others, as when each file starts at 0.
fn continued(runs: &[Run<'_>]) -> Option<Coordinates> {
    let first = runs[0].coordinates;
    let repeats = runs.iter().all(|run| run.coordinates == first && run.units == runs[0].units);
    (runs.len() == 1 || (repeats && !matches!(first, Coordinates::Listed(_)))).then(|| first.clone())
}

/// The time stamps of the whole series.
pub(super) fn join(runs: &[Run<'_>], notes: &mut Vec<String>) -> Coordinates {
    if let Some(coordinates) = continued(runs) {
        return coordinates;
    }
    let Some(all) = positions(runs).filter(|all| all.iter().any(|&time| time != all[0])) else {
        notes.push("the time stamps of the files do not join up, so steps are counted instead".into());
        return Coordinates::Index;
    };
    if let Some(step) = (1..all.len()).find(|&i| all[i] <= all[i - 1]) {
        notes.push(format!("step {step} is no later than the one before; @list.txt gives another order"));
    }
    Coordinates::Listed(all)
}

/// The positions of the slices of the whole series.
pub(super) fn join_in_space(runs: &[Run<'_>]) -> Coordinates {
    let monotone = |all: &Vec<f64>| all.is_sorted_by(|a, b| a < b) || all.is_sorted_by(|a, b| a > b);
    continued(runs).or_else(|| positions(runs).filter(monotone).map(Coordinates::Listed)).unwrap_or_default()
}
