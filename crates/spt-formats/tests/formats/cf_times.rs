//! Which of a CF file's variables is its time, and what its other dimensions are taken for.

use crate::support::*;
use serde_json::{Value, json};
use spt_core::{Coordinates, Source};
use spt_formats::Input;

/// A variable of an xarray store: its name, its dimensions as `time=2 y=3`, its attributes, and its values.
type Entry<'a> = (&'a str, &'a str, Value, &'a [f64]);

/// Writes `entries` as doubles. One with no values counts its samples.
fn dataset(folder: &Folder, name: &str, entries: &[Entry<'_>]) -> std::path::PathBuf {
    folder.put(&format!("{name}/.zgroup"), r#"{"zarr_format": 2}"#);
    for (variable, dimensions, attributes, values) in entries {
        let (names, shape): (Vec<&str>, Vec<usize>) = dimensions
            .split_whitespace()
            .filter_map(|dimension| dimension.split_once('='))
            .map(|(name, len)| (name, len.parse::<usize>().unwrap()))
            .unzip();
        let array = json!({
            "zarr_format": 2, "shape": shape, "chunks": shape, "dtype": "<f8", "order": "C",
            "compressor": null, "filters": null, "fill_value": null,
        });
        let mut attributes = attributes.clone();
        attributes["_ARRAY_DIMENSIONS"] = json!(names);
        let sample = |i: usize| values.get(i).copied().unwrap_or(i as f64).to_le_bytes();
        let chunk = vec!["0"; shape.len().max(1)].join(".");
        folder.put(&format!("{name}/{variable}/.zarray"), array.to_string());
        folder.put(&format!("{name}/{variable}/.zattrs"), attributes.to_string());
        folder.put(
            &format!("{name}/{variable}/{chunk}"),
            Vec::from_iter((0..shape.iter().product()).flat_map(sample)),
        );
    }
    folder.join(name)
}

fn one(entries: &[Entry<'_>]) -> (Folder, Input) {
    let folder = Folder::new();
    let input = open(dataset(&folder, "a.zarr", entries));
    (folder, input)
}

fn labels(input: &Input) -> Vec<String> {
    (0..input.info().steps).map(|step| input.info().time.label(step)).collect()
}

const DAYS: &str = "days since 2000-01-01";

#[test]
fn the_real_time_is_taken_beside_a_counter() {
    for counter in [json!({"axis": "T"}), json!({"units": DAYS, "standard_name": "time"})] {
        for listed in ["time_centered", ""] {
            let (_folder, input) = one(&[
                ("time_counter", "time_counter=2", counter.clone(), &[0.0, 0.0]),
                (
                    "time_centered",
                    "time_counter=2",
                    json!({"units": DAYS, "standard_name": "time"}),
                    &[15.0, 45.0],
                ),
                ("v", "time_counter=2 y=2 x=2", json!({"coordinates": listed}), &[]),
            ]);
            assert_eq!(labels(&input), ["2000-01-16", "2000-02-15"]);
        }
    }
}

#[test]
fn a_forecast_has_the_times_that_it_is_for() {
    let start = json!({"units": DAYS, "standard_name": "forecast_reference_time"});
    let period = json!({"units": "hours", "standard_name": "forecast_period"});
    let field = |dimensions| ("v", dimensions, json!({"coordinates": "time step valid_time"}), &[][..]);
    let valid = ("valid_time", "step=2", json!({"units": DAYS, "standard_name": "time"}), &[10.25, 10.5][..]);
    let steps = ("step", "step=2", period.clone(), &[6.0, 12.0][..]);
    for entries in [
        vec![("time", "", start.clone(), &[10.0][..]), steps.clone(), valid, field("step=2 y=2 x=2")],
        vec![("time", "", start.clone(), &[10.0]), steps.clone(), field("step=2 y=2 x=2")],
        vec![("time", "time=1", start.clone(), &[10.0]), steps, field("time=1 step=2 y=2 x=2")],
        vec![
            ("time", "time=2", start.clone(), &[10.0, 10.25]),
            ("step", "", period.clone(), &[6.0]),
            field("time=2 y=2 x=2"),
        ],
    ] {
        assert_eq!(labels(&one(&entries).1), ["2000-01-11 06:00", "2000-01-11 12:00"]);
    }
    let (_folder, input) =
        one(&[("time", "", start, &[10.0]), ("step", "", period, &[6.0]), field("y=2 x=2")]);
    assert_eq!(labels(&input), ["2000-01-11 06:00"]);
}

#[test]
fn a_variable_and_its_times_may_differ_in_length() {
    let time = |dimension, values| ("time", dimension, json!({"units": DAYS}), values);
    for (time, field, is_noted) in [
        (time("time=3", &[1.0, 2.0, 3.0][..]), "time=2 y=2 x=2", false),
        (time("time=2", &[1.0, 2.0]), "time=3 y=2 x=2", true),
        (time("time=3", &[1.0, 2.0, f64::NAN]), "time=3 y=2 x=2", true),
    ] {
        let (_folder, input) = one(&[time, ("v", field, json!({}), &[])]);
        assert_eq!(labels(&input), ["2000-01-02", "2000-01-03"]);
        assert_eq!(values(&input), counting::<f64>([2, 1, 2, 2, 1]));
        assert_eq!(notes(&input).contains("only 2 of its 3 steps"), is_noted);
    }
}

#[test]
fn maps_are_steps_unless_they_give_their_levels() {
    let longitudes = ("lon", "lon=2", json!({"units": "degrees_east"}), &[][..]);
    let shape_of = |file: &dyn Fn(f64) -> Vec<(&'static str, &'static str, Value, Vec<f64>)>| {
        let folder = Folder::new();
        for (name, number) in [("m1.zarr", 20.0), ("m2.zarr", 30.0), ("m3.zarr", 10.0)] {
            let own = file(number);
            let own = own.iter().map(|(name, dimensions, attributes, values)| {
                (*name, *dimensions, attributes.clone(), &values[..])
            });
            dataset(&folder, name, &own.chain([longitudes.clone()]).collect::<Vec<_>>());
        }
        let input = open(folder.join("m*.zarr"));
        values(&input).slice(ndarray::s![.., .., 0, 0, 0]).to_owned()
    };
    let field = |dimensions, number| ("v", dimensions, json!({"coordinates": "depth"}), vec![number]);
    let by_name = ndarray::array![[20.0], [30.0], [10.0]];
    assert_eq!(shape_of(&|n| vec![field("lat=2 lon=2", n)]), by_name);
    assert_eq!(shape_of(&|n| vec![field("time=1 y=2 x=2", n)]), by_name);
    let dated = |n| vec![("time", "time=1", json!({"units": DAYS}), vec![n]), field("time=1 y=2 x=2", n)];
    assert_eq!(shape_of(&dated), ndarray::array![[10.0], [20.0], [30.0]]);
    let deep = |n| vec![("depth", "", json!({"units": "m"}), vec![n]), field("lat=2 lon=2", n)];
    assert_eq!(shape_of(&deep), ndarray::array![[10.0, 20.0, 30.0]]);
}

#[test]
fn dimensions_are_known_by_their_company() {
    for (dimensions, axes) in [
        ("eta=2 y=2 x=2", "zyx"),
        ("time=2 eta=2 j=2 i=2", "tzyx"),
        ("s_rho=2 eta_rho=2 xi_rho=2", "zyx"),
        ("time=2 eta=2 xi=2", "tyx"),
        ("months=12 lat=2 lon=2", "tyx"),
        ("z=2 y=2 x=2 direction=3", "zyxc"),
    ] {
        assert_eq!(one(&[("v", dimensions, json!({}), &[])]).1.file_axes(), axes, "{dimensions}");
    }
    let (_folder, input) =
        one(&[("eta", "eta=2", json!({}), &[0.99, 0.5]), ("v", "eta=2 y=2 x=2", json!({}), &[])]);
    assert!(input.info().world_position([1, 0, 0])[2] > input.info().world_position([0; 3])[2]);
    let (_folder, input) =
        one(&[("n", "n=2", json!({"units": "months"}), &[]), ("v", "n=2 y=2 x=2", json!({}), &[])]);
    assert_eq!(input.file_axes(), "tyx");
}

#[test]
fn lengths_are_given_in_the_units_of_x() {
    let (_folder, input) = one(&[
        ("z", "z=2", json!({"units": "km"}), &[0.5, 2.0]),
        ("y", "y=2", json!({"units": "Meters"}), &[0.0, 7.0]),
        ("x", "x=2", json!({"units": "m"}), &[0.0, 7.0]),
        ("v", "z=2 y=2 x=2", json!({}), &[]),
    ]);
    assert!(input.info().axes.iter().all(|axis| axis.units == "m"));
    assert_eq!(input.info().axes[0].coordinates, Coordinates::Listed(vec![500.0, 2000.0]));
    assert_eq!(input.info().spacing(1), Some(7.0));
}
