//! An open store.

use crate::layout::{BrickReader, FORMAT, Manifest, Node, Pages, SpanRow};
use crate::slabs::{Reach, Slab};
use crate::{Metric, StoreReader};
use rayon::prelude::*;
use spt_core::{
    Brick, BrickKey, BrickSink, BrickSource, Layer, NodeId, NodeInfo, Octree, Overview, OverviewCache,
    ReadError, Resampler, Reusable, Statistics, TimeSpan, TimeTree, Tolerance, ValueMap, VolumeInfo,
    with_sample_type,
};
use spt_io::{ByteSource, Container, FileBytes, RecordRef, Records};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

/// The most of an octree's pages that are fetched before they are known to be needed.
const TOP_BYTES: u64 = 512 << 10;
/// How many steps ahead to ask a server for, so that a few milliseconds a step still hide a round trip.
const REMOTE_LOOKAHEAD: usize = 16;

/// An `.spt` file as of the commit at which it was opened. Clones share the file and its cache.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    records: Records,
    manifest: Manifest,
    octree: Octree,
    pages: Pages,
    /// Of the container, once it is committed.
    identity: Option<u128>,
    memory: u64,
    /// The most bricks that are decoded at once.
    decoders: usize,
    idle: Mutex<Vec<Workspace>>,
    /// One for each channel.
    slabs: Vec<Reusable<Slab>>,
    overviews: OverviewCache,
}

/// What one thread needs to decode bricks.
#[derive(Default)]
pub(crate) struct Workspace {
    pub(crate) reader: BrickReader,
    pub(crate) resampler: Resampler,
    pub(crate) brick: Brick,
    pub(crate) other: Brick,
}

impl Workspace {
    fn memory(octree: &Octree, info: &VolumeInfo) -> u64 {
        let samples = (octree.brick_cells() as u64 + 1).pow(3);
        samples * (24 + 3 * info.sample_type.size() as u64) + (256 << 10)
    }
}

impl Store {
    /// Opens the store at `path`, to work in about `memory` bytes of caches and buffers.
    ///
    /// # Errors
    /// If the file is not a store, or is truncated, corrupt or from a newer release.
    pub fn open(path: &Path, memory: u64) -> Result<Self, ReadError> {
        Self::from_bytes(Arc::new(FileBytes::open(path)?), memory)
    }

    /// Opens a store from any source of bytes, such as a [URL](spt_io::open_bytes) or a [map](spt_io::MappedBytes).
    ///
    /// # Errors
    /// As [`Store::open`].
    pub fn from_bytes(bytes: Arc<dyn ByteSource>, memory: u64) -> Result<Self, ReadError> {
        let container = Container::open(bytes, FORMAT)?;
        let (manifest, octree) = Manifest::read(&container)?;
        Ok(Self::new(container.records, manifest, octree, memory, Some(container.identity)))
    }

    /// The store that `manifest` describes, committed or not. This is how a builder reads what it has written.
    pub fn from_parts(records: Records, manifest: Manifest, octree: Octree, memory: u64) -> Self {
        Self::new(records, manifest, octree, memory, None)
    }

    fn new(
        records: Records,
        manifest: Manifest,
        octree: Octree,
        memory: u64,
        identity: Option<u128>,
    ) -> Self {
        let workspace = Workspace::memory(&octree, &manifest.info);
        let decoders = (memory / 2 / workspace).max(1);
        let pages = Pages::new(octree.node_count(), memory / 2);
        let memory = (memory / 2).max(Pages::MIN_MEMORY) + decoders * workspace;
        Self(Arc::new(Shared {
            slabs: manifest.info.channels.iter().map(|_| Reusable::default()).collect(),
            records,
            manifest,
            octree,
            pages,
            identity,
            memory,
            decoders: decoders as usize,
            idle: Mutex::default(),
            overviews: OverviewCache::default(),
        }))
    }

    /// The least memory to open it with, so that it holds no more than that. Half is for the index, and half for decoders.
    pub fn least_memory(&self) -> u64 {
        2 * Workspace::memory(self.octree(), self.info()).max(Pages::MIN_MEMORY)
    }

    /// The most memory that the store holds, which is more than was asked for only if that was too little.
    pub fn memory(&self) -> u64 {
        self.0.memory
    }

