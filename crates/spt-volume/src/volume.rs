//! A store, a user's files or an array, behind one type.

use crate::content::{self, Content, StoreDescription, Unbuilt};
use crate::{BackendOptions, Error, Protected};
use ndarray::Array4;
use ooc_build::Bound;
use spt_core::{
    ArraySource, BrickSource, Progress, ReadError, Sample, Source, Statistics, TimeSpan, Tolerance,
    VolumeInfo,
};
use spt_formats::{Input, InputOptions, VariableSummary};
use spt_io::{Damage, Parts, Scratch};
use spt_render::{RenderOptions, Renderer};
use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How a user's files were understood.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputDescription {
    /// The name of the format.
    pub format: &'static str,
    /// Warnings, and what had to be assumed.
    pub notes: Vec<String>,
    /// The variable that is read, in a format that has names.
    pub variable: Option<String>,
    /// The variables that the file offers.
    pub variables: Vec<VariableSummary>,
    /// What the axes of one file were taken for, slowest first.
    pub file_axes: String,
    /// Shared, since the names of a long series are too many to copy.
    input: Arc<Input>,
}

impl InputDescription {
    /// Every file that is read.
    pub fn files(&self) -> &[PathBuf] {
        self.input.files()
    }
}

/// A volume that can be built, rendered and exported: a store, a user's files, or any [`Source`]. Clones share it.
#[derive(Clone)]
pub struct Volume {
    content: Arc<dyn Content>,
    /// The path or URL of a store, and the memory for what is fetched from there.
    pub(crate) location: Option<(PathBuf, u64)>,
    input: Option<InputDescription>,
    protected: Protected,
    /// The memory that it was opened with.
    budget: u64,
}

