//! Why a stream could not be made or read.

use spt_codec::DecodeError;
use spt_core::ReadError;
use spt_io::{BuildError, WriteError};
use std::path::PathBuf;

/// Why a packet was refused.
#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum PacketError {
    /// It ends too soon.
    #[error("a packet is cut short")]
    Truncated,
    /// Its bytes are not those that were sent.
    #[error("a packet fails its checksum")]
    Checksum,
    /// It holds something that no encoder writes.
    #[error("a packet has {0}")]
    Malformed(&'static str),
    /// It is predicted from frames that the decoder has not seen.
    #[error("the packet of step {step} needs all those from step {key} on before it")]
    OutOfOrder { step: usize, key: usize },
}

impl From<DecodeError> for PacketError {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Malformed(what) => Self::Malformed(what),
            _ => Self::Truncated,
        }
    }
}

/// Any failure of this crate. Each message is complete without its source.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    /// An input, a file or a server could not be read, memory is short, or the work was cancelled.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// A file could not be written.
    #[error(transparent)]
    Write(#[from] WriteError),
    /// A packet was refused.
    #[error(transparent)]
    Packet(#[from] PacketError),
    /// The output holds something other than this build, and replacing it was not asked for.
    #[error("{}: it exists, and was not built from this input with these options", path.display())]
    Exists { path: PathBuf },
    /// The new steps do not belong with the file's.
    #[error("{}: cannot append: {cause}", path.display())]
    Mismatch { path: PathBuf, cause: String },
    /// A server could not start.
    #[error("{address}: cannot listen: {error}")]
    Listen { address: String, error: std::io::Error },
    /// The options or the frame do not fit the volume.
    #[error("{0}")]
    Options(String),
}

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Read(error) => error.into(),
            BuildError::Write(error) => error.into(),
            BuildError::Exists { path } => Self::Exists { path },
            BuildError::Mismatch { path, cause } => Self::Mismatch { path, cause },
            other => Self::Options(other.to_string()),
        }
    }
}
