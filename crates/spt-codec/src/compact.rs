//! The codes of a base in the [multilevel](crate::multilevel) coding, which has 16 bits for each.

use crate::bytes::{DecodeError, put_number, take_number};
use crate::multilevel::{CodeGrid, MultilevelDecoder, MultilevelEncoder, Precision};
use crate::slices::Slices;
use crate::step::Step;
use spt_core::vectorized;

/// A smaller grid cannot pay for the states of the multilevel coding.
pub const FEWEST_SAMPLES: usize = 512;

/// Codes from 0 to `last`, each kept to within `tolerance`.
#[derive(Clone, Copy)]
pub(crate) struct CodeRange {
    pub last: u32,
    tolerance: u32,
}

impl CodeRange {
    /// Unless a decoded code might not fit in 16 bits.
    fn new(last: u32, tolerance: u32) -> Option<Self> {
        (u64::from(last) + 2 * u64::from(tolerance) <= u16::MAX.into()).then_some(Self { last, tolerance })
    }

    /// That of `codes`, if they suit this coding.
    pub fn of(codes: &[i32], step: Step) -> Option<Self> {
        let last = vectorized(
            #[inline(always)]
            || codes.iter().fold(0, |last, &code| last.max(code as u32)),
        );
        Self::new(last, step.tolerance())
    }

    pub fn put(self, out: &mut Vec<u8>) {
        put_number(out, self.last);
        put_number(out, self.tolerance);
    }

    pub fn take(input: &mut &[u8]) -> Result<Self, DecodeError> {
        Self::new(take_number(input)?, take_number(input)?)
            .ok_or(DecodeError::Malformed("codes that are too wide"))
    }

    /// The code that is 0 in the grid.
    fn middle(self) -> i32 {
        self.last.div_ceil(2) as i32
    }

    fn precision(self) -> Precision {
        let limits = [0, self.last as i32].map(|end| (end - self.middle()) as i16);
        Precision { tolerance: self.tolerance as u16, limits }
    }

    /// Appends `codes`, and leaves in them what a decoder will get.
    pub fn encode(
        self,
        encoder: &mut MultilevelEncoder,
        codes: &mut [i32],
        shape: [usize; 3],
        out: &mut Vec<u8>,
    ) {
        let middle = self.middle();
        let grid = encoder.input(shape);
        vectorized(
            #[inline(always)]
            || {
                for (z, codes) in codes.chunks_exact(shape[1] * shape[2]).enumerate() {
                    grid.slice_mut(z)
                        .iter_mut()
                        .zip(codes)
                        .for_each(|(to, &code)| *to = (code - middle) as i16);
                }
            },
        );
        let decoded = encoder.encode(self.precision(), out);
        if self.tolerance > 0 {
            self.convert(decoded, Slices::all(shape), |code| code, codes);
        }
    }

    /// Undoes [`CodeRange::encode`], and fills `values` with the `value` of each code in the `wanted` slices.
    pub fn decode(
        self,
        decoder: &mut MultilevelDecoder,
        input: &mut &[u8],
        wanted: Slices,
        value: impl Fn(i32) -> f32,
        values: &mut [f32],
    ) -> Result<(), DecodeError> {
        self.convert(decoder.decode(input, wanted.shape, self.precision())?, wanted, value, values);
        Ok(())
    }

    fn convert<T>(self, grid: &CodeGrid, wanted: Slices, value: impl Fn(i32) -> T, values: &mut [T]) {
        let middle = self.middle();
        vectorized(
            #[inline(always)]
            move || {
                for (z, values) in (wanted.start..).zip(values.chunks_exact_mut(wanted.area())) {
                    values
                        .iter_mut()
                        .zip(grid.slice(z))
                        .for_each(|(to, &code)| *to = value(i32::from(code) + middle));
                }
            },
        );
    }
}
