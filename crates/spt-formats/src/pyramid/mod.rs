//! The smaller copies that a file holds of itself, as the coarse nodes of an octree.

mod fetching;

use crate::array::{ChunkCache, Resources};
use crate::volume::Volume;
use ndarray::Array3;
use rayon::prelude::*;
use spt_core::{
    Access, Brick, BrickKey, BrickSink, BrickSource, Budget, Claim, Hints, NodeId, NodeInfo, Octree,
    Overview, OverviewCache, ReadError, Region, Sample, Source, SourceBricks, SourceExt, Statistics,
    TimeSpan, TimeTree, ValueMap, ValueRange, VolumeInfo, Voxels, VoxelsMut, with_sample_type,
};
use std::array::from_fn;
use std::sync::{Arc, OnceLock};

/// A level serves a node only if it has at most this many samples to each of the node's along y and x.
const MAX_OVERSAMPLING: f64 = 8.0;
/// Statistics come from the finest level whose slices have at most this many voxels.
const SAMPLED_SLICE: usize = 1 << 22;

/// The coarser levels of an OME-Zarr image, from [`Input::take_pyramid`](crate::Input::take_pyramid).
pub struct Pyramid(Vec<Level>);

/// The two samples around a voxel along one axis.
#[derive(Clone, Copy)]
struct Tap {
    samples: [usize; 2],
    /// Of the second.
    weight: f64,
}

impl Tap {
    fn nearest(self) -> usize {
        self.samples[usize::from(self.weight >= 0.5)]
    }
}

/// The samples from the first of `taps` to the last.
fn span(taps: &[Tap]) -> std::ops::Range<usize> {
    taps[0].samples[0]..taps[taps.len() - 1].samples[1] + 1
}

struct Level {
    volume: Volume,
    /// Sample `i` lies on voxel `offset + i * factor` of the finest level, along z, y and x.
    factor: [f64; 3],
    offset: [f64; 3],
}

impl Level {
    fn new(volume: Volume, finest: &VolumeInfo) -> Self {
        let place = |a: usize| {
            let own = &volume.info.axes[a].coordinates;
            let fine = &finest.axes[a].coordinates;
            let len = volume.info.shape[a] as f64;
            let fine_len = finest.shape[a] as f64;
            let stated = own
                .spacing()
                .zip(fine.spacing())
                .map(|(own_step, step)| (own_step / step, (own.at(0) - fine.at(0)) / step));
            // Scales that are absent, or that contradict the shapes, give way to the shapes.
            let plausible = |&(factor, offset): &(f64, f64)| {
                (fine_len / factor - len).abs() < 1.5 && offset.abs() <= factor
            };
            stated.filter(plausible).unwrap_or((fine_len / len, (fine_len / len - 1.0) / 2.0))
        };
        let places: [_; 3] = from_fn(place);
        Self { factor: places.map(|place| place.0), offset: places.map(|place| place.1), volume }
    }

    fn around(&self, axis: usize, voxel: usize) -> Tap {
        let last = (self.volume.info.shape[axis] - 1) as f64;
        let position = ((voxel as f64 - self.offset[axis]) / self.factor[axis]).clamp(0.0, last);
        Tap { samples: [position.floor() as usize, position.ceil() as usize], weight: position.fract() }
    }
}

impl Pyramid {
    /// Takes the levels out of `finest`, if it has any with all its steps and channels.
    pub(crate) fn of(finest: &mut Volume) -> Option<Self> {
        let kind = |info: &VolumeInfo| (info.steps, info.channels.len(), info.sample_type);
        let whole = finest.levels.drain(..).filter(|level| kind(&level.info) == kind(&finest.info));
        let levels: Vec<_> = whole.map(|level| Level::new(level, &finest.info)).collect();
        (!levels.is_empty()).then_some(Self(levels))
    }

