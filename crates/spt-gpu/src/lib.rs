#![doc = include_str!("../README.md")]

mod backend;
mod catalogue;
mod choice;
mod device;
mod embedded;
mod error;
mod machine;
mod march;
mod pacer;
mod pool;
#[cfg(feature = "tvpredict")]
pub mod predict;
mod queue;
mod shader;
mod shared;
mod view;
#[cfg(feature = "wavetree")]
pub mod wavelet;

pub use backend::GpuBackend;
#[doc(hidden)]
pub use catalogue::every_shader;
pub use choice::{Adapter, GpuChoice};
pub use device::{
    Binding, Buffer, Command, Device, DeviceKind, Facts, Format, Gpu, Memory, Native, Piece, Program,
    Submission, Texture,
};
pub use embedded::{EmbeddedOptions, LayerFrame, LayerPicture, LayerRenderer};
pub use error::GpuError;
pub use machine::has_gpu;
pub use march::output::{DepthFormat, LayerFormat, Light, PixelLayout};
pub use shader::{BindingKind, Shader};

/// Device memory for constants, colour tables, lists of jobs and an allocator's slack.
const SMALL_THINGS: u64 = 4 << 20;
