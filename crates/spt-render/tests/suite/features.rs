//! Cameras, clips and looks on every back end.

use super::fixtures::*;
use super::{WHITE, automatic, in_colour, variants};
use ndarray::{Array3, Axis as Along};
use spt_core::{ArraySource, Coordinates, SourceBricks};
use spt_render::live::{Planner, Request};
use spt_render::{
    Accuracy, Annotations, Axis, Camera, ChannelStyle, Clip, ColourMap, ColourStyle, Interpolation, Matrices,
    Measure, Mode, Plane, Projection, RenderError, RenderOptions, Scene, Sphere,
};
use std::sync::Arc;

fn parallel_from(direction: [f64; 3]) -> Camera {
    // At the automatic size, the rays of two columns would lie exactly in faces of the volume.
    Camera {
        from: Some(direction),
        zoom: Some(0.99),
        projection: Some(Projection::Orthographic),
        ..Camera::default()
    }
}

/// The rows and columns that have any light.
fn lit_extent(image: &Array3<u8>) -> [usize; 2] {
    [0, 1].map(|axis| image.axis_iter(Along(axis)).filter(|line| line.iter().any(|&byte| byte > 0)).count())
}

pub fn orthographic_cameras_match_the_oracle_and_keep_sizes() {
    let field = volume([70, 45, 37], waves);
    for direction in [[0.0, 0.0, 1.0], [-1.0, 0.0, 0.0], [0.5, -0.7, 0.4]] {
        for scene in variants(|mode| Scene { camera: parallel_from(direction), ..sparse(mode) }) {
            // Seen edge on, a slice shows nothing.
            if scene.mode != Some(Mode::Slice) || direction[2] != 0.0 {
                checked(&field, &scene);
            }
        }
    }
    let camera = Camera { height: Some(SIZE[1] as f64), zoom: None, ..parallel_from([0.0, 0.0, 1.0]) };
    let solid = Scene { camera, channels: vec![style(&[(0.0, WHITE, 1.0)])], ..Scene::default() };
    assert_eq!(lit_extent(&checked(&volume([32, 22, 200], |_| 1u8), &solid)), [21, 31]);
}

pub fn clips_match_the_oracle_and_save_reading() {
    let field = volume([100, 70, 66], waves);
    let boxed = Clip { x: Some([40, 61]), z: Some([3, 50]), ..Clip::default() };
    let plane =
        Some(Plane { point: Some([60.0, 30.0, 30.0]), normal: Some([1.0, -0.4, 0.2]), ..Plane::default() });
    let sphere = Some(Sphere { centre: Some([48.0, 28.0, 30.0]), radius: 16.0 });
    let whole = draw(&field, &sparse(Mode::Composite)).stats.cut;
    for clip in [
        boxed,
        Clip { plane, ..Clip::default() },
        Clip { sphere, ..Clip::default() },
        Clip { plane, sphere, ..boxed },
    ] {
        for (scene, projection) in
            variants(sparse).into_iter().zip([None, Some(Projection::Orthographic)].into_iter().cycle())
        {
            checked(&field, &Scene { clip, camera: Camera { projection, ..Camera::default() }, ..scene });
        }
        assert!(draw(&field, &Scene { clip, ..sparse(Mode::Composite) }).stats.cut < whole);
    }
}

pub fn a_clip_box_shows_what_a_crop_does() {
    let (clip, shifted) =
        (Clip { x: Some([20, 55]), ..Clip::default() }, |[x, y, z]: [f64; 3]| waves([x + 20.0, y, z]));
    let crop = volume([35, 40, 30], shifted)
        .describe(|info| info.axes[2].coordinates = Coordinates::Even { origin: 20.0, step: 1.0 });
    let scene = sparse(Mode::Composite);
    let clipped = draw(&volume([70, 40, 30], waves), &Scene { clip, ..scene.clone() }).image;
    assert_close(clipped.view(), draw(&crop.unwrap(), &scene).image.view(), 55.0, &scene);
}

