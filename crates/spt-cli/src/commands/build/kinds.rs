//! The flags of `spt build` that only one kind of store takes.

use crate::numbers::{numbers, parse_colour};
use spt_volume::core::SampleType;
use spt_volume::store::Metric;
use spt_volume::stream::{BlockSize, Paper, SamplingMask};
use spt_volume::wavelet::{Background, Coding};
use spt_volume::{Bound, BuildOptions};
use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

const DEFAULT_FANOUT: u8 = 4;

#[derive(clap::Args)]
#[command(next_help_heading = "Paper options")]
pub struct TreeArguments {
    /// What spatial and temporal tolerances are compared with (.spt) [default: bound]
    #[arg(long)]
    metric: Option<MetricName>,
    /// Cells along the edge of a brick, a power of two from 2 to 128 (.spt) [default: 32]
    #[arg(long, value_name = "N", value_parser = parse_brick)]
    brick: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MetricName {
    /// Bounds on every voxel's error
    Bound,
    /// The paper's equations 1 and 2, repaired
    Variation,
}

fn parse_brick(text: &str) -> Result<usize, String> {
    let cells = text.parse().map_err(|_| format!("`{text}` is not a whole number"))?;
    spt_volume::core::Octree::new([1; 3], cells).map(|_| cells)
}

impl TreeArguments {
    pub fn apply(&self, options: &mut BuildOptions) {
        options.brick_cells = self.brick;
        options.metric = self.metric.map(|name| match name {
            MetricName::Bound => Metric::Bound,
            MetricName::Variation => Metric::Variation,
        });
    }
}

#[derive(clap::Args)]
pub struct StreamArguments {
    /// The most steps between the key frames at which playback can start (.tvp) [default: 32]
    #[arg(long, value_name = "N", help_heading = "Stream options")]
    key_interval: Option<NonZeroUsize>,
    /// Extrapolate a block if this test finds it similar, and else send it whole (.tvp) [default: maxdiff]
    #[arg(long, value_parser = ["maxdiff", "rms", "rash"], help_heading = "Paper options")]
    similarity: Option<String>,
    /// The most that the test may give; or let --psnr search for it (.tvp)
    #[arg(long, value_name = "E|E%", conflicts_with_all = ["max_error", "psnr"], help_heading = "Paper options")]
    epsilon: Option<Bound>,
    /// Voxels along the edge of those blocks, 8 or 16 (.tvp) [default: 8]
    #[arg(long, value_name = "N", value_parser = parse_block, help_heading = "Paper options")]
    block: Option<BlockSize>,
    /// Test only every Nth voxel along each axis, which gives up any bound (.tvp)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=8), help_heading = "Paper options")]
    sample_every: Option<u8>,
}

fn parse_block(text: &str) -> Result<BlockSize, String> {
    text.parse().ok().and_then(BlockSize::with_edge).ok_or_else(|| format!("`{text}` is not 8 or 16"))
}

impl StreamArguments {
    pub fn apply(&self, options: &mut BuildOptions) {
        options.key_interval = self.key_interval.map(NonZeroUsize::get);
        options.epsilon = self.epsilon;
        if self.similarity.is_some()
            || self.epsilon.is_some()
            || self.block.is_some()
            || self.sample_every.is_some()
        {
            options.paper = Paper::named(self.similarity.as_deref().unwrap_or("maxdiff"));
        }
        if let Some(paper) = &mut options.paper {
            paper.block = self.block.unwrap_or_default();
            paper.sampling = self.sample_every.map(|stride| SamplingMask::every(stride.into()));
        }
    }
}

#[derive(clap::Args)]
pub struct WaveletArguments {
    /// Give voxels within TOLERANCE of a colour just that colour, so that they take no room (.wvt). COLOUR is a
    /// name, six hexadecimal digits, or R,G,B in the input's values
    #[arg(long, value_name = "COLOUR[:TOLERANCE]", value_parser = parse_background)]
    background: Option<(Colour, u16)>,
    /// Build the paper's tree, with so many bits a channel, from 4 to 16 (.wvt)
    #[arg(long, value_name = "B", value_parser = within(Coding::BITS), conflicts_with_all = ["psnr", "max_error"], help_heading = "Paper options")]
    bits: Option<u8>,
    /// Children along the edge of its nodes, from 2 to 6 (.wvt) [default: 4]
    #[arg(long, value_name = "N", value_parser = within(Coding::FANOUTS), requires = "bits", help_heading = "Paper options")]
    fanout: Option<u8>,
}

#[derive(Clone, Copy)]
enum Colour {
    /// Of the type's highest value.
    Fractions([f64; 3]),
    Values([u16; 3]),
}

fn within(range: RangeInclusive<u8>) -> clap::builder::RangedI64ValueParser<u8> {
    clap::value_parser!(u8).range(i64::from(*range.start())..=i64::from(*range.end()))
}

fn parse_background(text: &str) -> Result<(Colour, u16), String> {
    let (colour, tolerance) = text.split_once(':').unwrap_or((text, "0"));
    let tolerance = tolerance
        .trim()
        .parse()
        .map_err(|_| format!("`{tolerance}` is not a whole number from 0 to 65535"))?;
    let is_value = |value: &f64| f64::from(*value as u16) == *value;
    match numbers::<3>(colour, ',') {
        Some(values) if values.iter().all(is_value) => {
            Ok((Colour::Values(values.map(|value| value as u16)), tolerance))
        }
        Some(_) => Err(format!("`{colour}` is not three whole numbers from 0 to 65535")),
        None => Ok((Colour::Fractions(parse_colour(colour)?), tolerance)),
    }
}

impl WaveletArguments {
    pub fn apply(&self, options: &mut BuildOptions, sample_type: SampleType) {
        let fanout = self.fanout.unwrap_or(DEFAULT_FANOUT);
        options.coding = self.bits.map(|bits| Coding::Paper { fanout, bits });
        options.background = self.background.map(|(colour, tolerance)| match colour {
            Colour::Values(colour) => Background { colour, tolerance },
            Colour::Fractions(rgb) => Background::of_fractions(rgb, tolerance, sample_type),
        });
    }
}
