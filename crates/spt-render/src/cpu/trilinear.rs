//! Interpolation inside one brick.
//!
//! Finding cells and reading them are separate short loops. Addresses then reach the scalar loads through memory,
//! which is faster than taking them out of vectors, and than gather instructions.

use super::field::BATCH;
use super::lanes::{Lanes, Mask, Triple, truncate};
use crate::backend::{Encoding, MIDWAY, MISSING, PoolBrick, VALUE_LIMIT};
use fearless_simd::{Simd, f32x8, i32x8, prelude::*, u32x8, u32x16};
use fearless_simd_macros::simd;

/// Samples before and after those of a slot. They are read in pairs, which may reach beyond a brick.
pub(super) const MARGIN: usize = 1;

/// Half a packet, whose corners fit the registers of every instruction set.
type Half<S> = f32x8<S>;

/// Where a packet's samples lie in a brick.
#[derive(Clone, Copy)]
struct Cells<S: Simd> {
    /// Of each cell's first corner.
    offsets: u32x16<S>,
    fractions: Triple<S>,
}

/// The map from voxel positions to positions among a brick's samples.
pub(super) struct Placement<'a> {
    brick: &'a PoolBrick,
    pub has_short_cell: bool,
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

/// The samples of one slot, from each of a cell's four edges along x onwards.
struct Slot<'a>([&'a [u16]; 4]);

impl<'a> Slot<'a> {
    /// A slot in which any cell up to `last` can be read.
    #[inline(always)]
    fn new(samples: &'a [u16], [_, row, slice]: [usize; 3], last: u32) -> Self {
        let edges = [samples, &samples[row..], &samples[slice..], &samples[slice + row..]];
        assert!(last as usize + 2 <= edges[3].len(), "a slot holds its brick");
        Self(edges)
    }

    /// The two samples on an `edge` of the cells at `offsets`, as the low and high half of a word.
    ///
    /// # Safety
    /// No offset may be above the `last` that the slot was made with.
    #[inline(always)]
    #[allow(unsafe_code, reason = "bounds checks would cost as much as the loads")]
    unsafe fn pair<S: Simd>(&self, simd: S, edge: usize, offsets: &[u32; 8]) -> u32x8<S> {
        u32x8::from_fn(
            simd,
            #[inline(always)]
            |lane| {
                let first = self.0[edge].as_ptr().wrapping_add(offsets[lane] as usize);
                // SAFETY: every edge has at least `last + 2` samples, and the caller promises the rest.
                let word = unsafe { first.cast::<u32>().read_unaligned() };
                if cfg!(target_endian = "big") { word.rotate_left(16) } else { word }
            },
        )
    }
}

/// How a brick's samples lie in its slot.
#[derive(Clone, Copy)]
struct Layout {
    /// The distances between neighbours along x, y and z.
    strides: [usize; 3],
    /// The offset of the last cell.
    last: u32,
}

impl Layout {
    #[inline(always)]
    fn of(brick: &PoolBrick) -> Self {
        let [nx, ny, nz] = each!(a => brick.cells[a] as usize + 1);
        let strides = each!(a => if brick.cells[a] > 0 { [1, nx, nx * ny][a] } else { 0 });
        Self { strides, last: (nx * ny * nz - 1 - strides[0] - strides[1] - strides[2]) as u32 }
    }
}

/// The cells of the positions `local` among a brick's samples.
#[inline(always)]
fn cells_at<S: Simd>(local: Triple<S>, Layout { strides, last }: Layout) -> Cells<S> {
    let [x, y, z] = each!(a => local[a].floor());
    let offsets = truncate(z.mul_add(strides[2] as f32, y.mul_add(strides[1] as f32, x))).min(last);
    Cells { offsets, fractions: [local[0] - x, local[1] - y, local[2] - z] }
}

/// Where a few samples of each ray lie in a brick, or in any of the same node.
pub(super) struct Located<S: Simd> {
    cells: [Cells<S>; BATCH],
    /// How many of them have been found, and what none of their offsets is above.
    rows: usize,
    last: u32,
    /// Whether anything is wanted of each half of the packet.
    halves: [bool; 2],
}

