//! Looking up the light that shadows leave.

use super::lanes::{Lanes, Rgba, Triple, truncate};
use crate::backend::LightGrid;
use fearless_simd::{Simd, i32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

/// `rgba` in the light that `grid` has at `point`.
#[simd]
pub(super) fn shadowed<S: Simd>(simd: S, rgba: Rgba<S>, grid: &LightGrid, point: &Triple<S>) -> Rgba<S> {
    let [columns, rows, _] = grid.shape;
    // Just short of the last node, so that rounding down always gives a cell.
    let limit = each!(a => (grid.shape[a] - 1) as f32 * (1.0 - f32::EPSILON));
    let place = each!(a => point[a].mul_add(grid.scale[a], grid.offset[a]).max(0.0).min(limit[a]));
    let cell = each!(a => place[a].floor());
    let [x, y, z] = each!(a => place[a] - cell[a]);
    let first = truncate(cell[2].mul_add(rows as f32, cell[1]).mul_add(columns as f32, cell[0]));
    let reach = (rows + 1) * columns + 2;
    let first = first.min((grid.samples.len() - reach) as u32);

    let mut pairs = [[0; 16]; 4];
    for lane in 0..16 {
        let near = &grid.samples[first[lane] as usize..][..reach];
        for (pairs, start) in pairs.iter_mut().zip([0, columns, rows * columns, (rows + 1) * columns]) {
            pairs[lane] = bytemuck::pod_read_unaligned::<u32>(bytemuck::cast_slice(&near[start..start + 2]));
        }
    }
    let edges = each!(e in [0, 1, 2, 3] => {
        let pair = u32x16::load_array_ref(simd, &pairs[e]);
        let halves = each!(half in [0, 1] => [pair & 0xffff, pair >> 16][half].bitcast::<i32x16<S>>().to_float::<Lanes<S>>());
        let [own, next] = if cfg!(target_endian = "big") { [halves[1], halves[0]] } else { halves };
        (next - own).mul_add(x, own)
    });
    let [below, above] = each!(layer in [0, 2] => (edges[layer + 1] - edges[layer]).mul_add(y, edges[layer]));
    let brightness = (above - below).mul_add(z, below) * LightGrid::UNIT;
    let [r, g, b] = each!(c => rgba[c] * brightness);
    [r, g, b, rgba[3]]
}
