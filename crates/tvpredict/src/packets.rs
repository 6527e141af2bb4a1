//! Following a stream packet by packet.

use crate::feed::{Address, Held};
use crate::feed_reader::FeedReader;
use crate::packet::Layers;
use crate::{Packet, Stream};
use spt_core::{Layer, ReadError};

/// The packets of a [`Stream`] from its step 0 on, for a [`Decoder`](crate::Decoder).
///
/// It waits for those of a live stream, and ends when that does. If it falls so far behind that its next packet is
/// gone, it goes on from the latest key frame. It ends after an error.
pub struct Packets {
    feed_reader: FeedReader,
    held: Held,
    /// `None` once it has ended.
    next: Option<usize>,
}

impl Stream {
    /// Every packet, with those that are still to come.
    pub fn packets(&self) -> Packets {
        let feed_reader = FeedReader::new(self.shared.feed_reader.feed.clone(), self.info());
        Packets { feed_reader, held: Held::default(), next: Some(self.first) }
    }
}

impl Packets {
    /// Skips to a live stream's latest key frame, if that is ahead.
    ///
    /// # Errors
    /// If the server cannot be reached.
    pub fn skip_to_latest(&mut self) -> Result<(), ReadError> {
        self.held = self.feed_reader.feed.held(0)?;
        self.next = self.next.map(|next| next.max(self.held.start));
        Ok(())
    }

    fn fetch(&self, step: usize) -> Result<Packet, ReadError> {
        let layers = |channel| {
            let payload = |layer| self.feed_reader.payload(Address { step, channel, layer }, self.held.end);
            Ok(Layers {
                entry: self.feed_reader.entry(step, channel)?,
                base: payload(Layer::Base)?,
                refinement: payload(Layer::Refined)?,
            })
        };
        (0..self.feed_reader.layout.channels.len()).map(layers).collect::<Result<_, _>>().map(Packet)
    }

    fn advance(&mut self, mut step: usize) -> Result<Option<Packet>, ReadError> {
        loop {
            while step >= self.held.end {
                self.held = self.feed_reader.feed.held(step + 1)?;
                if step >= self.held.end && !self.held.is_live {
                    return Ok(None);
                }
            }
            let error = match self.fetch(step) {
                Ok(packet) => {
                    self.next = Some(step + 1);
                    return Ok(Some(packet));
                }
                Err(error) => error,
            };
            self.held = self.feed_reader.feed.held(0).ok().filter(|held| step < held.first).ok_or(error)?;
            step = self.held.start;
        }
    }
}

impl Iterator for Packets {
    type Item = Result<Packet, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let step = self.next.take()?;
        self.advance(step).transpose()
    }
}
