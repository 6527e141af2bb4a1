//! The light that falls on samples: on their gradients, and through shadows.

use super::TABLE_LEN;
use super::view::{columns, single};
use crate::Mode;
use crate::resolve::ResolvedScene;
use glam::DVec3;

/// A light that shines on both sides of a surface.
///
/// Gradients are central differences one unit of grid space to each side, and one-sided beside a missing
/// sample or the volume's edge. With `g` one in the camera's frame and `n` its direction, a colour `c` becomes
/// `mix(c, c * (AMBIENT + DIFFUSE * |n · direction|) + SPECULAR * (n · halfway)^32, g² / (g² + 1))`,
/// which leaves a region with no clear gradient as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lighting {
    /// The columns of the matrix that takes a gradient in table units and grid space to `g`.
    pub to_camera: [[f32; 3]; 3],
    /// The way that the light goes, in the camera's frame.
    pub direction: [f32; 3],
    /// Halfway between that and straight ahead.
    pub halfway: [f32; 3],
}

#[allow(missing_docs, reason = "the type's formula defines them")]
impl Lighting {
    pub const AMBIENT: f32 = 0.28;
    pub const DIFFUSE: f32 = 0.8;
    pub const SPECULAR: f32 = 0.16;
    /// How much further a surface's [`reach`](Self::reach) is. It is lit however gently its field changes.
    pub(crate) const SURFACE_RELIEF: f64 = 256.0;

    pub(super) fn of(resolved: &ResolvedScene) -> Option<Self> {
        let axes = resolved.grid.from_world.matrix3 * resolved.pose.lens.axes;
        let scale = Self::reach(resolved) / (TABLE_LEN - 1) as f64;
        let [direction, halfway] = Self::directions(resolved).map(single);
        resolved.is_lit().then(|| Self { to_camera: columns(axes.transpose() * scale), direction, halfway })
    }

    /// Its `direction` and `halfway`. Unless the scene places it, it is just above and left of the camera.
    pub(crate) fn directions(resolved: &ResolvedScene) -> [DVec3; 2] {
        if resolved.light == crate::Light::default() {
            return [DVec3::new(0.28, 0.42, 0.8633), DVec3::new(0.145, 0.2176, 0.9652)];
        }
        let direction = resolved.pose.lens.axes.transpose() * -resolved.light_direction();
        [direction, (direction + DVec3::Z).normalize_or(DVec3::X)]
    }

    /// The world distance over which a change of a whole window is a gradient of length 1.
    pub(crate) fn reach(resolved: &ResolvedScene) -> f64 {
        let is_surface = resolved.scene_mode() == Mode::Iso && !resolved.is_mixed;
        resolved.grid.diameter() * if is_surface { Self::SURFACE_RELIEF } else { 1.0 }
    }
}

/// Shadows and ambient occlusion, as a factor on the colour of whatever lies at a point, once that is lit.
/// Slices and projections are exempt.
///
/// A point `p` of grid space lies at `p * scale + offset` among the nodes. The factor is interpolated trilinearly, and
/// clamped at the edges.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LightGrid {
    /// Nodes along x, y and z: at least two.
    pub shape: [usize; 3],
    /// Nodes for each unit of grid space.
    pub scale: [f32; 3],
    /// Where the origin of grid space lies among them.
    pub offset: [f32; 3],
    /// The factor at each node in [`UNIT`](Self::UNIT)s, with x fastest.
    pub samples: Vec<u16>,
}

impl LightGrid {
    /// What a sample of 1 stands for.
    pub const UNIT: f32 = 1.0 / 32768.0;
}
