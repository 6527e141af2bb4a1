//! Pictures that refine, from a store whose reads can be held up.

use super::Built;
use crate::fixtures::*;
use ndarray::Array3;
use spt_core::{
    BrickKey, BrickSink, BrickSource, NodeId, NodeInfo, Octree, ReadError, Statistics, TimeSpan, TimeTree,
    VolumeInfo,
};
use spt_render::live::{Planner, Request, Status};
use spt_render::{Accuracy, Backend, Camera, Mode, Scene};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

/// A store that reads only while its gate lets it.
struct Gated {
    store: Arc<dyn BrickSource>,
    /// The reads that may still start, and whether one is waiting.
    gate: Mutex<(usize, bool)>,
    opened: Condvar,
}

impl BrickSource for Gated {
    fn info(&self) -> &VolumeInfo {
        self.store.info()
    }

    fn octree(&self) -> &Octree {
        self.store.octree()
    }

    fn time_tree(&self) -> TimeTree {
        self.store.time_tree()
    }

    fn statistics(&self, channel: usize) -> Result<Statistics, ReadError> {
        self.store.statistics(channel)
    }

    fn node(&self, channel: usize, span: TimeSpan, node: NodeId) -> Result<NodeInfo, ReadError> {
        self.store.node(channel, span, node)
    }

    fn read_bricks(&self, keys: &[BrickKey], sink: BrickSink<'_>) -> Result<u64, ReadError> {
        if !keys.is_empty() {
            let mut gate = self.gate.lock().unwrap();
            gate.1 = gate.0 == 0;
            self.opened.wait_while(gate, |gate| gate.0 == 0).unwrap().0 -= 1;
        }
        self.store.read_bricks(keys, sink)
    }
}

struct Player {
    source: Arc<Gated>,
    backend: Box<dyn Backend>,
    planner: Planner,
}

impl Player {
    fn new(built: &Built, mut backend: Box<dyn Backend>) -> Self {
        let source =
            Arc::new(Gated { store: built.store.bricks(), gate: Mutex::default(), opened: Condvar::new() });
        Self { planner: Planner::new(source.clone(), &mut *backend, SIZE, 1 << 28).unwrap(), source, backend }
    }

    /// Lets so many more `reads` through, and returns the picture once the reader is held up or has finished.
    fn after(&mut self, request: &Request, reads: usize) -> Option<(Array3<u8>, Status)> {
        // Shut first, or the reads that were left over could answer the new request.
        self.source.gate.lock().unwrap().0 = 0;
        self.planner.request(request).unwrap();
        let mut gate = self.source.gate.lock().unwrap();
        *gate = (reads, gate.1 && reads == 0);
        drop(gate);
        self.source.opened.notify_all();
        loop {
            let is_held = self.source.gate.lock().unwrap().1;
            self.planner.update(&mut *self.backend, u64::MAX).unwrap();
            let drawing = self.planner.drawing();
            if is_held || drawing.is_some_and(|drawing| drawing.status.is_finished) {
                return drawing.map(|drawing| (drawing.march(&mut *self.backend).unwrap(), drawing.status));
            }
            std::thread::yield_now();
        }
    }
}

/// Steps that are nearly 10 times their own number all over, with a ripple that only the leaves have.
fn numbered() -> Built {
    Built::new(
        &series([3, 1], [49, 49, 49], |t, _, [x, y, z]| {
            (10.0 * t as f64 + 0.2 * (2.0 * x + y * z).sin()) as f32
        }),
        8,
    )
}

/// An opaque cube that fills the picture, in a grey that tells the step, before a green background.
fn close_up(step: usize) -> Request {
    let channels = vec![style(&[(-10.0, [0.0; 3], 1.0), (41.0, [1.0; 3], 0.999)])];
    let scene = Scene {
        camera: distant([24.0; 3], [0.6, 0.64, 0.48], 24.0),
        channels,
        background: Some([0.0, 1.0, 0.0]),
        ..Scene::default()
    };
    let mut request = Request::new(scene, step, SIZE);
    (request.accuracy, request.time_budget) = (Accuracy::Exact, Some(Duration::ZERO));
    request
}

