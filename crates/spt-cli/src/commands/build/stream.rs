//! `spt build -o OUT.tvp`.

use super::{Arguments, Built, Job, Kind};
use crate::failure::Failure;
use spt_volume::{Progress, Task};

#[derive(clap::Args)]
pub struct StreamArguments {}

impl Kind for StreamArguments {
    fn extension(&self) -> &'static str {
        "tvp"
    }

    fn given_flag(&self) -> Option<&'static str> {
        None
    }

    fn check(&self, _: &Arguments, _: Task) -> Result<(), Failure> {
        Ok(())
    }

    fn build(&self, _: &Job<'_>, _: Task, _: Progress<'_>) -> Result<Built, Failure> {
        Err(Failure::Usage(".tvp files cannot be built".into()))
    }
}
