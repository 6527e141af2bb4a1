//! The `spt` command, run as a user runs it.

mod appending;
mod automatic;
mod building;
mod exporting;
#[cfg(all(feature = "shader-paths", target_os = "linux"))]
mod failing_gpu;
mod figures;
mod folder;
mod movies;
mod orientation;
mod outputs;
#[cfg(any(feature = "http", feature = "viewer"))]
#[allow(dead_code, reason = "each feature uses its own part")]
mod process;
mod rendering;
mod resources;
mod scenes;
mod segments;
#[cfg(feature = "http")]
mod servers;
mod sharing;
mod shell;
#[cfg(all(feature = "viewer", target_os = "linux"))]
mod window;
