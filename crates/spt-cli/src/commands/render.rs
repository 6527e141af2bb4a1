//! `spt render`.

use super::{check_replaceable, folder_of, has_extension};
use crate::failure::Failure;
use crate::frame_names::FrameNames;
use crate::input::InputArguments;
use crate::resources::Resources;
use crate::selection::Slice;
use crate::terminal::Bar;
use crate::tolerance::ToleranceArguments;
use spt_volume::core::CutOrder;
use spt_volume::{
    Accuracy, BackendChoice, Error, RenderOptions, Renderer, Scene, Volume, open_backend, save_animation,
    save_png,
};
use std::fs::File;
use std::io::Write;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// A store, or any readable input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A PNG name, with %04d in it for several frames, or an .apng name for one animated file
    #[arg(short, long, value_name = "frame_%04d.png")]
    output: FrameNames,
    /// The camera, colours and mode, as JSON [default: chosen from the data]
    #[arg(long, value_name = "FILE")]
    scene: Option<PathBuf>,
    /// Write the scene with every choice filled in, to be edited
    #[arg(long, value_name = "FILE")]
    save_scene: Option<PathBuf>,
    /// The step, or a half-open range of steps with a frame each [default: 0]
    #[arg(long, value_name = "T|A:B", allow_hyphen_values = true)]
    time: Option<Slice>,
    /// Turn the camera by 360/N degrees a frame; with no range of steps, make N frames
    #[arg(long, value_name = "N")]
    orbit: Option<NonZeroUsize>,
    /// The size of a frame in pixels
    #[arg(long, value_name = "WxH", default_value = "1024x1024", value_parser = parse_size)]
    size: [usize; 2],
    /// Frames a second in an animated file
    #[arg(long, value_name = "N", default_value = "24")]
    fps: NonZeroU16,
    /// What marches the rays [default: a hardware GPU if there is one, else the CPU]
    #[arg(long)]
    backend: Option<BackendName>,
    /// Draw the finest data, however small on the screen
    #[arg(long, conflicts_with_all = ["tolerance", "spatial_tolerance", "temporal_tolerance"])]
    exact: bool,
    /// Write a JSON line for each frame: its time, bricks, bytes and error
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    #[command(flatten)]
    tolerance: ToleranceArguments,
    /// Which of the valid cuts to take
    #[arg(long, default_value = "cheapest", help_heading = "Paper options")]
    order: OrderName,
    #[command(flatten)]
    input: InputArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BackendName {
    Cpu,
    Vulkan,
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

fn parse_size(text: &str) -> Result<[usize; 2], String> {
    let side = |text: &str| text.trim().parse().ok().filter(|&pixels| pixels > 0);
    let sides =
        text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([side(width)?, side(height)?]));
    sides.ok_or_else(|| format!("`{text}` is not a size such as 1920x1080"))
}

/// One frame to make.
struct Shot {
    step: usize,
    degrees: f64,
    /// What stands for `%d` in its name.
    number: usize,
}

impl Arguments {
    fn shots(&self, volume: &Volume) -> Result<impl ExactSizeIterator<Item = Shot> + Clone + use<>, Failure> {
        let steps = self.time.unwrap_or(Slice::One(0)).resolve(volume.info().steps, "--time")?;
        let (plays, orbit) = (matches!(self.time, Some(Slice::Range(..))), self.orbit.map(NonZeroUsize::get));
        Ok((0..if plays { steps.len() } else { orbit.unwrap_or(1) }).map(move |frame| {
            let step = steps.start + if plays { frame } else { 0 };
            let degrees = orbit.map_or(0.0, |frames| 360.0 * frame as f64 / frames as f64);
            Shot { step, degrees, number: if plays { step } else { frame } }
        }))
    }

