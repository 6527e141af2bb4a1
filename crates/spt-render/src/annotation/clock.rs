//! Elapsed times as a clock shows them.

use spt_core::TimeAxis;
use spt_core::units::seconds_in;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;

/// The time of `step` as `02:30 min:s`, `1:02:30` or `14:30 h:min`, if a series of so many `steps` lasts from a minute
/// to 100 hours and has no dates. All its steps have one form, which tells them apart.
pub(super) fn label(time: &TimeAxis, steps: usize, step: usize) -> Option<String> {
    let unit = seconds_in(&time.units).filter(|&unit| unit <= HOUR)?;
    let seconds = |step: usize| time.coordinates.at(step) * unit;
    let last = steps.checked_sub(1)?;
    let longest = seconds(0).abs().max(seconds(last).abs());
    let interval = if last == 0 { 1.0 } else { (seconds(last) - seconds(0)).abs() / last as f64 };
    if !(MINUTE..100.0 * HOUR).contains(&longest) || interval < 1e-3 {
        return None;
    }
    let is_whole = |value: f64| (value - value.round()).abs() < 1e-3;
    let in_minutes = interval >= 10.0 * MINUTE || (last > 0 && is_whole(interval / MINUTE) && interval > 1.0);
    let decimals = (-(interval * 1.001).log10()).ceil().max(0.0) as usize;

    let now = seconds(step);
    let sign = if now < 0.0 { "−" } else { "" };
    if longest >= HOUR && in_minutes {
        let minutes = (now.abs() / MINUTE).round() as u64;
        return Some(format!("{sign}{:02}:{:02} h:min", minutes / 60, minutes % 60));
    }
    let per_second = 10u64.pow(decimals as u32);
    let counted = (now.abs() * per_second as f64).round() as u64;
    let whole = counted / per_second;
    let fraction = if decimals > 0 { format!(".{:0decimals$}", counted % per_second) } else { String::new() };
    Some(match longest >= HOUR {
        true => format!("{sign}{}:{:02}:{:02}{fraction}", whole / 3600, whole / 60 % 60, whole % 60),
        false => format!("{sign}{:02}:{:02}{fraction} min:s", whole / 60, whole % 60),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use spt_core::Coordinates;

    fn clock(units: &str, interval: f64, steps: usize, step: usize) -> Option<String> {
        let mut time = TimeAxis::default();
        time.units = units.into();
        time.coordinates = Coordinates::Even { origin: 0.0, step: interval };
        label(&time, steps, step)
    }

    #[test]
    fn elapsed_times_read_as_a_clock() {
        assert_eq!(clock("s", 4.5, 100, 20).unwrap(), "01:30 min:s");
        assert_eq!(clock("ms", 250.0, 1000, 243).unwrap(), "01:00.8 min:s");
        assert_eq!(clock("s", 59.96, 3, 1).unwrap(), "01:00 min:s");
        assert_eq!(clock("min", 5.0, 200, 174).unwrap(), "14:30 h:min");
        assert_eq!(clock("s", 10.0, 1000, 375).unwrap(), "1:02:30");
        assert_eq!(clock("s", -30.0, 5, 3).unwrap(), "−01:30 min:s");
    }

    #[test]
    fn short_series_long_ones_and_dates_do_not() {
        for (units, interval) in
            [("s", 0.5), ("h", 24.0), ("days", 0.01), ("hours since 2000-01-01", 1.0), ("", 60.0)]
        {
            assert_eq!(clock(units, interval, 10, 3), None, "{units}");
        }
    }
}
