//! Which places along one axis to read.

use spt_core::ReadError;
use std::ops::{Range, RangeFull};

/// Places along one axis of a [read](crate::Volume::read). It may be made from an index, a range or a list.
///
/// ```
/// use spt_volume::{Indices, ReadOptions, Volume};
///
/// let ramp = Volume::from_array(ndarray::Array4::from_shape_fn((1, 1, 1, 10), |(.., x)| x as u8))?;
/// let row = |x| ramp.read::<u8>(&ReadOptions { x, ..Default::default() }).map(|row| row.flatten().to_vec());
/// assert_eq!(row((2..5).into())?, [2, 3, 4]);
/// assert_eq!(row(Indices::every(4, 0..10))?, [0, 4, 8]);
/// assert_eq!(row(vec![9, 0, 9].into())?, [9, 0, 9]);
/// # Ok::<(), spt_volume::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Indices {
    /// The whole axis.
    #[default]
    All,
    /// The first of a range, and every `stride`th after it.
    Range {
        /// It may be empty.
        range: Range<usize>,
        /// At least 1.
        stride: usize,
    },
    /// These, in any order and with any repeats.
    List(Vec<usize>),
}

impl Indices {
    /// The first of `range`, and every `stride`th after it.
    pub fn every(stride: usize, range: Range<usize>) -> Self {
        Self::Range { range, stride }
    }

    /// How many there are, once they are found to be inside an `axis` of `len` places.
    pub(super) fn count(&self, len: usize, axis: &str) -> Result<usize, ReadError> {
        let outside =
            |what: String| Err(ReadError::Request(format!("{axis} {what} is outside the volume's 0:{len}")));
        match self {
            Self::All => Ok(len),
            Self::Range { stride: 0, .. } => Err(ReadError::Request(format!("the stride of {axis} is 0"))),
            Self::Range { range, .. } if range.end > len && !range.is_empty() => {
                outside(format!("{}:{}", range.start, range.end))
            }
            Self::Range { range, stride } => Ok(range.len().div_ceil(*stride)),
            Self::List(list) => match list.iter().find(|&&index| index >= len) {
                Some(index) => outside(index.to_string()),
                None => Ok(list.len()),
            },
        }
    }

    /// Those along an axis of `len` places, in the volume's order.
    pub(super) fn picks(&self, len: usize) -> Vec<Pick> {
        let pick = |(to, from)| Pick { from, to };
        match self {
            Self::All => (0..len).enumerate().map(pick).collect(),
            Self::Range { range, stride } => range.clone().step_by(*stride).enumerate().map(pick).collect(),
            Self::List(list) => {
                let mut picks: Vec<_> = list.iter().copied().enumerate().map(pick).collect();
                picks.sort_by_key(|pick| pick.from);
                picks
            }
        }
    }
}

impl From<usize> for Indices {
    fn from(index: usize) -> Self {
        Self::List(vec![index])
    }
}

impl From<Range<usize>> for Indices {
    fn from(range: Range<usize>) -> Self {
        Self::every(1, range)
    }
}

impl From<RangeFull> for Indices {
    fn from(_: RangeFull) -> Self {
        Self::All
    }
}

impl From<Vec<usize>> for Indices {
    fn from(list: Vec<usize>) -> Self {
        Self::List(list)
    }
}

/// One place along an axis that is read.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pick {
    /// Its index in the volume.
    pub from: usize,
    /// Its index in the result.
    pub to: usize,
}

/// Whether `picks` are neighbours both in the volume and in the result.
pub(super) fn is_dense(picks: &[Pick]) -> bool {
    picks.windows(2).all(|pair| pair[1].from == pair[0].from + 1 && pair[1].to == pair[0].to + 1)
}
