//! What a store is asked to be.

use spt_core::{Bound, DEFAULT_BRICK_CELLS, Octree, ValueRange, VolumeInfo};
use spt_io::{BuildError, building};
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
    /// The range that a percentage is of. Without it, a first pass over the input finds each channel's.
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

    /// The bound for a channel whose values span `scanned`, in physical units.
    pub(crate) fn bound(&self, scanned: Option<ValueRange>) -> Result<f64, BuildError> {
        let bound = self.max_error.map_or(0.0, |bound| bound.resolve(self.range.or(scanned)));
        if !(bound.is_finite() && bound >= 0.0) {
            return Err(BuildError::Options(format!(
                "a max error of {bound} is not a finite number from 0 up"
            )));
        }
        Ok(bound)
    }
}
