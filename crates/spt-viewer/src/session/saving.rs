//! Saving a picture or a movie with its scene: into a folder, or as a download.

use super::Place;
use super::tasks::{Event, Reporter};
use crate::state::View;
use crate::{ViewerOptions, commands};
use spt_volume::core::ReadError;
use spt_volume::{Accuracy, Error, MovieOptions, Scene, Time, Volume};
use std::fs::File;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Weak;

/// The frames of a turn about a volume that has no steps or key frames.
const ORBIT: usize = 120;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Output {
    Picture,
    /// With its file name extension.
    Movie(&'static str),
}

/// A file for the page. It has no name on the disk any more.
pub(crate) struct Download {
    pub name: String,
    pub file: File,
}

pub(crate) struct Saved {
    pub path: PathBuf,
    pub number: usize,
    /// The command that makes it again.
    pub command: String,
    pub downloads: Vec<Download>,
}

pub(super) struct Saving {
    pub output: Output,
    pub place: Place,
    pub view: View,
    pub volume: Volume,
    /// It has every choice made.
    pub scene: Scene,
    pub accuracy: Accuracy,
    pub options: ViewerOptions,
    pub memory: u64,
    /// The least number in the files' names.
    pub number: usize,
    /// A movie is given up when this has gone.
    pub wanted: Weak<()>,
}

impl Saving {
    pub fn run(self, reporter: &Reporter) -> Result<(), Error> {
        let scratch = (self.place == Place::Page).then(tempfile::tempdir).transpose();
        let scratch = scratch.map_err(|error| ReadError::io("a temporary folder", error))?;
        let folder = scratch.as_ref().map_or(&*self.options.folder, |scratch| scratch.path());
        let is_free = |&number: &usize| {
            let mut paths = ["png", "apng", "mp4", "json"].map(|kind| self.name(number, kind)).into_iter();
            paths.all(|name| folder.join(name).symlink_metadata().is_err())
        };
        let number = (self.number..).find(is_free).expect("the numbers do not end");
        let kind = if let Output::Movie(kind) = self.output { kind } else { "png" };
        let names = [self.name(number, kind), self.name(number, "json")];
        let [output, scene_file] = names.each_ref().map(|name| folder.join(name));
        self.volume.protected().check(&scene_file)?;

        let (movie, flags) = self.movie();
        let progress = |done, total| {
            if self.output != Output::Picture {
                reporter.send(Event::Notice(format!("Saving frame {done} of {total}…")));
            }
            let is_wanted = self.output == Output::Picture || self.wanted.strong_count() > 0;
            if is_wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        // Whoever finds the picture finds its scene.
        self.scene.save(&scene_file)?;
        let drawn =
            self.volume.with_budget(self.volume.memory() + self.memory).render_to(&output, &movie, &progress);
        drawn.inspect_err(|_| drop(std::fs::remove_file(&scene_file)))?;

        let open = |name: &String| match File::open(folder.join(name)) {
            Ok(file) => Ok(Download { name: name.clone(), file }),
            Err(error) => Err(ReadError::io(name, error)),
        };
        let downloads = names.iter().filter(|_| scratch.is_some()).map(open).collect::<Result<_, _>>()?;
        let shown_folder = if scratch.is_some() { Path::new("") } else { folder };
        let [path, scene_file] = names.map(|name| shown_folder.join(name));
        let command = commands::render(&self.options.arguments, &scene_file, &flags, kind);
        reporter.send(Event::Saved(Saved { path, number, command, downloads }));
        Ok(())
    }

    fn name(&self, number: usize, extension: &str) -> String {
        let letters = self.options.name.chars().take_while(|&letter| letter != '.');
        let stem: String = letters.filter(|&letter| letter.is_alphanumeric() || letter == '_').collect();
        format!("{stem}_view_{number:03}.{extension}")
    }

    /// What to draw, and the flags that `spt render` needs for that besides the scene.
    fn movie(&self) -> (MovieOptions, Vec<String>) {
        let mut movie = MovieOptions {
            scene: self.scene.clone(),
            accuracy: Some(self.accuracy.clone()),
            backend: self.options.backend.clone(),
            ..MovieOptions::default()
        };
        let steps = self.volume.info().steps;
        let mut flags = Vec::new();
        match self.output {
            Output::Picture => movie.scene.key_frames.clear(),
            Output::Movie(_) if !movie.scene.key_frames.is_empty() => {}
            Output::Movie(_) if steps > 1 || self.view != View::Volume => {
                movie.time = Some(Time::Playing(0..steps));
                flags.push(format!("--time=0:{steps}"));
            }
            Output::Movie(_) => {
                movie.orbit = NonZeroUsize::new(ORBIT);
                flags.push(format!("--orbit={ORBIT}"));
            }
        }
        (movie, flags)
    }
}