    /// Adds coarse nodes to `leaves`, the bricks of the same input, and holds about `memory` bytes to read them.
    ///
    /// Nothing bounds the error of those nodes, so a renderer takes one only where its cells are no larger
    /// than a pixel.
    pub fn over(self, leaves: Arc<dyn BrickSource>, memory: u64) -> impl BrickSource {
        let info = leaves.info();
        let octree = leaves.octree();
        let spacing: [f64; 3] =
            from_fn(|a| if info.shape[a] > 1 { info.spacing(a).unwrap_or(1.0).abs() } else { 0.0 });
        let longest_edge = |cell: [f64; 3]| (0..3).map(|a| cell[a] * spacing[a]).fold(0.0, f64::max);
        let serving = |octree_level: u8| {
            let stride = octree.stride(octree_level).map(|stride| stride as f64);
            // Halving 263 samples into 131 is a factor of a little over 2.
            let fine_enough = |level: &Level| longest_edge(level.factor) <= longest_edge(stride) * 1.05;
            let cheap = |&i: &usize| (1..3).all(|a| stride[a] <= self.0[i].factor[a] * MAX_OVERSAMPLING);
            self.0.iter().rposition(fine_enough).filter(cheap).filter(|_| octree_level > 0)
        };
        let task = self.0.iter().map(|level| level.volume.task_memory()).max().unwrap_or(0).max(1);
        let [chunks, decoders, boxes] = Budget::new("a pyramid", memory)
            .share([Claim::new("chunks", 4), Claim::new("decoders", 4), Claim::new("sampled boxes", 1)])
            .expect("there are no floors");
        PyramidBricks {
            serving: (0..=octree.root().level).map(serving).collect(),
            statistics: vec![OnceLock::new(); info.channels.len()],
            overviews: OverviewCache::default(),
            cache: ChunkCache::in_memory(chunks.bytes()),
            tasks: (decoders.bytes() / task).max(1) as usize,
            levels: self.0,
            memory,
            box_memory: boxes.bytes(),
            leaves,
        }
    }
}

struct PyramidBricks {
    leaves: Arc<dyn BrickSource>,
    levels: Vec<Level>,
    /// The level that each level of the octree is sampled from.
    serving: Vec<Option<usize>>,
    statistics: Vec<OnceLock<Statistics>>,
    overviews: OverviewCache,
    cache: ChunkCache,
    tasks: usize,
    memory: u64,
    /// The part of that for a box that is sampled for an overview.
    box_memory: u64,
}

/// One level as a source.
struct LevelSource<'a> {
    volume: &'a Volume,
    resources: Resources<'a>,
}

impl Source for LevelSource<'_> {
    fn info(&self) -> &VolumeInfo {
        &self.volume.info
    }

    fn hints(&self) -> Hints<'_> {
        // The other channels will be sampled next, and can share the round trip.
        Hints::default().with_prefetch(|step, channel, region| {
            for channel in fetching::sampled_with(channel, &self.volume.info) {
                self.volume.expedite(step, channel, region, self.resources);
            }
        })
    }

    fn read(&self, step: usize, channel: usize, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        self.volume.read(step, channel, region, self.resources, out.into())
    }
}

impl PyramidBricks {
    fn source<'a>(&'a self, level: &'a Level, tasks: usize) -> LevelSource<'a> {
        LevelSource {
            volume: &level.volume,
            resources: Resources { cache: &self.cache, tasks, memory: self.memory },
        }
    }

    /// The level that is sampled in place of the leaves, if their slices are too large, or too many to fetch.
    fn sampled_level(&self) -> Option<&Level> {
        let is_small = |info: &VolumeInfo| {
            info.shape[1] * info.shape[2] <= SAMPLED_SLICE
                && (self.window().is_none() || fetching::is_cheap_to_sample(info))
        };
        let level = self.levels.iter().find(|level| is_small(&level.volume.info)).or(self.levels.last());
        level.filter(|_| !is_small(self.leaves.info()))
    }

