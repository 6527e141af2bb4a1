//! Shadows, the key light, and the faces that clips cut.

use super::fixtures::*;
use super::mixes::labelled;
use super::{WHITE, automatic, in_colour, variants};
use spt_core::{Coordinates, Sample, SourceBricks};
use spt_render::live::{Planner, Request};
use spt_render::{
    Accuracy, Axis, Camera, ChannelStyle, Clip, ColourStyle, Corner, Light, Mode, Plane, Projection,
    RenderOptions, Scene, Sphere, oracle,
};
use std::sync::Arc;

/// Each sample of the oracle sends nine shadow rays.
const SMALL: [usize; 2] = [36, 30];
const CORNER: Option<Corner> = Some(Corner { point: None, side: None });

fn shadowed(scene: Scene) -> Scene {
    Scene { shadows: true, ..scene }
}

fn from(direction: [f64; 3]) -> Light {
    Light { from: Some(direction), ..Light::default() }
}

/// Checks a picture with shadows against real shadow rays, and that they make a far greater difference.
#[track_caller]
fn check_shadows<T: Sample>(volume: &Volume<T>, scene: Scene, decibels: f64) {
    let scene = shadowed(Scene { step: Some(1.0), ..scene });
    let mut renderer = renderer(volume, RenderOptions { size: SMALL, ..exact() });
    let truth = oracle::render(&volume.clone(), &scene, 0, SMALL).unwrap();
    let [with, without] = [true, false].map(|shadows| {
        let image = renderer.render(&Scene { shadows, ..scene.clone() }, 0).unwrap().image;
        oracle::psnr(image.view(), truth.view())
    });
    println!("{with:.1} dB with shadows, and {without:.1} without");
    assert!(with >= decibels && with > without + 6.0, "{with:.1} dB with shadows, and {without:.1} without");
}

pub fn shadows_in_smooth_fields_match_real_shadow_rays() {
    let cloud = sparse(Mode::Composite);
    let field = volume([40, 36, 34], waves);
    check_shadows(&field, cloud.clone(), 35.0);
    for direction in [[-1.0, 0.2, 0.1], [0.3, 1.0, 0.4], [0.0, 0.0, -1.0]] {
        check_shadows(&field, Scene { light: from(direction), shading: Some(true), ..cloud.clone() }, 35.0);
    }
    let clip = Clip { corner: CORNER, z: Some([4, 34]), ..Clip::default() };
    check_shadows(&field, Scene { clip, caps: Some(true), ..cloud.clone() }, 35.0);

    let depths = Coordinates::Listed((0..20).map(|layer| f64::from(layer * layer) / 12.0).collect());
    let uneven = series([1, 2], [36, 30, 20], |_, c, p| waves(p.map(|v| v + 25.0 * c as f64)));
    let uneven = uneven.describe(|info| info.axes[0].coordinates = depths).unwrap();
    check_shadows(&uneven, Scene { channels: vec![cloud.channels[0].clone(); 2], ..cloud }, 35.0);

    let colours = series([1, 3], [34; 3], |_, c, p| (255.0 * waves(p.map(|v| v + 30.0 * c as f64))) as u8);
    let misty = ColourStyle { opacity: Some(0.15), key: Some([0.5; 3]), ..ColourStyle::default() };
    check_shadows(&in_colour(colours), Scene { colour: Some(misty), ..Scene::default() }, 35.0);
}

pub fn surfaces_and_segments_cast_soft_shadows() {
    check_shadows(&volume([40, 36, 34], waves), sparse(Mode::Iso), 27.0);
    let hidden = ChannelStyle { visible: Some(false), ..ChannelStyle::default() };
    let light = from([25.0, 23.0, 8.0]);
    check_shadows(&labelled(), Scene { channels: vec![hidden], light, ..Scene::default() }, 27.0);
}

pub fn a_shadow_falls_opposite_the_light() {
    // A ball floats 20 voxels over a floor, which is seen from above with a voxel to a pixel.
    let solid = |p: [f64; 3]| f32::from(p[2] < 4.0 || distance(p, [37.0, 30.0, 24.0]) < 6.0);
    let field = volume([75, 61, 34], solid);
    let camera = Camera {
        target: Some([37.0, 30.0, 0.0]),
        from: Some([0.0, 0.0, 1.0]),
        projection: Some(Projection::Orthographic),
        height: Some(61.0),
        ..Camera::default()
    };
    let look = ChannelStyle { iso: Some(vec![0.5]), ..style(&[(0.4, WHITE, 0.0), (0.6, WHITE, 1.0)]) };
    for mode in [Mode::Composite, Mode::Iso] {
        let scene = Scene { camera, channels: vec![look.clone()], mode: Some(mode), ..Scene::default() };
        let mut renderer = renderer(&field, exact());
        for (side, dark, bright) in [(1.0, 17, 57), (-1.0, 57, 17)] {
            let lit =
                shadowed(Scene { light: from([side, 0.0, 1.0]), shading: Some(false), ..scene.clone() });
            let image = renderer.render(&lit, 0).unwrap().image;
            let [dark, bright] = [dark, bright].map(|column| image[[30, column, 0]]);
            assert!(dark < 150 && bright > 240, "{dark} and {bright} in {mode:?}");
        }
    }
}