#[track_caller]
fn assert_shows_its_step((image, status): &(Array3<u8>, Status)) {
    assert!(image.iter().all(|&byte| byte.abs_diff(50 + 50 * status.step as u8) <= 2), "{status:?}");
}

pub fn a_late_brick_falls_back_on_its_ancestor_and_the_label_never_runs_ahead() {
    let built = numbered();
    let mut player = Player::new(&built, crate::backend());
    assert!(player.after(&close_up(0), 0).is_none());
    for step in [0, 2, 1] {
        let (request, mut errors) = (close_up(step), Vec::new());
        if let Some(held_up) = player.after(&request, 0) {
            assert!(held_up.1.step != step && !held_up.1.is_finished);
            assert_shows_its_step(&held_up);
        }
        let finished = loop {
            let picture = player.after(&request, 1).unwrap();
            assert_shows_its_step(&picture);
            assert_eq!(picture.1.step, step);
            errors.push(picture.1.error.unwrap());
            if picture.1.is_finished {
                break picture.0;
            }
        };
        assert!(errors.len() > 2 && errors[0] > 0.0 && errors.is_sorted_by(|a, b| a >= b), "{errors:?}");
        assert_eq!(finished, built.renderer(exact()).render(&request.scene, step).unwrap().image);
    }
}

pub fn a_camera_that_turns_before_the_next_plan_sees_no_holes() {
    let (built, mut request) = (numbered(), close_up(1));
    let mut player = Player::new(&built, crate::backend());
    request.scene.camera =
        Camera { eye: Some([24.0; 3]), target: Some([40.0, 30.0, 20.0]), ..Camera::default() };
    player.after(&request, usize::MAX);
    request.scene.camera.target = Some([0.0, 10.0, 30.0]);
    let turned = player.after(&request, 0).unwrap();
    assert!(!turned.1.is_finished);
    assert_shows_its_step(&turned);
}

pub fn with_no_time_budget_only_finished_ones_are_shown() {
    let built = numbered();
    let mut player = Player::new(&built, crate::backend());
    for step in 0..3 {
        let mut request = close_up(step);
        (request.time_budget, request.playing) = (None, Some(0..3));
        let picture = player.after(&request, 1).unwrap();
        assert!(picture.1.is_finished && picture.1.error == Some(0.0));
        assert_shows_its_step(&picture);
    }
}

pub fn a_live_cut_that_exceeds_the_pool_is_coarser_and_says_so() {
    let built = numbered();
    let mut player = Player::new(&built, cramped(128));
    for (step, mode) in [(0, Mode::Composite), (1, Mode::Mip), (2, Mode::Composite)] {
        let mut request = close_up(step);
        request.scene.mode = Some(mode);
        let picture = player.after(&request, usize::MAX).unwrap();
        assert!(picture.1.is_limited && picture.1.error > Some(0.0));
        assert_shows_its_step(&picture);
    }
}

pub fn ten_thousand_steps_each_cost_what_the_first_did() {
    let built = Built::new(&series([10_000, 1], [3, 3, 3], |t, _, [x, _, _]| (t % 200) as u8 + x as u8), 2);
    let scene = Scene {
        channels: vec![style(&[(0.0, [0.0; 3], 1.0), (255.0, [1.0; 3], 1.0)])],
        mode: Some(Mode::Slice),
        ..Scene::default()
    };
    let options = spt_render::RenderOptions { size: [1, 1], playing: Some(0..10_000), ..exact() };
    let mut renderer = spt_render::Renderer::new(built.store.bricks(), cramped(4), options).unwrap();
    for step in (0..200).chain(9_800..10_000) {
        let frame = renderer.render(&scene, step).unwrap();
        assert_eq!(
            (frame.image[[0, 0, 0]], frame.stats.cut, frame.stats.passes),
            ((step % 200) as u8 + 1, 1, 1)
        );
        assert!(frame.stats.bytes_read < 100);
    }
}
