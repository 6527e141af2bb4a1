//! Memory maps, which spare a system call for each read. That counts where reads are of a few KiB or less.

use crate::{ByteSource, FileBytes};
use spt_core::ReadError;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// A caller's promise that files may be mapped into memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MayMap(());

impl MayMap {
    /// Makes the promise.
    ///
    /// # Safety
    /// Nothing may change or shorten a file that is opened with it, for as long as that is open: a read past a new
    /// end kills the process, as does a failure of the disk.
    pub unsafe fn promise() -> Self {
        Self(())
    }
}

/// A file mapped into memory. Its pages count against no budget. The parts of a store are not mapped.
#[derive(Debug)]
pub struct MappedBytes {
    map: memmap2::Mmap,
    file: FileBytes,
}

impl MappedBytes {
    /// Maps the file at `path`.
    ///
    /// # Errors
    /// If the file cannot be opened or mapped.
    pub fn open(path: &Path, _: MayMap) -> Result<Self, ReadError> {
        let file = FileBytes::open(path)?;
        // SAFETY: whoever made the `MayMap` promised that the file stays as it is.
        let map = unsafe { memmap2::Mmap::map(file.handle()) };
        Ok(Self { map: map.map_err(|error| ReadError::io(file.name(), error))?, file })
    }
}

impl ByteSource for MappedBytes {
    fn name(&self) -> &str {
        self.file.name()
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.map.len() as u64)
    }

    fn version(&self) -> io::Result<u64> {
        self.file.version()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        crate::bytes::read_slice(&self.map, offset, buffer)
    }

    fn prefetch(&self, ranges: &[Range<u64>]) {
        self.file.prefetch(ranges);
    }

    fn is_hole(&self, range: Range<u64>) -> bool {
        self.file.is_hole(range)
    }

    fn beside(&self, suffix: &str) -> io::Result<Arc<dyn ByteSource>> {
        self.file.beside(suffix)
    }
}
