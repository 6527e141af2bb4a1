//! The look of each field, with every choice made.

use super::automatic::{Profiles, TransferRequest};
use super::segments::{self, ResolvedSegments};
use super::{Cast, tone};
use crate::backend::{Technique, VEIL};
use crate::colour_map::Stop;
use crate::grid::Grid;
use crate::transfer::{Transfer, stacked};
use crate::{ChannelStyle, Mode, RenderError, Scale, Scene, TransferPoint};
use glam::DVec3;

/// How many times thinner an automatic cloud is if there are solids or surfaces to be seen through it.
const THINNING: f64 = 12.0;

/// The look of one channel that is drawn, or that colours another.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedChannel {
    pub channel: usize,
    pub technique: Technique,
    pub transfer: Transfer,
    /// Empty unless it is a surface.
    pub levels: Vec<f64>,
    /// The place among the looks of the one that colours its surfaces.
    pub coloured_by: Option<usize>,
    pub segments: Option<ResolvedSegments>,
}

impl ResolvedChannel {
    pub fn new(channel: usize, technique: Technique, transfer: Transfer) -> Self {
        Self { channel, technique, transfer, levels: Vec::new(), coloured_by: None, segments: None }
    }
}

/// What bears on the looks besides the scene and the values.
pub(super) struct Setting<'a> {
    pub grid: &'a Grid,
    pub cast: &'a Cast,
    pub opacity_length: f64,
    /// A point on the slice, and its normal.
    pub plane: [DVec3; 2],
}

/// The looks of the channels that are drawn, and then of those that colour their surfaces.
pub(super) fn looks(
    scene: &Scene,
    profiles: &Profiles<'_>,
    setting: &Setting<'_>,
) -> Result<Vec<ResolvedChannel>, RenderError> {
    let cast = setting.cast;
    let unlisted = ChannelStyle::default();
    let mut looks = Vec::new();
    for part in &cast.parts {
        let style = scene.channels.get(part.channel).unwrap_or(&unlisted);
        looks.push(if part.is_segments {
            let channel = &profiles.source().info().channels[part.channel];
            segments::look(part.channel, channel, style, part.mode, cast.fields(Mode::Slice).next().is_some())
        } else {
            of_field(scene, profiles, setting, part.channel, Technique::of_field(part.mode))?
        });
    }
    let drawn = looks.len();
    for channel in cast.colourings() {
        // One channel has one set of colours in a picture.
        let shown = looks.iter().find(|look| look.channel == channel && look.segments.is_none());
        looks.push(match shown {
            Some(look) => ResolvedChannel::new(channel, Technique::Colouring, look.transfer.clone()),
            None => of_field(scene, profiles, setting, channel, Technique::Colouring)?,
        });
    }
    for (look, part) in looks.iter_mut().zip(&cast.parts) {
        let place_of = |channel| Some(drawn + cast.colourings().iter().position(|&own| own == channel)?);
        look.coloured_by = part.colour_by.and_then(place_of);
        if look.technique == Technique::Projection && cast.is_mixed() {
            look.transfer = as_veil(&look.transfer);
        }
    }
    Ok(looks)
}

fn of_field(
    scene: &Scene,
    profiles: &Profiles<'_>,
    setting: &Setting<'_>,
    channel: usize,
    technique: Technique,
) -> Result<ResolvedChannel, RenderError> {
    let &Setting { grid, cast, opacity_length, plane } = setting;
    let slab = opacity_length / grid.mean_chord();
    let unlisted = ChannelStyle::default();
    let style = scene.channels.get(channel).unwrap_or(&unlisted);
    let ChannelStyle { scale, transfer, window, colour_map, colour, iso, levels, .. } = style;
    // A colouring is read off a colour bar, as a slice is.
    let mode = if technique == Technique::Colouring { Mode::Slice } else { technique.mode() };
    let mut transfer = match transfer {
        Some(points) => {
            let given = Transfer::new(points.clone(), scale.unwrap_or(Scale::Linear));
            let given = window.map_or(given.clone(), |window| stretched(&given, window));
            colour.map_or(given.clone(), |rgb| recoloured(&given, &ramp(rgb, mode)))
        }
        None => {
            let profile = profiles.profile(channel)?;
            // Only the fields of one mode need hues to be told apart.
            let peers: Vec<usize> = cast.fields(mode).collect();
            let place = peers.iter().position(|&peer| peer == channel).filter(|_| peers.len() > 1);
            let is_swept = scene.key_frames.iter().any(|key| key.slice.is_some());
            let request = TransferRequest {
                place: place.map(|place| [place, peers.len()]),
                mode,
                scale: scale.unwrap_or(if window.is_some() { Scale::Linear } else { profile.scale() }),
                is_scale_given: scale.is_some(),
                slab: if cast.has_surfaces() && mode == Mode::Composite { slab / THINNING } else { slab },
                chord: grid.mean_chord() / grid.voxel_edge(),
                on_plane: (technique == Technique::Slice && !is_swept).then(|| profile.range_on(grid, plane)),
                window: *window,
                colour: *colour,
            };
            profile.transfer(&profiles.source().info().channels[channel], &request)
        }
    };
    if let Some(map) = colour_map {
        transfer = recoloured(&transfer, &map.stops().map_err(RenderError::Scene)?);
    }
    if let (Some(count), Mode::Composite) = (*levels, mode) {
        transfer = shells(&transfer, count, slab);
    }
    let levels = match (iso, *levels) {
        _ if mode != Mode::Iso => Vec::new(),
        (Some(values), _) => values.clone(),
        (None, Some(count)) => {
            (0..count).map(|level| transfer.value_at(place_of_level(level, count))).collect()
        }
        (None, None) if window.is_some() => vec![transfer.value_at(0.5)],
        (None, None) => profiles.profile(channel)?.levels(),
    };
    let mut look = ResolvedChannel { levels, ..ResolvedChannel::new(channel, technique, transfer) };
    tone::adjust(&mut look, style, scene);
    Ok(look)
}

