//! Exports and pictures, which are written under another name and take their own only when they are whole.

use crate::file::{copy_access, sync_if_possible};
use crate::{Container, FileBytes, WriteError};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The folders of this process's unfinished outputs.
static STAGING_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn staging_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    STAGING_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every unfinished [`Staged`] output, and ends the process with `status` before any can be published.
pub fn exit_without_litter(status: i32) -> ! {
    let staging_folders = staging_folders();
    for staging in staging_folders.iter() {
        // Other threads may still be adding files.
        let _ = (0..100).find(|_| fs::remove_dir_all(staging).is_ok());
    }
    std::process::exit(status)
}

/// A file or folder in the making, in the folder `OUTPUT.spt-partial`.
///
/// Dropping it leaves no trace. What a killed process leaves is removed by the next one that makes the same output.
pub struct Staged {
    /// As the caller gave it, for messages.
    name: PathBuf,
    target: PathBuf,
    replace: bool,
    /// Beside the target, so that renaming never copies.
    staging: PathBuf,
    lock: Option<FileBytes>,
}

impl Staged {
    /// Starts an output, which may `replace` anything but a store.
    ///
    /// # Errors
    /// As [`Staged::check`], if another process is making the same output, or if its folder cannot be written.
    pub fn new(output: &Path, replace: bool) -> Result<Self, WriteError> {
        let failed = |error| WriteError::io(output.display(), error);
        // Where the output is a link, what it points to is replaced.
        let target = output.canonicalize().or_else(|_| std::path::absolute(output)).map_err(failed)?;
        let staging = target.with_added_extension("spt-partial");
        Self::check(output, replace)?;

        let mut staging_folders = staging_folders();
        match fs::create_dir(&staging) {
            Err(_) if staging.symlink_metadata().is_ok_and(|old| old.is_dir()) => {}
            created => created.map_err(failed)?,
        }
        let lock = FileBytes::lock(&staging.join("lock")).map_err(|error| match error {
            WriteError::Locked { .. } => WriteError::Locked { name: output.display().to_string() },
            other => other,
        })?;
        staging_folders.push(staging.clone());
        drop(staging_folders);

        let staged = Self { name: output.into(), target, replace, staging, lock: Some(lock) };
        staged.clear().map_err(failed)?;
        staged.keep_private();
        Self::check(output, replace).map(|()| staged)
    }

    /// Checks that something new may take the name `output`.
    ///
    /// # Errors
    /// [`WriteError::IsStore`] if it is a store or holds one, and [`WriteError::Exists`] if it is anything else that
    /// one may not `replace`.
    pub fn check(output: &Path, replace: bool) -> Result<(), WriteError> {
        let failed = |error| WriteError::io(output.display(), error);
        if output.symlink_metadata().is_err() {
            return Ok(());
        }
        let exists = || WriteError::Exists { path: output.into() };
        if output.is_dir() && !replace {
            return Err(exists());
        }
        if let Some(path) = find_store(output).map_err(failed)? {
            return Err(WriteError::IsStore { path });
        }
        if output.exists() && !output.is_file() && !output.is_dir() {
            return Err(failed(io::Error::other("it is a device or a pipe")));
        }
        if replace { Ok(()) } else { Err(exists()) }
    }

    /// Where to make the file or folder.
    pub fn path(&self) -> PathBuf {
        self.staging.join("new")
    }

    /// Makes it a file.
    ///
    /// # Errors
    /// If that cannot be created.
    pub fn create_file(&self) -> io::Result<File> {
        File::create(self.path())
    }

    /// Gives it its name, and the permissions of what it replaces.
    ///
    /// # Errors
    /// If it cannot be renamed, or something that it may not replace has appeared. The output is then as it was.
    pub fn commit(self) -> Result<(), WriteError> {
        Self::check(&self.name, self.replace)?;
        self.swap().map_err(|error| WriteError::io(self.name.display(), error))
    }

    fn swap(&self) -> io::Result<()> {
        let new = self.path();
        let Ok(replaced) = self.target.metadata() else { return fs::rename(new, &self.target) };
        // A crash must not find the old output gone and the new one still in the page cache.
        sync_all_in(&new)?;
        let _not_while_exiting = staging_folders();
        let is_folder = new.is_dir();
        if !is_folder && !replaced.is_dir() {
            copy_access(&replaced, &new);
            return fs::rename(new, &self.target);
        }
        fs::rename(&self.target, self.staging.join("old"))?;
        fs::rename(new, &self.target)?;
        if is_folder && replaced.is_dir() {
            copy_access(&replaced, &self.target);
        }
        Ok(())
    }

    /// Keeps others out while an output is being replaced, since that may be private.
    fn keep_private(&self) {
        #[cfg(unix)]
        if self.target.exists() {
            use std::os::unix::fs::PermissionsExt;
            // Some file systems have no permissions.
            let _ = fs::set_permissions(&self.staging, fs::Permissions::from_mode(0o700));
        }
    }

    /// Empties the staging folder. An old output that was moved aside, and never replaced, goes back.
    fn clear(&self) -> io::Result<()> {
        let old = self.staging.join("old");
        if self.path().exists() && old.exists() && !self.target.exists() {
            fs::rename(&old, &self.target)?;
        }
        [old, self.path()].iter().try_for_each(|path| match path.symlink_metadata() {
            Ok(found) if found.is_dir() => fs::remove_dir_all(path),
            Ok(_) => fs::remove_file(path),
            Err(_) => Ok(()),
        })
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // What stays costs only space, and is in plain sight.
        let _ = self.clear();
        // Closed first, since a network file system keeps an open file in its folder.
        self.lock = None;
        let _ = fs::remove_file(self.staging.join("lock"));
        let _ = fs::remove_dir(&self.staging);
        staging_folders().retain(|staging| *staging != self.staging);
    }
}

/// A store, or a part of one, at or under `path`. Links inside a folder are not followed, as removing it does not.
fn find_store(path: &Path) -> io::Result<Option<PathBuf>> {
    if path.is_file() {
        let is_store = FileBytes::open(path).is_ok_and(|file| Container::kind_of(&file).is_some());
        return Ok(is_store.then(|| path.into()));
    }
    if path.is_dir() {
        for entry in path.read_dir()? {
            let entry = entry?;
            if !entry.file_type()?.is_symlink()
                && let Some(store) = find_store(&entry.path())?
            {
                return Ok(Some(store));
            }
        }
    }
    Ok(None)
}

fn sync_all_in(path: &Path) -> io::Result<()> {
    match path.is_dir() {
        true => path.read_dir()?.try_for_each(|entry| sync_all_in(&entry?.path())),
        false => sync_if_possible(File::options().write(true).open(path)?.sync_data()),
    }
}
