//! From a volume's indices to the world, and to positions and lengths that people read. All is in x, y, z order.

use crate::panels::short;
use crate::state::AXES;
use glam::{DMat3, DVec3};
use spt_volume::core::units::length_factor;
use spt_volume::core::{Axis, Coordinates, VolumeInfo};
use spt_volume::render::Ruler;
use std::array::from_fn;

pub(crate) const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

#[derive(Clone, Copy)]
pub(crate) struct Space<'a> {
    info: &'a VolumeInfo,
    stretch: DVec3,
    /// From a change of the axes' coordinates to a move in the world.
    to_world: DMat3,
}

impl<'a> Space<'a> {
    pub fn new(info: &'a VolumeInfo, stretch: Option<[f64; 3]>) -> Self {
        let stretch = stretch.map_or(DVec3::ONE, DVec3::from);
        let signs = DVec3::from(from_fn(|a| if info.axes[2 - a].points_down { -1.0 } else { 1.0 }));
        let affine = DMat3::from_cols_array_2d(&from_fn(|column| info.affine.map(|row| row[column])));
        Self { info, stretch, to_world: DMat3::from_diagonal(stretch) * affine * DMat3::from_diagonal(signs) }
    }

    fn axis(&self, axis: usize) -> &'a Axis {
        &self.info.axes[2 - axis]
    }

    /// The index of the last voxel.
    pub fn last(&self) -> DVec3 {
        DVec3::from(from_fn(|a| (self.info.shape[2 - a] - 1) as f64))
    }

    /// The coordinate at an `index` that may lie between voxels.
    fn coordinate(&self, axis: usize, index: f64) -> f64 {
        let last = self.info.shape[2 - axis] - 1;
        let below = (index as usize).min(last);
        let [low, high] = [below, (below + 1).min(last)].map(|index| self.axis(axis).coordinates.at(index));
        low + (high - low) * (index - below as f64)
    }

    /// The inverse of that, inside the volume.
    fn index(&self, axis: usize, coordinate: f64) -> f64 {
        let last = self.info.shape[2 - axis] - 1;
        let at = |index| self.axis(axis).coordinates.at(index);
        let index = match &self.axis(axis).coordinates {
            _ if last == 0 => 0.0,
            Coordinates::Listed(list) => {
                let passed = list.partition_point(|own| (*own <= coordinate) == (at(0) < at(1)));
                let below = passed.clamp(1, last) - 1;
                below as f64 + (coordinate - at(below)) / (at(below + 1) - at(below))
            }
            _ => (coordinate - at(0)) / (at(1) - at(0)),
        };
        // Rounding errors must not take a plane off its layer of voxels.
        let index = if (index - index.round()).abs() < 1e-6 { index.round() } else { index };
        index.clamp(0.0, last as f64)
    }

    pub fn world(&self, index: DVec3) -> DVec3 {
        let moved = DVec3::from(from_fn(|a| self.coordinate(a, index[a]) - self.coordinate(a, 0.0)));
        self.stretch * DVec3::from(self.info.world_position([0; 3])) + self.to_world * moved
    }

    /// The place in the volume that is nearest to `point` along each axis.
    pub fn index_at(&self, point: DVec3) -> DVec3 {
        let moved = self.to_world.inverse() * (point - self.world(DVec3::ZERO));
        DVec3::from(from_fn(|a| self.index(a, self.coordinate(a, 0.0) + moved[a])))
    }

    pub fn direction(&self, axis: usize) -> DVec3 {
        self.to_world.col(axis).normalize()
    }

    /// Of the layers of voxels across `axis`.
    pub fn normal(&self, axis: usize) -> DVec3 {
        self.to_world.inverse().row(axis).normalize()
    }

    /// The mean world distance between the layers across `axis`, or along the finest axis if there is only one layer.
    pub fn spacing(&self, axis: usize) -> f64 {
        let mean = |a: usize| {
            let span = self.coordinate(a, self.last()[a]) - self.coordinate(a, 0.0);
            Some((span * self.to_world.col(a).length() / self.last()[a]).abs())
                .filter(|mean| mean.is_normal())
        };
        mean(axis).or((0..3).filter_map(mean).reduce(f64::min)).unwrap_or(1.0)
    }

    /// Such as `500 m`, as the picture's axes have it, if the volume has coordinates.
    pub fn position(&self, axis: usize, index: f64) -> Option<String> {
        let ruler = Ruler::new(self.info, AXES[axis]);
        let [low, high] = [index.floor(), index.ceil()].map(|index| ruler.at(index as usize));
        let is_known =
            self.axis(axis).coordinates != Coordinates::Index || self.info.affine != VolumeInfo::IDENTITY;
        is_known.then(|| with_units(low + (high - low) * index.fract(), ruler.units()))
    }

    /// Such as `x 3, y 0, z 13 (1.5 m, 0 m, 500 m)`.
    pub fn describe(&self, index: DVec3) -> String {
        let indices = [0, 1, 2].map(|a| format!("{} {}", AXIS_NAMES[a], short(index[a]))).join(", ");
        let positions: Vec<_> = (0..3).filter_map(|a| self.position(a, index[a])).collect();
        if positions.is_empty() { indices } else { format!("{indices} ({})", positions.join(", ")) }
    }

    /// The true length between two indices, or else the distance along each axis, if those cannot be added.
    pub fn distance(&self, from: DVec3, to: DVec3) -> String {
        let way = (self.world(to) - self.world(from)) / self.stretch;
        let units = |a: usize| match &self.axis(a).units[..] {
            "" if self.info.spacing(2 - a).is_none() && self.axis(a).coordinates == Coordinates::Index => {
                "voxels"
            }
            units => units,
        };
        let axes: Vec<_> = (0..3).filter(|&a| way[a].abs() > 1e-9 * way.length()).collect();
        let common = units(axes.first().copied().unwrap_or(0));
        let is_angle = common.to_lowercase().starts_with("degree");
        let factor = |a| length_factor(units(a), common).or((units(a) == common && !is_angle).then_some(1.0));
        match axes.iter().map(|&a| Some((way[a] * factor(a)?).powi(2))).sum::<Option<f64>>() {
            Some(square) => with_units(square.sqrt().abs(), common),
            None => axes.iter().map(|&a| with_units(way[a].abs(), units(a))).collect::<Vec<_>>().join(", "),
        }
    }
}