    fn renderer(
        &self,
        volume: &Volume,
        memory: u64,
        resources: &Resources,
    ) -> Result<Renderer<'static>, Failure> {
        let accuracy = match self.tolerance.resolve(volume)? {
            _ if self.exact => Accuracy::Exact,
            none if none.is_empty() => Accuracy::Invisible,
            each => Accuracy::Within(each),
        };
        let order = match self.order {
            OrderName::Cheapest => CutOrder::Cheapest,
            OrderName::TimeFirst => CutOrder::TimeFirst,
            OrderName::SpaceFirst => CutOrder::SpaceFirst,
        };
        let choice = self.backend.map_or(BackendChoice::Automatic, |name| match name {
            BackendName::Cpu => BackendChoice::Cpu,
            BackendName::Vulkan => BackendChoice::Vulkan,
        });
        let steps = self.time.map(|time| time.resolve(volume.info().steps, "--time")).transpose()?;
        let options = RenderOptions {
            size: self.size,
            memory,
            accuracy,
            order,
            playing: steps.filter(|steps| steps.len() > 1),
        };
        Ok(Renderer::new(volume.bricks(), open_backend(choice, resources.gpu_memory)?, options)?)
    }
}

/// Opens the file for `--stats`. An old one is unlinked, not emptied, in case it has other names.
fn create_stats(path: &Path) -> Result<(&Path, File), Error> {
    let is_plain_file = path.symlink_metadata().is_ok_and(|old| old.is_file());
    let cleared = if is_plain_file { std::fs::remove_file(path) } else { Ok(()) };
    Ok((path, cleared.and_then(|()| File::create(path)).map_err(|error| Error::write(path, error))?))
}

pub fn run(arguments: &Arguments, resources: &Resources) -> Result<(), Failure> {
    let (names, first_name) = (&arguments.output, arguments.output.name(0));
    let is_animated = has_extension(&first_name, "apng") && !names.is_numbered();
    if !is_animated && !has_extension(&first_name, "png") {
        return Err(Failure::Usage(format!(
            "{}: a picture's name ends in .png, and an animation's in .apng",
            first_name.display()
        )));
    }
    let is_store = matches!(&arguments.paths[..], [path] if Volume::is_store(path));
    let reading = if is_store { (resources.memory / 8).min(256 << 20) } else { resources.memory * 2 / 5 };
    let volume = arguments.input.open(&arguments.paths, reading, folder_of(&first_name))?;
    let shots = arguments.shots(&volume)?;
    let count = shots.len();
    if count > 1 && !is_animated && !names.is_numbered() {
        return Err(Failure::Usage(format!(
            "{}: {count} frames need %04d in the name, or an .apng name",
            first_name.display()
        )));
    }
    let mut inputs = volume.protected().clone();
    inputs.extend(&arguments.scene);
    let reports = arguments.stats.iter().chain(&arguments.save_scene).cloned();
    shots
        .clone()
        .map(|shot| names.name(shot.number))
        .chain(reports)
        .try_for_each(|path| check_replaceable(&path, &inputs))?;

    let scene = arguments.scene.as_ref().map(Scene::load).transpose()?.unwrap_or_default();
    // An animation's frames are compressed whole, and PNG files as streams.
    let encoding = if is_animated {
        (6 * arguments.size[0] as u64).saturating_mul(arguments.size[1] as u64)
    } else {
        1 << 20
    };
    let reading = volume.store().map_or(reading, |store| store.memory());
    let mut renderer = arguments.renderer(
        &volume,
        resources.memory.saturating_sub(reading.saturating_add(encoding)),
        resources,
    )?;
    if let Some(path) = &arguments.save_scene {
        renderer.resolve(&scene)?.save(path)?;
    }
    let mut stats = arguments.stats.as_deref().map(create_stats).transpose()?;
    let bar = Bar::of_items("rendering");
    let mut frames = shots.enumerate().map(|(done, shot)| {
        bar.set(done as u64, count as u64);
        let frame = renderer.render(&scene.orbited(shot.degrees), shot.step)?;
        if let Some((path, file)) = &mut stats {
            file.write_all(format!("{}\n", serde_json::json!(frame.stats)).as_bytes())
                .map_err(|error| Error::write(*path, error))?;
        }
        Ok::<_, Error>((shot.number, frame.image))
    });
    Ok(match is_animated {
        true => {
            save_animation(frames.map(|frame| Ok(frame?.1)), arguments.size, arguments.fps.get(), &first_name)
        }
        false => frames.try_for_each(|frame| {
            frame.and_then(|(number, image)| save_png(image.view(), names.name(number)))
        }),
    }?)
}
