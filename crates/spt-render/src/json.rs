//! Reading the small JSON files of scenes and colour maps.

use spt_core::ReadError;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Larger files are not scenes, and are refused before they fill the memory.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// The content of a small JSON file, without any byte order mark.
pub(crate) fn read_json(path: &Path) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| ReadError::io(path.display(), error))?;
    match bytes.len() as u64 > MAX_FILE_BYTES {
        true => Err(ReadError::invalid(
            path.display(),
            format_args!("it is larger than {} MiB", MAX_FILE_BYTES >> 20),
        )),
        false => Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).into()),
    }
}
