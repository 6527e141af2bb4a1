//! Building a whole store or one part of it, and merging parts.

use super::options::{BuildOptions, BuildReport, Job};
use crate::{BuildError, Container, ContainerWriter, Draft, FileBytes, Format, Part, Parts};
use serde::Serialize;
use spt_core::{Budget, Progress, ReadError, Source, SourceExt, VolumeInfo};
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::Arc;

/// A store of one format that is open for writing.
pub trait StoreWriter: Sized {
    /// All that decides the store's content, apart from its input.
    type Recipe;
    /// The kind and version of its container.
    const FORMAT: Format;

    /// Checks that `recipe` fits the volume, and returns what tells this build from others of the same voxels.
    ///
    /// Its hash is in the file, so a change makes finished builds look foreign.
    fn identity(recipe: &Self::Recipe, info: &VolumeInfo) -> Result<impl Serialize, BuildError>;

    /// A budget of `memory` bytes, with the least that a build needs beside its source set aside.
    fn budget(recipe: &Self::Recipe, info: &VolumeInfo, memory: u64) -> Result<Budget, BuildError>;

    /// Whether the error bounds depend on all the voxels, as a percentage of their range does.
    fn needs_first_pass(_recipe: &Self::Recipe) -> bool {
        false
    }

    /// Reads `source` to find each channel's error bound. It is called only if a first pass is needed.
    fn first_pass(
        _source: &dyn Source,
        _job: &Job<'_, Self::Recipe>,
        _progress: Progress<'_>,
    ) -> Result<Vec<f64>, BuildError> {
        Ok(Vec::new())
    }

    /// Starts a store that has no voxels yet, with the `bounds` of the first pass if there was one.
    fn start(
        container: ContainerWriter,
        info: &VolumeInfo,
        bounds: Option<Vec<f64>>,
        job: &Job<'_, Self::Recipe>,
    ) -> Result<Self, BuildError>;

    /// Carries on from the `last` commit.
    fn resume(
        container: ContainerWriter,
        last: &Container,
        job: &Job<'_, Self::Recipe>,
    ) -> Result<Self, BuildError>;

    /// Adds what the store lacks of `source`, or of one `part` of it, and commits. Progress is in bytes.
    fn fill(
        &mut self,
        source: &dyn Source,
        part: Option<Part>,
        job: &Job<'_, Self::Recipe>,
        progress: Progress<'_>,
    ) -> Result<BuildReport, BuildError>;

    /// The container that it writes.
    fn container(&mut self) -> &mut ContainerWriter;

    /// The report of a build that finds this store or part `finished`.
    fn report_of(finished: &Container) -> Result<BuildReport, ReadError>;
}

/// A format whose stores can be built in parts.
pub trait PartWriter: StoreWriter {
    /// Takes in a finished `part` of the volume that `info` describes. Its records stay in its own `container`.
    fn adopt(&mut self, container: &Container, part: Part, info: &VolumeInfo) -> Result<(), BuildError>;

