//! Building a whole store, beside its final name until it is finished.

use crate::builder::Builder;
use crate::{BuildError, BuildOptions, BuildReport, scan};
use spt_core::{Progress, Source, SourceExt, VolumeInfo};
use spt_io::{Container, Draft};
use spt_store::layout::{FORMAT, Manifest};
use std::ops::Range;
use std::path::Path;

/// Builds `source` into a store at `output`. Progress is in bytes, and runs twice if a first pass is needed.
///
/// The store grows as `OUTPUT.partial`, and takes its name once it is whole. If the source has a
/// [fingerprint](Source::fingerprint), the same call resumes an unfinished build and finds a finished one done.
///
/// # Errors
/// [`BuildError::Exists`] if `output` holds anything else and [`BuildOptions::replace`] is off. After any error,
/// `output` is as it was.
pub fn build(
    source: &dyn Source,
    output: &Path,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let identity = identity(source.info(), source.fingerprint(), options);
    if let Some(report) = finished(output, identity, source.info().steps, options)? {
        return Ok(report);
    }
    Draft::open(output, FORMAT, identity)?.complete(source.fingerprint().is_some(), |draft| {
        fill(source, draft, None, (output, options), progress)
    })
}

/// A hash of everything that decides a store's content, or a random number if that is not all known.
pub(crate) fn identity(info: &VolumeInfo, fingerprint: Option<u128>, options: &BuildOptions) -> u128 {
    let bound = (options.needs_scan(), options.bound(Some(spt_core::ValueRange { min: 0.0, max: 1.0 })).ok());
    Draft::identity(
        &(info, bound, options.metric.unwrap_or_default(), options.brick_cells_or_default()),
        fingerprint,
    )
}

/// The report of a build that has nothing to do, if `output` is its result, or nothing if it may be written.
pub(crate) fn finished(
    output: &Path,
    identity: u128,
    steps: usize,
    options: &BuildOptions,
) -> Result<Option<BuildReport>, BuildError> {
    let is_whole = |container: &Container| {
        Manifest::read(container).is_ok_and(|(manifest, _)| manifest.info.steps == steps)
    };
    let Some(done) = Draft::finished(output, (FORMAT, identity), options.replace, is_whole)? else {
        return Ok(None);
    };
    let store_bytes = done.records.total_size()?;
    Ok(Some(BuildReport { already_held: steps, store_bytes, ..Default::default() }))
}

/// Adds to `draft` what it lacks of all steps, or of those of one `part`.
pub(crate) fn fill(
    source: &dyn Source,
    draft: &Draft,
    part: Option<Range<usize>>,
    (output, options): (&Path, &BuildOptions),
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let (info, scratch) = (source.info().clone(), options.scratch_for(output));
    let mut builder = match draft.unfinished() {
        Some(container) => {
            Builder::new(draft.writer(Some(&container))?, Manifest::read(&container)?, options, scratch)
        }
        None => {
            info.validate().map_err(BuildError::Options)?;
            let ranges = match options.needs_scan() {
                true => scan(source, &scratch, progress)?.iter().map(|channel| channel.range()).collect(),
                false => vec![None; info.channels.len()],
            };
            let bounds = ranges.into_iter().map(|range| options.bound(range)).collect::<Result<_, _>>()?;
            Builder::create(draft.writer(None)?, (&info, bounds), options, scratch)?
        }
    };
    builder.manifest.first_step = part.as_ref().map(|steps| steps.start);
    let steps = part.unwrap_or(0..info.steps);
    if steps.is_empty() {
        builder.commit()?;
    }
    let held = builder.manifest.info.steps.min(steps.len());
    let bytes = |steps: usize| steps as u64 * info.step_bytes() * info.channels.len() as u64;
    let own_progress = |done, _| progress(done - bytes(steps.start), bytes(steps.len()));
    let time_of = |step| info.time.coordinates.at(step);
    let report = builder.add(source, steps.start + held..steps.end, &time_of, &own_progress)?;
    Ok(BuildReport { already_held: held, ..report })
}
