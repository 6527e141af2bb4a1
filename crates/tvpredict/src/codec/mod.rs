//! One channel's frames to payloads and back. `docs/streaming.md` describes the stages and the bytes.

mod bounded;
mod encode;
mod filter;
mod frame;
pub(crate) mod grid;
pub(crate) mod header;
mod lattice;
mod mask;
pub(crate) mod paper;
mod reference_frames;
mod refinement;
pub(crate) mod schedule;
mod unpacked;

pub(crate) use encode::Order;
pub(crate) use reference_frames::ReferenceFrames;
pub(crate) use refinement::TILE;
pub(crate) use unpacked::Unpacked;
