//! What the view makes of a node: out of sight, transparent, too small to see, or in need of detail.

use crate::Mode;
use crate::backend::View;
use crate::scene::Setup;
use glam::{DVec3, DVec4};
use spt_core::{NodeId, NodeInfo, NodeTest, Octree, Tolerance, Verdict};
use std::array::from_fn;
use std::sync::Arc;

/// A scene as it bears on one volume's nodes.
#[derive(Debug)]
pub(crate) struct Sight {
    pub setup: Setup,
    pub view: View,
    pub octree: Octree,
    /// In grid space. All that is seen is on their positive side, and the first gives the distance ahead.
    planes: Vec<DVec4>,
    /// How far from a drawn page, in grid space, the field is sampled for gradients and crossings.
    pub halo: Option<DVec3>,
    /// The world length of the longest cell along each axis.
    longest_cells: DVec3,
}

impl Sight {
    pub fn new(setup: Setup, octree: &Octree) -> Self {
        let Setup { grid, pose, size, mode, .. } = &setup;
        let in_grid = |point: DVec3, normal: DVec3| {
            (grid.to_world.matrix3.transpose() * normal).extend(normal.dot(grid.to_world.translation - point))
        };
        let [across, along] = size.map(|pixels| pose.pixel(*size) * pixels as f64 / 2.0);
        let sides = [[0., 0., 1.], [1., 0., across], [-1., 0., across], [0., 1., along], [0., -1., along]];
        let mut planes: Vec<_> = sides.map(|side| in_grid(pose.eye, pose.axes() * DVec3::from(side))).into();
        if *mode == Mode::Slice {
            let [point, normal] = setup.plane;
            planes.extend([in_grid(point, normal), in_grid(point, -normal)]);
        }
        let gradient = f64::from(setup.shading);
        let halo = match mode {
            Mode::Iso => Some(grid.rates() * setup.step + gradient),
            _ => setup.shading.then_some(DVec3::ONE),
        };
        let longest = |a: usize| grid.places[a].array_windows().map(|[p, q]| q - p).fold(1.0, f64::max);
        let longest_cells = grid.edges() * DVec3::from_array(from_fn(longest));
        Self { view: View::new(&setup, octree), setup, octree: octree.clone(), planes, halo, longest_cells }
    }

    /// The corners of `node` in grid space.
    pub fn extent(&self, node: NodeId) -> [DVec3; 2] {
        self.setup.grid.extent(self.octree.voxels(node))
    }

    /// Whether a sample can fall in `node`, or within `margin` of it.
    pub fn reaches(&self, node: NodeId, margin: DVec3) -> bool {
        // A ray's last sample may lie up to half a step outside the volume, and is clamped into it.
        let overshoot = if self.setup.mode == Mode::Slice { 0.0 } else { self.setup.step / 2.0 };
        let margin = margin + self.setup.grid.rates() * overshoot + 0.01;
        let [low, high] = self.extent(node);
        self.planes.iter().all(|&plane| span(plane, low - margin, high + margin)[1] >= 0.0)
    }

    /// The pixel rule: whether the cells of `node` are no larger than a pixel, along the axes that lose detail.
    fn is_unresolved(&self, node: NodeId) -> bool {
        let stride = self.octree.stride(node.level);
        let coarse = (0..3).filter(|&a| node.level == 0 || stride[2 - a] > 1);
        let cell = coarse.map(|a| self.longest_cells[a] * stride[2 - a] as f64).fold(0.0, f64::max);
        let [low, high] = self.extent(node);
        cell <= span(self.planes[0], low, high)[0] * f64::from(self.view.pixel)
    }
}

/// The least and greatest value of `plane` over a box.
fn span(plane: DVec4, low: DVec3, high: DVec3) -> [f64; 2] {
    let (a, b) = (plane.truncate() * low, plane.truncate() * high);
    [a.min(b), a.max(b)].map(|terms| terms.element_sum() + plane.w)
}

/// The test that one channel's nodes must pass.
#[derive(Clone, Debug)]
pub(crate) struct ViewTest {
    pub sight: Arc<Sight>,
    /// The channel's place in the view.
    pub place: usize,
    pub tolerance: Tolerance,
    /// If the pixel rule is on, how much of a node's quantisation it waives as well.
    pub pixel_rule: Option<f64>,
}

impl NodeTest for ViewTest {
    fn verdict(&self, node: NodeId, info: &NodeInfo) -> Verdict {
        let Sight { view, halo, .. } = &*self.sight;
        // Transparent values still matter beside visible ones, or as one component of a colour.
        let matters = match halo.is_some() || view.colour.is_some() {
            true => !info.range.is_empty(),
            false => view.channels[self.place].shows(info.range),
        };
        let too_small = |waived: f64| {
            let mut info = *info;
            info.quantisation = (info.quantisation - waived).max(0.0);
            self.tolerance.accepts_unresolved(&info) && self.sight.is_unresolved(node)
        };
        if !matters || !self.sight.reaches(node, halo.unwrap_or_default()) {
            Verdict::Hide
        } else if self.tolerance.accepts(info) || self.pixel_rule.is_some_and(too_small) {
            Verdict::Accept
        } else {
            Verdict::Reject
        }
    }
}
