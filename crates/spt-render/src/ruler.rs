//! Positions along a volume's axes, as people read and write them.

use crate::{Axis, RenderError};
use spt_core::units::{length_factor, metres_in, prefix_before, ratio};
use spt_core::{Coordinates, VolumeInfo};
use std::ops::Range;

/// The physical coordinates of one axis, which its ticks show and [`Plane::coordinate`](crate::Plane::coordinate) takes.
///
/// They are the file's own, before any stretch. An affine transform that only scales and shifts the axes is applied.
/// Under one that turns them, a coordinate is the distance from the first voxel.
///
/// ```
/// use spt_core::{Coordinates, SampleType, VolumeInfo};
/// use spt_render::{Axis, Ruler};
///
/// let mut info = VolumeInfo::new(1, [11, 4, 4], SampleType::F32);
/// info.axes[0].units = "m".into();
/// info.axes[0].coordinates = Coordinates::Even { origin: 0.0, step: 1000.0 };
/// let height = Ruler::new(&info, Axis::Z);
/// assert_eq!(height.parse("2.5km")?, 2500.0);
/// assert_eq!(height.voxels(2500.0, 5000.0)?, 3..6);
/// # Ok::<(), spt_render::RenderError>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Ruler<'a> {
    axis: &'a spt_core::Axis,
    letter: &'static str,
    len: usize,
    gain: f64,
    offset: f64,
    /// Whether anybody said where the samples lie.
    is_physical: bool,
}

impl<'a> Ruler<'a> {
    /// That of one `axis` of a volume.
    pub fn new(info: &'a VolumeInfo, axis: Axis) -> Self {
        let a = axis as usize;
        let own = &info.axes[2 - a];
        let column = info.affine.map(|row| row[a]);
        let length = column.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
        let is_upright = column[a].abs() >= length * (1.0 - 1e-9);
        let shift = if own.points_down { -info.affine[a][3] } else { info.affine[a][3] };
        let direction = (own.coordinates.at(info.shape[2 - a] - 1) - own.coordinates.at(0)).signum();
        let gain = if is_upright { column[a] } else { length * direction };
        Self {
            axis: own,
            letter: ["x", "y", "z"][a],
            len: info.shape[2 - a],
            gain,
            offset: if is_upright { shift } else { -gain * own.coordinates.at(0) },
            is_physical: own.coordinates != Coordinates::Index || info.affine != VolumeInfo::IDENTITY,
        }
    }

    /// The coordinate of the voxel at `index`.
    pub fn at(&self, index: usize) -> f64 {
        self.offset + self.gain * self.axis.coordinates.at(index)
    }

    /// The coordinates of the first voxel and the last.
    pub fn ends(&self) -> [f64; 2] {
        [self.at(0), self.at(self.len - 1)]
    }

    /// The file's name for the axis, or else its letter.
    pub fn name(&self) -> &'a str {
        if self.axis.name.is_empty() { self.letter } else { &self.axis.name }
    }

    /// The units as they are printed, which may be empty.
    pub fn units(&self) -> &'a str {
        let units = &self.axis.units[..];
        let compass = units
            .to_lowercase()
            .strip_prefix("degree")
            .map(|rest| rest.trim_start_matches('s').trim_start_matches(['_', ' ']).chars().next());
        let symbol = |&(metres, _): &(f64, &str)| metres_in(units) == Some(metres) && units != "gpm";
        match compass {
            _ if !self.is_physical => "voxels",
            Some(Some('e')) => "°E",
            Some(Some('n')) => "°N",
            Some(None) => "°",
            _ => LENGTH_SYMBOLS.into_iter().find(symbol).map_or(units, |(_, symbol)| symbol),
        }
    }

    /// The coordinate that `text` stands for, such as `5km`, `850hPa` or `30deg`. A bare number is in the axis's units.
    ///
    /// # Errors
    /// [`RenderError::Scene`] if it is no number, or its units do not measure what the axis does.
    pub fn parse(&self, text: &str) -> Result<f64, RenderError> {
        let refusal = |why: String| RenderError::Scene(format!("`{text}` {why}"));
        let (number, units) =
            Self::split(text).ok_or_else(|| refusal("is not a position such as 5km".into()))?;
        let own = &self.axis.units[..];
        let factor = match units {
            "" => Some(1.0),
            _ if !self.is_physical || own.is_empty() => {
                let why =
                    format!("has units, and {} has none; --spacing and --units can give them", self.letter);
                return Err(refusal(why));
            }
            _ if units == own || units == self.units() || (is_degrees(units) && is_degrees(own)) => Some(1.0),
            _ => length_factor(units, own).or_else(|| Some(ratio(pascals_in(units)?, pascals_in(own)?))),
        };
        factor
            .map(|factor| number * factor)
            .ok_or_else(|| refusal(format!("is no position along {}, which is in {own}", self.letter)))
    }

    /// The finite number that `text` starts with, and the units after it.
    pub fn split(text: &str) -> Option<(f64, &str)> {
        let text = text.trim();
        (1..=text.len().min(64)).rev().find_map(|end| {
            let (number, units) = text.split_at_checked(end)?;
            Some((number.parse().ok().filter(|number: &f64| number.is_finite())?, units.trim()))
        })
    }

    /// The voxels whose coordinates lie between two, in either order, or at one of them.
    ///
    /// # Errors
    /// [`RenderError::Scene`] if there are none.
    pub fn voxels(&self, from: f64, to: f64) -> Result<Range<usize>, RenderError> {
        let [first, last] = self.ends();
        // Coordinates that were kept as `f32` are not quite round.
        let slack = 1e-6 * first.abs().max(last.abs()).min(1e3 * (last - first).abs() / self.len as f64);
        let is_inside =
            |index: &usize| (from.min(to) - slack..=from.max(to) + slack).contains(&self.at(*index));
        match (0..self.len).find(is_inside).zip((0..self.len).rfind(is_inside)) {
            Some((start, end)) => Ok(start..end + 1),
            None => Err(RenderError::Scene(format!(
                "no voxel lies between {from} and {to} along {}, which runs from {first} to {last} {}",
                self.letter,
                self.units()
            ))),
        }
    }
}

const LENGTH_SYMBOLS: [(f64, &str); 7] =
    [(1e3, "km"), (1.0, "m"), (1e-2, "cm"), (1e-3, "mm"), (1e-6, "µm"), (1e-9, "nm"), (1e-10, "Å")];

fn is_degrees(units: &str) -> bool {
    units == "°" || units.to_lowercase().starts_with("deg")
}

fn pascals_in(units: &str) -> Option<f64> {
    prefix_before(units, &["Pa", "pascal"]).or_else(|| Some(1e5 * prefix_before(units, &["bar", "b"])?))
}
