//! What an automatic camera frames, and where an automatic slice lies.

use super::Profiles;
use super::content::Content;
use crate::ColourMap;
use crate::camera::Outline;
use crate::grid::Grid;
use crate::resolve::ResolvedColour;
use crate::scene::{Axis, ChannelStyle, Clip, Plane, Scene};
use spt_core::{ChannelKind, ReadError};

/// Whether the automatic look alone decides which values of a channel show.
fn shows_automatically(style: &ChannelStyle) -> bool {
    let has_opacities =
        matches!(&style.colour_map, Some(ColourMap::Stops(stops)) if stops[0].opacity.is_some());
    style.transfer.is_none()
        && style.window.is_none()
        && style.scale.is_none()
        && style.iso.is_none()
        && style.levels.is_none()
        && !has_opacities
}

/// The fields that `scene` draws, unless it has a say in what shows of them.
fn automatic_fields(scene: &Scene, profiles: &Profiles<'_>) -> Option<Vec<usize>> {
    let drawn = scene.drawn_channels(profiles.source().info().channels.len());
    drawn.iter().filter_map(|&channel| scene.channels.get(channel)).all(shows_automatically).then_some(drawn)
}

/// What shows of `channels` in any step, if that is known.
fn in_any_step(
    scene: &Scene,
    channels: &[usize],
    profiles: &Profiles<'_>,
) -> Result<Option<Content>, ReadError> {
    let mut content = Content::default();
    for &channel in channels {
        if scene.draws_as_segments(profiles.source().info(), channel) {
            let overview = profiles.source().overview(channel, None)?;
            if !overview.is_thorough {
                return Ok(None);
            }
            content.add_segments(&overview);
            continue;
        }
        let profile = profiles.profile(channel)?;
        if !profile.overview.is_thorough {
            return Ok(None);
        }
        for overview in std::iter::once(&profile.overview).chain(&profile.still) {
            content.add_field(&profile, overview);
        }
    }
    Ok(Some(content))
}

fn is_unclipped(scene: &Scene) -> bool {
    Clip { plane: None, corner: None, ..scene.clip } == Clip::default()
}

/// The outline of what shows in any step, unless the scene has a reason to frame the whole box.
pub(in crate::resolve) fn content_outline(
    scene: &Scene,
    profiles: &Profiles<'_>,
    grid: &Grid,
    colour: Option<&ResolvedColour>,
) -> Result<Option<Outline>, ReadError> {
    let is_placed = scene.camera.is_placed() || scene.key_frames.iter().any(|key| key.camera.is_placed());
    let draws_the_box = scene.annotations.outline || scene.annotations.axes || scene.annotations.cut;
    if is_placed || draws_the_box || !is_unclipped(scene) {
        return Ok(None);
    }
    let content = match (colour, automatic_fields(scene, profiles)) {
        (Some(_), _) if scene.colour.is_some_and(|style| style.key.is_some() || style.fade.is_some()) => None,
        (Some(key), _) => Content::of_colour(key, profiles.source())?,
        (None, Some(channels)) => in_any_step(scene, &channels, profiles)?,
        (None, None) => None,
    };
    Ok(content.and_then(|content| content.outline(grid)))
}

/// The scene's slice. If that is left to lie in the middle, where there is nothing, it is moved to where there is.
pub(in crate::resolve) fn slice_plane(
    scene: &Scene,
    profiles: &Profiles<'_>,
    grid: &Grid,
    usual_axis: usize,
    sliced: &[usize],
) -> Result<Plane, ReadError> {
    let plane = scene.slice.unwrap_or_default();
    let in_colour = profiles.source().info().channel_kind == ChannelKind::Colour && scene.channels.is_empty();
    let is_free = plane == Plane { axis: plane.axis, ..Plane::default() } && !scene.camera.is_placed();
    if !is_free || in_colour || !is_unclipped(scene) {
        return Ok(plane);
    }
    let axis = plane.axis.map_or(usual_axis, |axis| axis as usize);
    let mut content = Content::default();
    // Segments mark what is of interest in the image under them.
    if let Some(&channel) = sliced.iter().find(|&&own| scene.draws_as_segments(profiles.source().info(), own))
    {
        content.add_segments(&*profiles.overview_of_picture(channel)?);
        return Ok(Plane { index: content.better_layer(grid, axis), ..plane });
    }
    if !sliced.iter().filter_map(|&channel| scene.channels.get(channel)).all(shows_automatically) {
        return Ok(plane);
    }
    let mut peak = None;
    let mut has_only_specks = false;
    let mut has_only_even_layers = true;
    for &channel in sliced {
        let profile = profiles.profile(channel)?;
        let overview = profiles.overview_of_picture(channel)?;
        content.add_field(&profile, &overview);
        peak = peak.or(overview.peak_layer.filter(|_| axis == 2 && profile.peaks_in_a_feature()));
        has_only_specks |= profile.has_only_specks();
        has_only_even_layers &= profile.has_only_even_layers();
    }
    let may_turn = plane.axis.is_none() && grid.flat_axis().is_none() && scene.camera.from.is_none();
    if may_turn && has_only_even_layers && !sliced.is_empty() {
        return Ok(Plane { axis: Some(Axis::Y), ..plane });
    }
    let through_peak = peak.map(|fraction| (fraction * grid.shape[axis] as f64) as usize);
    // Halfway down uneven layers, such as an ocean's, is below nearly all of them.
    let middle_layer = (!grid.places[axis].is_empty()).then_some(grid.shape[axis] / 2);
    let fuller_layer = content.better_layer(grid, axis);
    // Cells are several slices thick, so only the peak is sure to lie in something.
    let through_peak = through_peak.filter(|_| has_only_specks || fuller_layer.is_some());
    Ok(Plane { index: through_peak.or(fuller_layer).or(middle_layer), ..plane })
}
