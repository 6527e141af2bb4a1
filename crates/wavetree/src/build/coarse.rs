//! The voxels of a coarse block, averaged from the stored level beneath it.

use super::blocks::Block;
use super::plan::Workers;
use crate::Colour;
use crate::index::Index;
use crate::layout::magnified;
use crate::page::Decoder;
use ndarray::Axis;
use rayon::prelude::*;
use spt_core::{ReadError, Region, vectorized};
use std::array::from_fn;

/// Colours are weighted by their alpha and this, so that transparent ones still have an average.
const LEAST_WEIGHT: f32 = 1.0 / 1024.0;

#[derive(Default)]
struct Workspace {
    decoder: Decoder,
    /// For each coarse row over one child, and each of the child's columns: the weighted colours and the weights.
    sums: Vec<[f32; 4]>,
    row: Vec<Colour>,
}

/// Fills `out` with the voxels of `nodes` of `level`.
pub(super) fn average(
    index: &Index,
    level: usize,
    nodes: Region,
    out: &mut Block,
    workers: Workers,
) -> Result<(), ReadError> {
    let layout = &index.layout;
    let pixel = index.format.pixel;
    let region = layout.voxels(level, nodes);
    let fan = layout.levels[level].fan;
    let fine = layout.levels[level - 1].shape;
    index.prefetch([(level - 1, layout.children(level, nodes))]);
    let parts = pixel.tiles(out.reset(region.shape()).into_bytes(), region, fan.map(|fan| layout.side / fan));
    let least_share = workers.least_share(parts.len());
    parts.into_par_iter().with_min_len(least_share).try_for_each_init(
        Workspace::default,
        |Workspace { decoder, sums, row }, (part, mut out)| {
            let child = magnified(part, fan, fine);
            let [nz, ny, _] = part.shape();
            let [depth, height, width] = child.shape();
            sums.clear();
            sums.resize(nz * ny * width, [0.0; 4]);
            vectorized(
                #[inline(always)]
                || {
                    index.rows(
                        (level - 1, child),
                        decoder,
                        #[inline(always)]
                        |[z, y], colours| {
                            for (sum, colour) in
                                sums[(z / fan[0] * ny + y / fan[1]) * width..].iter_mut().zip(colours)
                            {
                                let weight = f32::from(colour[3]) + LEAST_WEIGHT;
                                let terms = [colour[0], colour[1], colour[2], 1].map(f32::from);
                                *sum = from_fn(|c| sum[c] + weight * terms[c]);
                            }
                        },
                    )
                },
            )?;
            for ([z, y, _], sums) in Region::whole([nz, ny, 1]).indices().zip(sums.chunks_exact(width)) {
                let rows = (depth - z * fan[0]).min(fan[0]) * (height - y * fan[1]).min(fan[1]);
                row.clear();
                row.extend(sums.chunks(fan[2]).map(|columns| {
                    let sum = columns.iter().fold([0.0; 4], |total, sum| from_fn(|c| total[c] + sum[c]));
                    let divisors = [sum[3], sum[3], sum[3], (rows * columns.len()) as f32];
                    // Halves go to the even side, or every level would be brighter than the last.
                    from_fn(|c| (sum[c] / divisors[c] + (1 << 23) as f32).to_bits() as u16)
                }));
                pixel.store(
                    row,
                    out.index_axis_mut(Axis(0), z)
                        .index_axis_move(Axis(0), y)
                        .into_slice()
                        .expect("rows are contiguous"),
                );
            }
            Ok(())
        },
    )
}
