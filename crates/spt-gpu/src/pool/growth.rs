//! The textures that a pool will have, as it grows to its full size.
//!
//! Their sides are powers of two, so that positions in them are exact. The first doubles for as long as the budget has
//! room to copy it. More are added only after that, since each costs the shaders a branch.

use crate::{Facts, Format};
use std::cmp::Reverse;

/// Every device lets a shader have this many beside its colour tables.
pub(crate) const MOST_TEXTURES: usize = 12;
/// A shader takes a slot's place along x, y and z in so many bits. The rest of a word is for its texture.
pub(super) const PLACE_BITS: [u32; 3] = [9, 9, 10];
/// Up to here an `f32` holds a position to well under 1/256 of a texel.
const MAX_SIDE: u32 = 1 << 12;
/// The first texture starts at about this size, unless it will never be so large.
const FIRST_BYTES: u64 = 16 << 20;

/// The width, height and depth of a texture, or of a slot in one.
pub(crate) type Size = [u32; 3];

/// One step: a texture is made, or is replaced by a larger copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Growth {
    pub texture: usize,
    pub size: Size,
    /// Of the whole pool after it.
    pub slots: usize,
}

/// What decides which textures a pool can have.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub format: Format,
    /// The texels of a slot.
    pub slot: Size,
    max_size: Size,
    max_bytes: u64,
}

impl Geometry {
    /// For slots of so many samples along x, y and z.
    pub fn new(facts: &Facts, [x, y, z]: [usize; 3]) -> Self {
        let depth = if facts.pool_format == Format::Paired { z.div_ceil(2) } else { z };
        Self {
            format: facts.pool_format,
            slot: [x, y, depth].map(|len| len as u32),
            max_size: facts.max_pool_size.map(|side| side.min(MAX_SIDE)),
            // A driver may need a little more than the texels.
            max_bytes: facts.max_allocation - 1,
        }
    }

    pub fn bytes(&self, size: Size) -> u64 {
        size.iter().map(|&side| u64::from(side)).product::<u64>() * self.format.texel_bytes()
    }

    /// The slots along each axis of a texture.
    pub fn counts(&self, size: Size) -> Size {
        std::array::from_fn(|axis| (size[axis] / self.slot[axis]).min(1 << PLACE_BITS[axis]))
    }

    fn slots(&self, size: Size) -> usize {
        self.counts(size).iter().map(|&count| count as usize).product()
    }

    /// The smallest texture with room for `wanted` slots, or else the roomiest, in at most `bytes`.
    pub fn best(&self, wanted: usize, bytes: u64) -> Option<Size> {
        let sides = |axis: usize| {
            let powers = (0..=self.max_size[axis].ilog2()).map(|exponent| 1 << exponent);
            powers.filter(move |&side| side >= self.slot[axis])
        };
        let sizes = sides(0).flat_map(|x| sides(1).flat_map(move |y| sides(2).map(move |z| [x, y, z])));
        let affordable = sizes.filter(|&size| self.bytes(size) <= bytes.min(self.max_bytes));
        affordable
            .max_by_key(|&size| (self.slots(size).min(wanted), Reverse(self.bytes(size)), self.slots(size)))
    }

    /// The half of a texture that keeps the most slots.
    fn halved(&self, [x, y, z]: Size) -> Size {
        let halves = [[x / 2, y, z], [x, y / 2, z], [x, y, z / 2]];
        halves.into_iter().max_by_key(|&half| self.slots(half)).expect("there are three")
    }

    /// The steps to a pool of `wanted` slots, or of as many as fit `budget` bytes at every moment.
    pub(super) fn plan(&self, wanted: usize, budget: u64) -> Vec<Growth> {
        let Some(first) = self.best(wanted, budget) else { return Vec::new() };
        let mut left = budget - self.bytes(first);
        let smaller = std::iter::successors(Some(self.halved(first)), |&size| Some(self.halved(size)))
            .take_while(|&size| self.bytes(size) >= FIRST_BYTES && self.slots(size) > 0)
            .filter(|&size| self.bytes(size) <= left);
        let mut steps: Vec<_> = std::iter::once(first)
            .chain(smaller)
            .map(|size| Growth { texture: 0, size, slots: self.slots(size) })
            .collect();
        steps.reverse();

        let mut slots = self.slots(first);
        for texture in 1..MOST_TEXTURES {
            let is_worth_it = |&size: &Size| slots < wanted && 16 * self.slots(size) > slots;
            let Some(size) = self.best(wanted.saturating_sub(slots), left).filter(is_worth_it) else { break };
            left -= self.bytes(size);
            slots += self.slots(size);
            steps.push(Growth { texture, size, slots });
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn geometry(format: Format, max_size: Size, max_bytes: u64) -> Geometry {
        Geometry {
            format,
            slot: [33, 33, if format == Format::Paired { 17 } else { 33 }],
            max_size,
            max_bytes,
        }
    }

    #[test]
    fn a_pool_uses_most_of_its_budget_and_never_more_even_while_it_is_copied() {
        let devices = [
            geometry(Format::Filtered, [2048; 3], (4 << 30) - 1),
            geometry(Format::Paired, [4096, 4096, 256], (2 << 30) - 1),
        ];
        for (geometry, megabytes) in
            devices.iter().flat_map(|device| [64, 100, 1000, 4096, 11_000].map(|mb| (device, mb)))
        {
            let budget = megabytes << 20;
            let steps = geometry.plan(usize::MAX, budget);
            let mut held = [0; MOST_TEXTURES];
            for step in &steps {
                let bytes = geometry.bytes(step.size);
                assert!(held.iter().sum::<u64>() + bytes <= budget && bytes <= geometry.max_bytes);
                assert!((0..3).all(|axis| step.size[axis] <= geometry.max_size[axis]));
                held[step.texture] = bytes;
            }
            let used = steps.last().unwrap().slots as u64 * geometry.bytes(geometry.slot);
            assert!(used as f64 > 0.7 * budget as f64, "{used} of {budget}");
        }
    }

    #[test]
    fn a_pool_starts_small_and_has_one_texture_while_that_will_do() {
        let geometry = geometry(Format::Filtered, [4096; 3], u64::MAX);
        let steps = geometry.plan(70_000, 40 << 30);
        assert_eq!(geometry.bytes(steps[0].size), FIRST_BYTES);
        assert!(steps.iter().all(|step| step.texture == 0) && steps.last().unwrap().slots >= 70_000);
        assert!(geometry.bytes(geometry.plan(2, 40 << 30)[0].size) <= 1 << 20);
        assert_eq!(geometry.plan(10, 100_000), []);
    }
}
