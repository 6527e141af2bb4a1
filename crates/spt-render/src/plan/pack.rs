//! Decoded bricks in the form that the pool keeps.

use crate::backend::{BLOCKS, Encoding, Filling, SurveyedBrick};
use spt_core::{Brick, ValueMap, ValueRange, vectorized};
use std::ops::Range;

/// Takes the place of infinity, which would make NaN of a weight of zero. Differences of it are still finite.
const HUGE: f32 = 1e37;

/// The least and greatest value of some samples; the first is the greater if there are none.
type Extremes = [f32; 2];
const NONE: Extremes = [f32::INFINITY, f32::NEG_INFINITY];

#[inline(always)]
fn widened([low, high]: Extremes, [down, up]: Extremes) -> Extremes {
    // Unlike `min` and `max`, these are one instruction each. They too pass over NaN.
    [if down < low { down } else { low }, if up > high { up } else { high }]
}

/// What the planner remembers of a brick in the pool.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    pub encoding: Encoding,
    /// From samples as they are kept to physical units.
    pub map: ValueMap,
    /// The most that packing moved a value, in physical units.
    pub rounding: f64,
    /// Its physical values.
    pub range: ValueRange,
    /// If it is a constant brick of segments, its code.
    pub code: u16,
    /// Each block's extremes, and their map to physical units, unless it is constant.
    blocks: Option<Box<([Extremes; BLOCKS.pow(3)], ValueMap)>>,
}

fn physical([low, high]: Extremes, map: ValueMap) -> ValueRange {
    let [a, b] = [low, high].map(|value| map.apply(value));
    if low > high { ValueRange::EMPTY } else { ValueRange { min: a.min(b), max: a.max(b) } }
}

impl Summary {
    /// A brick whose samples are all `value`, which is NaN if they are missing.
    pub fn constant(value: f64) -> Self {
        let range = if value.is_nan() { ValueRange::EMPTY } else { ValueRange { min: value, max: value } };
        Self {
            encoding: Encoding::Constant,
            map: ValueMap::IDENTITY,
            rounding: 0.0,
            range,
            code: 0,
            blocks: None,
        }
    }

    /// A brick of segments whose samples all have this `code`.
    pub fn one_segment(code: u16) -> Self {
        Self { code, ..Self::constant(f64::from(code != 0)) }
    }

    fn if_constant(extremes @ [low, high]: Extremes, masked: bool, map: ValueMap) -> Option<Self> {
        let value = if low > high { f64::NAN } else { physical(extremes, map).min };
        (low > high || (low == high && !masked)).then(|| Self::constant(value))
    }

    /// A brick whose kept samples lead through `within` to the values of `blocks`, and those through `map`.
    pub fn kept(
        encoding: Encoding,
        within: ValueMap,
        blocks: [Extremes; BLOCKS.pow(3)],
        map: ValueMap,
    ) -> Self {
        let range = physical(blocks.into_iter().fold(NONE, widened), map);
        let both =
            ValueMap { origin: map.origin + map.scale * within.origin, scale: map.scale * within.scale };
        Self { encoding, map: both, rounding: 0.0, range, code: 0, blocks: Some(Box::new((blocks, map))) }
    }

    /// A brick that the back end has surveyed, and how to fill its slots. Which those are is left at 0.
    pub fn surveyed(
        &SurveyedBrick { blocks, has_missing }: &SurveyedBrick,
        map: ValueMap,
    ) -> (Self, Option<Filling>) {
        let extremes @ [low, high] = blocks.into_iter().fold(NONE, widened);
        if let Some(constant) = Self::if_constant(extremes, has_missing, map) {
            return (constant, None);
        }
        if has_missing || !(high - low).is_finite() {
            let encoding = if has_missing { Encoding::Masked } else { Encoding::Wide };
            let filling = Filling::Wide { slots: [0; 2] };
            return (Self::kept(encoding, ValueMap::IDENTITY, blocks, map), Some(filling));
        }
        let within = ValueMap { origin: low.into(), scale: quantum(extremes) };
        let filling = Filling::Narrow { slot: 0, low: low as i16, shift: -within.scale.log2() as u8 };
        (Self::kept(Encoding::Narrow, within, blocks, map), Some(filling))
    }

    pub fn slots(&self) -> usize {
        self.encoding.slots()
    }

    /// The physical values of each block, x fastest.
    pub fn blocks(&self) -> [ValueRange; BLOCKS.pow(3)] {
        match self.blocks.as_deref() {
            Some((blocks, map)) => blocks.map(|block| physical(block, *map)),
            None => [self.range; BLOCKS.pow(3)],
        }
    }
}

/// The step between 16-bit samples that span `extremes`: a power of two, so that integers stay exact.
fn quantum([low, high]: Extremes) -> f64 {
    ((f64::from(high) - f64::from(low)) / f64::from(u16::MAX)).log2().ceil().exp2()
}

