//! The values between which a channel is shown.

use super::background::Tail;
use super::profile::{Kind, Profile, Texture, plain_window};
use crate::{Mode, Scale};
use spt_core::ValueRange;

/// The fraction of the voxels that a slice may clip at each end.
const SLICE_CLIPPED: f64 = 0.001;

impl Profile {
    /// Whether the data bears out a file's display `window`: it holds a fair part of what there is to see, and
    /// that fills a fair part of it.
    pub(super) fn bears_out(&self, [low, high]: [f64; 2]) -> bool {
        let values = &self.bulk.values;
        let [least, most] = self.measuring_window(Mode::Slice, None);
        let start = match self.kind {
            Kind::Features { tail, background: Some(_) } if tail.from < tail.to => tail.from.next_up(),
            _ => f64::MIN,
        };
        let holds = values.share(low.max(start), high) >= 0.2 * values.share(start, f64::MAX);
        low < high && holds && most.min(high) - least.max(low) >= 0.6 * (high - low)
    }

    /// The plain percentile window of a slice or projection. `on_plane` is the range of a slice's own values.
    pub(super) fn measuring_window(&self, mode: Mode, on_plane: Option<ValueRange>) -> [f64; 2] {
        let values = &self.bulk.values;
        let is_projection = mode == Mode::Mip;
        // A projection shows little but the highest values, and rare things must not be clipped away whole.
        let clipped = |share: f64| SLICE_CLIPPED.min(share * if is_projection { 0.0005 } else { 0.005 });
        let end_of = |tail: Tail| {
            values.quantile(if tail.from < tail.to { 1.0 - clipped(tail.share) } else { clipped(tail.share) })
        };
        let [low, high] = plain_window(values, SLICE_CLIPPED);
        let floor = if is_projection { values.quantile(0.5) } else { low };
        let window = match self.kind {
            Kind::Features { tail, .. } if tail.to < tail.from => [end_of(tail), high],
            Kind::Features { tail, background } if is_projection => {
                [background.unwrap_or(floor), end_of(tail)]
            }
            Kind::Features { tail, .. } => [values.quantile(SLICE_CLIPPED), end_of(tail)],
            Kind::Signed { centre, tails } => {
                let reach = tails.map(|tail| (end_of(tail) - centre).abs());
                [centre - reach[0].max(reach[1]), centre + reach[0].max(reach[1])]
            }
            Kind::Decades { .. } => {
                [floor.max(values.between(f64::MIN_POSITIVE, f64::MAX).quantile(0.002)), high]
            }
            Kind::Dense { .. } => {
                [floor, if is_projection { values.quantile(1.0 - clipped(0.1)) } else { high }]
            }
        };
        let window @ [low, high] = if window[0] < window[1] { window } else { [low, high] };

        // One level of a stratified field would be one flat colour in the window of them all.
        let varies_throughout = matches!(
            self.kind,
            Kind::Dense { texture: Texture::Layered | Texture::Nested | Texture::Masked, .. }
                | Kind::Features { background: None, .. }
                | Kind::Decades { .. }
        );
        let own = on_plane.filter(|_| varies_throughout).map(|own| [own.min.max(low), own.max.min(high)]);
        let place = |value: f64| self.scale().fraction(window, value);
        own.filter(|&[min, max]| min < max && place(max) - place(min) < 0.5).unwrap_or(window)
    }

    /// The positive values, over at most nine decades.
    pub(super) fn log_window(&self) -> [f64; 2] {
        let ValueRange { min, max } = self.range();
        let high = if max > 0.0 { max } else { 1.0 };
        let low = if min > 0.0 { min } else { high * 1e-4 };
        [low.clamp(high * 1e-9, high / 2.0), high]
    }

    /// How to see through it on the scale that the user has asked for.
    pub(super) fn kind_on(&self, scale: Scale) -> Kind {
        let values = &self.bulk.values;
        match (self.kind, scale) {
            (Kind::Decades { .. }, Scale::Linear) => {
                let tail = Tail { from: values.quantile(0.5), to: values.quantile(0.99), share: 0.5 };
                Kind::Features { tail, background: None }
            }
            (kind, Scale::Linear) => kind,
            (_, Scale::Log) => {
                let [from, to] = self.log_window();
                Kind::Decades { tail: Tail { from, to, share: 1.0 } }
            }
        }
    }

    /// How to see through it between the ends of a window that is the user's, or else the file's.
    pub(super) fn kind_in(&self, window @ [low, high]: [f64; 2], scale: Scale, is_users: bool) -> Kind {
        let values = &self.bulk.values;
        let rising = |from: f64| Tail { from, to: high, share: values.share(from, f64::MAX) };
        match self.kind {
            _ if scale == Scale::Log => Kind::Decades { tail: rising(low) },
            Kind::Signed { centre: 0.0, tails }
                if low == -high && low < tails[0].from && tails[1].from < high =>
            {
                Kind::Signed {
                    centre: 0.0,
                    tails: [Tail { to: low, ..tails[0] }, Tail { to: high, ..tails[1] }],
                }
            }
            Kind::Dense { texture, .. } => Kind::Dense { window, texture },
            Kind::Features { tail, background } if tail.to < tail.from => {
                let from = if is_users || tail.from <= low { high } else { high.min(tail.from) };
                Kind::Features {
                    tail: Tail { from, to: low, share: values.share(f64::MIN, from) },
                    background,
                }
            }
            // A file's window is meant for slices, where the background hides nothing and faint things still show.
            Kind::Features { tail, background } if !is_users && tail.from < high && low < tail.to => {
                let to = high.min(tail.to);
                Kind::Features { tail: Tail { to, ..rising(low.max(tail.from)) }, background }
            }
            _ => Kind::Features { tail: rising(low), background: None },
        }
    }
}
