//! The part of a brick that a reader wants.

use std::ops::Range;

/// Some slices of a grid. A decoder must get those right, and may leave anything in the others.
#[derive(Clone, Copy)]
pub(crate) struct Slices {
    /// Of the whole grid: z, y and x.
    pub shape: [usize; 3],
    pub start: usize,
    pub end: usize,
}

impl Slices {
    pub fn all(shape: [usize; 3]) -> Self {
        Self { shape, start: 0, end: shape[0] }
    }

    /// The samples in one slice.
    pub fn area(self) -> usize {
        self.shape[1] * self.shape[2]
    }

    /// Where the samples of these slices lie among all.
    pub fn samples(self) -> Range<usize> {
        self.start * self.area()..self.end * self.area()
    }
}
