//! The types that a voxel can have.

use half::f16;
use serde::{Deserialize, Serialize};
use std::fmt::{self, Debug};
use std::str::FromStr;

/// The type of a voxel, named at run time. It prints and serialises as NumPy's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
#[allow(missing_docs, reason = "each is the Rust type of that name")]
pub enum SampleType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
}

/// Evaluates an expression with a type alias bound to the Rust type of a [`SampleType`].
///
/// ```
/// use spt_core::{SampleType, with_sample_type};
/// assert_eq!(with_sample_type!(SampleType::I16, T => size_of::<T>()), 2);
/// ```
#[macro_export]
macro_rules! with_sample_type {
    ($sample_type:expr, $T:ident => $body:expr) => {
        match $sample_type {
            $crate::SampleType::U8 => {
                type $T = u8;
                $body
            }
            $crate::SampleType::I8 => {
                type $T = i8;
                $body
            }
            $crate::SampleType::U16 => {
                type $T = u16;
                $body
            }
            $crate::SampleType::I16 => {
                type $T = i16;
                $body
            }
            $crate::SampleType::U32 => {
                type $T = u32;
                $body
            }
            $crate::SampleType::I32 => {
                type $T = i32;
                $body
            }
            $crate::SampleType::U64 => {
                type $T = u64;
                $body
            }
            $crate::SampleType::I64 => {
                type $T = i64;
                $body
            }
            $crate::SampleType::F16 => {
                type $T = $crate::f16;
                $body
            }
            $crate::SampleType::F32 => {
                type $T = f32;
                $body
            }
            $crate::SampleType::F64 => {
                type $T = f64;
                $body
            }
        }
    };
}

/// A pointer to `function::<T>`, which is compiled for every sample type in the crate that says this.
///
/// Rust otherwise compiles a generic function again in each crate that calls it. A large kernel behind a public
/// function is better compiled once, for the price of a call through a pointer.
///
/// ```
/// use spt_core::{Sample, compiled_here};
///
/// fn sum_kernel<T: Sample>(samples: &[T]) -> f64 {
///     samples.iter().map(|sample| sample.to_f64()).sum()
/// }
///
/// pub fn sum<T: Sample>(samples: &[T]) -> f64 {
///     compiled_here!(sum_kernel::<T> as fn(&[T]) -> f64)(samples)
/// }
/// assert_eq!(sum(&[1u8, 2]), 3.0);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! compiled_here {
    ($($function:ident)::+ ::<$T:ident> as $Pointer:ty) => {{
        #[inline(never)]
        fn find(sample_type: $crate::SampleType) -> &'static dyn ::std::any::Any {
            $crate::with_sample_type!(sample_type, $T => const { &($($function)::+::<$T> as $Pointer) })
        }
        *find(<$T as $crate::Sample>::TYPE).downcast_ref::<$Pointer>().expect("a pointer for this type")
    }};
}

impl SampleType {
    /// Every sample type.
    pub const ALL: [Self; 11] = {
        use SampleType::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F16, F32, F64]
    };

    /// Bytes in one sample.
    pub const fn size(self) -> usize {
        with_sample_type!(self, T => size_of::<T>())
    }

    /// Whether the type is floating point.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether an `f32` holds every value exactly.
    pub const fn fits_f32(self) -> bool {
        self.size() <= 2 || matches!(self, Self::F32)
    }

    /// The floating-point type for arithmetic on this one: `f32` if that holds it, else `f64`.
    pub const fn as_float(self) -> Self {
        if self.fits_f32() { Self::F32 } else { Self::F64 }
    }

    /// The narrowest type that holds every value of all these `types`, or `f64` if none does.
    ///
    /// ```
    /// use spt_core::SampleType::{self, F32, I16, I32, U16};
    /// assert_eq!(SampleType::common([I16, U16].into_iter()), I32);
    /// assert_eq!(SampleType::common([I16, F32].into_iter()), F32);
    /// ```
    pub fn common(types: impl Iterator<Item = Self> + Clone) -> Self {
        use SampleType::*;
        let is_signed = |of: Self| !matches!(of, U8 | U16 | U32 | U64);
        let holds = |wide: Self, own: Self| {
            let has_its_kind = wide.is_float() || (!own.is_float() && (is_signed(wide) || !is_signed(own)));
            wide == own || (wide.size() > own.size() && has_its_kind)
        };
        let mut narrowest_first = [U8, I8, U16, I16, F16, U32, I32, F32, U64, I64].into_iter();
        narrowest_first.find(|&wide| types.clone().all(|own| holds(wide, own))).unwrap_or(F64)
    }

    /// NumPy's name, such as `uint16`.
    pub const fn name(self) -> &'static str {
        with_sample_type!(self, T => T::NAME)
    }

    /// The most that rounding to this type moves a number of at most `magnitude`.
    pub fn rounding_error(self, magnitude: f64) -> f64 {
        let wide = magnitude * (f64::EPSILON / 2.0);
        match self {
            Self::F16 => (magnitude / 2048.0).max(f16::from_bits(1).to_f64()),
            Self::F32 => (magnitude * f64::from(f32::EPSILON / 2.0)).max(f64::from(f32::from_bits(1))),
            Self::F64 => wide.max(f64::from_bits(1)),
            _ => 0.5 + wide,
        }
    }
}

