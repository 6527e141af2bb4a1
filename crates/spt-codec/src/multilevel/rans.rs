//! The entropy stage: range asymmetric numeral systems (Duda 2013), with a coder for each lane and one stream of words.
//!
//! Two neighbouring residuals are coded together, which halves the look-ups. Each pair comes with a *scale*, the
//! logarithm of their expected size. A small scale is the number of a table. A large one is one of the last two tables
//! and some low bits, which are noise. Everything here is part of the format.

use super::grid::{LANES, Vector};
use super::tables::{CERTAIN, ESCAPE, Entries, Family, PRECISION, REACH, SCALES, SLOTS, SYMBOL_BITS};
use crate::bytes::{DecodeError, put_number, take, take_number};
use crate::room;
use fearless_simd::{f32x8, i16x16, i32x8, prelude::*, u8x16, u8x32, u32x8, u64x2};
use fearless_simd_macros::simd;

/// Pairs in a vector.
const PAIRS: usize = LANES / 2;
/// A state is at least this, and under 2¹⁶ times it. An encoder starts here, so a decoder ends here.
const FLOOR: i32 = 1 << 15;
/// The most low bits of each residual that are taken in one step with its symbol.
const NEAR_BITS: i32 = 2;
/// Vectors take turns with up to this many sets of coders, so that one need not wait for the last.
const MOST_SETS: usize = 4;
/// The words after a stream that a decoder may look at.
const SPARE_WORDS: usize = PAIRS;
/// Under this floor, a decoder looks out for vectors of zeros.
const SPARSE_FLOOR: u8 = 8;

/// A number for each pair of a vector. The scale of a pair with no samples is -1.
pub(super) type Pairs = [i32; PAIRS];

/// How the residuals of some scales are cut up.
struct Cut<S: Simd> {
    /// Where their tables start.
    table: i32x8<S>,
    low_bits: i32x8<S>,
    /// Those of the low bits that go with the symbol.
    near_bits: i32x8<S>,
    /// Two to the low bits, for each residual. Half of it is added first, so that the symbol 0 is in the middle.
    unit: i16x16<S>,
}

impl<S: Simd> Cut<S> {
    /// Unless `IS_WIDE`, the caller knows that there are no low bits.
    #[inline(always)]
    fn of<const IS_WIDE: bool>(scales: i32x8<S>) -> Self {
        let zero = i32x8::splat(scales.simd, 0);
        let low_bits = if IS_WIDE { ((scales - (SCALES as i32 - 2)) >> 1).max(zero) } else { zero };
        // As an unsigned number, the scale of no samples is the largest.
        let table = (scales - low_bits - low_bits).bitcast::<u32x8<S>>().min(CERTAIN as u32);
        Self {
            table: (table << PRECISION).bitcast(),
            low_bits,
            near_bits: low_bits.min(NEAR_BITS),
            unit: ((zero + 0x1_0001) << low_bits).bitcast(),
        }
    }

    /// The symbols of `residuals`, and the first and the second residuals' low bits.
    #[inline(always)]
    fn split<const IS_WIDE: bool>(&self, residuals: i16x16<S>) -> (i16x16<S>, [i32x8<S>; 2]) {
        if !IS_WIDE {
            return (residuals, [self.low_bits; 2]);
        }
        let pairs: i32x8<S> = (residuals + (self.unit >> 1)).bitcast();
        let first = ((pairs << 16) >> 16) >> self.low_bits;
        let second = pairs >> self.low_bits;
        let lows = [low(pairs, self.low_bits), low(pairs >> 16, self.low_bits)];
        ((first & 0xffff | second & !0xffff).bitcast(), lows)
    }

    /// The entries of the slots that some `states` are in.
    #[inline(always)]
    fn entries_at(&self, family: &Family, states: &Pairs) -> i32x8<S> {
        look_up(
            &family.by_slot,
            self.table | i32x8::load_array_ref(self.table.simd, states) & (SLOTS as i32 - 1),
        )
    }

    /// The entries of `symbols` in their tables.
    #[inline(always)]
    fn entries(&self, family: &Family, symbols: i16x16<S>) -> i32x8<S> {
        let pairs: i32x8<S> = (symbols.max(-REACH).min(REACH) & 31).bitcast();
        look_up(&family.by_pair, self.table | (pairs | pairs >> (16 - SYMBOL_BITS)) & (SLOTS as i32 - 1))
    }
}

/// The low `bits` of each lane.
#[inline(always)]
fn low<S: Simd>(lanes: i32x8<S>, bits: i32x8<S>) -> i32x8<S> {
    lanes & !(i32x8::splat(bits.simd, -1) << bits)
}

