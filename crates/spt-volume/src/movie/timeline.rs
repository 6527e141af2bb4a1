//! Which step and scene each frame of a movie has.

use super::{MovieOptions, Time};
use spt_core::{BrickSource, ReadError, VolumeInfo};
use spt_render::{RenderError, Scene};
use std::num::NonZeroUsize;
use std::ops::Range;

/// A time between two steps.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    /// The earlier and the later, which are the same if it is at a step.
    pub steps: [usize; 2],
    /// How far it is on the way from one to the other.
    pub fraction: f64,
}

impl Moment {
    pub fn at(step: usize) -> Self {
        Self { steps: [step; 2], fraction: 0.0 }
    }

    /// That at a `place` among the steps that start at `first` and are `stride` apart.
    fn among(first: usize, stride: usize, place: f64) -> Self {
        let whole = (place + 1e-9).floor();
        let step = first + whole as usize * stride;
        match place - whole {
            ..1e-9 => Self::at(step),
            fraction => Self { steps: [step, step + stride], fraction },
        }
    }

    pub fn is_one_step(self) -> bool {
        self.steps[0] == self.steps[1]
    }

    /// Which of its steps is nearer: 0 or 1.
    pub fn nearer(self) -> usize {
        usize::from(self.fraction > 0.5)
    }

    /// What lies that far between the `values` of its steps.
    pub fn mix(self, values: [f64; 2]) -> f64 {
        spt_render::Scale::Linear.between(values, self.fraction)
    }
}

impl MovieOptions {
    /// How many frames the whole movie has, whichever of them are made.
    pub fn frame_count(&self) -> usize {
        let own = match self.time() {
            Time::Playing(steps) => steps.len().div_ceil(self.stride.get()),
            Time::Still(_) => self.orbit.map_or(1, NonZeroUsize::get),
        };
        let keyed = self.scene.key_frames.last().map_or(0, |key| key.frame + 1);
        self.length.map_or(own.max(keyed), NonZeroUsize::get)
    }

    pub(super) fn size(&self) -> [usize; 2] {
        self.size.or(self.scene.defaults.size).unwrap_or([1024; 2])
    }

    /// The steps that are shown, unless key frames say.
    pub(super) fn time(&self) -> Time {
        self.time.clone().unwrap_or(Time::Still(self.scene.defaults.time.unwrap_or(0)))
    }

    /// The times of the key frames, unless the options give their own.
    fn keyed_times(&self) -> impl Iterator<Item = f64> {
        self.scene.key_frames.iter().filter(|_| self.time.is_none()).filter_map(|key| key.time)
    }

    /// Settles which of a volume's `steps` are shown, and tells the scene if that is only one.
    pub(super) fn choose_steps(&mut self, steps: usize) {
        if self.keyed_times().next().is_some() {
            self.scene.defaults.time = None;
            return;
        }
        let plays_all = self.length.is_some() && self.time.is_none() && steps > 1;
        let time = if plays_all { Time::Playing(0..steps) } else { self.time() };
        self.scene.defaults.time = if let Time::Still(step) = time { Some(step) } else { None };
        self.time = Some(time);
    }

    /// From the first step that is shown to the last.
    fn shown(&self) -> Range<usize> {
        let keyed = self.keyed_times().map(|time| time as usize..time.ceil() as usize + 1);
        keyed.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or(match self.time() {
            Time::Playing(shown) => shown,
            Time::Still(step) => step..step.saturating_add(1),
        })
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
        inside("time", self.shown(), "volume's", steps)?;
        let count = self.frame_count();
        if let Some(length) = self.length.filter(|length| length.get() > VolumeInfo::MAX_STEPS) {
            let most = VolumeInfo::MAX_STEPS;
            return Err(ReadError::Request(format!(
                "a length of {length} frames is over the limit of {most}"
            )));
        }
        inside("frames", self.frames.clone().unwrap_or(0..count), "movie's", count)
    }

    /// The time that a `frame` shows, counting frames from 0. Unless steps are blended, it is at a step.
    pub(super) fn moment(&self, frame: usize) -> Moment {
        if let Some(time) = self.scene.time_at(frame).filter(|_| self.time.is_none()) {
            let moment = Moment::among(0, 1, time);
            return if self.blend { moment } else { Moment::at(moment.steps[moment.nearer()]) };
        }
        let shown = self.shown();
        let stride = self.stride.get();
        let last = shown.len().div_ceil(stride).saturating_sub(1);
        let Some(length) = self.length.map(NonZeroUsize::get) else {
            return Moment::at(shown.start + frame.min(last) * stride);
        };
        let steady = (frame * last) as f64 / (length - 1).max(1) as f64;
        let place = match length > last {
            _ if self.blend => steady,
            // Each step is held for as long as the others.
            true => (frame * (last + 1) / length) as f64,
            false => steady.round(),
        };
        Moment::among(shown.start, stride, place)
    }

    /// The step that a `frame` shows, or the nearer of the two that it blends.
    pub(super) fn step(&self, frame: usize) -> usize {
        let moment = self.moment(frame);
        moment.steps[moment.nearer()]
    }

    /// Whether any frame may lie between two steps.
    pub(super) fn blends(&self) -> bool {
        self.blend && self.shown().len() > 1 && (self.length.is_some() || self.time.is_none())
    }

    /// The number in the name of a `frame`'s file. It is the step's if each has one frame, and else counts from 0.
    pub(super) fn number(&self, frame: usize) -> usize {
        match self.time() {
            Time::Playing(steps) if self.length.is_none() => {
                steps.start.saturating_add(frame.saturating_mul(self.stride.get()))
            }
            _ => frame,
        }
    }

    /// The renderer's steps that are played one after another. Jobs that share a movie all give their renderers these,
    /// whichever frames they make, so that their pictures are those that one job would make.
    pub(super) fn playing(&self) -> Option<Range<usize>> {
        let shown = if self.blends() { 0..self.frame_count() } else { self.shown() };
        // Reading ahead would be in vain if steps are skipped.
        let skips = !self.blends() && (self.stride.get() > 1 || self.frame_count() < shown.len());
        (shown.len() > 1 && !skips).then_some(shown)
    }

    /// The scene of one `frame`.
    pub(super) fn scene_at(&self, frame: usize, volume: &dyn BrickSource) -> Result<Scene, RenderError> {
        let Some(frames) = self.orbit else { return self.scene.at_frame(frame, volume, self.size()) };
        let scene = self.ready_to_orbit().at_frame(frame, volume, self.size())?;
        Ok(scene.orbited(360.0 * frame as f64 / frames.get() as f64))
    }

    /// The scene, whose automatic camera stands where the whole of any orbit fits.
    pub(super) fn ready_to_orbit(&self) -> Scene {
        // A camera that key frames move does so anyway.
        let orbits = self.orbit.is_some() && !self.scene.moves_camera();
        if orbits { self.scene.orbited(0.0) } else { self.scene.clone() }
    }
}