impl<S: Simd> Located<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = Cells { offsets: u32x16::splat(simd, 0), fractions: [Lanes::splat(simd, 0.0); 3] };
        Self { cells: [zero; BATCH], rows: 0, last: 0, halves: [false; 2] }
    }

    /// Finds the cells of the positions `voxels` in `brick`, of which only `lanes` matter.
    #[simd]
    pub fn find(&mut self, _: S, brick: &PoolBrick, voxels: &[Triple<S>], lanes: Mask<S>) {
        let placement = Placement::new(brick);
        let layout = Layout::of(brick);
        for (cells, voxel) in self.cells.iter_mut().zip(voxels) {
            *cells = cells_at(placement.apply(voxel), layout);
        }
        self.last = layout.last;
        self.rows = voxels.len();
        self.halves = each!(half in [0, 1] => lanes.to_bitmask() >> (8 * half) & 0xff != 0);
    }
}

/// Fills `values` with those of `brick`, which is not constant, in table units.
#[simd]
#[allow(unsafe_code, reason = "see `Slot::pair`")]
pub(super) fn sample<S: Simd>(
    simd: S,
    brick: &PoolBrick,
    slots: &[Vec<u16>],
    located: &Located<S>,
    values: &mut [Lanes<S>],
) {
    let strides = Layout::of(brick).strides;
    let high = Slot::new(&slots[brick.slots[0] as usize][MARGIN..], strides, located.last);
    if brick.encoding.is_narrow() {
        return for_each_half(
            simd,
            located,
            values,
            #[inline(always)]
            |offsets, [x, y, z]| {
                // SAFETY: the slot was made with the `last` of these offsets.
                let pairs = each!(e in [0, 1, 2, 3] => unsafe { high.pair(simd, e, offsets) });
                let edges = each!(e in [0, 1, 2, 3] => along(pairs[e], x));
                across_edges(edges, y, z).mul_add(brick.gain, brick.bias)
            },
        );
    }
    let low = Slot::new(&slots[brick.slots[1] as usize][MARGIN..], strides, located.last);
    for_each_half(
        simd,
        located,
        values,
        #[inline(always)]
        |offsets, fractions| {
            // SAFETY: the slots were made with the `last` of these offsets.
            let [highs, lows] = each!(i in [0, 1] => each!(e in [0, 1, 2, 3] => unsafe { [&high, &low][i].pair(simd, e, offsets) }));
            let corners: [[Half<S>; 2]; 4] = each!(e in [0, 1, 2, 3] => {
                [(highs[e] << 16 | lows[e] & 0xffff).bitcast(), (highs[e] & 0xffff_0000 | lows[e] >> 16).bitcast()]
            });
            in_table_units(brick, corners, fractions)
        },
    );
}

/// Which corner of a cell gives its code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    Nearest,
    /// That with the greatest weight among those that are drawn.
    NearestDrawn,
}

/// The codes of a `brick` of segments, which is not constant, at the first row of `located`.
#[simd]
#[allow(unsafe_code, reason = "see `Slot::pair`")]
pub(super) fn codes<S: Simd>(
    simd: S,
    brick: &PoolBrick,
    slots: &[Vec<u16>],
    located: &Located<S>,
    choice: Choice,
) -> Lanes<S> {
    let slot = Slot::new(&slots[brick.slots[1] as usize][MARGIN..], Layout::of(brick).strides, located.last);
    let mut found = [Lanes::splat(simd, 0.0)];
    for_each_half(
        simd,
        located,
        &mut found,
        #[inline(always)]
        |offsets, fractions| {
            let [zero, one] = each!(i in [0, 1] => Half::splat(simd, i as f32));
            let weights = each!(a => {
                let far = match choice {
                    Choice::Nearest => fractions[a].simd_ge(MIDWAY).select(one, zero),
                    Choice::NearestDrawn => fractions[a],
                };
                [one - far, far]
            });
            let mut best = zero;
            let mut heaviest = zero;
            for edge in 0..4 {
                // SAFETY: the slot was made with the `last` of these offsets.
                let pair = unsafe { slot.pair(simd, edge, offsets) };
                for x in 0..2 {
                    let code = to_float(if x == 0 { pair & 0xffff } else { pair >> 16 });
                    let weight = weights[0][x] * weights[1][edge % 2] * weights[2][edge / 2];
                    let is_better = code.simd_gt(0.0) & weight.simd_gt(heaviest);
                    best = is_better.select(code, best);
                    heaviest = is_better.select(weight, heaviest);
                }
            }
            best
        },
    );
    found[0]
}

/// Whether [`read_neighbours`] can read `brick`.
#[inline(always)]
pub(super) fn can_read_neighbours(brick: &PoolBrick) -> bool {
    brick.encoding.is_narrow() && brick.scale == [1.0; 3] && brick.cells.iter().all(|&cells| cells > 0)
}