/// `transfer` with opacities that rise evenly across it, which a projection has among other modes.
fn as_veil(transfer: &Transfer) -> Transfer {
    let veiled =
        |point: &TransferPoint| TransferPoint { opacity: VEIL * transfer.place_of(point.value), ..*point };
    Transfer::new(transfer.points().iter().map(veiled).collect(), transfer.scale())
}

/// Whether a composite picture of fields is lit unless the scene says. A transfer function that somebody wrote shows
/// its colours as given.
pub(super) fn want_shading(
    scene: &Scene,
    profiles: &Profiles<'_>,
    looks: &[ResolvedChannel],
) -> Result<bool, RenderError> {
    if scene.channels.iter().any(|style| style.transfer.is_some()) {
        return Ok(false);
    }
    let mut is_wanted = scene.channels.iter().any(|style| style.levels.is_some());
    for look in looks.iter().filter(|look| look.technique == Technique::Composite) {
        is_wanted |= profiles.profile(look.channel)?.wants_shading();
    }
    Ok(is_wanted)
}

/// Whether the automatic look of any of the fields is of thin, flat surfaces.
pub(super) fn have_layers(
    scene: &Scene,
    profiles: &Profiles<'_>,
    looks: &[ResolvedChannel],
) -> Result<bool, RenderError> {
    if scene.channels.iter().any(|style| style.transfer.is_some()) {
        return Ok(false);
    }
    let mut is_layered = false;
    for look in looks.iter().filter(|look| look.technique == Technique::Composite) {
        is_layered |= profiles.profile(look.channel)?.is_layered();
    }
    Ok(is_layered)
}

fn place_of_level(level: usize, count: usize) -> f64 {
    (level + 1) as f64 / (count + 1) as f64
}

/// `transfer` with its first and last points moved to the ends of `window`.
fn stretched(transfer: &Transfer, window: [f64; 2]) -> Transfer {
    let scale = transfer.scale();
    let moved = |point: &TransferPoint| TransferPoint {
        value: scale.between(window, transfer.place_of(point.value)),
        ..*point
    };
    Transfer::new(transfer.points().iter().map(moved).collect(), scale)
}

/// One hue that brightens across the window. Where opacity is not used, it is in proportion to the value.
fn ramp(hue: [f64; 3], mode: Mode) -> Vec<Stop> {
    let gains: &[_] = match mode {
        Mode::Mip | Mode::Slice => &[(0.0, 0.0), (1.0, 1.0)],
        Mode::Composite | Mode::Iso => &[(0.0, 0.4), (0.25, 0.55), (1.0, 1.0)],
    };
    gains.iter().map(|&(at, gain)| Stop { at, rgb: hue.map(|c| c * gain), opacity: None }).collect()
}

/// `transfer` with the colours of `stops`, and their opacities if they have any.
fn recoloured(transfer: &Transfer, stops: &[Stop]) -> Transfer {
    let point = |stop: &Stop| TransferPoint {
        value: transfer.value_at(stop.at),
        rgb: stop.rgb,
        opacity: stop.opacity.unwrap_or(0.0),
    };
    let colours = Transfer::new(stops.iter().map(point).collect(), transfer.scale());
    if stops[0].opacity.is_some() { colours } else { colours.with_opacities_of(transfer) }
}

/// `transfer` with its opacity gathered into `count` narrow peaks, the higher ones more solid.
fn shells(transfer: &Transfer, count: usize, slab: f64) -> Transfer {
    let half_width = 0.2 / (count + 1) as f64;
    let point =
        |place: f64, opacity| TransferPoint { value: transfer.value_at(place), rgb: [0.0; 3], opacity };
    let peaks = (0..count).map(|level| place_of_level(level, count)).flat_map(|place| {
        let opacity = stacked(0.5, (15.0 + 120.0 * place * place) * slab);
        [point(place - half_width, 0.0), point(place, opacity), point(place + half_width, 0.0)]
    });
    transfer.with_opacities_of(&Transfer::new(peaks.collect(), transfer.scale()))
}
