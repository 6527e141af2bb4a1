//! The primary tree of an SPT: aligned power-of-two spans of steps.

use std::ops::Range;

/// The steps `index << level .. (index + 1) << level`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TimeSpan {
    /// 0 for a single step.
    pub level: u8,
    /// Its place among the spans of that length.
    pub index: usize,
}

impl TimeSpan {
    /// The span of one step.
    pub fn step(step: usize) -> Self {
        Self { level: 0, index: step }
    }

    /// The span of `level` that holds `step`.
    pub fn around(step: usize, level: u8) -> Self {
        Self { level, index: step >> level }
    }

    /// The steps inside.
    pub fn steps(self) -> Range<usize> {
        self.index << self.level..(self.index + 1) << self.level
    }

    /// Its two halves, unless it is one step.
    pub fn halves(self) -> Option<[Self; 2]> {
        let level = self.level.checked_sub(1)?;
        Some([0, 1].map(|half| Self { level, index: 2 * self.index + half }))
    }

    /// The spans that end with `step`, shortest first. Appending that step adds just these.
    pub fn ending_at(step: usize) -> impl Iterator<Item = Self> {
        (0..=step.trailing_ones() as u8).map(move |level| Self::around(step, level))
    }

    /// Its place in the order in which appending completes spans, which more steps never change.
    pub fn ordinal(self) -> usize {
        TimeTree::new(self.steps().end - 1).span_count() + usize::from(self.level)
    }
}

/// The spans that exist over a number of steps: only the complete ones, so in general a forest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeTree {
    steps: usize,
    top_level: u8,
}

impl TimeTree {
    /// Every complete span over `steps`.
    pub fn new(steps: usize) -> Self {
        Self { steps, top_level: steps.max(1).ilog2() as u8 }
    }

    /// Single steps only, for a volume that has no time nodes.
    pub fn flat(steps: usize) -> Self {
        Self { steps, top_level: 0 }
    }

    /// The number of steps.
    pub fn steps(self) -> usize {
        self.steps
    }

    /// The number of spans.
    pub fn span_count(self) -> usize {
        (0..=self.top_level).map(|level| self.steps >> level).sum()
    }

    /// Whether `span` exists.
    pub fn contains(self, span: TimeSpan) -> bool {
        span.level <= self.top_level && span.index < self.steps >> span.level
    }

    /// The spans that hold `step`, longest first: the paper's search path.
    pub fn path(self, step: usize) -> impl DoubleEndedIterator<Item = TimeSpan> {
        let spans = (0..=self.top_level).rev().map(move |level| TimeSpan::around(step, level));
        spans.filter(move |&span| self.contains(span))
    }
}
