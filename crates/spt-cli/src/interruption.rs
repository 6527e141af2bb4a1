//! Stopping cleanly on Ctrl-C, or when a scheduler says so.

use crate::failure::Failure;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use spt_volume::core::ReadError;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static IS_ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Lets the first such signal only ask the work to stop. A second ends the process at once.
pub fn listen() -> Result<(), Failure> {
    let listen = |signal| {
        flag::register_conditional_default(signal, IS_ASKED.clone())?;
        flag::register(signal, IS_ASKED.clone()).map(drop)
    };
    [SIGINT, SIGTERM]
        .into_iter()
        .try_for_each(listen)
        .map_err(|error: std::io::Error| Failure::Failed(format!("cannot listen for Ctrl-C: {error}")))
}

/// Fails if the work has been asked to stop.
pub fn check() -> Result<(), ReadError> {
    if IS_ASKED.load(Ordering::Relaxed) { Err(ReadError::Cancelled) } else { Ok(()) }
}
