//! The methods of a [`Scene`] that need its volume.

use super::{ResolvedScene, animation, automatic};
use crate::camera::{Key, between};
use crate::scene::check;
use crate::{Camera, KeyFrame, RenderError, Scene};
use spt_core::BrickSource;

impl Scene {
    /// This scene with every choice made for a picture of `source`, `size` pixels wide and high.
    ///
    /// # Errors
    /// If the scene is not valid or does not fit the volume, or the volume's statistics cannot be read.
    pub fn resolve(&self, source: &dyn BrickSource, size: [usize; 2]) -> Result<Self, RenderError> {
        let whole = |key: &KeyFrame| {
            if !key.has_camera() {
                return Ok(key.clone());
            }
            // The orbit stays apart, since it says which way and how often the camera goes round.
            let camera = key.camera.or(self.camera);
            let unturned = Camera { orbit_degrees: camera.orbit_degrees.map(|_| 0.0), ..camera };
            let made = self.camera_as(unturned, source, size)?;
            Ok(KeyFrame { camera: Camera { orbit_degrees: camera.orbit_degrees, ..made }, ..key.clone() })
        };
        let key_frames = self.key_frames.iter().map(whole).collect::<Result<_, RenderError>>()?;
        // The factors stay apart from the opacities, since key frames may replace them.
        let unscaled = Self { opacity: Vec::new(), ..self.clone() };
        let mut resolved = ResolvedScene::new(&unscaled, source, size)?.to_scene(source.info());
        if !self.key_frames.is_empty() {
            // These follow the camera from frame to frame.
            resolved.clip.sphere = self.clip.sphere;
            resolved.annotations.scale_bar = self.annotations.scale_bar;
        }
        Ok(Self { key_frames, opacity: self.opacity.clone(), defaults: self.defaults.clone(), ..resolved })
    }

    fn camera_as(
        &self,
        camera: Camera,
        source: &dyn BrickSource,
        size: [usize; 2],
    ) -> Result<Camera, RenderError> {
        Ok(ResolvedScene::new(&Self { camera, ..self.clone() }, source, size)?.pose.camera)
    }

    /// This scene as its key frames have it at one `frame` of a movie. [`Scene::time_at`] gives the step.
    ///
    /// # Errors
    /// As [`Scene::resolve`].
    pub fn at_frame(
        &self,
        frame: usize,
        source: &dyn BrickSource,
        size: [usize; 2],
    ) -> Result<Self, RenderError> {
        check::scene(self).map_err(RenderError::Scene)?;
        let info = source.info();
        let clip = animation::clip_at(self, frame, info).map_err(RenderError::Scene)?;
        let slice = animation::slice_at(self, frame, info).map_err(RenderError::Scene)?;
        let opacity = animation::opacity_at(self, frame).map_err(RenderError::Scene)?;
        let camera = match self.camera_at(frame, source, size)? {
            Some(camera) => camera,
            // An automatic camera would follow the clips.
            None if clip.is_some() => self.camera_as(self.camera, source, size)?,
            None => self.camera,
        };
        // Automatic colours would follow the slice.
        let look = if slice.is_some() { &self.resolve(source, size)? } else { self };
        Ok(Self {
            camera,
            // The camera may now have a place, which is in the world as it was stretched.
            stretch: automatic::stretch(self, info),
            clip: clip.unwrap_or(self.clip),
            slice: slice.or(self.slice),
            opacity: opacity.unwrap_or_else(|| self.opacity.clone()),
            key_frames: Vec::new(),
            ..look.clone()
        })
    }

    /// The camera at `frame`, if key frames move it.
    fn camera_at(
        &self,
        frame: usize,
        source: &dyn BrickSource,
        size: [usize; 2],
    ) -> Result<Option<Camera>, RenderError> {
        let with_cameras: Vec<_> = self.key_frames.iter().filter(|key| key.has_camera()).collect();
        // The way between two keys depends on those to each side, and on the first for its pole.
        let next = with_cameras.partition_point(|key| key.frame <= frame);
        let near = with_cameras
            .into_iter()
            .enumerate()
            .filter(|(index, _)| *index == 0 || (next.saturating_sub(2)..next + 2).contains(index));
        let made = |(_, key): (usize, &KeyFrame)| {
            let camera = key.camera.or(self.camera);
            let orbit_degrees = camera.orbit_degrees.unwrap_or(0.0);
            Ok(Key { frame: key.frame, camera: self.camera_as(camera, source, size)?, orbit_degrees })
        };
        let keys = near.map(made).collect::<Result<Vec<_>, RenderError>>()?;
        Ok((!keys.is_empty()).then(|| between(&keys, frame)))
    }
}
