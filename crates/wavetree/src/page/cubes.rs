//! Interleaved voxels, from which encoders take cubes.

use crate::Colour;
use crate::colour::{Pixel, with_pixel};
use std::array::from_fn;

/// A dense box of interleaved voxels.
#[derive(Clone, Copy)]
pub(crate) struct Cubes<'a> {
    pub pixel: Pixel,
    pub shape: [usize; 3],
    pub bytes: &'a [u8],
}

impl Cubes<'_> {
    /// How much of the cube of `side` at `corner` is in the box.
    pub fn inside(&self, corner: [usize; 3], side: usize) -> [usize; 3] {
        from_fn(|a| self.shape[a].saturating_sub(corner[a]).min(side))
    }

    /// Copies the cube of `side` at `corner` to `out`, x fastest. The box's last voxels stand for those beyond it.
    #[inline(always)]
    pub fn copy(&self, corner: [usize; 3], side: usize, out: &mut [Colour]) {
        let [nz, ny, nx] = self.shape;
        let columns = self.inside(corner, side)[2];
        with_pixel!(self.pixel, T, C => {
            let voxels: &[[T; C]] = bytemuck::cast_slice(self.bytes);
            let widen = |voxel: &[T; C]| from_fn(|c| Into::<u16>::into(if c < C { voxel[c] } else { T::MAX }));
            for (z, slice) in (corner[0]..).zip(out.chunks_exact_mut(side * side)) {
                for (y, out) in (corner[1]..).zip(slice.chunks_exact_mut(side)) {
                    let row = &voxels[(z.min(nz - 1) * ny + y.min(ny - 1)) * nx + corner[2]..];
                    // A row of known length is unrolled.
                    if columns == side {
                        out.iter_mut().zip(&row[..side]).for_each(|(out, voxel)| *out = widen(voxel));
                    } else {
                        out.iter_mut().enumerate().for_each(|(x, out)| *out = widen(&row[x.min(columns - 1)]));
                    }
                }
            }
        });
    }
}
