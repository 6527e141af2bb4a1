//! OME-Zarr 0.5 with Zstandard chunks and a pyramid. Its axes are t, c if there are several, z, y and x.

mod halved;

use super::geometry::{EvenGrid, carried_by_ome, channel_names, is_uneven};
use super::samples::{Batch, Export};
use super::{Failure, WriteOptions};
use crate::endian::Endian;
use crate::options::InputOptions;
use crate::units;
use halved::Halved;
use rayon::prelude::*;
use serde_json::{Value, json};
use spt_core::{
    Budget, Channel, ChannelKind, Claim, DEFAULT_BRICK_CELLS, Octree, ReadError, Region, ValueRange,
    VolumeInfo, lock, with_sample_type,
};
use std::path::Path;
use std::sync::{Mutex, PoisonError};

/// The pyramid ends with the first level that has no axis longer than this.
const SMALLEST_LEVEL: usize = 128;
const ZSTD_LEVEL: i32 = 1;

fn chunk_bytes(info: &VolumeInfo) -> u64 {
    (chunk_shape(info.shape).iter().product::<usize>() * info.sample_type.size()) as u64
}

fn claims(info: &VolumeInfo) -> [Claim; 3] {
    let chunk = chunk_bytes(info);
    [
        Claim::new("boxes", 2).at_least(4 * chunk),
        Claim::new("compressors", 1).at_least(2 * chunk),
        Claim::new("the level before", 1).at_least(2 * chunk),
    ]
}

pub(super) fn least_memory(info: &VolumeInfo) -> u64 {
    Budget::new("writing", 0).least(&claims(info))
}

pub(super) fn write(export: &mut Export<'_>) -> Result<(), Failure> {
    let budget = Budget::new(format!("writing {}", export.path.display()), export.options.memory);
    let [boxes, compressors, level_before] = budget.share(claims(&export.info))?;
    let chunk = chunk_shape(export.info.shape);
    // Halving a whole chunk takes eight of the level before, which are then decoded in parallel.
    let halves_whole_chunks = 8 * chunk_bytes(&export.info) <= level_before.bytes();
    let halving_tile = if halves_whole_chunks { chunk } else { chunk.map(|len| len.div_ceil(2)) };
    let staged = export.stage()?;
    let grid = export.even_grid().with_signed_spacing();
    export.note_carried_directions(grid.directions);
    export.note_lost_packing();
    if is_uneven(&export.info.time.coordinates) {
        export.notes.push(
            "the uneven times are written with their mean step; .nc, .nrrd, .tif and .pvd keep them".into(),
        );
    }
    let root = staged.path();
    let info = export.info.clone();
    let options = WriteOptions { memory: boxes.bytes(), ..WriteOptions::default() };
    let ranges = write_level(&mut export.with_options(&options), &root.join("0"), compressors.bytes())?;

    // The levels halve the axes that the renderer's octree does, so each can serve as one of its levels.
    let octree = Octree::for_volume(&info, DEFAULT_BRICK_CELLS).map_err(ReadError::Request)?;
    let wanted = |level: &u8| octree.level_shape(level - 1).iter().any(|&len| len > SMALLEST_LEVEL + 1);
    let levels = (1..=octree.root().level).take_while(wanted).last().unwrap_or(0);
    let total = info.total_bytes();
    let progress = export.progress;
    let finishing = |_, _| progress(total, total);
    for level in 1..=levels {
        let reading = InputOptions { memory: level_before.bytes(), ..InputOptions::default() };
        let finer = crate::open(&[root.join((level - 1).to_string())], &reading)?;
        let factors = octree.halved(level).map(|halved| 1 + usize::from(halved));
        let coarser = Halved::new(finer, &info, factors, halving_tile);
        write_level(
            &mut Export::new(&coarser, export.path, &options, &finishing),
            &root.join(level.to_string()),
            compressors.bytes(),
        )?;
    }
    let strides = (0..=levels).map(|level| octree.stride(level));
    let mut ome = json!({"version": "0.5", "multiscales": [multiscale(export, &grid, strides)]});
    if info.channels.len() > 1 || info.channels[0] != Default::default() {
        ome["omero"] = json!({"channels": channels(&info, &ranges)});
    }
    if let [only] = &info.channels[..]
        && let Some(segments) = only.segments()
    {
        ome["image-label"] = crate::image_label::to_json(segments);
    }
    let mut carried = carried_by_ome(&info);
    carried.channels_without_colour();
    carried.directions(grid.directions);
    let attributes: Value = carried
        .pairs
        .into_iter()
        .map(|(key, text)| (key, Value::from(text)))
        .chain([("ome".to_owned(), ome)])
        .collect();
    write_json(&root, &json!({"zarr_format": 3, "node_type": "group", "attributes": attributes}))?;
    Ok(staged.commit()?)
}

fn write_json(folder: &Path, json: &Value) -> std::io::Result<()> {
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("zarr.json"), format!("{json:#}\n"))
}

fn chunk_shape([nz, ny, nx]: [usize; 3]) -> [usize; 3] {
    let side = if nz > 16 { 64 } else { 128 };
    [nz.min(64), ny.min(side), nx.min(side)]
}

/// A list with a value for each axis that the arrays have.
fn per_axis<T>(info: &VolumeInfo, time: T, channel: T, space: [T; 3]) -> Vec<T> {
    [time].into_iter().chain((info.channels.len() > 1).then_some(channel)).chain(space).collect()
}

