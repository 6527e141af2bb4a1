//! The CPU back end against the oracle.

mod suite;

use fearless_simd::Level;
#[cfg(target_arch = "x86_64")]
use fearless_simd::Simd;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spt_render::{Backend, Camera, CpuBackend, Mode, Scene};
use suite::fixtures::*;

fn backend() -> Box<dyn Backend> {
    Box::new(CpuBackend::new())
}

suite!();
declare_tests!([]
    alpha_and_depth_match_the_oracle
    depth_is_the_distance_ahead_of_the_camera
    several_passes_give_the_alpha_and_depth_of_one
    shortcuts_do_not_depend_on_bands
);

/// Each instruction set that this CPU has.
fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lesser = [best.as_sse4_2().map(Simd::level), best.as_avx2().map(Simd::level)];
    #[cfg(not(target_arch = "x86_64"))]
    let lesser = [None];
    lesser.into_iter().flatten().chain([Level::baseline(), best]).collect()
}

#[test]
fn every_instruction_set_matches_the_oracle() {
    let volume = volume([50, 40, 37], |p| if p[0] > 40.0 && p[1] < 9.0 { f32::NAN } else { waves(p) });
    for scene in MODES.map(sparse) {
        let truth = truth(&volume, &scene);
        for level in levels() {
            let mut renderer = renderer_on(Box::new(CpuBackend::with_level(level)), &volume, exact());
            assert_close(renderer.render(&scene, 0).unwrap().image.view(), truth.view(), 45.0, &scene);
        }
    }
}

#[test]
fn the_picture_does_not_depend_on_the_number_of_threads() {
    let volume = volume([70, 70, 40], waves);
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| draw(&volume, &Scene::default()).image)
    });
    assert_eq!(one, three);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_view_of_any_shape_matches_the_oracle(
        shape in [1..80usize, 1..80usize, 1..80usize],
        eye in [-1.5..2.5f64, -1.5..2.5f64, -1.5..2.5f64],
        stretch in [0.5..2.0f64, -2.0..-0.5f64, 0.5..2.0f64],
        fov in 5.0..120.0f64,
        step in 0.5..6.0f64,
        shading: bool,
    ) {
        let eye = Some(std::array::from_fn(|a| eye[a] * stretch[a] * shape[a] as f64));
        let scene = Scene {
            camera: Camera { eye, fov_degrees: Some(fov), ..Camera::default() },
            stretch: Some(stretch),
            step: Some(step),
            shading: Some(shading),
            background: Some([0.3; 3]),
            ..sparse(Mode::Composite)
        };
        checked(&volume(shape, waves), &scene);
    }
}

#[test]
fn a_pick_gives_the_exact_id_and_the_name_of_a_segment() {
    let bricks = spt_core::SourceBricks::new(suite::labelled(), 1 << 20).unwrap();
    let camera = distant([35.0, 20.0, 22.0], [0.0, 0.0, 1.0], 40.0);
    let image = spt_render::ChannelStyle { visible: Some(false), ..Default::default() };
    for mode in [Mode::Slice, Mode::Composite] {
        let scene = Scene { camera, mode: Some(mode), channels: vec![image.clone()], ..Scene::default() };
        let segments = |column| {
            let picked = spt_render::pick(&bricks, &scene, 0, SIZE, [column, 30]).unwrap();
            picked
                .into_iter()
                .flat_map(|picked| picked.segments)
                .map(|own| (own.channel, own.id, own.name))
                .collect::<Vec<_>>()
        };
        assert_eq!(segments(30), [(1, suite::IDS[0], "left".to_owned())]);
        assert_eq!(segments(44), [(1, suite::IDS[1], String::new())]);
        assert_eq!(segments(5), []);
    }
}
