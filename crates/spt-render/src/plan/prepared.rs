//! A resolved scene with what planning derives from it: the back end's view, and where nodes lie in the picture.

use crate::Mode;
use crate::backend::{OUTLINE_REACH, View};
use crate::resolve::ResolvedScene;
use glam::{DVec3, DVec4};
use spt_core::{NodeId, Octree};
use std::array::from_fn;
use std::sync::Arc;

/// A scene as it bears on one volume's nodes. Positions are in grid space.
#[derive(Clone, Debug)]
pub(crate) struct PreparedScene {
    pub resolved: ResolvedScene,
    pub view: View,
    pub fixed: Arc<Fixed>,
    /// All that is seen is on their positive side, and the first gives the distance ahead.
    frustum: [DVec4; 5],
}

/// The part that does not depend on the camera. Scenes that share it differ in nothing else.
#[derive(Debug)]
pub(crate) struct Fixed {
    pub octree: Octree,
    /// How far from a drawn page the field is sampled for gradients and crossings.
    pub halo: Option<DVec3>,
    /// All that is kept is on the positive side of the clip plane, and of both faces of a slice.
    planes: Vec<DVec4>,
    /// The slice, which is all that is kept of some channels in a mix.
    slice: DVec4,
    /// How far outside its node a sample may stray.
    overshoot: DVec3,
    /// The world length of the cells of each level, along the axes that lose detail.
    cells: Vec<f64>,
}

impl Fixed {
    fn new(resolved: &ResolvedScene, octree: &Octree) -> Self {
        let ResolvedScene { grid, mode, kept, plane: [point, normal], .. } = resolved;
        let slice = [[*point, *normal], [*point, -*normal]].into_iter().filter(|_| *mode == Mode::Slice);
        let planes = slice.chain(kept.plane).map(|plane| grid.plane(plane)).collect();

        let gradient = f64::from(resolved.is_lit());
        let halo = match mode {
            _ if resolved.is_mixed => Some(grid.rates() * resolved.step + gradient),
            Mode::Iso => Some(grid.rates() * resolved.step + gradient),
            _ if let Some(depth) = resolved.surface_depth => Some(grid.rates() * depth + gradient),
            _ => resolved.shading.then_some(DVec3::ONE),
        };
        let halo = outline_halo(resolved).map_or(halo, |outline| Some(outline + halo.unwrap_or_default()));
        // A ray's last sample may lie up to half a step outside the volume, and is clamped into it.
        let beyond = if *mode == Mode::Slice { 0.0 } else { resolved.step / 2.0 };

        let longest = |a: usize| grid.places[a].array_windows().map(|[p, q]| q - p).fold(1.0, f64::max);
        let longest_cells = grid.edges() * DVec3::from_array(from_fn(longest));
        let cell = |level: u8| {
            let stride = octree.stride(level);
            let coarse = (0..3).filter(|&a| level == 0 || stride[2 - a] > 1);
            coarse.map(|a| longest_cells[a] * stride[2 - a] as f64).fold(0.0, f64::max)
        };
        Self {
            octree: octree.clone(),
            halo,
            planes,
            slice: grid.plane(resolved.plane),
            overshoot: grid.rates() * beyond + 0.01,
            cells: (0..=octree.root().level).map(cell).collect(),
        }
    }
}

/// How far from a point of the slice the edges of segments are looked for, if they are.
fn outline_halo(resolved: &ResolvedScene) -> Option<DVec3> {
    let mut sliced = resolved.channels.iter().filter(|look| look.technique.is_on_plane());
    let is_outlined =
        sliced.any(|look| look.segments.as_ref().is_some_and(|segments| segments.outline > 0.0));
    let [u, v] = resolved.axes_of_plane();
    let reach = u.abs().max(v.abs());
    is_outlined.then(|| reach * (OUTLINE_REACH / reach.max_element()))
}

