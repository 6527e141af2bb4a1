//! Adding steps to a store that others may be reading.

use super::driver::{check_memory, identity, with_size};
use super::options::{BuildOptions, BuildReport, Job};
use super::steps::{NewSteps, StepWriter};
use crate::appending::{self, AppendError, NewStep};
use crate::{BuildError, Container, ContainerWriter, Draft, FileBytes};
use ndarray::{ArrayView3, ArrayView4, Axis};
use spt_core::{ArraySource, Coordinates, Progress, Sample, Source, VolumeInfo, no_progress};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The only writer of a store. Each call commits, so a reader that opens the store sees whole steps only.
///
/// However the steps are divided among calls and appenders, they have the values that one build of them all gives.
pub struct Appender<W> {
    writer: W,
    path: PathBuf,
    checkpoint_bytes: u64,
    /// The time stamps that the store was created with, if they were listed.
    announced_times: Vec<f64>,
}

impl<W: StepWriter> Appender<W> {
    /// Starts a store of no steps at `path`, for steps that `info` describes.
    ///
    /// # Errors
    /// If `path` exists and [`BuildOptions::replace`] is off, or the bound depends on steps that are still to come.
    pub fn create(
        path: &Path,
        info: &VolumeInfo,
        options: &BuildOptions<W::Recipe>,
    ) -> Result<Self, BuildError> {
        if W::needs_first_pass(options) {
            let why = "the bound of steps that are still to come must be absolute, or a percentage of a given range";
            return Err(BuildError::Options(why.into()));
        }
        let identity = identity::<W>(options, info, None)?;
        let job = Job::new(path, options);
        check_memory::<W>(&job, info, 0)?;
        Draft::check_free(path, options.replace)?;
        let writer = Draft::open(path, W::FORMAT.for_volume(info), identity)?.complete(false, |draft| {
            let mut writer = W::start(draft.writer(None)?, info, None, &job)?;
            writer.commit().map(|()| writer)
        })?;
        let announced_times = match &info.time.coordinates {
            Coordinates::Listed(times) => times.clone(),
            _ => Vec::new(),
        };
        Ok(Self { writer, path: path.into(), checkpoint_bytes: job.checkpoint_bytes, announced_times })
    }

    /// Opens the store at `path`. A percentage with no range, or a PSNR, stands for the bound that it gave the store.
    ///
    /// # Errors
    /// If it is not an intact store, has another writer, or was built with other settings than `options` names.
    pub fn open(path: &Path, options: &BuildOptions<W::Recipe>) -> Result<Self, BuildError> {
        // Locking would create a file that is not there.
        FileBytes::open(path)?;
        let file = Arc::new(FileBytes::lock(path)?);
        let last = Container::open(file.clone(), W::FORMAT)?;
        let job = Job::new(path, options);
        let writer = W::resume(ContainerWriter::resume(file, &last)?, &last, &job)?;
        if let Some(own) = writer.conflict_with(options) {
            return Err(BuildError::Mismatch {
                path: path.into(),
                cause: format!("the store was built {own}"),
            });
        }
        Ok(Self {
            writer,
            path: path.into(),
            checkpoint_bytes: job.checkpoint_bytes,
            announced_times: Vec::new(),
        })
    }

    /// The store as it is now.
    pub fn info(&self) -> &VolumeInfo {
        self.writer.info()
    }

    /// Adds one step (z, y, x) to a store of one channel, at `time` or else where the store's steps lead.
    ///
    /// A step that the store already has at that `time` is skipped, so a simulation may restart from a checkpoint.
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
        let own = self.info();
        let source = ArraySource::channels(step.insert_axis(Axis(0)))?;
        appending::check_layout(own, source.info()).map_err(|error| self.refusal(error))?;

        let last_time = own.steps.checked_sub(1).map(|last| own.time.coordinates.at(last));
        let may_be_held = time.zip(last_time).is_some_and(|(time, last)| time <= last);
        let time = time.or(self.announced_times.get(own.steps).copied());
        let time = time.unwrap_or_else(|| appending::next_time(own, 0, &Coordinates::Index));
        let source = source.describe(|info| {
            *info = own.crop(0..0, info.region());
            info.steps = 1;
            info.time.coordinates = Coordinates::Listed(vec![time]);
            info.channels.iter_mut().for_each(|channel| channel.max_error = 0.0);
        })?;
        if may_be_held {
            self.append(&source, &no_progress).map(drop)
        } else {
            self.add(&source, &[NewStep { step: 0, time }], &no_progress).map(drop)
        }
    }

    /// Adds the steps of `source` that the store does not hold yet, as [`appending::new_steps`] finds them.
    /// Progress is in bytes.
    ///
    /// # Errors
    /// [`BuildError::Mismatch`] if they do not belong with the store's.
    pub fn append(&mut self, source: &dyn Source, progress: Progress<'_>) -> Result<BuildReport, BuildError> {
        let existing = self.writer.existing(source)?;
        let new = appending::new_steps(existing, source).map_err(|error| self.refusal(error))?;
        let report = self.add(source, &new, progress)?;
        with_size(report, &mut self.writer)
    }

    fn add(
        &mut self,
        source: &dyn Source,
        new: &[NewStep],
        progress: Progress<'_>,
    ) -> Result<BuildReport, BuildError> {
        let mut report = BuildReport::new(new.len(), source.info().steps - new.len());
        for run in new.chunk_by(|a, b| a.step + 1 == b.step) {
            let first = run[0].step;
            let steps = NewSteps {
                source,
                steps: first..first + run.len(),
                time_of: &|step| run[step - first].time,
                checkpoint_bytes: self.checkpoint_bytes,
                progress,
            };
            report.scratch_bytes = report.scratch_bytes.max(steps.add_to(&mut self.writer)?.scratch_bytes);
        }
        Ok(report)
    }

    fn refusal(&self, error: AppendError) -> BuildError {
        match error {
            AppendError::Read(error) => error.into(),
            AppendError::Mismatch(cause) => BuildError::Mismatch { path: self.path.clone(), cause },
        }
    }
}
