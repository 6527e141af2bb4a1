#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod bricks;
mod build;
mod colour;
mod cursor;
mod dda;
mod index;
mod layout;
mod manifest;
mod page;
mod region;
mod sampler;
mod tree;
mod verify;

#[doc(hidden)]
pub use build::WvtWriter;
pub use build::{BuildOptions, BuildReport, build, build_part, merge_parts};
pub use colour::{Colour, ColourRange};
pub use cursor::Cursor;
pub use dda::{Segment, Segments, Span};
pub use index::Node;
pub use layout::{Coding, Level};
pub use manifest::{Background, FORMAT, Recipe};
pub use region::TreeReader;
pub use sampler::Sampler;
pub use spt_io::{BuildError, Part};
pub use tree::WaveTree;
