//! What the benchmark programs share: generated data, and playing a store without drawing it.

mod playback;
mod plot;

pub use playback::{ORDERS, Playback, play};
pub use plot::{Panel, plot};
pub use spt_volume::demo::Waves;

/// What `work` returns, and the seconds that it took.
pub fn timed<R>(work: impl FnOnce() -> R) -> (R, f64) {
    let started = std::time::Instant::now();
    (work(), started.elapsed().as_secs_f64())
}
