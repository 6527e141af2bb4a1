//! The work that a back end may leave out, unless a view [is exact](View::is_exact).

use super::{LAST_ENTRY, PixelFormat, View};
use crate::Mode;
use glam::{BVec3, Mat3, Vec3};
use std::ops::Range;

/// The widest pixel, in voxels, of a picture that is sampled adaptively.
const WIDEST_PIXEL: f32 = 0.8;
/// With pixels up to this wide, every second ray is as near to the next as the samples of an automatic step are.
const FINE_PIXEL: f32 = 0.25;

/// Where a ray through a composited field is lit: once for each *run* of samples, at their mean place by weight.
///
/// A run is consecutive samples of one channel that show, within one page. Its *weight* is the opacity that they add to
/// the pixel. Its *spread* starts at 0, and each further sample adds `per_step`, and `per_value` times its change of
/// value. A sample that would take weight times the square of spread above 1, or weight above
/// [`HEAVIEST`](Self::HEAVIEST), starts the next run. So runs are long only where they are faint and smooth.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the type's description defines them")]
pub struct RunLimit {
    pub per_step: f32,
    pub per_value: f32,
}

impl RunLimit {
    /// In a thin sheet the gradient turns within a step. Heavier runs would show that as speckle.
    pub const HEAVIEST: f32 = 0.04;
}

/// A picture in which only every second pixel of every second row is sure to get a ray. The others get one where
/// interpolating might show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Adaptive {
    /// Whether a speck could lie between those rays, so that every pixel beside the background gets one too.
    pub looks_for_specks: bool,
}

impl Adaptive {
    /// How many pixels away a pixel is interpolated from.
    pub const REACH: usize = 3;
    /// The most rows that [`Adaptive::rows_around`] adds.
    pub const MOST_EXTRA_ROWS: usize = 2 * Self::REACH + 1;

    /// The rows to march, for `rows` of a picture of `height` to come out as they do in the whole.
    pub fn rows_around(rows: &Range<usize>, height: usize) -> Range<usize> {
        rows.start.saturating_sub(Self::REACH) / 2 * 2..height.min(rows.end + Self::REACH)
    }
}

impl View {
    /// How long its runs are. In an exact view each sample is one.
    pub fn run_limit(&self) -> RunLimit {
        /// The spread of a unit of grid space, and of a change across the whole window.
        const PER_LENGTH: f32 = 6.0;
        const PER_WINDOW: f32 = 8.0;
        if self.is_exact {
            return RunLimit { per_step: 1e15, per_value: 0.0 };
        }
        let [right, down, ahead] = self.rays.axes.map(Vec3::from);
        let longest_step = (right * right + down * down + ahead * ahead).max_element().sqrt();
        RunLimit { per_step: PER_LENGTH * longest_step, per_value: PER_WINDOW / LAST_ENTRY }
    }

    /// How it may be sampled adaptively, if at all. Surfaces, projections and slices have edges finer than any voxel.
    pub(crate) fn adaptive(&self) -> Option<Adaptive> {
        let is_cloud = self.mode == Mode::Composite
            && !(self.is_mixed || self.is_nearest)
            && self.colour.is_none_or(|colour| colour.surface_depth.is_none());
        let pixel = self.widest_pixel();
        (is_cloud && !self.is_exact && self.format == PixelFormat::Rgb8 && pixel <= WIDEST_PIXEL)
            .then_some(Adaptive { looks_for_specks: pixel > FINE_PIXEL })
    }

    /// The most voxels along any axis that a pixel covers, at the far end of the clip box.
    fn widest_pixel(&self) -> f32 {
        let rays = &self.rays;
        let to_camera = Mat3::from_cols_array_2d(&rays.axes).inverse();
        let is_far = BVec3::from(to_camera.row(2).to_array().map(|rate| rate > 0.0));
        let far_corner = Vec3::select(is_far, rays.corners[1].into(), rays.corners[0].into());
        let ahead = if rays.is_parallel { 1.0 } else { (to_camera * (far_corner - Vec3::from(rays.eye))).z };
        let [across, down] = [0, 1].map(|a| Vec3::from(rays.axes[a]) * rays.pixel[a] * ahead);
        let voxels_per_unit = self.axis_maps.each_ref().map(|map| {
            map.as_ref().map_or(1.0, |map| map.pieces.iter().map(|piece| piece[2]).fold(0.0, f32::max))
        });
        ((across * across + down * down).map(f32::sqrt) * Vec3::from(voxels_per_unit)).max_element()
    }
}
