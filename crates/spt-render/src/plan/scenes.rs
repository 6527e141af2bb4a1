//! The stages before the cuts, with what they keep from frame to frame.

use super::detail::DetailChooser;
use super::prepared::PreparedScene;
use super::view_test::Detail;
use crate::resolve::{ResolvedScene, SceneCache};
use crate::{Accuracy, RenderError, Scene};
use spt_core::BrickSource;
use std::sync::Arc;

/// Prepares the scenes of one volume.
#[derive(Default)]
pub(crate) struct Scenes {
    resolved: SceneCache,
    last: Option<Arc<PreparedScene>>,
    details: DetailChooser,
}

impl Scenes {
    /// As [`ResolvedScene::new`].
    pub fn resolve(
        &mut self,
        scene: &Scene,
        source: &dyn BrickSource,
        size: [usize; 2],
    ) -> Result<ResolvedScene, RenderError> {
        self.resolved.get(scene, source, size)
    }

    pub fn prepare(&mut self, resolved: ResolvedScene, source: &dyn BrickSource) -> Arc<PreparedScene> {
        let prepared = PreparedScene::new(resolved, source.octree(), self.last.as_ref());
        self.last.insert(prepared).clone()
    }

    /// Chooses the detail of a whole picture of `step`, so that drawing it in bands does not change that.
    pub fn detail(
        &mut self,
        scene: &Arc<PreparedScene>,
        source: &dyn BrickSource,
        accuracy: &Accuracy,
        step: usize,
    ) -> Result<Detail, RenderError> {
        source.info().check_request(step, 0, source.info().region())?;
        Ok(self.details.choose(source, scene, accuracy, step)?)
    }
}
