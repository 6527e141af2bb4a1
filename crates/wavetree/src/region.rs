//! Reading boxes of voxels.

use crate::WaveTree;
use crate::layout::covering;
use crate::page::Decoder;
use ndarray::{Array4, Axis};
use rayon::prelude::*;
use spt_core::{
    Access, AnySample, ReadError, Region, Sample, Source, VolumeInfo, Voxels, VoxelsMut, with_sample_type,
};

impl WaveTree {
    /// The voxels of `region` of `level`, indexed (z, y, x, channel). They are decoded on the caller's rayon pool.
    ///
    /// # Errors
    /// If the level does not have them, `T` is not the volume's sample type, or a page cannot be read.
    pub fn read_region<T: Sample>(&self, level: usize, region: Region) -> Result<Array4<T>, ReadError> {
        let (VolumeInfo { sample_type, channels, .. }, [nz, ny, nx]) = (self.info(), region.shape());
        self.check(level, region)?;
        if *sample_type != T::TYPE {
            return Err(ReadError::Request(format!("the volume holds {sample_type}, not {}", T::TYPE)));
        }
        let mut voxels = Array4::<T>::default((nz, ny, nx, channels.len()));
        self.decode(
            level,
            region,
            bytemuck::cast_slice_mut(voxels.as_slice_mut().expect("standard layout")),
        )?;
        Ok(voxels)
    }

    /// Fills `bytes` with the interleaved voxels of `region`.
    fn decode(&self, level: usize, region: Region, bytes: &mut [u8]) -> Result<(), ReadError> {
        let index = &self.0.index;
        let (pixel, page) = (index.format.pixel, [index.layout.side; 3]);
        index.prefetch([(level, covering(region, page))]);
        pixel.tiles(bytes, region, page).into_par_iter().try_for_each_init(
            Decoder::default,
            |decoder, (part, mut out)| {
                index.rows((level, part), decoder, |[z, y], row| {
                    pixel.store(
                        row,
                        out.index_axis_mut(Axis(0), z)
                            .index_axis_move(Axis(0), y)
                            .into_slice()
                            .expect("rows are contiguous"),
                    );
                })
            },
        )
    }

    /// Its finest voxels as a [`Source`].
    pub fn reader(&self) -> TreeReader {
        TreeReader { tree: self.clone(), held: None, voxels: Voxels::zeros(self.info().sample_type, [0; 3]) }
    }
}

/// A [`WaveTree`] as a [`Source`].
#[derive(Debug)]
pub struct TreeReader {
    tree: WaveTree,
    /// The last box of which one channel was read. The others come with it, and are likely to be wanted next.
    held: Option<Region>,
    voxels: Voxels,
}

impl Source for TreeReader {
    fn info(&self) -> &VolumeInfo {
        self.tree.info()
    }

    fn access(&self) -> Access {
        Access::Chunks([self.tree.0.index.layout.side; 3])
    }

    fn read(
        &mut self,
        _: usize,
        channel: usize,
        region: Region,
        out: VoxelsMut<'_>,
    ) -> Result<(), ReadError> {
        let (pixel, sample_type) = (self.tree.0.index.format.pixel, out.sample_type());
        let limit = (self.tree.0.memory as usize / 4 / pixel.bytes()).max(1 << 16);
        let boxes =
            self.access().box_shape(region.shape(), [1; 3], pixel.bytes(), (limit * pixel.bytes()) as u64);
        let pieces = if region.len() <= limit { vec![region] } else { region.tiles(boxes).collect() };
        with_sample_type!(sample_type, T => {
            let mut out = out.into_view::<T>();
            for piece in pieces {
                if self.held.take() != Some(piece) {
                    let [nz, ny, nx] = piece.shape();
                    self.voxels.reshape(sample_type, [nz, ny, nx * pixel.channels]);
                    self.tree.decode(0, piece, self.voxels.as_mut().into_bytes())?;
                }
                self.held = Some(piece);
                let samples = self.voxels.view::<T>().slice_axis_move(Axis(2), ndarray::Slice::from(channel..).step_by(pixel.channels as isize));
                out.slice_mut(piece.relative_to(&region).slice()).assign(&samples);
            }
        });
        Ok(())
    }

    fn read_interleaved(&mut self, _: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.tree.decode(0, region, out.into_bytes())
    }

    fn constant_in(&mut self, _: usize, channel: usize, region: Region) -> Option<AnySample> {
        let index = &self.tree.0.index;
        let range = index.union(0, covering(region, [index.layout.side; 3])).ok()?.range();
        (range.min[channel] == range.max[channel])
            .then(|| AnySample::nearest(self.info().sample_type, range.min[channel].into()))
    }

    fn fingerprint(&self) -> Option<u128> {
        Some(self.tree.0.identity)
    }

    fn working_memory(&self) -> u64 {
        self.tree.0.memory
    }
}
