//! `--time`, `--region` and `--channels`.

use crate::failure::Failure;
use spt_volume::core::VolumeInfo;
use spt_volume::{ErrorKind, Region, Selection};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::str::FromStr;

/// An index or a half-open slice, as NumPy writes them. Negative numbers count from the end.
#[derive(Clone, Copy, Debug)]
pub enum Slice {
    One(i64),
    Range(Option<i64>, Option<i64>),
}

impl FromStr for Slice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let index = |part: &str| {
            part.trim()
                .parse()
                .map_err(|_| format!("`{text}` is not an index or a slice such as 3, 0:10 or 5:"))
        };
        let end = |part: &str| (!part.trim().is_empty()).then(|| index(part)).transpose();
        match text.split_once(':') {
            Some((start, stop)) => Ok(Self::Range(end(start)?, end(stop)?)),
            None => index(text).map(Self::One),
        }
    }
}

impl Slice {
    /// The indices along an axis of `len`. Unlike NumPy, this refuses what is empty or out of range.
    pub fn resolve(self, len: usize, axis: &str) -> Result<Range<usize>, Failure> {
        let from_end = |index: i64| if index < 0 { index + len as i64 } else { index };
        let (start, end) = match self {
            Self::One(index) => (from_end(index), from_end(index).saturating_add(1)),
            Self::Range(start, end) => (start.map_or(0, from_end), end.map_or(len as i64, from_end)),
        };
        match 0 <= start && start < end && end <= len as i64 {
            true => Ok(start as usize..end as usize),
            false => Err(Failure::Failed(
                ErrorKind::OutOfRange,
                format!("{axis} {start}:{end} is empty or outside the volume's 0:{len}"),
            )),
        }
    }
}

/// A [`Slice`], and the stride after a second colon.
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    pub slice: Slice,
    pub stride: NonZeroUsize,
}

impl FromStr for Strided {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (slice, stride) =
            text.rsplit_once(':').filter(|(slice, _)| slice.contains(':')).unwrap_or((text, ""));
        let stride = match stride.trim() {
            "" => NonZeroUsize::MIN,
            number => number.parse().map_err(|_| format!("the stride in `{text}` is not 1 or more"))?,
        };
        Ok(Self { slice: slice.parse()?, stride })
    }
}

fn parse_region(text: &str) -> Result<[Slice; 3], String> {
    let slices: Vec<Slice> = text.split(',').map(str::parse).collect::<Result<_, _>>()?;
    slices.try_into().map_err(|_| format!("`{text}` is not three slices, Z0:Z1,Y0:Y1,X0:X1"))
}

fn resolve_region([z, y, x]: [Slice; 3], info: &VolumeInfo, flag: &str) -> Result<Region, Failure> {
    let along = |slice: Slice, axis: usize| {
        slice.resolve(info.shape[axis], &format!("{flag} {}", ["z", "y", "x"][axis]))
    };
    Ok(Region::new(along(z, 0)?, along(y, 1)?, along(x, 2)?))
}

#[derive(clap::Args)]
pub struct SelectionArguments {
    /// The step, or the half-open range of steps [default: all]
    #[arg(long, value_name = "T|A:B", allow_hyphen_values = true)]
    time: Option<Slice>,
    /// The voxels, as half-open ranges of indices [default: all]
    #[arg(long, value_name = "Z0:Z1,Y0:Y1,X0:X1", value_parser = parse_region, allow_hyphen_values = true)]
    region: Option<[Slice; 3]>,
    /// The channels, by name or counted from 0 [default: all]
    #[arg(long, value_name = "C,...", value_delimiter = ',')]
    channels: Option<Vec<String>>,
}

impl SelectionArguments {
    pub fn resolve(&self, info: &VolumeInfo) -> Result<Selection, Failure> {
        // An index that is out of range is refused with the rest of the selection.
        let index = |name: &String| info.channel_index(name).or_else(|error| name.parse().or(Err(error)));
        Ok(Selection {
            steps: self.time.map(|time| time.resolve(info.steps, "--time")).transpose()?,
            region: self.region.map(|slices| resolve_region(slices, info, "--region")).transpose()?,
            channels: self.channels.as_ref().map(|names| names.iter().map(index).collect()).transpose()?,
        })
    }
}
