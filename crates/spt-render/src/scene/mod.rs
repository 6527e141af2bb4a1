//! What to draw, as users write it.

mod annotations;
mod camera;
pub(crate) mod check;
mod clip;
mod data;
mod defaults;
mod key_frames;
mod light;
mod path;
mod segments;
mod style;

pub use annotations::Annotations;
pub use camera::{Camera, Matrices, Projection};
pub use clip::{Axis, Clip, Corner, Plane, Sphere};
pub use data::SceneData;
pub use defaults::Defaults;
pub(crate) use key_frames::Interval;
pub use key_frames::KeyFrame;
pub use light::Light;
pub use path::{RayPath, Steering};
pub use segments::SegmentStyle;
pub use style::{ChannelStyle, ColourStyle, Measure};

use crate::json::read_json;
use crate::{ColourMap, RenderError};
use serde::{Deserialize, Serialize};
use spt_core::{ReadError, VolumeInfo};
use std::path::Path;

/// The most channels that are drawn together.
pub const MAX_CHANNELS: usize = 8;
/// The most iso values of one channel.
pub const MAX_LEVELS: usize = 16;
/// The most rays along each side of a pixel.
pub(crate) const MAX_SAMPLES: usize = 16;
/// How many channels are drawn unless the scene says which.
const DEFAULT_CHANNELS: usize = 4;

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
    #[serde(alias = "color", skip_serializing_if = "Option::is_none")]
    pub colour: Option<ColourStyle>,
    /// How a ray's samples make a pixel, in the channels that have no mode of their own.
    pub mode: Option<Mode>,
    /// Whether gradients are lit, in the composite and iso modes.
    pub shading: Option<bool>,
    /// Whether things cast shadows and shade their surroundings, in those modes.
    #[serde(skip_serializing_if = "is_default")]
    pub shadows: bool,
    /// Where the light for shading and shadows comes from.
    #[serde(skip_serializing_if = "is_default")]
    pub light: Light,
    /// The distance between samples.
    pub step: Option<f64>,
    /// The thickness of the slab whose opacity the scene gives.
    pub opacity_length: Option<f64>,
    /// Factors on the opacities: one for all the channels that are drawn, or one for each.
    #[serde(deserialize_with = "one_or_several", skip_serializing_if = "Vec::is_empty")]
    pub opacity: Vec<f64>,
    /// The colour behind the volume.
    pub background: Option<[f64; 3]>,
    /// Whether a finished picture has alpha in place of a background.
    #[serde(skip_serializing_if = "is_default")]
    pub transparent: bool,
    /// A pixel of a finished picture is the mean of so many rays by so many.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub samples: Option<usize>,
    /// The pixels to an inch at which the picture is printed. Text is then 8 points high.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dpi: Option<f64>,
    /// Factors on world x, y and z.
    pub stretch: Option<[f64; 3]>,
    /// The plane that the slice mode shows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slice: Option<Plane>,
    /// What is cut away.
    #[serde(skip_serializing_if = "is_default")]
    pub clip: Clip,
    /// Whether the faces that clips cut show their values as a slice would, and close surfaces.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caps: Option<bool>,
    /// What values are taken between voxels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interpolation: Option<Interpolation>,
    /// How rays bend, in a volume that can be drawn so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RayPath>,
    /// What is drawn over the picture.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: Annotations,
    /// What changes through a movie, in ascending order of frame. [`Scene::at_frame`] follows it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key_frames: Vec<KeyFrame>,
    /// The step, size and accuracy of a saved view.
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: Defaults,
    /// The variables and derived fields that it is a picture of.
    #[serde(skip_serializing_if = "is_default")]
    pub data: SceneData,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads a number, or a list of them.
fn one_or_several<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number or a list of numbers")]
    enum Numbers {
        One(f64),
        Several(Vec<f64>),
    }
    Ok(match Numbers::deserialize(deserializer)? {
        Numbers::One(number) => vec![number],
        Numbers::Several(numbers) => numbers,
    })
}

/// What values are taken between voxels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Interpolation {
    /// A trilinear blend of the eight around.
    #[default]
    Linear,
    /// That of the nearest, so that voxels show as boxes.
    Nearest,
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

impl Scene {
    /// Parses JSON, which may start with a byte order mark.
    ///
    /// # Errors
    /// [`RenderError::Scene`] if the text is not a scene, has an unknown field, or has a value out of range.
    pub fn from_json(text: &str) -> Result<Self, RenderError> {
        Self::parse(text.trim_start_matches('\u{feff}').as_bytes(), None).map_err(RenderError::Scene)
    }

    /// With a `folder`, colour maps may be files in it.
    fn parse(json: &[u8], folder: Option<&Path>) -> Result<Self, String> {
        // Serde would take an array for the fields in order.
        if !json.trim_ascii_start().starts_with(b"{") {
            return Err("it is not a JSON object in UTF-8".into());
        }
        let mut scene: Self = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        for map in scene.channels.iter_mut().filter_map(|style| style.colour_map.as_mut()) {
            if let (ColourMap::Named(name), Some(folder)) = (&map, folder) {
                *map = ColourMap::find(name, folder).map_err(|error| error.to_string())?;
            }
        }
        check::scene(&scene)?;
        Ok(scene)
    }

    /// The scene as JSON, from which [`Scene::from_json`] gets exactly the same scene.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a scene has no map with other keys than strings") + "\n"
    }

    /// Reads a scene file. A `colour_map` in it may name a ParaView file, from the same folder.
    ///
    /// # Errors
    /// If the file cannot be read or is not a valid scene. The message names it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, RenderError> {
        let path = path.as_ref();
        let scene = Self::parse(&read_json(path)?, path.parent());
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

    /// Which of a volume's `count` fields it draws: those that it lists or marks as visible, and the first four.
    pub fn drawn_channels(&self, count: usize) -> Vec<usize> {
        let by_default = self.channels.len().max(DEFAULT_CHANNELS);
        let shown = |&channel: &usize| {
            self.channels.get(channel).and_then(|style| style.visible).unwrap_or(channel < by_default)
        };
        (0..count).filter(shown).collect()
    }

    /// Whether it draws a `channel` of `info` as segments: one of label IDs, unless its style treats them as values.
    pub fn draws_as_segments(&self, info: &VolumeInfo, channel: usize) -> bool {
        let style = self.channels.get(channel);
        info.channels[channel].is_segments()
            && style.is_none_or(|style| style.segments.is_some() || !style.colours_values())
    }

    /// Whether it gives a transfer function or a colour volume's opacity, as every saved scene does.
    pub(crate) fn has_written_look(&self) -> bool {
        self.channels.iter().any(|style| style.transfer.is_some())
            || self.colour.is_some_and(|style| style.opacity.is_some())
    }

    /// This scene with the camera turned further about `up` through the target, anticlockwise from above.
    #[must_use]
    pub fn orbited(&self, degrees: f64) -> Self {
        let orbit_degrees = Some(self.camera.orbit_degrees.unwrap_or(0.0) + degrees);
        Self { camera: Camera { orbit_degrees, ..self.camera }, ..self.clone() }
    }
}
