//! The `spt` command, run as a user runs it.

mod building;
mod exporting;
mod folder;
mod rendering;
mod resources;
