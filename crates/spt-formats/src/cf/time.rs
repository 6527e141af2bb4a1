//! Time units such as `hours since 1970-01-01 00:00`, and which of a file's times is that of its data.

use super::coordinates::{positions, role_of};
use super::{Container, Entry};
use crate::fault::Result;
use crate::options::Role;
use crate::quantity::Conversion;
use crate::units::{seconds_in, split_epoch};
use crate::variable::{Dimension, Variable};
use spt_core::units::ratio;
use spt_core::{Axis, Calendar, Coordinates, TimeAxis};

/// The first day on which the standard calendar is the Gregorian one.
const REFORM: &str = "1582-10-15";

/// The months in a unit that is a month or a year.
fn months_in(unit: &str) -> Option<f64> {
    match unit.to_lowercase().trim_start_matches("calendar_").trim_end_matches('s') {
        "month" | "mon" => Some(1.0),
        "year" | "yr" | "common_year" => Some(12.0),
        _ => None,
    }
}

/// Whether `units` measure time.
pub(super) fn is_time(units: &str) -> bool {
    split_epoch(units).is_some()
        || seconds_in(units).or(months_in(units)).is_some()
        || units.starts_with("day as")
}

/// What gives the times of `from` in the units and calendar of `to`, if each keeps its date that way.
pub(crate) fn convert_time(from: &TimeAxis, to: &TimeAxis) -> Option<Conversion> {
    let ((from_unit, from_epoch), (to_unit, to_epoch)) =
        match (split_epoch(&from.units), split_epoch(&to.units)) {
            (None, None) => return Conversion::between(&from.units, &to.units),
            (from, to) => (from?, to?),
        };
    let calendars = [from, to].map(|time| Calendar::named(&time.calendar));
    let same_calendar = match calendars {
        [Some(a), Some(b)] => a == b,
        _ => from.calendar.eq_ignore_ascii_case(&to.calendar),
    };
    if same_calendar && from.units == to.units {
        return Some(Conversion::NONE);
    }
    if let (true, Some(from_months), Some(to_months)) =
        (same_calendar, months_in(from_unit), months_in(to_unit))
    {
        let month = |epoch| Some(Calendar::Days360.seconds_at(epoch)? / (30.0 * 86_400.0));
        let months = Some(month(from_epoch)? - month(to_epoch)?).filter(|n| (n - n.round()).abs() < 1e-9)?;
        return Some(Conversion { scale: from_months / to_months, shift: months.round() / to_months });
    }
    let from_seconds = seconds_in(from_unit)?;
    let to_seconds = seconds_in(to_unit)?;
    let start = calendars[0]?.seconds_at(from_epoch)?;
    // These two differ only in the dates before the reform.
    let is_gregorian = |calendar| matches!(calendar, Some(Calendar::Standard | Calendar::ProlepticGregorian));
    let is_modern = start + from.coordinates.at(0) * from_seconds >= Calendar::Standard.seconds_at(REFORM)?;
    let shift = (start - calendars[1]?.seconds_at(to_epoch)?) / to_seconds;
    (same_calendar || (calendars.into_iter().all(is_gregorian) && is_modern))
        .then_some(Conversion { scale: ratio(from_seconds, to_seconds), shift })
}

/// Stamps the steps of `dimension`, and says whether `times` could be used for that.
///
/// A running model may have written a field and not yet its time. Such steps, at the end, are left out.
pub(super) fn stamp(
    dimension: &mut Dimension,
    mut times: Vec<f64>,
    units: &str,
    notes: &mut Vec<String>,
) -> bool {
    let known = times.iter().take_while(|time| time.is_finite()).count();
    if known == 0 || times[known..].iter().any(|time| time.is_finite()) {
        return false;
    }
    if known < dimension.len {
        notes.push(format!("only {known} of its {} steps have a time yet, and are read", dimension.len));
        dimension.len = known;
    }
    times.truncate(dimension.len);
    dimension.axis.units = units.to_owned();
    dimension.axis.coordinates = Coordinates::Listed(times);
    true
}

impl Entry {
    fn is_dated(&self) -> bool {
        split_epoch(self.text("units")).is_some()
    }

    /// Whether it is called one of `names`, or has one as its standard name.
    fn is_called(&self, names: &[&str]) -> bool {
        names.contains(&self.text("standard_name")) || names.contains(&&*self.base_name().to_lowercase())
    }

