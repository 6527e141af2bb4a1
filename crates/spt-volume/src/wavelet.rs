//! Wavelet trees.

#[allow(unused_imports)]
pub use wavetree::*;
