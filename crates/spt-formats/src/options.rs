//! What a caller can say about an input that its files do not say, or say wrongly.

use spt_core::SampleType;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

/// How to read an input. Messages call each field by its command-line flag.
#[derive(Clone, Debug, PartialEq)]
pub struct InputOptions {
    /// `--var`: the variable, data set or image to read, if there are several.
    pub variable: Option<String>,
    /// `--axes`: the axes of one file.
    pub axes: Option<AxisOrder>,
    /// `--raw`: the layout of files that have no header.
    pub raw: Option<RawLayout>,
    /// `--spacing`: the distance between samples.
    pub spacing: Option<Xyz>,
    /// `--origin`: the world position of the first sample.
    pub origin: Option<Xyz>,
    /// `--coords`: the position of every sample along some axes, or the time of every step.
    pub coordinates: Vec<AxisCoordinates>,
    /// `--affine`: the transform from coordinates to the world.
    pub affine: Option<Affine>,
    /// `--units`: the units of x, y and z.
    pub units: Option<String>,
    /// `--time-step`: the time between steps.
    pub time_step: Option<f64>,
    /// `--time-units`: plain units, or CF units such as `days since 2000-01-01`.
    pub time_units: Option<String>,
    /// `--value-units`: the units of the values.
    pub value_units: Option<String>,
    /// `--fill`: the stored value that means "missing".
    pub fill: Option<f64>,
    /// `--colour`: whether the channels are red, green, blue and perhaps alpha, or separate fields.
    pub colour: Option<bool>,
    /// `--by-number`: places the files of a series by the number in their names, so that gaps stay gaps.
    pub by_number: bool,
    /// Reads local files through memory maps. That is much faster for boxes that take few bytes of each row of an
    /// uncompressed file. The pages of a map count against no budget.
    pub map: Option<spt_io::MayMap>,
    /// The most bytes that the reader may hold; by default 1 GiB.
    pub memory: u64,
    /// Where decoded data goes if it must be read again and does not fit in memory.
    pub scratch: PathBuf,
}

impl InputOptions {
    /// As [`InputOptions::variable`], the first that lies on the file's [main grid](crate::VariableSummary::main).
    pub const MAIN_VARIABLE: &str = "*";
}

impl Default for InputOptions {
    fn default() -> Self {
        Self {
            variable: None,
            axes: None,
            raw: None,
            spacing: None,
            origin: None,
            coordinates: Vec::new(),
            affine: None,
            units: None,
            time_step: None,
            time_units: None,
            value_units: None,
            fill: None,
            colour: None,
            by_number: false,
            map: None,
            memory: 1 << 30,
            scratch: std::env::temp_dir(),
        }
    }
}

/// What an axis of a file stands for. It prints as its letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Role {
    Time,
    Channel,
    Z,
    Y,
    X,
}

impl Role {
    pub(crate) const ALL: [Self; 5] = [Self::Time, Self::Channel, Self::Z, Self::Y, Self::X];
    pub(crate) const SPACE: [Self; 3] = [Self::Z, Self::Y, Self::X];

    fn letter(self) -> char {
        ['t', 'c', 'z', 'y', 'x'][self as usize]
    }

    pub(crate) fn from_letter(letter: char) -> Option<Self> {
        Self::ALL.into_iter().find(|role| role.letter() == letter.to_ascii_lowercase())
    }

    /// Its place among z, y and x.
    pub(crate) fn space_axis(self) -> Option<usize> {
        Self::SPACE.iter().position(|&role| role == self)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.letter())
    }
}

/// The axes of a file, slowest first, written as `tzyx` or `zcyx`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AxisOrder(pub(crate) Vec<Role>);

impl FromStr for AxisOrder {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let roles: Option<Vec<Role>> = text.chars().map(Role::from_letter).collect();
        let distinct = |roles: &Vec<Role>| (0..roles.len()).all(|i| !roles[..i].contains(&roles[i]));
        roles.filter(|roles| !roles.is_empty() && distinct(roles)).map(Self).ok_or_else(|| {
            format!("`{text}` is not a list of the letters t, z, y, x and c, each at most once")
        })
    }
}

