//! The flags of `spt render` for `.wvt` files.

use crate::failure::Failure;
use spt_volume::{Scene, Volume};

#[derive(clap::Args)]
pub struct WaveletArguments {}

impl WaveletArguments {
    /// Changes what is drawn as the flags ask.
    pub fn apply(&self, _volume: &mut Volume, _scene: &mut Scene) -> Result<(), Failure> {
        Ok(())
    }
}
