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
mod rate;

pub use options::{Background, BuildError, BuildOptions, BuildReport};

use crate::FORMAT;
use crate::manifest::Manifest;
use builder::Builder;
use spt_core::{Progress, Source};
use spt_io::{Container, FileBytes, rename_durably};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Builds one step of RGB or RGBA into a tree at `output`. Progress is in bytes of the input.
///
/// The file grows as `OUTPUT.partial`, and takes its name once it is whole. If the source has a
/// [fingerprint](Source::fingerprint), the same call resumes an unfinished build and finds a finished one done.
///
/// # Errors
/// [`BuildError::Exists`] if `output` holds anything else and [`BuildOptions::replace`] is off. After any error,
/// `output` is as it was.
pub fn build(
    source: &mut dyn Source,
    output: &Path,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let manifest = options.manifest(source.info())?;
    let fingerprint = source.fingerprint();
    let identity = identity(&manifest, fingerprint.unwrap_or_else(|| RandomState::new().hash_one(0).into()));
    write(output, options, (identity, fingerprint.is_some()), |file| {
        let mut builder = Builder::new(file, identity, manifest, options, output)?;
        builder.add(source, 0..builder.finest_layers(), progress)?;
        builder.finish()
    })
}

/// Where a tree for `output` grows.
pub fn partial_name(output: &Path) -> PathBuf {
    output.with_added_extension("partial")
}

/// A hash of all that decides a tree's content.
fn identity(manifest: &Manifest, input: u128) -> u128 {
    let recipe = serde_json::to_vec(&(&manifest.info, manifest.recipe, input.to_string()));
    xxhash_rust::xxh3::xxh3_128(&recipe.expect("every key is a string"))
}

/// Has `fill` finish the file of `identity` beside `output`, and gives it that name, unless it is there already.
fn write(
    output: &Path,
    options: &BuildOptions,
    (identity, can_resume): (u128, bool),
    fill: impl FnOnce(Arc<FileBytes>) -> Result<BuildReport, BuildError>,
) -> Result<BuildReport, BuildError> {
    if output.is_dir() || (!options.replace && output.symlink_metadata().is_ok()) {
        let finished = || {
            let container = Container::open(Arc::new(FileBytes::open(output).ok()?), FORMAT).ok()?;
            let (manifest, _, format) = Manifest::read(&container).ok()?;
            (container.identity == identity)
                .then(|| BuildReport::new(&manifest, format, container.records.size(), 0))
        };
        return finished().ok_or_else(|| BuildError::Exists { path: output.into() });
    }
    let partial = partial_name(output);
    let file = Arc::new(FileBytes::lock(&partial)?);
    let built = fill(file.clone());
    match &built {
        Ok(_) => rename_durably(&partial, output)?,
        Err(_) if can_resume && Container::open(file, FORMAT).is_ok() => {}
        // The first error is the one to report.
        Err(_) => drop(std::fs::remove_file(&partial)),
    }
    built
}
