//! Interpolation inside one brick.
//!
//! Finding cells and reading them are separate short loops. Addresses then reach the scalar loads through memory,
//! which is faster than taking them out of vectors, and than gather instructions.

use super::rays::whole;
use super::{Lanes, Triple};
use crate::backend::{Encoding, MIDWAY, MISSING, PoolBrick, VALUE_LIMIT};
use fearless_simd::{Simd, f32x8, i32x8, prelude::*, u32x8, u32x16};
use fearless_simd_macros::simd;

/// Half a packet, whose corners fit the registers of every instruction set.
type Half<S> = f32x8<S>;

/// Where a packet's samples lie in a brick.
#[derive(Clone, Copy)]
pub(super) struct Cells<S: Simd> {
    /// Of each cell's first corner.
    offsets: u32x16<S>,
    fractions: Triple<S>,
}

impl<S: Simd> Cells<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self { offsets: u32x16::splat(simd, 0), fractions: [Lanes::splat(simd, 0.0); 3] }
    }
}

/// The map from voxel positions to positions among a brick's samples.
pub(super) struct Placement<'a> {
    brick: &'a PoolBrick,
    has_short_cell: bool,
    /// Just short of the last sample, so that rounding down always gives a cell.
    limit: [f32; 3],
}

impl<'a> Placement<'a> {
    #[inline(always)]
    pub fn new(brick: &'a PoolBrick) -> Self {
        let limit = each!(a => brick.cells[a] as f32 * (1.0 - f32::EPSILON / 2.0));
        Self { brick, has_short_cell: brick.scale != brick.last_scale, limit }
    }

    #[inline(always)]
    pub fn apply<S: Simd>(&self, voxel: &Triple<S>) -> Triple<S> {
        let PoolBrick { scale, offset, last_scale, last_offset, .. } = self.brick;
        let mut local = each!(a => voxel[a].mul_add(scale[a], offset[a]));
        if self.has_short_cell {
            local = each!(a => local[a].max(voxel[a].mul_add(last_scale[a], last_offset[a])));
        }
        each!(a => local[a].max(0.0).min(self.limit[a]))
    }
}

/// The samples of one slot, of which any cell up to `last` can be read.
struct Slot<'a> {
    /// The samples from each of a cell's four edges along x onwards.
    edges: [&'a [u16]; 4],
    last: u32,
}

impl<'a> Slot<'a> {
    #[inline(always)]
    fn new(samples: &'a [u16], [_, row, slice]: [usize; 3]) -> Self {
        let edges = [samples, &samples[row..], &samples[slice..], &samples[slice + row..]];
        Self { edges, last: edges[3].len().checked_sub(2).expect("a slot holds a cell") as u32 }
    }

    /// The two samples on each edge along x of the cells at `offsets`, as the low and high half of a word.
    ///
    /// # Safety
    /// No offset may be above `self.last`.
    #[inline(always)]
    #[allow(unsafe_code, reason = "bounds checks would cost as much as the loads")]
    unsafe fn pairs<S: Simd>(&self, simd: S, offsets: &[u32; 8]) -> [u32x8<S>; 4] {
        each!(edge in [0, 1, 2, 3] => u32x8::from_fn(
            simd,
            #[inline(always)]
            |lane| {
                let first = self.edges[edge].as_ptr().wrapping_add(offsets[lane] as usize);
                // SAFETY: every edge has at least `last + 2` samples, and the caller promises the rest.
                let word = unsafe { first.cast::<u32>().read_unaligned() };
                if cfg!(target_endian = "big") { word.rotate_left(16) } else { word }
            },
        ))
    }
}

