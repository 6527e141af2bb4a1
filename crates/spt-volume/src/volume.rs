//! A store, a user's files or an array, behind one type.

use crate::content::{self, Content};
use crate::data_set::Origin;
use crate::describe::{InputDescription, StoreDescription};
use crate::memory::{MemoryPlan, Reader, Work};
use crate::{BackendOptions, Error, Physical};
use spt_core::{
    BrickSource, Grant, Progress, ReadError, Source, SourceExt, Statistics, Tolerance, VolumeInfo,
};
use spt_io::{Damage, Protected};
use spt_render::{RenderOptions, Renderer};
use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A store, a user's files, an array or any [`Source`], and all that can be done with it. Clones share it, and any
/// number of threads may use it at once.
///
/// | To | Call |
/// | --- | --- |
/// | Open | [`open`](Self::open), [`open_within`](Self::open_within), [`open_with`](Self::open_with), [`from_array`](Self::from_array), [`from_source`](Self::from_source) |
/// | Choose variables, derive, move to true heights, resample | [`open_data_set`](Self::open_data_set), [`reopened`](Self::reopened), [`variables`](Self::variables) |
/// | Look at | [`info`](Self::info), [`statistics`](Self::statistics), [`describe_store`](Self::describe_store), [`verify`](Self::verify) |
/// | Read | [`read`](Self::read), [`read_bytes`](Self::read_bytes), [`level`](Self::level), [`source`](Self::source) |
/// | Build or append | [`build`](Self::build) |
/// | Draw | [`render`](Self::render), [`render_to`](Self::render_to), [`render_frames`](Self::render_frames), [`renderer`](Self::renderer) |
/// | Export | [`export`](Self::export) |
///
/// ```
/// let volume = spt_volume::Volume::from_array(ndarray::Array4::<f32>::zeros((3, 10, 20, 30)))?;
/// assert_eq!(volume.info().steps, 3);
/// assert_eq!(volume.info().shape, [10, 20, 30]);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[derive(Clone)]
pub struct Volume {
    pub(crate) content: Arc<dyn Content>,
    /// The finest physical values, kept so that a small read has nothing to set up.
    pub(crate) values: Arc<dyn Source>,
    pub(crate) plan: MemoryPlan,
    /// The path or URL, if it is a store.
    pub(crate) location: Option<PathBuf>,
    pub(crate) input: Option<InputDescription>,
    pub(crate) protected: Protected,
    pub(crate) origin: Option<Arc<Origin>>,
}

impl Volume {
    pub(crate) fn new(content: Arc<dyn Content>, plan: MemoryPlan) -> Self {
        let exact = vec![Tolerance::EXACT; content.info().channels.len()];
        let values = Arc::new(Physical::new(content.source(&exact)));
        Self {
            content,
            values,
            plan,
            location: None,
            input: None,
            origin: None,
            protected: Protected::default(),
        }
    }

    /// What the volume is.
    pub fn info(&self) -> &VolumeInfo {
        self.content.info()
    }

    /// The volume as the type that holds it, such as a [`Store`](spt_store::Store), if it is one.
    pub fn downcast<T: Any>(&self) -> Option<&T> {
        (&*self.content as &dyn Any).downcast_ref()
    }

    /// The bytes that the volume and one read, build, export or movie of it stay within.
    ///
    /// Work that does not fit is refused before it starts, with the [least budget](Error::needed_memory) that serves.
    /// Arrays and frames that are handed back are the caller's, and a [`Renderer`] has a budget of its own.
    pub fn budget(&self) -> u64 {
        self.plan.budget
    }

    /// The same volume with another budget. What it keeps for itself stays as it is, so the change goes to the work.
    #[must_use]
    pub fn with_budget(&self, budget: u64) -> Self {
        let reader = Reader::fixed(self.memory());
        Self { plan: MemoryPlan { budget, reader, has_slices: false }, ..self.clone() }
    }

    /// The part of the budget that the volume keeps for itself while it is drawn.
    pub fn memory(&self) -> u64 {
        self.plan.for_reader() + self.plan.for_slices()
    }

    /// What the budget leaves for a [`Renderer`] that draws whole frames of `size`.
    ///
    /// # Errors
    /// If that is too little.
    pub fn memory_to_draw(&self, size: [usize; 2]) -> Result<u64, Error> {
        let least = RenderOptions { size, ..Default::default() }.least_memory_to_play(&*self.bricks());
        Ok(self.plan.for_picture(size, least)?.bytes())
    }

