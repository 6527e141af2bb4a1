//! What a source says of itself beside its voxels.

use crate::{Access, AnySample, Region};
use std::fmt::Display;
use std::path::PathBuf;
use xxhash_rust::xxh3::xxh3_128;

/// Where a step of a [`Source`](crate::Source) is kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepOrigin {
    /// Its file, or the first of them.
    pub file: PathBuf,
    /// Which of that file's steps it is.
    pub index: usize,
}

/// A function of a step, a channel and a box that are inside the volume.
type OfBox<'a, T> = Box<dyn Fn(usize, usize, Region) -> T + 'a>;
/// A function of a step.
type OfStep<'a, T> = Box<dyn Fn(usize) -> Option<T> + 'a>;

/// How a [`Source`](crate::Source) likes to be read, and what is known of it without reading.
///
/// Callers ask through [`SourceExt`](crate::SourceExt). A wrapper takes the hints of what it wraps, so that it
/// loses none, and says what it changes:
///
/// | The wrapper | Its hints |
/// | --- | --- |
/// | Gives the same voxels | As they are |
/// | Gives other values | [`derived`](Self::derived) |
/// | Has other channels or another grid | `derived`, and its own [`with_prefetch`](Self::with_prefetch) |
/// | Has other steps | [`map_steps`](Self::map_steps) |
/// | Puts two sources' channels together | [`join`](Self::join) |
/// | Keeps buffers | [`holding`](Self::holding) |
#[must_use]
pub struct Hints<'a> {
    /// Which boxes are cheap.
    pub access: Access,
    /// How many neighbouring slices of an [`Access::InOrder`] source may be read together, each from its top
    /// down, as when each is a picture of its own.
    pub parallel_slices: usize,
    /// The most bytes that the source holds while it serves one read at a time, for callers to take out of their
    /// budget. Each further read at the same time may add its own buffers.
    pub working_memory: u64,
    /// Whether its bytes are downloaded. If it also has [`Access::Chunks`], it keeps the chunks that reads cut through,
    /// so a caller should ask for no more than it needs.
    pub is_remote: bool,
    pub(super) prefetch: OfBox<'a, ()>,
    pub(super) constant_in: OfBox<'a, Option<AnySample>>,
    pub(super) fingerprint: Box<dyn Fn() -> Option<u128> + 'a>,
    pub(super) step_fingerprint: OfStep<'a, u128>,
    pub(super) step_origin: OfStep<'a, StepOrigin>,
}

impl Default for Hints<'_> {
    /// Those of a source that is read at random, holds no memory, and knows nothing beforehand.
    fn default() -> Self {
        Self {
            access: Access::Random,
            parallel_slices: 1,
            working_memory: 0,
            is_remote: false,
            prefetch: Box::new(|_, _, _| {}),
            constant_in: Box::new(|_, _, _| None),
            fingerprint: Box::new(|| None),
            step_fingerprint: Box::new(|_| None),
            step_origin: Box::new(|_| None),
        }
    }
}

impl<'a> Hints<'a> {
    /// Sets [`Hints::access`].
    pub fn with_access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// Sets [`Hints::parallel_slices`].
    pub fn with_parallel_slices(self, parallel_slices: usize) -> Self {
        Self { parallel_slices, ..self }
    }

    /// Sets [`Hints::is_remote`].
    pub fn remote(self, is_remote: bool) -> Self {
        Self { is_remote, ..self }
    }

    /// Adds `bytes` to [`Hints::working_memory`].
    pub fn holding(self, bytes: u64) -> Self {
        Self { working_memory: self.working_memory.saturating_add(bytes), ..self }
    }

    /// `start(step, channel, region)` starts the I/O for a box that will be read soon. It must not block.
    pub fn with_prefetch(self, start: impl Fn(usize, usize, Region) + 'a) -> Self {
        Self { prefetch: Box::new(start), ..self }
    }

