//! What a volume is, apart from its voxels.
//!
//! Stores keep these types as JSON, so their field names are part of the file formats.

use crate::{Channel, ReadError, Region, SampleType};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

/// The attribute that says on which side of a picture a slice's first row belongs.
const FIRST_ROW: &str = "first_row";
/// The attribute that says that the channels are separate variables.
const VARIABLES: &str = "channels_are_variables";

/// Where the samples of one axis lie.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Coordinates {
    /// Nobody said, so sample `i` is taken to lie at `i`.
    #[default]
    Index,
    /// Sample `i` lies at `origin + i * step`.
    Even {
        /// The position of the first sample.
        origin: f64,
        /// The distance to the next, negative on a descending axis.
        step: f64,
    },
    /// One position for each sample. In space they strictly ascend or strictly descend.
    Listed(Vec<f64>),
}

impl Coordinates {
    /// The position of sample `index`.
    pub fn at(&self, index: usize) -> f64 {
        match self {
            Self::Index => index as f64,
            Self::Even { origin, step } => origin + index as f64 * step,
            Self::Listed(positions) => positions[index],
        }
    }

    /// The signed distance between samples, if it is known and even.
    ///
    /// A list counts as even if no position is further from a straight line than 0.1% of a step, which
    /// allows for coordinates that were kept as `f32`.
    pub fn spacing(&self) -> Option<f64> {
        match self {
            Self::Index => None,
            Self::Even { step, .. } => Some(*step),
            Self::Listed(positions) => {
                let [first, .., last] = positions[..] else { return None };
                let step = (last - first) / (positions.len() - 1) as f64;
                let on_line =
                    |(i, p): (usize, &f64)| (first + i as f64 * step - p).abs() <= step.abs() * 1e-3;
                positions.iter().enumerate().all(on_line).then_some(step)
            }
        }
    }

    /// The coordinates of the samples in `range`, which keep their positions.
    #[must_use]
    pub fn slice(&self, range: Range<usize>) -> Self {
        match self {
            Self::Index if range.start == 0 => Self::Index,
            Self::Index => Self::Even { origin: range.start as f64, step: 1.0 },
            Self::Even { step, .. } => Self::Even { origin: self.at(range.start), step: *step },
            Self::Listed(positions) => Self::Listed(positions[range].to_vec()),
        }
    }

    fn check(&self, len: usize, ordered: bool) -> Result<(), String> {
        match self {
            Self::Index => Ok(()),
            Self::Even { origin, step } if !(origin + step).is_finite() || (ordered && *step == 0.0) => {
                Err(format!("starts at {origin} with a spacing of {step}"))
            }
            Self::Even { .. } => Ok(()),
            Self::Listed(list) if list.len() != len => {
                Err(format!("has {} coordinates for {len} samples", list.len()))
            }
            Self::Listed(list) if list.iter().any(|p| !p.is_finite()) => {
                Err("has a coordinate that is not finite".into())
            }
            Self::Listed(list) => {
                let monotone = list.is_sorted_by(|a, b| a < b) || list.is_sorted_by(|a, b| a > b);
                if ordered && !monotone { Err("has coordinates out of order".into()) } else { Ok(()) }
            }
        }
    }
}

/// One axis of space.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Axis {
    /// Its name in the input, or empty.
    pub name: String,
    /// The units of its coordinates, or empty.
    pub units: String,
    /// Where its samples lie.
    pub coordinates: Coordinates,
    /// Whether larger coordinates are lower, as with depth and pressure. They are negated in the world.
    pub points_down: bool,
}

/// The axis of time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimeAxis {
    /// Plain units such as `s`, CF units such as `hours since 1970-01-01`, or empty.
    pub units: String,
    /// The CF calendar, or empty.
    pub calendar: String,
    /// The time stamp of each step.
    pub coordinates: Coordinates,
}

/// How the channels of a volume belong together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ChannelKind {
    /// Each is a field of its own.
    #[default]
    Fields,
    /// They are red, green, blue and perhaps alpha.
    Colour,
}

/// The shape, type and geometry of a (t, z, y, x) volume with one or more channels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct VolumeInfo {
    /// The number of time steps.
    pub steps: usize,
    /// Samples along z, y and x.
    pub shape: [usize; 3],
    /// The stored type of every channel, or where they differ the [common](SampleType::common) one, which is at least as
    /// wide as any. [`VolumeInfo::sample_type_of`] gives a channel's own.
    pub sample_type: SampleType,
    /// At least one channel.
    pub channels: Vec<Channel>,
    /// Whether the channels are fields or colour.
    pub channel_kind: ChannelKind,
    /// Time stamps.
    pub time: TimeAxis,
    /// The z, y and x axes.
    pub axes: [Axis; 3],
    /// Rows of the transform from `(x, y, z, 1)` coordinates to world x, y and z.
    pub affine: [[f64; 4]; 3],
    /// Anything else that the input says of itself.
    pub attributes: BTreeMap<String, String>,
}

