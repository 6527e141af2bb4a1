//! One module for each command.

pub mod bench;
pub mod build;
pub mod demo;
pub mod export;
pub mod info;
pub mod render;
pub mod serve;
pub mod verify;
#[cfg(feature = "viewer")]
pub mod view;

use crate::failure::Failure;
use spt_volume::io::folder_of;
use spt_volume::{Protected, Volume};
use std::path::Path;

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// Checks that a picture or a report may be written to `output`: it is no input, and no store.
fn check_replaceable(output: &Path, inputs: &Protected) -> Result<(), Failure> {
    inputs.check(output)?;
    match output.exists() && Volume::is_store(output) {
        true => Err(Failure::Failed(format!(
            "{}: it is a store, and only `spt build --force` replaces one",
            output.display()
        ))),
        false => Ok(()),
    }
}
