//! A reader's end of a [`Feed`]: checked entries and payloads, fetched ahead of need.

use crate::PacketError;
use crate::feed::{Address, Feed};
use crate::packet::{Entry, Payload};
use spt_core::{Layer, ReadError, VolumeInfo, lock};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// The pages of entries that are kept.
const PAGES: usize = 4;
/// The most steps, and bytes, that are asked for ahead.
const STEPS_AHEAD: u64 = 32;
const BYTES_AHEAD: u64 = 16 << 20;

/// The entries of each channel of some consecutive steps.
struct EntryPage {
    first_step: usize,
    entries: Vec<Entry>,
}

pub(crate) struct FeedReader {
    pub feed: Arc<dyn Feed>,
    /// With no steps.
    pub layout: VolumeInfo,
    /// The bytes of all payloads so far.
    pub bytes_read: AtomicU64,
    pages: Mutex<VecDeque<EntryPage>>,
    /// For each channel and layer, the steps that have been asked for ahead.
    announced: Mutex<Vec<[Range<usize>; 2]>>,
}

impl FeedReader {
    pub fn new(feed: Arc<dyn Feed>, info: &VolumeInfo) -> Self {
        let announced = Mutex::new(vec![Default::default(); info.channels.len()]);
        Self {
            feed,
            layout: info.crop(0..0, info.region()),
            bytes_read: 0.into(),
            pages: Mutex::default(),
            announced,
        }
    }

    /// The error for a packet of `step` that was refused.
    pub fn refused(&self, step: usize, error: PacketError) -> ReadError {
        ReadError::invalid(self.feed.name(), format_args!("step {step} is corrupt: {error}"))
    }

    pub fn entry(&self, step: usize, channel: usize) -> Result<Entry, ReadError> {
        let channels = self.layout.channels.len();
        let find = |page: &EntryPage| {
            page.entries.get(step.checked_sub(page.first_step)? * channels + channel).copied()
        };
        if let Some(entry) = lock(&self.pages).iter().find_map(find) {
            return Ok(entry);
        }
        let page = EntryPage { first_step: step, entries: self.feed.entries(step)? };
        let entry = find(&page).filter(|_| page.entries.iter().all(|entry| entry.makes_sense(&self.layout)));
        let entry = entry
            .ok_or_else(|| self.refused(step, PacketError::Malformed("an entry that makes no sense")))?;
        let mut pages = lock(&self.pages);
        pages.truncate(PAGES - 1);
        pages.push_front(page);
        Ok(entry)
    }

    /// A payload, for a reader who will go on to the steps before `end`.
    pub fn payload(&self, address: Address, end: usize) -> Result<Payload, ReadError> {
        let bytes = self.entry(address.step, address.channel)?.bytes(address.layer);
        if bytes == 0 {
            return Ok(Payload::default());
        }
        let ahead = (BYTES_AHEAD / self.layout.channels.len() as u64 / bytes).clamp(2, STEPS_AHEAD) as usize;
        self.announce(address.channel, address.layer, address.step..end.min(address.step + ahead));
        let payload = self.feed.payload(address)?;
        self.bytes_read.fetch_add(bytes, Relaxed);
        match payload.len() as u64 == bytes {
            true => Ok(payload),
            false => Err(self.refused(address.step, PacketError::Malformed("another length than its entry"))),
        }
    }

    /// Tells the feed of those `steps` that it has not just been told of.
    pub fn announce(&self, channel: usize, layer: Layer, steps: Range<usize>) {
        let new = {
            let known = &mut lock(&self.announced)[channel][layer as usize];
            let start = if known.contains(&steps.start) { known.end } else { steps.start };
            *known = steps.start..steps.end.max(start);
            start..steps.end
        };
        if !new.is_empty() {
            self.feed.prefetch(&new.map(|step| Address { step, channel, layer }).collect::<Vec<_>>());
        }
    }

    /// Hands `decode` each base that takes a decoder from the step that it is `at` to `step`, of a stream that has
    /// `end` steps.
    pub fn catch_up<E: From<ReadError>>(
        &self,
        channel: usize,
        at: Option<usize>,
        [step, end]: [usize; 2],
        mut decode: impl FnMut(&Payload) -> Result<Result<usize, PacketError>, E>,
    ) -> Result<(), E> {
        let key = self.entry(step, channel)?.key(step);
        let from = at.filter(|at| (key..=step).contains(at)).map_or(key, |at| at + 1);
        // One step after another is playback. A lone picture should fetch no more than it needs.
        let end = if at.is_some_and(|at| at + 1 == step) { end } else { step + 1 };
        for step in from..=step {
            let decoded = decode(&self.payload(Address { step, channel, layer: Layer::Base }, end)?)?;
            if decoded.map_err(|error| self.refused(step, error))? != step {
                return Err(self.refused(step, PacketError::Malformed("the number of another step")).into());
            }
        }
        Ok(())
    }
}
