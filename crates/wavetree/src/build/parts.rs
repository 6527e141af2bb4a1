//! Building slabs of slices apart, and joining them without the input.

use super::builder::Builder;
use super::{BuildError, BuildOptions, BuildReport, finished, identity, report_of};
use crate::FORMAT;
use crate::manifest::Manifest;
use spt_core::{Progress, Source};
use spt_io::Parts;
use std::num::NonZeroU16;
use std::ops::Range;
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
    let identity = identity(&manifest, fingerprint.ok_or_else(|| BuildError::Options(why.into()))?);
    finished(output, identity, options)?
        .map_or_else(|| work(manifest, Parts::new(output, FORMAT, identity, count)), Ok)
}

/// The finest layers of a part. Parts meet at multiples of the largest power of the fan-out that keeps them within
/// about 6% of equal, which leaves few coarse layers, and small ones, for the head.
fn slab(layers: usize, fanout: usize, number: u16, count: NonZeroU16) -> Range<usize> {
    let count = usize::from(count.get());
    let unit = fanout.pow((layers / (16 * count)).max(1).ilog(fanout));
    let [start, end] = [number - 1, number].map(usize::from).map(|part| match part == count {
        true => layers,
        false => (2 * part * layers + unit * count) / (2 * unit * count) * unit,
    });
    start..end
}

/// Builds part `number`, from 1, of `count` into the folder `OUTPUT.parts`, with no contact with the others: a slab
/// of slices, and the coarse layers that lie over it alone.
///
/// Like [`build`](crate::build), it resumes, and finds a finished part done. Progress is in the part's bytes.
///
/// # Errors
/// As [`build`](crate::build), and if there is no such part or the source has no fingerprint.
pub fn build_part(
    source: &mut dyn Source,
    output: &Path,
    (number, count): (u16, NonZeroU16),
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    if !(1..=count.get()).contains(&number) {
        return Err(BuildError::Options(format!("there is no part {number} of {count}")));
    }
    let start = (options.manifest(source.info())?, source.fingerprint());
    in_parts(start, output, count, options, |manifest, parts| match parts.open(number) {
        Ok(done) => report_of(&done),
        Err(_) => parts.draft(number)?.complete(true, |draft| {
            let mut builder = Builder::new(draft, manifest, options, output)?;
            let layers = slab(builder.finest_layers(), options.recipe.coding.fanout(), number, count);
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
            for number in 1..=count.get() {
                let part = parts.open(number)?;
                let (manifest, layout, format) = Manifest::read(&part)?;
                let finest = manifest.layers.iter().filter(|layer| layer.level == 0).map(|layer| layer.z);
                if !finest.eq(slab(layout.levels[0].nodes[0], format.coding.fanout(), number, count)) {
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
