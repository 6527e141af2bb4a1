//! HDF5's types of number, whose bits may lie anywhere in their bytes.
//!
//! `hdf5-reader` keeps only a type's size, sign and byte order, so this reads the datatype message itself.

use crate::endian::Endian;
use spt_core::{AnySample, Sample, SampleType, with_sample_type};

/// A run of the bits of a stored number, counted from the least significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Bits {
    first: u32,
    count: u32,
}

impl Bits {
    fn of(self, stored: u128) -> u128 {
        stored >> self.first & self.all_set()
    }

    fn all_set(self) -> u128 {
        u128::MAX >> (128 - self.count)
    }

    fn fit(self, size: usize) -> bool {
        self.count > 0 && (self.first + self.count) as usize <= 8 * size
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Float {
    sign: u32,
    exponent: Bits,
    mantissa: Bits,
    bias: u32,
    /// Whether the mantissa's leading 1 is left out, as in IEEE 754 but not in the x87's 80 bits.
    implied: bool,
}

impl Float {
    const HALF: Self = Self::ieee(5, 10);
    const SINGLE: Self = Self::ieee(8, 23);
    const DOUBLE: Self = Self::ieee(11, 52);

    const fn ieee(exponent: u32, mantissa: u32) -> Self {
        Self {
            sign: exponent + mantissa,
            exponent: Bits { first: mantissa, count: exponent },
            mantissa: Bits { first: 0, count: mantissa },
            bias: (1 << (exponent - 1)) - 1,
            implied: true,
        }
    }

    /// Whether `wider` holds each of its values.
    fn fits(self, wider: Self) -> bool {
        let highest = |float: Self| float.exponent.all_set() as i64 - i64::from(float.bias);
        self.mantissa.count <= wider.mantissa.count
            && self.bias <= wider.bias
            && highest(self) <= highest(wider)
    }

    fn value(self, stored: u128) -> f64 {
        let fraction = Bits { first: 0, count: self.mantissa.count - u32::from(!self.implied) };
        let exponent = self.exponent.of(stored);
        let mantissa = self.mantissa.of(stored);
        let magnitude = if exponent == self.exponent.all_set() {
            if fraction.of(mantissa) == 0 { f64::INFINITY } else { f64::NAN }
        } else {
            let whole = mantissa | u128::from(self.implied && exponent > 0) << fraction.count;
            let power = exponent.max(1) as i64 - i64::from(self.bias) - i64::from(fraction.count);
            // In two halves, since the whole power of two may be beyond an `f64`.
            whole as f64 * power_of_two(power / 2) * power_of_two(power - power / 2)
        };
        if stored >> self.sign & 1 == 1 { -magnitude } else { magnitude }
    }
}

fn power_of_two(power: i64) -> f64 {
    f64::from_bits(((power.clamp(-1022, 1023) + 1023) as u64) << 52)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Integer { signed: bool, bits: Bits },
    Float(Float),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NumberType {
    /// Bytes in a stored number.
    pub size: usize,
    pub endian: Endian,
    /// What it is read as.
    pub sample_type: SampleType,
    kind: Kind,
}

impl NumberType {
    /// The type that a datatype `message` describes, or else what to call it. An enumeration, such as h5py's
    /// bool, is its number.
    pub fn parse(message: &[u8]) -> Result<Self, &'static str> {
        const MALFORMED: &str = "malformed";
        let (&[class, flags, sign, _, size @ ..], properties) =
            message.split_first_chunk::<8>().ok_or(MALFORMED)?;
        let size = u32::from_le_bytes(size) as usize;
        let number = |at: usize, len: usize| {
            properties.get(at..at + len).map(|bytes| Endian::Little.unsigned(bytes) as u32).ok_or(MALFORMED)
        };
        let kind = match class & 15 {
            class @ (0 | 4) => Kind::Integer {
                signed: class == 0 && flags & 8 != 0,
                bits: Bits { first: number(0, 2)?, count: number(2, 2)? },
            },
            1 if flags & 64 != 0 => return Err("VAX floating-point"),
            1 => Kind::Float(Float {
                sign: sign.into(),
                exponent: Bits { first: number(4, 1)?, count: number(5, 1)? },
                mantissa: Bits { first: number(6, 1)?, count: number(7, 1)? },
                bias: number(8, 4)?,
                implied: flags >> 4 & 3 == 2,
            }),
            8 if properties.first().is_some_and(|base| base & 15 == 0) => return Self::parse(properties),
            6 => return Err("compound"),
            7 => return Err("reference"),
            10 => return Err("array"),
            _ => return Err("opaque"),
        };
        let sample_type = match kind {
            Kind::Integer { .. } if size > 8 => return Err("more than 64-bit integer"),
            Kind::Integer { signed, bits } if bits.fit(size) => {
                let code = format!("{}{}", if signed { 'i' } else { 'u' }, size.next_power_of_two());
                crate::dtype::parse(&code).ok_or(MALFORMED)?.0
            }
            Kind::Integer { .. } => return Err(MALFORMED),
            Kind::Float(float) => {
                let fields = [Bits { first: float.sign, count: 1 }, float.exponent, float.mantissa];
                let usual =
                    size <= 16 && float.exponent.count <= 32 && (2..128).contains(&float.mantissa.count);
                match float {
                    _ if !usual || !fields.iter().all(|field| field.fit(size)) => return Err(MALFORMED),
                    Float::HALF if size == 2 => SampleType::F16,
                    _ if float.fits(Float::SINGLE) => SampleType::F32,
                    _ => SampleType::F64,
                }
            }
        };
        Ok(Self { size, endian: Endian::big_if(flags & 1 == 1), sample_type, kind })
    }

    /// The type of `sample_type` itself.
    pub fn plain(sample_type: SampleType, endian: Endian) -> Self {
        let size = sample_type.size();
        let kind = match sample_type {
            SampleType::F16 => Kind::Float(Float::HALF),
            SampleType::F32 => Kind::Float(Float::SINGLE),
            SampleType::F64 => Kind::Float(Float::DOUBLE),
            _ => Kind::Integer {
                signed: sample_type.name().starts_with('i'),
                bits: Bits { first: 0, count: 8 * size as u32 },
            },
        };
        Self { size, endian, sample_type, kind }
    }

    /// Whether its bytes are those of its sample type, but for their order.
    pub fn is_plain(self) -> bool {
        self == Self::plain(self.sample_type, self.endian)
    }

    /// Whether its sample type holds each of its values.
    pub fn is_exact(self) -> bool {
        !matches!(self.kind, Kind::Float(float) if !float.fits(Float::DOUBLE))
    }

    /// The bits of the sample that one `stored` number stands for.
    fn sample_bits(self, stored: &[u8]) -> u64 {
        let push = |number: u128, &byte: &u8| number << 8 | u128::from(byte);
        let stored = match self.endian {
            Endian::Big => stored.iter().fold(0, push),
            Endian::Little => stored.iter().rev().fold(0, push),
        };
        match (self.kind, self.sample_type) {
            (Kind::Integer { signed: false, bits }, _) => bits.of(stored) as u64,
            (Kind::Integer { bits, .. }, _) => {
                let spare = 64 - bits.count;
                (((bits.of(stored) as u64) << spare) as i64 >> spare) as u64
            }
            (_, SampleType::F16) => stored as u64,
            (Kind::Float(float), SampleType::F32) => (float.value(stored) as f32).to_bits().into(),
            (Kind::Float(float), _) => float.value(stored).to_bits(),
        }
    }

    pub fn sample(self, stored: &[u8]) -> AnySample {
        with_sample_type!(self.sample_type, T => AnySample::new(<T as Sample>::from_bits(self.sample_bits(stored))))
    }

    /// One `stored` number, if it is an integer.
    pub fn integer(self, stored: &[u8]) -> Option<i128> {
        match self.kind {
            Kind::Integer { signed: true, .. } => Some((self.sample_bits(stored) as i64).into()),
            Kind::Integer { .. } => Some(self.sample_bits(stored).into()),
            Kind::Float(_) => None,
        }
    }

    /// Turns `stored` numbers into samples in this machine's byte order.
    pub fn decode(self, mut stored: Vec<u8>) -> Vec<u8> {
        if self.is_plain() {
            self.endian.convert(&mut stored, self.size);
            return stored;
        }
        let size = self.sample_type.size();
        let mut samples = Vec::with_capacity(stored.len() / self.size * size);
        with_sample_type!(self.sample_type, T => for number in stored.chunks_exact(self.size) {
            samples.extend_from_slice(bytemuck::bytes_of(&<T as Sample>::from_bits(self.sample_bits(number))));
        });
        samples
    }
}
