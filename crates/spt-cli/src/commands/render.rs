//! `spt render`.

use crate::drawing::DrawingArguments;
use crate::failure::Failure;
use crate::host::Unit;
use crate::input::InputArguments;
use crate::numbers::parse_size;
use crate::ray_path::RayPathArguments;
use crate::resources::Resources;
use crate::scene::SceneArguments;
use crate::selection::{Slice, Strided};
use spt_volume::core::CutOrder;
use spt_volume::io::folder_of;
use spt_volume::machine::Rank;
use spt_volume::{MovieOptions, Part, Time, Volume};
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A store, a URL, or any readable input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A PNG name, with %04d in it for several frames; or one .apng, .mp4, .mov, .mkv or .webm file
    #[arg(short, long, required = true, value_name = "frame_%04d.png")]
    output: Option<PathBuf>,
    /// Replace files that spt did not write, but never an input or a store
    #[arg(long)]
    force: bool,
    /// Write the scene with every choice filled in, to be edited
    #[arg(long, value_name = "FILE")]
    save_scene: Option<PathBuf>,
    /// The step, or a half-open range of steps with a frame each, or every Sth of them; `:` is all [default: 0]
    #[arg(long, value_name = "T|A:B[:S]", allow_hyphen_values = true)]
    time: Option<Strided>,
    /// Make a movie of N frames, over which the steps are spread evenly [default steps: all]
    #[arg(long, value_name = "N")]
    length: Option<NonZeroUsize>,
    /// Interpolate the values in time for frames that fall between two steps, in place of holding a step
    #[arg(long, conflicts_with = "live_encoder")]
    blend: bool,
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
    ray_path: RayPathArguments,
    /// Draw the blocks that were sent in red, and those that were predicted in white (.tvp)
    #[arg(long, help_heading = "Paper options")]
    overlay: bool,
    /// Send an unbuilt input's steps to the GPU as packets, encoding them as they are played
    #[arg(long, help_heading = "Paper options")]
    live_encoder: bool,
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

impl Arguments {
    /// Whether ranks that run this command should share its work.
    pub fn is_shared(&self) -> bool {
        self.part.is_none()
    }

    fn options(&self, volume: &Volume, resources: &Resources<'_>) -> Result<MovieOptions, Failure> {
        let mut scene = self.scene.scene(volume.info(), resources.host.scene())?;
        self.ray_path.apply(volume, &mut scene)?;
        let steps = self.time.map(|time| time.slice.resolve(volume.info().steps, "--time")).transpose()?;
        let plays = matches!(self.time, Some(Strided { slice: Slice::Range(..), .. }));
        let mut options = MovieOptions {
            size: self.size,
            time: steps.map(|steps| if plays { Time::Playing(steps) } else { Time::Still(steps.start) }),
            stride: self.time.map_or(NonZeroUsize::MIN, |time| time.stride),
            length: self.length,
            blend: self.blend,
            orbit: self.orbit,
            part: self.part,
            order: match self.order {
                OrderName::Cheapest => CutOrder::Cheapest,
                OrderName::TimeFirst => CutOrder::TimeFirst,
                OrderName::SpaceFirst => CutOrder::SpaceFirst,
            },
            overlay: self.overlay,
            live_encoder: self.live_encoder,
            frames_a_second: self.fps,
            replace: self.force,
            stats: self.stats.clone(),
            save_scene: self.save_scene.clone(),
            ..self.drawing.options(scene, resources)
        };
        options.frames =
            self.frames.map(|frames| frames.resolve(options.frame_count(), "--frames")).transpose()?;
        Ok(options)
    }
}

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let output = arguments.output.as_deref();
    // Opening the input may take long.
    output.map(MovieOptions::check_name).transpose()?;
    let scratch = output.map_or_else(std::env::temp_dir, |output| folder_of(output).into());
    let mut volume = arguments.input.open_to_draw(&arguments.paths, &scratch, &arguments.scene, resources)?;
    volume.protect(arguments.scene.files().chain(arguments.ray_path.path_shader.as_deref()));
    let options = arguments.options(&volume, resources)?;
    let progress = resources.progress("rendering", Unit::Items);
    let Some(output) = output else {
        let mut hand_over = |frame| {
            resources.host.frames().expect("only such a host may leave --output out")(frame);
            Ok(())
        };
        volume.render_frames(&options, &mut hand_over, &progress)?;
        return Ok(());
    };
    let gather = |bytes: &[u8]| resources.cluster.gather(bytes);
    let rank = resources.cluster.part().map(|part| Rank { part, gather: &gather });
    volume.render_as_rank(output, &options, rank, &progress)?;
    Ok(())
}
