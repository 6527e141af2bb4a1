//! Samples as integers that grow with them, in which exact differences can be taken.

use crate::bytes::DecodeError;
use crate::lorenzo::Word;
use crate::{Packer, Unpacker, room};
use spt_core::Sample;
use std::ops::{Not, Shl, Shr};

/// A word that can hold the key of a sample.
pub(crate) trait Key:
    Word + Ord + From<i32> + Not<Output = Self> + Shl<u32, Output = Self> + Shr<u32, Output = Self>
{
    fn pack(residuals: &[Self], halves: &mut Vec<i32>, packer: &mut Packer, out: &mut Vec<u8>);
    fn unpack(
        input: &mut &[u8],
        halves: &mut Vec<i32>,
        unpacker: &mut Unpacker,
        residuals: &mut [Self],
    ) -> Result<(), DecodeError>;
    /// The bits of `sample` as an integer that grows with it, without the lowest `zeros`.
    fn of<T: Sample>(sample: T, zeros: u32) -> Self;
    /// Undoes [`Key::of`].
    fn sample<T: Sample>(self, zeros: u32) -> T;
    /// Its bits, extended with zeros.
    fn unsigned(self) -> u64;
    /// The low ones of `bits`.
    fn truncated(bits: u64) -> Self;
    /// How many bits it has, up to the highest that is set.
    fn length(self) -> u32;
}

macro_rules! key_bits {
    ($W:ty) => {
        #[inline(always)]
        fn of<T: Sample>(sample: T, zeros: u32) -> Self {
            let spare = <$W>::BITS.saturating_sub(8 * size_of::<T>() as u32);
            let bits = ((sample.to_bits() as $W) << spare) >> spare;
            // Floats are sign and magnitude, so the negative ones count backwards.
            let flip = if T::TYPE.is_float() { (bits >> (<$W>::BITS - 1)) & (<$W>::MAX >> spare) } else { 0 };
            (bits ^ flip) >> zeros
        }

        #[inline(always)]
        fn sample<T: Sample>(self, zeros: u32) -> T {
            let spare = <$W>::BITS.saturating_sub(8 * size_of::<T>() as u32);
            let flip = if T::TYPE.is_float() { (self >> (<$W>::BITS - 1)) & (<$W>::MAX >> spare) } else { 0 };
            T::from_bits(((self ^ (flip >> zeros)) << zeros) as u64)
        }

        #[inline(always)]
        fn unsigned(self) -> u64 {
            self.cast_unsigned().into()
        }

        #[inline(always)]
        fn truncated(bits: u64) -> Self {
            bits as $W
        }
    };
}

impl Key for i32 {
    key_bits!(i32);

    /// AVX2 cannot count zeros, but a float's exponent tells. With no two neighbouring bits set, none rounds up.
    #[inline(always)]
    fn length(self) -> u32 {
        let exponent = ((self & !(self >> 1)) as f32).to_bits() as i32 >> 23;
        (exponent - 126).max(self >> 31 & 32) as u32
    }

    fn pack(residuals: &[i32], _: &mut Vec<i32>, packer: &mut Packer, out: &mut Vec<u8>) {
        packer.pack(residuals, out);
    }

    fn unpack(
        input: &mut &[u8],
        _: &mut Vec<i32>,
        unpacker: &mut Unpacker,
        residuals: &mut [i32],
    ) -> Result<(), DecodeError> {
        unpacker.unpack(input, residuals)
    }
}

/// A 64-bit residual is `low + (high << 32)` with both halves signed, so a small one has no high half.
impl Key for i64 {
    key_bits!(i64);

    #[inline(always)]
    fn length(self) -> u32 {
        Self::BITS - self.leading_zeros()
    }

    fn pack(residuals: &[i64], halves: &mut Vec<i32>, packer: &mut Packer, out: &mut Vec<u8>) {
        let (lows, highs) = room(halves, 2 * residuals.len()).split_at_mut(residuals.len());
        for ((low, high), &residual) in lows.iter_mut().zip(highs.iter_mut()).zip(residuals) {
            *low = residual as i32;
            *high = (residual.wrapping_sub((*low).into()) >> 32) as i32;
        }
        [lows, highs].into_iter().for_each(|half| packer.pack(half, out));
    }

    fn unpack(
        input: &mut &[u8],
        halves: &mut Vec<i32>,
        unpacker: &mut Unpacker,
        residuals: &mut [i64],
    ) -> Result<(), DecodeError> {
        let (lows, highs) = room(halves, 2 * residuals.len()).split_at_mut(residuals.len());
        unpacker.unpack(input, lows)?;
        unpacker.unpack(input, highs)?;
        for ((&low, &high), residual) in lows.iter().zip(highs.iter()).zip(residuals) {
            *residual = (i64::from(high) << 32).wrapping_add(low.into());
        }
        Ok(())
    }
}