impl VolumeInfo {
    /// The transform that changes nothing.
    pub const IDENTITY: [[f64; 4]; 3] = [[1., 0., 0., 0.], [0., 1., 0., 0.], [0., 0., 1., 0.]];
    /// The most samples along one axis. Every index up to it is exact as an `f32`.
    pub const MAX_AXIS: usize = 1 << 24;
    /// The most voxels in one step.
    pub const MAX_VOXELS: u64 = 1 << 50;
    /// The most steps.
    pub const MAX_STEPS: usize = 1 << 24;
    /// The most channels.
    pub const MAX_CHANNELS: usize = 1 << 12;

    /// A bare array with one channel.
    pub fn new(steps: usize, shape: [usize; 3], sample_type: SampleType) -> Self {
        Self {
            steps,
            shape,
            sample_type,
            channels: vec![Channel::default()],
            channel_kind: ChannelKind::Fields,
            time: TimeAxis::default(),
            axes: Default::default(),
            affine: Self::IDENTITY,
            attributes: BTreeMap::new(),
        }
    }

    /// Whether its slices are pictures, which are shown with their first row on top and are not mirrored.
    pub fn has_first_row_on_top(&self) -> bool {
        self.attributes.get(FIRST_ROW).is_some_and(|side| side == "top")
    }

    /// Says that its slices are pictures. This is an attribute, so that exports which keep those keep it too.
    pub fn put_first_row_on_top(&mut self) {
        self.attributes.insert(FIRST_ROW.into(), "top".into());
    }

    /// Whether its channels are variables of their own, and not the parts of one array.
    pub fn has_separate_variables(&self) -> bool {
        self.has_mixed_types() || self.attributes.contains_key(VARIABLES)
    }

    /// Says that its channels are variables of their own, which NetCDF and VTK then keep apart.
    pub fn separate_variables(&mut self) {
        self.attributes.insert(VARIABLES.into(), "yes".into());
    }

    /// Every voxel of a step.
    pub fn region(&self) -> Region {
        Region::whole(self.shape)
    }

    /// The stored type of one `channel`.
    pub fn sample_type_of(&self, channel: usize) -> SampleType {
        self.channels[channel].sample_type.unwrap_or(self.sample_type)
    }

    /// The stored type of each channel.
    pub fn sample_types(&self) -> impl Iterator<Item = SampleType> + Clone {
        self.channels.iter().map(|channel| channel.sample_type.unwrap_or(self.sample_type))
    }

    /// Whether its channels differ in type.
    pub fn has_mixed_types(&self) -> bool {
        self.sample_types().any(|own| own != self.sample_type)
    }

    /// Replaces the channels with these, each of its own type.
    pub fn set_channels(&mut self, channels: impl IntoIterator<Item = (Channel, SampleType)>) {
        let (mut channels, types): (Vec<Channel>, Vec<SampleType>) = channels.into_iter().unzip();
        self.sample_type = SampleType::common(types.iter().copied());
        let is_mixed = types.iter().any(|&own| own != self.sample_type);
        for (channel, own) in channels.iter_mut().zip(types) {
            channel.sample_type = is_mixed.then_some(own);
        }
        self.channels = channels;
    }

    /// The channel that `wanted` is the name of, or else the index of.
    ///
    /// # Errors
    /// [`ReadError::Request`], which lists the channels.
    pub fn channel_index(&self, wanted: &str) -> Result<usize, ReadError> {
        let wanted = wanted.trim();
        let by_name = self.channels.iter().position(|channel| !wanted.is_empty() && channel.name == wanted);
        let by_index = || wanted.parse().ok().filter(|&index| index < self.channels.len());
        by_name.or_else(by_index).ok_or_else(|| {
            let choice = |(index, channel): (usize, &Channel)| match channel.name.as_str() {
                "" => index.to_string(),
                name => format!("{index} ({name})"),
            };
            let choices: Vec<String> = self.channels.iter().enumerate().map(choice).collect();
            ReadError::Request(format!(
                "there is no channel `{wanted}`; the channels are {}",
                choices.join(", ")
            ))
        })
    }

    /// What messages call a `channel`: its name, or else its number.
    pub fn channel_label(&self, channel: usize) -> String {
        match self.channels[channel].name.as_str() {
            "" => format!("channel {channel}"),
            name => name.into(),
        }
    }

    /// Bytes in one channel of one step, at the most.
    pub fn step_bytes(&self) -> u64 {
        self.region().len() as u64 * self.sample_type.size() as u64
    }

    /// Bytes in all channels of all steps.
    pub fn total_bytes(&self) -> u64 {
        let voxel_bytes: usize = self.sample_types().map(SampleType::size).sum();
        (self.region().len() as u64).saturating_mul(self.steps as u64 * voxel_bytes as u64)
    }

    /// The world position (x, y, z) of the voxel at `index` (z, y, x).
    pub fn world_position(&self, index: [usize; 3]) -> [f64; 3] {
        let [z, y, x] = std::array::from_fn(|a| {
            let position = self.axes[a].coordinates.at(index[a]);
            if self.axes[a].points_down { -position } else { position }
        });
        self.affine.map(|row| row[0] * x + row[1] * y + row[2] * z + row[3])
    }

