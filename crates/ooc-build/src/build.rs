//! The build driver's entry points, for `.spt` stores.

use crate::recipe::BuildOptions;
use crate::writer::SptWriter;
use spt_core::{Progress, Source};
use spt_io::building::{self, BuildReport};
use spt_io::{BuildError, Part};
use std::num::NonZeroU16;
use std::path::Path;

/// The only writer of an `.spt` store, to which it adds steps while others read. See [`building::Appender`].
pub type Appender = building::Appender<SptWriter>;

/// Builds `source` into a store at `output`. It resumes and fails as [`building::build`] says.
pub fn build(
    source: &dyn Source,
    output: &Path,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    building::build::<SptWriter>(source, output, options, progress)
}

/// Builds one `part` of the steps of `source`, as [`building::build_part`] says.
pub fn build_part(
    source: &dyn Source,
    output: &Path,
    part: Part,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    building::build_part::<SptWriter>(source, output, part, options, progress)
}

/// Joins `count` parts into the store `output` with the spans that straddle them, as [`building::merge_parts`] says.
pub fn merge_parts(
    source: &dyn Source,
    output: &Path,
    count: NonZeroU16,
    options: &BuildOptions,
    progress: Progress<'_>,
) -> Result<BuildReport, BuildError> {
    building::merge_parts::<SptWriter>(source, output, count, options, progress)
}
