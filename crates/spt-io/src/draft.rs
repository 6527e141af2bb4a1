//! Files that grow beside their final name, and take it only once they are whole.

use crate::container::Header;
use crate::{Container, ContainerWriter, FileBytes, Format, WriteError, parts, rename_durably};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A container in the making, locked against other writers. Until it is published, its output is as it was.
///
/// If it is dropped, or the process dies, what was committed stays for the next draft of the same identity.
pub struct Draft {
    file: Arc<FileBytes>,
    output: PathBuf,
    header: Header,
}

impl Draft {
    /// Where the draft of `output` grows.
    pub fn name(output: &Path) -> PathBuf {
        output.with_added_extension("partial")
    }

    /// The container at `output`, if it is an intact one of `format` and `identity`.
    pub fn published(output: &Path, format: Format, identity: u128) -> Option<Container> {
        let container = Container::open(Arc::new(FileBytes::open(output).ok()?), format).ok()?;
        (container.identity == identity).then_some(container)
    }

    /// Opens or creates the draft of `output`, changing nothing in it yet.
    ///
    /// # Errors
    /// [`WriteError::Locked`] if another process is writing it.
    pub fn open(output: &Path, format: Format, identity: u128) -> Result<Self, WriteError> {
        Self::with_header(output, Header::new(format, identity))
    }

    pub(crate) fn with_header(output: &Path, header: Header) -> Result<Self, WriteError> {
        let file = Arc::new(FileBytes::lock(&Self::name(output))?.known_as(output));
        Ok(Self { file, output: output.into(), header })
    }

    /// What an earlier draft of the same identity committed.
    pub fn unfinished(&self) -> Option<Container> {
        Container::open_exactly(self.file.clone(), &self.header).ok()
    }

    /// A writer that carries on from `unfinished`, or with none starts afresh.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn writer(&self, unfinished: Option<&Container>) -> Result<ContainerWriter, WriteError> {
        match unfinished {
            Some(container) => ContainerWriter::resume(self.file.clone(), container),
            None => ContainerWriter::start(self.file.clone(), &self.header),
        }
    }

    /// Gives the last commit its final name. If that replaces a store in parts, they are then removed.
    ///
    /// # Errors
    /// If it cannot be renamed, which leaves the output as it was.
    pub fn publish(self) -> Result<(), WriteError> {
        let replaced = Header::of_file(&self.output).filter(|old| old.part_set != self.header.part_set);
        rename_durably(&Self::name(&self.output), &self.output)?;
        replaced.iter().for_each(|old| parts::remove(&self.output, old));
        Ok(())
    }

    /// Has `fill` finish the draft and then [publishes](Self::publish) it, or [abandons](Self::abandon) it if that fails.
    ///
    /// # Errors
    /// What `fill` returns, or as [`Draft::publish`].
    pub fn complete<T, E: From<WriteError>>(
        self,
        may_resume: bool,
        fill: impl FnOnce(&Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let filled = fill(&self);
        match filled {
            Ok(_) => self.publish()?,
            Err(_) => self.abandon(may_resume),
        }
        filled
    }

    /// Gives up after a failure. The draft is kept if it has a commit and `may_resume`.
    pub fn abandon(self, may_resume: bool) {
        if !may_resume || self.unfinished().is_none() {
            // The failure that led here is the one to report.
            let _ = std::fs::remove_file(Self::name(&self.output));
        }
    }
}
