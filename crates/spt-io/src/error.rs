//! Why a file could not be written.

use spt_core::ReadError;

/// A failure to write a container. `name` is the file at fault.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum WriteError {
    /// The operating system refused.
    #[error("{name}: cannot write: {error}")]
    Io { name: String, error: std::io::Error },
    /// Another writer has the file.
    #[error("{name}: another process is writing it")]
    Locked { name: String },
    /// A record is over the limit.
    #[error("{name}: a record of {bytes} bytes is more than the limit of 1 GiB")]
    TooLarge { name: String, bytes: usize },
    /// What is already there could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
}

impl WriteError {
    /// An I/O failure on `name`.
    pub fn io(name: impl std::fmt::Display, error: std::io::Error) -> Self {
        Self::Io { name: name.to_string(), error }
    }
}
