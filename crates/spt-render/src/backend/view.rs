//! A scene in the form that rays are marched through.

use super::{
    Caps, ChannelView, LAST_ENTRY, LUMA, LightGrid, Lighting, PiecewiseLinear, PixelFormat, Rays, Technique,
};
use crate::resolve::ResolvedScene;
use crate::{Interpolation, Measure, Mode};
use glam::{DMat3, DVec3, Vec3, Vec4};
use spt_core::Octree;
use std::array::from_fn;
use std::sync::Arc;

/// A scene for a back end. Positions are in *grid space*: x, y and z in voxels, or in proportion to the
/// coordinates along an uneven axis.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct View {
    /// The picture's width and height.
    pub size: [usize; 2],
    /// What is kept of each pixel.
    pub format: PixelFormat,
    /// How a ray's samples make a pixel.
    pub mode: Mode,
    /// Whether channels follow their own [`Technique`]s, in a mode that is otherwise the composite.
    ///
    /// A ray then stops at the nearest surface, solid or slice, of whichever channel. If that is at the fractional sample
    /// number `h`, sample `k` counts for `clamp(h - k, 0, 1)` of a step. The entries of a projection are a *veil*: a sample
    /// that raises its largest value from entry `a` to `b` is blended as `(b - a) / (1 - a.alpha)`, after the clouds.
    pub is_mixed: bool,
    /// Whether every pixel must get a ray, and every sample its own light. Otherwise a back end may interpolate
    /// pixels where that cannot be seen, and lights [runs](super::RunLimit) of samples.
    pub is_exact: bool,
    /// Where each pixel's ray runs.
    pub rays: Rays,
    /// The world length of a step.
    pub step: f64,
    /// From the world to grid space, as three rows that multiply `(x, y, z, 1)`.
    pub from_world: [[f64; 4]; 3],
    /// Whether a position is moved to its nearest voxel, as [`MIDWAY`](super::MIDWAY) says, before it is sampled.
    pub is_nearest: bool,
    /// The volume's lowest and highest corner. Samples are clamped to them.
    pub bounds: [[f32; 3]; 2],
    /// For each uneven axis, the map from grid space to voxels.
    pub axis_maps: [Option<PiecewiseLinear>; 3],
    /// No ray has more samples.
    pub most_samples: u32,
    /// Blocks for each cell along a brick's edge; see [`PoolBrick::occupancy`](super::PoolBrick::occupancy).
    pub blocks_per_cell: f32,
    /// The slice is where `dot(plane, (x, y, z, 1))` is 0.
    pub plane: [f32; 4],
    /// Where the edges of segments on the slice are looked for.
    pub outlines: Outlines,
    /// The colour behind the volume.
    pub background: [f32; 3],
    /// How gradients are lit, if they are.
    pub lighting: Option<Lighting>,
    /// The light that shadows leave, if there are any.
    pub shadows: Option<Arc<LightGrid>>,
    /// How cut faces are closed, if they are.
    pub caps: Option<Caps>,
    /// If the channels are composited as red, green, blue and perhaps alpha, what makes them opaque.
    pub colour: Option<ColourView>,
    /// The channels that are drawn.
    pub channels: Vec<ChannelView>,
}

/// The most voxels that an outline is wide. Only so many around a page are sure to be resident.
pub(crate) const OUTLINE_REACH: f64 = 16.0;

/// A point of the slice is on an outline if the code differs an outline's width away, either way along one of `axes`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outlines {
    /// Two directions in the plane, each one step long.
    pub axes: [[f32; 3]; 2],
    /// No outline is more steps wide.
    pub widest: f32,
}

impl Outlines {
    fn of(resolved: &ResolvedScene) -> Self {
        let [u, v] = resolved.axes_of_plane().map(|axis| axis * resolved.step);
        Self { axes: [u, v].map(single), widest: (OUTLINE_REACH / u.abs().max(v.abs()).max_element()) as f32 }
    }
}

/// The opacity of a colour volume.
///
/// A channel's value over `LAST_ENTRY`, clamped, is that component. A sample's alpha is the fourth component, or 1, times
/// `clamp(ramp[0] * d + ramp[1], 0, 1)`, where `d` is the `measure` of its colour. Its opacity is that of
/// the first channel's table at `alpha * LAST_ENTRY`. It is lit by the gradient of `r + g + b`.
///
/// A *surface* is opaque from an alpha of one half, and the fourth component adds to that gradient. Its colour is taken a
/// little further along the ray, unless that is outside it, since on the surface it is mixed with what is around.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColourView {
    /// What of a colour decides its alpha.
    pub measure: Measure,
    /// The colour from which a distance is measured.
    pub key: [f32; 3],
    /// The gain and the bias of that measure.
    pub ramp: [f32; 2],
    /// If it is a surface, how many steps further its colour is taken.
    pub surface_depth: Option<f32>,
}

