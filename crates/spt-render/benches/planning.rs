//! The time that planning a 1920 x 1080 frame takes, with a back end that draws nothing.
//!
//! It prints the median of the frames after the first, in CPU time of the one thread that does all the work.

#[path = "../tests/planning/idle.rs"]
mod idle;

use idle::{Corner, Idle};
use spt_render::{Accuracy, Camera, RenderOptions, Renderer, Scene};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

const FRAMES: usize = 41;

/// The calling thread's CPU time in milliseconds, which other programs do not add to.
#[cfg(unix)]
fn now() -> f64 {
    let mut time = libc::timespec::default();
    // SAFETY: it writes only to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    time.tv_sec as f64 * 1e3 + time.tv_nsec as f64 / 1e6
}

#[cfg(not(unix))]
fn now() -> f64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0.0, |time| time.as_secs_f64() * 1e3)
}

/// Draws `scene`, turned by 3° a frame. If it `is_played`, each frame has the next step.
fn measure(name: &str, source: &Arc<Corner>, scene: &Scene, accuracy: Accuracy, is_played: bool) {
    let playing = is_played.then_some(0..1024);
    let options =
        RenderOptions { size: [1920, 1080], memory: 4 << 30, accuracy, playing, ..Default::default() };
    let mut backend = Idle::default();
    backend.makes_bricks = true;
    let mut renderer = Renderer::new(source.clone(), Box::new(backend), options).unwrap();
    let mut frame = |number: usize| {
        let started = now();
        let step = if is_played { number } else { 0 };
        let stats = renderer.render(&scene.orbited(3.0 * number as f64), step).unwrap().stats;
        (now() - started, source.lookups.swap(0, Relaxed), stats)
    };
    let (first, ..) = frame(0);
    let mut frames: Vec<_> = (1..=FRAMES).map(frame).collect();
    frames.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (median, lookups, stats) = frames[FRAMES / 2];
    let (slowest, ..) = frames[FRAMES - 1];
    println!(
        "{name:<34}{:>8}{:>8}{lookups:>9}{median:>9.2}{slowest:>9.2}{first:>9.1}",
        stats.cut, stats.loaded
    );
}

fn run() {
    println!(
        "{:<34}{:>8}{:>8}{:>9}{:>9}{:>9}{:>9}",
        "", "bricks", "loaded", "lookups", "ms", "slowest", "first"
    );
    let still = Corner::new(32, 32, 0, 0.02);
    let fog = Corner::fog(false);
    let close = |scene: Scene| Scene { camera: Camera { zoom: Some(2.0), ..Camera::default() }, ..scene };
    measure("orbit, exact", &still, &fog, Accuracy::Exact, false);
    measure("orbit, default", &still, &fog, Accuracy::Invisible, false);
    // Much of the volume is then so far away that its first coarse level is finer than a pixel.
    let far = Scene { camera: Camera { zoom: Some(0.8), ..Camera::default() }, ..fog.clone() };
    measure("far orbit, default", &still, &far, Accuracy::Invisible, false);
    let rough = Corner::new(32, 32, 0, 0.3);
    measure("far orbit, default, rough levels", &rough, &far, Accuracy::Invisible, false);
    measure("orbit, draft", &still, &fog, Accuracy::Draft, false);
    measure("close orbit, exact", &still, &close(Corner::fog(false)), Accuracy::Exact, false);
    measure("close orbit, default, shaded", &still, &close(Corner::fog(true)), Accuracy::Invisible, false);
    measure("playback, all change", &Corner::new(16, 32, 16, 0.02), &fog, Accuracy::Exact, true);
    for changing in [4, 8, 16] {
        let source = Corner::new(32, 32, changing, 0.02);
        measure("playback, a corner changes", &source, &fog, Accuracy::Exact, true);
    }
}

fn main() {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(run);
}
