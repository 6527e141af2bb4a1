//! `spt info`.

use crate::failure::Failure;
use crate::host::Unit;
use crate::input::InputArguments;
use crate::numbers::six_digits;
use crate::resources::Resources;
use crate::terminal::plain;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use spt_volume::core::{Channel, Coordinates, Statistics, ValueRange, VolumeInfo};
use spt_volume::describe::StoreDescription;
use spt_volume::{DataSet, InputOptions, Volume};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A store, a URL, or any readable input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print JSON, with the value range, for which an unbuilt input is read through
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    input: InputArguments,
}

pub fn run(arguments: &Arguments, resources: &Resources<'_>) -> Result<(), Failure> {
    let Arguments { paths, input, json } = arguments;
    let scratch = std::env::temp_dir();
    let volume = input.open_quietly(paths, &scratch, resources).or_else(|error| {
        // A reader is here to learn which variables there are, and a script must say which it means.
        if *json || input.data_set() != DataSet::default() {
            return Err(error);
        }
        let main = DataSet { variables: vec![InputOptions::MAIN_VARIABLE.into()], ..DataSet::default() };
        input.open_as(&main, paths, &scratch, resources).or(Err(error))
    })?;
    let store = volume.describe_store()?;
    let statistics = match *json || store.is_some() {
        true => volume.statistics(&resources.progress("scanning", Unit::Bytes))?,
        false => Vec::new(),
    };
    resources.check_floor()?;
    if *json {
        return resources.print(format_args!("{:#}", as_json(&volume, store, &statistics)));
    }
    lines(&volume, store, &statistics)
        .iter()
        .try_for_each(|(label, text)| resources.print(plain(format_args!("{label:<11}{text}"))))
}

fn as_json(volume: &Volume, store: Option<StoreDescription>, statistics: &[Statistics]) -> Value {
    let info @ VolumeInfo { shape: [z, y, x], .. } = volume.info();
    let range = statistics.iter().filter_map(Statistics::range).reduce(ValueRange::union);
    let [low, high] = info.world_bounds();
    let channel = |(channel, statistics): (&Channel, &Statistics)| {
        json!({
            "name": channel.name, "units": channel.units, "scale": channel.scale, "offset": channel.offset,
            "fill": channel.fill.map(|fill| fill.to_f64()), "max_error": channel.error_bound(),
            "dtype": channel.sample_type.unwrap_or(info.sample_type),
            "min": statistics.range().map(|range| range.min), "max": statistics.range().map(|range| range.max),
            "missing": statistics.missing(), "infinite": statistics.infinite(),
            "colour": channel.colour, "window": channel.window,
            "segments": channel.segments().map(|segments| &segments.listed),
        })
    };
    let format = store.as_ref().map(|store| store.format).or(volume.input().map(|input| input.format));
    let store = store.map(|StoreDescription { bytes, mut fields, .. }| {
        fields.insert("bytes".into(), json!(bytes));
        fields
    });
    let input = volume.input().map(|input| {
        let variables: Vec<_> = input.variables.iter().map(|variable| &variable.name).collect();
        json!({"files": input.files().len(), "variable": input.variable, "variables": variables, "axes": input.file_axes, "notes": volume.notes()})
    });
    json!({
        "format": format,
        "shape": [info.steps, z, y, x, info.channels.len()],
        "dtype": info.sample_type,
        "min": range.map(|range| range.min),
        "max": range.map(|range| range.max),
        "missing": statistics.iter().map(Statistics::missing).sum::<u64>(),
        "spacing": {"t": info.time.coordinates.spacing(), "z": info.spacing(0), "y": info.spacing(1), "x": info.spacing(2)},
        "bounds": {"min": low, "max": high},
        "channel_kind": info.channel_kind,
        "channels": info.channels.iter().zip(statistics).map(channel).collect::<Vec<_>>(),
        "time": info.time,
        "axes": {"z": info.axes[0], "y": info.axes[1], "x": info.axes[2]},
        "affine": info.affine,
        "attributes": info.attributes,
        "store": store,
        "input": input,
    })
}

/// A number to six significant digits.
fn short(number: f64) -> String {
    let rounded = six_digits(number);
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}

/// The parts that are not empty, with commas between.
fn listed(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .map(|part| part.trim().to_owned())
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(", ")
}

fn only_if(condition: bool, text: impl Into<String>) -> String {
    if condition { text.into() } else { String::new() }
}

