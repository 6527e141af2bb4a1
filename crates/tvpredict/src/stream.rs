//! A stream that can be played and searched, wherever its packets come from.

use crate::codec::ReferenceFrames;
use crate::decoder::check_size;
use crate::description::Description;
use crate::exclusive::Exclusive;
use crate::feed::{Address, Feed};
use crate::feed_reader::FeedReader;
use crate::memory::Shares;
use crate::packet::{Entry, Payload};
use crate::{Decoder, Method};
use spt_core::{
    Budget, Claim, DEFAULT_BRICK_CELLS, Grant, Layer, Octree, OverviewCache, ReadError, VolumeInfo,
};
use std::sync::Arc;

/// A `.tvp` file, a server's stream, a live producer's, or a source that is encoded as it is read.
///
/// It is a [`BrickSource`](spt_core::BrickSource), and [`Stream::reader`] makes it a [`Source`](spt_core::Source).
/// The next step costs one packet, and any other at most those since its key frame. Its steps are those that there
/// were when it was opened; see [`Stream::refreshed`]. Clones share one decoder.
#[derive(Clone)]
pub struct Stream {
    pub(crate) shared: Arc<Shared>,
    /// Of the steps from `first` on.
    pub(crate) description: Arc<Description>,
    /// What the encoder called step 0 of this stream.
    pub(crate) first: usize,
    /// Its part of what [`Stream::open`] was given, if the rest is for fetching from a URL.
    grant: Option<Grant>,
}

pub(crate) struct Shared {
    pub feed_reader: FeedReader,
    pub octree: Octree,
    /// What it was opened with.
    memory: u64,
    pub shares: Shares,
    pub overviews: OverviewCache,
    /// Made when a frame is first decoded on the CPU.
    pub playhead: Exclusive<Option<Playhead>>,
}

pub(crate) struct Playhead {
    pub decoder: Decoder,
    /// For each channel, the step whose refinement the decoder has.
    refined: Vec<Option<usize>>,
}

impl Stream {
    pub(crate) fn of_feed(feed: Arc<dyn Feed>, memory: u64) -> Result<Self, ReadError> {
        let first = feed.held(0)?.start;
        let description = feed.describe()?;
        let octree = Octree::for_volume(&description.info, DEFAULT_BRICK_CELLS);
        let octree = octree.map_err(|why| ReadError::invalid(feed.name(), why))?;
        let shares = Shares::of(&description.info, feed.is_served(), memory);
        let feed_reader = FeedReader::new(feed, &description.info);
        Ok(Self::from_step(
            Arc::new(Shared {
                feed_reader,
                octree,
                memory,
                shares,
                playhead: Exclusive::default(),
                overviews: OverviewCache::default(),
            }),
            description,
            first,
        ))
    }

    fn from_step(shared: Arc<Shared>, mut description: Description, first: usize) -> Self {
        let first = first.min(description.info.steps);
        let whole = &description.info;
        description.info = whole.crop(first..whole.steps, whole.region());
        Self { shared, description: Arc::new(description), first, grant: None }
    }

    /// Opens a `.tvp` file, the URL of one, or the `tvp://` URL of a [`Server`](crate::Server). It holds at most
    /// about `memory` bytes.
    ///
    /// # Errors
    /// If it cannot be reached or read, or is not an intact stream. No message holds a token.
    pub fn open(location: impl AsRef<std::path::Path>, memory: u64) -> Result<Self, ReadError> {
        let location = location.as_ref();
        if crate::is_url(location) {
            return Self::connect(&location.to_string_lossy(), memory);
        }
        let is_remote = spt_io::is_url(location);
        let [fetched, own] = Budget::new("a stream", memory)
            .share([Claim::new("what is fetched ahead", is_remote.into()), Claim::new("the stream", 7)])?;
        let bytes = spt_io::open_bytes(location, fetched.bytes())?;
        match is_remote {
            true => Self::from_bytes(bytes, own.bytes()).map(|stream| Self { grant: Some(own), ..stream }),
            false => Self::from_bytes(bytes, memory),
        }
    }

    /// The same stream, with the steps that have been added since. It keeps the numbers of the steps, and the decoder.
    ///
    /// # Errors
    /// If the file or server cannot be read.
    pub fn refreshed(&self) -> Result<Self, ReadError> {
        let description = self.shared.feed_reader.feed.describe()?;
        let own = self.info();
        let new = &description.info;
        if new.shape != own.shape || !new.sample_types().eq(own.sample_types()) {
            return Err(ReadError::invalid(self.name(), "it has turned into another stream"));
        }
        Ok(Self {
            grant: self.grant.clone(),
            ..Self::from_step(self.shared.clone(), description, self.first)
        })
    }

