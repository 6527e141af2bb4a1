#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

mod annotation;
pub mod backend;
mod camera;
pub mod casting;
mod colour_map;
mod cpu;
mod device;
mod error;
mod grid;
mod json;
pub mod live;
mod options;
pub mod oracle;
mod palette;
mod plan;
mod renderer;
mod resolve;
mod ruler;
mod scene;
mod shadows;
mod transfer;

pub use annotation::stretch_label;
pub use backend::{Backend, FloatPicture, PixelFormat};
pub use colour_map::{ColourMap, Stop};
pub use cpu::CpuBackend;
pub use error::RenderError;
pub use options::{Accuracy, Frame, FrameStats, RenderOptions};
pub use oracle::pick::{Picked, PickedSegment, pick};
pub use palette::segment_colour;
pub use renderer::Renderer;
pub use ruler::Ruler;
pub use scene::{
    Annotations, Axis, Camera, ChannelStyle, Clip, ColourStyle, Corner, Defaults, Interpolation, KeyFrame,
    Light, Matrices, Measure, Mode, Plane, Projection, RayPath, Scene, SceneData, SegmentStyle, Sphere,
};
pub use transfer::{Scale, TransferPoint};
