//! Writing pictures and reports without harm to what is there.

use crate::{Error, Scene};
use spt_io::{Protected, Staged};
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// What every picture and video says of itself, by which it is known again.
pub(crate) const MARK: &str = "Drawn by spt";
/// Formats keep such text this near to their start or their end. No saved scene is longer.
const MARKED_BYTES: u64 = 1 << 20;

/// A kind of file that a rendering writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RenderOutput {
    /// A still, an animation or a video.
    Picture,
    /// A scene with every choice filled in.
    Scene,
    /// A line of JSON for each frame.
    Stats,
}

impl RenderOutput {
    /// Checks that this may be written to `path`. It replaces only an earlier one of its kind that is not
    /// write-protected, unless it is `forced`, and never one of the `inputs` or a store.
    ///
    /// # Errors
    /// [`Error::Output`], which says what is in the way.
    pub fn check(self, path: &Path, inputs: &Protected, forced: bool) -> Result<(), Error> {
        inputs.check(path)?;
        if self != Self::Picture && is_stream(path) {
            return Ok(());
        }
        if path.is_dir() {
            return Err(Error::write(path, io::ErrorKind::IsADirectory));
        }
        let is_writable = path.metadata().is_ok_and(|old| old.is_file() && !old.permissions().readonly());
        let replace = forced || (is_writable && self.is_in(path).unwrap_or(false));
        Ok(Staged::check(path, replace)?)
    }

    /// Whether the file at `path` is one that this library wrote, or is empty, as `mktemp` leaves one.
    fn is_in(self, path: &Path) -> io::Result<bool> {
        let mut file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut text_at = |offset: u64| {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(offset))?;
            (&file).take(MARKED_BYTES).read_to_end(&mut bytes)?;
            io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        let start = text_at(0)?;
        Ok(match self {
            _ if length == 0 => true,
            Self::Picture => {
                start.contains(MARK) || text_at(length.saturating_sub(MARKED_BYTES))?.contains(MARK)
            }
            Self::Scene => Scene::from_json(&start).is_ok_and(|scene| scene.to_json() == start),
            Self::Stats => {
                let first =
                    serde_json::from_str::<serde_json::Value>(start.lines().next().unwrap_or_default());
                first.is_ok_and(|frame| ["cut", "bytes_read"].iter().all(|key| frame.get(key).is_some()))
            }
        })
    }
}

/// Whether `path` is a pipe or a terminal, or stands for one of the process's own outputs.
fn is_stream(path: &Path) -> bool {
    let is_own =
        path == Path::new("/dev/stdout") || path == Path::new("/dev/stderr") || path.starts_with("/dev/fd");
    is_own || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Opens a text output that may be read as it grows, such as a pipe. An old file is replaced, and not emptied, in case
/// it has other names.
///
/// # Errors
/// If it cannot be created, or is a store.
pub(super) fn create_report(path: &Path) -> Result<File, Error> {
    let failed = |error| Error::write(path, error);
    if is_stream(path) {
        return File::options().append(true).open(path).map_err(failed);
    }
    let staged = Staged::new(path, true)?;
    let file = staged.create_file().map_err(failed)?;
    staged.commit()?;
    Ok(file)
}

/// Has `write` fill a new file, and only then puts that in the place of `path`, unless that is a store.
///
/// # Errors
/// What `write` returns, or why the file cannot be written. Either way, `path` is as it was.
pub(crate) fn write_atomically<R, E: From<Error>>(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<R, E>,
) -> Result<R, E> {
    let failed = |error| Error::write(path, error);
    if path.is_dir() {
        return Err(failed(io::ErrorKind::IsADirectory.into()).into());
    }
    let staged = Staged::new(path, true).map_err(Error::from)?;
    let mut buffered = BufWriter::new(staged.create_file().map_err(failed)?);
    let made = write(&mut buffered)?;
    buffered.into_inner().map_err(|error| failed(error.into_error()))?;
    staged.commit().map_err(Error::from)?;
    Ok(made)
}