/// Summarises `brick`, and leaves the contents of its slots in `samples`, one after the other.
///
/// It takes one slot if that moves no value by more than `precision`, as with any 16-bit data.
pub(crate) fn pack(brick: &Brick, block_cells: usize, precision: f64, samples: &mut Vec<u16>) -> Summary {
    vectorized(
        #[inline(always)]
        || {
            let (blocks, masked) = block_extremes(brick, block_cells);
            let extremes @ [low, high] = blocks.into_iter().fold(NONE, widened);
            if let Some(constant) = Summary::if_constant(extremes, masked, brick.map) {
                return constant;
            }
            let summary = |encoding, within, rounding| Summary {
                rounding,
                ..Summary::kept(encoding, within, blocks, brick.map)
            };
            if !masked && (1e-30..1e30).contains(&(high - low)) {
                let quantum = quantum(extremes);
                samples.resize(brick.values().len(), 0);
                let exact = narrow(brick.values(), low, quantum as f32, samples);
                let rounding = if exact { 0.0 } else { quantum / 2.0 * brick.map.scale.abs() };
                if rounding <= precision {
                    let within = ValueMap { origin: low.into(), scale: quantum };
                    return summary(Encoding::Narrow, within, rounding);
                }
            }
            let within = wide_map(brick, precision);
            let encoding = if masked { Encoding::Masked } else { Encoding::Wide };
            samples.resize(2 * brick.values().len(), 0);
            wide(brick.values(), within, samples);
            summary(encoding, within, 0.0)
        },
    )
}

/// The map for the wide samples of `brick`. If one value dwarfs all that is to be told apart, as a stray fill value
/// does, the map suits the rest, and that value is clamped.
fn wide_map(brick: &Brick, precision: f64) -> ValueMap {
    const DWARFING: f64 = 1e24;
    let range = ValueRange::of(brick.values(), None);
    let unit = (precision / brick.map.scale.abs()).log2().floor().exp2();
    match unit.is_normal() && range.magnitude() > DWARFING * unit && range.radius() > DWARFING * unit {
        true => ValueMap { origin: 0.0, scale: unit },
        false => ValueMap::covering(range),
    }
}

/// The samples of a `block` along an axis that has `len`. One beyond the brick's end gets its last sample, since that
/// is where a position there is clamped to.
#[inline(always)]
pub(super) fn block_samples(block: usize, block_cells: usize, len: usize) -> Range<usize> {
    (block * block_cells).min(len - 1)..((block + 1) * block_cells + 1).min(len)
}

/// The extremes of each block with the faces that it shares, and whether any sample is missing.
#[inline(always)]
fn block_extremes(brick: &Brick, block_cells: usize) -> ([Extremes; BLOCKS.pow(3)], bool) {
    let [nz, ny, nx] = brick.shape();
    let samples = |block, len| block_samples(block, block_cells, len);
    let mut blocks = [NONE; BLOCKS.pow(3)];
    let mut masked = false;
    let mut planes = [vec![0.0; ny * nx], vec![0.0; ny * nx]];
    let mut rows = [vec![0.0; nx], vec![0.0; nx]];
    for z in 0..BLOCKS {
        let slices = samples(z, nz);
        let slab = &brick.values()[slices.start * ny * nx..slices.end * ny * nx];
        masked |= slab.iter().fold(false, |any, value| any | value.is_nan());
        fold_runs([slab; 2], &mut planes);
        for y in 0..BLOCKS {
            let lines = samples(y, ny);
            fold_runs([0, 1].map(|side| &planes[side][lines.start * nx..lines.end * nx]), &mut rows);
            for x in 0..BLOCKS {
                let columns = samples(x, nx).map(|i| [rows[0][i], rows[1][i]]);
                blocks[(z * BLOCKS + y) * BLOCKS + x] = columns.fold(NONE, widened);
            }
        }
    }
    (blocks, masked)
}

/// Lays runs as long as `lows` and `highs` over each other, and keeps the least of `downs` and the greatest of `ups`.
#[inline(always)]
fn fold_runs([downs, ups]: [&[f32]; 2], [lows, highs]: &mut [Vec<f32>; 2]) {
    lows.fill(NONE[0]);
    highs.fill(NONE[1]);
    for (downs, ups) in downs.chunks_exact(lows.len()).zip(ups.chunks_exact(lows.len())) {
        for ((low, high), (&down, &up)) in lows.iter_mut().zip(highs.iter_mut()).zip(downs.iter().zip(ups)) {
            [*low, *high] = widened([*low, *high], [down, up]);
        }
    }
}

/// Fills `codes` with the nearest multiples of `quantum` above `low`. Returns whether they are the values themselves.
#[inline(always)]
fn narrow(values: &[f32], low: f32, quantum: f32, codes: &mut [u16]) -> bool {
    /// Adding this leaves a small number, rounded, in the low bits.
    const ROUNDER: f32 = (1 << 23) as f32;
    let per_unit = quantum.recip();
    let mut exact = true;
    for (code, &value) in codes.iter_mut().zip(values) {
        let rounded = (value - low) * per_unit + ROUNDER;
        exact &= (rounded - ROUNDER) * quantum + low == value;
        *code = rounded.to_bits() as u16;
    }
    exact
}

/// Fills `halves` with the high halves of the values, taken through the inverse of `map`, and then the low halves.
#[inline(always)]
fn wide(values: &[f32], map: ValueMap, halves: &mut [u16]) {
    let (highs, lows) = halves.split_at_mut(values.len());
    for ((high, low), &value) in highs.iter_mut().zip(lows).zip(values) {
        let bits = map.invert(value.into()).clamp(-HUGE, HUGE).to_bits();
        (*high, *low) = ((bits >> 16) as u16, bits as u16);
    }
}
