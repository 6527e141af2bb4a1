//! Choosing the widths of a band by rate and distortion, for eight leaves at once.
//!
//! Errors are in steps. A choice costs its squared error plus a price for each of its bits.

use super::leaf::{Band, Codes, DROP_ALL, HEADER_BITS, SHORTFALL_BITS, groups};
use super::{LANES, LEVELS, Plane, clear_details, place};
use fearless_simd::{f32x8, i32x8, mask32x8, prelude::*, u32x8};
use fearless_simd_macros::simd;
use std::array::from_fn;

/// A group helps to choose the widths if its details, left out, would cost more than this many bits.
const WORTH_CODING: f32 = 12.0;

/// A detail in steps.
#[derive(Clone, Copy)]
struct Detail<S: Simd> {
    /// Its error if it is left out.
    value: f32x8<S>,
    /// Its distance from the border between the codes for -1 and 0.
    size: f32x8<S>,
    /// Its error in a field that is wide enough.
    rounding: f32x8<S>,
}

/// A width, and the size of the largest detail that it stands for.
#[derive(Clone, Copy)]
struct Field<S: Simd> {
    width: i32x8<S>,
    reach: f32x8<S>,
    exists: mask32x8<S>,
}

impl<S: Simd> Field<S> {
    #[inline(always)]
    fn new(width: i32x8<S>) -> Self {
        let width = width.max(0);
        Self { width, reach: ((width + 126) << 23).bitcast::<f32x8<S>>() - 0.5, exists: width.simd_gt(0) }
    }

    #[inline(always)]
    fn squared_error(&self, detail: &Detail<S>) -> f32x8<S> {
        let error = self.exists.select(detail.rounding.max(detail.size - self.reach), detail.value);
        error * error
    }
}

/// The details of one level of a plane.
struct Details<'a, S: Simd> {
    simd: S,
    plane: &'a mut Plane,
    level: usize,
    per_step: [f32x8<S>; 7],
}

impl<S: Simd> Details<'_, S> {
    #[inline(always)]
    fn integer(&self, group: usize, detail: usize) -> f32x8<S> {
        i32x8::load_array(self.simd, self.plane[place(self.level, group, detail)]).to_float()
    }

    #[inline(always)]
    fn get(&self, group: usize, detail: usize) -> Detail<S> {
        let (integer, per_step) = (self.integer(group, detail), self.per_step[detail]);
        let size = ((integer + 0.5) * per_step).abs();
        Detail { value: integer * per_step, size, rounding: size - size.floor() - 0.5 }
    }

    /// The best width for one detail of the groups that are `counted`.
    #[inline(always)]
    fn best_width(&self, detail: usize, counted: &[mask32x8<S>], bit_price: f32x8<S>) -> i32x8<S> {
        let zero = f32x8::splat(self.simd, 0.0);
        let mut largest = zero;
        for (group, counts) in counted.iter().enumerate() {
            largest = largest.max(counts.select(self.get(group, detail).size, zero));
        }
        let enough = ((largest.bitcast::<i32x8<S>>() >> 23) - 125).max(1);
        let fields = [
            Field::new(enough),
            Field::new(enough - 1),
            Field::new(enough - 2),
            Field::new(i32x8::splat(self.simd, 0)),
        ];
        let mut costs = [zero; 4];
        for (group, counts) in counted.iter().enumerate() {
            let value = self.get(group, detail);
            for (cost, field) in costs.iter_mut().zip(&fields) {
                *cost += counts.select(field.squared_error(&value), zero);
            }
        }
        let (mut least, mut best) = (f32x8::splat(self.simd, f32::INFINITY), enough);
        for (cost, field) in costs.into_iter().zip(fields) {
            let cost = cost + bit_price * field.width.to_float::<f32x8<S>>();
            (least, best) = (least.min(cost), cost.simd_le(least).select(field.width, best));
        }
        best
    }

    /// Given the `widths` of loud groups, the best drop and its loud groups, and whether the band is worth having.
    #[inline(always)]
    fn best_drop(&self, widths: &[i32x8<S>; 7], price: f32x8<S>) -> Choice<S> {
        let level = self.level;
        let (zero, none) = (f32x8::splat(self.simd, 0.0), i32x8::splat(self.simd, 0));
        let (mut fields, mut rates) = ([[Field::new(none); 3]; 7], [zero; 4]);
        for (fields, &width) in fields.iter_mut().zip(widths) {
            for (drop, field) in fields.iter_mut().enumerate() {
                *field = Field::new(width - drop as i32);
                rates[drop] += price * field.width.to_float::<f32x8<S>>();
            }
        }
        let (mut totals, mut loud, mut left_out) = ([zero; 4], [[none; 2]; 4], zero);
        for group in 0..groups(level) {
            let mut costs = rates;
            for (detail, fields) in fields.iter().enumerate() {
                let value = self.get(group, detail);
                for (cost, field) in costs.iter_mut().zip(fields) {
                    *cost += field.squared_error(&value);
                }
                costs[DROP_ALL as usize] += value.value * value.value;
            }
            left_out += costs[DROP_ALL as usize];
            for drop in 0..4 {
                totals[drop] += costs[0].min(costs[drop]);
                loud[drop][group / 32] |=
                    costs[0].simd_lt(costs[drop]).select(none + (1 << (group % 32)), none);
            }
        }
        let has_header = level < LEVELS - 1;
        let mut least = totals[0];
        let mut choice = Choice { drop: none, loud: [none; 2], is_kept: none.simd_eq(0) };
        for drop in (1..4).filter(|_| has_header) {
            let cost = totals[drop] + price * groups(level) as f32;
            let better = cost.simd_lt(least);
            (least, choice.drop) = (least.min(cost), better.select(none + drop as i32, choice.drop));
            choice.loud =
                [better.select(loud[drop][0], choice.loud[0]), better.select(loud[drop][1], choice.loud[1])];
        }
        choice.is_kept = (least + price * (u32::from(has_header) * HEADER_BITS) as f32).simd_lt(left_out);
        choice
    }
}

