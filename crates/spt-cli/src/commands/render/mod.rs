//! `spt render`.

mod notes;
mod stream;
mod wavelet;

use super::{folder_of, has_extension};
use crate::drawing::DrawingArguments;
use crate::failure::Failure;
use crate::frame_names::FrameNames;
use crate::input::InputArguments;
use crate::interruption;
use crate::numbers::parse_size;
use crate::resources::Resources;
use crate::scene::SceneArguments;
use crate::selection::Slice;
use crate::terminal::{self, Bar};
use spt_volume::core::CutOrder;
use spt_volume::render::{Defaults, FrameStats};
use spt_volume::{
    Accuracy, Error, Movie, Part, RenderOptions, RenderOutput, Time, create_report, is_video, render_png,
    save_animation, save_video,
};
use std::fs::File;
use std::io::Write;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// A store, a URL, or any readable input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A PNG name, with %04d in it for several frames; or one .apng, .mp4, .mov, .mkv or .webm file
    #[arg(short, long, value_name = "frame_%04d.png")]
    output: FrameNames,
    /// Replace files that spt did not write, but never an input or a store
    #[arg(long)]
    force: bool,
    /// Write the scene with every choice filled in, to be edited
    #[arg(long, value_name = "FILE")]
    save_scene: Option<PathBuf>,
    /// The step, or a half-open range of steps with a frame each; `:` is all [default: 0]
    #[arg(long, value_name = "T|A:B", allow_hyphen_values = true)]
    time: Option<Slice>,
    /// Turn the camera by 360/N degrees a frame; with no range of steps, make N frames
    #[arg(long, value_name = "N")]
    orbit: Option<NonZeroUsize>,
    /// Make only these of the movie's frames, counted from 0
    #[arg(long, value_name = "F|A:B", allow_hyphen_values = true)]
    frames: Option<Slice>,
    /// Make only share K of N of the frames, as one job of an array
    #[arg(long, value_name = "K/N")]
    part: Option<Part>,
    /// The size of a frame in pixels [default: 1024x1024]
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    size: Option<[usize; 2]>,
    /// Frames a second in an animation or a video
    #[arg(long, value_name = "N", default_value = "24")]
    fps: NonZeroU16,
    /// Write a JSON line for each frame: its time, bricks, bytes and error
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    drawing: DrawingArguments,
    /// Which of the valid cuts to take
    #[arg(long, default_value = "cheapest", help_heading = "Paper options")]
    order: OrderName,
    #[command(flatten)]
    scene: SceneArguments,
    #[command(flatten)]
    wavelet: wavelet::WaveletArguments,
    #[command(flatten)]
    stream: stream::StreamArguments,
    #[command(flatten)]
    input: InputArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OrderName {
    /// The fewest bytes a frame
    Cheapest,
    /// The SPT paper's Find Cut
    TimeFirst,
    /// The TSP tree's search
    SpaceFirst,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Stills,
    Animation,
    Video,
}

impl Arguments {
    /// Whether ranks that run this command should share its work.
    pub fn is_shared(&self) -> bool {
        self.part.is_none()
    }

    fn format(&self) -> Result<Format, Failure> {
        let (name, is_one_file) = (self.output.name(0), !self.output.is_numbered());
        match () {
            () if has_extension(&name, "png") => Ok(Format::Stills),
            () if has_extension(&name, "apng") && is_one_file => Ok(Format::Animation),
            () if is_video(&name) && is_one_file => Ok(Format::Video),
            () => Err(Failure::Usage(format!(
                "{}: a picture's name ends in .png, and that of a whole movie in .apng, .mp4, .mov, .mkv or .webm",
                name.display()
            ))),
        }
    }
}

/// The file of `--stats`. Ranks keep their lines until the end, when the first writes them all.
struct Stats<'a> {
    path: &'a Path,
    file: Option<File>,
    unwritten: Vec<u8>,
}

impl<'a> Stats<'a> {
    fn create(path: &'a Path) -> Result<Self, Error> {
        Ok(Self { path, file: Some(create_report(path)?), unwritten: Vec::new() })
    }

    fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let out: &mut dyn Write = if let Some(file) = &mut self.file { file } else { &mut self.unwritten };
        out.write_all(bytes).map_err(|error| Error::write(self.path, error))
    }
}

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let (names, first_name, format) = (&arguments.output, arguments.output.name(0), arguments.format()?);
    let mut volume =
        arguments.input.open_to_draw(&arguments.paths, resources.memory, folder_of(&first_name))?;
    let mut scene = arguments.scene.scene(volume.info())?;
    arguments.stream.apply(&mut volume, &mut scene)?;
    arguments.wavelet.apply(&mut volume, &mut scene)?;

    let size = arguments.size.or(scene.defaults.size).unwrap_or([1024; 2]);
    let first = Slice::One(scene.defaults.time.map_or(0, |step| step.try_into().unwrap_or(i64::MAX)));
    let steps = arguments.time.unwrap_or(first).resolve(volume.info().steps, "--time")?;
    let time = if matches!(arguments.time, Some(Slice::Range(..))) {
        Time::Playing(steps)
    } else {
        Time::Still(steps.start)
    };
    scene.defaults.time = if let Time::Still(step) = time { Some(step) } else { None };
    let movie = Movie { time, orbit: arguments.orbit };
    let is_one_still = format == Format::Stills && !names.is_numbered() && arguments.frames.is_none();
    // The viewer saves its key frames beside the camera of the picture.
    let own_camera = is_one_still && scene.camera.eye.is_some() && movie.frame_count(&scene) > 1;
    let set_aside = if own_camera { std::mem::take(&mut scene.key_frames) } else { Vec::new() };
    let all = arguments
        .frames
        .unwrap_or(Slice::Range(None, None))
        .resolve(movie.frame_count(&scene), "--frames")?;
    let (rank, usage) =
        (resources.cluster.part(), |why| Err(Failure::Usage(format!("{}: {why}", first_name.display()))));
    let share = arguments.part.or(rank).map_or(0..all.len(), |part| part.share(all.len()));
    let frames = all.start + share.start..all.start + share.end;
    match format {
        Format::Stills if all.len() > 1 && !names.is_numbered() => {
            return usage(format!("{} frames need %04d in the name, or the name of a movie", all.len()));
        }
        Format::Animation | Format::Video if arguments.part.or(rank).is_some() => {
            return usage("jobs that share a movie write numbered PNG frames, not one file".into());
        }
        _ => {}
    }
    let mut inputs = volume.protected().clone();
    inputs.extend(arguments.scene.files().chain(arguments.wavelet.path_shader.as_deref()));
    let check = |kind: RenderOutput, path: &Path| kind.check(path, &inputs, arguments.force);
    for frame in frames.clone().take(if names.is_numbered() { usize::MAX } else { 1 }) {
        check(RenderOutput::Picture, &names.name(movie.number(frame)))?;
    }
    arguments.stats.iter().try_for_each(|path| check(RenderOutput::Stats, path))?;
    // Only the first rank writes the scene, and another might find it half written.
    let is_first = rank.is_none_or(|rank| rank.number() == 1);
    let saved_scene = arguments.save_scene.as_deref().filter(|_| is_first);
    saved_scene.iter().try_for_each(|path| check(RenderOutput::Scene, path))?;

    // An animation's frames are compressed whole, and PNG files as streams.
    let [width, height] = size.map(|side| side as u64);
    let encoding =
        if format == Format::Animation { width.saturating_mul(height).saturating_mul(6) } else { 1 << 20 };
    resources.will_read(&volume);
    // The volume has two fifths of any more memory.
    resources.will_need(volume.least_memory_to_draw(size).saturating_add(encoding).saturating_mul(5) / 3);
    let options = RenderOptions {
        size,
        memory: resources.memory.saturating_sub(volume.memory().saturating_add(encoding)),
        accuracy: arguments.drawing.accuracy(&volume, &scene)?,
        order: [CutOrder::Cheapest, CutOrder::TimeFirst, CutOrder::SpaceFirst][arguments.order as usize],
        playing: movie.playing(),
        ..RenderOptions::default()
    };
    let mut renderer = arguments
        .stream
        .renderer(&volume, arguments.drawing.backend.options(resources), options)?
        .with_notices(|notice| terminal::note(notice));
    if is_first {
        notes::note_distortions(&scene, &renderer.resolve(&scene)?, renderer.source().info());
    }
    if is_first && (arguments.save_scene.is_some() || scene.annotations.scale_bar) {
        // An orbit bears on where an automatic camera stands, unless key frames place it.
        let orbits = arguments.orbit.is_some() && scene.key_frames.is_empty();
        let mut whole = if orbits { scene.orbited(0.0) } else { scene.clone() };
        whole.key_frames.extend(set_aside);
        let mut whole = renderer.resolve(&whole)?;
        whole.defaults = Defaults::new(movie.step(0), size, &renderer.options().accuracy);
        // A scene of the first step then serves any volume.
        whole.defaults.time.take_if(|step| *step == 0);
        if scene.annotations.scale_bar && !whole.annotations.scale_bar {
            terminal::note(
                "there is no scale bar: it needs a spacing in units of length, which --spacing and --units can give",
            );
        }
        if let Some(path) = saved_scene {
            let written = create_report(path)?.write_all(whole.to_json().as_bytes());
            written.map_err(|error| Error::write(path, error))?;
        }
    }

    let deferred = |path| Ok(Stats { path, file: None, unwritten: Vec::new() });
    let mut stats = arguments
        .stats
        .as_deref()
        .map(|path| if rank.is_some() { deferred(path) } else { Stats::create(path) })
        .transpose()?;
    let bar = Bar::of_items("rendering");
    let mut has_overview = false;
    let mut finished = |frame: usize, took: FrameStats| {
        has_overview |= took.overview;
        bar.set((frame + 1 - frames.start) as u64, frames.len() as u64);
        stats
            .as_mut()
            .map_or(Ok(()), |stats| stats.write(format!("{}\n", serde_json::json!(took)).as_bytes()))
    };
    if format == Format::Stills {
        for frame in frames.clone() {
            interruption::check()?;
            let scene = movie.scene_at(frame, &scene, &renderer)?;
            finished(
                frame,
                render_png(&mut renderer, &scene, movie.step(frame), names.name(movie.number(frame)))?,
            )?;
        }
    } else {
        let images = frames.clone().map(|frame| {
            interruption::check()?;
            let made = renderer.render(&movie.scene_at(frame, &scene, &renderer)?, movie.step(frame))?;
            finished(frame, made.stats).map(|()| made.image)
        });
        match format {
            Format::Video => save_video(images, size, arguments.fps.get(), &first_name),
            _ => save_animation(images, size, arguments.fps.get(), &first_name),
        }?;
    }
    drop(bar);
    if has_overview && renderer.options().accuracy != Accuracy::Draft {
        terminal::note(
            "this is an overview: coarse levels stand in for detail smaller than a pixel, so thin features may be \
             too dim. --exact or --tolerance reads that detail",
        );
    }
    let lines = resources.cluster.gather(stats.as_ref().map_or(&[], |stats| &stats.unwritten));
    match (rank.and(lines), &arguments.stats) {
        (Some(lines), Some(path)) => Ok(Stats::create(path)?.write(&lines)?),
        _ => Ok(()),
    }
}
