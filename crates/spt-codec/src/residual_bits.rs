//! Residual bits: those of each sample that its base leaves open.
//!
//! A base that is good to some reach puts each sample in an interval of keys, and the sample's place there is noise.
//! So it is stored as it is, in just the bits that the interval needs. An interval about zero holds floats of every
//! size, so where there are many such, a lattice of magnitudes narrows them. Everything here is part of the format.

use crate::bytes::DecodeError;
use crate::keys::Key;
use crate::room;
use crate::rounding::{missing, to_sample};
use spt_core::{Brick, Sample, SampleType, ValueMap, vectorized};
use std::hint::select_unpredictable;
use std::ops::Range;

/// Samples that go through each stage together.
pub(crate) const RUN: usize = 512;
/// The most bits that are moved at once, which leaves room in a word for those of an unfinished byte.
const WIDEST: u32 = 56;

/// Numbers for the sizes of floats: 0 for zero, then each length of a denormal, then each exponent. Those of negative
/// floats are inverted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Magnitudes {
    /// How many after 0 are left out, since no sample has them.
    pub(crate) skipped: i32,
    /// This one stands for all that are larger too.
    pub(crate) last: i32,
}

impl Magnitudes {
    /// Those that tell apart the `samples` that a base of this `reach` does not.
    pub(crate) fn of<T: Sample, W: Key>(samples: &[T], reach: f64) -> Self {
        let size = |key: W| key.max(!key);
        let largest = size(W::of(T::from_f64(2.0 * reach), 0));
        let nonzero = |size: W| select_unpredictable(size == W::from(0), largest, size);
        let least = vectorized(
            #[inline(always)]
            || samples.iter().map(|&sample| nonzero(size(W::of(sample, 0)))).fold(largest, W::min),
        );
        let skipped = (Self::number::<T, W>(least) - 1).max(0);
        Self { skipped, last: Self::number::<T, W>(largest) + 1 - skipped }
    }

    /// Whether they can be those of samples of type `T`, which those from a file may not.
    pub(crate) fn suit<T: Sample>(self) -> bool {
        T::TYPE.is_float() && (0..1 << 12).contains(&self.skipped) && (1..1 << 12).contains(&self.last)
    }

    #[inline(always)]
    fn number<T: Sample, W: Key>(size: W) -> i32 {
        let exponent = (size >> mantissa::<T>()).into() as i32;
        select_unpredictable(exponent == 0, size.length() as i32, exponent + mantissa::<T>() as i32)
    }

    /// The code of `sample` in the lattice.
    #[inline(always)]
    pub(crate) fn code<T: Sample, W: Key>(self, sample: T) -> i32 {
        let key = W::of(sample, 0);
        let code = (Self::number::<T, W>(key.max(!key)) - self.skipped).max(0).min(self.last);
        select_unpredictable(key < W::from(0), !code, code)
    }

    /// The least and the greatest key that have `code`.
    #[inline(always)]
    fn keys<T: Sample, W: Key>(self, code: i32) -> [W; 2] {
        let size = code.max(!code).min(self.last);
        let one = W::from(1);
        let bits = mantissa::<T>();
        let first = |number: i32| {
            let denormal = (one << (number as u32).min(bits)) >> 1;
            select_unpredictable(number > bits as i32, W::from(number - bits as i32) << bits, denormal)
        };
        let number = select_unpredictable(size == 0, 0, size + self.skipped);
        let endless = W::truncated(u64::MAX >> (65 - 8 * size_of::<T>()));
        let [low, high] =
            [first(number), select_unpredictable(size == self.last, endless, first(number + 1).minus(one))];
        [select_unpredictable(code < 0, !high, low), select_unpredictable(code < 0, !low, high)]
    }
}

pub(crate) const fn mantissa<T: Sample>() -> u32 {
    match T::TYPE {
        SampleType::F16 => 10,
        SampleType::F32 => 23,
        _ => 52,
    }
}

