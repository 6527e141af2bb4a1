//! Errors that do not yet know which file they are about.

use spt_core::ReadError;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

pub(crate) type Result<T, E = Fault> = std::result::Result<T, E>;

/// What a parser or decoder reports. Whoever knows the file names it, with [`Fault::of`].
#[derive(Debug)]
pub(crate) enum Fault {
    Io(io::Error),
    Invalid(String),
    Unsupported(String),
    Budget { needed: u64, budget: u64 },
    Named(ReadError),
}

/// A [`Fault::Invalid`], from the arguments of `format!`.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::fault::Fault::Invalid(format!($($message)*)) };
}

/// A [`Fault::Unsupported`], from the arguments of `format!`. "is not supported" will follow them.
macro_rules! unsupported {
    ($($feature:tt)*) => { $crate::fault::Fault::Unsupported(format!($($feature)*)) };
}

pub(crate) use {invalid, unsupported};

impl Fault {
    /// The complaint of a decoder.
    pub fn corrupt(cause: impl Display) -> Self {
        invalid!("the file is corrupt or truncated ({cause})")
    }

    /// Blames `path`, unless another file has the blame already.
    pub fn of(self, path: &Path) -> ReadError {
        let name = path.display();
        match self {
            Self::Io(error) => ReadError::io(name, error),
            Self::Invalid(cause) => ReadError::invalid(name, cause),
            Self::Unsupported(feature) => ReadError::unsupported(name, feature),
            Self::Budget { needed, budget } => {
                ReadError::Budget { task: format!("{name}: decoding one of its chunks"), needed, budget }
            }
            Self::Named(error) => error,
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidData | ErrorKind::InvalidInput => Self::corrupt(error),
            _ => Self::Io(error),
        }
    }
}

impl From<ReadError> for Fault {
    fn from(error: ReadError) -> Self {
        Self::Named(error)
    }
}

/// Does `work` on the file at `path`, which gets the blame for any failure.
///
/// Other crates decode much of what is read. Should bad data make one panic, that is an error too.
pub(crate) fn blaming<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T, ReadError> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Fault::corrupt("its decoder gave up")))
        .map_err(|fault| fault.of(path))
}
