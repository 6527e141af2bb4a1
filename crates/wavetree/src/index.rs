//! Finding a node by its level and place: from the root record to a layer's directory, to a tile, to a page.

use crate::layout::{Layout, TILE};
use crate::manifest::{LayerKey, TileKey};
use crate::page::{Decoder, PageFormat};
use crate::{Colour, ColourRange};
use serde::{Deserialize, Serialize};
use spt_core::{Budget, Claim, ReadError, Region};
use spt_io::{Cache, RecordRef, Records};
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use zerocopy::little_endian::U16;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A box of one level: what lies beneath it, and where its page is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, Serialize, Deserialize)]
#[serde(from = "Fields", into = "Fields")]
#[repr(C)]
pub struct Node {
    /// In a directory, where a row stands for a whole tile, this is the tile.
    pub(crate) record: RecordRef,
    min: [U16; 4],
    max: [U16; 4],
    error: U16,
}

type Fields = (RecordRef, Colour, Colour, u16);

impl From<Fields> for Node {
    fn from((record, min, max, error): Fields) -> Self {
        Self { record, min: min.map(U16::new), max: max.map(U16::new), error: error.into() }
    }
}

impl From<Node> for Fields {
    fn from(node: Node) -> Self {
        (node.record, node.min.map(U16::get), node.max.map(U16::get), node.max_error())
    }
}

impl Node {
    /// Stands for no nodes at all.
    pub(crate) fn nothing() -> Self {
        Self::new(ColourRange::EMPTY, 0)
    }

    /// A node with no record yet.
    pub(crate) fn new(range: ColourRange, max_error: u16) -> Self {
        (RecordRef::default(), range.min, range.max, max_error).into()
    }

    /// A node with no record that stands for both.
    pub(crate) fn with(self, other: &Self) -> Self {
        Self::new(self.range().union(other.range()), self.max_error().max(other.max_error()))
    }

    /// Holds every voxel of its page, and of all the pages beneath it, as they are decoded.
    pub fn range(&self) -> ColourRange {
        ColourRange { min: self.min.map(U16::get), max: self.max.map(U16::get) }
    }

    /// The most by which coding changed a sample of the finest level beneath it.
    pub fn max_error(&self) -> u16 {
        self.error.get()
    }

    /// The colour of all that is beneath it, if it has no page.
    pub fn uniform(&self) -> Option<Colour> {
        (!self.record.exists()).then(|| self.range().min)
    }

    /// The size of its page, a multiple of 4.
    pub fn page_bytes(&self) -> u64 {
        self.record.size()
    }
}

/// The nodes of one level that share a z.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Layer {
    pub level: usize,
    pub z: usize,
    /// A row for each tile.
    pub directory: RecordRef,
}

impl Layer {
    pub fn key(&self) -> LayerKey {
        (self.level, self.z)
    }
}

/// The nodes of a tile, x fastest, or just one if they are all alike.
#[derive(Clone)]
pub(crate) struct Tile {
    pub region: Region,
    nodes: Arc<[Node]>,
}

impl Tile {
    pub fn node(&self, [_, y, x]: [usize; 3]) -> &Node {
        self.nodes.get(y % TILE * self.region.shape()[2] + x % TILE).unwrap_or(&self.nodes[0])
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }
}

/// The records of a tree, behind caches.
pub(crate) struct Index {
    pub layout: Layout,
    pub format: PageFormat,
    pub records: Records,
    /// In the order of their keys.
    layers: Vec<Layer>,
    top: HashMap<TileKey, Arc<[Node]>>,
    directories: Cache<LayerKey, Node>,
    tiles: Cache<TileKey, Node>,
    pages: Cache<RecordRef, u8>,
    bytes_read: AtomicU64,
}

impl Index {
    pub fn new(
        (layout, format): (Layout, PageFormat),
        records: Records,
        layers: Vec<Layer>,
        top: Vec<(TileKey, Vec<Node>)>,
        memory: u64,
    ) -> Self {
        let [directories, tiles, pages] = Budget::new("the caches of a wavelet tree", memory)
            .share([Claim::new("directories", 1), Claim::new("tiles", 2), Claim::new("pages", 13)])
            .expect("a cache can do with nothing");
        let top = top.into_iter().filter(|(_, nodes)| !nodes.is_empty());
        Self {
            layout,
            format,
            records,
            layers,
            top: top.map(|(key, nodes)| (key, nodes.into())).collect(),
            directories: Cache::new(directories.bytes()),
            tiles: Cache::new(tiles.bytes()),
            pages: Cache::new(pages.bytes()),
            bytes_read: AtomicU64::new(0),
        }
    }

