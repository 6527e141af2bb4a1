//! Limits on errors, as users give them.

use crate::{ValueRange, VolumeInfo};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// A limit on an error. It parses from text such as `0.05` or `1%`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bound {
    /// In physical units.
    Absolute(f64),
    /// In hundredths of a channel's value range.
    Percent(f64),
    /// This multiple of the standard deviation of a channel's noise, which is measured from a sample of its slices.
    Noise(f64),
}

impl Bound {
    /// The limit in physical units, for a channel whose values span `range`. It is 0 for [`Bound::Noise`].
    pub fn resolve(self, range: Option<ValueRange>) -> f64 {
        match self {
            Self::Absolute(error) => error,
            Self::Percent(percent) => range.map_or(0.0, |range| range.radius() * (percent / 50.0)),
            Self::Noise(_) => 0.0,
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

/// A limit on the error of each channel. It parses from text such as `1%`, `T=0.05,cloud=1%` or `1%,T=0.05`.
/// A bound may also be `noise:K`, which is [`Bound::Noise`], or `noise` for half of it.
///
/// ```
/// use spt_core::{Bound, Bounds, SampleType, VolumeInfo};
///
/// let mut info = VolumeInfo::new(1, [8; 3], SampleType::F32);
/// info.channels.resize(2, Default::default());
/// info.channels[1].name = "cloud".into();
/// let bounds: Bounds = "cloud=1%".parse()?;
/// assert_eq!(bounds.of_channels(&info)?, [Bound::Absolute(0.0), Bound::Percent(1.0)]);
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bounds {
    /// For the channels that are not named, but for segments. Without it they are lossless.
    pub general: Option<Bound>,
    /// Each with the name or the index of its channel.
    pub named: Vec<(String, Bound)>,
}

impl Bounds {
    /// Whether nothing is asked for.
    pub fn is_empty(&self) -> bool {
        self.general.is_none() && self.named.is_empty()
    }

    /// Whether any is a percentage.
    pub fn is_relative(&self) -> bool {
        self.general.iter().chain(self.named.iter().map(|(_, bound)| bound)).any(|bound| bound.is_relative())
    }

    /// Whether any is a multiple of the noise.
    pub fn has_noise(&self) -> bool {
        self.general
            .iter()
            .chain(self.named.iter().map(|(_, bound)| bound))
            .any(|bound| matches!(bound, Bound::Noise(_)))
    }

    /// For each channel, the bound that names it.
    fn named_for(&self, info: &VolumeInfo) -> Result<Vec<Option<Bound>>, String> {
        let mut own = vec![None; info.channels.len()];
        for (name, bound) in &self.named {
            let index = info.channel_index(name).map_err(|error| format!("--max-error: {error}"))?;
            if info.channels[index].is_segments() && *bound != Bound::Absolute(0.0) {
                return Err(format!("--max-error: `{name}` holds segments, which are always lossless"));
            }
            if own[index].replace(*bound).is_some() {
                return Err(format!("--max-error names `{name}` twice"));
            }
        }
        Ok(own)
    }

    /// The bound of each channel of a volume.
    ///
    /// # Errors
    /// If a name is that of no channel or of segments, or is given twice.
    pub fn of_channels(&self, info: &VolumeInfo) -> Result<Vec<Bound>, String> {
        let channels = self.named_for(info)?.into_iter().zip(&info.channels);
        let general =
            |is_segments: bool| self.general.filter(|_| !is_segments).unwrap_or(Bound::Absolute(0.0));
        Ok(channels.map(|(own, channel)| own.unwrap_or(general(channel.is_segments()))).collect())
    }

    /// Checks that no one number serves channels of different units, since it could erase the smaller. A percentage
    /// of one given `range` is such a number.
    ///
    /// # Errors
    /// A sentence that shows how to give each channel its own, and as [`Bounds::of_channels`].
    pub fn check_units(&self, info: &VolumeInfo, range: Option<ValueRange>) -> Result<(), String> {
        let named = self.named_for(info)?;
        let bounds = self.of_channels(info)?;
        let two_units = |shares: &dyn Fn(usize) -> bool| {
            let mut sharing = (0..bounds.len()).filter(|&channel| shares(channel));
            let first = sharing.next()?;
            let other = sharing.find(|&other| info.channels[other].units != info.channels[first].units)?;
            Some([first, other].map(|channel| match info.channels[channel].units.as_str() {
                "" => format!("{} (no units)", info.channel_label(channel)),
                units => format!("{} ({units})", info.channel_label(channel)),
            }))
        };
        let has_general_number = |channel: usize| {
            named[channel].is_none() && matches!(bounds[channel], Bound::Absolute(error) if error > 0.0)
        };
        if let Some([first, other]) = two_units(&has_general_number) {
            return Err(format!(
                "one absolute --max-error cannot serve both {first} and {other}, since it could erase the smaller; \
                 give a percentage, or each its own as in --max-error NAME=0.05,OTHER=1%"
            ));
        }
        match two_units(&|channel| range.is_some() && bounds[channel].is_relative()) {
            Some([first, other]) => Err(format!(
                "one --range cannot serve both {first} and {other}; leave it out, or give each an absolute bound"
            )),
            None => Ok(()),
        }
    }
}

impl From<Option<Bound>> for Bounds {
    fn from(general: Option<Bound>) -> Self {
        Self { general, named: Vec::new() }
    }
}

impl FromStr for Bounds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut bounds = Self::default();
        for part in text.split(',') {
            match part.rsplit_once('=') {
                Some((name, bound)) => bounds.named.push((name.trim().into(), parse_with_noise(bound)?)),
                None if bounds.general.is_none() => bounds.general = Some(parse_with_noise(part)?),
                None => {
                    return Err(format!("`{text}` has several bounds with no name; write T=0.05,cloud=1%"));
                }
            }
        }
        Ok(bounds)
    }
}

/// A bound for a build, which may be a multiple of the noise.
fn parse_with_noise(text: &str) -> Result<Bound, String> {
    match text.trim().strip_prefix("noise") {
        None => text.parse(),
        Some("") => Ok(Bound::Noise(0.5)),
        Some(rest) => match rest.strip_prefix(':').map(str::parse) {
            Some(Ok(Bound::Absolute(share))) => Ok(Bound::Noise(share)),
            _ => Err(format!("`{text}` is not `noise`, or a multiple of it such as noise:0.25")),
        },
    }
}
