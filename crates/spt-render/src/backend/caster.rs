//! Drawing a volume straight from a form of its own, with no bricks.

use super::{Picture, View};
use crate::{Accuracy, FrameStats, RayPath, RenderError};

/// Draws one volume without the planner. A [`Renderer`](crate::Renderer) that has one offers it each picture first.
pub trait Caster: Send {
    /// What does the work, for people to read.
    fn name(&self) -> &str;

    /// Draws a picture in the format of the job's view, and says what that took.
    /// With `None` it leaves the picture to the planner and the back end.
    ///
    /// # Errors
    /// If the volume cannot be read, the memory is too little, or the device fails.
    fn cast(&mut self, job: &Job<'_>) -> Result<Option<(Picture, FrameStats)>, RenderError>;

    /// Stops using the device that it shares with a back end which has [recovered](super::Backend::recover).
    fn leave_device(&mut self) {}
}

/// One picture, or one band of a large one.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Job<'a> {
    /// What to draw.
    pub view: &'a View,
    /// How its rays bend, if they do.
    pub path: Option<&'a RayPath>,
    /// The step.
    pub step: usize,
    /// How close to the source the data must be.
    pub accuracy: &'a Accuracy,
    /// Whether a sample may come from the coarsest level whose voxels are no larger than its pixel. Otherwise it
    /// must be as close to the source as `accuracy` says.
    pub may_be_coarse: bool,
    /// The most bytes of host memory to hold, besides the picture.
    pub memory: u64,
    /// Whether a window waits for it. A caster that may take seconds should then leave it to the planner.
    pub is_interactive: bool,
}
