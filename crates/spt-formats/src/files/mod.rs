//! From the names that a user gives to the files of a volume, in order.

mod folder;
mod listing;
mod names;
mod numbering;
mod pattern;
mod previews;
mod scanner;

pub(crate) use listing::{Listing, Order, list};
pub(crate) use numbering::{Arrangement, arrange};

use crate::formats::folders::entries;
use std::io;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use xxhash_rust::xxh3::Xxh3;

/// A hash of the names, sizes and times of change of `paths` and of all that is in them.
pub(crate) fn fingerprint(paths: &[PathBuf]) -> io::Result<u128> {
    let mut hash = Xxh3::new();
    paths.iter().try_for_each(|path| add(&mut hash, &path.canonicalize()?))?;
    Ok(hash.digest128())
}

fn add(hash: &mut Xxh3, path: &Path) -> io::Result<()> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        return entries(path)?.iter().try_for_each(|entry| add(hash, entry));
    }
    let changed = metadata.modified()?.duration_since(UNIX_EPOCH).unwrap_or_else(|before| before.duration());
    hash.update(path.as_os_str().as_encoded_bytes());
    hash.update(&metadata.len().to_le_bytes());
    hash.update(&changed.as_nanos().to_le_bytes());
    Ok(())
}
