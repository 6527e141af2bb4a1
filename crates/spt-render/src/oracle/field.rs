//! One channel at any point.

use crate::Interpolation;
use crate::backend::MIDWAY;
use crate::resolve::{ResolvedChannel, ResolvedScene};
use glam::DVec3;
use std::array::from_fn;

pub(super) struct Field<'a> {
    pub resolved: &'a ResolvedScene,
    pub channel: &'a ResolvedChannel,
    /// Gives the physical value of a channel of the volume at a z, y and x index, or NaN if it is missing.
    pub voxel: &'a dyn Fn(usize, [usize; 3]) -> f64,
}

impl<'a> Field<'a> {
    /// One for each channel that is drawn.
    pub fn all(resolved: &'a ResolvedScene, voxel: &'a dyn Fn(usize, [usize; 3]) -> f64) -> Vec<Self> {
        resolved.channels.iter().map(|channel| Self { resolved, channel, voxel }).collect()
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

    /// The physical value at a point of grid space, unless it is missing.
    pub fn at(&self, point: DVec3) -> Option<f64> {
        let value = |index| (self.voxel)(self.channel.channel, index).clamp(-1e307, 1e307);
        let nearest = Some(value(self.nearest(point))).filter(|value| !value.is_nan());
        if nearest.is_none() || self.resolved.interpolation == Interpolation::Nearest {
            return nearest;
        }
        let cells = self.cells(point);
        let voxel = |up: [bool; 3]| value([2, 1, 0].map(|a| cells[a].0 + usize::from(up[a])));
        let mut sum = 0.0;
        let mut total = 0.0;
        for up in (0..8).map(|corner| from_fn(|a| corner >> a & 1 == 1)) {
            let weight: f64 = (0..3).map(|a| if up[a] { cells[a].1 } else { 1.0 - cells[a].1 }).product();
            if weight > 0.0 && !voxel(up).is_nan() {
                sum += weight * voxel(up);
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