    /// The size of the store in bytes, with any parts.
    ///
    /// # Errors
    /// If the size of a part cannot be found out.
    pub fn size(&self) -> Result<u64, ReadError> {
        self.0.records.total_size()
    }

    /// How many part files the store has besides its head; 0 unless it was built in parts.
    pub fn part_count(&self) -> u16 {
        self.0.records.part_count()
    }

    /// Whether this is `earlier` with more steps appended.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.identity() == earlier.identity() && self.info().steps > earlier.info().steps
    }

    /// The metric that the store was built with.
    pub fn metric(&self) -> Metric {
        self.0.manifest.metric
    }

    /// A [`Source`](spt_core::Source) of the store's voxels to within `tolerance` of the original's, or of its
    /// finest data where it has none that good. [`Tolerance::EXACT`] gives just what was stored.
    pub fn reader(&self, tolerance: Tolerance) -> StoreReader {
        StoreReader::new(self.clone(), vec![tolerance; self.info().channels.len()])
    }

    /// As [`Store::reader`], with the tolerance that `of_channel` gives for each channel.
    pub fn reader_by_channel(&self, of_channel: impl FnMut(usize) -> Tolerance) -> StoreReader {
        StoreReader::new(self.clone(), (0..self.info().channels.len()).map(of_channel).collect())
    }

    pub(crate) fn identity(&self) -> Option<u128> {
        self.0.identity
    }

    pub(crate) fn records(&self) -> &Records {
        &self.0.records
    }

    pub(crate) fn slab(&self, channel: usize) -> &Reusable<Slab> {
        &self.0.slabs[channel]
    }

    /// Slabs share the memory of the decoders that there are no threads for.
    pub(crate) fn reach(&self) -> Reach {
        let info = self.info();
        let spare_decoders = self.0.decoders.saturating_sub(rayon::current_num_threads());
        let bytes = spare_decoders * Workspace::memory(self.octree(), info) as usize;
        Reach {
            whole: info.region(),
            brick_cells: self.octree().brick_cells(),
            most_voxels: bytes / info.channels.len() / info.sample_type.size(),
        }
    }

    fn span_row(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<SpanRow, ReadError> {
        let Shared { records, manifest, octree, pages, .. } = &*self.0;
        if channel >= manifest.info.channels.len()
            || !self.time_tree().contains(span)
            || !octree.contains(node)
        {
            return Err(ReadError::Request(format!(
                "the store has no {node:?} over {span:?} in channel {channel}"
            )));
        }
        pages.span(records, &manifest.spans, manifest.row_of(span, channel))
    }

    pub(crate) fn stored_node(&self, key: BrickKey) -> Result<Node, ReadError> {
        let row = self.span_row(key.channel, key.span, key.node)?;
        self.0.pages.node(&self.0.records, row.nodes, self.0.octree.ordinal(key.node))
    }

    /// Whether the brick of `key` includes its node's refinement.
    fn is_refined(&self, key: BrickKey) -> bool {
        key.layer == Layer::Refined || self.info().channels[key.channel].is_segments()
    }

    /// The records that hold the brick of `key`.
    fn records_of(&self, key: BrickKey) -> Result<impl Iterator<Item = RecordRef> + use<>, ReadError> {
        let node = self.stored_node(key)?;
        let refinement = node.refinement.filter(|_| self.is_refined(key));
        Ok(node.base.record().into_iter().chain(refinement.map(|(record, _)| record)))
    }

    /// Where the brick of `key` starts, if it is stored. Bricks that are read in this order need the least lookahead.
    pub(crate) fn place_of(&self, key: BrickKey) -> Option<(u16, u64)> {
        Some(self.records_of(key).ok()?.last()?.place())
    }

    /// Does `work` on each of `items`, on as many threads as the budget allows.
    pub(crate) fn for_each<T: Sync>(
        &self,
        items: &[T],
        work: impl Fn(&T, &mut Workspace) -> Result<(), ReadError> + Sync,
    ) -> Result<(), ReadError> {
        let idle = || self.0.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let queue = Mutex::new(items.iter());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        (0..self.0.decoders.min(items.len()).min(rayon::current_num_threads())).into_par_iter().try_for_each(
            |_| {
                let mut workspace = idle().pop().unwrap_or_default();
                let done = std::iter::from_fn(next).try_for_each(|item| work(item, &mut workspace));
                idle().push(workspace);
                done
            },
        )
    }

    /// Decodes the brick of `key` into `workspace.brick`, in stored units, and returns the bytes read.
    fn decode(&self, key: BrickKey, workspace: &mut Workspace) -> Result<u64, ReadError> {
        let node = self.stored_node(key)?;
        let Workspace { reader, brick, .. } = workspace;
        reader.base(self.records(), node.base, self.octree().samples(key.node).shape(), brick)?;
        let Some((refinement, _)) = node.refinement.filter(|_| self.is_refined(key)) else {
            return Ok(node.base.size());
        };
        let sample_type = self.info().sample_type_of(key.channel);
        let map = if sample_type.fits_f32() { ValueMap::IDENTITY } else { ValueMap::covering(node.range) };
        with_sample_type!(sample_type, T => {
            let fill = self.info().channels[key.channel].fill_as::<T>();
            let samples = reader.samples(self.records(), brick, Some(&node), fill)?;
            brick.assign(samples, fill, map);
            brick.keep_ids(samples, &self.info().channels[key.channel]);
        });
        Ok(node.base.size() + refinement.size())
    }
}

