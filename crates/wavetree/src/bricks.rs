//! A tree as a [`BrickSource`], which is how the brick renderers draw it.
//!
//! Bricks share their faces and have their coarse samples on fine voxels, while a page's coarse voxels lie between
//! them. So a brick is cut from the pages around it, and a coarse one is resampled with a box as wide as its cells.

use crate::index::Index;
use crate::layout::{Layout, covering};
use crate::page::Decoder;
use crate::{Colour, WaveTree};
use rayon::prelude::*;
use spt_core::{
    Brick, BrickKey, BrickSink, BrickSource, DEFAULT_BRICK_CELLS, NodeId, NodeInfo, Octree, Overview,
    OverviewCache, ReadError, Region, Statistics, TimeSpan, TimeTree, ValueMap, ValueRange, VolumeInfo,
    vectorized,
};
use std::array::from_fn;
use std::sync::{Arc, Once};

/// A level with no more tiles than this has them all fetched together, which saves a round trip for each.
const FETCHED_TILES: usize = 1024;

/// An octree of bricks over the levels of a tree.
pub(crate) struct BrickLevels {
    octree: Octree,
    /// The tree's level from which each of the octree's is made, unless it has none that is close.
    sources: Vec<Option<usize>>,
    /// For each of the tree's levels.
    fetched: Vec<Once>,
    overviews: OverviewCache,
}

impl BrickLevels {
    pub fn new(layout: &Layout) -> Result<Self, String> {
        let shape = layout.levels[0].shape;
        let one_brick = shape.map(|n| (n - 1).div_ceil(DEFAULT_BRICK_CELLS));
        let mut stride = [1; 3];
        let mut halvings = Vec::new();
        for least in layout.levels.iter().map(|level| level.scale).chain([one_brick]) {
            while (0..3).any(|a| stride[a] < least[a]) {
                let halved = halvings.push_mut(from_fn(|a| stride[a] < least[a]));
                stride = from_fn(|a| stride[a] << u8::from(halved[a]));
            }
        }
        let octree = Octree::with_halvings(shape, DEFAULT_BRICK_CELLS, &halvings)?;
        let source = |stride: [usize; 3]| {
            layout
                .levels
                .iter()
                .rposition(|level| (0..3).all(|a| (level.scale[a]..=2 * level.scale[a]).contains(&stride[a])))
        };
        let sources = (0..=octree.root().level).map(|level| source(octree.stride(level))).collect();
        let fetched = layout.levels.iter().map(|_| Once::new()).collect();
        Ok(Self { octree, sources, fetched, overviews: OverviewCache::default() })
    }
}

/// Where the samples of a brick come from.
#[derive(Clone, Copy)]
struct Footprint {
    node: NodeId,
    level: usize,
    voxels: Region,
}

/// What one thread needs to make bricks.
#[derive(Default)]
struct Workspace {
    decoder: Decoder,
    decoded: Vec<Colour>,
    samples: [Vec<[f32; 4]>; 2],
    brick: Brick,
}

impl WaveTree {
    /// From where to where the box of sample `index` of `node`'s level reaches along an axis, in voxels of `level`.
    fn reach(&self, node: NodeId, level: usize, axis: usize, index: usize) -> [f64; 2] {
        let octree = &self.0.bricks.octree;
        let middle = octree.voxel_of(node.level, axis, index) as f64 + 0.5;
        let half = octree.stride(node.level)[axis] as f64 / 2.0;
        [middle - half, middle + half]
            .map(|end| end.clamp(0.0, octree.shape()[axis] as f64) / self.levels()[level].scale[axis] as f64)
    }

    fn footprint(
        &self,
        channel: usize,
        span: TimeSpan,
        node: NodeId,
    ) -> Result<Option<Footprint>, ReadError> {
        let BrickLevels { octree, sources, .. } = &self.0.bricks;
        if span.level > 0 || !octree.contains(node) {
            return Err(ReadError::Request(format!("the volume has no {node:?} over {span:?}")));
        }
        self.info().check_request(span.index, channel, self.info().region())?;
        let samples = octree.samples(node);
        Ok(sources[usize::from(node.level)].map(|level| {
            let start = from_fn(|a| self.reach(node, level, a, samples.start[a])[0] as usize);
            let end = from_fn(|a| self.reach(node, level, a, samples.end[a] - 1)[1].ceil() as usize);
            Footprint { node, level, voxels: Region { start, end } }
        }))
    }

