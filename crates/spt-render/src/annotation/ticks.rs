//! Round numbers for scales.

use crate::Scale;

/// The largest of 1, 2 and 5 times a power of ten that is no more than `limit`.
pub(super) fn round_down(limit: f64) -> f64 {
    let power = 10f64.powf(limit.log10().floor());
    [5.0, 2.0].into_iter().map(|digit| digit * power).find(|&round| round <= limit).unwrap_or(power)
}

/// `value`, which is a multiple of `unit`, with no more digits than that needs.
pub(super) fn written(value: f64, unit: f64) -> String {
    let last = (unit * 1.001).log10().floor() as i32;
    let first = (value.abs() * 1.001).log10().floor() as i32;
    let text = match value {
        _ if value.abs() < unit / 2.0 => "0".into(),
        _ if (-4..6).contains(&first) => format!("{value:.*}", (-last).clamp(0, 17) as usize),
        _ => format!("{value:.*e}", (first - last).clamp(0, 17) as usize),
    };
    text.replace('-', "−")
}

/// Up to `most` and one round values in a window, with their labels.
pub(super) fn ticks([low, high]: [f64; 2], scale: Scale, most: usize) -> Vec<(f64, String)> {
    let multiples = |low: f64, high: f64, unit: f64| {
        let first = (low / unit - 1e-9).ceil();
        (0..=most)
            .map(move |index| (first + index as f64) * unit)
            .take_while(move |&value| value <= high + unit * 1e-9)
    };
    if scale == Scale::Log && high >= 100.0 * low {
        let low = low.log10();
        let high = high.log10();
        let powers =
            multiples(low, high, ((high - low) / most as f64).ceil()).map(|exponent| 10f64.powf(exponent));
        return powers.map(|power| (power, written(power, power))).collect();
    }
    let least = high / most as f64 - low / most as f64;
    let unit = [1.0, 2.0, 2.5]
        .map(|factor| round_down(factor * least * 1.0001))
        .into_iter()
        .find(|&unit| unit >= least * 0.9999);
    unit.filter(|unit| unit.is_normal()).map_or(vec![(low, format!("{low}"))], |unit| {
        multiples(low, high, unit).map(|value| (value, written(value, unit))).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(window: [f64; 2], scale: Scale) -> String {
        ticks(window, scale, 5).into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_told_apart() {
        assert_eq!(labels([-1.9, 29.7], Scale::Linear), "0 10 20");
        assert_eq!(labels([0.0, 1.0], Scale::Linear), "0 0.2 0.4 0.6 0.8 1.0");
        assert_eq!(labels([40_000.0, 40_010.0], Scale::Linear), "40000 40002 40004 40006 40008 40010");
        assert_eq!(labels([-3e-9, 3e-9], Scale::Linear), "−2e−9 0 2e−9");
        assert_eq!(labels([1e-9, 1.0], Scale::Log), "1e−8 1e−6 0.0001 0.01 1");
        assert_eq!(labels([7.0, 7.0], Scale::Linear), "7");
    }
}
