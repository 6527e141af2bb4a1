//! Memory maps, for callers who want the fastest warm lookups.

use crate::ByteSource;
use spt_core::ReadError;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file mapped into memory. Its pages count against no budget. The parts of a store are not mapped.
#[derive(Debug)]
pub struct MappedBytes {
    map: memmap2::Mmap,
    name: String,
    path: PathBuf,
}

impl MappedBytes {
    /// Maps the file at `path`.
    ///
    /// # Safety
    /// Nothing may change or shorten the file while the map lives: a read past a new end kills the process.
    ///
    /// # Errors
    /// If the file cannot be opened or mapped.
    pub unsafe fn open(path: &Path) -> Result<Self, ReadError> {
        let name = path.display().to_string();
        let file = std::fs::File::open(path).map_err(|error| ReadError::io(&name, error))?;
        // SAFETY: the caller promises that the file stays as it is.
        let map = unsafe { memmap2::Mmap::map(&file) };
        Ok(Self { map: map.map_err(|error| ReadError::io(&name, error))?, name, path: path.into() })
    }
}

impl ByteSource for MappedBytes {
    fn name(&self) -> &str {
        &self.name
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.map.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        crate::bytes::read_slice(&self.map, offset, buffer)
    }

    fn beside(&self, suffix: &str) -> io::Result<Arc<dyn ByteSource>> {
        crate::FileBytes::open(&self.path).map_err(io::Error::other)?.beside(suffix)
    }
}
