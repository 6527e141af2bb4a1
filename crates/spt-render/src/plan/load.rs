//! Reading the bricks that the planner wants, and handing them to the back end.

use super::pack::{Summary, pack};
use super::pack_segments::pack_segments;
use super::planner::Planner;
use super::pool::Wanted;
use crate::backend::{BricksWanted, Filling, Survey};
use crate::{Backend, RenderError};
use rayon::prelude::*;
use spt_core::{Brick, BrickKey, BrickSource, NodeId, TimeSpan};
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};

/// The part of a [`Backend`] that takes bricks. A live planner's loads reach it from another thread.
pub(crate) trait Uploader: Sync {
    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError>;
    fn survey(&mut self, wanted: &BricksWanted<'_>) -> Result<Option<Survey>, RenderError>;
    fn fill(&mut self, bricks: &[(NodeId, Filling)]) -> Result<(), RenderError>;
}

impl Uploader for Box<dyn Backend + '_> {
    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        (**self).write(slot, shape, samples)
    }

    fn survey(&mut self, wanted: &BricksWanted<'_>) -> Result<Option<Survey>, RenderError> {
        (**self).survey(wanted)
    }

    fn fill(&mut self, bricks: &[(NodeId, Filling)]) -> Result<(), RenderError> {
        (**self).fill(bricks)
    }
}

/// Packs bricks on the threads that decode them.
#[derive(Default)]
pub(crate) struct Loader {
    /// One for each thread, unless memory is short. Each holds the samples of up to two slots.
    buffers: Vec<Mutex<Vec<u16>>>,
}

impl Loader {
    pub fn new(buffers: usize) -> Self {
        Self { buffers: (0..buffers.max(1)).map(|_| Mutex::default()).collect() }
    }

    /// Tells `source` that `bricks` will be loaded soon.
    pub fn announce(bricks: &[Wanted], source: &dyn BrickSource) {
        let keys: Vec<_> =
            bricks.iter().filter(|brick| brick.constant.is_none()).map(|brick| brick.key).collect();
        if !keys.is_empty() {
            source.prefetch(&keys);
        }
    }

    /// Loads `bricks`, which are not resident, and for which `planner` has room. Returns the bytes read.
    pub fn load(
        &self,
        bricks: &[Wanted],
        planner: &mut Planner,
        source: &dyn BrickSource,
        uploader: &mut dyn Uploader,
    ) -> Result<u64, RenderError> {
        let scene = planner.scene().clone();
        let mut groups = BTreeMap::<_, Vec<&Wanted>>::new();
        for brick in bricks {
            let BrickKey { span, channel, layer, .. } = brick.key;
            match (brick.constant, &scene.view.channels[brick.place].palette) {
                (Some(value), None) => _ = planner.admit(brick, Summary::constant(value)),
                (Some(value), Some(palette)) => {
                    planner.admit(brick, Summary::one_segment(palette.code(spt_core::id_of_value(value))));
                }
                (None, _) => groups.entry((span, channel, brick.place, layer)).or_default().push(brick),
            }
        }
        let mut bytes_read = 0;
        let mut left_to_host = Vec::new();
        for group in groups.into_values() {
            match make_on_device(&group, planner, uploader)? {
                Some(bytes) => bytes_read += bytes,
                None => left_to_host.extend(group),
            }
        }
        if !left_to_host.is_empty() {
            bytes_read += self.read(&left_to_host, planner, source, uploader)?;
        }
        Ok(bytes_read)
    }

    fn read(
        &self,
        bricks: &[&Wanted],
        planner: &mut Planner,
        source: &dyn BrickSource,
        uploader: &dyn Uploader,
    ) -> Result<u64, RenderError> {
        let keys: Vec<BrickKey> = bricks.iter().map(|brick| brick.key).collect();
        let precisions: Vec<f64> = bricks.iter().map(|brick| planner.precision(brick)).collect();
        let block_cells = crate::backend::block_cells(source.octree());
        let scene = planner.scene().clone();
        let planner = Mutex::new(planner);
        let failure = OnceLock::new();
        let bytes_read = source.read_bricks(&keys, &|index: usize, decoded: &Brick| {
            let buffer = &self.buffers[rayon::current_thread_index().unwrap_or(0) % self.buffers.len()];
            let mut samples = buffer.lock().unwrap_or_else(PoisonError::into_inner);
            let summary = match &scene.view.channels[bricks[index].place].palette {
                Some(palette) => pack_segments(decoded, palette, block_cells, &mut samples),
                None => pack(decoded, block_cells, precisions[index], &mut samples),
            };
            let slot_count = summary.slots();
            let slots = planner.lock().unwrap_or_else(PoisonError::into_inner).admit(bricks[index], summary);
            let [z, y, x] = decoded.shape();
            for (&slot, samples) in slots[..slot_count].iter().zip(samples.chunks_exact(x * y * z)) {
                if let Err(error) = uploader.write(slot, [x, y, z], samples) {
                    failure.get_or_init(|| error);
                }
            }
        });
        match failure.into_inner() {
            Some(error) => Err(error),
            None => Ok(bytes_read?),
        }
    }
}

/// Lets the back end make `bricks`, which are of one span, channel and layer. Returns the bytes read if it did.
fn make_on_device(
    bricks: &[&Wanted],
    planner: &mut Planner,
    uploader: &mut dyn Uploader,
) -> Result<Option<u64>, RenderError> {
    /// Fewer bricks than this are not worth another thread.
    const BRICKS_A_TASK: usize = 256;
    let BrickKey { span: TimeSpan { level: 0, index: step }, channel, layer, .. } = bricks[0].key else {
        return Ok(None);
    };
    // Only the host can give IDs their codes.
    if planner.scene().view.channels[bricks[0].place].palette.is_some() {
        return Ok(None);
    }
    let nodes: Vec<NodeId> = bricks.iter().map(|brick| brick.key.node).collect();
    let wanted =
        BricksWanted { step, channel, layer, nodes: &nodes, precision: planner.precision(bricks[0]) };
    let Some(survey) = uploader.survey(&wanted)? else { return Ok(None) };
    let summaries: Vec<_> = (survey.bricks.par_iter().with_min_len(BRICKS_A_TASK))
        .map(|surveyed| Summary::surveyed(surveyed, survey.map))
        .collect();
    let mut fillings = Vec::with_capacity(bricks.len());
    for (brick, (mut summary, filling)) in bricks.iter().zip(summaries) {
        summary.rounding = survey.rounding;
        let slots = planner.admit(brick, summary);
        fillings.extend(filling.map(|filling| match filling {
            Filling::Narrow { low, shift, .. } => {
                (brick.key.node, Filling::Narrow { slot: slots[0], low, shift })
            }
            Filling::Wide { .. } => (brick.key.node, Filling::Wide { slots }),
        }));
    }
    uploader.fill(&fillings).map(|()| Some(survey.bytes_read))
}
