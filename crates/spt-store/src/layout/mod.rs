//! The records of an `.spt` file, for those who write one.
//!
//! The root record is a [`Manifest`]. Its span table has a [`SpanRow`] for each span and channel, which points
//! to a directory of pages of [`Node`]s, which point to bricks.

mod bricks;
mod manifest;
mod node;
mod pages;

pub use bricks::BrickReader;
pub(crate) use bricks::LeafSlices;
pub use manifest::{FORMAT, Manifest, Metric, SpanRow, StepRow};
pub use node::{Classes, Node, NodeRow, Payload, VariationRow};
pub use pages::{PAGE_NODES, Pages, write_pages};
