#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod app;
mod canvas;
mod commands;
mod navigation;
mod panels;
mod render_thread;
mod state;
mod tasks;

use eframe::egui::ViewportBuilder;
use spt_volume::{Accuracy, BackendOptions, Scene, Volume};
use std::path::PathBuf;

/// What the window starts with, and what it may use.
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
    /// Where saved views go.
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

/// Why the window closed, or did not open. Each message is complete without its source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ViewerError {
    /// There is no display, or no OpenGL.
    #[error("cannot open a window: {0}")]
    Window(String),
    /// The volume or the scene could not be drawn at all. Later failures are shown in the window.
    #[error(transparent)]
    Volume(#[from] spt_volume::Error),
}

/// Shows `volume` until the window is closed. Call it on the main thread, and at most once on some systems.
///
/// The work is done on the global rayon pool, of which the calling thread should not be a member.
///
/// # Errors
/// If there is no window to be had, or the back end, the scene or the memory does not allow a first picture.
pub fn view(volume: Volume, options: ViewerOptions) -> Result<(), ViewerError> {
    let size = options.size.map(|side| side as f32);
    let viewport = ViewportBuilder::default()
        .with_inner_size(size)
        .with_min_inner_size([480.0, 320.0])
        .with_app_id("spt");
    // An application that also uses eframe's wgpu renderer would otherwise turn that on here.
    let renderer = eframe::Renderer::Glow;
    let native = eframe::NativeOptions { viewport, renderer, dithering: false, ..Default::default() };
    let mut fatal = None;
    let create = |context: &eframe::CreationContext<'_>| {
        Ok(Box::new(app::App::new(&context.egui_ctx, volume, options, &mut fatal)) as _)
    };
    eframe::run_native("spt", native, Box::new(create))
        .map_err(|error| ViewerError::Window(error.to_string()))?;
    fatal.map_or(Ok(()), |error| Err(error.into()))
}
