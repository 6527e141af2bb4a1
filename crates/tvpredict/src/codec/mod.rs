//! One channel's frames to payloads and back. `docs/stream-format.md` describes the bytes.

mod bounded;
mod encode;
mod filter;
mod frame;
pub(crate) mod grid;
pub(crate) mod header;
mod lattice;
mod mask;
pub(crate) mod paper;
pub(crate) mod patches;
mod reference_frames;
mod refinement;
pub(crate) mod schedule;
mod spaced;
mod unpacked;

pub(crate) use encode::Order;
pub(crate) use reference_frames::ReferenceFrames;
pub(crate) use refinement::TILE;
pub(crate) use unpacked::Unpacked;
