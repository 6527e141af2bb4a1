//! The look of each field, with every choice made.

use super::automatic::{Profiles, TransferRequest};
use crate::colour_map::Stop;
use crate::grid::Grid;
use crate::scene::MAX_CHANNELS;
use crate::transfer::{Transfer, stacked};
use crate::{ChannelStyle, Mode, RenderError, Scale, Scene, TransferPoint};
use glam::DVec3;

/// The look of one channel that is drawn.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedChannel {
    pub channel: usize,
    pub transfer: Transfer,
    /// Empty outside the iso mode.
    pub levels: Vec<f64>,
}

/// What bears on the looks besides the scene and the values.
pub(super) struct Setting<'a> {
    pub grid: &'a Grid,
    pub mode: Mode,
    pub opacity_length: f64,
    /// A point on the slice, and its normal.
    pub plane: [DVec3; 2],
}

pub(super) fn of_fields(
    scene: &Scene,
    profiles: &Profiles<'_>,
    setting: &Setting<'_>,
) -> Result<Vec<ResolvedChannel>, RenderError> {
    let &Setting { grid, mode, opacity_length, plane } = setting;
    let slab = opacity_length / grid.mean_chord();
    let listed = scene.channels.len();
    let channels = &profiles.source().info().channels;
    if listed > channels.len() {
        return Err(RenderError::Scene(format!(
            "it has {listed} channels, and the volume has {}",
            channels.len()
        )));
    }
    let unlisted = ChannelStyle::default();
    let style = |channel| scene.channels.get(channel).unwrap_or(&unlisted);
    let drawn = scene.drawn_channels(channels.len());
    if !(1..=MAX_CHANNELS).contains(&drawn.len()) {
        let why = format!("{} channels are visible, but 1 to {MAX_CHANNELS} must be", drawn.len());
        return Err(RenderError::Scene(why));
    }
    let look = |(place, &channel): (usize, &usize)| {
        let ChannelStyle { scale, transfer, window, colour_map, colour, iso, levels, .. } = style(channel);
        let mut transfer = match transfer {
            Some(points) => {
                let given = Transfer::new(points.clone(), scale.unwrap_or(Scale::Linear));
                let given = window.map_or(given.clone(), |window| stretched(&given, window));
                colour.map_or(given.clone(), |rgb| recoloured(&given, &ramp(rgb, mode)))
            }
            None => {
                let profile = profiles.profile(channel)?;
                let request = TransferRequest {
                    place: (drawn.len() > 1).then_some([place, drawn.len()]),
                    mode,
                    scale: scale.unwrap_or(if window.is_some() { Scale::Linear } else { profile.scale() }),
                    is_scale_given: scale.is_some(),
                    slab,
                    chord: grid.mean_chord() / grid.voxel_edge(),
                    on_plane: (mode == Mode::Slice).then(|| profile.range_on(grid, plane)),
                    window: *window,
                    colour: *colour,
                };
                profile.transfer(&channels[channel], &request)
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
        Ok(ResolvedChannel { channel, transfer, levels })
    };
    drawn.iter().enumerate().map(look).collect()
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
    for look in looks {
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
    for look in looks {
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
