//! The automatic transfer function.

use super::background::Tail;
use super::profile::{Kind, Profile, Texture};
use crate::colour_map::{DIVERGING, GLOW, Palette, SPECTRUM, blend};
use crate::transfer::Transfer;
use crate::{Mode, Scale, TransferPoint};
use spt_core::{Channel, ValueRange};

/// For channels drawn together. Two add up to white, and are told apart by the colour-blind.
const HUES: Palette =
    &[[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 0.7, 1.0], [1.0, 0.7, 0.0], [1.0, 0.2, 0.2], [0.7, 0.7, 0.7]];
const GREY: Palette = &[[0.0; 3], [1.0; 3]];
/// Intervals between the points of a transfer function.
const PIECES: usize = 20;
/// How many surfaces show a layered field.
const LAYERS: usize = 5;

/// What bears on a channel's transfer function besides its values.
pub(in crate::resolve) struct TransferRequest {
    /// Which of how many channels it is, if several are drawn.
    pub place: Option<[usize; 2]>,
    pub mode: Mode,
    pub scale: Scale,
    /// Whether the scene gives that.
    pub is_scale_given: bool,
    /// The opacity length as a fraction of the volume's mean chord.
    pub slab: f64,
    /// The mean chord in voxels.
    pub chord: f64,
    /// The range of the values on a slice's plane.
    pub on_plane: Option<ValueRange>,
    pub window: Option<[f64; 2]>,
    pub colour: Option<[f64; 3]>,
}

impl Profile {
    pub fn transfer(&self, channel: &Channel, request: &TransferRequest) -> Transfer {
        let is_usable = |&[low, high]: &[f64; 2]| low < high && (request.scale == Scale::Linear || low > 0.0);
        let window =
            request.window.or(channel.window.filter(|&window| self.bears_out(window))).filter(is_usable);
        let kind = match window {
            Some(window) => self.kind_in(window, request.scale, request.window.is_some()),
            None if request.is_scale_given => self.kind_on(request.scale),
            None => self.kind,
        };
        // White says only that the channel has no colour, and a lone volume shows more in a palette.
        let is_lone_volume = request.place.is_none() && matches!(request.mode, Mode::Composite | Mode::Iso);
        let own_hue = channel.colour.and_then(brightest).filter(|&hue| hue != [1.0; 3] || !is_lone_volume);
        let hue = request.colour.or(own_hue).or(request.place.map(|[place, _]| HUES[place % HUES.len()]));
        let painter = Painter { request, hue, is_image: self.is_image };
        let mut points = painter.points(kind);
        points.sort_by(|a, b| a.value.total_cmp(&b.value));

        let is_measurement = matches!(request.mode, Mode::Mip | Mode::Slice);
        if is_measurement {
            let window = window.unwrap_or_else(|| match request.scale {
                Scale::Log if request.is_scale_given => self.log_window(),
                _ => self.measuring_window(request.mode, request.on_plane),
            });
            points = painter.ramp(kind, window, &Transfer::new(points, request.scale));
        }
        if request.window.is_none() && request.scale == Scale::Linear {
            self.hide_padding(&mut points, is_measurement);
        }
        Transfer::new(points, request.scale)
    }

    /// Whether light helps to show it. On the faces of a block it would only darken the texture.
    pub fn wants_shading(&self) -> bool {
        !matches!(self.kind, Kind::Dense { texture: Texture::Fine, .. })
    }

    /// Whether it is drawn as thin surfaces that lie nearly flat.
    pub fn is_layered(&self) -> bool {
        matches!(self.kind, Kind::Dense { texture: Texture::Layered, .. })
    }

    /// Makes padding transparent, or black where opacity is not used, just beyond the last real value. A jump
    /// would leave no error invisible, so that only the finest bricks could be drawn.
    fn hide_padding(&self, points: &mut Vec<TransferPoint>, is_measurement: bool) {
        let range = self.range();
        let margin = 0.02 * range.width();
        for is_upper in [false, true] {
            let end = points[if is_upper { points.len() - 1 } else { 0 }];
            let hidden =
                TransferPoint { rgb: if is_measurement { [0.0; 3] } else { end.rgb }, opacity: 0.0, ..end };
            let shows = if is_measurement { end.rgb != hidden.rgb } else { end.opacity > 0.0 };
            if !(self.bulk.is_padded[usize::from(is_upper)] && shows) {
                continue;
            }
            if is_upper {
                let value = end.value.max(range.max);
                points.extend([
                    TransferPoint { value, ..end },
                    TransferPoint { value: value + margin, ..hidden },
                ]);
            } else {
                let value = end.value.min(range.min);
                points.splice(
                    0..0,
                    [TransferPoint { value: value - margin, ..hidden }, TransferPoint { value, ..end }],
                );
            }
        }
    }
}

/// A file's colour at full brightness, unless it is black. Converters write mid grey for a channel that has none.
fn brightest(rgb: [f32; 3]) -> Option<[f64; 3]> {
    let rgb = rgb.map(|c| f64::from(c).clamp(0.0, 1.0));
    let most = rgb.into_iter().fold(0.0, f64::max);
    (most > 0.0).then(|| rgb.map(|c| c / most))
}

struct Painter<'a> {
    request: &'a TransferRequest,
    /// In place of a palette.
    hue: Option<[f64; 3]>,
    is_image: bool,
}