struct Choice<S: Simd> {
    drop: i32x8<S>,
    loud: [i32x8<S>; 2],
    is_kept: mask32x8<S>,
}

/// Chooses each lane's band for one `level` of `plane`, puts its fields in `codes`, and leaves
/// in `plane` what they stand for.
#[simd]
pub(super) fn quantise<S: Simd>(
    simd: S,
    plane: &mut Plane,
    codes: &mut [Codes],
    level: usize,
    steps: &[[i32; 7]; LANES],
    price: [f32; LANES],
) -> [Band; LANES] {
    let (zero, none) = (f32x8::splat(simd, 0.0), i32x8::splat(simd, 0));
    let (price, mut step) = (f32x8::load_array(simd, price), [none; 7]);
    let mut details = Details { simd, plane, level, per_step: [zero; 7] };
    for (detail, step) in step.iter_mut().enumerate() {
        *step = i32x8::load_array(simd, from_fn(|lane| steps[lane][detail]));
        details.per_step[detail] = 1.0 / step.to_float::<f32x8<S>>();
    }

    let (mut counted, mut count) = ([none.simd_eq(1); groups(0)], zero);
    let counted = &mut counted[..groups(level)];
    for (group, counts) in counted.iter_mut().enumerate() {
        let mut energy = zero;
        for detail in 0..7 {
            let value = details.get(group, detail).value;
            energy += value * value;
        }
        *counts = energy.simd_gt(price * WORTH_CODING);
        count += counts.select(zero + 1.0, zero);
    }
    if count.reduce_max() == 0.0 {
        clear_details(details.plane, level);
        return Default::default();
    }

    let (mut widths, mut top) = ([none; 7], none);
    for (detail, width) in widths.iter_mut().enumerate() {
        *width = details.best_width(detail, counted, price * count);
        top = top.max(*width);
    }
    let narrowest = top - if level == LEVELS - 1 { 0 } else { (1 << SHORTFALL_BITS) - 1 };
    for width in &mut widths {
        *width = width.max(narrowest);
    }
    let Choice { drop, loud, is_kept } = details.best_drop(&widths, price);
    for width in &mut widths {
        *width = is_kept.select(*width, none);
    }

    let dropped = drop.simd_eq(DROP_ALL as i32).select(top, drop);
    for (group, codes) in codes.iter_mut().enumerate() {
        let less = (loud[group / 32] & (1 << (group % 32))).simd_eq(0).select(dropped, none);
        let (mut low, mut high) = (u32x8::splat(simd, 0), u32x8::splat(simd, 0));
        for detail in (0..7).rev() {
            let width = (widths[detail] - less).max(0);
            let levels = (none + 1) << width;
            let number = ((details.integer(group, detail) + 0.5) * details.per_step[detail]).floor();
            let code = (number.to_int::<i32x8<S>>() + (levels >> 1)).max(0).min(levels - 1);
            codes.fields[detail] = code.to_array();
            details.plane[place(level, group, detail)] =
                (((code + code + 1 - levels) * step[detail]) >> 1).to_array();
            let width: u32x8<S> = width.bitcast();
            (low, high) =
                (low << width | code.bitcast::<u32x8<S>>(), high << width | (low >> 1) >> (31 - width));
        }
        codes.packed = [low.to_array(), high.to_array()];
    }
    from_fn(|lane| {
        let loud = u64::from(loud[0][lane] as u32) | u64::from(loud[1][lane] as u32) << 32;
        Band::new(from_fn(|detail| widths[detail][lane] as u8), drop[lane] as u32, loud)
    })
}
