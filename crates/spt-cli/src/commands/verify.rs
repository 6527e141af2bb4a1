//! `spt verify`.

use crate::failure::Failure;
use crate::resources::Resources;
use crate::terminal::{self, Bar};
use spt_volume::core::BrickSource;
use spt_volume::store::{Damage, Store};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The store to check
    store: PathBuf,
}

pub fn run(Arguments { store: path }: &Arguments, resources: &Resources) -> Result<(), Failure> {
    let store = Store::open(path, resources.memory.min(256 << 20))?;
    let damage = store.verify(&Bar::of_items("verifying").progress())?;
    for Damage { channel, steps, region, is_finest, cause, .. } in &damage {
        let part = if *is_finest { "the finest data" } else { "coarser levels" };
        terminal::print(terminal::plain(format_args!(
            "steps {}:{}, channel {channel}, region {region}, {part}: {cause}",
            steps.start, steps.end
        )))?;
    }
    match damage.len() {
        0 => terminal::print(terminal::plain(format_args!(
            "{}: all {} step(s) are intact",
            path.display(),
            store.info().steps
        ))),
        places => {
            Err(Failure::Failed(format!("{}: the store is corrupt in {places} place(s)", path.display())))
        }
    }
}
