//! `spt serve`.

use crate::failure::Failure;
use crate::host::Unit;
use crate::input::InputArguments;
use crate::interruption;
use crate::resources::Resources;
use spt_volume::core::{Bounds, ReadError};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .tvp file or stream, or any other store or input, which is then encoded as it is asked for
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where to listen, as HOST:PORT or a port on loopback [default: a free port on loopback]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// The most that any voxel of what is encoded may change, such as 0.05, 1% or T=0.05,cloud=1% [default: lossless]
    #[arg(long, value_name = "E|E%")]
    max_error: Option<Bounds>,
    #[command(flatten)]
    input: InputArguments,
}

/// The address that `--listen` names: a port alone is on loopback.
pub fn with_host(listen: &str) -> String {
    listen.parse::<u16>().map_or(listen.into(), |port| format!("127.0.0.1:{port}"))
}

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let volume = arguments.input.open(&arguments.paths, &std::env::temp_dir(), resources)?;
    let server = volume.serve_within(
        arguments.listen.as_deref().map(with_host).as_deref(),
        &arguments.max_error.clone().unwrap_or_default(),
    )?;
    resources.print(server.url())?;
    let address = server.address();
    let steps = volume.info().steps;
    resources.say(format_args!(
        "serving {steps} step(s) on {address} until Ctrl-C; the URL works as a PATH, and ends with the secret token"
    ));
    if let Some(url) = server.local_url() {
        resources.say(format_args!(
            "on this machine, where others can read your command lines, use {url} instead: you need no token here"
        ));
    }
    if !address.ip().is_loopback() {
        resources.note(
            "other machines can connect, with this one's name in the URL; nothing is encrypted, not even the token",
        );
    }
    while resources.host.progress("serving", Unit::Items, 0, 0).is_continue() {
        std::thread::sleep(interruption::POLL);
    }
    // Dropping the server removes the file that has its token.
    Err(ReadError::Cancelled.into())
}
