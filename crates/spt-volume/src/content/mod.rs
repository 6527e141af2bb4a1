//! What a [`Volume`](crate::Volume) may hold: one module for each kind of file, and one for all that is not built.

mod spt;
#[cfg(feature = "tvpredict")]
pub(crate) mod stream;
mod unbuilt;
#[cfg(feature = "wavetree")]
pub(crate) mod wavelet;

pub(crate) use unbuilt::Unbuilt;

use crate::{BackendOptions, Error};
use spt_core::{BrickSource, Progress, ReadError, Source, Statistics, Tolerance, VolumeInfo};
use spt_io::{ByteSource, Container, Damage, FileBytes, is_url, open_bytes};
use spt_render::{RenderOptions, Renderer};
use std::any::Any;
use std::path::Path;
use std::sync::Arc;

/// The kinds of file, as their headers and their extensions name them.
const KINDS: [[u8; 4]; 3] = [*b"spt ", *b"tvp ", *b"wvt "];

/// What a store is, for people and for programs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StoreDescription {
    /// Its usual extension.
    pub format: &'static str,
    /// What it keeps of its source, such as `lossless`.
    pub fidelity: String,
    /// Its size, unless it is a live stream.
    pub bytes: Option<u64>,
    /// Labelled lines on how it is built.
    pub lines: Vec<(&'static str, String)>,
    /// The same facts as JSON fields.
    pub fields: serde_json::Map<String, serde_json::Value>,
}

pub(crate) trait Content: Any + Send + Sync {
    fn info(&self) -> &VolumeInfo;

    /// The volume as a renderer takes it.
    fn bricks(&self) -> Arc<dyn BrickSource>;

    /// Calls `work` once with the stored samples, within each channel's tolerance if it has coarser ones.
    fn lend(&self, tolerances: &[Tolerance], work: &mut dyn FnMut(&dyn Source));

    /// The most memory that it holds.
    fn memory(&self) -> u64;

    /// Of every voxel of each channel.
    fn statistics(&self, _: Progress<'_>) -> Result<Vec<Statistics>, Error> {
        let bricks = self.bricks();
        Ok((0..self.info().channels.len())
            .map(|channel| bricks.statistics(channel))
            .collect::<Result<_, _>>()?)
    }

    /// What it is, if it is a store.
    fn describe(&self) -> Result<Option<StoreDescription>, Error>;

    /// Reads and checks everything.
    fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error>;

    fn renderer(&self, backend: BackendOptions, options: RenderOptions) -> Result<Renderer<'static>, Error> {
        Ok(Renderer::new(self.bricks(), backend.open()?, options)?)
    }

    /// The same volume with the steps that have been appended since, if there are any. It was opened from `location`.
    fn extended(&self, _location: &Path) -> Result<Option<Box<dyn Content>>, Error> {
        Ok(None)
    }
}

fn kind_by_name(path: &Path) -> Option<[u8; 4]> {
    let extension = path.extension()?.as_encoded_bytes();
    KINDS.into_iter().find(|kind| kind.trim_ascii().eq_ignore_ascii_case(extension))
}

/// Whether `location` is named as an `.spt` store is. It caches only its index, where others hold voxels.
pub(crate) fn is_tree(location: &Path) -> bool {
    kind_by_name(Path::new(&spt_io::name_of(location))) == Some(KINDS[0])
}

/// Whether `location` is named as a store is, or is a local file that starts as one.
pub(crate) fn is_store(location: &Path) -> bool {
    #[cfg(feature = "tvpredict")]
    if stream::is_served(location) {
        return true;
    }
    let starts_as_one = || {
        location.is_file() && FileBytes::open(location).is_ok_and(|file| Container::kind_of(&file).is_some())
    };
    kind_by_name(Path::new(&spt_io::name_of(location))).is_some() || starts_as_one()
}

/// Whether what is at `url` starts as a store does. It takes a request.
pub(crate) fn serves_store(url: &Path) -> bool {
    open_bytes(url, 0).is_ok_and(|bytes| Container::kind_of(&*bytes).is_some())
}

/// The bytes at `location`, and how much of `memory` that leaves.
pub(crate) fn bytes_at(location: &Path, memory: u64) -> Result<(Arc<dyn ByteSource>, u64), ReadError> {
    let fetched = if is_url(location) { (memory / 2).min(256 << 20) } else { 0 };
    Ok((open_bytes(location, fetched)?, memory - fetched))
}

/// Opens a store of any kind to hold about `memory` bytes. Returns it, and how many of those its bytes take.
pub(crate) fn open_store(location: &Path, memory: u64) -> Result<(Box<dyn Content>, u64), Error> {
    #[cfg(feature = "tvpredict")]
    if stream::is_served(location) {
        return Ok((stream::connect(location, memory)?, 0));
    }
    let (bytes, left) = bytes_at(location, memory)?;
    let content = match &Container::kind_of(&*bytes).or(kind_by_name(location)).unwrap_or(KINDS[0]) {
        #[cfg(feature = "tvpredict")]
        b"tvp " => stream::open(bytes, left)?,
        #[cfg(feature = "wavetree")]
        b"wvt " => wavelet::open(bytes, left)?,
        _ => spt::open(bytes, left)?,
    };
    Ok((content, memory - left))
}
