//! What to draw, as users write it.

mod automatic;
mod check;
mod setup;

pub(crate) use setup::{ColourKey, Look, Setup};

use crate::RenderError;
use serde::{Deserialize, Serialize};
use spt_core::{BrickSource, ReadError};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Larger files are not scenes, and are refused before they fill the memory.
const MAX_FILE_BYTES: u64 = 4 << 20;

/// What to draw. Whatever is left out is chosen from the volume, so the default is already a useful picture.
///
/// Positions and lengths are in world units and x, y, z order; colours are RGB from 0 to 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scene {
    /// Where the picture is taken from.
    pub camera: Camera,
    /// The looks of the volume's first channels, in order. Listing any draws a colour volume as fields.
    pub channels: Vec<ChannelStyle>,
    /// The look of a colour volume.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub colour: Option<ColourStyle>,
    /// How a ray's samples make a pixel.
    pub mode: Option<Mode>,
    /// Whether gradients are lit, in the composite and iso modes.
    pub shading: Option<bool>,
    /// The distance between samples.
    pub step: Option<f64>,
    /// The thickness of the slab whose opacity the scene gives.
    pub opacity_length: Option<f64>,
    /// The colour behind the volume.
    pub background: Option<[f64; 3]>,
    /// Factors on world x, y and z.
    pub stretch: Option<[f64; 3]>,
    /// The plane that the slice mode shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice: Option<Plane>,
}

/// A perspective camera.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Camera {
    /// Where it is.
    pub eye: Option<[f64; 3]>,
    /// What is in the middle of the picture.
    pub target: Option<[f64; 3]>,
    /// The direction that points up in the picture.
    pub up: Option<[f64; 3]>,
    /// The vertical field of view.
    pub fov_degrees: Option<f64>,
    /// A turn of the eye about `up` through the target, anticlockwise from above.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orbit_degrees: Option<f64>,
}

/// The look of one field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChannelStyle {
    /// Whether it is drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible: Option<bool>,
    /// How values are spaced between the points of `transfer`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<Scale>,
    /// Colour and opacity by value, in ascending order. It is interpolated, and clamped at its ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transfer: Option<Vec<TransferPoint>>,
    /// The values whose surfaces the iso mode shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iso: Option<Vec<f64>>,
}

/// One point of a transfer function. Two at the same value make a jump.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TransferPoint {
    /// In physical units.
    pub value: f64,
    /// Its colour.
    pub rgb: [f64; 3],
    /// The opacity of a slab of that value, [`Scene::opacity_length`] thick.
    pub opacity: f64,
}

/// The look of a volume whose channels are red, green, blue and perhaps alpha.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ColourStyle {
    /// The physical values that stand for none and all of a component.
    pub window: Option<[f64; 2]>,
    /// The colour that is transparent.
    pub key: Option<[f64; 3]>,
    /// The largest difference in any component from `key` that is transparent, and the least that has the
    /// full opacity. `[0, 0]` makes no colour transparent.
    pub fade: Option<[f64; 2]>,
    /// The opacity of a slab [`Scene::opacity_length`] thick, which an alpha channel multiplies.
    pub opacity: Option<f64>,
}

/// A plane in the world.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Plane {
    /// A point on it.
    pub point: Option<[f64; 3]>,
    /// A direction at right angles to it.
    pub normal: Option<[f64; 3]>,
}

/// How a ray's samples make a pixel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Each gives off light and hides those behind it.
    Composite,
    /// The colour of each channel's largest value.
    Mip,
    /// The nearest place where a channel crosses one of its iso values.
    Iso,
    /// The colour of the value on a plane.
    Slice,
}

/// How values are spaced between the points of a transfer function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scale {
    /// Equal differences are equally far apart.
    Linear,
    /// Equal ratios are equally far apart. The points must be positive.
    Log,
}

impl Scene {
    /// Parses JSON, which may start with a byte order mark.
    ///
    /// # Errors
    /// [`RenderError::Scene`] if the text is not a scene, has an unknown field, or has a value out of range.
    pub fn from_json(text: &str) -> Result<Self, RenderError> {
        Self::parse(text.as_bytes()).map_err(RenderError::Scene)
    }

    fn parse(bytes: &[u8]) -> Result<Self, String> {
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        // Serde would take an array for the fields in order.
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err("it is not a JSON object in UTF-8".into());
        }
        let scene = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        check::scene(&scene)?;
        Ok(scene)
    }

    /// The scene as JSON, from which [`Scene::from_json`] gets exactly the same scene.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a scene has no map with other keys than strings") + "\n"
    }

    /// Reads a scene file.
    ///
    /// # Errors
    /// If the file cannot be read or is not a valid scene. The message names it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, RenderError> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| ReadError::io(path.display(), error))?;
        let scene = match bytes.len() as u64 > MAX_FILE_BYTES {
            true => Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)),
            false => Self::parse(&bytes),
        };
        Ok(scene.map_err(|why| ReadError::invalid(path.display(), RenderError::Scene(why)))?)
    }

    /// Writes a scene file.
    ///
    /// # Errors
    /// If the file cannot be written. The message names it.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), RenderError> {
        let path = path.as_ref();
        Ok(std::fs::write(path, self.to_json()).map_err(|error| ReadError::io(path.display(), error))?)
    }

    /// This scene with every choice made for a picture of `source`, `size` pixels wide and high.
    ///
    /// # Errors
    /// If the scene is not valid or does not fit the volume, or the volume's statistics cannot be read.
    pub fn resolve(&self, source: &dyn BrickSource, size: [usize; 2]) -> Result<Self, RenderError> {
        Ok(Setup::new(self, source, size)?.to_scene(source.info()))
    }

    /// This scene with the camera turned further about `up` through the target, anticlockwise from above.
    #[must_use]
    pub fn orbited(&self, degrees: f64) -> Self {
        let orbit_degrees = Some(self.camera.orbit_degrees.unwrap_or(0.0) + degrees);
        Self { camera: Camera { orbit_degrees, ..self.camera }, ..self.clone() }
    }
}
