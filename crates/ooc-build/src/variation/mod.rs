//! The SPT paper's error metrics, its equations 1 and 2.
//!
//! As printed they divide by a mean, and do not always grow towards the root. The repair divides by the value
//! range instead, and averages over a full node of the level in place of the voxels that there are. A parent's
//! sums then contain each child's, so Lemmas 2 and 3 hold for any data and any shape.

mod formulas;
mod moments;
mod scan;

pub use formulas::{brute_force, printed_spatial_error, printed_temporal_error};
pub use scan::VariationScan;