    /// The lowest and highest corner (x, y, z) of the world box around the samples.
    pub fn world_bounds(&self) -> [[f64; 3]; 2] {
        let corners = Region::whole([2; 3]).indices();
        let positions =
            corners.map(|c| self.world_position(std::array::from_fn(|a| c[a] * (self.shape[a] - 1))));
        positions.fold([[f64::INFINITY; 3], [f64::NEG_INFINITY; 3]], |[low, high], p| {
            [std::array::from_fn(|a| low[a].min(p[a])), std::array::from_fn(|a| high[a].max(p[a]))]
        })
    }

    /// The signed world distance between samples along `axis` (0 is z), if it is known and even.
    pub fn spacing(&self, axis: usize) -> Option<f64> {
        let scale = self.affine.iter().map(|row| row[2 - axis].powi(2)).sum::<f64>().sqrt();
        match &self.axes[axis].coordinates {
            Coordinates::Index if self.affine != Self::IDENTITY => Some(scale),
            coordinates => Some(coordinates.spacing()? * scale),
        }
    }

    /// The description of a part of this volume, which keeps its world position and times.
    #[must_use]
    pub fn crop(&self, steps: Range<usize>, region: Region) -> Self {
        let mut part = Self { steps: steps.len(), shape: region.shape(), ..self.clone() };
        part.time.coordinates = self.time.coordinates.slice(steps);
        for (a, axis) in part.axes.iter_mut().enumerate() {
            axis.coordinates = axis.coordinates.slice(region.range(a));
        }
        part
    }

    /// Checks that the description is consistent and within the limits.
    ///
    /// # Errors
    /// A sentence that says what is wrong.
    pub fn validate(&self) -> Result<(), String> {
        let voxels = self.shape.iter().fold(1u64, |n, &len| n.saturating_mul(len as u64));
        if voxels == 0 || voxels > Self::MAX_VOXELS || self.shape.iter().any(|&n| n > Self::MAX_AXIS) {
            let [z, y, x] = self.shape;
            return Err(format!(
                "a grid of {x} x {y} x {z} is outside the limits of 1 to 2^24 samples an axis and 2^50 in all"
            ));
        }
        if self.steps > Self::MAX_STEPS {
            return Err(format!("{} steps are more than the limit of {}", self.steps, Self::MAX_STEPS));
        }
        let channels = self.channels.len();
        let allowed = if self.channel_kind == ChannelKind::Colour { 3..=4 } else { 1..=Self::MAX_CHANNELS };
        if !allowed.contains(&channels) {
            return Err(format!("{channels} channels are not from {} to {}", allowed.start(), allowed.end()));
        }
        if SampleType::common(self.sample_types()) != self.sample_type {
            return Err(format!("{} is not the common type of its channels", self.sample_type));
        }
        for (channel, sample_type) in self.channels.iter().zip(self.sample_types()) {
            let Channel { scale, offset, fill, max_error, colour, window, .. } = channel;
            if !(scale + offset).is_finite() || *scale == 0.0 {
                return Err(format!("a scale of {scale} with an offset of {offset} gives no usable values"));
            }
            if fill.is_some_and(|fill| fill.sample_type() != sample_type) {
                return Err(format!("the fill value is not a {sample_type}"));
            }
            let shown = window.iter().flatten().copied().chain(colour.iter().flatten().map(|&c| c.into()));
            if *max_error < 0.0 || shown.chain([*max_error]).any(|v| !v.is_finite()) {
                return Err("a channel's error bound, colour or window is not a usable number".into());
            }
        }
        let [a, b, c] = self.affine;
        let determinant: f64 =
            (0..3).map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3])).sum();
        if determinant == 0.0 || self.affine.as_flattened().iter().any(|v| !v.is_finite()) {
            return Err("the affine transform cannot be inverted".into());
        }
        self.time.coordinates.check(self.steps, false).map_err(|why| format!("the time axis {why}"))?;
        self.axes.iter().zip(self.shape).zip(["z", "y", "x"]).try_for_each(|((axis, len), name)| {
            axis.coordinates.check(len, true).map_err(|why| format!("the {name} axis {why}"))
        })
    }

    /// Checks that the volume has this step, channel and region.
    ///
    /// # Errors
    /// [`ReadError::Request`], which says what it does have.
    pub fn check_request(&self, step: usize, channel: usize, region: Region) -> Result<(), ReadError> {
        let whole = self.region();
        let complaint = if step >= self.steps {
            format!("step {step} is outside the volume's steps 0:{}", self.steps)
        } else if channel >= self.channels.len() {
            format!("channel {channel} is outside the volume's channels 0:{}", self.channels.len())
        } else if region.is_empty() || !whole.contains(&region) {
            format!("region {region} is empty or outside the volume's {whole}")
        } else {
            return Ok(());
        };
        Err(ReadError::Request(complaint))
    }
}
