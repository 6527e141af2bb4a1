//! What stays the same while the octrees of one channel are built.

use crate::plan::Plan;
use spt_codec::Codings;
use spt_core::{Channel, NodeId, Octree, ReadError, SampleType, ValueRange};
use spt_io::{RecordRef, Records};
use spt_store::Metric;
use spt_store::layout::Node;

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub(crate) octree: &'a Octree,
    pub(crate) plan: &'a Plan,
    pub(crate) metric: Metric,
    pub(crate) sample_type: SampleType,
    pub(crate) channel: &'a Channel,
    pub(crate) channel_index: usize,
    /// The build's bound in stored units.
    pub(crate) max_error: f64,
    /// Those that the store's readers know.
    pub(crate) codings: Codings,
    /// Everything that was written before this context was made.
    pub(crate) records: &'a Records,
}

impl Context<'_> {
    /// The type of coarse samples, which are low-passed unless they are IDs.
    pub(crate) fn coarse_type(&self) -> SampleType {
        if self.channel.is_segments() { self.sample_type } else { self.sample_type.as_float() }
    }

    /// The codings of averages. Beside lossless floats they are so few of the bytes that they had better be quick.
    pub(crate) fn coarse_codings(&self) -> Codings {
        if self.sample_type.is_float() && self.max_error == 0.0 { Codings::Quick } else { self.codings }
    }

    /// How finely to quantise an average of samples in `range`.
    pub(crate) fn precision(&self, range: ValueRange) -> f64 {
        // An average of integers need not be much finer than they are.
        let floor = if self.sample_type.is_float() { 0.0 } else { (range.radius() / 16.0).min(0.25) };
        (range.radius() / 256.0).max(floor).max(self.max_error)
    }

    /// A node of a finished octree.
    pub(crate) fn stored(&self, directory: RecordRef, node: NodeId) -> Result<Node, ReadError> {
        self.plan.pages.node(self.records, directory, self.octree.ordinal(node))
    }
}
