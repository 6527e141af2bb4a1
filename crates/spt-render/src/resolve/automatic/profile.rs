//! What kind of field a channel is, and between which values it is worth showing.

use super::background::{Band, Tail};
use super::set_aside::Bulk;
use super::texture::{layering, smoothness};
use crate::Scale;
use spt_core::{Distribution, Overview, ValueRange};
use std::sync::Arc;

/// With this fraction missing, missing values give a volume a shape, as land does an ocean.
const MASKED: f64 = 0.05;

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// Things stand out to one side of the rest. With no `background`, the rest is merely the commonest values.
    Features { tail: Tail, background: Option<f64> },
    /// Things stand out below `centre`, and above it.
    Signed { centre: f64, tails: [Tail; 2] },
    /// The values span decades, and the highest stand out.
    Decades { tail: Tail },
    /// No value is special.
    Dense { window: [f64; 2], texture: Texture },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Texture {
    /// It changes mostly with height, so that its surfaces lie one above the other.
    Layered,
    /// So smooth that a few surfaces, one within the other, can be told apart.
    Nested,
    /// It has highs and lows of some size.
    Lumpy,
    /// Too fine to be seen through, as tissue or rock is.
    Fine,
    /// It has the shape of what is not missing.
    Masked,
}

pub(in crate::resolve) struct Profile {
    pub(super) overview: Arc<Overview>,
    /// That of a still's step, if the first does not tell of it.
    pub(super) still: Option<Arc<Overview>>,
    pub(super) bulk: Bulk,
    pub(super) band: Band,
    pub(super) kind: Kind,
    pub(super) is_image: bool,
    /// Whether it is nothing but one value and its noise.
    pub(super) is_plain: bool,
}

impl Profile {
    pub(super) fn new(overview: Arc<Overview>, is_image: bool) -> Self {
        let bulk = Bulk::of(&overview);
        let band = Band::surrounding(&bulk.values, &overview, bulk.is_padded[0]);
        let is_plain = band.is_all_of(&bulk.values, &overview);
        let kind = kind_of(&bulk.values, band, &overview, is_image);
        Self { overview, still: None, bulk, band, kind, is_image, is_plain }
    }

    /// The scale that suits it.
    pub fn scale(&self) -> Scale {
        if matches!(self.kind, Kind::Decades { .. }) { Scale::Log } else { Scale::Linear }
    }

    /// The range of the values that were not set aside.
    pub(super) fn range(&self) -> ValueRange {
        ValueRange { min: self.bulk.values.quantile(0.0), max: self.bulk.values.quantile(1.0) }
    }

    /// How strongly the strongest value in `range` shows: not at all up to 0, and fully from 1.
    pub(super) fn strength(&self, range: ValueRange) -> f64 {
        let own = self.range();
        let [is_padded_below, is_padded_above] = self.bulk.is_padded;
        let min = if is_padded_below { range.min.max(own.min) } else { range.min };
        let max = if is_padded_above { range.max.min(own.max) } else { range.max };
        let along = |tail: &Tail| tail.place_of(min).max(tail.place_of(max));
        match self.kind {
            _ if min > max => 0.0,
            Kind::Features { tail, .. } => along(&tail),
            Kind::Signed { tails: [low, high], .. } => along(&low).max(along(&high)),
            Kind::Decades { tail } => Scale::Log.fraction([tail.from, tail.to], max.max(tail.from)),
            Kind::Dense { .. } => 1.0,
        }
    }

    /// Whether a step whose values have this `range` is neither empty nor flat in this look.
    pub(super) fn suits(&self, range: ValueRange) -> bool {
        if self.is_plain {
            return range.union(self.range()).width() <= 1.5 * self.range().width();
        }
        let alone = |value: f64| self.strength(ValueRange { min: value, max: value });
        match self.kind {
            Kind::Dense { window: [low, high], .. } => {
                range.max.min(high) - range.min.max(low) > 0.15 * (high - low)
            }
            Kind::Signed { centre, .. } => {
                self.strength(range) > 0.25 && alone(centre.max(range.min).min(range.max)) < 0.5
            }
            _ => self.strength(range) > 0.25 && alone(range.min).min(alone(range.max)) < 0.5,
        }
    }

