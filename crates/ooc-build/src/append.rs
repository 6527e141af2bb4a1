//! Adding steps to a store that others may be reading.

use crate::build::identity;
use crate::builder::Builder;
use crate::{BuildError, BuildOptions, BuildReport};
use ndarray::{ArrayView3, ArrayView4, Axis};
use spt_core::{
    ArraySource, Coordinates, Progress, Sample, Source, SourceExt, Tolerance, VolumeInfo, no_progress,
};
use spt_io::appending::{self, AppendError, Existing};
use spt_io::{Container, ContainerWriter, Draft, FileBytes, Scratch};
use spt_store::layout::{FORMAT, Manifest};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The only writer of a store. Each call commits, so a reader that opens the store sees whole steps only.
///
/// The steps have the values and the guarantees that one build of them all would give.
pub struct Appender {
    builder: Builder,
    path: PathBuf,
    scratch: Scratch,
}

impl Appender {
    /// Starts a store of no steps at `path`, for steps that `info` describes.
    ///
    /// # Errors
    /// If `path` exists and [`BuildOptions::replace`] is off, or the bound is a percentage of no given range.
    pub fn create(path: &Path, info: &VolumeInfo, options: &BuildOptions) -> Result<Self, BuildError> {
        if options.needs_scan() {
            return Err(BuildError::Options("steps that are still to come have no range to take a percentage of: give one, or an absolute max error".into()));
        }
        if path.is_dir() || (!options.replace && path.symlink_metadata().is_ok()) {
            return Err(BuildError::Exists { path: path.into() });
        }
        let bounds = vec![options.bound(None)?; info.channels.len()];
        let draft = Draft::open(path, FORMAT, identity(info, None, options))?;
        let builder = draft.complete(false, |draft| {
            let mut builder =
                Builder::create(draft.writer(None)?, (info, bounds), options, options.scratch_for(path))?;
            builder.commit().map(|()| builder)
        })?;
        Ok(Self { builder, path: path.into(), scratch: options.scratch_for(path) })
    }

    /// Opens the store at `path`. A percentage with no range stands for the bound that the store already has.
    ///
    /// # Errors
    /// If it is not a store, has another writer, or was built with other settings than `options` names.
    pub fn open(path: &Path, options: &BuildOptions) -> Result<Self, BuildError> {
        // Locking would create a file that is not there.
        FileBytes::open(path)?;
        let file = Arc::new(FileBytes::lock(path)?);
        let container = Container::open(file.clone(), FORMAT)?;
        let content = Manifest::read(&container)?;
        let builder = Builder::new(
            ContainerWriter::resume(file, &container)?,
            content,
            options,
            options.scratch_for(path),
        );
        let appender = Self { builder, path: path.into(), scratch: options.scratch_for(path) };
        let manifest = &appender.builder.manifest;
        let same_bound = match options.max_error {
            None => true,
            Some(percent) if options.needs_scan() => {
                manifest.percent.map(crate::Bound::Percent) == Some(percent)
            }
            Some(_) => {
                manifest.bounds.iter().all(|&bound| options.bound(None).is_ok_and(|asked| asked == bound))
            }
        };
        let settings = [
            (same_bound, format!("a max error of {}", manifest.bounds[0])),
            (
                options.metric.is_none_or(|metric| metric == manifest.metric),
                format!("the {:?} metric", manifest.metric).to_lowercase(),
            ),
            (
                options.brick_cells.is_none_or(|cells| cells == manifest.brick_cells),
                format!("bricks of {} cells", manifest.brick_cells),
            ),
        ];
        match settings.into_iter().find(|(same, _)| !same) {
            Some((_, own)) => Err(appender.mismatch(format!("the store was built with {own}"))),
            None => Ok(appender),
        }
    }

    /// The store as it is now.
    pub fn info(&self) -> &VolumeInfo {
        &self.builder.manifest.info
    }

    fn mismatch(&self, cause: String) -> BuildError {
        BuildError::Mismatch { path: self.path.clone(), cause }
    }

    /// Adds one step (z, y, x) to a store of one channel, at `time` or else where the store's steps lead.
    ///
    /// # Errors
    /// As [`Appender::append`].
    pub fn push<T: Sample>(&mut self, step: ArrayView3<'_, T>, time: Option<f64>) -> Result<(), BuildError> {
        self.push_channels(step.insert_axis(Axis(3)), time)
    }

    /// As [`Appender::push`], for a step (z, y, x, c) of several channels.
    ///
    /// # Errors
    /// As [`Appender::append`].
    pub fn push_channels<T: Sample>(
        &mut self,
        step: ArrayView4<'_, T>,
        time: Option<f64>,
    ) -> Result<(), BuildError> {
        let source = ArraySource::channels(step.insert_axis(Axis(0)))?;
        appending::check_layout(self.info(), source.info()).map_err(|error| self.refusal(error))?;
        let source = source.describe(|info| {
            *info = self.info().crop(0..0, info.region());
            info.steps = 1;
            info.time.coordinates = time.map_or(Coordinates::Index, |time| Coordinates::Listed(vec![time]));
            info.channels.iter_mut().for_each(|channel| channel.max_error = 0.0);
        })?;
        self.append(&source, &no_progress).map(drop)
    }

    /// Adds the steps of `source` that the store does not hold yet, as [`appending::new_steps`] finds them.
    /// Progress is in bytes.
    ///
    /// # Errors
    /// [`BuildError::Mismatch`] if they do not belong with the store's.
    pub fn append(&mut self, source: &dyn Source, progress: Progress<'_>) -> Result<BuildReport, BuildError> {
        let new = self.new_steps(source)?;
        let mut report = BuildReport {
            added: new.len(),
            already_held: source.info().steps - new.len(),
            ..Default::default()
        };
        for run in new.chunk_by(|a, b| a.0 + 1 == b.0) {
            let first = run[0].0;
            let added =
                self.builder.add(source, first..first + run.len(), &|step| run[step - first].1, progress)?;
            report.scratch_bytes = report.scratch_bytes.max(added.scratch_bytes);
        }
        Ok(BuildReport { store_bytes: self.builder.total_size()?, ..report })
    }

    fn new_steps(&mut self, source: &dyn Source) -> Result<Vec<(usize, f64)>, BuildError> {
        let rows = if source.step_fingerprint(0).is_some() { self.builder.step_rows()? } else { Vec::new() };
        let memory = self.scratch.memory.saturating_sub(source.working_memory()) / 5;
        let store = Existing {
            source: &mut self.builder.store(memory)?.reader(Tolerance::EXACT),
            bounds: &self.builder.manifest.bounds,
            fingerprints: rows.iter().map(|row| row.input.get()).collect(),
            last_input: self.builder.manifest.last_input.as_ref(),
        };
        appending::new_steps(store, source, &self.scratch).map_err(|error| self.refusal(error))
    }

    fn refusal(&self, error: AppendError) -> BuildError {
        match error {
            AppendError::Read(error) => error.into(),
            AppendError::Mismatch(cause) => self.mismatch(cause),
        }
    }
}
