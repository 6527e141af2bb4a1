//! How a field's values are arranged, as far as its thumbnail shows.

use ndarray::{Array3, s};
use spt_core::{Distribution, Overview};

/// The thumbnail as places from 0 to 1 in `window`. What is not among `values` is NaN.
fn places(overview: &Overview, values: &Distribution, window: [f64; 2]) -> Array3<f64> {
    let range = values.quantile(0.0)..=values.quantile(1.0);
    overview.thumbnail.mapv(|value| if range.contains(&value) { place(value, window) } else { f64::NAN })
}

fn place(value: f64, [low, high]: [f64; 2]) -> f64 {
    ((value - low) / (high - low)).clamp(0.0, 1.0)
}

/// The count, mean and variance of some numbers, without those that are NaN.
struct Moments {
    count: f64,
    mean: f64,
    variance: f64,
}

impl Moments {
    fn of(numbers: impl Iterator<Item = f64>) -> Self {
        let add = |[count, sum, squares]: [f64; 3], number: f64| {
            [count + 1.0, sum + number, squares + number * number]
        };
        let [count, sum, squares] = numbers.filter(|number| !number.is_nan()).fold([0.0; 3], add);
        let mean = sum / count.max(1.0);
        Self { count, mean, variance: (squares / count.max(1.0) - mean * mean).max(0.0) }
    }

    /// Those of the places of `values` in `window`.
    fn of_distribution(values: &Distribution, window: [f64; 2]) -> Self {
        const QUANTILES: u32 = 32;
        Self::of(
            (0..QUANTILES)
                .map(|i| place(values.quantile((f64::from(i) + 0.5) / f64::from(QUANTILES)), window)),
        )
    }

    /// Whether a thumbnail with these moments has kept the variation of `all` the values. A store's is smoothed, so
    /// it may have lost nearly all of a fine texture.
    fn has_variation_of(&self, all: &Self) -> bool {
        self.variance > 0.3 * all.variance && self.variance > 0.0
    }
}

/// The correlation of neighbouring cells within a layer: 0 for noise, and near 1 for a smooth field.
pub(super) fn smoothness(overview: &Overview, values: &Distribution, window: [f64; 2]) -> f64 {
    let places = places(overview, values, window);
    let own = Moments::of(places.iter().copied());
    let along_x = &places.slice(s![.., .., 1..]) - &places.slice(s![.., .., ..-1]);
    let along_y = &places.slice(s![.., 1.., ..]) - &places.slice(s![.., ..-1, ..]);
    let steps = Moments::of(along_x.into_iter().chain(along_y));
    match own.has_variation_of(&Moments::of_distribution(values, window)) {
        true => 1.0 - (steps.variance + steps.mean * steps.mean) / (2.0 * own.variance),
        false => 0.0,
    }
}

/// The part of the variance that is between layers along z, and not within them.
pub(super) fn layering(overview: &Overview, values: &Distribution, window: [f64; 2]) -> f64 {
    let places = places(overview, values, window);
    let own = Moments::of(places.iter().copied());
    let layers = places.outer_iter().map(|layer| Moments::of(layer.iter().copied()));
    let within: f64 = layers.map(|layer| layer.variance * layer.count / own.count).sum();
    match own.has_variation_of(&Moments::of_distribution(values, window)) {
        true => 1.0 - within / own.variance,
        false => 0.0,
    }
}
