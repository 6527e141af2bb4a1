#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod accumulation;
mod build;
mod coarse;
mod context;
mod distribution;
mod grouping;
mod leaves;
mod node_table;
mod placement;
mod plan;
mod psnr;
mod recipe;
mod segments;
mod space;
mod time;
mod time_node;
mod tree;
pub mod variation;
mod workspace;
mod writer;

pub use accumulation::{Accumulate, SliceAccumulator};
pub use build::{Appender, build, build_part, merge_parts};
pub use distribution::distribute;
pub use recipe::{BuildOptions, Recipe};
pub use spt_core::Bound;
pub use spt_io::building::{BuildReport, scan};
pub use spt_io::{BuildError, Part};
#[doc(hidden)]
pub use writer::SptWriter;
