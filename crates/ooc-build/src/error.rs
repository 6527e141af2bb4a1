//! Why a build failed.

use spt_core::ReadError;
use spt_io::WriteError;
use std::path::PathBuf;

/// A failure to build or extend a store. What the output held before is unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum BuildError {
    /// The input, the store or scratch space could not be read, or the build was cancelled.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The store could not be written.
    #[error(transparent)]
    Write(#[from] WriteError),
    /// The output holds something other than this build, and replacing it was not asked for.
    #[error("{}: it exists, and was not built from this input with these options", path.display())]
    Exists { path: PathBuf },
    /// The new steps do not belong with the store's.
    #[error("{}: cannot append: {cause}", path.display())]
    Mismatch { path: PathBuf, cause: String },
    /// The options make no sense, or not for this volume.
    #[error("{0}")]
    Options(String),
}
