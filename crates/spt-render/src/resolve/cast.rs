//! Which channels a scene draws, and in which modes.

use crate::scene::MAX_CHANNELS;
use crate::{Mode, Scene};
use spt_core::VolumeInfo;

/// One channel that is drawn.
pub(super) struct Part {
    pub channel: usize,
    /// Segments that are not sliced count as surfaces.
    pub mode: Mode,
    pub is_segments: bool,
    /// The channel that colours it, if it is the surface of a field.
    pub colour_by: Option<usize>,
}

/// The channels that are drawn, in the volume's order.
pub(super) struct Cast {
    pub parts: Vec<Part>,
    /// The mode that the scene gives, or the automatic one.
    usual: Mode,
}

impl Cast {
    pub fn new(scene: &Scene, info: &VolumeInfo, usual: Mode) -> Result<Self, String> {
        let count = info.channels.len();
        if scene.channels.len() > count {
            return Err(format!("it has {} channels, and the volume has {count}", scene.channels.len()));
        }
        let part = |channel: usize| {
            let style = scene.channels.get(channel);
            let is_segments = scene.draws_as_segments(info, channel);
            if !is_segments && style.is_some_and(|style| style.segments.is_some()) {
                return Err(format!(
                    "channel {channel} has a style for `segments`, but is not marked as label IDs"
                ));
            }
            let mode = match style.and_then(|style| style.mode).unwrap_or(usual) {
                Mode::Composite | Mode::Mip if is_segments => Mode::Iso,
                mode => mode,
            };
            let colour_by =
                style.and_then(|style| style.colour_by).filter(|_| mode == Mode::Iso && !is_segments);
            match colour_by {
                Some(other) if other >= count => Err(format!(
                    "in channel {channel}, `colour_by` is {other}, outside the volume's 0:{count}"
                )),
                Some(other) if info.channels[other].is_segments() => Err(format!(
                    "in channel {channel}, `colour_by` is {other}, which has label IDs and not values"
                )),
                _ => Ok(Part { channel, mode, is_segments, colour_by }),
            }
        };
        let parts = scene.drawn_channels(count).into_iter().map(part).collect::<Result<_, _>>()?;
        let cast = Self { parts, usual };
        match cast.parts.len() + cast.colourings().len() {
            1..=MAX_CHANNELS => Ok(cast),
            visible => Err(format!("{visible} channels are visible, but 1 to {MAX_CHANNELS} must be")),
        }
    }

    /// The channels that are drawn as fields in `mode`.
    pub fn fields(&self, mode: Mode) -> impl Iterator<Item = usize> {
        self.parts.iter().filter(move |part| part.mode == mode && !part.is_segments).map(|part| part.channel)
    }

    /// The channels that are drawn on the plane.
    pub fn sliced(&self) -> Vec<usize> {
        self.parts.iter().filter(|part| part.mode == Mode::Slice).map(|part| part.channel).collect()
    }

    /// The channels that colour surfaces, each once.
    pub fn colourings(&self) -> Vec<usize> {
        let mut channels: Vec<_> = self.parts.iter().filter_map(|part| part.colour_by).collect();
        channels.sort_unstable();
        channels.dedup();
        channels
    }

    pub fn has_surfaces(&self) -> bool {
        self.parts.iter().any(|part| part.mode == Mode::Iso)
    }

    /// The mode of the first field, which the resolved scene names. Without one, a mode that suits the first segments.
    pub fn leading_mode(&self) -> Mode {
        match self.parts.iter().find(|part| !part.is_segments) {
            Some(field) => field.mode,
            None if self.parts[0].mode == Mode::Slice || self.usual == Mode::Slice => self.parts[0].mode,
            None => self.usual,
        }
    }

    /// As [`View::is_mixed`](crate::backend::View::is_mixed).
    pub fn is_mixed(&self) -> bool {
        let is_plain =
            |part: &Part| part.colour_by.is_none() && (!part.is_segments || part.mode == Mode::Slice);
        !self.parts.iter().all(|part| is_plain(part) && part.mode == self.parts[0].mode)
    }
}
