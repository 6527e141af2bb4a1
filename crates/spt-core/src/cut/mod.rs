//! Cuts: sets of bricks that cover a step once, each good enough for a test.

mod octree_first;
mod test;
mod time_first;

pub use test::{NodeTest, Tolerance, Verdict};

use crate::{BrickKey, BrickSource, Layer, NodeId, NodeInfo, ReadError, TimeSpan};
use octree_first::{Descent, Subtree};
use std::ops::Range;
use time_first::Round;

/// Which of the valid cuts to take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CutOrder {
    /// The one that reads the fewest bytes a frame, and then has the fewest bricks.
    #[default]
    Cheapest,
    /// The longest spans, and then the largest bricks: the SPT paper's Find Cut.
    TimeFirst,
    /// The largest bricks, and then the longest spans: the TSP tree.
    SpaceFirst,
}

/// One brick of a [`Cut`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CutBrick {
    /// Where to read it.
    pub key: BrickKey,
    /// Its node.
    pub info: NodeInfo,
}

impl CutBrick {
    fn refinement(&self) -> Option<crate::Refinement> {
        self.info.refinement.filter(|_| self.key.layer == Layer::Refined)
    }

    /// The bound on its error.
    pub fn error(&self) -> f64 {
        self.refinement().map_or(self.info.error(), |refinement| refinement.error)
    }

    /// Bytes to read for it.
    pub fn bytes(&self) -> u64 {
        self.info.bytes + self.refinement().map_or(0, |refinement| refinement.bytes)
    }

    /// Bricks of one channel, octree node and layer that have the same content are the same.
    pub fn content(&self) -> u64 {
        self.refinement().map_or(self.info.content, |refinement| refinement.content)
    }
}

/// Bricks that cover each voxel of a step once, apart from those that the test hides.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cut {
    /// The bricks. In time-first order they are grouped by span, longest first.
    pub bricks: Vec<CutBrick>,
    /// How many bricks at the front are the front of the finder's last cut too.
    ///
    /// In time-first order that is all that was found down to the fork node, so a cache can be a stack.
    pub kept: usize,
}

impl Cut {
    /// The bound on the error of every voxel covered.
    pub fn error(&self) -> f64 {
        self.bricks.iter().map(CutBrick::error).fold(0.0, f64::max)
    }
}

/// One edit to a cut: all its bricks in `node` give way to `brick`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CutChange {
    /// No brick of the cut is larger than this and covers it.
    pub node: NodeId,
    /// A brick of that node, which may be the one that was there, or nothing.
    pub brick: Option<CutBrick>,
}

/// Finds the cuts of one source, step after step. A cut never depends on the ones before it.
#[derive(Clone, Debug)]
pub struct CutFinder<T> {
    order: CutOrder,
    test: T,
    /// How many tests it had before this one.
    test_number: u64,
    frames: Option<Range<usize>>,
    most_bricks: usize,
    /// The channel that `rounds` and `updated` are of.
    channel: usize,
    /// The root of the source's octree, once there has been a search.
    root: Option<NodeId>,
    /// The rounds of Find Cut along the last search path.
    rounds: Vec<Round>,
    /// The last cut that [`CutFinder::find`] found.
    last: Vec<BrickKey>,
    /// What the last call found, if that was an update and did not fail.
    updated: Option<Subtree>,
}

impl<T: NodeTest> CutFinder<T> {
    /// A finder of the cuts that satisfy `test`, for single frames.
    pub fn new(order: CutOrder, test: T) -> Self {
        Self {
            order,
            test,
            test_number: 0,
            frames: None,
            most_bricks: usize::MAX,
            channel: 0,
            root: None,
            rounds: Vec::new(),
            last: Vec::new(),
            updated: None,
        }
    }

    /// Says which steps will be shown, so that the cheapest order shares a brick's bytes among them.
    #[must_use]
    pub fn playing(self, frames: Range<usize>) -> Self {
        Self { frames: Some(frames), updated: None, ..self }
    }

    /// Makes a search give up once it has more bricks than this, with a [`ReadError::Budget`] that counts bricks.
    pub fn limit_to(&mut self, most_bricks: usize) {
        self.most_bricks = most_bricks;
    }

    /// The test that nodes must pass.
    pub fn test(&self) -> &T {
        &self.test
    }

    /// Goes on with another `test`, as when a camera has moved. See [`NodeTest::class`].
    pub fn set_test(&mut self, test: T) {
        let class = self.root.and_then(|root| test.class(root));
        if class.is_none() || class != self.root.and_then(|root| self.test.class(root)) {
            self.rounds.clear();
        }
        self.test = test;
        self.test_number += 1;
    }

