//! `spt export`.

use crate::failure::Failure;
use crate::host::Unit;
use crate::input::InputArguments;
use crate::resources::Resources;
use crate::selection::SelectionArguments;
use crate::tolerance::ToleranceArguments;
use spt_volume::ExportOptions;
use spt_volume::io::folder_of;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A store, a URL, or any readable input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The file to write, in the format that its extension names
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
    #[command(flatten)]
    selection: SelectionArguments,
    /// Replace an existing file or folder, but never an input or a store
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    tolerance: ToleranceArguments,
    #[command(flatten)]
    input: InputArguments,
}

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let output = &arguments.output;
    let volume = arguments.input.open(&arguments.paths, folder_of(output), resources)?;
    let options = ExportOptions {
        selection: arguments.selection.resolve(volume.info())?,
        tolerance: arguments.tolerance.bounds(),
        replace: arguments.force,
    };
    let notes = volume.export(output, &options, &resources.progress("exporting", Unit::Bytes))?;
    notes.iter().for_each(|note| resources.note(note));
    Ok(())
}