    /// The bytes of pages that have been read so far.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    pub fn layers(&self, level: usize) -> &[Layer] {
        let [start, end] =
            [level, level + 1].map(|level| self.layers.partition_point(|layer| layer.level < level));
        &self.layers[start..end]
    }

    pub fn is_in_root(&self, level: usize) -> bool {
        self.top.contains_key(&(level, [0; 3]))
    }

    pub fn directory(&self, key: LayerKey) -> Result<Arc<[Node]>, ReadError> {
        self.directories.get(&key, || {
            let found = self.layers.binary_search_by_key(&key, Layer::key);
            let layer = self.layers[found.map_err(|_| self.records.corrupt("it lacks a layer"))?];
            self.records.read_rows(layer.directory, self.layout.levels[key.0].tiles().iter().product())
        })
    }

    /// The row of its directory that stands for a tile.
    pub fn summary(&self, (level, [z, row, column]): TileKey) -> Result<Node, ReadError> {
        Ok(self.directory((level, z))?[row * self.layout.levels[level].tiles()[1] + column])
    }

    /// Reads a tile from its own record, with no cache.
    pub fn read_tile(&self, key: TileKey) -> Result<Vec<Node>, ReadError> {
        let summary = self.summary(key)?;
        match summary.record.exists() {
            true => self.records.read_rows(summary.record, self.layout.levels[key.0].tile(key.1).len()),
            false => Ok(vec![summary]),
        }
    }

    /// The tile that has the node at `index` of `level`.
    pub fn tile(&self, level: usize, [z, y, x]: [usize; 3]) -> Result<Tile, ReadError> {
        let key = (level, [z, y / TILE, x / TILE]);
        let nodes = match self.top.get(&key) {
            Some(nodes) => nodes.clone(),
            None => self.tiles.get(&key, || self.read_tile(key))?,
        };
        Ok(Tile { region: self.layout.levels[level].tile(key.1), nodes })
    }

    /// Shows `visit` each of `nodes` of `level`, a tile at a time.
    pub fn visit(
        &self,
        level: usize,
        nodes: Region,
        mut visit: impl FnMut([usize; 3], &Node),
    ) -> Result<(), ReadError> {
        for part in nodes.tiles([1, TILE, TILE]) {
            let tile = self.tile(level, part.start)?;
            part.indices().for_each(|index| visit(index, tile.node(index)));
        }
        Ok(())
    }

    /// A node with no page that stands for all of `nodes` of `level`.
    pub fn union(&self, level: usize, nodes: Region) -> Result<Node, ReadError> {
        let mut all = Node::nothing();
        self.visit(level, nodes, |_, node| all = all.with(node))?;
        Ok(all)
    }

    /// Reads the page of `node`, with no cache.
    pub fn read_page(&self, node: &Node) -> Result<Vec<u8>, ReadError> {
        let mut bytes = Vec::new();
        self.records.read_stored(node.record, self.format.codec(), self.format.largest(), &mut bytes)?;
        self.bytes_read.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(bytes)
    }

    pub fn page(&self, node: &Node) -> Result<Arc<[u8]>, ReadError> {
        self.pages.get(&node.record, || self.read_page(node))
    }

    /// Decodes `part` of `level`, which lies in one node, and shows `visit` each row with its place in the part.
    #[inline(always)]
    pub fn rows(
        &self,
        (level, part): (usize, Region),
        decoder: &mut Decoder,
        mut visit: impl FnMut([usize; 2], &[Colour]),
    ) -> Result<(), ReadError> {
        let side = self.layout.side;
        let index = part.start.map(|i| i / side);
        let node = *self.tile(level, index)?.node(index);
        let wanted = part.relative_to(&Region { start: index.map(|i| i * side), ..part });
        let voxels = match node.uniform() {
            Some(colour) => decoder.fill(self.format, colour, wanted),
            None => decoder.decode(self.format, &self.page(&node)?, wanted),
        };
        for (z, slice) in wanted.range(0).enumerate() {
            for (y, row) in wanted.range(1).enumerate() {
                visit([z, y], &voxels[(slice * side + row) * side..][wanted.range(2)]);
            }
        }
        Ok(())
    }

    /// Says that the pages of some boxes of nodes, each with its level, will be read soon.
    pub fn prefetch(&self, boxes: impl IntoIterator<Item = (usize, Region)>) {
        let mut pages = Vec::new();
        for (level, nodes) in boxes {
            // The read itself will meet any failure again.
            let _ =
                self.visit(level, nodes, |_, node| pages.extend(node.record.exists().then_some(node.record)));
        }
        self.records.prefetch(pages);
    }
}
