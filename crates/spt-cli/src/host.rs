//! What a command runs in: a terminal, or another program.

use spt_volume::{BuildReport, Error, Frame, InputOptions, Scene, Volume};
use std::ops::ControlFlow;
use std::path::PathBuf;

/// What progress is counted in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes of voxels.
    Bytes,
    /// Frames, steps or parts.
    Items,
}

/// Takes what a command says and makes. It may also stand in for the command's input, scene and output.
pub trait Host: Send + Sync {
    /// Tells the user something that is not the command's result.
    fn say(&self, message: &str);

    /// Tells the user of something that had to be assumed, or that bears on the result.
    fn note(&self, message: &str) {
        self.say(&format!("note: {message}"));
    }

    /// Tells the user that the result may not be what they want.
    fn warn(&self, message: &str) {
        self.say(&format!("warning: {message}"));
    }

    /// Takes a line of the command's result.
    ///
    /// # Errors
    /// If it cannot be passed on, which ends the command.
    fn print(&self, result: &str) -> std::io::Result<()>;

    /// Hears how far a `task` is, and may break to cancel it. One that has no end has a `total` of 0.
    fn progress(&self, task: &str, unit: Unit, done: u64, total: u64) -> ControlFlow<()>;

    /// Opens the volume that the command's paths name.
    ///
    /// # Errors
    /// As [`Volume::open_with`].
    fn open(&self, paths: &[PathBuf], options: &InputOptions) -> Result<Volume, Error> {
        Volume::open_with(paths, options)
    }

    /// A scene to start from if there is no `--scene`.
    fn scene(&self) -> Option<Scene> {
        None
    }

    /// Takes the frames of a `render` that has no `--output`.
    fn frames(&self) -> Option<&(dyn Fn(Frame) + Sync)> {
        None
    }

    /// Takes the place of the window of `view`. The command ends when it returns.
    #[cfg(feature = "viewer")]
    fn viewer(&self) -> Option<&(dyn Fn(Volume, spt_viewer::ViewerOptions) + Sync)> {
        None
    }

    /// Hears what a `build` did.
    fn built(&self, _report: &BuildReport) {}
}
