//! Lighting a channel once for each run of samples, as [`RunLimit`] describes them.
//!
//! Rays end their runs at different samples. Those that have ended wait in a queue, and are lit a whole vector at a time.

use super::bricks::BrickField;
use super::lanes::{LANES, Lanes, Mask, Rgba, truncate};
use super::light::lit;
use super::rays::Rays;
use super::shadows::shadowed;
use crate::backend::RunLimit;
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

/// One number for each run in the queue. There is room to add a whole vector to nearly a whole one.
type Queue = [f32; 2 * LANES];

/// One channel's runs in one segment of a packet.
pub(super) struct Runs<S: Simd> {
    channel: usize,
    limit: RunLimit,
    /// Whether it has had any samples.
    is_used: bool,
    /// The unlit colour and the opacity that each ray's open run adds to its pixel.
    rgba: Rgba<S>,
    /// The sum of its samples' rows in the segment, each times the opacity that it adds.
    moment: Lanes<S>,
    spread: Lanes<S>,
    /// The value and the row of the sample before.
    last_value: Lanes<S>,
    last_row: Lanes<S>,
    /// How many runs are in the queue, and the place, colour and lane of each.
    waiting: usize,
    points: [Queue; 3],
    colours: [Queue; 4],
    owners: Queue,
    /// The sum of each ray's runs that have been lit.
    sums: [[f32; LANES]; 3],
}

impl<S: Simd> Runs<S> {
    #[inline(always)]
    pub fn new(simd: S, channel: usize, limit: RunLimit) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            channel,
            limit,
            rgba: [zero; 4],
            moment: zero,
            spread: zero,
            last_value: zero,
            last_row: zero,
            is_used: false,
            waiting: 0,
            points: [[0.0; _]; 3],
            colours: [[0.0; _]; 4],
            owners: [0.0; _],
            sums: [[0.0; LANES]; 3],
        }
    }

    /// Takes the samples with the numbers `sample`, which have `value`, and would add `rgba` to their pixels unlit.
    #[inline(always)]
    pub fn add(&mut self, field: &mut BrickField<'_, S>, sample: Lanes<S>, value: Lanes<S>, rgba: Rgba<S>) {
        let zero = Lanes::splat(value.token(), 0.0);
        let RunLimit { per_step, per_value } = self.limit;
        let row = sample - field.segment.first;
        let spread = (value - self.last_value).abs().mul_add(per_value, self.spread + per_step);
        let is_open = self.rgba[3].simd_gt(0.0);
        let follows = is_open & rgba[3].simd_gt(0.0) & row.simd_eq(self.last_row + 1.0);
        let cost = (spread * spread).max(RunLimit::HEAVIEST.recip());
        let goes_on = follows & ((self.rgba[3] + rgba[3]) * cost).simd_le(1.0);
        self.enqueue(is_open & !goes_on, &field.rays, field.segment.first);
        self.rgba = each!(c in [0, 1, 2, 3] => goes_on.select(self.rgba[c], zero) + rgba[c]);
        self.moment = rgba[3].mul_add(row, goes_on.select(self.moment, zero));
        self.spread = goes_on.select(spread, zero);
        self.last_value = value;
        self.last_row = row;
        if self.waiting >= LANES {
            self.light_queue(value.token(), field);
        }
        self.is_used = true;
    }

    /// Lights what is left of the segment, and adds all its runs to `rgb`.
    #[inline(always)]
    pub fn finish(&mut self, simd: S, field: &mut BrickField<'_, S>, rgb: &mut [Lanes<S>; 3]) {
        if !std::mem::take(&mut self.is_used) {
            return;
        }
        self.enqueue(self.rgba[3].simd_gt(0.0), &field.rays, field.segment.first);
        self.rgba[3] = Lanes::splat(simd, 0.0);
        while self.waiting > 0 {
            self.light_queue(simd, field);
        }
        *rgb = each!(c => rgb[c] + Lanes::load_array_ref(simd, &self.sums[c]));
        self.sums = [[0.0; LANES]; 3];
    }

    /// Puts the open runs of `lanes` in the queue. The segment starts at the sample numbers `first`.
    #[inline(always)]
    fn enqueue(&mut self, lanes: Mask<S>, rays: &Rays<S>, first: Lanes<S>) {
        let count = lanes.to_bitmask().count_ones() as usize;
        if count == 0 {
            return;
        }
        let end = self.waiting % LANES;
        let point = rays.at(first + self.moment / self.rgba[3]);
        each!(a => append(&mut self.points[a], end, point[a], lanes));
        each!(c in [0, 1, 2, 3] => append(&mut self.colours[c], end, self.rgba[c], lanes));
        append(&mut self.owners, end, lane_numbers(lanes.token()), lanes);
        self.waiting += count;
    }

    /// Lights up to a vector of runs from the front of the queue.
    #[simd]
    fn light_queue(&mut self, simd: S, field: &mut BrickField<'_, S>) {
        let view = field.view;
        let count = self.waiting.min(LANES);
        self.waiting -= count;
        let point = each!(a => take_front(simd, &mut self.points[a]));
        let mut rgba = each!(c in [0, 1, 2, 3] => take_front(simd, &mut self.colours[c]));
        let owners = take_front(simd, &mut self.owners);
        if let Some(lighting) = &view.lighting {
            let lanes = lane_numbers(simd).simd_lt(count as f32);
            rgba = lit(lighting, field.gradient_at(lanes, self.channel, &point, None), rgba);
        }
        if let Some(grid) = &view.shadows {
            rgba = shadowed(simd, rgba, grid, &point);
        }
        let owners = truncate(owners);
        for run in 0..count {
            each!(c => self.sums[c][owners[run] as usize % LANES] += rgba[c][run]);
        }
    }
}

#[inline(always)]
fn lane_numbers<S: Simd>(simd: S) -> Lanes<S> {
    Lanes::load_array_ref(
        simd,
        &each!(lane in [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15] => lane as f32),
    )
}

/// Writes the `lanes` of `values` from `end` on, and zeros after them.
#[inline(always)]
fn append<S: Simd>(queue: &mut Queue, end: usize, values: Lanes<S>, lanes: Mask<S>) {
    values.compress(lanes).store_slice(&mut queue[end..end + LANES]);
}

#[inline(always)]
fn take_front<S: Simd>(simd: S, queue: &mut Queue) -> Lanes<S> {
    let front = Lanes::from_slice(simd, &queue[..LANES]);
    queue.copy_within(LANES.., 0);
    front
}
