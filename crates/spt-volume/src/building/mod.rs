//! Building a volume into any of the three kinds of store.

mod appender;
mod formats;
mod loss;
mod options;
mod unfinished;

pub use appender::Appender;
pub use loss::ChannelLoss;
pub use options::{BuildOptions, StoreKind, Task};
/// ```
/// use spt_volume::{BuildOptions, Volume, demo::Waves, no_progress};
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("waves.spt");
/// let report = Volume::from_source(Waves::new(3, [16; 3]))?.build(&path, &BuildOptions::default(), &no_progress)?;
/// assert_eq!(report.added, 3);
/// assert_eq!(report.store_bytes, path.metadata()?.len());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[doc(inline)]
pub use spt_io::building::BuildReport;

use crate::{Error, Selected, Volume};
use ooc_build::SptWriter;
use options::not_taken;
use spt_core::{Progress, Source, SourceExt};
use spt_io::appending::name_of_step;
use spt_io::building::{self, PartWriter, StepWriter, least_memory};
use spt_io::{BuildError, Draft, Parts};
use std::path::Path;

impl Volume {
    /// Builds the volume into the kind of store that `output` is named as. Progress is in bytes, and runs again for each
    /// pass that the bound needs; that of a merge is in its parts or layers.
    ///
    /// The store grows as `OUTPUT.partial`, and takes its name once it is whole. If the volume is files, the same call
    /// resumes an unfinished build and finds a finished one done.
    ///
    /// ```
    /// use spt_volume::{Bound, BuildOptions, Volume, no_progress};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ramp = ndarray::Array4::from_shape_fn((2, 8, 8, 8), |(t, z, y, x)| (t + z + y + x) as f32);
    /// let mut options = BuildOptions::default();
    /// options.max_error = Some(Bound::Percent(1.0));
    /// let report = Volume::from_array(ramp)?.build(folder.path().join("ramp.spt"), &options, &no_progress)?;
    /// assert_eq!(report.added, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the options do not fit, `output` is an input or may not be replaced, or the build fails. What an existing
    /// output held is then as it was. [`Error::Unfinished`] ends an append that has added only the whole steps.
    pub fn build(
        &self,
        output: impl AsRef<Path>,
        options: &BuildOptions,
        progress: Progress<'_>,
    ) -> Result<BuildReport, Error> {
        let output = output.as_ref();
        let kind = options.check(output)?;
        [output, &Draft::name(output), &Parts::folder(output)]
            .iter()
            .try_for_each(|path| self.protected().check(path))?;
        self.check_not_averaged(&options.selection)?;
        if let Some(at_its_levels) = self.at_levels_of(output, options)? {
            return at_its_levels.build(output, options, progress);
        }
        if options.memory.is_none() {
            // The volume's own share grows with its budget, so only it can say what total would serve.
            self.memory_for(
                || format!("building {}", output.display()),
                self.least_memory_to_build(kind, options),
            )?;
        }
        let build = |source: &dyn Source| {
            Build { source, output, options, memory: self.budget(), progress }.run(kind)
        };

        let mut source = Selected::new(self.source(&[]), &options.selection)?.of_store(self.main_store());
        let steps = source.info().steps;
        let may_be_growing = options.task == Task::Append && self.input().is_some() && !options.finished;
        let spare = self.budget().saturating_sub(source.working_memory());
        let whole = if may_be_growing { unfinished::whole_steps(&source, output, spare)? } else { steps };
        if whole == steps {
            return build(&source);
        }
        let step = name_of_step(&source, whole);
        if whole > 0 {
            source.truncate(whole);
            build(&source)?;
        }
        Err(Error::Unfinished { step })
    }

    /// The least memory in which [`Volume::build`] works, beside the volume's own. It is 0 if the options do not fit
    /// the volume, since no memory would help.
    pub fn least_memory_to_build(&self, kind: StoreKind, options: &BuildOptions) -> u64 {
        let info = self.info();
        let mut layout = info.crop(0..info.steps.min(1), info.region());
        if let Some(region) = options.selection.region.map(|region| region.intersection(&info.region())) {
            layout = layout.crop(0..layout.steps, region);
        }
        if let Some(channels) = &options.selection.channels {
            let typed =
                |&index: &usize| Some((info.channels.get(index)?.clone(), info.sample_type_of(index)));
            layout.set_channels(channels.iter().filter_map(typed));
        }
        let least = match kind {
            StoreKind::Spt => least_memory::<SptWriter>(&options.spt_recipe(), &layout),
            #[cfg(feature = "tvpredict")]
            StoreKind::Tvp => least_memory::<tvpredict::TvpWriter>(&options.tvp_recipe(), &layout),
            #[cfg(feature = "wavetree")]
            StoreKind::Wvt => {
                least_memory::<wavetree::WvtWriter>(&options.wvt_recipe(layout.sample_type), &layout)
            }
            #[allow(unreachable_patterns, reason = "a format's feature may be off")]
            _ => Ok(0),
        };
        least.unwrap_or(0)
    }
}

/// One call of the build driver.
struct Build<'a> {
    source: &'a dyn Source,
    output: &'a Path,
    options: &'a BuildOptions,
    /// For options that name none.
    memory: u64,
    progress: Progress<'a>,
}

impl Build<'_> {
    fn run(&self, kind: StoreKind) -> Result<BuildReport, Error> {
        let options = self.options;
        Ok(match (kind, options.task) {
            (StoreKind::Spt, Task::Append) => self.build_or_append::<SptWriter>(options.spt_recipe()),
            (StoreKind::Spt, _) => self.build_or_merge::<SptWriter>(options.spt_recipe()),
            #[cfg(feature = "tvpredict")]
            (StoreKind::Tvp, _) => self.build_or_append::<tvpredict::TvpWriter>(options.tvp_recipe()),
            #[cfg(feature = "wavetree")]
            (StoreKind::Wvt, _) => {
                self.build_or_merge::<wavetree::WvtWriter>(options.wvt_recipe(self.source.info().sample_type))
            }
            #[allow(unreachable_patterns, reason = "a format's feature may be off")]
            _ => return Err(not_taken(self.output, kind)),
        }?)
    }

    /// Adds to the output if that is the task and it is there to add to, and else builds it whole.
    fn build_or_append<W: StepWriter>(&self, recipe: W::Recipe) -> Result<BuildReport, BuildError> {
        let Self { source, output, progress, .. } = *self;
        let options = &self.options.with_recipe(recipe, Some(self.memory));
        if self.options.task == Task::Append && !options.replace && output.symlink_metadata().is_ok() {
            building::Appender::<W>::open(output, options)?.append(source, progress)
        } else {
            building::build::<W>(source, output, options, progress)
        }
    }

    /// Builds the whole output or a part of it, or merges the parts.
    fn build_or_merge<W: PartWriter>(&self, recipe: W::Recipe) -> Result<BuildReport, BuildError> {
        let Self { source, output, progress, .. } = *self;
        let options = &self.options.with_recipe(recipe, Some(self.memory));
        match self.options.task {
            Task::Whole | Task::Append => building::build::<W>(source, output, options, progress),
            Task::Part(part) => building::build_part::<W>(source, output, part, options, progress),
            Task::Merge(count) => building::merge_parts::<W>(source, output, count, options, progress),
        }
    }
}