    /// Whether it changes with nothing but height, so that any slice across z is one colour.
    pub(super) fn has_only_even_layers(&self) -> bool {
        // The rest is what a store's coarse bricks add by rounding.
        const NEARLY_ALL: f64 = 1.0 - 1e-6;
        matches!(self.kind, Kind::Dense { window, .. } if layering(&self.overview, &self.bulk.values, window) > NEARLY_ALL)
    }

    /// Whether what shows is so rare that most slices have none of it. Its highest value is then one of them.
    pub(super) fn has_only_specks(&self) -> bool {
        self.peaks_in_a_feature() && matches!(self.kind, Kind::Features { tail, .. } if tail.share < 1e-3)
    }

    /// Whether its highest value lies in something that shows, and is no outlier.
    pub(super) fn peaks_in_a_feature(&self) -> bool {
        matches!(self.kind, Kind::Features { tail, .. } if tail.from < tail.to) && self.bulk.outliers == 0.0
    }

    /// The values whose surfaces say most about it.
    pub fn levels(&self) -> Vec<f64> {
        let along = |tail: Tail, scale: Scale| scale.between([tail.from, tail.to], 0.35);
        match self.kind {
            Kind::Features { tail, .. } | Kind::Decades { tail } => vec![along(tail, self.scale())],
            Kind::Signed { tails, .. } => tails.map(|tail| along(tail, Scale::Linear)).into(),
            Kind::Dense { window: [low, high], .. } => vec![low.midpoint(high)],
        }
    }
}

/// All of `values` but the fraction `clipped` at each end. It is never empty.
pub(super) fn plain_window(values: &Distribution, clipped: f64) -> [f64; 2] {
    let windows = [clipped, 0.0].map(|fraction| [values.quantile(fraction), values.quantile(1.0 - fraction)]);
    let only = values.quantile(0.0);
    let margin = only.abs().max(1.0) / 2.0;
    windows.into_iter().find(|[low, high]| low < high).unwrap_or([only - margin, only + margin])
}

fn kind_of(values: &Distribution, band: Band, overview: &Overview, is_image: bool) -> Kind {
    let is_masked = overview.missing > MASKED;
    if values.quantile(0.0) == 0.0 && values.quantile(1.0) == 0.0 {
        // A solid block of nothing would hide whatever the sample missed.
        return Kind::Features { tail: Tail { from: 0.0, to: 1.0, share: 1e-3 }, background: Some(0.0) };
    }
    if let Some(tail) = decades(values).filter(|_| !is_image) {
        return Kind::Decades { tail };
    }

    let window = plain_window(values, 0.002);
    let layering = layering(overview, values, window);
    if layering > 0.9 && !is_masked && !is_image {
        return Kind::Dense { window, texture: Texture::Layered };
    }

    let tails @ [below, above] = band.tails(values);
    let (major, minor) = if below.weight() > above.weight() { (below, above) } else { (above, below) };
    let occupied = band.high.min(values.quantile(0.999)) - band.low.max(values.quantile(0.001));
    // Much that is dark on a bright ground is stained tissue, and the ground is tissue too.
    let is_stained = is_image && major.to < major.from && major.share > 0.03;
    let widest = match (is_masked, is_stained) {
        (true, _) => 0.1,
        (_, true) => 0.25,
        _ if is_image => 0.65,
        _ => 0.5,
    };
    let stands_out_of_noise =
        band.is_noise(overview) && major.length() > 2.0 * band.deviation() && !is_stained;
    let is_background = major.weight() > 0.0 && (occupied < widest * major.length() || stands_out_of_noise);
    // In a picture, a little that is darker than the background is shadow or ringing.
    let is_two_sided = minor.length() > (0.04 * major.length()).max(4.0 * band.deviation())
        && minor.share > 0.01 * major.share
        && (!is_image || minor.weight() > 0.25 * major.weight());
    let holds_zero = below.from - 0.05 * major.length() <= 0.0 && above.from + 0.05 * major.length() >= 0.0;

    if is_background && !is_two_sided {
        return Kind::Features { tail: major, background: Some(band.middle) };
    }
    let balance = match (is_background, is_masked) {
        (true, _) => 0.2,
        (false, true) => 0.5,
        (false, false) => 0.05,
    };
    if let Some(signed) = about_zero(values, balance).filter(|_| holds_zero) {
        return signed;
    }
    if is_background {
        return Kind::Signed {
            centre: if holds_zero { 0f64.clamp(below.from, above.from) } else { band.middle },
            tails,
        };
    }
    let is_skewed =
        major.share > 0.003 && major.weight() > 4.0 * minor.weight() && major.length() > 0.5 * occupied;
    let smoothness = smoothness(overview, values, window);
    if is_skewed && !is_masked && !is_image && (smoothness < 0.95 || major.share < 0.1) {
        return Kind::Features { tail: major, background: None };
    }

    let texture = match smoothness {
        _ if is_masked => Texture::Masked,
        0.9.. if layering > 0.45 => Texture::Layered,
        0.95.. => Texture::Nested,
        0.4.. if !is_image => Texture::Lumpy,
        _ => Texture::Fine,
    };
    Kind::Dense { window, texture }
}

