//! A [`Stream`] as a [`BrickSource`]. Like an unbuilt input, it has only leaves of single steps.

use crate::Stream;
use crate::feed::Address;
use rayon::prelude::*;
use spt_core::{
    Brick, BrickKey, BrickSink, BrickSource, Layer, NodeId, NodeInfo, Octree, Overview, ReadError,
    Refinement, SourceBricks, Statistics, TimeSpan, TimeTree, VolumeInfo,
};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

impl Stream {
    fn check_node(&self, span: TimeSpan, node: NodeId, top_level: u8) -> Result<(), ReadError> {
        match span.level == 0 && node.level <= top_level && self.shared.octree.contains(node) {
            true => Ok(()),
            false => Err(ReadError::Request(format!("a stream has no brick for {node:?} over {span:?}"))),
        }
    }
}

/// The indices of the `keys` of each frame, in the order of the steps.
fn by_frame(keys: &[BrickKey]) -> impl Iterator<Item = (Address, Vec<usize>)> {
    let mut frames = BTreeMap::<_, Vec<usize>>::new();
    for (index, key) in keys.iter().enumerate() {
        frames.entry((key.span.index, key.channel, key.layer)).or_default().push(index);
    }
    frames.into_iter().map(|((step, channel, layer), indices)| (Address { step, channel, layer }, indices))
}

impl BrickSource for Stream {
    fn info(&self) -> &VolumeInfo {
        self.info()
    }

    fn octree(&self) -> &Octree {
        &self.shared.octree
    }

    fn time_tree(&self) -> TimeTree {
        TimeTree::flat(self.info().steps)
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        let statistics = self.description.statistics.get(channel).cloned();
        statistics.ok_or_else(|| ReadError::Request(format!("the stream has no channel {channel}")))
    }

    fn overview(&self, channel: usize, step: Option<usize>) -> Result<Arc<Overview>, ReadError> {
        self.shared.overviews.get_or_make(channel, step, || match self.file_bytes() {
            Some(_) => Overview::of_bricks(self, channel, step),
            // A server sends only the steps that are shown, and a producer may no longer have the first.
            None => Ok(Overview::of_statistics(self.statistics(channel)?)),
        })
    }

    fn node(&self, index: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        self.check_node(span, node, u8::MAX)?;
        let entry = self.entry(span.index, index)?;
        let channel = &self.info().channels[index];
        let range = entry.range().physical(channel);
        let content = span.index as u64;
        if node.level > 0 {
            let mut info = NodeInfo::UNKNOWN;
            info.range = range;
            return Ok(info);
        }
        let share = |layer| entry.bytes(layer).div_ceil(self.octree().ordinals(0).len() as u64);
        let mut info = NodeInfo::exact(range, share(Layer::Base), content);
        info.spatial = self.base_error(&entry, index);
        info.quantisation = info.spatial;
        // With no refinement, rounding to the sample type may still be what makes a base exact.
        if info.spatial > channel.max_error && (share(Layer::Refined) > 0 || self.bounds()[index] == 0.0) {
            info.refinement =
                Some(Refinement { bytes: share(Layer::Refined), error: channel.max_error, content });
        }
        Ok(info)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        keys.iter().try_for_each(|key| self.check_node(key.span, key.node, 0))?;
        let before = self.shared.feed_reader.bytes_read.load(Relaxed);
        for (address, indices) in by_frame(keys) {
            if address.layer == Layer::Refined {
                let keys: Vec<_> = indices.iter().map(|&index| keys[index]).collect();
                let bricks = SourceBricks::new(self.reader(), self.shared.shares.refined)?;
                bricks.read_bricks(&keys, &|index, brick| sink(indices[index], brick))?;
                continue;
            }
            self.with_frame(address, |reference, _| {
                indices.par_iter().for_each_init(Brick::default, |brick, &index| {
                    reference.cut(self.octree().voxels(keys[index].node), brick);
                    brick.map = brick.map.physical(&self.info().channels[address.channel]);
                    sink(index, brick);
                });
                Ok(())
            })?;
        }
        Ok(self.shared.feed_reader.bytes_read.load(Relaxed) - before)
    }

    fn prefetch(&self, keys: &[BrickKey]) {
        for (Address { step, channel, layer }, _) in by_frame(keys) {
            if self.info().check_request(step, channel, self.info().region()).is_ok() {
                let [step, _] = self.counted(step);
                let layers = [Layer::Base, Layer::Refined];
                layers[..=layer as usize]
                    .iter()
                    .for_each(|&layer| self.shared.feed_reader.announce(channel, layer, step..step + 1));
            }
        }
    }
}
