//! A packet of 4 x 4 rays has one SIMD lane for each ray.

use fearless_simd::{Simd, f32x16, i32x16, mask32x16, prelude::*, u32x16};

/// Pixels along the edge of a packet.
pub(super) const PACKET: usize = 4;
pub(super) const LANES: usize = PACKET * PACKET;

/// One number for each ray of a packet.
pub(super) type Lanes<S> = f32x16<S>;
pub(super) type Mask<S> = mask32x16<S>;
/// A position, direction or colour for each ray.
pub(super) type Triple<S> = [Lanes<S>; 3];
/// A colour multiplied by its opacity, and that opacity.
pub(super) type Rgba<S> = [Lanes<S>; 4];

#[inline(always)]
pub(super) fn dot<S: Simd>(a: Triple<S>, b: [f32; 3]) -> Lanes<S> {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}

/// Clamps to the range from 0 to 1.
#[inline(always)]
pub(super) fn saturate<S: Simd>(value: Lanes<S>) -> Lanes<S> {
    value.max(0.0).min(1.0)
}

/// Rounds towards zero. The signed conversion is one instruction where the unsigned one is many.
#[inline(always)]
pub(super) fn truncate<S: Simd>(value: Lanes<S>) -> u32x16<S> {
    value.to_int::<i32x16<S>>().bitcast()
}

/// The lanes of `point` that are in a box, without its upper faces.
#[inline(always)]
pub(super) fn within<S: Simd>(point: &Triple<S>, [low, high]: &[[f32; 3]; 2]) -> Mask<S> {
    let [x, y, z] = each!(a => point[a].simd_ge(low[a]) & point[a].simd_lt(high[a]));
    x & y & z
}

/// The first of `lanes`, of which there must be one.
#[inline(always)]
pub(super) fn first_of<S: Simd>(lanes: Mask<S>) -> usize {
    lanes.to_bitmask().trailing_zeros() as usize % LANES
}
