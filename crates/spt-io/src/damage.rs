//! What a check of a whole file finds.

use spt_core::{ReadError, Region};
use std::ops::Range;

/// A part of a volume that cannot be read from its file.
#[derive(Debug)]
pub struct Damage {
    /// The channels that are hit.
    pub channels: Range<usize>,
    /// The steps that are hit.
    pub steps: Range<usize>,
    /// A box around the voxels that are hit.
    pub region: Region,
    /// Whether the finest data is hit. If not, exact reads of these voxels may still work.
    pub is_finest: bool,
    /// The first failure there.
    pub cause: ReadError,
}