impl fmt::Display for SampleType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Reads NumPy's names (`float32`) and Rust's (`f32`).
impl FromStr for SampleType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let named = |t: &Self| [t.name(), &format!("{t:?}")].iter().any(|n| n.eq_ignore_ascii_case(text));
        Self::ALL.into_iter().find(named).ok_or_else(|| {
            format!("`{text}` is not one of u8, i8, u16, i16, u32, i32, u64, i64, f16, f32 and f64")
        })
    }
}

impl From<SampleType> for &str {
    fn from(sample_type: SampleType) -> Self {
        sample_type.name()
    }
}

impl TryFrom<String> for SampleType {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that voxels can have.
pub trait Sample: bytemuck::Pod + PartialOrd + Default + Debug + Send + Sync + sealed::Sealed {
    /// This type at run time.
    const TYPE: SampleType;
    /// NumPy's name for it.
    const NAME: &'static str;
    /// The lowest finite value.
    const MIN: Self;
    /// The highest finite value.
    const MAX: Self;

    /// The nearest `f64`.
    fn to_f64(self) -> f64;

    /// The nearest sample. Integers saturate, and turn NaN into 0.
    fn from_f64(value: f64) -> Self;

    /// The bit pattern, zero-extended.
    fn to_bits(self) -> u64;

    /// The sample with the low bits of `bits` as its pattern.
    fn from_bits(bits: u64) -> Self;

    /// `|self - other|`, subtracted before any rounding where the type is wider than an `f64`.
    fn distance(self, other: Self) -> f64;

    /// The least of the first and the greatest of the second of what `candidates` gives for each of `samples`, or
    /// [`Sample::MAX`] and [`Sample::MIN`] for none. NaN lies beyond the infinity of its sign.
    fn extremes(samples: &[Self], candidates: impl Fn(Self) -> [Self; 2]) -> [Self; 2];

    /// Whether this is a number that counts: not NaN, not infinite, and not the fill value.
    #[inline(always)]
    fn is_valid(self, fill: Option<Self>) -> bool {
        // No short circuit, so that loops over this vectorise.
        (self >= Self::MIN) & (self <= Self::MAX) & !(fill.is_some() & (self == fill.unwrap_or_default()))
    }