impl fmt::Display for AxisOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|role| role.fmt(f))
    }
}

/// The layout of a file with no header, written as `XxYxZ[xT]:TYPE[:be][:skip=BYTES]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawLayout {
    /// The length of each axis, fastest first.
    pub sizes: Vec<usize>,
    /// The type of the samples.
    pub sample_type: SampleType,
    /// Whether the most significant byte comes first.
    pub big_endian: bool,
    /// Bytes before the first sample.
    pub skip: u64,
}

impl FromStr for RawLayout {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is not like 128x128x41:f32 or 64x64x64x10:u16:be:skip=512");
        let lower = text.to_lowercase();
        let mut parts = lower.split(':').map(str::trim);
        let (sizes, sample_type) = parts.next().zip(parts.next()).ok_or_else(malformed)?;
        let sizes: Option<Vec<usize>> = sizes.split(['x', '×']).map(|n| n.trim().parse().ok()).collect();
        let sizes = sizes.filter(|s| (2..=5).contains(&s.len()) && !s.contains(&0)).ok_or_else(malformed)?;
        let mut layout = Self { sizes, sample_type: sample_type.parse()?, big_endian: false, skip: 0 };
        for part in parts {
            match part.split_once('=') {
                None if part == "be" || part == "le" => layout.big_endian = part == "be",
                Some(("skip", bytes)) => layout.skip = bytes.parse().map_err(|_| malformed())?,
                _ => return Err(malformed()),
            }
        }
        Ok(layout)
    }
}

/// Finite numbers with commas or white space between them, or `@FILE` for a file of those.
#[derive(Clone, Debug, PartialEq)]
pub struct NumberList(pub Vec<f64>);

impl NumberList {
    fn exactly<const N: usize>(text: &str, meaning: &str) -> Result<[f64; N], String> {
        text.parse::<Self>()?.0.try_into().map_err(|_| format!("`{text}` is not {N} numbers: {meaning}"))
    }
}

impl FromStr for NumberList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let list = match text.strip_prefix('@') {
            Some(path) => std::fs::read_to_string(path).map_err(|error| format!("{path}: {error}"))?,
            None => text.to_owned(),
        };
        let words = crate::text::without_bom(&list).split(|c: char| c == ',' || c.is_whitespace());
        let number = |word: &str| {
            word.parse()
                .ok()
                .filter(|n: &f64| n.is_finite())
                .ok_or(format!("`{word}` is not a finite number"))
        };
        words.filter(|word| !word.is_empty()).map(number).collect::<Result<_, _>>().map(Self)
    }
}

/// A number for each of x, y and z, written as `X,Y,Z`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Xyz(pub [f64; 3]);

impl FromStr for Xyz {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        NumberList::exactly(text, "X,Y,Z").map(Self)
    }
}

/// The three rows of a transform from `(x, y, z, 1)` to the world, written as 12 numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine(pub [[f64; 4]; 3]);

impl FromStr for Affine {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers: [f64; 12] = NumberList::exactly(text, "three rows of four")?;
        Ok(Self(bytemuck::cast(numbers)))
    }
}

/// The positions along one axis, written as `z=0,10,25` or `t=@times.txt`.
#[derive(Clone, Debug, PartialEq)]
pub struct AxisCoordinates {
    /// The axis.
    pub role: Role,
    /// One position for each sample.
    pub positions: NumberList,
}

impl FromStr for AxisCoordinates {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("`{text}` is not like z=0,10,25 or t=@times.txt");
        let (axis, positions) = text.split_once('=').ok_or_else(malformed)?;
        let role = axis.parse().ok().and_then(Role::from_letter).filter(|&role| role != Role::Channel);
        Ok(Self { role: role.ok_or_else(malformed)?, positions: positions.parse()? })
    }
}
