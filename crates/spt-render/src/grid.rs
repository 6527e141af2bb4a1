//! Where a volume's samples lie in the world.
//!
//! *Grid space* is an affine image of the world, so rays are straight in it, and its axes are the volume's in x, y, z
//! order. Along an even axis it is the voxel index. Along an uneven one it runs from 0 to n - 1 too, in proportion
//! to the coordinates.

use crate::{Axis, Ruler};
use glam::{DAffine3, DMat3, DVec3, DVec4};
use spt_core::units::length_factor;
use spt_core::{Coordinates, Region, VolumeInfo};
use std::array::from_fn;

/// The least height that an automatic stretch gives a volume, as a fraction of its width.
const LEAST_HEIGHT: f64 = 0.125;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grid {
    /// Samples along x, y and z.
    pub shape: [usize; 3],
    /// For each uneven axis, the place of every sample; empty for an even one.
    pub places: [Vec<f64>; 3],
    pub to_world: DAffine3,
    pub from_world: DAffine3,
    stretch: DVec3,
    /// The [`Ruler`]'s coordinates of each axis's first and last sample.
    ends: [[f64; 2]; 3],
}

impl Grid {
    pub fn new(info: &VolumeInfo, stretch: Option<[f64; 3]>) -> Result<Self, String> {
        let shape: [usize; 3] = from_fn(|a| info.shape[2 - a]);
        let coordinates = |a: usize| &info.axes[2 - a].coordinates;
        let mean_step = |a: usize| match shape[a] - 1 {
            0 => coordinates(a).spacing(),
            cells => Some((coordinates(a).at(cells) - coordinates(a).at(0)) / cells as f64),
        };
        let finest = (0..3).filter_map(mean_step).map(f64::abs).reduce(f64::min).unwrap_or(1.0);
        let steps = DVec3::from_array(from_fn(|a| mean_step(a).unwrap_or(finest)));
        let places = from_fn(|a| match coordinates(a) {
            listed @ Coordinates::Listed(list) if list.len() > 2 && listed.spacing().is_none() => {
                list.iter().map(|place| (place - list[0]) / steps[a]).collect()
            }
            _ => Vec::new(),
        });
        let signs = DVec3::from_array(from_fn(|a| if info.axes[2 - a].points_down { -1.0 } else { 1.0 }));
        let affine = DMat3::from_cols_array_2d(&from_fn(|column| info.affine.map(|row| row[column])));
        let stretch = stretch.map_or_else(|| automatic_stretch(info, shape, steps.abs()), DVec3::from);
        let to_world = DAffine3::from_mat3_translation(
            DMat3::from_diagonal(stretch) * affine * DMat3::from_diagonal(signs * steps),
            stretch * DVec3::from(info.world_position([0; 3])),
        );
        let ends = [Axis::X, Axis::Y, Axis::Z].map(|axis| Ruler::new(info, axis).ends());
        let grid = Self { shape, places, to_world, from_world: to_world.inverse(), stretch, ends };
        match grid.from_world.is_finite() && grid.diameter().is_normal() {
            true => Ok(grid),
            false => {
                Err("with its spacing and `stretch`, the volume is too large or too small to draw".into())
            }
        }
    }

    pub fn stretch(&self) -> [f64; 3] {
        self.stretch.into()
    }

    /// The place in grid space of sample `index` along `axis`.
    pub fn place(&self, axis: usize, index: usize) -> f64 {
        self.places[axis].get(index).copied().unwrap_or(index as f64)
    }

    /// The physical coordinate of a `place` in grid space along `axis`.
    pub fn coordinate(&self, axis: usize, place: f64) -> f64 {
        let [first, last] = self.ends[axis];
        first + (last - first) * place / (self.shape[axis] - 1).max(1) as f64
    }

    /// Undoes [`Grid::coordinate`].
    pub fn place_of(&self, axis: usize, coordinate: f64) -> f64 {
        crate::Scale::Linear.fraction(self.ends[axis], coordinate) * (self.shape[axis] - 1) as f64
    }

    /// As [`Grid::place_of`], unless the `coordinate` is outside the volume.
    pub fn place_inside(&self, axis: usize, coordinate: f64) -> Result<f64, String> {
        let [first, last] = self.ends[axis];
        let place = self.place_of(axis, coordinate).clamp(0.0, (self.shape[axis] - 1) as f64);
        // Coordinates that were kept as `f32` are not quite round.
        match (self.coordinate(axis, place) - coordinate).abs() <= 1e-6 * coordinate.abs() {
            false if !(first.min(last)..=first.max(last)).contains(&coordinate) => Err(format!(
                "a plane's `coordinate` is {coordinate}, but {} runs from {first} to {last}",
                ["x", "y", "z"][axis]
            )),
            _ => Ok(place),
        }
    }

    /// The lowest and highest corner of a box of voxels. An axis with one sample is a voxel thick.
    pub fn extent(&self, voxels: Region) -> [DVec3; 2] {
        let margin = DVec3::from_array(self.shape.map(|n| if n == 1 { 0.5 } else { 0.0 }));
        [
            DVec3::from_array(from_fn(|a| self.place(a, voxels.start[2 - a]))) - margin,
            DVec3::from_array(from_fn(|a| self.place(a, voxels.end[2 - a] - 1))) + margin,
        ]
    }

    /// The extent of the whole volume.
    pub fn bounds(&self) -> [DVec3; 2] {
        self.extent(Region::whole(from_fn(|a| self.shape[2 - a])))
    }

