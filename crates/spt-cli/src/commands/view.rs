//! `spt view`.

use crate::drawing::DrawingArguments;
use crate::failure::Failure;
use crate::input::InputArguments;
use crate::numbers::parse_size;
use crate::resources::Resources;
use crate::scene::SceneArguments;
use crate::selection::Slice;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory};
use spt_viewer::{ViewerError, ViewerOptions};
use spt_volume::io::name_of;
use std::path::{Path, PathBuf};

/// What the window, its fonts and an OpenGL driver's buffers take.
const WINDOW_BYTES: u64 = 96 << 20;

#[derive(clap::Args)]
pub struct Arguments {
    /// A store, a URL, or any readable input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The step to start at [default: 0]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    time: Option<i64>,
    /// The size of the window
    #[arg(long, value_name = "WxH", default_value = "1280x800", value_parser = parse_size)]
    size: [usize; 2],
    /// The folder for saved pictures and scenes
    #[arg(short, long, value_name = "DIR", default_value = ".")]
    output: PathBuf,
    #[command(flatten)]
    drawing: DrawingArguments,
    #[command(flatten)]
    scene: SceneArguments,
    #[command(flatten)]
    input: InputArguments,
}

/// The input's flags, as they were given.
fn input_flags() -> Vec<String> {
    let (all, flags) =
        (crate::Arguments::command().get_matches(), InputArguments::augment_args(clap::Command::new("")));
    let Some((_, given)) = all.subcommand() else { return Vec::new() };
    let used = flags
        .get_arguments()
        .filter(|flag| given.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine));
    let words = used.flat_map(|flag| {
        let (name, values) = (
            flag.get_long().unwrap_or_default(),
            given.get_raw(flag.get_id().as_str()).into_iter().flatten(),
        );
        values.map(move |value| {
            if flag.get_action().takes_values() {
                format!("--{name}={}", value.display())
            } else {
                format!("--{name}")
            }
        })
    });
    words.collect()
}

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let memory = resources.memory.saturating_sub(WINDOW_BYTES);
    if memory < WINDOW_BYTES {
        return Err(Failure::Failed("--memory is too small: a window needs 256M".into()));
    }
    if !arguments.output.is_dir() {
        return Err(Failure::Failed(format!("{}: there is no such folder", arguments.output.display())));
    }
    let volume = arguments.input.open_to_draw(&arguments.paths, memory, &std::env::temp_dir())?;
    let scene = arguments.scene.scene(volume.info())?;
    let step =
        arguments.time.map(|step| Slice::One(step).resolve(volume.info().steps, "--time")).transpose()?;
    let names = arguments
        .paths
        .iter()
        .map(|path| name_of(path))
        .map(|name| if name.starts_with('-') { format!("./{name}") } else { name });
    let first = name_of(&arguments.paths[0]);
    let options = ViewerOptions {
        name: Path::new(&first).file_name().map_or(first.clone(), |name| name.display().to_string()),
        arguments: names.chain(input_flags()).collect(),
        step: step.map(|steps| steps.start).or(scene.defaults.time).unwrap_or(0),
        accuracy: arguments.drawing.accuracy(&volume, &scene)?,
        scene,
        size: arguments.size,
        backend: arguments.drawing.backend.options(resources),
        memory: memory.saturating_sub(volume.memory()),
        folder: arguments.output.clone(),
    };
    spt_viewer::view(volume, options).map_err(|error| match error {
        ViewerError::Volume(error) => error.into(),
        error => Failure::Failed(format!("{error}; `spt render` needs no window")),
    })
}
