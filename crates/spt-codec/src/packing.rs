//! Residuals in blocks of 32, each as wide as its largest, sorted by that width into streams.
//!
//! The width tells how a block's values are spread, so one Huffman table for each stream acts as a context
//! model, and several values to a byte take it below one bit a value. Bits under the top four are noise, and
//! are stored as they are. Everything in this file is part of the format.

use crate::bytes::{DecodeError, take_array};
use crate::entropy::{EntropyDecoder, EntropyEncoder};
use crate::room;
use fearless_simd::{
    Level, dispatch, i16x16, i32x16, mask8x32, prelude::*, u8x16, u8x32, u8x64, u16x16, u32x16, u64x4,
};
use fearless_simd_macros::simd;

/// Residuals in a block.
pub const BLOCK: usize = 32;
/// The most bits of a value that are entropy coded.
const TOP_BITS: u32 = 4;
/// One stream each for widths 1, 2, 3, 4, and 5 or more.
pub const STREAMS: usize = 5;

/// The stream for the top bits of a block of `width` (1 or more), and how many bits it gives each value.
#[inline(always)]
fn stream_of(width: u32) -> (usize, u32) {
    ((width as usize).min(STREAMS) - 1, if width > 2 { TOP_BITS } else { width })
}

/// The fields in which the low `bits` of a value are stored, from the lowest, as (shift, bits).
#[inline(always)]
fn low_fields(bits: u32, mut field: impl FnMut(u32, u32)) {
    let whole = bits / 8 * 8;
    (0..whole).step_by(8).for_each(|shift| field(shift, 8));
    if bits > whole {
        field(whole, bits - whole);
    }
}

/// The bytes that a block of `width` (up to 32) takes in each stream of top bits, and then among the low bits.
pub fn stream_bytes(width: u32) -> [usize; STREAMS + 1] {
    let mut bytes = [0; STREAMS + 1];
    if width > 0 {
        let (stream, top_bits) = stream_of(width);
        bytes[stream] = BLOCK / 8 * top_bits as usize;
        bytes[STREAMS] = BLOCK / 8 * width.saturating_sub(TOP_BITS) as usize;
    }
    bytes
}

/// Packed residuals before the entropy stage.
#[derive(Debug, Default)]
pub struct Packed {
    /// The bits that each block's largest zigzag code needs.
    pub widths: Vec<u8>,
    /// The top bits of the blocks of each width.
    pub tops: [Vec<u8>; STREAMS],
    /// The bits under those.
    pub lows: Vec<u8>,
}

/// Turns signed residuals into bytes.
#[derive(Default)]
pub struct Packer {
    packed: Packed,
    entropy: EntropyEncoder,
}

impl Packer {
    /// Appends `residuals` to `out`. Their number is not stored.
    pub fn pack(&mut self, residuals: &[i32], out: &mut Vec<u8>) {
        self.pack_about(residuals, 0, out);
    }

    /// Packs `residuals` less `centre`.
    pub(crate) fn pack_about(&mut self, residuals: &[i32], centre: i32, out: &mut Vec<u8>) {
        let Self { packed, entropy } = self;
        [&mut packed.widths, &mut packed.lows].into_iter().chain(&mut packed.tops).for_each(Vec::clear);
        let (blocks, rest) = residuals.as_chunks();
        let mut last = [[centre; BLOCK]];
        last[0][..rest.len()].copy_from_slice(rest);
        for blocks in [blocks, &last[..rest.len().min(1)]] {
            dispatch!(Level::new(), simd => pack_blocks(simd, packed, blocks, centre));
        }
        let Packed { widths, tops, lows } = &*packed;
        out.reserve_exact([widths, lows].into_iter().chain(tops).map(|stream| stream.len() + 4).sum());
        for stream in [widths].into_iter().chain(tops) {
            entropy.put(stream, out);
        }
        out.extend_from_slice(lows);
    }
}

/// Blocks that are sorted into streams together. A loop for each stream has no branch on the width to mispredict.
const GROUP: usize = 64;

/// Calls `$visit` with the stream and the index of each of up to [`GROUP`] blocks of `$widths` that has a stream.
macro_rules! by_stream {
    ($simd:expr, $widths:expr, |$stream:ident, $index:ident| $visit:block) => {
        let mut widths = [0; GROUP];
        widths[..$widths.len()].copy_from_slice($widths);
        let streams = u8x64::load_array($simd, widths).min(STREAMS as u8);
        by_stream!(streams, [0, 1, 2, 3, 4], $stream, $index, $visit);
    };
    ($streams:ident, [$($number:literal),*], $stream:ident, $index:ident, $visit:block) => {$(
        let mut left = $streams.simd_eq($number + 1).to_bitmask();
        while left != 0 {
            let ($stream, $index): (usize, usize) = ($number, left.trailing_zeros() as usize);
            left &= left - 1;
            $visit
        }
    )*};
}

