//! `--tolerance`, and the paper's two.

use spt_volume::{Bound, ToleranceBounds};

#[derive(clap::Args)]
pub struct ToleranceArguments {
    /// The most that any voxel may be from the source's, such as 0.05 or 1%
    #[arg(long, value_name = "E|E%")]
    tolerance: Option<Bound>,
    /// A limit on a node's spatial error under the store's metric
    #[arg(long, value_name = "E|E%", help_heading = "Paper options")]
    spatial_tolerance: Option<Bound>,
    /// A limit on a node's temporal error under the store's metric
    #[arg(long, value_name = "E|E%", help_heading = "Paper options")]
    temporal_tolerance: Option<Bound>,
}

impl ToleranceArguments {
    pub fn bounds(&self) -> ToleranceBounds {
        ToleranceBounds {
            total: self.tolerance,
            spatial: self.spatial_tolerance,
            temporal: self.temporal_tolerance,
        }
    }
}
