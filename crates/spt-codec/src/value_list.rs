//! Bricks of few distinct values, such as labels and rescaled counts, as a list of those and each sample's rank.
//!
//! Ranks keep the order of values, so they are predicted as well as those are, without the gaps between them.

use crate::bytes::{DecodeError, put_number, take_number};
use crate::lattice::probes;
use crate::room;

/// The longest list that is looked for.
const MOST_VALUES: usize = 2048;
/// The slots of the hash table, which is never more than half full.
const SLOTS: usize = 2 * MOST_VALUES;
/// A value pays for its place in the list if it is used this often.
const USES: usize = 8;

#[derive(Clone, Copy, Default)]
struct Slot {
    key: i32,
    /// How many samples have it, and at the end its rank.
    count: u32,
}

/// Finds lists of keys, which are integers that grow with the values.
#[derive(Default)]
pub(crate) struct ValueList {
    slots: Vec<Slot>,
    /// The slot of each sample.
    places: Vec<u16>,
    keys: Vec<i32>,
}

impl ValueList {
    /// Whether a few samples of a grid of `shape` repeat, and leave gaps. `key` gives that of a sample by its index.
    pub fn looks_short(shape: [usize; 3], key: impl Fn(usize) -> i32) -> bool {
        let mut keys: Vec<i32> =
            probes(shape).map(|[z, y, x]| key((z * shape[1] + y) * shape[2] + x)).collect();
        keys.sort_unstable();
        let repeats = keys.chunk_by(i32::eq).map(|run| run.len() - 1);
        // A background repeats in any data.
        let beside_commonest = repeats.clone().sum::<usize>() - repeats.max().unwrap_or(0);
        beside_commonest > 0 && keys.windows(2).all(|pair| pair[1].abs_diff(pair[0]) != 1)
    }

    /// Replaces `keys` by their ranks if their list would pay for itself, and returns that list.
    pub fn rank(&mut self, keys: &mut [i32]) -> Option<&[i32]> {
        let slots = room(&mut self.slots, SLOTS);
        let places = room(&mut self.places, keys.len());
        slots.fill(Slot::default());
        self.keys.clear();
        for (&key, place) in keys.iter().zip(places.iter_mut()) {
            let index = slot_of(slots, key);
            if slots[index].count == 0 {
                if self.keys.len() == MOST_VALUES {
                    return None;
                }
                self.keys.push(key);
            }
            slots[index] = Slot { key, count: slots[index].count + 1 };
            *place = index as u16;
        }
        let commonest = slots.iter().map(|slot| slot.count as usize).max()?;
        if USES * self.keys.len() > keys.len() - commonest {
            return None;
        }
        self.keys.sort_unstable();
        // A count of 0 would free its slot.
        for (&key, number) in self.keys.iter().zip(1..) {
            slots[slot_of(slots, key)].count = number;
        }
        keys.iter_mut()
            .zip(&*places)
            .for_each(|(key, &place)| *key = slots[usize::from(place)].count as i32 - 1);
        Some(&self.keys)
    }
}

/// The slot that has `key`, or else the free one that it would take.
#[inline(always)]
fn slot_of(slots: &[Slot], key: i32) -> usize {
    let mut index = ((key as u32).wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2())) as usize;
    while slots[index].count != 0 && slots[index].key != key {
        index = (index + 1) % SLOTS;
    }
    index
}

/// Appends each key less the one before.
pub(crate) fn put_keys(keys: &[i32], out: &mut Vec<u8>) {
    let before = std::iter::once(&0).chain(keys);
    keys.iter().zip(before).for_each(|(key, before)| put_number(out, key.wrapping_sub(*before) as u32));
}

/// Undoes [`put_keys`] for `count` of them, and fills `values` with the `value` of each.
pub(crate) fn take_values(
    input: &mut &[u8],
    count: usize,
    value: impl Fn(i32) -> f32,
    values: &mut Vec<f32>,
) -> Result<(), DecodeError> {
    values.clear();
    let mut key = 0i32;
    for _ in 0..count {
        key = key.wrapping_add(take_number(input)? as i32);
        values.push(value(key));
    }
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(()),
        false => Err(DecodeError::Malformed("a listed value that is not finite")),
    }
}
