//! One module for each command.

pub mod bench;
pub mod build;
pub mod demo;
pub mod export;
pub mod info;
pub mod render;
pub mod serve;
pub mod verify;
#[cfg(feature = "viewer")]
pub mod view;