pub fn unsmoothed_slices_show_only_the_voxels_own_values() {
    let stripes = volume([9, 7, 40], |[x, y, z]| (z as u8 + 100) * ((x + y) as u8 % 2));
    let scene = Scene {
        channels: vec![style(&[(0.0, [0.0; 3], 1.0), (255.0, WHITE, 1.0)])],
        mode: Some(Mode::Slice),
        slice: Some(Plane { axis: Some(Axis::Z), index: Some(32), ..Plane::default() }),
        interpolation: Some(Interpolation::Nearest),
        ..Scene::default()
    };
    assert!(checked(&stripes, &scene).iter().all(|grey| [0, 132].contains(grey)));
    let field = volume([70, 45, 37], waves);
    for scene in variants(sparse).into_iter().filter(|scene| scene.mode != Some(Mode::Iso)) {
        checked(&field, &Scene { interpolation: Some(Interpolation::Nearest), ..scene.orbited(10.0) });
    }
}

pub fn colour_maps_windows_and_levels_match_the_oracle() {
    let field = volume([50, 40, 37], waves);
    let look = ChannelStyle {
        colour_map: Some(ColourMap::Named("Viridis_r".into())),
        window: Some([0.3, 0.8]),
        levels: Some(3),
        ..Default::default()
    };
    for scene in variants(automatic) {
        checked(&field, &Scene { channels: vec![look.clone()], annotations: Annotations::labels(), ..scene });
    }
}

pub fn opacity_follows_brightness_or_nearness_to_a_colour() {
    // A dark red half and a bright green one, each with bricks of its own.
    let halves = in_colour(series([1, 3], [140, 20, 20], |_, c, [x, _, _]| {
        [[90u8, 0, 0], [40, 250, 40]][usize::from(x > 70.0)][c]
    }));
    let by = |measure, fade| ColourStyle {
        measure: Some(measure),
        key: Some([0.35, 0.0, 0.0]),
        fade: Some(fade),
        ..ColourStyle::default()
    };
    for (colour, shows_green) in [
        (by(Measure::Brightness, [0.2, 0.5]), true),
        (by(Measure::Brightness, [0.5, 0.2]), false),
        (by(Measure::Distance, [0.1, 0.4]), true),
        (by(Measure::Distance, [0.4, 0.1]), false),
    ] {
        let image = checked(
            &halves,
            &Scene { colour: Some(colour), camera: parallel_from([0.0, 1.0, 0.0]), ..Scene::default() },
        );
        let [left, right] = [15, 60].map(|column| image[[SIZE[1] / 2, column, 0]] > 0);
        assert_eq!([left, right], [!shows_green, shows_green], "{colour:?}");
    }
}

/// A right-handed camera at `(30, -100, 20)` that looks along y, with z up and lengths doubled.
pub fn matrices(is_parallel: bool, reversed_z: bool) -> Matrices {
    let view =
        [[2.0, 0.0, 0.0, 0.0], [0.0, 0.0, -2.0, 0.0], [0.0, 2.0, 0.0, 0.0], [-60.0, -40.0, -200.0, 1.0]];
    let (aspect, [near, far]) =
        (SIZE[0] as f64 / SIZE[1] as f64, if reversed_z { [600.0, 20.0] } else { [20.0, 600.0] });
    let projection = match is_parallel {
        true => [
            [1.0 / 70.0 / aspect, 0.0, 0.0, 0.0],
            [0.0, -1.0 / 70.0, 0.0, 0.0],
            [0.0, 0.0, 1.0 / (near - far), 0.0],
            [0.0, 0.0, near / (near - far), 1.0],
        ],
        false => [
            [3.0 / aspect, 0.0, 0.0, 0.0],
            [0.0, -3.0, 0.0, 0.0],
            [0.0, 0.0, far / (near - far), -1.0],
            [0.0, 0.0, near * far / (near - far), 0.0],
        ],
    };
    Matrices { view, projection, reversed_z }
}

