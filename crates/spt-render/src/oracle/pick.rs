//! What a pixel shows.

use super::field::{Field, Voxels};
use super::ray::Ray;
use crate::resolve::ResolvedScene;
use crate::{RenderError, Scene};
use spt_core::{Brick, BrickKey, BrickSource, Layer, NodeId, ReadError, Region, TimeSpan, VolumeInfo};
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::OnceLock;

/// Enough leaves for the cells around a corner, in each of four channels.
const KEPT_LEAVES: usize = 32;

/// The voxel that a pixel shows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Picked {
    /// Its z, y and x index.
    pub voxel: [usize; 3],
    /// Where the ray meets it, in the world.
    pub point: [f64; 3],
    /// Each channel that is drawn, and its physical value there in the finest data; NaN if it is missing.
    pub values: Vec<(usize, f64)>,
    /// The segments that are drawn there.
    pub segments: Vec<PickedSegment>,
}

/// A segment that a pixel shows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PickedSegment {
    /// Its channel.
    pub channel: usize,
    /// Its ID, which is exact where a value might be rounded.
    pub id: u64,
    /// The name that the file gives it, or empty.
    pub name: String,
}

/// The finest voxels of one step, read a leaf at a time as a ray comes to them.
struct Leaves<'a> {
    source: &'a dyn BrickSource,
    step: usize,
    kept: VecDeque<(BrickKey, Brick)>,
    failure: Option<ReadError>,
}

impl Leaves<'_> {
    fn load(&self, key: BrickKey) -> Result<Brick, ReadError> {
        let info = self.source.node(key.channel, key.span, key.node)?;
        let found = OnceLock::new();
        let mut brick = Brick::default();
        match (info.constant, info.refinement) {
            (Some(value), None) => brick.fill(self.source.octree().samples(key.node).shape(), value),
            (_, refinement) => {
                let key = BrickKey { layer: refinement.map_or(Layer::Base, |_| Layer::Refined), ..key };
                self.source.read_bricks(&[key], &|_, brick| drop(found.set(brick.clone())))?;
            }
        }
        Ok(found.into_inner().unwrap_or(brick))
    }

    /// The brick that has the voxel at `index`, unless reading has failed, and the voxel's place among its samples.
    fn find(&mut self, channel: usize, index: [usize; 3]) -> Option<(&Brick, usize)> {
        let octree = self.source.octree();
        let point = Region { start: index, end: index.map(|i| i + 1) };
        let node = NodeId::new(0, octree.leaves_owning(point).start);
        let key = BrickKey { channel, span: TimeSpan::step(self.step), node, layer: Layer::Base };
        if self.failure.is_none() && !self.kept.iter().any(|(own, _)| *own == key) {
            self.kept.truncate(KEPT_LEAVES - 1);
            match self.load(key) {
                Ok(brick) => self.kept.push_front((key, brick)),
                Err(error) => self.failure = Some(error),
            }
        }
        let (_, brick) = self.kept.iter().find(|(own, _)| *own == key)?;
        let [z, y, x] = point.relative_to(&octree.voxels(node)).start;
        let [_, rows, columns] = brick.shape();
        Some((brick, (z * rows + y) * columns + x))
    }
}

impl Voxels for RefCell<Leaves<'_>> {
    fn value(&self, channel: usize, index: [usize; 3]) -> f64 {
        let value = |(brick, place): (&Brick, usize)| brick.map.apply(brick.values()[place]);
        self.borrow_mut().find(channel, index).map_or(f64::NAN, value)
    }

    fn id(&self, channel: usize, index: [usize; 3]) -> u64 {
        self.borrow_mut().find(channel, index).map_or(0, |(brick, place)| brick.id(place))
    }
}

/// What the pixel at a column and row shows in a picture of `size`: the voxel on the slice or the surface, the
/// largest in the mip mode, or the one that adds most to a composite. It reads the finest data along that ray.
///
/// # Errors
/// If the scene does not fit the volume, or the step cannot be read.
pub fn pick(
    source: &dyn BrickSource,
    scene: &Scene,
    step: usize,
    size: [usize; 2],
    pixel: [usize; 2],
) -> Result<Option<Picked>, RenderError> {
    let resolved = ResolvedScene::new(scene, source, size)?;
    resolved.require_straight_rays()?;
    let leaves = RefCell::new(Leaves { source, step, kept: VecDeque::new(), failure: None });
    let fields = Field::all(&resolved, &leaves);
    let picked = Ray::new(&resolved, pixel).telling_point(&fields).map(|point| {
        let index = fields[0].nearest(point);
        let mut values: Vec<_> =
            resolved.channels.iter().map(|look| (look.channel, leaves.value(look.channel, index))).collect();
        values.sort_by_key(|&(channel, _)| channel);
        values.dedup_by_key(|&mut (channel, _)| channel);
        let segments = fields.iter().filter_map(|field| segment_at(field, point, source.info())).collect();
        Picked {
            voxel: index,
            point: resolved.grid.to_world.transform_point3(point).into(),
            values,
            segments,
        }
    });
    leaves.borrow_mut().failure.take().map_or(Ok(picked), |error| Err(error.into()))
}

/// The segment of `field` at a point of grid space, if it has one.
fn segment_at(field: &Field<'_>, point: glam::DVec3, info: &VolumeInfo) -> Option<PickedSegment> {
    let id = match field.channel.technique.is_on_plane() {
        true => field.nearest_segment(point),
        false => field.segment_around(point).filter(|_| field.at(point) >= Some(0.5)),
    }?;
    let channel = field.channel.channel;
    let listed = info.channels[channel].segments()?.listed.get(&id);
    Some(PickedSegment { channel, id, name: listed.map(|segment| segment.name.clone()).unwrap_or_default() })
}
