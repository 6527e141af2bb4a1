//! The built-in colour maps.

use super::Stop;
use super::spaces::Space;
use colorous::Gradient;
use glam::DVec3;

/// Colours at even intervals.
pub(crate) type Palette<'a> = &'a [[f64; 3]];

/// For things that stand out from a background.
pub(crate) const GLOW: Palette =
    &[[0.24, 0.3, 0.8], [0.72, 0.3, 0.72], [0.95, 0.42, 0.3], [1.0, 0.76, 0.38], [1.0, 0.98, 0.88]];
/// For fields that fill their domain.
pub(crate) const SPECTRUM: Palette = &[
    [0.16, 0.2, 0.62],
    [0.1, 0.56, 0.84],
    [0.36, 0.82, 0.62],
    [0.98, 0.86, 0.32],
    [0.98, 0.5, 0.18],
    [0.8, 0.14, 0.16],
];
/// For fields that are signed about zero.
pub(crate) const DIVERGING: Palette =
    &[[0.12, 0.3, 0.9], [0.36, 0.68, 1.0], [0.93, 0.93, 0.93], [1.0, 0.6, 0.34], [0.88, 0.14, 0.12]];

/// Intervals between the stops that follow a smooth map.
const PIECES: u32 = 64;

enum Definition {
    Even(Palette<'static>),
    Published(Gradient),
    /// Between two colours through an unsaturated middle.
    Diverging([[f64; 3]; 2]),
}

use Definition::{Diverging, Even, Published};

const MAPS: &[(&str, Definition)] = &[
    ("glow", Even(GLOW)),
    ("spectrum", Even(SPECTRUM)),
    ("signed", Even(DIVERGING)),
    ("grey", Even(&[[0.0; 3], [1.0; 3]])),
    ("hot", Even(&[[0.0; 3], [1.0, 0.0, 0.0], [1.0, 1.0, 0.0], [1.0; 3]])),
    ("viridis", Published(colorous::VIRIDIS)),
    ("inferno", Published(colorous::INFERNO)),
    ("magma", Published(colorous::MAGMA)),
    ("plasma", Published(colorous::PLASMA)),
    ("cividis", Published(colorous::CIVIDIS)),
    ("turbo", Published(colorous::TURBO)),
    ("cubehelix", Published(colorous::CUBEHELIX)),
    ("coolwarm", Diverging([[0.23, 0.299, 0.754], [0.706, 0.016, 0.15]])),
    ("spectral", Published(colorous::SPECTRAL)),
    ("rdbu", Published(colorous::RED_BLUE)),
    ("rdylbu", Published(colorous::RED_YELLOW_BLUE)),
    ("brbg", Published(colorous::BROWN_GREEN)),
    ("piyg", Published(colorous::PINK_GREEN)),
    ("ylgnbu", Published(colorous::YELLOW_GREEN_BLUE)),
    ("ylorrd", Published(colorous::YELLOW_ORANGE_RED)),
    ("blues", Published(colorous::BLUES)),
    ("greens", Published(colorous::GREENS)),
    ("reds", Published(colorous::REDS)),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    MAPS.iter().map(|(name, _)| *name)
}

/// The colour of `palette` at a `position` from 0 to 1.
pub(crate) fn blend(palette: Palette, position: f64) -> [f64; 3] {
    let place = position.clamp(0.0, 1.0) * (palette.len() - 1) as f64;
    let below = (place as usize).min(palette.len() - 2);
    DVec3::from(palette[below])
        .lerp(palette[below + 1].into(), place - below as f64)
        .clamp(DVec3::ZERO, DVec3::ONE)
        .into()
}

pub(super) fn stops(name: &str) -> Result<Vec<Stop>, String> {
    let lower = name.trim().to_lowercase().replace("gray", "grey");
    let (plain, is_reversed) = lower.strip_suffix("_r").map_or((&lower[..], false), |plain| (plain, true));
    let Some((_, definition)) = MAPS.iter().find(|(known, _)| *known == plain) else {
        let known = names().collect::<Vec<_>>().join(", ");
        return Err(format!(
            "there is no colour map `{name}`; there are {known}, and each with `_r` for its reverse"
        ));
    };
    let pieces = if let Even(palette) = definition { palette.len() as u32 - 1 } else { PIECES };
    let stop = |at: f64| {
        let position = if is_reversed { 1.0 - at } else { at };
        let rgb = match definition {
            Even(palette) => blend(palette, position),
            Published(gradient) => {
                gradient.eval_continuous(position).into_array().map(|byte| f64::from(byte) / 255.0)
            }
            Diverging([low, high]) => Space::Diverging.mix(*low, *high, position),
        };
        Stop { at, rgb, opacity: None }
    };
    Ok((0..=pieces).map(|index| stop(f64::from(index) / f64::from(pieces))).collect())
}
