//! Building a volume into any of the three kinds of store.

mod appender;
mod formats;
mod loss;
mod options;
mod unfinished;

pub use appender::Appender;
pub use loss::ChannelLoss;
pub use options::{BuildOptions, StoreKind, Task};

use crate::{Error, Selected, Volume};
use spt_core::{Progress, Source};
use spt_io::appending::name_of_step;
use spt_io::{Draft, Parts};
use std::path::Path;

/// What a build or an append did.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BuildReport {
    /// Steps of the input that were added. Of a `.wvt`, which has one step, slices are counted.
    pub added: usize,
    /// Steps of the input that the store already held.
    pub already_held: usize,
    /// The size of the store, or of the part that was built.
    pub store_bytes: u64,
    /// The peak signal-to-noise ratio that a `.wvt` came to, in decibels. It is infinite if nothing was lost.
    pub psnr: Option<f64>,
}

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
        let build = |source: &dyn Source| match kind {
            StoreKind::Spt => build_spt(source, output, options, progress),
            #[cfg(feature = "tvpredict")]
            StoreKind::Tvp => build_tvp(source, output, options, progress),
            #[cfg(feature = "wavetree")]
            StoreKind::Wvt => build_wvt(source, output, options, progress),
            #[allow(unreachable_patterns, reason = "a format's feature may be off")]
            _ => Err(not_taken(output, kind)),
        };
        let lent = |source: &dyn Source| {
            let location = self.location.clone();
            let mut source = Selected::new(source, &options.selection)?.of_store(location);
            let may_be_growing = options.task == Task::Append && self.input().is_some() && !options.finished;
            let steps = source.info().steps;
            let whole =
                if may_be_growing { unfinished::whole_steps(&source, output, self.memory())? } else { steps };
            if whole == steps {
                return build(&mut source);
            }
            let step = name_of_step(&source, whole);
            if whole > 0 {
                source.truncate(whole);
                build(&mut source)?;
            }
            Err(Error::Unfinished { step })
        };
        lent(&*self.source(&[]))
    }

    /// The least memory in which [`Volume::build`] can start, beside the volume's own. A `.wvt` says what it needs
    /// before it reads anything, so nothing is counted for it.
    pub fn least_memory_to_build(&self, kind: StoreKind, options: &BuildOptions) -> u64 {
        let mut layout = self.info().crop(0..0, self.info().region());
        layout.shape = options.selection.region.map_or(layout.shape, |region| region.shape());
        match kind {
            StoreKind::Spt => options.for_spt().least_memory(&layout),
            #[cfg(feature = "tvpredict")]
            StoreKind::Tvp => tvpredict::Encoder::memory(&layout),
            _ => 0,
        }
    }
}

/// The failure to write steps to a `kind` of store that takes none, or whose cargo feature is off.
fn not_taken(output: &Path, kind: StoreKind) -> Error {
    let cause = match kind {
        StoreKind::Wvt if cfg!(feature = "wavetree") => "a wavelet tree holds one step, and takes no more",
        _ => "the cargo feature for this kind of store is off",
    };
    Error::Options { name: spt_io::name_of(output), cause: cause.into() }
}

fn adds_in_place(output: &Path, options: &BuildOptions) -> bool {
    options.task == Task::Append && !options.replace && output.symlink_metadata().is_ok()
}

fn build_spt(
    source: &dyn Source,
    output: &Path,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, Error> {
    let own = &options.for_spt();
    let report = match options.task {
        _ if adds_in_place(output, options) => {
            ooc_build::Appender::open(output, own)?.append(source, progress)
        }
        Task::Whole | Task::Append => ooc_build::build(source, output, own, progress),
        Task::Part(part) => ooc_build::build_part(source, output, part, own, progress),
        Task::Merge(count) => ooc_build::merge_parts(source, output, count, own, progress),
    }?;
    let ooc_build::BuildReport { added, already_held, store_bytes, .. } = report;
    Ok(BuildReport { added, already_held, store_bytes, psnr: None })
}

#[cfg(feature = "tvpredict")]
fn build_tvp(
    source: &dyn Source,
    output: &Path,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, Error> {
    let own = &options.for_tvp();
    let tvpredict::Report { added, already_held, file_bytes, .. } = match adds_in_place(output, options) {
        true => tvpredict::Writer::open(output, own)?.append(source, progress)?,
        false => tvpredict::build(source, output, own, progress)?,
    };
    Ok(BuildReport { added, already_held, store_bytes: file_bytes, psnr: None })
}

#[cfg(feature = "wavetree")]
fn build_wvt(
    source: &dyn Source,
    output: &Path,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, Error> {
    let own = &options.for_wvt(source.info().sample_type);
    let report = match options.task {
        Task::Whole => wavetree::build(source, output, own, progress),
        Task::Part(part) => wavetree::build_part(source, output, part, own, progress),
        Task::Merge(count) => wavetree::merge_parts(source, output, count, own, progress),
        Task::Append => return Err(not_taken(output, StoreKind::Wvt)),
    }?;
    Ok(BuildReport {
        added: report.slices,
        already_held: 0,
        store_bytes: report.bytes,
        psnr: Some(report.psnr),
    })
}
