//! A file as a [`Feed`].

use super::layout::{FORMAT, Manifest, Row, read_payload};
use crate::Stream;
use crate::description::Description;
use crate::feed::{Address, Feed, Held, page_steps};
use crate::memory::TABLE_CACHE;
use crate::packet::{Entry, Payload, max_payload};
use spt_core::{ReadError, lock};
use spt_io::{ByteSource, Cache, Container, RecordRef, Records};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// One commit of a file.
pub(super) struct Commit {
    pub records: Records,
    pub manifest: Manifest,
}

pub(super) struct OpenFile {
    bytes: Arc<dyn ByteSource>,
    identity: u128,
}

struct FileFeed {
    name: String,
    /// Where to look for a later commit.
    file: Option<OpenFile>,
    commit: Mutex<Arc<Commit>>,
    /// After that, the commit may be out of date.
    was_described: AtomicBool,
    pages: Cache<RecordRef, Row>,
    /// The most bytes in a payload.
    memory: u64,
}

impl Commit {
    fn of(container: Container) -> Result<Self, ReadError> {
        Ok(Self { manifest: Manifest::read(&container)?, records: container.records })
    }

    /// The stream of this commit, and of the later ones in `file`.
    pub fn into_stream(self, file: Option<OpenFile>, memory: u64) -> Result<Stream, ReadError> {
        let feed = FileFeed {
            name: self.records.name().into(),
            file,
            commit: Mutex::new(Arc::new(self)),
            was_described: AtomicBool::new(false),
            pages: Cache::new(TABLE_CACHE),
            memory,
        };
        Stream::of_feed(Arc::new(feed), memory)
    }
}

impl Stream {
    /// Opens a `.tvp` file from any source of bytes. It holds at most about `memory` bytes.
    ///
    /// # Errors
    /// If it is another kind of file, a newer one, truncated or corrupt.
    pub fn from_bytes(bytes: Arc<dyn ByteSource>, memory: u64) -> Result<Self, ReadError> {
        let container = Container::open(bytes.clone(), FORMAT)?;
        let file = OpenFile { bytes, identity: container.identity };
        Commit::of(container)?.into_stream(Some(file), memory)
    }

    /// What tells its file from every other build's, if it has one. Appending does not change it.
    pub fn identity(&self) -> Option<u128> {
        self.shared.feed_reader.feed.identity()
    }
}

impl FileFeed {
    fn current(&self) -> Arc<Commit> {
        lock(&self.commit).clone()
    }

    /// The page that holds the row of `step` and `channel`, and that row's place in it.
    fn page(&self, commit: &Commit, step: usize, channel: usize) -> Result<(Arc<[Row]>, usize), ReadError> {
        let info = &commit.manifest.description.info;
        if step >= info.steps || channel >= info.channels.len() {
            return Err(self.lacks(step, 0..info.steps));
        }
        let row = step * info.channels.len() + channel;
        let (record, rows) = commit.manifest.rows.page_of(row);
        let page = self.pages.get(&record, || commit.records.read_rows(record, rows.len()))?;
        match page.len() == rows.len() {
            true => Ok((page, row - rows.start)),
            false => Err(commit.records.corrupt("two pages of its table are one record")),
        }
    }

    fn record(
        &self,
        commit: &Commit,
        Address { step, channel, layer }: Address,
    ) -> Result<RecordRef, ReadError> {
        self.page(commit, step, channel).map(|(page, row)| page[row].payloads[layer as usize])
    }
}

impl Feed for FileFeed {
    fn name(&self) -> &str {
        &self.name
    }

    fn describe(&self) -> Result<Description, ReadError> {
        let mut commit = lock(&self.commit);
        if let Some(OpenFile { bytes, .. }) =
            self.file.as_ref().filter(|_| self.was_described.swap(true, Relaxed))
        {
            *commit = Arc::new(Commit::of(Container::open(bytes.clone(), FORMAT)?)?);
        }
        Ok(commit.manifest.description.clone())
    }

    fn held(&self, _: usize) -> Result<Held, ReadError> {
        Ok(Held { end: self.current().manifest.description.info.steps, ..Held::default() })
    }

    fn entries(&self, step: usize) -> Result<Vec<Entry>, ReadError> {
        let commit = self.current();
        let mut entries = Vec::new();
        let channels = commit.manifest.description.info.channels.len();
        // A step of many channels lies in several pages.
        while entries.len() < channels {
            let (page, row) = self.page(&commit, step, entries.len())?;
            entries.extend(page[row..].iter().map(|row| row.entry));
        }
        entries.truncate((entries.len() / channels).min(page_steps(channels)) * channels);
        Ok(entries)
    }

    fn payload(&self, address: Address) -> Result<Payload, ReadError> {
        let commit = self.current();
        let record = self.record(&commit, address)?;
        if record.size() > self.memory {
            let task = "reading a packet".into();
            return Err(ReadError::Budget { task, needed: record.size(), budget: self.memory });
        }
        read_payload(&commit.records, record, max_payload(&commit.manifest.description.info) as usize)
            .map(Arc::new)
    }

    fn identity(&self) -> Option<u128> {
        Some(self.file.as_ref()?.identity)
    }

    fn file_bytes(&self) -> Option<u64> {
        Some(self.current().records.size())
    }

    fn prefetch(&self, addresses: &[Address]) {
        let commit = self.current();
        commit.records.prefetch(addresses.iter().filter_map(|&address| self.record(&commit, address).ok()));
    }
}
