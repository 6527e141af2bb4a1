#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod backend;
#[cfg(all(feature = "formats", feature = "tvpredict", feature = "wavetree"))]
#[doc(hidden)]
pub mod bench;
mod building;
mod content;
pub mod data_set;
pub mod demo;
pub mod describe;
mod error;
mod export;
#[cfg(feature = "gpu")]
mod fallback;
pub mod machine;
mod memory;
mod movie;
mod open;
mod physical;
#[cfg(feature = "mpi")]
mod ranks;
mod read;
mod selection;
#[cfg(feature = "tvpredict")]
pub mod stream;
mod tolerance;
mod volume;
#[cfg(feature = "wavetree")]
pub mod wavelet;

/// What turns one [`Source`] into another. [`Volume::derived`] makes a volume of the result.
pub mod wrappers {
    pub use crate::physical::Physical;
    pub use crate::selection::Selected;
}

pub use {
    ooc_build as build, spt_core as core, spt_formats as formats, spt_io as io, spt_render as render,
    spt_store as store,
};

#[cfg(feature = "gpu")]
pub use spt_gpu as gpu;
#[cfg(feature = "vulkan")]
pub use spt_vulkan as vulkan;
#[cfg(feature = "wgpu")]
pub use spt_wgpu as wgpu;

pub use backend::{BackendChoice, BackendOptions};
pub use building::{Appender, BuildOptions, BuildReport, StoreKind, Task};
pub use data_set::DataSet;
pub use error::{Error, ErrorKind};
pub use export::ExportOptions;
pub use movie::picture::{save_animation, save_png};
pub use movie::{MovieOptions, Time};
#[cfg(feature = "mpi")]
pub use ranks::Ranks;
pub use read::{Indices, ReadOptions};
pub use selection::Selection;
pub use tolerance::ToleranceBounds;
pub use volume::Volume;

// The names from the crates beneath that the calls above take and give, each with its use here.

/// An error, in physical units or as a percentage of a channel's range.
///
/// ```
/// use spt_volume::Bound;
///
/// assert_eq!("0.5%".parse(), Ok(Bound::Percent(0.5)));
/// assert_eq!("0.05".parse(), Ok(Bound::Absolute(0.05)));
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use ooc_build::Bound;

/// One job's share of a build or of a movie.
///
/// ```
/// let second: spt_volume::Part = "2/4".parse()?;
/// assert_eq!(second.share(100), 25..50);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(inline)]
pub use ooc_build::Part;

/// The callback that every long call takes.
///
/// ```
/// use spt_volume::{ErrorKind, Progress, Volume, demo::Waves};
///
/// let give_up: Progress<'_> = &|_done, _total| std::ops::ControlFlow::Break(());
/// let outcome = Volume::from_source(Waves::new(4, [16; 3]))?.statistics(give_up);
/// assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_core::Progress;

/// For a long call that nobody watches.
///
/// ```
/// use spt_volume::{Volume, demo::Waves, no_progress};
///
/// let channels = Volume::from_source(Waves::new(4, [16; 3]))?.statistics(&no_progress)?;
/// assert_eq!(channels[0].missing(), 0);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_core::no_progress;

/// The voxels of a [`Selection`].
///
/// ```
/// let corner = spt_volume::Region::new(0..8, 0..64, 32..64);
/// assert_eq!(corner.shape(), [8, 64, 32]);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_core::Region;

/// How far a read or a picture may be from the source.
///
/// ```
/// use spt_volume::{ReadOptions, Tolerance, Volume, demo::Waves};
///
/// let rough = ReadOptions { tolerances: vec![Tolerance::total(0.05)], ..Default::default() };
/// let values = Volume::from_source(Waves::new(1, [16; 3]))?.read::<f32>(&rough)?;
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_core::Tolerance;

/// What [`Volume::open_with`] takes. Its `memory` is the volume's whole [budget](Volume::budget).
///
/// ```
/// use spt_volume::{InputOptions, Volume};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("scan.raw");
/// std::fs::write(&path, [0; 4 * 3 * 2])?;
/// let options = InputOptions { raw: Some("4x3x2:uint8".parse()?), memory: 64 << 20, ..Default::default() };
/// assert_eq!(Volume::open_with(&[path], &options)?.info().shape, [2, 3, 4]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(inline)]
pub use spt_formats::InputOptions;

/// Whether a picture is quick, faithful or exact.
///
/// ```
/// use spt_volume::{Accuracy, MovieOptions, Volume, demo::Waves};
///
/// let exact = MovieOptions { accuracy: Some(Accuracy::Exact), size: Some([64, 48]), ..Default::default() };
/// assert!(!Volume::from_source(Waves::new(1, [16; 3]))?.render(&exact)?.stats.overview);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_render::Accuracy;

/// What [`Volume::render`] gives.
///
/// ```
/// use spt_volume::{MovieOptions, Volume, demo::Waves};
///
/// let small = MovieOptions { size: Some([64, 48]), ..Default::default() };
/// let frame = Volume::from_source(Waves::new(1, [16; 3]))?.render(&small)?;
/// assert_eq!(frame.image.dim(), (48, 64, 3));
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_render::Frame;

/// What [`Volume::renderer`] takes.
///
/// ```
/// use spt_volume::{RenderOptions, Volume, demo::Waves};
///
/// let options = RenderOptions { size: [64, 48], memory: 32 << 20, playing: Some(0..4), ..Default::default() };
/// let renderer = Volume::from_source(Waves::new(4, [16; 3]))?.renderer(options)?;
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_render::RenderOptions;

/// Draws frames that the caller chooses one at a time.
///
/// ```
/// use spt_volume::{RenderOptions, Scene, Volume, demo::Waves};
///
/// let volume = Volume::from_source(Waves::new(1, [16; 3]))?;
/// let mut renderer = volume.renderer(RenderOptions { size: [64, 48], ..Default::default() })?;
/// renderer.render(&Scene::default(), 0)?;
/// let turned = renderer.render(&Scene::default().orbited(30.0), 0)?;
/// assert_eq!(turned.stats.loaded, 0);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_render::Renderer;

/// What a picture shows, and from where.
///
/// ```
/// use spt_volume::{Scene, render::Mode};
///
/// let projection = Scene { mode: Some(Mode::Mip), ..Scene::default() };
/// assert_eq!(Scene::from_json(r#"{"mode": "mip"}"#)?, projection);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[doc(inline)]
pub use spt_render::Scene;

use wrappers::{Physical, Selected};

// For the command and the viewer.
#[doc(hidden)]
pub use {
    movie::{output::RenderOutput, picture::render_png},
    spt_core::{Hints, Source, SourceExt},
    spt_io::Protected,
};
