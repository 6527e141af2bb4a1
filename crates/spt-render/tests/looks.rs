//! Colour maps, labels, key frames and picking, none of which depend on the back end.

#[path = "suite/fixtures.rs"]
mod fixtures;

use fixtures::*;
use ndarray::s;
use spt_core::{Coordinates, SourceBricks};
use spt_render::{
    Annotations, Backend, Camera, ChannelStyle, ColourMap, CpuBackend, KeyFrame, Mode, Projection,
    RenderOptions, Scene, Stop, pick,
};

fn backend() -> Box<dyn Backend> {
    Box::new(CpuBackend::new())
}

fn imported(json: &str) -> Result<Vec<Stop>, String> {
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    std::fs::write(&file, json).unwrap();
    match ColourMap::load(&file).map_err(|error| error.to_string())? {
        ColourMap::Stops(stops) => Ok(stops),
        named => panic!("{named:?}"),
    }
}

fn at(stops: &[Stop], place: f64) -> Stop {
    *stops.iter().rfind(|stop| (stop.at - place).abs() < 1e-9).unwrap()
}

/// The expected colours are those that VTK 9's `vtkColorTransferFunction` gives.
#[test]
fn a_ciede2000_map_takes_the_shortest_way_between_its_colours() {
    let stops =
        imported(r#"{"ColorSpace": "Lab/CIEDE2000", "RGBPoints": [0, 0, 0, 1, 8, 1, 1, 0]}"#).unwrap();
    for (place, expected) in
        [(0.25, [0.408, 0.404, 0.659]), (0.5, [0.553, 0.553, 0.561]), (0.75, [0.737, 0.737, 0.514])]
    {
        let [a, b] = stops.array_windows().find(|[_, b]| b.at >= place).unwrap();
        let found =
            std::array::from_fn(|c| a.rgb[c] + (b.rgb[c] - a.rgb[c]) * (place - a.at) / (b.at - a.at));
        assert!(distance(found, expected) < 0.01, "{found:?} at {place}");
    }
}

/// The expected colours are those that VTK 9's `vtkColorTransferFunction` gives.
#[test]
fn paraview_maps_are_interpolated_in_their_own_colour_space() {
    for (space, quarter) in [
        ("RGB", [0.325, 0.225, 0.625]),
        ("HSV", [0.359, 0.145, 0.775]),
        ("Lab", [0.473, 0.25, 0.617]),
        ("Diverging", [0.627, 0.676, 1.0]),
    ] {
        let stops = imported(&format!(
            "\u{feff}[{{\"Name\": \"x\", \"ColorSpace\": \"{space}\", \"RGBPoints\": [10, 0.2, 0.3, 0.8, 30, 0.7, 0.0, 0.1], \"Points\": [10, 0, 0.5, 0, 15, 0.2, 0.5, 0, 30, 1, 0.5, 0]}}]\r\n"
        ));
        let found = at(&stops.unwrap(), 0.25);
        assert!(distance(found.rgb, quarter) < 0.005 && found.opacity == Some(0.2), "{space}: {found:?}");
    }
}

#[test]
fn bad_colour_maps_are_refused_with_their_cause() {
    for (json, cause) in [
        (r#"[{"Name": "a"}, {"Name": "b"}]"#, "2 presets (a, b)"),
        (r#"[{"IndexedColors": [1, 0, 0]}]"#, "categories"),
        (r#"{"RGBPoints": [0, 0, 0, 0, 1, 1, 1]}"#, "runs of four"),
        (r#"{"RGBPoints": [1, 0, 0, 0, 1, 1, 1, 1]}"#, "ascending"),
        (r#"{"RGBPoints": [0, 0, 0, 0, 1, 255, 255, 255]}"#, "from 0 to 1"),
        (r#"{"ColorSpace": "CMYK", "RGBPoints": [0, 0, 0, 0, 1, 1, 1, 1]}"#, "cmyk"),
        ("<ColorMaps/>", "line 1"),
    ] {
        let message = imported(json).unwrap_err();
        assert!(message.contains(cause) && message.contains(".json"), "{message}");
    }
    let unknown = Scene::from_json(r#"{"channels": [{"colour_map": "jet"}]}"#).unwrap_err().to_string();
    assert!(unknown.contains("`jet`") && unknown.contains("viridis"), "{unknown}");
}

#[test]
fn a_window_and_a_map_change_a_given_transfer_function_and_keep_its_opacities() {
    let given =
        style(&[(0.0, [0.5; 3], 0.0), (1.0, [0.5; 3], 0.0), (1.0, [0.5; 3], 0.4), (4.0, [0.5; 3], 1.0)]);
    let look = ChannelStyle {
        window: Some([10.0, 18.0]),
        colour_map: Some(ColourMap::Named("gray".into())),
        ..given
    };
    let scene = renderer(&volume([4; 3], waves), exact())
        .resolve(&Scene { channels: vec![look], ..Scene::default() })
        .unwrap();
    let expected = style(&[
        (10.0, [0.0; 3], 0.0),
        (12.0, [0.25; 3], 0.0),
        (12.0, [0.25; 3], 0.4),
        (18.0, [1.0; 3], 1.0),
    ]);
    assert_eq!(scene.channels[0].transfer, expected.transfer);
}

#[test]
fn levels_are_evenly_spaced_inside_the_window() {
    let look = ChannelStyle { window: Some([0.0, 1.0]), levels: Some(3), ..ChannelStyle::default() };
    let scene = Scene { channels: vec![look], mode: Some(Mode::Iso), ..Scene::default() };
    assert_eq!(
        renderer(&volume([9; 3], waves), exact()).resolve(&scene).unwrap().channels[0].iso,
        Some(vec![0.25, 0.5, 0.75])
    );
}

#[test]
fn a_scale_bar_has_its_true_length_and_is_never_drawn_from_a_guess() {
    let camera = Camera {
        from: Some([0.0, 0.0, 1.0]),
        projection: Some(Projection::Orthographic),
        height: Some(30.0),
        ..Camera::default()
    };
    let annotations = Annotations { scale_bar: true, ..Annotations::default() };
    let scene =
        Scene { camera, annotations, channels: vec![style(&[(0.0, [0.0; 3], 0.0)])], ..Scene::default() };
    let longest_bar = |step: Option<f64>, units: &str, stretch: f64| {
        let described = volume([9; 3], waves).describe(|info| {
            for axis in &mut info.axes {
                (axis.coordinates, axis.units) = (
                    step.map_or(Coordinates::Index, |step| Coordinates::Even { origin: 0.0, step }),
                    units.into(),
                );
            }
        });
        let scene = Scene { stretch: Some([stretch, 1.0, 1.0]), ..scene.clone() };
        let image = renderer(&described.unwrap(), RenderOptions { size: [400, 300], ..exact() })
            .render(&scene, 0)
            .unwrap()
            .image;
        image
            .slice(s![.., .., 0])
            .rows()
            .into_iter()
            .map(|row| row.iter().filter(|&&red| red > 200).count())
            .max()
            .unwrap()
    };
    // A pixel is 0.1 wide in the world, so the bars are 5 and 2 µm.
    assert_eq!([longest_bar(Some(0.5), "µm", 1.0), longest_bar(Some(0.5), "µm", 3.0)], [50, 60]);
    assert_eq!(
        [
            longest_bar(None, "µm", 1.0),
            longest_bar(Some(0.5), "", 1.0),
            longest_bar(Some(0.5), "degrees_east", 1.0)
        ],
        [0; 3]
    );
}

#[test]
fn labels_fit_any_picture_and_any_text() {
    let named =
        volume([9; 3], waves).describe(|info| info.channels[0].name = "温度\n\u{0}".repeat(500)).unwrap();
    let annotations = Annotations { title: "é\t".repeat(900), cut: true, ..Annotations::labels() };
    for (size, eye) in
        [([1, 1], None), ([7, 300], None), ([300, 9], None), ([200, 200], Some([4.0, 4.0, 3.0]))]
    {
        let plain = Scene {
            camera: Camera { eye, target: eye.map(|_| [9.0; 3]), ..Camera::default() },
            ..Scene::default()
        };
        let mut renderer = renderer(&named, RenderOptions { size, ..exact() });
        let labelled =
            renderer.render(&Scene { annotations: annotations.clone(), ..plain.clone() }, 0).unwrap().image;
        assert_ne!(labelled, renderer.render(&plain, 0).unwrap().image);
    }
}

#[test]
fn a_camera_passes_smoothly_through_its_key_frames_and_round_an_orbit() {
    let source = SourceBricks::new(volume([21; 3], waves), 1 << 20).unwrap();
    let key = |frame, camera| KeyFrame { frame, camera, ..KeyFrame::default() };
    let start = Camera { eye: Some([10.0, -90.0, 10.0]), ..Camera::default() };
    let key_frames = vec![
        key(0, start),
        key(8, Camera { orbit_degrees: Some(360.0), ..start }),
        key(12, Camera { zoom: Some(4.0), orbit_degrees: Some(360.0), ..start }),
    ];
    let written = Scene { key_frames, ..Scene::default() };
    for scene in [written.resolve(&source, SIZE).unwrap(), written] {
        let eye = |frame| scene.at_frame(frame, &source, SIZE).unwrap().camera.eye.unwrap();
        assert!(distance(eye(8), eye(0)) < 1e-9 && distance(eye(99), [10.0, -15.0, 10.0]) < 1e-9);
        let on_orbit = |frame| {
            (distance(eye(frame), [10.0; 3]) - 100.0).abs() < 1e-9 && (eye(frame)[2] - 10.0).abs() < 1e-9
        };
        assert!((0..8).all(on_orbit) && eye(1)[0] > 10.0 && eye(3)[1] > 50.0 && eye(5)[0] < 10.0);
        assert!((8..12).all(|frame| eye(frame + 1)[1] > eye(frame)[1]));
    }
}

#[test]
fn a_pixel_names_the_voxel_that_it_shows() {
    let spike = [50.0, 12.0, 20.0];
    let source =
        SourceBricks::new(volume([71, 25, 41], |p| (100.0 - 30.0 * distance(p, spike)) as u8), 1 << 20)
            .unwrap();
    let camera = Camera {
        from: Some([0.0, 0.0, 1.0]),
        projection: Some(Projection::Orthographic),
        height: Some(SIZE[1] as f64),
        ..Camera::default()
    };
    let look =
        ChannelStyle { iso: Some(vec![65.0]), ..style(&[(80.0, [0.0; 3], 0.0), (100.0, [1.0; 3], 0.5)]) };
    for (mode, z, value) in [
        (Mode::Composite, 20, 100.0),
        (Mode::Mip, 20, 100.0),
        (Mode::Slice, 20, 100.0),
        (Mode::Iso, 21, 70.0),
    ] {
        let scene = Scene { camera, channels: vec![look.clone()], mode: Some(mode), ..Scene::default() };
        let picked = pick(&source, &scene, 0, SIZE, [37 + 15, 30]).unwrap().unwrap();
        assert_eq!((picked.voxel, picked.values), ([z, 12, 50], vec![(0, value)]), "{mode:?}");
        assert_eq!(pick(&source, &scene, 0, SIZE, [0, 0]).unwrap(), None);
    }
}