pub(crate) fn with_units(value: f64, units: &str) -> String {
    format!("{} {units}", short(value)).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Kilometres across, and uneven metres down.
    fn lake() -> VolumeInfo {
        let mut info = VolumeInfo::new(1, [4, 9, 9], spt_volume::core::SampleType::U8);
        for axis in &mut info.axes {
            axis.coordinates = Coordinates::Even { origin: 5.0, step: -0.1 };
            axis.units = "km".into();
        }
        info.axes[0].coordinates = Coordinates::Listed(vec![0.0, 10.0, 50.0, 400.0]);
        info.axes[0].units = "m".into();
        info.axes[0].points_down = true;
        info
    }

    #[test]
    fn indices_go_to_the_renderers_world_and_back() {
        let mut info = lake();
        info.affine = [[0.0, 2.0, 0.0, 7.0], [1.0, 0.0, 0.5, 0.0], [0.0, 0.0, 1.0, -3.0]];
        let space = Space::new(&info, Some([1.0, 2.0, 0.01]));
        let expected = DVec3::from(info.world_position([2, 8, 1])) * DVec3::new(1.0, 2.0, 0.01);
        assert!(space.world(DVec3::new(1.0, 8.0, 2.0)).abs_diff_eq(expected, 1e-9));
        let between = DVec3::new(0.25, 8.0, 2.5);
        assert!(space.index_at(space.world(between)).abs_diff_eq(between, 1e-9));
    }

    #[test]
    fn lengths_are_true_whatever_the_stretch_and_only_lengths_are_added() {
        let mut info = lake();
        let far = DVec3::new(3.0, 0.0, 3.0);
        assert_eq!(Space::new(&info, Some([1.0, 1.0, 40.0])).distance(DVec3::ZERO, far), "0.5 km");
        info.axes[0].units = "hPa".into();
        assert_eq!(Space::new(&info, None).distance(DVec3::ZERO, far), "0.3 km, 400 hPa");
    }
}
