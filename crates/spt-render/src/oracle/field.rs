//! One channel at any point.

use crate::Interpolation;
use crate::backend::MIDWAY;
use crate::resolve::{ResolvedChannel, ResolvedScene};
use glam::DVec3;
use std::array::from_fn;

/// The voxels of a step, by the volume's channel and a z, y and x index.
pub(super) trait Voxels {
    /// The physical value, or NaN if it is missing.
    fn value(&self, channel: usize, index: [usize; 3]) -> f64;

    /// The ID, in a channel that is drawn as segments.
    fn id(&self, channel: usize, index: [usize; 3]) -> u64;
}

pub(super) struct Field<'a> {
    pub resolved: &'a ResolvedScene,
    pub channel: &'a ResolvedChannel,
    voxels: &'a dyn Voxels,
}

impl<'a> Field<'a> {
    /// One for each channel that is drawn.
    pub fn all(resolved: &'a ResolvedScene, voxels: &'a dyn Voxels) -> Vec<Self> {
        resolved.channels.iter().map(|channel| Self { resolved, channel, voxels }).collect()
    }

    /// Along x, y and z, the cell of a point of grid space and how far into it that is.
    fn cells(&self, point: DVec3) -> [(usize, f64); 3] {
        let grid = &self.resolved.grid;
        from_fn(|a| {
            let last = grid.shape[a] - 1;
            let below = match grid.places[a].is_empty() {
                true => point[a] as usize,
                false => grid.places[a].partition_point(|&place| place <= point[a]).saturating_sub(1),
            };
            let cell = below.min(last.saturating_sub(1));
            let [low, high] = [cell, cell + 1].map(|index| grid.place(a, index));
            (cell, if last == 0 { 0.0 } else { ((point[a] - low) / (high - low)).clamp(0.0, 1.0) })
        })
    }

    /// The z, y and x index of the voxel that is nearest to a point of grid space.
    pub fn nearest(&self, point: DVec3) -> [usize; 3] {
        let [x, y, z] =
            self.cells(point).map(|(cell, fraction)| cell + usize::from(fraction >= MIDWAY.into()));
        [z, y, x]
    }

    /// The z, y and x index of each voxel that has any weight at a point of grid space, and that weight.
    fn corners(&self, point: DVec3) -> impl Iterator<Item = ([usize; 3], f64)> {
        let cells = self.cells(point);
        let corner = move |corner: usize| {
            let up: [bool; 3] = from_fn(|a| corner >> a & 1 == 1);
            let weight: f64 = (0..3).map(|a| if up[a] { cells[a].1 } else { 1.0 - cells[a].1 }).product();
            ([2, 1, 0].map(|a| cells[a].0 + usize::from(up[a])), weight)
        };
        (0..8).map(corner).filter(|&(_, weight)| weight > 0.0)
    }

    /// The ID of a voxel, if this is a channel of segments and that one is drawn.
    fn segment(&self, index: [usize; 3]) -> Option<u64> {
        let palette = &self.channel.segments.as_ref()?.palette;
        Some(self.voxels.id(self.channel.channel, index)).filter(|&id| palette.code(id) != 0)
    }

    /// The ID of the voxel that is nearest to a point, if that is drawn.
    pub fn nearest_segment(&self, point: DVec3) -> Option<u64> {
        self.segment(self.nearest(point))
    }

    /// The ID of the voxel with the greatest weight at a point, among those that are drawn.
    pub fn segment_around(&self, point: DVec3) -> Option<u64> {
        if self.resolved.interpolation == Interpolation::Nearest {
            return self.nearest_segment(point);
        }
        let drawn = self.corners(point).filter_map(|(index, weight)| Some((self.segment(index)?, weight)));
        Some(drawn.reduce(|a, b| if b.1 > a.1 { b } else { a })?.0)
    }

    pub fn colour_of(&self, id: u64) -> DVec3 {
        let palette = self.channel.segments.as_ref().map(|segments| &segments.palette);
        palette.map_or(DVec3::ZERO, |palette| palette.colour(palette.code(id).into()).into())
    }

    /// The physical value at a point of grid space, unless it is missing. That of segments is their coverage.
    pub fn at(&self, point: DVec3) -> Option<f64> {
        let value = |index| match self.channel.segments {
            Some(_) => self.segment(index).is_some().into(),
            None => self.voxels.value(self.channel.channel, index).clamp(-1e307, 1e307),
        };
        let nearest = Some(value(self.nearest(point))).filter(|value| !value.is_nan());
        if nearest.is_none() || self.resolved.interpolation == Interpolation::Nearest {
            return nearest;
        }
        let mut sum = 0.0;
        let mut total = 0.0;
        for (index, weight) in self.corners(point) {
            let corner = value(index);
            if !corner.is_nan() {
                sum += weight * corner;
                total += weight;
            }
        }
        Some(sum / total)
    }

    /// The gradient in windows for a unit of grid space, at a `point` whose value is `centre`.
    pub fn gradient(&self, point: DVec3, centre: f64) -> DVec3 {
        let [low, high] = self.resolved.grid.bounds();
        let point = point.clamp(low, high);
        let (start, radius) = self.channel.transfer.window();
        // The gradient inside an infinite region is 0.
        let in_windows = |value: f64| ((value - start) / 2.0 / radius).clamp(-1e11, 1e11);
        DVec3::from_array(from_fn(|a| {
            let [(from, first), (to, second)] = [-1.0, 1.0].map(|side| {
                let beside = (point + DVec3::AXES[a] * side).clamp(low, high);
                self.at(beside).map_or((point[a], centre), |value| (beside[a], value))
            });
            let change = in_windows(second) - in_windows(first);
            if to > from { change / (to - from) } else { 0.0 }
        }))
    }
}
