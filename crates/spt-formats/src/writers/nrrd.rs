//! NRRD with raw samples attached. Its axes, fastest first, are any channels, x, y, z and any steps.

use super::Failure;
use super::geometry::{carried_by_array, common_units, is_placed, is_uneven, without_f16};
use super::samples::{Export, RawLayout};
use crate::endian::Endian;
use crate::formats::nrrd::TYPES;
use crate::slicer;
use crate::space::Space;
use crate::text::joined;
use spt_core::{ChannelKind, Coordinates};
use std::io::Write;

fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(text).trim_end_matches('\\').replace('"', "\\\""))
}

fn escaped(text: &str) -> String {
    one_line(&text.replace('\\', "\\\\").replace('\n', "\\n"))
}

fn header(export: &mut Export<'_>) -> String {
    let grid = export.even_grid();
    let time_step = export.time_step();
    let info = &export.info;
    let channels = info.channels.len();
    let timed = info.steps > 1;
    // A value for each axis that the file has.
    let per_axis = |channel: &str, space: [String; 3], time: &str| {
        let first = (channels > 1).then(|| channel.to_owned());
        let last = timed.then(|| time.to_owned());
        joined(first.into_iter().chain(space).chain(last), " ")
    };
    let same = |text: &str| [text; 3].map(str::to_owned);
    let vector = |vector: [f64; 3]| format!("({})", joined(vector.map(|v| format!("{v:?}")), ","));
    let names =
        TYPES.iter().find(|(known, _)| *known == without_f16(info.sample_type)).map_or("", |known| known.1);
    let kind = match (info.channel_kind, channels) {
        (ChannelKind::Colour, 3) => "RGB-color",
        (ChannelKind::Colour, _) => "RGBA-color",
        _ => "list",
    };
    let sizes = [2, 1, 0].map(|a| info.shape[a].to_string());
    let mut lines = vec![
        "NRRD0005".to_owned(),
        format!("type: {}", names.split(',').next().unwrap_or_default()),
        format!("dimension: {}", 3 + usize::from(channels > 1) + usize::from(timed)),
        format!("sizes: {}", per_axis(&channels.to_string(), sizes, &info.steps.to_string())),
        format!("kinds: {}", per_axis(kind, same("domain"), "list")),
        format!(
            "labels: {}",
            per_axis("\"channel\"", [2, 1, 0].map(|a| quoted(&info.axes[a].name)), "\"time\"")
        ),
        "endian: little".to_owned(),
        "encoding: raw".to_owned(),
    ];
    if (0..3).any(|a| is_placed(info, a)) {
        let space = Space::of(&info.attributes);
        lines.push(space.map_or("space dimension: 3".to_owned(), |space| format!("space: {}", space.name)));
        let steps = [0, 1, 2].map(|a| vector(grid.directions[a].map(|v| v * grid.spacing[a])));
        lines.push(format!("space directions: {}", per_axis("none", steps, "none")));
        lines.push(format!("space origin: {}", vector(grid.origin)));
        lines.push(format!("space units: {}", joined([2, 1, 0].map(|a| quoted(&info.axes[a].units)), " ")));
    }
    if let Some(step) = time_step.filter(|_| timed) {
        let times = &info.time.coordinates;
        lines.push(format!("spacings: {}", per_axis("nan", same("nan"), &format!("{step:?}"))));
        lines.push(format!("axis mins: {}", per_axis("nan", same("nan"), &format!("{:?}", times.at(0)))));
        lines.push(format!("units: {}", per_axis("\"\"", same("\"\""), &quoted(&info.time.units))));
        if let (true, Coordinates::Listed(stamps)) = (is_uneven(times), times) {
            lines.push(format!(
                "axis {} index values:={}",
                3 + usize::from(channels > 1),
                joined(stamps, " ")
            ));
        }
    }
    let mut carried = carried_by_array(info);
    carried.calendar();
    if !timed {
        carried.instant();
    }
    match &info.channels[..] {
        [only] if !only.name.is_empty() => lines.push(format!("content: {}", one_line(&only.name))),
        _ => carried.channel_names(),
    }
    if let Some(units) = common_units(info).filter(|units| !units.is_empty()) {
        lines.push(format!("sample units: {}", one_line(units)));
    }
    let attributes = info
        .attributes
        .iter()
        .filter(|(key, _)| !["", "space"].contains(&key.as_str()) && !slicer::is_own_key(key));
    let segments = slicer::pairs(info);
    for (key, text) in attributes.chain(&segments).chain(carried.pairs.iter().map(|(key, text)| (key, text)))
    {
        lines.push(format!("{}:={}", escaped(key).replace([':', '#'], "_"), escaped(text)));
    }
    lines.join("\n") + "\n\n"
}

pub(super) fn write(export: &mut Export<'_>) -> Result<(), Failure> {
    let staged = export.stage()?;
    let header = header(export);
    export.note_lost_packing();
    let mut file = staged.create_file()?;
    file.write_all(header.as_bytes())?;
    let sample_type = without_f16(export.info.sample_type);
    let layout =
        RawLayout { offset: header.len() as u64, sample_type, endian: Endian::Little, interleaved: true };
    export.write_raw(&file, 0..export.info.steps, layout)?;
    Ok(staged.commit()?)
}