/// Where the samples of a brick can lie.
#[derive(Clone, Copy)]
pub(crate) struct Intervals<'a, T> {
    pub(crate) base: &'a Brick,
    pub(crate) fill: Option<T>,
    /// How far a sample can be from its base, before the base's map.
    pub(crate) reach: f32,
    /// How many low bits no sample uses.
    pub(crate) zeros: u32,
    /// With their lattice.
    pub(crate) magnitudes: Option<(Magnitudes, &'a [i32])>,
}

impl<T: Sample> Intervals<'_, T> {
    /// The least and the greatest key of a sample whose base is `value`, which `number` takes through the map.
    #[inline(always)]
    fn ends<W: Key>(self, value: f32, number: impl Fn(f32) -> f64) -> [W; 2] {
        let missing = missing(self.fill);
        [
            W::of(to_sample(number(value - self.reach), missing), 0),
            W::of(to_sample(number(value + self.reach), missing), 0),
        ]
    }

    /// The bits that a sample takes whose base is `value`, without magnitudes.
    pub(crate) fn width<W: Key>(self, value: f32) -> u32 {
        let [low, high] = self.ends::<W>(value, |value| self.base.map.apply(value));
        (high >> self.zeros).minus(low >> self.zeros).length()
    }

    /// Finds the first keys and the widths in the run that starts at `first`. Past the brick's end they are 0.
    #[inline(always)]
    fn find<W: Key>(self, first: usize, lows: &mut [W; RUN], highs: &mut [W; RUN], widths: &mut [u32; RUN]) {
        let values = &self.base.values()[first..];
        let map = self.base.map;
        let each = lows.iter_mut().zip(highs.iter_mut()).zip(values);
        if map == ValueMap::IDENTITY {
            for ((low, high), &value) in each {
                [*low, *high] = self.ends(value, f64::from);
            }
        } else {
            for ((low, high), &value) in each {
                [*low, *high] = self.ends(value, |value| map.apply(value));
            }
        }
        if const { T::TYPE.is_float() }
            && let Some((magnitudes, codes)) = self.magnitudes
        {
            for ((low, high), &code) in lows.iter_mut().zip(highs.iter_mut()).zip(&codes[first..]) {
                let [least, most] = magnitudes.keys::<T, W>(code);
                *low = (*low).max(least);
                *high = (*high).min(most);
            }
        }
        for ((low, &high), width) in lows.iter_mut().zip(highs.iter()).zip(widths.iter_mut()) {
            *low = *low >> self.zeros;
            *width = (high >> self.zeros).minus(*low).length();
        }
        lows[values.len().min(RUN)..].fill(W::default());
        widths[values.len().min(RUN)..].fill(0);
    }

    /// Appends the places of `samples`. Returns false, and leaves `out` in any state, if one is outside its interval.
    pub(crate) fn encode<W: Key>(self, samples: &[T], buffer: &mut Vec<u8>, out: &mut Vec<u8>) -> bool {
        let bytes = room(buffer, size_of::<W>() * samples.len() + 16);
        let end = vectorized(
            #[inline(always)]
            || {
                let mut writer = BitWriter { bytes, end: 0, held: 0, count: 0 };
                let [mut places, mut highs] = [[W::default(); RUN]; 2];
                let [mut widths, mut lengths] = [[0; RUN]; 2];
                let mut words = [0; RUN];
                for (index, samples) in samples.chunks(RUN).enumerate() {
                    self.find(index * RUN, &mut places, &mut highs, &mut widths);
                    let mut excess = 0;
                    for ((place, &width), &sample) in places.iter_mut().zip(&widths).zip(samples) {
                        *place = W::of(sample, self.zeros).minus(*place);
                        excess = excess.max(place.length() as i32 - width as i32);
                    }
                    if excess > 0 {
                        return None;
                    }
                    for i in 0..words_in_run::<W>() {
                        words[i] = places[i].unsigned();
                        lengths[i] = widths[i];
                        if let Some(other) = partner::<W>(i) {
                            words[i] |= places[other].unsigned() << widths[i];
                            lengths[i] += widths[other];
                        }
                    }
                    for i in 0..words_in_run::<W>() {
                        writer.put(words[i], lengths[i]);
                    }
                }
                Some(writer.end + writer.count.div_ceil(8) as usize)
            },
        );
        end.inspect(|&end| out.extend_from_slice(&buffer[..end])).is_some()
    }

    /// Undoes [`Intervals::encode`] for the runs that hold the `wanted` samples.
    pub(crate) fn decode<W: Key>(
        self,
        input: &[u8],
        samples: &mut [T],
        wanted: Range<usize>,
    ) -> Result<(), DecodeError> {
        let used = vectorized(
            #[inline(always)]
            || {
                let [mut keys, mut highs] = [[W::default(); RUN]; 2];
                let mut widths = [0; RUN];
                let mut words = [0; RUN];
                let mut at = 0;
                for (index, samples) in samples.chunks_mut(RUN).enumerate().take(wanted.end.div_ceil(RUN)) {
                    self.find(index * RUN, &mut keys, &mut highs, &mut widths);
                    if index < wanted.start / RUN {
                        // Only the widths of earlier runs matter: they say where the wanted bits start.
                        at += widths.iter().sum::<u32>() as usize;
                        continue;
                    }
                    for i in 0..words_in_run::<W>() {
                        let length = widths[i] + partner::<W>(i).map_or(0, |other| widths[other]);
                        words[i] = take_bits(input, at, length);
                        at += length as usize;
                    }
                    for i in 0..words_in_run::<W>() {
                        if let Some(other) = partner::<W>(i) {
                            keys[other] = keys[other].plus(W::truncated(words[i] >> widths[i]));
                            words[i] &= !(u64::MAX << widths[i]);
                        }
                        keys[i] = keys[i].plus(W::truncated(words[i]));
                    }
                    samples.iter_mut().zip(&keys).for_each(|(sample, key)| *sample = key.sample(self.zeros));
                }
                at
            },
        );
        let rest = input.get(used.div_ceil(8)..).ok_or(DecodeError::Truncated)?;
        if wanted.end == samples.len() { crate::bytes::finish(rest) } else { Ok(()) }
    }
}

