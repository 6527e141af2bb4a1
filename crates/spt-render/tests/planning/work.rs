//! How much work a frame takes, counted in lookups, loads and tables.

use crate::idle::{Corner, Idle, Log};
use spt_render::{Accuracy, Camera, FrameStats, RenderOptions, Renderer, Scene, live};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// Leaves along the edge of the volumes, which have 4,096.
const LEAVES: usize = 16;

struct Counted {
    renderer: Renderer<'static>,
    source: Arc<Corner>,
    log: Arc<Mutex<Log>>,
}

impl Counted {
    fn new(source: Arc<Corner>, backend: Idle, options: RenderOptions) -> Self {
        let log = backend.log.clone();
        Self { renderer: Renderer::new(source.clone(), Box::new(backend), options).unwrap(), source, log }
    }

    /// The frame's stats, and how many nodes it looked up.
    fn render(&mut self, scene: &Scene, step: usize) -> (FrameStats, usize) {
        let stats = self.renderer.render(scene, step).unwrap().stats;
        (stats, self.source.lookups.swap(0, Relaxed))
    }
}

fn exact() -> RenderOptions {
    RenderOptions { size: [64; 2], accuracy: Accuracy::Exact, ..RenderOptions::default() }
}

#[test]
fn an_orbit_of_resident_bricks_looks_nothing_up_and_keeps_its_table() {
    for (accuracy, shading) in
        [(Accuracy::Exact, false), (Accuracy::Exact, true), (Accuracy::Invisible, true)]
    {
        let options = RenderOptions { accuracy, size: [256; 2], ..exact() };
        let mut counted = Counted::new(Corner::new(LEAVES, 2, 0, 0.1), Idle::default(), options);
        assert_eq!(counted.render(&Corner::fog(shading).orbited(0.0), 0).0.loaded, 4096);
        for frame in 1..12 {
            let (stats, lookups) = counted.render(&Corner::fog(shading).orbited(30.0 * f64::from(frame)), 0);
            // The root is looked at for the picture's detail.
            assert!(stats.reused == 4096 && lookups <= 1, "{lookups} lookups for {stats:?}");
        }
        let revisions = &counted.log.lock().unwrap().revisions;
        assert!(revisions[0] != 0 && revisions.iter().all(|&revision| revision == revisions[0]));
    }
}

#[test]
fn a_close_orbit_looks_only_along_the_edges_of_the_picture() {
    let scene = Scene { camera: Camera { zoom: Some(2.0), ..Camera::default() }, ..Corner::fog(false) };
    let mut counted = Counted::new(Corner::new(LEAVES, 2, 0, 0.1), Idle::default(), exact());
    let (first, at_first) = counted.render(&scene.orbited(0.0), 0);
    let (_, lookups) = counted.render(&scene.orbited(1.0), 0);
    assert!(
        (1000..4000).contains(&first.cut) && 5 * lookups < at_first,
        "{lookups} of {at_first} for {first:?}"
    );
}

#[test]
fn a_step_costs_in_proportion_to_the_bricks_that_change_however_large_the_volume() {
    for leaves in [8, 32] {
        for changing in [2, 4] {
            let options = RenderOptions { playing: Some(0..1024), ..exact() };
            let mut counted = Counted::new(Corner::new(leaves, 2, changing, 0.1), Idle::default(), options);
            counted.render(&Corner::fog(true), 0);
            for step in 1..10 {
                let (stats, lookups) = counted.render(&Corner::fog(true), step);
                assert_eq!((stats.cut, stats.loaded), (leaves.pow(3), changing.pow(3)));
                // Two spans of each of them, and of the nodes above.
                assert!(lookups <= 3 * stats.loaded + 8, "{lookups} lookups for {stats:?}");
            }
            let highest = counted.log.lock().unwrap().slots_written.iter().copied().max();
            assert_eq!(highest, Some(leaves.pow(3) as u32 - 1));
        }
    }
}

#[test]
fn a_cut_that_is_a_little_too_large_reloads_little_more_than_its_excess() {
    const EXCESS: usize = 100;
    const FRAMES: usize = 60;
    for (degrees, shading) in [(0.0, false), (3.0, false), (3.0, true)] {
        let mut backend = Idle::default();
        backend.most_slots = 4096 - EXCESS;
        let mut counted = Counted::new(Corner::new(LEAVES, 2, 0, 0.1), backend, exact());
        let mut frame =
            |number: usize| counted.render(&Corner::fog(shading).orbited(degrees * number as f64), 0).0;
        assert_eq!(frame(0).loaded, 4096);
        let frames: Vec<_> = (1..=FRAMES).map(frame).collect();
        let loads: Vec<_> = frames.iter().map(|stats| stats.loaded).collect();
        assert!(loads.iter().sum::<usize>() <= FRAMES * EXCESS * 11 / 10, "{loads:?}");
        assert!(frames.iter().all(|stats| stats.passes <= 3), "{frames:?}");
    }
}

#[test]
fn a_movie_has_two_frames_in_flight() {
    let mut counted = Counted::new(Corner::new(4, 2, 2, 0.1), Idle::default(), exact());
    let mut steps = Vec::new();
    let sink = |frame: spt_render::Frame| {
        steps.push(frame.stats.time);
        Ok::<_, spt_render::RenderError>(())
    };
    counted.renderer.play((0..5).map(|step| (Corner::fog(false), step)), sink).unwrap();
    assert_eq!(steps, [0, 1, 2, 3, 4]);
    assert_eq!(counted.log.lock().unwrap().most_in_flight, 2);
}

#[test]
fn a_live_renderer_lets_the_back_end_make_bricks() {
    let mut backend = Idle::default();
    backend.makes_bricks = true;
    let Counted { renderer, log, .. } = Counted::new(Corner::new(4, 2, 4, 0.1), backend, exact());
    let mut request = live::Request::new(Corner::fog(false), 3, [1, 1]);
    request.accuracy = Accuracy::Exact;
    let status = crate::finished(&mut renderer.into_live(), request).status;
    assert_eq!((status.step, status.bricks, status.error), (3, 64, Some(0.0)));
    assert!(log.lock().unwrap().slots_written.is_empty());
}
