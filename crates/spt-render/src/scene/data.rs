//! What a scene is a picture of.

use serde::{Deserialize, Serialize};

/// The variables and derived fields that a scene's channels are, as the command's flags have them. It names no files.
///
/// A [`Renderer`](crate::Renderer) does not look at this: whoever opens the volume does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SceneData {
    /// `--var`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<String>,
    /// Whether each vector among them is one channel, its magnitude.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub magnitudes: bool,
    /// `--derive`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub derive: Vec<String>,
    /// `--segments`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub segments: Vec<String>,
    /// `--heights`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heights: Option<String>,
    /// `--height-levels`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub height_levels: Vec<f64>,
    /// `--resample`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resample: Option<String>,
}