    /// This sample as an `f64`, with NaN in place of the fill value.
    #[inline(always)]
    fn unmasked(self, fill: Option<Self>) -> f64 {
        if fill.is_some() & (self == fill.unwrap_or_default()) { f64::NAN } else { self.to_f64() }
    }
}

macro_rules! impl_sample {
    ($($T:ty, $Bits:ty, $Key:ty, $variant:ident, $name:literal, $to:expr, $from:expr, $distance:expr;)*) => {$(
        impl sealed::Sealed for $T {}

        #[allow(clippy::unnecessary_cast, clippy::redundant_closure_call)]
        impl Sample for $T {
            const TYPE: SampleType = SampleType::$variant;
            const NAME: &'static str = $name;
            const MIN: Self = <$T>::MIN;
            const MAX: Self = <$T>::MAX;

            #[inline(always)]
            fn to_f64(self) -> f64 {
                ($to)(self)
            }
            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                ($from)(value)
            }
            #[inline(always)]
            fn to_bits(self) -> u64 {
                bytemuck::cast::<Self, $Bits>(self) as u64
            }
            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                bytemuck::cast(bits as $Bits)
            }
            #[inline(always)]
            fn extremes(samples: &[Self], candidates: impl Fn(Self) -> [Self; 2]) -> [Self; 2] {
                // Only integers have a minimum that vectorises. Negative floats count backwards.
                let turned = |bits: $Key| match Self::TYPE.is_float() {
                    true => bits ^ (bits >> (<$Key>::BITS - 1) & <$Key>::MAX),
                    false => bits,
                };
                let [mut low, mut high] = [Self::MAX, Self::MIN].map(|end| turned(bytemuck::cast(end)));
                for &sample in samples {
                    let [down, up] = candidates(sample);
                    (low, high) = (low.min(turned(bytemuck::cast(down))), high.max(turned(bytemuck::cast(up))));
                }
                [low, high].map(|key| bytemuck::cast(turned(key)))
            }
            #[inline(always)]
            fn distance(self, other: Self) -> f64 {
                ($distance)(self, other)
            }
        }
    )*};
}

macro_rules! impl_integer_sample {
    ($($T:ty, $Bits:ty, $variant:ident, $name:literal;)*) => {
        impl_sample! {$(
            $T, $Bits, $T, $variant, $name,
            |v| v as f64, |v: f64| round::<$T>(v).unwrap_or(v.round_ties_even() as $T), |a: $T, b| a.abs_diff(b) as f64;
        )*}
    };
}

impl_integer_sample! {
    u8, u8, U8, "uint8";
    i8, u8, I8, "int8";
    u16, u16, U16, "uint16";
    i16, u16, I16, "int16";
    u32, u32, U32, "uint32";
    i32, u32, I32, "int32";
    u64, u64, U64, "uint64";
    i64, u64, I64, "int64";
}

impl_sample! {
    f16, u16, i16, F16, "float16", f16::to_f64, f16::from_f64, float_distance;
    f32, u32, i32, F32, "float32", f64::from, |v| v as f32, float_distance;
    f64, u64, i64, F64, "float64", |v| v, |v| v, float_distance;
}

/// Rounds to an integer of up to 32 bits in a way that vectorises, which `as` does not.
#[inline(always)]
fn round<T: Sample>(value: f64) -> Option<T> {
    let clamped = if value.is_nan() { 0.0 } else { value.clamp(T::MIN.to_f64(), T::MAX.to_f64()) };
    // Adding 1.5 * 2^52 leaves the nearest integer in the low bits.
    (size_of::<T>() <= 4).then(|| T::from_bits((clamped + 6_755_399_441_055_744.0).to_bits()))
}

#[inline(always)]
fn float_distance<T: Sample>(a: T, b: T) -> f64 {
    (a.to_f64() - b.to_f64()).abs()
}

/// One sample of a type known only at run time, kept bit for bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AnySample {
    sample_type: SampleType,
    bits: u64,
}

impl AnySample {
    /// Wraps `value`.
    pub fn new<T: Sample>(value: T) -> Self {
        Self { sample_type: T::TYPE, bits: value.to_bits() }
    }

    /// The sample of `sample_type` nearest to `value`.
    pub fn nearest(sample_type: SampleType, value: f64) -> Self {
        with_sample_type!(sample_type, T => Self::new(<T as Sample>::from_f64(value)))
    }

    /// Its type.
    pub fn sample_type(self) -> SampleType {
        self.sample_type
    }

    /// The sample, if it is a `T`.
    pub fn get<T: Sample>(self) -> Option<T> {
        (self.sample_type == T::TYPE).then(|| T::from_bits(self.bits))
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        with_sample_type!(self.sample_type, T => Sample::to_f64(<T as Sample>::from_bits(self.bits)))
    }
}
