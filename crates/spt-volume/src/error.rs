//! Any failure of this crate.

use ooc_build::BuildError;
use spt_core::{Grant, ReadError};
use spt_render::RenderError;
use std::io;
use std::path::PathBuf;

/// Why something could not be done. Each message names the file at fault, and is complete without its source.
///
/// A program goes by [`Error::kind`]. The variants keep the details of the crate that failed.
///
/// ```
/// let error = spt_volume::Volume::open("absent.spt").err().unwrap();
/// assert!(error.to_string().starts_with("absent.spt: "));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum Error {
    /// An input or a store could not be read, memory is short, or the work was cancelled.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// A store could not be built.
    #[error(transparent)]
    Build(BuildError),
    /// A frame could not be made.
    #[error(transparent)]
    Render(RenderError),
    /// An export could not be written.
    #[error(transparent)]
    Export(spt_formats::WriteError),
    /// A picture or another small file could not be written.
    #[error("{}: cannot write: {error}", path.display())]
    Write { path: PathBuf, error: io::Error },
    /// The options do not fit the output's name, or each other.
    #[error("{name}: {cause}")]
    Options { name: String, cause: String },
    /// An append stopped before this step, and has stored those before it.
    #[error(
        "{step}: it ends in missing voxels or zeros, as if it were still being written, so it was not appended"
    )]
    Unfinished { step: String },
    /// An output could not be written or take its name, or may not.
    #[error(transparent)]
    Output(spt_io::WriteError),
}

/// What a program can do about an [`Error`].
///
/// ```
/// use spt_volume::{ErrorKind, Volume};
///
/// let error = Volume::open("absent.spt").err().unwrap();
/// assert_eq!(error.kind(), ErrorKind::NotFound);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options or the scene are not valid, or do not fit each other.
    Usage,
    /// The volume has no such step, channel, voxel or level, or cannot do what was asked.
    OutOfRange,
    /// A file or a URL does not exist.
    NotFound,
    /// An output is in the way, and may not be replaced.
    Exists,
    /// The system or a server denied access.
    Permission,
    /// Any other failure of a disk or a network.
    Io,
    /// The data is truncated, corrupt or ambiguous, or does not belong in the store that it is added to.
    InvalidData,
    /// The data is valid, but this library or the output's format cannot take it.
    Unsupported,
    /// The budget is too small. [`Error::needed_memory`] says what would serve.
    Memory,
    /// A GPU is missing, or failed.
    Device,
    /// The input is still being written.
    Unfinished,
    /// A progress callback asked to stop.
    Cancelled,
}

impl Error {
    /// A failure to write `path`.
    pub fn write(path: impl Into<PathBuf>, error: impl Into<io::Error>) -> Self {
        Self::Write { path: path.into(), error: error.into() }
    }

    /// What kind of failure it is, whichever crate it came from.
    pub fn kind(&self) -> ErrorKind {
        use {spt_formats::WriteError as ExportError, spt_io::WriteError as OutputError};
        match self {
            Self::Read(ReadError::Io { error, .. })
            | Self::Write { error, .. }
            | Self::Export(ExportError::Io { error, .. })
            | Self::Output(OutputError::Io { error, .. }) => match error.kind() {
                io::ErrorKind::NotFound => ErrorKind::NotFound,
                io::ErrorKind::PermissionDenied => ErrorKind::Permission,
                _ => ErrorKind::Io,
            },
            Self::Output(OutputError::Locked { .. }) => ErrorKind::Io,
            Self::Read(ReadError::Request(_)) => ErrorKind::OutOfRange,
            Self::Read(ReadError::Budget { .. }) => ErrorKind::Memory,
            Self::Read(ReadError::Cancelled) => ErrorKind::Cancelled,
            Self::Read(ReadError::Unsupported { .. })
            | Self::Export(ExportError::Unfit { .. })
            | Self::Output(OutputError::TooLarge { .. }) => ErrorKind::Unsupported,
            Self::Read(_) | Self::Build(BuildError::Mismatch { .. }) => ErrorKind::InvalidData,
            Self::Build(BuildError::Exists { .. }) | Self::Output(_) => ErrorKind::Exists,
            Self::Render(RenderError::Backend(_)) => ErrorKind::Device,
            Self::Unfinished { .. } => ErrorKind::Unfinished,
            Self::Options { .. } | Self::Build(_) | Self::Render(_) | Self::Export(_) => ErrorKind::Usage,
        }
    }

    /// The least budget with which the call works, if it was refused for memory.
    ///
    /// ```
    /// use spt_volume::{MovieOptions, Volume, demo::Waves};
    ///
    /// let draw = |memory| {
    ///     let volume = Volume::from_source_within(Waves::new(1, [40; 3]), memory)?;
    ///     volume.render(&MovieOptions { size: Some([320, 240]), ..Default::default() })
    /// };
    /// let needed = draw(1000).unwrap_err().needed_memory().unwrap();
    /// assert!(draw(needed).is_ok() && draw(needed - 1).is_err());
    /// ```
    pub fn needed_memory(&self) -> Option<u64> {
        match self {
            Self::Read(ReadError::Budget { needed, .. }) => Some(*needed),
            _ => None,
        }
    }

    /// A refusal for memory from the work that was given `grant`, as one of the whole budget.
    pub(crate) fn restated(self, grant: &Grant) -> Self {
        match self {
            Self::Read(error) => grant.restate(error).into(),
            other => other,
        }
    }
}

// A cause that several crates pass on comes out as one variant, whichever way it came.

impl From<BuildError> for Error {
    fn from(error: BuildError) -> Self {
        match error {
            BuildError::Read(error) => error.into(),
            BuildError::Write(error) => error.into(),
            other => Self::Build(other),
        }
    }
}

impl From<RenderError> for Error {
    fn from(error: RenderError) -> Self {
        match error {
            RenderError::Read(error) => error.into(),
            other => Self::Render(other),
        }
    }
}

impl From<spt_formats::WriteError> for Error {
    fn from(error: spt_formats::WriteError) -> Self {
        match error {
            spt_formats::WriteError::Read(error) => error.into(),
            spt_formats::WriteError::Output(error) => error.into(),
            other => Self::Export(other),
        }
    }
}

impl From<spt_io::WriteError> for Error {
    fn from(error: spt_io::WriteError) -> Self {
        match error {
            spt_io::WriteError::Read(error) => error.into(),
            other => Self::Output(other),
        }
    }
}

#[cfg(feature = "tvpredict")]
impl From<tvpredict::Error> for Error {
    fn from(error: tvpredict::Error) -> Self {
        use tvpredict::Error as StreamError;
        match error {
            StreamError::Read(error) => error.into(),
            StreamError::Build(error) => error.into(),
            StreamError::Listen { address, error } => {
                ReadError::Io { name: format!("{address}: cannot listen"), error }.into()
            }
            other => ReadError::invalid("the stream", other).into(),
        }
    }
}