    /// The world corners of a box in grid space. Bit `a` of a corner's index is set if it is high along that axis.
    pub fn world_corners(&self, bounds: [DVec3; 2]) -> [DVec3; 8] {
        from_fn(|i| self.to_world.transform_point3(DVec3::from_array(from_fn(|a| bounds[i >> a & 1][a]))))
    }

    /// The plane through a world point with a world normal, in grid space. It gives distances in the world.
    pub fn plane(&self, [point, normal]: [DVec3; 2]) -> DVec4 {
        (self.to_world.matrix3.transpose() * normal).extend(normal.dot(self.to_world.translation - point))
    }

    /// As [`Grid::plane`], for a back end. It gives distances in grid space.
    pub fn unit_plane(&self, [point, normal]: [DVec3; 2]) -> [f32; 4] {
        let plane = self.plane([point, normal.normalize()]);
        (plane / plane.truncate().length())
            .clamp(DVec4::splat(-1e15), DVec4::splat(1e15))
            .as_vec4()
            .to_array()
    }

    /// The volume's centre in the world.
    pub fn centre(&self) -> DVec3 {
        let [low, high] = self.bounds();
        self.to_world.transform_point3(low.midpoint(high))
    }

    /// The volume's longest diagonal in the world.
    pub fn diameter(&self) -> f64 {
        let corners = self.world_corners(self.bounds());
        (0..4).map(|i| corners[i].distance(corners[7 - i])).fold(0.0, f64::max)
    }

    /// About the average length of a line through the volume: four times its volume over its surface.
    pub fn mean_chord(&self) -> f64 {
        let [low, high] = self.bounds();
        2.0 / ((high - low) * self.edges()).recip().element_sum()
    }

    /// The world length of one unit of grid space along each axis.
    pub fn edges(&self) -> DVec3 {
        DVec3::from_array(from_fn(|a| self.to_world.matrix3.col(a).length()))
    }

    pub fn shortest_edge(&self) -> f64 {
        self.edges().min_element()
    }

    /// The edge of a cube as large as an average voxel.
    pub fn voxel_edge(&self) -> f64 {
        self.edges().to_array().map(f64::cbrt).iter().product()
    }

    /// The most that a move of one world unit changes each coordinate of grid space.
    pub fn rates(&self) -> DVec3 {
        DVec3::from_array(from_fn(|a| self.from_world.matrix3.row(a).length()))
    }

    /// The world direction in which `axis` alone grows fastest.
    pub fn normal(&self, axis: usize) -> DVec3 {
        self.from_world.matrix3.row(axis).normalize()
    }

    /// The axis along which the volume is a single slice, if there is one.
    pub fn flat_axis(&self) -> Option<usize> {
        self.shape.iter().rposition(|&n| n == 1)
    }
}

/// Brings lengths to the units of x. Along an axis that cannot be compared with x, because it measures something
/// else or only one of the two has a spacing, it makes voxels about cubic.
fn automatic_stretch(info: &VolumeInfo, shape: [usize; 3], steps: DVec3) -> DVec3 {
    let units = |a: usize| {
        let units = info.axes[2 - a].units.to_lowercase();
        if units.starts_with("degree") { "degree".into() } else { units }
    };
    let is_spaced = |a: usize| info.axes[2 - a].coordinates != Coordinates::Index;
    let only_mirrors = |row: usize| (0..3).all(|a| info.affine[row][a].abs() == f64::from(a == row));
    if !(0..3).all(only_mirrors) {
        return DVec3::ONE;
    }
    let true_factor = |a: usize| match shape[a] == 1 || shape[0] == 1 || is_spaced(a) == is_spaced(0) {
        true => length_factor(&info.axes[2 - a].units, &info.axes[2].units)
            .or((units(a) == units(0)).then_some(1.0)),
        false => None,
    };
    let differs = |a: usize| true_factor(a).is_none();
    let mut stretch = DVec3::from_array(from_fn(|a| true_factor(a).unwrap_or(steps.x / steps[a])));
    let extent = stretch * steps * DVec3::from_array(shape.map(|n| n as f64 - 1.0));
    let width = extent.x.max(extent.y);
    if differs(2) && extent.z > 0.0 && width > 0.0 {
        stretch.z *= extent.z.clamp(LEAST_HEIGHT * width, width) / extent.z;
    }
    stretch
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The edges of a voxel in a cube of them, with x and y 0.01 `units` apart.
    fn edges(units: &str, z_step: Option<f64>, z_units: &str) -> [f64; 3] {
        let mut info = VolumeInfo::new(1, [9; 3], spt_core::SampleType::U8);
        for (axis, step) in info.axes.iter_mut().zip([z_step, Some(0.01), Some(0.01)]) {
            axis.coordinates =
                step.map_or(Coordinates::Index, |step| Coordinates::Even { origin: 0.0, step });
            axis.units = units.into();
        }
        info.axes[0].units = z_units.into();
        Grid::new(&info, None).unwrap().edges().to_array().map(|edge| (edge * 1e6).round() / 1e6)
    }

    #[test]
    fn lengths_keep_their_proportions_in_any_units() {
        assert_eq!(edges("m", Some(0.03), "Meters"), [0.01, 0.01, 0.03]);
        assert_eq!(edges("m", Some(30.0), "mm"), [0.01, 0.01, 0.03]);
    }

    #[test]
    fn an_axis_with_no_spacing_makes_no_needle() {
        assert_eq!(edges("", None, ""), [0.01; 3]);
        assert_eq!(edges("µm", None, "µm"), [0.01; 3]);
    }
}
