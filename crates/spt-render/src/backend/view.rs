//! A scene in the form that rays are marched through.

use super::table::Thickness;
use super::{PiecewiseLinear, PixelFormat, Rays, TABLE_LEN, Table};
use crate::scene::ResolvedScene;
use crate::transfer::steepest_slope;
use crate::{Interpolation, Measure, Mode};
use glam::{DMat3, DVec3};
use spt_core::{Octree, ValueRange};
use std::array::from_fn;

/// The thinnest feature in which a change of opacity is noticed, as a fraction of the volume's diameter.
const FEATURE: f64 = 1.0 / 64.0;
/// The most that an error which cannot be seen changes a colour or a feature's opacity.
const UNSEEN: f64 = 4.0 / 255.0;
/// A transfer function's window is taken to be no wider than so many of its steepest rise from none to all.
const WIDEST_WINDOW: f64 = 16.0;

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
    /// The colour behind the volume.
    pub background: [f32; 3],
    /// How gradients are lit, if they are.
    pub lighting: Option<Lighting>,
    /// If the channels are composited as red, green, blue and perhaps alpha, what makes them opaque.
    pub colour: Option<ColourView>,
    /// The channels that are drawn.
    pub channels: Vec<ChannelView>,
}

/// One channel of a [`View`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChannelView {
    /// Which of the volume's channels it is.
    pub channel: usize,
    /// Its colours.
    pub table: Table,
    /// Its iso values, in table units.
    pub levels: Vec<f32>,
    /// The most that the picture changes, from 0 to 1, for a physical unit of error.
    slope: f64,
    /// The same for the colours alone.
    colour_slope: f64,
    /// The width of its window, or less if its colours or opacities change within a small part of that.
    window: f64,
    /// The physical values that can show.
    visible: Vec<[f64; 2]>,
}

impl ChannelView {
    /// The largest error that cannot be seen, in physical units.
    pub(crate) fn tolerance(&self) -> f64 {
        UNSEEN / self.slope
    }

    /// How much quantisation beyond `tolerance` may pass in cells that are too small to see.
    ///
    /// Opacity and lighting make a tolerance tight, but they average over a pixel's many voxels. Bands of colour do not.
    pub(crate) fn waived_quantisation(&self, tolerance: f64) -> f64 {
        (UNSEEN / self.colour_slope).max(3.0 * tolerance).min(63.0 * tolerance).min(f64::MAX / 2.0)
    }

    /// A physical `error` as a share of the window, from just above 0 to 1.
    pub(crate) fn share_of_window(&self, error: f64) -> f64 {
        let share = error / self.window;
        if share < 1.0 { share.max(f64::MIN_POSITIVE) } else { 1.0 }
    }

    /// Whether any value in `range` can show.
    pub(crate) fn shows(&self, range: ValueRange) -> bool {
        !range.is_empty() && self.visible.iter().any(|&[low, high]| range.max >= low && range.min <= high)
    }
}

/// The opacity of a colour volume.
///
/// A channel's value over `TABLE_LEN - 1`, clamped, is that component. A sample's *presence* is its alpha times
/// `clamp(ramp[0] * d + ramp[1], 0, 1)`, where `d` is the `measure` of its colour. Its opacity is that of
/// the first channel's table at `presence * (TABLE_LEN - 1)`. It is lit by the gradient of `r + g + b`.
///
/// A *surface* is opaque from a presence of one half, and its alpha adds to that gradient. Its colour is taken a
/// little further along the ray, unless that is outside it, since on the surface it is mixed with what is around.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ColourView {
    /// See above.
    pub measure: Measure,
    /// The colour from which a distance is measured.
    pub key: [f32; 3],
    /// See above.
    pub ramp: [f32; 2],
    /// If it is a surface, how many steps further its colour is taken.
    pub surface_depth: Option<f32>,
}

/// A light that moves with the camera and shines on both sides of a surface.
///
/// Gradients are central differences one unit of grid space to each side, and one-sided beside a missing
/// sample or the volume's edge. With `g` one in the camera's frame and `n` its direction, a colour `c` becomes
/// `mix(c, c * (AMBIENT + DIFFUSE * |n · LIGHT|) + SPECULAR * (n · HALFWAY)^32, g² / (g² + 1))`,
/// which leaves a region with no clear gradient as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lighting {
    /// The columns of the matrix that takes a gradient in table units and grid space to `g`.
    pub to_camera: [[f32; 3]; 3],
}

#[allow(missing_docs, reason = "the type's formula defines them")]
impl Lighting {
    fn of(resolved: &ResolvedScene) -> Option<Self> {
        let axes = resolved.grid.from_world.matrix3 * resolved.pose.lens.axes;
        let scale = Self::reach(resolved) / (TABLE_LEN - 1) as f64;
        resolved.shading.then(|| Self { to_camera: columns(axes.transpose() * scale) })
    }

    pub const AMBIENT: f32 = 0.28;
    pub const DIFFUSE: f32 = 0.8;
    pub const SPECULAR: f32 = 0.16;
    pub const LIGHT: [f32; 3] = [0.28, 0.42, 0.8633];
    pub const HALFWAY: [f32; 3] = [0.145, 0.2176, 0.9652];

