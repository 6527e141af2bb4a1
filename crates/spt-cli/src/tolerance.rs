//! `--tolerance`, and the paper's two.

use crate::failure::Failure;
use crate::terminal;
use spt_volume::{Bound, Tolerance, Volume};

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
    /// A tolerance for each channel, or none if none was asked for.
    pub fn resolve(&self, volume: &Volume) -> Result<Vec<Tolerance>, Failure> {
        if [self.tolerance, self.spatial_tolerance, self.temporal_tolerance] == [None; 3] {
            return Ok(Vec::new());
        }
        let limits = |bound: Option<Bound>, otherwise: f64| {
            volume.resolve(bound.unwrap_or(Bound::Absolute(otherwise)))
        };
        // With no total to hold it, the error that was not named is not allowed.
        let unnamed = if self.tolerance.is_some() { f64::INFINITY } else { 0.0 };
        let total = limits(self.tolerance, f64::INFINITY)?;
        let (spatial, temporal) =
            (limits(self.spatial_tolerance, unnamed)?, limits(self.temporal_tolerance, unnamed)?);
        if let Some((asked, channel)) =
            total.iter().zip(&volume.info().channels).find(|(asked, channel)| **asked < channel.max_error)
        {
            terminal::note(format_args!(
                "the store was built with a max error of {}, so a tolerance of {asked} gives its finest data",
                channel.max_error
            ));
        }
        Ok((0..total.len())
            .map(|c| Tolerance { total: total[c], spatial: spatial[c], temporal: temporal[c] })
            .collect())
    }
}
