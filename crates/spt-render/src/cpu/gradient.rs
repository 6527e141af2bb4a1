//! Gradients of the field of bricks, as [`Lighting`](crate::backend::Lighting) defines them.
//!
//! Which way a lane's gradient is worked out depends on that lane alone, so that packets of any rays round alike.

use super::bricks::BrickField;
use super::lanes::{Lanes, Mask, Triple, within};
use super::trilinear::{can_read_neighbours, read_neighbours};
use crate::backend::{Encoding, MISSING};
use fearless_simd::{Simd, prelude::*};
use fearless_simd_macros::simd;

/// The points whose gradients are wanted.
struct Centres<'a, S: Simd> {
    channel: usize,
    point: Triple<S>,
    /// Their values, if those are known.
    value: Option<&'a Lanes<S>>,
}

impl<S: Simd> BrickField<'_, S> {
    /// A channel's gradient at the `lanes` of `point`, whose `value` may be known. It is finite in the others.
    #[simd]
    pub fn gradient_at(
        &mut self,
        lanes: Mask<S>,
        channel: usize,
        point: &Triple<S>,
        value: Option<&Lanes<S>>,
    ) -> Triple<S> {
        let simd = lanes.token();
        let zero = Lanes::splat(simd, 0.0);
        let centres = Centres { channel, point: *point, value };
        let brick = self.brick(channel);
        if !(self.is_direct && can_read_neighbours(brick)) {
            let [low, high] = self.segment.bounds;
            let interior = [each!(a => low[a] + 1.0), each!(a => high[a] - 1.0)];
            if brick.encoding == Encoding::Constant && !(lanes & !within(point, &interior)).any_true() {
                return [zero; 3];
            }
            return self.probed_gradient(lanes, &centres);
        }
        let local = each!(a => point[a] + brick.offset[a]);
        let mut neighbours = [[zero; 2]; 3];
        read_neighbours(simd, lanes, brick, self.slots, &local, &mut neighbours);
        let mut gradient = each!(a => (neighbours[a][1] - neighbours[a][0]) * (0.5 * brick.gain));
        let ends = each!(a => brick.cells[a] as f32);
        let outside = lanes & !within(&local, &[[0.0; 3], each!(a => ends[a].next_up())]);

        // Within a cell of a face, one neighbour lies in the next brick.
        let [low, high] = self.view.bounds;
        for a in 0..3 {
            let beyond = [lanes & local[a].simd_lt(1.0), lanes & local[a].simd_ge(ends[a] - 1.0)];
            let near_face = beyond[0] | beyond[1];
            if !near_face.any_true() {
                continue;
            }
            let places = [(point[a] - 1.0).max(low[a]), (point[a] + 1.0).min(high[a])];
            let values = each!(side in [0, 1] => {
                let own = neighbours[a][side].mul_add(brick.gain, brick.bias);
                let mut beside = *point;
                beside[a] = places[side];
                match beyond[side].any_true() {
                    true => beyond[side].select(self.anywhere(beyond[side], channel, &beside, 0), own),
                    false => own,
                }
            });
            gradient[a] = near_face.select(self.slope(near_face, &centres, a, places, values), gradient[a]);
        }
        if outside.any_true() {
            let probed = self.probed_gradient(outside, &centres);
            gradient = each!(a => outside.select(probed[a], gradient[a]));
        }
        gradient
    }

    /// The gradient from six separate samples, which works in any brick.
    #[simd]
    fn probed_gradient(&mut self, lanes: Mask<S>, centres: &Centres<'_, S>) -> Triple<S> {
        let [low, high] = self.view.bounds;
        let point = each!(a => centres.point[a].max(low[a]).min(high[a]));
        let mut around = [point; 6];
        for a in 0..3 {
            around[2 * a][a] = (point[a] - 1.0).max(low[a]);
            around[2 * a + 1][a] = (point[a] + 1.0).min(high[a]);
        }
        let mut values = [point[0]; 6];
        self.read_at(lanes, centres.channel, &around, &mut values);
        let centres = Centres { point, ..*centres };
        each!(a => {
            let places = [around[2 * a][a], around[2 * a + 1][a]];
            self.slope(lanes, &centres, a, places, [values[2 * a], values[2 * a + 1]])
        })
    }

    /// The slope between two `places` along an `axis`. Where one's value is missing, the centre takes its place.
    #[inline(always)]
    fn slope(
        &mut self,
        lanes: Mask<S>,
        centres: &Centres<'_, S>,
        axis: usize,
        mut places: [Lanes<S>; 2],
        mut values: [Lanes<S>; 2],
    ) -> Lanes<S> {
        let known = each!(side in [0, 1] => values[side].simd_gt(MISSING));
        let one_sided = lanes & !(known[0] & known[1]);
        if one_sided.any_true() {
            let centre = match centres.value {
                Some(&value) => value,
                None => self.anywhere(one_sided, centres.channel, &centres.point, 0),
            };
            places = each!(side in [0, 1] => known[side].select(places[side], centres.point[axis]));
            values = each!(side in [0, 1] => known[side].select(values[side], centre));
        }
        let slope = (values[1] - values[0]) / (places[1] - places[0]).max(1e-3);
        (lanes & values[0].min(values[1]).simd_gt(MISSING)).select(slope, Lanes::splat(lanes.token(), 0.0))
    }
}