#[inline(always)]
fn look_up<S: Simd>(entries: &Entries, places: i32x8<S>) -> i32x8<S> {
    // Four places to a word take the fewest moves out of the vector.
    let (front, back) = places.split();
    let words = *(front | back << 16).bitcast::<u64x2<S>>();
    let mut found = [0; PAIRS];
    for (lane, found) in found.iter_mut().enumerate() {
        *found = entries[(words[lane / 2 % 2] >> (lane % 2 * 32 + lane / 4 * 16)) as usize % entries.len()];
    }
    i32x8::load_array(places.simd, found)
}

#[inline(always)]
fn frequency<S: Simd>(entries: i32x8<S>) -> i32x8<S> {
    entries & 0x7ff
}

#[inline(always)]
fn slot<S: Simd>(entries: i32x8<S>) -> i32x8<S> {
    (entries >> 16) & 0x7ff
}

#[inline(always)]
fn symbols<S: Simd>(entries: i32x8<S>) -> i16x16<S> {
    entries.bitcast::<i16x16<S>>() >> (16 - SYMBOL_BITS)
}

/// A bit for each of the `entries` that is the escape.
#[inline(always)]
fn escapes<S: Simd>(entries: i32x8<S>) -> u64 {
    (entries >> (32 - SYMBOL_BITS)).simd_eq(i32::from(ESCAPE)).to_bitmask()
}

/// Whether any of `scales` has low bits.
#[inline(always)]
fn is_wide<S: Simd>(simd: S, scales: &[Pairs]) -> bool {
    let mut largest = i32x8::splat(simd, 0);
    for scales in scales {
        largest = largest.max(i32x8::load_array_ref(simd, scales));
    }
    largest.simd_ge(SCALES as i32).any_true()
}

/// The logarithm of the frequencies of `residuals`, in units of 2⁻⁷ bits and from some origin.
#[inline(always)]
pub(super) fn likelihood<S: Simd>(family: &Family, scales: i32x8<S>, residuals: i16x16<S>) -> i32x8<S> {
    let cut = Cut::of::<true>(scales);
    let entries = cut.entries(family, cut.split::<true>(residuals).0);
    let logarithm = frequency(entries).to_float::<f32x8<S>>().bitcast::<i32x8<S>>() >> 16;
    (entries >> (32 - SYMBOL_BITS)).simd_eq(i32::from(ESCAPE)).select(logarithm - (14 << 7), logarithm)
}

/// For each set of lanes, the bytes of a stream that each of them takes as its word.
static SPREADS: [Shuffle; 1 << PAIRS] = {
    let mut spreads = [Shuffle([0; _]); _];
    let mut index = 0;
    while index < PAIRS << PAIRS {
        let lanes = index / PAIRS;
        let lane = index % PAIRS;
        let before = (lanes & ((1 << lane) - 1)).count_ones() as u8;
        spreads[lanes].0[4 * lane] = 2 * before;
        spreads[lanes].0[4 * lane + 1] = 2 * before + 1;
        index += 1;
    }
    spreads
};

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Shuffle([u8; 32]);

/// Codes vectors from the last to the first.
#[derive(Default)]
pub(super) struct RansEncoder {
    states: [Pairs; MOST_SETS],
    sets: usize,
    /// The vectors that are still to come.
    left: usize,
    /// The last first, each in the low half of a state.
    words: Vec<u32>,
    len: usize,
    /// The last first.
    escaped: Vec<[i16; 2]>,
}

impl RansEncoder {
    /// Starts on so many `vectors`, which have so many residuals that are `not_zero`.
    pub fn start(&mut self, vectors: usize, not_zero: usize) {
        // A set of coders costs 32 bytes, which few residuals cannot afford.
        self.sets = match not_zero {
            ..300 => 1,
            300..1500 => 2,
            _ => MOST_SETS,
        };
        self.states = [[FLOOR; _]; _];
        self.left = vectors;
        self.len = 0;
        self.escaped.clear();
    }

    /// Adds `residuals`, which go before all that were added so far.
    #[inline(always)]
    pub fn put<S: Simd>(&mut self, simd: S, family: &Family, residuals: &[Vector], scales: &[Pairs]) {
        const RUN: usize = 64;
        /// The most words that a run gives.
        const WORDS: usize = RUN * 3 * PAIRS;
        for (residuals, scales) in residuals.chunks(RUN).zip(scales.chunks(RUN)).rev() {
            if self.words.len() < self.len + WORDS {
                self.words.resize(self.len + 2 * WORDS, 0);
            }
            match is_wide(simd, scales) {
                true => put_vectors::<S, true>(simd, self, family, residuals, scales),
                false => put_vectors::<S, false>(simd, self, family, residuals, scales),
            }
        }
    }

