//! Building ranges of steps apart, and joining them without the input.

use crate::build::{fill, finished, identity};
use crate::builder::Builder;
use crate::{BuildError, BuildOptions, BuildReport};
use spt_core::{Progress, ReadError, Source, SourceExt};
use spt_io::{Part, Parts};
use spt_store::layout::{FORMAT, Manifest};
use std::num::NonZeroU16;
use std::path::Path;

/// The parts of the build, or its report if `output` is its result already.
fn parts_of(
    source: &dyn Source,
    output: &Path,
    count: NonZeroU16,
    options: &BuildOptions,
) -> Result<Result<Parts, BuildReport>, BuildError> {
    let refused = |why: &str| Err(BuildError::Options(why.into()));
    if options.needs_scan() {
        return refused("a part does not see the whole value range: give a range, or an absolute max error");
    }
    if source.fingerprint().is_none() {
        return refused(
            "parts need a source with a fingerprint, by which they know that they belong together",
        );
    }
    let identity = identity(source.info(), source.fingerprint(), options);
    let report = finished(output, identity, source.info().steps, options)?;
    Ok(report.map_or_else(|| Ok(Parts::new(output, FORMAT, identity, count)), Err))
}

/// Builds one `part` of the steps of `source` into the folder `OUTPUT.parts`, with no contact with the others.
///
/// Like [`build`](crate::build), it resumes, and finds a finished part done. Progress is in the part's bytes.
///
/// # Errors
/// As [`build`](crate::build), and if the source has no fingerprint or the bound is a percentage of no given range.
pub fn build_part(
    source: &dyn Source,
    output: &Path,
    part: Part,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let parts = match parts_of(source, output, part.count(), options)? {
        Ok(parts) => parts,
        Err(report) => return Ok(report),
    };
    let steps = part.share(source.info().steps);
    if let Ok(done) = parts.open(part.number()) {
        return Ok(BuildReport {
            already_held: steps.len(),
            store_bytes: done.records.size(),
            ..Default::default()
        });
    }
    parts
        .draft(part.number())?
        .complete(true, |draft| fill(source, draft, Some(steps), (output, options), progress))
}

/// Joins the `count` parts that [`build_part`] made with the same arguments into the store `output`.
///
/// It writes a small head with the spans that straddle parts, and reads no voxel of `source`. The store is that
/// file and the folder `OUTPUT.parts`. Progress is in parts.
///
/// # Errors
/// If a part is missing or damaged, and as [`build_part`]. `output` is then as it was.
pub fn merge_parts(
    source: &dyn Source,
    output: &Path,
    count: NonZeroU16,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let parts = match parts_of(source, output, count, options)? {
        Ok(parts) => parts,
        Err(report) => return Ok(report),
    };
    (1..=count.get()).try_for_each(|part| parts.open(part).map(drop))?;
    let info = source.info();
    parts.head()?.complete(false, |head| {
        let bounds = vec![options.bound(None)?; info.channels.len()];
        let mut builder =
            Builder::create(head.writer(None)?, (info, bounds), options, options.scratch_for(output))?;
        for share in Part::all(count) {
            let part = parts.open(share.number())?;
            let (manifest, _) = Manifest::read(&part)?;
            if manifest.held_steps() != share.share(info.steps) {
                return Err(part.records.corrupt("it holds other steps than its own").into());
            }
            builder.adopt(&manifest)?;
            if progress(share.number().into(), count.get().into()).is_break() {
                return Err(ReadError::Cancelled.into());
            }
        }
        builder.commit()?;
        Ok(BuildReport { added: info.steps, store_bytes: builder.total_size()?, ..Default::default() })
    })
}
