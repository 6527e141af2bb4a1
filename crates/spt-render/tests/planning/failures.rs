//! Frames in flight when something fails, and refusals of memory.

use crate::fixtures::*;
use crate::{Watched, backend, finished};
use spt_core::ReadError;
use spt_render::backend::{Backend, Caster, Job, PageTable, Pass, Picture, Reservation, View};
use spt_render::{FrameStats, Mode, RenderError, RenderOptions, Renderer, Scene, live};
use std::sync::atomic::{AtomicIsize, Ordering::Relaxed};

/// A back end whose device is lost at one of its calls, until it recovers.
struct Fragile {
    inner: Box<dyn Backend>,
    calls_left: AtomicIsize,
}

impl Fragile {
    fn failing_after(calls: isize) -> Box<Self> {
        Box::new(Self { inner: backend(), calls_left: calls.into() })
    }

    fn check(&self) -> Result<(), RenderError> {
        if self.calls_left.fetch_sub(1, Relaxed) > 0 {
            Ok(())
        } else {
            Err(RenderError::Backend("lost".into()))
        }
    }
}

impl Backend for Fragile {
    fn name(&self) -> &str {
        "fragile"
    }

    fn reserve(&mut self, request: &Reservation) -> Result<usize, RenderError> {
        self.check().and_then(|()| self.inner.reserve(request))
    }

    fn write(&self, slot: u32, shape: [usize; 3], samples: &[u16]) -> Result<(), RenderError> {
        self.check().and_then(|()| self.inner.write(slot, shape, samples))
    }

    fn march(&mut self, view: &View, table: &PageTable, pass: Pass) -> Result<(), RenderError> {
        self.check().and_then(|()| self.inner.march(view, table, pass))
    }

    fn take_picture(&mut self) -> Result<Picture, RenderError> {
        self.check().and_then(|()| self.inner.take_picture())
    }

    fn recover(&mut self, error: &RenderError) -> bool {
        let is_lost = error.to_string() == "lost";
        if is_lost {
            *self = *Self::failing_after(isize::MAX);
        }
        is_lost
    }
}

fn shot(step: usize) -> (Scene, usize) {
    (sparse(Mode::Composite).orbited(40.0 * step as f64), step)
}

fn expected(steps: usize) -> Vec<ndarray::Array3<u8>> {
    let draw =
        |(scene, step)| Renderer::new(Watched::new(), backend(), exact()).unwrap().render(&scene, step);
    (0..steps).map(|step| draw(shot(step)).unwrap().image).collect()
}

#[test]
fn a_movie_is_whole_whichever_call_of_the_back_end_fails() {
    let expected = expected(3);
    let source = Watched::new();
    // A reservation, and for each frame four writes, a pass and a picture.
    for calls in 0..=19 {
        let options = RenderOptions { playing: Some(0..3), ..exact() };
        let mut renderer = Renderer::new(source.clone(), Fragile::failing_after(calls), options).unwrap();
        let mut images = Vec::new();
        let sink = |frame: spt_render::Frame| {
            images.push(frame.image);
            Ok::<_, RenderError>(())
        };
        renderer.play((0..3).map(shot), sink).unwrap();
        assert!(images == expected, "after {calls} calls");
    }
}

#[test]
fn a_movie_delivers_the_frames_before_an_error_and_leaves_none_behind() {
    let expected = expected(2);
    let mut renderer = Renderer::new(Watched::new(), backend(), exact()).unwrap();
    let mut images = Vec::new();
    let sink = |frame: spt_render::Frame| {
        images.push(frame.image);
        Ok::<_, RenderError>(())
    };
    let error = renderer.play([0, 1, 7, 2].map(shot), sink).unwrap_err();
    assert!(images == expected && error.to_string().contains("step 7"), "{error}");

    renderer.play([1, 2].map(shot), |_| Err(RenderError::from(ReadError::Cancelled))).unwrap_err();
    assert_eq!(renderer.render(&shot(0).0, 0).unwrap().image, expected[0]);
}

#[test]
fn a_live_renderer_recovers_too() {
    let expected = expected(1).remove(0);
    for calls in [0, 2, 5, 6] {
        let renderer = Renderer::new(Watched::new(), Fragile::failing_after(calls), exact()).unwrap();
        let mut request = live::Request::new(shot(0).0, 0, SIZE);
        request.accuracy = exact().accuracy;
        assert_eq!(finished(&mut renderer.into_live(), request).image, expected);
    }
}

#[test]
fn a_live_renderer_draws_with_the_caster_until_that_declines() {
    /// Draws composites, in black.
    struct Black;

    impl Caster for Black {
        fn name(&self) -> &str {
            "black"
        }

        fn cast(&mut self, job: &Job<'_>) -> Result<Option<(Picture, FrameStats)>, RenderError> {
            let is_drawn = job.is_interactive && job.view.mode == Mode::Composite;
            Ok(is_drawn.then(|| (Picture::zeros(job.view.format, job.view.size), FrameStats::default())))
        }
    }

    let source = Watched::new();
    let mut renderer =
        Renderer::new(source.clone(), backend(), exact()).unwrap().with_caster(Box::new(Black)).into_live();
    for (mode, is_cast) in [(Mode::Composite, true), (Mode::Mip, false), (Mode::Composite, true)] {
        source.calls.lock().unwrap().clear();
        let image = finished(&mut renderer, live::Request::new(sparse(mode), 0, SIZE)).image;
        assert_eq!(image.iter().all(|&byte| byte == 0), is_cast);
        assert_eq!(source.calls.lock().unwrap().is_empty(), is_cast);
    }
}

#[test]
fn a_refusal_names_the_least_memory_that_draws_the_same_picture() {
    let volume = volume([170, 170, 100], |position| (255.0 * waves(position)) as u8);
    for (size, mode, shading) in [([64, 64], Mode::Composite, true), ([800, 600], Mode::Mip, false)] {
        let scene = Scene { mode: Some(mode), shading: Some(shading), step: Some(16.0), ..Scene::default() };
        let renderer = |memory| renderer(&volume, RenderOptions { size, memory, ..exact() });
        let needed = |memory| match renderer(memory).render(&scene, 0) {
            Err(RenderError::Read(ReadError::Budget { needed, .. })) => needed,
            other => panic!("{:?}", other.map(|frame| frame.stats)),
        };
        let least = needed(1 << 20);
        assert_eq!(needed(least - 1), least);
        let mut tight = renderer(least);
        assert!(least <= tight.options().least_memory_to_play(tight.source()));
        let frame = tight.render(&scene, 0).unwrap();
        assert!(frame.stats.passes > 1);
        assert!(frame.image == renderer(1 << 30).render(&scene, 0).unwrap().image);
    }
}
