//! A volume whose steps are a movie's frames, each interpolated in time between two steps of another.

use super::timeline::Moment;
use spt_core::{
    Brick, BrickKey, BrickSink, BrickSource, Coordinates, Layer, NodeId, NodeInfo, Octree, Overview,
    ReadError, Refinement, Statistics, TimeSpan, TimeTree, ValueMap, ValueRange, VolumeInfo,
};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

/// The bytes of earlier bricks that wait for their later ones.
const MEMORY: u64 = 8 << 20;

pub(super) struct Blended {
    bricks: Arc<dyn BrickSource>,
    info: VolumeInfo,
    moments: Vec<Moment>,
}

impl Blended {
    /// The bytes that it takes for a movie of so many `frames`.
    pub fn memory(frames: usize) -> u64 {
        MEMORY + (frames * (size_of::<Moment>() + size_of::<f64>())) as u64
    }

    /// `bricks` with a step for each of `moments`.
    pub fn new(bricks: Arc<dyn BrickSource>, moments: Vec<Moment>) -> Self {
        let mut info = bricks.info().clone();
        let time = |moment: &Moment| moment.mix(moment.steps.map(|step| info.time.coordinates.at(step)));
        info.time.coordinates = Coordinates::Listed(moments.iter().map(time).collect());
        info.steps = moments.len();
        Self { bricks, info, moments }
    }

    /// The time of a frame. Segments are never interpolated, so theirs is that of the nearer step.
    fn moment(&self, channel: usize, span: TimeSpan) -> Result<Moment, ReadError> {
        let moment = self.moments.get(span.index).filter(|_| span.level == 0);
        let moment =
            *moment.ok_or_else(|| ReadError::Request(format!("the movie has no frame for {span:?}")))?;
        let is_segments = self.info.channels.get(channel).is_some_and(|own| own.is_segments());
        Ok(if is_segments { Moment::at(moment.steps[moment.nearer()]) } else { moment })
    }

    /// Hands `sink` the earlier (0) or later (1) brick of each of `keys`, as finely as that step has it.
    fn read_side(&self, keys: &[BrickKey], side: usize, sink: BrickSink<'_>) -> Result<u64, ReadError> {
        let mut stored = Vec::new();
        let mut places = Vec::new();
        for (place, key) in keys.iter().enumerate() {
            let moment = self.moment(key.channel, key.span)?;
            if side == 0 && moment.is_one_step() {
                continue;
            }
            let span = TimeSpan::step(moment.steps[side]);
            let node = self.bricks.node(key.channel, span, key.node)?;
            let layer = if node.refinement.is_some() { key.layer } else { Layer::Base };
            if let Some(value) = node.constant.filter(|_| layer == Layer::Base) {
                let mut brick = Brick::default();
                brick.fill(self.octree().samples(key.node).shape(), value);
                sink(place, &brick);
            } else {
                stored.push(BrickKey { span, layer, ..*key });
                places.push(place);
            }
        }
        self.bricks.read_bricks(&stored, &|index, brick| sink(places[index], brick))
    }
}

/// A value at `moment`. If either step's is missing or infinite, it is the nearer step's.
fn value_at(moment: Moment, values: [f64; 2]) -> f64 {
    match values.iter().all(|value| value.is_finite()) {
        true => moment.mix(values),
        false => values[moment.nearer()],
    }
}

fn blended(moment: Moment, earlier: &Brick, later: &Brick) -> Brick {
    let pairs = earlier.values().iter().zip(later.values());
    let values: Vec<_> =
        pairs.map(|(&a, &b)| value_at(moment, [earlier.map.apply(a), later.map.apply(b)])).collect();
    let map = ValueMap::covering(ValueRange::of(&values, None));
    let mut brick = Brick::default();
    brick.reset(later.shape(), map).iter_mut().zip(values).for_each(|(out, value)| *out = map.invert(value));
    brick
}

/// What tells apart the blends of two `contents`.
fn content_at(moment: Moment, contents: [u64; 2]) -> u64 {
    if contents[0] == contents[1] {
        return contents[0];
    }
    let mut hasher = DefaultHasher::new();
    (contents, moment.fraction.to_bits()).hash(&mut hasher);
    hasher.finish()
}

impl BrickSource for Blended {
    fn info(&self) -> &VolumeInfo {
        &self.info
    }

    fn octree(&self) -> &Octree {
        self.bricks.octree()
    }

    fn time_tree(&self) -> TimeTree {
        TimeTree::flat(self.info.steps)
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        self.bricks.statistics(channel)
    }

    fn overview(&self, channel: usize, _: Option<usize>) -> Result<Arc<Overview>, ReadError> {
        self.bricks.overview(channel, None)
    }

    /// Its errors are from the blend of the source's own steps.
    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        let moment = self.moment(channel, span)?;
        let earlier = self.bricks.node(channel, TimeSpan::step(moment.steps[0]), node)?;
        if moment.is_one_step() {
            return Ok(earlier);
        }
        let later = self.bricks.node(channel, TimeSpan::step(moment.steps[1]), node)?;
        let mut info = earlier;
        info.range = earlier.range.union(later.range);
        info.spatial = earlier.spatial.max(later.spatial);
        info.temporal = earlier.temporal.max(later.temporal);
        info.quantisation = earlier.quantisation.max(later.quantisation);
        info.variation = None;
        info.keeps_mask &= later.keeps_mask;
        info.constant = earlier.constant.zip(later.constant).map(|pair| value_at(moment, pair.into()));
        info.bytes += later.bytes;
        info.content = content_at(moment, [earlier.content, later.content]);
        let [a, b] = [earlier, later].map(|own| {
            own.refinement.unwrap_or(Refinement { bytes: 0, error: own.error(), content: own.content })
        });
        info.refinement = earlier.refinement.or(later.refinement).map(|_| Refinement {
            bytes: a.bytes + b.bytes,
            error: a.error.max(b.error),
            content: content_at(moment, [a.content, b.content]),
        });
        Ok(info)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        let brick_bytes = self.octree().samples(NodeId::new(0, [0; 3])).len() * size_of::<f32>();
        let batch = (MEMORY as usize / brick_bytes).max(1);
        let mut bytes = 0;
        for (number, keys) in keys.chunks(batch).enumerate() {
            let moments = keys.iter().map(|key| self.moment(key.channel, key.span));
            let moments = moments.collect::<Result<Vec<_>, _>>()?;
            let earlier = vec![OnceLock::new(); keys.len()];
            bytes += self.read_side(keys, 0, &|place, brick| drop(earlier[place].set(brick.clone())))?;
            bytes += self.read_side(keys, 1, &|place, later| match earlier[place].get() {
                Some(earlier) => sink(number * batch + place, &blended(moments[place], earlier, later)),
                None => sink(number * batch + place, later),
            })?;
        }
        Ok(bytes)
    }

    fn is_dear_to_refine(&self) -> bool {
        self.bricks.is_dear_to_refine()
    }
}
