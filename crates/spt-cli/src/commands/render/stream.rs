//! The flags of `spt render` for `.tvp` files.

use crate::failure::Failure;
use spt_volume::{Scene, Volume};

#[derive(clap::Args)]
pub struct StreamArguments {
    /// Draw the blocks that were sent in red, and those that were predicted in white (.tvp)
    #[arg(long, help_heading = "Paper options")]
    overlay: bool,
}

impl StreamArguments {
    /// Changes what is drawn as the flags ask.
    pub fn apply(&self, volume: &mut Volume, scene: &mut Scene) -> Result<(), Failure> {
        if self.overlay {
            *volume = volume.overlay(scene)?;
        }
        Ok(())
    }
}
