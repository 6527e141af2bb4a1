//! Values between samples: a straight line for fields, and the nearest sample for segments.

use crate::Physical;
use crate::physical::value_type;
use spt_core::{Sample, Source};
use std::sync::Arc;

/// `f32` and `f64` stand for fields, and unsigned integers for the bits of IDs.
pub(super) trait Blend: Sample {
    /// What lies outside the volume.
    const MISSING: Self;

    /// The value at `fraction` of the way from `sample(0)` to `sample(1)`. One that has no weight is not looked at, so
    /// it may be missing or absent.
    fn between(fraction: f64, sample: impl Fn(usize) -> Self) -> Self;
}

macro_rules! blend_fields {
    ($($T:ty),*) => {$(
        impl Blend for $T {
            const MISSING: Self = Self::NAN;

            #[inline(always)]
            fn between(fraction: f64, sample: impl Fn(usize) -> Self) -> Self {
                if fraction == 0.0 || fraction == 1.0 {
                    return sample(fraction as usize);
                }
                let [low, high] = [sample(0), sample(1)].map(f64::from);
                Sample::from_f64(low + fraction * (high - low))
            }
        }
    )*};
}

macro_rules! blend_segments {
    ($($T:ty),*) => {$(
        impl Blend for $T {
            const MISSING: Self = 0;

            #[inline(always)]
            fn between(fraction: f64, sample: impl Fn(usize) -> Self) -> Self {
                sample((fraction > 0.5).into())
            }
        }
    )*};
}

blend_fields!(f32, f64);
blend_segments!(u8, u16, u32, u64);

/// Calls a method that is generic over [`Blend`], with the type for one channel of an [`interpolable`] source.
macro_rules! with_blend {
    ($info:expr, $channel:expr, $owner:ident.$method:ident($($argument:expr),*)) => {
        match ($info.channels[$channel].is_segments(), $info.sample_type_of($channel).size()) {
            (false, 4) => $owner.$method::<f32>($($argument),*),
            (false, _) => $owner.$method::<f64>($($argument),*),
            (true, 1) => $owner.$method::<u8>($($argument),*),
            (true, 2) => $owner.$method::<u16>($($argument),*),
            (true, 4) => $owner.$method::<u32>($($argument),*),
            (true, _) => $owner.$method::<u64>($($argument),*),
        }
    };
}
pub(super) use with_blend;

/// `source` with its fields as physical `f32` or `f64`, and its segments as they are.
pub(super) fn interpolable(source: Arc<dyn Source>) -> Arc<dyn Source> {
    Arc::new(Physical::of_types(source, &|info, channel| match info.channels[channel].is_segments() {
        true => info.sample_type_of(channel),
        false => value_type(info, channel).as_float(),
    }))
}

/// A place along one axis of a box.
#[derive(Clone, Copy)]
pub(super) struct Tap {
    /// The sample before it.
    pub before: u32,
    /// How far it is from there to the next.
    pub fraction: f64,
}

impl Tap {
    pub const OUTSIDE: u32 = u32::MAX;

    #[inline(always)]
    pub fn blend<B: Blend>(self, sample: impl Fn(usize) -> B) -> B {
        B::between(self.fraction, |side| sample(self.before as usize + side))
    }
}

/// The places of a row's voxels along one axis of the source, or one place if they share it.
#[derive(Default)]
pub(super) struct Taps {
    pub all: Vec<Tap>,
    /// What they follow from.
    pub key: Option<[f64; 3]>,
}
