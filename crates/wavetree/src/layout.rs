//! The skeleton of a tree: its levels of detail, and the pages that each is cut into.

use serde::{Deserialize, Serialize};
use spt_core::{Coordinates, Octree, Region, VolumeInfo};
use std::array::from_fn;
use std::ops::RangeInclusive;

/// Nodes along y and x in a tile of the index. It is part of the file format.
pub(crate) const TILE: usize = 16;
/// The most tiles in a layer, which bounds the size of its directory.
const MAX_TILES: usize = 1 << 18;
/// With no spacing to go by, a specimen is taken to be about this many times as wide as it is thick, at most.
const THINNEST: usize = 4;

/// How the voxels of a page are coded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coding {
    /// Haar coefficients of leaves of 8³ voxels, each band as wide as it needs to be.
    #[default]
    Adaptive,
    /// The paper's tree, in which each value is a fraction of the way from its parent's average to its minimum
    /// or maximum.
    Paper {
        /// Children along the edge of a node, within [`Coding::FANOUTS`].
        fanout: u8,
        /// Bits in a value, with its sign, within [`Coding::BITS`].
        bits: u8,
    },
}

impl Coding {
    /// The fan-outs of the paper mode. With more, an offset would not fit in 8 bits.
    pub const FANOUTS: RangeInclusive<u8> = 2..=6;
    /// The widths of the paper mode.
    pub const BITS: RangeInclusive<u8> = 4..=16;

    /// By how much a level is coarser than the one below.
    pub fn fanout(self) -> usize {
        if let Self::Paper { fanout, .. } = self { fanout.into() } else { 2 }
    }

    /// Voxels along the edge of a page, a power of the fan-out.
    pub fn page_side(self) -> usize {
        [32, 27, 16, 25, 36][self.fanout() - 2]
    }

    pub(crate) fn check(self) -> Result<(), String> {
        match self {
            Self::Paper { fanout, .. } if !Self::FANOUTS.contains(&fanout) => {
                Err(format!("a fan-out of {fanout} is not from 2 to 6"))
            }
            Self::Paper { bits, .. } if !Self::BITS.contains(&bits) => {
                Err(format!("{bits} bits a channel are not from 4 to 16"))
            }
            _ => Ok(()),
        }
    }
}

/// One level of detail. Its voxel `i` is the average of the finest voxels from `i * scale` up to the next's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Level {
    /// Its voxels along z, y and x.
    pub shape: [usize; 3],
    /// The finest voxels along each edge of one of its own.
    pub scale: [usize; 3],
    /// Its nodes along each axis. Each has a page of voxels, unless it is uniform.
    pub nodes: [usize; 3],
    /// The children of one of its nodes along each axis: 1, or the fan-out.
    pub fan: [usize; 3],
}

impl Level {
    /// The tiles of a layer of the index, along y and x.
    pub(crate) fn tiles(&self) -> [usize; 2] {
        [1, 2].map(|a| self.nodes[a].div_ceil(TILE))
    }

    /// The nodes of the tile at layer, row and column.
    pub(crate) fn tile(&self, tile: [usize; 3]) -> Region {
        cell(tile, [1, TILE, TILE], self.nodes)
    }
}

/// Box number `index` of those of `size` that cover `shape`.
pub(crate) fn cell(index: [usize; 3], size: [usize; 3], shape: [usize; 3]) -> Region {
    magnified(Region { start: index, end: index.map(|i| i + 1) }, size, shape)
}

/// `region` with each index standing for `size` of a grid of `shape`.
pub(crate) fn magnified(region: Region, size: [usize; 3], shape: [usize; 3]) -> Region {
    Region {
        start: from_fn(|a| region.start[a] * size[a]),
        end: from_fn(|a| (region.end[a] * size[a]).min(shape[a])),
    }
}

