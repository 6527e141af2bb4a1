//! `spt build -o OUT.wvt`.

use super::{Arguments, Built, Job, Kind};
use crate::failure::Failure;
use crate::numbers::{numbers, parse_colour};
use spt_volume::core::{SampleType, ValueRange};
use spt_volume::wavelet::{Background, BuildError, BuildOptions, Coding, Recipe};
use spt_volume::{Error, Progress, Task};
use std::ops::RangeInclusive;

const DEFAULT_FANOUT: u8 = 4;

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
    fn recipe(&self, job: &Job<'_>) -> Recipe {
        let peak = if job.volume.info().sample_type == SampleType::U8 { 255.0 } else { 65535.0 };
        let range = job.common.range().unwrap_or(ValueRange { min: 0.0, max: peak });
        let background = |(colour, tolerance)| match colour {
            Colour::Values(colour) => Background { colour, tolerance },
            Colour::Fractions(rgb) => {
                Background { colour: rgb.map(|part| (part * peak).round() as u16), tolerance }
            }
        };
        Recipe {
            coding: self.bits.map_or(Coding::Adaptive, |bits| Coding::Paper {
                fanout: self.fanout.unwrap_or(DEFAULT_FANOUT),
                bits,
            }),
            psnr: job.common.psnr,
            max_error: job.common.max_error.map(|bound| bound.resolve(Some(range)) as u16),
            background: self.background.map(background),
        }
    }
}

impl Kind for WaveletArguments {
    fn extension(&self) -> &'static str {
        "wvt"
    }

    fn given_flag(&self) -> Option<&'static str> {
        self.bits.map(|_| "--bits").or(self.background.map(|_| "--background"))
    }

    fn check(&self, common: &Arguments, task: Task) -> Result<(), Failure> {
        match common.psnr {
            _ if matches!(task, Task::Append) => Err(common.misfit("--append")),
            Some(psnr) if !(psnr.is_finite() && psnr > 0.0) => {
                Err(Failure::Usage(format!("--psnr {psnr} is not above 0")))
            }
            _ => Ok(()),
        }
    }

    fn build(&self, job: &Job<'_>, task: Task, progress: Progress<'_>) -> Result<Built, Failure> {
        let (mut options, common) = (BuildOptions::from(self.recipe(job)), job.common);
        (options.memory, options.scratch, options.replace) =
            (job.memory, Some(job.scratch.into()), common.force);
        let built = job.volume.build_wavelet_tree(task, job.selection, &common.output, &options, progress);
        let report = built.map_err(|error| match error {
            Error::Build(BuildError::Exists { .. }) => {
                Failure::Failed(format!("{error}; use --force to replace it"))
            }
            Error::Build(BuildError::Options(_)) => {
                Failure::Failed(format!("{}: {error}", common.inputs[0].display()))
            }
            _ => error.into(),
        })?;
        let work = match task {
            Task::Merge(count) => format!("joined {count} part(s)"),
            _ => format!("coded {} slice(s)", report.slices),
        };
        let loss = match report.max_error {
            0 => "with no loss".into(),
            error => format!("at {:.2} dB with a max error of {error}", report.psnr),
        };
        Ok(Built { work: format!("{work} {loss}"), bytes: report.bytes })
    }
}
