//! The field of a colour volume that has no bricks, and is read a sample at a time. Its rays may bend.

use super::field::{Batch, Field};
use super::lanes::{LANES, Lanes, Mask, Triple};
use super::rays::Rays;
use super::tiles::{Tile, tiles};
use crate::backend::{END_MARGIN, MISSING, Picture, View};
use crate::casting::{Optics, RaySampler};
use fearless_simd::{Level, Simd, dispatch, prelude::*};
use fearless_simd_macros::simd;
use glam::{DAffine3, DVec3};
use rayon::prelude::*;
use spt_core::ReadError;

type NewSampler<'a> = dyn Fn() -> RaySampler<'a> + Sync + 'a;

impl Optics<'_> {
    /// Draws a colour volume on the CPU, with `size` pixels across the view. A path in WGSL is left straight.
    ///
    /// Each sampler that `new_sampler` makes follows one ray after another.
    ///
    /// # Errors
    /// What a sampler returns.
    ///
    /// # Panics
    /// If the view does not composite colours.
    pub fn draw<'s>(&self, size: [usize; 2], new_sampler: &NewSampler<'s>) -> Result<Picture, ReadError> {
        let view = &self.view.resized(size);
        let mut picture = Picture::zeros(view.format, size);
        let draw = |tile| dispatch!(Level::new(), simd => draw_tile(simd, self, view, new_sampler, tile));
        tiles(size, Some(&mut picture)).into_par_iter().with_max_len(1).try_for_each(draw)?;
        Ok(picture)
    }
}

#[simd]
fn draw_tile<S: Simd>(
    simd: S,
    optics: &Optics<'_>,
    view: &View,
    new_sampler: &NewSampler<'_>,
    tile: Tile<'_>,
) -> Result<(), ReadError> {
    let colour = view.colour.as_ref().expect("a view of colours");
    let mut samplers = std::array::from_fn(|_| new_sampler());
    let mut outcome = Ok(());
    tile.draw(
        simd,
        view,
        #[inline(always)]
        |integrator, corner| {
            let rays = Rays::of_packet(simd, view, corner);
            let mut field = SampledField {
                optics,
                samplers: &mut samplers,
                outcome: &mut outcome,
                paths: optics
                    .path
                    .map(|_| Paths::new(optics, rays.at(Lanes::splat(simd, -0.5)), &rays.stride)),
                next: 0,
                point: rays.origin,
                steps: rays.length,
                values: [Lanes::splat(simd, MISSING); 4],
                rays,
            };
            integrator.composite_colours(simd, &mut field, colour);
        },
    );
    outcome
}

/// The whole of a packet's rays as one segment. A sample is so slow that a batch is one row, so that none is wasted.
struct SampledField<'a, 's, S: Simd> {
    optics: &'a Optics<'a>,
    samplers: &'a mut [RaySampler<'s>; LANES],
    /// After a failure, no ray has any samples.
    outcome: &'a mut Result<(), ReadError>,
    /// As they leave the camera.
    rays: Rays<S>,
    paths: Option<Paths>,
    /// The number of the next sample, its position, and the steps that are left from there.
    next: u32,
    point: Triple<S>,
    steps: Lanes<S>,
    /// The physical components of the last batch.
    values: [Lanes<S>; 4],
}

/// The lanes that are set in a mask's bits.
fn each_lane(bits: u64) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |lane| bits >> lane & 1 == 1)
}

impl<S: Simd> SampledField<'_, '_, S> {
    /// Reads the next sample of the `alive` rays, and says whether any may show.
    #[inline(always)]
    fn sample(&mut self, alive: Mask<S>, depth: Lanes<S>) -> Result<bool, ReadError> {
        let mut may_show = false;
        self.values = [Lanes::splat(alive.token(), MISSING); 4];
        for lane in each_lane(alive.to_bitmask()) {
            if let Some(colour) = self.samplers[lane](each!(a => self.point[a][lane]), depth[lane])? {
                each!(c in [0, 1, 2, 3] => self.values[c][lane] = colour[c]);
                may_show = true;
            }
        }
        Ok(may_show)
    }

