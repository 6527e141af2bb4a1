//! Cutting a job into numbered shares.

use std::num::NonZeroU16;
use std::ops::Range;
use std::str::FromStr;

/// One of the shares into which a job is cut. It parses from text such as `3/8`, which counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    number: u16,
    count: NonZeroU16,
}

impl Part {
    /// Part `number` of `count`, if it is from 1 to `count`.
    pub fn new(number: u16, count: u16) -> Option<Self> {
        Some(Self { number, count: NonZeroU16::new(count)? }).filter(|_| (1..=count).contains(&number))
    }

    /// Its number, from 1.
    pub fn number(self) -> u16 {
        self.number
    }

    /// How many parts there are.
    pub fn count(self) -> NonZeroU16 {
        self.count
    }

    /// Every one of `count` parts.
    pub fn all(count: NonZeroU16) -> impl Iterator<Item = Self> {
        (1..=count.get()).map(move |number| Self { number, count })
    }

    /// Its share of `len` steps or frames, as [`Part::share_under`] a binary tree.
    pub fn share(self, len: usize) -> Range<usize> {
        self.share_under(2, len)
    }

    /// Its share of `len` leaves of a tree whose nodes have `fanout` children.
    ///
    /// Shares meet at multiples of the largest power of that which keeps them within about 3% of equal. Few nodes
    /// then straddle two.
    pub fn share_under(self, fanout: usize, len: usize) -> Range<usize> {
        let count = usize::from(self.count.get());
        let unit = fanout.pow((len / (32 * count)).max(1).ilog(fanout));
        let end =
            |part: usize| if part == count { len } else { (part * len / count + unit / 2) / unit * unit };
        end(usize::from(self.number) - 1)..end(self.number.into())
    }
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let part =
            text.split_once('/').and_then(|(k, n)| Self::new(k.trim().parse().ok()?, n.trim().parse().ok()?));
        part.ok_or_else(|| format!("`{text}` is not K/N, with K from 1 to N and N at most {}", u16::MAX))
    }
}
