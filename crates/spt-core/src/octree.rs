//! The skeleton that every octree of a volume shares.

use crate::{Coordinates, Region, VolumeInfo};
use std::array::from_fn;
use std::ops::Range;

/// Cells along the edge of a brick unless a build says otherwise. A brick has one more sample than cells.
pub const DEFAULT_BRICK_CELLS: usize = 32;

/// Nodes along the edge of the blocks in which [`Octree::ordinal`] counts. It is part of the file format.
const BLOCK: usize = 8;

/// A node of an [`Octree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeId {
    /// 0 for a leaf, counting up to the root.
    pub level: u8,
    /// Its place (z, y, x) among the nodes of its level.
    pub index: [u32; 3],
}

impl NodeId {
    /// The node at `index` (z, y, x) on `level`.
    pub fn new(level: u8, index: [usize; 3]) -> Self {
        Self { level, index: index.map(|i| i as u32) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Level {
    /// Samples are `1 << shift` voxels apart.
    shift: [u8; 3],
    samples: [usize; 3],
    nodes: [usize; 3],
    /// The ordinal of this level's first node.
    first: usize,
}

/// A grid cut into bricks, and those merged level by level into one.
///
/// Sample `i` of a level lies on voxel `min(i * stride, n - 1)`, so only an axis's last cell can be short.
/// Neighbouring bricks share a face of samples, and a brick at the edge has only those that exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Octree {
    brick_cells: usize,
    levels: Vec<Level>,
}

impl Octree {
    /// The skeleton of a grid of `shape` whose voxels are cubes.
    ///
    /// # Errors
    /// If `brick_cells` is not a power of two from 2 to 128, or `shape` is empty.
    pub fn new(shape: [usize; 3], brick_cells: usize) -> Result<Self, String> {
        Self::with_spacing(shape, brick_cells, [1.0; 3])
    }

    /// The skeleton of a volume. An axis whose voxels are long is not halved until the others catch up.
    ///
    /// # Errors
    /// As [`Octree::new`].
    pub fn for_volume(info: &VolumeInfo, brick_cells: usize) -> Result<Self, String> {
        let known = |a: usize| info.axes[a].coordinates != Coordinates::Index;
        let comparable = (0..3).all(|a| info.axes[a].units == info.axes[2].units && known(a) == known(2));
        let mean_spacing = |a: usize| {
            let cells = info.shape[a].saturating_sub(1);
            let (near, far) = (
                info.world_position([0; 3]),
                info.world_position(from_fn(|b| if a == b { cells } else { 0 })),
            );
            (0..3).map(|c| (far[c] - near[c]).powi(2)).sum::<f64>().sqrt() / cells.max(1) as f64
        };
        Self::with_spacing(info.shape, brick_cells, if comparable { from_fn(mean_spacing) } else { [1.0; 3] })
    }

    fn with_spacing(shape: [usize; 3], brick_cells: usize, mut spacing: [f64; 3]) -> Result<Self, String> {
        let mut cells = shape.map(|n| n.saturating_sub(1));
        let mut halvings = Vec::new();
        loop {
            let long = cells.map(|n| n > brick_cells.max(1));
            let by_spacing = |&a: &usize, &b: &usize| spacing[a].total_cmp(&spacing[b]);
            let Some(finest) = (0..3).filter(|&a| long[a]).min_by(by_spacing) else { break };
            let halved: [bool; 3] =
                from_fn(|a| a == finest || (long[a] && spacing[a] < 1.5 * spacing[finest]));
            for a in (0..3).filter(|&a| halved[a]) {
                (cells[a], spacing[a]) = (cells[a].div_ceil(2), spacing[a] * 2.0);
            }
            halvings.push(halved);
        }
        Self::with_halvings(shape, brick_cells, &halvings)
    }

    /// The skeleton in which level `l + 1` halves the axes that `halvings[l]` marks.
    ///
    /// # Errors
    /// As [`Octree::new`], and if a level halves nothing or the last has more than one node.
    pub fn with_halvings(
        shape: [usize; 3],
        brick_cells: usize,
        halvings: &[[bool; 3]],
    ) -> Result<Self, String> {
        if !brick_cells.is_power_of_two() || !(2..=128).contains(&brick_cells) {
            return Err(format!("a brick of {brick_cells} cells is not a power of two from 2 to 128"));
        }
        if shape.contains(&0) {
            return Err("the grid is empty".into());
        }
        let level = |shift: [u8; 3]| {
            let cells: [usize; 3] = from_fn(|a| (shape[a] - 1).div_ceil(1 << shift[a]));
            let nodes = cells.map(|n| n.div_ceil(brick_cells).max(1));
            Level { shift, samples: cells.map(|n| n + 1), nodes, first: 0 }
        };
        let mut levels = vec![level([0; 3])];
        for halved in halvings {
            let shift = from_fn(|a| levels[levels.len() - 1].shift[a] + u8::from(halved[a]));
            if !halved.contains(&true) || shift.iter().any(|&s| s > 24) {
                return Err("a level of the octree halves no axis, or one too often".into());
            }
            levels.push(level(shift));
        }
        if levels[levels.len() - 1].nodes != [1; 3] {
            return Err("the octree's levels do not end in one root".into());
        }
        let mut first = 0;
        for level in levels.iter_mut().rev() {
            level.first = first;
            first += level.nodes.iter().product::<usize>();
        }
        Ok(Self { brick_cells, levels })
    }

    fn level(&self, level: u8) -> &Level {
        &self.levels[usize::from(level)]
    }

    /// Voxels along z, y and x.
    pub fn shape(&self) -> [usize; 3] {
        self.levels[0].samples
    }

    /// Cells along the edge of a full brick.
    pub fn brick_cells(&self) -> usize {
        self.brick_cells
    }

    /// The one node of the coarsest level.
    pub fn root(&self) -> NodeId {
        NodeId::new((self.levels.len() - 1) as u8, [0; 3])
    }

    /// Which axes `level` (1 or more) halves.
    pub fn halved(&self, level: u8) -> [bool; 3] {
        from_fn(|a| self.level(level).shift[a] > self.level(level - 1).shift[a])
    }

    /// Voxels from one sample of `level` to the next; powers of two.
    pub fn stride(&self, level: u8) -> [usize; 3] {
        self.level(level).shift.map(|shift| 1 << shift)
    }

    /// Samples along each axis of `level`.
    pub fn level_shape(&self, level: u8) -> [usize; 3] {
        self.level(level).samples
    }

    /// Nodes along each axis of `level`.
    pub fn level_nodes(&self, level: u8) -> [usize; 3] {
        self.level(level).nodes
    }

    /// The nodes of `level`, x fastest.
    pub fn nodes(&self, level: u8) -> impl Iterator<Item = NodeId> + use<> {
        Region::whole(self.level_nodes(level)).indices().map(move |index| NodeId::new(level, index))
    }

    /// Nodes on all levels.
    pub fn node_count(&self) -> usize {
        self.ordinals(0).end
    }

    /// Whether `node` exists.
    pub fn contains(&self, node: NodeId) -> bool {
        let inside = |level: &Level| (0..3).all(|a| (node.index[a] as usize) < level.nodes[a]);
        self.levels.get(usize::from(node.level)).is_some_and(inside)
    }

    /// The up to eight children of `node`, x fastest.
    pub fn children(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<> {
        let level = node.level.saturating_sub(1);
        let mut block = Region::default();
        if node.level > 0 {
            let fan = self.halved(node.level).map(|halved| 1 + usize::from(halved));
            block.start = from_fn(|a| node.index[a] as usize * fan[a]);
            block.end = from_fn(|a| (block.start[a] + fan[a]).min(self.level(level).nodes[a]));
        }
        block.indices().map(move |index| NodeId::new(level, index))
    }

    /// The node of `level`, which is no lower than its own, that covers `node`.
    pub fn ancestor(&self, node: NodeId, level: u8) -> NodeId {
        let (from, to) = (self.level(node.level).shift, self.level(level).shift);
        NodeId { level, index: from_fn(|a| node.index[a] >> (to[a] - from[a])) }
    }

    /// The samples of the brick of `node`, as indices into its level.
    pub fn samples(&self, node: NodeId) -> Region {
        let start = node.index.map(|i| i as usize * self.brick_cells);
        Region {
            start,
            end: from_fn(|a| (start[a] + self.brick_cells + 1).min(self.level(node.level).samples[a])),
        }
    }

    /// The samples of its level that `node` alone owns: its brick without the far faces that it shares.
    pub fn owned_samples(&self, node: NodeId) -> Region {
        Self::without_shared_faces(self.samples(node), self.level_shape(node.level))
    }

    /// The voxel on which sample `index` of `level` lies along `axis`.
    pub fn voxel_of(&self, level: u8, axis: usize, index: usize) -> usize {
        (index << self.level(level).shift[axis]).min(self.shape()[axis] - 1)
    }

    /// The voxels that the brick of `node` spans, with those on every face.
    pub fn voxels(&self, node: NodeId) -> Region {
        let Region { start, end } = self.samples(node);
        Region {
            start: from_fn(|a| self.voxel_of(node.level, a, start[a])),
            end: from_fn(|a| self.voxel_of(node.level, a, end[a] - 1) + 1),
        }
    }

    /// The voxels that `node` alone owns among the nodes of any cut.
    pub fn owned_voxels(&self, node: NodeId) -> Region {
        Self::without_shared_faces(self.voxels(node), self.shape())
    }

    fn without_shared_faces(brick: Region, shape: [usize; 3]) -> Region {
        Region { start: brick.start, end: from_fn(|a| brick.end[a] - usize::from(brick.end[a] < shape[a])) }
    }

    /// The indices of the leaves that own the voxels of `region`, which must not be empty.
    pub fn leaves_owning(&self, region: Region) -> Region {
        let leaf = |a: usize, voxel: usize| (voxel / self.brick_cells).min(self.levels[0].nodes[a] - 1);
        Region {
            start: from_fn(|a| leaf(a, region.start[a])),
            end: from_fn(|a| leaf(a, region.end[a] - 1) + 1),
        }
    }

    /// The ordinals of the nodes of `level`.
    pub fn ordinals(&self, level: u8) -> Range<usize> {
        let Level { first, nodes, .. } = self.level(level);
        *first..first + nodes.iter().product::<usize>()
    }

    /// The place of `node` in a table: root first, and each level in blocks of 8³ so that neighbours are near.
    pub fn ordinal(&self, node: NodeId) -> usize {
        let Level { first, nodes, .. } = self.level(node.level);
        let corner = node.index.map(|i| i as usize / BLOCK * BLOCK);
        let [z, y, x] = node.index.map(|i| i as usize % BLOCK);
        let [depth, height, width] = from_fn(|a| BLOCK.min(nodes[a] - corner[a]));
        let before = corner[0] * nodes[1] * nodes[2] + depth * (corner[1] * nodes[2] + height * corner[2]);
        first + before + (z * height + y) * width + x
    }

    /// The node whose [`Octree::ordinal`] is `ordinal`, which is below the node count.
    pub fn node_at(&self, ordinal: usize) -> NodeId {
        let level = self.levels.iter().take_while(|level| level.first > ordinal).count();
        let Level { first, nodes, .. } = self.levels[level];
        let (mut rest, mut extent, mut corner) = (ordinal - first, nodes, [0; 3]);
        for a in 0..3 {
            let across = extent[(a + 1) % 3] * extent[(a + 2) % 3];
            corner[a] = rest / (across * BLOCK) * BLOCK;
            rest -= corner[a] * across;
            extent[a] = BLOCK.min(nodes[a] - corner[a]);
        }
        let within = [rest / (extent[1] * extent[2]), rest / extent[2] % extent[1], rest % extent[2]];
        NodeId::new(level as u8, from_fn(|a| corner[a] + within[a]))
    }
}
