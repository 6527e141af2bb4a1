//! The flags that say how to read an input, and the opening of a volume.

use crate::failure::Failure;
use crate::resources::Resources;
use spt_volume::formats::{Affine, AxisCoordinates, AxisOrder, RawLayout, Xyz};
use spt_volume::{InputOptions, Volume};
use std::path::{Path, PathBuf};
use std::str::FromStr;

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputArguments {
    /// The variable, data set or image to read
    #[arg(long = "var", value_name = "NAME")]
    variable: Option<String>,
    /// The axes of one file, slowest first, from t, z, y, x and c
    #[arg(long, value_name = "tzyxc")]
    axes: Option<AxisOrder>,
    /// The layout of a file with no header; add :be for big-endian, :skip=BYTES for a preamble
    #[arg(long, value_name = "XxYxZ[xT]:TYPE")]
    raw: Option<RawLayout>,
    /// The distance between samples
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true)]
    spacing: Option<Numbers<Xyz>>,
    /// The world position of the first sample
    #[arg(long, value_name = "X,Y,Z", allow_hyphen_values = true)]
    origin: Option<Numbers<Xyz>>,
    /// Every position along one axis, such as z=0,10,25 or t=@times.txt
    #[arg(long = "coords", value_name = "AXIS=LIST")]
    coordinates: Vec<Numbers<AxisCoordinates>>,
    /// Three rows of four numbers, from (x, y, z, 1) to the world
    #[arg(long, value_name = "NUMBERS", allow_hyphen_values = true)]
    affine: Option<Numbers<Affine>>,
    /// The units of x, y and z
    #[arg(long)]
    units: Option<String>,
    /// The time between steps
    #[arg(long, value_name = "DT")]
    time_step: Option<f64>,
    /// The units of time, such as s or "days since 2000-01-01"
    #[arg(long, value_name = "UNITS")]
    time_units: Option<String>,
    /// The units of the values
    #[arg(long, value_name = "UNITS")]
    value_units: Option<String>,
    /// The stored value that means "missing"
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    fill: Option<f64>,
    /// Whether the channels are red, green, blue and perhaps alpha
    #[arg(long, alias = "color", value_name = "yes|no", num_args = 0..=1, require_equals = true, default_missing_value = "yes", value_parser = clap::builder::BoolishValueParser::new())]
    colour: Option<bool>,
    /// Place the files of a series by the numbers in their names, so that gaps stay gaps
    #[arg(long)]
    by_number: bool,
}

/// The value of a flag whose numbers may come from a file, as in `--coords t=@times.txt`.
#[derive(Clone)]
struct Numbers<T> {
    value: T,
    file: Option<PathBuf>,
}

impl<T: FromStr> FromStr for Numbers<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        Ok(Self { value: text.parse()?, file: text.split_once('@').map(|(_, file)| file.into()) })
    }
}

impl InputArguments {
    /// The options for a budget of `memory` bytes, with scratch files in `scratch`.
    pub fn options(&self, memory: u64, scratch: &Path) -> InputOptions {
        InputOptions {
            variable: self.variable.clone(),
            axes: self.axes.clone(),
            raw: self.raw.clone(),
            spacing: self.spacing.as_ref().map(|flag| flag.value),
            origin: self.origin.as_ref().map(|flag| flag.value),
            coordinates: self.coordinates.iter().map(|flag| flag.value.clone()).collect(),
            affine: self.affine.as_ref().map(|flag| flag.value),
            units: self.units.clone(),
            time_step: self.time_step,
            time_units: self.time_units.clone(),
            value_units: self.value_units.clone(),
            fill: self.fill,
            colour: self.colour,
            by_number: self.by_number,
            map: None,
            memory,
            scratch: scratch.into(),
        }
    }

    /// The files that the flags read their numbers from.
    fn number_files(&self) -> impl Iterator<Item = &PathBuf> {
        let triples = self.spacing.iter().chain(&self.origin).map(|flag| &flag.file);
        let affine = self.affine.iter().map(|flag| &flag.file);
        triples.chain(affine).chain(self.coordinates.iter().map(|flag| &flag.file)).flatten()
    }

    /// Opens `paths` with the whole budget, and with scratch files in `scratch`.
    pub fn open_quietly(
        &self,
        paths: &[PathBuf],
        scratch: &Path,
        resources: &Resources<'_>,
    ) -> Result<Volume, Failure> {
        let mut volume = resources.host.open(paths, &self.options(resources.memory, scratch))?;
        volume.protect(self.number_files());
        Ok(volume)
    }

    /// As [`InputArguments::open_quietly`], and tells the user what had to be assumed.
    pub fn open(
        &self,
        paths: &[PathBuf],
        scratch: &Path,
        resources: &Resources<'_>,
    ) -> Result<Volume, Failure> {
        let volume = self.open_quietly(paths, scratch, resources)?;
        volume.input().iter().flat_map(|input| &input.notes).for_each(|note| resources.note(note));
        Ok(volume)
    }
}