impl Volume {
    /// Opens a store by its path or URL, or a file, folder, `@list` or pattern of any format that is read, with the default options.
    ///
    /// # Errors
    /// As [`Volume::open_with`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(&[path.as_ref().into()], &InputOptions::default())
    }

    /// Opens one store, or the files of one input. The volume holds about [`InputOptions::memory`] bytes.
    ///
    /// # Errors
    /// If they cannot be read or are ambiguous, or if the options describe an input and the path is a store.
    pub fn open_with(paths: &[PathBuf], options: &InputOptions) -> Result<Self, Error> {
        match paths {
            [path] if Self::is_store(path) => Self::open_store(path, options),
            // A URL need not be named after what it serves.
            [url] if spt_io::is_url(url) => Self::open_input(paths, options).or_else(|error| match error {
                Error::Read(ReadError::Invalid { .. } | ReadError::Unsupported { .. })
                    if content::serves_store(url) =>
                {
                    Self::open_store(url, options)
                }
                _ => Err(error),
            }),
            _ => Self::open_input(paths, options),
        }
    }

    fn open_store(path: &Path, options: &InputOptions) -> Result<Self, Error> {
        let plain =
            InputOptions { memory: options.memory, scratch: options.scratch.clone(), ..Default::default() };
        if *options != plain {
            let cause = "a store describes itself, so it takes no input options";
            return Err(ReadError::invalid(spt_io::name_of(path), cause).into());
        }
        let mut protected = Protected::default();
        protected.extend([path, &Parts::folder(path)]);
        let (content, fetched) = content::open_store(path, options.memory)?;
        let location = Some((path.into(), fetched));
        Ok(Self { content: content.into(), location, input: None, protected, budget: options.memory })
    }

    fn open_input(paths: &[PathBuf], options: &InputOptions) -> Result<Self, Error> {
        if let Some(url) = paths.iter().find(|path| spt_io::is_url(path) && Self::is_store(path)) {
            return Err(
                ReadError::invalid(spt_io::name_of(url), "a store cannot be one of several inputs").into()
            );
        }
        let scratch = Scratch { memory: options.memory, folder: options.scratch.clone() };
        let mut protected = Protected::default();
        let mut input =
            spt_formats::open(paths, &InputOptions { memory: options.memory / 2, ..options.clone() })?;
        let pyramid = input.take_pyramid();
        let input = Arc::new(input);
        let lists = paths.iter().filter_map(|path| path.to_str()?.strip_prefix('@'));
        protected.extend(input.files().iter().map(PathBuf::as_path).chain(lists.map(Path::new)));
        let description = InputDescription {
            format: input.format(),
            notes: input.notes().into(),
            variable: input.variable().map(Into::into),
            variables: input.variables().into(),
            file_axes: input.file_axes().into(),
            input: input.clone(),
        };
        Ok(Self {
            content: Arc::new(Unbuilt::of_input(input, pyramid, scratch)?),
            location: None,
            input: Some(description),
            protected,
            budget: options.memory,
        })
    }

    /// Whether `location` is named as a store is, or is a local file that starts as one.
    pub fn is_store(location: &Path) -> bool {
        content::is_store(location)
    }

    /// Of the `memory` for drawing what is at `location`, the part to open it with. The rest is the renderer's.
    pub fn memory_to_draw(location: &Path, memory: u64) -> u64 {
        match content::is_tree(location) {
            true if spt_io::is_url(location) => (memory / 4).min(768 << 20),
            true => (memory / 8).min(256 << 20),
            false => memory * 2 / 5,
        }
    }

    /// Any source as a volume.
    ///
    /// # Errors
    /// If its description is not valid.
    pub fn from_source(source: impl Source + 'static) -> Result<Self, Error> {
        let InputOptions { memory, scratch, .. } = InputOptions::default();
        let content = Arc::new(Unbuilt::of_source(Box::new(source), Scratch { memory, folder: scratch })?);
        Ok(Self { content, location: None, input: None, protected: Protected::default(), budget: memory })
    }

    /// A `source` that reads this volume as a volume, which protects the same files and holds about `memory` bytes.
    ///
    /// # Errors
    /// If its description is not valid.
    pub fn derived(&self, source: impl Source + 'static, memory: u64) -> Result<Self, Error> {
        let scratch = Scratch { memory, folder: InputOptions::default().scratch };
        Ok(Self {
            content: Arc::new(Unbuilt::of_source(Box::new(source), scratch)?),
            location: None,
            ..self.clone()
        })
    }

    /// An array (t, z, y, x) as a volume. [`ArraySource`] takes other shapes, and coordinates.
    ///
    /// # Errors
    /// If it is empty.
    pub fn from_array<T: Sample>(array: Array4<T>) -> Result<Self, Error> {
        Self::from_source(ArraySource::series(array)?)
    }

    /// What the volume is.
    pub fn info(&self) -> &VolumeInfo {
        self.content.info()
    }

    /// The volume as the type that holds it, such as a [`Store`](spt_store::Store), if it is one.
    pub fn downcast<T: Any>(&self) -> Option<&T> {
        (&*self.content as &dyn Any).downcast_ref()
    }

    /// The most memory that the volume holds.
    pub fn memory(&self) -> u64 {
        self.content.memory() + self.location.as_ref().map_or(0, |(_, fetched)| *fetched)
    }

    /// The [`InputOptions::memory`] that it was opened with.
    pub fn budget(&self) -> u64 {
        self.budget
    }

    /// The least such memory in which it can be read. With less, it opens, and a read is refused.
    pub fn least_memory(&self) -> u64 {
        #[cfg(feature = "tvpredict")]
        if let Some(stream) = self.downcast::<tvpredict::Stream>() {
            // A quarter is for packets, and at a URL up to half of all is for what is fetched.
            let decoding = tvpredict::Decoder::memory(stream.info()).div_ceil(3) * 4;
            let is_fetched = self.location.as_ref().is_some_and(|(_, fetched)| *fetched > 0);
            return if is_fetched { 2 * decoding } else { decoding };
        }
        // The reader is given half of a volume's memory.
        self.input.as_ref().map_or(0, |described| 2 * described.input.least_memory())
    }

    /// About the least memory in which a renderer draws it in a picture of `size`, beside the volume's own.
    pub fn least_memory_to_draw(&self, [width, height]: [usize; 2]) -> u64 {
        /// A pixel of the picture and of its rays between passes.
        const PIXEL_BYTES: u64 = 40;
        /// A leaf in the plan of a frame, with room to grow.
        const LEAF_BYTES: u64 = 2048;
        let bricks = self.bricks();
        let root = bricks.node(0, TimeSpan::step(0), bricks.octree().root());
        let has_levels = root.is_ok_and(|root| root.spatial.is_finite());
        let leaves =
            if has_levels { 0 } else { bricks.octree().ordinals(0).len() * self.info().channels.len() };
        // Larger pictures are drawn in bands.
        let pixels = width.saturating_mul(height).min(1 << 22);
        (12 << 20) + pixels as u64 * PIXEL_BYTES + leaves as u64 * LEAF_BYTES
    }

    /// How it is built, if the volume is a store.
    ///
    /// # Errors
    /// If the size of one of its parts cannot be found out.
    pub fn describe_store(&self) -> Result<Option<StoreDescription>, Error> {
        self.content.describe()
    }

    /// Reads and checks all of a store, and says what is damaged.
    ///
    /// # Errors
    /// If the volume is not a store, or `progress` breaks.
    pub fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error> {
        self.content.verify(progress)
    }

    /// The same store with the steps that have been appended since it was opened, if there are any.
    ///
    /// # Errors
    /// If it can no longer be opened.
    pub fn extended(&self) -> Result<Option<Self>, Error> {
        let Some((location, _)) = &self.location else { return Ok(None) };
        Ok(self.content.extended(location)?.map(|content| Self { content: content.into(), ..self.clone() }))
    }

    /// How the files were understood, if the volume is a user's files.
    pub fn input(&self) -> Option<&InputDescription> {
        self.input.as_ref()
    }

    /// The files that the volume reads, which no output may replace.
    pub fn protected(&self) -> &Protected {
        &self.protected
    }

    /// Keeps outputs from replacing `files` too, such as one that its coordinates were read from.
    pub fn protect(&mut self, files: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.protected.extend(files);
    }

    /// The volume as a renderer takes it.
    pub fn bricks(&self) -> Arc<dyn BrickSource> {
        self.content.bricks()
    }

    /// Lends `work` the stored samples, within the `tolerance` of each channel if the volume is a store.
    pub fn with_source<R>(
        &self,
        tolerance: impl FnMut(usize) -> Tolerance,
        work: impl FnOnce(&dyn Source) -> R,
    ) -> R {
        let tolerances: Vec<_> = (0..self.info().channels.len()).map(tolerance).collect();
        let (mut work, mut result) = (Some(work), None);
        self.content.lend(&tolerances, &mut |source| result = work.take().map(|work| work(source)));
        result.expect("the source is lent once")
    }

    /// The statistics of every voxel of each channel. A store has them; anything else is read through once.
    ///
    /// # Errors
    /// If the volume cannot be read, or `progress` breaks.
    pub fn statistics(&self, progress: Progress<'_>) -> Result<Vec<Statistics>, Error> {
        self.content.statistics(progress)
    }

    /// A `bound` for each channel in physical units. Of an unbuilt input, a percentage is of a fixed sample's range.
    ///
    /// # Errors
    /// If that sample cannot be read.
    pub fn resolve(&self, bound: Bound) -> Result<Vec<f64>, Error> {
        let resolve = |channel| match bound {
            Bound::Absolute(error) => Ok(error),
            Bound::Percent(_) => Ok(bound.resolve(self.bricks().statistics(channel)?.range())),
        };
        (0..self.info().channels.len()).map(resolve).collect()
    }

    /// A renderer on a hardware GPU if there is one, else on the CPU.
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