    fn bricks_of<'a>(&'a self, level: &'a Level) -> Result<SourceBricks<LevelSource<'a>>, ReadError> {
        // Its files are chunked, so each further step of a sample costs whole chunks.
        let access = Access::Chunks(level.volume.info.shape);
        Ok(SourceBricks::new(self.source(level, self.tasks), self.box_memory)?.sampled_as(access))
    }

    fn level_for(&self, node: NodeId) -> Option<&Level> {
        Some(&self.levels[(*self.serving.get(usize::from(node.level))?)?])
    }

    /// Where in `level` each sample of a brick lies, along z, y and x.
    fn taps(&self, level: &Level, node: NodeId) -> [Vec<Tap>; 3] {
        let octree = self.octree();
        let samples = octree.samples(node);
        from_fn(|a| samples.range(a).map(|i| level.around(a, octree.voxel_of(node.level, a, i))).collect())
    }

    /// Interpolates the brick of a coarse node, and returns the bytes that it was made from.
    fn resample(&self, key: BrickKey, brick: &mut Brick) -> Result<u64, ReadError> {
        self.leaves.node(key.channel, key.span, key.node)?;
        let absent = || ReadError::Request(format!("the pyramid has no level for {:?}", key.node));
        let level = self.level_for(key.node).ok_or_else(absent)?;
        let octree = self.octree();
        let samples = octree.samples(key.node);
        let [zs, ys, xs] = self.taps(level, key.node);
        let channel = &self.info().channels[key.channel];
        if channel.is_segments() {
            return with_sample_type!(self.info().sample_type_of(key.channel), T => self.pick_ids::<T>(key, level, [zs, ys, xs], brick));
        }
        let mut stored = Voxels::default();
        let mut values = Vec::new();
        let mut bytes = 0;
        // Slice by slice, since a pyramid that never halves z has many slices between those that are needed.
        for z in zs {
            let region = Region::new(span(&[z]), span(&ys), span(&xs));
            self.source(level, 1).read_into(key.span.index, key.channel, region, &mut stored)?;
            bytes += stored.bytes().len() as u64;
            let slab: Array3<f64> = with_sample_type!(stored.sample_type(), T => stored.view::<T>().map(|sample| sample.unmasked(channel.fill_as())));
            values.extend(
                ys.iter()
                    .flat_map(|&y| xs.iter().map(move |&x| [z, y, x]))
                    .map(|taps| interpolate(&slab, region.start, taps)),
            );
        }
        let map = ValueMap::covering(ValueRange::of(&values, None));
        let view =
            ndarray::ArrayView3::from_shape(samples.shape(), &values).expect("one value for each sample");
        brick.assign(view, None, map);
        brick.map = map.physical(channel);
        Ok(bytes)
    }

    /// As [`PyramidBricks::resample`] for segments, which take the nearest of each of the `taps`.
    fn pick_ids<T: Sample>(
        &self,
        key: BrickKey,
        level: &Level,
        taps: [Vec<Tap>; 3],
        brick: &mut Brick,
    ) -> Result<u64, ReadError> {
        let [zs, ys, xs] = &taps;
        let mut ids = Array3::<T>::default([zs.len(), ys.len(), xs.len()]);
        let mut stored = Voxels::default();
        let mut bytes = 0;
        for (z, mut slice) in zs.iter().zip(ids.outer_iter_mut()) {
            let region = Region::new(z.nearest()..z.nearest() + 1, span(ys), span(xs));
            self.source(level, 1).read_into(key.span.index, key.channel, region, &mut stored)?;
            bytes += stored.bytes().len() as u64;
            let fine = stored.view::<T>();
            for ((y, x), id) in slice.indexed_iter_mut() {
                *id = fine[[0, ys[y].nearest() - region.start[1], xs[x].nearest() - region.start[2]]];
            }
        }
        let channel = &self.info().channels[key.channel];
        brick.assign(ids.view(), channel.fill_as(), ValueMap::IDENTITY);
        brick.keep_ids(ids.view(), channel);
        brick.map = brick.map.physical(channel);
        Ok(bytes)
    }
}

