//! The multilevel coding of a grid of 16-bit codes: the one that makes real data small.
//!
//! The grid is halved, one axis at a time and its smoothest first, down to one sample. Each *pass* then doubles it
//! again. It predicts the odd samples from the decoded even ones with weights that were fitted to it, and codes each
//! residual under a fixed table, which it picks by what is known nearby. `docs/file-format.md` has the bytes.

mod context;
mod decode;
mod encode;
mod fit;
mod grid;
mod pass;
mod predict;
mod rans;
mod tables;

pub use decode::MultilevelDecoder;
pub use encode::MultilevelEncoder;
pub use grid::CodeGrid;

/// How closely codes are kept. It is not stored, so a decoder must be given the encoder's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Precision {
    /// How far a decoded code may be off, under 2¹⁵. A code that would wrap at that distance is kept modulo 2¹⁶.
    pub tolerance: u16,
    /// No code is under the first or over the second. Unless they are those of `i16`, no code may wrap.
    pub limits: [i16; 2],
}

impl Precision {
    /// The codes in one step of a residual.
    #[inline(always)]
    fn step(self) -> i32 {
        2 * i32::from(self.tolerance) + 1
    }
}