    /// What the volume is.
    pub fn info(&self) -> &VolumeInfo {
        &self.description.info
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        self.shared.feed_reader.feed.name()
    }

    /// How it was encoded.
    pub fn method(&self) -> &Method {
        &self.description.method
    }

    /// The max error or ε with which each channel was encoded, in physical units.
    pub fn bounds(&self) -> &[f64] {
        &self.description.bounds
    }

    /// The most steps from one key frame to the next.
    pub fn key_interval(&self) -> usize {
        self.description.key_interval
    }

    /// The producer's number of step 0. It is not 0 if a live stream was joined late, at its latest key frame.
    pub fn first_step(&self) -> usize {
        self.first
    }

    /// The size of the file, if it is one.
    pub fn file_bytes(&self) -> Option<u64> {
        self.shared.feed_reader.feed.file_bytes()
    }

    /// The least memory to open it with for reading or drawing it. That is little more than [`Decoder::memory`].
    pub fn least_memory(&self) -> u64 {
        self.with_fetched(self.shared.shares.least)
    }

    /// The memory beyond which more is of no use to it.
    pub fn most_memory(&self) -> u64 {
        self.with_fetched(self.shared.shares.most)
    }

    /// The most memory that it holds, which is no more than it was opened with.
    pub fn memory(&self) -> u64 {
        self.with_fetched(self.shared.shares.most.min(self.shared.memory))
    }

    /// The memory to open it with, so that it has `bytes` beside what it fetches ahead.
    fn with_fetched(&self, bytes: u64) -> u64 {
        self.grant.as_ref().map_or(bytes, |grant| grant.budget_for(bytes))
    }

    fn new_decoder(&self) -> Result<Decoder, ReadError> {
        let Shared { feed_reader, memory, .. } = &*self.shared;
        check_size(&feed_reader.layout, "decoding", self.least_memory(), self.with_fetched(*memory))?;
        Decoder::new(&feed_reader.layout, *memory)
    }

    pub(crate) fn entry(&self, step: usize, channel: usize) -> Result<Entry, ReadError> {
        self.info().check_request(step, channel, self.info().region())?;
        self.shared.feed_reader.entry(self.first + step, channel)
    }

    /// How far the base of `entry` can be from the original, in physical units.
    pub(crate) fn base_error(&self, entry: &Entry, channel: usize) -> f64 {
        self.description.inherited[channel] + entry.error.get() * self.info().channels[channel].scale.abs()
    }

    /// A step and the end of this stream, as the encoder counted them.
    pub(crate) fn counted(&self, step: usize) -> [usize; 2] {
        [step, self.info().steps].map(|step| self.first + step)
    }

    /// Decodes `step` of `channel`, and lends `work` the frame and, if `layer` asks for it, its refinement.
    pub(crate) fn with_frame<R: Send>(
        &self,
        address: Address,
        work: impl FnOnce(&ReferenceFrames, &[u8]) -> Result<R, crate::PacketError> + Send,
    ) -> Result<R, ReadError> {
        self.shared.playhead.with(|playhead| self.play_to(playhead, address, work))
    }

    fn play_to<R>(
        &self,
        playhead: &mut Option<Playhead>,
        Address { step, channel, layer }: Address,
        work: impl FnOnce(&ReferenceFrames, &[u8]) -> Result<R, crate::PacketError>,
    ) -> Result<R, ReadError> {
        self.info().check_request(step, channel, self.info().region())?;
        let Shared { feed_reader, .. } = &*self.shared;
        let [step, end] = self.counted(step);
        let Playhead { decoder, refined } = match playhead {
            Some(playhead) => playhead,
            none => none.insert(Playhead {
                decoder: self.new_decoder()?,
                refined: vec![None; feed_reader.layout.channels.len()],
            }),
        };
        let Decoder { references, refinements, unpacked, .. } = decoder;
        let reference = &mut references[channel];
        let refinement = &mut refinements[channel];
        let at = refined[channel];
        feed_reader.catch_up(channel, reference.step(), [step, end], |base| {
            Ok::<_, ReadError>(reference.decode(base, unpacked))
        })?;
        if layer == Layer::Refined && at != Some(step) {
            let end = if at.is_some_and(|at| at + 1 == step) { end } else { step + 1 };
            // The old one is freed first, so that the two never count against the budget together.
            *refinement = Payload::default();
            refined[channel] = None;
            *refinement = feed_reader.payload(Address { step, channel, layer }, end)?;
            refined[channel] = Some(step);
        }
        work(reference, if layer == Layer::Refined { refinement } else { &[] })
            .map_err(|error| feed_reader.refused(step, error))
    }
}
