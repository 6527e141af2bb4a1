//! What a stream is, apart from its packets. Files and the wire have it as JSON, so its names are part of both.

use crate::decoder::check_size;
use crate::packet::Entry;
use crate::{BlockSize, Encoder, Paper, SamplingMask};
use serde::{Deserialize, Serialize};
use spt_core::{Statistics, VolumeInfo};

/// How a stream was encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Method {
    /// Bounded mode.
    Bounded,
    /// Paper mode.
    Paper {
        /// The [name](crate::Similarity::name) of its test.
        similarity: String,
        /// Voxels along the edge of a block.
        block: usize,
        /// The voxels that were tested, if not all were.
        sampling: Option<Box<SamplingMask>>,
    },
}

impl Method {
    pub(crate) fn of(paper: Option<&Paper>) -> Self {
        paper.map_or(Self::Bounded, |Paper { similarity, block, sampling }| Self::Paper {
            similarity: similarity.name().into(),
            block: block.edge(),
            sampling: sampling.clone().map(Box::new),
        })
    }

    /// The settings of paper mode, if this is that with one of the paper's own tests.
    pub(crate) fn paper(&self) -> Option<Paper> {
        let Self::Paper { similarity, block, sampling } = self else { return None };
        Some(Paper {
            block: BlockSize::with_edge(*block)?,
            sampling: sampling.as_deref().cloned(),
            ..Paper::named(similarity)?
        })
    }
}

impl std::fmt::Display for Method {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self::Paper { similarity, block, sampling } = self else { return f.write_str("bounded mode") };
        let sampled = if sampling.is_some() { " through a sampling mask" } else { "" };
        write!(f, "paper mode, with {similarity}{sampled} on blocks of {block}³")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    /// All steps so far. Each channel's `max_error` is the input's own and what the stream has added.
    pub info: VolumeInfo,
    pub method: Method,
    /// Each channel's max error or ε, in physical units.
    pub bounds: Vec<f64>,
    /// The `max_error` that each channel had before it was encoded.
    pub inherited: Vec<f64>,
    pub key_interval: usize,
    /// Of each channel of the source.
    pub statistics: Vec<Statistics>,
}

impl Description {
    /// Of what `encoder` has still to make.
    pub fn new(encoder: &Encoder) -> Self {
        let (source, options) = (encoder.mirror.info(), &encoder.options);
        let mut info = source.crop(0..0, source.region());
        let inherited = info.channels.iter().map(|channel| channel.max_error).collect();
        if encoder.bounds_error() {
            for (channel, bound) in info.channels.iter_mut().zip(&options.bounds) {
                channel.max_error = (channel.max_error + bound).min(f64::MAX);
            }
        }
        let (method, bounds) = (Method::of(options.paper.as_ref()), options.bounds.clone());
        Self {
            info,
            method,
            bounds,
            inherited,
            key_interval: options.key_interval,
            statistics: encoder.no_statistics(),
        }
    }

    /// Adds a step, whose channels have these `entries` and `statistics`. `bounds_error` is the encoder's.
    pub fn push(&mut self, entries: &[Entry], statistics: &[Statistics], bounds_error: bool) {
        spt_io::appending::stamp(&mut self.info, entries[0].time.get());
        self.statistics.iter_mut().zip(statistics).for_each(|(all, step)| all.merge(step));
        if bounds_error {
            return;
        }
        // Where ε bounds nothing, the error is what it has turned out to be.
        for ((channel, inherited), entry) in self.info.channels.iter_mut().zip(&self.inherited).zip(entries) {
            // Their refinement makes segments exact in any mode.
            if channel.is_segments() {
                continue;
            }
            let error = inherited + entry.error.get() * channel.scale.abs();
            let sample_type = channel.sample_type.unwrap_or(self.info.sample_type);
            let unpacking = channel.unpacking_error(sample_type, entry.range().physical(channel));
            channel.max_error = channel.max_error.max(error + unpacking).min(f64::MAX);
        }
    }

    /// Checks what was read from a file or a server.
    pub fn validate(&self) -> Result<(), String> {
        check_size(&self.info, "", 0, 0).map_err(|error| error.to_string())?;
        let is_consistent = [self.bounds.len(), self.inherited.len(), self.statistics.len()]
            == [self.info.channels.len(); 3]
            && self.bounds.iter().chain(&self.inherited).all(|error| *error >= 0.0)
            && self.statistics.iter().all(Statistics::is_consistent)
            && self.key_interval > 0;
        if is_consistent { Ok(()) } else { Err("its description does not fit its channels".into()) }
    }
}