    /// The world distance over which a change of a whole window is a gradient of length 1.
    pub(crate) fn reach(resolved: &ResolvedScene) -> f64 {
        resolved.grid.diameter() * if resolved.scene_mode() == Mode::Iso { 256.0 } else { 1.0 }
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
            rays: Rays::new(resolved),
            step: *step,
            from_world: from_fn(|row| grid.from_world.to_cols_array_2d().map(|column| column[row])),
            is_nearest: resolved.interpolation == Interpolation::Nearest,
            bounds: grid.bounds().map(single),
            axis_maps: grid.places.each_ref().map(warp),
            most_samples: (1.01 * grid.diameter() / step) as u32 + 2,
            blocks_per_cell: 1.0 / super::block_cells(octree) as f32,
            plane: grid.unit_plane(resolved.plane),
            background: single(resolved.background.into()),
            lighting: Lighting::of(resolved),
            colour: resolved.composite_colour().map(|colour| ColourView {
                measure: colour.measure,
                key: single(colour.key.into()),
                ramp: colour.ramp().map(|v| v as f32),
                surface_depth: resolved.surface_depth.map(|depth| (depth / step) as f32),
            }),
            channels: (0..resolved.looks.len()).map(|index| ChannelView::new(resolved, index)).collect(),
        }
    }

    /// Takes the camera and size of `resolved`, which is otherwise the one that it was made from.
    pub(crate) fn aim(&mut self, resolved: &ResolvedScene) {
        self.size = resolved.size;
        self.rays = Rays::new(resolved);
        self.lighting = Lighting::of(resolved);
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

    /// How many numbers a ray carries from pass to pass: RGB and transmittance, or each channel's largest value; and
    /// in the float format one for depth.
    pub fn carry(&self) -> usize {
        let colour = if self.mode == Mode::Mip { self.channels.len() } else { 4 };
        colour + usize::from(self.format == PixelFormat::Float)
    }
}

impl ChannelView {
    fn new(resolved: &ResolvedScene, index: usize) -> Self {
        const EVERYTHING: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
        let look = &resolved.looks[index];
        let thickness = (resolved.mode == Mode::Composite).then_some(Thickness {
            step: resolved.step / resolved.opacity_length,
            feature: FEATURE * resolved.grid.diameter() / resolved.opacity_length,
        });
        let slope = steepest_slope(&look.transfer.knots(), thickness.map(|thickness| thickness.feature));
        // The values of a colour volume are used as they are, so its tables must be even.
        let colour = resolved.composite_colour();
        let mut table = Table::new(&look.transfer, if colour.is_some() { 0.0 } else { slope }, thickness);
        let background = DVec3::from(resolved.background);
        let is_see_through = resolved.is_see_through(look);
        if is_see_through {
            table.add_to(background);
        }
        if resolved.surface_depth.is_some() {
            table.make_solid();
        }
        let window = (2.0 * look.transfer.window().1).min(WIDEST_WINDOW / slope);

        let visible = match (resolved.mode, colour) {
            (Mode::Composite, None) => look.transfer.intervals(|rgba| rgba.w > 0.0),
            (Mode::Composite, Some(colour)) => {
                let [low, high] = colour.window;
                let physical = |fraction: f64| low + (high - low) * fraction;
                match (colour.fade == [0.0; 2], index) {
                    (true, 3) => vec![[low.next_up(), f64::INFINITY]],
                    (true, _) if resolved.looks.len() == 3 => vec![EVERYTHING],
                    (true, _) | (false, 3) => Vec::new(),
                    // Whatever shows has at least one component in these.
                    (false, _) => {
                        let [clear, solid] = colour.fade;
                        let [below, above] = match colour.measure {
                            Measure::Distance => [colour.key[index] - clear, colour.key[index] + clear],
                            Measure::Brightness => [f64::NEG_INFINITY, clear],
                        };
                        // Values beyond the window count as its ends.
                        let edge = |fraction: f64| match fraction {
                            ..0.0 => f64::NEG_INFINITY,
                            ..=1.0 => physical(fraction),
                            _ => f64::INFINITY,
                        };
                        match clear < solid {
                            true => vec![[f64::NEG_INFINITY, edge(below)], [edge(above), f64::INFINITY]],
                            false => vec![[edge(below), edge(above)]],
                        }
                    }
                }
            }
            (Mode::Iso, _) => look.levels.iter().map(|&level| [level; 2]).collect(),
            (Mode::Slice, _) if resolved.is_layer || resolved.format == PixelFormat::Float => {
                vec![EVERYTHING]
            }
            // What leaves the background as it is counts as nothing. Such a maximum still hides any value below it.
            (Mode::Mip | Mode::Slice, _) if background == DVec3::ZERO || is_see_through => {
                let lit = look.transfer.intervals(|rgba| rgba.truncate() != background);
                lit.first().map(|first| [first[0], f64::INFINITY]).into_iter().collect()
            }
            (Mode::Mip | Mode::Slice, _) => vec![EVERYTHING],
        };

        // Lighting and surfaces show the differences between neighbours, which are far smaller than the window.
        let per_window = 0.5 / look.transfer.window().1;
        let slope = match colour {
            _ if resolved.scene_mode() == Mode::Iso => slope.max(128.0 * per_window),
            Some(colour) => slope * colour.ramp()[0].abs().max(1.0),
            None if resolved.shading => slope.max(8.0 * per_window),
            None if resolved.mode == Mode::Composite => slope,
            // Nothing averages an error away.
            None => 2.0 * slope,
        };
        let levels = look.levels.iter().map(|&level| table.value(level)).collect();
        let colour_slope = steepest_slope(&look.transfer.knots(), None);
        Self { channel: look.channel, table, levels, slope, colour_slope, window, visible }
    }
}
