//! What a picture or a movie is asked to be.

use crate::{Accuracy, BackendOptions, Error, Part, Scene, ToleranceBounds, Volume};
use spt_core::CutOrder;
use std::num::{NonZeroU16, NonZeroUsize};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// What to draw: a movie, or by default one picture with a look that is chosen from the data.
///
/// ```
/// use spt_volume::{MovieOptions, Volume, demo::Waves, no_progress};
///
/// # let folder = tempfile::tempdir()?;
/// let orbit = MovieOptions { size: Some([64, 48]), orbit: 4.try_into().ok(), ..Default::default() };
/// let volume = Volume::from_source(Waves::new(1, [16; 3]))?;
/// volume.render_to(folder.path().join("side_%02d.png"), &orbit, &no_progress)?;
/// assert!(folder.path().join("side_03.png").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct MovieOptions {
    /// The camera, colours and mode.
    pub scene: Scene,
    /// The width and height; by default the scene's, or 1024 by 1024.
    pub size: Option<[usize; 2]>,
    /// The steps that are shown; by default those of the scene's key frames, or all if there is a `length`, or the
    /// scene's one step, or the first.
    pub time: Option<Time>,
    /// Of steps that are played, only every so many are shown.
    pub stride: NonZeroUsize,
    /// The movie has so many frames, over which the steps that are played are spread evenly.
    pub length: Option<NonZeroUsize>,
    /// Whether a frame that falls between two steps shows their values interpolated in time. Otherwise steps are held.
    pub blend: bool,
    /// The camera turns about `up` through the target once in so many frames.
    pub orbit: Option<NonZeroUsize>,
    /// Only these of the movie's frames are made. They are the same pictures as in the whole movie.
    pub frames: Option<Range<usize>>,
    /// Only this share of those frames is made, as by one job of an array.
    pub part: Option<Part>,

    /// How far the voxels may be from the source's. If that asks for anything, it takes the place of `accuracy`.
    pub tolerance: ToleranceBounds,
    /// How close to the source the data must be; by default as the scene says.
    pub accuracy: Option<Accuracy>,
    /// What marches the rays.
    pub backend: BackendOptions,
    /// Which of the valid cuts to take.
    pub order: CutOrder,
    /// Whether to draw the blocks that a stream sent in red, and those that it predicted in white.
    #[cfg(feature = "tvpredict")]
    pub overlay: bool,
    /// Whether an unbuilt input's steps go to the GPU as packets, which are encoded as they are played.
    #[cfg(all(feature = "tvpredict", feature = "gpu"))]
    pub live_encoder: bool,

    /// The rate of an animation or a video; by default 24.
    pub frames_a_second: NonZeroU16,
    /// Whether files that this library did not write may be replaced. An input or a store never is.
    pub replace: bool,
    /// A file for a line of JSON on each frame: its time, bricks, bytes and error.
    pub stats: Option<PathBuf>,
    /// A file for the scene with every choice filled in.
    pub save_scene: Option<PathBuf>,
    /// Hears what whoever reads the pictures should know, such as that an axis is stretched or the GPU has failed.
    pub notes: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Default for MovieOptions {
    fn default() -> Self {
        Self {
            scene: Scene::default(),
            size: None,
            time: None,
            stride: NonZeroUsize::MIN,
            length: None,
            blend: false,
            orbit: None,
            frames: None,
            part: None,
            tolerance: ToleranceBounds::default(),
            accuracy: None,
            backend: BackendOptions::default(),
            order: CutOrder::default(),
            #[cfg(feature = "tvpredict")]
            overlay: false,
            #[cfg(all(feature = "tvpredict", feature = "gpu"))]
            live_encoder: false,
            frames_a_second: const { NonZeroU16::new(24).unwrap() },
            replace: false,
            stats: None,
            save_scene: None,
            notes: Arc::new(|_| {}),
        }
    }
}

impl MovieOptions {
    /// What the tolerance, the accuracy and the scene come to for `volume`.
    ///
    /// # Errors
    /// As [`Volume::tolerances`].
    pub fn accuracy_for(&self, volume: &Volume) -> Result<Accuracy, Error> {
        let tolerances = volume.tolerances(self.tolerance)?;
        if tolerances.is_empty() {
            return Ok(self.accuracy.clone().unwrap_or_else(|| self.scene.defaults.accuracy()));
        }
        if let Some(note) = volume.tolerance_note(&tolerances) {
            (self.notes)(&note);
        }
        Ok(Accuracy::Within(tolerances))
    }
}

/// The steps of a movie.
///
/// ```
/// use spt_volume::{MovieOptions, Time};
///
/// let movie = MovieOptions { time: Some(Time::Playing(10..40)), ..Default::default() };
/// assert_eq!(movie.frame_count(), 30);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Time {
    /// One step, for as many frames as the orbit and the key frames take.
    Still(usize),
    /// One frame for each of these, unless the movie has a `length`. The last is held if the key frames go on for longer.
    Playing(Range<usize>),
}
