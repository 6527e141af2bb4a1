//! A dominant value with its noise, and what lies to each side of it.

use ndarray::Axis;
use spt_core::{Distribution, Overview};

/// The part of the features that may saturate, so that a few bright ones do not dim the rest.
pub(super) const CLIPPED: f64 = 0.025;
/// How many standard deviations of noise a band reaches to each side.
const DEVIATIONS: f64 = 4.0;

/// The interval that holds the commonest value and the spread around it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Band {
    pub low: f64,
    pub middle: f64,
    pub high: f64,
}

/// The values to one side of a [`Band`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Tail {
    /// Where they start, beside the band.
    pub from: f64,
    /// Where all but the furthest few end. It is the lower on the lower side.
    pub to: f64,
    /// Their fraction of the voxels.
    pub share: f64,
}

impl Tail {
    pub fn length(&self) -> f64 {
        (self.to - self.from).abs()
    }

    /// How much it would add to a picture.
    pub fn weight(&self) -> f64 {
        self.length() * self.share
    }

    /// How far along it `value` is: 0 at its start, and 1 at its end.
    pub fn place_of(&self, value: f64) -> f64 {
        (value - self.from) / (self.to - self.from)
    }
}

impl Band {
    pub fn of(values: &Distribution) -> Self {
        const DOMINANT: f64 = 0.3;
        // The shortest interval with that many voxels finds the peak even where only every nth value occurs.
        let starts = (0..=70).map(|percent| f64::from(percent) / 100.0);
        let intervals = starts.map(|start| [values.quantile(start), values.quantile(start + DOMINANT)]);
        let [low, high] =
            intervals.min_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0]))).unwrap_or_default();
        // Of normal noise that is at least 0.77 deviations. Three to each side hold enough of it to measure it by.
        let reach = 3.5 * (high - low);
        let below = 1.0 - values.share(low - reach, f64::MAX);
        let inside = values.share(low - reach, high + reach);
        let [low, middle, high] =
            [0.16, 0.5, 0.84].map(|fraction| values.quantile(below + inside * fraction));
        // Faint features widen one side of the peak, so the other is the better measure of the noise.
        let lesser = (middle - low).min(high - middle);
        let greater = (middle - low).max(high - middle);
        let noise = DEVIATIONS * lesser.max(greater / 2.0);
        Self { low: middle - noise, middle, high: middle + noise }
    }

    /// The band that surrounds things. That is the commonest, unless a lower one has more of the volume's faces,
    /// as air has around a body that fills a scan. Padding leaves it less of them.
    pub fn surrounding(values: &Distribution, overview: &Overview, is_padded: bool) -> Self {
        let commonest = Self::of(values);
        let darker = values.between(f64::MIN, values.quantile(0.01).midpoint(commonest.middle));
        if darker.voxels() < 0.08 * values.voxels() || darker.voxels() > 0.5 * values.voxels() {
            return commonest;
        }
        let lower = Self::of(&darker);
        let mut faces = face_values(overview);
        faces.retain(|face| (values.quantile(0.0)..=values.quantile(1.0)).contains(face));
        let is_apart = lower.high < commonest.middle - commonest.deviation()
            && are_distinct(lower.middle, commonest.middle, overview);
        let share = lower.share_of(&faces) * if is_padded { 1.6 } else { 1.0 };
        let near_peak = Self { low: commonest.middle - 2.0 * commonest.deviation(), ..commonest };
        if is_apart && share > 0.3 && share > 0.5 * near_peak.share_of(&faces) { lower } else { commonest }
    }

    pub fn width(&self) -> f64 {
        self.high - self.low
    }

    pub fn deviation(&self) -> f64 {
        self.width() / (2.0 * DEVIATIONS)
    }

    /// Whether neighbouring voxels differ as much as any two in it, so that it holds no structure.
    pub fn is_noise(&self, overview: &Overview) -> bool {
        self.deviation() <= 1.05 * overview.grain.unwrap_or(0.0)
    }

    /// The fraction of `values` that are in it.
    pub fn share_of(&self, values: &[f64]) -> f64 {
        let inside = values.iter().filter(|value| (self.low..=self.high).contains(value));
        inside.count() as f64 / values.len().max(1) as f64
    }

    /// What lies below it, and above it.
    pub fn tails(&self, values: &Distribution) -> [Tail; 2] {
        /// Values so near the background, on the scale of the features, are part of it even with no noise.
        const FAINT: f64 = 1.0 / 256.0;
        [(self.low, false), (self.high, true)].map(|(edge, is_upper)| {
            let beyond = |from: f64| {
                let inside =
                    if is_upper { values.share(f64::MIN, from) } else { values.share(from, f64::MAX) };
                let share = 1.0 - inside;
                let to = values.quantile(if is_upper { 1.0 - CLIPPED * share } else { CLIPPED * share });
                Tail { from, to: if share > 0.0 { to } else { from }, share }
            };
            (0..3).fold(beyond(edge), |tail, _| {
                let faint = self.middle + FAINT * (tail.to - self.middle);
                beyond(if is_upper { tail.from.max(faint) } else { tail.from.min(faint) })
            })
        })
    }

    /// Whether `values`, of which it is the band, are nothing but one value and its noise.
    pub fn is_all_of(&self, values: &Distribution, overview: &Overview) -> bool {
        let span = values.quantile(1.0) - values.quantile(0.0);
        span == 0.0 || (span <= 2.0 * self.width() && self.is_noise(overview))
    }
}

/// Whether two values are further apart than noise makes them. With few photons, each count is a peak of its own.
pub(super) fn are_distinct(a: f64, b: f64, overview: &Overview) -> bool {
    (a - b).abs() > 3.0 * overview.grain.unwrap_or(0.0)
}

/// The thumbnail's values on the six faces of the volume.
pub(super) fn face_values(overview: &Overview) -> Vec<f64> {
    let thumbnail = &overview.thumbnail;

    // The broad faces of a single slice are all of it, and surround nothing.
    let axes = (0..3).map(Axis).filter(|&axis| thumbnail.len_of(axis) > 1);
    let faces =
        axes.flat_map(|axis| [0, thumbnail.len_of(axis) - 1].map(|end| thumbnail.index_axis(axis, end)));
    faces.flatten().copied().filter(|value| !value.is_nan()).collect()
}
