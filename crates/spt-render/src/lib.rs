#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

pub mod backend;
mod camera;
mod cpu;
mod error;
mod grid;
pub mod oracle;
mod plan;
mod renderer;
mod scene;
mod transfer;

pub use backend::Backend;
pub use cpu::CpuBackend;
pub use error::RenderError;
pub use renderer::{Accuracy, Frame, FrameStats, RenderOptions, Renderer};
pub use scene::{Camera, ChannelStyle, ColourStyle, Mode, Plane, Scale, Scene, TransferPoint};
