#![doc = include_str!("../README.md")]

mod context;
mod device;
mod embedded;
mod encoder;
mod error;
#[cfg(test)]
mod failures;
mod instance;
mod layer;
mod memory;
mod options;
mod physical;
mod pipeline;
mod spirv;
mod submission;

pub use ash;
pub use embedded::{Embedded, HostDevice};
pub use instance::ValidationSink;
pub use layer::{Image, Layer};
pub use options::{DeviceChoice, VulkanOptions, adapters};
pub use spt_gpu::{EmbeddedOptions, GpuBackend as VulkanBackend, GpuChoice, GpuError as VulkanError, Light};
