//! The colours of segments, and the 16-bit codes that stand for their IDs in a back end.
//!
//! A code is 0 for what is not drawn. Otherwise its remainder by [`TABLE_LEN`] is an entry of the channel's table, and
//! its quotient tells neighbours of one colour apart.

use crate::ChannelStyle;
use crate::backend::TABLE_LEN;
use rustc_hash::FxBuildHasher;
use spt_core::{Channel, ValueRange};
use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;

/// How many automatic colours there are. It is prime, so that IDs with a regular stride use them all.
const AUTOMATIC: usize = 1021;
/// The entries after those, for the colours that a file or a scene gives.
const GIVEN: usize = TABLE_LEN - 1 - AUTOMATIC;
/// If there are more such colours, each component is rounded to one of so many levels.
const LEVELS: u8 = 14;
const _: () = assert!((LEVELS as usize).pow(3) <= GIVEN);
/// How many codes share an entry.
const CODES_AN_ENTRY: usize = (1 << 16) / TABLE_LEN;

type Rgb8 = [u8; 3];

/// Which segments of a channel are drawn, and in which colours.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Palette {
    only: Option<BTreeSet<u64>>,
    hidden: BTreeSet<u64>,
    /// The codes of the IDs that have been given a colour.
    codes: BTreeMap<u64, u16>,
    /// By entry.
    colours: Vec<Rgb8>,
    /// The same for palettes that give every ID the same code.
    pub fingerprint: u64,
}

/// The colour in which a scene that gives `channel` this `style` draws the segment `id`, as RGB from 0 to 1.
///
/// It is the style's, or else the file's, or else one that differs clearly from those of nearby IDs.
pub fn segment_colour(channel: &Channel, style: &ChannelStyle, id: u64) -> [f64; 3] {
    given_colour(channel, style, id).or(style.colour).unwrap_or_else(|| automatic_colour(automatic_entry(id)))
}

fn given_colour(channel: &Channel, style: &ChannelStyle, id: u64) -> Option<[f64; 3]> {
    let in_scene = style.segments.as_ref().and_then(|segments| segments.colours.get(&id).copied());
    let in_file = || Some(channel.segments()?.listed.get(&id)?.colour?.map(f64::from));
    in_scene.or_else(|| in_file().filter(|_| style.colour.is_none()))
}

fn automatic_entry(id: u64) -> usize {
    1 + (id % AUTOMATIC as u64) as usize
}

/// Hue, saturation and brightness each advance by an irrational step, so that no two entries come close in all.
fn automatic_colour(entry: usize) -> [f64; 3] {
    let turn = |step: f64| (entry as f64 * step).fract();
    let hue = 6.0 * turn(0.618_033_988_75);
    let saturation = 0.5 + 0.45 * turn(0.754_877_666);
    let brightness = 1.0 - 0.3 * turn(0.569_840_291);
    [5.0, 3.0, 1.0].map(|shift: f64| {
        let sector = (shift + hue) % 6.0;
        brightness * (1.0 - saturation * sector.min(4.0 - sector).clamp(0.0, 1.0))
    })
}

fn to_bytes(rgb: [f64; 3]) -> Rgb8 {
    rgb.map(|part| (255.0 * part).round() as u8)
}

fn code_of(entry: usize, ordinal: u64) -> u16 {
    (entry + TABLE_LEN * (ordinal % CODES_AN_ENTRY as u64) as usize) as u16
}

impl Palette {
    pub fn new(channel: &Channel, style: &ChannelStyle) -> Self {
        let chosen = style.segments.clone().unwrap_or_default();
        let listed = channel.segments().into_iter().flat_map(|segments| segments.listed.keys());
        let coloured = |&id: &u64| Some((id, to_bytes(given_colour(channel, style, id)?)));
        let mut given: BTreeMap<u64, Rgb8> =
            listed.chain(chosen.colours.keys()).filter_map(coloured).collect();
        if given.values().collect::<BTreeSet<_>>().len() > GIVEN {
            let step = 255.0 / f32::from(LEVELS - 1);
            for part in given.values_mut().flatten() {
                *part = ((f32::from(*part) / step).round() * step).round() as u8;
            }
        }

        let automatic = |entry| to_bytes(style.colour.unwrap_or_else(|| automatic_colour(entry)));
        let mut colours: Vec<Rgb8> = (0..=AUTOMATIC).map(automatic).collect();
        let mut next_codes = BTreeMap::new();
        let mut codes = BTreeMap::new();
        for (id, colour) in given {
            let (entry, users) = next_codes.entry(colour).or_insert_with(|| {
                colours.push(colour);
                (colours.len() - 1, 0)
            });
            codes.insert(id, code_of(*entry, *users));
            *users += 1;
        }
        let only = chosen.only.map(BTreeSet::from_iter);
        let hidden = BTreeSet::from_iter(chosen.hidden);
        let fingerprint = FxBuildHasher.hash_one(("segments", &only, &hidden, &codes));
        Self { only, hidden, codes, colours, fingerprint }
    }

    pub fn code(&self, id: u64) -> u16 {
        if id == 0 || self.hidden.contains(&id) || self.only.as_ref().is_some_and(|only| !only.contains(&id))
        {
            return 0;
        }
        self.codes.get(&id).copied().unwrap_or_else(|| code_of(automatic_entry(id), id / AUTOMATIC as u64))
    }

    /// The colour of a code, or of an entry.
    pub fn colour(&self, code: usize) -> [f64; 3] {
        self.colours.get(code % TABLE_LEN).map_or([0.0; 3], |rgb| rgb.map(|part| f64::from(part) / 255.0))
    }

    /// Whether any ID in `range` may be drawn. Beyond 2⁵³ the ends of a range are rounded, as the IDs are here.
    pub fn may_show(&self, range: ValueRange) -> bool {
        match &self.only {
            _ if range.is_empty() => false,
            _ if range.min < 0.0 => true,
            None => range.max > 0.0,
            Some(only) => {
                let from = only.range(range.min.next_down() as u64..).map(|&id| id as f64);
                from.take_while(|&id| id <= range.max).any(|id| id >= range.min)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SegmentStyle;

    #[test]
    fn consecutive_ids_differ_clearly_however_large() {
        let palette = Palette::new(&Channel::default(), &ChannelStyle::default());
        for id in (1..3000).chain(u64::MAX - 3000..u64::MAX) {
            let [own, next] = [id, id + 1].map(|id| palette.colour(palette.code(id).into()));
            assert!((0..3).any(|c| (own[c] - next[c]).abs() > 0.2), "{id}: {own:?} and {next:?}");
        }
    }

    #[test]
    fn more_given_colours_than_entries_are_rounded_a_little() {
        let colour = |id: u64| [id % 40, id / 40 % 40, id / 1600].map(|level| level as f64 / 39.0);
        let colours = (1..20_000).map(|id| (id, colour(id))).collect();
        let segments = Some(SegmentStyle { colours, ..SegmentStyle::default() });
        let palette =
            Palette::new(&Channel::default(), &ChannelStyle { segments, ..ChannelStyle::default() });
        for id in 1..20_000 {
            let drawn = palette.colour(palette.code(id).into());
            assert!((0..3).all(|c| (drawn[c] - colour(id)[c]).abs() < 0.045), "{id}");
        }
    }
}
