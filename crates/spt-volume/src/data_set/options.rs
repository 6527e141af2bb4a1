//! What a data set is asked to be.

use super::expression::Expression;
use spt_formats::Xyz;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

/// Which variables make a volume, and what is computed from them. By default it is the input as it is.
///
/// The steps run in the order of the fields. Messages call each by its command-line flag.
///
/// ```
/// use spt_volume::{DataSet, ReadOptions, Volume};
///
/// let ramp = Volume::from_array(ndarray::Array4::from_shape_fn((1, 2, 2, 4), |(.., x)| (x * x) as f32))?;
/// let slope = ramp.reopened(&DataSet { derive: vec!["slope=ddx(data)".parse()?], ..Default::default() })?;
/// assert_eq!(slope.info().channels[0].name, "slope");
/// assert_eq!(slope.read::<f32>(&ReadOptions::default())?[[0, 0, 0, 2, 0]], 4.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DataSet {
    /// `--with`: other files or stores on the same grid. One step serves all steps.
    pub with: Vec<PathBuf>,
    /// `--var`: the variables or channels to keep. [`DataSet::ALL`] stands for those on the main grid.
    pub variables: Vec<String>,
    /// Whether each vector among them is replaced by its magnitude.
    pub magnitudes: bool,
    /// `--derive`: computed channels, each of which may use those before it. With no `variables`, only they are kept.
    pub derive: Vec<Derivation>,
    /// `--segments`: the channels that hold label IDs, by name or index.
    pub segments: Vec<String>,
    /// `--heights`: the true height of each sample, for columns to be interpolated to flat levels.
    pub heights: Option<Heights>,
    /// `--height-levels`: those levels. By default they span the heights, and are closest where the model's are.
    pub height_levels: Vec<f64>,
    /// `--resample`: an even, upright grid.
    pub resample: Option<Resample>,
}

impl DataSet {
    /// Among [`DataSet::variables`], all those on the main grid.
    pub const ALL: &str = "all";

    /// Whether it asks for no more than one variable as it is.
    pub fn is_plain(&self) -> bool {
        self.variables.len() <= 1 && *self == Self { variables: self.variables.clone(), ..Self::default() }
    }

    /// This, with what it leaves open taken from `other`.
    #[must_use]
    pub fn or(&self, other: &Self) -> Self {
        let chooser = if self.variables.is_empty() && self.derive.is_empty() { other } else { self };
        Self {
            with: if self.with.is_empty() { other } else { self }.with.clone(),
            variables: chooser.variables.clone(),
            magnitudes: self.magnitudes || other.magnitudes,
            derive: chooser.derive.clone(),
            segments: if self.segments.is_empty() { chooser } else { self }.segments.clone(),
            heights: self.heights.clone().or_else(|| other.heights.clone()),
            height_levels: if self.height_levels.is_empty() { other } else { self }.height_levels.clone(),
            resample: self.resample.or(other.resample),
        }
    }
}

/// A computed channel. It parses from `NAME=EXPRESSION` or `NAME[UNITS]=EXPRESSION`.
#[derive(Clone, Debug, PartialEq)]
pub struct Derivation {
    /// What the channel is called.
    pub name: String,
    /// By default those that follow from the expression, if any do.
    pub units: Option<String>,
    /// Its values.
    pub expression: Expression,
}

impl FromStr for Derivation {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is not NAME=EXPRESSION, such as speed=mag(U,V,W)");
        let (head, expression) = text.split_once('=').ok_or_else(malformed)?;
        let with_units = head.trim().strip_suffix(']').and_then(|head| head.split_once('['));
        let name = with_units.map_or(head, |(name, _)| name).trim();
        if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "_-. ".contains(c)) {
            return Err(malformed());
        }
        let units = with_units.map(|(_, units)| units.trim().into());
        Ok(Self { name: name.into(), units, expression: expression.parse()? })
    }
}

impl fmt::Display for Derivation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = self.units.as_ref().map(|units| format!("[{units}]")).unwrap_or_default();
        write!(f, "{}{units}={}", self.name, self.expression)
    }
}

/// Where the true heights come from. It parses from `auto` or an expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Heights {
    /// The file's own formula: CF's `formula_terms`, or the conventions of WRF, CAM or ROMS.
    Automatic,
    /// Heights, or pressures if it comes out in their units.
    Computed(Expression),
}

impl FromStr for Heights {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim() == "auto" { Ok(Self::Automatic) } else { text.parse().map(Self::Computed) }
    }
}

impl fmt::Display for Heights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Automatic => f.write_str("auto"),
            Self::Computed(expression) => expression.fmt(f),
        }
    }
}

/// The spacing of an even, upright grid. It parses from `auto` or `X,Y,Z`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resample {
    /// About the volume's own.
    Automatic,
    /// Along x, y and z, each in that axis's units.
    Spacing([f64; 3]),
}

impl FromStr for Resample {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim() == "auto" {
            return Ok(Self::Automatic);
        }
        let spacing = text.parse().ok().filter(|Xyz(spacing)| spacing.iter().all(|&step| step > 0.0));
        spacing
            .map(|Xyz(spacing)| Self::Spacing(spacing))
            .ok_or(format!("`{text}` is not auto, or three positive spacings X,Y,Z"))
    }
}

impl fmt::Display for Resample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Automatic => f.write_str("auto"),
            Self::Spacing([x, y, z]) => write!(f, "{x},{y},{z}"),
        }
    }
}
