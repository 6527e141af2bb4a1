//! What the encoder makes of one step.

use crate::PacketError;
use spt_core::{Layer, ValueRange, VolumeInfo};
use std::sync::Arc;
use twox_hash::XxHash3_64;
use zerocopy::little_endian::{F64, U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout, Unaligned};

/// The bytes of one layer, which files, servers and clients share without copying.
pub(crate) type Payload = Arc<Vec<u8>>;

/// What is known of one channel of one step without its payloads. Files and the wire have it as it is.
#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout, Unaligned)]
#[repr(C)]
pub(crate) struct Entry {
    pub time: F64,
    /// Around every value of the source and of the base, in stored units.
    pub min: F64,
    pub max: F64,
    /// Of the base, in stored units.
    pub error: F64,
    pub base_bytes: U64,
    pub refinement_bytes: U64,
    /// Steps since the channel's key frame.
    pub age: U32,
}

impl Entry {
    pub fn range(&self) -> ValueRange {
        ValueRange { min: self.min.get(), max: self.max.get() }
    }

    pub fn bytes(&self, layer: Layer) -> u64 {
        if layer == Layer::Base { self.base_bytes.get() } else { self.refinement_bytes.get() }
    }

    /// The key frame from which `step`, whose entry this is, is decoded.
    pub fn key(&self, step: usize) -> usize {
        step.saturating_sub(self.age.get() as usize)
    }

    /// Whether an encoder may have made this for a volume that `info` describes.
    pub fn makes_sense(&self, info: &VolumeInfo) -> bool {
        self.time.get().is_finite()
            && self.min.get() <= self.max.get()
            && self.error.get() >= 0.0
            && self.base_bytes.get().max(self.refinement_bytes.get()) <= max_payload(info)
    }
}

/// More bytes than any payload of the volume has.
pub(crate) fn max_payload(info: &VolumeInfo) -> u64 {
    let [z, y, x] = info.shape;
    (z * y * x.next_multiple_of(16)) as u64 * (info.sample_type.size() as u64 + 2) + (64 << 10)
}

/// One channel of one step.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Layers {
    pub entry: Entry,
    /// The predicted frame.
    pub base: Payload,
    /// Empty if the base is good enough.
    pub refinement: Payload,
}

impl Layers {
    pub fn payload(&self, layer: Layer) -> &Payload {
        if layer == Layer::Base { &self.base } else { &self.refinement }
    }

    pub fn size(&self) -> usize {
        size_of::<Entry>() + self.base.len() + self.refinement.len()
    }
}

/// One step of all channels, from an [`Encoder`](crate::Encoder) for a [`Decoder`](crate::Decoder). Clones share
/// its bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Packet(pub(crate) Vec<Layers>);

impl Packet {
    /// Whether a decoder can start here.
    pub fn is_key(&self) -> bool {
        self.0.iter().all(|layers| layers.entry.age == 0)
    }

    /// The step's time stamp.
    pub fn time(&self) -> f64 {
        self.0[0].entry.time.get()
    }

    /// The length of [`Packet::to_bytes`].
    pub fn size(&self) -> usize {
        self.0.iter().map(Layers::size).sum::<usize>() + 8
    }

    /// The packet with a checksum, for a transport of your own.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size());
        for Layers { entry, base, refinement } in &self.0 {
            [entry.as_bytes(), base, refinement].into_iter().for_each(|part| bytes.extend(part));
        }
        bytes.extend(XxHash3_64::oneshot(&bytes).to_le_bytes());
        bytes
    }

    /// Undoes [`Packet::to_bytes`]. It allocates in proportion to `bytes`, whatever they claim.
    ///
    /// # Errors
    /// If they are not one whole packet.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, PacketError> {
        let (mut rest, checksum) = bytes.split_last_chunk().ok_or(PacketError::Truncated)?;
        if XxHash3_64::oneshot(rest) != u64::from_le_bytes(*checksum) {
            return Err(PacketError::Checksum);
        }
        let mut channels = Vec::new();
        while channels.is_empty() || !rest.is_empty() {
            let entry;
            (entry, rest) = Entry::read_from_prefix(rest).map_err(|_| PacketError::Truncated)?;
            let mut take = |layer| {
                let payload = usize::try_from(entry.bytes(layer)).ok().and_then(|len| rest.split_off(..len));
                payload.map(|payload| Arc::new(payload.to_vec())).ok_or(PacketError::Truncated)
            };
            channels.push(Layers { entry, base: take(Layer::Base)?, refinement: take(Layer::Refined)? });
        }
        Ok(Self(channels))
    }
}
