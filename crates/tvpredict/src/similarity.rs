//! The choices of paper mode: its blocks, and the test that lets one be extrapolated.

use ndarray::ArrayView1;
use spt_core::{Channel, Region, Sample, ValueRange, vectorized};
use std::array::from_fn;
use std::fmt;
use std::sync::Arc;

/// The voxels of one block that are tested, in physical units. Missing and infinite ones are left out.
#[non_exhaustive]
pub struct Comparison<'a> {
    /// The frame's own values. There is at least one.
    pub actual: ArrayView1<'a, f64>,
    /// What extrapolation gives for each.
    pub predicted: ArrayView1<'a, f64>,
    pub(crate) histogram: &'a dyn Fn() -> &'a Histogram,
}

impl Comparison<'_> {
    /// The histogram of the whole frame, which is counted when it is first asked for.
    pub fn histogram(&self) -> &Histogram {
        (self.histogram)()
    }

    /// Folds `term` of each actual and predicted value with `join`, in several lanes so that it vectorises.
    fn fold(&self, term: impl Fn(f64, f64) -> f64, join: impl Fn(f64, f64) -> f64) -> f64 {
        let [(actual, actual_rest), (predicted, predicted_rest)] = [&self.actual, &self.predicted]
            .map(|values| values.as_slice().expect("contiguous").as_chunks::<16>());
        vectorized(
            #[inline(always)]
            || {
                let mut lanes = [0.0; 16];
                for (actual, predicted) in actual.iter().zip(predicted) {
                    lanes = from_fn(|i| join(lanes[i], term(actual[i], predicted[i])));
                }
                let rest = actual_rest.iter().zip(predicted_rest).map(|(&a, &p)| term(a, p));
                rest.chain(lanes).fold(0.0, &join)
            },
        )
    }

    /// The root of the mean of the squared differences, each with the `weight` of its actual value.
    fn root_mean_square(&self, weight: impl Fn(f64) -> f64) -> f64 {
        (self.fold(|a, p| weight(a) * (a - p) * (a - p), |a, b| a + b) / self.actual.len() as f64).sqrt()
    }
}

/// How often the values of a frame occur, in 256 even bins.
#[derive(Clone, Debug)]
pub struct Histogram {
    low: f64,
    bins_per_unit: f64,
    heights: [f64; 256],
}

impl Histogram {
    /// `range` holds the valid `samples`, in stored units.
    pub(crate) fn of<T: Sample>(samples: &[T], channel: &Channel, range: ValueRange) -> Self {
        let (range, fill) = (range.physical(channel), channel.fill_as());
        let mut histogram =
            Self { low: range.min, bins_per_unit: 128.0 / range.radius(), heights: [0.0; 256] };
        // Neighbours often share a bin, and would wait for each other in a single table.
        let mut counts = [[0u32; 4]; 256];
        for (i, sample) in samples.iter().enumerate().filter(|(_, sample)| sample.is_valid(fill)) {
            counts[histogram.bin(channel.physical(sample.to_f64()))][i % 4] += 1;
        }
        let counts = counts.map(|tables| f64::from(tables.iter().sum::<u32>()));
        let highest = counts.into_iter().fold(1.0, f64::max);
        histogram.heights = counts.map(|count| count / highest);
        histogram
    }

    #[inline(always)]
    fn bin(&self, value: f64) -> usize {
        usize::from(((value - self.low) * self.bins_per_unit) as u8)
    }

    /// The height of the bin of a physical `value`, where the highest has 1.
    #[inline(always)]
    pub fn frequency(&self, value: f64) -> f64 {
        self.heights[self.bin(value)]
    }
}

/// How far an extrapolated block is from the true one. It is kept if that is at most ε.
///
/// ```
/// use tvpredict::{Comparison, EncoderOptions, Paper, Similarity};
///
/// struct MeanDiff;
///
/// impl Similarity for MeanDiff {
///     fn name(&self) -> &str {
///         "meandiff"
///     }
///
///     fn distance(&self, block: &Comparison<'_>) -> f64 {
///         (&block.actual - &block.predicted).abs().mean().unwrap_or(0.0)
///     }
/// }
///
/// let options = EncoderOptions::paper(Paper::new(MeanDiff), 0.01);
/// ```
pub trait Similarity: Send + Sync {
    /// What files call it.
    fn name(&self) -> &str;