impl PreparedScene {
    /// Prepares `resolved`. The colour tables of `last`, which are dear to make, are kept if only the camera differs.
    pub fn new(resolved: ResolvedScene, octree: &Octree, last: Option<&Arc<Self>>) -> Arc<Self> {
        if let Some(last) = last.filter(|last| last.resolved == resolved) {
            return last.clone();
        }
        let differs_in_camera = |last: &&Arc<Self>| {
            let mut aimed = last.resolved.clone();
            aimed.pose = resolved.pose;
            aimed.size = resolved.size;
            aimed == resolved
        };
        let (view, fixed) = match last.filter(differs_in_camera) {
            Some(last) => {
                let mut view = last.view.clone();
                view.aim(&resolved);
                (view, last.fixed.clone())
            }
            None => (View::new(&resolved, octree), Arc::new(Fixed::new(&resolved, octree))),
        };
        let frustum = resolved.pose.lens.frustum(resolved.size).map(|plane| resolved.grid.plane(plane));
        Arc::new(Self { resolved, view, fixed, frustum })
    }

    pub fn octree(&self) -> &Octree {
        &self.fixed.octree
    }

    /// Which of the volume's channels are drawn.
    pub fn channels(&self) -> Vec<usize> {
        self.view.channels.iter().map(|drawn| drawn.channel).collect()
    }

    /// The lowest and highest corner of `node`.
    pub fn extent(&self, node: NodeId) -> [DVec3; 2] {
        self.resolved.grid.extent(self.octree().voxels(node))
    }

    /// The corners of all that is sampled when the box `extent` is drawn.
    pub fn with_halo(&self, [low, high]: [DVec3; 2]) -> [DVec3; 2] {
        let halo = self.fixed.halo.unwrap_or_default();
        [low - halo, high + halo]
    }

    fn with_overshoot(&self, [low, high]: [DVec3; 2]) -> [DVec3; 2] {
        [low - self.fixed.overshoot, high + self.fixed.overshoot]
    }

    /// Whether any of a box is in the picture.
    pub fn is_in_view(&self, extent: [DVec3; 2]) -> bool {
        let reach = self.with_overshoot(extent);
        self.frustum.iter().all(|&plane| span(plane, reach)[1] >= 0.0)
    }

    /// Whether all of a box is in the picture.
    pub fn is_wholly_in_view(&self, extent: [DVec3; 2]) -> bool {
        self.frustum.iter().all(|&plane| span(plane, extent)[0] >= 0.0)
    }

    /// Whether the clips keep any of a box, and the slice meets it.
    pub fn is_kept(&self, extent: [DVec3; 2]) -> bool {
        let ResolvedScene { grid, kept, .. } = &self.resolved;
        let reach @ [low, high] = self.with_overshoot(extent);
        // The sphere lies behind the plane that touches it on the side of the box.
        let tangent = kept.sphere.map(|(centre, radius)| {
            let outwards = (grid.to_world.transform_point3(low.midpoint(high)) - centre).normalize_or_zero();
            grid.plane([centre + outwards * radius, -outwards])
        });
        low.cmple(kept.corners[1]).all()
            && high.cmpge(kept.corners[0]).all()
            && self.fixed.planes.iter().chain(&tangent).all(|&plane| span(plane, reach)[1] >= 0.0)
    }

    /// Whether the plane of the slice goes through a box.
    pub fn meets_slice(&self, extent: [DVec3; 2]) -> bool {
        let [least, most] = span(self.fixed.slice, self.with_overshoot(extent));
        least <= 0.0 && most >= 0.0
    }

    /// How far ahead of the eye the nearest and the farthest corner of a box are.
    pub fn distances(&self, extent: [DVec3; 2]) -> [f64; 2] {
        span(self.frustum[0], extent)
    }

    /// Whether the cells of `level` are no larger than so many `pixels`, at a `distance` ahead.
    pub fn is_finer_than(&self, level: u8, pixels: f64, distance: f64) -> bool {
        self.fixed.cells[usize::from(level)]
            <= pixels * self.resolved.pose.lens.pixel_at(distance).min_element()
    }
}

/// The least and greatest value of `plane` over a box.
fn span(plane: DVec4, [low, high]: [DVec3; 2]) -> [f64; 2] {
    let at_low = plane.truncate() * low;
    let at_high = plane.truncate() * high;
    [at_low.min(at_high), at_low.max(at_high)].map(|terms| terms.element_sum() + plane.w)
}
