//! Files that an earlier build wrote, so that the format cannot drift.

use crate::fields::{Weather, assert_within, seldom_saved};
use crate::files::{built, options};
use ndarray::{Array4, Axis};
use spt_core::SourceExt;
use std::path::Path;
use tvpredict::device::Unpacker;
use tvpredict::{FileOptions, Paper, Stream, Writer};

/// It starts smooth and gains masks and noise, and has blocks of every kind of edge.
const STORED: Weather = Weather { seed: 273, shape: [17, 18, 19], amplitude: 1.0, offset: 0.0 };

/// A file that is absent is written first. Its hash is of the frames that it gave when it was new.
#[test]
fn the_stored_files_read_as_they_did() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    let (mut paper, tiny) = (options(0.3), Weather { shape: [3, 5, 18], ..STORED });
    paper.paper = Paper::named("maxdiff");
    let files = [
        ("bounded.tvp", STORED, options(0.03)),
        ("lossless.tvp", tiny, options(0.0)),
        ("paper.tvp", tiny, paper),
    ];
    let hashes = files.map(|(name, weather, options)| {
        let (path, series, mut bytes) = (folder.join(name), weather.series::<f32>(10, None), Vec::new());
        assert!(series.iter().any(|value| value.is_nan()) && series.iter().any(|value| value.is_infinite()));
        let stream = if path.exists() {
            Stream::open(path, 1 << 24).unwrap()
        } else {
            built(&series, &path, &options)
        };
        for (step, frame) in series.outer_iter().enumerate() {
            let read = stream.reader().read_array(step, 0, stream.info().region()).unwrap();
            assert_within(frame, read.view(), None, stream.bounds()[0]);
            bytes.extend(read.iter().flat_map(|value| value.to_le_bytes()));
        }
        twox_hash::XxHash3_64::oneshot(&bytes)
    });
    assert_eq!(hashes, [8857343637618810473, 10697193187018883500, 17823518020007037383]);
}

/// Which of the frames of `stream` are in patches.
fn in_patches(stream: &Stream) -> Vec<bool> {
    let mut unpacker = Unpacker::new(stream.info());
    stream.packets().map(|packet| unpacker.unpack(&packet.unwrap(), 0).unwrap().has_patches).collect()
}

#[test]
fn the_stored_patches_read_as_they_did() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/patches.tvp");
    let mut series = Array4::zeros([3, 5, 21, 69]);
    series
        .outer_iter_mut()
        .enumerate()
        .for_each(|(step, mut frame)| frame.assign(&seldom_saved(step, [5, 21, 69])));
    let stream = if path.exists() {
        Stream::open(path, 1 << 24).unwrap()
    } else {
        built(&series, &path, &options(0.004))
    };
    assert_eq!(in_patches(&stream), [true; 3]);
    let mut bytes = Vec::new();
    for (step, frame) in series.outer_iter().enumerate() {
        let read = stream.reader().read_array(step, 0, stream.info().region()).unwrap();
        assert_within(frame, read.view(), None, 0.004);
        bytes.extend(read.iter().flat_map(|value| value.to_le_bytes()));
    }
    assert_eq!(twox_hash::XxHash3_64::oneshot(&bytes), 15928200021922082779);
}

#[test]
fn an_append_to_a_released_file_keeps_to_the_codings_that_its_header_announces() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.tvp");
    std::fs::copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored/bounded.tvp"), &path).unwrap();
    let series = STORED.series::<f32>(18, None);
    let mut writer = Writer::open(&path, &FileOptions::default()).unwrap();
    series.outer_iter().skip(10).for_each(|frame| writer.push(frame, None).unwrap());
    drop(writer);
    let stream = Stream::open(path, 1 << 24).unwrap();
    assert_eq!(in_patches(&stream), [false; 18]);
    let last = stream.reader().read_array(17, 0, stream.info().region()).unwrap();
    assert_within(series.index_axis(Axis(0), 17), last.view(), None, 0.03);
}
