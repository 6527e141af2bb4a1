//! Reading boxes of voxels.

use crate::WaveTree;
use crate::layout::covering;
use crate::page::Decoder;
use ndarray::{Array4, Axis, Slice};
use rayon::prelude::*;
use spt_core::{
    Access, AnySample, Hints, ReadError, Region, Reusable, Sample, Source, SourceExt, VolumeInfo, Voxels,
    VoxelsMut, with_sample_type,
};

impl WaveTree {
    /// The voxels of `region` of `level`, indexed (z, y, x, channel). They are decoded on the caller's rayon pool.
    ///
    /// # Errors
    /// If the level does not have them, `T` is not the volume's sample type, or a page cannot be read.
    pub fn read_region<T: Sample>(&self, level: usize, region: Region) -> Result<Array4<T>, ReadError> {
        let VolumeInfo { sample_type, channels, .. } = self.info();
        let [nz, ny, nx] = region.shape();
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
        let pixel = index.format.pixel;
        let page = [index.layout.side; 3];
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
        TreeReader { tree: self.clone(), last: Reusable::default() }
    }
}

/// A [`WaveTree`] as a [`Source`].
#[derive(Debug)]
pub struct TreeReader {
    tree: WaveTree,
    /// The last box of which one channel was read. The others come with it, and are likely to be wanted next.
    last: Reusable<DecodedBox>,
}

#[derive(Debug, Default)]
struct DecodedBox {
    region: Option<Region>,
    /// All channels, interleaved.
    voxels: Voxels,
}

impl TreeReader {
    /// Makes `last` hold `region`.
    fn decode_into(&self, region: Region, last: &mut DecodedBox) -> Result<(), ReadError> {
        if last.region.take() != Some(region) {
            let info = self.info();
            let [nz, ny, nx] = region.shape();
            last.voxels.reshape(info.sample_type, [nz, ny, nx * info.channels.len()]);
            self.tree.decode(0, region, last.voxels.as_mut().into_bytes())?;
        }
        last.region = Some(region);
        Ok(())
    }

    fn constant(&self, channel: usize, region: Region) -> Option<AnySample> {
        let index = &self.tree.0.index;
        let range = index.union(0, covering(region, [index.layout.side; 3])).ok()?.range();
        (range.min[channel] == range.max[channel])
            .then(|| AnySample::nearest(self.info().sample_type, range.min[channel].into()))
    }
}

impl Source for TreeReader {
    fn info(&self) -> &VolumeInfo {
        self.tree.info()
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default()
            .with_access(Access::Chunks([self.tree.0.index.layout.side; 3]))
            .holding(self.tree.0.memory)
            .with_constants(|_, channel, region| self.constant(channel, region))
            .with_fingerprint(|| Some(self.tree.0.identity))
    }

    fn read(&self, _: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let pixel = self.tree.0.index.format.pixel;
        let limit = (self.tree.0.box_memory as usize / pixel.bytes()).max(1 << 16);
        let boxes =
            self.access().box_shape(region.shape(), [1; 3], pixel.bytes(), (limit * pixel.bytes()) as u64);
        let pieces = if region.len() <= limit { vec![region] } else { region.tiles(boxes).collect() };
        let of_channel = Slice::from(channel..).step_by(pixel.channels as isize);
        self.last.with(|last| {
            with_sample_type!(out.sample_type(), T => {
                let mut out = out.into_view::<T>();
                for piece in pieces {
                    self.decode_into(piece, last)?;
                    let samples = last.voxels.view::<T>().slice_axis_move(Axis(2), of_channel);
                    out.slice_mut(piece.relative_to(&region).slice()).assign(&samples);
                }
            });
            Ok(())
        })
    }

    fn read_interleaved(&self, _: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.tree.decode(0, region, out.into_bytes())
    }
}
