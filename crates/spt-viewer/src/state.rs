//! What the user has chosen.

use crate::ViewerOptions;
use spt_volume::core::BrickSource;
use spt_volume::render::live::{FixedLook, Playback, Request};
use spt_volume::render::{Camera, ChannelStyle, Defaults, Mode, RenderError};
use spt_volume::{Accuracy, Scene, Volume};
use std::sync::Arc;

pub(crate) struct State {
    pub volume: Volume,
    /// Its bricks. The channels whose statistics are known can be chosen.
    pub source: Arc<FixedLook>,
    /// As the controls have it. What they have not touched is left out, so that it follows the mode.
    pub scene: Scene,
    /// The last valid scene, with every choice made.
    pub resolved: Scene,
    /// What `resolved` was made from.
    settled: Scene,
    pub accuracy: Accuracy,
    pub playback: Playback,
    /// The channel that is being edited.
    pub channel: usize,
    /// Whether a drag turns the camera where it stands.
    pub is_flying: bool,
    /// Whether the keys that are down went with Ctrl, which may be let go before them.
    pub is_in_shortcut: bool,
    /// The picture's width and height.
    pub size: [usize; 2],
}

impl State {
    pub fn new(
        volume: Volume,
        source: Arc<FixedLook>,
        options: &ViewerOptions,
        size: [usize; 2],
    ) -> Result<Self, RenderError> {
        let mut scene = Scene { path: None, ..options.scene.clone() };
        let resolved = scene.resolve(&*source, size)?;
        scene.camera = resolved.camera;
        scene.stretch = resolved.stretch;
        Ok(Self {
            resolved,
            settled: scene.clone(),
            channel: scene.drawn_channels(source.known_statistics().len()).first().copied().unwrap_or(0),
            playback: Playback::new(options.step.min(source.info().steps - 1)),
            accuracy: options.accuracy.clone(),
            is_flying: false,
            is_in_shortcut: false,
            scene,
            volume,
            source,
            size,
        })
    }

    /// Works out what the controls have left out. A scene that is not valid is put back as it was.
    pub fn settle(&mut self) -> Result<(), RenderError> {
        if self.scene != self.settled {
            self.resolved = self
                .scene
                .resolve(&*self.source, self.size)
                .inspect_err(|_| self.scene = self.settled.clone())?;
            // The camera then stays where it is, whatever else changes.
            self.scene.camera = self.resolved.camera;
            self.settled = self.scene.clone();
        }
        Ok(())
    }

    /// Frames the volume anew, as seen `from` a direction or else as at first.
    pub fn reframe(&mut self, from: Option<[f64; 3]>) {
        let Camera { projection, fov_degrees, .. } = self.scene.camera;
        self.scene.camera = Camera { from, projection, fov_degrees, ..Camera::default() };
    }

    pub fn set_mode(&mut self, mode: Mode) {
        if self.resolved.mode != Some(mode) {
            if [Some(mode), self.resolved.mode].contains(&Some(Mode::Slice)) {
                self.reframe(None);
                // Each of the two has its own default.
                self.scene.camera.projection = None;
                self.scene.camera.fov_degrees = None;
            }
            self.scene.mode = Some(mode);
            // A scene that was saved in another mode has that mode's shading, and a surface shows nothing without.
            self.scene.shading = self.scene.shading.filter(|_| mode != Mode::Iso);
        }
    }

    /// The look of a field, to be changed.
    pub fn style(&mut self, channel: usize) -> &mut ChannelStyle {
        let drawn = self.scene.drawn_channels(self.source.known_statistics().len());
        let unlisted = self.scene.channels.len()..=channel;
        self.scene.channels.extend(unlisted.map(|channel| ChannelStyle {
            visible: Some(drawn.contains(&channel)),
            ..ChannelStyle::default()
        }));
        &mut self.scene.channels[channel]
    }

    pub fn request(&self) -> Request {
        let scene = Scene { key_frames: Vec::new(), ..self.resolved.clone() };
        let mut request = Request::new(scene, self.playback.step, self.size);
        request.accuracy = self.accuracy.clone();
        self.playback.apply_to(&mut request, self.source.info().steps);
        request
    }

    /// The scene from which `spt render` makes this picture with no other flag.
    pub fn to_save(&self) -> Scene {
        let mut scene = self.resolved.clone();
        scene.defaults = Defaults::new(self.playback.step, self.size, &self.accuracy);
        // A lone key at the start makes no movie, and would take the place of the camera.
        if scene.key_frames.iter().all(|key| key.frame == 0) {
            scene.key_frames.clear();
        }
        scene
    }
}
