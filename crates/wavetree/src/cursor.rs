//! Reading voxels that lie near each other.

use crate::index::Tile;
use crate::layout::cell;
use crate::page::Stack;
use crate::{Colour, Node, WaveTree};
use spt_core::{ReadError, Region};
use std::array::from_fn;
use std::sync::Arc;

/// Reads single voxels, and keeps the way down to the last: its tile, its page, and the values above it there.
/// The next read climbs only as far as it must.
pub struct Cursor<'a> {
    pub(crate) tree: &'a WaveTree,
    /// The last one that was used on each level.
    tiles: Vec<Option<Tile>>,
    /// The last node's level, and its voxels.
    level: usize,
    voxels: Region,
    content: Content,
    stack: Stack,
}

enum Content {
    Uniform(Colour),
    Page(Arc<[u8]>),
}

impl WaveTree {
    /// A cursor that has read nothing yet.
    pub fn cursor(&self) -> Cursor<'_> {
        Cursor {
            tree: self,
            tiles: vec![None; self.levels().len()],
            level: 0,
            voxels: Region::default(),
            content: Content::Uniform([0; 4]),
            stack: Stack::new(self.0.index.format),
        }
    }
}

impl Cursor<'_> {
    /// The voxel at `index` of `level`.
    ///
    /// # Errors
    /// If there is none, or its page cannot be read.
    #[inline]
    pub fn voxel(&mut self, level: usize, index: [usize; 3]) -> Result<Colour, ReadError> {
        if level != self.level || !(0..3).all(|a| self.voxels.range(a).contains(&index[a])) {
            self.enter(level, index)?;
        }
        Ok(match &self.content {
            Content::Uniform(colour) => *colour,
            Content::Page(page) => self.stack.voxel(page, from_fn(|a| index[a] - self.voxels.start[a])),
        })
    }

    fn enter(&mut self, level: usize, index: [usize; 3]) -> Result<(), ReadError> {
        self.tree.check_voxel(level, index)?;
        let side = self.tree.0.index.layout.side;
        let place = index.map(|i| i / side);
        let node = self.node(level, place)?;
        self.content = match node.uniform() {
            Some(colour) => Content::Uniform(colour),
            None => Content::Page(self.tree.page(&node)?),
        };
        self.level = level;
        self.voxels = cell(place, [side; 3], self.tree.levels()[level].shape);
        self.stack.clear();
        Ok(())
    }

    /// A node that exists.
    pub(crate) fn node(&mut self, level: usize, index: [usize; 3]) -> Result<Node, ReadError> {
        let tile = match &mut self.tiles[level] {
            Some(tile) if (0..3).all(|a| tile.region.range(a).contains(&index[a])) => tile,
            other => other.insert(self.tree.0.index.tile(level, index)?),
        };
        Ok(*tile.node(index))
    }
}
