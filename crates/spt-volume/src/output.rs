//! Writing files without harm to what is there.

use crate::Error;
use std::collections::BTreeSet;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

/// A new file in the folder of `path`, which is removed unless it is persisted.
pub(crate) fn beside(path: &Path) -> Result<tempfile::NamedTempFile, Error> {
    // Made as any other file is, so that it gets the usual permissions.
    let file = tempfile::Builder::new()
        .prefix(".spt-")
        .make_in(spt_io::folder_of(path), |name| std::fs::File::create_new(name));
    file.map_err(|error| Error::write(path, error))
}

/// Has `write` fill a new file, and only then puts that in the place of `path`.
///
/// # Errors
/// What `write` returns, or [`Error::Write`]. Either way, `path` is as it was.
pub(crate) fn write_atomically<R, E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<R, E>,
) -> Result<R, E> {
    let failed = |error| Error::write(path, error);
    let mut buffered = BufWriter::new(beside(path)?);
    let made = write(&mut buffered)?;
    let file = buffered.into_inner().map_err(|error| failed(error.into_error()))?;
    Ok(file.persist(path).map(|_| made).map_err(|error| failed(error.error))?)
}

/// Files and folders that are being read, and so must not be written.
#[derive(Clone, Debug, Default)]
pub struct Protected(BTreeSet<PathBuf>);

impl Protected {
    /// Protects `paths` too.
    pub fn extend(&mut self, paths: impl IntoIterator<Item = impl AsRef<Path>>) {
        self.0.extend(paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()));
    }

    /// What is protected.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(PathBuf::as_path)
    }

    /// Checks that replacing `output` would change none of them.
    ///
    /// # Errors
    /// [`Error::OverwritesInput`] if it is one of them by any route, lies inside one, or holds one.
    pub fn check(&self, output: &Path) -> Result<(), Error> {
        let absolute = std::path::absolute(output).map_err(|error| Error::write(output, error))?;
        let nearest =
            absolute.ancestors().find_map(|existing| existing.canonicalize().ok()).unwrap_or_default();
        let around = nearest.ancestors().find_map(|folder| self.0.get(folder));
        let inside = self
            .0
            .range(nearest.clone()..)
            .next()
            .filter(|input| output.exists() && input.starts_with(&nearest));
        match around.or(inside) {
            Some(input) => Err(Error::OverwritesInput { path: output.into(), input: input.clone() }),
            None => Ok(()),
        }
    }
}
