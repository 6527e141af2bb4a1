//! What a live planner is asked for, and what it says of its picture.

use crate::{Accuracy, Scene};
use std::ops::Range;
use std::time::Duration;

/// What to show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Request {
    /// What to draw.
    pub scene: Scene,
    /// The step.
    pub step: usize,
    /// The picture's width and height.
    pub size: [usize; 2],
    /// How close to the source the finished picture's data must be.
    pub accuracy: Accuracy,
    /// The steps that are being played, as in [`RenderOptions::playing`](crate::RenderOptions::playing).
    pub playing: Option<Range<usize>>,
    /// About how long to read before something coarser is shown. With `None` only finished pictures are.
    pub time_budget: Option<Duration>,
    /// Whether the picture is to be laid over another, which even the black parts of a slice must hide.
    pub is_layer: bool,
}

impl Request {
    /// A request with the default accuracy, and a time budget of 50 ms.
    pub fn new(scene: Scene, step: usize, size: [usize; 2]) -> Self {
        let time_budget = Some(Duration::from_millis(50));
        Self { scene, step, size, accuracy: Accuracy::default(), playing: None, time_budget, is_layer: false }
    }
}

/// What a [`Drawing`](super::Drawing) shows, which may be less than was asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Status {
    /// The step that all of its bricks are of.
    pub step: usize,
    /// The bound on the error of every voxel in them, in physical units, if there is one.
    pub error: Option<f64>,
    /// How many bricks the finished picture has.
    pub bricks: usize,
    /// How many of those are still to come.
    pub missing: usize,
    /// Whether it answers the latest request, and nothing more will come.
    pub is_finished: bool,
    /// Whether the finished picture is coarser than was asked for, or lacks parts, because memory is short.
    pub is_limited: bool,
    /// As [`FrameStats::overview`](crate::FrameStats::overview), for the finished picture.
    pub is_overview: bool,
}
