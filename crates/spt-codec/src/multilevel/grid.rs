//! Grids of 16-bit codes, laid out so that every pass is a flat loop over vectors, and halving them.

use super::pass::Pass;
use crate::room;
use fearless_simd::{i16x16, prelude::*};
use fearless_simd_macros::simd;

/// Codes in a vector.
pub(super) const LANES: usize = 16;
pub(super) type Vector = [i16; LANES];

/// A grid of codes along z, y and x. Each slice is padded to whole vectors.
#[derive(Clone, Default)]
pub struct CodeGrid {
    shape: [usize; 3],
    /// Codes from one slice to the next.
    pub(super) pitch: usize,
    /// One slice of margin, the slices, and more margin. Margins and padding hold anything.
    codes: Vec<i16>,
}

impl CodeGrid {
    pub(super) fn reshape(&mut self, shape: [usize; 3]) {
        self.shape = shape;
        self.pitch = (shape[1] * shape[2]).next_multiple_of(LANES);
        room(&mut self.codes, (shape[0] + 5) * self.pitch + 4 * LANES);
    }

    /// Its codes along z, y and x.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// The codes of slice `z`, with x fastest.
    #[inline(always)]
    pub fn slice(&self, z: usize) -> &[i16] {
        &self.codes[self.start(z)..][..self.shape[1] * self.shape[2]]
    }

    /// As [`CodeGrid::slice`], to be written.
    #[inline(always)]
    pub fn slice_mut(&mut self, z: usize) -> &mut [i16] {
        let area = self.shape[1] * self.shape[2];
        &mut self.tail_mut(z)[..area]
    }

    /// Slice `z` and all that follows it, which is at least two vectors more.
    #[inline(always)]
    pub fn tail(&self, z: usize) -> &[i16] {
        &self.codes[self.start(z)..]
    }

    /// As [`CodeGrid::tail`], to be written.
    #[inline(always)]
    pub fn tail_mut(&mut self, z: usize) -> &mut [i16] {
        let start = self.start(z);
        &mut self.codes[start..]
    }

    #[inline(always)]
    fn start(&self, z: usize) -> usize {
        (z + 1) * self.pitch
    }

    /// Codes from one sample to the next along each axis.
    #[inline(always)]
    pub(super) fn strides(&self) -> [isize; 3] {
        [self.pitch as isize, self.shape[2] as isize, 1]
    }

    /// The vectors of slice `z`, moved by `offset` codes.
    #[inline(always)]
    pub(super) fn vectors(&self, z: usize, offset: isize) -> &[Vector] {
        let start = self.start(z).wrapping_add_signed(offset);
        &self.codes[start..].as_chunks().0[..self.pitch / LANES]
    }

    #[inline(always)]
    pub(super) fn vectors_mut(&mut self, z: usize) -> &mut [Vector] {
        let count = self.pitch / LANES;
        &mut self.tail_mut(z).as_chunks_mut().0[..count]
    }

    /// Deals the samples along `axis` into `evens` and `odds`, which both get the shape of the evens.
    #[inline(always)]
    pub(super) fn split<S: Simd>(&self, simd: S, axis: usize, evens: &mut Self, odds: &mut Self) {
        let [slices, rows, columns] = self.shape;
        let zero = i16x16::splat(simd, std::hint::black_box(0));
        let shape = halved(self.shape, axis);
        evens.reshape(shape);
        odds.reshape(shape);
        for z in 0..slices {
            let from = self.tail(z);
            if axis == 0 {
                let half = if z % 2 == 0 { &mut *evens } else { &mut *odds };
                half.slice_mut(z / 2).copy_from_slice(self.slice(z));
                continue;
            }
            let evens = evens.tail_mut(z);
            let odds = odds.tail_mut(z);
            for y in 0..rows {
                if axis == 1 {
                    let half = if y % 2 == 0 { &mut *evens } else { &mut *odds };
                    copy_row(zero, &from[y * columns..], &mut half[y / 2 * columns..], columns);
                    continue;
                }
                for x in vector_starts(shape[2]) {
                    let at = y * columns + 2 * x;
                    let (even, odd) = load(simd, from, at).deinterleave(load(simd, from, at + LANES));
                    store(even, evens, y * shape[2] + x);
                    store(odd, odds, y * shape[2] + x);
                }
            }
        }
    }

    /// Undoes [`CodeGrid::split`] for slice `z` of the halves. Slices must be merged in order.
    #[simd]
    pub(super) fn merge<S: Simd>(&mut self, simd: S, axis: usize, z: usize, evens: &[i16], odds: &[i16]) {
        let [slices, rows, columns] = self.shape;
        let zero = i16x16::splat(simd, std::hint::black_box(0));
        if axis == 0 {
            self.slice_mut(2 * z).copy_from_slice(&evens[..rows * columns]);
            if 2 * z + 1 < slices {
                self.slice_mut(2 * z + 1).copy_from_slice(&odds[..rows * columns]);
            }
            return;
        }
        let to = self.tail_mut(z);
        if axis == 1 {
            for y in 0..rows.div_ceil(2) {
                copy_row(zero, &evens[y * columns..], &mut to[2 * y * columns..], columns);
                copy_row(zero, &odds[y * columns..], &mut to[(2 * y + 1) * columns..], columns);
            }
            return;
        }
        let half = columns.div_ceil(2);
        if columns % 2 == 0 {
            let pairs =
                evens.as_chunks().0.iter().zip(odds.as_chunks().0).take((rows * half).div_ceil(LANES));
            for ((evens, odds), [first, second]) in pairs.zip(to.as_chunks_mut().0.as_chunks_mut().0) {
                let (low, high) =
                    i16x16::load_array_ref(simd, evens).interleave(i16x16::load_array_ref(simd, odds));
                low.store_array(first);
                high.store_array(second);
            }
            return;
        }
        for y in 0..rows {
            to[y * columns + columns - 1] = evens[y * half + half - 1];
            for x in vector_starts(half - 1) {
                let (low, high) = load(simd, evens, y * half + x).interleave(load(simd, odds, y * half + x));
                store(low, to, y * columns + 2 * x);
                store(high, to, y * columns + 2 * x + LANES);
            }
        }
    }
}

