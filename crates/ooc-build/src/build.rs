//! Building a whole store, beside its final name until it is finished.

use crate::builder::Builder;
use crate::{BuildError, BuildOptions, BuildReport, scan};
use spt_core::{Progress, Source, VolumeInfo};
use spt_io::{Container, FileBytes, rename_durably};
use spt_store::layout::{FORMAT, Manifest};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Builds `source` into a store at `output`. Progress is in bytes, and runs twice if a first pass is needed.
///
/// The store grows as `OUTPUT.partial`, and takes its name once it is whole. If the source has a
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
    let identity = identity(source.info(), source.fingerprint(), options);
    if output.is_dir() || (!options.replace && output.symlink_metadata().is_ok()) {
        return finished(output, identity, source.info().steps)
            .ok_or_else(|| BuildError::Exists { path: output.into() });
    }
    let partial = partial_name(output);
    let file = Arc::new(FileBytes::lock(&partial)?);
    let built = fill(source, &file, identity, (output, options), progress);
    let is_worth_resuming =
        || source.fingerprint().is_some() && Container::open(file.clone(), FORMAT).is_ok();
    match &built {
        Ok(_) => rename_durably(&partial, output)?,
        // The first error is the one to report.
        Err(_) if !is_worth_resuming() => drop(std::fs::remove_file(&partial)),
        Err(_) => {}
    }
    built
}

/// Where a store for `output` grows.
pub fn partial_name(output: &Path) -> PathBuf {
    output.with_added_extension("partial")
}

/// A hash of everything that decides a store's content, or a random number if that is not all known.
pub(crate) fn identity(info: &VolumeInfo, fingerprint: Option<u128>, options: &BuildOptions) -> u128 {
    let input = fingerprint.unwrap_or_else(|| RandomState::new().hash_one(0).into());
    let bound = (options.needs_scan(), options.bound(Some(spt_core::ValueRange { min: 0.0, max: 1.0 })).ok());
    let recipe = (
        info,
        input.to_string(),
        bound,
        options.metric.unwrap_or_default(),
        options.brick_cells_or_default(),
    );
    xxhash_rust::xxh3::xxh3_128(&serde_json::to_vec(&recipe).expect("every key is a string"))
}

/// The report of a build that has nothing to do, if `output` is its result.
fn finished(output: &Path, identity: u128, steps: usize) -> Option<BuildReport> {
    let container = Container::open(Arc::new(FileBytes::open(output).ok()?), FORMAT).ok()?;
    let is_same = container.identity == identity && Manifest::read(&container).ok()?.0.info.steps == steps;
    is_same.then(|| BuildReport {
        already_held: steps,
        store_bytes: container.records.size(),
        ..Default::default()
    })
}

fn fill(
    source: &mut dyn Source,
    file: &Arc<FileBytes>,
    identity: u128,
    (output, options): (&Path, &BuildOptions),
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let (info, scratch) = (source.info().clone(), options.scratch_for(output));
    let unfinished = Container::open(file.clone(), FORMAT).ok().filter(|old| old.identity == identity);
    let mut builder = match unfinished {
        Some(container) => Builder::resume(file.clone(), &container, options, scratch)?,
        None => {
            info.validate().map_err(BuildError::Options)?;
            let ranges = match options.needs_scan() {
                true => scan(source, &scratch, progress)?.iter().map(|channel| channel.range()).collect(),
                false => vec![None; info.channels.len()],
            };
            let bounds = ranges.into_iter().map(|range| options.bound(range)).collect::<Result<_, _>>()?;
            Builder::create(file.clone(), identity, (&info, bounds), options, scratch)?
        }
    };
    if info.steps == 0 {
        builder.commit()?;
    }
    let held = builder.manifest.info.steps.min(info.steps);
    builder.add(source, held..info.steps, &|step| info.time.coordinates.at(step), progress)
}