    /// The bricks that `keys` name. Siblings are together.
    fn footprints(&self, keys: &[BrickKey]) -> Result<Vec<WantedBrick>, ReadError> {
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_unstable_by_key(|&i| (siblings(keys[i].node), keys[i].node));
        keys.iter().try_for_each(|key| {
            self.info().check_request(key.span.index, key.channel, self.info().region())
        })?;
        let of_brick = |places: &[usize]| {
            let BrickKey { channel, span, node, .. } = keys[places[0]];
            let footprint = self.footprint(channel, span, node)?;
            let footprint = footprint.ok_or_else(|| ReadError::Request(format!("{node:?} has no brick")))?;
            Ok(WantedBrick { footprint, places: places.to_vec() })
        };
        order.chunk_by(|&a, &b| keys[a].node == keys[b].node).map(of_brick).collect()
    }

    fn nodes_under(&self, footprint: &Footprint) -> (usize, Region) {
        (footprint.level, covering(footprint.voxels, [self.0.index.layout.side; 3]))
    }

    fn fetch_tiles(&self, level: usize) {
        let index = &self.0.index;
        let grid = self.levels()[level];
        if !index.is_in_root(level) && grid.nodes[0] * grid.tiles().iter().product::<usize>() <= FETCHED_TILES
        {
            index.records.prefetch(index.layers(level).iter().map(|layer| layer.directory));
            let directories = index.layers(level).iter().flat_map(|layer| index.directory(layer.key()));
            index
                .records
                .prefetch(directories.flat_map(|tiles| Vec::from_iter(tiles.iter().map(|tile| tile.record))));
        }
    }

    /// Makes the samples of a brick, in the first of `samples`, from the `decoded` voxels of `region`.
    #[inline(always)]
    fn resample(
        &self,
        footprint: &Footprint,
        region: Region,
        decoded: &[Colour],
        samples: &mut [Vec<[f32; 4]>; 2],
    ) {
        let Footprint { node, level, voxels } = *footprint;
        let octree = &self.0.bricks.octree;
        let within = voxels.relative_to(&region);
        let [_, ny, nx] = region.shape();
        let mut shape = voxels.shape();
        samples[0].clear();
        for z in within.range(0) {
            for y in within.range(1) {
                samples[0].extend(
                    decoded[(z * ny + y) * nx..][within.range(2)].iter().map(|colour| colour.map(f32::from)),
                );
            }
        }
        for axis in (0..3).filter(|&a| octree.stride(node.level)[a] > 1) {
            let [from, to] = &mut *samples;
            let wanted = octree.samples(node).range(axis);
            let run = shape[axis + 1..].iter().product::<usize>();
            let len = shape[axis];
            // A box of at most two voxels' width lies on at most three.
            let taps = wanted.clone().map(|index| {
                let [low, high] =
                    self.reach(node, level, axis, index).map(|end| end - voxels.start[axis] as f64);
                let weight = |at: f64| ((high.min(at + 1.0) - low.max(at)).max(0.0) / (high - low)) as f32;
                from_fn(|tap| ((low as usize + tap).min(len - 1) * run, weight(low.floor() + tap as f64)))
            });
            let taps: Vec<[(usize, f32); 3]> = taps.collect();
            to.resize(from.len() / len * wanted.len(), [0.0; 4]);
            for (from, to) in from.chunks_exact(len * run).zip(to.chunks_exact_mut(wanted.len() * run)) {
                for (&[(a, _), (b, second), (c, third)], to) in taps.iter().zip(to.chunks_exact_mut(run)) {
                    for (((to, a), b), c) in to.iter_mut().zip(&from[a..]).zip(&from[b..]).zip(&from[c..]) {
                        *to = from_fn(|k| a[k] + second * (b[k] - a[k]) + third * (c[k] - a[k]));
                    }
                }
            }
            shape[axis] = wanted.len();
            samples.swap(0, 1);
        }
    }
}

/// A brick of which some channels are wanted.
struct WantedBrick {
    footprint: Footprint,
    /// Where their keys are among all that are wanted.
    places: Vec<usize>,
}

