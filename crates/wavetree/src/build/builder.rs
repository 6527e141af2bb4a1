//! Writing layers, and committing them.

use super::blocks::Block;
use super::coarse;
use super::histogram::Histogram;
use super::input::Input;
use super::plan::{Plan, block_shape};
use super::rate::BlockCoder;
use crate::index::{Index, Layer};
use crate::layout::{Layout, TILE};
use crate::manifest::{LayerKey, Manifest};
use crate::page::{Coded, PageFormat};
use crate::{Colour, ColourRange, Node};
use spt_core::{Progress, ReadError, Region, Source};
use spt_io::building::pipeline;
use spt_io::{BuildError, ContainerWriter, Scratch};
use std::ops::Range;

/// The root record has a copy of the coarsest levels, up to this many nodes in all.
const TOP_NODES: usize = 1024;
const INDEX_MEMORY: u64 = 2 << 20;

/// A `.wvt` file that is open for writing.
pub struct WvtWriter {
    pub(super) container: ContainerWriter,
    pub(super) manifest: Manifest,
    pub(super) layout: Layout,
    pub(super) format: PageFormat,
    coder: BlockCoder,
    histogram: Histogram,
    scratch: Scratch,
}

/// One tile of the finest level, as it was read.
struct Loaded {
    nodes: Region,
    /// Its colour, if the source knows that it has only one. The block is then not filled.
    uniform: Option<Colour>,
    block: Block,
}

impl WvtWriter {
    pub(super) fn new(
        container: ContainerWriter,
        manifest: Manifest,
        scratch: &Scratch,
    ) -> Result<Self, BuildError> {
        let (layout, format) = manifest.skeleton().map_err(BuildError::Options)?;
        Ok(Self {
            container,
            coder: BlockCoder::new(format, manifest.recipe),
            histogram: Histogram::new(format.pixel, manifest.recipe.background),
            manifest,
            layout,
            format,
            scratch: scratch.clone(),
        })
    }

    fn find(&self, key: LayerKey) -> Result<usize, usize> {
        self.manifest.layers.binary_search_by_key(&key, Layer::key)
    }

    /// The nodes of each tile of a layer.
    fn tiles(&self, (level, z): LayerKey) -> Vec<Region> {
        Region::whole(self.layout.levels[level].nodes)
            .with_range(0, z..z + 1)
            .tiles([1, TILE, TILE])
            .collect()
    }

    /// Adds those of the finest `layers` that it lacks, and every coarser one that they complete. Returns how many
    /// slices that came to.
    pub(super) fn add(
        &mut self,
        source: &dyn Source,
        layers: Range<usize>,
        checkpoint_bytes: u64,
        progress: Progress<'_>,
    ) -> Result<usize, BuildError> {
        let pixel = self.format.pixel;
        let layout = self.layout.clone();
        let plan = Plan::new(&layout, self.format, self.scratch.memory, Some(source))?;
        self.coder.workers = plan.workers;
        let mut input =
            Input::new(source, pixel, block_shape(&layout), self.scratch.with_memory(plan.spool_bytes));

        // Layers are built in order, so those that a resumed build has are the first.
        let held = layers.clone().take_while(|&z| self.find((0, z)).is_ok()).count();
        let whole = Region::whole(layout.levels[0].nodes);
        let missing = whole.with_range(0, layers.start + held..layers.end);
        if missing.is_empty() {
            return Ok(0);
        }
        let bytes_of = |nodes| (layout.voxels(0, nodes).len() * pixel.bytes()) as u64;
        let total = bytes_of(whole.with_range(0, layers));
        let mut done = total - bytes_of(missing);
        let mut committed = done;
        let mut directory = Vec::new();

        let read = |nodes: Region, loaded: &mut Loaded| {
            loaded.nodes = nodes;
            loaded.uniform = input.read(layout.voxels(0, nodes), &mut loaded.block)?;
            Ok(())
        };
        let encode = |&mut Loaded { nodes, uniform, ref mut block }: &mut Loaded| {
            directory.push(match uniform {
                Some(colour) => {
                    let colour = self.histogram.add_uniform(colour, layout.voxels(0, nodes).len());
                    Node::new(ColourRange::of(colour), 0)
                }
                None => self.add_finest(block)?,
            });
            done += bytes_of(nodes);
            let is_cancelled = || progress(done, total).is_break();
            if is_cancelled() {
                return Err(ReadError::Cancelled.into());
            }
            let ends_layer = nodes.end[1..] == whole.end[1..];
            if ends_layer {
                let layer = (0, nodes.start[0]);
                self.add_layer(layer, &std::mem::take(&mut directory))?;
                self.add_above(layer, block, &is_cancelled)?;
            }
            if ends_layer && done - committed >= checkpoint_bytes && done < total {
                self.commit()?;
                committed = done;
            }
            Ok::<_, BuildError>(())
        };
        let empty = || Loaded { nodes: whole, uniform: None, block: Block::new(pixel) };
        let mut buffers: Vec<_> = std::iter::repeat_with(empty).take(plan.blocks).collect();
        // Coarse layers are made from the stored ones, so pages are written as soon as they are coded.
        pipeline(missing.tiles([1, TILE, TILE]), &mut buffers, read, encode, Ok)?;
        Ok(layout.voxels(0, missing).shape()[0])
    }

    /// Adds the coarse layers that lie over several of the parts whose layers it has.
    pub(super) fn add_straddling(&mut self, progress: Progress<'_>) -> Result<(), BuildError> {
        self.coder.workers = Plan::new(&self.layout, self.format, self.scratch.memory, None)?.workers;
        let layers = self.manifest.layers.clone();
        let mut block = Block::new(self.format.pixel);
        (0..).zip(&layers).try_for_each(|(done, layer)| {
            self.add_above(layer.key(), &mut block, &|| progress(done, layers.len() as u64).is_break())
        })
    }