/// A field whose median is near zero, and whose lesser side reaches at least `balance` times as far as the greater.
fn about_zero(values: &Distribution, balance: f64) -> Option<Kind> {
    let reaches = [-values.quantile(0.002), values.quantile(0.998)];
    let greatest = reaches[0].max(reaches[1]);
    let lesser_share = values.share(f64::MIN, 0.0).min(values.share(0.0, f64::MAX));
    let least = reaches[0].min(reaches[1]);
    let is_signed = least > balance * greatest
        && values.quantile(0.5).abs() < f64::min(0.15 * greatest, 0.4 * least)
        && lesser_share > 0.1;
    // Sides that are about alike get one scale. Otherwise each gets its own, so that the lesser does not vanish.
    let is_even = least > 0.5 * greatest;
    let usual = [-values.quantile(0.07), values.quantile(0.93)];
    let tail = |side: usize, sign: f64| {
        let reach = if is_even { greatest } else { reaches[side] };
        let quiet =
            if is_even { usual[0].max(usual[1]) } else { usual[side] }.clamp(0.05 * reach, 0.6 * reach);
        let inside = if side == 0 { values.share(-quiet, f64::MAX) } else { values.share(f64::MIN, quiet) };
        Tail { from: sign * quiet, to: sign * reach, share: 1.0 - inside }
    };
    is_signed.then(|| Kind::Signed { centre: 0.0, tails: [tail(0, -1.0), tail(1, 1.0)] })
}

/// The upper part of positive values that are spread over decades, as densities often are.
///
/// The skirts of a few smooth blobs span decades too, but lie mostly below their median, and a floor spans none.
fn decades(all: &Distribution) -> Option<Tail> {
    const SHOWN: f64 = 0.25;
    // Voids may be exactly empty.
    if all.quantile(0.002) < 0.0 || all.quantile(0.5) <= 0.0 {
        return None;
    }
    let values = all.between(f64::MIN_POSITIVE, f64::MAX);
    let [least, usual, median, most] = [0.002, 0.16, 0.5, 0.998].map(|fraction| values.quantile(fraction));
    let upper = (most / median).ln();
    let lower = (median / least).ln();
    let is_spread =
        least > 0.0 && (4.0..16.0).contains(&upper) && upper > 0.75 * lower && median > 1.5 * usual;
    is_spread
        .then(|| Tail { from: values.quantile(1.0 - SHOWN), to: most, share: SHOWN })
        .filter(|tail| tail.from < tail.to)
}
