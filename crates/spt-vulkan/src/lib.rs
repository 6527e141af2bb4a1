#![doc = include_str!("../README.md")]

mod atlas;
mod backend;
mod device;
mod error;
mod frame;
mod instance;
mod memory;
mod pipelines;
mod stream;
mod variant;

pub use backend::{VulkanBackend, VulkanOptions};
pub use error::VulkanError;
pub use instance::{DeviceChoice, ValidationSink};
