//! A volume whose statistics have been read, so that a scene can be resolved with no I/O.

use spt_core::{
    BrickKey, BrickSink, BrickSource, NodeId, NodeInfo, Octree, Overview, ReadError, Statistics, TimeSpan,
    TimeTree, VolumeInfo,
};
use std::ops::Range;
use std::sync::Arc;

/// A volume whose automatic look suits all its steps, and does not change when more are appended.
#[derive(Clone)]
pub struct FixedLook {
    bricks: Arc<dyn BrickSource>,
    statistics: Vec<Statistics>,
    overviews: Vec<Arc<Overview>>,
}

impl FixedLook {
    /// Reads the statistics and overviews of up to so many of the first `channels`.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn new(bricks: Arc<dyn BrickSource>, channels: usize) -> Result<Self, ReadError> {
        let channels = 0..channels.min(bricks.info().channels.len());
        let statistics =
            channels.clone().map(|channel| bricks.statistics(channel)).collect::<Result<_, _>>()?;
        let overviews = channels.map(|channel| bricks.overview(channel, None)).collect::<Result<_, _>>()?;
        Ok(Self { bricks, statistics, overviews })
    }

    /// The same look for `bricks`, which are the same volume with more steps.
    #[must_use]
    pub fn extended_to(&self, bricks: Arc<dyn BrickSource>) -> Self {
        Self { bricks, ..self.clone() }
    }

    /// The statistics of the channels that were read.
    pub fn known_statistics(&self) -> &[Statistics] {
        &self.statistics
    }
}

impl BrickSource for FixedLook {
    fn info(&self) -> &VolumeInfo {
        self.bricks.info()
    }

    fn octree(&self) -> &Octree {
        self.bricks.octree()
    }

    fn time_tree(&self) -> TimeTree {
        self.bricks.time_tree()
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        self.statistics
            .get(channel)
            .map_or_else(|| self.bricks.statistics(channel), |known| Ok(known.clone()))
    }

    fn overview(&self, channel: usize, _: Option<usize>) -> Result<Arc<Overview>, ReadError> {
        self.overviews
            .get(channel)
            .map_or_else(|| self.bricks.overview(channel, None), |known| Ok(known.clone()))
    }

    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        self.bricks.node(channel, span, node)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        self.bricks.read_bricks(keys, sink)
    }

    fn is_dear_to_refine(&self) -> bool {
        self.bricks.is_dear_to_refine()
    }

    fn prefetch(&self, keys: &[BrickKey]) {
        self.bricks.prefetch(keys);
    }

    fn prefetch_nodes(&self, channels: &[usize], steps: Range<usize>) {
        self.bricks.prefetch_nodes(channels, steps);
    }

    fn lookahead(&self) -> usize {
        self.bricks.lookahead()
    }
}