pub fn matrices_give_the_picture_of_the_same_camera() {
    let (field, scene) =
        (volume([60, 45, 37], waves), Scene { shading: Some(true), ..sparse(Mode::Composite) });
    let (eye, target, fov_degrees) =
        (Some([30.0, -100.0, 20.0]), Some([30.0, 0.0, 20.0]), Some(2.0 * (1f64 / 3.0).atan().to_degrees()));
    let with = |matrices| Scene {
        camera: Camera { matrices: Some(matrices), ..Camera::default() },
        ..scene.clone()
    };
    for is_parallel in [false, true] {
        let projection = is_parallel.then_some(Projection::Orthographic);
        let camera = Camera { eye, target, fov_degrees, projection, height: Some(70.0), ..Camera::default() };
        let plain = checked(&field, &Scene { camera, ..scene.clone() });
        for reversed_z in [false, true] {
            assert!(
                largest_difference(&checked(&field, &with(matrices(is_parallel, reversed_z))), &plain) <= 1
            );
        }
        // Off centre by five pixels.
        let mut shifted = matrices(is_parallel, false);
        shifted.projection[if is_parallel { 3 } else { 2 }][0] =
            if is_parallel { 10.0 } else { -10.0 } / SIZE[0] as f64;
        let moved = checked(&field, &with(shifted)).slice_move(ndarray::s![.., 5.., ..]);
        assert!(largest_difference(&moved, &plain.slice_move(ndarray::s![.., ..-5, ..])) <= 1);
    }
    // A near plane inside the volume cuts it open.
    let mut near_inside = matrices(false, true);
    (near_inside.projection[2][2], near_inside.projection[3][2]) = (0.0, 240.0);
    let plane = Plane { point: Some([0.0, 20.0, 0.0]), normal: Some([0.0, -1.0, 0.0]), ..Plane::default() };
    let clipped =
        Scene { clip: Clip { plane: Some(plane), ..Clip::default() }, ..with(matrices(false, true)) };
    assert!(largest_difference(&checked(&field, &with(near_inside)), &checked(&field, &clipped)) <= 1);
}

pub fn a_picture_in_bands_is_the_picture_made_whole() {
    let (field, size) = (volume([40, 20, 30], waves), [1300, 1001]);
    let scene = Scene { step: Some(8.0), annotations: Annotations::labels(), ..sparse(Mode::Composite) };
    let mut bands = Vec::new();
    let sink = |band: ndarray::ArrayView3<'_, u8>| {
        bands.push(band.to_owned());
        Ok::<_, RenderError>(())
    };
    renderer(&field, RenderOptions { size, memory: 32 << 20, ..exact() })
        .render_bands(&scene, 0, sink)
        .unwrap();
    let joined =
        ndarray::concatenate(Along(0), &bands.iter().map(|band| band.view()).collect::<Vec<_>>()).unwrap();
    assert_eq!(bands.len(), 2);
    assert_eq!(
        largest_difference(
            &joined,
            &renderer(&field, RenderOptions { size, ..exact() }).render(&scene, 0).unwrap().image
        ),
        0
    );
}

pub fn a_finished_live_picture_is_the_renderers() {
    let field: ArraySource<'_, _> =
        series([2, 2], [70, 40, 40], |t, c, [x, y, z]| waves([x + 9.0 * t as f64, y + 20.0 * c as f64, z]));
    let (mut backend, source) =
        (crate::backend(), Arc::new(SourceBricks::new(field.clone(), 1 << 20).unwrap()));
    let mut planner = Planner::new(source, &mut *backend, SIZE, 1 << 28).unwrap();
    for (scene, step) in variants(automatic).into_iter().zip([0, 1, 1, 0, 1]) {
        let mut request = Request::new(scene.orbited(50.0 * step as f64), step, SIZE);
        request.accuracy = Accuracy::Exact;
        planner.request(&request).unwrap();
        while !planner.drawing().is_some_and(|drawing| drawing.status.is_finished) {
            planner.update(&mut *backend, u64::MAX).unwrap();
            std::thread::yield_now();
        }
        let (drawing, whole) = (
            planner.drawing().unwrap(),
            renderer(&field, exact()).render(&request.scene, step).unwrap().image,
        );
        assert!(largest_difference(&drawing.march(&mut *backend).unwrap(), &whole) <= 1, "{:?}", scene.mode);
        assert_close(drawing.march_roughly(&mut *backend, 1.5).unwrap().view(), whole.view(), 20.0, &scene);
    }
}