/// Fills `values` with the samples of `brick` one before and one after the positions `local` along each axis, as it keeps them.
///
/// The six share their corners and weights. Those outside the brick, or not in `lanes`, are arbitrary but finite.
#[simd]
#[allow(unsafe_code, reason = "see `Slot::pair`")]
pub(super) fn read_neighbours<S: Simd>(
    simd: S,
    lanes: Mask<S>,
    brick: &PoolBrick,
    slots: &[Vec<u16>],
    local: &Triple<S>,
    values: &mut [[Lanes<S>; 2]; 3],
) {
    let layout @ Layout { strides, last } = Layout::of(brick);
    let samples = &slots[brick.slots[0] as usize];
    let Cells { offsets, fractions } =
        cells_at(each!(a => local[a].max(0.0).min(Placement::new(brick).limit[a])), layout);
    let [before, slot, after] = each!(shift => Slot::new(&samples[MARGIN + shift - 1..], strides, last));
    let moved = each!(a in [1, 2] => [offsets.max(strides[a] as u32) - strides[a] as u32, (offsets + strides[a] as u32).min(last)]);
    // This keeps them in memory.
    let (offsets, moved) = std::hint::black_box((&offsets, &moved));
    let wanted = lanes.to_bitmask();
    for half in (0..2).filter(|half| wanted >> (8 * half) & 0xff != 0) {
        let [x, y, z] = each!(a => Half::load_array_ref(simd, &fractions[a].as_chunks().0[half]));
        // SAFETY: all offsets were clamped to `last`, with which the slots were made.
        let (early, late, outer) = unsafe {
            (
                each!(e in [0, 1, 2, 3] => before.pair(simd, e, &offsets.as_chunks().0[half])),
                each!(e in [0, 1, 2, 3] => after.pair(simd, e, &offsets.as_chunks().0[half])),
                each!(a in [0, 1] => each!(side in [0, 1] => each!(other in [0, 1] => {
                    along(slot.pair(simd, side << a | other << (1 - a), &moved[a][side].as_chunks().0[half]), x)
                }))),
            )
        };
        let corners = each!(e in [0, 1, 2, 3] => each!(i in [0, 1, 2, 3] => {
            to_float([early[e] & 0xffff, early[e] >> 16, late[e] & 0xffff, late[e] >> 16][i])
        }));
        let edges = each!(e in [0, 1, 2, 3] => lerp(corners[e][1], corners[e][2], x));
        // Four values on the line through the position along each axis.
        let lines = [
            each!(i in [0, 1, 2, 3] => across_edges(each!(e in [0, 1, 2, 3] => corners[e][i]), y, z)),
            each!(i in [0, 1, 2, 3] => {
                let [near, far] = [outer[0][0], [edges[0], edges[2]], [edges[1], edges[3]], outer[0][1]][i];
                lerp(near, far, z)
            }),
            each!(i in [0, 1, 2, 3] => {
                let [near, far] = [outer[1][0], [edges[0], edges[1]], [edges[2], edges[3]], outer[1][1]][i];
                lerp(near, far, y)
            }),
        ];
        each!(a => each!(side in [0, 1] => {
            lerp(lines[a][2 * side], lines[a][2 * side + 1], [x, y, z][a]).store_array(&mut values[a][side].as_chunks_mut().0[half])
        }));
    }
}

/// Interpolates between the halves of each of `pairs`.
#[inline(always)]
fn along<S: Simd>(pairs: u32x8<S>, fraction: Half<S>) -> Half<S> {
    lerp(to_float(pairs & 0xffff), to_float(pairs >> 16), fraction)
}

/// Fills the halves of `values` that are wanted, and leaves the others missing.
#[inline(always)]
fn for_each_half<S: Simd>(
    simd: S,
    located: &Located<S>,
    values: &mut [Lanes<S>],
    interpolate: impl Fn(&[u32; 8], [Half<S>; 3]) -> Half<S>,
) {
    for half in 0..2 {
        for (Cells { offsets, fractions }, values) in located.cells[..located.rows].iter().zip(&mut *values) {
            let fractions = each!(a => Half::load_array_ref(simd, &fractions[a].as_chunks().0[half]));
            let found = match located.halves[half] {
                true => interpolate(&offsets.as_chunks().0[half], fractions),
                false => Half::splat(simd, MISSING),
            };
            found.store_array(&mut values.as_chunks_mut().0[half]);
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
