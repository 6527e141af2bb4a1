#![doc = include_str!("../README.md")]

mod device;
mod embedded;
mod encoder;
mod facts;
mod options;
mod pipeline;
mod submission;

pub use embedded::{Embedded, Layer};
pub use options::{WgpuOptions, adapters, share};
pub use spt_gpu::{EmbeddedOptions, GpuBackend as WgpuBackend, GpuChoice, GpuError, Light};
pub use wgpu;
