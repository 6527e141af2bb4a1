//! A tree and a picture in the forms that the shaders declare.

use crate::shared::{Columns, shared_struct};
use crate::view::ViewTerms;
use spt_render::RayPath;
use spt_render::casting::Optics;
use std::array::from_fn;
use wavetree::{Coding, WaveTree};

/// No tree has more: each level reduces one of three axes, and none of those more than 20 times.
pub(super) const LEVELS: usize = 64;

/// An index of the tree's as the shaders order it.
pub(super) fn xyz([z, y, x]: [usize; 3]) -> [u32; 3] {
    [x, y, z].map(|i| i as u32)
}

/// The `Tree` of `wavelet_pages.wgsl`, for a table of `slots`.
pub(super) fn tree_words(tree: &WaveTree, slots: usize) -> Vec<u32> {
    let coding = tree.recipe().coding;
    let side = coding.page_side() as u32;
    let fanout = coding.fanout() as u32;
    let bits = if let Coding::Paper { bits, .. } = coding { bits.into() } else { 0 };
    let mut words = vec![
        tree.levels().len() as u32,
        side,
        tree.info().channels.len() as u32,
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

shared_struct! {
    /// A picture. [`Optics`] says what most parts mean.
    struct Frame {
        view: ViewTerms,
        to_world: Columns<4>,
        /// From a direction in the world to one step in grid space.
        to_stride: Columns<3>,
        sphere: [f32; 4],
        path_terms: [f32; 4],
        gain: [f32; 4],
        bias: [f32; 4],
        path: u32,
        most_steps: f32,
        /// The channels that a slice adds up.
        slice_channels: u32,
        padding: u32,
        /// For each level, the steps ahead from which it is fine enough.
        unresolved_from: [[f32; 4]; LEVELS / 4 + 1],
    }
}

impl Frame {
    pub fn new(optics: &Optics<'_>, tree: &WaveTree) -> Self {
        let view = optics.view;
        let single = |vector: [f64; 4]| vector.map(|v| v as f32);
        let unresolved_from = |number: usize| match tree.levels().get(number) {
            Some(level) => optics.unresolved_from(xyz(level.scale).map(|scale| scale as usize)),
            None => f32::MAX,
        };
        let [gain, bias] = optics.window;
        Self {
            view: view.into(),
            to_world: optics.to_world.map(|column| column.map(|v| v as f32)).into(),
            to_stride: from_fn(|column| view.from_world.map(|row| (row[column] * view.step) as f32)).into(),
            sphere: single(optics.sphere.unwrap_or_default()),
            path_terms: single(optics.path_terms),
            gain,
            bias,
            path: match optics.path {
                Some(RayPath::Bend { .. }) => 0,
                Some(RayPath::Swirl { .. }) => 1,
                _ => 2,
            },
            most_steps: optics.most_steps as f32,
            slice_channels: view.channels.len() as u32,
            padding: 0,
            unresolved_from: from_fn(|row| from_fn(|column| unresolved_from(4 * row + column))),
        }
    }
}
