//! Choosing how a picture of a tree is drawn, and drawing those that bricks do not suit.

use super::walker;
use spt_render::backend::{Caster, Job, Picture};
use spt_render::casting::Optics;
use spt_render::{FrameStats, RayPath, RenderError};
use wavetree::WaveTree;

/// Offers each picture to the GPU's caster if there is one. Of the rest, it follows curved rays through the
/// compressed pages, and straight ones if that spares decoding a mass of bricks that they would never reach.
pub(crate) struct TreeCaster {
    pub tree: WaveTree,
    pub gpu: Option<Box<dyn Caster>>,
}

impl Caster for TreeCaster {
    fn name(&self) -> &str {
        self.gpu.as_ref().map_or("CPU", |gpu| gpu.name())
    }

    fn leave_device(&mut self) {
        self.gpu = None;
    }

    fn cast(&mut self, job: &Job<'_>) -> Result<Option<(Picture, FrameStats)>, RenderError> {
        if let Some(gpu) = &mut self.gpu
            && let Some(drawn) = gpu.cast(job)?
        {
            return Ok(Some(drawn));
        }
        let Some(optics) = Optics::new(job)?.filter(|_| job.view.colour.is_some()) else { return Ok(None) };
        match job.path {
            Some(RayPath::Shader(_)) => {
                Err(RenderError::Scene("a `path` that is a shader needs the Vulkan back end".into()))
            }
            None if walker::suits_bricks(&self.tree, &optics, job.memory as f64)? => Ok(None),
            _ => Ok(Some(walker::draw(&self.tree, &optics)?)),
        }
    }
}
