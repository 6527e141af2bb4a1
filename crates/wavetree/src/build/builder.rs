//! Writing layers, and committing them.

use super::blocks::Block;
use super::census::Census;
use super::input::Input;
use super::rate::BlockCoder;
use super::{BuildError, BuildOptions, BuildReport, coarse};
use crate::index::{Index, Layer};
use crate::layout::{Layout, TILE};
use crate::manifest::{LayerKey, Manifest};
use crate::page::{Coded, PageFormat};
use crate::{ColourRange, Node};
use spt_core::{Progress, ReadError, Region, Source, SourceExt};
use spt_io::{ContainerWriter, Draft, Scratch, folder_of};
use std::ops::Range;
use std::path::Path;

/// The root record has a copy of the coarsest levels, up to this many nodes in all.
const TOP_NODES: usize = 1024;
/// For the writer's buffers, the manifest, the counts, and the index while coarse layers are made.
const SMALL_THINGS: u64 = 12 << 20;
const INDEX_MEMORY: u64 = 2 << 20;
/// For a thread's encoder, decoder, counts and stack.
const THREAD_BYTES: u64 = 4 << 20;

pub(super) struct Builder {
    manifest: Manifest,
    layout: Layout,
    format: PageFormat,
    writer: ContainerWriter,
    coder: BlockCoder,
    census: Census,
    scratch: Scratch,
    checkpoint_bytes: u64,
    /// The slices that have been coded since it was made.
    slices: usize,
}

impl Builder {
    /// Carries on with `draft` if it is unfinished, and else starts it with `manifest`.
    pub fn new(
        draft: &Draft,
        manifest: Manifest,
        options: &BuildOptions,
        output: &Path,
    ) -> Result<Self, BuildError> {
        let unfinished = draft.unfinished();
        let manifest =
            if let Some(container) = &unfinished { Manifest::read(container)?.0 } else { manifest };
        let writer = draft.writer(unfinished.as_ref())?;
        let (layout, format) = manifest.skeleton().map_err(BuildError::Options)?;
        let folder = options.scratch.clone().unwrap_or_else(|| folder_of(output).into());
        Ok(Self {
            coder: BlockCoder::new(format, manifest.recipe),
            census: Census::new(format.pixel, manifest.recipe.background),
            manifest,
            layout,
            format,
            writer,
            scratch: Scratch { memory: options.memory, folder },
            checkpoint_bytes: options.checkpoint_bytes,
            slices: 0,
        })
    }

