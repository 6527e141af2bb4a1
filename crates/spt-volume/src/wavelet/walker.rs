//! Samples along rays, read from the compressed pages a voxel at a time.

use spt_core::{ReadError, Region};
use spt_render::casting::Optics;
use std::array::from_fn;
use wavetree::{ColourRange, Sampler, WaveTree};

/// What one thread remembers from sample to sample. Points are in grid space, and distances ahead in steps.
pub(super) struct Walker<'a> {
    tree: &'a WaveTree,
    optics: &'a Optics<'a>,
    /// For each level but the finest, the distance from which it is fine enough.
    unresolved_from: Vec<f32>,
    sampler: Sampler<'a>,
    /// The last span's level and finest voxels, and whether it is transparent.
    span: (usize, Region, bool),
    /// The widest range of the coarse nodes that it has sampled.
    pub widest: u16,
}

impl<'a> Walker<'a> {
    pub fn new(tree: &'a WaveTree, optics: &'a Optics<'a>) -> Self {
        let from = |level: &wavetree::Level| optics.unresolved_from(from_fn(|a| level.scale[2 - a]));
        let unresolved_from = tree.levels()[1..].iter().map(from).collect();
        Self { tree, optics, unresolved_from, sampler: tree.sampler(), span: Default::default(), widest: 0 }
    }

    /// The level for a sample, unless the index shows it to be transparent.
    pub fn level_at(&mut self, point: [f64; 3], ahead: f32) -> Result<Option<usize>, ReadError> {
        let level = self.unresolved_from.iter().take_while(|&&from| from <= ahead).count();
        let (shape, scale) = (self.tree.info().shape, self.tree.levels()[level].scale);
        // The finest voxels beneath the first and the last that the sample blends.
        let [first, last] = [-0.5, 0.5].map(|side| {
            from_fn(|a| ((point[2 - a] + 0.5 + side * scale[a] as f64) as u32 as usize).min(shape[a] - 1))
        });
        let holds = |voxels: &Region, index: [usize; 3]| (0..3).all(|a| voxels.range(a).contains(&index[a]));
        if self.span.0 != level || !holds(&self.span.1, first) {
            let is_clear =
                |range: ColourRange| self.optics.is_clear(range.min.map(f32::from), range.max.map(f32::from));
            let span = self.sampler.cursor().span(level, first, is_clear)?;
            self.span = (level, span.voxels, span.is_skipped);
            let widths = (0..4).map(|c| span.range.max[c].saturating_sub(span.range.min[c]));
            self.widest = widths.filter(|_| level > 0).fold(self.widest, u16::max);
        }
        Ok((!self.span.2 || !holds(&self.span.1, last)).then_some(level))
    }

    /// The colour of a sample, unless the index shows it to be transparent.
    pub fn sample(&mut self, point @ [x, y, z]: [f64; 3], ahead: f32) -> Result<Option<[f32; 4]>, ReadError> {
        let Some(level) = self.level_at(point, ahead)? else { return Ok(None) };
        match self.optics.view.is_nearest {
            true => self.sampler.nearest(level, [z, y, x]).map(Some),
            false => self.sampler.trilinear(level, [z, y, x]).map(Some),
        }
    }
}
