//! The library's failures as Python's usual exceptions.

use pyo3::PyErr;
use pyo3::exceptions::*;
use spt_cli::Failure;
use spt_volume::ErrorKind;

pub fn exception(failure: impl Into<Failure>) -> PyErr {
    let failure = failure.into();
    let message = failure.to_string();
    match failure.kind() {
        ErrorKind::Usage | ErrorKind::InvalidData | ErrorKind::Unsupported => PyValueError::new_err(message),
        ErrorKind::OutOfRange => PyIndexError::new_err(message),
        ErrorKind::NotFound => PyFileNotFoundError::new_err(message),
        ErrorKind::Exists => PyFileExistsError::new_err(message),
        ErrorKind::Permission => PyPermissionError::new_err(message),
        ErrorKind::Io => PyOSError::new_err(message),
        ErrorKind::Memory => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}
