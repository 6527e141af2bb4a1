//! The coarser bricks that are drawn in place of those that have not arrived.

use crate::plan::{Planner, PreparedScene, Wanted, has_brick};
use rustc_hash::{FxHashMap, FxHashSet};
use spt_core::{BrickKey, BrickSource, CutBrick, Layer, NodeId, ReadError, TimeSpan};

/// Finds the fallbacks of one step.
#[derive(Default)]
pub(super) struct Fallbacks {
    /// The brick that each channel's place and node has for the step alone, if it has one.
    known: FxHashMap<(usize, NodeId), Option<Wanted>>,
}

/// A brick that is missing, and its fallbacks, finest first.
pub(super) struct Chain {
    pub own: Wanted,
    pub coarser: Vec<Wanted>,
}

impl Fallbacks {
    /// The chain of `own` at `step`: the base of its own node if it is refined, and its ancestors.
    pub fn chain(
        &mut self,
        source: &dyn BrickSource,
        scene: &PreparedScene,
        step: usize,
        own: Wanted,
    ) -> Result<Chain, ReadError> {
        let octree = source.octree();
        let span = TimeSpan::step(step);
        let lowest = own.key.node.level + u8::from(own.key.layer == Layer::Base);
        let mut coarser = Vec::new();
        for node in (lowest..=octree.root().level).map(|level| octree.ancestor(own.key.node, level)) {
            coarser.extend(match self.known.get(&(own.place, node)) {
                Some(known) => *known,
                None => {
                    let key = BrickKey { span, node, layer: Layer::Base, ..own.key };
                    let info = source.node(key.channel, span, node)?;
                    let found =
                        has_brick(&info).then(|| Wanted::new(&CutBrick { key, info }, scene, own.place));
                    *self.known.entry((own.place, node)).or_insert(found)
                }
            });
        }
        Ok(Chain { own, coarser })
    }
}

impl Chain {
    /// The finest of its fallbacks that is resident.
    pub fn best(&self, planner: &Planner) -> Option<Wanted> {
        self.coarser.iter().find(|brick| planner.slots_of(brick).is_some()).copied()
    }
}

/// The finest level that `quota` bricks bring all `chains` to, or else the first bricks of the level below.
pub(super) fn next_batch(chains: &[Chain], planner: &Planner, quota: usize) -> Vec<Wanted> {
    let mut batch: Vec<_> = chains.iter().map(|chain| chain.own).collect();
    for level in 1..=planner.scene().octree().root().level {
        if batch.len() <= quota {
            break;
        }
        let coarser = distinct(chains.iter().filter_map(|Chain { own, coarser }| {
            let within = &coarser[..coarser.partition_point(|brick| brick.key.node.level <= level)];
            let is_covered = within.iter().any(|brick| planner.slots_of(brick).is_some());
            (!is_covered).then(|| *within.last().unwrap_or(own))
        }));
        if coarser.is_empty() {
            break;
        }
        batch = coarser;
    }
    batch.truncate(quota);
    batch
}

pub(super) fn distinct(bricks: impl Iterator<Item = Wanted>) -> Vec<Wanted> {
    let mut seen = FxHashSet::default();
    bricks.filter(|brick| seen.insert((brick.place, brick.key))).collect()
}
