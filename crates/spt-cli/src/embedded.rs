//! The command's flags, for a program that keeps what it opens: a volume, an appender or a live stream.
//!
//! The Python package turns its keywords into these words, so that they mean just what the flags do.

use crate::commands::build::kinds::{StreamArguments, TreeArguments};
use crate::commands::serve::with_host;
use crate::input::InputArguments;
use crate::numbers::parse_window;
use crate::resources::ResourceArguments;
use crate::tolerance::ToleranceArguments;
use crate::{Arguments, Failure};
use clap::{ArgAction, CommandFactory, Parser};
use spt_volume::core::{Bounds, ValueRange, VolumeInfo};
use spt_volume::stream::{EncoderOptions, Publisher, Server, ServerOptions};
use spt_volume::{Appender, BuildOptions, DataSet, Error, InputOptions, StoreKind, Tolerance, Volume};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

/// How a flag is written.
#[derive(Clone, Debug)]
pub struct Flag {
    /// Its long name or an alias, with no dashes before it.
    pub name: String,
    /// What its value looks like, such as `WxH`. It is empty if it takes none.
    pub form: String,
    /// Whether it may be given several times.
    pub repeats: bool,
}

/// The flags of a command such as `build`, or of `open`, `Appender` or `Publisher` here.
pub fn flags(command: &str) -> Option<Vec<Flag>> {
    let mut parser = match command {
        "open" => OpenArguments::command(),
        "Appender" => AppenderArguments::command(),
        "Publisher" => PublisherArguments::command(),
        _ => Arguments::command(),
    };
    parser.build();
    let parser = if parser.has_subcommands() { parser.find_subcommand(command)? } else { &parser };
    let mut flags = Vec::new();
    for argument in parser.get_arguments().filter(|argument| argument.get_id() != "help") {
        let forms = argument.get_value_names().filter(|_| argument.get_action().takes_values());
        for name in argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default()) {
            flags.push(Flag {
                name: name.into(),
                form: forms.and_then(<[_]>::first).map(ToString::to_string).unwrap_or_default(),
                repeats: matches!(argument.get_action(), ArgAction::Append),
            });
        }
    }
    Some(flags)
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct OpenArguments {
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    tolerance: ToleranceArguments,
    #[command(flatten)]
    input: InputArguments,
    #[command(flatten)]
    resources: ResourceArguments,
}

/// A volume, and how it is to be read.
pub struct Opened {
    /// The volume.
    pub volume: Volume,
    /// One for each channel, or none for the finest data.
    pub tolerances: Vec<Tolerance>,
    /// The threads that were asked for.
    pub threads: Option<NonZeroUsize>,
    /// What had to be assumed.
    pub notes: Vec<String>,
}

/// Opens the paths among `words`, with the flags for inputs, tolerances and resources.
///
/// # Errors
/// If the words are not those, or the volume cannot be opened.
pub fn open(words: &[OsString]) -> Result<Opened, Failure> {
    let arguments = OpenArguments::try_parse_from(words).map_err(Failure::of_parser)?;
    let options = arguments.input.options(arguments.resources.budget(), &std::env::temp_dir());
    let volume = Volume::open_data_set(&arguments.paths, &options, &arguments.input.data_set())?;
    let tolerances = volume.tolerances(arguments.tolerance.bounds())?;
    let notes = volume.notes().into_iter().chain(volume.tolerance_note(&tolerances)).collect();
    Ok(Opened { volume, tolerances, threads: arguments.resources.threads, notes })
}

/// Opens an example of a writer's steps, with the flags that describe them.
pub type OpenExample<'a> = &'a dyn Fn(&InputOptions) -> Result<Volume, Error>;

