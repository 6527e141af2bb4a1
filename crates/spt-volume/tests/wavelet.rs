//! Pictures of wavelet trees, on both back ends.
#![cfg(feature = "wavetree")]

use ndarray::{Array3, Array5};
use spt_volume::core::{ArraySource, ChannelKind, Coordinates, Sample, Tolerance};
use spt_volume::render::oracle::{self, psnr};
use spt_volume::render::{RayPath, RenderError};
use spt_volume::wavelet::{Coding, Recipe, WaveTree};
use spt_volume::{
    Accuracy, BackendChoice, BackendOptions, RenderOptions, Renderer, Scene, Volume, no_progress,
};
use std::sync::LazyLock;

const SIZE: [usize; 2] = [72, 56];
const LOSSY: Recipe =
    Recipe { coding: Coding::Adaptive, psnr: Some(45.0), max_error: None, background: None };

/// A tree in a folder of its own.
struct Built(Volume, tempfile::TempDir);

impl Built {
    /// Two striped balls that fade into black, in voxels that are longer along z.
    fn balls<T: Sample>(shape: [usize; 3], channels: usize, recipe: Recipe) -> Self {
        let [nz, ny, nx] = shape;
        let voxels = Array5::from_shape_fn((1, nz, ny, nx, channels), |(_, z, y, x, c)| {
            let [z, y, x] = [(z, nz), (y, ny), (x, nx)].map(|(i, n)| (i as f64 + 0.5) / n as f64);
            let ball = |[cz, cy, cx]: [f64; 3], radius: f64| {
                ((radius - ((z - cz).powi(2) + (y - cy).powi(2) + (x - cx).powi(2)).sqrt()) * 5.0)
                    .clamp(0.0, 1.0)
            };
            let stripes =
                [0.7 + 0.3 * (9.0 * x).sin(), 0.6 + 0.4 * (7.0 * y + 5.0 * z).cos(), z, 1.0 - 0.5 * y];
            T::from_f64(
                (T::MAX.to_f64() * stripes[c] * ball([0.4, 0.3, 0.25], 0.3).max(ball([0.6, 0.7, 0.8], 0.35)))
                    .round(),
            )
        });
        let source = ArraySource::channels(voxels).unwrap().describe(|info| {
            for (axis, step) in info.axes.iter_mut().zip([1.4, 1.0, 1.0]) {
                axis.coordinates = Coordinates::Even { origin: 10.0, step };
            }
        });
        Self::new(source.unwrap(), recipe)
    }

    fn new<T: Sample>(source: ArraySource<'static, T>, recipe: Recipe) -> Self {
        let source = source.describe(|info| info.channel_kind = ChannelKind::Colour).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("balls.wvt");
        spt_volume::wavelet::build(&source, &path, &recipe.into(), &no_progress).unwrap();
        Self(Volume::open(path).unwrap(), folder)
    }

    fn usual() -> Self {
        Self::balls::<u8>([50, 75, 100], 3, LOSSY)
    }

    /// It is built once, but each test reads a copy of its own.
    fn large() -> Self {
        static FILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
            std::fs::read(
                Built::balls::<u8>([130, 200, 260], 3, Recipe::default()).1.path().join("balls.wvt"),
            )
            .unwrap()
        });
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("balls.wvt"), &*FILE).unwrap();
        Self(Volume::open(folder.path().join("balls.wvt")).unwrap(), folder)
    }

    fn tree(&self) -> &WaveTree {
        self.0.downcast().unwrap()
    }

    fn on_cpu(&self, options: RenderOptions) -> Renderer<'static> {
        self.0
            .renderer_on(BackendOptions { choice: BackendChoice::Cpu, ..Default::default() }, options)
            .unwrap()
    }

    /// What the oracle makes of the decoded voxels.
    fn expected(&self, scene: &Scene, size: [usize; 2]) -> Array3<u8> {
        let picture =
            oracle::render(&self.tree().reader(), &scene.resolve(self.tree(), size).unwrap(), 0, size)
                .unwrap();
        assert!(
            picture.iter().filter(|&&component| component > 40).count() > picture.len() / 50,
            "little shows"
        );
        picture
    }
}

fn options(accuracy: Accuracy) -> RenderOptions {
    RenderOptions { size: SIZE, accuracy, ..RenderOptions::default() }
}