    /// Codes and writes a block of the input, and returns its row of the directory.
    fn add_finest(&mut self, block: &mut Block) -> Result<Node, BuildError> {
        self.histogram.add(block.bytes_mut(), self.coder.workers);
        let pages = self.coder.code(block.cubes());
        pages.iter().for_each(|page| self.manifest.loss.add(page.loss));
        let nodes = pages.iter().map(|page| Node::new(page.range, page.loss.max_error)).collect();
        self.add_tile(nodes, &pages)
    }

    /// Writes the pages of the `nodes` that are not uniform and then their tile, and returns its row of the directory.
    fn add_tile(&mut self, mut nodes: Vec<Node>, pages: &[Coded]) -> Result<Node, BuildError> {
        for (node, page) in nodes.iter_mut().zip(pages).filter(|(node, _)| node.range().uniform().is_none()) {
            node.record = self.container.append(self.format.codec(), &page.bytes)?;
        }
        let mut summary = nodes.iter().fold(Node::nothing(), Node::with);
        if summary.range().uniform().is_none() {
            summary.record = self.container.append_rows(&nodes)?;
        }
        Ok(summary)
    }

    fn add_layer(&mut self, key @ (level, z): LayerKey, directory: &[Node]) -> Result<(), BuildError> {
        let place = self.find(key).unwrap_or_else(|place| place);
        let directory = self.container.append_rows(directory)?;
        self.manifest.layers.insert(place, Layer { level, z, directory });
        Ok(())
    }

    /// An index of some of the layers that have been written.
    fn index(&mut self, layers: Vec<Layer>) -> Result<Index, BuildError> {
        Ok(Index::new(
            (self.layout.clone(), self.format),
            self.container.records()?,
            layers,
            Vec::new(),
            INDEX_MEMORY,
        ))
    }

    /// Adds the missing layers above one, as far up as their children are all there.
    fn add_above(
        &mut self,
        (below, mut z): LayerKey,
        block: &mut Block,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<(), BuildError> {
        for level in below + 1..self.layout.levels.len() {
            z /= self.layout.levels[level].fan[0];
            let children = self.layout.children(level, Region::new(z..z + 1, 0..1, 0..1)).range(0);
            let children =
                children.map(|z| self.find((level - 1, z)).map(|place| self.manifest.layers[place]));
            let (Ok(children), Err(_)) = (children.collect(), self.find((level, z))) else { break };
            let index = self.index(children)?;
            let mut directory = Vec::new();
            for nodes in self.tiles((level, z)) {
                directory.push(self.add_coarse(&index, level, nodes, block)?);
                if is_cancelled() {
                    return Err(ReadError::Cancelled.into());
                }
            }
            self.add_layer((level, z), &directory)?;
        }
        Ok(())
    }

    fn add_coarse(
        &mut self,
        index: &Index,
        level: usize,
        nodes: Region,
        block: &mut Block,
    ) -> Result<Node, BuildError> {
        let mut tiles = self.layout.children(level, nodes).tiles([1, TILE, TILE]).map(|tile| tile.start);
        let all = tiles.try_fold(Node::nothing(), |all, [z, y, x]| {
            index.summary((level - 1, [z, y / TILE, x / TILE])).map(|tile| all.with(&tile))
        })?;
        if all.range().uniform().is_some() {
            return Ok(all);
        }
        coarse::average(index, level, nodes, block, self.coder.workers)?;
        let pages = self.coder.code(block.cubes());
        let over = |(node, page): (Region, &Coded)| {
            let beneath = index.union(level - 1, self.layout.children(level, node))?;
            Ok(if beneath.range().uniform().is_some() {
                beneath
            } else {
                beneath.with(&Node::new(page.range, 0))
            })
        };
        let nodes = nodes.tiles([1; 3]).zip(&pages).map(over).collect::<Result<_, ReadError>>()?;
        self.add_tile(nodes, &pages)
    }

    pub(super) fn commit(&mut self) -> Result<(), BuildError> {
        self.histogram.drain(&mut self.manifest.statistics);
        Ok(self.container.commit(&serde_json::to_vec(&self.manifest).expect("every key is a string"))?)
    }

    /// Adds to the manifest what a whole tree has and a part has not: the top tiles, and each channel's max error.
    pub(super) fn add_head(&mut self) -> Result<(), BuildError> {
        // A build that was stopped between its last commit and its renaming has been here before.
        if !self.manifest.top.is_empty() {
            return Ok(());
        }
        let index = self.index(self.manifest.layers.clone())?;
        let mut node_count = 0;
        for (level, grid) in self.layout.levels.iter().enumerate().rev() {
            let all = Region::whole(grid.nodes);
            node_count += all.len();
            if node_count > TOP_NODES {
                break;
            }
            for nodes in all.tiles([1, TILE, TILE]) {
                let [z, y, x] = nodes.start;
                let tile = index.tile(level, nodes.start)?;
                self.manifest.top.push(((level, [z, y / TILE, x / TILE]), tile.nodes().into()));
            }
        }
        let Manifest { info, recipe, loss, .. } = &mut self.manifest;
        let dropped = recipe.background.map_or(0, |background| background.tolerance);
        for (c, channel) in info.channels.iter_mut().enumerate() {
            channel.max_error += f64::from(loss.max_error) + if c < 3 { dropped.into() } else { 0.0 };
        }
        Ok(())
    }
}
