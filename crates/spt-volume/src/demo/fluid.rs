//! Stable fluids with buoyancy and vorticity confinement. The smoke is carried on a grid twice as fine.

use super::grid::{around, blend, compute, compute_within, corners, sample_vector};
use ndarray::{Array3, Axis, Slice};
use spt_core::Region;
use std::array::from_fn;
use std::ops::AddAssign;

/// Upward pull on dense smoke, in box widths a step squared.
const BUOYANCY: f32 = 0.0028;
/// How much of the swirl that advection smooths away is put back.
const CONFINEMENT: f32 = 0.30;
/// What is left of the smoke after a step.
const PERSISTENCE: f32 = 0.988;
/// Thinner smoke counts as none, which leaves most of the box empty.
const THINNEST: f32 = 1e-3;
/// Jacobi sweeps a step. Each step starts from the last one's pressure, so a few are enough.
const SWEEPS: usize = 24;

type Vector = [f32; 3];

pub(super) struct Fluid {
    shape: [usize; 3],
    /// In cells a step, along z, y and x.
    velocity: Array3<Vector>,
    pressure: Array3<f32>,
    smoke: Array3<f32>,
    steps: usize,
}

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

fn length(vector: Vector) -> f32 {
    vector.iter().map(|c| c * c).sum::<f32>().sqrt()
}

/// The central difference of `of` along `axis`.
#[inline]
fn slope<T: Copy>(field: &Array3<T>, at: [usize; 3], axis: usize, of: impl Fn(T) -> f32) -> f32 {
    let [before, after] = around(field, at, axis);
    (of(after) - of(before)) / 2.0
}

impl Fluid {
    /// Still air in a box of `width` cells, an even number.
    pub(super) fn new(width: usize) -> Self {
        let shape = [width * 3 / 2, width, width];
        let smoke = Array3::zeros(shape.map(|n| 2 * n));
        Self { shape, velocity: Array3::default(shape), pressure: Array3::zeros(shape), smoke, steps: 0 }
    }

    pub(super) fn smoke(&self) -> &Array3<f32> {
        &self.smoke
    }

    pub(super) fn steps(&self) -> usize {
        self.steps
    }

    pub(super) fn advance(&mut self) {
        self.accelerate();
        self.project();
        self.carry_smoke();
        self.steps += 1;
    }

    /// Advects the velocity, and adds the forces.
    fn accelerate(&mut self) {
        let velocity = &self.velocity;
        let width = self.shape[2] as f32;
        let curl: Array3<Vector> = compute(self.shape, |at| {
            let along = |axis: usize, component: usize| slope(velocity, at, axis % 3, |v| v[component % 3]);
            from_fn(|i| along(i + 1, i + 2) - along(i + 2, i + 1))
        });
        let swirl = curl.mapv(length);
        self.velocity = compute(self.shape, |at| {
            let carried = sample_vector(velocity, from_fn(|a| at[a] as f32 - velocity[at][a]));
            let inwards: Vector = from_fn(|a| slope(&swirl, at, a, |size| size));
            let confinement = cross(inwards, curl[at]).map(|c| CONFINEMENT * c / (length(inwards) + 1e-6));
            let lift = [BUOYANCY * width * self.smoke[at.map(|i| 2 * i)], 0.0, 0.0];
            from_fn(|a| {
                if at[a] == 0 || at[a] + 1 == self.shape[a] {
                    0.0
                } else {
                    carried[a] + confinement[a] + lift[a]
                }
            })
        });
    }

    /// Takes the divergence out of the velocity.
    fn project(&mut self) {
        let divergence: Array3<f32> =
            compute(self.shape, |at| (0..3).map(|a| slope(&self.velocity, at, a, |v| v[a])).sum());
        let before = Slice::from(..-1);
        let after = Slice::from(1..);
        let first = Slice::from(..1);
        let last = Slice::from(-1..);
        for _ in 0..SWEEPS {
            let mut sum = -&divergence;
            for axis in (0..3).map(Axis) {
                // At a wall, a cell is its own neighbour.
                for (to, from) in [(after, before), (before, after), (first, first), (last, last)] {
                    sum.slice_axis_mut(axis, to).add_assign(&self.pressure.slice_axis(axis, from));
                }
            }
            // Damped, or the finest ripple would never die away.
            self.pressure.zip_mut_with(&sum, |pressure, sum| *pressure = 0.1 * *pressure + 0.15 * sum);
        }
        self.velocity =
            compute(self.shape, |at| from_fn(|a| self.velocity[at][a] - slope(&self.pressure, at, a, |p| p)));
    }

    /// A box around the nozzle and all that the smoke can get to in one step.
    fn reach(&self) -> Region {
        let [_, ny, nx] = self.shape.map(|n| 2 * n);
        let whole = Region::whole(self.shape.map(|n| 2 * n));
        let mut region = Region::new(0..nx / 4, ny / 3..ny - ny / 3, nx / 3..nx - nx / 3);
        for (index, row) in self.smoke.rows().into_iter().enumerate() {
            if let Some((first, last)) =
                row.iter().position(|&v| v > 0.0).zip(row.iter().rposition(|&v| v > 0.0))
            {
                region = region.union(&Region::new(
                    index / ny..index / ny + 1,
                    index % ny..index % ny + 1,
                    first..last + 1,
                ));
            }
        }
        let margin = 2 + 2 * self.velocity.iter().map(|&v| length(v)).fold(0.0, f32::max).ceil() as usize;
        Region { start: region.start.map(|i| i.saturating_sub(margin)), end: region.end.map(|i| i + margin) }
            .intersection(&whole)
    }

    /// MacCormack advection, which keeps thin sheets of smoke sharp, and a source that wanders.
    fn carry_smoke(&mut self) {
        let shape = self.shape.map(|n| 2 * n);
        let reach = self.reach();
        let flow =
            compute_within(shape, reach, |at| sample_vector(&self.velocity, at.map(|i| i as f32 / 2.0)));
        let along = |at: [usize; 3], steps: f32| from_fn(|a| at[a] as f32 + 2.0 * steps * flow[at][a]);
        let first_guess = compute_within(shape, reach, |at| blend(corners(&self.smoke, along(at, -1.0))));
        let time = self.steps as f32;
        let width = shape[2] as f32;
        let nozzle = [0.11, 0.5 + 0.035 * (0.21 * time).sin(), 0.5 + 0.035 * (0.13 * time).cos()];
        self.smoke = compute_within(shape, reach, |at| {
            let source = (1.0 - length(from_fn(|a| at[a] as f32 / width - nozzle[a])) / 0.1) * 4.0;
            let mut carried = 0.0;
            if first_guess[at] > 0.0 {
                let returned = blend(corners(&first_guess, along(at, 1.0)));
                let upstream = corners(&self.smoke, along(at, -1.0)).map(|(value, _)| value);
                let least = upstream.into_iter().fold(1.0, f32::min);
                let most = upstream.into_iter().fold(0.0, f32::max);
                carried =
                    PERSISTENCE * (first_guess[at] + (self.smoke[at] - returned) / 2.0).clamp(least, most);
            }
            Some(carried.max(source.min(1.0))).filter(|&density| density >= THINNEST).unwrap_or(0.0)
        });
    }
}
