//! An open tree.

use crate::bricks::BrickLevels;
use crate::index::Index;
use crate::manifest::Manifest;
use crate::page::Stack;
use crate::{Colour, FORMAT, Level, Node, Recipe};
use spt_core::{Budget, Claim, ReadError, Region, VolumeInfo};
use spt_io::{ByteSource, Container, FileBytes};
use std::path::Path;
use std::sync::Arc;

/// A `.wvt` file, whose pages are read as they are needed and kept inside a budget. Clones share them.
///
/// Indices are in z, y, x order. Level 0 is the finest.
#[derive(Clone)]
pub struct WaveTree(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    /// Without its layers and top, which the index has.
    pub manifest: Manifest,
    pub index: Index,
    pub bricks: BrickLevels,
    pub memory: u64,
    /// The part of that for the voxels that a reader has decoded.
    pub box_memory: u64,
    pub identity: u128,
}

impl WaveTree {
    /// Opens a file, and holds about `memory` bytes of it.
    ///
    /// # Errors
    /// If it cannot be read, is corrupt or unfinished, or is not a `.wvt` file.
    pub fn open(path: impl AsRef<Path>, memory: u64) -> Result<Self, ReadError> {
        Self::from_bytes(Arc::new(FileBytes::open(path.as_ref())?), memory)
    }

    /// Opens a file wherever it is.
    ///
    /// # Errors
    /// As [`WaveTree::open`].
    pub fn from_bytes(bytes: Arc<dyn ByteSource>, memory: u64) -> Result<Self, ReadError> {
        let container = Container::open(bytes, FORMAT)?;
        let (mut manifest, layout, format) = Manifest::read(&container)?;
        let records = container.records;
        if records.is_part() || !manifest.is_whole(&layout) {
            return Err(ReadError::invalid(
                records.name(),
                "this is an unfinished build, or one part of a tree",
            ));
        }
        let bricks = BrickLevels::new(&layout).map_err(|why| records.corrupt(why))?;
        let layers = std::mem::take(&mut manifest.layers);
        let top = std::mem::take(&mut manifest.top);
        let [caches, boxes] = Budget::new("a wavelet tree", memory)
            .share([Claim::new("caches", 3), Claim::new("decoded boxes", 1)])?;
        let index = Index::new((layout, format), records, layers, top, caches.bytes());
        Ok(Self(Arc::new(Shared {
            manifest,
            index,
            bricks,
            memory,
            box_memory: boxes.bytes(),
            identity: container.identity,
        })))
    }

    /// What the volume is. Each channel's `max_error` is the largest that was measured in any of them.
    pub fn info(&self) -> &VolumeInfo {
        &self.0.manifest.info
    }

    /// What its build was asked for.
    pub fn recipe(&self) -> &Recipe {
        &self.0.manifest.recipe
    }

    /// The measured peak signal-to-noise ratio of the decoded samples in decibels; infinite if nothing was lost.
    pub fn psnr(&self) -> f64 {
        self.0.manifest.psnr(self.0.index.format.pixel)
    }

    /// The most by which any of the finest samples differs from the original's.
    pub fn max_error(&self) -> f64 {
        self.info().channels.iter().map(|channel| channel.max_error).fold(0.0, f64::max)
    }

    /// The bytes in its file and its parts.
    ///
    /// # Errors
    /// If a part is missing.
    pub fn size(&self) -> Result<u64, ReadError> {
        self.0.index.records.total_size()
    }

    /// The parts that it was built in, or 0 if it is one file.
    pub fn part_count(&self) -> u16 {
        self.0.index.records.part_count()
    }

    /// The memory that it was opened with.
    pub fn memory(&self) -> u64 {
        self.0.memory
    }

    /// The highest value of a sample: 255 or 65,535.
    pub fn peak(&self) -> u16 {
        self.0.index.format.pixel.peak()
    }

    /// Its levels of detail, from the finest to the root's.
    pub fn levels(&self) -> &[Level] {
        &self.0.index.layout.levels
    }

    /// Checks that `level` has the voxels of `region`.
    pub(crate) fn check(&self, level: usize, region: Region) -> Result<(), ReadError> {
        match self.levels().get(level).map(|level| Region::whole(level.shape)) {
            None => Err(ReadError::Request(format!(
                "level {level} is outside the tree's levels 0:{}",
                self.levels().len()
            ))),
            Some(whole) if region.is_empty() || !whole.contains(&region) => Err(ReadError::Request(format!(
                "region {region} is empty or outside the {whole} of level {level}"
            ))),
            Some(_) => Ok(()),
        }
    }

    /// The same for one voxel.
    pub(crate) fn check_voxel(&self, level: usize, index: [usize; 3]) -> Result<(), ReadError> {
        self.check(level, Region { start: index, end: index.map(|i| i.saturating_add(1)) })
    }

    /// One of the finest voxels, found from the root and decoded alone. A [`Cursor`](crate::Cursor) is faster
    /// for voxels that lie near each other.
    ///
    /// # Errors
    /// If it is outside the volume, or its page cannot be read.
    pub fn voxel(&self, index: [usize; 3]) -> Result<Colour, ReadError> {
        let Index { layout, format, .. } = &self.0.index;
        self.check_voxel(0, index)?;
        let node = self.node(0, index.map(|i| i / layout.side))?;
        match node.uniform() {
            Some(colour) => Ok(colour),
            None => Ok(Stack::new(*format).voxel(&self.page(&node)?, index.map(|i| i % layout.side))),
        }
    }

    /// The node at `index` among those of `level`.
    ///
    /// # Errors
    /// If there is none, or the index cannot be read.
    pub fn node(&self, level: usize, index: [usize; 3]) -> Result<Node, ReadError> {
        self.check_voxel(level, index.map(|i| i.saturating_mul(self.0.index.layout.side)))?;
        Ok(*self.0.index.tile(level, index)?.node(index))
    }

    /// The page of a node that is not uniform, as it is stored, for those who decode it on another device.
    ///
    /// # Errors
    /// If it cannot be read or fails its checksum.
    pub fn page(&self, node: &Node) -> Result<Arc<[u8]>, ReadError> {
        self.0.index.page(node)
    }

    /// Says that the pages of `nodes` will be read soon.
    pub fn prefetch_pages<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) {
        self.0.index.records.prefetch(nodes.into_iter().map(|node| node.record));
    }

    /// The bytes of pages that this tree and its clones have read so far.
    pub fn bytes_read(&self) -> u64 {
        self.0.index.bytes_read()
    }
}

impl std::fmt::Debug for WaveTree {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("WaveTree").field("name", &self.0.index.records.name()).finish_non_exhaustive()
    }
}
