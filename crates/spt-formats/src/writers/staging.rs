//! Outputs that are written under another name, and take their own only when they are whole.

use super::{Failure, WriteError, WriteOptions};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// A file or folder in the making. Dropping it leaves no trace.
pub(super) struct Staged {
    target: PathBuf,
    /// Beside the target, so that renaming never copies.
    workshop: TempDir,
}

impl Staged {
    pub fn new(target: &Path, options: &WriteOptions) -> Result<Self, Failure> {
        let parent = Path::new(".").join(target).with_file_name("").canonicalize()?;
        // Where the target is a link, what it points to is replaced.
        let target =
            target.canonicalize().unwrap_or_else(|_| parent.join(target.file_name().unwrap_or_default()));
        for input in &options.protected {
            if input.canonicalize().is_ok_and(|real| real.starts_with(&target) || target.starts_with(&real)) {
                return Err(WriteError::Protected { path: target, input: input.clone() }.into());
            }
        }
        if target.is_dir() && !options.replace_folder {
            return Err(WriteError::FolderExists { path: target }.into());
        }
        let workshop = tempfile::Builder::new().prefix(".partial-").tempdir_in(target.with_file_name(""))?;
        Ok(Self { target, workshop })
    }

    /// Where to make the file or folder.
    pub fn path(&self) -> PathBuf {
        self.workshop.path().join("new")
    }

    pub fn create_file(&self) -> io::Result<File> {
        File::create(self.path())
    }

    pub fn commit(self) -> io::Result<()> {
        let (new, old) = (self.path(), self.workshop.path().join("old"));
        if self.target.exists() {
            // A crash must not find the old output gone and the new one still in the page cache.
            sync(&new)?;
        }
        if !self.target.exists() || !(new.is_dir() || self.target.is_dir()) {
            return fs::rename(new, &self.target);
        }
        fs::rename(&self.target, &old)?;
        let renamed = fs::rename(new, &self.target);
        if renamed.is_err() && fs::rename(old, &self.target).is_err() {
            let _holds_the_old_output = self.workshop.keep();
        }
        renamed
    }
}

fn sync(path: &Path) -> io::Result<()> {
    match path.is_dir() {
        true => path.read_dir()?.try_for_each(|entry| sync(&entry?.path())),
        false => File::options().write(true).open(path)?.sync_data(),
    }
}
