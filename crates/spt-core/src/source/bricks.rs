//! Any [`Source`] as a [`BrickSource`], so that it renders without being built.

use crate::{
    Access, Brick, BrickKey, BrickSink, BrickSource, Channel, DEFAULT_BRICK_CELLS, NodeId, NodeInfo, Octree,
    Overview, OverviewCache, ReadError, Region, Source, SourceExt, Statistics, TimeSpan, TimeTree, ValueMap,
    ValueRange, VolumeInfo, Voxels, with_sample_type,
};
use rayon::prelude::*;
use std::sync::Arc;

/// Cuts exact leaves out of a [`Source`] as they are asked for. It has no coarse or time nodes.
pub struct SourceBricks<S> {
    source: S,
    octree: Octree,
    /// The most voxels in one read.
    read_limit: usize,
    /// What a sample of its slices costs.
    access: Access,
    overviews: OverviewCache,
}

/// Leaves of one layer that are cut from one read.
struct Batch<'a> {
    step: usize,
    channel: usize,
    region: Region,
    /// The indices of their keys.
    members: &'a [usize],
}

impl<S: Source> SourceBricks<S> {
    /// Wraps `source`, to be read in boxes of at most `memory` bytes.
    ///
    /// # Errors
    /// If the source's description is not valid.
    pub fn new(source: S, memory: u64) -> Result<Self, ReadError> {
        let info = source.info();
        info.validate().map_err(ReadError::Request)?;
        Ok(Self {
            octree: Octree::for_volume(info, DEFAULT_BRICK_CELLS).map_err(ReadError::Request)?,
            read_limit: (memory.min(64 << 20) as usize / info.sample_type.size()).max(1),
            access: source.access(),
            overviews: OverviewCache::default(),
            source,
        })
    }

    /// Says how the input behind the source likes to be read, where a wrapper hides that. Its sample is spread to suit.
    #[must_use]
    pub fn sampled_as(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Groups the `keys`, which `order` sorts, into as few reads as the limit allows.
    fn batches<'a>(&self, keys: &[BrickKey], mut order: &'a [usize]) -> impl Iterator<Item = Batch<'a>> {
        let layer_of = |key: &BrickKey| (key.channel, key.span, key.node.index[0]);
        std::iter::from_fn(move || {
            let first = &keys[*order.first()?];
            let mut region = self.octree.voxels(first.node);
            let mut count = 1;
            for key in order[1..].iter().map(|&i| &keys[i]) {
                let wider = region.union(&self.octree.voxels(key.node));
                if layer_of(key) != layer_of(first) || wider.len() > self.read_limit {
                    break;
                }
                region = wider;
                count += 1;
            }
            let members = order.split_off(..count)?;
            Some(Batch { step: first.span.index, channel: first.channel, region, members })
        })
    }

    fn check(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<(), ReadError> {
        if span.level > 0 || !self.octree.contains(node) {
            return Err(ReadError::Request(format!("the volume has no {node:?} over {span:?}")));
        }
        self.info().check_request(span.index, channel, self.info().region())
    }
}

impl<S: Source> BrickSource for SourceBricks<S> {
    fn info(&self) -> &VolumeInfo {
        self.source.info()
    }

    fn octree(&self) -> &Octree {
        &self.octree
    }

    fn time_tree(&self) -> TimeTree {
        TimeTree::flat(self.info().steps)
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        Ok(self.overview(channel, None)?.statistics.clone().expect("it is of all steps"))
    }

    fn overview(&self, channel: usize, step: Option<usize>) -> Result<Arc<Overview>, ReadError> {
        self.info().check_request(step.unwrap_or(0), channel, self.info().region())?;
        self.overviews.get_or_make(channel, step, || {
            Overview::of_source(&self.source, channel, step, self.access, self.read_limit)
        })
    }

    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        self.check(channel, span, node)?;
        let bytes = (self.octree.samples(node).len() * self.info().sample_type_of(channel).size()) as u64;
        Ok(match node.level {
            0 => NodeInfo::exact(ValueRange::ALL, bytes, span.index as u64),
            _ => NodeInfo::UNKNOWN,
        })
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        for key in keys {
            self.check(key.channel, key.span, key.node)?;
            if key.node.level > 0 {
                return Err(ReadError::Request("an unbuilt volume has no coarse bricks".into()));
            }
        }
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_unstable_by_key(|&i| keys[i]);
        let mut batches = self.batches(keys, &order).peekable();
        let mut buffer = Voxels::default();
        let mut bytes = 0;
        while let Some(Batch { step, channel, region, members }) = batches.next() {
            if let Some(next) = batches.peek().filter(|_| self.source.hints().is_remote) {
                self.source.prefetch(next.step, next.channel, next.region);
            }
            self.source.read_into(step, channel, region, &mut buffer)?;
            bytes += buffer.bytes().len() as u64;
            members.par_iter().for_each_init(Brick::default, |brick, &i| {
                let part = self.octree.voxels(keys[i].node).relative_to(&region);
                cut_brick(&buffer, part, &self.info().channels[channel], brick);
                sink(i, brick);
            });
        }
        Ok(bytes)
    }
}

/// Makes `brick` of a `part` of the stored samples of `channel`.
fn cut_brick(voxels: &Voxels, part: Region, channel: &Channel, brick: &mut Brick) {
    with_sample_type!(voxels.sample_type(), T => {
        let samples = voxels.view::<T>().slice_move(part.slice());
        let fill = channel.fill_as();
        let map = match voxels.sample_type().fits_f32() {
            true => ValueMap::IDENTITY,
            false => ValueMap::covering(ValueRange::of(&samples.flatten().to_vec(), fill)),
        };
        brick.assign(samples, fill, map);
        brick.keep_ids(samples, channel);
    });
    brick.map = brick.map.physical(channel);
}