    /// `find(step, channel, region)` gives the sample that fills a box, if that is known without reading it.
    pub fn with_constants(self, find: impl Fn(usize, usize, Region) -> Option<AnySample> + 'a) -> Self {
        Self { constant_in: Box::new(find), ..self }
    }

    /// `hash()` changes whenever the voxels may have, as one of file names, sizes and times of change does. Without
    /// one, an interrupted build starts again. Each step gets a fingerprint that is made from it.
    pub fn with_fingerprint(self, hash: impl Fn() -> Option<u128> + Clone + 'a) -> Self {
        let fingerprint = Box::new(hash.clone());
        let step_fingerprint = Box::new(move |step| Some(hash()? ^ ((step as u128) << 64)));
        Self { fingerprint, step_fingerprint, ..self }
    }

    /// `hash(step)` is the fingerprint by which an append knows the steps that a store already holds. A series of
    /// files should give a step the same one whichever other files are in the series. This replaces those of
    /// [`Hints::with_fingerprint`], so it comes after that.
    pub fn with_step_fingerprints(self, hash: impl Fn(usize) -> Option<u128> + 'a) -> Self {
        Self { step_fingerprint: Box::new(hash), ..self }
    }

    /// `find(step)` is the file by which an append knows a step again after it has been moved or touched.
    pub fn with_origins(self, find: impl Fn(usize) -> Option<StepOrigin> + 'a) -> Self {
        Self { step_origin: Box::new(find), ..self }
    }

    /// The hints of a volume that is computed from this one. No box is known to be constant, and the fingerprints
    /// take in `recipe`, which must tell this computation from any that gives other voxels.
    pub fn derived(self, recipe: impl Display + Clone + 'a) -> Self {
        let Self { fingerprint, step_fingerprint, .. } = self;
        let step_recipe = recipe.clone();
        Self {
            constant_in: Box::new(|_, _, _| None),
            fingerprint: Box::new(move || Some(mix(fingerprint()?, &recipe))),
            step_fingerprint: Box::new(move |step| Some(mix(step_fingerprint(step)?, &step_recipe))),
            ..self
        }
    }

    /// The hints of a volume of so many `steps`, whose step `i` is step `original(i)` of this one.
    pub fn map_steps(self, steps: usize, original: impl Fn(usize) -> usize + Copy + 'a) -> Self {
        let Self { prefetch, constant_in, fingerprint, step_fingerprint, step_origin, .. } = self;
        Self {
            prefetch: Box::new(move |step, channel, region| prefetch(original(step), channel, region)),
            constant_in: Box::new(move |step, channel, region| constant_in(original(step), channel, region)),
            fingerprint: Box::new(move || Some((0..steps).map(original).fold(fingerprint()?, mix))),
            step_fingerprint: Box::new(move |step| step_fingerprint(original(step))),
            step_origin: Box::new(move |step| step_origin(original(step))),
            ..self
        }
    }

    /// The hints of a volume that has so many `channels` of this one, and then those of `other`, on the same grid.
    pub fn join(self, channels: usize, other: Self) -> Self {
        let access = self.access.join(other.access);
        let parallel_slices = [&self, &other]
            .iter()
            .filter(|hints| hints.access == Access::InOrder)
            .map(|hints| hints.parallel_slices)
            .min()
            .unwrap_or(1);
        Self {
            access,
            parallel_slices,
            working_memory: self.working_memory.saturating_add(other.working_memory),
            is_remote: self.is_remote || other.is_remote,
            prefetch: by_channel(self.prefetch, channels, other.prefetch),
            constant_in: by_channel(self.constant_in, channels, other.constant_in),
            fingerprint: Box::new(move || Some(mix((self.fingerprint)()?, (other.fingerprint)()?))),
            step_fingerprint: Box::new(move |step| {
                Some(mix((self.step_fingerprint)(step)?, (other.step_fingerprint)(step)?))
            }),
            step_origin: Box::new(move |step| (self.step_origin)(step).or_else(|| (other.step_origin)(step))),
        }
    }
}

