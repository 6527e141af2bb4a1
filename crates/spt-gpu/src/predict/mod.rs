//! Decoding predictive streams on the device, so that only packets cross the bus.
//!
//! A [`StreamBackend`] draws a stream. The host undoes the entropy stage, a compute shader makes each frame from the
//! two that the device holds, and others cut it into the brick pool. All of that is in integers, so the frames are
//! those of the CPU's decoder, bit for bit, as a [`StreamDecoder`] can show.

mod backend;
mod bricks;
mod decoder;
mod frames;
pub(crate) mod shaders;

pub use backend::{Encode, Route, StreamBackend};
pub use decoder::StreamDecoder;
