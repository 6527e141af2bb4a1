//! Where the keys of a Zarr store are kept: in a folder, in a zip archive or on a server.

mod folder;
mod server;
mod zipped;

pub(super) use crate::formats::ZARR_MARKERS as MARKERS;
pub(super) use folder::Folder;
pub(super) use server::Server;
pub(super) use zipped::Zipped;

use crate::bytes::Bytes;
use crate::fault::Result;
use spt_io::{Portion, RemoteFile};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// How a file of metadata is fetched. Only one that describes a whole large store comes near the limit.
pub(super) const METADATA: Portion = Portion::Whole { expected: 16 << 10, most: 64 << 20 };

/// The key of `name` in the group or array at `parent`, which is empty for the root.
pub(super) fn key_in(parent: &str, name: &str) -> String {
    format!("{parent}/{name}").trim_matches('/').to_owned()
}

/// A portion of the value of a key.
pub(super) struct Found {
    pub bytes: Arc<Vec<u8>>,
    pub rest: Rest,
}

/// The way to the other bytes of a value, which a shard needs.
pub(super) enum Rest {
    Bytes(Box<dyn Bytes>),
    Remote(Arc<dyn RemoteFile>),
    /// The whole value was read.
    None,
}

/// The bytes that `portion` comes to in a value of `len` bytes.
fn range_of(portion: Portion, len: u64) -> Result<Range<u64>> {
    match portion {
        Portion::Whole { most, .. } if len > most => {
            Err(crate::fault::invalid!("it has more than the {most} bytes that it can need"))
        }
        Portion::Whole { .. } => Ok(0..len),
        Portion::First(count) => Ok(0..count.min(len)),
        Portion::Last(count) => Ok(len.saturating_sub(count)..len),
    }
}

pub(super) trait Store: Send + Sync {
    /// What to call `key` in messages.
    fn path_of(&self, key: &str) -> PathBuf;

    /// A portion of the chunk or shard at `key`, unless it was never written.
    fn get(&self, key: &str, portion: Portion) -> Result<Option<Found>>;

    /// The file of metadata at `key`, if there is one.
    fn metadata(&self, key: &str) -> Result<Option<Arc<Vec<u8>>>>;

    /// The names of the arrays and groups in `group`, in a fixed order, unless the store cannot be listed.
    fn children(&self, group: &str) -> Result<Option<Vec<String>>>;

    /// Whether there is a value at `key`, if that is known without a request.
    fn contains(&self, key: &str) -> Option<bool>;

    /// Says that the chunks of `array` must stay as they are from now on. Its `last_chunk` is written last, as a rule.
    fn watch(&self, _array: &str, _last_chunk: &str) {}

    /// The most bytes that are fetched ahead, if the store is on a server.
    fn window(&self) -> Option<u64> {
        None
    }

    /// Starts fetching the same portion of many keys.
    fn prefetch(&self, _keys: &[String], _portion: Portion, _is_urgent: bool) {}

    /// Starts fetching sorted ranges of shards.
    fn prefetch_ranges(&self, _shards: &[(&Rest, Vec<Range<u64>>)], _is_urgent: bool) {}

    /// The memory that a [`Rest`] holds.
    fn shard_memory(&self) -> u64 {
        1 << 10
    }
}
