//! All that reads, apart from drawing. Each task has a thread, and reports back with an [`Event`].

use super::saving::Saved;
use crate::state::View;
use eframe::egui;
use spt_volume::data_set::VariableDescription;
use spt_volume::render::live::{FixedLook, Request};
use spt_volume::render::{Picked, pick};
use spt_volume::{Error, Indices, ReadOptions, Scene, Volume};
use std::path::PathBuf;
use std::sync::{Arc, Weak, mpsc};
use std::time::Duration;

/// How often a store is looked at for new steps.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);
/// How many channels can be chosen, unless the scene lists more.
const OFFERED_CHANNELS: usize = 12;
/// The most steps in a plot. A longer series is read with a stride.
const MOST_PLOTTED: usize = 2048;

pub(crate) enum Event {
    /// The volume and its bricks, at first and whenever it has grown.
    Source(Volume, Arc<FixedLook>),
    /// Another volume, and its path.
    Opened(Volume, PathBuf),
    /// Those that the volume can be reopened with.
    Variables(Vec<VariableDescription>),
    /// Other variables of the same files.
    Reopened(Volume),
    /// The pixel, and what it shows.
    Picked(Pixel, Option<Picked>),
    Plotted(Series),
    Saved(Saved),
    /// What the user should know.
    Notice(String),
    Failed(Error),
}

/// The way back to the session.
#[derive(Clone)]
pub(crate) struct Reporter {
    pub events: mpsc::Sender<Event>,
    pub context: egui::Context,
    /// Gone once the session has let go of the volume.
    pub interest: Weak<()>,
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

/// Reads the statistics of `volume` once it has a step, and then follows it for as long as it is shown.
pub(crate) fn follow(reporter: &Reporter, mut volume: Volume, scene: &Scene) -> Result<(), Error> {
    let drawn = scene.drawn_channels(volume.info().channels.len());
    let channels = drawn.last().map_or(0, |last| last + 1).max(OFFERED_CHANNELS);
    let mut source: Option<Arc<FixedLook>> = None;
    let mut is_new = true;
    let mut is_failing = false;
    while reporter.interest.strong_count() > 0 {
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

/// A column and row in the picture of a view.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pixel {
    pub view: View,
    pub place: [usize; 2],
}

/// A pixel to look into.
pub(crate) struct Question {
    pub source: Arc<FixedLook>,
    pub request: Request,
    pub pixel: Pixel,
}

/// Answers the latest of the `questions`, again and again.
pub(crate) fn answer(reporter: &Reporter, questions: &mpsc::Receiver<Question>) -> Result<(), Error> {
    while let Ok(first) = questions.recv() {
        let Question { source, request, pixel } = questions.try_iter().last().unwrap_or(first);
        let Request { scene, step, size, .. } = request;
        // What cannot be read is reported by the render thread, which needs it too.
        reporter.send(Event::Picked(pixel, pick(&*source, &scene, step, size, pixel.place).ok().flatten()));
    }
    Ok(())
}

/// One voxel of one channel, through so many steps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Probe {
    /// Its x, y and z index.
    pub voxel: [usize; 3],
    pub channel: usize,
    pub steps: usize,
}

/// The values of a probe that have been read so far.
#[derive(Clone)]
pub(crate) struct Series {
    pub probe: Probe,
    /// The steps between two values.
    pub stride: usize,
    pub values: Vec<f64>,
}

/// Reads `probe` a few steps at a time, for as long as it is `wanted`.
pub(crate) fn plot(
    reporter: &Reporter,
    volume: &Volume,
    probe: Probe,
    wanted: &Weak<()>,
) -> Result<(), Error> {
    const BATCH: usize = 16;
    let stride = probe.steps.div_ceil(MOST_PLOTTED);
    let mut series = Series { probe, stride, values: Vec::new() };
    let [x, y, z] = probe.voxel.map(Indices::from);
    let mut options = ReadOptions { x, y, z, channels: probe.channel.into(), ..ReadOptions::default() };
    for first in (0..probe.steps).step_by(BATCH * stride).take_while(|_| wanted.strong_count() > 0) {
        options.steps = Indices::every(stride, first..(first + BATCH * stride).min(probe.steps));
        series.values.extend(volume.read::<f64>(&options)?);
        reporter.send(Event::Plotted(series.clone()));
    }
    Ok(())
}