    /// Appends the number of words and of sets, the states, the words and the escaped symbols.
    pub fn finish(&self, out: &mut Vec<u8>) {
        put_number(out, (self.len as u32) << 2 | self.sets.ilog2());
        out.extend(self.states[..self.sets].as_flattened().iter().flat_map(|state| state.to_le_bytes()));
        let start = out.len();
        out.resize(start + 2 * self.len, 0);
        let words = out[start..].as_chunks_mut().0.iter_mut().zip(self.words[..self.len].iter().rev());
        spt_core::vectorized(
            #[inline(always)]
            || words.for_each(|(to, &word)| *to = (word as u16).to_le_bytes()),
        );
        for pair in self.escaped.iter().rev() {
            put_number(out, interleaved(*pair));
        }
    }
}

/// As [`RansEncoder::put`], which has made room for the words.
#[simd]
fn put_vectors<S: Simd, const IS_WIDE: bool>(
    simd: S,
    encoder: &mut RansEncoder,
    family: &Family,
    residuals: &[Vector],
    scales: &[Pairs],
) {
    let RansEncoder { states, sets, left, words, len, escaped } = encoder;
    let last_set = (*sets - 1) % MOST_SETS;
    let words = &mut words[..];
    let mut end = *len;
    // Moves a word out of each state that is over `most`.
    let mut shed = {
        #[inline(always)]
        |state: i32x8<S>, most: i32x8<S>| {
            let reversed = state.reverse();
            let is_full = reversed.simd_gt(most.reverse());
            reversed.bitcast::<u32x8<S>>().compress(is_full).store_slice(&mut words[end..end + PAIRS]);
            end += is_full.to_bitmask().count_ones() as usize;
            state.simd_gt(most).select(state >> 16, state)
        }
    };
    for ((residuals, scales), count) in residuals.iter().zip(scales).rev().zip((0..*left).rev()) {
        let cut = Cut::of::<IS_WIDE>(i32x8::load_array_ref(simd, scales));
        let (symbols, lows) = cut.split::<IS_WIDE>(i16x16::load_array_ref(simd, residuals));
        let entries = cut.entries(family, symbols);
        if let lanes @ 1.. = escapes(entries) {
            note_escapes(&symbols, lanes, escaped);
        }
        let mut state = i32x8::load_array_ref(simd, &states[count & last_set]);
        if IS_WIDE && cut.low_bits.simd_gt(NEAR_BITS).any_true() {
            let bits = cut.low_bits - cut.near_bits;
            for low in [lows[1], lows[0]] {
                state = shed(state, i32x8::splat(simd, i32::MAX) >> bits) << bits | low >> cut.near_bits;
            }
        }
        let frequency = frequency(entries);
        let both_bits = cut.near_bits + cut.near_bits;
        state = shed(state, ((frequency << (31 - PRECISION)) - 1) >> both_bits);
        // The quotient is under 2²¹, so that of floats is off by one at most.
        let guess: i32x8<S> = (state.to_float::<f32x8<S>>() / frequency.to_float::<f32x8<S>>()).to_int();
        let rest = state - guess * frequency;
        let is_over = rest >> 31;
        let is_under = (frequency - 1 - rest) >> 31;
        let rest = rest + (is_over & frequency) - (is_under & frequency);
        let near = low(lows[0], cut.near_bits) | low(lows[1], cut.near_bits) << cut.near_bits;
        let above = (guess + is_over - is_under) << both_bits | near;
        states[count & last_set] = *((above << PRECISION) + slot(entries) + rest);
    }
    *len = end;
    *left -= scales.len();
}

#[cold]
fn note_escapes(symbols: &Vector, lanes: u64, escaped: &mut Vec<[i16; 2]>) {
    let pairs = symbols.as_chunks().0.iter().enumerate().rev();
    escaped.extend(pairs.filter(|(lane, _)| lanes >> lane & 1 != 0).map(|(_, pair)| pair));
}

/// The zigzag codes of a pair, with their bits in turn, so that a small pair is a small number.
fn interleaved(pair: [i16; 2]) -> u32 {
    let [first, second] = pair.map(|symbol| {
        let steps = [(8, 0x00ff_00ff), (4, 0x0f0f_0f0f), (2, 0x3333_3333), (1, 0x5555_5555)];
        let zigzag = u32::from((symbol << 1 ^ symbol >> 15) as u16);
        steps.iter().fold(zigzag, |bits, (shift, mask)| (bits | bits << shift) & mask)
    });
    first | second << 1
}

