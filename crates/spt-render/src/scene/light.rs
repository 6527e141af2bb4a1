//! The key light, as users write it.

use serde::{Deserialize, Serialize};

/// Where the light that shades and casts shadows comes from. It moves with the camera unless it has a `from`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Light {
    /// The direction in the world in which it stands, in place of the angles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<[f64; 3]>,
    /// How far to the right of the camera it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub azimuth_degrees: Option<f64>,
    /// How far above the camera it stands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub elevation_degrees: Option<f64>,
}
