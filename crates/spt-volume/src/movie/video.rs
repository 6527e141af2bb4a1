//! Frames as a video, through the user's ffmpeg.

use super::output::MARK;
use super::picture::PixelSink;
use crate::Error;
use spt_io::Staged;
use std::ffi::OsString;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

/// Most players take only even sizes with halved chroma, and assume the colours of Rec. 709.
///
/// The tags are given twice: recent versions of ffmpeg take them from the frames, and older ones from the options.
const FOR_PLAYERS: [&str; 10] = [
    "-vf",
    "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=bt709,format=yuv420p,\
     setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=iec61966-2-1",
    "-colorspace",
    "bt709",
    "-color_primaries",
    "bt709",
    "-color_trc",
    "iec61966-2-1",
    "-crf",
    "18",
];

/// ffmpeg's name for the format that the extension of `path` names, and what else that needs.
fn format_of(path: &Path) -> Option<(&'static str, &'static [&'static str])> {
    Some(match path.extension()?.to_str()?.to_lowercase().as_str() {
        "mp4" => ("mp4", &["-movflags", "+faststart"]),
        "mov" => ("mov", &[]),
        "mkv" => ("matroska", &[]),
        "webm" => ("webm", &["-b:v", "0"]),
        _ => return None,
    })
}

/// Whether `path` ends in `.mp4`, `.mov`, `.mkv` or `.webm`.
pub(super) fn is_video(path: &Path) -> bool {
    format_of(path).is_some()
}

/// The command that encodes raw frames from its standard input into `file`, in the format that `name` ends as.
fn ffmpeg(name: &Path, file: &Path, [width, height]: [usize; 2], frames_a_second: u16) -> Command {
    let (format, format_options) = format_of(name).expect("it is named as a video is");
    // With the protocol named, ffmpeg takes no part of the name for an option or for another protocol.
    let mut target = OsString::from("file:");
    target.push(file);
    let mut command = Command::new("ffmpeg");
    command
        .args(["-hide_banner", "-loglevel", "error", "-y", "-f", "rawvideo", "-pixel_format", "rgb24"])
        .args(["-video_size", &format!("{width}x{height}")])
        .args(["-framerate", &frames_a_second.to_string()])
        .args(["-i", "pipe:0"])
        .args(FOR_PLAYERS)
        .args(format_options)
        .args(["-metadata", &format!("comment={MARK}")])
        .args(["-f", format])
        .arg(target);
    command
}

/// Has the `ffmpeg` on the `PATH` encode the RGB frames that `fill` gives. After a failure, `path` is as it was.
pub(super) fn write_video(
    path: &Path,
    size: [usize; 2],
    frames_a_second: u16,
    fill: &mut dyn FnMut(PixelSink<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let failed = |error: io::Error| Error::write(path, error);
    let draft = Staged::new(path, true)?;
    let mut log = tempfile::tempfile_in(spt_io::folder_of(path)).map_err(failed)?;
    let started = ffmpeg(path, &draft.path(), size, frames_a_second)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(log.try_clone().map_err(failed)?)
        .spawn();
    let mut child = started.map_err(|error| {
        failed(io::Error::other(format!(
            "a video needs ffmpeg, which did not start ({error}); .apng and .png do not"
        )))
    })?;

    let mut input = child.stdin.take().expect("it is piped");
    let mut has_stopped_reading = false;
    let filled = fill(&mut |frame| {
        let sent = input.write_all(frame.as_standard_layout().as_slice().expect("standard layout"));
        has_stopped_reading = sent.is_err();
        sent.map_err(failed)
    });
    drop(input);
    let status = child.wait().map_err(failed)?;
    // What ffmpeg says is more use than a broken pipe, but less than the failure of a frame.
    if !status.success() && (filled.is_ok() || has_stopped_reading) {
        let mut said = Vec::new();
        log.rewind().and_then(|()| log.take(2000).read_to_end(&mut said)).map_err(failed)?;
        let said = String::from_utf8_lossy(&said);
        return Err(failed(io::Error::other(format!("ffmpeg failed ({status}): {}", said.trim()))));
    }
    filled?;
    Ok(draft.commit()?)
}