/// The top bits and the low bits of each value in a block of `stream`, whose `width` matters only in the last.
#[inline(always)]
fn bits_in(stream: usize, width: u8) -> (u32, u32) {
    (stream_of(stream as u32 + 1).1, if stream + 1 == STREAMS { u32::from(width) - TOP_BITS } else { 0 })
}

/// Adds `blocks`, less `centre`, to the streams of `packed`.
#[simd]
pub fn pack_blocks<S: Simd>(simd: S, packed: &mut Packed, blocks: &[[i32; BLOCK]], centre: i32) {
    let mut codes = [[u32x16::splat(simd, 0); 2]; GROUP];
    for blocks in blocks.chunks(GROUP) {
        let mut widths = [0; GROUP];
        for ((width, codes), block) in widths.iter_mut().zip(&mut codes).zip(blocks) {
            let a = i32x16::from_slice(simd, &block[..16]);
            let b = i32x16::from_slice(simd, &block[16..]);
            *codes = [zigzag(a - centre), zigzag(b - centre)];
            *width = (u32::BITS - (codes[0] | codes[1]).reduce_max().leading_zeros()) as u8;
        }
        packed.widths.extend_from_slice(&widths[..blocks.len()]);
        by_stream!(simd, &widths[..], |stream, index| {
            let [a, b] = codes[index];
            let (top_bits, low_bits) = bits_in(stream, widths[index]);
            put_bits(byte_at(a, b, low_bits), top_bits, &mut packed.tops[stream]);
            low_fields(
                low_bits,
                #[inline(always)]
                |shift, bits| put_bits(byte_at(a, b, shift), bits, &mut packed.lows),
            );
        });
    }
}

#[inline(always)]
fn zigzag<S: Simd>(value: i32x16<S>) -> u32x16<S> {
    ((value << 1) ^ (value >> 31)).bitcast()
}

#[inline(always)]
fn unzigzag<S: Simd>(value: u32x16<S>) -> i32x16<S> {
    (value >> 1).bitcast::<i32x16<S>>() ^ -(value & 1).bitcast::<i32x16<S>>()
}

/// The eight bits from `shift` up of each of 32 values.
#[inline(always)]
fn byte_at<S: Simd>(a: u32x16<S>, b: u32x16<S>, shift: u32) -> u8x32<S> {
    let (low, high) = ((a >> shift) & 0xff).relaxed_narrow((b >> shift) & 0xff).split();
    low.relaxed_narrow(high)
}

/// Undoes [`byte_at`].
#[inline(always)]
fn add_byte_at<S: Simd>(values: &mut [u32x16<S>; 2], bytes: u8x32<S>, shift: u32) {
    let (low, high) = bytes.widen();
    let (a, b) = low.combine(high).widen();
    *values = [values[0] | (a << shift), values[1] | (b << shift)];
}

const NIBBLES: u64 = 0x0f0f_0f0f_0f0f_0f0f;
const PAIRS: u64 = 0x0303_0303_0303_0303;

/// Appends the low `bits` (1 to 8) of 32 bytes, in parts of 8, 4, 2 and 1 bits from the lowest.
#[inline(always)]
fn put_bits<S: Simd>(mut bytes: u8x32<S>, bits: u32, out: &mut Vec<u8>) {
    if bits == 8 {
        out.extend_from_slice(bytes.as_slice());
    }
    if bits & 4 != 0 {
        let [a, b, c, d] = *(bytes.bitcast::<u64x4<S>>() & NIBBLES);
        out.extend_from_slice(bytemuck::bytes_of(&[a | b << 4, c | d << 4]));
        bytes >>= 4;
    }
    if bits & 2 != 0 {
        let [a, b, c, d] = *(bytes.bitcast::<u64x4<S>>() & PAIRS);
        out.extend_from_slice(&(a | b << 2 | c << 4 | d << 6).to_ne_bytes());
        bytes >>= 2;
    }
    if bits & 1 != 0 {
        out.extend_from_slice(&((bytes & 1).simd_eq(1).to_bitmask() as u32).to_le_bytes());
    }
}

