//! Alpha and depth.

#![allow(dead_code, reason = "each test crate uses its own part")]

use super::fixtures::*;
use super::{automatic, variants};
use spt_core::{ChannelKind, Sample};
use spt_render::{
    Camera, ChannelStyle, FloatPicture, Mode, PixelFormat, Plane, Projection, RenderOptions, Scene, oracle,
};

fn in_floats() -> RenderOptions {
    RenderOptions { format: PixelFormat::Float, ..exact() }
}

fn draw_floats<T: Sample>(volume: &Volume<T>, scene: &Scene) -> FloatPicture {
    renderer(volume, in_floats()).render(scene, 0).unwrap().float.unwrap()
}

/// Holds a float frame to the oracle's, and its image to that of a plain frame.
#[track_caller]
fn check<T: Sample>(volume: &Volume<T>, scene: &Scene) {
    let frame = renderer(volume, in_floats()).render(scene, 0).unwrap();
    let plain = draw(volume, scene);
    assert!(plain.float.is_none());
    assert!(largest_difference(&frame.image, &plain.image) <= 1, "{}", scene.to_json());

    let found = frame.float.unwrap();
    let truth = oracle::render_float(volume, scene, 0, SIZE).unwrap();
    let squared_error = (&found.rgba - &truth.rgba).pow2().mean().unwrap();
    assert!(-10.0 * squared_error.log10() >= 45.0, "{squared_error} for {}", scene.to_json());
    let mut errors = Vec::new();
    for ((row, column), &depth) in found.depth.indexed_iter() {
        let alpha = found.rgba[[row, column, 3]];
        assert_eq!(depth.is_finite(), alpha > 0.0);
        if alpha > 0.1 {
            errors.push((depth - truth.depth[[row, column]]).abs());
        }
    }
    // Rounding decides which of two samples is larger, and whether a ray grazes a surface.
    let far_off = errors.iter().filter(|&&error| error > 0.25).count();
    assert!(
        errors.len() > 100 && far_off <= errors.len() / 50,
        "{far_off} of {} for {}",
        errors.len(),
        scene.to_json()
    );
}

pub fn alpha_and_depth_match_the_oracle() {
    let field = volume([70, 45, 37], waves);
    let tinted = |mode| Scene { background: Some([0.2, 0.1, 0.3]), ..sparse(mode) }.orbited(140.0);
    let on_white = |mode| Scene { background: Some([1.0; 3]), ..automatic(mode) };
    for scene in [variants(sparse), variants(tinted), variants(on_white)].concat() {
        check(&field, &scene);
    }
    let three = series([1, 3], [40, 45, 37], |_, c, [x, y, z]| waves([x + 9.0 * c as f64, y, z]));
    for scene in MODES.map(sparse) {
        check(&three, &Scene { channels: vec![scene.channels[0].clone(); 3], ..scene });
    }
    let colours = three.describe(|info| info.channel_kind = ChannelKind::Colour).unwrap();
    check(&colours, &automatic(Mode::Composite));
}

pub fn depth_is_the_distance_ahead_of_the_camera() {
    // Seen from z = 100, the values peak at z = 12 and fall to a half at z = 16.
    let ridge = volume([41, 41, 25], |[_, _, z]| (1.0 - (z - 12.0).abs() / 8.0).max(0.0) as f32);
    let channel =
        ChannelStyle { iso: Some(vec![0.5]), ..style(&[(0.0, [0.0; 3], 0.0), (1.0, [1.0; 3], 1e-3)]) };
    for projection in [Projection::Perspective, Projection::Orthographic] {
        let camera = Camera {
            eye: Some([20.0, 20.0, 100.0]),
            target: Some([20.0, 20.0, 0.0]),
            fov_degrees: Some(15.0),
            projection: Some(projection),
            ..Camera::default()
        };
        let slice = Some(Plane { index: Some(3), ..Plane::default() });
        for (mode, expected) in
            [(Mode::Composite, 88.0), (Mode::Mip, 88.0), (Mode::Iso, 84.0), (Mode::Slice, 97.0)]
        {
            let channels = vec![channel.clone()];
            let scene =
                Scene { camera, channels, slice, mode: Some(mode), step: Some(0.1), ..Scene::default() };
            let picture = draw_floats(&ridge, &scene);
            assert!(picture.depth.iter().all(|depth| (depth - expected).abs() < 0.06), "{mode:?}");
            // The slice is black, and still hides what is behind it.
            let alpha = picture.rgba[[0, 0, 3]];
            assert!(
                if mode == Mode::Composite { (alpha - 8e-3).abs() < 2e-4 } else { alpha > 0.99 },
                "{mode:?}"
            );
        }
    }
}

pub fn several_passes_give_the_alpha_and_depth_of_one() {
    let volume = volume([150, 130, 100], waves);
    for scene in MODES.map(sparse) {
        let frame = renderer_on(cramped(64), &volume, in_floats()).render(&scene, 0).unwrap();
        assert!(frame.stats.passes > 1 || scene.mode == Some(Mode::Slice));
        // A sum that is cut into passes is rounded differently.
        let own = frame.float.unwrap();
        let whole = draw_floats(&volume, &scene);
        let apart = |(a, b): (&f32, &f32)| if a == b { 0.0 } else { (a - b).abs() };
        let colours = own.rgba.iter().zip(&whole.rgba).map(apart).fold(0.0, f32::max);
        let depths = own.depth.iter().zip(&whole.depth).map(apart).fold(0.0, f32::max);
        assert!(colours < 1e-4 && depths < 1e-2, "{:?}: {colours} and {depths}", scene.mode);
    }
}