/// The boxes of `size` that `region` touches.
pub(crate) fn covering(region: Region, size: [usize; 3]) -> Region {
    Region {
        start: from_fn(|a| region.start[a] / size[a]),
        end: from_fn(|a| region.end[a].div_ceil(size[a])),
    }
}

/// The levels of a tree, from the finest to the root.
#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub side: usize,
    pub levels: Vec<Level>,
}

impl Layout {
    /// Which axes each coarser level of a volume reduces. One whose voxels are long waits for the others.
    pub fn reductions(info: &VolumeInfo, coding: Coding) -> Result<Vec<[bool; 3]>, String> {
        // With bricks of two cells, this says how long each axis waits until all are at their end.
        let halving = Octree::for_volume(info, 2)?;
        let starts = |a: usize| (1..=halving.root().level).position(|level| halving.halved(level)[a]);
        let mut spacing: [usize; 3] = from_fn(|a| 1 << starts(a).unwrap_or(0).min(30));
        // A few sections of unknown thickness are most likely far apart. Their average would look like neither.
        if info.axes[0].coordinates == Coordinates::Index {
            let [slices, rows, columns] = info.shape;
            spacing[0] = spacing[0].max(1 << (rows.max(columns) / (THINNEST * slices)).max(1).ilog2());
        }
        let mut shape = info.shape;
        let fanout = coding.fanout();
        let mut reductions = Vec::new();
        loop {
            let long = shape.map(|n| n > coding.page_side());
            let Some(finest) = (0..3).filter(|&a| long[a]).map(|a| spacing[a]).min() else {
                return Ok(reductions);
            };
            let reduced: [bool; 3] = from_fn(|a| long[a] && 2 * spacing[a] <= (fanout + 1) * finest);
            for a in (0..3).filter(|&a| reduced[a]) {
                shape[a] = shape[a].div_ceil(fanout);
                spacing[a] *= fanout;
            }
            reductions.push(reduced);
        }
    }

    pub fn new(shape: [usize; 3], coding: Coding, reductions: &[[bool; 3]]) -> Result<Self, String> {
        coding.check()?;
        let side = coding.page_side();
        let level = |scale: [usize; 3], fan| {
            let shape: [usize; 3] = from_fn(|a| shape[a].div_ceil(scale[a]));
            Level { shape, scale, nodes: shape.map(|n| n.div_ceil(side)), fan }
        };
        let mut levels = vec![level([1; 3], [1; 3])];
        for reduced in reductions {
            let below = levels[levels.len() - 1];
            if !reduced.contains(&true) || (0..3).any(|a| reduced[a] && below.nodes[a] == 1) {
                return Err("a level of the tree reduces no axis, or one too often".into());
            }
            let fan = reduced.map(|reduced| if reduced { coding.fanout() } else { 1 });
            levels.push(level(from_fn(|a| below.scale[a] * fan[a]), fan));
        }
        if levels[levels.len() - 1].nodes != [1; 3] {
            return Err("the tree's levels do not end in one root".into());
        }
        if levels[0].tiles().iter().product::<usize>() > MAX_TILES {
            let most = (MAX_TILES * (TILE * side).pow(2)) >> 30;
            return Err(format!(
                "a slice of {} x {} is over the limit of {most} G voxels",
                shape[2], shape[1]
            ));
        }
        Ok(Self { side, levels })
    }

    /// The voxels of `level` that its `nodes` hold.
    pub fn voxels(&self, level: usize, nodes: Region) -> Region {
        magnified(nodes, [self.side; 3], self.levels[level].shape)
    }

    /// The finest voxels beneath `nodes` of `level`.
    pub fn finest_voxels(&self, level: usize, nodes: Region) -> Region {
        magnified(self.voxels(level, nodes), self.levels[level].scale, self.levels[0].shape)
    }

    /// The children of `nodes` of `level`, which is not the finest.
    pub fn children(&self, level: usize, nodes: Region) -> Region {
        magnified(nodes, self.levels[level].fan, self.levels[level - 1].nodes)
    }
}
