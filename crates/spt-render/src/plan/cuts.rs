//! The cut of each channel, kept up to date in the planner.

use super::planner::Planner;
use super::pool::Wanted;
use super::prepared::PreparedScene;
use super::view_test::{Detail, ViewTest};
use crate::Accuracy;
use spt_core::{BrickSource, CutChange, CutFinder, CutOrder, NodeId, NodeInfo, NodeTest, ReadError, Verdict};
use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

/// What decides a cut, besides the scene and the step.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Criteria {
    pub accuracy: Accuracy,
    pub order: CutOrder,
    /// As [`RenderOptions::playing`](crate::RenderOptions::playing).
    pub playing: Option<Range<usize>>,
    pub detail: Detail,
    /// If set, what is out of the picture is in the cut too, at its coarsest, so that the camera may turn before there
    /// is a new table. Any brick will then do whose cells span no more than this many pixels.
    pub all_round: Option<f64>,
}

impl Criteria {
    /// Whether the tests that follow from both can be told apart by their classes.
    fn is_like(&self, other: &Self) -> bool {
        self.accuracy == other.accuracy
            && self.order == other.order
            && self.playing == other.playing
            && self.all_round.is_some() == other.all_round.is_some()
    }

    fn test(&self, source: &dyn BrickSource, scene: &Arc<PreparedScene>, place: usize) -> ViewTest {
        let mut test = ViewTest::new(scene, place, &self.accuracy, source.info());
        test.detail = self.detail;
        test.all_round = self.all_round;
        test
    }

    fn finder<T: NodeTest>(&self, test: T) -> CutFinder<T> {
        let finder = CutFinder::new(self.order, test);
        if let Some(steps) = &self.playing { finder.playing(steps.clone()) } else { finder }
    }
}

/// Finds the cuts of one source for one planner.
#[derive(Default)]
pub(crate) struct Cuts {
    /// One for each channel of the view.
    finders: Vec<CutFinder<ViewTest>>,
    /// What their tests were made from.
    criteria: Option<Criteria>,
}

impl Cuts {
    /// How many bricks they have.
    pub fn len(&self) -> usize {
        self.finders.iter().map(CutFinder::brick_count).sum()
    }

    /// Brings `planner` to the cuts of `scene` at `step`. Returns false if those have over `most_bricks`, and then leaves
    /// it with no cuts that could be drawn.
    pub fn update(
        &mut self,
        planner: &mut Planner,
        source: &dyn BrickSource,
        scene: &Arc<PreparedScene>,
        criteria: &Criteria,
        step: usize,
        most_bricks: usize,
    ) -> Result<bool, ReadError> {
        let is_same_scene = Arc::ptr_eq(planner.scene(), scene);
        let is_afresh = planner.set_scene(scene);
        let test = |place| criteria.test(source, scene, place);
        match self.criteria.replace(criteria.clone()) {
            Some(last) if last == *criteria && is_same_scene && !is_afresh => {}
            Some(last) if last.is_like(criteria) && !is_afresh => {
                self.finders.iter_mut().enumerate().for_each(|(place, finder)| finder.set_test(test(place)));
            }
            _ => {
                self.finders =
                    (0..scene.view.channels.len()).map(|place| criteria.finder(test(place))).collect()
            }
        }

        let fits = self.apply_changes(planner, source, step, most_bricks);
        planner.settle();
        fits
    }

    fn apply_changes(
        &mut self,
        planner: &mut Planner,
        source: &dyn BrickSource,
        step: usize,
        most_bricks: usize,
    ) -> Result<bool, ReadError> {
        let mut room = most_bricks;
        for (place, finder) in self.finders.iter_mut().enumerate() {
            finder.limit_to(room);
            let changes = match finder.update(source, planner.scene().view.channels[place].channel, step) {
                Err(ReadError::Budget { budget, .. }) if budget == room as u64 => return Ok(false),
                changes => changes?,
            };
            changes.iter().for_each(|change| planner.apply(place, change));
            let Some(left) = room.checked_sub(finder.brick_count()) else { return Ok(false) };
            room = left;
        }
        Ok(true)
    }

    /// Gives `planner` the nearest bricks of cuts that are too large: up to `most_bricks`, and `most_stored` that are not
    /// constant.
    pub fn keep_nearest(
        &mut self,
        planner: &mut Planner,
        source: &dyn BrickSource,
        criteria: &Criteria,
        step: usize,
        most_bricks: usize,
        most_stored: usize,
    ) -> Result<(), ReadError> {
        *self = Self::default();
        let scene = planner.scene().clone();
        // Hiding all that comes after so many nodes bounds the search's time and memory.
        let visits = Cell::new(4 * most_bricks);
        let mut bricks = Vec::new();
        for (place, drawn) in scene.view.channels.iter().enumerate() {
            let test = criteria.test(source, &scene, place);
            let bounded = |node: NodeId, info: &NodeInfo| match visits.replace(visits.get().saturating_sub(1))
            {
                0 => Verdict::Hide,
                _ => test.verdict(node, info),
            };
            let cut = criteria.finder(bounded).find(source, drawn.channel, step)?;
            bricks.extend(cut.bricks.into_iter().map(|brick| (place, brick)));
            planner.apply(place, &CutChange { node: scene.octree().root(), brick: None });
        }
        bricks.sort_by_cached_key(|(_, brick)| {
            scene.distances(scene.extent(brick.key.node))[0].max(0.0).to_bits()
        });
        let mut stored = 0;
        for (place, brick) in bricks.into_iter().take(most_bricks) {
            stored += usize::from(Wanted::new(&brick, &scene, place).constant.is_none());
            if stored > most_stored {
                break;
            }
            planner.apply(place, &CutChange { node: brick.key.node, brick: Some(brick) });
        }
        planner.settle();
        Ok(())
    }
}
