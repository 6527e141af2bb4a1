//! What the user has chosen.

mod earlier;
mod slices;
mod views;

pub(crate) use earlier::Earlier;
pub(crate) use slices::{AXES, is_parallel};
pub(crate) use views::View;

use crate::ViewerOptions;
use crate::navigation::Navigator;
use crate::space::Space;
use eframe::egui::util::undoer::{Settings, Undoer};
use glam::DVec3;
use slices::Slices;
use spt_volume::core::BrickSource;
use spt_volume::render::live::{FixedLook, Playback, Request};
use spt_volume::render::{Camera, ChannelStyle, Defaults, Mode, RenderError};
use spt_volume::{Accuracy, Scene, Volume};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;
use views::{Settled, clear_own_modes, style_of};

/// The rate of a movie, and of its preview.
pub(crate) const FRAMES_A_SECOND: f64 = 24.0;

/// What a click in a picture does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tool {
    Crosshair,
    Ruler,
    /// As `Crosshair`, with handles on the clips.
    Clip,
}

/// What can be undone.
#[derive(Clone, PartialEq)]
struct Choices {
    scene: Scene,
    slices: Slices,
}

pub(crate) struct State {
    pub volume: Volume,
    /// Its bricks. The channels whose statistics are known can be chosen.
    pub source: Arc<FixedLook>,
    /// The 3D view, as the controls have it. What they have not touched is left out, so that it follows the mode.
    pub scene: Scene,
    /// What the slices change of that.
    pub slices: Slices,
    /// The scene of the active view, with every choice made.
    pub resolved: Scene,
    pub accuracy: Accuracy,
    pub playback: Playback,
    /// The view that the panel and the keys are about.
    pub active: View,
    /// Whether the other three are beside it.
    pub shows_all: bool,
    /// The axis of the slice that was active last.
    pub slice_axis: usize,
    /// The channel that is being edited.
    pub channel: usize,
    pub tool: Tool,
    /// The indices of the ruler's ends: none, the first, or both.
    pub ruler: Vec<DVec3>,
    pub shows_plot: bool,
    /// Whether a drag turns the camera where it stands.
    pub is_flying: bool,
    /// Whether the keys that are down went with Ctrl, which may be let go before them.
    pub is_in_shortcut: bool,
    /// When the flight through the key frames began, while it is being shown.
    pub preview_start: Option<Instant>,
    preview_frame: Option<usize>,
    /// The width and height of each view's picture.
    pub sizes: BTreeMap<View, [usize; 2]>,
    settled: BTreeMap<View, Settled>,
    last_valid: Choices,
    history: Undoer<Choices>,
}

impl State {
    pub fn new(volume: Volume, source: Arc<FixedLook>, options: &ViewerOptions) -> Result<Self, RenderError> {
        let mut state = Self {
            scene: Scene::default(),
            slices: Slices::default(),
            resolved: Scene::default(),
            accuracy: options.accuracy.clone(),
            playback: Playback::new(options.step.min(source.info().steps - 1)),
            active: View::Volume,
            shows_all: false,
            slice_axis: 2,
            channel: 0,
            tool: Tool::Crosshair,
            ruler: Vec::new(),
            shows_plot: false,
            is_flying: false,
            is_in_shortcut: false,
            preview_start: None,
            preview_frame: None,
            sizes: BTreeMap::new(),
            settled: BTreeMap::new(),
            last_valid: Choices { scene: Scene::default(), slices: Slices::default() },
            history: Undoer::with_settings(Settings { stable_time: 0.4, ..Settings::default() }),
            volume,
            source,
        };
        state.load(&options.scene)?;
        Ok(state)
    }

