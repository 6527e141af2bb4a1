//! One channel's values at the nodes of a lattice, from bricks that are about as coarse. They are read a few at a time.

use super::Lattice;
use crate::backend::{ChannelView, LAST_ENTRY, VALUE_LIMIT};
use crate::plan::{PreparedScene, has_brick};
use ndarray::{Array3, ArrayView3, s};
use spt_core::{Brick, BrickKey, BrickSource, Layer, NodeId, ReadError, TimeSpan};
use std::array::from_fn;
use std::sync::{Mutex, PoisonError};

/// The most bricks that are asked for at once.
const BATCH: usize = 4096;
/// A node that has lost its mask gives way to its children, for up to so many levels.
const MASK_LEVELS: u8 = 2;

/// Where a node of the lattice lies along one axis of a brick.
struct Tap {
    samples: [usize; 2],
    fraction: f32,
}

pub(super) struct Sampler<'a> {
    pub scene: &'a PreparedScene,
    pub source: &'a dyn BrickSource,
    pub step: usize,
    pub lattice: &'a Lattice,
    pub bytes_read: u64,
}

impl Sampler<'_> {
    /// The values of `channel` in table units. They are NaN where they are missing, or cannot show.
    pub fn values(&mut self, channel: &ChannelView) -> Result<Array3<f32>, ReadError> {
        let octree = self.source.octree();
        let span = TimeSpan::step(self.step);
        let positions = self.positions();
        let level = self.level();
        let values = Mutex::new(Array3::from_elem(self.lattice.dim(), f32::NAN));
        let add = |node: NodeId, brick: &Brick| {
            let ranges = self.nodes_in(node, &positions);
            let taps = from_fn(|a| self.taps(node, a, &positions[a][ranges[a].clone()]));
            let part = interpolated(channel, brick, &taps);
            let [x, y, z] = ranges;
            values.lock().unwrap_or_else(PoisonError::into_inner).slice_mut(s![z, y, x]).assign(&part);
        };

        let mut bytes_read = 0;
        let mut keys = Vec::new();
        let mut waiting = vec![octree.root()];
        while let Some(node) = waiting.pop() {
            let holds_any = self.nodes_in(node, &positions).iter().all(|range| !range.is_empty());
            if holds_any && self.scene.is_kept(self.scene.extent(node)) {
                let info = self.source.node(channel.channel, span, node)?;
                let is_fine = node.level <= level && (info.keeps_mask || node.level + MASK_LEVELS <= level);
                // A colour shows if any of its components does.
                if self.scene.view.colour.is_none() && !channel.may_show(info.range) {
                    // Its nodes stay clear.
                } else if node.level > 0 && !(is_fine && has_brick(&info)) {
                    waiting.extend(octree.children(node));
                } else if let Some(value) = info.constant.filter(|_| channel.palette.is_none()) {
                    let mut brick = Brick::default();
                    brick.fill(octree.samples(node).shape(), value);
                    add(node, &brick);
                } else {
                    keys.push(BrickKey { channel: channel.channel, span, node, layer: Layer::Base });
                }
            }
            if keys.len() == BATCH || waiting.is_empty() {
                bytes_read += self.source.read_bricks(&keys, &|index, brick| add(keys[index].node, brick))?;
                keys.clear();
            }
        }
        self.bytes_read += bytes_read;
        Ok(values.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// The coarsest level whose cells are no longer than the lattice's.
    fn level(&self) -> u8 {
        let octree = self.source.octree();
        let is_fine = |&level: &u8| {
            (0..3).all(|a| octree.stride(level)[2 - a] as f64 <= self.lattice.spacing[a].max(1.0))
        };
        (1..=octree.root().level).take_while(is_fine).last().unwrap_or(0)
    }

    /// Along x, y and z, the position among voxels of each node.
    fn positions(&self) -> [Vec<f64>; 3] {
        from_fn(|a| {
            let last = (self.scene.resolved.grid.shape[a] - 1) as f64;
            let map = self.scene.view.axis_maps[a].as_ref();
            let position = |index| {
                let place = self.lattice.place(a, index);
                map.map_or(place, |map| map.apply(place as f32).into()).clamp(0.0, last)
            };
            (0..self.lattice.shape[a]).map(position).collect()
        })
    }

    /// Along x, y and z, the nodes that are `node`'s alone.
    fn nodes_in(&self, node: NodeId, positions: &[Vec<f64>; 3]) -> [std::ops::Range<usize>; 3] {
        let voxels = self.source.octree().voxels(node);
        from_fn(|a| {
            let before = |voxel: usize| positions[a].partition_point(|&position| position < voxel as f64);
            let end = voxels.end[2 - a];
            let is_last = end == self.scene.resolved.grid.shape[a];
            before(voxels.start[2 - a])..before(if is_last { end } else { end - 1 })
        })
    }

    /// Where these `positions` along `axis` lie among the samples of `node`.
    fn taps(&self, node: NodeId, axis: usize, positions: &[f64]) -> Vec<Tap> {
        let octree = self.source.octree();
        let samples = octree.samples(node).range(2 - axis);
        let stride = octree.stride(node.level)[2 - axis];
        let tap = |&position: &f64| {
            let below = (position as usize / stride).clamp(samples.start, samples.end - 1);
            let pair = [below, (below + 1).min(samples.end - 1)];
            let voxels = pair.map(|sample| octree.voxel_of(node.level, 2 - axis, sample) as f64);
            let fraction = crate::Scale::Linear.fraction(voxels, position) as f32;
            Tap { samples: pair.map(|sample| sample - samples.start), fraction }
        };
        positions.iter().map(tap).collect()
    }
}

/// `brick` at the `taps` along x, y and z, in table units. For segments that is their coverage.
fn interpolated(channel: &ChannelView, brick: &Brick, taps: &[Vec<Tap>; 3]) -> Array3<f32> {
    let Some(palette) = &channel.palette else {
        let [gain, bias] = channel.table.gain_and_bias(brick.map);
        return trilinear(brick.view(), taps)
            .mapv_into(|value| (value * gain + bias).clamp(-VALUE_LIMIT, VALUE_LIMIT));
    };
    let covered = |id: u64| if palette.code(id) == 0 { 0.0 } else { LAST_ENTRY };
    let coverage: Vec<_> =
        brick.runs().flat_map(|run| std::iter::repeat_n(covered(run.id), run.len)).collect();
    trilinear(ArrayView3::from_shape(brick.shape(), &coverage).expect("a brick's runs fill it"), taps)
}

/// Where a neighbour is missing or infinite, a value is the nearest sample's.
fn trilinear(samples: ArrayView3<'_, f32>, [xs, ys, zs]: &[Vec<Tap>; 3]) -> Array3<f32> {
    let mix = |a: f32, b: f32, fraction: f32| {
        let mixed = a + (b - a) * fraction;
        let nearest = if fraction < 0.5 { a } else { b };
        if mixed.is_finite() { mixed } else { nearest }
    };
    let (_, rows, columns) = samples.dim();
    let samples = samples.as_slice().expect("standard layout");
    let mut values = Vec::with_capacity(xs.len() * ys.len() * zs.len());
    let mut plane = vec![0.0; rows * columns];
    let mut row = vec![0.0; columns];
    for z in zs {
        let [near, far] = z.samples.map(|index| &samples[index * rows * columns..][..rows * columns]);
        plane.iter_mut().zip(near.iter().zip(far)).for_each(|(out, (&a, &b))| *out = mix(a, b, z.fraction));
        for y in ys {
            let [near, far] = y.samples.map(|index| &plane[index * columns..][..columns]);
            row.iter_mut().zip(near.iter().zip(far)).for_each(|(out, (&a, &b))| *out = mix(a, b, y.fraction));
            values.extend(xs.iter().map(|x| mix(row[x.samples[0]], row[x.samples[1]], x.fraction)));
        }
    }
    Array3::from_shape_vec((zs.len(), ys.len(), xs.len()), values).expect("a value for each tap")
}
