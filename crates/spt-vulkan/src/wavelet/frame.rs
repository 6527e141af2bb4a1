//! A tree and a picture in the forms that the shaders declare.

use crate::rays::{Rays, padded};
use spt_render::backend::LUMA;
use spt_render::casting::Optics;
use spt_render::{Measure, RayPath};
use std::array::from_fn;
use wavetree::{Coding, WaveTree};

/// No tree has more: each level reduces one of three axes, and none of those more than 20 times.
const LEVELS: usize = 64;

/// An index of the tree's as the shaders order it.
pub(super) fn xyz([z, y, x]: [usize; 3]) -> [u32; 3] {
    [x, y, z].map(|i| i as u32)
}

/// The `Tree` of `wavelet_pages.wgsl`, for a table of `slots`.
pub(super) fn tree_words(tree: &WaveTree, slots: usize) -> Vec<u32> {
    let coding = tree.recipe().coding;
    let (side, fanout) = (coding.page_side() as u32, coding.fanout() as u32);
    let bits = if let Coding::Paper { bits, .. } = coding { bits.into() } else { 0 };
    let (levels, channels) = (tree.levels().len() as u32, tree.info().channels.len() as u32);
    let mut words = vec![
        levels,
        side,
        channels,
        tree.peak().count_ones(),
        fanout,
        bits,
        side.ilog(fanout),
        slots as u32 - 1,
    ];
    for vector in tree.levels().iter().flat_map(|level| [level.scale, level.shape]) {
        words.extend(xyz(vector).into_iter().chain([0]));
    }
    words.resize(8 + 8 * LEVELS, 0);
    words
}

/// The `Frame` of `wavelet_march.wgsl`.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub(super) struct Frame {
    rays: Rays,
    to_world: [[f32; 4]; 4],
    to_stride: [[f32; 4]; 3],
    sphere: [f32; 4],
    path_terms: [f32; 4],
    plane: [f32; 4],
    window: [[f32; 4]; 2],
    key: [f32; 3],
    by_brightness: u32,
    luma: [f32; 3],
    path: u32,
    background: [f32; 3],
    step: f32,
    ramp: [f32; 2],
    most_steps: f32,
    is_nearest: u32,
    slice_channels: [u32; 4],
    unresolved_from: [f32; LEVELS + 4],
}

impl Frame {
    pub fn new(optics: &Optics<'_>, tree: &WaveTree) -> Self {
        let (view, single) = (optics.view, |vector: [f64; 4]| vector.map(|v| v as f32));
        let level =
            |level: &wavetree::Level| optics.unresolved_from(xyz(level.scale).map(|scale| scale as usize));
        Self {
            rays: (&view.rays).into(),
            to_world: optics.to_world.map(|[x, y, z]| single([x, y, z, 0.0])),
            to_stride: padded(from_fn(|column| view.from_world.map(|row| (row[column] * view.step) as f32))),
            sphere: single(optics.sphere.unwrap_or_default()),
            path_terms: single(optics.path_terms),
            plane: view.plane,
            window: optics.window,
            key: view.colour.map_or([0.0; 3], |colour| colour.key),
            by_brightness: view.colour.is_some_and(|colour| colour.measure == Measure::Brightness).into(),
            luma: LUMA,
            path: match optics.path {
                Some(RayPath::Bend { .. }) => 0,
                Some(RayPath::Swirl { .. }) => 1,
                _ => 2,
            },
            background: view.background,
            step: view.step as f32,
            ramp: view.colour.map_or([0.0; 2], |colour| colour.ramp),
            most_steps: optics.most_steps as f32,
            is_nearest: view.is_nearest.into(),
            slice_channels: [view.channels.len() as u32, 0, 0, 0],
            unresolved_from: from_fn(|number| tree.levels().get(number).map_or(f32::MAX, level)),
        }
    }
}