/// Writes one array, and returns the range of each channel.
fn write_level(
    export: &mut Export<'_>,
    folder: &Path,
    compressor_memory: u64,
) -> Result<Vec<ValueRange>, Failure> {
    let info = export.info.clone();
    let chunk = chunk_shape(export.info.shape);
    let metadata = json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": per_axis(&info, info.steps, info.channels.len(), info.shape),
        "data_type": info.sample_type.name(),
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": per_axis(&info, 1, 1, chunk)}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": 0,
        "codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "zstd", "configuration": {"level": ZSTD_LEVEL, "checksum": true}},
        ],
        "dimension_names": per_axis(&info, "t", "c", ["z", "y", "x"]),
    });
    write_json(folder, &metadata)?;
    let ranges = Mutex::new(vec![ValueRange::EMPTY; info.channels.len()]);
    // A task holds a chunk, its compressed copy, and about as much for the compressor.
    let tasks = (compressor_memory / (3 * chunk_bytes(&info))).max(1) as usize;
    export.for_each_batch(0..info.steps, chunk, false, |batch| {
        let tiles: Vec<Region> = batch.region.tiles(chunk).collect();
        tiles.par_iter().with_min_len(tiles.len().div_ceil(tasks)).try_for_each(|&tile| {
            let index = per_axis(
                &info,
                batch.step,
                batch.first_channel,
                std::array::from_fn(|a| tile.start[a] / chunk[a]),
            );
            let path = index.iter().fold(folder.join("c"), |path, index| path.join(index.to_string()));
            let range = write_chunk(batch, tile, chunk, &info, &path)?;
            let whole = &mut lock(&ranges)[batch.first_channel];
            *whole = whole.union(range);
            Ok(())
        })
    })?;
    Ok(ranges.into_inner().unwrap_or_else(PoisonError::into_inner))
}

fn write_chunk(
    batch: &Batch,
    tile: Region,
    chunk: [usize; 3],
    info: &VolumeInfo,
    path: &Path,
) -> std::io::Result<ValueRange> {
    let mut padded = spt_core::Voxels::zeros(info.sample_type, chunk);
    let range = with_sample_type!(info.sample_type, T => {
        let samples = batch.channels[0].view::<T>().slice_move(tile.relative_to(&batch.region).slice());
        let mut out = padded.as_mut().into_view::<T>();
        // Padding with a sample of the chunk leaves its range as it is.
        if tile.shape() != chunk {
            out.fill(samples[[0, 0, 0]]);
        }
        out.slice_mut(Region::whole(tile.shape()).slice()).assign(&samples);
        ValueRange::of::<T>(bytemuck::cast_slice(padded.bytes()), info.channels[batch.first_channel].fill_as())
    });
    Endian::Little.convert(padded.as_mut().into_bytes(), info.sample_type.size());
    let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
    compressor.include_checksum(true)?;
    std::fs::create_dir_all(path.with_file_name(""))?;
    std::fs::write(path, compressor.compress(padded.bytes())?)?;
    Ok(range)
}

fn multiscale(export: &Export<'_>, grid: &EvenGrid, strides: impl Iterator<Item = [usize; 3]>) -> Value {
    let info = &export.info;
    let axis = |name: &str, kind: &str, unit: Option<&units::Unit>| match unit {
        Some(unit) => json!({"name": name, "type": kind, "unit": unit.name}),
        None => json!({"name": name, "type": kind}),
    };
    let time = axis("t", "time", units::time(&info.time.units));
    let space = [0, 1, 2].map(|a| axis(["z", "y", "x"][a], "space", units::length(&info.axes[a].units)));
    let dataset = |(level, stride): (usize, [usize; 3])| {
        let scale = [0, 1, 2].map(|a| grid.spacing[2 - a] * stride[a] as f64);
        // A mean lies at the centre of its block.
        let shift = [0, 1, 2].map(|a| grid.origin[2 - a] + (scale[a] - grid.spacing[2 - a]) / 2.0);
        json!({"path": level.to_string(), "coordinateTransformations": [
            {"type": "scale", "scale": per_axis(info, export.time_step().unwrap_or(1.0), 1.0, scale)},
            {"type": "translation", "translation": per_axis(info, info.time.coordinates.at(0), 0.0, shift)},
        ]})
    };
    json!({
        "name": super::geometry::array_name(info),
        "type": if info.channels.iter().all(Channel::is_segments) { "mode" } else { "mean" },
        "axes": per_axis(info, time, axis("c", "channel", None), space),
        "datasets": strides.enumerate().map(dataset).collect::<Value>(),
    })
}

fn channels(info: &VolumeInfo, ranges: &[ValueRange]) -> Value {
    let channel = |(c, label): (usize, String)| {
        let primary =
            (info.channel_kind == ChannelKind::Colour).then(|| std::array::from_fn(|i| f32::from(i == c)));
        let [r, g, b] = super::colour_bytes(primary.or(info.channels[c].colour).unwrap_or([1.0; 3]));
        let [min, max] = if ranges[c].is_empty() { [0.0, 1.0] } else { [ranges[c].min, ranges[c].max] };
        let [start, end] =
            info.channels[c].window.filter(|_| !info.channels[c].is_scaled()).unwrap_or([min, max]);
        let window = json!({"min": min, "max": max, "start": start, "end": end});
        json!({"label": label, "color": format!("{r:02X}{g:02X}{b:02X}"), "active": true, "window": window})
    };
    channel_names(info).into_iter().enumerate().map(channel).collect()
}