    /// Adds what is left to make once all parts are adopted, and commits.
    fn finish_merge(&mut self, progress: Progress<'_>) -> Result<BuildReport, BuildError>;
}

/// The least [`BuildOptions::memory`] in which a volume can be built, beside its source's own.
///
/// # Errors
/// If `recipe` does not fit the volume.
pub fn least_memory<W: StoreWriter>(recipe: &W::Recipe, info: &VolumeInfo) -> Result<u64, BuildError> {
    Ok(W::budget(recipe, info, 0)?.least(&[]))
}

/// Builds `source` into a store at `output`. Progress is in bytes, and runs again for each pass that the bound needs.
///
/// The store grows as `OUTPUT.partial`, and takes its name once it is whole. If the source has a
/// [fingerprint](SourceExt::fingerprint), the same call resumes an unfinished build and finds a finished one done.
///
/// # Errors
/// [`BuildError::Exists`] if `output` holds anything else and [`BuildOptions::replace`] is off. After any error,
/// `output` is as it was.
pub fn build<W: StoreWriter>(
    source: &dyn Source,
    output: &Path,
    options: &BuildOptions<W::Recipe>,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let fingerprint = source.fingerprint();
    let identity = identity::<W>(options, source.info(), fingerprint)?;
    if let Some(report) = finished::<W>(output, identity, source.info(), options.replace)? {
        return Ok(report);
    }
    let job = Job::new(output, options);
    check_memory::<W>(&job, source.info(), source.working_memory())?;
    Draft::open(output, W::FORMAT.for_volume(source.info()), identity)?
        .complete(fingerprint.is_some(), |draft| fill::<W>(draft, source, None, &job, progress))
}

/// Builds one `part` of `source` into the folder `OUTPUT.parts`, with no contact with the others.
///
/// Like [`build`], it resumes, and finds a finished part done. Progress is in the part's bytes.
///
/// # Errors
/// As [`build`], and if the source has no fingerprint or the bound needs a first pass.
pub fn build_part<W: PartWriter>(
    source: &dyn Source,
    output: &Path,
    part: Part,
    options: &BuildOptions<W::Recipe>,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let identity = identity_of_parts::<W>(options, source)?;
    if let Some(report) = finished::<W>(output, identity, source.info(), options.replace)? {
        return Ok(report);
    }
    let parts = Parts::new(output, W::FORMAT.for_volume(source.info()), identity, part.count());
    if let Ok(finished) = parts.open(part.number()) {
        return Ok(report_of::<W>(&finished)?);
    }
    let job = Job::new(output, options);
    check_memory::<W>(&job, source.info(), source.working_memory())?;
    parts.draft(part.number())?.complete(true, |draft| fill::<W>(draft, source, Some(part), &job, progress))
}

/// Joins the `count` parts that [`build_part`] made with the same arguments into the store `output`.
///
/// It writes a small head with the nodes that straddle parts, and reads no voxel of `source`. The store is that file
/// and the folder `OUTPUT.parts`. Progress is in parts, and runs again if the format has more to make.
///
/// # Errors
/// If a part is missing or damaged, and as [`build_part`]. `output` is then as it was.
pub fn merge_parts<W: PartWriter>(
    source: &dyn Source,
    output: &Path,
    count: NonZeroU16,
    options: &BuildOptions<W::Recipe>,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let info = source.info();
    let identity = identity_of_parts::<W>(options, source)?;
    if let Some(report) = finished::<W>(output, identity, info, options.replace)? {
        return Ok(report);
    }
    let parts = Parts::new(output, W::FORMAT.for_volume(info), identity, count);
    // A missing part is reported before any work is done.
    Part::all(count).try_for_each(|part| parts.open(part.number()).map(drop))?;
    let job = Job::new(output, options);
    check_memory::<W>(&job, info, 0)?;
    parts.head()?.complete(false, |head| {
        let mut writer = W::start(head.writer(None)?, info, None, &job)?;
        for part in Part::all(count) {
            writer.adopt(&parts.open(part.number())?, part, info)?;
            if progress(part.number().into(), count.get().into()).is_break() {
                return Err(ReadError::Cancelled.into());
            }
        }
        let report = writer.finish_merge(progress)?;
        with_size(report, &mut writer)
    })
}

/// A hash of all that decides a store's content, or a random number if the input has no `fingerprint`.
pub(super) fn identity<W: StoreWriter>(
    recipe: &W::Recipe,
    info: &VolumeInfo,
    fingerprint: Option<u128>,
) -> Result<u128, BuildError> {
    info.validate().map_err(BuildError::Options)?;
    Ok(Draft::identity(&W::identity(recipe, info)?, fingerprint))
}

fn identity_of_parts<W: StoreWriter>(recipe: &W::Recipe, source: &dyn Source) -> Result<u128, BuildError> {
    let refusal = match source.fingerprint() {
        _ if W::needs_first_pass(recipe) => {
            "a part does not see the whole value range or noise: give a range, or an absolute max error"
        }
        None => "parts need a source with a fingerprint, by which they know that they belong together",
        fingerprint => return identity::<W>(recipe, source.info(), fingerprint),
    };
    Err(BuildError::Options(refusal.into()))
}

/// Refuses a job whose memory is too small, before it reads or writes anything.
pub(super) fn check_memory<W: StoreWriter>(
    job: &Job<'_, W::Recipe>,
    info: &VolumeInfo,
    source_memory: u64,
) -> Result<(), BuildError> {
    W::budget(job.recipe, info, job.scratch.memory)?.need("the input", source_memory).rest()?;
    Ok(())
}

/// The report of a build that has nothing to do, if `output` is its result, or nothing if it may be written.
fn finished<W: StoreWriter>(
    output: &Path,
    identity: u128,
    info: &VolumeInfo,
    replace: bool,
) -> Result<Option<BuildReport>, BuildError> {
    let Err(taken) = Draft::check_free(output, replace) else { return Ok(None) };
    let found = FileBytes::open(output).and_then(|file| Container::open(Arc::new(file), W::FORMAT));
    let own = found.ok().filter(|found| found.identity == identity);
    match own.map(|container| report_of::<W>(&container)) {
        // One that has been appended to has its identity still, but more steps.
        Some(Ok(report)) if report.already_held <= info.steps => Ok(Some(report)),
        _ => Err(taken),
    }
}

/// Resumes or starts `draft`, and adds what it lacks.
fn fill<W: StoreWriter>(
    draft: &Draft,
    source: &dyn Source,
    part: Option<Part>,
    job: &Job<'_, W::Recipe>,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let mut writer = match draft.unfinished() {
        Some(last) => W::resume(draft.writer(Some(&last))?, &last, job)?,
        None => {
            let bounds = W::needs_first_pass(job.recipe).then(|| W::first_pass(source, job, progress));
            W::start(draft.writer(None)?, source.info(), bounds.transpose()?, job)?
        }
    };
    let report = writer.fill(source, part, job, progress)?;
    with_size(report, &mut writer)
}

fn report_of<W: StoreWriter>(finished: &Container) -> Result<BuildReport, ReadError> {
    Ok(BuildReport { store_bytes: finished.records.total_size()?, ..W::report_of(finished)? })
}

pub(super) fn with_size(
    report: BuildReport,
    writer: &mut impl StoreWriter,
) -> Result<BuildReport, BuildError> {
    Ok(BuildReport { store_bytes: writer.container().records()?.total_size()?, ..report })
}
