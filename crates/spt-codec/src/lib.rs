#![doc = include_str!("../README.md")]
#![deny(unsafe_code)]

mod base;
mod bytes;
mod entropy;
mod interpolation;
mod lattice;
mod leaf;
mod lorenzo;
mod mask;
mod packing;
mod refinement;

pub use base::{Base, BaseRef};
pub use bytes::DecodeError;
pub use leaf::{Leaf, RefinementLayer};
pub use packing::{Packer, Unpacker};

use spt_core::{Brick, SampleType, Voxels};

/// Encodes bricks. It holds only buffers, so keep one for each thread.
#[derive(Default)]
pub struct Encoder {
    lattice: lattice::LatticeEncoder,
    codes: Vec<i32>,
    brick: Brick,
    words: refinement::Words,
    samples: SampleBuffer,
    decoded: SampleBuffer,
}

impl Encoder {
    /// An encoder with empty buffers.
    pub fn new() -> Self {
        Self::default()
    }
}

/// Decodes bricks. It holds only buffers, so keep one for each thread.
#[derive(Default)]
pub struct Decoder {
    lattice: lattice::LatticeDecoder,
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
