//! What the planner reads and keeps, and what it does when it cannot go on.

#[path = "planning/detail.rs"]
mod detail;
#[path = "planning/failures.rs"]
mod failures;
#[path = "suite/fixtures.rs"]
mod fixtures;
#[path = "planning/idle.rs"]
mod idle;
#[path = "planning/work.rs"]
mod work;

use fixtures::*;
use spt_core::{
    BrickKey, BrickSink, BrickSource, NodeId, NodeInfo, Octree, ReadError, SourceBricks, Statistics,
    TimeSpan, TimeTree, Tolerance, VolumeInfo,
};
use spt_render::{Accuracy, Backend, CpuBackend, Mode, RenderError, RenderOptions, Renderer, Scene, live};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

fn backend() -> Box<dyn Backend> {
    Box::new(CpuBackend::new())
}

/// The finished picture of `request`.
fn finished(renderer: &mut live::Renderer, request: live::Request) -> live::Picture {
    renderer.request(request);
    loop {
        match renderer.poll().unwrap() {
            Some(picture) if renderer.is_idle() => return picture,
            _ => std::thread::sleep(std::time::Duration::from_millis(1)),
        }
    }
}

/// Records the calls that it gets, as a name, a step and a number of bricks, and can fail half way through a read.
struct Watched {
    bricks: SourceBricks<Volume<f32>>,
    calls: Mutex<Vec<(&'static str, usize, usize)>>,
    fails: AtomicBool,
}

impl Watched {
    fn new() -> Arc<Self> {
        let bricks = SourceBricks::new(
            series([3, 1], [65, 65, 33], |t, _, p| waves(p.map(|v| v + t as f64))),
            1 << 20,
        )
        .unwrap();
        Arc::new(Self { bricks, calls: Mutex::default(), fails: AtomicBool::new(false) })
    }

    fn record(&self, name: &'static str, keys: &[BrickKey]) {
        self.calls.lock().unwrap().push((name, keys[0].span.index, keys.len()));
    }
}

impl BrickSource for Watched {
    fn info(&self) -> &VolumeInfo {
        self.bricks.info()
    }

    fn octree(&self) -> &Octree {
        self.bricks.octree()
    }

    fn time_tree(&self) -> TimeTree {
        self.bricks.time_tree()
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        self.bricks.statistics(channel)
    }

    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        self.bricks.node(channel, span, node)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        self.record("read", keys);
        if self.fails.load(Ordering::Relaxed) {
            self.bricks.read_bricks(&keys[..keys.len() / 2], sink)?;
            return Err(ReadError::invalid("watched.spt", "a checksum does not match"));
        }
        self.bricks.read_bricks(keys, sink)
    }

    fn prefetch(&self, keys: &[BrickKey]) {
        self.record("prefetch", keys);
    }
}

#[test]
fn playing_backwards_announces_the_step_before() {
    let source = Watched::new();
    let options = RenderOptions { playing: Some(0..3), ..exact() };
    let mut renderer = Renderer::new(source.clone(), backend(), options).unwrap();
    for step in [2, 1] {
        renderer.render(&sparse(Mode::Composite), step).unwrap();
    }
    assert_eq!(*source.calls.lock().unwrap(), [("read", 2, 4), ("read", 1, 4), ("prefetch", 0, 4)]);
}

#[test]
fn playing_announces_each_next_step_and_reads_none_twice() {
    let source = Watched::new();
    let mut renderer =
        Renderer::new(source.clone(), backend(), RenderOptions { playing: Some(0..2), ..exact() }).unwrap();
    let stats = [0, 1, 1].map(|step| renderer.render(&sparse(Mode::Composite), step).unwrap().stats);
    assert_eq!(*source.calls.lock().unwrap(), [("read", 0, 4), ("prefetch", 1, 4), ("read", 1, 4)]);
    let counts = stats.map(|stats| (stats.cut, stats.reused, stats.loaded, stats.bytes_read, stats.error));
    assert_eq!(counts[1..], [(4, 0, 4, 65 * 65 * 33 * 4, Some(0.0)), (4, 4, 0, 0, Some(0.0))]);
}

#[test]
fn going_back_to_a_step_reads_nothing() {
    let mut renderer = Renderer::new(Watched::new(), backend(), exact()).unwrap();
    let loaded = [0, 2, 0].map(|step| renderer.render(&sparse(Mode::Composite), step).unwrap().stats.loaded);
    assert_eq!(loaded, [4, 4, 0]);
}

#[test]
fn a_failed_read_is_reported_and_leaves_the_renderer_whole() {
    let source = Watched::new();
    let scene = sparse(Mode::Composite);
    let mut renderer = Renderer::new(source.clone(), cramped(8), exact()).unwrap();
    let expected = renderer.render(&scene, 0).unwrap().image;
    source.fails.store(true, Ordering::Relaxed);
    for step in [1, 2, 1] {
        assert_eq!(
            renderer.render(&scene, step).unwrap_err().to_string(),
            "watched.spt: a checksum does not match"
        );
    }
    source.fails.store(false, Ordering::Relaxed);
    assert_eq!(renderer.render(&scene, 0).unwrap().image, expected);
    assert!(renderer.render(&scene, 3).unwrap_err().to_string().contains("step 3 is outside"));
}

#[test]
fn only_the_bricks_in_view_are_read() {
    let volume = volume([129; 3], |p| (255.0 * waves(p)) as u8);
    let camera = distant([48.0; 3], [0.0, 0.0, 1.0], 10.0);
    let cut =
        |scene: Scene| draw(&volume, &Scene { step: Some(1.0), shading: Some(false), ..scene }).stats.cut;
    assert_eq!(cut(Scene::default()), 64);
    assert_eq!(cut(Scene { camera, ..Scene::default() }), 4);
    let slice = Some(spt_render::Plane { point: Some([40.0; 3]), normal: None, ..Default::default() });
    assert_eq!(cut(Scene { mode: Some(Mode::Slice), slice, ..Scene::default() }), 16);
}

#[test]
fn a_budget_too_small_for_the_work_is_refused() {
    let volume = volume([100; 3], waves);
    let too_large = renderer(&volume, RenderOptions { size: [4000; 2], memory: 64 << 20, ..exact() });
    for mut renderer in [too_large, renderer_on(cramped(4), &volume, exact())] {
        let error = renderer.render(&Scene::default(), 0).unwrap_err();
        assert!(matches!(error, RenderError::Read(ReadError::Budget { .. })), "{error}");
    }
}

#[test]
fn bad_options_are_refused() {
    let within =
        |tolerances: &[f64]| Accuracy::Within(tolerances.iter().copied().map(Tolerance::total).collect());
    let sizes = [[0, 5], [5, usize::MAX]].map(|size| RenderOptions { size, ..exact() });
    let accuracies = [within(&[]), within(&[1.0, 1.0]), within(&[-1.0]), within(&[f64::NAN])];
    for options in sizes.into_iter().chain(accuracies.map(|accuracy| RenderOptions { accuracy, ..exact() })) {
        assert!(matches!(Renderer::new(Watched::new(), backend(), options), Err(RenderError::Options(_))));
    }
}
