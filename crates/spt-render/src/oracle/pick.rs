//! What a pixel shows.

use super::field::Field;
use super::ray::Ray;
use crate::resolve::ResolvedScene;
use crate::{RenderError, Scene};
use spt_core::{Brick, BrickKey, BrickSource, Layer, NodeId, ReadError, Region, TimeSpan};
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

    fn voxel(&mut self, channel: usize, index: [usize; 3]) -> f64 {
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
        let brick = self.kept.iter().find(|(own, _)| *own == key).map(|(_, brick)| brick);
        brick.map_or(f64::NAN, |brick| {
            brick.map.apply(brick.view()[point.relative_to(&octree.voxels(node)).start])
        })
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
    let voxel = |channel, index| leaves.borrow_mut().voxel(channel, index);
    let fields = Field::all(&resolved, &voxel);
    let picked = Ray::new(&resolved, pixel).telling_point(&fields).map(|point| {
        let index = fields[0].nearest(point);
        let values =
            resolved.channels.iter().map(|look| (look.channel, voxel(look.channel, index))).collect();
        Picked { voxel: index, point: resolved.grid.to_world.transform_point3(point).into(), values }
    });
    leaves.borrow_mut().failure.take().map_or(Ok(picked), |error| Err(error.into()))
}