fn describe_steps(example: OpenExample<'_>, input: &InputArguments) -> Result<VolumeInfo, Failure> {
    let InputOptions { memory, scratch, .. } = InputOptions::default();
    let DataSet { segments, .. } = input.data_set();
    let data_set = DataSet { segments, ..DataSet::default() };
    if data_set != input.data_set() {
        return Err(Failure::Usage(
            "steps are stored as they are pushed, so choose and derive their variables first".into(),
        ));
    }
    let example = example(&input.options(memory, &scratch))?;
    let volume = example.reopened(&data_set)?;
    Ok(volume.info().crop(0..0, volume.info().region()))
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct AppenderArguments {
    #[arg(long)]
    output: PathBuf,
    #[arg(long)]
    max_error: Option<Bounds>,
    #[arg(long, conflicts_with = "max_error")]
    psnr: Option<f64>,
    #[arg(long, value_name = "LO:HI", value_parser = parse_window)]
    range: Option<[f64; 2]>,
    #[arg(long)]
    force: bool,
    #[arg(long)]
    scratch: Option<PathBuf>,
    #[command(flatten)]
    tree: TreeArguments,
    #[command(flatten)]
    stream: StreamArguments,
    #[command(flatten)]
    input: InputArguments,
    #[command(flatten)]
    resources: ResourceArguments,
}

/// A writer, and the threads that were asked for.
pub struct Started<W> {
    /// The writer.
    pub writer: W,
    /// The threads.
    pub threads: Option<NonZeroUsize>,
}

/// Opens the store at `--output` to add to it. If it is absent or `--force` is given, it is created.
///
/// # Errors
/// If the words or the example do not fit the store, or it cannot be written.
pub fn appender(words: &[OsString], example: OpenExample<'_>) -> Result<Started<Appender>, Failure> {
    let arguments = AppenderArguments::try_parse_from(words).map_err(Failure::of_parser)?;
    let output = &arguments.output;
    if StoreKind::of_name(output).is_none() {
        return Err(Failure::Usage(format!("{}: its name must end in .spt or .tvp", output.display())));
    }
    let mut options = BuildOptions::default();
    let bounds = arguments.max_error.unwrap_or_default();
    options.max_error = bounds.general;
    options.channel_errors = bounds.named;
    options.psnr = arguments.psnr;
    options.range = arguments.range.map(|[min, max]| ValueRange { min, max });
    options.memory = Some(arguments.resources.budget());
    options.scratch = arguments.scratch;
    options.replace = arguments.force;
    arguments.tree.apply(&mut options);
    arguments.stream.apply(&mut options);
    let writer = if output.exists() && !arguments.force {
        Appender::open(output, &options)?
    } else {
        Appender::create(output, &describe_steps(example, &arguments.input)?, &options)?
    };
    Ok(Started { writer, threads: arguments.resources.threads })
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct PublisherArguments {
    #[arg(long)]
    listen: Option<String>,
    #[arg(long, default_value = "0")]
    max_error: f64,
    #[command(flatten)]
    input: InputArguments,
    #[command(flatten)]
    resources: ResourceArguments,
}

/// A live stream and its server.
pub struct Published {
    /// It takes the steps.
    pub publisher: Publisher,
    /// It serves them until it is dropped.
    pub server: Server,
}

/// Starts a live stream, and serves it.
///
/// # Errors
/// If the words do not fit the example, or the address cannot be listened on.
pub fn publisher(words: &[OsString], example: OpenExample<'_>) -> Result<Started<Published>, Failure> {
    let arguments = PublisherArguments::try_parse_from(words).map_err(Failure::of_parser)?;
    let mut serving = ServerOptions::default();
    serving.memory = serving.memory.min(arguments.resources.budget() / 8);
    if let Some(listen) = &arguments.listen {
        serving.address = with_host(listen);
    }
    let mut encoding = EncoderOptions::within(arguments.max_error);
    encoding.memory = arguments.resources.budget() - serving.memory;
    let publisher = Publisher::new(&describe_steps(example, &arguments.input)?, encoding)?;
    let server = Server::start(&publisher.stream(serving.memory), serving)?;
    Ok(Started { writer: Published { publisher, server }, threads: arguments.resources.threads })
}