    /// The cut for one step of one channel of `source`, which must be the same source at every call.
    ///
    /// Where no node passes the test, the cut has the finest data there is.
    ///
    /// # Errors
    /// If the step or channel does not exist, or a node cannot be read.
    pub fn find(&mut self, source: &dyn BrickSource, channel: usize, step: usize) -> Result<Cut, ReadError> {
        self.turn_to(source, channel);
        self.updated = None;
        let search = Search::new(source, &self.test, channel, step, self.most_bricks)?;
        let bricks: Vec<CutBrick> = match self.order {
            CutOrder::TimeFirst => time_first::find(&search, &mut self.rounds)?,
            _ => {
                let changes = self.descend(&search, &mut Subtree::default(), Vec::new())?;
                changes.into_iter().filter_map(|change| change.brick).collect()
            }
        };
        let kept = bricks.iter().zip(&self.last).take_while(|(brick, last)| brick.key == **last).count();
        self.last = bricks.iter().map(|brick| brick.key).collect();
        Ok(Cut { bricks, kept })
    }

    /// As [`CutFinder::find`], but returns the changes that turn the last update's cut into this one, in order.
    /// Unless the last call was an update of this channel that succeeded, the first change clears the root.
    ///
    /// It looks only at the nodes that the new step or test may have changed.
    ///
    /// # Errors
    /// As [`CutFinder::find`].
    pub fn update(
        &mut self,
        source: &dyn BrickSource,
        channel: usize,
        step: usize,
    ) -> Result<Vec<CutChange>, ReadError> {
        self.turn_to(source, channel);
        let cleared = |node| CutChange { node, brick: None };
        let mut changes = Vec::new();
        let mut subtree = self.updated.take().unwrap_or_else(|| {
            changes.push(cleared(source.octree().root()));
            self.last.clear();
            Subtree::default()
        });
        if self.order == CutOrder::TimeFirst {
            let last = self.last.clone();
            let Cut { bricks, kept } = self.find(source, channel, step)?;
            changes.extend(last[kept..].iter().map(|key| cleared(key.node)));
            changes.extend(
                bricks[kept..].iter().map(|&brick| CutChange { node: brick.key.node, brick: Some(brick) }),
            );
            subtree.bricks = bricks.len();
        } else {
            let search = Search::new(source, &self.test, channel, step, self.most_bricks)?;
            changes = self.descend(&search, &mut subtree, changes)?;
        }
        self.updated = Some(subtree);
        Ok(changes)
    }

    /// How many bricks the cut of the last update has.
    pub fn brick_count(&self) -> usize {
        self.updated.as_ref().map_or(0, |subtree| subtree.bricks)
    }

    fn turn_to(&mut self, source: &dyn BrickSource, channel: usize) {
        self.root = Some(source.octree().root());
        if std::mem::replace(&mut self.channel, channel) != channel {
            self.rounds.clear();
            self.updated = None;
        }
    }

    /// Brings the root's `subtree` up to date, and adds to `changes`.
    fn descend(
        &self,
        search: &Search<'_>,
        subtree: &mut Subtree,
        changes: Vec<CutChange>,
    ) -> Result<Vec<CutChange>, ReadError> {
        let frames = self.frames.clone();
        let mut descent =
            Descent { search, order: self.order, frames, test: self.test_number, found: 0, changes };
        descent.cover(search.source.octree().root(), search.path.len() - 1, subtree)?;
        Ok(descent.changes)
    }
}

/// What the three orders share while they look for one cut.
struct Search<'a> {
    source: &'a dyn BrickSource,
    test: &'a dyn NodeTest,
    channel: usize,
    step: usize,
    /// The spans that hold the step, longest first.
    path: Vec<TimeSpan>,
    most_bricks: usize,
}

impl<'a> Search<'a> {
    fn new(
        source: &'a dyn BrickSource,
        test: &'a dyn NodeTest,
        channel: usize,
        step: usize,
        most_bricks: usize,
    ) -> Result<Self, ReadError> {
        source.info().check_request(step, channel, source.info().region())?;
        let path = source.time_tree().path(step).collect();
        Ok(Self { source, test, channel, step, path, most_bricks })
    }

    /// Fails if a cut of so many `bricks` has outgrown the limit. It might have grown to every leaf.
    fn check_room(&self, bricks: usize) -> Result<(), ReadError> {
        if bricks <= self.most_bricks {
            return Ok(());
        }
        let needed = self.source.octree().ordinals(0).len() as u64;
        Err(ReadError::Budget { task: "finding the bricks".into(), needed, budget: self.most_bricks as u64 })
    }

    /// The verdict on a node and its brick. A leaf of one step is never rejected, since nothing is finer.
    fn judge(&self, span: TimeSpan, node: NodeId) -> Result<(Verdict, CutBrick), ReadError> {
        let info = self.source.node(self.channel, span, node)?;
        let mut key = BrickKey { channel: self.channel, span, node, layer: Layer::Base };
        let mut verdict = self.test.verdict(node, &info);
        if verdict == Verdict::Reject && span.level == 0 && node.level == 0 {
            verdict = Verdict::Accept;
            key.layer = if info.refinement.is_some() { Layer::Refined } else { Layer::Base };
        }
        Ok((verdict, CutBrick { key, info }))
    }
}
