//! Byte orders.

use spt_core::vectorized;

/// The order of the bytes in a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endian {
    Little,
    Big,
}

impl Endian {
    pub const NATIVE: Self = Self::big_if(cfg!(target_endian = "big"));

    pub const fn big_if(big: bool) -> Self {
        if big { Self::Big } else { Self::Little }
    }

    /// Turns samples of `size` bytes from this order into the machine's, or back.
    pub fn convert(self, samples: &mut [u8], size: usize) {
        if self == Self::NATIVE {
            return;
        }
        macro_rules! swap {
            ($Word:ty) => {
                for sample in samples.as_chunks_mut().0 {
                    *sample = <$Word>::from_le_bytes(*sample).to_be_bytes();
                }
            };
        }
        vectorized(
            #[inline(always)]
            || match size {
                2 => swap!(u16),
                4 => swap!(u32),
                8 => swap!(u64),
                _ => {}
            },
        );
    }

    /// The unsigned number in up to eight `bytes`.
    pub fn unsigned(self, bytes: &[u8]) -> u64 {
        let push = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        match self {
            Self::Big => bytes.iter().fold(0, push),
            Self::Little => bytes.iter().rev().fold(0, push),
        }
    }
}
