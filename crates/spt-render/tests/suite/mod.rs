//! What every back end must draw. A test crate defines `backend()`, and calls `suite!` with its tests' attributes.

pub mod features;
pub mod fixtures;
pub mod floats;
pub mod light;
pub mod measurements;
pub mod mixes;
pub mod shortcuts;

#[allow(unused_imports, reason = "a test crate may want only the fixtures")]
pub use features::*;
use fixtures::*;
#[allow(unused_imports, reason = "as above")]
pub use floats::*;
#[allow(unused_imports, reason = "as above")]
pub use light::*;
#[allow(unused_imports, reason = "as above")]
pub use measurements::*;
#[allow(unused_imports, reason = "as above")]
pub use mixes::*;
use ndarray::s;
#[allow(unused_imports, reason = "as above")]
pub use shortcuts::*;
use spt_core::{ChannelKind, Coordinates};
use spt_render::{Camera, ChannelStyle, ColourStyle, Mode, Plane, RenderOptions, Scale, Scene};

/// Declares every test of the suite.
#[macro_export]
macro_rules! suite {
    ($(#[$attribute:meta])*) => {
        $crate::declare_tests!([$(#[$attribute])*]
            every_mode_matches_the_oracle
            bricks_leave_no_seams
            awkward_sizes_render
            a_camera_inside_the_volume_sees_what_is_ahead
            opacity_follows_the_slab_formula
            uneven_depths_lie_at_their_true_places
            missing_values_are_transparent_and_leave_neighbours_untouched
            infinities_take_the_colours_at_the_ends
            sixteen_bit_values_are_told_apart
            nine_decades_are_told_apart
            wide_values_in_a_narrow_window_do_not_band
            one_value_keeps_one_colour_over_time
            the_order_of_channels_does_not_matter
            a_sheared_sphere_is_round
            colour_volumes_match_the_oracle
            photographs_have_their_first_slice_on_top_unmirrored
            several_passes_give_the_picture_of_one
            a_movie_made_cold_equals_one_made_warm
            very_long_rays_reach_their_end
            orthographic_cameras_match_the_oracle_and_keep_sizes
            clips_match_the_oracle_and_save_reading
            a_clip_box_shows_what_a_crop_does
            unsmoothed_slices_show_only_the_voxels_own_values
            colour_maps_windows_and_levels_match_the_oracle
            opacity_follows_brightness_or_nearness_to_a_colour
            matrices_give_the_picture_of_the_same_camera
            a_picture_in_bands_is_the_picture_made_whole
            a_finished_live_picture_is_the_renderers
            a_tint_is_in_proportion_to_the_value_unless_it_has_a_gamma
            tints_rise_from_any_background
            a_colour_bar_has_the_colours_of_the_picture
            a_colour_volumes_surface_has_its_own_colours
            each_mode_beside_another_matches_the_oracle
            a_slice_hides_the_cloud_behind_it_and_is_veiled_by_that_in_front
            a_surface_takes_the_colours_of_another_field
            segments_match_the_oracle
            sliced_segments_have_only_their_own_colours
            several_passes_give_the_mix_of_one
            shadows_in_smooth_fields_match_real_shadow_rays
            surfaces_and_segments_cast_soft_shadows
            a_shadow_falls_opposite_the_light
            shadows_follow_the_step_and_the_camera_in_any_loop
            caps_corners_and_placed_lights_match_the_oracle
            a_corner_stays_where_it_is_during_an_orbit
            a_cut_face_has_the_colours_of_a_slice
            shortcuts_stay_close_to_the_exact_picture
            shortcuts_lose_no_speck
            shortcuts_do_not_depend_on_passes
        );
    };
}

const WHITE: [f64; 3] = [1.0; 3];

/// `scene` in every mode, and shaded where that is not the default.
fn variants(scene: impl Fn(Mode) -> Scene) -> Vec<Scene> {
    let shaded = Scene { shading: Some(true), ..scene(Mode::Composite) };
    MODES.into_iter().map(scene).chain([shaded]).collect()
}

fn automatic(mode: Mode) -> Scene {
    Scene { mode: Some(mode), step: Some(0.7), ..Scene::default() }
}

/// A slice that shows each voxel of a row of `len` in the middle of five pixels, in grey.
fn along_a_row<T: spt_core::Sample>(volume: &Volume<T>, len: usize, style: ChannelStyle) -> Vec<u8> {
    let camera = distant([(len - 1) as f64 / 2.0, 1.0, 1.0], [0.0, 0.0, 1.0], SIZE[1] as f64 / 5.0);
    let image = checked(
        volume,
        &Scene {
            camera,
            channels: vec![style],
            mode: Some(Mode::Slice),
            stretch: Some([1.0; 3]),
            ..Scene::default()
        },
    );
    (0..len).map(|x| image[[SIZE[1] / 2, SIZE[0] / 2 + 5 * x - 5 * (len - 1) / 2, 0]]).collect()
}

pub fn every_mode_matches_the_oracle() {
    let volume = volume([70, 45, 37], waves);
    let slice =
        Some(Plane { point: Some([30.0, 20.0, 15.0]), normal: Some([0.3, -0.5, 1.0]), ..Default::default() });
    let tinted = |mode| Scene { background: Some([0.2, 0.1, 0.3]), slice, ..sparse(mode) }.orbited(140.0);
    for scene in [variants(sparse), variants(tinted), variants(automatic)].concat() {
        checked(&volume, &scene);
    }
}

pub fn bricks_leave_no_seams() {
    let volume = volume([66, 66, 66], waves);
    // Rays along a face would show a seam most, and the middle ones lie exactly in two.
    let cameras = [distant([32.0; 3], [0.0, 1.0, 0.0], 40.0), distant([32.0; 3], [0.6, 0.64, 0.48], 40.0)];
    for (camera, shading) in cameras.into_iter().flat_map(|camera| [(camera, false), (camera, true)]) {
        let scene = Scene { camera, shading: Some(shading), ..sparse(Mode::Composite) };
        assert!(largest_difference(&draw(&volume, &scene).image, &truth(&volume, &scene)) <= 1);
    }
}

pub fn awkward_sizes_render() {
    for shape in [[1, 1, 1], [40, 35, 1], [1, 50, 1], [2, 2, 2], [33, 34, 65], [2049, 100, 100]] {
        let volume = volume(shape, |position| (255.0 * waves(position)) as u8);
        let mut renderer = renderer(&volume, exact());
        for mode in [None, Some(Mode::Composite), Some(Mode::Mip)] {
            let scene = Scene { mode, ..Scene::default() };
            assert_close(
                renderer.render(&scene, 0).unwrap().image.view(),
                truth(&volume, &scene).view(),
                45.0,
                &scene,
            );
        }
    }
}

pub fn a_camera_inside_the_volume_sees_what_is_ahead() {
    let volume = volume([100, 70, 70], waves);
    let (eye, target) = (Some([40.0, 32.0, 30.0]), Some([90.0, 40.0, 20.0]));
    let camera = Camera { eye, target, fov_degrees: Some(80.0), ..Camera::default() };
    let slice = Some(Plane { point: target, normal: Some([1.0, 0.0, 0.0]), ..Default::default() });
    for scene in variants(|mode| Scene { camera, slice, ..sparse(mode) }) {
        checked(&volume, &scene);
    }
    assert!(draw(&volume, &Scene { camera, ..sparse(Mode::Composite) }).stats.cut < 4 * 3 * 3);
}

pub fn opacity_follows_the_slab_formula() {
    let tall = |info: &mut spt_core::VolumeInfo| {
        info.axes[0].coordinates = Coordinates::Even { origin: 0.0, step: 5.0 }
    };
    let cube = volume([41, 41, 9], |_| 7u8).describe(tall).unwrap();
    let expected = 255.0 * (1.0 - 0.9f64.powf(40.0 / 4.0));
    for direction in [[1.0, 0.0, 0.0], [0.0, -1.0, 0.0], [0.0, 0.0, 1.0]] {
        for step in [0.3, 1.7] {
            let scene = Scene {
                camera: distant([20.0; 3], direction, 60.0),
                channels: vec![style(&[(0.0, WHITE, 0.1)])],
                step: Some(step),
                opacity_length: Some(4.0),
                stretch: Some([1.0; 3]),
                ..Scene::default()
            };
            let found = middle(&checked(&cube, &scene))[0];
            assert!((f64::from(found) - expected).abs() <= 0.6, "{found} along {direction:?} at step {step}");
        }
    }
}

pub fn uneven_depths_lie_at_their_true_places() {
    let depths = [0.0, 10.0, 30.0, 100.0, 250.0, 500.0, 1000.0];
    let ocean = volume([60, 40, 7], |[x, _, z]| (depths[z as usize] + x.sin()) as f32).describe(|info| {
        let [z, y, x] = &mut info.axes;
        (z.coordinates, z.units, z.points_down) = (Coordinates::Listed(depths.into()), "m".into(), true);
        (y.coordinates, y.units) = (Coordinates::Even { origin: 40.0, step: -2.0 }, "degrees_north".into());
        (x.coordinates, x.units) = (Coordinates::Even { origin: 0.0, step: 2.0 }, "degrees_east".into());
    });
    let ocean = ocean.unwrap();
    for scene in variants(automatic) {
        checked(&ocean, &Scene { step: None, ..scene });
    }
    let [sx, sy, sz] = renderer(&ocean, exact()).resolve(&Scene::default()).unwrap().stretch.unwrap();
    assert!(sx == 1.0 && sy == 1.0 && (118.0 / 10.0..118.0).contains(&(1000.0 * sz)));

    // The value is the depth, so a vertical slice darkens evenly upwards.
    let scene = Scene {
        camera: distant([59.0, 0.0, -500.0 * sz], [0.0, -1.0, 0.0], 1000.0 * sz),
        channels: vec![style(&[(0.0, [0.0; 3], 1.0), (1000.0, WHITE, 1.0)])],
        mode: Some(Mode::Slice),
        slice: Some(Plane { point: None, normal: Some([0.0, 1.0, 0.0]), ..Default::default() }),
        ..Scene::default()
    };
    for (row, &grey) in checked(&ocean, &scene).slice(s![.., SIZE[0] / 2, 0]).iter().enumerate() {
        assert!(
            (f64::from(grey) - 255.0 * (row as f64 + 0.5) / SIZE[1] as f64).abs() < 1.0,
            "{grey} in row {row}"
        );
    }
}

pub fn missing_values_are_transparent_and_leave_neighbours_untouched() {
    let in_hole = |[x, _, z]: [f64; 3]| distance([x, 0.0, z], [30.0, 0.0, 30.0]) < 9.0;
    let field = |hole: bool| {
        volume([61, 20, 61], |p| if hole && in_hole(p) { f32::NAN } else { 2.0 * waves(p) - 1.0 })
    };
    let look = style(&[(-1.0, [0.0, 0.3, 1.0], 0.1), (1.0, [1.0, 0.3, 0.0], 0.2)]);
    let (camera, background) = (distant([30.0, 10.0, 30.0], [0.0, -1.0, 0.0], 61.0), Some([0.0, 1.0, 0.0]));
    let scene = Scene { camera, background, channels: vec![look], shading: Some(true), ..Scene::default() };
    let (holed, whole) = (checked(&field(true), &scene), checked(&field(false), &scene));
    for ((row, column, c), &byte) in holed.indexed_iter() {
        match distance([row as f64, column as f64, 0.0], [30.0, 37.0, 0.0]) {
            ..8.0 => assert_eq!(byte, [0, 255, 0][c]),
            11.5.. => assert!(byte.abs_diff(whole[[row, column, c]]) <= 1),
            _ => {}
        }
    }
    for scene in variants(automatic) {
        checked(&field(true), &scene.orbited(20.0));
    }
}

pub fn infinities_take_the_colours_at_the_ends() {
    let row = [0.5, 0.5, f32::INFINITY, 0.5, 0.5, 0.5, f32::NEG_INFINITY, 0.5, 0.5];
    let volume = volume([9, 3, 3], |[x, _, _]| row[x as usize]);
    let camera = distant([4.0, 1.0, 1.0], [0.0, 0.0, 1.0], SIZE[1] as f64 / 4.5);
    let channels = vec![style(&[(0.0, [0.2; 3], 1.0), (1.0, WHITE, 1.0)])];
    let image = draw(&volume, &Scene { camera, channels, mode: Some(Mode::Slice), ..Scene::default() }).image;
    assert_eq!(
        [-16, -9, 0, 9, 16].map(|x| image[[SIZE[1] / 2, (37 + x) as usize, 0]]),
        [153, 255, 153, 51, 153]
    );
    // Turned, so that no pixel lies exactly on a jump to infinity.
    for scene in variants(|mode| sparse(mode).orbited(10.0)) {
        checked(&volume, &scene);
    }
}

fn assert_even_greys(greys: &[u8]) {
    let even = |(i, &grey): (usize, &u8)| {
        (f64::from(grey) - 255.0 * i as f64 / (greys.len() - 1) as f64).abs() < 1.0
    };
    assert!(greys.iter().enumerate().all(even), "{greys:?}");
}

pub fn sixteen_bit_values_are_told_apart() {
    // The brick spans the whole type.
    let volume = volume([11, 3, 8], |[x, _, z]| match z as usize {
        6 => 0,
        7 => u16::MAX,
        _ => 40_000 + x as u16,
    });
    let window = [(40_000.0, [0.0; 3], 1.0), (40_010.0, WHITE, 1.0)];
    let flanked = [(0.0, [0.0, 1.0, 0.0], 1.0), window[0], window[1], (65_535.0, [1.0, 0.0, 0.0], 1.0)];
    assert_even_greys(&along_a_row(&volume, 11, style(&window)));
    assert_even_greys(&along_a_row(&volume, 11, style(&flanked)));
}

pub fn nine_decades_are_told_apart() {
    // Each value is three voxels wide, so that no pixel mixes in a neighbour that is ten times larger.
    let thirds = |info: &mut spt_core::VolumeInfo| {
        info.axes[2].coordinates = Coordinates::Even { origin: -1.0 / 3.0, step: 1.0 / 3.0 }
    };
    let volume = volume([33, 3, 3], |[x, _, _]| 10f32.powi(x as i32 / 3 - 10)).describe(thirds).unwrap();
    let logarithmic =
        ChannelStyle { scale: Some(Scale::Log), ..style(&[(1e-10, [0.0; 3], 1.0), (1.0, WHITE, 1.0)]) };
    let by_decade: Vec<_> = (0..11).map(|i| (10f64.powi(i - 10), [f64::from(i) / 10.0; 3], 1.0)).collect();
    assert_even_greys(&along_a_row(&volume, 11, logarithmic));
    assert_even_greys(&along_a_row(&volume, 11, style(&by_decade)));
}

pub fn wide_values_in_a_narrow_window_do_not_band() {
    let grey = |low: f64, high: f64| style(&[(low, [0.0; 3], 1.0), (high, WHITE, 1.0)]);
    assert_even_greys(&along_a_row(
        &volume([11, 3, 3], |[x, _, _]| 1e12 + x / 10.0),
        11,
        grey(1e12, 1e12 + 1.0),
    ));
    let with_outlier = volume([11, 3, 8], |[x, _, z]| if z == 7.0 { 1e6 } else { x as f32 * 1e-4 });
    assert_even_greys(&along_a_row(&with_outlier, 11, grey(0.0, 1e-3)));

    // A brick that was rounded for a wide window is not good enough for a narrow one.
    let slice = Some(Plane { point: Some([0.0; 3]), normal: None, ..Default::default() });
    let scene =
        |high| Scene { channels: vec![grey(0.0, high)], mode: Some(Mode::Slice), slice, ..Scene::default() };
    let mut zoomed = renderer(&with_outlier, exact());
    zoomed.render(&scene(1e6), 0).unwrap();
    assert_eq!(zoomed.render(&scene(1e-3), 0).unwrap().image, checked(&with_outlier, &scene(1e-3)));
}

pub fn one_value_keeps_one_colour_over_time() {
    let drifting = series([4, 1], [21, 21, 21], |t, _, [x, y, _]| (x - 10.0) * (1.0 + t as f64) * y + 500.0);
    let mut renderer = renderer(&drifting, exact());
    let scene = Scene { mode: Some(Mode::Slice), ..Scene::default() };
    let frames: Vec<_> = (0..4).map(|step| renderer.render(&scene, step).unwrap().image).collect();
    assert!(frames.iter().all(|frame| middle(frame) == middle(&frames[0]) && middle(frame) != [0; 3]));
    assert_ne!(frames[0], frames[3]);
}

pub fn the_order_of_channels_does_not_matter() {
    let blob = |centre: f64, p| (1.0 - distance(p, [centre, 20.0, 20.0]) / 22.0).max(0.0) as f32;
    let look = |rgb| ChannelStyle { iso: Some(vec![0.4]), ..style(&[(0.1, [0.0; 3], 0.0), (0.8, rgb, 0.3)]) };
    for scene in variants(automatic) {
        let [listed, swapped] = [[0, 1], [1, 0]].map(|order| {
            let volume = series([1, 2], [75, 40, 40], |_, c, p| blob([25.0, 42.0][order[c]], p));
            let channels = order.map(|c| look([[1.0, 0.2, 0.0], [0.0, 0.6, 1.0]][c])).into();
            checked(&volume, &Scene { channels, ..scene.clone() })
        });
        assert!(largest_difference(&listed, &swapped) <= 1);
    }
}

pub fn a_sheared_sphere_is_round() {
    let affine = [[1.0, 0.5, 0.0, -47.0], [0.0, -0.8, 0.3, 18.0], [0.0, 0.0, 1.5, -30.0]];
    let world = |[x, y, z]: [f64; 3]| affine.map(|row| row[0] * x + row[1] * y + row[2] * z + row[3]);
    let sphere = volume([64, 60, 40], |p| distance(world(p), [0.0; 3]) as f32)
        .describe(|info| info.affine = affine)
        .unwrap();
    let channels = vec![ChannelStyle { iso: Some(vec![15.0]), ..style(&[(0.0, WHITE, 1.0)]) }];
    for direction in [[1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.48, -0.6, 0.64]] {
        let camera = distant([0.0; 3], direction, SIZE[1] as f64 / 1.7);
        let scene = Scene { camera, channels: channels.clone(), mode: Some(Mode::Iso), ..Scene::default() };
        for ((row, column), &red) in checked(&sphere, &scene).slice(s![.., .., 0]).indexed_iter() {
            let radius = distance([row as f64, column as f64, 0.0], [30.0, 37.0, 0.0]) / 1.7;
            assert!((red > 0) == (radius < 15.0) || (radius - 15.0).abs() < 0.2);
        }
    }
}

fn in_colour<T: spt_core::Sample>(volume: Volume<T>) -> Volume<T> {
    volume.describe(|info| info.channel_kind = ChannelKind::Colour).unwrap()
}

pub fn colour_volumes_match_the_oracle() {
    let component = |c: usize, p: [f64; 3]| match (c, distance(p, [25.0, 20.0, 20.0])) {
        (3, radius) => (255.0 - 14.0 * radius) as u8,
        (_, ..16.0) => (200.0 * waves(p.map(|v| v + 30.0 * c as f64))) as u8,
        _ => 250,
    };
    let misty = ColourStyle { opacity: Some(0.05), fade: Some([0.0; 2]), ..ColourStyle::default() };
    for channels in [3, 4] {
        let volume = in_colour(series([1, channels], [80, 40, 40], |_, c, p| component(c, p)));
        let whole_box = Camera { target: Some([39.5, 19.5, 19.5]), ..Camera::default() };
        let image = checked(&volume, &Scene { camera: whole_box, ..automatic(Mode::Composite) });
        assert!(image.iter().filter(|&&byte| byte > 0).count() < image.len() / 4, "the border shows");
        checked(&volume, &Scene { colour: Some(misty), ..automatic(Mode::Composite) });
        for scene in variants(automatic) {
            checked(&volume, &scene);
        }
    }
}

pub fn photographs_have_their_first_slice_on_top_unmirrored() {
    // The first photograph is red in its top left corner and green elsewhere; the rest are blue.
    let primary = |[x, y, z]: [f64; 3]| if z > 1.0 { 2 } else { usize::from(x > 10.0 || y > 10.0) };
    let stack = in_colour(series([1, 3], [30, 30, 12], |_, c, p| if primary(p) == c { 255u8 } else { 0 }));
    let colour = Some(ColourStyle { fade: Some([0.0; 2]), ..ColourStyle::default() });
    let image = checked(&stack, &Scene { colour, ..Scene::default() });
    let centroid = |c: usize| {
        let bright = image.indexed_iter().filter(|&((_, _, i), &byte)| i == c && byte > 200);
        let (rows, columns, count) =
            bright.fold((0, 0, 0), |sum, ((y, x, _), _)| (sum.0 + y, sum.1 + x, sum.2 + 1));
        [rows / count, columns / count]
    };
    let [red, green, blue] = [0, 1, 2].map(centroid);
    assert!(red[0] < green[0] && green[0] < blue[0] && red[1] < green[1], "{red:?} {green:?} {blue:?}");
}

pub fn several_passes_give_the_picture_of_one() {
    let volume = series([1, 2], [150, 100, 70], |_, c, p| waves(p.map(|v| v * [0.5, 0.3][c])));
    let faint = |scene: Scene| Scene {
        opacity_length: Some(10.0),
        channels: vec![scene.channels[0].clone(); 2],
        ..scene
    };
    let (mut roomy, mut cramped) = (renderer(&volume, exact()), renderer_on(cramped(110), &volume, exact()));
    for (scene, turn) in variants(|mode| faint(sparse(mode))).into_iter().zip([0.0, 100.0, 200.0, 0.0, 290.0])
    {
        let scene = scene.orbited(turn);
        let (one, several) = (roomy.render(&scene, 0).unwrap(), cramped.render(&scene, 0).unwrap());
        assert!(one.stats.passes == 1 && (several.stats.passes > 1 || scene.mode == Some(Mode::Slice)));
        assert_eq!(one.stats.cut, several.stats.cut);
        assert_eq!(largest_difference(&one.image, &several.image), 0, "{:?}", scene.mode);
    }
}

pub fn a_movie_made_cold_equals_one_made_warm() {
    let volume = series([5, 1], [70, 40, 40], |t, _, [x, y, z]| waves([x + 9.0 * t as f64, y, z]));
    let mut warm = renderer(&volume, RenderOptions { playing: Some(0..5), ..exact() });
    for step in [0, 1, 2, 3, 4, 1] {
        let scene = sparse(Mode::Composite).orbited(40.0 * step as f64);
        let frame = warm.render(&scene, step).unwrap();
        assert_eq!(frame.image, renderer(&volume, exact()).render(&scene, step).unwrap().image);
        assert_eq!(frame.stats.time, step);
    }
}

pub fn very_long_rays_reach_their_end() {
    // Only the far end shows, some 100,000 samples along, and nothing before it can be skipped.
    let volume = volume([40, 3, 3], |[x, _, _]| x as f32);
    let look = style(&[(0.0, WHITE, 1e-9), (37.0, WHITE, 1e-9), (38.0, WHITE, 1.0)]);
    let camera = distant([0.0, 1.0, 1.0], [-1.0, 0.0, 0.0], 1.0);
    let scene = Scene { camera, channels: vec![look], step: Some(4e-4), ..Scene::default() };
    let image = renderer(&volume, RenderOptions { size: [3, 2], ..exact() }).render(&scene, 0).unwrap().image;
    assert!(image.iter().all(|&byte| byte == 255));
}
