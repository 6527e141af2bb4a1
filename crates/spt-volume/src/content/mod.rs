//! What a [`Volume`](crate::Volume) may hold: one module for each kind of file, and one for all that is not built.

mod spt;
#[cfg(feature = "tvpredict")]
mod stream;
mod unbuilt;
#[cfg(feature = "wavetree")]
mod wavelet;

pub(crate) use unbuilt::Unbuilt;

use crate::describe::StoreDescription;
use crate::memory::Reader;
use crate::{BackendOptions, Error, StoreKind};
use spt_core::{BrickSource, Progress, ReadError, Source, Tolerance, VolumeInfo};
use spt_io::{ByteSource, Container, Damage, FileBytes, is_url, open_bytes};
use spt_render::{RenderOptions, Renderer};
use spt_store::Store;
use std::any::Any;
use std::ops::RangeInclusive;
use std::path::Path;
use std::sync::Arc;

/// The most memory for what is on its way from a server.
const MOST_FETCHED: u64 = 256 << 20;

pub(crate) trait Content: Any + Send + Sync {
    fn info(&self) -> &VolumeInfo;

    /// The volume as a renderer takes it.
    fn bricks(&self) -> Arc<dyn BrickSource>;

    /// The stored samples, within each channel's tolerance if it has coarser ones.
    fn source(&self, tolerances: &[Tolerance]) -> Arc<dyn Source>;

    /// Whether reads at the same time would only take turns, and undo each other's work.
    fn reads_in_turn(&self) -> bool {
        false
    }

    /// The least memory to open a store with, and the most that it has a use for.
    fn useful_memory(&self) -> RangeInclusive<u64> {
        0..=u64::MAX
    }

    /// What it is, if it is a store.
    fn describe(&self) -> Result<Option<StoreDescription>, Error>;

    /// Reads and checks everything.
    fn verify(&self, progress: Progress<'_>) -> Result<Vec<Damage>, Error>;

    fn renderer(&self, backend: BackendOptions, options: RenderOptions) -> Result<Renderer<'static>, Error> {
        Ok(Renderer::new(self.bricks(), backend.open()?, options)?)
    }

    /// The same store with the steps that have been appended since, if there are any. It was opened from `location`
    /// with so much `memory`.
    fn extended(&self, _location: &Path, _memory: u64) -> Result<Option<Arc<dyn Content>>, Error> {
        Ok(None)
    }
}

/// The kind of store that `location` is named as. A URL's query does not count.
fn kind_by_name(location: &Path) -> Option<StoreKind> {
    #[cfg(feature = "tvpredict")]
    if tvpredict::is_url(location) {
        return Some(StoreKind::Tvp);
    }
    StoreKind::of_name(Path::new(&spt_io::name_of(location)))
}

/// The kind of store that `bytes` start as.
fn kind_by_header(bytes: &dyn ByteSource) -> Option<StoreKind> {
    let tag = Container::kind_of(bytes)?;
    let kinds = [StoreKind::Tvp, StoreKind::Wvt];
    // The reader of `.spt` says what is wrong with any other tag.
    Some(
        kinds
            .into_iter()
            .find(|kind| kind.extension().as_bytes() == tag.trim_ascii())
            .unwrap_or(StoreKind::Spt),
    )
}

/// Whether `location` is named as a store is, or is a local file that starts as one.
pub(crate) fn is_store(location: &Path) -> bool {
    let starts_as_one =
        || location.is_file() && FileBytes::open(location).is_ok_and(|file| kind_by_header(&file).is_some());
    kind_by_name(location).is_some() || starts_as_one()
}

/// Whether what is at `url` starts as a store does. It takes a request.
pub(crate) fn serves_store(url: &Path) -> bool {
    open_bytes(url, 0).is_ok_and(|bytes| kind_by_header(&*bytes).is_some())
}

/// What the store at `location` asks of a budget, as far as its name tells.
pub(crate) fn reader_by_name(location: &Path) -> Reader {
    match kind_by_name(location) {
        Some(StoreKind::Spt) if is_url(location) => Reader::REMOTE_SPT,
        Some(StoreKind::Spt) => Reader::SPT,
        Some(StoreKind::Tvp) => Reader::TVP,
        _ => Reader::WVT,
    }
}

/// The bytes at `location`, and how much of `memory` their cache leaves.
fn bytes_at(location: &Path, memory: u64) -> Result<(Arc<dyn ByteSource>, u64), ReadError> {
    let fetched = if is_url(location) { (memory / 2).min(MOST_FETCHED) } else { 0 };
    Ok((open_bytes(location, fetched)?, memory - fetched))
}

/// Opens a store of any kind to hold `memory` bytes. Returns it, and `reader` with the limits that are now known.
pub(crate) fn open_store(
    location: &Path,
    mut reader: Reader,
    memory: u64,
) -> Result<(Arc<dyn Content>, Reader), ReadError> {
    let content = open_content(location, memory)?;
    // The inverse of `bytes_at`.
    let with_fetched =
        |own: u64| if is_url(location) { own.saturating_add(own.min(MOST_FETCHED)) } else { own };
    let useful = content.useful_memory();
    reader.least = reader.least.max(with_fetched(*useful.start()));
    reader.most =
        reader.most.min(useful.end().saturating_add(if is_url(location) { MOST_FETCHED } else { 0 }));
    Ok((content, reader))
}

fn open_content(location: &Path, memory: u64) -> Result<Arc<dyn Content>, ReadError> {
    #[cfg(feature = "tvpredict")]
    if tvpredict::is_url(location) {
        return Ok(Arc::new(tvpredict::Stream::connect(&location.to_string_lossy(), memory)?));
    }
    let (bytes, memory) = bytes_at(location, memory)?;
    Ok(match kind_by_header(&*bytes).or(kind_by_name(location)) {
        #[cfg(feature = "tvpredict")]
        Some(StoreKind::Tvp) => Arc::new(tvpredict::Stream::from_bytes(bytes, memory)?),
        #[cfg(feature = "wavetree")]
        Some(StoreKind::Wvt) => Arc::new(wavetree::WaveTree::from_bytes(bytes, memory)?),
        _ => Arc::new(Store::from_bytes(bytes, memory)?),
    })
}
