//! `spt serve`.

use crate::failure::Failure;
use crate::resources::Resources;

#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments, _: &Resources<'_>) -> Result<(), Failure> {
    Err(Failure::Usage("there is nothing to serve".into()))
}
