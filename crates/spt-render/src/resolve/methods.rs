//! The methods of a [`Scene`] that need its volume.

use super::{ResolvedScene, automatic};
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
            // The orbit stays apart, since it says which way and how often the camera goes round.
            let camera = key.camera.or(self.camera);
            let unturned = Camera { orbit_degrees: camera.orbit_degrees.map(|_| 0.0), ..camera };
            let made = self.camera_as(unturned, source, size)?;
            Ok(KeyFrame { camera: Camera { orbit_degrees: camera.orbit_degrees, ..made }, ..*key })
        };
        let key_frames = self.key_frames.iter().map(whole).collect::<Result<_, RenderError>>()?;
        let mut resolved = ResolvedScene::new(self, source, size)?.to_scene(source.info());
        if !self.key_frames.is_empty() {
            // These follow the camera from frame to frame.
            resolved.clip.sphere = self.clip.sphere;
            resolved.annotations.scale_bar = self.annotations.scale_bar;
        }
        Ok(Self { key_frames, defaults: self.defaults.clone(), ..resolved })
    }

    fn camera_as(
        &self,
        camera: Camera,
        source: &dyn BrickSource,
        size: [usize; 2],
    ) -> Result<Camera, RenderError> {
        Ok(ResolvedScene::new(&Self { camera, ..self.clone() }, source, size)?.pose.camera)
    }

    /// This scene with the camera where its key frames put it at one `frame` of a movie.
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
        // The way between two keys depends on those to each side, and on the first for its pole.
        let next = self.key_frames.partition_point(|key| key.frame <= frame);
        let near = self
            .key_frames
            .iter()
            .enumerate()
            .filter(|(index, _)| *index == 0 || (next.saturating_sub(2)..next + 2).contains(index));
        let made = |(_, key): (usize, &KeyFrame)| {
            let camera = key.camera.or(self.camera);
            let orbit_degrees = camera.orbit_degrees.unwrap_or(0.0);
            Ok(Key { frame: key.frame, camera: self.camera_as(camera, source, size)?, orbit_degrees })
        };
        let keys = near.map(made).collect::<Result<Vec<_>, RenderError>>()?;
        let camera = if keys.is_empty() { self.camera } else { between(&keys, frame) };
        // The camera now has a place, which is in the world as it was stretched.
        let stretch = automatic::stretch(self, source.info());
        Ok(Self { camera, stretch, key_frames: Vec::new(), ..self.clone() })
    }
}
