//! Limits on errors, as users give them.

use crate::ValueRange;
use std::str::FromStr;

/// A limit on an error. It parses from text such as `0.05` or `1%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// In physical units.
    Absolute(f64),
    /// In hundredths of a channel's value range.
    Percent(f64),
}

impl Bound {
    /// The limit in physical units, for a channel whose values span `range`.
    pub fn resolve(self, range: Option<ValueRange>) -> f64 {
        match self {
            Self::Absolute(error) => error,
            Self::Percent(percent) => range.map_or(0.0, |range| range.radius() * (percent / 50.0)),
        }
    }

    /// Whether it is a percentage, which cannot be resolved without a range.
    pub fn is_relative(self) -> bool {
        matches!(self, Self::Percent(_))
    }
}

impl FromStr for Bound {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let percent = text.trim().strip_suffix('%');
        let number = percent.unwrap_or(text).trim().parse().ok().filter(|n: &f64| n.is_finite() && *n >= 0.0);
        let number = number.ok_or_else(|| format!("`{text}` is not an error such as 0.05 or 1%"))?;
        Ok(if percent.is_some() { Self::Percent(number) } else { Self::Absolute(number) })
    }
}