    /// Moves the `alive` rays on by a step.
    #[inline(always)]
    fn advance(&mut self, alive: Mask<S>) {
        let simd = alive.token();
        self.next += 1;
        self.steps -= 1.0;
        let Some(paths) = &mut self.paths else {
            return self.point = self.rays.at(Lanes::splat(simd, self.next as f32));
        };
        let goes_on = alive & self.steps.simd_gt(0.0);
        let [offset, direction] = paths.turn(self.optics, goes_on.to_bitmask());
        let offset = each!(a => Lanes::load_array_ref(simd, &offset[a]));
        let direction = each!(a => Lanes::load_array_ref(simd, &direction[a]));
        let has_direction = (direction[0].abs() + direction[1].abs() + direction[2].abs()).simd_gt(0.0);
        let turned = Rays::new(self.optics.view, offset, direction);
        self.point = each!(a => turned.stride[a].mul_add(0.5, turned.start[a]));
        self.steps = has_direction.select(turned.leave - END_MARGIN, Lanes::splat(simd, 0.0));
    }
}

impl<S: Simd> Field<S> for SampledField<'_, '_, S> {
    #[inline(always)]
    fn rays(&self) -> &Rays<S> {
        &self.rays
    }

    #[inline(always)]
    fn next_batch(&mut self, open: Mask<S>, _: usize) -> Option<Batch<S>> {
        while self.next < self.optics.most_steps && self.outcome.is_ok() {
            let alive = open & self.steps.simd_gt(0.0);
            let first = Lanes::splat(open.token(), self.next as f32);
            let batch = Batch { lanes: alive, first, steps: self.steps, rows: 1 };
            if !alive.any_true() {
                break;
            }
            let may_show = self.sample(alive, self.rays.depth(batch.first));
            self.advance(alive);
            match may_show {
                Ok(true) => return Some(batch),
                Ok(false) => {}
                Err(error) => *self.outcome = Err(error),
            }
        }
        None
    }

    #[inline(always)]
    fn read(&mut self, channel: usize, values: &mut [Lanes<S>]) {
        let [gains, biases] = &self.optics.window;
        let value = self.values[channel];
        values[0] = value.simd_gt(MISSING).select(value.mul_add(gains[channel], biases[channel]), value);
    }

    // `Optics` has no surfaces or lighting, which alone look beside a sample.

    #[inline(always)]
    fn probe(&mut self, _: Mask<S>, _: usize, _: Lanes<S>, _: &mut [Lanes<S>]) {
        unreachable!("a view with a surface has no `Optics`")
    }

    #[inline(always)]
    fn gradient(&mut self, _: Mask<S>, _: usize, _: Lanes<S>, _: Lanes<S>) -> Triple<S> {
        unreachable!("a view with lighting has no `Optics`")
    }
}

/// Rays that bend, in the world. They are in `f64`, since each step builds on the last.
struct Paths {
    /// Where each one's last step began, and its unit direction.
    points: [DVec3; LANES],
    directions: [DVec3; LANES],
    to_camera: DAffine3,
}

impl Paths {
    /// The paths that begin at `point` with `stride`, in grid space.
    fn new<S: Simd>(optics: &Optics<'_>, point: Triple<S>, stride: &Triple<S>) -> Self {
        let to_world = DAffine3::from_cols_array_2d(&optics.to_world);
        let of_lane = |triple: &Triple<S>, lane: usize| DVec3::from(each!(a => f64::from(triple[a][lane])));
        Self {
            points: std::array::from_fn(|lane| to_world.transform_point3(of_lane(&point, lane))),
            directions: std::array::from_fn(|lane| {
                to_world.transform_vector3(of_lane(stride, lane)).normalize()
            }),
            to_camera: (to_world * optics.view.rays.to_grid()).inverse(),
        }
    }

    /// Takes a step in `lanes`, and steers. Returns the points and directions in the camera's frame, by axis and then
    /// lane. A ray that ends has the direction 0.
    fn turn(&mut self, optics: &Optics<'_>, lanes: u64) -> [[[f32; LANES]; 3]; 2] {
        let step = optics.view.step;
        let mut in_camera = [[[0.0; LANES]; 3]; 2];
        for lane in each_lane(lanes) {
            self.points[lane] += self.directions[lane] * step;
            self.directions[lane] =
                optics.steer(self.points[lane], self.directions[lane]).normalize_or_zero();
            let offset = self.to_camera.transform_point3(self.points[lane]);
            let direction = self.to_camera.transform_vector3(self.directions[lane] * step);
            for a in 0..3 {
                in_camera[0][a][lane] = offset[a] as f32;
                in_camera[1][a][lane] = direction[a] as f32;
            }
        }
        in_camera
    }
}
