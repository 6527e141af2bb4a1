//! Where the frames of a movie go.

use super::frame_names::FrameNames;
use super::video::is_video;
use crate::Error;
use std::path::{Path, PathBuf};

pub(super) enum Target {
    /// The first frame goes to the caller.
    Picture,
    /// All go to the caller.
    Frames,
    /// A PNG file for each.
    Stills(FrameNames),
    Animation(PathBuf),
    Video(PathBuf),
}

impl Target {
    /// The files that `output` names.
    pub fn named(output: &Path) -> Result<Self, Error> {
        let refusal =
            |cause: &str| Error::Options { name: output.display().to_string(), cause: cause.into() };
        let names = FrameNames::new(output).ok_or_else(|| refusal("the name has more than one %d"))?;
        let first = names.name(0);
        let ends_in =
            |extension: &str| first.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
        if ends_in("png") {
            Ok(Self::Stills(names))
        } else if ends_in("apng") && !names.is_numbered() {
            Ok(Self::Animation(first))
        } else if is_video(&first) && !names.is_numbered() {
            Ok(Self::Video(first))
        } else {
            Err(refusal(
                "a picture's name ends in .png, and that of a whole movie in .apng, .mp4, .mov, .mkv or .webm",
            ))
        }
    }

    /// Whether it has room for only one frame.
    pub fn is_one_picture(&self) -> bool {
        matches!(self, Self::Picture) || matches!(self, Self::Stills(names) if !names.is_numbered())
    }

    /// Checks that it can take so many `frames`, which may be `shared` among jobs.
    pub fn check_fits(&self, frames: usize, shared: bool) -> Result<(), Error> {
        let (path, cause) = match self {
            Self::Stills(names) if frames > 1 && !names.is_numbered() => {
                (names.name(0), format!("{frames} frames need %04d in the name, or the name of a movie"))
            }
            Self::Animation(path) | Self::Video(path) if shared => {
                (path.clone(), "jobs that share a movie write numbered PNG frames, not one file".into())
            }
            _ => return Ok(()),
        };
        Err(Error::Options { name: path.display().to_string(), cause })
    }

    /// Checks that it can hold alpha, if the frames have any.
    pub fn check_alpha(&self, has_alpha: bool) -> Result<(), Error> {
        match self {
            Self::Video(path) if has_alpha => Err(Error::Options {
                name: path.display().to_string(),
                cause: "a video cannot be transparent; an .apng and numbered PNG frames can".into(),
            }),
            _ => Ok(()),
        }
    }

    /// The bytes that encoding frames of `size` takes.
    pub fn encoder_memory(&self, [width, height]: [usize; 2], has_alpha: bool) -> u64 {
        match self {
            Self::Picture | Self::Frames => 0,
            // Its frames are compressed whole, and the others as streams.
            Self::Animation(_) => {
                (width as u64).saturating_mul(height as u64).saturating_mul(if has_alpha { 8 } else { 6 })
            }
            Self::Stills(_) | Self::Video(_) => 1 << 20,
        }
    }
}