/// The shape of the even samples along `axis`.
pub(super) fn halved(mut shape: [usize; 3], axis: usize) -> [usize; 3] {
    shape[axis] = shape[axis].div_ceil(2);
    shape
}

#[inline(always)]
fn vector_starts(len: usize) -> impl Iterator<Item = usize> {
    (0..len.div_ceil(LANES)).map(|vector| vector * LANES)
}

/// Copies whole vectors, so it spills into the next row.
#[inline(always)]
fn copy_row<S: Simd>(zero: i16x16<S>, from: &[i16], to: &mut [i16], len: usize) {
    let simd = zero.simd;
    let len = len.next_multiple_of(LANES);
    for (to, from) in to[..len].as_chunks_mut().0.iter_mut().zip(from[..len].as_chunks().0) {
        // Without this, the loop would become a call.
        *to = *(i16x16::load_array_ref(simd, from) | zero);
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, from: &[i16], at: usize) -> i16x16<S> {
    i16x16::from_slice(simd, &from[at..at + LANES])
}

#[inline(always)]
fn store<S: Simd>(vector: i16x16<S>, to: &mut [i16], at: usize) {
    vector.store_slice(&mut to[at..at + LANES]);
}

/// Which neighbours the samples of a grid have along one axis: all bits set for yes, and 0 for no.
#[derive(Clone, Copy)]
pub(super) struct Neighbours<'a> {
    pub before: &'a [Vector],
    pub after: &'a [Vector],
    /// The one beyond the one after.
    pub far: &'a [Vector],
}

/// The masks from which the [`Neighbours`] of each slice of a grid are taken. Padding has no neighbours.
#[derive(Default)]
pub(super) struct Edges {
    slices: usize,
    vectors: usize,
    /// No sample, every sample, the three masks of y and of x, and the inner samples of y and of x.
    masks: Vec<Vector>,
}

impl Edges {
    pub fn reshape(&mut self, [slices, rows, columns]: [usize; 3]) {
        let area = rows * columns;
        self.slices = slices;
        self.vectors = area.div_ceil(LANES);
        let pitch = self.vectors * LANES;
        let masks = room(&mut self.masks, 10 * self.vectors).as_flattened_mut();
        let above = |rows: usize| area.saturating_sub(rows * columns);
        let set = [
            0..0,
            0..area,
            columns..area,
            0..above(1),
            0..above(2),
            0..area,
            0..area,
            0..area,
            columns..above(1).max(columns),
            0..area,
        ];
        masks.fill(0);
        masks.chunks_exact_mut(pitch).zip(set).for_each(|(mask, set)| mask[set].fill(-1));
        for first in (0..area).step_by(columns) {
            let last = first + columns - 1;
            masks[5 * pitch + first] = 0;
            masks[6 * pitch + last] = 0;
            masks[9 * pitch + first] = 0;
            masks[9 * pitch + last] = 0;
            masks[7 * pitch + last] = 0;
            masks[7 * pitch + last.saturating_sub(1)] = 0;
        }
    }

    #[inline(always)]
    fn mask(&self, number: usize) -> &[Vector] {
        &self.masks[number * self.vectors..][..self.vectors]
    }

    /// A slice of zeros.
    #[inline(always)]
    pub fn zeros(&self) -> &[Vector] {
        self.mask(0)
    }

    /// Which lanes of slice `z` of the evens of `pass` have an odd sample after them.
    #[inline(always)]
    pub fn valid(&self, pass: &Pass, z: usize) -> &[Vector] {
        if pass.ends_even() { self.along(pass.axis, z).after } else { self.inside() }
    }

    /// Which lanes of a slice are not padding.
    #[inline(always)]
    pub fn inside(&self) -> &[Vector] {
        self.mask(1)
    }

    /// Which lanes of slice `z` have a neighbour on both sides along `axis`.
    #[inline(always)]
    pub fn inner(&self, axis: usize, z: usize) -> &[Vector] {
        self.mask(if axis == 0 { usize::from(z > 0 && z + 1 < self.slices) } else { 7 + axis })
    }

    #[inline(always)]
    pub fn along(&self, axis: usize, z: usize) -> Neighbours<'_> {
        let [before, after, far] = match axis {
            0 => [usize::from(z > 0), usize::from(z + 1 < self.slices), usize::from(z + 2 < self.slices)],
            1 => [2, 3, 4],
            _ => [5, 6, 7],
        };
        Neighbours { before: self.mask(before), after: self.mask(after), far: self.mask(far) }
    }
}
