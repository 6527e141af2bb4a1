//! Why a stream could not be made or read.

use spt_codec::DecodeError;
use spt_core::ReadError;
use spt_io::BuildError;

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
    /// A file could not be built, or the options or a frame do not fit an encoder.
    #[error(transparent)]
    Build(#[from] BuildError),
    /// A packet was refused.
    #[error(transparent)]
    Packet(#[from] PacketError),
    /// A server could not start.
    #[error("{address}: cannot listen: {error}")]
    Listen { address: String, error: std::io::Error },
}

impl Error {
    /// The options or the frame do not fit the volume.
    pub(crate) fn options(cause: impl Into<String>) -> Self {
        BuildError::Options(cause.into()).into()
    }
}

impl From<Error> for BuildError {
    fn from(error: Error) -> Self {
        match error {
            Error::Read(error) => error.into(),
            Error::Build(error) => error,
            other => Self::Options(other.to_string()),
        }
    }
}