/// What the children of one parent have in common.
fn siblings(node: NodeId) -> (u8, [u32; 3]) {
    (node.level, node.index.map(|i| i / 2))
}

/// Decodes `region` of `level` into `out`, x fastest.
fn decode(
    index: &Index,
    level: usize,
    region: Region,
    decoder: &mut Decoder,
    out: &mut Vec<Colour>,
) -> Result<(), ReadError> {
    let [_, ny, nx] = region.shape();
    out.resize(region.len(), [0; 4]);
    region.tiles([index.layout.side; 3]).try_for_each(|part| {
        let [z0, y0, x0] = part.relative_to(&region).start;
        index.rows((level, part), decoder, |[z, y], row| {
            out[((z0 + z) * ny + y0 + y) * nx + x0..][..row.len()].copy_from_slice(row)
        })
    })
}

impl BrickSource for WaveTree {
    fn info(&self) -> &VolumeInfo {
        self.info()
    }

    fn octree(&self) -> &Octree {
        &self.0.bricks.octree
    }

    fn time_tree(&self) -> TimeTree {
        TimeTree::flat(1)
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        self.info().check_request(0, channel, self.info().region())?;
        Ok(self.0.manifest.statistics[channel].clone())
    }

    fn overview(&self, channel: usize, step: Option<usize>) -> Result<Arc<Overview>, ReadError> {
        self.0.bricks.overviews.get_or_make(channel, step, || Overview::of_bricks(self, channel, step))
    }

    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        let Some(footprint) = self.footprint(channel, span, node)? else { return Ok(NodeInfo::UNKNOWN) };
        let (level, nodes) = self.nodes_under(&footprint);
        self.0.bricks.fetched[level].call_once(|| self.fetch_tiles(level));
        let all = self.0.index.union(level, nodes)?;
        let range = ValueRange { min: all.range().min[channel].into(), max: all.range().max[channel].into() };
        // With no cost, the search for the cheapest cut takes the first node that will do, and does not page in
        // the index beneath it to learn that eight children take more bytes than their parent.
        let mut info = NodeInfo::exact(range, 0, 0);
        info.quantisation = all.max_error().into();
        info.spatial = info.quantisation + if node.level == 0 { 0.0 } else { range.width() };
        info.constant = (range.min == range.max).then_some(range.min);
        Ok(info)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        let index = &self.0.index;
        let bricks = self.footprints(keys)?;
        let before = self.bytes_read();
        index.prefetch(bricks.iter().map(|brick| self.nodes_under(&brick.footprint)));
        // Siblings are decoded together if that spares the leaves along their shared faces a second decoding.
        let hull = |group: &[WantedBrick]| {
            group.iter().fold(group[0].footprint.voxels, |hull, brick| hull.union(&brick.footprint.voxels))
        };
        let groups = bricks
            .chunk_by(|a, b| siblings(a.footprint.node) == siblings(b.footprint.node))
            .flat_map(|group| {
                let is_compact =
                    hull(group).len() <= (3 * group.len()).min(20) * DEFAULT_BRICK_CELLS.pow(3) / 2;
                group.chunks(if is_compact { group.len() } else { 1 })
            });
        groups.collect::<Vec<_>>().into_par_iter().try_for_each_init(
            Workspace::default,
            |workspace, group| {
                let Workspace { decoder, decoded, samples, brick } = workspace;
                let region = hull(group);
                decode(index, group[0].footprint.level, region, decoder, decoded)?;
                for WantedBrick { footprint, places } in group {
                    vectorized(
                        #[inline(always)]
                        || self.resample(footprint, region, decoded, samples),
                    );
                    for &place in places {
                        let values =
                            brick.reset(self.octree().samples(footprint.node).shape(), ValueMap::IDENTITY);
                        let channel = keys[place].channel % 4;
                        values
                            .iter_mut()
                            .zip(&samples[0])
                            .for_each(|(value, sample)| *value = sample[channel]);
                        sink(place, brick);
                    }
                }
                Ok(())
            },
        )?;
        Ok(self.bytes_read() - before)
    }

    fn prefetch(&self, keys: &[BrickKey]) {
        let bricks = self.footprints(keys).unwrap_or_default();
        self.0.index.prefetch(bricks.iter().map(|brick| self.nodes_under(&brick.footprint)));
    }
}
