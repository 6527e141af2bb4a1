#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

mod backend;
pub mod demo;
mod error;
mod export;
mod memory;
mod output;
mod physical;
mod picture;
mod selection;
mod volume;

pub use {
    ooc_build as build, spt_core as core, spt_formats as formats, spt_io as io, spt_render as render,
    spt_store as store,
};

#[cfg(feature = "vulkan")]
pub use spt_vulkan as vulkan;

pub use backend::{BackendChoice, open_backend};
pub use error::Error;
pub use export::ExportOptions;
pub use memory::default_memory;
pub use ooc_build::{Appender, Bound, BuildOptions, BuildReport};
pub use output::{Protected, write_atomically};
pub use physical::Physical;
pub use picture::{save_animation, save_png};
pub use selection::{Selected, Selection};
pub use spt_core::{Progress, Region, Source, SourceExt, Tolerance, no_progress};
pub use spt_formats::InputOptions;
pub use spt_render::{Accuracy, Frame, RenderOptions, Renderer, Scene};
pub use volume::{InputDescription, Volume};
