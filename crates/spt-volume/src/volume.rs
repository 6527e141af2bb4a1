//! A store, a user's files or an array, behind one type.

use crate::{BackendChoice, Error, Protected, Selected, Selection, open_backend};
use ndarray::Array4;
use ooc_build::{Appender, Bound, BuildOptions, BuildReport};
use spt_core::{
    ArraySource, BrickSource, DEFAULT_BRICK_CELLS, Progress, ReadError, Sample, Source, SourceBricks,
    Statistics, Tolerance, VolumeInfo,
};
use spt_formats::{InputOptions, VariableSummary};
use spt_io::{Container, FileBytes, Retiled, Scratch};
use spt_render::{RenderOptions, Renderer};
use spt_store::Store;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How a user's files were understood.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputDescription {
    /// The name of the format.
    pub format: &'static str,
    /// Every file that is read.
    pub files: Vec<PathBuf>,
    /// Warnings, and what had to be assumed.
    pub notes: Vec<String>,
    /// The variable that is read, in a format that has names.
    pub variable: Option<String>,
    /// The variables that the file offers.
    pub variables: Vec<VariableSummary>,
    /// What the axes of one file were taken for, slowest first.
    pub file_axes: String,
}

enum Content {
    Built(Store),
    Unbuilt(Arc<SourceBricks<Retiled<Box<dyn Source>>>>),
}

/// A volume that can be built, rendered and exported: a store, a user's files, or any [`Source`].
pub struct Volume {
    content: Content,
    /// The bricks of an input that has levels of detail of its own.
    with_pyramid: Option<Arc<dyn BrickSource>>,
    input: Option<InputDescription>,
    protected: Protected,
    scratch: Scratch,
}