    /// The distance, in physical units. A block whose distance is NaN is sent.
    fn distance(&self, block: &Comparison<'_>) -> f64;

    /// Whether ε is also a max error. Unless there is a sampling mask, the encoder then sees that it holds.
    fn bounds_error(&self) -> bool {
        false
    }
}

/// The largest difference at any voxel.
#[derive(Clone, Copy, Debug)]
pub struct MaxDiff;

impl Similarity for MaxDiff {
    fn name(&self) -> &str {
        "maxdiff"
    }

    fn distance(&self, block: &Comparison<'_>) -> f64 {
        block.fold(|a, p| (a - p).abs(), |a, b| if b > a { b } else { a })
    }

    fn bounds_error(&self) -> bool {
        true
    }
}

/// The root of the mean squared difference.
#[derive(Clone, Copy, Debug)]
pub struct Rms;

impl Similarity for Rms {
    fn name(&self) -> &str {
        "rms"
    }

    fn distance(&self, block: &Comparison<'_>) -> f64 {
        block.root_mean_square(|_| 1.0)
    }
}

/// As [`Rms`], with each square weighted by the [frequency](Histogram::frequency) of the actual value. So rare
/// values count least.
#[derive(Clone, Copy, Debug)]
pub struct Rash;

impl Similarity for Rash {
    fn name(&self) -> &str {
        "rash"
    }

    fn distance(&self, block: &Comparison<'_>) -> f64 {
        let histogram = block.histogram();
        block.root_mean_square(|actual| histogram.frequency(actual))
    }
}

/// The size of the paper's blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BlockSize {
    /// 8³ voxels.
    #[default]
    Eight,
    /// 16³ voxels.
    Sixteen,
}

impl BlockSize {
    /// The size with so many voxels along an edge, if there is one.
    pub fn with_edge(edge: usize) -> Option<Self> {
        [Self::Eight, Self::Sixteen].into_iter().find(|size| size.edge() == edge)
    }

    /// Voxels along an edge.
    pub fn edge(self) -> usize {
        if self == Self::Eight { 8 } else { 16 }
    }
}

/// The voxels of a block at which similarity is tested. A block with none of them is always extrapolated.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct SamplingMask([[u16; 16]; 16]);

impl SamplingMask {
    /// The voxels (z, y, x) of a block, each from 0 to 15, that `picks` holds for.
    pub fn from_fn(picks: impl Fn([usize; 3]) -> bool) -> Self {
        Self(from_fn(|z| from_fn(|y| (0..16).map(|x| u16::from(picks([z, y, x])) << x).sum())))
    }

    /// Every `stride`th voxel along each axis.
    ///
    /// # Panics
    /// If `stride` is 0.
    pub fn every(stride: usize) -> Self {
        Self::from_fn(|at| at.iter().all(|i| i % stride == 0))
    }

    /// The places of those voxels in a block of `shape`, with x fastest.
    pub(crate) fn places(&self, shape: [usize; 3]) -> Vec<usize> {
        let voxels = Region::whole(shape).indices().enumerate();
        voxels.filter(|&(_, [z, y, x])| self.0[z][y] >> x & 1 == 1).map(|(place, _)| place).collect()
    }
}

/// The settings of paper mode, apart from ε.
#[derive(Clone)]
#[non_exhaustive]
pub struct Paper {
    /// The test.
    pub similarity: Arc<dyn Similarity>,
    /// The blocks; by default 8³.
    pub block: BlockSize,
    /// The voxels to test; by default all.
    pub sampling: Option<SamplingMask>,
}

impl Paper {
    /// Blocks of 8³, of which `similarity` tests every voxel.
    pub fn new(similarity: impl Similarity + 'static) -> Self {
        Self { similarity: Arc::new(similarity), block: BlockSize::default(), sampling: None }
    }

    /// The same for one of the paper's tests by its name: `maxdiff`, `rms` or `rash`.
    pub fn named(name: &str) -> Option<Self> {
        [Self::new(MaxDiff), Self::new(Rms), Self::new(Rash)]
            .into_iter()
            .find(|paper| paper.similarity.name() == name)
    }

    /// Whether ε is a max error.
    pub fn bounds_error(&self) -> bool {
        self.similarity.bounds_error() && self.sampling.is_none()
    }
}

impl fmt::Debug for Paper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { similarity, block, sampling } = self;
        f.debug_tuple("Paper").field(&similarity.name()).field(block).field(sampling).finish()
    }
}
