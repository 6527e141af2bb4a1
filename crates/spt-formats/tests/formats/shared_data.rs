//! Every set in `../shared/data`, against what the usual Python readers found in it.
//!
//! The data lies beside the checkout and is no part of it, so this runs only with `--ignored`.

use crate::support::read;
use serde_json::Value;
use spt_core::{Region, Source};
use spt_formats::InputOptions;
use std::path::{Path, PathBuf};

fn data_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data")
}

/// The ways in which `set` differs from what is expected of it.
fn differences(set: &Value) -> Vec<String> {
    let path = set["path"].as_str().unwrap();
    let options = InputOptions {
        variable: set["variable"].as_str().map(str::to_owned),
        raw: path.ends_with("128_128_41").then(|| "128x128x41:f32".parse().unwrap()),
        ..InputOptions::default()
    };
    let input = match spt_formats::open(&[data_folder().join(path)], &options) {
        Ok(input) => input,
        Err(error) => return vec![error.to_string()],
    };
    let (info, [nz, ny, nx]) = (input.info().clone(), input.info().shape);
    let shape = [info.steps, nz, ny, nx, info.channels.len()];
    if set["shape"] != Value::from(shape) || set["dtype"] != info.sample_type.name() {
        return vec![format!("{path}: it is {shape:?} of {}", info.sample_type)];
    }
    let mut found = Vec::new();
    let mut compare = |what: &str, value: Option<f64>, expected: &Value, slack: f64| {
        let agrees = match (value, expected.as_f64()) {
            (Some(value), Some(expected)) => (value - expected).abs() <= slack + 1e-5 * expected.abs(),
            (value, expected) => value == expected,
        };
        found.extend((!agrees).then(|| format!("{path}: {what} is {value:?}, not {expected}")));
    };
    compare("the time step", info.time.coordinates.spacing(), &set["spacing"]["t"], 0.0);
    for (axis, name) in ["z", "y", "x"].into_iter().enumerate() {
        compare(&format!("the spacing of {name}"), info.spacing(axis), &set["spacing"][name], 0.0);
    }
    // JPEG decoders differ by a few levels.
    let slack = if input.format() == "JPEG" { 4.0 } else { 0.0 };
    let (mut min, mut max, mut sum, mut count, mut missing) = (f64::MAX, f64::MIN, 0.0, 0.0, 0.0);
    for [_, step, channel] in Region::whole([1, info.steps, info.channels.len()]).indices() {
        for value in read(&input, step, channel, info.region()).unwrap() {
            match value.is_nan() {
                true => missing += 1.0,
                false => (min, max, sum, count) = (min.min(value), max.max(value), sum + value, count + 1.0),
            }
        }
    }
    compare("the minimum", Some(min), &set["min"], slack);
    compare("the maximum", Some(max), &set["max"], slack);
    compare("the mean", Some(sum / count), &set["mean"], slack / 10.0);
    compare(
        "the count of missing values, less that expected",
        Some(missing - set["missing"].as_f64().unwrap()),
        &0.into(),
        0.0,
    );
    let missing_probe = set.get("missing_probe").map(|index| (index, &Value::Null));
    let probes = set["probes"].as_array().unwrap().iter().map(|probe| (&probe["index"], &probe["value"]));
    for (index, expected) in probes.chain(missing_probe) {
        let [t, z, y, x, c]: [usize; 5] = serde_json::from_value(index.clone()).unwrap();
        let value = read(&input, t, c, Region::new(z..z + 1, y..y + 1, x..x + 1)).unwrap()[[0; 3]];
        compare(&format!("voxel {index}"), Some(value).filter(|value| !value.is_nan()), expected, slack);
    }
    found
}

#[test]
#[ignore = "needs ../shared/data"]
fn every_shared_set_reads_as_expected() {
    let text =
        std::fs::read(data_folder().join("expected.json")).expect("../shared/data beside the checkout");
    let expected: Value = serde_json::from_slice(&text).unwrap();
    let sets = expected["sets"].as_array().unwrap();
    assert!(sets.len() >= 67);
    let found: Vec<String> = sets.iter().flat_map(differences).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));
}