    /// Shows `scene` in place of all that was chosen, unless it does not fit the volume.
    pub fn load(&mut self, scene: &Scene) -> Result<(), RenderError> {
        let size = self.size_of(self.active);
        let mut scene = Scene { path: None, ..scene.clone() };
        let resolved = scene.resolve(&*self.source, size)?;
        scene.stretch = resolved.stretch;
        let is_slice =
            resolved.mode == Some(Mode::Slice) && resolved.channels.iter().all(|style| style.mode.is_none());
        scene.mode = resolved.mode;
        let camera = if is_slice { scene.camera } else { Camera::default() };
        let mut sliced = Scene { mode: Some(Mode::Slice), camera, key_frames: Vec::new(), ..scene.clone() };
        clear_own_modes(&mut sliced);
        let sliced = sliced.resolve(&*self.source, size)?;
        (self.slices, self.slice_axis) =
            Slices::of_scene(&scene, &sliced, &Space::new(self.source.info(), scene.stretch));
        self.active = if is_slice { View::Slice(self.slice_axis) } else { View::Volume };
        if is_slice {
            // A plane that is given by its normal may be seen from its other side.
            let has_normal = scene.slice.is_some_and(|plane| plane.normal.is_some());
            self.slices.cameras[self.slice_axis] = if has_normal { sliced.camera } else { scene.camera };
            clear_own_modes(&mut scene);
            scene.mode = Some(Mode::Composite);
            scene.camera = Camera::default();
            // A saved slice has no shading.
            scene.shading = scene.shading.filter(|&is_shaded| is_shaded);
        }
        self.channel =
            scene.drawn_channels(self.source.known_statistics().len()).first().copied().unwrap_or(0);
        self.scene = scene;
        self.resolved = resolved;
        self.settled.clear();
        self.last_valid = self.choices();
        Ok(())
    }

    fn choices(&self) -> Choices {
        Choices { scene: self.scene.clone(), slices: self.slices.clone() }
    }

    fn restore(&mut self, Choices { scene, slices }: Choices) {
        self.scene = scene;
        self.slices = slices;
    }