/// Every control of a colour volume.
fn scenes() -> impl Iterator<Item = Scene> {
    [
        "{}",
        r#"{"interpolation": "nearest", "background": [0.1, 0.2, 0.5], "colour": {"opacity": 0.1}}"#,
        r#"{"colour": {"measure": "brightness", "fade": [0.2, 0.6]}, "camera": {"projection": "orthographic"}}"#,
        r#"{"caps": false, "clip": {"x": [20, 90], "z": [0, 30], "plane": {"normal": [0.3, -1, 0.2]}}, "step": 0.8}"#,
        r#"{"caps": false, "clip": {"sphere": {"centre": [75, 55, 50], "radius": 24}}, "camera": {"eye": [50, 30, 30], "target": [85, 60, 50], "fov_degrees": 70}}"#,
        r#"{"mode": "slice", "slice": {"normal": [0.3, -0.4, 1]}}"#,
        FALLING_FADE,
    ]
    .into_iter()
    .map(|text| Scene::from_json(text).unwrap())
}

fn bent(scene: &Scene, path: RayPath) -> Scene {
    Scene { path: Some(path), ..scene.clone() }
}

fn built_in_paths() -> [RayPath; 3] {
    [
        RayPath::Bend { towards: Some([0.0, 1.0, 2.0]), radius: Some(90.0) },
        RayPath::Lens { centre: None, radius: None },
        RayPath::Swirl { axis: None, radius: None },
    ]
}

fn draw(renderer: &mut Renderer<'_>, scene: &Scene) -> Array3<u8> {
    renderer.render(scene, 0).unwrap().image
}

#[track_caller]
fn assert_within(decibels: f64, a: &Array3<u8>, b: &Array3<u8>, scene: &Scene) {
    let found = psnr(a.view(), b.view());
    assert!(found >= decibels, "{found:.1} dB for {}", scene.to_json());
}

/// Holds the renderers that `open` makes to the oracle, in both modes and for each kind of pixel.
fn check_pictures(open: impl Fn(&Built, RenderOptions) -> Renderer<'static>) {
    let paper = |fanout| Recipe { coding: Coding::Paper { fanout, bits: 6 }, ..Recipe::default() };
    for (built, count) in [
        (Built::usual(), 6),
        (Built::balls::<u16>([33, 65, 70], 4, Recipe::default()), 1),
        (Built::balls::<u8>([50, 75, 100], 4, paper(3)), 2),
        (Built::balls::<u8>([1, 75, 100], 3, paper(6)), 1),
    ] {
        let [mut exact, mut usual] =
            [Accuracy::Exact, Accuracy::Invisible].map(|accuracy| open(&built, options(accuracy)));
        for scene in scenes().take(count) {
            let expected = built.expected(&scene, SIZE);
            assert_within(45.0, &draw(&mut exact, &scene), &expected, &scene);
            assert_within(40.0, &draw(&mut usual, &scene), &expected, &scene);
        }
    }
}

/// From afar, a draft reads few bytes, and that of a smooth volume is as good as any picture.
fn check_detail(open: impl Fn(&Built, RenderOptions) -> Renderer<'static>, scene: &Scene) {
    let (built, size) = (Built::large(), [48, 40]);
    let frame = open(&built, RenderOptions { size, ..options(Accuracy::Draft) }).render(scene, 0).unwrap();
    assert!(frame.stats.overview);
    assert_within(40.0, &frame.image, &built.expected(&Scene::default(), size), scene);
    assert!(
        frame.stats.bytes_read * 16 < built.tree().size().unwrap() && frame.stats.error > Some(0.0),
        "{:?}",
        frame.stats
    );
}

/// Walls thinner than a pixel keep their colour by default, and a tolerance is kept.
fn check_thin_walls(open: impl Fn(&Built, RenderOptions) -> Renderer<'static>, scene: &Scene) {
    let walls = Array5::from_shape_fn((1, 70, 130, 130, 3), |(_, _, y, x, c)| {
        if x % 16 == 5 || y % 16 == 5 { [255u8, 140, 0][c] } else { 0 }
    });
    let built = Built::new(ArraySource::channels(walls).unwrap(), Recipe::default());
    let size = [32; 2];
    let [exact, usual, within, draft] = [
        Accuracy::Exact,
        Accuracy::Invisible,
        Accuracy::Within(vec![Tolerance::total(2.0)]),
        Accuracy::Draft,
    ]
    .map(|accuracy| open(&built, RenderOptions { size, ..options(accuracy) }).render(scene, 0).unwrap());
    for frame in [usual, within] {
        assert_within(45.0, &frame.image, &exact.image, scene);
        assert!(frame.stats.error == Some(0.0) && !frame.stats.overview, "{:?}", frame.stats);
    }
    assert!(psnr(draft.image.view(), exact.image.view()) < 25.0 && draft.stats.overview);
}

