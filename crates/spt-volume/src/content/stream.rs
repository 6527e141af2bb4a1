//! `.tvp` files and served streams.

use super::Content;
use crate::Error;
use spt_core::ReadError;
use spt_io::ByteSource;
use std::path::Path;
use std::sync::Arc;

pub(super) fn open(bytes: Arc<dyn ByteSource>, _memory: u64) -> Result<Box<dyn Content>, Error> {
    Err(ReadError::unsupported(bytes.name(), "a .tvp file").into())
}

/// Whether `location` is the URL of a served stream.
pub(super) fn is_served(location: &Path) -> bool {
    location.to_str().is_some_and(|url| url.starts_with("tvp://"))
}

pub(super) fn connect(_location: &Path, _memory: u64) -> Result<Box<dyn Content>, Error> {
    Err(ReadError::unsupported("tvp://", "a served stream").into())
}
