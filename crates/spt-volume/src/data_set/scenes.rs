//! Data sets in pictures: what a scene says of them, and the magnitudes of vectors.

use super::{DERIVED, DataSet, HEIGHTS};
use crate::{Error, Scene, Volume};
use spt_core::{Role, VolumeInfo};
use spt_render::{RenderError, SceneData};
use std::str::FromStr;

fn parse<T: FromStr<Err = String>>(field: &str, text: &str) -> Result<T, Error> {
    text.parse().map_err(|why| RenderError::Scene(format!("`data.{field}`: {why}")).into())
}

impl DataSet {
    /// What a saved `scene` is a picture of.
    ///
    /// # Errors
    /// If one of its expressions is malformed.
    pub fn of_scene(scene: &Scene) -> Result<Self, Error> {
        let SceneData { variables, magnitudes, derive, segments, heights, height_levels, resample } =
            scene.data.clone();
        Ok(Self {
            with: Vec::new(),
            variables,
            magnitudes,
            derive: derive.iter().map(|text| parse("derive", text)).collect::<Result<_, _>>()?,
            segments,
            heights: heights.map(|text| parse("heights", &text)).transpose()?,
            height_levels,
            resample: resample.map(|text| parse("resample", &text)).transpose()?,
        })
    }

    /// What a scene keeps of it. A scene names no files, and one of a single variable serves any other.
    pub fn for_scene(&self) -> SceneData {
        if self.is_plain() && self.variables != [Self::ALL] {
            return SceneData::default();
        }
        SceneData {
            variables: self.variables.clone(),
            magnitudes: self.magnitudes,
            derive: self.derive.iter().map(ToString::to_string).collect(),
            segments: self.segments.clone(),
            heights: self.heights.as_ref().map(ToString::to_string),
            height_levels: self.height_levels.clone(),
            resample: self.resample.as_ref().map(ToString::to_string),
        }
    }

    /// Leaves out the work that the volume of `info` holds the result of, as a store that was built with it does.
    fn less_what_is_in(mut self, info: &VolumeInfo) -> Self {
        let held = info.attributes.get(DERIVED).map_or("", String::as_str);
        if self.derive.iter().all(|own| held.lines().any(|line| line == own.to_string())) {
            self.variables.extend(self.derive.drain(..).map(|own| own.name));
        }
        if info.attributes.contains_key(HEIGHTS) {
            self.heights = None;
            self.height_levels.clear();
        }
        self
    }
}

impl Volume {
    /// The volume that `scene` is a picture of. That is this one with what the scene's `data` adds, and with each
    /// vector as its magnitude unless the scene has looks for channels. Pictures and movies start with this.
    ///
    /// # Errors
    /// As [`Volume::reopened`].
    pub fn for_scene(&self, scene: &Scene) -> Result<Self, Error> {
        let volume = self.with_data_of(scene)?;
        let channels = &volume.info().channels;
        let has_vector = channels
            .windows(2)
            .any(|pair| matches!(pair[0].role, Role::Component { .. }) && pair[0].role == pair[1].role);
        if has_vector && scene.channels.is_empty() && scene.colour.is_none() {
            return volume.reopened(&DataSet { magnitudes: true, ..volume.data_set() });
        }
        Ok(volume)
    }

    /// As [`Volume::for_scene`], with vectors left as they are unless the scene's `data` says otherwise.
    ///
    /// # Errors
    /// As [`Volume::reopened`].
    pub fn with_data_of(&self, scene: &Scene) -> Result<Self, Error> {
        let own = self.data_set();
        let wanted = own.or(&DataSet::of_scene(scene)?.less_what_is_in(self.info()));
        if wanted == own { Ok(self.clone()) } else { self.reopened(&wanted) }
    }
}
