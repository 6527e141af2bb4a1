//! The tests that every implementation of `Device` passes.
//!
//! The crate that includes them has `gpu(memory)`, which opens its device, and spt-render's `suite`.

mod hobbled;
mod pictures;
mod predict;
mod wavelet;
