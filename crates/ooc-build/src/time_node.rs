//! One node over a span of steps, from the nodes at its place over the two halves.

use crate::context::Context;
use crate::workspace::{Encoded, Workspace};
use spt_core::metrics::{error_bound, max_difference};
use spt_core::{Brick, ReadError, Region, ValueMap, vectorized};
use spt_store::Metric;
use spt_store::layout::{Classes, Node, Payload};

/// Past this share of its own range, a node suits only tolerances at which coarse bricks cost next to nothing.
const USEFUL_ERROR: f64 = 1.0 / 16.0;
/// A time node gets a brick of its own only if that is this many times smaller than one step's. There is about
/// one time node for each step, so together they stay under that share of the store.
const SAVING: u64 = 8;

pub(crate) struct TimeNode {
    shape: [usize; 3],
    halves: [Node; 2],
    /// The node without a brick: its errors are the least that keep both trees monotone.
    floor: Node,
}

impl TimeNode {
    pub(crate) fn new(shape: [usize; 3], halves: [Node; 2], children: impl Iterator<Item = Node>) -> Self {
        let floor = children.chain(halves).fold(Node::EMPTY, |node, other| node.covering(&other));
        let step_bytes = halves[0].step_bytes.midpoint(halves[1].step_bytes);
        Self { shape, halves, floor: Node { step_bytes, ..floor } }
    }

    fn with(&self, base: Payload, temporal: f64) -> Node {
        Node { base, temporal: self.floor.temporal.max(temporal), ..self.floor }
    }

    fn absent(&self) -> Node {
        Node { keeps_mask: false, ..self.with(Payload::Absent, f64::INFINITY) }
    }

    /// The node with no brick to store. A constant is still of use where the whole range is small.
    fn pruned(&self) -> Node {
        let range = self.floor.range;
        if self.floor.classes != Classes::FINITE {
            return self.absent();
        }
        let middle = range.min.midpoint(range.max);
        self.with(
            Payload::Constant(middle),
            range.radius() + error_bound(0.0, ValueMap::covering(range), range),
        )
    }

    fn is_useless(&self, temporal: f64) -> bool {
        temporal.max(self.floor.temporal) > USEFUL_ERROR * self.floor.range.width()
    }

    /// Whether the halves are noise that is drawn anew, which their sizes and ranges tell without decoding them.
    fn is_fresh_noise(&self) -> bool {
        // Noise takes about one bit a sample less than its range would; anything with structure takes far less.
        let is_noise = |half: &Node| {
            let levels =
                half.range.width() / if half.quantisation > 0.0 { 2.0 * half.quantisation } else { 1.0 };
            let half_bits = 16 * half.base.size() / Region::whole(self.shape).len() as u64;
            half_bits >= 4 && levels * levels < (16u64 << half_bits.min(56)) as f64
        };
        let [early, late] = self.halves.map(|half| half.range);
        let moved = (early.min - late.min).abs() + (early.max - late.max).abs();
        self.halves.iter().all(is_noise) && moved > self.floor.range.width() / 64.0
    }

    /// The node, if it follows from its halves without their bricks.
    fn settled(&self, metric: Metric) -> Option<Node> {
        let [first, second] = self.halves.map(|half| half.base);
        if matches!(first, Payload::Absent) || matches!(second, Payload::Absent) {
            Some(self.absent())
        } else if first.content() == second.content() {
            Some(self.with(first, 0.0))
        } else {
            (metric == Metric::Bound && (self.is_useless(0.0) || self.is_fresh_noise()))
                .then(|| self.pruned())
        }
    }

    /// The node over segments, which have no mean. It has a brick only if that is the same in both halves.
    fn of_segments(&self) -> Node {
        let [early, late] = self.halves;
        let contents =
            |half: Node| (half.base.content(), half.refinement.map(|(record, _)| record.checksum()));
        match contents(early) == contents(late) && !matches!(early.base, Payload::Absent) {
            true => Node { refinement: early.refinement, ..self.with(early.base, 0.0) },
            false => self.absent(),
        }
    }

    /// The node. Where it needs the bricks of its halves, its temporal error is measured against them, and added to
    /// theirs.
    pub(crate) fn encode(
        &self,
        context: &Context<'_>,
        workspace: &mut Workspace,
    ) -> Result<Encoded, ReadError> {
        if context.channel.is_segments() {
            return Ok(self.of_segments().into());
        }
        if let Some(node) = self.settled(context.metric) {
            return Ok(node.into());
        }
        let Workspace { encoder, reader, bricks: [first, second, mean], .. } = workspace;
        let range = self.floor.range;
        let [early, late] = self.halves;
        let map = ValueMap::covering(range);
        for (half, brick) in [(early, &mut *first), (late, &mut *second)] {
            reader.base(context.records, half.base, self.shape, brick)?;
            brick.remap(map);
        }
        let same_class = |(a, b): (&f32, &f32)| Classes::of((*a).into()) == Classes::of((*b).into());
        if self.floor.classes != Classes::FINITE
            && !first.values().iter().zip(second.values()).all(same_class)
        {
            return Ok(self.absent().into());
        }
        let distance = |a: &Brick, b: &Brick| match range.is_empty() {
            true => 0.0,
            false => error_bound(max_difference(a.values(), b.values()), map, range),
        };
        let apart = distance(first, second);
        let prunes = context.metric == Metric::Bound;
        if prunes && self.is_useless(apart / 2.0) {
            return Ok(self.pruned().into());
        }

        // Quantising much more finely than the halves differ would spend bytes on no accuracy.
        let precision = context.precision(range).max(if prunes { apart / 4.0 } else { 0.0 });
        let allowance = if prunes { u64::from(self.floor.step_bytes) / SAVING } else { u64::MAX };
        if early.base.size().min(late.base.size()) <= allowance || precision > 2.0 * self.floor.quantisation {
            let pairs = first.values().iter().zip(second.values());
            let means = mean.reset(self.shape, map).iter_mut().zip(pairs);
            vectorized(
                #[inline(always)]
                move || means.for_each(|(mean, (a, b))| *mean = 0.5 * a + 0.5 * b),
            );
            let (base, _) = encoder.using(context.coarse_codings()).base_in(mean, range, precision);
            if base.bytes().len() as u64 <= allowance {
                mean.remap(map);
                let temporal =
                    (distance(mean, first) + early.temporal).max(distance(mean, second) + late.temporal);
                return Ok(Encoded { base: Some(base), ..self.with(Payload::Absent, temporal).into() });
            }
        }
        // One half's brick can stand for the other too, and costs nothing.
        let (kept, other) = if early.temporal >= late.temporal { (early, late) } else { (late, early) };
        let temporal = apart + other.temporal;
        Ok(if self.is_useless(temporal) { self.pruned() } else { self.with(kept.base, temporal) }.into())
    }
}
