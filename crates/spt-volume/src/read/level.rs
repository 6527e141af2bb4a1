//! A coarse level of a store or a pyramid, as a volume of its own.

use crate::{Error, Volume};
use spt_core::{
    Access, BrickKey, BrickSource, Coordinates, Hints, Layer, NodeId, ReadError, Region, Sample, Source,
    TimeSpan, VolumeInfo, VoxelsMut, with_sample_type,
};
use std::array::from_fn;
use std::sync::{Arc, Mutex, PoisonError};

impl Volume {
    /// How many levels of detail it has. A stream has 1, and so has an input that holds no pyramid of itself.
    ///
    /// # Errors
    /// If the store's index cannot be read.
    pub fn levels(&self) -> Result<usize, Error> {
        Ok(1 + self.coarse_levels()?.len())
    }

    /// One of its [levels](Volume::levels) as a volume of physical values, with the coordinates of its samples.
    ///
    /// Level 0 is the volume itself. Each further one is smoothed, and halves some axes. It is what a distant picture
    /// shows, so the store's bound does not hold for it, and missing voxels may be filled from their neighbours.
    /// Segments are not smoothed: each sample has the commonest ID around it.
    ///
    /// # Errors
    /// If there is no such level.
    pub fn level(&self, level: usize) -> Result<Self, Error> {
        let Some(index) = level.checked_sub(1) else { return Ok(self.clone()) };
        let coarse = self.coarse_levels()?;
        let outside =
            || ReadError::Request(format!("level {level} is outside the volume's 0:{}", coarse.len() + 1));
        let octree_level = *coarse.get(index).ok_or_else(outside)?;
        self.derived(Level::new(self.bricks(), octree_level, self.values.info().clone()))
    }

    /// The levels of the octree above its leaves that have bricks.
    fn coarse_levels(&self) -> Result<Vec<u8>, ReadError> {
        let bricks = self.bricks();
        let mut levels = Vec::new();
        for level in (1..=bricks.octree().root().level).filter(|_| self.info().steps > 0) {
            // A brick of one step has no error in time, and a node with no brick is infinitely wrong.
            if bricks.node(0, TimeSpan::step(0), NodeId::new(level, [0; 3]))?.temporal.is_finite() {
                levels.push(level);
            }
        }
        Ok(levels)
    }
}

/// The samples of one level of an octree.
struct Level {
    bricks: Arc<dyn BrickSource>,
    level: u8,
    info: VolumeInfo,
}

impl Level {
    /// `info` is that of the finest physical values.
    fn new(bricks: Arc<dyn BrickSource>, level: u8, mut info: VolumeInfo) -> Self {
        let octree = bricks.octree();
        info.shape = octree.level_shape(level);
        for (a, axis) in info.axes.iter_mut().enumerate() {
            let stride = octree.stride(level)[a];
            let fine = &axis.coordinates;
            let position = |index| fine.at(octree.voxel_of(level, a, index));
            // The last sample lies on the last voxel, so the last cell may be short.
            let is_even = (octree.shape()[a] - 1).is_multiple_of(stride);
            axis.coordinates = match *fine {
                Coordinates::Index if is_even => Coordinates::Even { origin: 0.0, step: stride as f64 },
                Coordinates::Even { origin, step } if is_even => {
                    Coordinates::Even { origin, step: step * stride as f64 }
                }
                _ => Coordinates::Listed((0..info.shape[a]).map(position).collect()),
            };
        }
        Self { bricks, level, info }
    }
}

impl Source for Level {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn hints(&self) -> Hints<'_> {
        Hints::default().with_access(Access::Chunks([self.bricks.octree().brick_cells(); 3]))
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let octree = self.bricks.octree();
        let owner = |a: usize, sample: usize| {
            (sample / octree.brick_cells()).min(octree.level_nodes(self.level)[a] - 1)
        };
        let owners = Region {
            start: from_fn(|a| owner(a, region.start[a])),
            end: from_fn(|a| owner(a, region.end[a] - 1) + 1),
        };
        let key = |index| BrickKey {
            channel,
            span: TimeSpan::step(step),
            node: NodeId::new(self.level, index),
            layer: Layer::Base,
        };
        let keys: Vec<_> = owners.indices().map(key).collect();
        let out = Mutex::new(out);
        self.bricks.read_bricks(&keys, &|index, brick| {
            let node = keys[index].node;
            let part = octree.owned_samples(node).intersection(&region);
            let inside = part.relative_to(&octree.samples(node));
            let [_, rows, columns] = brick.shape();
            let mut out = out.lock().unwrap_or_else(PoisonError::into_inner);
            with_sample_type!(out.sample_type(), T => {
                let mut to = out.reborrow().into_view::<T>().slice_move(part.relative_to(&region).slice());
                if self.info.channels[channel].is_segments() && !T::TYPE.is_float() {
                    let id = |[z, y, x]: [usize; 3]| <T as Sample>::from_bits(brick.id((z * rows + y) * columns + x));
                    to.iter_mut().zip(inside.indices()).for_each(|(to, index)| *to = id(index));
                } else {
                    let from = brick.view().slice_move(inside.slice());
                    to.zip_mut_with(&from, |to, &from| *to = T::from_f64(brick.map.apply(from)));
                }
            });
        })?;
        Ok(())
    }
}
