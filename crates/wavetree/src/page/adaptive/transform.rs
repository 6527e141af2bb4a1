//! The reversible steps between colours and coefficients. Their rounding is part of the file format.

use std::array::from_fn;
use std::ops::{Add, Mul, Shr, Sub};

/// An integer or a vector of them, whose arithmetic wraps as a shader's does.
pub(super) trait Integers:
    Copy + Add<Output = Self> + Sub<Output = Self> + Shr<u32, Output = Self> + Mul<i32, Output = Self>
{
}

impl<V: Copy + Add<Output = V> + Sub<Output = V> + Shr<u32, Output = V> + Mul<i32, Output = V>> Integers
    for V
{
}

/// One of [`Integers`].
#[derive(Clone, Copy, Default)]
pub(super) struct Word(pub i32);

macro_rules! wrapping {
    ($($Trait:ident<$Other:ty> $name:ident($other:pat => $value:expr) $method:ident;)*) => {$(
        impl $Trait<$Other> for Word {
            type Output = Self;

            #[inline(always)]
            fn $name(self, $other: $Other) -> Self {
                Self(self.0.$method($value))
            }
        }
    )*};
}

wrapping! {
    Add<Word> add(Word(other) => other) wrapping_add;
    Sub<Word> sub(Word(other) => other) wrapping_sub;
    Mul<i32> mul(other => other) wrapping_mul;
    Shr<u32> shr(other => other) wrapping_shr;
}

/// From red, green and blue to brightness, orange and green. Brightness is close to the plain mean, unlike in
/// YCoCg, which makes the three orthogonal, so that their errors do not add up in any one colour.
#[inline(always)]
pub(super) fn decorrelate<V: Integers>([red, green, blue]: [V; 3]) -> [V; 3] {
    let orange = red - blue;
    let purple = blue + (orange >> 1);
    let green = green - purple;
    [purple + ((green * 11) >> 5), orange, green]
}

/// Undoes [`decorrelate`] exactly.
#[inline(always)]
pub(super) fn correlate<V: Integers>([brightness, orange, green]: [V; 3]) -> [V; 3] {
    let purple = brightness - ((green * 11) >> 5);
    let blue = purple - (orange >> 1);
    [blue + orange, green + purple, blue]
}

/// The pairs of a group of eight along x, then y, then z.
const PAIRS: [[usize; 2]; 12] =
    [[0, 1], [2, 3], [4, 5], [6, 7], [0, 2], [1, 3], [4, 6], [5, 7], [0, 4], [1, 5], [2, 6], [3, 7]];

/// From 2³ values to their mean and seven details, whose numbers' bits say along which axes they are differences.
#[inline(always)]
pub(super) fn split<V: Integers>(mut group: [V; 8]) -> [V; 8] {
    for [low, high] in PAIRS {
        let detail = group[low] - group[high];
        (group[low], group[high]) = (group[high] + (detail >> 1), detail);
    }
    group
}

/// Undoes [`split`] exactly.
#[inline(always)]
pub(super) fn merge<V: Integers>(mut group: [V; 8]) -> [V; 8] {
    for [low, high] in from_fn::<_, 12, _>(|i| PAIRS[11 - i]) {
        let second = group[low] - (group[high] >> 1);
        (group[low], group[high]) = (second + group[high], second);
    }
    group
}
