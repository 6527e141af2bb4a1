//! The points at which light is worked out, and the directions that it is gathered from.

use super::OCCLUSION_REACH;
use crate::resolve::ResolvedScene;
use glam::{DMat3, DVec3};
use std::array::from_fn;

/// A lattice has so many nodes for each voxel of its box, within these limits.
const NODES_A_VOXEL: f64 = 8.0;
const FEWEST_NODES: usize = 1 << 15;
pub(super) const MOST_NODES: usize = 1 << 20;
/// How many cells aside each direction of the surroundings goes for one along z. Short of 1, a sweep also blurs.
const SLANT: f64 = 0.75;

/// An even lattice over the clip box, in grid space. Its cells are about cubes in the world.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lattice {
    /// Nodes along x, y and z: at least two.
    pub shape: [usize; 3],
    /// The first node, and the distances between neighbours.
    pub low: DVec3,
    pub spacing: DVec3,
    /// From a move in cells to one in the world.
    to_world: DMat3,
    /// About the world length of a cell's edge.
    pub edge: f64,
    /// The world distance at which an obstacle's part in the occlusion has fallen to 1/e.
    pub reach: f64,
}

impl Lattice {
    /// A shadow ray starts so many layers of nodes away, so that a surface does not shade itself.
    pub const HEAD_START: f64 = super::sweep::SKIPPED_LAYERS as f64 + 0.5;

    pub fn new(resolved: &ResolvedScene) -> Self {
        let [low, high] = resolved.kept.corners;
        let sides = (high - low) * resolved.grid.edges();
        let voxels = (high - low + 1.0).element_product();
        let most = (NODES_A_VOXEL * voxels).clamp(FEWEST_NODES as f64, MOST_NODES as f64);
        let nodes_at = |edge: f64| (sides / edge).round().max(DVec3::ONE) + 1.0;
        let mut edge = sides.max_element() / 1024.0;
        while nodes_at(edge).element_product() > most {
            edge *= 1.02;
        }
        let spacing = (high - low) / (nodes_at(edge) - 1.0);
        Self {
            shape: nodes_at(edge).to_array().map(|nodes| nodes as usize),
            low,
            spacing,
            to_world: resolved.grid.to_world.matrix3 * DMat3::from_diagonal(spacing),
            edge,
            reach: OCCLUSION_REACH * sides.length(),
        }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Its shape as that of an array, with x last.
    pub fn dim(&self) -> [usize; 3] {
        from_fn(|a| self.shape[2 - a])
    }

    /// The place in grid space of node `index` along `axis`.
    pub fn place(&self, axis: usize, index: usize) -> f64 {
        self.low[axis] + index as f64 * self.spacing[axis]
    }

    /// The move in cells along a world `direction` that reaches the next layer of nodes.
    pub fn stride_along(&self, direction: DVec3) -> DVec3 {
        let cells = self.to_world.inverse() * direction;
        cells / cells.abs().max_element()
    }

    /// The same for each of the directions in which the surroundings are looked at.
    pub fn strides_around() -> [DVec3; 8] {
        from_fn(|i| DVec3::new(SLANT, SLANT, 1.0) * DVec3::from_array(from_fn(|a| [-1.0, 1.0][i >> a & 1])))
    }

    /// A move in cells as one in the world.
    pub fn in_world(&self, stride: DVec3) -> DVec3 {
        self.to_world * stride
    }
}
