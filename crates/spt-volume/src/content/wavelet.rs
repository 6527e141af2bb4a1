//! `.wvt` files.

use super::Content;
use crate::Error;
use spt_core::ReadError;
use spt_io::ByteSource;
use std::sync::Arc;

pub(super) fn open(bytes: Arc<dyn ByteSource>, _memory: u64) -> Result<Box<dyn Content>, Error> {
    Err(ReadError::unsupported(bytes.name(), "a .wvt file").into())
}
