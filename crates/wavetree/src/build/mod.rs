//! Building a tree, a layer of pages at a time.
//!
//! The first pass codes the input. The second averages each coarser layer from the stored one beneath it, as soon
//! as that is whole. Nothing depends on the order of the layers, on threads or on memory, so a build can be
//! resumed or shared out and still gives the same voxels.

mod blocks;
mod builder;
mod census;
mod coarse;
mod input;
mod options;
mod parts;
mod rate;

pub use options::{Background, BuildOptions, BuildReport};
pub use parts::{build_part, merge_parts};
pub use spt_io::{BuildError, Part};

use crate::FORMAT;
use crate::manifest::Manifest;
use builder::Builder;
use spt_core::{Progress, Source, SourceExt};
use spt_io::{Container, Draft};
use std::path::Path;

/// Builds one step of RGB or RGBA into a tree at `output`. Progress is in bytes of the input.
///
/// The file grows as `OUTPUT.partial`, and takes its name once it is whole. If the source has a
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
    let (manifest, fingerprint) = (options.manifest(source.info())?, source.fingerprint());
    let identity = identity(&manifest, fingerprint);
    if let Some(report) = finished(output, identity, options)? {
        return Ok(report);
    }
    Draft::open(output, FORMAT, identity)?.complete(fingerprint.is_some(), |draft| {
        let mut builder = Builder::new(draft, manifest, options, output)?;
        builder.add(source, 0..builder.finest_layers(), progress)?;
        builder.finish(true)
    })
}

/// A hash of all that decides a tree's content.
fn identity(manifest: &Manifest, fingerprint: Option<u128>) -> u128 {
    Draft::identity(&(&manifest.info, manifest.recipe), fingerprint)
}

/// The report of a build that finds `container` done.
fn report_of(container: &Container) -> Result<BuildReport, BuildError> {
    let (manifest, _, format) = Manifest::read(container)?;
    Ok(BuildReport::new(&manifest, format, container.records.total_size()?, 0))
}

/// The report of a build that has nothing to do, if `output` is its result and is to stay.
fn finished(
    output: &Path,
    identity: u128,
    options: &BuildOptions,
) -> Result<Option<BuildReport>, BuildError> {
    Draft::finished(output, (FORMAT, identity), options.replace, |_| true)?
        .as_ref()
        .map(report_of)
        .transpose()
}
