//! The two orders that go down the octree, and try the spans of each node there.
//!
//! The TSP tree's search takes the first node that will do. The cheapest order also tries that node's children, and
//! takes them if they cost less: dynamic programming over the octree.
//!
//! Both remember what they found beneath each node, and for which steps and tests that holds. The next search passes
//! over the nodes for which it still does.

use super::{CutBrick, CutChange, CutOrder, Search, Verdict};
use crate::{NodeId, ReadError, TimeSpan};
use std::ops::Range;

/// What was found beneath one node.
#[derive(Clone, Debug, Default)]
pub(super) struct Subtree {
    /// `None` if it has not been searched.
    validity: Option<Validity>,
    /// How many bricks of the cut lie in it.
    pub bricks: usize,
    /// Their bytes a frame.
    cost: f64,
    /// Empty unless those bricks are finer than the node.
    children: Box<[Subtree]>,
}

/// When a search of a subtree would find the same again.
#[derive(Clone, Copy, Debug)]
struct Validity {
    span: TimeSpan,
    /// The number of the finder's test.
    test: u64,
    /// What any other test must give as the node's [class](super::NodeTest::class).
    class: Option<u64>,
}

/// What a node itself offers.
struct Offer {
    /// The steps for which the offer is the same, as an index into the search path.
    depth: usize,
    is_hidden: bool,
    /// The best of its bricks that the test accepts.
    brick: Option<CutBrick>,
}

/// One search.
pub(super) struct Descent<'a> {
    pub search: &'a Search<'a>,
    pub order: CutOrder,
    /// The steps that will be shown, unless that is just this one.
    pub frames: Option<Range<usize>>,
    /// The number of the finder's test.
    pub test: u64,
    /// The bricks in the subtrees that are done.
    pub found: usize,
    pub changes: Vec<CutChange>,
}

impl Descent<'_> {
    /// Brings `subtree`, which is that of `node`, up to date. No span after `depth` on the path need be tried.
    pub fn cover(&mut self, node: NodeId, depth: usize, subtree: &mut Subtree) -> Result<(), ReadError> {
        let last = subtree.validity.filter(|last| last.span.steps().contains(&self.search.step));
        let is_same_test = last.is_some_and(|last| last.test == self.test);
        let class =
            if is_same_test { last.and_then(|last| last.class) } else { self.search.test.class(node) };
        if is_same_test || last.is_some_and(|last| class.is_some() && class == last.class) {
            self.found += subtree.bricks;
            return self.search.check_room(self.found);
        }

        let offer = self.offer(node, depth)?;
        let whole_cost = offer.brick.as_ref().map_or(f64::INFINITY, |brick| self.cost(brick));
        let had_bricks = subtree.bricks > 0;
        let first_change = self.changes.len();
        let found_before = self.found;
        let mut span = self.search.path[offer.depth];
        let mut cost = f64::INFINITY;
        let is_settled = offer.brick.is_some() && (self.order == CutOrder::SpaceFirst || whole_cost == 0.0);
        if node.level > 0 && !offer.is_hidden && !is_settled {
            let octree = self.search.source.octree();
            if subtree.children.is_empty() {
                subtree.children = octree.children(node).map(|_| Subtree::default()).collect();
                self.changes.extend(had_bricks.then_some(CutChange { node, brick: None }));
            }
            cost = 0.0;
            for (child, part) in octree.children(node).zip(&mut subtree.children) {
                self.cover(child, offer.depth, part)?;
                span = part.validity.map_or(span, |validity| validity.span.min(span));
                cost += part.cost;
                if cost > whole_cost {
                    break;
                }
            }
        }

        if whole_cost <= cost {
            self.changes.truncate(first_change);
            if had_bricks || offer.brick.is_some() {
                self.changes.push(CutChange { node, brick: offer.brick });
            }
            self.found = found_before + usize::from(offer.brick.is_some());
            cost = if offer.brick.is_some() { whole_cost } else { 0.0 };
            subtree.children = Box::default();
        } else if self.found == found_before {
            subtree.children = Box::default();
        }
        subtree.validity = Some(Validity { span, test: self.test, class });
        subtree.bricks = self.found - found_before;
        subtree.cost = cost;
        self.search.check_room(self.found)
    }

    /// A brick's bytes, shared among the frames that can use it.
    fn cost(&self, brick: &CutBrick) -> f64 {
        let steps = brick.key.span.steps();
        let users =
            |frames: &Range<usize>| steps.end.min(frames.end).saturating_sub(steps.start.max(frames.start));
        brick.bytes() as f64 / self.frames.as_ref().map_or(1, users).max(1) as f64
    }

    /// Tries the spans of `node` from that at `depth` to the longest.
    fn offer(&self, node: NodeId, mut depth: usize) -> Result<Offer, ReadError> {
        let path = &self.search.path;
        let is_rejected_leaf = |verdict| verdict == Verdict::Reject && node.level == 0;
        let mut shortest = self.search.judge(path[depth], node)?;
        if is_rejected_leaf(shortest.0) {
            depth = path.len() - 1;
            shortest = self.search.judge(path[depth], node)?;
        }
        let mut longer = path[..depth].iter().rev().map(|&span| self.search.judge(span, node)).peekable();

        // A span with no temporal error has the same bricks as its steps, all the way down, and serves more frames.
        let is_still = |judged: &Result<(Verdict, CutBrick), ReadError>| {
            judged.as_ref().is_ok_and(|(verdict, CutBrick { info, .. })| {
                info.temporal == 0.0 && info.variation.is_none() && !is_rejected_leaf(*verdict)
            })
        };
        while self.frames.is_some()
            && let Some(still) = longer.next_if(is_still)
        {
            shortest = still?;
            depth -= 1;
        }

        let mut best: Option<CutBrick> = None;
        for judged in std::iter::once(Ok(shortest)).chain(longer) {
            match judged? {
                (Verdict::Hide, _) => return Ok(Offer { depth, is_hidden: true, brick: None }),
                (Verdict::Accept, brick) => {
                    // Of equally cheap bricks this keeps the shortest span, whose error is least.
                    let is_cheaper = best.as_ref().is_none_or(|best| self.cost(&brick) < self.cost(best));
                    if is_cheaper || self.order == CutOrder::SpaceFirst {
                        best = Some(brick);
                    }
                }
                // Bounds only grow with the span.
                (Verdict::Reject, brick) if brick.info.variation.is_none() => break,
                (Verdict::Reject, _) => {}
            }
        }
        Ok(Offer { depth, is_hidden: false, brick: best })
    }
}
