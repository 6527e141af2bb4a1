//! The ways to make a [`Volume`].

use crate::content::{self, Unbuilt};
use crate::describe::InputDescription;
use crate::memory::{DEFAULT_BUDGET, MemoryPlan, Reader};
use crate::{DataSet, Error, Volume};
use ndarray::Array4;
use spt_core::{Access, ArraySource, ReadError, Sample, Source, SourceExt};
use spt_formats::{Input, InputOptions};
use spt_io::{Parts, Scratch, is_url, name_of};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Headers and lists of files take some memory, however small the budget.
const LEAST_TO_OPEN_FILES: u64 = 8 << 20;

impl Volume {
    /// Opens a store by its path or URL, or a file, folder, `@list` or pattern of any format that is read, with a
    /// budget of 1 GiB.
    ///
    /// # Errors
    /// As [`Volume::open_with`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_within(path, DEFAULT_BUDGET)
    }

    /// As [`Volume::open`], with a [budget](Volume::budget) of `memory` bytes.
    ///
    /// # Errors
    /// As [`Volume::open_with`].
    pub fn open_within(path: impl AsRef<Path>, memory: u64) -> Result<Self, Error> {
        Self::open_with(&[path.as_ref().into()], &InputOptions { memory, ..Default::default() })
    }

    /// Opens one store, or the files of one input, with a [budget](Volume::budget) of [`InputOptions::memory`].
    ///
    /// # Errors
    /// If they cannot be read or are ambiguous, or if the options describe an input and the path is a store.
    pub fn open_with(paths: &[PathBuf], options: &InputOptions) -> Result<Self, Error> {
        Self::open_data_set(paths, options, &DataSet::default())
    }

    /// Opens one store as it is, or one variable of an input.
    pub(crate) fn open_plain(paths: &[PathBuf], options: &InputOptions) -> Result<Self, Error> {
        match paths {
            [path] if Self::is_store(path) => Self::open_store(path, options),
            // A URL need not be named after what it serves.
            [url] if is_url(url) => Self::open_files(paths, options).or_else(|error| match error {
                Error::Read(ReadError::Invalid { .. } | ReadError::Unsupported { .. })
                    if content::serves_store(url) =>
                {
                    Self::open_store(url, options)
                }
                _ => Err(error),
            }),
            _ => Self::open_files(paths, options),
        }
    }

    /// Whether `location` is named as a store is, or is a local file that starts as one.
    pub fn is_store(location: &Path) -> bool {
        content::is_store(location)
    }

    fn open_store(path: &Path, options: &InputOptions) -> Result<Self, Error> {
        let plain =
            InputOptions { memory: options.memory, scratch: options.scratch.clone(), ..Default::default() };
        if *options != plain {
            let cause = "a store describes itself, so it takes no input options";
            return Err(ReadError::invalid(name_of(path), cause).into());
        }
        let reader = content::reader_by_name(path);
        let mut plan = MemoryPlan { budget: options.memory, reader, has_slices: false };
        let content = plan.open_reader(|memory| content::open_store(path, reader, memory))?;
        let mut volume = Self::new(content, plan);
        volume.location = Some(path.into());
        volume.protect([path, &Parts::folder(path)]);
        Ok(volume)
    }

    fn open_files(paths: &[PathBuf], options: &InputOptions) -> Result<Self, Error> {
        if let Some(url) = paths.iter().find(|path| is_url(path) && Self::is_store(path)) {
            return Err(ReadError::invalid(name_of(url), "a store cannot be one of several inputs").into());
        }
        let mut volume = Self::from_input(&|options| spt_formats::open(paths, options), options)?;
        volume.protect(paths.iter().filter_map(|path| path.to_str()?.strip_prefix('@')));
        Ok(volume)
    }

    /// The input that `open` makes. That is given `options` with the reader's part of their memory, and may be called
    /// again with more.
    ///
    /// # Errors
    /// What `open` returns.
    pub fn from_input(
        open: &dyn Fn(&InputOptions) -> Result<Input, ReadError>,
        options: &InputOptions,
    ) -> Result<Self, Error> {
        let needing = |least: u64| {
            let mut reader = Reader::FILES;
            reader.least = least.max(LEAST_TO_OPEN_FILES);
            reader
        };
        let mut plan = MemoryPlan { budget: options.memory, reader: needing(0), has_slices: true };
        let mut input = plan.open_reader(|memory| {
            let input = open(&InputOptions { memory, ..options.clone() })?;
            // An input that is given too little holds more.
            let held = Some(input.working_memory()).filter(|&held| held > memory);
            let reader = needing(input.least_memory().max(held.unwrap_or(0)));
            Ok((input, reader))
        })?;
        if input.access() == Access::Random && input.least_memory() <= Reader::PLAIN_FILES.least {
            plan.reader = Reader::PLAIN_FILES;
            if input.working_memory() > plan.for_reader() {
                input = open(&InputOptions { memory: plan.for_reader(), ..options.clone() })?;
            }
        }
        let pyramid = input.take_pyramid();
        let input = Arc::new(input);
        let slices = Scratch { memory: plan.for_slices(), folder: options.scratch.clone() };
        let mut volume = Self::new(Arc::new(Unbuilt::new(input.clone(), pyramid, slices)?), plan);
        volume.protect(input.files());
        volume.input = Some(InputDescription::of(input));
        Ok(volume)
    }

    /// An array (t, z, y, x) as a volume. [`ArraySource`] takes other shapes, and coordinates.
    ///
    /// # Errors
    /// If it is empty.
    pub fn from_array<T: Sample>(array: Array4<T>) -> Result<Self, Error> {
        Self::from_source(ArraySource::series(array)?)
    }

    /// Any source as a volume, with a budget of 1 GiB.
    ///
    /// # Errors
    /// If its description is not valid.
    pub fn from_source(source: impl Source + 'static) -> Result<Self, Error> {
        Self::from_source_within(source, DEFAULT_BUDGET)
    }

    /// As [`Volume::from_source`], with a [budget](Volume::budget) of `memory` bytes.
    ///
    /// # Errors
    /// If its description is not valid.
    pub fn from_source_within(source: impl Source + 'static, memory: u64) -> Result<Self, Error> {
        let reader = Reader::fixed(source.working_memory());
        Self::unbuilt(Arc::new(source), MemoryPlan { budget: memory, reader, has_slices: true })
    }

    /// A `source` that reads this volume, as a volume that shares its budget and protects the same files.
    ///
    /// # Errors
    /// If its description is not valid.
    pub fn derived(&self, source: impl Source + 'static) -> Result<Self, Error> {
        let mut derived = Self::unbuilt(Arc::new(source), MemoryPlan { has_slices: true, ..self.plan })?;
        derived.protected = self.protected.clone();
        Ok(derived)
    }

    fn unbuilt(source: Arc<dyn Source>, plan: MemoryPlan) -> Result<Self, Error> {
        let slices = Scratch { memory: plan.for_slices(), folder: std::env::temp_dir() };
        Ok(Self::new(Arc::new(Unbuilt::new(source, None, slices)?), plan))
    }
}