#[test]
fn thin_walls_keep_their_colour_on_the_cpu() {
    check_thin_walls(Built::on_cpu, &Scene::default());
    check_thin_walls(Built::on_cpu, &bent(&Scene::default(), RayPath::closure(|_, direction, _| direction)));
}

#[test]
fn pictures_on_the_cpu_are_the_oracles() {
    check_pictures(Built::on_cpu);
}

#[test]
fn distant_voxels_come_from_coarse_levels_on_the_cpu() {
    check_detail(Built::on_cpu, &Scene::default());
    check_detail(Built::on_cpu, &bent(&Scene::default(), RayPath::closure(|_, direction, _| direction)));
}

#[test]
fn what_is_hidden_is_not_read_if_its_bricks_would_not_fit() {
    let built = Built::large();
    let scene = Scene::from_json(
        r#"{"camera": {"eye": [60, 60, 75], "target": [250, 170, 130]}, "colour": {"opacity": 0.9}}"#,
    )
    .unwrap();
    let [tight, ample] = [5 << 20, 1 << 30].map(|memory| {
        built.on_cpu(RenderOptions { memory, ..options(Accuracy::Exact) }).render(&scene, 0).unwrap()
    });
    assert!(
        tight.stats.cut == 0 && ample.stats.cut > 0 && 4 * tight.stats.bytes_read < ample.stats.bytes_read
    );
    assert_within(45.0, &tight.image, &ample.image, &scene);
}

#[test]
fn a_path_that_keeps_its_direction_gives_the_oracles_picture() {
    let built = Built::usual();
    let mut renderer = built.on_cpu(options(Accuracy::Exact));
    for scene in scenes().take(5) {
        let straight = bent(&scene, RayPath::closure(|_, direction, _| direction.map(|v| 3.0 * v)));
        assert_within(45.0, &draw(&mut renderer, &straight), &built.expected(&scene, SIZE), &straight);
    }
}

/// What is near the key shows, and what is far from it does not.
const FALLING_FADE: &str = r#"{"colour": {"key": [0.7, 0.6, 0.5], "fade": [0.3, 0.1], "opacity": 0.3}}"#;

#[test]
fn a_fade_that_falls_shows_nodes_that_also_hold_far_colours() {
    let built = Built::usual();
    let scene = Scene::from_json(FALLING_FADE).unwrap();
    let straight = bent(&scene, RayPath::closure(|_, direction, _| direction));
    let picture = draw(&mut built.on_cpu(options(Accuracy::Exact)), &straight);
    assert_within(45.0, &picture, &built.expected(&scene, SIZE), &straight);
}