/// Two places of up to 32 bits share a word, which halves the work that cannot be done in vectors.
#[inline(always)]
const fn words_in_run<W>() -> usize {
    RUN * size_of::<W>() / 8
}

#[inline(always)]
fn partner<W>(index: usize) -> Option<usize> {
    (size_of::<W>() == 4).then_some(index + RUN / 2)
}

/// Fills bytes from their lowest bits.
struct BitWriter<'a> {
    /// With a word to spare.
    bytes: &'a mut [u8],
    end: usize,
    /// The bits of the byte at `end`, and how many they are.
    held: u64,
    count: u32,
}

impl BitWriter<'_> {
    #[inline(always)]
    fn put(&mut self, mut word: u64, mut length: u32) {
        if length > WIDEST {
            self.put_narrow(word & u64::from(u32::MAX), 32);
            word >>= 32;
            length -= 32;
        }
        self.put_narrow(word, length);
    }

    #[inline(always)]
    fn put_narrow(&mut self, word: u64, length: u32) {
        let all = self.held | word << self.count;
        let count = self.count + length;
        self.bytes[self.end..self.end + 8].copy_from_slice(&all.to_le_bytes());
        self.end += count as usize / 8;
        self.held = all >> (count & !7);
        self.count = count % 8;
    }
}

/// The `length` bits from bit `at` of `bytes`, with zeros past their end.
#[inline(always)]
fn take_bits(bytes: &[u8], at: usize, length: u32) -> u64 {
    #[cold]
    fn with_care(bytes: &[u8], at: usize, length: u32) -> u64 {
        let all = u128::from_le_bytes(std::array::from_fn(|i| bytes.get(at / 8 + i).copied().unwrap_or(0)));
        (all >> (at % 8) & !(u128::MAX << length)) as u64
    }
    match bytes.get(at / 8..at / 8 + 8) {
        Some(word) if length <= WIDEST => {
            u64::from_le_bytes(word.try_into().expect("eight bytes")) >> (at % 8) & !(u64::MAX << length)
        }
        _ => with_care(bytes, at, length),
    }
}
