//! Stopping cleanly on Ctrl-C, or when a scheduler says so.

use crate::failure::Failure;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use spt_volume::ErrorKind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::sleep;
use std::time::Duration;

pub const STATUS: u8 = 130;
/// How long the work has to stop by itself, which lets a build commit its latest steps.
const GRACE: Duration = Duration::from_millis(600);
pub const POLL: Duration = Duration::from_millis(100);

static IS_ASKED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Lets a signal ask the work to stop. If that is waiting, for a server or a disk, the process ends without it.
pub fn listen() -> Result<(), Failure> {
    let failed =
        |error: std::io::Error| Failure::Failed(ErrorKind::Io, format!("cannot listen for Ctrl-C: {error}"));
    for signal in [SIGINT, SIGTERM] {
        // A second one ends the process before it has tidied up.
        flag::register_conditional_default(signal, IS_ASKED.clone()).map_err(failed)?;
    }
    for signal in [SIGINT, SIGTERM].into_iter().chain(other_signals()) {
        flag::register(signal, IS_ASKED.clone()).map_err(failed)?;
    }
    let watch = || {
        while !is_asked() {
            sleep(POLL);
        }
        sleep(GRACE);
        // On another thread, since nobody may be reading.
        std::thread::spawn(|| eprintln!("error: interrupted"));
        sleep(POLL);
        // Stores are safe from a crash at any moment, so only unfinished exports and pictures need tidying.
        spt_volume::io::exit_without_litter(STATUS.into())
    };
    std::thread::Builder::new().spawn(watch).map(drop).map_err(failed)
}

/// What a lost terminal and schedulers send, less those that the process was told to ignore, as by `nohup`.
#[cfg(target_os = "linux")]
fn other_signals() -> Vec<i32> {
    use signal_hook::consts::{SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU};
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(u64::MAX);
    [SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU]
        .into_iter()
        .filter(|signal| ignored >> (signal - 1) & 1 == 0)
        .collect()
}

#[cfg(not(target_os = "linux"))]
fn other_signals() -> Vec<i32> {
    Vec::new()
}

/// Whether the work has been asked to stop.
pub fn is_asked() -> bool {
    IS_ASKED.load(Ordering::Relaxed)
}
