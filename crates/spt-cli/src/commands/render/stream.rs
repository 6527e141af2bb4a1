//! The flags of `spt render` for `.tvp` files.

use crate::failure::Failure;
use spt_volume::{Scene, Volume};

#[derive(clap::Args)]
pub struct StreamArguments {}

impl StreamArguments {
    /// Changes what is drawn as the flags ask.
    pub fn apply(&self, _volume: &mut Volume, _scene: &mut Scene) -> Result<(), Failure> {
        Ok(())
    }
}
