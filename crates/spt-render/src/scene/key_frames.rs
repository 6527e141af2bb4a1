//! What changes through a movie, as users write it.

use super::{Camera, Clip, Plane, Scene, is_default, one_or_several};
use serde::{Deserialize, Serialize};

/// How things stand at one frame of a movie. Each field passes through the key frames that have it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyFrame {
    /// The frame, counted from 0.
    pub frame: usize,
    /// What it leaves out is taken from the scene's camera. A key frame with no field but `frame` has that camera.
    #[serde(default, skip_serializing_if = "is_default")]
    pub camera: Camera,
    /// The step, which need not be whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<f64>,
    /// What it leaves out is taken from the scene's clip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clip: Option<Clip>,
    /// The plane that the slice mode shows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<Plane>,
    /// In place of the scene's [`opacity`](Scene::opacity).
    #[serde(default, deserialize_with = "one_or_several", skip_serializing_if = "Vec::is_empty")]
    pub opacity: Vec<f64>,
}

impl KeyFrame {
    /// Whether the camera passes through it.
    pub fn has_camera(&self) -> bool {
        self.camera != Camera::default() || *self == Self { frame: self.frame, ..Self::default() }
    }
}

/// The values of one field at the key frames to each side of a frame.
pub(crate) struct Interval<T> {
    pub from: T,
    pub to: T,
    /// How far the frame is on the way, from 0 to below 1. It is 0 before the first key frame and after the last.
    pub fraction: f64,
}

impl<T> Interval<T> {
    /// A number that goes steadily from the first of `ends` to the second, and is exact where they are equal.
    pub fn mix(&self, [from, to]: [f64; 2]) -> f64 {
        from + (to - from) * self.fraction
    }
}

impl Scene {
    /// Whether key frames move the camera.
    pub fn moves_camera(&self) -> bool {
        self.key_frames.iter().any(KeyFrame::has_camera)
    }

    /// The step at one `frame` of a movie, if any key frame has a time. It need not be whole.
    pub fn time_at(&self, frame: usize) -> Option<f64> {
        self.interval(frame, |key| key.time).map(|times| times.mix([times.from, times.to]))
    }

    /// Where `frame` lies among the key frames that have a `field`, if any has.
    pub(crate) fn interval<'a, T: Copy>(
        &'a self,
        frame: usize,
        field: impl Fn(&'a KeyFrame) -> Option<T>,
    ) -> Option<Interval<T>> {
        let (earlier, later) =
            self.key_frames.split_at(self.key_frames.partition_point(|key| key.frame <= frame));
        let keyed = |key: &'a KeyFrame| Some((key.frame, field(key)?));
        match (earlier.iter().rev().find_map(keyed), later.iter().find_map(keyed)) {
            (Some((start, from)), Some((end, to))) => {
                Some(Interval { from, to, fraction: (frame - start) as f64 / (end - start) as f64 })
            }
            (before, after) => {
                before.or(after).map(|(_, only)| Interval { from: only, to: only, fraction: 0.0 })
            }
        }
    }
}
