//! A camera's way from key frame to key frame.

use crate::Camera;
use glam::DVec3;
use std::array::from_fn;
use std::f64::consts::{PI, TAU};

/// What is interpolated: the target, up, the eye's azimuth, elevation and distance, and the field of view and
/// height. The last three are logarithms, so that a zoom seems steady and never passes through zero.
type Numbers = [f64; 11];

/// A key frame whose camera has every choice made.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub frame: usize,
    pub camera: Camera,
    /// Those that led to the camera.
    pub orbit_degrees: f64,
}

/// The camera at `frame`, on a smooth way through `keys`, which stays at the first before it and the last after.
///
/// They are in order, and there is at least one.
pub(crate) fn between(keys: &[Key], frame: usize) -> Camera {
    let next = keys.partition_point(|key| key.frame <= frame);
    let Key { frame: start, camera: last, .. } = keys[next.saturating_sub(1)];
    if frame <= start || next == keys.len() {
        return last;
    }
    let vector = |field: Option<[f64; 3]>| DVec3::from(field.expect("every choice is made"));
    let pole = vector(keys[0].camera.up).normalize();
    let east = pole.any_orthonormal_vector();
    let mut numbers: Vec<Numbers> = Vec::new();
    for (index, Key { camera, orbit_degrees, .. }) in keys.iter().enumerate() {
        let target = vector(camera.target);
        let up = vector(camera.up).normalize();
        let back = vector(camera.eye) - target;
        let mut azimuth = back.dot(pole.cross(east)).atan2(back.dot(east));
        if let Some(before) = numbers.last() {
            // The short way round, apart from the orbit that was asked for.
            let expected = before[6] + (orbit_degrees - keys[index - 1].orbit_degrees).to_radians();
            azimuth = expected + (azimuth - expected + PI).rem_euclid(TAU) - PI;
        }
        let elevation = PI / 2.0 - back.angle_between(pole);
        let fov = camera.fov_degrees.unwrap_or(1.0);
        let height = camera.height.unwrap_or(2.0 * back.length() * (fov.to_radians() / 2.0).tan());
        let [distance, fov, height] = [back.length(), fov, height].map(f64::ln);
        numbers.push([
            target.x, target.y, target.z, up.x, up.y, up.z, azimuth, elevation, distance, fov, height,
        ]);
    }

    let slope = |piece: usize, i: usize| {
        (numbers[piece + 1][i] - numbers[piece][i]) / (keys[piece + 1].frame - keys[piece].frame) as f64
    };
    // The harmonic mean of the slopes to each side never overshoots a key, and is 0 beside a pause.
    let tangent = |key: usize, i: usize| {
        let before = slope(key.saturating_sub(1), i);
        let after = slope(key.min(keys.len() - 2), i);
        if before * after > 0.0 { 2.0 * before * after / (before + after) } else { 0.0 }
    };
    let span = (keys[next].frame - start) as f64;
    let t = (frame - start) as f64 / span;
    let now: Numbers = from_fn(|i| {
        let from = numbers[next - 1][i];
        let to = numbers[next][i];
        let bend = t * (1.0 - t) * span * ((1.0 - t) * tangent(next - 1, i) - t * tangent(next, i));
        from + (to - from) * t * t * (3.0 - 2.0 * t) + bend
    });
    let [.., azimuth, elevation, distance, fov, height] = now;
    let level = east * azimuth.cos() + pole.cross(east) * azimuth.sin();
    let target = DVec3::from_slice(&now);
    let back = level * elevation.cos() + pole * elevation.sin();
    Camera {
        eye: Some((target + back * distance.exp()).into()),
        target: Some(target.into()),
        up: Some(DVec3::from_slice(&now[3..]).into()),
        fov_degrees: Some(fov.exp()),
        height: last.height.map(|_| height.exp()),
        ..last
    }
}
