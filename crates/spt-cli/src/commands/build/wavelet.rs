//! `spt build -o OUT.wvt`.

use super::{Arguments, Built, Job, Kind};
use crate::failure::Failure;
use spt_volume::{Progress, Task};

#[derive(clap::Args)]
pub struct WaveletArguments {}

impl Kind for WaveletArguments {
    fn extension(&self) -> &'static str {
        "wvt"
    }

    fn given_flag(&self) -> Option<&'static str> {
        None
    }

    fn check(&self, _: &Arguments, _: Task) -> Result<(), Failure> {
        Ok(())
    }

    fn build(&self, _: &Job<'_>, _: Task, _: Progress<'_>) -> Result<Built, Failure> {
        Err(Failure::Usage(".wvt files cannot be built".into()))
    }
}
