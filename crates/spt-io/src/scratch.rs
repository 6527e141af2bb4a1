//! Working space that is in memory while it fits, and in a nameless file when it does not.

use crate::{ByteSource, ByteStore, FileBytes};
use spt_core::{ReadError, Region, SampleType, Voxels, VoxelsMut};
use std::path::{Path, PathBuf};

/// Where working space may go.
#[derive(Clone, Debug)]
pub struct Scratch {
    /// The most bytes to keep in memory.
    pub memory: u64,
    /// The folder for anything larger. The files have no names, so even a killed process leaves none.
    pub folder: PathBuf,
}

impl Scratch {
    /// The same folder, with another allowance of memory.
    #[must_use]
    pub fn with_memory(&self, memory: u64) -> Self {
        Self { memory, folder: self.folder.clone() }
    }
}

enum Backing {
    Memory(Vec<u8>),
    File(FileBytes),
}

/// Bytes of working space, at first all zero.
pub struct Spool(Backing);

impl Spool {
    /// Makes room for `size` bytes.
    ///
    /// # Errors
    /// If a file is needed and cannot be made.
    pub fn new(size: u64, scratch: &Scratch) -> Result<Self, ReadError> {
        if size <= scratch.memory {
            return Ok(Self(Backing::Memory(vec![0; size as usize])));
        }
        Self::on_disk(size, &scratch.folder)
    }

    /// Makes a file of `size` bytes in `folder`, which grows if more is written.
    ///
    /// # Errors
    /// If it cannot be made.
    pub fn on_disk(size: u64, folder: &Path) -> Result<Self, ReadError> {
        let name = format!("scratch space in {}", folder.display());
        let file = tempfile::tempfile_in(folder).and_then(|file| file.set_len(size).map(|()| file));
        Ok(Self(Backing::File(FileBytes::new(file.map_err(|error| ReadError::io(&name, error))?, name))))
    }

    /// Whether it is a file.
    pub fn is_on_disk(&self) -> bool {
        matches!(self.0, Backing::File(_))
    }

    /// Fills `buffer` from `offset`.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), ReadError> {
        let source: &dyn ByteSource = match &self.0 {
            Backing::Memory(bytes) => bytes,
            Backing::File(file) => file,
        };
        source.read_at(offset, buffer).map_err(|error| ReadError::io(source.name(), error))
    }

    /// Puts `bytes` at `offset`, where they must fit unless it is [on disk](Spool::on_disk).
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<(), ReadError> {
        match &mut self.0 {
            Backing::Memory(all) => all[offset as usize..][..bytes.len()].copy_from_slice(bytes),
            Backing::File(file) => {
                file.write_at(offset, bytes).map_err(|error| ReadError::io(file.name(), error))?
            }
        }
        Ok(())
    }
}

/// A dense volume in a [`Spool`], written and read in boxes. Its z axis wraps around, so it can be a window.
pub struct ScratchVolume {
    spool: Spool,
    sample_type: SampleType,
    shape: [usize; 3],
}

impl ScratchVolume {
    /// Makes room for `shape` samples.
    ///
    /// # Errors
    /// As [`Spool::new`].
    pub fn new(sample_type: SampleType, shape: [usize; 3], scratch: &Scratch) -> Result<Self, ReadError> {
        let size = Region::whole(shape).len() as u64 * sample_type.size() as u64;
        Ok(Self { spool: Spool::new(size, scratch)?, sample_type, shape })
    }

    /// The type of its samples.
    pub fn sample_type(&self) -> SampleType {
        self.sample_type
    }

    /// The bytes that it has on disk.
    pub fn disk_bytes(&self) -> u64 {
        u64::from(self.spool.is_on_disk())
            * Region::whole(self.shape).len() as u64
            * self.sample_type.size() as u64
    }

    /// The length in bytes of the contiguous runs of `region`, and their offsets.
    fn runs(&self, region: Region) -> (usize, impl Iterator<Item = u64> + use<>) {
        let [depth, ny, nx] = self.shape;
        let [_, rows, columns] = region.shape();
        let size = self.sample_type.size();
        let rows_in_run = if columns == nx { rows } else { 1 };
        let starts =
            region.range(0).flat_map(move |z| region.range(1).step_by(rows_in_run).map(move |y| (z, y)));
        let offset =
            move |(z, y)| ((z % depth * ny + y) as u64 * nx as u64 + region.start[2] as u64) * size as u64;
        (rows_in_run * columns * size, starts.map(offset))
    }

    /// Stores `voxels` as `region`.
    ///
    /// # Errors
    /// As [`Spool::write`].
    pub fn write(&mut self, region: Region, voxels: &Voxels) -> Result<(), ReadError> {
        let (len, offsets) = self.runs(region);
        offsets
            .zip(voxels.bytes().chunks_exact(len))
            .try_for_each(|(offset, run)| self.spool.write(offset, run))
    }

    /// Fills `out` from `region`.
    ///
    /// # Errors
    /// As [`Spool::read`].
    pub fn read(&self, region: Region, out: VoxelsMut<'_>) -> Result<(), ReadError> {
        let (len, offsets) = self.runs(region);
        offsets
            .zip(out.into_bytes().chunks_exact_mut(len))
            .try_for_each(|(offset, run)| self.spool.read(offset, run))
    }
}