impl Volume {
    /// Opens a store, or a file, folder, `@list` or pattern of any format that is read, with the default options.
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
        let scratch = Scratch { memory: options.memory, folder: options.scratch.clone() };
        let mut protected = Protected::default();
        if let [path] = paths
            && Self::is_store(path)
        {
            if *options
                != (InputOptions {
                    memory: scratch.memory,
                    scratch: scratch.folder.clone(),
                    ..Default::default()
                })
            {
                return Err(ReadError::invalid(
                    path.display(),
                    "a store describes itself, so it takes no input options",
                )
                .into());
            }
            protected.extend([path]);
            return Ok(Self {
                content: Content::Built(Store::open(path, options.memory)?),
                with_pyramid: None,
                input: None,
                protected,
                scratch,
            });
        }
        let mut input =
            spt_formats::open(paths, &InputOptions { memory: options.memory / 2, ..options.clone() })?;
        let lists = paths.iter().filter_map(|path| path.to_str()?.strip_prefix('@'));
        protected.extend(input.files().iter().map(PathBuf::as_path).chain(lists.map(Path::new)));
        let description = InputDescription {
            format: input.format(),
            files: input.files().into(),
            notes: input.notes().into(),
            variable: input.variable().map(Into::into),
            variables: input.variables().into(),
            file_axes: input.file_axes().into(),
        };
        let pyramid = input.take_pyramid();
        let mut volume =
            Self { input: Some(description), protected, ..Self::unbuilt(Box::new(input), scratch)? };
        let leaves = volume.bricks();
        volume.with_pyramid = pyramid.map(|pyramid| Arc::new(pyramid.over(leaves, options.memory / 4)) as _);
        Ok(volume)
    }

    /// Whether `path` is named or starts as a store is.
    pub fn is_store(path: &Path) -> bool {
        let starts_as_one =
            || path.is_file() && FileBytes::open(path).is_ok_and(|file| Container::kind_of(&file).is_some());
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("spt")) || starts_as_one()
    }

    /// Any source as a volume.
    ///
    /// # Errors
    /// If its description is not valid.
    pub fn from_source(source: impl Source + 'static) -> Result<Self, Error> {
        let InputOptions { memory, scratch, .. } = InputOptions::default();
        Self::unbuilt(Box::new(source), Scratch { memory, folder: scratch })
    }

    /// An array (t, z, y, x) as a volume. [`ArraySource`] takes other shapes, and coordinates.
    ///
    /// # Errors
    /// If it is empty.
    pub fn from_array<T: Sample>(array: Array4<T>) -> Result<Self, Error> {
        Self::from_source(ArraySource::series(array)?)
    }

    fn unbuilt(source: Box<dyn Source>, scratch: Scratch) -> Result<Self, Error> {
        let quarter = scratch.with_memory(scratch.memory / 4);
        let source = Retiled::new(source, DEFAULT_BRICK_CELLS + 1, quarter.clone());
        let content = Content::Unbuilt(Arc::new(SourceBricks::new(source, quarter.memory)?));
        Ok(Self { content, with_pyramid: None, input: None, protected: Protected::default(), scratch })
    }

    /// What the volume is.
    pub fn info(&self) -> &VolumeInfo {
        match &self.content {
            Content::Built(store) => store.info(),
            Content::Unbuilt(bricks) => bricks.info(),
        }
    }

    /// The store, if the volume is one.
    pub fn store(&self) -> Option<&Store> {
        if let Content::Built(store) = &self.content { Some(store) } else { None }
    }

    /// How the files were understood, if the volume is a user's files.
    pub fn input(&self) -> Option<&InputDescription> {
        self.input.as_ref()
    }

    /// The files that the volume reads, which no output may replace.
    pub fn protected(&self) -> &Protected {
        &self.protected
    }

    /// The volume as a renderer takes it.
    pub fn bricks(&self) -> Arc<dyn BrickSource> {
        match &self.content {
            Content::Built(store) => Arc::new(store.clone()),
            Content::Unbuilt(bricks) => self.with_pyramid.clone().unwrap_or_else(|| bricks.clone()),
        }
    }

    /// Lends `work` the stored samples, within the `tolerance` of each channel if the volume is a store.
    pub fn with_source<R>(
        &self,
        tolerance: impl FnMut(usize) -> Tolerance,
        work: impl FnOnce(&mut dyn Source) -> R,
    ) -> R {
        match &self.content {
            Content::Built(store) => work(&mut store.reader_by_channel(tolerance)),
            Content::Unbuilt(bricks) => work(bricks.source().inner()),
        }
    }

    /// The statistics of every voxel of each channel. A store has them; anything else is read through once.
    ///
    /// # Errors
    /// If the volume cannot be read, or `progress` breaks.
    pub fn statistics(&self, progress: Progress<'_>) -> Result<Vec<Statistics>, Error> {
        Ok(match &self.content {
            Content::Built(store) => {
                (0..store.info().channels.len()).map(|channel| store.statistics(channel)).collect()
            }
            Content::Unbuilt(bricks) => ooc_build::scan(bricks.source().inner(), &self.scratch, progress),
        }?)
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

    /// A renderer on a hardware GPU if there is one, else on the CPU. [`open_backend`] gives the choice.
    ///
    /// # Errors
    /// If the options do not fit the volume.
    pub fn renderer(&self, options: RenderOptions) -> Result<Renderer<'static>, Error> {
        Ok(Renderer::new(self.bricks(), open_backend(BackendChoice::Automatic, None)?, options)?)
    }

    /// Builds the whole volume into a store, as [`ooc_build::build`] does.
    ///
    /// # Errors
    /// As [`Volume::build_part`].
    pub fn build(
        &self,
        output: impl AsRef<Path>,
        options: &BuildOptions,
        progress: Progress<'_>,
    ) -> Result<BuildReport, Error> {
        self.build_part(&Selection::default(), output, options, progress)
    }

    /// Builds a `selection` of the volume into a store.
    ///
    /// # Errors
    /// If `output` is an input, or the build fails. An existing output is then as it was.
    pub fn build_part(
        &self,
        selection: &Selection,
        output: impl AsRef<Path>,
        options: &BuildOptions,
        progress: Progress<'_>,
    ) -> Result<BuildReport, Error> {
        let output = output.as_ref();
        [output, &ooc_build::partial_name(output)].iter().try_for_each(|path| self.protected.check(path))?;
        self.with_source(
            |_| Tolerance::EXACT,
            |source| Ok(ooc_build::build(&mut Selected::new(source, selection)?, output, options, progress)?),
        )
    }

    /// Adds the steps of `selection` that the store at `output` does not hold yet, or builds it if it is absent.
    ///
    /// # Errors
    /// If `output` is an input, or as [`Appender::append`].
    pub fn append(
        &self,
        selection: &Selection,
        output: impl AsRef<Path>,
        options: &BuildOptions,
        progress: Progress<'_>,
    ) -> Result<BuildReport, Error> {
        let output = output.as_ref();
        if options.replace || output.symlink_metadata().is_err() {
            return self.build_part(selection, output, options, progress);
        }
        self.protected.check(output)?;
        let append = |source: &mut dyn Source| {
            Ok(Appender::open(output, options)?.append(&mut Selected::new(source, selection)?, progress)?)
        };
        self.with_source(|_| Tolerance::EXACT, append)
    }
}
