//! Colours between voxels.

use crate::{Cursor, WaveTree};
use spt_core::ReadError;
use std::array::from_fn;

/// Reads colours at points that lie near each other, as those along a path do.
///
/// Points are in the finest voxels, in z, y, x order, on every level. Outside the volume its surface carries on.
pub struct Sampler<'a> {
    /// A point's eight corners lie in as many groups of 2³ voxels, each of another parity. With a cursor for each
    /// parity, a group is decoded once however the path winds through it.
    cursors: Box<[Cursor<'a>; 8]>,
}

impl WaveTree {
    /// A sampler that has read nothing yet.
    pub fn sampler(&self) -> Sampler<'_> {
        Sampler { cursors: Box::new(from_fn(|_| self.cursor())) }
    }
}

impl<'a> Sampler<'a> {
    /// One of its cursors, as for finding a [`Span`](crate::Span).
    pub fn cursor(&mut self) -> &mut Cursor<'a> {
        &mut self.cursors[0]
    }

    /// `point` among the voxels of `level`.
    fn locate(&self, level: usize, point: [f64; 3]) -> Result<[f64; 3], ReadError> {
        let tree = self.cursors[0].tree;
        let Some(grid) = tree.levels().get(level) else {
            return tree.check_voxel(level, [0; 3]).map(|()| point);
        };
        Ok(from_fn(|a| {
            ((point[a] + 0.5) / grid.scale[a] as f64 - 0.5).max(0.0).min((grid.shape[a] - 1) as f64)
        }))
    }

    /// The voxel of `level` that is nearest to `point`.
    ///
    /// # Errors
    /// If there is no such level, or a page cannot be read.
    pub fn nearest(&mut self, level: usize, point: [f64; 3]) -> Result<[f32; 4], ReadError> {
        let index = self.locate(level, point)?.map(|place| (place + 0.5) as usize);
        Ok(self.cursors[0].voxel(level, index)?.map(f32::from))
    }

    /// The trilinear blend of the voxels of `level` around `point`.
    ///
    /// # Errors
    /// As [`Sampler::nearest`].
    pub fn trilinear(&mut self, level: usize, point: [f64; 3]) -> Result<[f32; 4], ReadError> {
        let place = self.locate(level, point)?;
        let mut blend = [0.0; 4];
        let below = place.map(|place| place as u32);
        let weights: [_; 3] =
            from_fn(|a| (place[a] - f64::from(below[a])) as f32).map(|part| [1.0 - part, part]);
        for corner in (0..8).map(|corner| [corner >> 2, corner >> 1 & 1, corner & 1]) {
            let weight = weights[0][corner[0]] * weights[1][corner[1]] * weights[2][corner[2]];
            if weight > 0.0 {
                let index: [usize; 3] = from_fn(|a| below[a] as usize + corner[a]);
                let parity = index.iter().fold(0, |parity, i| parity << 1 | i >> 1 & 1);
                let colour = self.cursors[parity].voxel(level, index)?;
                blend = from_fn(|c| blend[c] + weight * f32::from(colour[c]));
            }
        }
        Ok(blend)
    }
}