    /// Whether it is when a forecast started.
    fn is_reference_time(&self) -> bool {
        self.is_called(&["forecast_reference_time", "reference_time", "reftime", "init_time", "initial_time"])
    }

    fn is_forecast_period(&self) -> bool {
        self.is_called(&["forecast_period", "step", "leadtime", "lead_time"])
    }
}

/// The variables of a file that say something of the time of one of them.
struct TimeVariables<'a> {
    file: &'a Container<'a>,
    /// Those with a value for each step, and those with one for all.
    per_step: Vec<usize>,
    constant: Vec<usize>,
    steps: usize,
}

/// The time of each step, in the units of the variable at `index`.
struct Times {
    index: usize,
    times: Vec<f64>,
}

impl TimeVariables<'_> {
    fn read(&self, index: usize) -> Result<Vec<f64>> {
        match self.per_step.contains(&index) {
            true => positions(self.file, index, self.steps),
            false => Ok(positions(self.file, index, 1)?.repeat(self.steps)),
        }
    }

    /// The variable that dates the data, and its values.
    fn stated(&self) -> Result<Option<Times>> {
        let entry = |&i: &usize| &self.file.entries[i];
        let is_candidate = |i: &usize| entry(i).is_dated() && !entry(i).is_reference_time();
        let mut candidates: Vec<usize> = self.per_step.iter().copied().filter(is_candidate).collect();
        let is_declared = |i: &usize| entry(i).text("standard_name") == "time";
        let is_coordinate = |i: &usize| entry(i).dimensions.iter().any(|d| d.0 == entry(i).base_name());
        candidates
            .sort_by_key(|i| [entry(i).base_name() != "valid_time", !is_declared(i), !is_coordinate(i)]);
        let Some((&best, others)) = candidates.split_first() else { return Ok(None) };
        let is_dummy = |times: &[f64]| times.iter().all(|&time| time == 0.0 || time.is_nan());
        let times = self.read(best)?;
        for &other in others.iter().filter(|i| is_dummy(&times) && is_declared(i)) {
            let times = self.read(other)?;
            if !is_dummy(&times) {
                return Ok(Some(Times { index: other, times }));
            }
        }
        Ok(Some(Times { index: best, times }))
    }

    /// The variable that says when a forecast started, and the times that the forecast is for in its units.
    fn forecast(&self) -> Result<Option<Times>> {
        let entry = |i: usize| &self.file.entries[i];
        let unit = |i: usize| {
            let units = entry(i).text("units");
            seconds_in(split_epoch(units).map_or(units, |(unit, _)| unit))
        };
        let all = || self.per_step.iter().chain(&self.constant).copied();
        let Some(start) = all().find(|&i| entry(i).is_dated() && entry(i).is_reference_time()) else {
            return Ok(None);
        };
        let period =
            all().find(|&i| entry(i).is_forecast_period() && !entry(i).is_dated() && unit(i).is_some());
        if !period.into_iter().chain([start]).any(|i| self.per_step.contains(&i)) {
            return Ok(None);
        }
        let mut times = self.read(start)?;
        if let Some(period) = period {
            let Some(factor) = unit(period).zip(unit(start)).map(|(from, to)| ratio(from, to)) else {
                return Ok(None);
            };
            times.iter_mut().zip(self.read(period)?).for_each(|(time, period)| *time += period * factor);
        }
        Ok(Some(Times { index: start, times }))
    }

    /// A scalar time with plain units or none.
    fn undated(&self) -> Result<Option<Times>> {
        let is_time = |&&i: &&usize| {
            let entry = &self.file.entries[i];
            entry.dimensions.is_empty() && entry.base_name().starts_with("time")
        };
        self.per_step
            .iter()
            .find(is_time)
            .map(|&index| Ok(Times { index, times: self.read(index)? }))
            .transpose()
    }
}

