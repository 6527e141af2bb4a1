//! How far a node's brick is from the voxels beneath it.
//!
//! There are two metrics.
//!
//! - A **bound** holds for every voxel. [`max_difference`] measures it, and [`error_bound`] allows for rounding.
//! - A [`Variation`](crate::Variation) is statistical: the SPT paper's equations 1 and 2. As printed they divide by a
//!   mean, and do not always grow towards the root. The repair divides by the value range instead, and averages over
//!   a full node of the level in place of the voxels that there are. A parent's sums then contain each child's, so
//!   Lemmas 2 and 3 hold for any data and any shape.
//!
//! ```
//! use spt_core::{NodeId, Octree, metrics};
//!
//! let steps = ndarray::Array4::from_shape_fn((4, 9, 9, 9), |(t, z, y, x)| (t * x + y + z) as f32);
//! let octree = Octree::new([9; 3], 4)?;
//! let root = metrics::brute_force(&octree, octree.root(), steps.view(), None);
//! let leaf = metrics::brute_force(&octree, NodeId::new(0, [1, 1, 1]), steps.view(), None);
//! assert!(root.spatial > leaf.spatial && root.temporal > leaf.temporal);
//! # Ok::<(), String>(())
//! ```

mod bound;
mod variation;

pub use bound::{error_bound, max_difference};
pub use variation::{VariationSums, brute_force, printed_spatial_error, printed_temporal_error};
