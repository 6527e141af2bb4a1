//! A store in a zip archive, which may itself be on a server.

use super::{Found, MARKERS, METADATA, Rest, Store, range_of};
use crate::bytes::{Archive, Session};
use crate::fault::Result;
use spt_io::Portion;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub(in crate::formats::zarr) struct Zipped {
    archive: Archive,
    /// The folder in the archive that is the root, with a slash at its end, or nothing.
    root: String,
    /// The arrays and groups, by their paths from the root.
    nodes: BTreeSet<String>,
    window: Option<u64>,
    /// Whether the names in the directory are known to be undamaged.
    has_sound_names: AtomicBool,
}

/// The folder, with its slash, that the member called `name` makes an array or a group.
fn node_marked_by(name: &str) -> Option<&str> {
    let (folder, file) = name.split_at(name.rfind('/').map_or(0, |slash| slash + 1));
    MARKERS.contains(&file).then_some(folder)
}

impl Zipped {
    /// Whether the member called `name` belongs to a store.
    pub fn is_marker(name: &str) -> bool {
        node_marked_by(name).is_some()
    }

    /// The store in `archive`, whose `markers` are the members that [`Zipped::is_marker`].
    pub fn new(archive: Archive, markers: &[String]) -> Self {
        let folders = || markers.iter().filter_map(|name| node_marked_by(name));
        // The folder of the store may have been zipped, or only what is in it, or several side by side.
        let top = folders().min_by_key(|folder| folder.len()).unwrap_or_default();
        let root = if folders().all(|folder| folder.starts_with(top)) { top } else { "" };
        let nodes = folders().map(|folder| folder[root.len()..].trim_end_matches('/').to_owned()).collect();
        let window = Session::current().remote().filter(|_| archive.is_remote()).map(|files| files.window());
        Self { root: root.into(), nodes, window, archive, has_sound_names: AtomicBool::new(false) }
    }

    fn name_of(&self, key: &str) -> String {
        format!("{}{key}", self.root)
    }

    /// A chunk whose name is damaged must not pass for one that was never written. On a server, where this would
    /// take a request for each member, it does.
    fn confirm_absence(&self) -> Result<()> {
        if !self.has_sound_names.load(Relaxed) && self.window.is_none() {
            self.archive.verify_names()?;
            self.has_sound_names.store(true, Relaxed);
        }
        Ok(())
    }
}

impl Store for Zipped {
    fn path_of(&self, key: &str) -> PathBuf {
        self.archive.path_of(&self.name_of(key))
    }

    fn get(&self, key: &str, portion: Portion) -> Result<Option<Found>> {
        let Some(member) = self.archive.member(&self.name_of(key))? else {
            return self.confirm_absence().map(|()| None);
        };
        let range = range_of(portion, member.len())?;
        if let Portion::Whole { .. } = portion {
            return Ok(Some(Found { bytes: member.read_whole()?.into(), rest: Rest::None }));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        let len = member.len();
        let shard = member.into_bytes();
        shard.require(len)?;
        shard.read_at(range.start, &mut bytes)?;
        Ok(Some(Found { bytes: bytes.into(), rest: Rest::Bytes(shard) }))
    }

    fn metadata(&self, key: &str) -> Result<Option<Arc<Vec<u8>>>> {
        let Some(member) = self.archive.member(&self.name_of(key))? else { return Ok(None) };
        range_of(METADATA, member.len())?;
        Ok(Some(member.read_whole()?.into()))
    }

    fn children(&self, group: &str) -> Result<Option<Vec<String>>> {
        let prefix = if group.is_empty() { String::new() } else { format!("{group}/") };
        let inside = self.nodes.range(prefix.clone()..).map_while(|node| node.strip_prefix(&prefix));
        let names: BTreeSet<&str> = inside.filter_map(|path| path.split('/').next()).collect();
        Ok(Some(names.into_iter().filter(|name| !name.is_empty()).map(Into::into).collect()))
    }

    fn contains(&self, key: &str) -> Option<bool> {
        let is_there = self.archive.contains(&self.name_of(key));
        (is_there || self.confirm_absence().is_ok()).then_some(is_there)
    }

    fn window(&self) -> Option<u64> {
        self.window
    }

    fn prefetch(&self, keys: &[String], portion: Portion, is_urgent: bool) {
        // Fetching the metadata says nothing yet of how the chunks will be read.
        let is_urgent = is_urgent && !keys.iter().any(|key| Self::is_marker(key));
        for key in keys.iter().filter(|_| self.window.is_some()) {
            self.archive
                .prefetch(&self.name_of(key), is_urgent, |len| range_of(portion, len).unwrap_or(0..0));
        }
    }

    fn prefetch_ranges(&self, shards: &[(&Rest, Vec<Range<u64>>)], is_urgent: bool) {
        for (rest, ranges) in shards {
            let Rest::Bytes(shard) = rest else { continue };
            for run in ranges.chunk_by(|before, after| before.end == after.start) {
                let start = run[0].start;
                let len = run[run.len() - 1].end - start;
                if is_urgent { shard.expedite(start, len) } else { shard.prefetch(start, len) }
            }
        }
    }

    fn shard_memory(&self) -> u64 {
        self.archive.member_memory()
    }
}
