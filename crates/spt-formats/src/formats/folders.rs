//! What lies in folders: their entries, and the DICOM files below one, which together count as one file.

use super::{Format, Recognised, has_ending, is_zarr, recognise};
use crate::fault::{Result, invalid};
use std::io;
use std::path::{Path, PathBuf};

/// Endings of what lies beside a scan and is never the scan.
pub(crate) const PAPERWORK: &str = "txt log csv tsv json xml ini cfg yaml yml toml md pdf htm html doc docx xls xlsx ppt pptx \
                         py ipynb sh exe dll mp4 avi mov apng gif svg spt tvp wvt";
/// How many folders are searched for DICOM, and how many files of each must be something else to pass it over.
const MAX_FOLDERS: usize = 10_000;
pub(crate) const FILES_TRIED: usize = 8;

/// What is in `folder`, in a fixed order.
pub(crate) fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// Whether a file manager left it there.
pub(crate) fn is_clutter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().to_lowercase();
    name.starts_with('.') || ["thumbs.db", "desktop.ini", "__macosx"].contains(&name.as_str())
}

pub(crate) fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(entries(folder)?.into_iter().filter(|path| !is_clutter(path)).collect())
}

/// Whether it is the table of contents of a DICOM disc.
pub(crate) fn is_dicom_index(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("DICOMDIR"))
}

pub(crate) fn is_dicom(path: &Path) -> bool {
    matches!(recognise(path), Ok(Recognised::Known(Format::Dicom)))
}

/// The DICOM files in `top` and in the folders below it, as discs and archives lay them out. Links to folders are
/// not followed.
pub(crate) fn dicom_below(top: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    let mut folders = vec![top.to_owned()];
    for _ in 0..MAX_FOLDERS {
        let Some(folder) = folders.pop() else { break };
        let mut files = visible_entries(&folder).map_err(|fault| fault.of(&folder))?;
        let inner = files.extract_if(.., |path| path.symlink_metadata().is_ok_and(|entry| entry.is_dir()));
        folders.extend(inner.filter(|inner| !is_zarr(inner)));
        files.retain(|path| !is_dicom_index(path) && !has_ending(path, PAPERWORK));
        if files.iter().take(FILES_TRIED).any(|path| is_dicom(path)) {
            found.extend(files.into_iter().filter(|path| has_ending(path, "dcm") || is_dicom(path)));
        }
    }
    match (found.is_empty(), folders.is_empty()) {
        (true, _) => Err(invalid!("there is no DICOM image in the folder or below it")),
        (_, false) => Err(invalid!("it has more than the limit of {MAX_FOLDERS} folders; name one of them")),
        _ => Ok(found),
    }
}
