//! Scene files, and the choices made for what they leave out.

#[path = "suite/fixtures.rs"]
mod fixtures;

use fixtures::*;
use spt_core::Sample;
use spt_render::{Backend, ChannelStyle, CpuBackend, Mode, Scale, Scene, TransferPoint};

fn backend() -> Box<dyn Backend> {
    Box::new(CpuBackend::new())
}

fn resolved<T: Sample>(volume: &Volume<T>, scene: &Scene) -> Scene {
    renderer(volume, exact()).resolve(scene).unwrap()
}

fn automatic_transfer<T: Sample>(volume: &Volume<T>) -> Vec<TransferPoint> {
    resolved(volume, &Scene::default()).channels.remove(0).transfer.unwrap()
}

/// About normal, with a deviation of 1.
fn noise([x, y, z]: [f64; 3]) -> f64 {
    let uniform = |k: f64| ((12.9898 * x + 78.233 * y + 37.719 * z + k).sin() * 43_758.545).rem_euclid(1.0);
    (0..12).map(|k| uniform(k.into())).sum::<f64>() - 6.0
}

#[test]
fn a_file_with_a_byte_order_mark_and_crlf_loads() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scene.json");
    std::fs::write(&path, "\u{feff}{\r\n\"mode\": \"mip\",\r\n\"step\": 2\r\n}\r\n").unwrap();
    assert_eq!(
        Scene::load(&path).unwrap(),
        Scene { mode: Some(Mode::Mip), step: Some(2.0), ..Scene::default() }
    );

    std::fs::write(&path, "{\"step\": 0}").unwrap();
    for path in [path, folder.path().join("absent.json"), folder.path().into()] {
        assert!(Scene::load(&path).unwrap_err().to_string().starts_with(&format!("{}: ", path.display())));
    }
}

