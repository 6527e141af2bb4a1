//! The faces that clips cut.

use crate::resolve::ResolvedScene;

/// How thick a slab a cap stands for, as a fraction of the volume's diameter.
const THICKNESS: f64 = 1.0 / 16.0;

/// A ray that enters the volume through a face that a clip has cut first meets a *cap*: its sample 0, unlit, which then
/// counts again as usual.
///
/// A cloud's or a colour's opacity there is that of a step times `steps`, up to 1. A surface is opaque where its value is not
/// [`outside`](super::ChannelView::outside). So are solid segments where their coverage is a half or more. Channels mix as
/// clouds do, and the rest have no cap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Caps {
    /// The steps that a cap stands for.
    pub steps: f32,
    /// A ray that enters no further ahead than this starts at the camera, and not on a face.
    pub near: f32,
}

impl Caps {
    /// The factors on the colours of surfaces and solids, on the faces of a [notch](super::Rays::notch) across x, y and z.
    /// Unlit, those could not be told apart. Clouds and colours keep theirs, which stand for values.
    pub const FACETS: [f32; 3] = [0.6, 0.78, 1.0];

    pub(super) fn of(resolved: &ResolvedScene) -> Option<Self> {
        resolved
            .has_caps()
            .then(|| Self { steps: Self::steps(resolved) as f32, near: Self::near(resolved) as f32 })
    }

    pub(crate) fn steps(resolved: &ResolvedScene) -> f64 {
        (THICKNESS * resolved.grid.diameter() / resolved.step).max(1.0)
    }

    pub(crate) fn near(resolved: &ResolvedScene) -> f64 {
        1.001 * resolved.pose.lens.near / resolved.step + 0.01
    }
}
