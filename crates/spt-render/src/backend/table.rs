//! A transfer function in the form that rays look up.

use super::PiecewiseLinear;
use crate::palette::Palette;
use crate::transfer::{Knot, Transfer, contrast, stacked};
use glam::{DVec3, DVec4};
use spt_core::ValueMap;

/// Entries in a [`Table`].
pub const TABLE_LEN: usize = 4096;
/// The top of a window in table units, and all of a colour's component.
pub const LAST_ENTRY: f32 = (TABLE_LEN - 1) as f32;
/// Values in table units are clamped to this magnitude, so that their squares are finite.
pub const VALUE_LIMIT: f32 = 1e15;
/// The value of a missing sample. It is below all others, and is no NaN, which shaders cannot rely on.
pub const MISSING: f32 = -1e30;

const LAST: f64 = LAST_ENTRY as f64;
/// The largest contrast between neighbouring entries of an evenly spaced table.
const COARSEST: f64 = 4.0 / 255.0;

/// Colours by value.
///
/// Back ends work in *table units*, in which the transfer function's window is `TABLE_LEN - 1` wide. A value
/// takes the entry nearest to it, after the `entry_map` if there is one.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// The light that one step gives off, and its opacity. Where opacity plays no part, the colour and 1; or,
    /// in a channel that lets the background through, what it adds to that, which may be negative, and 0.
    pub entries: Box<[[f32; 4]; TABLE_LEN]>,
    /// Crowds the entries where the colours change, if evenly spaced ones would show as bands.
    pub entry_map: Option<PiecewiseLinear>,
    /// From table units to physical ones.
    units: ValueMap,
}

/// The thicknesses that matter when opacity does, in opacity lengths.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Thickness {
    /// Of one step.
    pub step: f64,
    /// Of the thinnest feature in which a change of opacity is noticed.
    pub feature: f64,
}

/// What a table makes of the opacities of its transfer function.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Opacity {
    Ignored,
    /// They are those of slabs.
    Slabs(Thickness),
    /// They are those of a [`veil`] over this background.
    Veil(DVec3),
}

impl Opacity {
    /// How many slabs make the thinnest feature in which a change of opacity is noticed, if opacity plays a part.
    pub fn feature(self) -> Option<f64> {
        match self {
            Self::Ignored => None,
            Self::Slabs(thickness) => Some(thickness.feature),
            Self::Veil(_) => Some(1.0),
        }
    }
}

/// The opacity of a veil at the top of its window. A ray must stay open behind it, to find any higher value.
pub(crate) const VEIL: f64 = 0.98;

/// The light and opacity of a layer that has the opacity of `rgba`, and its colour when seen over `background`.
pub(crate) fn veil(rgba: DVec4, background: DVec3) -> DVec4 {
    (rgba.truncate() - background * (1.0 - rgba.w)).extend(rgba.w)
}

impl Table {
    /// The entries of the codes of `palette`, each with this `opacity`. A physical value is coverage, from 0 to 1.
    pub(crate) fn of_segments(palette: &Palette, opacity: f64) -> Self {
        let entries =
            entries(Opacity::Ignored, |entry| DVec3::from(palette.colour(entry as usize)).extend(1.0));
        let mut table =
            Self { entries, entry_map: None, units: ValueMap { origin: 0.0, scale: LAST.recip() } };
        table.entries.as_flattened_mut().iter_mut().for_each(|part| *part *= opacity as f32);
        table.entries[0] = [0.0; 4];
        table
    }

