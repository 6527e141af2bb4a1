//! `spt build`.

pub mod kinds;

use crate::failure::Failure;
use crate::host::Unit;
use crate::input::InputArguments;
use crate::numbers::{parse_window, six_digits};
use crate::resources::Resources;
use crate::selection::SelectionArguments;
use indicatif::HumanBytes;
use spt_volume::build::BuildError;
use spt_volume::core::{Bound, Bounds, ReadError, SampleType, ValueRange};
use spt_volume::io::folder_of;
use spt_volume::{BuildOptions, BuildReport, Error, ErrorKind, Part, StoreKind, Task, Volume};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, folders, @list.txt, or a pattern such as img_t{t}_ch{c}.tif
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The store to write: .spt to explore, .tvp to play in order, .wvt for colour
    #[arg(short, long, value_name = "OUT.spt|OUT.tvp|OUT.wvt")]
    output: PathBuf,
    /// The most that any voxel may change, such as 0.05, 1%, T=0.05,cloud=1%, or noise[:K] for K (0.5) times the measured noise [default: lossless]
    #[arg(long, value_name = "E|E%")]
    max_error: Option<Bounds>,
    /// The least peak signal-to-noise ratio, in decibels
    #[arg(long, value_name = "DB", conflicts_with = "max_error")]
    psnr: Option<f64>,
    /// The value range that a percentage is of, which saves a first pass over the input
    #[arg(long, value_name = "LO:HI", value_parser = parse_window, allow_hyphen_values = true)]
    range: Option<[f64; 2]>,
    /// Add the steps that the store does not hold yet, creating it if it is absent
    #[arg(long, conflicts_with = "force")]
    append: bool,
    /// Nothing is still writing the input, so append a last step that looks half written too
    #[arg(long, requires = "append")]
    finished: bool,
    /// Replace an existing output, once the new store is whole
    #[arg(long)]
    force: bool,
    /// Build only part K of N, as one job of an array
    #[arg(long, value_name = "K/N", conflicts_with_all = ["append", "merge"])]
    part: Option<Part>,
    /// Join the N parts that the same command built with --part
    #[arg(long, value_name = "N", conflicts_with = "append")]
    merge: Option<NonZeroU16>,
    /// Where to put what does not fit in memory [default: beside the output]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionArguments,
    #[command(flatten)]
    wavelet: kinds::WaveletArguments,
    #[command(flatten)]
    tree: kinds::TreeArguments,
    #[command(flatten)]
    stream: kinds::StreamArguments,
    #[command(flatten)]
    input: InputArguments,
}

impl Arguments {
    /// Whether ranks that run this command should share its work.
    pub fn is_shared(&self) -> bool {
        self.part.is_none() && self.merge.is_none()
    }

    fn task(&self, rank: Option<Part>) -> Result<Task, Failure> {
        Ok(match (self.part.or(rank), self.merge) {
            (Some(_), _) if self.append => {
                return Err(Failure::Usage("--append has one writer, so run it on one rank".into()));
            }
            (Some(part), _) => Task::Part(part),
            (None, Some(count)) => Task::Merge(count),
            (None, None) if self.append => Task::Append,
            (None, None) => Task::Whole,
        })
    }

    /// All but the selection, for an input of `sample_type`.
    fn options(&self, resources: &Resources<'_>, sample_type: SampleType) -> Result<BuildOptions, Failure> {
        let mut options = BuildOptions::default();
        options.task = self.task(resources.cluster.part())?;
        let bounds = self.max_error.clone().unwrap_or_default();
        options.max_error = bounds.general;
        options.channel_errors = bounds.named;
        options.psnr = self.psnr;
        options.range = self.range.map(|[min, max]| ValueRange { min, max });
        options.scratch = self.scratch.clone();
        options.replace = self.force;
        options.finished = self.finished;
        self.tree.apply(&mut options);
        self.stream.apply(&mut options);
        self.wavelet.apply(&mut options, sample_type);
        Ok(options)
    }

