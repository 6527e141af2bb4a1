//! The look of a channel of segments, with every choice made.

use super::ResolvedChannel;
use crate::backend::Technique;
use crate::palette::Palette;
use crate::transfer::Transfer;
use crate::{ChannelStyle, Mode, Scale, SegmentStyle, TransferPoint};
use spt_core::Channel;
use std::sync::Arc;

/// Over an image, a fill that leaves it readable, and an outline in pixels.
const FILL_OVER_IMAGE: f64 = 0.3;
const OUTLINE_OVER_IMAGE: f64 = 2.0;
/// The thickness that has a style's opacity, as a fraction of the volume's diameter.
pub(crate) const OPACITY_LENGTH: f64 = 0.1;

/// A [`SegmentStyle`] with every choice made.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedSegments {
    pub palette: Arc<Palette>,
    pub fill: f64,
    pub outline: f64,
    pub opacity: f64,
    /// What the scene gave.
    given: Arc<ChannelStyle>,
}

impl ResolvedSegments {
    /// The style that resolves to this.
    pub fn to_style(&self, technique: Technique) -> ChannelStyle {
        let mut segments = self.given.segments.clone().unwrap_or_default();
        if technique.is_on_plane() {
            segments.fill = Some(self.fill);
            segments.outline = Some(self.outline);
        } else {
            segments.opacity = Some(self.opacity);
        }
        ChannelStyle { segments: Some(segments), colour: self.given.colour, ..ChannelStyle::default() }
    }
}

/// The look of the volume's channel number `index`, which `channel` describes, in `mode`.
pub(super) fn look(
    index: usize,
    channel: &Channel,
    style: &ChannelStyle,
    mode: Mode,
    is_over_image: bool,
) -> ResolvedChannel {
    let unset = SegmentStyle::default();
    let chosen = style.segments.as_ref().unwrap_or(&unset);
    let segments = ResolvedSegments {
        palette: Arc::new(Palette::new(channel, style)),
        fill: chosen.fill.unwrap_or(if is_over_image { FILL_OVER_IMAGE } else { 1.0 }),
        outline: chosen.outline.unwrap_or(if is_over_image || chosen.fill.is_some() {
            OUTLINE_OVER_IMAGE
        } else {
            0.0
        }),
        opacity: chosen.opacity.unwrap_or(1.0),
        given: Arc::new(style.clone()),
    };
    let technique = match mode {
        Mode::Slice => Technique::SlicedSegments,
        _ if segments.opacity < 1.0 => Technique::TranslucentSegments,
        _ => Technique::SolidSegments,
    };
    // Its values are coverage.
    let ramp = [0.0, 1.0].map(|value| TransferPoint { value, rgb: [value; 3], opacity: value });
    ResolvedChannel {
        levels: if technique.is_surface() { vec![0.5] } else { Vec::new() },
        segments: Some(segments),
        ..ResolvedChannel::new(index, technique, Transfer::new(ramp.into(), Scale::Linear))
    }
}
