//! Pictures and movies of a volume, from options to frames or files.

mod blend;
mod drawing;
mod frame_names;
mod notes;
mod options;
pub(crate) mod output;
pub(crate) mod picture;
mod stats;
mod target;
mod timeline;
mod video;

pub use options::{MovieOptions, Time};

use crate::{Error, Part, Volume};
use drawing::Drawing;
use spt_core::{Progress, no_progress};
use spt_render::Frame;
use std::path::Path;
use target::Target;

/// What the making of a movie came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MovieReport {
    /// The frames that were drawn.
    pub frames: std::ops::Range<usize>,
    /// What marched the rays of the last one, for people to read.
    pub backend: String,
}

/// One of several processes that make a movie together, such as the ranks of `mpirun`.
#[derive(Clone, Copy)]
pub struct Rank<'a> {
    /// Its share of the frames.
    pub part: Part,
    /// Waits until every rank has called it. The first gets the bytes of them all, in order.
    pub gather: &'a dyn Fn(&[u8]) -> Option<Vec<u8>>,
}

impl MovieOptions {
    /// Checks that `output` is a name that [`Volume::render_to`] takes, with no need for the volume.
    ///
    /// # Errors
    /// [`Error::Options`], which lists the names that are.
    pub fn check_name(output: &Path) -> Result<(), Error> {
        Target::named(output).map(drop)
    }
}

impl Volume {
    /// Draws one picture: the first of the frames that `options` ask for.
    ///
    /// # Errors
    /// As [`Volume::render_frames`].
    pub fn render(&self, options: &MovieOptions) -> Result<Frame, Error> {
        let mut picture = None;
        let mut keep = |frame| {
            picture = Some(frame);
            Ok(())
        };
        Drawing::start(&self.for_scene(&options.scene)?, options, Target::Picture, None)?
            .finish(&mut keep, &no_progress)?;
        picture
            .ok_or_else(|| spt_core::ReadError::Request("this part of the movie has no frame".into()).into())
    }

    /// Draws the frames that `options` ask for, and hands them to `sink` in order. Progress is in frames.
    ///
    /// # Errors
    /// If the options do not fit the volume or its budget, it cannot be read or drawn, `sink` fails, or `progress` breaks.
    pub fn render_frames(
        &self,
        options: &MovieOptions,
        sink: &mut dyn FnMut(Frame) -> Result<(), Error>,
        progress: Progress<'_>,
    ) -> Result<MovieReport, Error> {
        Drawing::start(&self.for_scene(&options.scene)?, options, Target::Frames, None)?
            .finish(sink, progress)
    }

    /// Draws the frames that `options` ask for into what `output` names. Progress is in frames.
    ///
    /// | `output` | Gets |
    /// | --- | --- |
    /// | `still.png` | One picture, of any size: a large one is made in bands |
    /// | `frame_%04d.png` | A picture for each frame. `%%` stands for a percent sign. |
    /// | `.apng` | An animated PNG |
    /// | `.mp4`, `.mov`, `.mkv`, `.webm` | A video, by the `ffmpeg` on the `PATH` |
    ///
    /// # Errors
    /// As [`Volume::render_frames`], and if an output may not be replaced, which is checked before anything is drawn,
    /// or cannot be written. A file appears whole or not at all.
    pub fn render_to(
        &self,
        output: impl AsRef<Path>,
        options: &MovieOptions,
        progress: Progress<'_>,
    ) -> Result<MovieReport, Error> {
        self.render_as_rank(output.as_ref(), options, None, progress)
    }

    /// As [`Volume::render_to`], for one `rank` of a job. The first writes the scene, and the stats of them all.
    ///
    /// # Errors
    /// As [`Volume::render_to`]. The other ranks then wait for this one until they are ended.
    pub fn render_as_rank(
        &self,
        output: &Path,
        options: &MovieOptions,
        rank: Option<Rank<'_>>,
        progress: Progress<'_>,
    ) -> Result<MovieReport, Error> {
        Drawing::start(&self.for_scene(&options.scene)?, options, Target::named(output)?, rank)?
            .finish(&mut |_| Ok(()), progress)
    }
}
