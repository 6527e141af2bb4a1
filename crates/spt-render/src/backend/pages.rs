//! The page table: which brick of each channel lies where, and in which slot.

use super::MISSING;
use bytemuck::{Pod, Zeroable};
use spt_core::Octree;
use std::sync::atomic::{AtomicU64, Ordering};

/// Blocks along the edge of a brick, each with a range of its own.
pub const BLOCKS: usize = 4;

/// Cells along the edge of a block.
pub(crate) fn block_cells(octree: &Octree) -> usize {
    octree.brick_cells().div_ceil(BLOCKS)
}

/// An octree over grid space whose leaves are *pages*: boxes in which each channel has one brick.
///
/// It takes memory in proportion to the cut, not the volume, and rays cross an empty node of any size in one go.
/// The outermost boxes reach to infinity.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct PageTable {
    /// Tables with the same revision have the same contents, so a back end need not check or upload one twice.
    /// 0 means that nothing is known.
    pub revision: u64,
    /// The whole volume.
    pub root: Link,
    /// The inner nodes. Each comes after its children.
    pub branches: Vec<Branch>,
    /// For each page and then each channel of the view, an index into `bricks`.
    pub pages: Vec<u32>,
    /// The first is [`PoolBrick::ABSENT`], and so is any that is not resident or not in use.
    pub bricks: Vec<PoolBrick>,
    /// In the mip mode, the largest value in each block of each brick, in table units.
    pub peaks: Vec<[f32; BLOCKS.pow(3)]>,
    /// The lowest and highest corner of a box around the pages that this pass draws.
    pub drawn_bounds: [[f32; 3]; 2],
}

/// What lies in a box of a [`PageTable`]: a branch, a page, or nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Link(pub u32);

impl Link {
    /// Set if the box holds a page that this pass draws. Other pages are only there to be sampled beside those.
    pub const DRAWN: u32 = 1 << 31;
    /// Set if the index is that of a branch.
    pub const BRANCH: u32 = 1 << 30;
    /// Set if the index is that of a page.
    pub const PAGE: u32 = 1 << 29;

    /// Whether it has all of `flags`.
    #[inline(always)]
    pub fn is(self, flags: u32) -> bool {
        self.0 & flags == flags
    }

    /// The index of its branch or page.
    #[inline(always)]
    pub fn index(self) -> usize {
        (self.0 & (Self::PAGE - 1)) as usize
    }
}

/// A box cut into eight.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Branch {
    /// Where x, y and z are cut. An axis that is not has `f32::MAX`.
    pub split: [f32; 3],
    /// Bit `a` of a child's index is set if it lies at or above `split[a]`.
    pub children: [Link; 8],
}

/// How a brick's samples are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::NoUninit)]
#[repr(u32)]
pub enum Encoding {
    /// They all have, or look like, the value `min`, and take no slot.
    Constant,
    /// As 16-bit integers in the first slot.
    Narrow,
    /// As finite `f32`s, whose high halves are in the first slot and whose low halves are in the second.
    Wide,
    /// As `Wide`, with NaN for missing samples. A sample is missing if its nearest voxel is; otherwise its
    /// missing corners get no weight.
    Masked,
    /// Coverage in the first slot, as `Narrow`, and a code in the second. A code is 0 for a voxel that is not drawn.
    /// Otherwise its remainder by [`TABLE_LEN`](super::TABLE_LEN) is its entry, and it differs between segments.
    Segments,
}

impl Encoding {
    /// How many slots a brick takes.
    pub fn slots(self) -> usize {
        match self {
            Self::Constant => 0,
            Self::Narrow => 1,
            Self::Wide | Self::Masked | Self::Segments => 2,
        }
    }

    /// Whether its values are 16-bit integers in the first slot.
    #[inline(always)]
    pub fn is_narrow(self) -> bool {
        matches!(self, Self::Narrow | Self::Segments)
    }
}

/// A brick in the pool. Triples are in x, y, z order, and the layout suits a shader.
///
/// A voxel position `p` lies at `max(p * scale + offset, p * last_scale + last_offset)` among its samples;
/// the second map is that of a last cell that is shorter than the others.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::NoUninit)]
#[repr(C)]
#[allow(missing_docs, reason = "the formula above defines the maps")]
pub struct PoolBrick {
    pub scale: [f32; 3],
    /// A sample `s` stands for `s * gain + bias` in table units.
    pub gain: f32,
    pub offset: [f32; 3],
    pub bias: f32,
    pub last_scale: [f32; 3],
    /// Its least value, in table units.
    pub min: f32,
    pub last_offset: [f32; 3],
    /// Its greatest value, in table units.
    pub max: f32,
    /// One less than its samples along each axis.
    pub cells: [u32; 3],
    pub encoding: Encoding,
    /// Where its samples are. A constant brick of segments has its code in place of the second.
    pub slots: [u32; 2],
    /// Bit `x + 4 * y + 16 * z`, low word first, is set if that block holds a value that can show.
    pub occupancy: [u32; 2],
}

impl PoolBrick {
    /// A brick whose samples are all missing.
    pub const ABSENT: Self = Self {
        scale: [0.0; 3],
        gain: 0.0,
        offset: [0.0; 3],
        bias: 0.0,
        last_scale: [0.0; 3],
        min: MISSING,
        last_offset: [0.0; 3],
        max: MISSING,
        cells: [0; 3],
        encoding: Encoding::Constant,
        slots: [0; 2],
        occupancy: [0; 2],
    };
}

impl PageTable {
    /// Gives it a revision that no other table has had. Call it after any change.
    pub fn revise(&mut self) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        self.revision = NEXT.fetch_add(1, Ordering::Relaxed);
    }

    /// The slots that its bricks lie in.
    pub fn slots(&self) -> impl Iterator<Item = u32> {
        self.bricks.iter().flat_map(|brick| brick.slots.into_iter().take(brick.encoding.slots()))
    }

    /// The link at a place and the corners of its box, going down through the branches that have `flags`.
    /// `is_above` says whether the place lies at or above a split along an axis.
    ///
    /// A ray should compare its sample's number with that at which it crosses the split, as it does to leave a
    /// box. Rounding then cannot give a sample to two passes, or to none.
    #[inline(always)]
    pub fn find(&self, flags: u32, is_above: impl Fn(usize, f32) -> bool) -> (Link, [[f32; 3]; 2]) {
        let mut link = self.root;
        let mut bounds = [[f32::NEG_INFINITY; 3], [f32::INFINITY; 3]];
        while link.is(Link::BRANCH | flags) {
            let branch = &self.branches[link.index()];
            let mut child = 0;
            for (a, &split) in branch.split.iter().enumerate() {
                let above = is_above(a, split);
                child |= usize::from(above) << a;
                bounds[0][a] = if above { split } else { bounds[0][a] };
                bounds[1][a] = if above || bounds[1][a] < split { bounds[1][a] } else { split };
            }
            link = branch.children[child];
        }
        (link, bounds)
    }
}