/// Undoes [`put_bits`]. The caller has checked the length of `input`.
#[inline(always)]
fn take_bits<S: Simd>(simd: S, bits: u32, input: &mut &[u8]) -> u8x32<S> {
    if bits == 8 {
        return u8x32::load_array(simd, take_array(input).unwrap_or_default());
    }
    let mut words = u64x4::splat(simd, 0);
    if bits & 4 != 0 {
        let [ab, cd]: [u64; 2] = bytemuck::cast(take_array::<16>(input).unwrap_or_default());
        words = u64x4::load_array(simd, [ab, ab >> 4, cd, cd >> 4]) & NIBBLES;
    }
    if bits & 2 != 0 {
        let all = u64::from_ne_bytes(take_array(input).unwrap_or_default());
        words |= (u64x4::load_array(simd, [all, all >> 2, all >> 4, all >> 6]) & PAIRS) << (bits & 4);
    }
    let bytes: u8x32<S> = words.bitcast();
    if bits & 1 == 0 {
        return bytes;
    }
    let set = mask8x32::from_bitmask(simd, u32::from_le_bytes(take_array(input).unwrap_or_default()).into());
    set.select(bytes | (1u8 << (bits & 6)), bytes)
}

/// Undoes a [`Packer`].
#[derive(Default)]
pub struct Unpacker {
    widths: Vec<u8>,
    tops: [Vec<u8>; STREAMS],
    entropy: EntropyDecoder,
}

impl Unpacker {
    /// Fills `residuals` from the front of `input`, and leaves the rest of it there.
    ///
    /// # Errors
    /// If `input` does not start with that many packed residuals.
    pub fn unpack(&mut self, input: &mut &[u8], residuals: &mut [i32]) -> Result<(), DecodeError> {
        self.unpack_first(input, residuals, residuals.len())
    }

    /// As [`Unpacker::unpack`], but any residuals after the first `count` may be left as they are.
    pub(crate) fn unpack_first(
        &mut self,
        input: &mut &[u8],
        residuals: &mut [i32],
        count: usize,
    ) -> Result<(), DecodeError> {
        let widths = room(&mut self.widths, residuals.len().div_ceil(BLOCK));
        self.entropy.take(input, widths)?;
        let mut blocks_of_width = [0; 256];
        widths.iter().for_each(|&width| blocks_of_width[usize::from(width)] += 1);
        if blocks_of_width[33..].iter().any(|&blocks| blocks > 0) {
            return Err(DecodeError::Malformed("residuals wider than 32 bits"));
        }
        let mut top_lens = [0; STREAMS];
        let mut low_len = 0;
        for width in 1..=32 {
            let bytes_a_bit = blocks_of_width[width as usize] * BLOCK / 8;
            let (stream, top_bits) = stream_of(width);
            top_lens[stream] += bytes_a_bit * top_bits as usize;
            low_len += bytes_a_bit * width.saturating_sub(TOP_BITS) as usize;
        }
        for (stream, len) in self.tops.iter_mut().zip(top_lens) {
            self.entropy.take(input, room(stream, len))?;
        }
        let mut streams = (self.tops.each_ref().map(Vec::as_slice), crate::bytes::take(input, low_len)?);
        let filled = count.next_multiple_of(BLOCK).min(residuals.len());
        let (blocks, rest) = residuals[..filled].as_chunks_mut();
        let widths = widths[..filled.div_ceil(BLOCK)].split_at(blocks.len());
        let mut last = [[0; BLOCK]];
        for (widths, blocks) in [(widths.0, blocks), (widths.1, &mut last[..widths.1.len()])] {
            dispatch!(Level::new(), simd => unpack_blocks(simd, widths, &mut streams, blocks));
        }
        rest.copy_from_slice(&last[0][..rest.len()]);
        Ok(())
    }
}

#[simd]
fn unpack_blocks<S: Simd>(
    simd: S,
    widths: &[u8],
    streams: &mut ([&[u8]; STREAMS], &[u8]),
    blocks: &mut [[i32; BLOCK]],
) {
    let (tops, lows) = streams;
    for (blocks, widths) in blocks.chunks_mut(GROUP).zip(widths.chunks(GROUP)) {
        if widths.contains(&0) {
            blocks.fill([0; BLOCK]);
        }
        by_stream!(simd, widths, |stream, index| {
            let mut values = [u32x16::splat(simd, 0); 2];
            let (top_bits, low_bits) = bits_in(stream, widths[index]);
            add_byte_at(&mut values, take_bits(simd, top_bits, &mut tops[stream]), low_bits);
            low_fields(
                low_bits,
                #[inline(always)]
                |shift, bits| add_byte_at(&mut values, take_bits(simd, bits, lows), shift),
            );
            unzigzag(values[0]).store_slice(&mut blocks[index][..16]);
            unzigzag(values[1]).store_slice(&mut blocks[index][16..]);
        });
    }
}

