//! Why a volume could not be read.

use std::fmt::Display;

/// A failure to open or read a [`Source`](crate::Source) or [`BrickSource`](crate::BrickSource).
///
/// `name` is the file or URL at fault. Each message is complete without its source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum ReadError {
    /// The operating system refused.
    #[error("{name}: {error}")]
    Io { name: String, error: std::io::Error },
    /// The data is truncated, corrupt or ambiguous.
    #[error("{name}: {cause}")]
    Invalid { name: String, cause: String },
    /// The data is valid, but uses something that this library does not read.
    #[error("{name}: {feature} is not supported")]
    Unsupported { name: String, feature: String },
    /// The caller asked for something that the volume does not have.
    #[error("{0}")]
    Request(String),
    /// The work cannot be done in the `budget` that it was given. `needed` is the least that would serve.
    #[error("{task} needs {} MiB of memory in all, and has {} MiB", needed.div_ceil(1 << 20), budget >> 20)]
    Budget { task: String, needed: u64, budget: u64 },
    /// A [`Progress`](crate::Progress) callback asked to stop.
    #[error("cancelled")]
    Cancelled,
}

impl ReadError {
    /// An I/O failure on `name`. An early end of file is reported as truncation.
    pub fn io(name: impl Display, error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::UnexpectedEof => Self::invalid(name, "the file is truncated"),
            _ => Self::Io { name: name.to_string(), error },
        }
    }

    /// Bad data in `name`.
    pub fn invalid(name: impl Display, cause: impl Display) -> Self {
        Self::Invalid { name: name.to_string(), cause: cause.to_string() }
    }

    /// A feature of `name` that is not read.
    pub fn unsupported(name: impl Display, feature: impl Display) -> Self {
        Self::Unsupported { name: name.to_string(), feature: feature.to_string() }
    }
}
