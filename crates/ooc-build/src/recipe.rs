//! What a store is asked to be.

use spt_core::{Bound, Bounds, DEFAULT_BRICK_CELLS, Octree, ValueRange, VolumeInfo};
use spt_io::BuildError;
use spt_io::building::{self, ErrorLimits};
use spt_store::Metric;

/// How to build an `.spt` store: the fields of a [`Recipe`], and those that all formats have.
pub type BuildOptions = building::BuildOptions<Recipe>;

/// All that decides a store's content, apart from its input.
///
/// What is `None` takes its default in a new store, and the store's own setting in an append.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Recipe {
    /// The most that a finite voxel may change. By default nothing is lost, not a bit.
    pub max_error: Option<Bound>,
    /// The bounds of some channels, each by its name or index, in place of `max_error`.
    pub channel_errors: Vec<(String, Bound)>,
    /// In place of those, each channel's least PSNR in decibels. Finding its bound takes several passes.
    pub psnr: Option<f64>,
    /// The range that a percentage or a PSNR is of. Without it, a first pass over the input finds each channel's.
    pub range: Option<ValueRange>,
    /// The error metric; by default [`Metric::Bound`].
    pub metric: Option<Metric>,
    /// Cells along the edge of a brick, a power of two from 2 to 128; by default 32.
    pub brick_cells: Option<usize>,
}

impl Recipe {
    pub(crate) fn octree(&self, info: &VolumeInfo) -> Result<Octree, BuildError> {
        Octree::for_volume(info, self.brick_cells.unwrap_or(DEFAULT_BRICK_CELLS)).map_err(BuildError::Options)
    }

    pub(crate) fn limits(&self) -> ErrorLimits {
        ErrorLimits {
            bounds: Bounds { general: self.max_error, named: self.channel_errors.clone() },
            range: self.range,
        }
    }
}
