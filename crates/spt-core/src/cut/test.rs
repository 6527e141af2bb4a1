//! What makes a node good enough.

use crate::{NodeId, NodeInfo, Variation};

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
/// accepted node are not rejected, except in time where nodes have a [`Variation`]. Any test that compares a node's errors with limits is.
pub trait NodeTest {
    /// The verdict on the base brick of `node`.
    fn verdict(&self, node: NodeId, info: &NodeInfo) -> Verdict;

    /// A number that stands for how the test treats `node` and all beneath it, if there is one.
    ///
    /// Two tests of one finder that give a node the same class must give the same verdicts there. After
    /// [`CutFinder::set_test`](crate::CutFinder::set_test), such a node is not searched again.
    fn class(&self, _node: NodeId) -> Option<u64> {
        None
    }
}

impl<F: Fn(NodeId, &NodeInfo) -> Verdict> NodeTest for F {
    fn verdict(&self, node: NodeId, info: &NodeInfo) -> Verdict {
        self(node, info)
    }
}

/// Limits on a node's errors, in physical units.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// The limit on any voxel's error. It holds under either metric.
    pub total: f64,
    /// The paper's εs: the limit on a node's [`Variation::spatial`] if it has one, else on its spatial bound.
    pub spatial: f64,
    /// The paper's εt: the same for the temporal error.
    pub temporal: f64,
}

impl Tolerance {
    /// No error at all, which gives the finest data there is.
    pub const EXACT: Self = Self::total(0.0);

    /// At most `error` at any voxel, however it arises.
    pub const fn total(error: f64) -> Self {
        Self { total: error, spatial: f64::INFINITY, temporal: f64::INFINITY }
    }

    /// Separate limits, as in the paper.
    pub const fn separate(spatial: f64, temporal: f64) -> Self {
        Self { total: f64::INFINITY, spatial, temporal }
    }

    /// Whether a node's base is within the limits, with every missing and infinite voxel in place.
    pub fn accepts(&self, info: &NodeInfo) -> bool {
        info.keeps_mask && self.allows(info.spatial, info.temporal, info.variation)
    }

    /// The pixel rule: whether a node whose cells are too small to see is within the limits.
    /// Its coarse sampling and its mask are waived.
    pub fn accepts_unresolved(&self, info: &NodeInfo) -> bool {
        let variation = info.variation.map(|variation| Variation { spatial: 0.0, ..variation });
        self.allows(info.quantisation, info.temporal, variation)
    }

    fn allows(&self, spatial: f64, temporal: f64, variation: Option<Variation>) -> bool {
        let error = spatial + temporal;
        let metric = variation.unwrap_or(Variation { spatial, temporal });
        error.is_finite()
            && error <= self.total
            && metric.spatial <= self.spatial
            && metric.temporal <= self.temporal
    }
}

impl NodeTest for Tolerance {
    fn verdict(&self, _: NodeId, info: &NodeInfo) -> Verdict {
        if self.accepts(info) { Verdict::Accept } else { Verdict::Reject }
    }
}
