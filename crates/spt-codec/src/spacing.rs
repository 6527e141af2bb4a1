//! Finding that values are evenly spaced, as integers are once they have been rescaled or unpacked.

use spt_core::{Sample, ValueMap};

/// The smallest gap among a few values may be this many spacings.
const MOST_IN_GAP: u32 = 8;

/// The valid ones among `samples`, in order and each once.
pub fn distinct_values<T: Sample>(samples: impl Iterator<Item = T>, fill: Option<T>) -> Vec<f64> {
    let mut values: Vec<f64> =
        samples.filter(|sample| sample.is_valid(fill)).map(|sample| sample.to_f64() + 0.0).collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}

/// The map under which each of some [distinct `values`](distinct_values) is close to a whole number, if there is one
/// whose scale is `finest` or more. A few values may fit one by chance.
pub fn even_spacing(values: &[f64], finest: f64) -> Option<ValueMap> {
    let mut gaps: Vec<f64> = values.windows(2).map(|pair| pair[1] - pair[0]).collect();
    let smallest = gaps.iter().copied().reduce(f64::min).filter(|&gap| gap >= finest && gap.is_finite())?;
    gaps.sort_unstable_by(f64::total_cmp);
    let guesses = (1..=MOST_IN_GAP).map(|parts| smallest / f64::from(parts));
    let spacing = guesses.take_while(|&guess| guess >= finest).find_map(|guess| refined(&gaps, guess))?;

    // The straight line that is nearest to the values.
    let mut counts = vec![0.0; values.len()];
    for index in 1..values.len() {
        counts[index] = counts[index - 1] + ((values[index] - values[index - 1]) / spacing).round();
    }
    let mean = |numbers: &[f64]| numbers.iter().sum::<f64>() / numbers.len() as f64;
    let centre = [mean(&counts), mean(values)];
    let moment = |numbers: &[f64], mean: f64| -> f64 {
        counts.iter().zip(numbers).map(|(count, number)| (count - centre[0]) * (number - mean)).sum()
    };
    let scale = moment(values, centre[1]) / moment(&counts, centre[0]);

    // A spacing of few bits is most likely exact, and so is the float that is nearest to zero.
    let short = f64::from_bits(scale.to_bits().wrapping_add(1 << 39) >> 40 << 40);
    let nearest = values.iter().copied().min_by(|a, b| a.abs().total_cmp(&b.abs()))?;
    let map = match (short - scale).abs() * counts[values.len() - 1] < finest / 8.0 {
        true => ValueMap { origin: nearest, scale: short },
        false => ValueMap { origin: centre[1] - scale * centre[0], scale },
    };
    (map.origin.is_finite() && map.scale.is_finite() && map.scale > 0.0).then_some(map)
}

/// The spacing near `guess` of which all `gaps` are multiples. They are in order, so each makes it good for the next.
fn refined(gaps: &[f64], guess: f64) -> Option<f64> {
    let mut spacing = guess;
    let mut length = 0.0;
    let mut count = 0.0;
    for gap in gaps {
        let parts = (gap / spacing).round();
        if (gap - parts * spacing).abs() > 0.2 * spacing {
            return None;
        }
        length += gap;
        count += parts;
        spacing = length / count;
    }
    Some(spacing)
}
