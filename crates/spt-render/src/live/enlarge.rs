//! Stretching a small picture over a large one.

use ndarray::{Array3, ArrayView3};
use rayon::prelude::*;

/// `small` at `[width, height]`, interpolated bilinearly.
pub(super) fn enlarged(small: ArrayView3<'_, u8>, [width, height]: [usize; 2]) -> Array3<u8> {
    let ((rows, columns, _), bytes) = (small.dim(), small.to_slice().expect("standard layout"));
    // The two pixels that the middle of one lies between, and 256ths of the way to the second.
    let between = |index: usize, large: usize, small: usize| {
        let place = ((2 * index + 1) * small * 128 / large).saturating_sub(128);
        ([place / 256, (place / 256 + 1).min(small - 1)], place as u32 % 256)
    };
    let across: Vec<_> = (0..width).map(|column| between(column, width, columns)).collect();
    let mut large = Array3::zeros((height, width, 3));
    let lines = large.as_slice_mut().expect("standard layout").par_chunks_exact_mut(3 * width);
    lines.enumerate().for_each_init(Vec::new, |mixed: &mut Vec<u32>, (row, line)| {
        let (sources, down) = between(row, height, rows);
        let [upper, lower] = sources.map(|source| &bytes[source * 3 * columns..][..3 * columns]);
        mixed.clear();
        mixed.extend(
            upper.iter().zip(lower).map(|(&a, &b)| u32::from(a) * (256 - down) + u32::from(b) * down),
        );
        for (pixel, &([left, right], along)) in line.as_chunks_mut::<3>().0.iter_mut().zip(&across) {
            *pixel = [0, 1, 2].map(|c| {
                ((mixed[3 * left + c] * (256 - along) + mixed[3 * right + c] * along + (1 << 15)) >> 16) as u8
            });
        }
    });
    large
}
