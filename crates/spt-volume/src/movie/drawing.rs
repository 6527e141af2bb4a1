//! One job's work on a movie: check everything, make a renderer, and draw the frames into their target.

use super::blend::Blended;
use super::frame_names::FrameNames;
use super::output::{RenderOutput, create_report};
use super::picture::{Format, render_png, write_animation, write_png};
use super::stats::StatsFile;
use super::target::Target;
use super::video::write_video;
use super::{MovieOptions, MovieReport, Rank, notes};
use crate::{Error, Volume};
use spt_core::{Grant, Progress, ReadError};
use spt_render::{Accuracy, Defaults, Frame, FrameStats, KeyFrame, RenderOptions, Renderer};
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

/// A movie that has passed its checks, and is ready to draw.
pub(super) struct Drawing<'a> {
    volume: Volume,
    /// The caller's, with the scene that is drawn.
    options: MovieOptions,
    /// Key frames that are not drawn, and belong in the scene that is saved.
    unused_key_frames: Vec<KeyFrame>,
    target: Target,
    rank: Option<Rank<'a>>,
    /// This job's frames.
    frames: Range<usize>,
}

impl<'a> Drawing<'a> {
    /// Checks the options and the outputs. It reads no voxel.
    pub fn start(
        volume: &Volume,
        options: &MovieOptions,
        target: Target,
        rank: Option<Rank<'a>>,
    ) -> Result<Self, Error> {
        let mut options = options.clone();
        // The viewer saves its key frames beside the camera of the picture.
        let has_own_camera = options.scene.camera.eye.is_some() && options.frames.is_none();
        let unused_key_frames = match target.is_one_picture() && has_own_camera && options.frame_count() > 1 {
            true => std::mem::take(&mut options.scene.key_frames),
            false => Vec::new(),
        };
        options.choose_steps(volume.info().steps);

        let chosen = options.chosen_frames(volume.info().steps)?;
        let part = options.part.or(rank.map(|rank| rank.part));
        target.check_fits(chosen.len(), part.is_some())?;
        target.check_alpha(options.scene.transparent)?;
        let share = part.map_or(0..chosen.len(), |part| part.share(chosen.len()));
        let mut frames = chosen.start + share.start..chosen.start + share.end;
        if target.is_one_picture() {
            frames.end = frames.end.min(frames.start + 1);
        }
        let drawing = Self { volume: volume.clone(), options, unused_key_frames, target, rank, frames };
        drawing.check_outputs()?;
        Ok(drawing)
    }

    fn is_first_rank(&self) -> bool {
        self.rank.is_none_or(|rank| rank.part.number() == 1)
    }

    /// Only the first rank writes the scene, and another might find it half written.
    fn scene_file(&self) -> Option<&Path> {
        self.options.save_scene.as_deref().filter(|_| self.is_first_rank())
    }

    fn check_outputs(&self) -> Result<(), Error> {
        let check =
            |kind: RenderOutput, path: &Path| kind.check(path, self.volume.protected(), self.options.replace);
        match &self.target {
            Target::Picture | Target::Frames => {}
            Target::Animation(path) | Target::Video(path) => check(RenderOutput::Picture, path)?,
            Target::Stills(names) => {
                for frame in self.frames.clone() {
                    check(RenderOutput::Picture, &names.name(self.options.number(frame)))?;
                }
            }
        }
        self.options.stats.iter().try_for_each(|path| check(RenderOutput::Stats, path))?;
        self.scene_file().into_iter().try_for_each(|path| check(RenderOutput::Scene, path))
    }

    /// Draws the frames. Those that go to no file go to `sink`.
    #[cfg_attr(not(feature = "tvpredict"), allow(unused_mut))]
    pub fn finish(
        mut self,
        sink: &mut dyn FnMut(Frame) -> Result<(), Error>,
        progress: Progress<'_>,
    ) -> Result<MovieReport, Error> {
        #[cfg(feature = "tvpredict")]
        if self.options.overlay {
            let stream = self.volume;
            self.volume = stream.overlay()?;
            // Choosing the stream's look decodes a step.
            self.divide_memory()?;
            stream.restyle_for_overlay(&mut self.options.scene, &self.volume)?;
        }
        let (mut settings, grant) = self.divide_memory()?;
        settings.accuracy = self.options.accuracy_for(&self.volume)?;
        let drawn = self.renderer(settings).and_then(|mut renderer| {
            if self.is_first_rank() {
                self.describe_scene(&renderer)?;
            }
            self.draw(&mut renderer, sink, progress)?;
            Ok(MovieReport { frames: self.frames.clone(), backend: renderer.backend_name().into() })
        });
        drawn.map_err(|error| error.restated(&grant))
    }

