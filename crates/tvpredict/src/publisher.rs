//! A live producer's end of a stream.

use crate::backlog::{Backlog, weight};
use crate::description::Description;
use crate::feed::{Address, Feed, Held};
use crate::packet::{Entry, Payload};
use crate::{Encoder, EncoderOptions, Error, Packet, Stream};
use ndarray::{ArrayView3, ArrayView4, Axis};
use spt_core::{ReadError, Sample, VolumeInfo, lock};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

/// The most bytes of packets that are kept for readers who are behind.
const MAX_BACKLOG: u64 = 256 << 20;

/// Encodes frames as they are made, and keeps the latest packets for readers. It never waits for one of them.
///
/// The packets have the memory that the options leave over, up to 256 MiB. The stream ends when this is dropped.
pub struct Publisher {
    encoder: Encoder,
    live: Arc<Live>,
    budget: u64,
    /// Of the packets from the latest key frame on.
    bytes_since_key: u64,
}

struct Live {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    description: Description,
    backlog: Backlog,
    latest_key: usize,
    is_live: bool,
}

impl Publisher {
    /// Starts a stream of steps that `info` describes.
    ///
    /// # Errors
    /// As [`Encoder::new`].
    pub fn new(info: &VolumeInfo, options: EncoderOptions) -> Result<Self, Error> {
        let encoder = Encoder::new(info, options)?;
        let state = State {
            description: Description::new(&encoder),
            backlog: Backlog::default(),
            latest_key: 0,
            is_live: true,
        };
        let budget = (encoder.options.memory - Encoder::memory(info)).min(MAX_BACKLOG);
        Ok(Self {
            encoder,
            live: Arc::new(Live { state: Mutex::new(state), changed: Condvar::new() }),
            budget,
            bytes_since_key: 0,
        })
    }

    /// The stream from its latest key frame on, to be [served](crate::Server) or played in `memory` bytes.
    pub fn stream(&self, memory: u64) -> Stream {
        Stream::of_feed(self.live.clone(), memory).expect("a valid volume in memory can be described")
    }

    /// Publishes the next frame (z, y, x) of a volume of one channel, and returns its packet.
    ///
    /// # Errors
    /// As [`Encoder::encode`].
    pub fn push<T: Sample>(&mut self, frame: ArrayView3<'_, T>, time: Option<f64>) -> Result<Packet, Error> {
        self.push_channels(frame.insert_axis(Axis(3)), time)
    }

    /// As [`Publisher::push`], for a frame (z, y, x, c) of several channels.
    ///
    /// # Errors
    /// As [`Encoder::encode`].
    pub fn push_channels<T: Sample>(
        &mut self,
        frame: ArrayView4<'_, T>,
        time: Option<f64>,
    ) -> Result<Packet, Error> {
        // A reader who joins needs all of these, and time to fetch them before they go.
        if self.bytes_since_key > self.budget / 2 {
            self.encoder.request_key();
        }
        let (packet, statistics) = self.encoder.counting(|encoder| encoder.encode_channels(frame, time))?;
        let State { description, backlog, latest_key, .. } = &mut *lock(&self.live.state);
        if packet.is_key() {
            *latest_key = description.info.steps;
            self.bytes_since_key = 0;
        }
        self.bytes_since_key += weight(&packet);
        let entries: Vec<_> = packet.0.iter().map(|layers| layers.entry).collect();
        description.push(&entries, &statistics, self.encoder.bounds_error());
        backlog.push(packet.clone());
        backlog.trim(self.budget, *latest_key);
        self.live.changed.notify_all();
        Ok(packet)
    }

    /// The memory that the packets which are kept take now.
    pub fn backlog_bytes(&self) -> u64 {
        lock(&self.live.state).backlog.bytes
    }
}

impl Drop for Publisher {
    fn drop(&mut self) {
        lock(&self.live.state).is_live = false;
        self.live.changed.notify_all();
    }
}

impl Live {
    fn find<R>(&self, step: usize, find: impl FnOnce(&Backlog) -> Option<R>) -> Result<R, ReadError> {
        let backlog = &lock(&self.state).backlog;
        find(backlog).ok_or_else(|| self.lacks(step, backlog.steps()))
    }
}

impl Feed for Live {
    fn name(&self) -> &str {
        "a live stream"
    }

    fn describe(&self) -> Result<Description, ReadError> {
        Ok(lock(&self.state).description.clone())
    }

    fn held(&self, end: usize) -> Result<Held, ReadError> {
        let is_short = |state: &mut State| state.is_live && state.backlog.steps().end < end;
        let waited = self.changed.wait_timeout_while(lock(&self.state), Duration::from_secs(1), is_short);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let steps = state.backlog.steps();
        Ok(Held { first: steps.start, start: state.latest_key, end: steps.end, is_live: state.is_live })
    }

    fn entries(&self, step: usize) -> Result<Vec<Entry>, ReadError> {
        self.find(step, |backlog| backlog.entries(step))
    }

    fn payload(&self, address: Address) -> Result<Payload, ReadError> {
        self.find(address.step, |backlog| backlog.payload(address))
    }
}