    /// Adds what the command knows to a failure of the library.
    fn explain(&self, error: Error, kind: StoreKind) -> Failure {
        match (&error, kind) {
            (Error::Build(BuildError::Exists { .. }), StoreKind::Wvt) => {
                Failure::Failed(ErrorKind::Exists, format!("{error}; use --force to replace it"))
            }
            (Error::Build(BuildError::Options(_)), StoreKind::Wvt) => {
                Failure::Failed(ErrorKind::Usage, format!("{}: {error}", self.inputs[0].display()))
            }
            (&Error::Read(ReadError::Budget { ref task, needed, budget }), StoreKind::Tvp) => {
                let task = format!("a .tvp holds whole steps, which an .spt does not, so {task}");
                Error::from(ReadError::Budget { task, needed, budget }).into()
            }
            _ => error.into(),
        }
    }
}

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let started = Instant::now();
    let output = &arguments.output;
    // Bad usage is refused before the input is opened, which may take long.
    let kind = arguments.options(resources, SampleType::U8)?.check(output)?;
    if StoreKind::of_name(output).is_none() {
        return Err(Failure::Usage(format!(
            "{}: a store's name ends in .spt, .tvp or .wvt",
            output.display()
        )));
    }
    let scratch = arguments.scratch.as_deref().unwrap_or(folder_of(output));
    let volume = arguments.input.open(&arguments.inputs, scratch, resources)?;
    let mut options = arguments.options(resources, volume.info().sample_type)?;
    options.selection = arguments.selection.resolve(volume.info())?;

    let build = |options: &BuildOptions, started: Instant| {
        let is_merge = matches!(options.task, Task::Merge(_));
        let progress = match is_merge {
            true => resources.progress("merging", Unit::Items),
            false => resources.progress("building", Unit::Bytes),
        };
        let report =
            volume.build(output, options, &progress).map_err(|error| arguments.explain(error, kind))?;
        resources.host.built(&report);
        report_work(output, options.task, &report, started, resources);
        if matches!(options.task, Task::Part(_)) { Ok(()) } else { report_losses(output, options, resources) }
    };
    build(&options, started)?;
    let Some((rank, _)) = resources.cluster.part().zip(resources.cluster.gather(&[])) else { return Ok(()) };
    options.task = Task::Merge(rank.count());
    build(&options, Instant::now())
}

fn report_work(output: &Path, task: Task, report: &BuildReport, started: Instant, resources: &Resources<'_>) {
    let BuildReport { added, already_held, store_bytes, psnr, .. } = *report;
    if already_held > 0 {
        resources.note(format_args!("skipped {already_held} step(s) that the store already holds"));
    }
    let work = match (task, psnr) {
        (Task::Merge(count), Some(_)) => format!("joined {count} part(s)"),
        (Task::Merge(_), None) => format!("joined {added} step(s)"),
        (_, Some(_)) => format!("coded {added} slice(s)"),
        (_, None) => format!("added {added} step(s)"),
    };
    let quality = match psnr {
        Some(f64::INFINITY) => " with no loss".into(),
        Some(decibels) => format!(" at {decibels:.2} dB"),
        None => String::new(),
    };
    let made = match task {
        Task::Part(part) => format!("part {}/{}", part.number(), part.count()),
        _ => "the store".into(),
    };
    let seconds = started.elapsed().as_secs_f64();
    let size = HumanBytes(store_bytes);
    resources
        .say(format_args!("{}: {work}{quality} in {seconds:.2} s; {made} takes {size}", output.display()));
}

/// Says what each channel's bound came to, if the store is lossy or its noise was measured.
fn report_losses(store: &Path, options: &BuildOptions, resources: &Resources<'_>) -> Result<(), Failure> {
    let store = Volume::open_within(store, resources.memory)?;
    let channels = &store.info().channels;
    let asked = Bounds { general: options.max_error, named: options.channel_errors.clone() };
    if !asked.has_noise() && channels.iter().all(|channel| channel.max_error == 0.0) {
        return Ok(());
    }
    let asked = asked.of_channels(store.info()).unwrap_or_default();
    for (index, (channel, loss)) in channels.iter().zip(store.losses()?).enumerate() {
        let name = store.info().channel_label(index);
        if channel.error_bound().is_none() {
            resources.say(format_args!("{name}: no bound, since it is computed from a lossy store"));
            continue;
        }
        // A percentage of a range seldom comes out round.
        let bound = six_digits(loss.bound);
        let said = format!("{name}: max error {bound:?} {}", channel.units);
        let reason = match asked.get(index) {
            Some(Bound::Noise(_)) if bound == 0.0 => ", since no noise was found".into(),
            Some(Bound::Noise(share)) => {
                format!(", {share} of its noise of {:?}", six_digits(loss.bound / share))
            }
            _ => String::new(),
        };
        resources.say(format_args!("{}{reason}", said.trim_end()));
        if loss.is_flattened {
            resources.host.warn(&format!(
                "that bound flattens most of {name}: it leaves nearly all voxels with a few levels; \
                 if outliers have widened its range, give --range or an absolute --max-error"
            ));
        }
    }
    Ok(())
}