    /// The renderer's options with its memory, and the grant that this is part of.
    fn divide_memory(&self) -> Result<(RenderOptions, Grant), Error> {
        let size = self.options.size();
        let mut settings = RenderOptions {
            size,
            order: self.options.order,
            playing: self.options.playing(),
            ..Default::default()
        };
        let bricks = self.volume.bricks();
        let renderer = match self.target {
            Target::Stills(_) => settings.least_memory(&*bricks),
            _ => settings.least_memory_to_play(&*bricks),
        };
        #[cfg(all(feature = "tvpredict", feature = "gpu"))]
        let renderer = match self.options.live_encoder {
            true => renderer.saturating_add(tvpredict::Encoder::memory(self.volume.info())),
            false => renderer,
        };
        let blending = if self.options.blends() { Blended::memory(self.options.frame_count()) } else { 0 };
        let others =
            self.target.encoder_memory(size, self.options.scene.transparent).saturating_add(blending);
        let least = renderer.saturating_add(others);
        let grant = self.volume.plan.for_picture(size, least)?;
        settings.memory = grant.bytes() - others;
        Ok((settings, grant))
    }

    /// About how many samples the whole movie takes, so that jobs which share it draw on the same back end.
    fn samples(&self) -> f64 {
        if matches!(self.options.scene.path, Some(spt_render::RayPath::Shader(_))) {
            // Only a GPU can follow it.
            return f64::INFINITY;
        }
        let [width, height] = self.options.size();
        let depth = self.volume.info().shape.into_iter().max().unwrap_or(1);
        let rays = self.options.scene.samples.unwrap_or(1);
        [self.options.frame_count(), width, rays, height, rays, depth]
            .map(|count| count as f64)
            .iter()
            .product()
    }

