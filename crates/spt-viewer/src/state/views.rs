//! The views that can be shown, and the scene of each.

use super::{State, slices::AXES};
use spt_volume::Scene;
use spt_volume::core::BrickSource;
use spt_volume::render::{Annotations, Camera, ChannelStyle, Mode, Plane, RenderError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum View {
    Volume,
    /// Across this axis.
    Slice(usize),
}

impl View {
    /// As they are laid out, row by row.
    pub const ALL: [Self; 4] = [Self::Slice(2), Self::Slice(0), Self::Slice(1), Self::Volume];

    pub fn name(self) -> &'static str {
        match self {
            Self::Volume => "3D",
            Self::Slice(axis) => ["YZ", "XZ", "XY"][axis],
        }
    }
}

/// What a view was last asked to show, and what that came to.
pub(super) struct Settled {
    asked: Scene,
    size: [usize; 2],
    slab_radius: usize,
    /// The camera that `asked` came to. An automatic one stays so, whatever else changes, until the size does.
    pub camera: Camera,
    /// Whether that camera is to be chosen again.
    pub is_reframed: bool,
    pub resolved: Scene,
}

/// The look of a `channel` of `scene`, to be changed. Listing it changes nothing that is drawn.
pub(super) fn style_of(scene: &mut Scene, channel: usize) -> &mut ChannelStyle {
    let drawn = scene.drawn_channels(channel + 1);
    let unlisted = scene.channels.len()..=channel;
    let style = |channel| ChannelStyle { visible: Some(drawn.contains(&channel)), ..ChannelStyle::default() };
    scene.channels.extend(unlisted.map(style));
    &mut scene.channels[channel]
}

/// Makes every channel follow the scene's mode.
pub(super) fn clear_own_modes(scene: &mut Scene) {
    scene.channels.iter_mut().for_each(|style| style.mode = None);
}

impl State {
    fn scene_of(&self, view: View) -> Result<Scene, RenderError> {
        let View::Slice(axis) = view else { return self.scene_in_3d() };
        let mut scene = Scene {
            mode: Some(Mode::Slice),
            slice: Some(self.slices.plane(axis, &self.space())),
            camera: self.slices.cameras[axis],
            key_frames: Vec::new(),
            ..self.scene.clone()
        };
        clear_own_modes(&mut scene);
        if self.shows_all {
            // The three share their colours, so one bar serves them.
            let Annotations { colour_bar, scale_bar, cut, .. } = scene.annotations;
            scene.annotations =
                Annotations { colour_bar: colour_bar && axis == 2, scale_bar, cut, ..Annotations::default() };
        }
        Ok(scene)
    }

    fn scene_in_3d(&self) -> Result<Scene, RenderError> {
        let scene = self.flown_scene();
        match self.preview_frame {
            Some(frame) => scene.at_frame(frame, &*self.source, self.size_of(View::Volume)),
            None => Ok(Scene { key_frames: Vec::new(), ..scene }),
        }
    }

    /// The scene of the 3D view, with its key frames.
    pub(super) fn flown_scene(&self) -> Scene {
        let slice = self.has_slice_in_3d().then(|| self.slices.plane(self.slice_axis, &self.space()));
        Scene { slice, ..self.scene.clone() }
    }

    /// Whether any layer of the 3D view is drawn on a plane.
    pub fn has_slice_in_3d(&self) -> bool {
        let mode = |channel| {
            self.scene.channels.get(channel).and_then(|style: &ChannelStyle| style.mode).or(self.scene.mode)
        };
        self.drawn_channels().into_iter().any(|channel| mode(channel) == Some(Mode::Slice))
    }

    /// Works out what the scene of `view` leaves out, unless that is known.
    pub(super) fn settle_view(&mut self, view: View) -> Result<(), RenderError> {
        let asked = self.scene_of(view)?;
        let size = self.size_of(view);
        let slab_radius = if view == View::Volume { 0 } else { self.slices.slab_radius };
        let last = self.settled.get(&view).filter(|last| last.size == size && !last.is_reframed);
        if last.is_some_and(|last| last.asked == asked && last.slab_radius == slab_radius) {
            return Ok(());
        }
        let has_camera =
            |last: &&Settled| last.asked.camera == asked.camera && last.asked.stretch == asked.stretch;
        let mut scene = Scene {
            camera: last.filter(has_camera).map_or(asked.camera, |last| last.camera),
            ..asked.clone()
        };
        let source = &*self.source;
        if let View::Slice(axis) = view {
            scene.camera = self.slices.following(axis, scene.camera, &self.space());
        }

        // A drag changes only the camera, and must not wait for the colours to be chosen again.
        let has_look = |last: &&Settled| {
            let follows_camera = asked.clip.sphere.is_some_and(|sphere| sphere.centre.is_none());
            let is_same = Scene { camera: asked.camera, ..last.asked.clone() } == asked;
            is_same && asked.camera.eye.is_some() && !follows_camera && slab_radius + last.slab_radius == 0
        };
        let mut resolved = match last.filter(has_look) {
            Some(last) => {
                let annotations = scene.annotations.clone();
                Scene { camera: scene.camera, annotations, ..last.resolved.clone() }.resolve(source, size)?
            }
            None => scene.resolve(source, size)?,
        };
        let camera = resolved.camera;
        match view {
            View::Slice(axis) if slab_radius > 0 => {
                scene.camera = camera;
                self.slices.thicken(axis, &mut scene, &self.space());
                // IDs have no maximum, so segments stay on the plane.
                let channels = 0..source.info().channels.len();
                for channel in channels.filter(|&channel| asked.draws_as_segments(source.info(), channel)) {
                    style_of(&mut scene, channel).mode = Some(Mode::Slice);
                }
                resolved = scene.resolve(source, size)?;
            }
            View::Slice(_) if self.shows_all && last.filter(has_look).is_none() => {
                // A slice's automatic colours suit its own values. An upright one has those of every height.
                let slice = Some(Plane { axis: Some(AXES[1]), ..Plane::default() });
                resolved.channels =
                    Scene { slice, camera: Camera::default(), ..scene }.resolve(source, size)?.channels;
            }
            _ => {}
        }
        self.settled.insert(view, Settled { asked, size, slab_radius, camera, is_reframed: false, resolved });
        Ok(())
    }
}
