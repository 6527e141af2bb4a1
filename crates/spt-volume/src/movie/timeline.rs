//! Which step and camera each frame of a movie has.

use super::{MovieOptions, Time};
use spt_core::{BrickSource, ReadError};
use spt_render::{RenderError, Scene};
use std::num::NonZeroUsize;
use std::ops::Range;

impl MovieOptions {
    /// How many frames the whole movie has, whichever of them are made.
    pub fn frame_count(&self) -> usize {
        let own = match self.time() {
            Time::Playing(steps) => steps.len(),
            Time::Still(_) => self.orbit.map_or(1, NonZeroUsize::get),
        };
        own.max(self.scene.key_frames.last().map_or(0, |key| key.frame + 1))
    }

    pub(super) fn size(&self) -> [usize; 2] {
        self.size.or(self.scene.defaults.size).unwrap_or([1024; 2])
    }

    pub(super) fn time(&self) -> Time {
        self.time.clone().unwrap_or(Time::Still(self.scene.defaults.time.unwrap_or(0)))
    }

    /// The frames that are asked for, before they are shared among jobs, of a volume with so many `steps`.
    pub(super) fn chosen_frames(&self, steps: usize) -> Result<Range<usize>, ReadError> {
        let inside = |what: &str, range: Range<usize>, whose: &str, len: usize| {
            if range.is_empty() || range.end > len {
                let Range { start, end } = range;
                return Err(ReadError::Request(format!(
                    "{what} {start}:{end} is empty or outside the {whose} 0:{len}"
                )));
            }
            Ok(range)
        };
        let shown = match self.time() {
            Time::Playing(shown) => shown,
            Time::Still(step) => step..step.saturating_add(1),
        };
        inside("time", shown, "volume's", steps)?;
        let count = self.frame_count();
        inside("frames", self.frames.clone().unwrap_or(0..count), "movie's", count)
    }

    /// The step that a `frame` shows, counting frames from 0.
    pub(super) fn step(&self, frame: usize) -> usize {
        match self.time() {
            Time::Playing(steps) => steps.start + frame.min(steps.len().saturating_sub(1)),
            Time::Still(step) => step,
        }
    }

    /// The number in the name of a `frame`'s file. It counts from the first step if steps are played, and else from 0.
    pub(super) fn number(&self, frame: usize) -> usize {
        if let Time::Playing(steps) = self.time() { steps.start + frame } else { frame }
    }

    /// The steps that are played. Jobs that share a movie all give their renderers these, whichever frames they make,
    /// so that their pictures are those that one job would make.
    pub(super) fn playing(&self) -> Option<Range<usize>> {
        match self.time() {
            Time::Playing(steps) if steps.len() > 1 => Some(steps),
            _ => None,
        }
    }

    /// The scene with the camera of one `frame`.
    pub(super) fn scene_at(&self, frame: usize, volume: &dyn BrickSource) -> Result<Scene, RenderError> {
        let scene = self.scene.at_frame(frame, volume, self.size())?;
        Ok(match self.orbit {
            Some(frames) => scene.orbited(360.0 * frame as f64 / frames.get() as f64),
            None => scene,
        })
    }
}