impl ColourView {
    /// The alpha of a colour whose `components` are in table units. It is NaN if any is.
    pub(crate) fn alpha(&self, components: [f32; 4]) -> f32 {
        let parts = Vec4::from(components.map(|value| (value / LAST_ENTRY).clamp(0.0, 1.0)));
        let measure = match self.measure {
            _ if parts.is_nan() => f32::NAN,
            Measure::Distance => (parts.truncate() - Vec3::from(self.key)).abs().max_element(),
            Measure::Brightness => parts.truncate().dot(LUMA.into()),
        };
        parts.w * (self.ramp[0] * measure + self.ramp[1]).clamp(0.0, 1.0)
    }
}

pub(super) fn single(vector: DVec3) -> [f32; 3] {
    vector.as_vec3().to_array()
}

pub(super) fn columns(matrix: DMat3) -> [[f32; 3]; 3] {
    from_fn(|column| single(matrix.col(column)))
}

impl View {
    pub(crate) fn new(resolved: &ResolvedScene, octree: &Octree) -> Self {
        let ResolvedScene { grid, size, mode, step, .. } = resolved;
        let warp = |places: &Vec<f64>| {
            let knots = places.iter().enumerate().map(|(index, &place)| [place, index as f64]);
            (!places.is_empty()).then(|| PiecewiseLinear::through(knots))
        };
        Self {
            size: *size,
            format: resolved.format,
            mode: *mode,
            is_mixed: resolved.is_mixed,
            is_exact: resolved.is_exact,
            rays: Rays::new(resolved),
            step: *step,
            from_world: from_fn(|row| grid.from_world.to_cols_array_2d().map(|column| column[row])),
            is_nearest: resolved.interpolation == Interpolation::Nearest,
            bounds: grid.bounds().map(single),
            axis_maps: grid.places.each_ref().map(warp),
            most_samples: (1.01 * grid.diameter() / step) as u32 + 2,
            blocks_per_cell: 1.0 / super::block_cells(octree) as f32,
            plane: grid.unit_plane(resolved.plane),
            outlines: Outlines::of(resolved),
            background: single(resolved.background.into()),
            lighting: Lighting::of(resolved),
            // They depend on the step.
            shadows: None,
            caps: Caps::of(resolved),
            colour: resolved.composite_colour().map(|colour| ColourView {
                measure: colour.measure,
                key: single(colour.key.into()),
                ramp: colour.ramp().map(|v| v as f32),
                surface_depth: resolved.surface_depth.map(|depth| (depth / step) as f32),
            }),
            channels: (0..resolved.channels.len()).map(|index| ChannelView::new(resolved, index)).collect(),
        }
    }

    /// Takes the camera and size of `resolved`, which is otherwise the one that it was made from.
    pub(crate) fn aim(&mut self, resolved: &ResolvedScene) {
        self.size = resolved.size;
        self.rays = Rays::new(resolved);
        self.lighting = Lighting::of(resolved);
        self.caps = Caps::of(resolved);
    }

    /// The same view with `size` pixels across it, which need not be square.
    pub(crate) fn resized(&self, size: [usize; 2]) -> Self {
        let mut view = Self { size, ..self.clone() };
        for (axis, side) in size.into_iter().enumerate() {
            let scale = side as f32 / self.size[axis] as f32;
            view.rays.pixel[axis] /= scale;
            view.rays.middle[axis] *= scale;
        }
        view
    }

    /// How many numbers a ray carries from pass to pass: RGB and transmittance, except in the mip mode; each
    /// channel's largest value, if any is a projection; and in the float format one for depth.
    pub fn carry(&self) -> usize {
        let light = if self.mode == Mode::Mip { 0 } else { 4 };
        light + self.maxima() + usize::from(self.format == PixelFormat::Float)
    }

    /// How many largest values a ray keeps: one for each channel, or none.
    pub fn maxima(&self) -> usize {
        let has_projection = self.channels.iter().any(|channel| channel.technique == Technique::Projection);
        if has_projection { self.channels.len() } else { 0 }
    }
}