/// Fills `values` with those of `brick`, in table units, at the positions `voxels`. `cells` is working space.
#[simd]
#[allow(unsafe_code, reason = "see `Slot::pairs`")]
pub(super) fn sample<S: Simd>(
    simd: S,
    brick: &PoolBrick,
    slots: &[Vec<u16>],
    voxels: &[Triple<S>],
    cells: &mut [Cells<S>],
    values: &mut [Lanes<S>],
) {
    let (cells, values) = (&mut cells[..voxels.len()], &mut values[..voxels.len()]);
    if brick.encoding == Encoding::Constant {
        return values.fill(Lanes::splat(simd, brick.min));
    }
    let [nx, ny, _] = each!(a => brick.cells[a] as usize + 1);
    let strides = each!(a => if brick.cells[a] > 0 { [1, nx, nx * ny][a] } else { 0 });
    let high = Slot::new(&slots[brick.slots[0] as usize], strides);
    let low =
        (brick.encoding != Encoding::Narrow).then(|| Slot::new(&slots[brick.slots[1] as usize], strides));
    let last = low.as_ref().map_or(high.last, |low| low.last.min(high.last));

    let placement = Placement::new(brick);
    for (cells, voxel) in cells.iter_mut().zip(voxels) {
        let local = placement.apply(voxel);
        let [x, y, z] = each!(a => local[a].floor());
        let offsets = whole(z.mul_add(strides[2] as f32, y.mul_add(strides[1] as f32, x))).min(last);
        *cells = Cells { offsets, fractions: [local[0] - x, local[1] - y, local[2] - z] };
    }

    let Some(low) = low else {
        return for_each_half(
            simd,
            cells,
            values,
            #[inline(always)]
            |offsets, [x, y, z]| {
                // SAFETY: the offsets were clamped to `last` above.
                let pairs = unsafe { high.pairs(simd, offsets) };
                let edges = each!(e in [0, 1, 2, 3] => lerp(to_float(pairs[e] & 0xffff), to_float(pairs[e] >> 16), x));
                across_edges(edges, y, z).mul_add(brick.gain, brick.bias)
            },
        );
    };
    for_each_half(
        simd,
        cells,
        values,
        #[inline(always)]
        |offsets, fractions| {
            // SAFETY: the offsets were clamped to `last` above, which is no more than either slot's.
            let (highs, lows) = unsafe { (high.pairs(simd, offsets), low.pairs(simd, offsets)) };
            let corners: [[Half<S>; 2]; 4] = each!(e in [0, 1, 2, 3] => {
                [(highs[e] << 16 | lows[e] & 0xffff).bitcast(), (highs[e] & 0xffff_0000 | lows[e] >> 16).bitcast()]
            });
            in_table_units(brick, corners, fractions)
        },
    );
}

#[inline(always)]
fn for_each_half<S: Simd>(
    simd: S,
    cells: &[Cells<S>],
    values: &mut [Lanes<S>],
    interpolate: impl Fn(&[u32; 8], [Half<S>; 3]) -> Half<S>,
) {
    for (Cells { offsets, fractions }, values) in cells.iter().zip(values) {
        for half in 0..2 {
            let fractions = each!(a => Half::load_array_ref(simd, &fractions[a].as_chunks().0[half]));
            interpolate(&offsets.as_chunks().0[half], fractions)
                .store_array(&mut values.as_chunks_mut().0[half]);
        }
    }
}

#[inline(always)]
fn to_float<S: Simd>(small: u32x8<S>) -> Half<S> {
    small.bitcast::<i32x8<S>>().to_float()
}

#[inline(always)]
fn lerp<S: Simd>(a: Half<S>, b: Half<S>, fraction: Half<S>) -> Half<S> {
    (b - a).mul_add(fraction, a)
}

#[inline(always)]
fn across_edges<S: Simd>(edges: [Half<S>; 4], y: Half<S>, z: Half<S>) -> Half<S> {
    lerp(lerp(edges[0], edges[1], y), lerp(edges[2], edges[3], y), z)
}

#[inline(always)]
fn interpolate<S: Simd>(corners: [[Half<S>; 2]; 4], [x, y, z]: [Half<S>; 3]) -> Half<S> {
    across_edges(each!(e in [0, 1, 2, 3] => lerp(corners[e][0], corners[e][1], x)), y, z)
}

/// Interpolates the float `corners` of a cell of `brick`.
#[inline(always)]
fn in_table_units<S: Simd>(
    brick: &PoolBrick,
    corners: [[Half<S>; 2]; 4],
    fractions: [Half<S>; 3],
) -> Half<S> {
    let [zero, one, missing] = each!(i => Half::splat(fractions[0].token(), [0.0, 1.0, MISSING][i]));
    if brick.encoding != Encoding::Masked {
        return interpolate(corners, fractions)
            .mul_add(brick.gain, brick.bias)
            .max(-VALUE_LIMIT)
            .min(VALUE_LIMIT);
    }
    let known =
        each!(e in [0, 1, 2, 3] => each!(x in [0, 1] => corners[e][x].is_nan().select(zero, corners[e][x])));
    let weights = each!(e in [0, 1, 2, 3] => each!(x in [0, 1] => corners[e][x].is_nan().select(zero, one)));
    let nearest = interpolate(weights, each!(a => fractions[a].simd_ge(MIDWAY).select(one, zero)));
    let value =
        (interpolate(known, fractions) / interpolate(weights, fractions)).mul_add(brick.gain, brick.bias);
    nearest.simd_gt(0.5).select(value.max(-VALUE_LIMIT).min(VALUE_LIMIT), missing)
}
