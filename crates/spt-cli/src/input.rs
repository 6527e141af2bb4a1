//! The flags that say how to read an input, and the opening of a volume.

use crate::failure::Failure;
use crate::resources::Resources;
use crate::scene::SceneArguments;
use spt_volume::data_set::{Derivation, Heights, Resample};
use spt_volume::formats::{Affine, AxisCoordinates, AxisOrder, NumberList, RawLayout, Xyz};
use spt_volume::{DataSet, InputOptions, Scene, Volume};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct InputArguments {
    /// The variable, data set or image to read; or several, such as T,cloud; or all on the main grid
    #[arg(long = "var", value_name = "NAME,...|all")]
    variables: Option<String>,
    /// Another file or store on the same grid, as further channels; may be repeated
    #[arg(long, value_name = "PATH")]
    with: Vec<PathBuf>,
    /// A computed channel, such as speed=mag(U,V,W); may be repeated. With no --var, only these are kept
    #[arg(long, value_name = "NAME=EXPR")]
    derive: Vec<Derivation>,
    /// The channels that hold label IDs [default: those that the file says do]
    #[arg(long, value_name = "CHANNEL,...", value_delimiter = ',')]
    segments: Vec<String>,
    /// Interpolate each column to its true heights: by the file's own formula, or by an expression
    #[arg(long, value_name = "auto|EXPR", allow_hyphen_values = true)]
    heights: Option<Heights>,
    /// The heights to interpolate to [default: round ones, closest where the model's levels are]
    #[arg(long, value_name = "LIST", allow_hyphen_values = true)]
    height_levels: Option<Numbers<NumberList>>,
    /// Move to an even, upright grid with this spacing: deskew, bin, or even out an axis
    #[arg(long, value_name = "auto|X,Y,Z")]
    resample: Option<Resample>,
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
            variable: None,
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

    /// Which variables to take, and what to make of them.
    pub fn data_set(&self) -> DataSet {
        DataSet {
            with: self.with.clone(),
            variables: self.variables.iter().flat_map(|list| list.split(',')).map(Into::into).collect(),
            magnitudes: false,
            derive: self.derive.clone(),
            segments: self.segments.clone(),
            heights: self.heights.clone(),
            height_levels: self.height_levels.as_ref().map(|flag| flag.value.0.clone()).unwrap_or_default(),
            resample: self.resample,
        }
    }

    /// The files that the flags read their numbers from.
    fn number_files(&self) -> impl Iterator<Item = &PathBuf> {
        let triples = self.spacing.iter().chain(&self.origin).map(|flag| &flag.file);
        let affine = self.affine.iter().map(|flag| &flag.file);
        let levels = self.height_levels.iter().map(|flag| &flag.file);
        triples.chain(affine).chain(levels).chain(self.coordinates.iter().map(|flag| &flag.file)).flatten()
    }

    /// Opens `paths` with the whole budget, and with scratch files in `scratch`.
    pub fn open_quietly(
        &self,
        paths: &[PathBuf],
        scratch: &Path,
        resources: &Resources<'_>,
    ) -> Result<Volume, Failure> {
        self.open_as(&self.data_set(), paths, scratch, resources)
    }

    /// The same with another choice of variables.
    pub fn open_as(
        &self,
        data_set: &DataSet,
        paths: &[PathBuf],
        scratch: &Path,
        resources: &Resources<'_>,
    ) -> Result<Volume, Failure> {
        let host = resources.host.clone();
        let own_paths = paths.to_vec();
        let open = Arc::new(move |options: &InputOptions| host.open(&own_paths, options));
        let mut volume =
            Volume::from_variables(paths, open, &self.options(resources.memory, scratch), data_set)?;
        volume.protect(self.number_files());
        Ok(volume)
    }

    /// As [`InputArguments::open`], for a picture: the scene's `data` fills in what the flags leave open, and a vector is
    /// its magnitude unless channels are picked.
    pub fn open_to_draw(
        &self,
        paths: &[PathBuf],
        scratch: &Path,
        scene: &SceneArguments,
        resources: &Resources<'_>,
    ) -> Result<Volume, Failure> {
        let saved = scene
            .file
            .as_ref()
            .map(Scene::load)
            .transpose()?
            .or_else(|| resources.host.scene())
            .unwrap_or_default();
        let with_scene = self.data_set().or(&DataSet::of_scene(&saved)?);
        let volume = match self.open_quietly(paths, scratch, resources) {
            // A file of several variables opens only once the scene has chosen.
            Err(_) if with_scene != self.data_set() => {
                self.open_as(&with_scene, paths, scratch, resources)?
            }
            opened => opened?,
        };
        let volume =
            if scene.picks_channels() { volume.with_data_of(&saved) } else { volume.for_scene(&saved) }?;
        volume.notes().iter().for_each(|note| resources.note(note));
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
        volume.notes().iter().for_each(|note| resources.note(note));
        Ok(volume)
    }
}
