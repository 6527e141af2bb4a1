//! Packets to frames.

use crate::codec::{ReferenceFrames, Unpacked};
use crate::packet::Payload;
use crate::{Error, Packet, PacketError};
use ndarray::{Array3, ArrayViewMut3};
use spt_core::{ReadError, Sample, VolumeInfo};

/// The most voxels in one step of a stream, with its rows rounded up to a multiple of 16.
pub const MAX_VOXELS: u64 = 1 << 31;

/// Decodes the packets of one stream in order, on the caller's rayon pool.
#[derive(Debug)]
pub struct Decoder {
    pub(crate) info: VolumeInfo,
    pub(crate) references: Vec<ReferenceFrames>,
    pub(crate) refinements: Vec<Payload>,
    pub(crate) unpacked: Unpacked,
}

impl Decoder {
    /// A decoder for steps that `info` describes, in at most `memory` bytes.
    ///
    /// # Errors
    /// If `info` is not valid, or [`Decoder::memory`] is more.
    pub fn new(info: &VolumeInfo, memory: u64) -> Result<Self, ReadError> {
        check_size(info, "decoding", Self::memory(info), memory)?;
        let references = info.sample_types().map(|own| ReferenceFrames::new(info, own)).collect();
        let refinements = vec![Payload::default(); info.channels.len()];
        Ok(Self { info: info.clone(), references, refinements, unpacked: Unpacked::default() })
    }

    /// About the most bytes that a decoder holds, with a packet of noise.
    pub fn memory(info: &VolumeInfo) -> u64 {
        let channel = ReferenceFrames::memory(info.shape).saturating_add(info.step_bytes());
        channel.saturating_mul(info.channels.len() as u64).saturating_add(info.region().len() as u64 * 3)
    }

    /// What the steps are.
    pub fn info(&self) -> &VolumeInfo {
        &self.info
    }

    /// Decodes a key frame, or the packet that follows the last.
    ///
    /// # Errors
    /// If it is neither, or is not a packet of this volume. No bytes make it panic or exceed its memory. It goes on
    /// from the next key frame.
    pub fn decode(&mut self, packet: &Packet) -> Result<(), PacketError> {
        let mut decode = || {
            if packet.0.len() != self.references.len() {
                return Err(PacketError::Malformed("another number of channels"));
            }
            self.refinements = packet.0.iter().map(|layers| layers.refinement.clone()).collect();
            self.references.iter_mut().zip(&packet.0).try_for_each(|(reference, layers)| {
                reference.decode(&layers.base, &mut self.unpacked).map(drop)
            })
        };
        // The channels may now be at different steps.
        decode().inspect_err(|_| self.references.iter_mut().for_each(|reference| reference.header = None))
    }

    /// The step that was decoded last, as the encoder counted it.
    pub fn step(&self) -> Option<usize> {
        self.references[0].step()
    }

    fn reference(&self, channel: usize) -> Result<&ReferenceFrames, Error> {
        let reference = self.references.get(channel).filter(|reference| reference.step().is_some());
        reference.ok_or_else(|| Error::options(format!("no frame of channel {channel} has been decoded")))
    }

    /// The stored samples (z, y, x) of one channel of that step.
    ///
    /// # Errors
    /// As [`Decoder::read_into`].
    pub fn frame<T: Sample>(&self, channel: usize) -> Result<Array3<T>, Error> {
        let mut frame = Array3::default(self.info.shape);
        self.read_into(channel, frame.view_mut()).map(|()| frame)
    }

    /// As [`Decoder::frame`], into an array of the caller's.
    ///
    /// # Errors
    /// If there is no such frame, `out` has another shape or type, or the packet's refinement is malformed.
    pub fn read_into<T: Sample>(&self, channel: usize, mut out: ArrayViewMut3<'_, T>) -> Result<(), Error> {
        let reference = self.reference(channel)?;
        check_frame::<T>(&self.info, channel, out.dim().into())?;
        if !out.is_standard_layout() {
            return self.frame(channel).map(|frame| out.assign(&frame));
        }
        Ok(reference.read(
            &self.refinements[channel],
            self.info.channels[channel].fill_as(),
            self.info.region(),
            out,
        )?)
    }

    /// The integers from which that frame is made and the next is predicted. Every decoder has the same, on any device.
    ///
    /// # Errors
    /// If there is no such frame.
    pub fn codes(&self, channel: usize) -> Result<Array3<i16>, Error> {
        Ok(self.reference(channel)?.codes())
    }

    /// The share of that frame's blocks that were only predicted, with nothing sent.
    ///
    /// # Errors
    /// If there is no such frame.
    pub fn predicted_share(&self, channel: usize) -> Result<f64, Error> {
        Ok(self.reference(channel)?.predicted_share())
    }
}

/// Checks that a volume can be streamed, and that the `needed` bytes of a `task` are within `budget`.
pub(crate) fn check_size(info: &VolumeInfo, task: &str, needed: u64, budget: u64) -> Result<(), ReadError> {
    info.validate().map_err(ReadError::Request)?;
    let [z, y, x] = info.shape;
    if (z * y * x.next_multiple_of(16)) as u64 > MAX_VOXELS {
        return Err(ReadError::Request(format!(
            "a step of {x} x {y} x {z} is more than a stream's limit of 2^31 voxels; an .spt store has none"
        )));
    }
    match needed <= budget {
        true => Ok(()),
        false => {
            let task = format!(
                "{task} a stream of {x} x {y} x {z}, which holds whole steps as an .spt store need not,"
            );
            Err(ReadError::Budget { task, needed, budget })
        }
    }
}

pub(crate) fn check_frame<T: Sample>(
    info: &VolumeInfo,
    channel: usize,
    shape: [usize; 3],
) -> Result<(), Error> {
    match (shape, T::TYPE) == (info.shape, info.sample_type_of(channel)) {
        true => Ok(()),
        false => Err(Error::options(format!(
            "the stream has frames of {:?} {}, not {shape:?} {}",
            info.shape,
            info.sample_type_of(channel),
            T::TYPE
        ))),
    }
}
