//! Transmittance along one direction for all nodes at once, a layer at a time from the side of the light.
//!
//! Each layer takes the light that left the one before, moved aside and a little blurred. So a shadow softens with its
//! distance from what casts it.

use super::Lattice;
use glam::DVec3;
use ndarray::{Array3, ArrayView3, Axis};
use rayon::prelude::*;
use spt_core::vectorized;

/// How many layers next to a node take no part in its own shadow.
pub(super) const SKIPPED_LAYERS: usize = 2;
/// The variance that a layer adds to the blur along each axis, in cells squared, where three taps allow it.
const BLUR: f64 = 0.15;

/// Each node's transmittance to a light that stands in a world `direction`.
pub(super) fn key_light(depths: &Array3<f32>, lattice: &Lattice, direction: DVec3) -> Array3<f32> {
    let stride = lattice.stride_along(direction);
    // The axis that the light runs along changes places with z.
    let along = stride.abs().max_position();
    let mut turned = stride.to_array();
    turned.swap(along, 2);
    let mut view = depths.view();
    view.swap_axes(0, 2 - along);

    let cells = transmittances(view, lattice.in_world(stride).length() / lattice.edge);
    let mut light = Array3::zeros(cells.raw_dim());
    sweep(&cells, turned.into(), 1.0, 1.0, &mut light);
    light.swap_axes(0, 2 - along);
    light
}

/// Each node's transmittance averaged over its surroundings, in which far obstacles count less.
pub(super) fn surroundings(depths: &Array3<f32>, lattice: &Lattice) -> Array3<f32> {
    let strides = Lattice::strides_around();
    // They differ only in a sheared volume.
    let length =
        strides.iter().map(|&stride| lattice.in_world(stride).length()).sum::<f64>() / strides.len() as f64;
    let cells = transmittances(depths.view(), length / lattice.edge);
    let kept = (-length / lattice.reach).exp() as f32;
    let sum_of = |half: &[DVec3]| {
        let mut sum = Array3::zeros(cells.raw_dim());
        half.iter().for_each(|&stride| sweep(&cells, stride, kept, 1.0 / strides.len() as f32, &mut sum));
        sum
    };
    let (below, above) = rayon::join(|| sum_of(&strides[..4]), || sum_of(&strides[4..]));
    below + above
}

/// The share of light that gets through so many `cells` at each node, in standard layout.
fn transmittances(depths: ArrayView3<'_, f32>, cells: f64) -> Array3<f32> {
    let mut shares = depths.as_standard_layout().into_owned();
    shares.as_slice_mut().expect("standard layout").par_chunks_mut(1 << 14).for_each(|shares| {
        for share in shares {
            *share = if *share > 0.0 { (-*share * cells as f32).exp() } else { 1.0 };
        }
    });
    shares
}

/// Adds `weight` times the transmittance along `stride` to `sum`. Each layer passes on the share `kept` of a shadow.
fn sweep(cells: &Array3<f32>, stride: DVec3, kept: f32, weight: f32, sum: &mut Array3<f32>) {
    let (layers, rows, columns) = cells.dim();
    let mut mover =
        Mover { columns, across: taps(stride.x), down: taps(stride.y), between: vec![0.0; rows * columns] };
    // What is missing of the light that reaches a layer. Each after the first has skipped one more layer of obstacles.
    let mut shadows = vec![vec![0.0; rows * columns]; SKIPPED_LAYERS + 1];
    for number in 0..layers {
        let layer = if stride.z > 0.0 { layers - 1 - number } else { number };
        let cells = cells.index_axis(Axis(0), layer).to_slice().expect("standard layout");
        let sum = sum.index_axis_mut(Axis(0), layer).into_slice().expect("standard layout");
        vectorized(
            #[inline(always)]
            || {
                let mut leaving = shadows.pop().expect("there are some");
                sum.iter_mut().zip(&leaving).for_each(|(sum, shadow)| *sum += weight * (1.0 - shadow));
                for ((leaving, arriving), cell) in leaving.iter_mut().zip(&shadows[0]).zip(cells) {
                    let shadow = 1.0 - cell * (1.0 - kept * arriving);
                    // Denormal numbers are slow.
                    *leaving = if shadow < 1e-6 { 0.0 } else { shadow };
                }
                shadows.insert(0, leaving);
                for shadow in &mut shadows {
                    mover.apply(shadow);
                }
            },
        );
    }
}

/// The weights of the node before, the node itself and the one after, whose mean place is `shift`.
fn taps(shift: f64) -> [f32; 3] {
    let moment = (shift * shift + BLUR).max(shift.abs()).min(1.0);
    [(moment - shift) / 2.0, 1.0 - moment, (moment + shift) / 2.0].map(|weight| weight as f32)
}

/// Takes a layer's shadows to the next. None come in from outside.
struct Mover {
    columns: usize,
    across: [f32; 3],
    down: [f32; 3],
    between: Vec<f32>,
}

impl Mover {
    #[inline(always)]
    fn apply(&mut self, layer: &mut [f32]) {
        filter(layer, self.down, self.columns, &mut self.between);
        for (from, to) in self.between.chunks_exact(self.columns).zip(layer.chunks_exact_mut(self.columns)) {
            filter(from, self.across, 1, to);
        }
    }
}

/// Fills `to` with the weighted sums of each value of `from` and those `apart` before and after it.
#[inline(always)]
fn filter(from: &[f32], [before, own, after]: [f32; 3], apart: usize, to: &mut [f32]) {
    let last = from.len() - apart;
    for i in 0..apart {
        to[i] = own * from[i] + after * from[i + apart];
        to[last + i] = before * from[last + i - apart] + own * from[last + i];
    }
    let triples = from.iter().zip(&from[apart..]).zip(&from[2 * apart..]);
    for (to, ((a, b), c)) in to[apart..].iter_mut().zip(triples) {
        *to = before * a + own * b + after * c;
    }
}