/// Gives `variable` the times that its data is for, where the coordinate of its time dimension is something else:
/// a counter, or the start or the period of a forecast. It also finds the time of one that has no such dimension.
pub(super) fn describe(
    file: &Container<'_>,
    entry: &Entry,
    auxiliary: &[usize],
    variable: &mut Variable,
) -> Result<()> {
    let in_time: Vec<usize> =
        (0..entry.dimensions.len()).filter(|&d| variable.dimensions[d].role == Some(Role::Time)).collect();
    let long = match in_time.iter().filter(|&&d| entry.dimensions[d].1 > 1).collect::<Vec<_>>()[..] {
        [] => None,
        [&only] => Some(only),
        _ => return Ok(()),
    };
    let steps = long.map_or(1, |d| variable.dimensions[d].len);
    let mut time_variables = TimeVariables { file, per_step: Vec::new(), constant: Vec::new(), steps };
    for (i, other) in file.entries.iter().enumerate().filter(|(_, other)| other.sample_type.is_ok()) {
        let along = in_time.iter().copied().find(|&d| other.runs_along(&entry.dimensions[d]));
        let is_single = other.dimensions.iter().all(|dimension| dimension.1 == 1);
        let is_related = match along {
            _ if auxiliary.contains(&i) => along.is_some() || is_single,
            Some(d) if entry.dimensions[d].0.is_empty() || other.group() != entry.group() => false,
            Some(d) => {
                other.base_name() == entry.dimensions[d].0
                    || other.base_name().to_lowercase().contains("time")
            }
            None => false,
        };
        if is_related && role_of(other) == Some(Role::Time) {
            let list = if long.is_none() || along == long {
                &mut time_variables.per_step
            } else {
                &mut time_variables.constant
            };
            list.push(i);
        }
    }
    let mut found = time_variables.stated()?;
    if found.is_none() {
        found = time_variables.forecast()?;
    }
    if found.is_none() && in_time.is_empty() {
        found = time_variables.undated()?;
    }
    let Some(Times { index, times }) = found else { return Ok(()) };
    let time_variable = &file.entries[index];
    let mut stamped = Dimension::new(Role::Time, steps);
    if !stamp(&mut stamped, times, time_variable.text("units"), &mut variable.findings.notes) {
        return Ok(());
    }
    variable.calendar = time_variable.text("calendar").to_owned();
    for d in in_time.into_iter().filter(|&d| long.is_none_or(|long| d == long)) {
        let Dimension { len, axis: Axis { units, coordinates, .. }, .. } = &mut variable.dimensions[d];
        *len = stamped.len;
        units.clone_from(&stamped.axis.units);
        coordinates.clone_from(&stamped.axis.coordinates);
    }
    variable.instant = long.is_none().then_some(stamped.axis);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(from: [&str; 2], to: [&str; 2]) -> Option<[f64; 2]> {
        let [from, to] = [from, to].map(|[units, calendar]| {
            let mut time = TimeAxis::default();
            time.units = units.into();
            time.calendar = calendar.into();
            time
        });
        convert_time(&from, &to).map(|conversion| [conversion.scale, conversion.shift])
    }

    #[test]
    fn epochs_are_shifted_by_their_calendar() {
        let days =
            |name| convert(["hours since 2000-03-01T12:00:00Z", name], ["days since 1999-02-01", name]);
        assert_eq!(days("standard"), Some([1.0 / 24.0, 394.5]));
        assert_eq!(days("noleap"), Some([1.0 / 24.0, 393.5]));
        assert_eq!(days("all_leap"), Some([1.0 / 24.0, 395.5]));
        assert_eq!(days("360_day"), Some([1.0 / 24.0, 390.5]));
        assert_eq!(days("martian"), None);
    }

    #[test]
    fn the_standard_calendar_skips_ten_days_in_1582() {
        assert_eq!(convert(["days since 1582-10-15", ""], ["days since 1582-10-04", ""]), Some([1.0, 1.0]));
    }

    #[test]
    fn calendars_mix_only_where_they_give_the_same_dates() {
        let into_standard = |units, name| convert([units, name], ["days since 2000-01-01", "gregorian"]);
        assert_eq!(into_standard("days since 2000-01-02", "proleptic_gregorian"), Some([1.0, 1.0]));
        assert_eq!(into_standard("days since 1500-01-01", "proleptic_gregorian"), None);
        assert_eq!(into_standard("days since 2000-01-01", "noleap"), None);
        assert_eq!(into_standard("days", ""), None);
    }

    #[test]
    fn months_and_plain_units_convert_among_themselves() {
        assert_eq!(
            convert(["years since 2001-3-1", ""], ["months since 2000-01-01", ""]),
            Some([12.0, 14.0])
        );
        assert_eq!(convert(["months since 2000-01-01", ""], ["days since 2000-01-01", ""]), None);
        assert_eq!(convert(["ms", ""], ["seconds", ""]), Some([0.001, 0.0]));
    }
}
