//! Cutting a pass into dispatches.
//!
//! A picture is cut into *bands* of rows that a binding can reach, a band into shares of its rows of tiles that take
//! about as long as the pacer allows, and rays into *windows* of samples.

use super::frame::pieces;
use crate::{DeviceKind, Facts};
use spt_render::Mode;
use spt_render::backend::{PiecewiseLinear, View};

/// Pixels along the edge of a workgroup's tile.
pub(super) const TILE: usize = 8;
/// About the most pixels in a band. What its rays carry then fits any device's bindings.
const BAND_PIXELS: usize = 1 << 21;
/// Bands are a multiple of this high, so that their offsets are aligned on any device.
const BAND_ROWS: usize = 64;
/// Lavapipe silently ends all loops of a subgroup once they have made this many turns between them.
const SOFTWARE_LOOP_CAP: u32 = 65_535;
/// The most samples of a ray in one dispatch on a GPU.
const HARDWARE_WINDOW: u32 = 4096;
/// Runs of samples that are lit together end at each multiple of this, and so do windows if they can.
pub(super) const LONGEST_RUN: u32 = 16;

/// The rows in each band of a picture of `size`, but for the last.
pub(super) fn band_rows([width, height]: [usize; 2]) -> usize {
    height.div_ceil((width * height).div_ceil(BAND_PIXELS)).next_multiple_of(BAND_ROWS)
}

/// A stride that visits each of so many rows once, and spreads any run of them over the whole band. Each dispatch
/// then has a fair share of the empty and the costly parts of a picture, and its time foretells that of the next.
pub(super) fn spreading_stride(tile_rows: usize) -> usize {
    const GOLDEN: f64 = 0.618;
    let is_coprime =
        |stride: &usize| (2..=*stride).all(|n| !stride.is_multiple_of(n) || !tile_rows.is_multiple_of(n));
    ((tile_rows as f64 * GOLDEN) as usize..)
        .find(|stride| *stride > 0 && is_coprime(stride))
        .expect("there is one")
}

/// How many samples of a ray one dispatch may take, in a page table of this `depth`.
pub(super) fn window(view: &View, depth: u32, facts: &Facts) -> u32 {
    if view.mode == Mode::Slice {
        return view.most_samples;
    }
    if facts.kind != DeviceKind::Software {
        return HARDWARE_WINDOW;
    }
    // At worst every sample is a run of its own, and the rays of a subgroup take turns.
    let search =
        |map: &Option<PiecewiseLinear>| map.as_ref().map_or(0, |_| 2 + pieces(map).len().max(1).ilog2());
    let descent = depth + 1;
    let locate = view.axis_maps.iter().map(search).sum::<u32>();
    let is_surface = view.mode == Mode::Iso
        || view.is_mixed
        || view.colour.is_some_and(|colour| colour.surface_depth.is_some());
    let probes = if is_surface { 3 } else { 0 } + if view.lighting.is_some() { 6 } else { 0 };
    let per_channel = view.channels.iter().map(|channel| {
        let levels = 3 * channel.levels.len() as u32;
        8 + locate + search(&channel.table.entry_map) + probes * (descent + 2 * locate + 2) + levels
    });
    // A mix goes through its channels for crossings, for clouds and for projections.
    let per_sample = descent + 5 + per_channel.sum::<u32>() * if view.is_mixed { 2 } else { 1 };
    let most = (SOFTWARE_LOOP_CAP / facts.subgroup_size.max(1) / per_sample).max(1);
    if most < LONGEST_RUN { most } else { most - most % LONGEST_RUN }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_stride_visits_every_row_once() {
        for rows in 1..300 {
            let stride = super::spreading_stride(rows);
            let mut visited: Vec<_> = (0..rows).map(|row| row * stride % rows).collect();
            visited.sort_unstable();
            assert!(visited.into_iter().eq(0..rows), "{rows}");
        }
    }
}