#[test]
fn rays_go_where_their_path_takes_them() {
    let built = Built::usual();
    let mut renderer = built.on_cpu(options(Accuracy::Exact));
    let with_path = |steer: fn([f64; 3]) -> [f64; 3]| {
        bent(&Scene::default(), RayPath::closure(move |point, _, _| steer(point)))
    };
    let light = |picture: Array3<u8>| picture.mapv(u32::from).sum();
    assert!(
        20 * light(draw(&mut renderer, &with_path(|_| [0.0; 3])))
            < light(draw(&mut renderer, &Scene::default()))
    );
    // Every ray that enters the volume is led into a ball, so there are no holes in the picture of its box.
    let homing = draw(&mut renderer, &with_path(|[x, y, z]| [90.0 - x, 62.0 - y, 52.0 - z]));
    let solid = draw(
        &mut renderer,
        &Scene::from_json(r#"{"colour": {"fade": [0, 0], "opacity": 1}, "background": [1, 1, 1]}"#).unwrap(),
    );
    let deep_inside = solid.rows().into_iter().zip(homing.rows()).filter(|(solid, _)| solid[2] == 0);
    let lit: Vec<bool> =
        deep_inside.map(|(_, homing)| homing.iter().any(|&component| component > 20)).collect();
    assert!(lit.len() > 500 && lit.iter().filter(|&&lit| !lit).count() < lit.len() / 50);

    let falling = RayPath::closure(|_, [x, y, z], step| [x, y, z + step / 80.0]);
    let [by_closure, by_name] = [falling, RayPath::Bend { towards: None, radius: Some(80.0) }]
        .map(|path| draw(&mut renderer, &bent(&Scene::default(), path)));
    assert_within(60.0, &by_closure, &by_name, &Scene::default());
    for path in built_in_paths() {
        let scene = Scene::from_json(&bent(&Scene::default(), path).to_json()).unwrap();
        assert!(
            psnr(draw(&mut renderer, &scene).view(), draw(&mut renderer, &Scene::default()).view()) < 35.0
        );
    }
}

#[test]
fn a_path_that_cannot_be_followed_is_refused() {
    let built = Built::balls::<u8>([9, 9, 9], 3, LOSSY);
    for (text, word) in [
        (r#"{"path": {"lens": {}}, "mode": "mip"}"#, "composite"),
        (r#"{"path": {"lens": {}}, "shading": true}"#, "shading"),
        (r#"{"path": {"shader": "fn bend() {}"}}"#, "GPU"),
        (r#"{"path": {"swirl": {"axis": [0, 0, 0]}}}"#, "direction"),
        (r#"{"path": {"bend": {"radius": 0}}}"#, "radius"),
        (&bent(&Scene::default(), RayPath::closure(|point, _, _| point)).to_json(), "closure"),
    ] {
        let drawn =
            Scene::from_json(text).and_then(|scene| built.on_cpu(options(Accuracy::Exact)).render(&scene, 0));
        assert!(
            matches!(&drawn, Err(RenderError::Scene(why)) if why.contains(word)),
            "{text}: {:?}",
            drawn.err()
        );
    }
}

#[cfg(feature = "vulkan")]
mod vulkan {
    use super::*;
    use spt_volume::gpu::wavelet::WaveletCaster;
    use spt_volume::render::backend::{Backend, Caster, Job, Picture};
    use spt_volume::render::{CpuBackend, FrameStats};
    use spt_volume::vulkan::{DeviceChoice, VulkanOptions};
    use std::sync::{Arc, Mutex};

    /// Fails the test if it declines a picture, or if the validation layer says anything.
    struct Strict(WaveletCaster, Arc<Mutex<Vec<String>>>);

    impl Caster for Strict {
        fn name(&self) -> &str {
            self.0.name()
        }

        fn cast(&mut self, job: &Job<'_>) -> Result<Option<(Picture, FrameStats)>, RenderError> {
            let drawn = self.0.cast(job)?.expect("the caster takes the picture");
            assert_eq!(*self.1.lock().unwrap(), Vec::<String>::new());
            Ok(Some(drawn))
        }
    }

    fn within(memory: Option<u64>, built: &Built, options: RenderOptions) -> Renderer<'static> {
        let messages = Arc::new(Mutex::new(Vec::new()));
        let log = messages.clone();
        let validation =
            Some(Box::new(move |message: &str| log.lock().unwrap().push(message.to_owned())) as _);
        let (caster, _) = WaveletCaster::new(
            built.tree().clone(),
            &VulkanOptions { device: DeviceChoice::Any, memory, validation, ..Default::default() }
                .try_into()
                .unwrap(),
        );
        let unused: Box<dyn Backend> = Box::new(CpuBackend::new());
        Renderer::new(built.0.bricks(), unused, options)
            .unwrap()
            .with_caster(Box::new(Strict(caster, messages)))
    }

    fn on_gpu(built: &Built, options: RenderOptions) -> Renderer<'static> {
        within(None, built, options)
    }

    #[test]
    #[ignore = "needs Vulkan"]
    fn pictures_are_the_oracles() {
        check_pictures(on_gpu);
    }

    #[test]
    #[ignore = "needs Vulkan"]
    fn distant_voxels_come_from_coarse_levels() {
        check_detail(on_gpu, &Scene::default());
    }

    #[test]
    #[ignore = "needs Vulkan"]
    fn thin_walls_keep_their_colour() {
        check_thin_walls(on_gpu, &Scene::default());
    }

    #[test]
    #[ignore = "needs Vulkan"]
    fn a_slice_of_a_tinted_component_lets_the_background_through() {
        let built = Built::usual();
        let channels =
            r#"[{"colour": [1, 0, 0], "window": [0, 255]}, {"visible": false}, {"visible": false}]"#;
        let text = format!(r#"{{"mode": "slice", "background": [1, 1, 1], "channels": {channels}}}"#);
        let scene = Scene::from_json(&text).unwrap();
        let picture = draw(&mut on_gpu(&built, options(Accuracy::Exact)), &scene);
        assert_within(45.0, &picture, &built.expected(&scene, SIZE), &scene);
    }

    #[test]
    #[ignore = "needs Vulkan"]
    fn pages_stay_if_they_fit_and_a_picture_is_the_same_if_they_do_not() {
        let (built, scene) = (Built::large(), scenes().nth(1).unwrap());
        let mut ample = on_gpu(&built, options(Accuracy::Exact));
        let [first, second] = [(); 2].map(|()| ample.render(&scene, 0).unwrap());
        assert!(first.stats.bytes_read > 3 << 19 && first.stats.loaded < 5 * 7 * 9 / 2, "{:?}", first.stats);
        assert_eq!(
            (second.stats.loaded, second.stats.reused, second.stats.error),
            (0, first.stats.cut, Some(0.0))
        );
        let mut tight = within(Some(11_500_000), &built, options(Accuracy::Exact));
        let [cold, warm] = [(); 2].map(|()| tight.render(&scene, 0).unwrap());
        assert!(warm.stats.loaded > 0);
        [second, cold, warm].iter().for_each(|frame| assert_within(60.0, &frame.image, &first.image, &scene));
    }

    #[test]
    #[ignore = "needs Vulkan"]
    fn curved_rays_are_those_of_the_cpu() {
        let built = Built::usual();
        let (mut gpu, mut cpu) =
            (on_gpu(&built, options(Accuracy::Exact)), built.on_cpu(options(Accuracy::Exact)));
        for (scene, path) in scenes().skip(2).zip(built_in_paths()) {
            let scene = bent(&scene, path);
            assert_within(45.0, &draw(&mut gpu, &scene), &draw(&mut cpu, &scene), &scene);
        }
    }

    #[test]
    #[ignore = "needs Vulkan"]
    fn what_the_caster_declines_is_drawn_all_the_same() {
        let (built, backend) =
            (Built::usual(), BackendOptions { choice: BackendChoice::Vulkan, ..Default::default() });
        let mut renderer = built.0.renderer_on(backend, options(Accuracy::Exact)).unwrap();
        let (projection, plain) = (Scene::from_json(r#"{"mode": "mip"}"#).unwrap(), Scene::default());
        let by_closure = bent(&plain, RayPath::closure(|_, direction, _| direction));
        for (scene, like) in [(&projection, &projection), (&by_closure, &plain)] {
            assert_within(45.0, &draw(&mut renderer, scene), &built.expected(like, SIZE), scene);
        }
    }

    #[cfg(feature = "shader-paths")]
    #[test]
    #[ignore = "needs Vulkan"]
    fn a_shader_steers_as_a_closure_does_and_a_bad_one_is_explained() {
        let (built, plain) = (Built::usual(), Scene::default());
        let (mut gpu, mut cpu) =
            (on_gpu(&built, options(Accuracy::Exact)), built.on_cpu(options(Accuracy::Exact)));
        let shader = |body: &str| {
            bent(
                &plain,
                RayPath::Shader(format!(
                    "fn bend(point: vec3f, direction: vec3f, step: f32) -> vec3f {{ {body} }}"
                )),
            )
        };
        for (body, word) in [
            ("return direction +;", "wgsl:1:"),
            ("return vec3f(frame.step);", "frame"),
            ("} @group(0) {", "attributes"),
            ("return direction; } var<workgroup> a: u32; fn b() {", "private"),
            ("var x = 1.0; while x > 0.0 { x = abs(x * step); x += 1.0; } return direction;", "2048 turns"),
        ] {
            let refusal = gpu.render(&shader(body), 0).unwrap_err().to_string();
            assert!(refusal.contains(word), "{refusal}");
        }
        // The index is far beyond the array, and is clamped to its last element.
        let wavy = shader(
            "var rates = array(0.0, 0.01); var rate = 0.0;
             for (var i = 0; i < 3; i++) { rate += rates[u32(abs(point.x)) + 1000000u]; }
             return direction + vec3(0.0, 0.0, rate * step * sin(point.x / 9.0));",
        );
        let closure =
            RayPath::closure(|[x, ..], [dx, dy, dz], step| [dx, dy, dz + 0.03 * step * (x / 9.0).sin()]);
        assert_within(45.0, &draw(&mut gpu, &wavy), &draw(&mut cpu, &bent(&plain, closure)), &wavy);
    }
}
