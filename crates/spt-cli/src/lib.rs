//! The `spt` command as a library: [`main`] is the whole program, and [`run`] runs one command inside another.
//!
//! It holds flags, messages and progress bars. What the commands do is in `spt-volume`.

#![deny(unsafe_code)]

#[allow(unsafe_code, reason = "it calls the C library")]
mod allocator;
mod cluster;
mod commands;
mod drawing;
#[doc(hidden)]
pub mod embedded;
mod failure;
mod geometry;
mod host;
mod input;
mod interruption;
mod modes;
mod numbers;
mod ray_path;
mod resources;
mod scene;
mod selection;
mod terminal;
mod tolerance;

pub use failure::Failure;
pub use host::{Host, Unit};

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};
use cluster::Cluster;
use commands::{bench, build, demo, export, info, render, serve, verify};
use resources::{Process, Resources};
use std::ffi::OsString;
use std::sync::Arc;
use terminal::Terminal;

const EXAMPLES: &str = "Examples:
  spt demo
  spt build ocean.nc --var TEMP -o ocean.spt
  spt build step_*.npy --max-error 0.1% --memory 2G -o run.spt
  spt build slices/ --psnr 45 -o rock.wvt
  spt render ocean.spt --time 0:12 --orbit 120 -o month_%02d.png
  spt export run.spt --time 40 --region :,0:64,0:64 -o corner.npy";

/// Build, inspect, render and export volumes that are too big to load.
#[derive(Parser)]
#[command(name = "spt", version, after_help = EXAMPLES, max_term_width = 110)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    resources: resources::ResourceArguments,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is only ever one")]
enum Command {
    /// Simulate a smoke plume, build it and write an animation
    Demo(demo::Arguments),
    /// Build a store from a user's files, or add steps to one
    Build(build::Arguments),
    /// Describe a store or an input
    Info(info::Arguments),
    /// Draw frames of a store or an input
    Render(render::Arguments),
    /// Explore a store, an input or a stream in a window or a browser
    #[cfg(feature = "viewer")]
    View(commands::view::Arguments),
    /// Write a store's or an input's data to another format
    Export(export::Arguments),
    /// Read and check every brick of a store
    Verify(verify::Arguments),
    /// Stream a store or an input to many viewers
    Serve(serve::Arguments),
    /// Time a GPU or the CPU on generated data, and check its pictures
    Bench(bench::Arguments),
    /// Print the script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// `matches` are what it was parsed from.
    #[cfg_attr(not(feature = "viewer"), allow(unused_variables))]
    fn run(&self, matches: &ArgMatches, resources: &Resources<'_>) -> Result<(), Failure> {
        match self {
            Self::Bench(arguments) => bench::run(arguments, resources),
            Self::Build(arguments) => build::run(arguments, resources),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Arguments::command(), "spt", &mut script);
                resources.print(String::from_utf8_lossy(&script).trim_end())
            }
            Self::Demo(arguments) => demo::run(arguments, resources),
            Self::Export(arguments) => export::run(arguments, resources),
            Self::Info(arguments) => info::run(arguments, resources),
            Self::Render(arguments) => render::run(arguments, resources),
            Self::Serve(arguments) => serve::run(arguments, resources),
            Self::Verify(arguments) => verify::run(arguments, resources),
            #[cfg(feature = "viewer")]
            Self::View(arguments) => commands::view::run(arguments, matches, resources),
        }
    }

    /// Whether ranks that are given this command should share its work.
    fn is_shared(&self) -> bool {
        match self {
            Self::Build(build) => build.is_shared(),
            Self::Render(render) => render.is_shared(),
            _ => false,
        }
    }

    /// Makes this process ready to run the command and nothing else.
    fn take_over(&self, process: &Process) -> Result<(), Failure> {
        match self {
            #[cfg(feature = "viewer")]
            Self::View(view) if view.web => process.start_threads(false)?,
            // A window is closed, not interrupted.
            #[cfg(feature = "viewer")]
            Self::View(_) => return process.start_threads(false),
            Self::Serve(_) => {
                process.start_threads(false)?;
                allocator::share_arenas();
            }
            _ => process.start_threads(true)?,
        }
        interruption::listen()
    }
}

/// Runs a command line, whose first word is the program's name, and returns the exit status.
///
/// It takes over the process: its signals, rayon's global pool, and standard output and error.
pub fn main(words: Vec<OsString>) -> u8 {
    main_beside(words, 0)
}

/// As [`main`], in a process that holds `other_bytes` of its own, such as an interpreter. `--memory` covers those too.
pub fn main_beside(words: Vec<OsString>, other_bytes: u64) -> u8 {
    let parsed = Arguments::command()
        .try_get_matches_from(&words)
        .and_then(|matches| Ok((Arguments::from_arg_matches(&matches)?, matches)));
    let (Arguments { command, resources: asked }, matches) = match parsed {
        Ok(parsed) => parsed,
        // This is also how help and the version come out.
        Err(error) => {
            let _ = error.print();
            return error.exit_code() as u8;
        }
    };
    let terminal = Arc::new(Terminal::default());
    let cluster =
        if command.is_shared() { Cluster::join(&words[1..], &*terminal) } else { Cluster::default() };
    let process = Process::new(&asked, cluster.on_this_node(), other_bytes);
    let resources = Resources {
        host: terminal.clone(),
        cluster: &cluster,
        memory: process.budget(),
        gpu_memory: asked.gpu_memory,
    };
    let outcome = command.take_over(&process).and_then(|()| command.run(&matches, &resources));
    terminal.clear_bar();
    let Err(failure) = outcome else { return 0 };
    let status = if interruption::is_asked() {
        terminal.say("error: interrupted");
        interruption::STATUS
    } else {
        let failure = process.restate(failure);
        terminal.say(&format!("error: {failure}"));
        failure.exit_status()
    };
    cluster.abort(status);
    status
}

/// Runs one command, such as `["info", "ocean.spt"]`, inside the calling program.
///
/// All that it says goes to `host`. It works in the caller's rayon pool, or in one of its own if it is given
/// `--threads`, and `--memory` covers only the work.
///
/// # Errors
/// If the words are not a command, or the command fails.
pub fn run(words: &[OsString], host: Arc<dyn Host>) -> Result<(), Failure> {
    let mut parser = Arguments::command().no_binary_name(true);
    if host.frames().is_some() {
        parser = parser
            .mut_subcommand("render", |render| render.mut_arg("output", |output| output.required(false)));
    }
    let matches = parser.try_get_matches_from(words).map_err(Failure::of_parser)?;
    let Arguments { command, resources: asked } =
        Arguments::from_arg_matches(&matches).map_err(Failure::of_parser)?;
    let work = || {
        let memory = asked.budget();
        command.run(
            &matches,
            &Resources { host, cluster: &Cluster::default(), memory, gpu_memory: asked.gpu_memory },
        )
    };
    let Some(threads) = asked.threads else { return work() };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build();
    pool.map_err(|error| resources::cannot_start(threads.get(), error))?.install(work)
}