pub fn shadows_follow_the_step_and_the_camera_in_any_loop() {
    let field = series([2, 1], [70, 40, 40], |t, _, [x, y, z]| waves([x + 15.0 * t as f64, y, z]));
    let scene =
        shadowed(Scene { clip: Clip { corner: CORNER, ..Clip::default() }, ..sparse(Mode::Composite) });
    let mut warm = renderer_on(cramped(4), &field, exact());
    let mut backend = crate::backend();
    let source = Arc::new(SourceBricks::new(field.clone(), 1 << 20).unwrap());
    let mut planner = Planner::new(source, &mut *backend, SIZE, 1 << 28).unwrap();
    for (degrees, step) in [(0.0, 0), (10.0, 0), (170.0, 0), (170.0, 1)] {
        let mut request = Request::new(scene.orbited(degrees), step, SIZE);
        request.accuracy = Accuracy::Exact;
        let cold = renderer(&field, exact()).render(&request.scene, step).unwrap().image;
        assert!(largest_difference(&warm.render(&request.scene, step).unwrap().image, &cold) <= 1);

        planner.request(&request).unwrap();
        while !planner.drawing().is_some_and(|drawing| drawing.status.is_finished) {
            planner.update(&mut *backend, u64::MAX).unwrap();
            std::thread::yield_now();
        }
        assert!(largest_difference(&planner.drawing().unwrap().march(&mut *backend).unwrap(), &cold) <= 1);
    }
}

pub fn caps_corners_and_placed_lights_match_the_oracle() {
    let field = volume([70, 40, 36], waves);
    let plane = Some(Plane { normal: Some([0.4, -1.0, 0.3]), ..Plane::default() });
    let sphere = Some(Sphere { centre: None, radius: 22.0 });
    let light = Light { azimuth_degrees: Some(50.0), ..Light::default() };
    for (clip, projection) in [
        (Clip { corner: CORNER, ..Clip::default() }, Projection::Perspective),
        (Clip { corner: CORNER, z: Some([0, 30]), ..Clip::default() }, Projection::Orthographic),
        (Clip { plane, sphere, ..Clip::default() }, Projection::Perspective),
    ] {
        let camera = Camera { projection: Some(projection), ..Camera::default() };
        for scene in variants(sparse) {
            checked(&field, &Scene { clip, camera, light, caps: Some(true), ..scene });
        }
    }
    let clip = Clip { plane, ..Clip::default() };
    let colours = series([1, 3], [40; 3], |_, c, p| (255.0 * waves(p.map(|v| v + 30.0 * c as f64))) as u8);
    for mode in [Mode::Composite, Mode::Iso] {
        checked(&in_colour(colours.clone()), &Scene { clip, ..automatic(mode) });
        checked(&labelled(), &Scene { clip, ..automatic(mode) });
    }
}

pub fn a_corner_stays_where_it_is_during_an_orbit() {
    let field = volume([70, 40, 36], waves);
    let clip = Clip { corner: CORNER, ..Clip::default() };
    let corner = |scene: &Scene| renderer(&field, exact()).resolve(scene).unwrap().clip.corner.unwrap();
    // From the side a ray crosses the gap, and from behind it ends there.
    for (scene, degrees) in variants(sparse).into_iter().zip([160.0, 90.0, -80.0, 100.0, 70.0]) {
        let scene = Scene { clip, caps: Some(true), ..scene };
        assert_eq!(corner(&scene.orbited(degrees)), corner(&scene));
        let image = checked(&field, &scene.orbited(degrees));
        let saved = renderer(&field, exact()).resolve(&scene.orbited(degrees)).unwrap();
        assert!(largest_difference(&draw(&field, &saved).image, &image) <= 1);
    }
    for degrees in [0.0, 80.0] {
        checked(&labelled(), &Scene { clip, ..automatic(Mode::Composite) }.orbited(degrees));
    }
}

pub fn a_cut_face_has_the_colours_of_a_slice() {
    // The ball is wide enough to hold bricks that its surface does not cross.
    let ball = |p: [f64; 3]| if distance(p, [48.0; 3]) < 46.0 { 0.5 + waves(p) / 2.0 } else { 0.0 };
    let field = volume([97; 3], ball);
    let points = [(0.1, [0.0; 3], 0.0), (0.5, [0.0, 0.2, 1.0], 0.3), (1.0, [1.0, 0.8, 0.0], 0.3)];
    let channels = vec![ChannelStyle { iso: Some(vec![0.25]), ..style(&points) }];
    let plane = Some(Plane { axis: Some(Axis::Z), index: Some(48), ..Plane::default() });
    let camera = Camera {
        eye: Some([48.0, 48.0, 200.0]),
        projection: Some(Projection::Orthographic),
        height: Some(50.0),
        ..Camera::default()
    };
    let scene = Scene { channels, camera, step: Some(0.25), shading: Some(true), ..Scene::default() };
    let slice = draw(&field, &Scene { mode: Some(Mode::Slice), slice: plane, ..scene.clone() }).image;
    for mode in [Mode::Composite, Mode::Iso] {
        let cut = Scene { mode: Some(mode), clip: Clip { plane, ..Clip::default() }, ..scene.clone() };
        assert!(
            largest_difference(&draw(&field, &Scene { caps: Some(true), ..cut.clone() }).image, &slice) <= 2
        );
        // A scene that has its own transfer function, as all saved ones do, keeps its picture.
        assert!(largest_difference(&draw(&field, &cut).image, &slice) > 40);
    }
}
