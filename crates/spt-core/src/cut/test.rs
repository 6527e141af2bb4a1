//! What makes a node good enough.

use crate::{NodeId, NodeInfo};

/// What a [`NodeTest`] makes of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing under the node matters: it is out of view, or transparent.
    Hide,
    /// Its brick is good enough.
    Accept,
    /// Something finer is needed.
    Reject,
}

/// Decides which nodes a cut may use.
///
/// It must be monotone: the children of a hidden node, in space and in time, are hidden, and those of an
/// accepted node are not rejected. Any test that compares a node's errors with limits is.
pub trait NodeTest {
    /// The verdict on the base brick of `node`.
    fn verdict(&self, node: NodeId, info: &NodeInfo) -> Verdict;
}

impl<F: Fn(NodeId, &NodeInfo) -> Verdict> NodeTest for F {
    fn verdict(&self, node: NodeId, info: &NodeInfo) -> Verdict {
        self(node, info)
    }
}

/// Limits on a node's errors, in physical units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// The limit on the sum of both errors, which bounds every voxel's.
    pub total: f64,
    /// The limit on the spatial error: the paper's εs.
    pub spatial: f64,
    /// The limit on the temporal error: the paper's εt.
    pub temporal: f64,
}

impl Tolerance {
    /// No error at all, which gives the finest data there is.
    pub const EXACT: Self = Self::total(0.0);

    /// At most `error` at any voxel, however it arises.
    pub const fn total(error: f64) -> Self {
        Self { total: error, spatial: error, temporal: error }
    }

    /// Separate limits, as in the paper.
    pub const fn separate(spatial: f64, temporal: f64) -> Self {
        Self { total: spatial + temporal, spatial, temporal }
    }

    /// Whether a node's base is within the limits, with every missing and infinite voxel in place.
    pub fn accepts(&self, info: &NodeInfo) -> bool {
        info.keeps_mask && self.allows(info.spatial, info.temporal)
    }

    /// The pixel rule: whether a node whose cells are too small to see is within the limits.
    /// Its coarse sampling and its mask are waived.
    pub fn accepts_unresolved(&self, info: &NodeInfo) -> bool {
        self.allows(info.quantisation, info.temporal)
    }

    fn allows(&self, spatial: f64, temporal: f64) -> bool {
        let error = spatial + temporal;
        error.is_finite() && error <= self.total && spatial <= self.spatial && temporal <= self.temporal
    }
}

impl NodeTest for Tolerance {
    fn verdict(&self, _: NodeId, info: &NodeInfo) -> Verdict {
        if self.accepts(info) { Verdict::Accept } else { Verdict::Reject }
    }
}
