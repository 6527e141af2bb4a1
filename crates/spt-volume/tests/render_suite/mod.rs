//! What every back end must draw from a store, with its coarse levels, time nodes and layers.

mod live;

pub use live::*;

use crate::fixtures::*;
use ndarray::{Array3, s};
use spt_core::{CutOrder, Sample, Tolerance};
use spt_render::oracle::psnr;
use spt_render::{ChannelStyle, Mode};
use spt_volume::{Accuracy, Bound, BuildOptions, RenderOptions, Renderer, Scene, no_progress};
use tempfile::TempDir;

/// Declares every test of the suite.
#[macro_export]
macro_rules! suite {
    ($(#[$attribute:meta])*) => {
        $crate::declare_tests!([$(#[$attribute])*]
            stores_match_the_oracle_exactly_and_by_default
            awkward_sizes_build_and_render
            small_bricks_leave_no_seams
            a_blob_keeps_its_place_and_brightness_on_every_level
            a_short_last_cell_is_not_stretched
            tiny_features_are_as_bright_in_mip_as_they_are_exactly
            a_flash_shows_in_its_step_alone
            a_tolerance_is_met_and_saves_reading
            a_draft_reports_its_true_bound
            small_pictures_of_thin_features_are_as_true_as_exact_ones
            a_tolerance_is_kept_however_small_the_picture
            bricks_that_repeat_in_time_are_loaded_once
            scrubbing_in_any_order_draws_what_a_fresh_renderer_does
            a_frame_is_the_same_after_any_frames_before_it
            drafts_of_automatic_scenes_and_lossy_stores_are_coarse
            transparent_bricks_are_not_read
            channels_with_different_cuts_draw_alike_in_several_passes
            a_late_brick_falls_back_on_its_ancestor_and_the_label_never_runs_ahead
            a_camera_that_turns_before_the_next_plan_sees_no_holes
            with_no_time_budget_only_finished_ones_are_shown
            a_live_cut_that_exceeds_the_pool_is_coarser_and_says_so
            ten_thousand_steps_each_cost_what_the_first_did
        );
    };
}

struct Built {
    store: spt_volume::Volume,
    _folder: TempDir,
}

impl Built {
    fn new<T: Sample>(volume: &Volume<T>, brick_cells: usize) -> Self {
        Self::with_error(volume, brick_cells, None)
    }

    fn with_error<T: Sample>(volume: &Volume<T>, brick_cells: usize, max_error: Option<Bound>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.spt");
        let mut options = BuildOptions::default();
        (options.brick_cells, options.max_error) = (Some(brick_cells), max_error);
        spt_volume::Volume::from_source(volume.clone())
            .unwrap()
            .build(&path, &options, &no_progress)
            .unwrap();
        Self { store: spt_volume::Volume::open(&path).unwrap(), _folder: folder }
    }

    fn renderer(&self, options: RenderOptions) -> Renderer<'static> {
        Renderer::new(self.store.bricks(), crate::backend(), options).unwrap()
    }
}

fn by_default() -> RenderOptions {
    RenderOptions { accuracy: Accuracy::Invisible, ..exact() }
}

fn draft() -> RenderOptions {
    RenderOptions { accuracy: Accuracy::Draft, ..exact() }
}

fn within(error: f64) -> RenderOptions {
    RenderOptions { accuracy: Accuracy::Within(vec![Tolerance::total(error)]), ..exact() }
}

fn grey(mode: Mode, opacity: f64) -> Scene {
    let channels = vec![style(&[(0.0, [0.0; 3], 0.0), (1.0, [1.0; 3], opacity)])];
    Scene { channels, mode: Some(mode), step: Some(0.5), ..Scene::default() }
}

fn brightest(image: &Array3<u8>) -> u8 {
    *image.iter().max().unwrap()
}

pub fn stores_match_the_oracle_exactly_and_by_default() {
    let field = |p: [f64; 3]| if distance(p, [0.0, 0.0, 30.0]) < 14.0 { f32::NAN } else { waves(p) };
    let volume = series([2, 1], [70, 45, 40], |t, _, p| field(p) + 0.002 * t as f32);
    let built = Built::new(&volume, 16);
    let (mut finest, mut default) =
        (built.renderer(exact()), built.renderer(RenderOptions { playing: Some(0..2), ..by_default() }));
    let shaded = Scene { shading: Some(true), ..sparse(Mode::Composite) };
    let automatic = Scene { step: Some(0.7), ..Scene::default() };
    for scene in MODES.map(sparse).into_iter().chain([shaded, automatic]) {
        let scene = finest.resolve(&scene).unwrap();
        let (truth, frame) = (truth(&volume, &scene), finest.render(&scene, 0).unwrap());
        assert_eq!(frame.stats.error, Some(0.0));
        assert_close(frame.image.view(), truth.view(), 45.0, &scene);
        assert_close(default.render(&scene, 0).unwrap().image.view(), truth.view(), 40.0, &scene);
    }
}

pub fn awkward_sizes_build_and_render() {
    for shape in [[1, 1, 1], [40, 35, 1], [33, 34, 65], [2049, 100, 100]] {
        let volume = volume(shape, |position| (255.0 * waves(position)) as u8);
        let mut renderer = Built::new(&volume, 32).renderer(exact());
        let scene = renderer.resolve(&Scene::default()).unwrap();
        assert_close(
            renderer.render(&scene, 0).unwrap().image.view(),
            truth(&volume, &scene).view(),
            45.0,
            &scene,
        );
    }
}

pub fn small_bricks_leave_no_seams() {
    let volume = volume([19, 22, 17], |p| waves(p.map(|v| 3.0 * v)));
    let scene = Scene { shading: Some(true), ..sparse(Mode::Composite) };
    for cells in [2, 4, 8] {
        let image = Built::new(&volume, cells).renderer(exact()).render(&scene, 0).unwrap().image;
        assert!(largest_difference(&image, &truth(&volume, &scene)) <= 2, "{cells} cells");
    }
}

pub fn a_blob_keeps_its_place_and_brightness_on_every_level() {
    let blob = volume([99, 83, 75], |p| (-(distance(p, [56.0, 43.0, 38.0]) / 16.0).powi(2)).exp() as f32);
    let channels = vec![style(&[(0.0, [1.0; 3], 0.0), (1.0, [1.0; 3], 0.02)])];
    let scene =
        Scene { channels, camera: distant([60.0, 45.0, 45.0], [0.0, -0.8, 0.6], 100.0), ..Scene::default() };
    let moments = |image: &Array3<u8>| {
        let pixels = image.slice(s![.., .., 0]);
        let sum = |weight: fn(usize, usize) -> usize| {
            pixels
                .indexed_iter()
                .map(|((y, x), &byte)| (weight(y, x) * usize::from(byte)) as f64)
                .sum::<f64>()
        };
        let total = sum(|_, _| 1);
        [total, sum(|y, _| y) / total, sum(|_, x| x) / total]
    };
    let [total, row, column] = moments(&truth(&blob, &scene));
    for (cells, stride) in [(128, 1), (64, 2), (32, 4), (16, 8)] {
        let frame = Built::new(&blob, cells).renderer(within(10.0)).render(&scene, 0).unwrap();
        let found = moments(&frame.image);
        assert_eq!(frame.stats.cut, 1);
        assert!(
            (found[0] / total - 1.0).abs() < 0.02,
            "brightness {} of {total} at stride {stride}",
            found[0]
        );
        assert!(
            (found[1] - row).hypot(found[2] - column) < 0.15,
            "{found:?} for {row}, {column} at stride {stride}"
        );
    }
}

pub fn a_short_last_cell_is_not_stretched() {
    // The root's samples lie on 0, 8 and so on up to 96, and then on 99.
    let ramp = volume([100, 3, 3], |[x, _, _]| (x as f32 - 90.0) / 9.0);
    let scene = Scene { camera: distant([95.0, 1.0, 1.0], [0.0, 0.0, 1.0], 8.0), ..grey(Mode::Slice, 1.0) };
    let frame = Built::new(&ramp, 16).renderer(within(100.0)).render(&scene, 0).unwrap();
    let (error, found) =
        (frame.stats.error.unwrap(), largest_difference(&frame.image, &truth(&ramp, &scene)));
    // Stretched to a whole cell, it would be 0.2 off at the end.
    assert!(frame.stats.cut == 1 && error < 0.1, "{:?}", frame.stats);
    assert!(f64::from(found) <= 255.0 * error + 1.0, "{found} levels for a bound of {error}");
}

pub fn tiny_features_are_as_bright_in_mip_as_they_are_exactly() {
    let spots = volume([200, 200, 130], |p| if p.iter().all(|v| v % 23.0 < 2.0) { 200u8 } else { 10 });
    let built = Built::new(&spots, 32);
    let scene = Scene {
        channels: vec![style(&[(0.0, [0.0; 3], 0.0), (200.0, [1.0; 3], 1.0)])],
        ..grey(Mode::Mip, 1.0)
    };
    let [finest, default] =
        [exact(), by_default()].map(|options| built.renderer(options).render(&scene, 0).unwrap().image);
    assert_eq!(brightest(&finest), 255);
    assert!(largest_difference(&finest, &default) <= 2);
}

pub fn a_flash_shows_in_its_step_alone() {
    let movie =
        series(
            [8, 1],
            [40; 3],
            |t, _, p| if t == 5 && distance(p, [20.0; 3]) < 2.0 { 1.0 } else { 0.05 * waves(p) },
        );
    let mut renderer = Built::new(&movie, 16).renderer(RenderOptions { playing: Some(0..8), ..by_default() });
    for mode in [Mode::Mip, Mode::Composite] {
        let lit =
            (0..8).filter(|&step| brightest(&renderer.render(&grey(mode, 0.5), step).unwrap().image) > 40);
        assert_eq!(lit.collect::<Vec<_>>(), [5]);
    }
}

pub fn a_tolerance_is_met_and_saves_reading() {
    let volume = volume([70, 65, 60], waves);
    let (built, scene) = (Built::new(&volume, 16), grey(Mode::Mip, 1.0));
    let (truth, mut bytes) = (truth(&volume, &scene), u64::MAX);
    for tolerance in [0.0, 0.003, 0.05, 0.3] {
        let frame = built.renderer(within(tolerance)).render(&scene, 0).unwrap();
        let error = frame.stats.error.unwrap();
        assert!(error <= tolerance && frame.stats.bytes_read < bytes, "{:?} at {tolerance}", frame.stats);
        // A grey level is 1/255 of a unit, and a maximum is no further off than its samples.
        assert!(f64::from(largest_difference(&frame.image, &truth)) <= 255.0 * error + 1.0);
        bytes = frame.stats.bytes_read;
    }
}

pub fn a_draft_reports_its_true_bound() {
    let stripes = volume([257, 257, 65], |[x, y, _]| ((x + y) % 2.0) as u8 * 200);
    let built = Built::new(&stripes, 32);
    let scene = Scene {
        channels: vec![style(&[(0.0, [0.0; 3], 0.01), (200.0, [1.0; 3], 0.01)])],
        ..Scene::default()
    };
    let [finest, draft] =
        [exact(), draft()].map(|options| built.renderer(options).render(&scene, 0).unwrap());
    assert!(finest.stats.cut == 128 && draft.stats.cut <= 16, "{:?}", draft.stats);
    assert!(draft.stats.error.unwrap() >= 99.0 && draft.stats.overview && !finest.stats.overview);
    assert_close(draft.image.view(), finest.image.view(), 40.0, &scene);
}

pub fn small_pictures_of_thin_features_are_as_true_as_exact_ones() {
    const THUMBNAIL: [usize; 2] = [20; 2];
    let sheets = volume([65; 3], |[_, _, z]| if z % 27.0 == 5.0 { 1.0 } else { 0.0 });
    let speckle = volume([65; 3], |p| waves(p.map(|v| v * v)));
    let holed = volume([65; 3], |[x, y, _]| if (x + y) % 4.0 == 0.0 { 1.0 } else { f32::NAN });
    for (name, volume) in [("sheets", sheets), ("speckle", speckle), ("holed", holed)] {
        let built = Built::new(&volume, 16);
        let [mut finest, mut default, mut draft] = [exact(), by_default(), draft()]
            .map(|options| built.renderer(RenderOptions { size: THUMBNAIL, ..options }));
        let mut large = built.renderer(RenderOptions { size: THUMBNAIL.map(|side| 6 * side), ..exact() });
        let mut misleading_drafts = 0;
        for mode in MODES {
            // From a corner, and so far that a pixel is wider than the features.
            let camera = spt_render::Camera {
                up: (mode == spt_render::Mode::Mip).then_some([0.0, 0.0, 1.0]),
                fov_degrees: Some(30.0),
                ..Default::default()
            };
            let scene =
                finest.resolve(&Scene { shading: Some(true), camera, ..sparse(mode) }.orbited(0.0)).unwrap();
            let truth = shrunk(&large.render(&scene, 0).unwrap().image, 6);
            let [finest, default, draft] = [&mut finest, &mut default, &mut draft].map(|renderer| {
                let frame = renderer.render(&scene, 0).unwrap();
                (psnr(frame.image.view(), truth.view()), frame.stats.overview)
            });
            let wanted = (finest.0 - 2.0).min(40.0);
            assert!(default.0 >= wanted && !default.1, "{name} in {mode:?}: {default:?} of {wanted}");
            misleading_drafts += usize::from(draft.0 < wanted && draft.1);
        }
        assert!(misleading_drafts > 0, "{name} does not need its detail");
    }
}

pub fn a_tolerance_is_kept_however_small_the_picture() {
    let built = Built::new(&volume([65; 3], |p| waves(p) + f32::from(p[2] == 21.0)), 8);
    for (mode, tolerance) in MODES.into_iter().flat_map(|mode| [(mode, 0.01), (mode, 0.1)]) {
        let mut renderer = built.renderer(RenderOptions { size: [8; 2], ..within(tolerance) });
        let stats = renderer.render(&sparse(mode), 0).unwrap().stats;
        assert!(stats.error.unwrap() <= tolerance && !stats.overview, "{stats:?} in {mode:?}");
    }
}

pub fn bricks_that_repeat_in_time_are_loaded_once() {
    let movie = series([3, 1], [97, 33, 33], |t, _, [x, y, z]| {
        waves([x, y, z + if x > 70.0 { 9.0 * t as f64 } else { 0.0 }])
    });
    let mut renderer = Built::new(&movie, 32).renderer(RenderOptions { playing: Some(0..3), ..exact() });
    let counts = [0, 1, 2].map(|step| renderer.render(&grey(Mode::Composite, 0.1), step).unwrap().stats);
    assert_eq!(counts.map(|stats| [stats.reused, stats.loaded]), [[0, 3], [2, 1], [2, 1]]);
}

pub fn scrubbing_in_any_order_draws_what_a_fresh_renderer_does() {
    let volume = series([8, 1], [40, 36, 33], |t, _, p| waves(p) + 0.002 * t as f32);
    let (built, scene) = (Built::new(&volume, 16), grey(Mode::Composite, 0.05));
    for order in [CutOrder::TimeFirst, CutOrder::SpaceFirst, CutOrder::Cheapest] {
        let options = RenderOptions { order, playing: Some(0..8), ..within(0.03) };
        let (mut scrubbed, mut reused) = (built.renderer(options.clone()), 0);
        for step in [7, 6, 5, 4, 0, 6, 1, 2] {
            let frame = scrubbed.render(&scene, step).unwrap();
            assert_eq!(frame.image, built.renderer(options.clone()).render(&scene, step).unwrap().image);
            reused += frame.stats.reused;
        }
        assert!(reused > 0, "{order:?}");
    }
}

pub fn a_frame_is_the_same_after_any_frames_before_it() {
    // The first channel changes in one corner, and the second is constant over a large part.
    let volume = series([8, 2], [41, 37, 30], |t, c, p| match c {
        0 => waves(p.map(|v| 2.0 * v)) + if p[0] + p[1] < 20.0 { 0.05 * t as f32 } else { 0.0 },
        _ => ((p[0] + p[2]) as f32 / 70.0).max(0.65),
    });
    let built = Built::new(&volume, 4);
    let ramp = style(&[(0.7, [0.0; 3], 0.0), (1.0, [0.0, 1.0, 0.0], 0.05)]);
    let mut seed = 1u32;
    let mut pick = |choices: u32| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (seed >> 16) % choices
    };
    let cases = [
        (by_default(), CutOrder::Cheapest, usize::MAX),
        (draft(), CutOrder::Cheapest, usize::MAX),
        (exact(), CutOrder::Cheapest, 400),
        (within(0.1), CutOrder::SpaceFirst, usize::MAX),
        (within(0.1), CutOrder::TimeFirst, usize::MAX),
    ];
    for (options, order, slots) in cases {
        // So small that the pixel rule holds for some levels, in part of the volume.
        let options = RenderOptions { size: [24, 20], order, playing: Some(0..8), ..options };
        let mut used = Renderer::new(built.store.bricks(), cramped(slots), options.clone()).unwrap();
        let mut scene = sparse(Mode::Composite).orbited(0.0);
        scene.channels.push(ramp.clone());
        let mut step = 0;
        for number in 0..24 {
            match pick(8) {
                0 => scene.shading = Some(scene.shading != Some(true)),
                1 => scene.camera.zoom = Some([0.5, 1.0, 2.0, 4.0][pick(4) as usize]),
                2 => step = pick(8) as usize,
                3 | 4 => step = (step + 1) % 8,
                _ => scene = scene.orbited(f64::from(pick(40))),
            }
            let [used, fresh] = [&mut used, &mut built.renderer(options.clone())].map(|renderer| {
                let frame = renderer.render(&scene, step).unwrap();
                (frame.stats.cut, frame.stats.error, frame.stats.overview, frame.image)
            });
            assert_eq!(used, fresh, "frame {number} with {options:?}");
        }
    }
}

pub fn drafts_of_automatic_scenes_and_lossy_stores_are_coarse() {
    for max_error in [None, Some(Bound::Percent(2.0))] {
        let built = Built::with_error(&volume([65; 3], waves), 8, max_error);
        let frame = built.renderer(RenderOptions { size: [16; 2], ..draft() }).render(&Scene::default(), 0);
        assert!(frame.unwrap().stats.cut <= 64, "{max_error:?}");
    }
    // A thin sheet is made so opaque that its default tolerance is far below any brick's quantisation.
    let sheet = Built::new(&volume([513, 513, 3], waves), 16);
    let frame = sheet.renderer(RenderOptions { size: [64; 2], ..draft() }).render(&Scene::default(), 0);
    assert!(frame.unwrap().stats.cut <= 64);
}

pub fn transparent_bricks_are_not_read() {
    // The ball touches a face of its brick, so its gradient needs the brick beside it.
    let ball = volume([129, 65, 65], |p| {
        (1.0 - distance(p, [21.5, 16.0, 16.0]) / 20.0).max(0.4 * f64::from(waves(p))) as f32
    });
    let mut renderer = Built::new(&ball, 32).renderer(exact());
    for (shading, most) in [(false, 1), (true, 8)] {
        let scene = Scene {
            shading: Some(shading),
            camera: distant([22.0, 16.0, 16.0], [0.8, 0.0, 0.6], 30.0),
            ..sparse(Mode::Composite)
        };
        let frame = renderer.render(&scene, 0).unwrap();
        assert!(frame.stats.cut <= most);
        assert!(largest_difference(&frame.image, &truth(&ball, &scene)) <= 1);
    }
}

pub fn channels_with_different_cuts_draw_alike_in_several_passes() {
    // The second is constant over a large part, where coarse bricks are exact.
    let volume = series([1, 2], [70, 60, 50], |_, c, p| {
        if c == 0 { waves(p) } else { ((p[0] + p[2]) as f32 / 120.0).max(0.65) }
    });
    let built = Built::new(&volume, 8);
    let ramp =
        ChannelStyle { iso: Some(vec![0.8]), ..style(&[(0.3, [0.0; 3], 0.0), (1.0, [0.0, 1.0, 0.0], 0.05)]) };
    let mut roomy = built.renderer(exact());
    let mut tight = Renderer::new(built.store.bricks(), cramped(100), exact()).unwrap();
    for mode in [Mode::Composite, Mode::Mip, Mode::Iso] {
        let mut scene = sparse(mode).orbited(200.0);
        scene.channels.push(ramp.clone());
        let (one, several) = (roomy.render(&scene, 0).unwrap(), tight.render(&scene, 0).unwrap());
        assert!(one.stats.passes == 1 && several.stats.passes > 2);
        assert_eq!(largest_difference(&one.image, &several.image), 0, "{mode:?}");
        assert_close(one.image.view(), truth(&volume, &scene).view(), 45.0, &scene);
    }
}
