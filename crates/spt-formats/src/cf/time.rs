//! Time units such as `hours since 1970-01-01 00:00`.

use crate::units::seconds_in;
use spt_core::Calendar;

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
        Some((seconds_in(unit.trim())?, Calendar::named(calendar)?.seconds_at(epoch)?))
    };
    let ((from_unit, from_epoch), (to_unit, to_epoch)) = (parse(from)?, parse(to)?);
    Some((from_unit / to_unit, (from_epoch - to_epoch) / to_unit))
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