    /// The memory for a `task` that reads the voxels, and takes at `least` so many bytes of its own.
    pub(crate) fn memory_for(&self, task: impl Fn() -> String, least: u64) -> Result<Grant, ReadError> {
        self.plan.for_work(Work::Reading, task, least)
    }

    /// How it is built, if the volume is a store.
    ///
    /// # Errors
    /// If the size of one of its parts cannot be found out.
    pub fn describe_store(&self) -> Result<Option<StoreDescription>, Error> {
        self.content.describe()
    }

    /// How the files were understood, if the volume is a user's files.
    pub fn input(&self) -> Option<&InputDescription> {
        self.input.as_ref()
    }

    /// Reads and checks all of a store, and says what is damaged.
    ///
    /// # Errors
    /// If the volume is not a store, or `progress` breaks.
    pub fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error> {
        self.memory_for(|| "verifying".into(), 0)?;
        self.content.verify(progress)
    }

    /// The statistics of every voxel of each channel. A store has them; anything else is read through once.
    ///
    /// # Errors
    /// If the volume cannot be read, or `progress` breaks.
    pub fn statistics(&self, progress: Progress<'_>) -> Result<Vec<Statistics>, Error> {
        let Some(unbuilt) = self.downcast::<content::Unbuilt>() else {
            return Ok(self.sampled_statistics()?);
        };
        let grant = self.memory_for(|| "finding the range of the values".into(), 0)?;
        unbuilt.scan(grant.bytes(), progress).map_err(|error| error.restated(&grant))
    }

    /// The statistics of each channel: a store's own, or those of a fixed sample of anything else.
    pub(crate) fn sampled_statistics(&self) -> Result<Vec<Statistics>, ReadError> {
        let bricks = self.bricks();
        (0..self.info().channels.len()).map(|channel| bricks.statistics(channel)).collect()
    }

    /// A number that tells whether another opening has the same voxels. Appending to a store does not change it.
    ///
    /// A live stream has none, and neither has an array or an input at a URL.
    pub fn identity(&self) -> Option<u128> {
        #[cfg(feature = "tvpredict")]
        if let Some(stream) = self.downcast::<tvpredict::Stream>() {
            return stream.identity();
        }
        let source = self.source(&[]);
        if self.location.is_some() { source.step_fingerprint(0) } else { source.fingerprint() }
    }

    /// The same store with the steps that have been appended since it was opened, if there are any.
    ///
    /// # Errors
    /// If it can no longer be opened.
    pub fn extended(&self) -> Result<Option<Self>, Error> {
        let Some(location) = &self.location else { return Ok(None) };
        let content = self.content.extended(location, self.plan.for_reader())?;
        Ok(content.map(|content| Self {
            location: self.location.clone(),
            protected: self.protected.clone(),
            origin: self.origin.clone(),
            ..Self::new(content, self.plan)
        }))
    }

    /// The files that the volume reads, which no output may replace.
    pub fn protected(&self) -> &Protected {
        &self.protected
    }

    /// Keeps outputs from replacing `files` too, such as one that its coordinates or its scene were read from.
    pub fn protect(&mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.protected.extend(files);
    }

    /// The stored samples, with their scales and fill values not applied.
    ///
    /// A store gives them within `tolerances`: one for all channels, or one for each. With none, it gives its finest.
    pub fn source(&self, tolerances: &[Tolerance]) -> Arc<dyn Source> {
        let of_channel = |channel| match tolerances {
            [only] => *only,
            each => each.get(channel).copied().unwrap_or(Tolerance::EXACT),
        };
        self.content.source(&(0..self.info().channels.len()).map(of_channel).collect::<Vec<_>>())
    }

    /// The volume as a renderer takes it.
    pub fn bricks(&self) -> Arc<dyn BrickSource> {
        self.content.bricks()
    }

    /// A renderer on a hardware GPU if there is one, else on the CPU, for a caller who chooses each frame as it goes.
    ///
    /// # Errors
    /// If the options do not fit the volume.
    pub fn renderer(&self, options: RenderOptions) -> Result<Renderer<'static>, Error> {
        self.renderer_on(BackendOptions::default(), options)
    }

    /// A renderer on the chosen back end, which draws the volume in the fastest way that it can there.
    ///
    /// # Errors
    /// If the back end cannot be started, or the options do not fit the volume.
    pub fn renderer_on(
        &self,
        backend: BackendOptions,
        options: RenderOptions,
    ) -> Result<Renderer<'static>, Error> {
        self.content.renderer(backend, options)
    }
}
