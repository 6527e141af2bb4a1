//! What to draw, as users write it.

mod automatic;
mod cache;
mod camera;
mod check;
mod clip;
mod defaults;
mod looks;
mod path;
mod resolved;
mod style;
mod tone;

pub use camera::{Camera, KeyFrame, Matrices, Projection};
pub use clip::{Axis, Clip, Plane, Sphere};
pub use defaults::Defaults;
pub use path::{RayPath, Steering};
pub use style::{ChannelStyle, ColourStyle, Measure, Scale, TransferPoint};

pub(crate) use cache::SceneCache;
pub(crate) use looks::ResolvedChannel;
pub(crate) use resolved::{ColourKey, ResolvedScene};

use crate::{Annotations, ColourMap, RenderError};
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
    #[serde(alias = "color", skip_serializing_if = "Option::is_none")]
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
    /// What is cut away.
    #[serde(skip_serializing_if = "is_default")]
    pub clip: Clip,
    /// What values are taken between voxels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interpolation: Option<Interpolation>,
    /// How rays bend, in a volume that can be drawn so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RayPath>,
    /// What is drawn over the picture.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: Annotations,
    /// The camera's way through a movie, in ascending order of frame. [`Scene::at_frame`] follows it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key_frames: Vec<KeyFrame>,
    /// The step, size and accuracy of a saved view.
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: Defaults,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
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

/// The content of a small JSON file, without any byte order mark.
pub(crate) fn read_json(path: &Path) -> Result<Vec<u8>, ReadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| ReadError::io(path.display(), error))?;
    match bytes.len() as u64 > MAX_FILE_BYTES {
        true => Err(ReadError::invalid(
            path.display(),
            format_args!("it is larger than {} MiB", MAX_FILE_BYTES >> 20),
        )),
        false => Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).into()),
    }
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

    /// This scene with every choice made for a picture of `source`, `size` pixels wide and high.
    ///
    /// # Errors
    /// If the scene is not valid or does not fit the volume, or the volume's statistics cannot be read.
    pub fn resolve(&self, source: &dyn BrickSource, size: [usize; 2]) -> Result<Self, RenderError> {
        let whole = |key: &KeyFrame| {
            // The orbit stays apart, since it says which way and how often the camera goes round.
            let camera = key.camera.or(self.camera);
            let unturned = Camera { orbit_degrees: camera.orbit_degrees.map(|_| 0.0), ..camera };
            let made = self.camera_as(unturned, source, size)?;
            Ok(KeyFrame { camera: Camera { orbit_degrees: camera.orbit_degrees, ..made }, ..*key })
        };
        let key_frames = self.key_frames.iter().map(whole).collect::<Result<_, RenderError>>()?;
        let mut resolved = ResolvedScene::new(self, source, size)?.to_scene(source.info());
        if !self.key_frames.is_empty() {
            // These follow the camera from frame to frame.
            resolved.clip.sphere = self.clip.sphere;
            resolved.annotations.scale_bar = self.annotations.scale_bar;
        }
        Ok(Self { key_frames, defaults: self.defaults.clone(), ..resolved })
    }

    fn camera_as(
        &self,
        camera: Camera,
        source: &dyn BrickSource,
        size: [usize; 2],
    ) -> Result<Camera, RenderError> {
        Ok(ResolvedScene::new(&Self { camera, ..self.clone() }, source, size)?.pose.camera)
    }

    /// This scene with the camera where its key frames put it at one `frame` of a movie.
    ///
    /// # Errors
    /// As [`Scene::resolve`].
    pub fn at_frame(
        &self,
        frame: usize,
        source: &dyn BrickSource,
        size: [usize; 2],
    ) -> Result<Self, RenderError> {
        check::scene(self).map_err(RenderError::Scene)?;
        // The way between two keys depends on those to each side, and on the first for its pole.
        let next = self.key_frames.partition_point(|key| key.frame <= frame);
        let near = self
            .key_frames
            .iter()
            .enumerate()
            .filter(|(index, _)| *index == 0 || (next.saturating_sub(2)..next + 2).contains(index));
        let made = |(_, key): (usize, &KeyFrame)| {
            let camera = key.camera.or(self.camera);
            Ok((key.frame, self.camera_as(camera, source, size)?, camera.orbit_degrees.unwrap_or(0.0)))
        };
        let keys = near.map(made).collect::<Result<Vec<_>, RenderError>>()?;
        let camera = if keys.is_empty() { self.camera } else { crate::camera::between(&keys, frame) };
        // The camera now has a place, which is in the world as it was stretched.
        let stretch = automatic::stretch(self, source.info());
        Ok(Self { camera, stretch, key_frames: Vec::new(), ..self.clone() })
    }

    /// This scene with the camera turned further about `up` through the target, anticlockwise from above.
    #[must_use]
    pub fn orbited(&self, degrees: f64) -> Self {
        let orbit_degrees = Some(self.camera.orbit_degrees.unwrap_or(0.0) + degrees);
        Self { camera: Camera { orbit_degrees, ..self.camera }, ..self.clone() }
    }
}
