//! Automatic choices that whoever reads a picture must know of.

use spt_core::VolumeInfo;
use spt_render::{ChannelStyle, Scale, Scene, stretch_label};

pub(super) const OVERVIEW: &str = "this is an overview: coarse levels stand in for detail smaller than a pixel, so \
    thin features may be too dim. --exact or --tolerance reads that detail";
pub(super) const NO_SCALE_BAR: &str =
    "there is no scale bar: it needs a spacing in units of length, which --spacing and --units can give";
const LOG_SCALE: &str =
    "the values span decades, so the colours are on a log scale; --log=no makes them linear";

/// Notes on a stretch or a log scale that is in the scene as it was `made` but was not `given`, unless labels tell.
pub(super) fn distortions(given: &Scene, made: &Scene, info: &VolumeInfo) -> Vec<String> {
    let mut notes = Vec::new();
    if given.annotations.colour_bar {
        return notes;
    }
    let label =
        made.stretch.filter(|_| given.stretch.is_none()).and_then(|stretch| stretch_label(info, stretch));
    // Axes that measure different things have no true scale to depart from.
    if let Some(label) = label.filter(|label| label.contains("stretched")) {
        notes
            .push(format!("the domain is very flat, so it is drawn with {label}; --stretch X,Y,Z sets that"));
    }
    let is_unasked = |channel: usize| given.channels.get(channel).is_none_or(|style| style.scale.is_none());
    let is_log =
        |(channel, style): (usize, &ChannelStyle)| style.scale == Some(Scale::Log) && is_unasked(channel);
    if made.channels.iter().enumerate().any(is_log) {
        notes.push(LOG_SCALE.into());
    }
    notes
}