    pub fn space(&self) -> Space<'_> {
        Space::new(self.source.info(), self.scene.stretch)
    }

    /// The same from a clone of its `source`, so that the state can be changed meanwhile.
    pub fn space_of<'a>(&self, source: &'a FixedLook) -> Space<'a> {
        Space::new(source.info(), self.scene.stretch)
    }

    pub fn views(&self) -> Vec<View> {
        if self.shows_all { View::ALL.into() } else { vec![self.active] }
    }

    pub fn size_of(&self, view: View) -> [usize; 2] {
        self.sizes.get(&view).copied().unwrap_or([640, 480])
    }

    pub fn activate(&mut self, view: View) {
        self.active = view;
        if let View::Slice(axis) = view {
            self.slice_axis = axis;
        }
    }

    pub fn show_alone(&mut self, view: View) {
        self.shows_all = false;
        self.activate(view);
    }

    /// Works out what the controls have left out. Choices that are not valid are put back as they were.
    pub fn settle(&mut self) -> Result<(), RenderError> {
        let frame =
            self.preview_start.map(|start| (start.elapsed().as_secs_f64() * FRAMES_A_SECOND) as usize);
        let last_frame = self.scene.key_frames.last().map(|key| key.frame);
        self.preview_frame = frame.filter(|&frame| Some(frame) <= last_frame);
        self.preview_start = self.preview_start.filter(|_| self.preview_frame.is_some());
        self.preview_frame.into_iter().for_each(|frame| self.go_to_time_of(frame));

        let outcome = self.views().into_iter().try_for_each(|view| self.settle_view(view));
        match outcome {
            Ok(()) => self.last_valid = self.choices(),
            Err(_) => self.restore(self.last_valid.clone()),
        }
        if let Some(settled) = self.settled.get(&self.active) {
            self.resolved = settled.resolved.clone();
        }
        outcome
    }

    /// Goes to the step that the key frames give a movie's `frame`, if they give any.
    pub fn go_to_time_of(&mut self, frame: usize) {
        if let Some(time) = self.scene.time_at(frame) {
            self.playback.step = (time.round() as usize).min(self.source.info().steps - 1);
        }
    }

    /// Notes the choices once they have stayed for a moment. Returns whether that is still to come.
    pub fn remember(&mut self, seconds: f64) -> bool {
        self.history.feed_state(seconds, &self.choices());
        self.history.is_in_flux()
    }

    pub fn can_undo(&self) -> bool {
        self.history.has_undo(&self.choices())
    }

    pub fn can_redo(&self) -> bool {
        self.history.has_redo(&self.choices())
    }

    pub fn undo(&mut self) {
        if let Some(choices) = self.history.undo(&self.choices()).cloned() {
            self.restore(choices);
        }
    }

    pub fn redo(&mut self) {
        if let Some(choices) = self.history.redo(&self.choices()).cloned() {
            self.restore(choices);
        }
    }

    /// The scene that `view` last showed, with every choice made.
    pub fn resolved_of(&self, view: View) -> Option<&Scene> {
        self.settled.get(&view).map(|settled| &settled.resolved)
    }

    /// The camera with which `view` was last shown.
    pub fn navigator(&self, view: View) -> Option<Navigator> {
        Navigator::new(self.settled.get(&view)?.camera)
    }

    pub fn camera_mut(&mut self, view: View) -> &mut Camera {
        match view {
            View::Volume => &mut self.scene.camera,
            View::Slice(axis) => &mut self.slices.cameras[axis],
        }
    }

    /// Frames the volume anew in `view`, as seen `from` a direction or else as at first.
    pub fn reframe(&mut self, view: View, from: Option<[f64; 3]>) {
        let Camera { projection, fov_degrees, .. } = self.scene.camera;
        *self.camera_mut(view) = match view {
            View::Volume => Camera { from, projection, fov_degrees, ..Camera::default() },
            View::Slice(_) => Camera::default(),
        };
        if let Some(settled) = self.settled.get_mut(&view) {
            settled.is_reframed = true;
        }
    }

    pub fn reset_views(&mut self) {
        self.views().into_iter().for_each(|view| self.reframe(view, None));
    }

    /// Gives the 3D view a `mode`, and shows it.
    pub fn set_mode(&mut self, mode: Mode) {
        self.active = View::Volume;
        clear_own_modes(&mut self.scene);
        if self.scene.mode != Some(mode) {
            // Each mode has its own automatic camera.
            self.scene.camera = self.navigator(View::Volume).map_or(self.scene.camera, |own| own.camera());
            self.scene.mode = Some(mode);
            // A scene that was saved in another mode has that mode's shading, and a surface shows nothing without.
            self.scene.shading = self.scene.shading.filter(|_| mode != Mode::Iso);
        }
    }

    /// The look of a field, to be changed.
    pub fn style(&mut self, channel: usize) -> &mut ChannelStyle {
        style_of(&mut self.scene, channel)
    }

    pub fn drawn_channels(&self) -> Vec<usize> {
        self.scene.drawn_channels(self.source.info().channels.len())
    }

    /// The factor on the opacity of each channel that is drawn.
    pub fn opacities(&self) -> BTreeMap<usize, f64> {
        let factors = self.scene.opacity.iter().copied().cycle().chain(std::iter::repeat(1.0));
        self.drawn_channels().into_iter().zip(factors).collect()
    }

    /// The scene has one for each channel that is drawn, so they must be set again when those change.
    pub fn set_opacities(&mut self, factors: &BTreeMap<usize, f64>) {
        let factor = |channel| factors.get(&channel).copied().unwrap_or(1.0);
        self.scene.opacity = self.drawn_channels().into_iter().map(factor).collect();
        if self.scene.opacity.iter().all(|&factor| factor == 1.0) {
            self.scene.opacity.clear();
        }
    }

    pub fn request(&self, view: View) -> Option<Request> {
        let mut request =
            Request::new(self.resolved_of(view)?.clone(), self.playback.step, self.size_of(view));
        request.accuracy = self.accuracy.clone();
        self.playback.apply_to(&mut request, self.source.info().steps);
        Some(request)
    }

    /// The scene from which `spt render` makes the active view's picture with no other flag.
    pub fn to_save(&self) -> Result<Scene, RenderError> {
        let size = self.size_of(self.active);
        let mut scene = self.resolved.clone();
        // A lone key at the start makes no movie, and would take the place of the camera.
        if self.active == View::Volume && self.scene.key_frames.iter().any(|key| key.frame > 0) {
            scene = Scene { camera: scene.camera, ..self.flown_scene() }.resolve(&*self.source, size)?;
        }
        scene.data = self.volume.data_set().for_scene();
        scene.defaults = Defaults::new(self.playback.step, size, &self.accuracy);
        Ok(scene)
    }
}