    pub fn finest_layers(&self) -> usize {
        self.layout.levels[0].nodes[0]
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

    /// The bytes in the largest block.
    fn block_bytes(&self) -> u64 {
        (self.layout.voxels(0, self.layout.levels[0].tile([0; 3])).len() * self.format.pixel.bytes()) as u64
    }

    /// The memory that is left once a block and its pages fit beside `taken` bytes.
    fn spare_memory(&self, taken: u64) -> Result<u64, ReadError> {
        let pages = self.layout.levels[0].tile([0; 3]).len() as u64 * self.format.largest() as u64;
        let needed = taken
            + self.block_bytes()
            + pages
            + SMALL_THINGS
            + THREAD_BYTES * rayon::current_num_threads() as u64;
        let budget = self.scratch.memory;
        budget.checked_sub(needed).ok_or_else(|| ReadError::Budget {
            task: "building this tree".into(),
            needed,
            budget,
        })
    }

    /// Adds those of the finest `layers` that it lacks, and every coarser one that they complete.
    pub fn add(
        &mut self,
        source: &dyn Source,
        layers: Range<usize>,
        progress: Progress<'_>,
    ) -> Result<(), BuildError> {
        let (pixel, side) = (self.format.pixel, self.layout.side);
        let block = [side, TILE * side, TILE * side];
        // A source with no reader of interleaved voxels is read through one channel's worth more.
        let mut spare =
            self.spare_memory(source.working_memory() + self.block_bytes() / pixel.channels as u64)?;
        let for_spool = if Input::is_direct(source, block) { 0 } else { spare / 2 };
        let reads_ahead = spare - for_spool >= self.block_bytes();
        spare -= u64::from(reads_ahead) * self.block_bytes();
        let mut input = Input::new(source, pixel, block, self.scratch.with_memory(spare));
        let mut blocks = [Block::new(pixel), Block::new(pixel)];

        let whole = Region::whole(self.layout.levels[0].nodes);
        let bytes_of = |layout: &Layout, nodes| (layout.voxels(0, nodes).len() * pixel.bytes()) as u64;
        let (total, mut done, mut uncommitted) =
            (bytes_of(&self.layout, whole.with_range(0, layers.clone())), 0, 0);
        for z in layers {
            let layer = whole.with_range(0, z..z + 1);
            if self.find((0, z)).is_ok() {
                done += bytes_of(&self.layout, layer);
                continue;
            }
            let (tiles, mut directory, mut ahead) = (self.tiles((0, z)), Vec::new(), None);
            for (number, &nodes) in tiles.iter().enumerate() {
                let ([current, next], region) = (&mut blocks, self.layout.voxels(0, nodes));
                let uniform = ahead.take().unwrap_or_else(|| input.read(region, current))?;
                let following =
                    tiles.get(number + 1).filter(|_| reads_ahead).map(|&nodes| self.layout.voxels(0, nodes));
                let summary;
                (summary, ahead) = match uniform {
                    Some(colour) => (
                        Ok(Node::new(ColourRange::of(self.census.add_uniform(colour, region.len())), 0)),
                        None,
                    ),
                    None => rayon::join(
                        || self.add_finest(current),
                        || following.map(|region| input.read(region, next)),
                    ),
                };
                directory.push(summary?);
                blocks.rotate_left(usize::from(ahead.is_some()));
                done += bytes_of(&self.layout, nodes);
                if progress(done, total).is_break() {
                    return Err(ReadError::Cancelled.into());
                }
            }
            self.add_layer((0, z), &directory)?;
            self.add_above((0, z), &mut blocks[0], &|| progress(done, total).is_break())?;
            self.slices += self.layout.voxels(0, layer).shape()[0];
            uncommitted += bytes_of(&self.layout, layer);
            if uncommitted >= self.checkpoint_bytes && done < total {
                self.commit()?;
                uncommitted = 0;
            }
        }
        Ok(())
    }

    /// Adds the coarse layers that lie over several of the parts whose layers it has.
    pub fn add_straddling(&mut self, progress: Progress<'_>) -> Result<(), BuildError> {
        self.spare_memory(0)?;
        let (layers, mut block) = (self.manifest.layers.clone(), Block::new(self.format.pixel));
        (0..).zip(&layers).try_for_each(|(done, layer)| {
            self.add_above(layer.key(), &mut block, &|| progress(done, layers.len() as u64).is_break())
        })
    }

    /// Codes and writes a block of the input, and returns its row of the directory.
    fn add_finest(&mut self, block: &mut Block) -> Result<Node, BuildError> {
        self.census.add(block.bytes_mut());
        let pages = self.coder.code(block.cubes());
        pages.iter().for_each(|page| self.manifest.loss.add(page.loss));
        let nodes = pages.iter().map(|page| Node::new(page.range, page.loss.max_error)).collect();
        self.add_tile(nodes, &pages)
    }

    /// Writes the pages of the `nodes` that are not uniform and then their tile, and returns its row of the directory.
    fn add_tile(&mut self, mut nodes: Vec<Node>, pages: &[Coded]) -> Result<Node, BuildError> {
        for (node, page) in nodes.iter_mut().zip(pages).filter(|(node, _)| node.range().uniform().is_none()) {
            node.record = self.writer.append(self.format.codec(), &page.bytes)?;
        }
        let mut summary = nodes.iter().fold(Node::nothing(), Node::with);
        if summary.range().uniform().is_none() {
            summary.record = self.writer.append_rows(&nodes)?;
        }
        Ok(summary)
    }

    fn add_layer(&mut self, key @ (level, z): LayerKey, directory: &[Node]) -> Result<(), BuildError> {
        let (place, directory) =
            (self.find(key).unwrap_or_else(|place| place), self.writer.append_rows(directory)?);
        self.manifest.layers.insert(place, Layer { level, z, directory });
        Ok(())
    }

    /// An index of some of the layers that have been written.
    fn index(&mut self, layers: Vec<Layer>) -> Result<Index, BuildError> {
        Ok(Index::new(
            (self.layout.clone(), self.format),
            self.writer.records()?,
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
            let (index, mut directory) = (self.index(children)?, Vec::new());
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
        coarse::average(index, level, nodes, block)?;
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

    fn commit(&mut self) -> Result<(), BuildError> {
        self.census.drain(&mut self.manifest.statistics);
        Ok(self.writer.commit(&serde_json::to_vec(&self.manifest).expect("every key is a string"))?)
    }

    /// Commits what there is, and if that `is_head` of a tree and not a part, with what a reader needs first.
    pub fn finish(mut self, is_head: bool) -> Result<BuildReport, BuildError> {
        // A build that was stopped between its last commit and its renaming has been here before.
        if is_head && self.manifest.top.is_empty() {
            let (index, mut count) = (self.index(self.manifest.layers.clone())?, 0);
            for (level, grid) in self.layout.levels.iter().enumerate().rev() {
                count += Region::whole(grid.nodes).len();
                for nodes in
                    Region::whole(grid.nodes).tiles([1, TILE, TILE]).take_while(|_| count <= TOP_NODES)
                {
                    let [z, y, x] = nodes.start;
                    self.manifest.top.push((
                        (level, [z, y / TILE, x / TILE]),
                        index.tile(level, nodes.start)?.nodes().into(),
                    ));
                }
            }
            let Manifest { info, recipe, loss, .. } = &mut self.manifest;
            let dropped = recipe.background.map_or(0, |background| background.tolerance);
            for (c, channel) in info.channels.iter_mut().enumerate() {
                channel.max_error += f64::from(loss.max_error) + if c < 3 { dropped.into() } else { 0.0 };
            }
        }
        self.commit()?;
        Ok(BuildReport::new(&self.manifest, self.format, self.writer.records()?.total_size()?, self.slices))
    }
}