fn extent(coordinates: &Coordinates, len: usize, units: &str, spacing: Option<f64>) -> String {
    let span = || format!("{} to {} {units}", short(coordinates.at(0)), short(coordinates.at(len - 1)));
    match (coordinates, spacing) {
        (Coordinates::Index, Some(spacing)) => format!("{} {units} apart", short(spacing)),
        _ if len == 0 || *coordinates == Coordinates::Index => "no spacing given".into(),
        (_, Some(spacing)) => listed([span(), format!("{} apart", short(spacing))]),
        (_, None) => listed([span(), only_if(len > 1, "uneven")]),
    }
}

fn describe_channel(channel: &Channel, statistics: Option<&Statistics>) -> String {
    let range = statistics
        .and_then(Statistics::range)
        .map(|range| format!("{} to {}", short(range.min), short(range.max)));
    let missing = statistics.map_or(0, Statistics::missing);
    listed([
        channel.name.clone(),
        only_if(channel.is_segments(), "segments"),
        channel.sample_type.map(|own| own.to_string()).unwrap_or_default(),
        format!("{} {}", range.unwrap_or_default(), channel.units),
        only_if(
            channel.is_scaled(),
            format!("scale {}, offset {}", short(channel.scale), short(channel.offset)),
        ),
        channel.fill.map(|fill| format!("fill {}", short(fill.to_f64()))).unwrap_or_default(),
        only_if(missing > 0, format!("{missing} missing")),
        match channel.error_bound() {
            Some(bound) => only_if(bound > 0.0, format!("max error {}", short(bound))),
            None => "no bound on its error".into(),
        },
    ])
}

/// The first IDs that have names, with those.
fn line_of_names(channel: &Channel) -> Option<String> {
    const MOST: usize = 12;
    let named = channel.segments()?.listed.iter().filter(|(_, segment)| !segment.name.is_empty());
    let mut names: Vec<_> = named.map(|(id, segment)| format!("{id} {}", segment.name)).collect();
    if names.len() > MOST {
        let more = format!("and {} more", names.len() - MOST);
        names.splice(MOST.., [more]);
    }
    (!names.is_empty()).then(|| names.join(", "))
}

fn lines(
    volume: &Volume,
    store: Option<StoreDescription>,
    statistics: &[Statistics],
) -> Vec<(String, String)> {
    let info @ VolumeInfo { shape: [nz, ny, nx], steps, time, .. } = volume.info();
    let mut lines = Vec::new();
    let mut line =
        |label: &str, text: String| lines.extend((!text.is_empty()).then(|| (label.to_owned(), text)));
    if let Some(store) = store {
        let size = store.bytes.map(|bytes| HumanBytes(bytes).to_string()).unwrap_or_default();
        line("format", listed([format!("{} store", store.format.to_uppercase()), store.fidelity, size]));
        store.lines.into_iter().for_each(|(label, text)| line(label, text));
    }
    if let Some(input) = volume.input() {
        line(
            "format",
            format!("{}, {} file(s) with axes {}", input.format, input.files().len(), input.file_axes),
        );
        line("variable", input.variable.clone().unwrap_or_default());
        input
            .variables
            .iter()
            .filter(|_| input.variables.len() > 1)
            .for_each(|variable| line("offers", variable.to_string()));
    }
    let channels = info.channels.len();
    let bytes = HumanBytes(info.total_bytes());
    line(
        "shape",
        format!(
            "{steps} step(s) of {nx} x {ny} x {nz} (x, y, z), {channels} channel(s) of {}, {bytes}",
            if info.has_mixed_types() { "several types" } else { info.sample_type.name() }
        ),
    );
    line(
        "t",
        listed([
            extent(&time.coordinates, *steps, &time.units, time.coordinates.spacing()),
            time.calendar.clone(),
        ]),
    );
    for (a, (axis, label)) in info.axes.iter().zip(["z", "y", "x"]).enumerate() {
        let extent = extent(&axis.coordinates, info.shape[a], &axis.units, info.spacing(a));
        line(label, listed([axis.name.clone(), extent, only_if(axis.points_down, "points down")]));
    }
    let [low, high] = info.world_bounds().map(|corner| listed(corner.map(short)));
    line("world", format!("({low}) to ({high})"));
    for (index, channel) in info.channels.iter().enumerate() {
        line(&format!("channel {index}"), describe_channel(channel, statistics.get(index)));
        line_of_names(channel).into_iter().for_each(|names| line("", names));
    }
    volume.notes().into_iter().for_each(|note| line("note", note));
    lines
}
