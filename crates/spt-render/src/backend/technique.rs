//! What a ray does with one channel.

use crate::Mode;

/// What a ray does with one channel of a [`View`](super::View).
///
/// The value of a channel of segments is its *coverage*: `LAST_ENTRY` at a voxel that is drawn, and 0 at any other. Its
/// colour comes from the *code* of one voxel, as [`Encoding::Segments`](super::Encoding::Segments) says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Technique {
    /// Each sample gives off light and hides those behind it.
    Composite,
    /// Its largest value shows.
    Projection,
    /// The ray stops where it crosses an iso value.
    Surface,
    /// The ray stops on the plane, where the colours of such channels add up.
    Slice,
    /// It only colours another channel's surface.
    Colouring,
    /// The ray stops where coverage reaches a half, and takes the colour of the first sample inside.
    SolidSegments,
    /// As `Composite`, with a segment's entry in proportion to coverage.
    TranslucentSegments,
    /// On the plane, the colour of the nearest voxel is laid over the channels before it and all fields.
    SlicedSegments,
}

impl Technique {
    /// All of them.
    pub const ALL: [Self; 8] = [
        Self::Composite,
        Self::Projection,
        Self::Surface,
        Self::Slice,
        Self::Colouring,
        Self::SolidSegments,
        Self::TranslucentSegments,
        Self::SlicedSegments,
    ];

    /// That of a field in `mode`.
    pub fn of_field(mode: Mode) -> Self {
        match mode {
            Mode::Composite => Self::Composite,
            Mode::Mip => Self::Projection,
            Mode::Iso => Self::Surface,
            Mode::Slice => Self::Slice,
        }
    }

    /// The mode that it is most like.
    pub(crate) fn mode(self) -> Mode {
        match self {
            Self::Composite | Self::TranslucentSegments => Mode::Composite,
            Self::Projection => Mode::Mip,
            Self::Surface | Self::Colouring | Self::SolidSegments => Mode::Iso,
            Self::Slice | Self::SlicedSegments => Mode::Slice,
        }
    }

    /// Whether it shows only on the plane.
    pub fn is_on_plane(self) -> bool {
        matches!(self, Self::Slice | Self::SlicedSegments)
    }

    /// Whether it stops a ray at a crossing.
    pub fn is_surface(self) -> bool {
        matches!(self, Self::Surface | Self::SolidSegments)
    }

    /// Whether every sample adds to the ray.
    pub fn is_volume(self) -> bool {
        matches!(self, Self::Composite | Self::Projection | Self::TranslucentSegments)
    }
}
