//! All that reads or writes, apart from drawing. Each task has a thread, and reports back with an [`Event`].

use crate::ViewerOptions;
use crate::commands;
use eframe::egui::{self, ColorImage};
use spt_volume::render::live::{FixedLook, Request, Status};
use spt_volume::render::{Picked, pick};
use spt_volume::{Accuracy, Error, RenderOptions, Scene, Volume, render_png};
use std::path::PathBuf;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

/// How often a store is looked at for new steps.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);
/// How many channels can be chosen in the window, unless the scene lists more.
const OFFERED_CHANNELS: usize = 12;

pub(crate) struct Picture {
    pub image: ColorImage,
    pub status: Status,
    pub took: Duration,
    pub backend: String,
}

pub(crate) enum Event {
    /// The volume and its bricks, at first and whenever it has grown.
    Source(Volume, Arc<FixedLook>),
    Picture(Picture),
    /// The pixel, and what it shows.
    Picked([usize; 2], Option<Picked>),
    /// The picture that was saved, and the command that makes it again.
    Saved(PathBuf, String),
    /// What the user should know about the back end.
    Notice(String),
    Failed(Error),
}

/// The way back to the window.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub events: mpsc::Sender<Event>,
    pub context: egui::Context,
    /// Gone once the window has closed.
    pub window: Weak<()>,
}

impl Reporter {
    pub fn send(&self, event: Event) {
        if self.events.send(event).is_ok() {
            self.context.request_repaint();
        }
    }

    /// Runs `task` on a thread of its own, and reports its failure.
    pub fn spawn(
        &self,
        task: impl FnOnce(&Self) -> Result<(), Error> + Send + 'static,
    ) -> std::thread::JoinHandle<()> {
        let reporter = self.clone();
        std::thread::spawn(move || {
            task(&reporter).unwrap_or_else(|error| reporter.send(Event::Failed(error)))
        })
    }
}

/// Reads the statistics of `volume` once it has a step, and then follows it for as long as the window is open.
pub(crate) fn follow(reporter: &Reporter, mut volume: Volume, scene: &Scene) -> Result<(), Error> {
    let drawn = scene.drawn_channels(volume.info().channels.len());
    let channels = drawn.last().map_or(0, |last| last + 1).max(OFFERED_CHANNELS);
    let mut source: Option<Arc<FixedLook>> = None;
    let mut is_new = true;
    let mut is_failing = false;
    while reporter.window.strong_count() > 0 {
        if is_new && volume.info().steps > 0 {
            let now = match &source {
                Some(old) => old.extended_to(volume.bricks()),
                None => FixedLook::new(volume.bricks(), channels)?,
            };
            reporter.send(Event::Source(volume.clone(), source.insert(Arc::new(now)).clone()));
        }
        std::thread::sleep(FOLLOW_INTERVAL);
        let extended = volume.extended();
        let was_failing = std::mem::replace(&mut is_failing, extended.is_err());
        is_new = matches!(extended, Ok(Some(_)));
        match extended {
            Ok(longer) => volume = longer.unwrap_or(volume),
            Err(error) if !was_failing => reporter.send(Event::Failed(error)),
            Err(_) => {}
        }
    }
    Ok(())
}

/// A pixel of a picture to look into.
pub(crate) struct Question {
    pub source: Arc<FixedLook>,
    pub request: Request,
    pub pixel: [usize; 2],
}

/// Answers the latest of the `questions`, again and again.
pub(crate) fn answer(reporter: &Reporter, questions: &mpsc::Receiver<Question>) -> Result<(), Error> {
    while let Ok(first) = questions.recv() {
        let Question { source, request, pixel } = questions.try_iter().last().unwrap_or(first);
        let Request { scene, step, size, .. } = request;
        // What cannot be read is reported by the render thread, which needs it too.
        reporter.send(Event::Picked(pixel, pick(&*source, &scene, step, size, pixel).ok().flatten()));
    }
    Ok(())
}

/// Saves `scene`, which has every choice made, and the finished picture of it, under the first names that are free.
pub(crate) fn save(
    reporter: &Reporter,
    volume: &Volume,
    scene: &Scene,
    accuracy: Accuracy,
    options: &ViewerOptions,
    memory: u64,
) -> Result<(), Error> {
    let stem: String = options
        .name
        .chars()
        .take_while(|&letter| letter != '.')
        .filter(|&letter| letter.is_alphanumeric() || letter == '_')
        .collect();
    let names = |number: usize| {
        ["png", "json"].map(|extension| options.folder.join(format!("{stem}_view_{number:03}.{extension}")))
    };
    let [picture, scene_file] = (1..)
        .map(names)
        .find(|names| names.iter().all(|name| name.symlink_metadata().is_err()))
        .expect("the numbers do not end");
    [&picture, &scene_file].into_iter().try_for_each(|path| volume.protected().check(path))?;
    scene.save(&scene_file)?;
    let size = scene.defaults.size.unwrap_or(options.size);
    let step = scene.defaults.time.unwrap_or(0);
    let rendering = RenderOptions { size, memory, accuracy, ..RenderOptions::default() };
    render_png(
        &mut volume.renderer_on(options.backend.clone(), rendering)?,
        &Scene { key_frames: Vec::new(), ..scene.clone() },
        step,
        &picture,
    )?;
    reporter.send(Event::Saved(
        picture,
        commands::render(&options.arguments, &scene_file, !scene.key_frames.is_empty()),
    ));
    Ok(())
}
