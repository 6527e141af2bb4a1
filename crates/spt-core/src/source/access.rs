//! Which boxes of a source are cheap to read.

/// How a [`Source`](crate::Source) likes to be read. Any read is valid; the others only cost more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// A box costs about what its voxels do.
    #[default]
    Random,
    /// Whole chunks of this (z, y, x) shape are decoded, so boxes should end at their multiples.
    Chunks([usize; 3]),
    /// Going back is expensive: each channel should be read in memory order, one step after another.
    InOrder,
}

impl Access {
    /// The way to read that suits both this and `other`, as far as one can.
    pub(super) fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::InOrder, _) | (_, Self::InOrder) => Self::InOrder,
            (Self::Chunks(a), Self::Chunks(b)) => {
                Self::Chunks(std::array::from_fn(|axis| a[axis].max(b[axis])))
            }
            (Self::Random, access) | (access, Self::Random) => access,
        }
    }

    /// The shape of the boxes in which to read all of a grid of `shape`, for a caller who takes them in any order.
    ///
    /// They are whole `tile`s, even if one exceeds `memory` at `voxel_bytes` a voxel, and as far as `memory`
    /// allows they are whole chunks and whole rows.
    pub fn box_shape(
        self,
        shape: [usize; 3],
        tile: [usize; 3],
        voxel_bytes: usize,
        memory: u64,
    ) -> [usize; 3] {
        /// Boxes grow beyond this many bytes only to hold whole chunks, since larger ones are no faster.
        const GOOD_BOX: usize = 16 << 20;
        let limit = (memory as usize / voxel_bytes).max(1);
        let chunk = if let Self::Chunks(chunk) = self { chunk } else { [1; 3] };
        let mut size: [usize; 3] =
            std::array::from_fn(|a| chunk[a].max(1).next_multiple_of(tile[a]).min(shape[a]));
        let voxels = |size: &[usize; 3]| size.iter().product::<usize>();
        for a in 0..3 {
            if voxels(&size) > limit {
                size[a] = (limit / (voxels(&size) / size[a]) / tile[a] * tile[a]).max(tile[a]).min(size[a]);
            }
        }
        let good = (GOOD_BOX / voxel_bytes).max(voxels(&size) * 2 * rayon::current_num_threads()).min(limit);
        // Whole rows come first and may take all the memory, since files keep rows together.
        for (a, room) in [(2, limit), (1, good), (0, good)] {
            size[a] = (size[a] * (room / voxels(&size)).max(1)).min(shape[a]);
            if size[a] < shape[a] {
                break;
            }
        }
        size
    }
}
