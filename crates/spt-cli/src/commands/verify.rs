//! `spt verify`.

use crate::failure::Failure;
use crate::host::Unit;
use crate::resources::Resources;
use crate::terminal::plain;
use spt_volume::io::{Damage, name_of};
use spt_volume::{ErrorKind, InputOptions, Volume};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// The store to check, by its path or URL
    store: PathBuf,
}

pub fn run(Arguments { store: path }: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let name = name_of(path);
    if path.exists() && !Volume::is_store(path) {
        return Err(Failure::Failed(
            ErrorKind::InvalidData,
            format!("{name}: this is not a .spt, .tvp or .wvt file"),
        ));
    }
    let options = InputOptions { memory: resources.memory, ..Default::default() };
    let store = resources.host.open(std::slice::from_ref(path), &options)?;
    let damage = store.verify(&resources.progress("verifying", Unit::Items))?;
    for Damage { channels, steps, region, is_finest, cause } in &damage {
        let part = if *is_finest { "the finest data" } else { "coarser levels" };
        let channels = match channels.len() {
            1 => format!("channel {}", channels.start),
            _ => format!("channels {}:{}", channels.start, channels.end),
        };
        resources.print(plain(format_args!(
            "steps {}:{}, {channels}, region {region}, {part}: {cause}",
            steps.start, steps.end
        )))?;
    }
    match damage.len() {
        0 => resources.print(plain(format_args!("{name}: all {} step(s) are intact", store.info().steps))),
        places => Err(Failure::Failed(
            ErrorKind::InvalidData,
            format!("{name}: the store is corrupt in {places} place(s)"),
        )),
    }
}
