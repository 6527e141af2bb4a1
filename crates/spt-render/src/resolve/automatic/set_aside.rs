//! Padding, fills and outliers, which say nothing of how to show the rest.

use super::background::{Band, are_distinct, face_values};
use spt_core::{Distribution, Overview};

/// The most outliers at one end, as a fraction of the voxels. Anything commoner is padding or data.
const RARE: f64 = 0.01;
/// Values are apart from the rest if the gap is this many times as wide as all the rest.
const GAP: f64 = 2.0;
/// So few voxels say little of how high the others may be, short of so many times their range.
const SPECKS: f64 = 50.0;
const ABSURD: f64 = 1e4;

/// A channel's values without those that are set aside.
pub(super) struct Bulk {
    pub values: Distribution,
    /// Whether there is padding below them, and above them.
    pub is_padded: [bool; 2],
    /// How many voxels are outliers.
    pub outliers: f64,
}

impl Bulk {
    pub fn of(overview: &Overview) -> Self {
        let mut values = overview.distribution.clone();
        let mut is_padded = [false; 2];
        let mut outliers = 0.0;
        // Outliers may lie beyond the padding, and the other way round.
        for _ in 0..2 {
            for (end, padded) in [End::Low, End::High].into_iter().zip(&mut is_padded) {
                if let Some(rest) = without_padding(&values, end, overview) {
                    values = rest;
                    *padded = true;
                }
                if let Some(rest) = without_outliers(&values, end, overview) {
                    outliers += values.voxels() - rest.voxels();
                    values = rest;
                }
            }
            if values.voxels() == overview.distribution.voxels() {
                break;
            }
        }
        Self { values, is_padded, outliers }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Low,
    High,
}

impl End {
    /// The value that has `fraction` of `values` between it and this end.
    fn quantile(self, values: &Distribution, fraction: f64) -> f64 {
        values.quantile(if self == Self::Low { fraction } else { 1.0 - fraction })
    }

    /// Those of `values` that are not beyond `limit` at this end.
    fn trimmed(self, values: &Distribution, limit: f64) -> Distribution {
        match self {
            Self::Low => values.between(limit, f64::MAX),
            Self::High => values.between(f64::MIN, limit),
        }
    }
}

/// The rest of `values`, if one value at `end` fills part of the box and reaches its faces, but is not the background:
/// the rest are far from it, or have a background of their own.
fn without_padding(values: &Distribution, end: End, overview: &Overview) -> Option<Distribution> {
    let padding = end.quantile(values, 0.0);
    if end.quantile(values, RARE) != padding || end.quantile(values, 0.9) == padding {
        return None;
    }
    let bins = values.bins();
    let next = if end == End::Low { bins.get(1)?.min } else { bins[bins.len().checked_sub(2)?].max };
    let rest = end.trimmed(values, next);
    // Resampling smears the edge of the padding, so a few voxels may lie in the gap.
    let near = end.quantile(&rest, 0.02);
    let gap = (near - padding).abs();
    let spread = (end.quantile(&rest, 0.995) - near).abs();
    let faces = face_values(overview);
    let rest_faces: Vec<f64> =
        faces.iter().copied().filter(|face| (face - padding).abs() > gap / 2.0).collect();
    // A mask or a few labels are things, whatever their values.
    if rest.bins().len() < 8 || 20 * (faces.len() - rest_faces.len()) < faces.len() {
        return None;
    }

    let band = Band::surrounding(&rest, overview, true);
    let has_background = end == End::Low
        && padding < band.low
        && are_distinct(padding, band.middle, overview)
        && rest.share(band.low, f64::MAX) > 0.85
        && 5 * rest_faces.len() > faces.len()
        && band.share_of(&rest_faces) > 0.25;
    if has_background {
        Some(end.trimmed(&rest, band.low - band.deviation()))
    } else {
        let margin = f64::max(spread / 2.0, gap / 100.0);
        (gap > GAP * spread).then(|| end.trimmed(&rest, near + margin.copysign(padding - near)))
    }
}

/// The rest of `values`, if a few at `end` lie beyond a wide gap. They stay if they are all that there is to see.
fn without_outliers(values: &Distribution, end: End, overview: &Overview) -> Option<Distribution> {
    let far_side = end.quantile(values, 1.0 - RARE);
    let start = end.quantile(values, RARE);
    let bins = values.bins();
    let gaps = |bins: &[spt_core::ValueRange]| -> Vec<[f64; 2]> {
        let pairs =
            bins.array_windows().map(|[a, b]| if end == End::Low { [b.min, a.max] } else { [a.max, b.min] });
        pairs.filter(|[inner, outer]| (outer - inner).abs() > GAP * (inner - far_side).abs()).collect()
    };
    let from_inside = match end {
        End::Low => gaps(&bins[..bins.partition_point(|bin| bin.min <= start)]).into_iter().rev().collect(),
        End::High => gaps(&bins[bins.partition_point(|bin| bin.max < start)..]),
    };
    // The outermost gaps are enough, and the fading edge of a smooth field has one between every two values.
    let outermost = &from_inside[from_inside.len().saturating_sub(3)..];
    outermost.iter().find_map(|&[inner, _]| {
        let rest = end.trimmed(values, inner);
        let band = Band::of(&rest);
        let features = (1.0 - rest.share(band.low, band.high)) * rest.voxels();
        let beyond = values.voxels() - rest.voxels();
        let span = rest.quantile(1.0) - rest.quantile(0.0);
        let reach = (end.quantile(values, 0.0) - inner).abs();
        let is_dense = band.width() > 0.25 * span;
        // Among a handful of specks of all strengths, only an absurd one is an outlier.
        let are_few = is_dense || (beyond < 0.25 * features && (features > SPECKS || reach > ABSURD * span));
        let is_apart = reach > GAP * span;
        (are_few && is_apart && !band.is_all_of(&rest, overview)).then_some(rest)
    })
}
