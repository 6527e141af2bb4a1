//! What the planner and a back end tell each other when the back end makes bricks itself.

use super::BLOCKS;
use spt_core::{Layer, NodeId, ValueMap};

/// Bricks of one step and channel that the pool lacks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BricksWanted<'a> {
    /// The step.
    pub step: usize,
    /// The volume's channel.
    pub channel: usize,
    /// Their layer.
    pub layer: Layer,
    /// At least one node, and none twice.
    pub nodes: &'a [NodeId],
    /// How far a value may be from that in the source's own brick, in physical units.
    pub precision: f64,
}

/// What those bricks hold. Their finite samples are *codes*: whole numbers that fit an `i16`.
#[derive(Clone, Debug)]
pub struct Survey {
    /// One for each node.
    pub bricks: Vec<SurveyedBrick>,
    /// From codes to physical units.
    pub map: ValueMap,
    /// The most that a value is from that in the source's own brick, in physical units.
    pub rounding: f64,
    /// What was read from the source for them.
    pub bytes_read: u64,
}

/// The samples of one brick.
#[derive(Clone, Debug)]
pub struct SurveyedBrick {
    /// The least and the greatest of each block with the faces that it shares, x fastest; +∞ and −∞ if all are
    /// missing. A block beyond the brick's end has its last samples.
    pub blocks: [[f32; 2]; BLOCKS.pow(3)],
    /// Whether any is missing.
    pub has_missing: bool,
}

/// How a surveyed brick is to be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the variants describe the fields")]
pub enum Filling {
    /// As `(code - low) << shift`, in one slot.
    Narrow { slot: u32, low: i16, shift: u8 },
    /// As `f32`s, with NaN where they are missing and ±10³⁷ for the infinities. The high halves go in the first slot.
    Wide { slots: [u32; 2] },
}
