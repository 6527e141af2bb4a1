//! Curved rays on the CPU, which read the compressed pages a voxel at a time.

use ndarray::ArrayViewMut3;
use rayon::prelude::*;
use spt_core::{ReadError, Region};
use spt_render::backend::{Caster, Job};
use spt_render::casting::Optics;
use spt_render::{FrameStats, RayPath, RenderError};
use std::array::from_fn;
use wavetree::{ColourRange, Sampler, WaveTree};

/// Offers each picture to the GPU's caster if there is one, and itself follows the paths that are left.
pub(crate) struct TreeCaster {
    pub tree: WaveTree,
    pub gpu: Option<Box<dyn Caster>>,
    /// The back end's.
    pub name: String,
}

/// What one thread remembers from sample to sample.
struct Walker<'a> {
    tree: &'a WaveTree,
    optics: &'a Optics<'a>,
    /// For each level, the steps ahead from which it is fine enough.
    unresolved_from: &'a [f32],
    sampler: Sampler<'a>,
    /// The last span's level and finest voxels, and whether it is transparent.
    span: (usize, Region, bool),
    /// The widest range of the coarse nodes that it has sampled.
    widest: u16,
}

impl Walker<'_> {
    fn sample(&mut self, [x, y, z]: [f64; 3], ahead: f32) -> Result<Option<[f32; 4]>, ReadError> {
        let level = self.unresolved_from[1..].iter().take_while(|&&from| from <= ahead).count();
        let (point, shape, scale) = ([z, y, x], self.tree.info().shape, self.tree.levels()[level].scale);
        // The finest voxels beneath the first and the last that the sample blends.
        let [first, last] = [-0.5, 0.5]
            .map(|side| from_fn(|a| ((point[a] + 0.5 + side * scale[a] as f64) as usize).min(shape[a] - 1)));
        let holds = |voxels: &Region, index: [usize; 3]| (0..3).all(|a| voxels.range(a).contains(&index[a]));
        if self.span.0 != level || !holds(&self.span.1, first) {
            let is_clear =
                |range: ColourRange| self.optics.is_clear(range.min.map(f32::from), range.max.map(f32::from));
            let span = self.sampler.cursor().span(level, first, is_clear)?;
            self.span = (level, span.voxels, span.is_skipped);
            let widths = (0..4).map(|c| span.range.max[c].saturating_sub(span.range.min[c]));
            self.widest = widths.filter(|_| level > 0).fold(self.widest, u16::max);
        }
        match (self.span.2 && holds(&self.span.1, last), self.optics.view.is_nearest) {
            (true, _) => Ok(None),
            (false, true) => self.sampler.nearest(level, point).map(Some),
            (false, false) => self.sampler.trilinear(level, point).map(Some),
        }
    }
}

impl Caster for TreeCaster {
    fn name(&self) -> &str {
        &self.name
    }

    fn cast(
        &mut self,
        job: &Job<'_>,
        mut image: ArrayViewMut3<'_, u8>,
    ) -> Result<Option<FrameStats>, RenderError> {
        if let Some(stats) =
            self.gpu.as_mut().map(|gpu| gpu.cast(job, image.view_mut())).transpose()?.flatten()
        {
            return Ok(Some(stats));
        }
        // Straight rays are far faster through decoded bricks.
        let Some(optics) = Optics::new(job)?.filter(|optics| optics.path.is_some()) else { return Ok(None) };
        if let Some(RayPath::Shader(_)) = job.path {
            return Err(RenderError::Scene("a `path` that is a shader needs the Vulkan back end".into()));
        }
        let (tree, before, width) = (&self.tree, self.tree.bytes_read(), job.view.size[0]);
        let from = |level: &wavetree::Level| optics.unresolved_from(from_fn(|a| level.scale[2 - a]));
        let unresolved_from = &Vec::from_iter(tree.levels().iter().map(from));
        let rows = image.as_slice_mut().expect("standard layout").par_chunks_mut(3 * width).enumerate();
        let widest = rows.map(|(row, pixels)| {
            let mut walker = Walker {
                tree,
                optics: &optics,
                unresolved_from,
                sampler: tree.sampler(),
                span: Default::default(),
                widest: 0,
            };
            for (column, pixel) in pixels.as_chunks_mut().0.iter_mut().enumerate() {
                *pixel = optics.trace([column, row], |point, ahead| walker.sample(point, ahead))?;
            }
            Ok::<_, ReadError>(walker.widest)
        });
        let widest = widest.try_reduce(|| 0, |a, b| Ok(a.max(b)))?;
        let mut stats = FrameStats::default();
        (stats.passes, stats.bytes_read, stats.error) =
            (1, tree.bytes_read() - before, Some(tree.max_error() + f64::from(widest)));
        Ok(Some(stats))
    }
}