impl BrickSource for Store {
    fn info(&self) -> &VolumeInfo {
        &self.0.manifest.info
    }

    fn octree(&self) -> &Octree {
        &self.0.octree
    }

    fn time_tree(&self) -> TimeTree {
        TimeTree::new(self.info().steps)
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        let statistics = self.0.manifest.statistics.get(channel).cloned();
        statistics.ok_or_else(|| ReadError::Request(format!("the store has no channel {channel}")))
    }

    fn overview(&self, channel: usize, step: Option<usize>) -> Result<Arc<Overview>, ReadError> {
        self.0.overviews.get_or_make(channel, step, || Overview::of_bricks(self, channel, step))
    }

    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        let Shared { records, pages, octree, .. } = &*self.0;
        let row = self.span_row(channel, span, node)?;
        let ordinal = octree.ordinal(node);
        let variation = pages.variation(records, row.variation, ordinal)?;
        Ok(pages.node(records, row.nodes, ordinal)?.info(&self.info().channels[channel], variation))
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        self.prefetch(keys);
        let bytes = std::sync::atomic::AtomicU64::new(0);
        let mut in_order: Vec<_> = keys.iter().copied().enumerate().collect();
        in_order.sort_by_cached_key(|&(_, key)| self.place_of(key));
        self.for_each(&in_order, |&(index, key), workspace| {
            bytes.fetch_add(self.decode(key, workspace)?, std::sync::atomic::Ordering::Relaxed);
            workspace.brick.map = workspace.brick.map.physical(&self.info().channels[key.channel]);
            sink(index, &workspace.brick);
            Ok(())
        })?;
        Ok(bytes.into_inner())
    }

    fn prefetch_nodes(&self, channels: &[usize], steps: Range<usize>) {
        let Shared { manifest, records, pages, .. } = &*self.0;
        let tree = self.time_tree();
        let mut spans: Vec<_> =
            (steps.start..steps.end.min(tree.steps())).flat_map(|step| tree.path(step)).collect();
        spans.sort_unstable();
        spans.dedup();
        let channels = || channels.iter().filter(|&&channel| channel < manifest.info.channels.len());
        let rows =
            || spans.iter().flat_map(|&span| channels().map(move |&channel| manifest.row_of(span, channel)));
        pages.prefetch_spans(records, &manifest.spans, rows());
        let unread = rows()
            .filter_map(|row| pages.span(records, &manifest.spans, row).ok())
            .filter(|row| !pages.has_top(row.nodes));
        records.prefetch_with(unread.map(|row| (row.nodes, row.node_bytes.get().min(TOP_BYTES))));
    }

    fn lookahead(&self) -> usize {
        if self.records().is_remote() { REMOTE_LOOKAHEAD } else { 1 }
    }

    fn prefetch(&self, keys: &[BrickKey]) {
        // Whatever fails here fails again, and is reported, when the brick is read.
        self.records().prefetch(keys.iter().filter_map(|&key| self.records_of(key).ok()).flatten());
    }
}
