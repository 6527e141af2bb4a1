//! Stores that several processes build apart: numbered part files, and a small head that refers into them.

use crate::container::Header;
use crate::{ByteSource, Container, Draft, FileBytes, Format, WriteError};
use spt_core::ReadError;
use std::io;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use twox_hash::XxHash3_64;

/// The most part files that one store keeps open, well under the usual limit on a process.
const OPEN_FILES: usize = 128;

/// What follows the head's name in the name of a part.
fn suffix(part_set: u64, part: u16) -> String {
    format!(".parts/{part_set:016x}.{part}")
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The files of one build in parts, which are numbered from 1. Each process makes its own, and all agree.
///
/// A reference to a record of a part is valid in the head as it is, so merging copies no payload.
#[derive(Clone)]
pub struct Parts {
    output: PathBuf,
    head: Header,
}

impl Parts {
    /// The `count` parts of the store that will be `output`. They never take the names of those that it has now.
    pub fn new(output: &Path, format: Format, identity: u128, count: NonZeroU16) -> Self {
        let replaced = Header::of_file(output).map_or(0, |old| old.part_set.get());
        let recipe = [identity, count.get().into(), replaced.into()].map(u128::to_le_bytes);
        let mut head = Header::new(format, identity);
        head.parts = count.get().into();
        head.part_set = XxHash3_64::oneshot(recipe.as_flattened()).into();
        Self { output: output.into(), head }
    }

    /// The folder that holds the parts of the store `output`.
    pub fn folder(output: &Path) -> PathBuf {
        with_suffix(output, ".parts")
    }

    /// Where a finished part lies.
    pub fn path(&self, part: u16) -> PathBuf {
        with_suffix(&self.output, &suffix(self.head.part_set.get(), part))
    }

    fn header(&self, part: u16) -> Header {
        assert!((1..=self.head.parts.get()).contains(&part), "there is no part {part}");
        let mut header = self.head;
        header.part = part.into();
        header
    }

    /// The draft of one part.
    ///
    /// # Errors
    /// If the folder cannot be made, or as [`Draft::open`].
    ///
    /// # Panics
    /// If there is no such part.
    pub fn draft(&self, part: u16) -> Result<Draft, WriteError> {
        let folder = Self::folder(&self.output);
        std::fs::create_dir_all(&folder).map_err(|error| WriteError::io(folder.display(), error))?;
        Draft::with_header(&self.path(part), self.header(part), &self.output)
    }

    /// A finished part. It reads its own records only.
    ///
    /// # Errors
    /// If it has not been published, or is damaged.
    ///
    /// # Panics
    /// If there is no such part.
    pub fn open(&self, part: u16) -> Result<Container, ReadError> {
        let path = self.path(part);
        let count = self.head.parts;
        if !path.exists() {
            let cause =
                format!("part {part} of {count} has not been built from this input with these options");
            return Err(ReadError::invalid(self.output.display(), cause));
        }
        Container::open_exactly(Arc::new(FileBytes::open(&path)?), &self.header(part))
    }

    /// The draft of the head, whose writer reads the records of every part.
    ///
    /// # Errors
    /// As [`Draft::open`].
    pub fn head(&self) -> Result<Draft, WriteError> {
        Draft::with_header(&self.output, self.head, &self.output)
    }
}

/// Removes the parts of the head `old`, which `output` no longer is. One that stays costs only space.
pub(crate) fn remove(output: &Path, old: &Header) {
    for part in (1..=old.parts.get()).filter(|_| old.part == 0) {
        let _ = std::fs::remove_file(with_suffix(output, &suffix(old.part_set.get(), part)));
    }
    if old.parts != 0 {
        let _ = std::fs::remove_dir(Parts::folder(output));
    }
}

/// The parts of an open head.
pub(crate) struct PartFiles {
    part_set: u64,
    pub(crate) count: u16,
    open: quick_cache::sync::Cache<u16, Arc<dyn ByteSource>>,
}

impl PartFiles {
    /// Those that `header` names, if it is a head's.
    pub(crate) fn of(header: &Header) -> Option<Arc<Self>> {
        let part_set = header.part_set.get();
        let count = header.parts.get();
        (header.part == 0 && count > 0)
            .then(|| Arc::new(Self { part_set, count, open: quick_cache::sync::Cache::new(OPEN_FILES) }))
    }

    pub(crate) fn get(&self, head: &dyn ByteSource, part: u16) -> Result<Arc<dyn ByteSource>, ReadError> {
        let suffix = suffix(self.part_set, part);
        self.open.get_or_insert_with(&part, || head.beside(&suffix)).map_err(|error| {
            let name = head.name();
            match error.kind() {
                io::ErrorKind::NotFound => {
                    let count = self.count;
                    ReadError::invalid(
                        name,
                        format_args!("part {part} of {count}, {name}{suffix}, is missing"),
                    )
                }
                _ => ReadError::io(format_args!("{name}{suffix}"), error),
            }
        })
    }
}
