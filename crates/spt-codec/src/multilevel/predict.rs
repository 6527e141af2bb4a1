//! The prediction of a pass's odd samples. The arithmetic wraps at 16 bits, and is part of the format.

use super::Precision;
use super::context::paired;
use super::grid::{CodeGrid, Edges, LANES, Neighbours, Vector};
use super::pass::Pass;
use super::rans::Pairs;
use fearless_simd::{i16x16, prelude::*, u16x16};
use fearless_simd_macros::simd;

/// The terms that correct the midpoint of two even samples. The last two are those that the slice before had.
pub(super) const TERMS: usize = 6;
/// Weights are in units of 2 to the minus this.
pub(super) const WEIGHT_BITS: u32 = 6;

/// How much each term counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Weights {
    /// Of the bend along the pass's axis, the bends along the two others, the slope towards a sample past the last
    /// even one, and how far the slice before was from its midpoint, and its bend.
    pub each: [i8; TERMS],
    /// The low bits that terms lose first, so that their sum does not wrap.
    pub shift: u8,
}

impl Weights {
    /// Those of a pass that is too small to pay for its own: between linear and cubic interpolation.
    pub const SMALL: Self = Self { each: [2, 0, 0, 8, 0, 0], shift: 2 };
}

/// What the even samples tell of a vector of odd ones.
pub(super) struct Surroundings<S: Simd> {
    pub midpoint: i16x16<S>,
    /// What rounding the midpoint down has lost, in halves.
    remainder: i16x16<S>,
    pub terms: [i16x16<S>; 4],
    /// How far the evens are from a constant.
    pub activity: u16x16<S>,
}

/// One slice of a pass.
#[derive(Clone, Copy)]
pub(super) struct SliceOf<'a> {
    pub evens: &'a CodeGrid,
    /// Of the evens.
    pub edges: &'a Edges,
    pub z: usize,
}

/// The even samples around one slice of odd ones.
pub(super) struct Stencil<'a> {
    /// The two before and the two after.
    along: [&'a [Vector]; 4],
    has: Neighbours<'a>,
    /// For each other axis, the nearest two moved each way along it.
    across: [[&'a [Vector]; 4]; 2],
    has_across: [&'a [Vector]; 2],
}

impl<'a> Stencil<'a> {
    #[inline(always)]
    pub fn new(SliceOf { evens, edges, z }: SliceOf<'a>, axis: usize) -> Self {
        let count = evens.pitch / LANES;
        let strides = evens.strides();
        let stride = strides[axis];
        let others = [usize::from(axis == 0), 1 + usize::from(axis < 2)];
        let moved = {
            #[inline(always)]
            |offset: isize| evens.vectors(z, offset)
        };
        let across = {
            #[inline(always)]
            |side: isize| [moved(-side), moved(side), moved(stride - side), moved(stride + side)]
        };
        // With one length for all, the loop over a slice needs no checks.
        let Neighbours { before, after, far } = edges.along(axis, z);
        Self {
            along: [moved(-stride), moved(0), moved(stride), moved(2 * stride)],
            has: Neighbours { before: &before[..count], after: &after[..count], far: &far[..count] },
            across: [across(strides[others[0]]), across(strides[others[1]])],
            has_across: [&edges.inner(others[0], z)[..count], &edges.inner(others[1], z)[..count]],
        }
    }

    #[inline(always)]
    pub fn at<S: Simd>(&self, simd: S, index: usize) -> Surroundings<S> {
        let load = {
            #[inline(always)]
            |vectors: &[Vector]| i16x16::load_array_ref(simd, &vectors[index])
        };
        let has_before = load(self.has.before);
        let has_after = load(self.has.after);
        let has_far = load(self.has.far);
        let near = load(self.along[1]);
        let next = load(self.along[2]);
        let slope_before = (near - load(self.along[0])) & has_before;
        let slope = (next - near) & has_after;
        let bend_before = (slope_before - slope) & has_before;
        let bend_after = (slope + next - load(self.along[3])) & has_far;
        // Where only one side has a bend, it counts twice.
        let bend = (bend_before + bend_after) & has_after;
        let bend = bend + (bend & (has_before ^ has_far));
        let twice = (near + next) << 1;
        let across = {
            #[inline(always)]
            |other: usize| {
                let [a, b, c, d] = self.across[other];
                (load(a) + load(b) + load(c) + load(d) - twice) & load(self.has_across[other]) & has_after
            }
        };
        Surroundings {
            midpoint: near + (slope >> 1),
            remainder: slope & 1,
            terms: [bend, across(0), across(1), slope_before & !has_after],
            activity: bend_before
                .unsigned_abs()
                .saturating_add(bend_after.unsigned_abs())
                .saturating_add(slope.unsigned_abs()),
        }
    }
}

/// What is kept of a vector of odd samples, for its own residuals and for the prediction of the next slice.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(super) struct Forecast {
    pub predicted: Vector,
    /// The sum for each pair, in which a lane with no sample counts as -1.
    pub activity: Pairs,
    midpoint: Vector,
    bend: Vector,
}

/// Replaces the `forecasts` of the slice before, whose samples were `odds`, by those of this one.
#[simd]
pub(super) fn forecast<S: Simd>(
    simd: S,
    pass: &Pass,
    precision: Precision,
    slice: SliceOf<'_>,
    odds: &[Vector],
    forecasts: &mut [Forecast],
) {
    let Weights { each, shift } = pass.weights;
    let stencil = Stencil::new(slice, pass.axis);
    let count = stencil.has.after.len();
    let valid = &slice.edges.valid(pass, slice.z)[..count];
    let odds = &odds[..count];
    let forecasts = &mut forecasts[..count];
    let [low, high] = precision.limits;
    let shift = u32::from(shift);
    let fraction = WEIGHT_BITS - shift;
    let half = (1i16 << fraction) >> 1;
    for index in 0..count {
        let forecast = &mut forecasts[index];
        let Surroundings { midpoint, remainder, terms, activity } = stencil.at(simd, index);
        let missed =
            i16x16::load_array_ref(simd, &odds[index]) - i16x16::load_array_ref(simd, &forecast.midpoint);
        let terms =
            [terms[0], terms[1], terms[2], terms[3], missed, i16x16::load_array_ref(simd, &forecast.bend)];
        let mut sum = remainder * half + half;
        for term in 0..TERMS {
            sum += (terms[term] >> shift) * i16::from(each[term]);
        }
        (midpoint + (sum >> fraction)).max(low).min(high).store_array(&mut forecast.predicted);
        let activity: i16x16<S> = activity.min(i16::MAX as u16).bitcast();
        paired(activity | !i16x16::load_array_ref(simd, &valid[index])).store_array(&mut forecast.activity);
        midpoint.store_array(&mut forecast.midpoint);
        terms[0].store_array(&mut forecast.bend);
    }
}

/// The samples that are so many steps from their prediction.
#[inline(always)]
pub(super) fn corrected<S: Simd>(forecast: &Forecast, residuals: i16x16<S>, precision: Precision) -> Vector {
    let [low, high] = precision.limits;
    let predicted = i16x16::load_array_ref(residuals.simd, &forecast.predicted);
    *(predicted + residuals * precision.step() as i16).max(low).min(high)
}
