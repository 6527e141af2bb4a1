//! The next level of a pyramid.

use ndarray::{ArrayView3, ArrayViewMut3};
use rayon::prelude::*;
use spt_core::{
    Access, Commonest, Hints, ReadError, Region, Reusable, Sample, Source, SourceExt, VolumeInfo, Voxels,
    VoxelsMut, with_sample_type,
};

/// A source in which each sample is the mean of the valid ones in a block of another's, or of IDs the commonest.
pub(super) struct Halved<S> {
    finer: S,
    /// 1 or 2 along z, y and x.
    factors: [usize; 3],
    /// The part that is made at a time.
    tile: [usize; 3],
    info: VolumeInfo,
    buffer: Reusable<Voxels>,
}

impl<S: Source> Halved<S> {
    /// `model` describes `finer`, with its fill values.
    pub fn new(finer: S, model: &VolumeInfo, factors: [usize; 3], tile: [usize; 3]) -> Self {
        let shape = std::array::from_fn(|a| finer.info().shape[a].div_ceil(factors[a]));
        let mut info = VolumeInfo::new(model.steps, shape, model.sample_type);
        info.channels = model.channels.clone();
        Self { finer, factors, tile, buffer: Reusable::default(), info }
    }
}

impl<S: Source> Source for Halved<S> {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_access(Access::Chunks(self.tile))
    }

    fn read(
        &self,
        step: usize,
        channel: usize,
        region: Region,
        mut out: VoxelsMut<'_>,
    ) -> Result<(), ReadError> {
        let factors = self.factors;
        let whole = self.finer.info().region();
        self.buffer.with(|buffer| {
            for tile in region.tiles(self.tile) {
                let scaled = |corner: [usize; 3]| std::array::from_fn(|a| corner[a] * factors[a]);
                let blocks = Region { start: scaled(tile.start), end: scaled(tile.end) }.intersection(&whole);
                self.finer.read_into(step, channel, blocks, buffer)?;
                with_sample_type!(self.info.sample_type, T => {
                    let part = out.reborrow().into_view::<T>().slice_move(tile.relative_to(&region).slice());
                    match &self.info.channels[channel] {
                        own if own.is_segments() => vote(buffer.view(), factors, part),
                        own => average(buffer.view(), factors, own.fill_as(), part),
                    }
                });
            }
            Ok(())
        })
    }
}

fn vote<T: Sample>(fine: ArrayView3<'_, T>, factors: [usize; 3], mut out: ArrayViewMut3<'_, T>) {
    let whole = Region::whole(fine.dim().into());
    let slices: Vec<_> = out.outer_iter_mut().collect();
    slices.into_par_iter().enumerate().for_each(|(z, mut slice)| {
        let mut vote = Commonest::default();
        for ((y, x), id) in slice.indexed_iter_mut() {
            let start: [usize; 3] = std::array::from_fn(|a| [z, y, x][a] * factors[a]);
            let block = Region { start, end: std::array::from_fn(|a| start[a] + factors[a]) };
            block.intersection(&whole).indices().for_each(|index| vote.add(fine[index], 1.0));
            *id = vote.take();
        }
    });
}

fn average<T: Sample>(
    fine: ArrayView3<'_, T>,
    [fz, fy, fx]: [usize; 3],
    fill: Option<T>,
    mut out: ArrayViewMut3<'_, T>,
) {
    let (nz, ny, _) = fine.dim();
    let slices: Vec<_> = out.outer_iter_mut().collect();
    slices.into_par_iter().enumerate().for_each(|(z, mut slice)| {
        let mut sums = vec![(0.0, 0u8); slice.ncols()];
        for (y, mut row) in slice.outer_iter_mut().enumerate() {
            sums.fill((0.0, 0));
            let block = fine.slice(
                Region::new(z * fz..nz.min((z + 1) * fz), y * fy..ny.min((y + 1) * fy), 0..fine.dim().2)
                    .slice(),
            );
            for (x, &sample) in block.rows().into_iter().flat_map(|row| row.into_iter().enumerate()) {
                if sample.is_valid(fill) {
                    // An eighth is exact, and keeps the largest numbers from overflowing.
                    let sum = &mut sums[x >> (fx - 1)];
                    *sum = (sum.0 + sample.to_f64() / 8.0, sum.1 + 1);
                }
            }
            for (x, (mean, &(sum, count))) in row.iter_mut().zip(&sums).enumerate() {
                *mean =
                    if count > 0 { T::from_f64(sum / f64::from(count) * 8.0) } else { block[[0, 0, x * fx]] };
            }
        }
    });
}
