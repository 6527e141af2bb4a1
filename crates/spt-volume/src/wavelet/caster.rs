//! Choosing how a picture of a tree is drawn, and drawing those that bricks do not suit.

use super::walker;
use spt_render::backend::{Caster, Job, Picture};
use spt_render::casting::Optics;
use spt_render::{FrameStats, RayPath, RenderError};
use wavetree::WaveTree;

/// Draws from the compressed pages what bricks do not suit: curved rays, and a mass of bricks that would not fit their
/// pool or that rays would never reach. A GPU does so if there is one, and also for every tree in the paper's mode.
pub(crate) struct TreeCaster {
    pub tree: WaveTree,
    #[cfg(feature = "gpu")]
    pub gpu: Option<spt_gpu::wavelet::WaveletCaster>,
}

impl TreeCaster {
    pub fn new(tree: WaveTree) -> Self {
        Self {
            tree,
            #[cfg(feature = "gpu")]
            gpu: None,
        }
    }
}

impl Caster for TreeCaster {
    fn name(&self) -> &str {
        #[cfg(feature = "gpu")]
        if let Some(gpu) = &self.gpu {
            return gpu.name();
        }
        "CPU"
    }

    #[cfg(feature = "gpu")]
    fn leave_device(&mut self) {
        self.gpu = None;
    }

    fn cast(&mut self, job: &Job<'_>) -> Result<Option<(Picture, FrameStats)>, RenderError> {
        #[cfg(feature = "gpu")]
        if let Some(gpu) = &mut self.gpu {
            // Pages that have been decoded once into bricks are marched about ten times as fast.
            let may_use_bricks =
                job.path.is_none() && self.tree.recipe().coding == wavetree::Coding::Adaptive;
            if let Some(optics) = Optics::new(job)?.filter(|_| may_use_bricks)
                && walker::bricks_fit(&self.tree, &optics, gpu.room_for_bricks(job.memory), job.memory)?
            {
                gpu.forget_pages();
                return Ok(None);
            }
            if let Some(drawn) = gpu.cast(job)? {
                return Ok(Some(drawn));
            }
        }
        let Some(optics) = Optics::new(job)?.filter(|_| job.view.colour.is_some()) else { return Ok(None) };
        match job.path {
            Some(RayPath::Shader(_)) => {
                Err(RenderError::Scene("a `path` that is a shader needs a GPU back end".into()))
            }
            // A window cannot wait for the CPU's rays.
            None if job.is_interactive || walker::suits_bricks(&self.tree, &optics, job.memory as f64)? => {
                Ok(None)
            }
            _ => Ok(Some(walker::draw(&self.tree, &optics)?)),
        }
    }
}
