//! `spt build`.

use super::{folder_of, has_extension};
use crate::failure::Failure;
use crate::input::InputArguments;
use crate::resources::Resources;
use crate::selection::SelectionArguments;
use crate::terminal::{self, Bar};
use indicatif::HumanBytes;
use spt_volume::core::ValueRange;
use spt_volume::store::Metric;
use spt_volume::{Bound, BuildOptions};
use std::path::PathBuf;
use std::time::Instant;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, folders, @list.txt, or a pattern such as img_t{t}_ch{c}.tif
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The store to write
    #[arg(short, long, value_name = "OUT.spt")]
    output: PathBuf,
    /// The most that any voxel may change, such as 0.05 or 1% [default: lossless]
    #[arg(long, value_name = "E|E%")]
    max_error: Option<Bound>,
    /// The value range that a percentage is of, which saves a first pass over the input
    #[arg(long, value_name = "LO:HI", value_parser = parse_range, allow_hyphen_values = true)]
    range: Option<ValueRange>,
    /// Add the steps that the store does not hold yet, creating it if it is absent
    #[arg(long, conflicts_with = "force")]
    append: bool,
    /// Replace an existing output, once the new store is whole
    #[arg(long)]
    force: bool,
    /// Where to put what does not fit in memory [default: beside the output]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    #[command(flatten)]
    selection: SelectionArguments,
    /// What spatial and temporal tolerances are compared with [default: bound]
    #[arg(long, help_heading = "Paper options")]
    metric: Option<MetricName>,
    /// Cells along the edge of a brick, a power of two from 2 to 128 [default: 32]
    #[arg(long, value_name = "N", value_parser = parse_brick, help_heading = "Paper options")]
    brick: Option<usize>,
    #[command(flatten)]
    input: InputArguments,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MetricName {
    /// Bounds on every voxel's error
    Bound,
    /// The paper's equations 1 and 2, repaired
    Variation,
}

fn parse_range(text: &str) -> Result<ValueRange, String> {
    let ends = text.split_once(':').and_then(|(min, max)| {
        Some(ValueRange { min: min.trim().parse().ok()?, max: max.trim().parse().ok()? })
    });
    ends.filter(|range| range.min < range.max && range.magnitude().is_finite())
        .ok_or_else(|| format!("`{text}` is not LO:HI with LO below HI"))
}

fn parse_brick(text: &str) -> Result<usize, String> {
    let cells = text.parse().map_err(|_| format!("`{text}` is not a whole number"))?;
    spt_volume::core::Octree::new([1; 3], cells).map(|_| cells)
}

pub fn run(arguments: &Arguments, resources: &Resources) -> Result<(), Failure> {
    let (output, started) = (&arguments.output, Instant::now());
    if !has_extension(output, "spt") {
        return Err(Failure::Usage(format!("{}: a store's name ends in .spt", output.display())));
    }
    let scratch = arguments.scratch.as_deref().unwrap_or(folder_of(output));
    if let Some(missing) = [folder_of(output), scratch].into_iter().find(|folder| !folder.is_dir()) {
        return Err(Failure::Failed(format!("{}: there is no such folder", missing.display())));
    }
    let volume = arguments.input.open(&arguments.inputs, resources.memory / 2, scratch)?;
    let selection = arguments.selection.resolve(volume.info())?;
    let mut options = BuildOptions::default();
    (options.max_error, options.range, options.brick_cells) =
        (arguments.max_error, arguments.range, arguments.brick);
    (options.memory, options.scratch, options.replace) =
        (resources.memory, Some(scratch.into()), arguments.force);
    options.metric = arguments.metric.map(|name| match name {
        MetricName::Bound => Metric::Bound,
        MetricName::Variation => Metric::Variation,
    });

    let bar = Bar::of_bytes("building");
    let report = match arguments.append {
        true => volume.append(&selection, output, &options, &bar.progress()),
        false => volume.build_part(&selection, output, &options, &bar.progress()),
    }?;
    drop(bar);
    if report.already_held > 0 {
        terminal::note(format_args!("skipped {} step(s) that the store already holds", report.already_held));
    }
    let (size, seconds) = (HumanBytes(report.store_bytes), started.elapsed().as_secs_f64());
    terminal::say(format_args!(
        "{}: added {} step(s) in {seconds:.1} s; the store takes {size}",
        output.display(),
        report.added
    ));
    Ok(())
}