/// From 0 to 1 in so many steps.
fn places(pieces: usize) -> impl Iterator<Item = f64> {
    (0..=pieces).map(move |i| i as f64 / pieces as f64)
}

impl Painter<'_> {
    /// `depth` is the optical depth along the volume's mean chord, and `strength` the brightness of a hue.
    fn point(&self, value: f64, rgb: [f64; 3], strength: f64, depth: f64) -> TransferPoint {
        let crowd = self.request.place.map_or(1.0, |[_, count]| count as f64);
        TransferPoint {
            value,
            rgb: self.hue.map_or(rgb, |hue| hue.map(|c| c * (0.4 + 0.6 * strength))),
            opacity: -(-depth * self.request.slab / crowd).exp_m1(),
        }
    }

    /// The optical depth at full strength: the rarer a thing, the more solid it must be to show.
    fn depth(&self, share: f64) -> f64 {
        (22.0 / share.max(1e-12).cbrt()).min(f64::max(150.0, 6.0 * self.request.chord))
    }

    fn points(&self, kind: Kind) -> Vec<TransferPoint> {
        match kind {
            Kind::Features { tail, .. } | Kind::Decades { tail } => self.features(tail),
            Kind::Signed { centre, tails } => self.signed(centre, tails),
            Kind::Dense { window, texture } => self.dense(window, texture),
        }
    }

    fn features(&self, tail: Tail) -> Vec<TransferPoint> {
        // Only the faint rim of a tiny, solid thing is seen, so that has to be bright and opaque already.
        let lift = 0.6 * ((-tail.share.max(1e-12).log10() - 2.5) / 2.0).clamp(0.0, 1.0);
        let at = |t: f64| {
            let strength = lift + (1.0 - lift) * t;
            let value = self.request.scale.between([tail.from, tail.to], t);
            self.point(
                value,
                blend(GLOW, strength),
                strength,
                self.depth(tail.share) * t.powf(1.5 - 0.8 * lift),
            )
        };
        places(PIECES).map(at).collect()
    }

    /// Its ends are equally far from the `centre`, so that any other colour map is centred too.
    fn signed(&self, centre: f64, tails: [Tail; 2]) -> Vec<TransferPoint> {
        let depth = self.depth(tails[0].share + tails[1].share);
        let greatest = (centre - tails[0].to).max(tails[1].to - centre);
        let mut points = vec![self.point(centre, blend(DIVERGING, 0.5), 0.0, 0.0)];
        for (tail, sign) in tails.into_iter().zip([-1.0, 1.0]) {
            // A side that is very much the lesser is shown, but not as the other's equal.
            let reach = (tail.to - centre).abs().max(0.15 * greatest);
            let at = |t: f64| {
                let value = Scale::Linear.between([tail.from, centre + sign * reach], t);
                self.point(value, blend(DIVERGING, 0.5 + 0.5 * (value - centre) / reach), t, depth * t)
            };
            points.extend(places(PIECES / 2 - 1).map(at));
            if reach < greatest {
                points.push(TransferPoint { value: centre + sign * greatest, ..at(1.0) });
            }
        }
        points
    }

    fn dense(&self, window: [f64; 2], texture: Texture) -> Vec<TransferPoint> {
        let palette = if self.is_image && texture == Texture::Fine { GREY } else { SPECTRUM };
        let at = |t: f64| {
            // Each surface takes four pieces, and peaks in their middle.
            let is_on_surface = (t * (4 * LAYERS) as f64).round() as usize % 4 == 2;
            let depth = match texture {
                Texture::Layered | Texture::Nested if !is_on_surface => 0.0,
                Texture::Layered => 80.0,
                Texture::Nested => 8.0 + 22.0 * t,
                Texture::Lumpy => 45.0 * ((2.0 * t - 1.0).abs() - 0.4).max(0.0) / 0.6,
                Texture::Fine => 4.0 * self.request.chord,
                Texture::Masked => 25.0 + 35.0 * t,
            };
            let mut point = self.point(Scale::Linear.between(window, t), blend(palette, t), t, depth);
            if let (Some(hue), Texture::Fine) = (self.hue, texture) {
                point.rgb = hue.map(|c| c * t);
            }
            point
        };
        places(4 * LAYERS).map(at).collect()
    }

    /// Colours that run evenly across `window`, with the opacities of `solid` in case the mode is changed.
    fn ramp(&self, kind: Kind, window: [f64; 2], solid: &Transfer) -> Vec<TransferPoint> {
        let colour = |t: f64| match (self.hue, kind) {
            (Some(hue), _) => hue.map(|c| c * t),
            (None, Kind::Signed { .. }) => blend(DIVERGING, t),
            (None, _) if self.is_image => blend(GREY, t),
            (None, Kind::Dense { .. }) => blend(SPECTRUM, t),
            (None, _) if t == 0.0 => [0.0; 3],
            (None, _) => {
                let colorous::Color { r, g, b } = colorous::INFERNO.eval_continuous(t);
                [r, g, b].map(|byte| f64::from(byte) / 255.0)
            }
        };
        let at = |t: f64| {
            let value = self.request.scale.between(window, t);
            TransferPoint { value, rgb: colour(t), opacity: solid.at(value).w }
        };
        places(PIECES).map(at).collect()
    }
}
