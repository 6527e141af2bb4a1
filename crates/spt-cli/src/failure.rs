//! How a command ends when it cannot do what was asked.

use spt_volume::build::BuildError;
use spt_volume::{Error, ErrorKind};
use std::fmt;

/// Why a command failed. Its message names the flag that settles it, if one does.
#[derive(Debug)]
#[non_exhaustive]
pub enum Failure {
    /// The arguments do not fit together.
    Usage(String),
    /// The command found that the work cannot be done.
    Failed(ErrorKind, String),
    /// The library failed.
    Library(Error),
}

impl Failure {
    /// What kind of failure it is.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Usage(_) => ErrorKind::Usage,
            Self::Failed(kind, _) => *kind,
            Self::Library(error) => error.kind(),
        }
    }

    /// 2 if the arguments are wrong whatever the files hold, and else 1.
    pub(crate) fn exit_status(&self) -> u8 {
        match self {
            Self::Usage(_)
            | Self::Library(
                Error::Options { .. } | Error::Export(spt_volume::formats::WriteError::UnknownFormat { .. }),
            ) => 2,
            _ => 1,
        }
    }

    /// Bad usage, for a caller who is no shell. The paragraphs after the first are about one.
    pub(crate) fn of_parser(error: clap::Error) -> Self {
        let text = error.to_string();
        let cause = text.split("\n\n").next().unwrap_or_default();
        Self::Usage(cause.trim_start_matches("error: ").into())
    }

    pub(crate) fn no_such_folder(path: &std::path::Path) -> Self {
        Self::Failed(ErrorKind::NotFound, format!("{}: there is no such folder", path.display()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Usage(message) | Self::Failed(_, message) => f.write_str(message),
            Self::Library(error) => write!(f, "{error}{}", hint(error)),
        }
    }
}

/// The flag that settles `error`, which the library does not know.
fn hint(error: &Error) -> &'static str {
    match error {
        Error::Build(BuildError::Exists { .. }) => "; use --force to replace it, or --append to add to it",
        Error::Output(spt_volume::io::WriteError::Exists { .. }) => "; use --force to replace it",
        Error::Unfinished { .. } => "; append again later, or with --finished if it is whole",
        _ => "",
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Library(error.into())
    }
}