/// Undoes [`interleaved`].
fn separated(number: u32) -> [i16; 2] {
    [number, number >> 1].map(|bits| {
        let steps = [(1, 0x3333_3333), (2, 0x0f0f_0f0f), (4, 0x00ff_00ff), (8, 0xffff)];
        let zigzag =
            steps.iter().fold(bits & 0x5555_5555, |bits, (shift, mask)| (bits | bits >> shift) & mask);
        (zigzag >> 1) as i16 ^ -((zigzag & 1) as i16)
    })
}

/// Undoes a [`RansEncoder`]. Damage gives wrong residuals, and then an error from [`RansDecoder::finish`].
pub(super) struct RansDecoder<'a, 'b> {
    states: [Pairs; MOST_SETS],
    sets: usize,
    /// The vectors so far.
    count: usize,
    /// The words that are left, and [`SPARE_WORDS`].
    words: &'b [u8],
    /// The escaped symbols that are left and what follows them, unless something was cut short.
    rest: Option<&'a [u8]>,
}

impl<'a, 'b> RansDecoder<'a, 'b> {
    /// A decoder of no vectors, which takes nothing from `input`.
    pub fn idle(input: &'a [u8]) -> Self {
        Self { states: [[FLOOR; _]; _], sets: 1, count: 0, words: &[0; 2 * SPARE_WORDS], rest: Some(input) }
    }

    pub fn new(mut input: &'a [u8], buffer: &'b mut Vec<u8>) -> Result<Self, DecodeError> {
        let number = take_number(&mut input)? as usize;
        let sets = 1 << (number & 3);
        if sets > MOST_SETS {
            return Err(DecodeError::Malformed("too many coders"));
        }
        let mut decoder = Self { sets, ..Self::idle(input) };
        let stored = take(&mut input, sets * size_of::<Pairs>())?.as_chunks().0;
        let states = decoder.states.as_flattened_mut();
        states.iter_mut().zip(stored).for_each(|(state, &bytes)| *state = i32::from_le_bytes(bytes));
        let stored = take(&mut input, (number >> 2) * 2)?;
        let words = room(buffer, stored.len() + 2 * SPARE_WORDS);
        words[..stored.len()].copy_from_slice(stored);
        Ok(Self { words, rest: Some(input), ..decoder })
    }

    /// Fills `residuals`, which have these `scales`. Many of those may be the least, which is `floor`.
    #[inline(always)]
    pub fn take<S: Simd>(
        &mut self,
        simd: S,
        family: &Family,
        floor: u8,
        scales: &[Pairs],
        residuals: &mut [Vector],
    ) {
        match is_wide(simd, scales) {
            true => take_vectors::<S, true>(simd, self, family, floor, scales, residuals),
            false => take_vectors::<S, false>(simd, self, family, floor, scales, residuals),
        }
    }

    /// Checks that the stream is used up, and returns what follows it.
    pub fn finish(self) -> Result<&'a [u8], DecodeError> {
        let rest = self.rest.ok_or(DecodeError::Truncated)?;
        match self.words.len() == 2 * SPARE_WORDS && self.states == [[FLOOR; PAIRS]; MOST_SETS] {
            true => Ok(rest),
            false => Err(DecodeError::Malformed("a broken entropy-coded stream")),
        }
    }
}

/// What a [`RansDecoder`] has still to read, as a copy that can stay in registers.
struct Input<'a, 'b> {
    words: &'b [u8],
    rest: Option<&'a [u8]>,
}

impl Input<'_, '_> {
    /// Moves a word into each state that is under the floor.
    #[inline(always)]
    fn refill<S: Simd>(&mut self, state: i32x8<S>) -> i32x8<S> {
        // Only a stream that is damaged runs into its spare words.
        let Some(words) = self.words.first_chunk() else { return state };
        let is_low = state.simd_lt(FLOOR);
        let lanes = is_low.to_bitmask() as u8;
        let spread = u8x32::load_array_ref(state.simd, &SPREADS[usize::from(lanes)].0);
        let own =
            u8x32::block_splat(u8x16::load_array_ref(state.simd, words)).swizzle_dyn_within_blocks(spread);
        self.words = &self.words[2 * lanes.count_ones() as usize..];
        is_low.select(state << 16 | own.bitcast::<i32x8<S>>() & 0xffff, state)
    }

