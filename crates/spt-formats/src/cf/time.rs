//! Time units such as `hours since 1970-01-01 00:00`.

use crate::units::seconds_in;

const DAY: f64 = 86_400.0;

/// Whether `units`, in lower case, measure time.
pub(super) fn is_time(units: &str) -> bool {
    units.contains(" since ") || seconds_in(units).is_some()
}

/// The scale and shift that turn a time in the units `from` into the units `to`, if that can be done.
pub(crate) fn convert_time(from: &str, to: &str, calendar: &str) -> Option<(f64, f64)> {
    if from == to {
        return Some((1.0, 0.0));
    }
    let parse = |units: &str| {
        let (unit, epoch) = units.split_once(" since ")?;
        Some((seconds_in(unit.trim())?, seconds_of_date(epoch, &calendar.to_lowercase())?))
    };
    let ((from_unit, from_epoch), (to_unit, to_epoch)) = (parse(from)?, parse(to)?);
    Some((from_unit / to_unit, (from_epoch - to_epoch) / to_unit))
}

/// Seconds from a fixed day of `calendar` to a date in universal time.
fn seconds_of_date(date: &str, calendar: &str) -> Option<f64> {
    let date = date.trim().trim_end_matches("UTC").trim_end_matches('Z').trim_end_matches("+00:00").trim();
    let (day, clock) = date.split_once([' ', 'T']).unwrap_or((date, "0"));
    let day: Vec<i32> = day.split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let [year, month @ 1..=12, day] = day[..] else { return None };
    let clock = clock
        .trim()
        .split(':')
        .zip([3600.0, 60.0, 1.0])
        .map(|(part, unit)| Some(part.parse::<f64>().ok()? * unit));
    // Years that start in March have their leap day last.
    let (march_year, months) = (i64::from(year) - i64::from(month < 3), i64::from((month + 9) % 12));
    let common = 365 * march_year + (153 * months + 2) / 5 + i64::from(day);
    let julian = common + march_year.div_euclid(4);
    let gregorian = julian - march_year.div_euclid(100) + march_year.div_euclid(400);
    let days = match calendar {
        "" | "standard" | "gregorian" if (year, month, day) < (1582, 10, 15) => julian - 2,
        "" | "standard" | "gregorian" | "proleptic_gregorian" => gregorian,
        "julian" => julian,
        "noleap" | "365_day" => common,
        "all_leap" | "366_day" => common + march_year,
        "360_day" => 360 * i64::from(year) + 30 * i64::from(month) + i64::from(day),
        _ => return None,
    };
    Some(days as f64 * DAY + clock.sum::<Option<f64>>()?)
}

#[cfg(test)]
mod tests {
    use super::convert_time;

    #[test]
    fn epochs_are_shifted_by_their_calendar() {
        let days =
            |calendar| convert_time("hours since 2000-03-01T12:00:00Z", "days since 1999-02-01", calendar);
        assert_eq!(days("standard"), Some((1.0 / 24.0, 394.5)));
        assert_eq!(days("noleap").map(|(_, shift)| shift), Some(393.5));
        assert_eq!(days("all_leap").map(|(_, shift)| shift), Some(395.5));
        assert_eq!(days("360_day").map(|(_, shift)| shift), Some(390.5));
        assert_eq!(days("martian"), None);
    }

    #[test]
    fn the_standard_calendar_skips_ten_days_in_1582() {
        assert_eq!(convert_time("days since 1582-10-15", "days since 1582-10-04", ""), Some((1.0, 1.0)));
    }
}
