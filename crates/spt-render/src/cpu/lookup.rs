//! Piecewise linear maps and colour tables for a whole packet.

use super::lanes::{Lanes, Rgba, truncate};
use crate::backend::{LAST_ENTRY, MISSING, PiecewiseLinear, TABLE_LEN, Table};
use fearless_simd::{Simd, f32x4, f32x8, f64x4, prelude::*, u32x16};
use fearless_simd_macros::simd;

/// [`PiecewiseLinear::apply`] on every lane.
#[simd]
pub(super) fn mapped<S: Simd>(input: Lanes<S>, map: &PiecewiseLinear) -> Lanes<S> {
    // Neighbouring rays mostly fall in the same few pieces, which are cheaper to try in turn than to search.
    let pieces = &map.pieces[map.piece(input.reduce_min())..];
    let highest = input.reduce_max();
    if pieces.get(16).is_some_and(|piece| piece[0] <= highest) {
        return Lanes::from_fn(input.token(), |lane| map.apply(input[lane]));
    }
    let mut output = Lanes::splat(input.token(), pieces[0][1]);
    for &[from, to, slope, _] in pieces.iter().take_while(|piece| piece[0] <= highest) {
        output = input.simd_ge(from).select((input - from).mul_add(slope, to), output);
    }
    output
}

/// [`Table::index`] on every lane.
#[inline(always)]
pub(super) fn index<S: Simd>(table: &Table, value: Lanes<S>) -> u32x16<S> {
    let place = match &table.entry_map {
        Some(map) => mapped(value, map),
        None => value,
    };
    truncate((place + 0.5).max(0.0).min(LAST_ENTRY))
}

/// The four components of the entries at `indices`.
#[inline(always)]
pub(super) fn entries<S: Simd>(simd: S, table: &Table, indices: &u32x16<S>) -> Rgba<S> {
    let [low, high] = each!(half in [0, 1] => {
        let [a, b, c, d] = each!(lane in [0, 1, 2, 3] => {
            let [near, far] = each!(block in [0, 1] => {
                f32x4::load_array_ref(simd, &table.entries[indices[8 * half + 4 * block + lane] as usize % TABLE_LEN])
            });
            near.combine(far)
        });
        let [rg_ab, ba_ab] = zip_blocks(a, b);
        let [rg_cd, ba_cd] = zip_blocks(c, d);
        let [r, g] = zip_blocks::<S, f64x4<S>>(rg_ab.bitcast(), rg_cd.bitcast());
        let [b, a] = zip_blocks::<S, f64x4<S>>(ba_ab.bitcast(), ba_cd.bitcast());
        each!(c in [0, 1, 2, 3] => [r, g, b, a][c].bitcast::<f32x8<S>>())
    });
    each!(c in [0, 1, 2, 3] => low[c].combine(high[c]))
}

/// The opacities alone of the entries at `indices`.
#[inline(always)]
pub(super) fn opacities<S: Simd>(simd: S, table: &Table, indices: &u32x16<S>) -> Lanes<S> {
    Lanes::from_fn(
        simd,
        #[inline(always)]
        |lane| table.entries[indices[lane] as usize % TABLE_LEN][3],
    )
}

/// Interleaves the low halves of each 128-bit block of two vectors, and then the high halves.
///
/// That is one instruction each on any CPU. The compiler cancels the moves between blocks.
#[inline(always)]
fn zip_blocks<S: Simd, V: SimdSplit<S>>(a: V, b: V) -> [V; 2] {
    let (first, second) = a.interleave(b);
    let first = first.split();
    let second = second.split();
    [first.0.combine(second.0), first.1.combine(second.1)]
}

/// The entries for `value`, with zeros where it is missing.
#[simd]
pub(super) fn classify<S: Simd>(value: Lanes<S>, table: &Table) -> Rgba<S> {
    let simd = value.token();
    let known = value.simd_gt(MISSING);
    let entries = entries(simd, table, &index(table, value));
    each!(c in [0, 1, 2, 3] => known.select(entries[c], Lanes::splat(simd, 0.0)))
}
