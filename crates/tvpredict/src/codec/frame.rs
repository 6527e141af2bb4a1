//! Moving between arrays of samples and frames of codes.

use super::grid::{Grid, LANES, Piece, Row};
use super::lattice::Lattice;
use super::mask::{Classes, class_at};
use ndarray::{ArrayViewMut3, Axis};
use spt_core::{Region, Sample, parallel, vectorized};

/// Lines are turned into rows, and back, this many strips at a time. More would push each other out of the cache.
pub(crate) const STRIPS: usize = 8;

/// Fills `frame` with the codes of `samples`. Those that are not valid get any code.
pub(crate) fn quantise<T: Sample>(grid: Grid, samples: &[T], lattice: Lattice, frame: &mut [Row]) {
    let [_, ny, nx] = grid.shape;
    parallel::map(grid.pieces(frame, STRIPS), |(Piece { z: slab, strips }, rows)| {
        let columns = strips.start * LANES..nx.min(strips.end * LANES);
        let lines = slab.len() * ny;
        vectorized(
            #[inline(always)]
            move || {
                let mut line = [Row::default(); STRIPS];
                for (index, samples) in samples.chunks_exact(nx).skip(slab.start * ny).take(lines).enumerate()
                {
                    code_each(lattice, &samples[columns.clone()], bytemuck::cast_slice_mut(&mut line));
                    line[strips.len() - 1].pad(grid.lanes(strips.end - 1));
                    (0..strips.len()).for_each(|strip| rows[strip * lines + index] = line[strip]);
                }
            },
        );
    });
}

#[inline(always)]
fn code_each<T: Sample>(lattice: Lattice, samples: &[T], codes: &mut [i16]) {
    codes.iter_mut().zip(samples).for_each(|(code, sample)| *code = lattice.code(sample.to_f64()));
}

/// A decoded frame.
#[derive(Clone, Copy)]
pub(crate) struct CodeFrame<'a> {
    pub grid: Grid,
    pub codes: &'a [Row],
    /// Empty if every voxel is valid.
    pub mask: &'a [Classes],
}

impl CodeFrame<'_> {
    /// Fills `out`, whose rows are contiguous, with `convert` of the codes of `region`, or `masked` of their classes.
    pub fn read<T: Copy>(
        self,
        region: Region,
        mut out: ArrayViewMut3<'_, T>,
        convert: impl Fn(i16) -> T + Copy,
        masked: impl Fn(u8) -> T,
    ) {
        let Self { grid, codes, mask } = self;
        let start = region.start[2];
        let lead = (start.next_multiple_of(LANES) - start).min(region.shape()[2]);
        vectorized(
            #[inline(always)]
            move || {
                for (z, mut slice) in region.range(0).zip(out.outer_iter_mut()) {
                    let first = grid.line(z, start / LANES);
                    let pitch = grid.line(z, 1) - grid.line(z, 0);
                    for (y, line) in region.range(1).zip(slice.outer_iter_mut()) {
                        let line = line.into_slice().expect("contiguous rows");
                        let (head, rest) = line.split_at_mut(lead);
                        let (whole, tail) = rest.as_chunks_mut();
                        let mut row = first + y;
                        if lead > 0 {
                            convert_each(&codes[row].0[start % LANES..], convert, head);
                            row += pitch;
                        }
                        for out in whole {
                            convert_row(codes[row], convert, out);
                            row += pitch;
                        }
                        if !tail.is_empty() {
                            convert_each(&codes[row].0, convert, tail);
                        }
                        if !mask.is_empty() {
                            self.mask_line([z, y, start], line, &masked);
                        }
                    }
                }
            },
        );
    }

    fn mask_line<T>(self, [z, y, start]: [usize; 3], line: &mut [T], masked: impl Fn(u8) -> T) {
        let end = start + line.len();
        for strip in start / LANES..end.div_ceil(LANES) {
            let classes = self.mask[self.grid.line(z, strip) + y];
            for x in (start.max(strip * LANES)..end.min((strip + 1) * LANES)).take_while(|_| classes != 0) {
                if let class @ 1.. = class_at(classes, x % LANES) {
                    line[x - start] = masked(class);
                }
            }
        }
    }
}

#[inline(always)]
fn convert_each<T>(codes: &[i16], convert: impl Fn(i16) -> T, out: &mut [T]) {
    out.iter_mut().zip(codes).for_each(|(out, &code)| *out = convert(code));
}

/// With a length that is known, this is a few vector instructions and no loop.
#[inline(always)]
fn convert_row<T>(row: Row, convert: impl Fn(i16) -> T, out: &mut [T; LANES]) {
    convert_each(&row.0, convert, out);
}

/// Cuts `out`, which stands for `region`, wherever an index is a multiple of `tile`, and returns the parts.
pub(crate) fn split<T>(
    region: Region,
    tile: [usize; 3],
    out: ArrayViewMut3<'_, T>,
) -> Vec<(Region, ArrayViewMut3<'_, T>)> {
    let mut parts = Vec::new();
    let mut rests = vec![(region, out)];
    while let Some((region, view)) = rests.pop() {
        let cut = |a: usize| (region.start[a] / tile[a] + 1) * tile[a];
        let Some(a) = (0..3).find(|&a| cut(a) < region.end[a]) else {
            parts.push((region, view));
            continue;
        };
        let (low, high) = view.split_at(Axis(a), cut(a) - region.start[a]);
        rests.push((region.with_range(a, cut(a)..region.end[a]), high));
        rests.push((region.with_range(a, region.start[a]..cut(a)), low));
    }
    parts
}
