//! Files that grow beside their final name, and take it only once they are whole.

use crate::container::Header;
use crate::file::{copy_access, rename_durably};
use crate::{BuildError, Container, ContainerWriter, FileBytes, Format, WriteError, parts};
use serde::Serialize;
use std::fs::Metadata;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use twox_hash::XxHash3_128;

/// A container in the making, locked against other writers. Until it is published, its output is as it was.
///
/// If it is dropped, or the process dies, what was committed stays for the next draft of the same identity.
pub struct Draft {
    file: Arc<FileBytes>,
    output: PathBuf,
    header: Header,
    /// What it will replace, which is locked so that nobody appends steps that would then be lost.
    _replaced: Option<FileBytes>,
    /// Those that it will have, if it replaces a store or is a part of one that does.
    access: Option<Metadata>,
}

impl Draft {
    /// Where the draft of `output` grows.
    pub fn name(output: &Path) -> PathBuf {
        output.with_added_extension("partial")
    }

    /// Checks that a new file may take the name `output`.
    ///
    /// # Errors
    /// [`BuildError::Exists`] if that is a folder, or anything else that one may not `replace`.
    pub fn check_free(output: &Path, replace: bool) -> Result<(), BuildError> {
        let is_taken = output.is_dir() || (!replace && output.symlink_metadata().is_ok());
        if is_taken { Err(BuildError::Exists { path: output.into() }) } else { Ok(()) }
    }

    /// A hash of a build's `recipe` and of its input's `fingerprint`. With none, it is random.
    pub fn identity(recipe: &impl Serialize, fingerprint: Option<u128>) -> u128 {
        let input = fingerprint.unwrap_or_else(|| RandomState::new().hash_one(0).into());
        XxHash3_128::oneshot(
            &serde_json::to_vec(&(recipe, input.to_string())).expect("every key is a string"),
        )
    }

    /// Opens or creates the draft of `output`, changing nothing in it yet.
    ///
    /// # Errors
    /// [`WriteError::Locked`] if another process is writing it, or appending to `output`.
    pub fn open(output: &Path, format: Format, identity: u128) -> Result<Self, WriteError> {
        Self::with_header(output, Header::new(format, identity), output)
    }

    /// The draft of a file of `store`, which is `output` unless that is one of its parts.
    pub(crate) fn with_header(output: &Path, header: Header, store: &Path) -> Result<Self, WriteError> {
        let replaced = match output.is_file().then(|| FileBytes::lock(output)) {
            Some(Err(locked @ WriteError::Locked { .. })) => return Err(locked),
            // One that cannot be opened for writing is not being appended to either.
            other => other.and_then(Result::ok),
        };
        let name = Self::name(output);
        if is_link(&name) {
            std::fs::remove_file(&name).map_err(|error| WriteError::io(name.display(), error))?;
        }
        let file = Arc::new(FileBytes::lock(&name)?.known_as(output));
        let access = store.metadata().ok().filter(Metadata::is_file);
        #[cfg(unix)]
        if access.is_some() {
            use std::os::unix::fs::PermissionsExt;
            // What it replaces may be private. Some file systems have no permissions.
            let _ = std::fs::set_permissions(&name, std::fs::Permissions::from_mode(0o600));
        }
        Ok(Self { file, output: output.into(), header, _replaced: replaced, access })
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
    fn publish(self) -> Result<(), WriteError> {
        let replaced = Header::of_file(&self.output).filter(|old| old.part_set != self.header.part_set);
        self.access.iter().for_each(|access| copy_access(access, &Self::name(&self.output)));
        rename_durably(&Self::name(&self.output), &self.output)?;
        replaced.iter().for_each(|old| parts::remove(&self.output, old));
        Ok(())
    }

    /// Has `fill` finish the draft, and then gives it its final name. If that fails, a draft that has a commit is kept
    /// if it `may_resume`.
    ///
    /// # Errors
    /// What `fill` returns, or if the draft cannot be renamed. The output is then as it was.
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

    fn abandon(self, may_resume: bool) {
        if !may_resume || self.unfinished().is_none() {
            // The failure that led here is the one to report.
            let _ = std::fs::remove_file(Self::name(&self.output));
        }
    }
}

/// Whether writing to `path` would change a file of another name.
fn is_link(path: &Path) -> bool {
    let Ok(found) = path.symlink_metadata() else { return false };
    #[cfg(unix)]
    if found.is_file() && std::os::unix::fs::MetadataExt::nlink(&found) > 1 {
        return true;
    }
    found.is_symlink()
}
