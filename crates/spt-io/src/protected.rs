//! The inputs of a task, which none of its outputs may change.

use crate::{WriteError, folder_of};
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use twox_hash::XxHash3_64;

/// Files and folders that are being read, and so must not be written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Protected(Arc<Inputs>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Inputs {
    /// Hashes of their real paths, since a series may have a hundred thousand.
    hashes: HashSet<u64>,
    /// The real paths of the folders that they lie in.
    folders: BTreeSet<PathBuf>,
}

fn hash(path: &Path) -> u64 {
    XxHash3_64::oneshot(path.as_os_str().as_encoded_bytes())
}

impl Protected {
    /// Protects `paths` too.
    pub fn extend(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        let inputs = Arc::make_mut(&mut self.0);
        for real in paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()) {
            inputs.hashes.insert(hash(&real));
            inputs.folders.insert(folder_of(&real).into());
        }
    }

    /// Protects those of `other` too.
    pub fn join(&mut self, other: &Self) {
        let inputs = Arc::make_mut(&mut self.0);
        inputs.hashes.extend(&other.0.hashes);
        inputs.folders.extend(other.0.folders.iter().cloned());
    }

    /// Checks that writing `output` would change none of them.
    ///
    /// # Errors
    /// [`WriteError::ChangesInput`] if it is one of them by any route, lies inside one, or holds one.
    pub fn check(&self, output: &Path) -> Result<(), WriteError> {
        let absolute =
            std::path::absolute(output).map_err(|error| WriteError::io(output.display(), error))?;
        let nearest =
            absolute.ancestors().find_map(|existing| existing.canonicalize().ok()).unwrap_or_default();
        let around = nearest.ancestors().find(|path| self.0.hashes.contains(&hash(path)));
        let next_folder = self.0.folders.range(nearest.clone()..).next().map(PathBuf::as_path);
        let inside = next_folder.filter(|folder| output.exists() && folder.starts_with(&nearest));
        match around.or(inside) {
            Some(input) => Err(WriteError::ChangesInput { path: output.into(), input: input.into() }),
            None => Ok(()),
        }
    }
}
