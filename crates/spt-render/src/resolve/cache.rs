//! Spares the frames of a movie from making the same automatic choices again.

use super::ResolvedScene;
use crate::{Camera, RenderError, Scene};
use spt_core::BrickSource;

/// The last scene of one volume at one size, and what it resolved to.
#[derive(Default)]
pub(crate) struct SceneCache(Option<(Scene, ResolvedScene)>);

impl SceneCache {
    /// As [`ResolvedScene::new`]. How far an orbit has come bears on nothing but the camera.
    pub fn get(
        &mut self,
        scene: &Scene,
        source: &dyn BrickSource,
        size: [usize; 2],
    ) -> Result<ResolvedScene, RenderError> {
        let camera = Camera { orbit_degrees: None, ..scene.camera };
        let unturned = Scene { camera, ..scene.clone() };
        if let Some((_, last)) = self.0.as_ref().filter(|(last, _)| *last == unturned) {
            let mut resolved = last.clone();
            return resolved.aim(&scene.camera, size).map(|()| resolved);
        }
        let resolved = ResolvedScene::new(scene, source, size)?;
        self.0 = Some((unturned, resolved.clone()));
        Ok(resolved)
    }
}
