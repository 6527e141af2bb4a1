//! Frames to packets.

use crate::codec::{Order, patches};
use crate::decoder::{check_frame, check_size};
use crate::packet::Layers;
use crate::{Decoder, Error, Packet, Paper};
use ndarray::{ArrayView3, ArrayView4, Axis};
use spt_codec::Codings;
use spt_core::{
    Budget, Coordinates, ReadError, Sample, Source, SourceExt, Statistics, VolumeInfo, Voxels,
    with_sample_type,
};

/// How to encode. By default nothing is lost, not a bit.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EncoderOptions {
    /// The most that a finite voxel may change, or in paper mode ε, in physical units: one for all channels, or
    /// one for each.
    pub bounds: Vec<f64>,
    /// Paper mode in place of bounded mode.
    pub paper: Option<Paper>,
    /// Each step that is a multiple of this is a key frame, at which a decoder can start; by default 32.
    pub key_interval: usize,
    /// The most memory to use, in bytes; by default 1 GiB.
    pub memory: u64,
}

impl Default for EncoderOptions {
    fn default() -> Self {
        Self { bounds: vec![0.0], paper: None, key_interval: 32, memory: 1 << 30 }
    }
}

impl EncoderOptions {
    /// Bounded mode, in which no finite voxel changes by more than `max_error`.
    pub fn within(max_error: f64) -> Self {
        Self { bounds: vec![max_error], ..Self::default() }
    }

    /// Paper mode, in which a block is extrapolated if its distance is at most `epsilon`.
    pub fn paper(paper: Paper, epsilon: f64) -> Self {
        Self { paper: Some(paper), ..Self::within(epsilon) }
    }
}

/// Encodes one frame at a time, with no look-ahead, on the caller's rayon pool. The bytes are the same for any
/// number of threads.
#[derive(Debug)]
pub struct Encoder {
    pub(crate) mirror: Decoder,
    /// With a bound for each channel.
    pub(crate) options: EncoderOptions,
    /// Fewer than all only in a file that an earlier release must still read.
    pub(crate) codings: Codings,
    /// The next step, and whether it must be a key frame.
    pub(crate) step: usize,
    wants_key: bool,
    /// The last two time stamps.
    times: [Option<f64>; 2],
    /// Of the step in hand, if it is being counted.
    statistics: Option<Vec<Statistics>>,
    input: Voxels,
}

impl Encoder {
    /// An encoder of steps that `info` describes, however many it says there are.
    ///
    /// # Errors
    /// If the options do not fit the volume, or [`Encoder::memory`] is more than they allow.
    pub fn new(info: &VolumeInfo, mut options: EncoderOptions) -> Result<Self, Error> {
        Self::budget(info, options.memory)?.rest()?;
        let channels = info.channels.len();
        let given = options.bounds.len();
        if given != 1 && given != channels {
            return Err(Error::options(format!("{given} bounds do not fit {channels} channels")));
        }
        if let Some(bound) = options.bounds.iter().find(|bound| !(0.0..=f64::MAX).contains(*bound)) {
            return Err(Error::options(format!("a bound of {bound} is not a finite number from 0 up")));
        }
        if options.key_interval == 0 {
            return Err(Error::options("the interval between key frames is 0"));
        }
        options.bounds.resize(channels, options.bounds[0]);
        for (bound, channel) in options.bounds.iter_mut().zip(&info.channels) {
            *bound = if channel.is_segments() { 0.0 } else { *bound };
        }
        let mirror = Decoder::new(info, options.memory)?;
        let input = Voxels::zeros(info.sample_type, [0; 3]);
        Ok(Self {
            mirror,
            options,
            codings: Codings::Compact,
            step: 0,
            wants_key: true,
            times: [None; 2],
            statistics: None,
            input,
        })
    }

    /// About the most bytes that an encoder holds, with a frame of noise and its packet.
    pub fn memory(info: &VolumeInfo) -> u64 {
        Decoder::memory(info)
            .saturating_add(3 * info.step_bytes())
            .saturating_add(patches::encoder_memory(info.shape))
    }

    /// `memory`, with what an encoder needs set aside.
    pub(crate) fn budget(info: &VolumeInfo, memory: u64) -> Result<Budget, ReadError> {
        check_size(info, "", 0, 0)?;
        let [z, y, x] = info.shape;
        let task = format!(
            "encoding a stream of {x} x {y} x {z}, which holds whole steps as an .spt store need not,"
        );
        Ok(Budget::new(task, memory).need("frames", Self::memory(info)))
    }

    /// Whether no voxel changes by more than its channel's bound, as it may under some of the paper's tests.
    pub(crate) fn bounds_error(&self) -> bool {
        self.options.paper.as_ref().is_none_or(Paper::bounds_error)
    }

    /// The frames that a decoder has after the last packet.
    pub fn mirror(&self) -> &Decoder {
        &self.mirror
    }

    /// Makes the next packet a key frame, as for a decoder that has just joined.
    pub fn request_key(&mut self) {
        self.wants_key = true;
    }

    /// Encodes the next frame (z, y, x) of a volume of one channel, at `time` or else where the steps so far lead.
    ///
    /// # Errors
    /// If it has another shape or type than the volume, or `time` is not finite.
    pub fn encode<T: Sample>(
        &mut self,
        frame: ArrayView3<'_, T>,
        time: Option<f64>,
    ) -> Result<Packet, Error> {
        self.encode_channels(frame.insert_axis(Axis(3)), time)
    }

