#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod canvas;
mod commands;
mod navigation;
mod panels;
mod remote;
mod session;
mod space;
mod state;
mod web;
mod window;

pub use remote::{Connection, Remote};
pub use web::{Server, widget_script};
pub use window::view;

use spt_volume::{Accuracy, BackendOptions, Scene};
use std::path::PathBuf;

/// What the viewer starts with, and what it may use.
#[derive(Clone, Debug)]
pub struct ViewerOptions {
    /// What to call the volume.
    pub name: String,
    /// The arguments by which `spt` opens the volume, for the commands that can be copied.
    pub arguments: Vec<String>,
    /// What to draw.
    pub scene: Scene,
    /// The step to show.
    pub step: usize,
    /// How close to the source the data must be.
    pub accuracy: Accuracy,
    /// The width and height of the window, in points.
    pub size: [usize; 2],
    /// What marches the rays.
    pub backend: BackendOptions,
    /// The most bytes for drawing, besides the volume's own and the window system's.
    pub memory: u64,
    /// Where a window saves pictures and movies. A page downloads them.
    pub folder: PathBuf,
}

impl Default for ViewerOptions {
    fn default() -> Self {
        Self {
            name: "volume".into(),
            arguments: vec!["PATH".into()],
            scene: Scene::default(),
            step: 0,
            accuracy: Accuracy::default(),
            size: [1280, 800],
            backend: BackendOptions::default(),
            memory: 1 << 30,
            folder: ".".into(),
        }
    }
}

/// Why the viewer closed, or did not open. Each message is complete without its source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ViewerError {
    /// There is no display, or no OpenGL.
    #[error("cannot open a window: {0}")]
    Window(String),
    /// The server could not be started.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// As it was given.
        address: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// The volume or the scene could not be drawn at all. Later failures are shown in the viewer.
    #[error(transparent)]
    Volume(#[from] spt_volume::Error),
}
