#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod backend;
#[cfg(all(feature = "formats", feature = "tvpredict", feature = "wavetree"))]
pub mod bench;
mod building;
mod content;
pub mod demo;
mod error;
mod export;
#[cfg(feature = "vulkan")]
mod fallback;
mod machine;
mod movie;
mod output;
mod physical;
mod picture;
#[cfg(feature = "mpi")]
mod ranks;
mod selection;
#[cfg(feature = "tvpredict")]
pub mod stream;
mod video;
mod volume;
#[cfg(feature = "wavetree")]
pub mod wavelet;

pub use {
    ooc_build as build, spt_core as core, spt_formats as formats, spt_io as io, spt_render as render,
    spt_store as store,
};

#[cfg(feature = "vulkan")]
pub use spt_vulkan as vulkan;

pub use backend::{BackendChoice, BackendOptions};
pub use building::{Appender, BuildOptions, BuildReport, ChannelLoss, StoreKind, Task};
pub use content::StoreDescription;
pub use error::Error;
pub use export::ExportOptions;
pub use machine::{default_memory, default_threads};
pub use movie::{Movie, Time};
pub use ooc_build::{Bound, Part};
pub use output::{RenderOutput, create_report};
pub use physical::Physical;
pub use picture::{render_png, save_animation, save_png};
#[cfg(feature = "mpi")]
pub use ranks::Ranks;
pub use selection::{Selected, Selection};
pub use spt_core::{Hints, Progress, Region, Source, SourceExt, Tolerance, no_progress};
pub use spt_formats::InputOptions;
pub use spt_io::Protected;
pub use spt_render::{Accuracy, Frame, RenderOptions, Renderer, Scene};
pub use video::{is_video, save_video};
pub use volume::{InputDescription, Volume};
