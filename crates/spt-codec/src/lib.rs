#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod base;
mod bytes;
mod compact;
mod entropy;
mod interpolation;
mod keys;
mod lattice;
mod leaf;
mod lorenzo;
mod mask;
mod multilevel;
mod packing;
mod palette;
mod refinement;
mod residual_bits;
mod rounding;
mod slices;
mod spaced_slices;
mod spacing;
mod step;
mod value_list;

pub use base::{Base, BaseRef};
pub use bytes::DecodeError;
pub use leaf::{Leaf, LeafRef, RefinementLayer};
pub use packing::{Packer, Unpacker};

/// The stages one at a time, for codecs that predict in their own way.
pub mod stages {
    pub use crate::compact::FEWEST_SAMPLES;
    pub use crate::entropy::{EntropyDecoder, EntropyEncoder};
    pub use crate::interpolation::weights as interpolation_weights;
    pub use crate::lattice::scattered;
    pub use crate::leaf::are_whole;
    pub use crate::mask::{addend, class_of};
    pub use crate::multilevel::{CodeGrid, MultilevelDecoder, MultilevelEncoder, Precision};
    pub use crate::packing::{BLOCK, OVERREAD, Packed, STREAMS, pack_blocks, stream_bytes, unpack_narrow};
    pub use crate::palette::palette_layer;
    pub use crate::rounding::missing;
    pub use crate::spacing::{distinct_values, even_spacing};
    pub use crate::step::Step;
}

use spt_core::{Brick, Layer, SampleType, Voxels};

/// Which codings an [`Encoder`] chooses from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Codings {
    /// Those of release 0.1.0, which are the quickest.
    Quick,
    /// Also multilevel coding, lists of values and evenly spaced slices, where they make a brick smaller.
    #[default]
    Compact,
}

/// Encodes bricks. It holds only buffers, so keep one for each thread.
#[derive(Default)]
pub struct Encoder {
    codings: Codings,
    lattice: lattice::LatticeEncoder,
    multilevel: multilevel::MultilevelEncoder,
    list: value_list::ValueList,
    codes: Vec<i32>,
    brick: Brick,
    words: refinement::Words,
    decoded: SampleBuffer,
    spare: Spare,
}

impl Encoder {
    /// An encoder with empty buffers.
    pub fn new() -> Self {
        Self::default()
    }

    /// This encoder, which from now on chooses from `codings`.
    pub fn using(&mut self, codings: Codings) -> &mut Self {
        self.codings = codings;
        self
    }

    /// Takes back a payload of `layer` that is done with, to put a later one in. Fresh memory is slow to touch.
    pub fn recycle(&mut self, layer: Layer, mut payload: Vec<u8>) {
        payload.clear();
        self.spare.0[layer as usize].push(payload);
    }

    /// Frees what was recycled and has not been used again.
    pub fn drop_spare(&mut self) {
        self.spare = Spare::default();
    }
}

/// Empty payloads for each layer.
#[derive(Default)]
struct Spare([Vec<Vec<u8>>; 2]);

impl Spare {
    fn take(&mut self, layer: Layer) -> Vec<u8> {
        self.0[layer as usize].pop().unwrap_or_default()
    }
}

/// Decodes bricks. It holds only buffers, so keep one for each thread.
#[derive(Default)]
pub struct Decoder {
    lattice: lattice::LatticeDecoder,
    multilevel: multilevel::MultilevelDecoder,
    listed: Vec<f32>,
    codes: Vec<i32>,
    words: refinement::Words,
    samples: SampleBuffer,
}

impl Decoder {
    /// A decoder with empty buffers.
    pub fn new() -> Self {
        Self::default()
    }
}

/// Room for a brick of any sample type.
struct SampleBuffer(Voxels);

impl Default for SampleBuffer {
    fn default() -> Self {
        Self(Voxels::zeros(SampleType::U8, [0; 3]))
    }
}

impl SampleBuffer {
    fn shaped<T: spt_core::Sample>(&mut self, shape: [usize; 3]) -> &mut [T] {
        self.0.reshape(T::TYPE, shape);
        bytemuck::cast_slice_mut(self.0.as_mut().into_bytes())
    }
}

/// The first `len` items of `buffer`, which grows to have them and holds whatever it held.
fn room<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        buffer.reserve_exact(len - buffer.len());
        buffer.resize(len, T::default());
    }
    &mut buffer[..len]
}