/// `first` for so many `channels`, and `rest` for those after them.
fn by_channel<'a, T: 'a>(first: OfBox<'a, T>, channels: usize, rest: OfBox<'a, T>) -> OfBox<'a, T> {
    Box::new(move |step, channel, region| match channel.checked_sub(channels) {
        None => first(step, channel, region),
        Some(channel) => rest(step, channel, region),
    })
}

/// Stores keep the fingerprints of their steps, so a change here would make an append compare voxels instead.
fn mix(fingerprint: u128, detail: impl Display) -> u128 {
    xxh3_128(format!("{fingerprint} {detail}").as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    /// Hints that tell by their answers what they were asked.
    fn telling(name: u8, prefetched: &RefCell<Vec<[usize; 3]>>) -> Hints<'_> {
        Hints::default()
            .holding(100)
            .with_prefetch(move |step, channel, _| prefetched.borrow_mut().push([name.into(), step, channel]))
            .with_constants(move |step, channel, _| Some(AnySample::new(name + (10 * step + channel) as u8)))
            .with_fingerprint(move || Some(name.into()))
            .with_origins(move |index| Some(StepOrigin { file: name.to_string().into(), index }))
    }

    #[test]
    fn a_derived_volume_keeps_all_but_constants_and_has_fingerprints_of_its_own() {
        let prefetched = RefCell::default();
        let region = Region::whole([1; 3]);
        let plain = || telling(1, &prefetched).with_access(Access::InOrder);
        let doubled = plain().derived("doubled");
        let halved = plain().derived("halved");
        assert_eq!((doubled.access, doubled.working_memory), (Access::InOrder, 100));
        assert_eq!((doubled.constant_in)(0, 0, region), None);
        assert_eq!((doubled.step_origin)(3), (plain().step_origin)(3));
        for other in [plain(), halved] {
            assert_ne!((doubled.fingerprint)().unwrap(), (other.fingerprint)().unwrap());
            assert_ne!((doubled.step_fingerprint)(2).unwrap(), (other.step_fingerprint)(2).unwrap());
        }
        assert_eq!((Hints::default().derived("doubled").fingerprint)(), None);
    }

    #[test]
    fn a_step_is_the_same_wherever_it_is_moved() {
        let prefetched = RefCell::default();
        let region = Region::whole([1; 3]);
        let plain = || telling(1, &prefetched);
        let odd = plain().map_steps(3, |i| 2 * i + 1);
        let even = plain().map_steps(3, |i| 2 * i);
        (odd.prefetch)(2, 0, region);
        assert_eq!(*prefetched.borrow(), [[1, 5, 0]]);
        assert_eq!((odd.constant_in)(2, 0, region), Some(AnySample::new(51u8)));
        assert_eq!((odd.step_fingerprint)(2), (plain().step_fingerprint)(5));
        assert_eq!((odd.step_origin)(2).unwrap().index, 5);
        assert_ne!((odd.fingerprint)(), (even.fingerprint)());
    }

    #[test]
    fn joined_channels_are_asked_of_their_own_source() {
        let prefetched = RefCell::default();
        let region = Region::whole([1; 3]);
        let first = || telling(1, &prefetched).with_access(Access::Chunks([4, 8, 1]));
        let both = first().join(2, telling(100, &prefetched).with_access(Access::Chunks([2, 16, 1])));
        (1..4).for_each(|channel| (both.prefetch)(7, channel, region));
        assert_eq!(*prefetched.borrow(), [[1, 7, 1], [100, 7, 0], [100, 7, 1]]);
        assert_eq!((both.constant_in)(0, 3, region), Some(AnySample::new(101u8)));
        assert_eq!((both.access, both.working_memory), (Access::Chunks([4, 16, 1]), 200));
        assert_ne!((both.fingerprint)(), (first().join(2, telling(101, &prefetched)).fingerprint)());
        assert_eq!((first().join(2, Hints::default()).step_fingerprint)(0), None);
    }
}
