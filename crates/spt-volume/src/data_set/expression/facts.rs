//! What follows for a computed field from its operands: its units, and how far it can be from the original's.

use super::kernels::{Binary, Unary};
use crate::data_set::alignment::Operand;

/// Bounds over all voxels. Either is infinite if it is not known.
#[derive(Clone, Copy)]
pub(super) struct Size {
    /// On the absolute value.
    pub magnitude: f64,
    /// On the distance from what exact arithmetic makes of the original data.
    pub error: f64,
}

const UNKNOWN: Size = Size { magnitude: f64::INFINITY, error: f64::INFINITY };

#[derive(Clone)]
pub(super) struct Facts {
    pub size: Size,
    /// Whether any operand has lost something. If none has, rounding does not count as an error.
    pub is_lossy: bool,
    /// Its value, if it has only one.
    constant: Option<f64>,
    /// Empty unless they are certain.
    pub units: String,
}

impl Facts {
    pub fn of_constant(value: f64) -> Self {
        // A missing voxel is exactly that.
        let magnitude = if value.is_nan() { 0.0 } else { value.abs() };
        Self {
            size: Size { magnitude, error: 0.0 },
            is_lossy: false,
            constant: Some(value),
            units: String::new(),
        }
    }

    pub fn of_operand(operand: &Operand) -> Self {
        let channel = &operand.source.info().channels[operand.channel];
        let error = channel.error_bound().unwrap_or(f64::INFINITY);
        let size = Size { magnitude: operand.magnitude + error, error };
        Self { size, is_lossy: error > 0.0, constant: None, units: channel.units.clone() }
    }

    /// Those of a field that is computed from this one, and then rounded.
    pub fn with(&self, Size { magnitude, error }: Size, units: String) -> Self {
        let error = error + 2.0 * f64::from(f32::EPSILON) * magnitude;
        // An unknown size times 0 is NaN.
        let size = if error.is_nan() { UNKNOWN } else { Size { magnitude, error } };
        Self { size, is_lossy: self.is_lossy, constant: None, units }
    }

    pub fn unary(&self, operation: Unary) -> Self {
        let Size { magnitude, error } = self.size;
        match operation {
            Unary::Negate | Unary::Abs => self.clone(),
            Unary::Sqrt => {
                self.with(Size { magnitude: magnitude.sqrt(), error: error.sqrt() }, String::new())
            }
            Unary::Sin | Unary::Cos | Unary::Tanh => self.with(Size { magnitude: 1.0, error }, String::new()),
            Unary::Exp | Unary::Log | Unary::Log10 | Unary::Sinh => self.with(UNKNOWN, String::new()),
        }
    }

    /// The units of a choice between the two, of which a constant takes on the other's.
    fn units_of_either(&self, other: &Self) -> String {
        match (self.constant, other.constant) {
            (Some(_), _) => other.units.clone(),
            (_, None) if self.units != other.units => String::new(),
            _ => self.units.clone(),
        }
    }

    fn size_of_either(&self, other: &Self) -> Size {
        let [a, b] = [self.size, other.size];
        Size { magnitude: a.magnitude.max(b.magnitude), error: a.error.max(b.error) }
    }

    pub fn binary(&self, operation: Binary, other: &Self) -> Self {
        let [a, b] = [self.size, other.size];
        let size = match (operation, other.constant) {
            (Binary::Add | Binary::Subtract, _) => {
                Size { magnitude: a.magnitude + b.magnitude, error: a.error + b.error }
            }
            (Binary::Multiply, _) => Size {
                magnitude: a.magnitude * b.magnitude,
                error: a.magnitude * b.error + b.magnitude * a.error + a.error * b.error,
            },
            (Binary::Divide, Some(divisor)) => {
                Size { magnitude: a.magnitude / divisor.abs(), error: a.error / divisor.abs() }
            }
            (Binary::Min | Binary::Max, _) => self.size_of_either(other),
            _ => UNKNOWN,
        };
        let units = match operation {
            Binary::Min | Binary::Max => self.units_of_either(other),
            // A constant that is added may turn kelvins into degrees Celsius.
            Binary::Add | Binary::Subtract if self.units == other.units => self.units.clone(),
            _ => String::new(),
        };
        Self { is_lossy: self.is_lossy || other.is_lossy, ..self.with(size, units) }
    }

    /// Those of a choice on this condition.
    pub fn select(&self, yes: &Self, no: &Self) -> Self {
        let size = if self.is_lossy { UNKNOWN } else { yes.size_of_either(no) };
        Self {
            is_lossy: self.is_lossy || yes.is_lossy || no.is_lossy,
            ..self.with(size, yes.units_of_either(no))
        }
    }

    /// A vector's length changes by no more than the length of its change.
    pub fn of_magnitude<'a>(components: impl Iterator<Item = &'a Self>) -> Self {
        components.fold(Self::of_constant(0.0), |so_far, next| {
            let [a, b] = [so_far.size, next.size];
            let size = Size { magnitude: a.magnitude.hypot(b.magnitude), error: a.error.hypot(b.error) };
            Self {
                is_lossy: so_far.is_lossy || next.is_lossy,
                ..so_far.with(size, so_far.units_of_either(next))
            }
        })
    }
}

/// The units of a derivative of values in `units` by a coordinate in `per`, or none if either is not known.
pub(super) fn units_per(units: &str, per: &str) -> String {
    match units.strip_prefix(per) {
        _ if units.is_empty() || per.is_empty() => String::new(),
        Some("") => "1".into(),
        Some(" s-1" | "/s" | " s**-1" | " s^-1") => "s-1".into(),
        _ if units.contains('/') => format!("{units}/{per}"),
        _ => format!("{units} {per}-1"),
    }
}
