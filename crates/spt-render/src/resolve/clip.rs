//! Clips and planes with every choice made.

use super::{ResolvedChannel, ResolvedScene};
use crate::grid::Grid;
use crate::{Clip, Corner, Mode, Plane, Sphere};
use glam::DVec3;
use std::array::from_fn;

impl Clip {
    /// The corners of its box in grid space. A box of one layer is as thick as that layer.
    pub(crate) fn corners(&self, grid: &Grid) -> Result<[DVec3; 2], String> {
        let region = self.region(from_fn(|a| grid.shape[2 - a]));
        for (a, name) in ["z", "y", "x"].into_iter().enumerate() {
            let start = region.start[a];
            let end = region.end[a];
            let len = grid.shape[2 - a];
            if start >= end || end > len {
                return Err(format!(
                    "`clip.{name}` is {start}:{end}, which is empty or outside the volume's 0:{len}"
                ));
            }
        }
        let [low, high] = grid.extent(region);
        let [least, most] = grid.bounds();
        let margin = DVec3::select(low.cmpeq(high), DVec3::splat(0.5), DVec3::ZERO);
        Ok([(low - margin).max(least), (high + margin).min(most)])
    }
}

impl Plane {
    /// A point and the normal. Left to itself it lies across `axis` through `centre`, which is in grid space, and
    /// faces the side from which the automatic camera looks, where a slice is not mirrored.
    pub(crate) fn resolve(
        &self,
        grid: &Grid,
        axis: usize,
        mut centre: DVec3,
        up: DVec3,
    ) -> Result<[DVec3; 2], String> {
        let axis = self.axis.map_or(axis, |axis| axis as usize);
        if let Some(index) = self.index {
            if index >= grid.shape[axis] {
                return Err(format!(
                    "a plane's `index` is {index}, outside the volume's 0:{}",
                    grid.shape[axis]
                ));
            }
            centre[axis] = grid.place(axis, index);
        }
        if let Some(coordinate) = self.coordinate {
            centre[axis] = grid.place_inside(axis, coordinate)?;
        }
        let across = grid.normal(axis);
        let side = [DVec3::X, DVec3::NEG_Y * up.z, up][axis];
        Ok([
            self.point.map_or(grid.to_world.transform_point3(centre), DVec3::from),
            self.normal.map_or(if across.dot(side) < 0.0 { -across } else { across }, DVec3::from),
        ])
    }

    pub(crate) fn through([point, normal]: [DVec3; 2]) -> Self {
        Self { point: Some(point.into()), normal: Some(normal.into()), ..Self::default() }
    }
}

/// A [`Clip`] with every choice made.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ResolvedClip {
    /// The clip that gives this with no choice left to make.
    pub clip: Clip,
    /// Of the box, in grid space.
    pub corners: [DVec3; 2],
    /// A point and the normal of the plane, which points to what is kept.
    pub plane: Option<[DVec3; 2]>,
    /// The centre and radius of the sphere.
    pub sphere: Option<(DVec3, f64)>,
    /// The innermost point of the corner that is cut out, in the world.
    pub corner: Option<DVec3>,
}

impl ResolvedClip {
    /// `target` is the camera's, if the scene gives one.
    pub fn new(clip: &Clip, grid: &Grid, up: DVec3, target: Option<[f64; 3]>) -> Result<Self, String> {
        let corners = clip.corners(grid)?;
        let middle = corners[0].midpoint(corners[1]);
        let plane = clip.plane.map(|plane| plane.resolve(grid, 1, middle, up)).transpose()?;
        let sphere = clip.sphere.map(|Sphere { centre, radius }| {
            (centre.or(target).map_or(grid.to_world.transform_point3(middle), DVec3::from), radius)
        });
        let corner =
            clip.corner.map(|own| own.point.map_or(grid.to_world.transform_point3(middle), DVec3::from));
        let clip = Clip {
            corner: clip.corner.map(|own| Corner { point: corner.map(Into::into), ..own }),
            plane: plane.map(Plane::through),
            sphere: sphere.map(|(centre, radius)| Sphere { centre: Some(centre.into()), radius }),
            ..*clip
        };
        Ok(Self {
            clip,
            corners,
            plane: plane.map(|[point, normal]| [point, -normal.normalize()]),
            sphere,
            corner,
        })
    }

    /// The world corners of a box around what is kept, for the camera to frame.
    pub fn outline(&self, grid: &Grid) -> [DVec3; 8] {
        let of_box = grid.world_corners(self.corners);
        match self.sphere.filter(|(_, radius)| 2.0 * radius < of_box[0].distance(of_box[7]) / 3f64.sqrt()) {
            // A cube whose corners sweep out a little more than the sphere.
            Some((centre, radius)) => {
                from_fn(|i| centre + DVec3::from_array(from_fn(|a| [-0.8, 0.8][i >> a & 1])) * radius)
            }
            None => of_box,
        }
    }
}

impl ResolvedScene {
    /// The innermost point of the corner that is cut out, in grid space, and the sign of each axis that leads into it.
    pub fn notch(&self) -> Option<[DVec3; 2]> {
        let [low, high] = self.grid.bounds();
        let apex = self.grid.from_world.transform_point3(self.kept.corner?).clamp(low, high);
        let nearest = || (self.viewpoint_of(&self.pose.before_orbit) - apex).signum();
        let signs = self.kept.clip.corner?.side.map_or_else(nearest, DVec3::from);
        // Cameras aim at the apex, and rounding must not decide about the rays that then run along a face.
        Some([apex + signs * DVec3::new(1.0, 1.5, 2.0) / 256.0, signs])
    }

    /// Whether there are cut faces, and they have [caps](crate::backend::Caps).
    pub fn has_caps(&self) -> bool {
        let ResolvedClip { corners, plane, sphere, corner, .. } = self.kept;
        let is_cut = corners != self.grid.bounds() || plane.is_some() || sphere.is_some() || corner.is_some();
        self.wants_caps && is_cut && matches!(self.mode, Mode::Composite | Mode::Iso)
    }
}

impl ResolvedChannel {
    /// The iso values, or infinities, between which lies what is outside its surfaces: the most transparent values.
    pub fn outside(&self) -> [f64; 2] {
        let mut bounds = [&[f64::NEG_INFINITY], &self.levels[..], &[f64::INFINITY]].concat();
        bounds.sort_by(f64::total_cmp);
        let least_opacity = |&[low, high]: &[f64; 2]| {
            let within = self.transfer.points().iter().map(|point| point.value.clamp(low, high));
            within.map(|value| self.transfer.at(value).w).fold(f64::INFINITY, f64::min)
        };
        let intervals = bounds.array_windows().copied();
        intervals.min_by(|a, b| least_opacity(a).total_cmp(&least_opacity(b))).expect("there are two bounds")
    }
}