    /// Takes one vector of `residuals` from a `set` of coders, whose slots have these `entries`.
    #[inline(always)]
    fn take<S: Simd, const IS_WIDE: bool>(
        &mut self,
        cut: &Cut<S>,
        entries: i32x8<S>,
        set: &mut Pairs,
        residuals: &mut Vector,
    ) {
        let simd = entries.simd;
        let mut above = i32x8::load_array_ref(simd, set) >> PRECISION;
        let mut lows = low(above, cut.near_bits);
        above >>= cut.near_bits;
        lows |= low(above, cut.near_bits) << 16;
        above >>= cut.near_bits;
        let mut state = self.refill(frequency(entries) * above + slot(entries));
        if IS_WIDE && cut.low_bits.simd_gt(NEAR_BITS).any_true() {
            let bits = cut.low_bits - cut.near_bits;
            for shift in [0, 16] {
                lows |= low(state, bits) << (NEAR_BITS as u32 + shift);
                state = self.refill(state >> bits);
            }
        }
        *set = *state;

        *residuals = *symbols(entries);
        if let lanes @ 1.. = escapes(entries) {
            self.rest = unescape(residuals, lanes, self.rest);
        }
        if IS_WIDE {
            let symbols = i16x16::load_array_ref(simd, residuals);
            *residuals = *(symbols * cut.unit + lows.bitcast::<i16x16<S>>() - (cut.unit >> 1));
        }
    }
}

/// As [`RansDecoder::take`].
#[simd]
fn take_vectors<S: Simd, const IS_WIDE: bool>(
    simd: S,
    decoder: &mut RansDecoder<'_, '_>,
    family: &Family,
    floor: u8,
    scales: &[Pairs],
    residuals: &mut [Vector],
) {
    let RansDecoder { states, sets, count, words, rest } = decoder;
    let mut input = Input { words, rest: *rest };
    let last_set = (*sets - 1) % MOST_SETS;
    let is_sparse = floor < SPARSE_FLOOR;
    let zeros = family.zeros(usize::from(floor.min(SPARSE_FLOOR)));
    // With the look-ups of all sets under way before any is needed, none of them waits.
    let grouped = if *sets == MOST_SETS && !is_sparse { scales.len() / MOST_SETS } else { 0 };
    let groups = scales.as_chunks::<MOST_SETS>().0.iter().zip(residuals.as_chunks_mut::<MOST_SETS>().0);
    for (scales, residuals) in groups.take(grouped) {
        let mut entries = [i32x8::splat(simd, 0); MOST_SETS];
        for turn in 0..MOST_SETS {
            let cut = Cut::of::<IS_WIDE>(i32x8::load_array_ref(simd, &scales[turn]));
            entries[turn] = cut.entries_at(family, &states[(*count + turn) % MOST_SETS]);
        }
        for turn in 0..MOST_SETS {
            let cut = Cut::of::<IS_WIDE>(i32x8::load_array_ref(simd, &scales[turn]));
            input.take::<S, IS_WIDE>(
                &cut,
                entries[turn],
                &mut states[(*count + turn) % MOST_SETS],
                &mut residuals[turn],
            );
        }
    }
    for ((scales, residuals), count) in scales.iter().zip(residuals).zip(*count..).skip(grouped * MOST_SETS) {
        let scales = i32x8::load_array_ref(simd, scales);
        let set = &mut states[count & last_set];
        // In a quiet region, most vectors are zeros at the floor, which need no look-up.
        if is_sparse {
            let state = i32x8::load_array_ref(simd, set);
            let slots = state & (SLOTS as i32 - 1);
            let frequency = ((scales >> 31) & (SLOTS as i32 - zeros)) + zeros;
            if (scales.simd_le(i32::from(floor)) & slots.simd_lt(frequency)).all_true() {
                let state = frequency * (state >> PRECISION) + slots;
                *set = if state.simd_lt(FLOOR).any_true() { *input.refill(state) } else { *state };
                *residuals = [0; LANES];
                continue;
            }
        }
        let cut = Cut::of::<IS_WIDE>(scales);
        input.take::<S, IS_WIDE>(&cut, cut.entries_at(family, set), set, residuals);
    }
    *words = input.words;
    *rest = input.rest;
    *count += scales.len();
}

/// Replaces the pairs of `symbols` in these `lanes` from `input`, and returns the rest of that.
#[inline(always)]
fn unescape<'a>(symbols: &mut Vector, mut lanes: u64, input: Option<&'a [u8]>) -> Option<&'a [u8]> {
    let mut input = input?;
    while lanes != 0 {
        symbols.as_chunks_mut().0[lanes.trailing_zeros() as usize % PAIRS] =
            separated(take_number(&mut input).ok()?);
        lanes &= lanes - 1;
    }
    Some(input)
}