/// For a part of up to 4 bits a value, and each half of a block: the byte that holds each value, twice over, and
/// what moves its bits from there to the top of 16. Parts of 3 bits are stored as 4.
#[derive(Clone, Copy)]
#[repr(align(32))]
struct Spread([[u8; BLOCK]; 2], [[u16; BLOCK / 2]; 2]);

const SPREADS: [Spread; 5] = {
    let mut spreads = [Spread([[0; _]; _], [[0; _]; _]); _];
    let mut i = 0;
    while i < 4 * BLOCK {
        let bits = 1 + i / BLOCK;
        let value = i % BLOCK;
        let (byte, end) = match bits {
            1 => (value / 8, value % 8 + 1),
            2 => (value % 8, value / 8 * 2 + 2),
            _ => (value / 16 * 8 + value % 8, value / 8 % 2 * 4 + 4),
        };
        let Spread(bytes, factors) = &mut spreads[bits];
        let half = value / 16;
        let lane = value % 16;
        bytes[half][2 * lane] = byte as u8;
        bytes[half][2 * lane + 1] = byte as u8;
        factors[half][lane] = 1 << (16 - end);
        i += 1;
    }
    spreads
};

/// The values of the part of `bits` (0 to 4) at `*at` in `bytes`, which is moved past it. It has no branch on `bits`.
#[inline(always)]
fn spread<S: Simd>(simd: S, bits: usize, bytes: &[u8], at: &mut usize) -> [u16x16<S>; 2] {
    let Spread(places, factors) = &SPREADS[bits];
    let stored = bits + usize::from(bits == 3);
    let part = u8x32::block_splat(u8x16::from_slice(simd, &bytes[*at..*at + OVERREAD]));
    *at += BLOCK / 8 * stored;
    let half = {
        #[inline(always)]
        |half: usize| {
            let held: u16x16<S> =
                part.swizzle_dyn_within_blocks(u8x32::load_array_ref(simd, &places[half])).bitcast();
            (held * u16x16::load_array_ref(simd, &factors[half])) >> ((16 - stored as u32) % 16)
        }
    };
    [half(0), half(1)]
}

/// How many bytes [`unpack_narrow`] may look at past the end of a stream.
pub const OVERREAD: usize = 16;

/// Undoes [`pack_blocks`] for residuals of up to 16 bits. The streams of top bits, and then the low bits, start
/// at `starts` in `bytes`.
///
/// # Panics
/// It may if a width is over 16, or a stream and [`OVERREAD`] more do not lie in `bytes`.
#[simd]
pub fn unpack_narrow<S: Simd>(
    simd: S,
    widths: &[u8],
    bytes: &[u8],
    starts: [usize; STREAMS + 1],
    blocks: &mut [[i16; BLOCK]],
) {
    // Blocks of zeros have a stream too, which never moves on.
    let [one, two, three, four, mut wide, mut low] = starts;
    let mut narrow = [0, one, two, three, four];
    for (block, width) in blocks.iter_mut().zip(widths.iter().map(|&width| usize::from(width))) {
        let codes = match narrow.get_mut(width) {
            Some(at) => spread(simd, width, bytes, at),
            None => {
                let [a, b] = spread(simd, 4, bytes, &mut wide);
                let low_bits = width as u32 - TOP_BITS;
                let mut codes = [a << low_bits, b << low_bits];
                let mut shift = 0;
                if low_bits >= 8 {
                    let (a, b) = u8x32::from_slice(simd, &bytes[low..low + BLOCK]).widen();
                    codes = [codes[0] | a, codes[1] | b];
                    shift = 8;
                    low += BLOCK;
                }
                for bits in [4, 2, 1] {
                    let [a, b] = spread(simd, (low_bits & bits) as usize, bytes, &mut low);
                    codes = [codes[0] | a << shift, codes[1] | b << shift];
                    shift += low_bits & bits;
                }
                codes
            }
        };
        for (codes, half) in codes.into_iter().zip(block.as_chunks_mut().0) {
            ((codes >> 1).bitcast::<i16x16<S>>() ^ -(codes & 1).bitcast::<i16x16<S>>()).store_array(half);
        }
    }
}
