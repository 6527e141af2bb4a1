//! The part of a caller's buffer that one task fills.

use ndarray::{ArrayViewMut3, Axis};
use spt_core::VoxelsMut;

/// Evaluates an expression with a constant bound to a sample size of 1, 2, 4 or 8 bytes.
macro_rules! with_size {
    ($size:expr, $N:ident => $body:expr) => {
        with_size!($size, $N => $body, 1, 2, 4, 8)
    };
    ($size:expr, $N:ident => $body:expr, $($n:literal),*) => {
        match $size {
            $($n => {
                const $N: usize = $n;
                $body
            })*
            size => unreachable!("no sample has {size} bytes"),
        }
    };
}

/// A (z, y, x) box of samples whose rows are contiguous.
pub(crate) struct Block<'a> {
    /// The last axis counts bytes.
    bytes: ArrayViewMut3<'a, u8>,
    size: usize,
}

impl<'a> From<VoxelsMut<'a>> for Block<'a> {
    fn from(voxels: VoxelsMut<'a>) -> Self {
        let shape = voxels.shape();
        let size = voxels.sample_type().size();
        Self::new(voxels.into_bytes(), shape, size)
    }
}

impl<'a> Block<'a> {
    /// All of `bytes`, as samples of `size` bytes.
    pub fn new(bytes: &'a mut [u8], [nz, ny, nx]: [usize; 3], size: usize) -> Self {
        let bytes = ArrayViewMut3::from_shape([nz, ny, nx * size], bytes);
        Self { bytes: bytes.expect("samples fill their shape"), size }
    }

    pub fn shape(&self) -> [usize; 3] {
        let (nz, ny, row) = self.bytes.dim();
        [nz, ny, row / self.size]
    }

    /// Bytes in a sample.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn reborrow(&mut self) -> Block<'_> {
        Block { bytes: self.bytes.view_mut(), size: self.size }
    }

    /// A block of the same shape with samples of only `size` bytes, in the start of each row.
    pub fn narrowed(&mut self, size: usize) -> Block<'_> {
        let row = self.shape()[2] * size;
        Block { bytes: self.bytes.slice_axis_mut(ndarray::Axis(2), (..row).into()), size }
    }

    pub fn split_at(self, axis: usize, index: usize) -> (Self, Self) {
        let Self { bytes, size } = self;
        let (low, high) = bytes.split_at(Axis(axis), if axis == 2 { index * size } else { index });
        (Self { bytes: low, size }, Self { bytes: high, size })
    }

    /// Pieces along `axis`: one of `first` samples, then others of `next`, as far as the block goes.
    pub fn cut(mut self, axis: usize, first: usize, next: usize) -> Vec<Self> {
        let mut pieces = Vec::new();
        let mut len = first;
        while len < self.shape()[axis] {
            let piece;
            (piece, self) = self.split_at(axis, len);
            pieces.push(piece);
            len = next;
        }
        pieces.push(self);
        pieces
    }

    /// All its bytes, if there are no gaps between its rows.
    pub fn contiguous(&mut self) -> Option<&mut [u8]> {
        self.bytes.as_slice_mut()
    }

    pub fn rows(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.bytes.rows_mut().into_iter().map(|row| row.into_slice().expect("rows are contiguous"))
    }

    /// Copies in the samples that lie `strides` bytes apart from the start of `from`.
    pub fn gather(&mut self, from: &[u8], strides: [u64; 3]) {
        let [nz, ny, nx] = self.shape();
        let size = self.size;
        let [slice, row, sample] = strides.map(|stride| stride as usize);
        // Where a row is one pixel, it pays to take all that follow each other at once.
        if sample == size && row == nx * size && self.bytes.stride_of(Axis(1)) == row as isize {
            for (z, out) in self.bytes.outer_iter_mut().enumerate() {
                let out = out.into_slice().expect("its rows follow each other");
                out.copy_from_slice(&from[z * slice..][..ny * row]);
            }
            return;
        }
        let starts = (0..nz).flat_map(|z| (0..ny).map(move |y| z * slice + y * row));
        for (start, out) in starts.zip(self.rows()) {
            if sample == size || nx == 1 {
                out.copy_from_slice(&from[start..start + out.len()]);
            } else {
                with_size!(size, N => gather_row::<N>(&from[start..], sample, out));
            }
        }
    }
}

fn gather_row<const N: usize>(from: &[u8], stride: usize, out: &mut [u8]) {
    for (i, sample) in out.as_chunks_mut::<N>().0.iter_mut().enumerate() {
        sample.copy_from_slice(&from[i * stride..][..N]);
    }
}
