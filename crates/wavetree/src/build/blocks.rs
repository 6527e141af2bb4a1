//! Blocks: the voxels of one tile of pages, which are read, held and coded together.

use crate::colour::Pixel;
use crate::page::Cubes;
use spt_core::{SampleType, Voxels, VoxelsMut};

/// Room for interleaved voxels.
pub(super) struct Block {
    pixel: Pixel,
    voxels: Voxels,
}

impl Block {
    pub fn new(pixel: Pixel) -> Self {
        let sample_type = if pixel.depth == 8 { SampleType::U8 } else { SampleType::U16 };
        Self { pixel, voxels: Voxels::zeros(sample_type, [0; 3]) }
    }

    /// Changes the shape, and returns the samples, now arbitrary, to be filled.
    pub fn reset(&mut self, [nz, ny, nx]: [usize; 3]) -> VoxelsMut<'_> {
        self.voxels.reshape(self.voxels.sample_type(), [nz, ny, nx * self.pixel.channels]);
        self.voxels.as_mut()
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.voxels.as_mut().into_bytes()
    }

    pub fn cubes(&self) -> Cubes<'_> {
        let [nz, ny, row] = self.voxels.shape();
        Cubes { pixel: self.pixel, shape: [nz, ny, row / self.pixel.channels], bytes: self.voxels.bytes() }
    }
}
