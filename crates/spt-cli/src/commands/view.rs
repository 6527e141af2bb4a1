//! `spt view`.

use crate::drawing::DrawingArguments;
use crate::failure::Failure;
use crate::input::InputArguments;
use crate::numbers::parse_size;
use crate::resources::Resources;
use crate::scene::SceneArguments;
use crate::selection::Slice;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use spt_viewer::{ViewerError, ViewerOptions};
use spt_volume::ErrorKind;
use spt_volume::core::{Budget, Claim};
use spt_volume::io::name_of;
use std::path::{Path, PathBuf};

/// What the window, its fonts and an OpenGL driver's buffers take.
const WINDOW_BYTES: u64 = 96 << 20;
/// The least for the volume and its pictures.
const LEAST_DRAWING_BYTES: u64 = 96 << 20;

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

/// The input's flags, as they were given on the command line of `matches`.
fn input_flags(matches: &ArgMatches) -> Vec<String> {
    let Some((_, given)) = matches.subcommand() else { return Vec::new() };
    let mut words = Vec::new();
    for flag in InputArguments::augment_args(clap::Command::new("")).get_arguments() {
        let id = flag.get_id().as_str();
        let name = flag.get_long().unwrap_or_default();
        if given.value_source(id) == Some(ValueSource::CommandLine) {
            words.extend(given.get_raw(id).into_iter().flatten().map(|value| {
                match flag.get_action().takes_values() {
                    true => format!("--{name}={}", value.display()),
                    false => format!("--{name}"),
                }
            }));
        }
    }
    words
}

pub fn run(arguments: &Arguments, matches: &ArgMatches, resources: &Resources<'_>) -> Result<(), Failure> {
    let budget = Budget::new("a window", resources.memory).need("its buffers", WINDOW_BYTES);
    let [drawing] = budget.share([Claim::new("pictures", 1).at_least(LEAST_DRAWING_BYTES)])?;
    if !arguments.output.is_dir() {
        return Err(Failure::no_such_folder(&arguments.output));
    }
    let resources = &Resources { memory: drawing.bytes(), host: resources.host.clone(), ..*resources };
    let volume = arguments.input.open(&arguments.paths, &std::env::temp_dir(), resources)?;
    let memory = volume.memory_to_draw(arguments.size)?;
    let scene = arguments.scene.scene(volume.info(), resources.host.scene())?;
    let picture = arguments.drawing.options(scene, resources);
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
        arguments: names.chain(input_flags(matches)).collect(),
        step: step.map(|steps| steps.start).or(picture.scene.defaults.time).unwrap_or(0),
        accuracy: picture.accuracy_for(&volume)?,
        scene: picture.scene,
        size: arguments.size,
        backend: picture.backend,
        memory,
        folder: arguments.output.clone(),
    };
    spt_viewer::view(volume, options).map_err(|error| match error {
        ViewerError::Volume(error) => error.into(),
        error => Failure::Failed(ErrorKind::Device, format!("{error}; `spt render` needs no window")),
    })
}
