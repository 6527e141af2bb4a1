//! A volume that is made up as it is read, and a back end that draws nothing: what is left is planning.

#![allow(dead_code, reason = "the tests and the benchmark each use their own part")]

use spt_core::{
    Brick, BrickKey, BrickSink, BrickSource, NodeId, NodeInfo, Octree, ReadError, SampleType, Statistics,
    TimeSpan, TimeTree, ValueMap, ValueRange, VolumeInfo,
};
use spt_render::backend::{
    Backend, BricksWanted, Filling, PageTable, Pass, Picture, Reservation, Survey, SurveyedBrick, View,
};
use spt_render::{ChannelStyle, RenderError, Scene, TransferPoint};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// A cube of values from 0 to 1. The leaves in one corner change in every step, and the others never do.
pub struct Corner {
    info: VolumeInfo,
    octree: Octree,
    /// Leaves along the edge of that corner.
    changing: usize,
    /// The error of the first coarse level. It doubles with each further one.
    coarse_error: f64,
    pub lookups: AtomicUsize,
}

impl Corner {
    pub fn new(leaves: usize, brick_cells: usize, changing: usize, coarse_error: f64) -> Arc<Self> {
        let shape = [leaves * brick_cells; 3];
        let info = VolumeInfo::new(1024, shape, SampleType::F32);
        let octree = Octree::new(shape, brick_cells).unwrap();
        Arc::new(Self { info, octree, changing, coarse_error, lookups: 0.into() })
    }

    /// A scene in which every value shows.
    pub fn fog(shading: bool) -> Scene {
        let point = |value, opacity| TransferPoint { value, rgb: [value; 3], opacity };
        let channels = vec![ChannelStyle {
            transfer: Some(vec![point(0.0, 1e-3), point(1.0, 4e-3)]),
            ..Default::default()
        }];
        Scene { channels, shading: Some(shading), step: Some(1.0), ..Scene::default() }
    }
}

impl BrickSource for Corner {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn octree(&self) -> &Octree {
        &self.octree
    }

    fn time_tree(&self) -> TimeTree {
        TimeTree::new(self.info.steps)
    }

    fn statistics(&self, _: usize) -> Result<Statistics, ReadError> {
        Ok(Statistics::new(&self.info.channels[0], self.info.sample_type))
    }

    fn node(&self, _: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        self.lookups.fetch_add(1, Relaxed);
        let changes = node.index.iter().all(|&index| ((index as usize) << node.level) < self.changing);
        let content = if changes { span.ordinal() as u64 } else { 0 };
        let mut info = NodeInfo::exact(ValueRange { min: 0.0, max: 1.0 }, 1000, content);
        info.spatial =
            if node.level > 0 { self.coarse_error * f64::from(1 << (node.level - 1)) } else { 0.0 };
        info.temporal = if changes && span.level > 0 { 1.0 } else { 0.0 };
        Ok(info)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        let mut brick = Brick::default();
        for (index, key) in keys.iter().enumerate() {
            let values = brick.reset(self.octree.samples(key.node).shape(), ValueMap::IDENTITY);
            values.fill(0.0);
            values[0] = 1.0;
            sink(index, &brick);
        }
        Ok(keys.len() as u64)
    }
}

/// What an [`Idle`] back end has been asked to do.
#[derive(Debug, Default)]
pub struct Log {
    pub slots_written: Vec<u32>,
    /// Of the table of each pass.
    pub revisions: Vec<u64>,
    /// The most pictures that were waiting to be taken.
    pub most_in_flight: usize,
}

/// Draws nothing, and returns pictures of one pixel.
pub struct Idle {
    pub log: Arc<Mutex<Log>>,
    pub most_slots: usize,
    /// Whether it makes bricks itself, as a GPU does that decodes a stream.
    pub makes_bricks: bool,
    in_flight: usize,
}

impl Default for Idle {
    fn default() -> Self {
        Self { log: Arc::default(), most_slots: usize::MAX, makes_bricks: false, in_flight: 0 }
    }
}

impl Backend for Idle {
    fn name(&self) -> &str {
        "nothing"
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.in_flight = 0;
        Ok(request.slots_within(0, 0)?.min(self.most_slots))
    }

    fn write(&self, slot: u32, _: [usize; 3], _: &[u16]) -> Result<(), RenderError> {
        self.log.lock().unwrap().slots_written.push(slot);
        Ok(())
    }

    fn survey(&mut self, wanted: &BricksWanted<'_>) -> Result<Option<Survey>, RenderError> {
        let bricks =
            || vec![SurveyedBrick { blocks: [[0.0, 1.0]; 64], has_missing: false }; wanted.nodes.len()];
        Ok(self.makes_bricks.then(|| Survey {
            bricks: bricks(),
            map: ValueMap::IDENTITY,
            rounding: 0.0,
            bytes_read: 0,
        }))
    }

    fn fill(&mut self, _: &[(NodeId, Filling)]) -> Result<(), RenderError> {
        Ok(())
    }

    fn march(&mut self, _: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        let mut log = self.log.lock().unwrap();
        self.in_flight += usize::from(pass.last);
        log.revisions.push(table.revision);
        log.most_in_flight = log.most_in_flight.max(self.in_flight);
        Ok(())
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.in_flight = self.in_flight.checked_sub(1).ok_or_else(RenderError::no_picture)?;
        Ok(Picture::zeros(Default::default(), [1, 1]))
    }
}
