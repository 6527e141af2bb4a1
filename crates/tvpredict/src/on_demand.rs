//! Any [`Source`] as a stream, encoded as its steps are asked for.

use crate::backlog::Backlog;
use crate::description::Description;
use crate::exclusive::Exclusive;
use crate::feed::{Address, Feed, Held};
use crate::packet::{Entry, Payload};
use crate::{Encoder, EncoderOptions, Error, Stream};
use spt_core::{ReadError, Source, Statistics, lock};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

struct OnDemand {
    description: Description,
    /// The bytes of packets to keep.
    budget: u64,
    /// The packets from each key frame at which encoding has started, the most recent last. They have a lock of
    /// their own, so that a reader who needs only these does not wait for the encoder.
    runs: Mutex<VecDeque<Backlog>>,
    source: Box<dyn Source>,
    encoder: Exclusive<Encoder>,
}

impl Stream {
    /// A stream that encodes the steps of `source` when they are asked for, from their key frame on.
    ///
    /// `statistics` has one item for each channel, which tells viewers what values to expect. The packets that are
    /// kept have the memory that the options leave over; a decoder on the CPU takes up to as much as they allow again.
    ///
    /// # Errors
    /// As [`Encoder::new`], and for a paper mode that bounds no error, since a stream states its own beforehand.
    pub fn encode(
        source: Box<dyn Source>,
        statistics: Vec<Statistics>,
        options: EncoderOptions,
    ) -> Result<Self, Error> {
        if options.paper.as_ref().is_some_and(|paper| !paper.bounds_error()) {
            return Err(Error::options(
                "the error of this similarity is known only afterwards: build a file first",
            ));
        }
        let info = source.info();
        let memory = options.memory;
        let encoder = Encoder::new(info, options)?;
        let mut description = Description { statistics, ..Description::new(&encoder) };
        description.info.steps = info.steps;
        description.info.time = info.time.clone();
        description.validate().map_err(Error::options)?;
        let budget = memory - Encoder::memory(info);
        let encoder = Exclusive::new(encoder);
        let feed = OnDemand { description, budget, runs: Mutex::default(), source, encoder };
        Ok(Self::of_feed(Arc::new(feed), memory)?)
    }
}

impl OnDemand {
    /// Lets `find` look at a run that has `step`. A step that is encoded again comes out the same.
    fn find<R: Send>(
        &self,
        step: usize,
        find: impl Fn(&Backlog) -> Option<R> + Sync,
    ) -> Result<R, ReadError> {
        let info = &self.description.info;
        let kept = || lock(&self.runs).iter().rev().find_map(&find);
        if let Some(found) = kept() {
            return Ok(found);
        }
        if step >= info.steps {
            return Err(self.lacks(step, 0..info.steps));
        }
        let key = step - step % self.description.key_interval;
        self.encoder.with(|encoder| {
            loop {
                if let Some(found) = kept() {
                    return Ok(found);
                }
                let next = if (key..=step).contains(&encoder.step) { encoder.step } else { key };
                encoder.seek(next);
                // Some channels may have moved on, so a failure sends the encoder back to a key frame.
                let packet = encoder
                    .encode_from(&self.source, next, info.time.coordinates.at(next))
                    .inspect_err(|_| encoder.seek(0))?;
                let mut runs = lock(&self.runs);
                let mut run = runs
                    .pop_back_if(|run| run.steps().end == next)
                    .unwrap_or_else(|| Backlog::starting_at(next));
                run.push(packet);
                run.trim(self.budget, next);
                while runs.iter().map(|run| run.bytes).sum::<u64>() > self.budget.saturating_sub(run.bytes) {
                    runs.pop_front();
                }
                runs.push_back(run);
            }
        })
    }
}

impl Feed for OnDemand {
    fn name(&self) -> &str {
        "a stream"
    }

    fn describe(&self) -> Result<Description, ReadError> {
        Ok(self.description.clone())
    }

    fn held(&self, _: usize) -> Result<Held, ReadError> {
        Ok(Held { end: self.description.info.steps, ..Held::default() })
    }

    fn entries(&self, step: usize) -> Result<Vec<Entry>, ReadError> {
        self.find(step, |run| run.entries(step))
    }

    fn payload(&self, address: Address) -> Result<Payload, ReadError> {
        self.find(address.step, |run| run.payload(address))
    }
}
