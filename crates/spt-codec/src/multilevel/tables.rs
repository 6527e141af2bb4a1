//! The fixed families of tables under which pairs of residuals are coded. Everything here is part of the format.
//!
//! A table is a Student's t distribution of two variables, with some mean size. It is made with only the arithmetic
//! that IEEE 754 defines, so it is the same on every machine.

use std::sync::OnceLock;

/// The frequencies of a table add up to 2 to this power.
pub(super) const PRECISION: u32 = 10;
pub(super) const SLOTS: usize = 1 << PRECISION;
/// Tables in a family: two for each doubling of the mean size, from 2⁻¹⁰ up to 2.
pub(super) const SCALES: usize = 22;
/// The table after those, in which zeros are certain and cost nothing.
pub(super) const CERTAIN: usize = SCALES;
/// Room for tables, as a power of two, so that a masked index needs no check.
const TABLES: usize = 32;
/// The bits of a symbol, which is signed.
pub(super) const SYMBOL_BITS: u32 = 5;
/// The lowest symbol. A pair of it stands for any pair that the table does not have.
pub(super) const ESCAPE: i16 = -16;
/// No table has a symbol of this size.
pub(super) const REACH: i16 = 15;

/// How many times each family squares `s / (s + a² + b²)`: its tails are heavy, middling or nearly Gaussian.
const SQUARINGS: [u32; FAMILIES] = [1, 2, 4];
pub(super) const FAMILIES: usize = 3;

/// Each half of an entry has a symbol in its top five bits. Under the first is the pair's frequency.
pub(super) type Entries = [i32; TABLES * SLOTS];

/// The tables of one shape.
pub(super) struct Family {
    /// By table and slot. Under the second symbol is the slot's place among those of its pair.
    pub by_slot: Box<Entries>,
    /// By table and the low five bits of the second symbol and of the first. Under the second is the pair's first slot.
    pub by_pair: Box<Entries>,
}

impl Family {
    pub fn get(number: usize) -> &'static Self {
        static ALL: [OnceLock<Family>; FAMILIES] = [const { OnceLock::new() }; FAMILIES];
        ALL[number].get_or_init(|| Self::new(SQUARINGS[number]))
    }

    /// The frequency of two zeros in `table`. They have the first slots.
    pub fn zeros(&self, table: usize) -> i32 {
        self.by_slot[table * SLOTS] & 0x7ff
    }

    fn new(squarings: u32) -> Self {
        let mut family = Self { by_slot: bytemuck::zeroed_box(), by_pair: bytemuck::zeroed_box() };
        for table in 0..SCALES {
            let mean = [1.22, 1.73][table % 2] * f64::from(1 << (table / 2)) / 1024.0;
            family.fill(table, &frequencies(mean, squarings));
        }
        family.fill(CERTAIN, &[([0, 0], SLOTS as i32)]);
        family
    }

    /// Deals the slots of `table` to `pairs` in order, each with its frequency.
    fn fill(&mut self, table: usize, pairs: &[([i16; 2], i32)]) {
        let by_pair = &mut self.by_pair[table * SLOTS..][..SLOTS];
        let mut first = 0;
        for &(pair, frequency) in pairs {
            let [a, b] = pair.map(|symbol| i32::from(symbol) & 31);
            let entry = |slot: i32| b << 27 | slot << 16 | a << 11 | frequency;
            let slots = &mut self.by_slot[table * SLOTS + first as usize..];
            slots.iter_mut().zip(0..frequency).for_each(|(slot, place)| *slot = entry(place));
            match pair {
                [ESCAPE, _] => {
                    by_pair.iter_mut().filter(|own| **own == 0).for_each(|own| *own = entry(first))
                }
                _ => by_pair[(b << SYMBOL_BITS | a) as usize] = entry(first),
            }
            first += frequency;
        }
    }
}

/// Some pairs that differ only in their signs.
struct Sizes {
    sizes: [i16; 2],
    /// How many pairs they are.
    count: f64,
    /// Of each, not yet divided by that of all.
    weight: f64,
}

/// The pairs of sizes under [`REACH`], with the second fastest.
fn weighted(spread: f64, squarings: u32) -> impl Iterator<Item = Sizes> + Clone {
    (0..REACH * REACH).map(move |index| {
        let sizes @ [a, b] = [index / REACH, index % REACH];
        let weight = spread / (spread + f64::from(a * a + b * b));
        Sizes {
            sizes,
            count: f64::from((1 + a.min(1)) * (1 + b.min(1))),
            weight: (0..squarings).fold(weight, |weight, _| weight * weight),
        }
    })
}

/// The spread, to within 0.4%, at which a residual has this `mean` size.
fn spread_for(mean: f64, squarings: u32) -> f64 {
    let mut low = 1.0 / 64.0;
    let mut high: f64 = 1024.0;
    for _ in 0..12 {
        let middle = (low * high).sqrt();
        let excess =
            weighted(middle, squarings).map(|own| own.count * own.weight * (f64::from(own.sizes[0]) - mean));
        *if excess.sum::<f64>() < 0.0 { &mut low } else { &mut high } = middle;
    }
    low
}

/// The pairs of a table with their frequencies: two zeros first, and the escape last.
fn frequencies(mean: f64, squarings: u32) -> Vec<([i16; 2], i32)> {
    /// A pair that deserves less of a slot than this is escaped.
    const RAREST: f64 = 0.125;
    let all: Vec<Sizes> = weighted(spread_for(mean, squarings), squarings).collect();
    let per_weight = SLOTS as f64 / all.iter().map(|own| own.count * own.weight).sum::<f64>();
    let (kept, escaped): (Vec<_>, Vec<_>) =
        all[1..].iter().partition(|own| own.weight * per_weight >= RAREST);
    let escaped: f64 = escaped.iter().map(|own| own.count * own.weight).sum();
    // Rare pairs get a whole slot, so the others give way until what is left is a fair share for the zeros.
    let mut share = per_weight;
    loop {
        let slots = |weight: f64| ((weight * share).round() as i32).max(1);
        let taken = slots(escaped) + kept.iter().map(|own| own.count as i32 * slots(own.weight)).sum::<i32>();
        if taken + slots(0.97) > SLOTS as i32 {
            share *= 0.99;
            continue;
        }
        let mut pairs = vec![([0, 0], SLOTS as i32 - taken)];
        for &Sizes { sizes: [a, b], weight, .. } in kept {
            let signed = |size: i16| [size, -size].into_iter().take(1 + usize::from(size > 0));
            pairs.extend(signed(a).flat_map(|a| signed(b).map(move |b| ([a, b], slots(weight)))));
        }
        pairs.push(([ESCAPE; 2], slots(escaped)));
        return pairs;
    }
}