#[test]
fn bad_scenes_are_refused_with_the_reason() {
    let point = |value: f64| format!(r#"{{"value": {value}, "rgb": [0, 0, 0], "opacity": 0}}"#);
    let descending = format!(r#"{{"channels": [{{"transfer": [{}, {}]}}]}}"#, point(1.0), point(0.0));
    let log_of_zero = format!(r#"{{"channels": [{{"scale": "log", "transfer": [{}]}}]}}"#, point(0.0));
    let cases = [
        ("", "not a JSON object"),
        ("[]", "not a JSON object"),
        (r#"{"step": 1"#, "EOF"),
        (r#"{"shadng": true}"#, "unknown field `shadng`"),
        (r#"{"camera": {"fov": 3}}"#, "unknown field `fov`"),
        (r#"{"mode": "xray"}"#, "unknown variant `xray`"),
        (r#"{"step": -1}"#, "`step` is -1.0, but must be positive"),
        (r#"{"step": 1e-9}"#, "this volume needs"),
        (r#"{"step": 1e300}"#, "more than 1e12 voxels"),
        (r#"{"background": [255, 0, 0]}"#, "from 0 to 1"),
        (r#"{"stretch": [1, 0, 1]}"#, "not 0"),
        (r#"{"stretch": [1e300, 1e300, 1]}"#, "too large or too small"),
        (r#"{"camera": {"fov_degrees": 180}}"#, "below 180"),
        (r#"{"camera": {"up": [0, 0, 0]}}"#, "a direction"),
        (r#"{"camera": {"eye": [1, 2, 3], "target": [1, 2, 3]}}"#, "at its target"),
        (r#"{"camera": {"eye": [0, 0, 9], "target": [0, 0, 0], "up": [0, 0, 1]}}"#, "line of sight"),
        (r#"{"camera": {"eye": [1e30, 0, 0]}}"#, "away from it"),
        (r#"{"channels": [{"transfer": []}]}"#, "has 0 points"),
        (r#"{"channels": [{"transfer": [{"value": 0}]}]}"#, "missing field `rgb`"),
        (r#"{"channels": [{}, {}]}"#, "it has 2 channels, and the volume has 1"),
        (r#"{"channels": [{"visible": false}]}"#, "0 channels are visible"),
        (r#"{"colour": {}}"#, "for a colour volume"),
        (&descending, "in channel 0, at transfer point 1, `value` is 0.0"),
        (&log_of_zero, "positive on a log scale"),
    ];
    let mut renderer = renderer(&volume([8; 3], waves), exact());
    for (json, reason) in cases {
        let error =
            Scene::from_json(json).and_then(|scene| renderer.render(&scene, 0)).unwrap_err().to_string();
        assert!(error.contains(reason), "{json} gave: {error}");
    }
}

#[test]
fn extreme_but_valid_scenes_render() {
    let grey = |low: f64, high: f64| vec![style(&[(low, [0.0; 3], 0.0), (high, [1.0; 3], 1.0)])];
    let scenes = [
        Scene { step: Some(1e11), ..Scene::default() },
        Scene { opacity_length: Some(1e-300), ..Scene::default() },
        Scene { opacity_length: Some(1e300), ..Scene::default() },
        Scene { stretch: Some([1e-5, 1.0, 1e5]), ..Scene::default() },
        Scene { channels: grey(f64::MIN, f64::MAX), ..Scene::default() },
        Scene { channels: grey(0.0, 1e-320), ..Scene::default() },
        Scene { channels: grey(0.5, 0.5), ..Scene::default() },
    ];
    let fields = [
        volume([40; 3], |p| waves(p).into()),
        volume([40; 3], |p| f64::MAX * (2.0 * f64::from(waves(p)) - 1.0)),
    ];
    for mut renderer in fields.iter().map(|field| renderer(field, exact())) {
        for (scene, mode) in scenes.iter().flat_map(|scene| MODES.map(|mode| (scene, Some(mode)))) {
            assert_eq!(renderer.render(&Scene { mode, ..scene.clone() }, 0).unwrap().stats.passes, 1);
        }
    }
}

#[test]
fn a_saved_scene_gives_the_same_picture() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scene.json");
    let volume = series([1, 6], [20, 30, 10], |_, c, p| waves(p.map(|v| v + 7.0 * c as f64)));
    for mode in MODES {
        let scene = Scene { mode: Some(mode), ..Scene::default() }.orbited(25.0);
        resolved(&volume, &scene).save(&path).unwrap();
        let loaded = Scene::load(&path).unwrap();
        assert!(!loaded.to_json().contains("null"));
        assert_eq!(resolved(&volume, &loaded), loaded);
        assert_eq!(draw(&volume, &loaded).image, draw(&volume, &scene).image);
    }
}

#[test]
fn an_orbit_is_anticlockwise_from_above() {
    let scene = Scene::from_json(r#"{"camera": {"eye": [11, 1, 5], "target": [1, 1, 0]}}"#).unwrap();
    let eye = resolved(&volume([3; 3], waves), &scene.orbited(60.0).orbited(30.0)).camera.eye.unwrap();
    assert!(distance(eye, [1.0, 11.0, 5.0]) < 1e-9);
}

#[test]
fn the_automatic_camera_keeps_the_volume_in_the_picture_through_an_orbit() {
    let solid = Scene { channels: vec![style(&[(0.0, [1.0; 3], 1.0)])], ..Scene::default() };
    for shape in [[30, 30, 30], [90, 20, 5], [8, 8, 70]] {
        let mut renderer = renderer(&volume(shape, |_| 1u8), exact());
        let mut margin = usize::MAX;
        for turn in 0..12 {
            let image = renderer.render(&solid.orbited(30.0 * f64::from(turn)), 0).unwrap().image;
            let drawn = image.indexed_iter().filter(|(_, byte)| **byte > 0);
            margin = drawn
                .map(|((y, x, _), _)| y.min(x).min(SIZE[1] - 1 - y).min(SIZE[0] - 1 - x))
                .fold(margin, usize::min);
        }
        assert!((1..=4).contains(&margin), "{margin} pixels spare for {shape:?}");
    }
}

#[test]
fn the_automatic_slice_is_seen_from_above_though_depth_points_down() {
    for points_down in [false, true] {
        let north_east = volume([20, 20, 5], |[x, y, _]| u8::from(x > 10.0 && y > 10.0));
        let ocean = north_east.describe(|info| info.axes[0].points_down = points_down).unwrap();
        let image = draw(&ocean, &Scene { mode: Some(Mode::Slice), ..Scene::default() }).image;
        assert!(image[[15, 52, 0]] > 200 && image[[15, 22, 0]] == 0 && image[[45, 52, 0]] == 0);
    }
}

#[test]
fn a_thin_volume_is_not_faint() {
    let sheet =
        volume(
            [150, 150, 3],
            |p| if distance([p[0], p[1], 0.0], [75.0, 75.0, 0.0]) < 40.0 { 9u8 } else { 0 },
        );
    assert!(middle(&draw(&sheet, &Scene::default()).image)[0] > 200);
}

#[test]
fn a_dominant_background_and_its_noise_are_transparent() {
    for sign in [1.0, -1.0] {
        let spot = |p| sign * (100.0 - 15.0 * distance(p, [20.0; 3])).max(0.0);
        let transfer =
            automatic_transfer(&volume([40; 3], |p| (1003.0 + 3.0 * noise(p) + spot(p)).round() as u16));
        let clear = transfer.iter().find(|point| point.opacity == 0.0).unwrap();
        assert!((9.0..20.0).contains(&(sign * (clear.value - 1003.0))), "clear up to {}", clear.value);
        assert!(transfer.iter().any(|point| sign * (point.value - 1003.0) > 50.0 && point.opacity > 0.5));
    }
}

#[test]
fn data_signed_about_zero_gets_a_diverging_map() {
    let transfer = automatic_transfer(&volume([30; 3], |p| noise(p) + 0.1));
    let (low, middle, high) = (transfer[0], transfer[transfer.len() / 2], transfer[transfer.len() - 1]);
    assert!((low.value + high.value).abs() < 1e-9 && middle.value == 0.0 && middle.opacity == 0.0);
    assert!(low.rgb[2] > low.rgb[0] && high.rgb[0] > high.rgb[2] && low.opacity > 0.0);
    // The quiet band is wholly empty, from edge to edge.
    assert_eq!(transfer.iter().filter(|point| point.opacity == 0.0).count(), 3);
}

#[test]
fn a_files_own_colour_and_window_are_used() {
    let described = volume([20; 3], waves).describe(|info| {
        (info.channels[0].colour, info.channels[0].window) = (Some([0.0, 1.0, 0.5]), Some([0.25, 0.75]));
    });
    let transfer = automatic_transfer(&described.unwrap());
    let last = transfer[transfer.len() - 1];
    assert_eq!((transfer[0].value, last.value, last.rgb), (0.25, 0.75, [0.0, 1.0, 0.5]));
}

#[test]
fn a_log_scale_needs_no_transfer_function() {
    let scene = Scene {
        channels: vec![ChannelStyle { scale: Some(Scale::Log), ..ChannelStyle::default() }],
        ..Scene::default()
    };
    let volume = volume([25; 3], |[x, _, _]| 10f64.powf(-x / 4.0));
    let transfer = resolved(&volume, &scene).channels.remove(0).transfer.unwrap();
    assert!((transfer[transfer.len() / 2].value.log10() + 3.0).abs() < 1e-6);
    checked(&volume, &scene);
}

#[test]
fn a_volume_with_nothing_in_it_shows_the_background() {
    let volume = volume([35; 3], |_| f32::NAN);
    for mode in MODES {
        let scene = Scene { mode: Some(mode), background: Some([1.0; 3]), ..Scene::default() };
        assert!(draw(&volume, &scene).image.iter().all(|&byte| byte == 255));
    }
}
