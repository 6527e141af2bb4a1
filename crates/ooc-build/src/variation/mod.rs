//! The SPT paper's error metrics of a volume that does not fit in memory. [`spt_core::metrics`] defines them.

mod moments;
mod scan;

pub use scan::VariationScan;
pub use spt_core::metrics::{brute_force, printed_spatial_error, printed_temporal_error};
