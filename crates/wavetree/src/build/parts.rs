//! Building slabs of slices apart, and joining them without the input.

use super::builder::Builder;
use super::{BuildError, BuildOptions, BuildReport, finished, identity, report_of};
use crate::FORMAT;
use crate::manifest::Manifest;
use spt_core::{Progress, Source, SourceExt};
use spt_io::{Part, Parts};
use std::num::NonZeroU16;
use std::path::Path;

/// Has `work` do its share of a build in `count` parts, unless `output` is that build's result already.
fn in_parts(
    (manifest, fingerprint): (Manifest, Option<u128>),
    output: &Path,
    count: NonZeroU16,
    options: &BuildOptions,
    work: impl FnOnce(Manifest, Parts) -> Result<BuildReport, BuildError>,
) -> Result<BuildReport, BuildError> {
    let why = "a source needs a fingerprint to be built in parts, so that they are known to belong together";
    let identity = identity(&manifest, Some(fingerprint.ok_or_else(|| BuildError::Options(why.into()))?));
    finished(output, identity, options)?
        .map_or_else(|| work(manifest, Parts::new(output, FORMAT, identity, count)), Ok)
}

/// Builds one `part` into the folder `OUTPUT.parts`, with no contact with the others: a slab
/// of slices, and the coarse layers that lie over it alone.
///
/// Like [`build`](crate::build), it resumes, and finds a finished part done. Progress is in the part's bytes.
///
/// # Errors
/// As [`build`](crate::build), and if the source has no fingerprint.
pub fn build_part(
    source: &dyn Source,
    output: &Path,
    part: Part,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    let start = (options.manifest(source.info())?, source.fingerprint());
    in_parts(start, output, part.count(), options, |manifest, parts| match parts.open(part.number()) {
        Ok(done) => report_of(&done),
        Err(_) => parts.draft(part.number())?.complete(true, |draft| {
            let mut builder = Builder::new(draft, manifest, options, output)?;
            let layers = part.share_under(options.recipe.coding.fanout(), builder.finest_layers());
            builder.add(source, layers, progress)?;
            builder.finish(false)
        }),
    })
}

/// Joins the `count` parts that [`build_part`] made with the same arguments into the tree `output`, which has the
/// same voxels on every level as one that was built whole.
///
/// It writes a small head with the coarse layers that straddle parts, and reads no voxel of `source`. The tree is
/// that file and the folder `OUTPUT.parts`. Progress is in layers.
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
    in_parts(
        (options.manifest(source.info())?, source.fingerprint()),
        output,
        count,
        options,
        |mut whole, parts| {
            for share in Part::all(count) {
                let part = parts.open(share.number())?;
                let (manifest, layout, format) = Manifest::read(&part)?;
                let finest = manifest.layers.iter().filter(|layer| layer.level == 0).map(|layer| layer.z);
                if !finest.eq(share.share_under(format.coding.fanout(), layout.levels[0].nodes[0])) {
                    return Err(part.records.corrupt("it holds other slices than its own").into());
                }
                whole.adopt(manifest);
            }
            parts.head()?.complete(false, |draft| {
                let mut builder = Builder::new(draft, whole, options, output)?;
                builder.add_straddling(progress)?;
                builder.finish(true)
            })
        },
    )
}
