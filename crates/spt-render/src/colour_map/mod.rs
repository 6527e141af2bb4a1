//! Colour maps: named ones, and those that ParaView exports.

mod ciede2000;
mod named;
mod paraview;
mod spaces;

pub(crate) use named::{DIVERGING, GLOW, Palette, SPECTRUM, blend};

use crate::RenderError;
use serde::{Deserialize, Serialize};
use spt_core::ReadError;
use std::path::Path;

/// The most stops in a map.
const MAX_STOPS: usize = 2048;

/// Colours across a window.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "`colour_map` is neither a name nor a list of stops with `at` and `rgb`")]
pub enum ColourMap {
    /// One of [`ColourMap::names`], in any case, or with `_r` after it for its reverse.
    Named(String),
    /// Colours in ascending order of place, which are interpolated.
    Stops(Vec<Stop>),
}

/// One colour of a [`ColourMap`]. Two at the same place make a jump.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stop {
    /// Its place in the window, from 0 to 1.
    pub at: f64,
    /// Its colour.
    pub rgb: [f64; 3],
    /// If every stop has one, these take the place of the transfer function's opacities.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opacity: Option<f64>,
}

impl ColourMap {
    /// The names of the built-in maps.
    pub fn names() -> impl Iterator<Item = &'static str> {
        named::names()
    }

    /// A built-in map by its name, or else the ParaView file `name`, which ends in `.json`, from `folder`.
    ///
    /// # Errors
    /// If there is no such map, or as [`ColourMap::load`].
    pub fn find(name: &str, folder: &Path) -> Result<Self, RenderError> {
        if Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            return Self::load(folder.join(name));
        }
        let map = Self::Named(name.into());
        map.stops().map(|_| map).map_err(RenderError::Options)
    }

    /// Reads a preset that ParaView exported as JSON, with its opacities if it has any.
    ///
    /// # Errors
    /// If the file cannot be read, or does not hold just one continuous map. The message names it.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, RenderError> {
        let path = path.as_ref();
        let map = paraview::parse(&crate::json::read_json(path)?).map(Self::Stops);
        let map = map.and_then(|map| map.stops().map(|_| map));
        Ok(map.map_err(|why| ReadError::invalid(path.display(), format_args!("bad colour map: {why}")))?)
    }

    /// Its stops, or why it is not valid.
    ///
    /// # Errors
    /// If it is neither a built-in map nor a valid list of stops.
    pub fn stops(&self) -> Result<Vec<Stop>, String> {
        let stops = match self {
            Self::Named(name) => return named::stops(name),
            Self::Stops(stops) => stops,
        };
        let fractions =
            stops.iter().flat_map(|stop| stop.rgb.into_iter().chain([stop.at]).chain(stop.opacity));
        if !(1..=MAX_STOPS).contains(&stops.len()) {
            Err(format!("a colour map has {} stops, but must have 1 to {MAX_STOPS}", stops.len()))
        } else if !fractions.into_iter().all(|number| (0.0..=1.0).contains(&number)) {
            Err("a colour map's places, colours and opacities must be from 0 to 1".into())
        } else if !stops.is_sorted_by_key(|stop| stop.at) {
            Err("a colour map's stops must be in ascending order".into())
        } else if stops.iter().any(|stop| stop.opacity.is_some() != stops[0].opacity.is_some()) {
            Err("all of a colour map's stops must have an opacity, or none".into())
        } else {
            Ok(stops.clone())
        }
    }
}
