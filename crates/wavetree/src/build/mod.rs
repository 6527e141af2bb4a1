//! Building a tree, a layer of pages at a time.
//!
//! The first pass codes the input. The second averages each coarser layer from the stored one beneath it, as soon
//! as that is whole. Nothing depends on the order of the layers, on threads or on memory, so a build can be
//! resumed or shared out and still gives the same voxels.

mod blocks;
mod builder;
mod coarse;
mod histogram;
mod input;
mod plan;
mod rate;
mod writer;

pub use builder::WvtWriter;

use crate::Recipe;
use spt_core::{Progress, Source};
use spt_io::{BuildError, Part, building};
use std::num::NonZeroU16;
use std::path::Path;

/// How to build a tree: a [`Recipe`], and the fields that all formats have.
pub type BuildOptions = building::BuildOptions<Recipe>;

/// What a build has made: the driver's report, in the terms of a tree.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BuildReport {
    /// The bytes in the tree with all its parts, or in the one part.
    pub bytes: u64,
    /// The slices that this call coded: fewer than all if it resumed, and none if the work was done.
    pub slices: usize,
    /// As [`WaveTree::psnr`](crate::WaveTree::psnr).
    pub psnr: f64,
}

impl From<building::BuildReport> for BuildReport {
    fn from(report: building::BuildReport) -> Self {
        Self { bytes: report.store_bytes, slices: report.added, psnr: report.psnr.unwrap_or(f64::INFINITY) }
    }
}

/// Builds one step of RGB or RGBA into a tree at `output`. It resumes and fails as [`building::build`] says.
pub fn build(
    source: &dyn Source,
    output: &Path,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    building::build::<WvtWriter>(source, output, options, progress).map(Into::into)
}

/// Builds a slab of slices, and the coarse layers that lie over it alone, as [`building::build_part`] says.
pub fn build_part(
    source: &dyn Source,
    output: &Path,
    part: Part,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    building::build_part::<WvtWriter>(source, output, part, options, progress).map(Into::into)
}

/// Joins `count` parts into the tree `output`, as [`building::merge_parts`] says. It has the same voxels on every level
/// as one that was built whole.
pub fn merge_parts(
    source: &dyn Source,
    output: &Path,
    count: NonZeroU16,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    building::merge_parts::<WvtWriter>(source, output, count, options, progress).map(Into::into)
}
