//! Adding steps to a store that others may be reading.

use crate::build::{conclude, identity};
use crate::builder::Builder;
use crate::{BuildError, BuildOptions, BuildReport};
use ndarray::{ArrayView3, ArrayView4, Axis};
use spt_core::{
    ArraySource, Coordinates, Progress, ReadError, Sample, Source, SourceExt, Tolerance, VolumeInfo, Voxels,
    no_progress, with_sample_type,
};
use spt_io::{Container, ContainerWriter, Draft, FileBytes, Retiled, Scratch};
use spt_store::layout::{FORMAT, Manifest};
use std::collections::HashSet;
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
        let create = || {
            let mut builder =
                Builder::create(draft.writer(None)?, (info, bounds), options, options.scratch_for(path))?;
            builder.commit().map(|()| builder)
        };
        let created = create();
        let builder = conclude(draft, created, false)?;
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
        self.check_layout(source.info())?;
        let mut source = source.describe(|info| {
            *info = self.info().crop(0..0, info.region());
            info.steps = 1;
            info.time.coordinates = time.map_or(Coordinates::Index, |time| Coordinates::Listed(vec![time]));
            info.channels.iter_mut().for_each(|channel| channel.max_error = 0.0);
        })?;
        self.append(&mut source, &no_progress).map(drop)
    }

    /// Adds the steps of `source` that the store does not hold yet. Progress is in bytes.
    ///
    /// A step is held if the store has one with its [fingerprint](Source::step_fingerprint), or has the time
    /// stamp and the voxels of one in the store. Steps without listed time stamps follow on from the store's.
    ///
    /// # Errors
    /// [`BuildError::Mismatch`] for another grid, type, packing or time unit, for a time stamp that the store has
    /// with other voxels, and for one before the store's last.
    pub fn append(
        &mut self,
        source: &mut dyn Source,
        progress: Progress<'_>,
    ) -> Result<BuildReport, BuildError> {
        let info = source.info().clone();
        info.validate().map_err(BuildError::Options)?;
        self.check_layout(&info)?;
        self.check_meaning(&info)?;
        let mut new: Vec<usize> = (0..info.steps).collect();
        if source.step_fingerprint(0).is_some() {
            let held: HashSet<u128> = self.builder.step_rows()?.iter().map(|row| row.input.get()).collect();
            new.retain(|&step| !source.step_fingerprint(step).is_some_and(|print| held.contains(&print)));
        }
        // Even spacing from 0 is all that formats such as NIfTI can say, wherever in a run a file lies.
        let is_stamped =
            !matches!(info.time.coordinates, Coordinates::Index | Coordinates::Even { origin: 0.0, .. });
        if is_stamped {
            new = self.without_known_times(source, new)?;
        }
        let mut report =
            BuildReport { added: new.len(), already_held: info.steps - new.len(), ..Default::default() };
        for run in new.chunk_by(|a, b| a + 1 == *b) {
            let (own, steps) = (self.info().time.coordinates.clone(), self.info().steps);
            let time_of = |step: usize| match &own {
                _ if is_stamped => info.time.coordinates.at(step),
                Coordinates::Listed(times) => next_time(times, step - run[0], &info.time.coordinates),
                regular => regular.at(steps + step - run[0]),
            };
            let added = self.builder.add(source, run[0]..run[0] + run.len(), &time_of, progress)?;
            report.scratch_bytes = report.scratch_bytes.max(added.scratch_bytes);
        }
        Ok(BuildReport { store_bytes: self.builder.total_size()?, ..report })
    }

    /// Those `steps` of `source` that come after the store's last, once the others are found to be in it.
    fn without_known_times(
        &mut self,
        source: &mut dyn Source,
        steps: Vec<usize>,
    ) -> Result<Vec<usize>, BuildError> {
        let (own, new) = (self.info().time.coordinates.clone(), source.info().time.coordinates.clone());
        let Some(end) = self.info().steps.checked_sub(1) else { return Ok(steps) };
        let (later, known): (Vec<_>, Vec<_>) =
            steps.into_iter().partition(|&step| new.at(step) > own.at(end));
        for (step, time) in known.into_iter().map(|step| (step, new.at(step))) {
            let Some(stored) = (0..=end).rfind(|&step| own.at(step) == time) else {
                return Err(self.mismatch(format!("time {time} is before the store's last, {}", own.at(end))));
            };
            if !self.holds(stored, source, step)? {
                return Err(
                    self.mismatch(format!("step {stored} already has time {time}, with other voxels"))
                );
            }
        }
        Ok(later)
    }

    fn check_layout(&self, new: &VolumeInfo) -> Result<(), BuildError> {
        let describe = |VolumeInfo { shape: [z, y, x], sample_type, channels, .. }: &VolumeInfo| {
            format!("{x} x {y} x {z} {sample_type} in {} channel(s)", channels.len())
        };
        let (own, new) = (describe(self.info()), describe(new));
        if own == new {
            Ok(())
        } else {
            Err(self.mismatch(format!("the store is {own}, and the new steps are {new}")))
        }
    }

    /// Checks that the same samples stand for the same values, places and times.
    fn check_meaning(&self, new: &VolumeInfo) -> Result<(), BuildError> {
        let (own, bounds) = (self.info(), &self.builder.manifest.bounds);
        let channels = || own.channels.iter().zip(&new.channels);
        let same_places = |a: usize| {
            let (own, new) = (&own.axes[a], &new.axes[a]);
            own.points_down == new.points_down
                && (0..self.info().shape[a]).all(|i| own.coordinates.at(i) == new.coordinates.at(i))
        };
        let aspects = [
            (
                channels().all(|(a, b)| (a.scale, a.offset, a.fill) == (b.scale, b.offset, b.fill)),
                "scale, offset or fill value",
            ),
            (channels().all(|(a, b)| a.units == b.units), "unit"),
            (
                channels().zip(bounds).all(|((a, b), bound)| b.max_error + bound <= a.max_error),
                "loss already",
            ),
            ((0..3).all(same_places) && own.affine == new.affine, "spacing or position"),
            (
                (&own.time.units, &own.time.calendar) == (&new.time.units, &new.time.calendar),
                "time unit or calendar",
            ),
        ];
        match aspects.into_iter().find(|(same, _)| !same) {
            Some((_, aspect)) => Err(self.mismatch(format!("the new steps have another {aspect}"))),
            None => Ok(()),
        }
    }

    /// Whether the store's step `stored` is `step` of `source`, to within the store's bound.
    fn holds(&mut self, stored: usize, source: &mut dyn Source, step: usize) -> Result<bool, BuildError> {
        let share = self.scratch.with_memory(self.scratch.memory.saturating_sub(source.working_memory()) / 5);
        let (info, bounds) = (self.info().clone(), self.builder.manifest.bounds.clone());
        let limit = share.memory.min(16 << 20) as usize / 2 / info.sample_type.size();
        let slices = (limit / (info.shape[1] * info.shape[2])).max(1);
        let mut own =
            Retiled::new(self.builder.store(share.memory)?.reader(Tolerance::EXACT), slices, share.clone());
        let mut new = Retiled::new(source, slices, share);
        let [mut a, mut b] = [0; 2].map(|_| Voxels::zeros(info.sample_type, [0; 3]));
        let mut same = |index: usize, run| -> Result<bool, ReadError> {
            own.read_into(stored, index, run, &mut a)?;
            new.read_into(step, index, run, &mut b)?;
            let (channel, bound) = (&info.channels[index], bounds[index] / info.channels[index].scale.abs());
            Ok(
                with_sample_type!(info.sample_type, T => a.view::<T>().iter().zip(b.view::<T>()).all(|(a, b)| {
                    let (x, y) = (a.unmasked(channel.fill_as()), b.unmasked(channel.fill_as()));
                    if x.is_finite() && y.is_finite() { a.distance(*b) <= bound } else { x.total_cmp(&y).is_eq() || (x.is_nan() && y.is_nan()) }
                })),
            )
        };
        for (index, run) in
            (0..info.channels.len()).flat_map(|index| info.region().runs(limit).map(move |run| (index, run)))
        {
            if !same(index, run)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The time `ahead` steps after the one that follows `times`, at the spacing of `new` or else of the last two.
fn next_time(times: &[f64], ahead: usize, new: &Coordinates) -> f64 {
    let own_spacing = if let [.., before, last] = times { last - before } else { 1.0 };
    let spacing = new.spacing().unwrap_or(own_spacing);
    times.last().map_or(0.0, |last| last + spacing) + ahead as f64 * spacing
}
