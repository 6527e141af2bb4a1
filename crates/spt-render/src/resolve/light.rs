//! Where the key light stands.

use super::ResolvedScene;
use glam::DVec3;

/// To the left of the camera and above it, where readers expect light to come from.
const AZIMUTH_DEGREES: f64 = -35.0;
const ELEVATION_DEGREES: f64 = 30.0;

impl ResolvedScene {
    /// The unit direction in the world towards the key light.
    pub fn light_direction(&self) -> DVec3 {
        let azimuth = self.light.azimuth_degrees.unwrap_or(AZIMUTH_DEGREES).to_radians();
        let elevation = self.light.elevation_degrees.unwrap_or(ELEVATION_DEGREES).to_radians();
        let by_camera =
            DVec3::new(azimuth.sin() * elevation.cos(), -elevation.sin(), -azimuth.cos() * elevation.cos());
        self.light.from.map_or(self.pose.lens.axes * by_camera, DVec3::from).normalize()
    }
}