    /// The table of `transfer`, which has this steepest `slope`.
    pub(crate) fn new(transfer: &Transfer, slope: f64, opacity: Opacity) -> Self {
        let (low, radius) = transfer.window();
        let scale = radius / (LAST / 2.0);
        if slope * scale <= COARSEST {
            let entries = entries(opacity, |place| transfer.at(low + scale * place));
            return Self { entries, entry_map: None, units: ValueMap { origin: low, scale } };
        }
        // Floats are densest about zero, where a logarithmic window needs them.
        let units = ValueMap { origin: 0f64.clamp(low, low + radius + radius), scale };
        let knots = transfer.knots();
        let places = spread(&knots, opacity.feature());
        let entries = entries(opacity, |place| {
            let above = places.partition_point(|&start| start <= place).clamp(1, places.len() - 1);
            let fraction = (place - places[above - 1]) / (places[above] - places[above - 1]);
            knots[above - 1].1.lerp(knots[above].1, fraction.clamp(0.0, 1.0))
        });
        let warp = knots.iter().zip(&places).map(|(knot, &place)| [(knot.0 - units.origin) / scale, place]);
        Self { entries, entry_map: Some(PiecewiseLinear::through(warp)), units }
    }

    /// Makes each colour a change to `background`, which it then does not hide.
    pub(crate) fn add_to(&mut self, background: DVec3) {
        let [red, green, blue] = background.as_vec3().to_array();
        for entry in self.entries.iter_mut() {
            *entry = [entry[0] - red, entry[1] - green, entry[2] - blue, 0.0];
        }
    }

    /// Makes the lower half transparent, and the upper half opaque.
    pub(crate) fn make_solid(&mut self) {
        for (index, entry) in self.entries.iter_mut().enumerate() {
            entry[3] = f32::from(index >= TABLE_LEN / 2);
        }
    }

    /// The longest range of entries that are all zeros.
    pub(crate) fn longest_gap(&self) -> std::ops::Range<u32> {
        let mut longest = 0..0;
        let mut start = 0;
        for (end, entry) in (1..).zip(self.entries.iter()) {
            if *entry != [0.0; 4] {
                start = end;
            } else if end - start > longest.end - longest.start {
                longest = start..end;
            }
        }
        longest
    }

    /// A physical value in table units.
    pub fn value(&self, physical: f64) -> f32 {
        (((physical - self.units.origin) / self.units.scale) as f32).clamp(-VALUE_LIMIT, VALUE_LIMIT)
    }

    /// The gain and bias that take samples to table units, where `map` takes them to physical ones.
    pub(crate) fn gain_and_bias(&self, map: ValueMap) -> [f32; 2] {
        [map.scale, map.origin - self.units.origin].map(|v| (v / self.units.scale).clamp(-1e37, 1e37) as f32)
    }

    /// The index of the entry for a value in table units.
    pub fn index(&self, value: f32) -> usize {
        ((self.entry_map.as_ref().map_or(value, |warp| warp.apply(value)) + 0.5) as usize).min(TABLE_LEN - 1)
    }
}

/// Places for `knots` in the table, which give each piece entries in proportion to its contrast.
fn spread(knots: &[Knot], slabs: Option<f64>) -> Vec<f64> {
    let contrasts: Vec<f64> = knots.array_windows().map(|[a, b]| contrast(a.1, b.1, slabs)).collect();
    let total: f64 = contrasts.iter().sum();
    let share = |contrast: f64| 0.75 * contrast / total + 0.25 / contrasts.len() as f64;
    let ends = contrasts.iter().scan(0.0, |place, &contrast| {
        *place += LAST * share(contrast);
        Some(*place)
    });
    [0.0].into_iter().chain(ends).collect()
}

fn entries(opacity: Opacity, at: impl Fn(f64) -> DVec4) -> Box<[[f32; 4]; TABLE_LEN]> {
    let entry = |index: usize| {
        let place = index as f64;
        let rgba = at(place);
        let opacity = match opacity {
            Opacity::Ignored => 1.0,
            Opacity::Veil(background) => return veil(rgba, background).as_vec4().to_array(),
            // A transparent background must not round to an entry that fogs it.
            Opacity::Slabs(_) if rgba.w == 0.0 || at(place - 0.5).w == 0.0 || at(place + 0.5).w == 0.0 => 0.0,
            Opacity::Slabs(thickness) => stacked(rgba.w, thickness.step),
        };
        (rgba.truncate() * opacity).extend(opacity).as_vec4().to_array()
    };
    (0..TABLE_LEN).map(entry).collect::<Box<[_]>>().try_into().expect("that length")
}
