//! What a renderer is asked for, and what it hands back.

use crate::{FloatPicture, PixelFormat, RenderError};
use ndarray::Array3;
use serde::Serialize;
use spt_core::{CutOrder, Tolerance};
use std::ops::Range;

/// The widest and highest picture.
pub(crate) const MAX_SIDE: usize = 1 << 16;

/// How close to the source a picture's data must be.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Accuracy {
    /// Within a tolerance that cannot be seen, which follows from each transfer function's steepest slope. If a volume
    /// has far more detail than the picture has pixels, the frame may be an [overview](FrameStats::overview).
    #[default]
    Invisible,
    /// As `Invisible`, but cells that are no larger than a pixel are never refined. It is the quickest, and may
    /// show thin features too dim or in the wrong colour.
    Draft,
    /// The finest data there is.
    Exact,
    /// Within one tolerance for all of the volume's channels, or one for each, however small the picture.
    Within(Vec<Tolerance>),
}

impl Accuracy {
    /// Whether it allows no error at all.
    pub(crate) fn is_exact(&self) -> bool {
        match self {
            Self::Invisible | Self::Draft => false,
            Self::Exact => true,
            Self::Within(tolerances) => tolerances.iter().all(|tolerance| {
                tolerance.total == 0.0 || [tolerance.spatial, tolerance.temporal] == [0.0; 2]
            }),
        }
    }
}

/// What stays the same for all the frames of a [`Renderer`](crate::Renderer).
#[derive(Clone, Debug, PartialEq)]
pub struct RenderOptions {
    /// The picture's width and height.
    pub size: [usize; 2],
    /// The most bytes of host memory that the renderer and its back end hold, with two frames in flight and
    /// one that the caller keeps. The source's caches are not included.
    pub memory: u64,
    /// How close to the source the data must be.
    pub accuracy: Accuracy,
    /// Which of the valid cuts to take.
    pub order: CutOrder,
    /// The steps that will be played, forwards or back. Cuts then favour bricks that serve several of them,
    /// each step's reading starts while the one before is drawn, and bricks are dropped once they are past.
    pub playing: Option<Range<usize>>,
    /// What a [`Frame`] keeps of each pixel. Bands and live pictures have no floats.
    pub format: PixelFormat,
}

impl Default for RenderOptions {
    fn default() -> Self {
        Self {
            size: [1024; 2],
            memory: 1 << 30,
            accuracy: Accuracy::default(),
            order: CutOrder::default(),
            playing: None,
            format: PixelFormat::default(),
        }
    }
}

/// A finished picture.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Frame {
    /// RGB, indexed (row, column, component) from the top left, in standard layout. If the scene is
    /// [transparent](crate::Scene::transparent), it is RGBA with straight alpha.
    pub image: Array3<u8>,
    /// The volume alone, with alpha and depth, if the format is [`PixelFormat::Float`].
    pub float: Option<FloatPicture>,
    /// What it took.
    pub stats: FrameStats,
    /// What marched its rays, for people to read.
    pub backend: String,
}

/// What a frame took, and what it guarantees.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct FrameStats {
    /// The step.
    pub time: usize,
    /// Milliseconds of wall time, with all planning, reading and decoding.
    pub ms: f64,
    /// Bricks in the cut that the view needs.
    pub cut: usize,
    /// Those that were in the pool already.
    pub reused: usize,
    /// The others.
    pub loaded: usize,
    /// Bytes read from the source.
    pub bytes_read: u64,
    /// The bound on the error of every voxel in those bricks, in physical units, if there is one.
    pub error: Option<f64>,
    /// 1, unless the cut is larger than the pool, or the picture is made in bands.
    pub passes: usize,
    /// Whether coarse cells, no larger than a pixel, stand in for detail that would have taken too long to read.
    /// Thin features may then be too dim or in the wrong colour. It is never so with a tolerance or `Exact`.
    pub overview: bool,
}

impl FrameStats {
    /// Of a band with no rows.
    pub(crate) const NOTHING: Self = Self {
        time: 0,
        ms: 0.0,
        cut: 0,
        reused: 0,
        loaded: 0,
        bytes_read: 0,
        error: Some(0.0),
        passes: 0,
        overview: false,
    };

    /// The stats of two bands of one picture.
    pub(crate) fn joined(self, other: Self) -> Self {
        Self {
            time: self.time,
            ms: self.ms + other.ms,
            cut: self.cut + other.cut,
            reused: self.reused + other.reused,
            loaded: self.loaded + other.loaded,
            bytes_read: self.bytes_read + other.bytes_read,
            error: self.error.zip(other.error).map(|(a, b)| a.max(b)),
            passes: self.passes + other.passes,
            overview: self.overview || other.overview,
        }
    }
}

pub(crate) fn check(size: [usize; 2], accuracy: &Accuracy, channels: usize) -> Result<(), RenderError> {
    let [width, height] = size;
    if size.iter().any(|side| !(1..=MAX_SIDE).contains(side)) {
        return Err(RenderError::Options(format!(
            "a size of {width}x{height} is outside 1 to {MAX_SIDE} a side"
        )));
    }
    if let Accuracy::Within(tolerances) = accuracy {
        let count = tolerances.len();
        if count != 1 && count != channels {
            return Err(RenderError::Options(format!("{count} tolerances do not fit {channels} channels")));
        }
        if !tolerances.iter().flat_map(|t| [t.total, t.spatial, t.temporal]).all(|limit| limit >= 0.0) {
            return Err(RenderError::Options("a tolerance is negative or not a number".into()));
        }
    }
    Ok(())
}