    fn renderer(&self, settings: RenderOptions) -> Result<Renderer<'static>, Error> {
        let backend = crate::BackendOptions { samples: Some(self.samples()), ..self.options.backend.clone() };
        let renderer = match &self.options {
            options if options.blends() => {
                let moments = (0..options.frame_count()).map(|frame| options.moment(frame)).collect();
                Renderer::new(
                    Arc::new(Blended::new(self.volume.bricks(), moments)),
                    backend.open()?,
                    settings,
                )?
            }
            #[cfg(all(feature = "tvpredict", feature = "gpu"))]
            MovieOptions { live_encoder: true, .. } => {
                self.volume.encoding_renderer(self.options.backend.clone(), settings)?
            }
            _ => self.volume.renderer_on(backend, settings)?,
        };
        let notes = self.options.notes.clone();
        Ok(renderer.with_notices(move |notice| notes(notice)))
    }

    /// Tells of the automatic choices that matter, and saves the scene with them all if that is asked for.
    fn describe_scene(&self, renderer: &Renderer<'_>) -> Result<(), Error> {
        let MovieOptions { scene, notes, .. } = &self.options;
        notes::distortions(scene, &renderer.resolve(scene)?, self.volume.info())
            .iter()
            .for_each(|note| notes(note));
        if self.scene_file().is_none() && !scene.annotations.scale_bar {
            return Ok(());
        }
        let mut whole = self.options.ready_to_orbit();
        whole.key_frames.extend(self.unused_key_frames.iter().cloned());
        let mut whole = renderer.resolve(&whole)?;
        if scene.annotations.scale_bar && !whole.annotations.scale_bar {
            notes(notes::NO_SCALE_BAR);
        }
        let Some(path) = self.scene_file() else { return Ok(()) };
        whole.defaults =
            Defaults::new(self.options.step(0), self.options.size(), &renderer.options().accuracy);
        whole.data = self.volume.data_set().for_scene();
        // A scene of the first step then serves any volume.
        whole.defaults.time.take_if(|step| *step == 0);
        create_report(path)?.write_all(whole.to_json().as_bytes()).map_err(|error| Error::write(path, error))
    }

    fn draw(
        &self,
        renderer: &mut Renderer<'_>,
        sink: &mut dyn FnMut(Frame) -> Result<(), Error>,
        progress: Progress<'_>,
    ) -> Result<(), Error> {
        let stats =
            self.options.stats.as_deref().map(|path| StatsFile::create(path, self.rank)).transpose()?;
        let mut tally =
            Tally { stats, progress, done: 0, total: self.frames.len() as u64, has_overview: false };
        tally.report()?;
        let size = self.options.size();
        let rate = self.options.frames_a_second.get();
        let format = Format::of(&self.options.scene, size);
        let name_of = |names: &FrameNames, frame| names.name(self.options.number(frame));
        match &self.target {
            Target::Picture | Target::Frames => {
                self.play(renderer, &mut tally, &mut |_, frame| sink(frame))?
            }
            Target::Stills(names) if self.suits_whole_frames(renderer) => {
                self.play(renderer, &mut tally, &mut |index, frame| {
                    write_png(&name_of(names, index), format, |rows| rows(frame.image.view()))
                })?;
            }
            Target::Stills(names) => {
                for frame in self.frames.clone() {
                    let scene = self.options.scene_at(frame, renderer.source())?;
                    let mut stats =
                        render_png(renderer, &scene, self.drawn_step(frame), name_of(names, frame))?;
                    stats.time = self.options.step(frame);
                    tally.add(&stats, renderer.backend_name())?;
                }
            }
            Target::Animation(path) => write_animation(path, format, self.frames.len(), rate, |add| {
                self.play(renderer, &mut tally, &mut |_, frame| add(frame.image.view()))
            })?,
            Target::Video(path) => write_video(path, size, rate, &mut |add| {
                self.play(renderer, &mut tally, &mut |_, frame| add(frame.image.view()))
            })?,
        }
        if tally.has_overview && renderer.options().accuracy != Accuracy::Draft {
            (self.options.notes)(notes::OVERVIEW);
        }
        self.rank.map_or(Ok(()), |rank| StatsFile::gather(tally.stats, rank))
    }

    /// The renderer's step for a `frame`. A blended volume has one for each.
    fn drawn_step(&self, frame: usize) -> usize {
        if self.options.blends() { frame } else { self.options.step(frame) }
    }

    /// Whether stills are better drawn whole, so that one is drawn while the last is saved, than in bands.
    fn suits_whole_frames(&self, renderer: &Renderer<'_>) -> bool {
        /// Whole frames must leave most of the memory to bricks.
        const HEADROOM: u64 = 4;
        let settings = renderer.options();
        self.frames.len() > 1
            && settings.memory / HEADROOM >= settings.least_memory_to_play(renderer.source())
    }

    /// Draws whole frames, and hands each to `sink` with its place in the movie.
    fn play(
        &self,
        renderer: &mut Renderer<'_>,
        tally: &mut Tally<'_>,
        sink: &mut dyn FnMut(usize, Frame) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let bricks = self.volume.bricks();
        let mut bad_scene = None;
        let shots = self.frames.clone().map_while(|frame| {
            let scene =
                self.options.scene_at(frame, &*bricks).map_err(|error| bad_scene = Some(error)).ok()?;
            Some((scene, self.drawn_step(frame)))
        });
        renderer.play(shots, |mut frame: Frame| {
            let index = self.frames.start + tally.done as usize;
            frame.stats.time = self.options.step(index);
            let stats = frame.stats;
            let backend = frame.backend.clone();
            sink(index, frame)?;
            tally.add(&stats, &backend)
        })?;
        bad_scene.map_or(Ok(()), |error| Err(error.into()))
    }
}

/// What is kept of the frames that have been drawn.
struct Tally<'a> {
    stats: Option<StatsFile<'a>>,
    progress: Progress<'a>,
    done: u64,
    total: u64,
    has_overview: bool,
}

impl Tally<'_> {
    fn add(&mut self, frame: &FrameStats, backend: &str) -> Result<(), Error> {
        self.done += 1;
        self.has_overview |= frame.overview;
        if let Some(stats) = &mut self.stats {
            stats.add(frame, backend)?;
        }
        self.report()
    }

    /// Once the last frame is drawn, there is nothing left to cancel.
    fn report(&self) -> Result<(), Error> {
        match (self.progress)(self.done, self.total).is_break() && self.done < self.total {
            true => Err(ReadError::Cancelled.into()),
            false => Ok(()),
        }
    }
}