/// Trilinear interpolation in a `slab` that starts at `corner`. Beside what is not finite, the nearest sample.
fn interpolate(slab: &Array3<f64>, corner: [usize; 3], taps: [Tap; 3]) -> f64 {
    let at = |side: [usize; 3]| slab[from_fn::<_, 3, _>(|a| taps[a].samples[side[a]] - corner[a])];
    let mix = |axis: usize, [low, high]: [f64; 2]| low + (high - low) * taps[axis].weight;
    let value = mix(0, from_fn(|z| mix(1, from_fn(|y| mix(2, from_fn(|x| at([z, y, x])))))));
    if value.is_finite() { value } else { at(taps.map(|tap| usize::from(tap.weight >= 0.5))) }
}

impl BrickSource for PyramidBricks {
    fn info(&self) -> &VolumeInfo {
        self.leaves.info()
    }

    fn octree(&self) -> &Octree {
        self.leaves.octree()
    }

    fn time_tree(&self) -> TimeTree {
        self.leaves.time_tree()
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        let Some((kept, level)) = self.statistics.get(channel).zip(self.sampled_level()) else {
            return self.leaves.statistics(channel);
        };
        if let Some(known) = kept.get() {
            return Ok(known.clone());
        }
        let sampled = self.bricks_of(level)?.statistics(channel)?;
        Ok(kept.get_or_init(|| sampled).clone())
    }

    fn overview(&self, channel: usize, step: Option<usize>) -> Result<Arc<Overview>, ReadError> {
        let Some(level) = self.sampled_level() else { return self.leaves.overview(channel, step) };
        let sample = || self.bricks_of(level)?.overview(channel, step);
        self.overviews.get_or_make(channel, step, || sample().map(Arc::unwrap_or_clone))
    }

    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        let mut info = self.leaves.node(channel, span, node)?;
        if self.level_for(node).is_some() {
            info.temporal = 0.0;
            info.quantisation = 0.0;
            info.content = span.index as u64;
            info.bytes = (self.octree().samples(node).len() * self.info().sample_type.size()) as u64;
        }
        Ok(info)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        let (fine, mut coarse): (Vec<usize>, Vec<usize>) =
            (0..keys.len()).partition(|&i| keys[i].node.level == 0);
        let leaves: Vec<BrickKey> = fine.iter().map(|&i| keys[i]).collect();
        let leaf_bytes = self.leaves.read_bricks(&leaves, &|i, brick| sink(fine[i], brick))?;
        // Neighbours share chunks, and the order of the node table keeps them together.
        coarse.sort_by_key(|&i| {
            (
                keys[i].channel,
                keys[i].span,
                self.octree().contains(keys[i].node).then(|| self.octree().ordinal(keys[i].node)),
            )
        });
        let read = |brick: &mut Brick, &i: &usize| self.resample(keys[i], brick).inspect(|_| sink(i, brick));
        let mut bytes = leaf_bytes;
        let batch_len = self.batch_len();
        for start in (0..coarse.len()).step_by(batch_len) {
            let rest = &coarse[start..];
            self.fetch(rest.iter().take(batch_len.saturating_mul(2)).map(|&i| keys[i]), Volume::expedite);
            let batch = &rest[..batch_len.min(rest.len())];
            let bricks = batch.par_iter().with_min_len(batch.len().div_ceil(self.tasks));
            bytes += bricks.map_init(Brick::default, read).sum::<Result<u64, _>>()?;
        }
        Ok(bytes)
    }

    fn is_dear_to_refine(&self) -> bool {
        self.window().is_some()
    }

    fn prefetch(&self, keys: &[BrickKey]) {
        self.fetch(keys.iter().copied(), Volume::prefetch);
    }
}