    /// As [`Encoder::encode`], for a frame (z, y, x, c) of several channels.
    ///
    /// # Errors
    /// As [`Encoder::encode`].
    pub fn encode_channels<T: Sample>(
        &mut self,
        frame: ArrayView4<'_, T>,
        time: Option<f64>,
    ) -> Result<Packet, Error> {
        let (z, y, x, given) = frame.dim();
        let channels = self.mirror.references.len();
        (0..channels).try_for_each(|channel| check_frame::<T>(&self.mirror.info, channel, [z, y, x]))?;
        if given != channels {
            return Err(Error::options(format!("the stream has {channels} channel(s), not {given}")));
        }
        let time = self.stamp(time)?;
        let channels = frame.axis_iter(Axis(3)).enumerate();
        let layers = channels
            .map(|(channel, frame)| self.encode_channel(channel, frame.as_standard_layout().view(), time))
            .collect();
        self.finish_step(time);
        Ok(Packet(layers))
    }

    /// Encodes `step` of a `source` of the same layout as the next frame, at a finite `time`.
    ///
    /// After an error some channels may be a step ahead, and start afresh if that step is tried again.
    pub(crate) fn encode_from(
        &mut self,
        source: &dyn Source,
        step: usize,
        time: f64,
    ) -> Result<Packet, ReadError> {
        let mut frame = std::mem::take(&mut self.input);
        let mut layers = Vec::new();
        for channel in 0..source.info().channels.len() {
            Self::read_frame(source, step, channel, &mut frame)?;
            layers.push(self.encode_frame(channel, &frame, time)?);
        }
        self.input = frame;
        Ok(Packet(layers))
    }

    /// Reads one channel of `step`, and asks for that of the next.
    pub(crate) fn read_frame(
        source: &dyn Source,
        step: usize,
        channel: usize,
        frame: &mut Voxels,
    ) -> Result<(), ReadError> {
        let info = source.info();
        source.read_into(step, channel, info.region(), frame)?;
        if step + 1 < info.steps {
            source.prefetch(step + 1, channel, info.region());
        }
        Ok(())
    }

    /// Encodes the next `channel` of the next step, at a finite `time`. The last channel finishes the step.
    pub(crate) fn encode_frame(
        &mut self,
        channel: usize,
        frame: &Voxels,
        time: f64,
    ) -> Result<Layers, ReadError> {
        self.stamp(Some(time)).map_err(|error| ReadError::Request(error.to_string()))?;
        let layers = with_sample_type!(frame.sample_type(), T => self.encode_channel(channel, frame.view::<T>(), time));
        if channel + 1 == self.options.bounds.len() {
            self.finish_step(time);
        }
        Ok(layers)
    }

    /// Each channel's statistics of no voxels.
    pub(crate) fn no_statistics(&self) -> Vec<Statistics> {
        Statistics::of_channels(&self.mirror.info)
    }

    /// The packet that `encode` makes, with the statistics of its frames.
    pub(crate) fn counting(
        &mut self,
        encode: impl FnOnce(&mut Self) -> Result<Packet, Error>,
    ) -> Result<(Packet, Vec<Statistics>), Error> {
        self.statistics = Some(self.no_statistics());
        let packet = encode(self);
        let statistics = self.statistics.take().unwrap_or_default();
        Ok((packet?, statistics))
    }

    /// Makes `step` the next, which is a key frame unless it follows the mirror's.
    pub(crate) fn seek(&mut self, step: usize) {
        self.step = step;
        self.wants_key = false;
    }

    fn stamp(&self, time: Option<f64>) -> Result<f64, Error> {
        let time = time.unwrap_or_else(|| match (&self.mirror.info.time.coordinates, self.times) {
            (Coordinates::Listed(times), _) if self.step < times.len() => times[self.step],
            (own @ (Coordinates::Index | Coordinates::Even { .. }), [last, _])
                if last.is_none_or(|last| last == own.at(self.step.saturating_sub(1))) =>
            {
                own.at(self.step)
            }
            (_, [last, before]) => last.map_or(0.0, |last| last + before.map_or(1.0, |before| last - before)),
        });
        match (time.is_finite(), self.step < VolumeInfo::MAX_STEPS) {
            (true, true) => Ok(time),
            (false, _) => Err(Error::options(format!("a time stamp of {time} is not finite"))),
            (_, false) => {
                Err(Error::options(format!("a stream has at most {} steps", VolumeInfo::MAX_STEPS)))
            }
        }
    }

    fn encode_channel<T: Sample>(&mut self, index: usize, frame: ArrayView3<'_, T>, time: f64) -> Layers {
        let Self { mirror: Decoder { info, references, refinements, .. }, options, codings, step, .. } = self;
        let channel = &info.channels[index];
        let is_key = self.wants_key || step.is_multiple_of(options.key_interval);
        refinements[index] = Default::default();
        let order = Order {
            step: *step,
            time,
            is_key,
            channel,
            bound: options.bounds[index],
            // The paper's method cannot keep IDs exact.
            paper: options.paper.as_ref().filter(|_| !channel.is_segments()),
            codings: *codings,
        };
        let layers = references[index].encode(frame, &order);
        refinements[index] = layers.refinement.clone();
        if let Some(statistics) = &mut self.statistics {
            let bytes = bytemuck::cast_slice(frame.to_slice().expect("standard layout"));
            statistics[index] = Statistics::of_bytes(channel, T::TYPE, bytes);
        }
        layers
    }

    fn finish_step(&mut self, time: f64) {
        self.seek(self.step + 1);
        self.times = [Some(time), self.times[0]];
    }
}
