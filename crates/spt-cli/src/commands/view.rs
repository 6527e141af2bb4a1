//! `spt view`.

use crate::commands::serve::with_host;
use crate::drawing::DrawingArguments;
use crate::failure::Failure;
use crate::host::Unit;
use crate::input::InputArguments;
use crate::interruption;
use crate::numbers::parse_size;
use crate::resources::Resources;
use crate::scene::SceneArguments;
use crate::selection::Slice;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args};
use spt_viewer::{Server, ViewerError, ViewerOptions};
use spt_volume::core::{Budget, Claim, ReadError};
use spt_volume::io::name_of;
use spt_volume::render::Annotations;
use spt_volume::{ErrorKind, Scene, Volume};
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
    /// Show it in a browser, with no need for a display here: print the address to open
    #[arg(long)]
    pub web: bool,
    /// Where --web listens, as HOST:PORT or a port on loopback [default: a free port on loopback]
    #[arg(long, value_name = "ADDR", requires = "web")]
    listen: Option<String>,
    /// The folder for the pictures, movies and scenes that a window saves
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
    let budget = Budget::new("the viewer", resources.memory).need("its buffers", WINDOW_BYTES);
    let [drawing] = budget.share([Claim::new("pictures", 1).at_least(LEAST_DRAWING_BYTES)])?;
    if !arguments.output.is_dir() {
        return Err(Failure::no_such_folder(&arguments.output));
    }
    let resources = &Resources { memory: drawing.bytes(), host: resources.host.clone(), ..*resources };
    let volume =
        arguments.input.open_to_draw(&arguments.paths, &std::env::temp_dir(), &arguments.scene, resources)?;
    let memory = volume.memory_to_draw(arguments.size)?;
    // A scene file or --labels takes the place of these.
    let annotations = Annotations { time: volume.info().steps > 1, ..Annotations::labels() };
    let base = resources.host.scene().unwrap_or(Scene { annotations, ..Scene::default() });
    let scene = arguments.scene.scene(volume.info(), Some(base))?;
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
    match resources.host.viewer() {
        _ if arguments.web => serve(volume, options, arguments.listen.as_deref().unwrap_or("0"), resources),
        Some(show) => {
            show(volume, options);
            Ok(())
        }
        None => spt_viewer::view(volume, options).map_err(Failure::of_viewer),
    }
}

fn serve(
    volume: Volume,
    options: ViewerOptions,
    listen: &str,
    resources: &Resources<'_>,
) -> Result<(), Failure> {
    let server = Server::start(volume, options, &with_host(listen)).map_err(Failure::of_viewer)?;
    resources.print(server.url())?;
    let port = server.address().port();
    resources.say(format_args!(
        "open that in a browser; Ctrl-C ends the viewer. From another machine, first run: ssh -L {port}:{} THIS_HOST",
        server.url().split('/').nth(2).unwrap_or_default()
    ));
    if !server.address().ip().is_loopback() {
        resources.note("other machines can connect, with this one's name in the URL; nothing is encrypted, not even the token");
    }
    while resources.host.progress("viewing", Unit::Items, 0, 0).is_continue() {
        if let Some(error) = server.take_failure() {
            return Err(error.into());
        }
        std::thread::sleep(interruption::POLL);
    }
    Err(ReadError::Cancelled.into())
}

impl Failure {
    /// Why the viewer closed or did not open, with what to try.
    pub fn of_viewer(error: ViewerError) -> Self {
        match error {
            ViewerError::Volume(error) => error.into(),
            ViewerError::Window(_) => Self::Failed(
                ErrorKind::Device,
                format!("{error}; `spt view --web` and `spt render` need none"),
            ),
            error => Self::Failed(ErrorKind::Io, error.to_string()),
        }
    }
}
